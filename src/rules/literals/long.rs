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
    entries: Vec<Entry>,
}

/// One window of a literal's piece. Many literals share a window, so the whole piece is checked before the literal is read.
#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    literal: u32,
    fingerprint: u16,
    piece_start: u8,
    /// How far into the piece the window is.
    offset: u8,
}

fn fingerprint(piece: &[u8; LONG]) -> u16 {
    let mixed = window_at(piece, 0).wrapping_add(window_at(piece, LONG - WINDOW).rotate_left(29));
    (mixed.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 48) as u16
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
    pub fn new(literals: &[(usize, Literal<'_>)]) -> Self {
        let mut unsorted = Vec::with_capacity(literals.len() * STRIDE);
        for &(id, Literal { text, piece_start }) in literals {
            let Some(piece) = text[piece_start..].first_chunk() else { continue };
            let entry = Entry {
                literal: id as u32,
                fingerprint: fingerprint(piece),
                piece_start: piece_start as u8,
                offset: 0,
            };
            unsorted
                .extend((0..STRIDE).map(|offset| (window_at(piece, offset), Entry { offset: offset as u8, ..entry })));
        }
        if unsorted.is_empty() {
            return Self { filter: Vec::new(), starts: Vec::new(), entries: Vec::new() };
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
        let mut entries = vec![Entry::default(); unsorted.len()];
        for (window, entry) in unsorted {
            let start = &mut starts[bucket(window)];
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
        let bucket = bucket(window_at(text, at));
        self.entries[self.starts[bucket] as usize..self.starts[bucket + 1] as usize].iter().any(|entry| {
            let Some(start) = at.checked_sub(entry.offset.into()) else { return false };
            text[start..].first_chunk().is_some_and(|piece| fingerprint(piece) == entry.fingerprint)
                && literals.surrounds(Piece { literal: entry.literal, offset: entry.piece_start.into() }, text, start)
                && stop(entry.literal as usize)
        })
    }
}
