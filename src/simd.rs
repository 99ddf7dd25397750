//! SIMD searches for short patterns. This imports nothing of the crate, and any layer may use it as a library.

use fearless_simd::{Level, dispatch, prelude::*};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many of a pattern's first bytes the vectors test.
const TESTED: usize = 4;
/// The length of the shortest pattern.
const KEY: usize = 3;
const BUCKETS_PER_GROUP: usize = u8::BITS as usize;
const PATTERNS_PER_BUCKET: usize = 2;
const WIDEST_VECTOR: usize = 64;
const LONGEST_COUNTED: usize = 8;

/// Finds a few dozen patterns by the Teddy algorithm.
///
/// The `aho-corasick` crate has only 8 or 16 buckets, and log text then matches one by chance every few dozen bytes.
/// This adds buckets as it needs them, and uses the widest vectors that the CPU has.
#[derive(Debug)]
pub struct Teddy {
    groups: Vec<Group>,
    patterns: Vec<Box<[u8]>>,
    by_start: FxHashMap<[u8; KEY], SmallVec<[u32; 4]>>,
    level: Level,
}

/// For each tested byte and each of its halves: the buckets that accept each value, repeated across a vector.
#[derive(Clone, Debug)]
#[repr(align(64))]
struct Group([[[u8; WIDEST_VECTOR]; 2]; TESTED]);

/// For each tested byte and each of its halves, the values that it accepts, as bits.
#[derive(Clone, Copy, Default, PartialEq)]
struct Bucket([[u16; 2]; TESTED]);

impl Bucket {
    fn of(pattern: &[u8]) -> Self {
        let halves = |byte: &u8| [1 << (byte & 15), 1 << (byte >> 4)];
        Self(std::array::from_fn(|at| pattern.get(at).map_or([u16::MAX; 2], halves)))
    }

    fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| [0, 1].map(|half| self.0[at][half] | other.0[at][half])))
    }

    /// How many different texts it accepts.
    fn size(self) -> u64 {
        self.0.as_flattened().iter().map(|values| u64::from(values.count_ones())).product()
    }
}

impl Teddy {
    /// Each pattern has at least three bytes.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let patterns: Vec<Box<[u8]>> = patterns.into_iter().map(Box::from).collect();
        let group_count = patterns.len().div_ceil(BUCKETS_PER_GROUP * PATTERNS_PER_BUCKET);
        let mut buckets = vec![Bucket::default(); group_count * BUCKETS_PER_GROUP];
        let mut by_start: FxHashMap<_, SmallVec<_>> = FxHashMap::default();
        for (pattern, index) in patterns.iter().zip(0..) {
            by_start.entry(*pattern.first_chunk().expect("three bytes")).or_default().push(index);
            let own = Bucket::of(pattern);
            if let Some(best) = buckets.iter_mut().min_by_key(|bucket| bucket.with(own).size() - bucket.size()) {
                *best = best.with(own);
            }
        }
        let table = |buckets: &[Bucket], at: usize, half: usize| {
            let accepting =
                |value| buckets.iter().rfold(0, |bits, one| bits << 1 | (one.0[at][half] >> value) as u8 & 1);
            let table: [u8; 16] = std::array::from_fn(accepting);
            std::array::from_fn(|lane| table[lane % table.len()])
        };
        let group = |buckets| Group(std::array::from_fn(|at| [0, 1].map(|half| table(buckets, at, half))));
        Self { groups: buckets.chunks(BUCKETS_PER_GROUP).map(group).collect(), patterns, by_start, level: Level::new() }
    }

    /// Offers `accept` the index and the start of each match, from left to right, and gives the first that it accepts.
    pub fn find(&self, text: &[u8], accept: &mut dyn FnMut(usize, usize) -> bool) -> Option<(usize, usize)> {
        dispatch!(self.level, simd => self.find_with(simd, text, accept))
    }

    #[expect(clippy::inline_always, reason = "it must be compiled with its caller's CPU features")]
    #[inline(always)]
    fn find_with<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        accept: &mut dyn FnMut(usize, usize) -> bool,
    ) -> Option<(usize, usize)> {
        let mut padded = [0; WIDEST_VECTOR + TESTED];
        let reach = S::u8s::LEN + TESTED - 1;
        for start in (0..text.len()).step_by(S::u8s::LEN) {
            let rest = &text[start..];
            let window = rest.get(..reach).unwrap_or_else(|| {
                padded[..rest.len()].copy_from_slice(rest);
                &padded[..reach]
            });
            let mut candidates = self.candidates(simd, window);
            while candidates != 0 {
                let at = start + candidates.trailing_zeros() as usize;
                if let Some(pattern) = self.confirm(text, at, accept) {
                    return Some((pattern, at));
                }
                candidates &= candidates - 1;
            }
        }
        None
    }

    /// A bit for each lane at which some bucket accepts the text.
    #[expect(clippy::inline_always, reason = "it must be compiled with its caller's CPU features")]
    #[inline(always)]
    fn candidates<S: Simd>(&self, simd: S, window: &[u8]) -> u64 {
        let (lanes, none) = (S::u8s::LEN, S::u8s::splat(simd, 0));
        let mut halves = [[none; 2]; TESTED];
        for (at, halves) in halves.iter_mut().enumerate() {
            let bytes = S::u8s::from_slice(simd, &window[at..at + lanes]);
            *halves = [bytes & 15, bytes >> 4];
        }
        let mut any = none;
        for Group(tables) in &self.groups {
            let mut buckets = !none;
            for (table, values) in tables.as_flattened().iter().zip(halves.as_flattened()) {
                buckets &= S::u8s::from_slice(simd, &table[..lanes]).swizzle_dyn_within_blocks(*values);
            }
            any |= buckets;
        }
        any.simd_ne(none).to_bitmask()
    }

    #[inline(never)]
    fn confirm(&self, text: &[u8], at: usize, accept: &mut dyn FnMut(usize, usize) -> bool) -> Option<usize> {
        let rest = text.get(at..)?;
        let mut patterns = self.by_start.get(rest.first_chunk::<KEY>()?)?.iter().map(|&index| index as usize);
        patterns.find(|&index| rest.starts_with(&self.patterns[index]) && accept(index, at))
    }
}

