//! A line's order of arrival, and the way back from it to the line's number and its structured record.

use std::{collections::VecDeque, ops::Add, sync::Arc};

use crate::logs::{input::Block, parse::RecordFields};

/// Further back than any traceback reaches.
const MOST_SPANS: usize = 2048;

/// A line's place in the order of writing, from 1. It differs from the line number in the file where an export
/// is newest-first, or one record holds several lines; [`Log::line_of`](super::Log::line_of) converts it.
///
/// An event that never happened is `None`, which compares as earlier than any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ordinal(pub u64);

impl Ordinal {
    pub const FIRST: Self = Self(1);

    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// How many lines after `earlier` it is; 0 if it is not later.
    pub fn lines_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<u64> for Ordinal {
    type Output = Self;

    fn add(self, lines: u64) -> Self {
        Self(self.0 + lines)
    }
}

#[derive(Clone, Debug)]
struct LineSpan {
    order: u64,
    line: u64,
    one_line: bool,
    fields: Option<Arc<RecordFields>>,
}

impl LineSpan {
    fn line_of(&self, order: u64) -> u64 {
        if self.one_line { self.line } else { self.line + order.saturating_sub(self.order) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Positions(VecDeque<LineSpan>);

impl Positions {
    pub fn note(&mut self, order: u64, Block { first_line: line, one_line, fields, .. }: Block<'_>) {
        if self.0.back().is_some_and(|last| {
            last.one_line == one_line && last.line_of(order) == line && last.fields.as_ref() == fields
        }) {
            return;
        }
        if self.0.len() == MOST_SPANS {
            self.0.pop_front();
        }
        self.0.push_back(LineSpan { order, line, one_line, fields: fields.cloned() });
    }

    pub fn line_of(&self, order: u64) -> u64 {
        self.containing(order).map_or(order, |span| span.line_of(order))
    }

    pub fn fields_of(&self, order: u64) -> Option<&Arc<RecordFields>> {
        self.containing(order)?.fields.as_ref()
    }

    fn containing(&self, order: u64) -> Option<&LineSpan> {
        self.0.get(self.0.partition_point(|span| span.order <= order).saturating_sub(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_records_of_several_lines_and_a_reversed_order() {
        let mut positions = Positions::default();
        for (order, first_line, one_line) in [(1, 9, false), (3, 5, true), (6, 1, false)] {
            positions.note(order, Block { first_line, one_line, ..Block::default() });
        }
        assert_eq!([1, 2, 3, 5, 6, 7].map(|order| positions.line_of(order)), [9, 10, 5, 5, 1, 2]);
    }
}
