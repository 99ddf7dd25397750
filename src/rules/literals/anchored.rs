//! Finds short literals with a SIMD search, which slows with every pattern that it is given.
//! So it is given only a 4-byte anchor from each literal, and literals share an anchor where they can.

use super::{LiteralStore, Piece};
use crate::{
    rules::{ANCHOR, Literal},
    simd::Teddy,
};

#[derive(Debug)]
pub struct Anchored {
    /// For each anchor, the literals that hold it.
    pieces: Vec<Vec<Piece>>,
    anchors: Teddy,
}

impl Anchored {
    pub fn new(literals: &[(usize, Literal<'_>)]) -> Self {
        let mut short = literals.to_vec();
        short.sort_by_key(|(_, literal)| literal.text.len());
        let (mut anchors, mut pieces): (Vec<&[u8]>, Vec<Vec<Piece>>) = Default::default();
        // Shortest first, so that longer literals can share their anchors.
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
        Self { pieces, anchors: Teddy::new(anchors) }
    }

    /// Offers each literal found to `stop`, and gives the position at which that said yes.
    pub fn search(&self, literals: &LiteralStore, text: &[u8], stop: &mut dyn FnMut(usize) -> bool) -> Option<usize> {
        let mut confirm = |anchor: usize, at: usize| {
            let mut found = self.pieces[anchor].iter().filter(|&&piece| literals.surrounds(piece, text, at));
            found.any(|piece| stop(piece.literal as usize))
        };
        self.anchors.find(text, &mut confirm).map(|(_, at)| at)
    }
}
