//! The SIMD search slows with every pattern that it is given. So it looks only for a 4-byte anchor
//! in each short literal, and literals share an anchor where they can.

use aho_corasick::{AhoCorasick, MatchKind, packed};

use super::{Literals, Piece};
use crate::{
    rules::{ANCHOR, Literal},
    simd::{AnchorSearch, Simd},
};

const SLOT_BITS: u32 = 12;

#[derive(Debug)]
pub struct Short {
    /// For each anchor, the literals that hold it.
    pieces: Vec<Vec<Piece>>,
    searcher: Option<Searcher>,
}

#[derive(Debug)]
enum Searcher {
    Own(AnchorSearch, Anchors),
    Packed(packed::Searcher),
    Automaton(AhoCorasick),
}

/// Tells which anchor, if any, is at a place where one may be.
#[derive(Debug)]
struct Anchors {
    /// Each as a number, with the mask of its length.
    numbers: Vec<(u32, u32)>,
    /// A bit for the hash of each text that starts with one.
    slots: Box<[u64; (1 << SLOT_BITS) / 64]>,
}

fn slot(number: u32) -> usize {
    (number.wrapping_mul(0x9e37_79b1) >> (32 - SLOT_BITS)) as usize
}

impl Anchors {
    fn new(anchors: &[&[u8]]) -> Self {
        let numbers: Vec<_> =
            anchors.iter().map(|anchor| (number(anchor), number(&[u8::MAX; ANCHOR][..anchor.len()]))).collect();
        let mut slots = Box::new([0; _]);
        for &(anchor, mask) in &numbers {
            // An anchor lacks one byte at most.
            for slot in (0..=!mask >> 24).map(|last| slot(anchor | last << 24)) {
                slots[slot / 64] |= 1 << (slot % 64);
            }
        }
        Self { numbers, slots }
    }

    #[inline]
    fn starting(&self, text: &[u8]) -> Option<usize> {
        let here = text.first_chunk().map_or_else(|| number(text), |&bytes| u32::from_le_bytes(bytes));
        let is_likely = self.slots[slot(here) / 64] >> (slot(here) % 64) & 1 == 1;
        is_likely.then(|| self.numbers.iter().position(|&(anchor, mask)| here & mask == anchor))?
    }
}

impl Short {
    pub fn new(literals: &[(usize, Literal<'_>)], simd: Option<Simd>) -> Self {
        let mut short = literals.to_vec();
        short.sort_by_key(|(_, literal)| literal.text.len());
        let (mut anchors, mut pieces): (Vec<&[u8]>, Vec<Vec<Piece>>) = Default::default();
        // Shortest first, so no anchor is the start of another and at most one matches at any place.
        for (id, Literal { text, piece_start }) in short {
            let shared = anchors.iter().enumerate().find_map(|(index, anchor)| {
                Some((index, text.windows(anchor.len()).position(|span| span == *anchor)?))
            });
            let (index, offset) = shared.unwrap_or_else(|| {
                anchors.push(&text[piece_start..piece_start + text.len().min(ANCHOR)]);
                pieces.push(Vec::new());
                (anchors.len() - 1, piece_start)
            });
            pieces[index].push(Piece { literal: id as u32, offset: offset as u32 });
        }
        let own = || Some(Searcher::Own(AnchorSearch::new(simd?, &anchors)?, Anchors::new(&anchors)));
        let packed = || packed::Config::new().heuristic_pattern_limits(false).builder().extend(&anchors).build();
        let automaton = || AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(&anchors).ok();
        let best = || own().or_else(|| packed().map(Searcher::Packed)).or_else(|| automaton().map(Searcher::Automaton));
        let searcher = (!anchors.is_empty()).then(best).flatten();
        Self { pieces, searcher }
    }

    /// Offers each literal found to `stop`, and gives the position at which that said yes.
    pub fn search(&self, literals: &Literals, text: &[u8], stop: &mut dyn FnMut(usize) -> bool) -> Option<usize> {
        let mut confirm = |anchor: usize, at: usize| {
            let mut found = self.pieces[anchor].iter().filter(|&&piece| literals.surrounds(piece, text, at));
            found.any(|piece| stop(piece.literal as usize))
        };
        let mut from = 0;
        loop {
            let anchor = match self.searcher.as_ref()? {
                Searcher::Own(search, anchors) => {
                    return search
                        .find(text, |at| anchors.starting(&text[at..]).is_some_and(|anchor| confirm(anchor, at)));
                }
                Searcher::Packed(searcher) => searcher.find(&text[from..]),
                Searcher::Automaton(searcher) => searcher.find(&text[from..]),
            }?;
            let at = from + anchor.start();
            if confirm(anchor.pattern().as_usize(), at) {
                return Some(at);
            }
            from = at + 1;
        }
    }
}

/// The first four bytes, or as many as there are.
fn number(text: &[u8]) -> u32 {
    text.iter().take(ANCHOR).rev().fold(0, |number, &byte| number << 8 | u32::from(byte))
}
