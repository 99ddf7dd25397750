//! A literal of 12 bytes or more holds five successive 8-byte windows, so hashing the text's
//! window at every fifth byte cannot miss it.

use super::{Literals, Piece};
use crate::rules::{LONG, Literal, WINDOW};

const STRIDE: usize = LONG - WINDOW + 1;
const PROBES_AT_ONCE: usize = 8;
const GROUP: usize = STRIDE * PROBES_AT_ONCE;
const FILTER_BITS: u32 = 15;
const SLOTS: usize = 1 << FILTER_BITS;
/// The table of entries is an eighth the size of the filter, which makes it quicker to build.
const SLOTS_A_BUCKET: usize = 8;

/// A hash table of windows, behind a filter that rules out all but one window in several hundred.
#[derive(Debug)]
pub struct Long {
    /// For each slot, the bits that are in none of its windows' tags.
    filter: Vec<u32>,
    starts: Vec<u32>,
    entries: Vec<(u64, Piece)>,
}

fn window_at(text: &[u8], at: usize) -> u64 {
    text[at..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes))
}

/// A window's slot, and its tag.
fn hash(window: u64) -> (usize, u32) {
    let mixed = window.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed >> (64 - FILTER_BITS)) as usize, mixed as u32)
}

fn bucket(window: u64) -> usize {
    hash(window).0 / SLOTS_A_BUCKET
}

fn may_hold(filter: &[u32; SLOTS], window: u64) -> bool {
    let (slot, tag) = hash(window);
    filter[slot] & tag == 0
}

impl Long {
    pub fn new(literals: &[Literal<'_>], long_from: usize) -> Self {
        let mut unsorted = Vec::with_capacity(literals.len() * STRIDE);
        for (id, literal) in literals.iter().enumerate().filter(|(_, literal)| literal.text.len() >= long_from) {
            let entry =
                |offset: usize| (window_at(literal.text, offset), Piece { literal: id as u32, offset: offset as u32 });
            unsorted.extend((literal.piece_start..literal.piece_start + STRIDE).map(entry));
        }
        if unsorted.is_empty() {
            return Self { filter: Vec::new(), starts: Vec::new(), entries: unsorted };
        }
        let (mut filter, mut starts) = (vec![u32::MAX; SLOTS], vec![0; SLOTS / SLOTS_A_BUCKET + 1]);
        for &(window, _) in &unsorted {
            let (slot, tag) = hash(window);
            filter[slot] &= !tag;
            starts[bucket(window)] += 1;
        }
        for bucket in 1..starts.len() {
            starts[bucket] += starts[bucket - 1];
        }
        let mut entries = vec![(0, Piece::default()); unsorted.len()];
        for entry in unsorted {
            let start = &mut starts[bucket(entry.0)];
            *start -= 1;
            entries[*start as usize] = entry;
        }
        Self { filter, starts, entries }
    }

    /// Offers each literal found to `stop`, and gives the position at which that said yes.
    pub fn search(&self, literals: &Literals, text: &[u8], stop: &mut dyn FnMut(usize) -> bool) -> Option<usize> {
        let filter = self.filter.first_chunk::<SLOTS>()?;
        let mut at = 0;
        while let Some(group) = text[at..].first_chunk::<{ GROUP + WINDOW }>() {
            for offset in (0..PROBES_AT_ONCE).map(|index| index * STRIDE) {
                if may_hold(filter, window_at(group, offset)) && self.confirm(literals, text, at + offset, stop) {
                    return Some(at + offset);
                }
            }
            at += GROUP;
        }
        let mut rest = (at..text.len().saturating_sub(WINDOW - 1)).step_by(STRIDE);
        rest.find(|&at| may_hold(filter, window_at(text, at)) && self.confirm(literals, text, at, stop))
    }

    #[cold]
    #[inline(never)]
    fn confirm(&self, literals: &Literals, text: &[u8], at: usize, stop: &mut dyn FnMut(usize) -> bool) -> bool {
        let window = window_at(text, at);
        let bucket = bucket(window);
        let entries = &self.entries[self.starts[bucket] as usize..self.starts[bucket + 1] as usize];
        let mut found =
            entries.iter().filter(|(known, piece)| *known == window && literals.surrounds(*piece, text, at));
        found.any(|(_, piece)| stop(piece.literal as usize))
    }
}
