//! Byte order marks, UTF-16 and Latin-1.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};
use std::ops::Range;

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Reads bytes as UTF-8, and whatever is not UTF-8 as Latin-1.
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len() + 8);
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    Cow::Owned(text)
}

/// As [`to_text`] for some lines of a block, in order. They come in bunches, which are quicker to check at once.
pub struct LineDecoder<'a> {
    block: &'a [u8],
    checked: Range<usize>,
    /// What was checked, if it is UTF-8.
    text: &'a str,
}

impl<'a> LineDecoder<'a> {
    const BUNCH: usize = 2048;

    pub fn new(block: &'a [u8]) -> Self {
        Self { block, checked: 0..0, text: "" }
    }

    pub fn line(&mut self, line: Range<usize>) -> Cow<'a, str> {
        if line.end > self.checked.end {
            let ahead = &self.block[line.end..self.block.len().min(line.end + Self::BUNCH)];
            self.checked = line.start..line.end + memchr::memrchr(b'\n', ahead).unwrap_or(0);
            self.text = simdutf8::basic::from_utf8(&self.block[self.checked.clone()]).unwrap_or_default();
        }
        let within = self.text.get(line.start - self.checked.start..line.end - self.checked.start);
        within.map_or_else(|| to_text(&self.block[line]), Cow::Borrowed)
    }
}

/// Joins `head` and `rest` again, as UTF-8 with no byte order mark.
pub fn decoder<'a>(mut head: Vec<u8>, rest: Box<dyn Read + 'a>) -> Box<dyn Read + 'a> {
    let utf16 = utf16(&head);
    if head.starts_with(BOM) {
        head.drain(..BOM.len());
    }
    let reader = Cursor::new(head).chain(rest);
    match utf16 {
        None => Box::new(reader),
        Some(encoding) => Box::new(Transcoder {
            reader,
            decoder: Some(encoding.new_decoder_with_bom_removal()),
            raw: vec![0; 32 << 10],
            decoded: Cursor::default(),
        }),
    }
}

fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    // Without a mark, only a start in ASCII gives it away.
    match head {
        [0xff, 0xfe, ..] | [b'\n'..=b'~', 0, b'\n'..=b'~', ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, b'\n'..=b'~', 0, b'\n'..=b'~', ..] => Some(UTF_16BE),
        _ => None,
    }
}

struct Transcoder<R> {
    reader: R,
    /// Gone once the input has ended.
    decoder: Option<Decoder>,
    raw: Vec<u8>,
    decoded: Cursor<Vec<u8>>,
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoded.read(buffer)?;
            let Some(decoder) = self.decoder.as_mut().filter(|_| count == 0) else {
                return Ok(count);
            };
            let length = self.reader.read(&mut self.raw)?;
            let decoded = self.decoded.get_mut();
            // Two bytes become three at most, and a few may be left from the last read.
            decoded.resize(2 * length + 16, 0);
            let (_, _, written, _) = decoder.decode_to_utf8(&self.raw[..length], decoded, length == 0);
            decoded.truncate(written);
            self.decoded.set_position(0);
            if length == 0 {
                self.decoder = None;
            }
        }
    }
}
