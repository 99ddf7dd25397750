//! Sends each window of lines through as many layers as it has envelopes, or, where a sample of
//! it is plain, straight to the sink.

use std::borrow::Cow;

use super::batch::Batch;
use super::layer::{Layer, Then};
use super::line::{Entry, Kind, Line, Origin, split_lines};
use super::lines::{Chunk, MAX_LINE};
use super::notes::Notes;
use super::{Block, escape, plain};
use crate::simd;

pub const MAX_NESTING: usize = 8;
/// The most lines that go from one layer to the next at once.
const WINDOW: usize = 4096;
/// The most windows that are passed unsampled, after samples that only looked like envelopes.
const LONGEST_TRUST: u32 = 16;

pub struct Router<'s> {
    batch: Batch<'s>,
    notes: Notes,
    /// From the outermost in. Each is absent while it is at work.
    layers: Vec<Option<Box<Layer>>>,
    /// The physical line being read, from 1.
    line: u64,
    /// Samples that looked like envelopes, since one last was.
    alarms: u32,
    /// How many more windows need not be sampled.
    trust: u32,
    uncoloured: Vec<u8>,
}

impl<'s> Router<'s> {
    pub fn new(sink: &'s mut dyn FnMut(Block<'_>)) -> Self {
        let (batch, notes) = (Batch::new(sink), Notes::default());
        Self { batch, notes, layers: Vec::new(), line: 1, alarms: 0, trust: 0, uncoloured: Vec::new() }
    }

    pub fn chunk(&mut self, chunk: Chunk<'_>) {
        match chunk {
            Chunk::Lines(text, then) => self.lines(text, then),
            Chunk::Piece { text, last } => self.piece(text, last),
        }
        self.batch.flush();
    }

    /// Returns the number of lines, and the notes.
    pub fn finish(self) -> (u64, Notes) {
        (self.line - 1, self.notes)
    }

    fn lines(&mut self, text: &[u8], then: Then) {
        // The first and last windows are where a command, a note or another tool's output is added.
        let may_skip =
            then == Then::More && self.line > 1 && self.layers.iter().flatten().all(|layer| layer.is_at_rest());
        if may_skip && self.skip(text) {
            return;
        }
        let (first, mut start, mut lines) = (self.line, 0, Vec::with_capacity(text.len() / 64));
        simd::find_either(text, [b'\n'; 2], |end| {
            lines.push(Line::new(&text[start..end], Origin { number: self.line, ..Origin::default() }));
            (start, self.line) = (end + 1, self.line + 1);
            false
        });
        let is_clean = !escape::may_need_cleaning(text);
        if self.descend(0, &lines, then, is_clean) {
            (self.alarms, self.trust) = (0, 0);
        } else {
            self.batch.pass(text, first, lines.len() as u64);
        }
    }

    /// Hands a window over whole if it is plain, apart from any colours.
    fn skip(&mut self, text: &[u8]) -> bool {
        let Some((lines, has_colours)) = plain::skim(text) else { return false };
        self.uncoloured.clear();
        if has_colours {
            escape::strip(text, &mut self.uncoloured);
        }
        let text = if has_colours { &self.uncoloured } else { text };
        if self.trust == 0 && !plain::is_plain_by_sample(text) {
            self.trust = self.alarms.saturating_pow(2).min(LONGEST_TRUST);
            self.alarms += 1;
            return false;
        }
        self.trust = self.trust.saturating_sub(1);
        self.batch.pass(text, self.line, lines);
        self.line += lines;
        true
    }

    fn piece(&mut self, text: &[u8], last: bool) {
        let origin = Origin { number: self.line, ..Origin::default() };
        let line = [Line { is_cut: !last, ..Line::new(text.strip_suffix(b"\n").unwrap_or(text), origin) }];
        if !self.descend(0, &line, Then::More, false) {
            self.deliver(&line);
        }
        self.line += u64::from(last);
    }

    /// Returns false if the lines need no change, and leaves it to the caller to deliver them.
    fn descend(&mut self, depth: usize, rows: &[Line<'_>], then: Then, is_clean: bool) -> bool {
        if depth == self.layers.len() {
            self.layers.push(None);
        }
        let mut layer = self.layers[depth].take().unwrap_or_default();
        // Colours count towards a row's width for some programs, so they come off after it is joined.
        let joined = layer.wrap.join(rows, then != Then::More, &mut self.notes);
        let lines = joined.as_deref().unwrap_or(rows);
        let cleaned = if is_clean && joined.is_none() { None } else { cleaned(lines) };
        let lines = cleaned.as_deref().unwrap_or(lines);
        let (entries, is_opened) = layer.open(lines, then, &mut self.notes);
        let (entries, is_arranged) = layer.order.arrange(entries, then != Then::More, &mut self.notes);
        let has_deeper_work = self.layers[depth + 1..].iter().flatten().any(|layer| !layer.is_at_rest());
        let has_inner = is_opened || is_arranged || has_deeper_work || !layer.partials.is_empty();
        let is_changed = has_inner || joined.is_some() || cleaned.is_some();
        if depth == MAX_NESTING {
            if let Some(entry) = entries.iter().find(|entry| entry.kind != Kind::Bare) {
                let line = entry.line.origin.number;
                self.notes.doubt("nesting", || {
                    format!("envelopes nested more than {MAX_NESTING} deep were left on, first on line {line}")
                });
            }
            return false;
        } else if has_inner {
            self.forward(depth + 1, &mut layer, entries, then);
        } else if is_changed {
            self.deliver(lines);
        }
        self.layers[depth] = Some(layer);
        is_changed
    }

    /// Gives the lines of some entries to the layer at `depth`.
    fn forward(&mut self, depth: usize, outer: &mut Layer, entries: Vec<Entry<'_>>, then: Then) {
        let mut whole: Vec<_> = entries.into_iter().filter_map(|entry| outer.partials.join(entry)).collect();
        if then == Then::End {
            whole.extend(outer.partials.finish());
        }
        let mut window = Vec::with_capacity(whole.len().min(WINDOW));
        let mut is_clean = true;
        for line in &whole {
            let (has_newline, may_need_cleaning) = escape::survey(&line.text);
            let mut push = |text| {
                if window.len() == WINDOW {
                    self.pass_on(depth, &window, Then::More, std::mem::replace(&mut is_clean, true));
                    window.clear();
                }
                is_clean &= !may_need_cleaning;
                window.push(Line { text: Cow::Borrowed(text), origin: line.origin.clone(), is_cut: line.is_cut });
            };
            if has_newline { split_lines(&line.text).for_each(push) } else { push(&line.text) }
        }
        self.pass_on(depth, &window, then, is_clean);
    }

    fn pass_on(&mut self, depth: usize, lines: &[Line<'_>], then: Then, is_clean: bool) {
        if !self.descend(depth, lines, then, is_clean) {
            self.deliver(lines);
        }
    }

    fn deliver(&mut self, lines: &[Line<'_>]) {
        for line in lines {
            if line.is_cut {
                let (number, limit) = (line.origin.number, MAX_LINE >> 20);
                self.notes.remark("long line", || {
                    format!("lines longer than {limit} MiB were read in pieces, the first on line {number}")
                });
            }
            self.batch.push(&line.text, &line.origin);
        }
    }
}

/// The lines without colours and the like, if any has them.
fn cleaned<'a>(lines: &'a [Line<'_>]) -> Option<Vec<Line<'a>>> {
    let texts: Vec<_> = lines.iter().map(|line| escape::clean(&line.text)).collect();
    texts
        .iter()
        .any(|text| matches!(text, Cow::Owned(_)))
        .then(|| texts.into_iter().zip(lines).map(|(text, line)| Line { text, ..line.borrowed() }).collect())
}
