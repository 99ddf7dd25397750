//! Gathers unwrapped lines into blocks, as large as their origins allow.

use super::Block;
use super::line::Origin;
use super::lines::MAX_LINE;

/// Small enough to be still in the cache when it is searched.
const FULL: usize = 16 << 10;

pub struct Batch<'s> {
    sink: &'s mut dyn FnMut(Block<'_>),
    text: Vec<u8>,
    lines: u64,
    first_line: u64,
    last: Origin,
}

impl<'s> Batch<'s> {
    pub fn new(sink: &'s mut dyn FnMut(Block<'_>)) -> Self {
        Self { sink, text: Vec::with_capacity(2 * FULL), lines: 0, first_line: 0, last: Origin::default() }
    }

    /// Adds one line, given without its newline.
    pub fn push(&mut self, text: &[u8], origin: &Origin) {
        if text.len() > MAX_LINE {
            return text.chunks(MAX_LINE).for_each(|piece| self.push(piece, origin));
        }
        if !self.takes(origin) {
            self.flush();
        }
        if self.lines == 0 {
            self.first_line = origin.number;
            self.last.container.clone_from(&origin.container);
        }
        self.text.extend_from_slice(text);
        self.text.push(b'\n');
        self.lines += 1;
        self.last.number = origin.number;
        self.last.time = origin.time;
    }

    fn takes(&self, origin: &Origin) -> bool {
        let successive = self.last.number + 1 == origin.number && self.first_line + self.lines == origin.number;
        let same_line = self.last.number == origin.number && self.first_line == origin.number;
        (successive || same_line)
            && self.text.len() < FULL
            && self.last.time.is_some() == origin.time.is_some()
            && self.last.container == origin.container
    }

    /// Hands over whole plain lines without copying them.
    pub fn pass(&mut self, text: &[u8], first_line: u64, lines: u64) {
        self.flush();
        if lines > 0 {
            (self.sink)(Block { text, first_line, lines, one_line: false, container: "", time: None });
        }
    }

    pub fn flush(&mut self) {
        if self.lines > 0 {
            (self.sink)(Block {
                text: &self.text,
                first_line: self.first_line,
                lines: self.lines,
                one_line: self.lines > 1 && self.last.number == self.first_line,
                container: self.last.container.as_deref().unwrap_or(""),
                time: self.last.time.filter(|time| time.is_exact).map(|time| time.at),
            });
            self.text.clear();
            self.lines = 0;
        }
    }
}
