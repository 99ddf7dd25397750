//! Makes text from a log fit to show: no secrets, and nothing that a terminal would act on.

mod commands;
mod find;
mod mask;
mod named;
mod names;
#[cfg(test)]
mod tests;
mod unescape;
mod values;

use std::borrow::Cow;

pub use find::{Secret, find, merged};
pub use mask::{Known, Lines, MASK, mask, masked};
pub use names::{is_among, is_secret, is_secret_name, words_of};
pub use values::{is_hexadecimal, is_path, is_placeholder, looks_generated, looks_random};

/// Drops escape sequences, control characters and marks that reorder text. A newline is kept,
/// and a tab becomes a space.
pub fn printable(text: &str) -> Cow<'_, str> {
    // With no early exit, the test for plain ASCII is vectorised.
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n'));
    if is_plain || !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut plain = Vec::with_capacity(text.len());
    crate::input::strip_escapes(text.as_bytes(), &mut plain);
    let plain = String::from_utf8_lossy(&plain);
    let spaced = plain.chars().map(|c| if c == '\t' { ' ' } else { c });
    Cow::Owned(spaced.filter(|&c| !is_unprintable(c)).collect())
}

fn is_unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let separates = matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}');
    (c.is_control() && c != '\n') || reorders || separates
}
