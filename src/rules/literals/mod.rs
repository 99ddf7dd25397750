//! The prefilter: finds any of some thousand literals at close to memory speed.
//!
//! One Aho-Corasick automaton over all of them makes a long log 6.7 times slower. So nearly all are
//! found by hashing, and only the few that are too short for that by a SIMD search.

mod anchored;
mod hashed;

use std::collections::BTreeMap;

use anchored::Anchored;
use hashed::Hashed;
use smallvec::SmallVec;

use super::{LONG_WINDOW, Literal, MEDIUM_WINDOW, Method};

/// A bit mask of the optional pattern scopes that are on.
pub type ScopeMask = u8;

/// The literals' text in one buffer; a literal is known by its index.
#[derive(Debug)]
struct LiteralStore {
    text: Vec<u8>,
    starts: Vec<u32>,
}

/// The part of a literal that is searched for, which starts `offset` bytes into it.
#[derive(Clone, Copy, Debug, Default)]
struct Piece {
    literal: u32,
    offset: u32,
}

impl LiteralStore {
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

/// One pass over the text, for some of the literals.
#[derive(Debug)]
enum Pass {
    Long(Hashed<LONG_WINDOW, { 1 << 15 }>),
    Medium(Hashed<MEDIUM_WINDOW, { 1 << 12 }>),
    Short(Anchored),
}

#[derive(Debug)]
pub struct LiteralSet {
    literals: LiteralStore,
    /// Each pass, with the scope that it serves; None if it is always made.
    passes: Vec<(Option<ScopeMask>, Pass)>,
    /// For each literal, the scopes that must all be on.
    scopes: Vec<ScopeMask>,
}

impl LiteralSet {
    /// A cursor stops at a literal with scopes only while they are all on. It is in the pass of the lowest.
    pub fn new(literals: &[(Literal<'_>, Option<ScopeMask>)]) -> Self {
        let mut all = LiteralStore { text: Vec::new(), starts: vec![0] };
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, &(literal, scope)) in literals.iter().enumerate() {
            all.text.extend_from_slice(literal.text);
            all.starts.push(all.text.len() as u32);
            // A scope has few literals, so one pass serves them all, whatever their length.
            let method = if scope.is_some() { Method::Short } else { literal.method };
            let scope = scope.map(|mask| mask & mask.wrapping_neg());
            groups.entry((scope, method)).or_default().push((id, literal));
        }
        let passes = groups.into_iter().map(|((scope, method), literals)| match method {
            Method::Long => (scope, Pass::Long(Hashed::new(&literals))),
            Method::Medium => (scope, Pass::Medium(Hashed::new(&literals))),
            Method::Short => (scope, Pass::Short(Anchored::new(&literals))),
        });
        let scopes = literals.iter().map(|(_, scopes)| scopes.unwrap_or(0)).collect();
        Self { literals: all, passes: passes.collect(), scopes }
    }

    /// Calls `found` with the index of each literal in `text`, perhaps more than once.
    pub fn each_in(&self, text: &[u8], mut found: impl FnMut(usize)) {
        for (_, pass) in &self.passes {
            self.search(pass, text, &mut |literal| {
                found(literal);
                false
            });
        }
    }

    pub fn cursor<'a>(&'a self, text: &'a [u8]) -> Cursor<'a> {
        Cursor { set: self, text, next_hits: SmallVec::from_elem(None, self.passes.len()) }
    }

    fn search(&self, pass: &Pass, text: &[u8], stop: &mut dyn FnMut(usize) -> bool) -> Option<usize> {
        match pass {
            Pass::Long(pass) => pass.search(&self.literals, text, stop),
            Pass::Medium(pass) => pass.search(&self.literals, text, stop),
            Pass::Short(pass) => pass.search(&self.literals, text, stop),
        }
    }
}

/// Steps through the hits in one text.
pub struct Cursor<'a> {
    set: &'a LiteralSet,
    text: &'a [u8],
    /// Each pass's next hit, so that it searches no byte twice, and the scopes that were on for a pass with one.
    next_hits: SmallVec<[Option<(usize, ScopeMask)>; 8]>,
}

impl Cursor<'_> {
    /// A position on the first line, from `from` on, that has a literal of these scopes or of no scope.
    /// Gives the text's length if there is none.
    pub fn next_from(&mut self, from: usize, scopes: ScopeMask) -> usize {
        let (set, rest) = (self.set, &self.text[from..]);
        let passes = set.passes.iter().zip(&mut self.next_hits);
        let passes = passes.filter(|((scope, _), _)| scope.is_none_or(|scope| scope & scopes != 0));
        let hits = passes.map(|((scope, pass), next_hit)| {
            let on = scope.map_or(0, |_| scopes);
            let mut is_due = |literal: usize| set.scopes[literal] & !on == 0;
            let search = || (from + set.search(pass, rest, &mut is_due).unwrap_or(rest.len()), on);
            next_hit.insert(next_hit.filter(|&(at, then)| at >= from && then == on).unwrap_or_else(search)).0
        });
        hits.min().unwrap_or(self.text.len())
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
        ) {
            let spelled = |text: &String| text.replace('é', if is_ascii { "ef" } else { "é" });
            let (mut texts, text): (Vec<_>, _) = (texts.iter().map(spelled).collect(), spelled(&text));
            texts.retain(|text| !is_ascii || text.len() >= ANCHOR);
            let last_piece = |text: &[u8]| text.len() - Method::of(text).piece_length().min(text.len());
            let scopes = |id: usize| [None, None, None, Some(1), Some(2), Some(3)][id % 6];
            let literals: Vec<_> = (texts.iter().enumerate())
                .map(|(id, text)| (Literal { piece_start: last_piece(text.as_bytes()), ..Literal::new(text.as_bytes()) }, scopes(id)))
                .collect();
            let set = LiteralSet::new(&literals);
            let mut found = BTreeSet::new();
            set.each_in(text.as_bytes(), |id| _ = found.insert(id));
            let expected: BTreeSet<usize> = (0..texts.len()).filter(|&id| text.contains(&texts[id])).collect();
            prop_assert_eq!(found, expected);

            let line_of = |at: usize| (at < text.len()).then(|| text.bytes().take(at).filter(|&byte| byte == b'\n').count());
            let mut cursor = set.cursor(text.as_bytes());
            let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
            for (from, now) in line_starts.flat_map(|from| [3, 0, 1, 3, 2].map(|now| (from, now))) {
                let due = (0..texts.len()).filter(|&id| scopes(id).is_none_or(|own| own & now == own));
                let first = due.filter_map(|id| Some(from + text[from..].find(&texts[id])?)).min();
                prop_assert_eq!(line_of(cursor.next_from(from, now)), line_of(first.unwrap_or(text.len())));
            }
        }
    }
}
