//! Cuts a stream into windows of whole lines, in one reused buffer. Where a window ends depends on
//! the bytes alone, unless a live stream [pauses](super::Feed::check_pause).

use super::line::WindowEnd;
use super::source::TextReader;
use super::{InputError, feed};

/// A longer line is handed over in pieces.
pub const MAX_LINE: usize = 1 << 20;
/// Fits the cache of one core.
pub const BUFFER: usize = 128 << 10;
/// Kept back from each window, so that the last one has enough lines for format detection.
const RESERVE: usize = 4 << 10;

#[derive(Clone, Copy)]
pub enum Chunk<'a> {
    /// Whole lines, each ending in `\n`; perhaps none.
    Lines(&'a [u8], WindowEnd),
    /// Part of a line longer than [`MAX_LINE`]. Only the last part ends in `\n`.
    Piece { text: &'a [u8], last: bool },
}

pub struct LineBuffer {
    buffer: Vec<u8>,
    /// `buffer[start..end]` is read but not yet handed over.
    start: usize,
    end: usize,
    in_long_line: bool,
    has_ended: bool,
    is_done: bool,
    /// What ended the stream. It is reported once all before it is handed over.
    failure: Option<InputError>,
}

impl LineBuffer {
    pub fn new() -> Self {
        let buffer = vec![0; BUFFER];
        Self { buffer, start: 0, end: 0, in_long_line: false, has_ended: false, is_done: false, failure: None }
    }

    pub fn next(&mut self, source: &mut TextReader<'_>) -> Result<Option<Chunk<'_>>, InputError> {
        if self.is_done {
            return self.failure.take().map_or(Ok(None), Err);
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let mut size = BUFFER.max(self.end.next_multiple_of(BUFFER));
        loop {
            let then = self.fill(source, size)?;
            let text = &self.buffer[..self.end];
            let after = |newline: usize| newline + 1;
            if self.in_long_line
                && let Some(end) = memchr::memchr(b'\n', text).map(after)
            {
                self.in_long_line = false;
                return Ok(Some(Chunk::Piece { text: self.take(end), last: true }));
            }
            if then != WindowEnd::More {
                self.is_done = then == WindowEnd::End;
                let end = memchr::memrchr(b'\n', text).map_or(0, after);
                return Ok(Some(Chunk::Lines(self.take(end), then)));
            }
            let newline = memchr::memrchr(b'\n', &text[..size - RESERVE]).or_else(|| memchr::memchr(b'\n', text));
            if let Some(end) = newline.map(after) {
                return Ok(Some(Chunk::Lines(self.take(end), then)));
            }
            if size == MAX_LINE {
                self.in_long_line = true;
                return Ok(Some(Chunk::Piece { text: self.take(piece_length(text)), last: false }));
            }
            size += BUFFER;
        }
    }

    fn take(&mut self, end: usize) -> &[u8] {
        self.start = end;
        &self.buffer[..end]
    }

    /// Reads until it has `size` bytes, or no more come.
    fn fill(&mut self, source: &mut TextReader<'_>, size: usize) -> Result<WindowEnd, InputError> {
        if self.buffer.len() < size {
            self.buffer.resize(MAX_LINE, 0);
        }
        while !self.has_ended && self.end < size {
            let count = match source.read(&mut self.buffer[self.end..size]) {
                Err(InputError::Io(error)) if feed::is_pause(&error) => return Ok(WindowEnd::Pause),
                Err(error @ InputError::Binary(_)) => return Err(error),
                result => result.map_err(|error| self.failure = Some(error)).unwrap_or(0),
            };
            self.end += count;
            self.has_ended = count == 0;
            if self.has_ended && self.buffer[..self.end].last().map_or(self.in_long_line, |&last| last != b'\n') {
                self.buffer[self.end] = b'\n';
                self.end += 1;
            }
        }
        Ok(if self.has_ended { WindowEnd::End } else { WindowEnd::More })
    }
}

/// Where to break an overlong line: between two redraws of a progress bar, else between words.
fn piece_length(text: &[u8]) -> usize {
    let half = text.len() / 2;
    [b'\r', 0, b' ']
        .into_iter()
        .find_map(|separator| memchr::memrchr(separator, &text[half..]))
        .map_or(text.len(), |at| half + at + 1)
}
