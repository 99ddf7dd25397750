//! Undoes backslash, percent and HTML escapes, keeping a map back to the original offsets.
//!
//! Decoding crates do not fit: a log mixes the three kinds in fragments, and a mask needs the original span.

use std::ops::Range;

use super::table::TABLE;

pub struct Unescaped {
    pub text: String,
    /// For each escape: where it ends in `text`, and where in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// None if the text has no escape.
    pub fn of(original: &str) -> Option<Self> {
        let (mut text, mut ends, mut copied, mut at) = (String::new(), Vec::new(), 0, 0);
        while let Some(next) = memchr::memchr3(b'\\', b'%', b'&', &original.as_bytes()[at..]) {
            let start = at + next;
            let (length, meaning) = escape(&original[start..]);
            at = start + length;
            if let Some(meaning) = meaning {
                text.push_str(&original[copied..start]);
                text.push(meaning);
                ends.push((text.len(), at));
                copied = at;
            }
        }
        (copied > 0).then(|| Self { text: text + &original[copied..], ends })
    }

    pub fn original(&self, span: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let escapes = self.ends.partition_point(|&(end, _)| end <= at);
            self.ends[..escapes].last().map_or(at, |(end, original)| original + (at - end))
        };
        place(span.start)..place(span.end)
    }
}

/// The length of what starts the text, and the character that it stands for if it is an escape.
fn escape(text: &str) -> (usize, Option<char>) {
    let coded = |from: usize, digits: usize| {
        let code = text.get(from..from + digits).filter(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let meaning = code.and_then(|code| u8::from_str_radix(code, 16).ok()).filter(u8::is_ascii);
        meaning.map_or((from, None), |byte| (from + digits, Some(char::from(byte))))
    };
    // Each level of quoting doubles the backslashes.
    let slashes = text.bytes().take_while(|&byte| byte == b'\\').count();
    match text.as_bytes().get(slashes) {
        Some(b'%') if slashes == 0 => coded(1, 2),
        Some(b'&') if slashes == 0 => {
            let entity = TABLE.entities.iter().find(|(entity, _)| text.starts_with(*entity));
            entity.map_or((1, None), |(entity, meaning)| (entity.len(), Some(*meaning)))
        }
        Some(b'n') => (slashes + 1, Some('\n')),
        Some(b'r') => (slashes + 1, Some(' ')),
        Some(b't') => (slashes + 1, Some('\t')),
        Some(&mark @ (b'"' | b'\'' | b'/')) => (slashes + 1, Some(char::from(mark))),
        Some(b'x') => coded(slashes + 1, 2),
        Some(b'u') => coded(slashes + 1, 4),
        _ => (slashes, None),
    }
}
