//! Docker's json-file driver. Whole archives come in it, so its one layout is read directly.

use std::borrow::Cow;

use super::stamp;
use crate::input::line::{Content, Part};

/// Docker splits at 16 KiB of the line, which may hold several bytes for each one stored.
const LEAST_PIECE: usize = 4 << 10;

#[derive(Default)]
pub struct JsonFile {
    /// Collectors copy the layout but drop the newlines, whose absence then means nothing.
    keeps_newlines: bool,
}

impl JsonFile {
    pub fn open<'a>(&mut self, line: &'a [u8]) -> Option<Content<'a>> {
        let (text, rest) = string(value_of(line.strip_prefix(b"{")?, b"\"log\":")?)?;
        let (stream, rest) = value_of(rest, b"\"stream\":")?.split_at_checked(7)?;
        let time = value_of(rest, b"\"time\":").and_then(stamp::parse).filter(|(_, rest)| *rest == b"\"}");
        let last = match text {
            Text::Line(_) => true,
            Text::Piece(ref text) => !self.keeps_newlines && text.len() < LEAST_PIECE,
        };
        self.keeps_newlines |= matches!(text, Text::Line(_));
        let (Text::Line(text) | Text::Piece(text)) = text;
        let part = Some(Part { stderr: stream == b"stderr\"", last });
        Some(Content { time: Some(time?.0.time.into()), part, ..Content::new(text) })
    }
}

/// Skips a key, and the quote that opens its value.
fn value_of<'a>(text: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    let text = text.strip_prefix(b",").unwrap_or(text).trim_ascii_start();
    text.strip_prefix(key)?.trim_ascii_start().strip_prefix(b"\"")
}

enum Text<'a> {
    /// It ended in a newline, which is left out.
    Line(Cow<'a, [u8]>),
    Piece(Cow<'a, [u8]>),
}

/// Reads a JSON string from after its opening quote. Most escape only their newline, and are
/// not copied.
fn string(mut json: &[u8]) -> Option<(Text<'_>, &[u8])> {
    let mut unescaped = Vec::new();
    loop {
        let (run, rest) = json.split_at(memchr::memchr2(b'"', b'\\', json)?);
        if let [b'"', after @ ..] | [b'\\', b'n', b'"', after @ ..] = rest {
            let text = if unescaped.is_empty() {
                Cow::Borrowed(run)
            } else {
                unescaped.extend_from_slice(run);
                Cow::Owned(unescaped)
            };
            return Some((if rest[0] == b'"' { Text::Piece(text) } else { Text::Line(text) }, after));
        }
        unescaped.reserve(json.len());
        unescaped.extend_from_slice(run);
        let character;
        (character, json) = escape(&rest[1..])?;
        unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

fn escape(json: &[u8]) -> Option<(char, &[u8])> {
    let (letter, rest) = json.split_first()?;
    let character = match letter {
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'b' => '\x08',
        b'f' => '\x0c',
        b'u' => {
            let (first, rest) = code_unit(rest)?;
            if let Some(character) = char::from_u32(first.into()) {
                return Some((character, rest));
            }
            let pair = rest
                .strip_prefix(b"\\u")
                .and_then(code_unit)
                .and_then(|(second, rest)| Some((char::decode_utf16([first, second]).next()?.ok()?, rest)));
            return pair.or(Some((char::REPLACEMENT_CHARACTER, rest)));
        }
        &other => other.into(),
    };
    Some((character, rest))
}

fn code_unit(json: &[u8]) -> Option<(u16, &[u8])> {
    let (digits, rest) = json.split_at_checked(4)?;
    Some((u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?, rest))
}
