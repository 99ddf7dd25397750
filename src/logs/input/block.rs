//! Gathers clean lines into blocks, each as large as the lines' numbers and containers allow.

use std::sync::Arc;

use super::line::LineOrigin;
use super::lines::MAX_LINE;
use crate::logs::parse::RecordFields;

/// Small enough to be still in the cache when it is searched.
const FULL: usize = 16 << 10;

/// A run of whole lines from one container, free of envelopes and colour codes.
#[derive(Clone, Copy, Debug, Default)]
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
    /// The envelope's time for the first line.
    pub first_time: Option<jiff::Timestamp>,
    /// The envelope's time for the last line.
    pub time: Option<jiff::Timestamp>,
    /// The level, time and process of these lines, if they are one record of a structured log.
    pub fields: Option<&'a Arc<RecordFields>>,
}

pub struct BlockBuilder<'s> {
    sink: &'s mut dyn FnMut(Block<'_>),
    text: Vec<u8>,
    lines: u64,
    first_line: u64,
    first_time: Option<jiff::Timestamp>,
    last: LineOrigin,
}

impl<'s> BlockBuilder<'s> {
    pub fn new(sink: &'s mut dyn FnMut(Block<'_>)) -> Self {
        Self {
            sink,
            text: Vec::with_capacity(2 * FULL),
            lines: 0,
            first_line: 0,
            first_time: None,
            last: LineOrigin::default(),
        }
    }

    /// Adds one line, given without its newline.
    pub fn push(&mut self, text: &[u8], origin: &LineOrigin) {
        if text.len() > MAX_LINE {
            return text.chunks(MAX_LINE).for_each(|piece| self.push(piece, origin));
        }
        if !self.takes(origin) {
            self.flush();
        }
        if self.lines == 0 {
            self.first_line = origin.number;
            self.first_time = origin.time.filter(|time| time.is_exact()).map(|time| time.at);
            self.last.container.clone_from(&origin.container);
            self.last.fields.clone_from(&origin.fields);
        }
        self.text.extend_from_slice(text);
        self.text.push(b'\n');
        self.lines += 1;
        self.last.number = origin.number;
        self.last.time = origin.time;
    }

    fn takes(&self, origin: &LineOrigin) -> bool {
        let successive = self.last.number + 1 == origin.number && self.first_line + self.lines == origin.number;
        let same_line = self.last.number == origin.number && self.first_line == origin.number;
        (successive || same_line)
            && self.text.len() < FULL
            && self.last.time.is_some() == origin.time.is_some()
            && self.last.container == origin.container
            && self.last.fields == origin.fields
    }

    /// Hands over whole plain lines without copying them.
    pub fn pass(&mut self, text: &[u8], first_line: u64, lines: u64) {
        self.flush();
        if lines > 0 {
            (self.sink)(Block { text, first_line, lines, ..Block::default() });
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
                first_time: self.first_time,
                time: self.last.time.filter(|time| time.is_exact()).map(|time| time.at),
                fields: self.last.fields.as_ref(),
            });
            self.text.clear();
            self.lines = 0;
        }
    }
}
