//! Describes the shape of a prefix as a sequence of fields, with any spaces between them.

use std::ops::Range;

use smallvec::SmallVec;

use crate::logs::text::BOM;
use crate::logs::time;

const MOST_SLOTS: usize = 32;
const LONGEST_FIELD: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Time,
    /// A name, a level or a number.
    Word,
    /// Anything within these brackets or quotes.
    Group(u8, u8),
    /// Anything up to a tab.
    Cell,
    /// One punctuation mark or piece of a border.
    Mark(char),
}

/// Where a line's fields lie, without their brackets or tab.
pub type Fields = SmallVec<[Range<usize>; 8]>;

impl Slot {
    pub fn bar(self) -> Option<char> {
        if let Self::Mark(bar @ ('|' | '│' | '┃' | '║')) = self { Some(bar) } else { None }
    }

    /// The kind of field with which a text starts.
    fn of(text: &[u8]) -> Option<Self> {
        Some(match *text.first()? {
            _ if time::leading(text).is_some() => Self::Time,
            _ if word_length(text) > 0 => Self::Word,
            b'[' => Self::Group(b'[', b']'),
            b'(' => Self::Group(b'(', b')'),
            b'{' => Self::Group(b'{', b'}'),
            b'<' => Self::Group(b'<', b'>'),
            b'"' => Self::Group(b'"', b'"'),
            // Text inside a quotation is not the start of a line.
            b'\'' | b'`' | b'\\' | ..b' ' => return None,
            _ => Self::Mark(text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next()?),
        })
    }

    /// Where its value lies in `text`, and how much of `text` it takes.
    fn take(self, text: &[u8]) -> Option<(Range<usize>, usize)> {
        let whole = |length: usize| (length > 0).then_some((0..length, length));
        let text = &text[..text.len().min(LONGEST_FIELD)];
        match self {
            Self::Time => whole(time::leading(text)?.1),
            Self::Word => whole(word_length(text)),
            Self::Mark(mark) => {
                text.starts_with(mark.encode_utf8(&mut [0; 4]).as_bytes()).then(|| whole(mark.len_utf8()))?
            }
            Self::Cell => memchr::memchr(b'\t', text).map(|tab| (0..text[..tab].trim_ascii_end().len(), tab + 1)),
            Self::Group(open, close) => {
                let mut depth = 0_usize;
                let inside = text.strip_prefix(&[open])?.iter().position(|&byte| {
                    let is_end = byte == close && depth == 0;
                    depth = (depth + usize::from(byte == open)).saturating_sub(usize::from(byte == close));
                    is_end
                })?;
                Some((1..inside + 1, inside + 2))
            }
        }
    }
}

/// The slots that fit the start of `text`, and the text that is left.
pub fn shape(text: &[u8]) -> (Vec<Slot>, &[u8]) {
    let cells = memchr::memchr_iter(b'\t', text).count().min(MOST_SLOTS);
    let (mut slots, mut rest) = (Vec::new(), text);
    while slots.len() < MOST_SLOTS {
        rest = &rest[blanks(rest)..];
        let slot = if slots.len() < cells { Some(Slot::Cell) } else { Slot::of(rest) };
        let Some((slot, (_, length))) = slot.and_then(|slot| Some((slot, slot.take(rest)?))) else { break };
        slots.push(slot);
        rest = &rest[length..];
    }
    (slots, rest)
}

/// The fields of a line that has this prefix, and the prefix's length.
pub fn fit(slots: &[Slot], line: &[u8]) -> Option<(Fields, usize)> {
    let (mut fields, mut at) = (Fields::new(), 0);
    for (index, slot) in slots.iter().enumerate() {
        at += blanks(&line[at..]);
        let rest = &line[at..];
        // An empty line may have lost the tab after its prefix.
        let is_trimmed = || {
            let is_last_cell = *slot == Slot::Cell && index + 1 == slots.len() && !rest.is_empty();
            is_last_cell && (index > 0 || rest.iter().all(u8::is_ascii_digit))
        };
        let (value, length) = slot.take(rest).or_else(|| is_trimmed().then_some((0..rest.len(), rest.len())))?;
        fields.push(at + value.start..at + value.end);
        at += length;
    }
    Some((fields, at))
}

/// The length of the spaces before a field, or of a file's byte order mark behind a prefix.
fn blanks(text: &[u8]) -> usize {
    if text.starts_with(BOM) { BOM.len() } else { spaces(text) }
}

pub fn spaces(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte == b' ').count()
}

fn word_length(text: &[u8]) -> usize {
    // In UTF-8, dashes, arrows and the pieces of borders start with 0xe2, and guillemets with 0xc2.
    let is_letter =
        |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80 && byte != 0xe2 && byte != 0xc2;
    let is_inner = |byte: u8| is_letter(byte) || matches!(byte, b'-' | b'.' | b'/' | b'@');
    let is_word = text.first().is_some_and(|&byte| is_letter(byte) || byte == b'/');
    if is_word { text.iter().take_while(|&&byte| is_inner(byte)).count() } else { 0 }
}
