//! Decides which way each physical line goes: into an open JSON document or CSV table, through
//! the unwrapper, or, once the stream has shown itself to be plain, straight to the sink.

use super::Block;
use super::batch::Origin;
use super::document::{self, Document};
use super::escape;
use super::lines::{Chunk, MAX_LINE};
use super::table::Table;
use super::unwrap::{self, Unwrapper};
use crate::simd;

/// After this many plain lines in a row, only a line of JSON is looked at again.
pub const PLAIN_AFTER: usize = 1000;
/// A CSV export's header is looked for this far down.
const HEADER_WITHIN: u64 = 20;
/// Little enough to stay in the cache.
const STRIPPED_AT_ONCE: usize = 16 << 10;

pub struct Router<'s> {
    unwrapper: Unwrapper<'s>,
    /// The physical line being read, from 1.
    line: u64,
    plain_run: usize,
    document: Option<Document>,
    table: Option<Table>,
    in_long_line: bool,
    uncoloured: Vec<u8>,
}

impl<'s> Router<'s> {
    pub fn new(sink: &'s mut dyn FnMut(Block<'_>)) -> Self {
        Self {
            unwrapper: Unwrapper::new(sink),
            line: 1,
            plain_run: 0,
            document: None,
            table: None,
            in_long_line: false,
            uncoloured: Vec::new(),
        }
    }

    pub fn chunk(&mut self, chunk: Chunk<'_>) {
        match chunk {
            Chunk::Lines(text) => self.lines(text),
            Chunk::Piece { text, last } => self.piece(text, last),
        }
        self.unwrapper.batch.flush();
    }

    /// Returns the number of lines, and the notes.
    pub fn finish(mut self) -> (u64, Vec<String>) {
        if let Some(document) = self.document.take() {
            document.abandon(&mut self.unwrapper);
        }
        self.settle();
        self.unwrapper.batch.flush();
        (self.line - 1, self.unwrapper.notes.into_vec())
    }

    /// Colours come off all the lines at once, and before anything is decided.
    fn lines(&mut self, text: &[u8]) {
        let text = self.pass_plain(text);
        if memchr::memchr(escape::ESC, text).is_none() {
            return self.uncoloured_lines(text);
        }
        let mut uncoloured = std::mem::take(&mut self.uncoloured);
        let mut rest = text;
        while !rest.is_empty() {
            let line_end = rest.get(STRIPPED_AT_ONCE..).and_then(|after| memchr::memchr(b'\n', after));
            let some;
            (some, rest) = rest.split_at(line_end.map_or(rest.len(), |end| STRIPPED_AT_ONCE + end + 1));
            uncoloured.clear();
            escape::strip(some, &mut uncoloured);
            self.uncoloured_lines(&uncoloured);
        }
        self.uncoloured = uncoloured;
    }

    fn uncoloured_lines(&mut self, mut text: &[u8]) {
        // Counted from the end of the text, which stays where it is.
        let mut left_at_debris = usize::MAX;
        text = self.pass_plain(text);
        loop {
            // Enveloped lines are cleaned once they are unwrapped, so only plain ones are worth a search ahead.
            if (1..PLAIN_AFTER).contains(&self.plain_run) {
                if left_at_debris > text.len() {
                    left_at_debris = text.len() - unwrap::first_debris(text).unwrap_or(text.len());
                }
                text = &text[self.pass_bare(&text[..text.len() - left_at_debris])..];
            }
            let Some(end) = memchr::memchr(b'\n', text) else { return };
            let is_clean = text.len() - end > left_at_debris;
            self.route(&text[..=end], is_clean);
            self.line += 1;
            text = self.pass_plain(&text[end + 1..]);
        }
    }

    /// Hands over, uncopied, the lines before the first that [`Self::route`] would do more with than
    /// count. Returns their length.
    fn pass_bare(&mut self, clean: &[u8]) -> usize {
        let is_in_structure = self.document.is_some() || self.table.is_some();
        if self.line <= HEADER_WITHIN || is_in_structure || !self.unwrapper.is_at_rest() {
            return 0;
        }
        let (mut length, mut lines) = (0, 0);
        simd::find_either(clean, [b'\n'; 2], |end| {
            let line = &clean[length..end];
            let is_bare = self.plain_run + lines + 1 < PLAIN_AFTER
                && !document::opens(line)
                && self.unwrapper.open(line).is_none();
            if is_bare {
                (length, lines) = (end + 1, lines + 1);
            }
            !is_bare
        });
        if lines > 0 {
            self.unwrapper.batch.pass(&clean[..length], self.line, lines as u64);
            self.line += lines as u64;
            self.plain_run += lines;
        }
        length
    }

    /// In a stream that has shown itself plain, hands over all before the first line with JSON or
    /// colours. Returns the rest.
    fn pass_plain<'a>(&mut self, text: &'a [u8]) -> &'a [u8] {
        if self.plain_run < PLAIN_AFTER || self.document.is_some() {
            return text;
        }
        const STOPS: [u8; 2] = [escape::ESC, b'{'];
        let (skimmed, skimmed_lines) = simd::skim(text, STOPS);
        let is_stop =
            |at: usize| text[at] == escape::ESC || (at == 0 || text[at - 1] == b'\n') && text[at..].starts_with(b"{\"");
        let stop = simd::find_either(&text[skimmed..], STOPS, |at| is_stop(skimmed + at)).map(|at| skimmed + at);
        let line_start = |at| memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
        let (plain, rest) = text.split_at(stop.map_or(text.len(), line_start));
        if !plain.is_empty() {
            let lines = skimmed_lines + simd::count(plain.get(skimmed..).unwrap_or_default(), b"\n");
            self.unwrapper.batch.pass(plain, self.line, lines);
            self.line += lines;
        }
        rest
    }

    fn piece(&mut self, text: &[u8], last: bool) {
        if self.in_long_line && self.document.is_none() && self.table.is_none() {
            self.unwrapper.plain(without_newline(text), Origin::physical(self.line));
        } else {
            self.route(text, false);
        }
        if !last && self.document.is_none() {
            let (line, limit) = (self.line, MAX_LINE >> 20);
            self.unwrapper.notes.once("long line", || {
                format!("lines longer than {limit} MiB were read in pieces, the first on line {line}")
            });
        }
        self.in_long_line = !last;
        self.line += u64::from(last);
    }

    fn route(&mut self, raw: &[u8], is_clean: bool) {
        if self.unwrap(raw, is_clean) {
            self.plain_run = 0;
        } else {
            self.plain_run += 1;
            if self.plain_run == PLAIN_AFTER {
                self.settle();
            }
        }
    }

    /// Returns whether the line was anything but plain.
    fn unwrap(&mut self, raw: &[u8], is_clean: bool) -> bool {
        let (text, origin) = (without_newline(raw), Origin::physical(self.line));
        if let Some(table) = &mut self.table {
            return table.feed(raw, self.line, &mut self.unwrapper);
        }
        if self.document.is_none() && document::opens(text) {
            if self.unwrapper.enveloped(text, origin) {
                return true;
            }
            self.document = Some(Document::new(self.line));
        }
        if let Some(document) = self.document.take() {
            let recognised;
            (self.document, recognised) = document.feed(raw, &mut self.unwrapper);
            return recognised;
        }
        if self.line <= HEADER_WITHIN {
            self.table = Table::from_header(text);
        }
        self.table.is_some()
            || if is_clean { self.unwrapper.clean_line(text, origin) } else { self.unwrapper.line(text, origin) }
    }

    /// Lets go of whatever is waiting for more enveloped lines.
    fn settle(&mut self) {
        if let Some(mut table) = self.table.take() {
            table.abandon_row(&mut self.unwrapper);
        }
        self.unwrapper.settle();
    }
}

fn without_newline(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\n").unwrap_or(text)
}
