//! Finds any of some thousand literals at close to memory speed.
//!
//! One automaton over all of them is several times too slow, so long literals are found by hashing
//! and the few short ones by a SIMD search.

mod long;
mod short;

use long::Long;
use short::Short;

use super::{LONG, Literal};
use crate::simd::{self, Simd};

const FEW: usize = 24;

/// A set of occasions, one to a bit, on which a cursor stops at literals that it otherwise passes.
pub type Occasions = u8;

/// The literals' text in one buffer; a literal is known by its index.
#[derive(Debug)]
struct Literals {
    text: Vec<u8>,
    starts: Vec<u32>,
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
        let literal = &self.text[self.starts[index] as usize..self.starts[index + 1] as usize];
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
    /// For each literal that a cursor does not always stop at.
    occasions: Vec<Option<Occasions>>,
    long: Long,
    short: Short,
    /// The short literals and the occasional ones, which may be on every line.
    short_or_occasional: Short,
}

impl LiteralSet {
    pub fn new(literals: &[(Literal<'_>, Option<Occasions>)]) -> Self {
        Self::with(literals, simd::widest())
    }

    fn with(literals: &[(Literal<'_>, Option<Occasions>)], simd: Option<Simd>) -> Self {
        let mut all = Literals { text: Vec::new(), starts: vec![0] };
        for (literal, _) in literals {
            all.text.extend_from_slice(literal.text);
            all.starts.push(all.text.len() as u32);
        }
        let occasions: Vec<_> = literals.iter().map(|&(_, occasions)| occasions).collect();
        // One pass is enough for a few literals, whatever their length.
        let is_long = |&(id, literal): &(usize, Literal<'_>)| {
            literals.len() > FEW && literal.text.len() >= LONG && occasions[id].is_none()
        };
        let (long, mut others): (Vec<_>, Vec<_>) =
            literals.iter().map(|&(literal, _)| literal).enumerate().partition(is_long);
        let short_or_occasional = Short::new(&others, simd);
        others.retain(|&(id, _)| occasions[id].is_none());
        Self { literals: all, occasions, long: Long::new(&long), short: Short::new(&others, simd), short_or_occasional }
    }

    /// Calls `found` with the index of each literal in `text`, perhaps more than once.
    pub fn each_in(&self, text: &[u8], mut found: impl FnMut(usize)) {
        let mut go_on = |literal| {
            found(literal);
            false
        };
        self.long.search(&self.literals, text, &mut go_on);
        self.short_or_occasional.search(&self.literals, text, &mut go_on);
    }

    pub fn cursor<'a>(&'a self, text: &'a [u8]) -> Cursor<'a> {
        Cursor { set: self, text, long: None, short: Vec::new() }
    }
}

/// Steps through the hits in one text, searching no byte twice for the same occasions.
pub struct Cursor<'a> {
    set: &'a LiteralSet,
    text: &'a [u8],
    long: Option<usize>,
    /// One for each set of occasions, since those can change every few lines.
    short: Vec<(Occasions, Option<usize>)>,
}

impl Cursor<'_> {
    /// A position on the first line, from `from` on, that has a literal for one of the occasions or
    /// for all; else the end.
    pub fn next_from(&mut self, from: usize, occasions: Occasions) -> usize {
        let (set, rest) = (self.set, &self.text[from..]);
        let ahead = |known: Option<usize>| known.filter(|&at| at >= from);
        let absolute = |offset: Option<usize>| from + offset.unwrap_or(rest.len());
        let long = ahead(self.long).unwrap_or_else(|| absolute(set.long.search(&set.literals, rest, &mut |_| true)));
        let index = self.short.iter().position(|&(known, _)| known == occasions).unwrap_or_else(|| {
            self.short.push((occasions, None));
            self.short.len() - 1
        });
        let short = ahead(self.short[index].1).unwrap_or_else(|| {
            let short = if occasions == 0 { &set.short } else { &set.short_or_occasional };
            let mut is_due = |literal: usize| set.occasions[literal].is_none_or(|own| own & occasions != 0);
            absolute(short.search(&set.literals, rest, &mut is_due))
        });
        (self.long, self.short[index].1) = (Some(long), Some(short));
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
            simd in prop::sample::select(simd::every_way()),
        ) {
            let spelled = |text: &String| text.replace('é', if is_ascii { "ef" } else { "é" });
            let (mut texts, text): (Vec<_>, _) = (texts.iter().map(spelled).collect(), spelled(&text));
            texts.retain(|text| !is_ascii || text.len() >= ANCHOR);
            let last_piece = |length: usize| length.saturating_sub(if length < LONG { ANCHOR } else { LONG });
            let occasions = |id: usize| [None, None, None, Some(1), Some(2)][id % 5];
            let literals: Vec<_> = (texts.iter().enumerate())
                .map(|(id, text)| (Literal { text: text.as_bytes(), piece_start: last_piece(text.len()) }, occasions(id)))
                .collect();
            let set = LiteralSet::with(&literals, simd);
            let mut found = BTreeSet::new();
            set.each_in(text.as_bytes(), |id| _ = found.insert(id));
            let expected: BTreeSet<usize> = (0..texts.len()).filter(|&id| text.contains(&texts[id])).collect();
            prop_assert_eq!(found, expected);

            let line_of = |at: usize| (at < text.len()).then(|| text.bytes().take(at).filter(|&byte| byte == b'\n').count());
            let mut cursor = set.cursor(text.as_bytes());
            let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
            for (from, now) in line_starts.flat_map(|from| [3, 0, 1, 3, 2].map(|now| (from, now))) {
                let due = (0..texts.len()).filter(|&id| occasions(id).is_none_or(|own| own & now != 0));
                let first = due.filter_map(|id| Some(from + text[from..].find(&texts[id])?)).min();
                prop_assert_eq!(line_of(cursor.next_from(from, now)), line_of(first.unwrap_or(text.len())));
            }
        }
    }

    #[test]
    fn a_change_of_occasions_does_not_lose_how_far_the_text_is_known_to_be_clear() {
        let set = LiteralSet::new(&[(Literal::new("fault"), None), (Literal::new("served"), Some(1))]);
        let text = "served\n".repeat(9);
        let mut cursor = set.cursor(text.as_bytes());
        assert_eq!([cursor.next_from(0, 0), cursor.next_from(7, 1)], [text.len(), 7]);
        assert_eq!(cursor.short[0], (0, Some(text.len())));
    }
}
