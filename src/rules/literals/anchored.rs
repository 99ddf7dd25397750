//! Finds short literals with aho-corasick's SIMD search, which slows with every pattern that it is given.
//! So it is given only a 4-byte anchor from each literal, and literals share an anchor where they can.

use aho_corasick::{AhoCorasick, MatchKind, packed};

use super::{LiteralStore, Piece};
use crate::rules::{ANCHOR, Literal};

#[derive(Debug)]
pub struct Anchored {
    /// For each anchor, the literals that hold it.
    pieces: Vec<Vec<Piece>>,
    searcher: Option<Searcher>,
}

#[derive(Debug)]
enum Searcher {
    Packed(packed::Searcher),
    Automaton(AhoCorasick),
}

impl Anchored {
    pub fn new(literals: &[(usize, Literal<'_>)]) -> Self {
        let mut short = literals.to_vec();
        short.sort_by_key(|(_, literal)| literal.text.len());
        let (mut anchors, mut pieces): (Vec<&[u8]>, Vec<Vec<Piece>>) = Default::default();
        // Shortest first, so no anchor is the start of another and at most one matches at any place.
        for (id, Literal { text, piece_start, .. }) in short {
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
        let packed = || packed::Config::new().heuristic_pattern_limits(false).builder().extend(&anchors).build();
        let automaton = || AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(&anchors).ok();
        let best = || packed().map(Searcher::Packed).or_else(|| automaton().map(Searcher::Automaton));
        let searcher = (!anchors.is_empty()).then(best).flatten();
        Self { pieces, searcher }
    }

    /// Offers each literal found to `stop`, and gives the position at which that said yes.
    pub fn search(&self, literals: &LiteralStore, text: &[u8], stop: &mut dyn FnMut(usize) -> bool) -> Option<usize> {
        let mut confirm = |anchor: usize, at: usize| {
            let mut found = self.pieces[anchor].iter().filter(|&&piece| literals.surrounds(piece, text, at));
            found.any(|piece| stop(piece.literal as usize))
        };
        let mut from = 0;
        loop {
            let anchor = match self.searcher.as_ref()? {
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