/// How often `needle` is in `text`. A text with a match on every line is counted faster than `memmem` can step through it.
pub fn count(needle: &[u8], text: &[u8]) -> usize {
    let can_overlap = needle.split_first().is_none_or(|(first, rest)| rest.contains(first));
    if can_overlap || needle.len() > LONGEST_COUNTED {
        return memchr::memmem::find_iter(text, needle).count();
    }
    dispatch!(Level::new(), simd => count_with(simd, needle, text))
}

#[expect(clippy::inline_always, reason = "it must be compiled with its caller's CPU features")]
#[inline(always)]
fn count_with<S: Simd>(simd: S, needle: &[u8], text: &[u8]) -> usize {
    let (lanes, mut rest, mut count) = (S::u8s::LEN, text, 0);
    while let Some(window) = rest.get(..lanes + LONGEST_COUNTED) {
        let mut differs = S::u8s::splat(simd, 0);
        for (at, &byte) in needle.iter().enumerate().take(LONGEST_COUNTED) {
            differs |= S::u8s::from_slice(simd, &window[at..at + lanes]) ^ byte;
        }
        count += differs.simd_eq(S::u8s::splat(simd, 0)).to_bitmask().count_ones() as usize;
        rest = &rest[lanes..];
    }
    count + rest.windows(needle.len()).filter(|window| *window == needle).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn finds_what_a_plain_search_finds(patterns in prop::collection::vec("[abq]{3,7}", 0..50), text in "[abqé]{0,300}") {
            let (mut found, text) = (Vec::new(), text.as_bytes());
            Teddy::new(patterns.iter().map(String::as_bytes)).find(text, &mut |pattern, at| {
                found.push((at, pattern));
                false
            });
            let all = itertools::iproduct!(0..text.len(), 0..patterns.len());
            let expected: Vec<_> = all.filter(|&(at, pattern)| text[at..].starts_with(patterns[pattern].as_bytes())).collect();
            prop_assert_eq!(found, expected);
        }

        #[test]
        fn counts_as_a_plain_search_does(needle in "[abc]{1,10}", text in "[abc]{0,400}") {
            prop_assert_eq!(count(needle.as_bytes(), text.as_bytes()), text.matches(&needle).count());
        }
    }
}
