//! Makes text from a log safe to show: masks secrets and removes control characters.
//!
//! `find` walks the words of a text. `names` says whether a word is a secret's name, `named` and `commands` locate the
//! value that follows, and `values` judges that value. `mask` replaces what was found.

mod commands;
mod find;
mod mask;
mod named;
mod names;
mod secret;
mod table;
#[cfg(test)]
mod tests;
mod unescape;
mod values;

use std::borrow::Cow;

use anstream::adapter::strip_str;
pub use find::find;
pub use mask::{Known, LineScanner, MASK, mask, masked};
pub use names::{is_among, is_secret_name, words_of};
pub use secret::{Secret, merged};
pub use values::{is_hexadecimal, is_path, is_placeholder, is_secret, looks_generated, looks_random};

/// Removes escape sequences, control characters and bidirectional marks. A newline is kept, and a tab becomes a space.
pub fn printable(text: &str) -> Cow<'_, str> {
    // With no early exit, the test for plain ASCII is vectorised.
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n'));
    if is_plain || !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    // Line by line, so that an unterminated sequence cannot swallow the lines after it.
    let lines: Vec<String> = text.split('\n').map(|line| strip_str(line).collect()).collect();
    Cow::Owned(lines.join("\n").replace('\t', " ").replace(is_unprintable, ""))
}

fn is_unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let separates = matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}');
    (c.is_control() && c != '\n') || reorders || separates
}
