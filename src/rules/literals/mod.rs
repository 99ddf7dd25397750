//! Finds any of some thousand literals at close to memory speed.
//!
//! One automaton over all of them is several times too slow, so long literals are found by hashing
//! and the few short ones by a SIMD search.

mod long;
mod short;

use long::Long;
use short::Short;

use super::{LONG, Literal};
use crate::simd::Simd;

const FEW: usize = 24;

/// The literals' text in one buffer; a literal is known by its index.
#[derive(Debug)]
struct Literals {
    text: Vec<u8>,
    starts: Vec<usize>,
}

/// `offset` bytes into a literal is the piece of it that a search looks for.
#[derive(Clone, Copy, Debug, Default)]
struct Piece {
    literal: u32,
    offset: u32,
}

impl Literals {
    /// Whether the piece, found at `at`, has the rest of its literal around it.
    fn surrounds(&self, piece: Piece, text: &[u8], at: usize) -> bool {
        let index = piece.literal as usize;
        let literal = &self.text[self.starts[index]..self.starts[index + 1]];
        let around = at.checked_sub(piece.offset as usize).and_then(|start| text.get(start..start + literal.len()));
        // Most candidates differ at an end, which is cheaper to see than to call `memcmp`.
        around.is_some_and(|around| {
            (around.first(), around.last()) == (literal.first(), literal.last()) && around == literal
        })
    }
}

#[derive(Debug)]
pub struct LiteralSet {
    literals: Literals,
    long: Long,
    short: Short,
}

impl LiteralSet {
    pub fn new(literals: &[Literal<'_>]) -> Self {
        Self::with(literals, Simd::available().next())
    }

    fn with(literals: &[Literal<'_>], simd: Option<Simd>) -> Self {
        let mut all = Literals { text: Vec::new(), starts: vec![0] };
        for literal in literals {
            all.text.extend_from_slice(literal.text);
            all.starts.push(all.text.len());
        }
        // One pass is enough for a few literals, whatever their length.
        let long_from = if literals.len() <= FEW { usize::MAX } else { LONG };
        Self { literals: all, long: Long::new(literals, long_from), short: Short::new(literals, long_from, simd) }
    }

    /// Calls `found` with the index of each literal in `text`, perhaps more than once.
    pub fn each_in(&self, text: &[u8], mut found: impl FnMut(usize)) {
        let mut go_on = |literal| {
            found(literal);
            false
        };
        self.long.search(&self.literals, text, &mut go_on);
        self.short.search(&self.literals, text, &mut go_on);
    }

    pub fn cursor<'a>(&'a self, text: &'a [u8]) -> Cursor<'a> {
        Cursor { set: self, text, long: None, short: None }
    }
}

/// Steps through the hits in one text, searching no byte twice.
pub struct Cursor<'a> {
    set: &'a LiteralSet,
    text: &'a [u8],
    long: Option<usize>,
    short: Option<usize>,
}

impl Cursor<'_> {
    /// A position inside a literal on the first line, from `from` on, that has one; else the end.
    pub fn next_from(&mut self, from: usize) -> usize {
        let (LiteralSet { literals, long, short }, rest) = (self.set, &self.text[from..]);
        let ahead = |known: Option<usize>| known.filter(|&at| at >= from);
        let absolute = |offset: Option<usize>| from + offset.unwrap_or(rest.len());
        let long = ahead(self.long).unwrap_or_else(|| absolute(long.search(literals, rest, &mut |_| true)));
        let short = ahead(self.short).unwrap_or_else(|| absolute(short.search(literals, rest, &mut |_| true)));
        (self.long, self.short) = (Some(long), Some(short));
        long.min(short)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::rules::ANCHOR;

    proptest! {
        #[test]
        fn finds_what_a_plain_search_finds(
            texts in prop::collection::vec("[abé]{3,16}", 1..200),
            text in "[abé\n]{0,40}[cd]{0,1200}[abé]{0,200}",
            is_ascii: bool,
            simd in prop::sample::select(crate::simd::every_way()),
        ) {
            let spelled = |text: &String| text.replace('é', if is_ascii { "ef" } else { "é" });
            let (mut texts, text): (Vec<_>, _) = (texts.iter().map(spelled).collect(), spelled(&text));
            texts.retain(|text| !is_ascii || text.len() >= ANCHOR);
            let last_piece = |length: usize| length.saturating_sub(if length < LONG { ANCHOR } else { LONG });
            let literals: Vec<_> =
                texts.iter().map(|text| Literal { text: text.as_bytes(), piece_start: last_piece(text.len()) }).collect();
            let set = LiteralSet::with(&literals, simd);
            let mut found = BTreeSet::new();
            set.each_in(text.as_bytes(), |id| _ = found.insert(id));
            let expected: BTreeSet<usize> = (0..texts.len()).filter(|&id| text.contains(&texts[id])).collect();
            prop_assert_eq!(found, expected);

            let line_of = |at: usize| (at < text.len()).then(|| text.bytes().take(at).filter(|&byte| byte == b'\n').count());
            let first = texts.iter().filter_map(|literal| text.find(literal)).min().unwrap_or(text.len());
            prop_assert_eq!(line_of(set.cursor(text.as_bytes()).next_from(0)), line_of(first));
        }
    }
}
