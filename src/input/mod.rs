//! Bytes to clean lines: decompression, encodings, envelopes and colour codes.
//!
//! Lines are read in windows. A [`layer`] infers the form of a window from its data and takes one
//! envelope off, and the next layer does the same with what is left. Every decision is made from
//! the bytes alone, never from how reads happened to cut them, unless a live stream [pauses](Feed::check_pause).

mod batch;
mod binary;
mod encoding;
mod envelope;
mod escape;
mod feed;
mod field;
mod inflate;
mod layer;
mod line;
mod lines;
mod notes;
mod order;
mod partial;
mod plain;
mod prefix;
mod record;
mod relay;
mod router;
mod source;
mod start;
#[cfg(test)]
mod tests;
mod time;
mod wrap;

use std::io::{self, Read};

pub use encoding::{LineDecoder, to_text};
pub use escape::strip as strip_escapes;
pub use feed::Feed;
pub use relay::relayed;
pub use source::Compression;

/// A run of whole lines from one container, free of envelopes and colour codes.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// Each line ends in `\n`. May hold `\r`, NUL and invalid UTF-8.
    pub text: &'a [u8],
    /// The physical line of the source on which the first line starts, from 1. It can be lower
    /// than an earlier block's, as in a newest-first export.
    pub first_line: u64,
    /// How many lines `text` has.
    pub lines: u64,
    /// Every line of `text` came from that one physical line, rather than from successive ones.
    pub one_line: bool,
    /// The container or pod that the envelope names; empty when it names none.
    pub container: &'a str,
    /// The envelope's time for the last line.
    pub time: Option<jiff::Timestamp>,
}

/// What reading a source came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The size of the text after decompression and decoding.
    pub bytes: u64,
    /// The number of physical lines.
    pub lines: u64,
    /// The source was not read whole, or could not be read with confidence, as the last note says.
    pub damaged: bool,
    /// What the user should know of how it was read: damage, limits met, reordering.
    pub notes: Vec<String>,
}

/// Why a source could not be read.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a log but {0}")]
    Binary(&'static str),
    #[error("the {format} data is damaged from its start: {cause}")]
    Corrupt { format: &'static str, cause: String },
    #[error("{0}")]
    Limit(String),
}

/// Reads a source to its end, handing its lines to `sink`.
pub fn read(reader: impl Read, sink: &mut dyn FnMut(Block<'_>)) -> Result<Reading, InputError> {
    let mut source = source::Source::open(Box::new(reader))?;
    let mut buffer = lines::LineBuffer::new();
    let mut router = router::Router::new(sink);
    while let Some(chunk) = buffer.next(&mut source)? {
        router.chunk(chunk);
    }
    let (lines, notes) = router.finish();
    let (mut notes, has_doubts) = notes.finish();
    let (bytes, damage) = source.finish()?;
    let damaged = has_doubts || damage.is_some();
    notes.extend(damage);
    Ok(Reading { bytes, lines, damaged, notes })
}
