//! Keeps the text around each error, wherever it is in a log. Only reports that quote the log ask for it.

use std::{collections::VecDeque, ops::RangeInclusive, sync::Arc};

use super::{Ordinal, Run};
use crate::logs::{input::Block, parse::RecordFields};

/// How many lines are kept before an error's first line, and after it. Ranks interleave their tracebacks.
pub const LINES_BEFORE: u64 = 120;
pub const LINES_AFTER: u64 = 1500;
/// A traceback is reported only after it ends, so text is held this long before it is known to be unwanted.
const LINES_HELD: u64 = LINES_BEFORE + LINES_AFTER + 400;
/// For each of the text that is held, and the text that is kept.
const MOST_BYTES: usize = 4 << 20;

#[derive(Debug)]
struct Piece {
    first: Ordinal,
    last: Ordinal,
    first_line: u64,
    is_one_line: bool,
    fields: Option<Arc<RecordFields>>,
    text: Box<[u8]>,
}

impl Piece {
    fn is_near_an_error(&self, runs: &[Run]) -> bool {
        let near = runs.iter().rev().take_while(|run| run.end == Ordinal(0) || run.end + LINES_AFTER >= self.first);
        near.flat_map(|run| &run.error_groups)
            .any(|group| self.last + LINES_BEFORE >= group.first && self.first <= group.first + LINES_AFTER)
    }
}

#[derive(Clone, Debug, Default)]
struct Pieces {
    pieces: VecDeque<Arc<Piece>>,
    bytes: usize,
}

impl Pieces {
    fn push(&mut self, piece: Arc<Piece>) {
        self.bytes += piece.text.len();
        self.pieces.push_back(piece);
    }

    /// Takes the oldest piece, if there are too many bytes or `is_old` holds for it.
    fn pop_if(&mut self, is_old: impl Fn(&Piece) -> bool) -> Option<Arc<Piece>> {
        let is_full = self.bytes > MOST_BYTES && self.pieces.len() > 1;
        self.pieces.pop_front_if(|piece| is_full || is_old(piece)).inspect(|piece| self.bytes -= piece.text.len())
    }
}

/// A line as the log has it, less any logged prompt.
pub struct RawLine<'a> {
    pub order: Ordinal,
    /// Its number in the file.
    pub number: u64,
    pub text: &'a [u8],
    pub fields: Option<&'a RecordFields>,
}

#[derive(Clone, Debug, Default)]
pub struct Passages {
    near_errors: Pieces,
    latest: Pieces,
}

impl Passages {
    pub fn is_empty(&self) -> bool {
        self.latest.pieces.is_empty()
    }

    /// Adds a block that has been observed, and whose last line is `last`.
    pub(super) fn push(&mut self, block: Block<'_>, last: Ordinal, runs: &[Run]) {
        self.latest.push(Arc::new(Piece {
            first: Ordinal((last.0 + 1).saturating_sub(block.lines)),
            last,
            first_line: block.first_line,
            is_one_line: block.one_line,
            fields: block.fields.cloned(),
            text: block.text.into(),
        }));
        while let Some(piece) = self.latest.pop_if(|piece| piece.last + LINES_HELD < last) {
            if piece.is_near_an_error(runs) {
                self.near_errors.push(piece);
                while self.near_errors.pop_if(|_| false).is_some() {}
            }
        }
    }

    /// The lines of `range` that were kept.
    pub fn lines(&self, range: RangeInclusive<Ordinal>) -> Vec<RawLine<'_>> {
        let mut lines = Vec::new();
        let pieces = self.near_errors.pieces.iter().chain(&self.latest.pieces);
        for piece in pieces.filter(|piece| piece.last >= *range.start() && piece.first <= *range.end()) {
            for (text, index) in piece.text.split(|&byte| byte == b'\n').zip(0..=piece.last.lines_since(piece.first)) {
                let (order, number) =
                    (piece.first + index, piece.first_line + if piece.is_one_line { 0 } else { index });
                if range.contains(&order) {
                    lines.push(RawLine { order, number, text, fields: piece.fields.as_deref() });
                }
            }
        }
        lines
    }
}
