//! Makes text from a log fit to show: no secrets, and nothing that a terminal would act on.

mod secrets;

use std::borrow::Cow;

pub use secrets::{is_secret_name, mask};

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_a_terminal_acts_on_survives() {
        for (text, shown) in [
            ("\x1b[1;31mred\x1b[0m", "red"),
            ("\x1b]0;title\x07a\x1b]8;;http://x\x1b\\b", "ab"),
            ("a\rb\x08c\0d\x7fe\u{9b}f", "abcdef"),
            ("a\u{202e}b\u{2066}c\u{2028}d", "abcd"),
            ("a\tb\nc é█\x1b", "a b\nc é█"),
        ] {
            assert_eq!(printable(text), shown);
        }
    }
}
