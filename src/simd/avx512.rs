//! The searches in AVX-512. Its byte permutation looks 64 bytes up in a 128-entry table at once, where
//! AVX2 has to work on half-bytes and stops at more false candidates.

use std::arch::x86_64::{
    __m512i, _mm512_and_si512, _mm512_or_si512, _mm512_permutex2var_epi8, _mm512_set1_epi8, _mm512_setr_epi64,
    _mm512_test_epi8_mask, _mm512_xor_si512,
};

use crate::rules::ANCHOR;

const LANES: usize = 64;
/// Anchors fall into groups, eight to a bank: one bit each in a table's bytes.
const BANKS: usize = 2;
const GROUPS: usize = 8 * BANKS;
pub const LONGEST_COUNTED: usize = 5;

/// For each byte of an anchor, the groups that have each 7-bit value there.
#[derive(Debug)]
pub struct Tables(Box<[[[u8; 2 * LANES]; ANCHOR]; BANKS]>);

impl Tables {
    pub fn new(anchors: &[&[u8]]) -> Self {
        let mut sorted = anchors.to_vec();
        // A group lets every mixture of its anchors through, so those that are alike go together.
        sorted.sort_unstable();
        let mut tables = Box::new([[[0; 2 * LANES]; ANCHOR]; BANKS]);
        for (index, anchor) in sorted.iter().enumerate() {
            let group = index * GROUPS / sorted.len();
            for (place, table) in tables[group / 8].iter_mut().enumerate() {
                let values =
                    anchor.get(place).map_or(0..=127, |byte| usize::from(byte & 127)..=usize::from(byte & 127));
                table[values].iter_mut().for_each(|groups| *groups |= 1 << (group % 8));
            }
        }
        Self(tables)
    }
}

/// The first 64 bytes; this compiles to one load.
#[target_feature(enable = "avx512bw")]
fn load(bytes: &[u8]) -> __m512i {
    let words = bytes[..LANES].as_chunks::<8>().0;
    let word = |index: usize| i64::from_le_bytes(words[index]);
    _mm512_setr_epi64(word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7))
}

#[target_feature(enable = "avx512bw,avx512vbmi")]
pub fn find(tables: &Tables, text: &[u8], confirm: &mut dyn FnMut(usize) -> bool) -> Option<usize> {
    const SPAN: usize = LANES + ANCHOR - 1;
    let mut halves = [[[_mm512_set1_epi8(0); 2]; ANCHOR]; BANKS];
    for (halves, table) in halves.as_flattened_mut().iter_mut().zip(tables.0.as_flattened()) {
        *halves = [load(table), load(&table[LANES..])];
    }
    let mut padded = [0; SPAN];
    let mut start = 0;
    while start < text.len() {
        let rest = &text[start..];
        let span = rest.first_chunk::<SPAN>().unwrap_or_else(|| {
            padded = [0; SPAN];
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let mut any_group = _mm512_set1_epi8(0);
        for bank in &halves {
            let mut groups = _mm512_set1_epi8(-1);
            for (place, &[low, high]) in bank.iter().enumerate() {
                groups = _mm512_and_si512(groups, _mm512_permutex2var_epi8(low, load(&span[place..]), high));
            }
            any_group = _mm512_or_si512(any_group, groups);
        }
        let places = _mm512_test_epi8_mask(any_group, any_group);
        if places != 0
            && let Some(at) = first_confirmed(places, start, text.len(), confirm)
        {
            return Some(at);
        }
        start += LANES;
    }
    None
}

#[cold]
fn first_confirmed(mut places: u64, start: usize, end: usize, confirm: &mut dyn FnMut(usize) -> bool) -> Option<usize> {
    while places != 0 {
        let at = start + places.trailing_zeros() as usize;
        if at < end && confirm(at) {
            return Some(at);
        }
        places &= places - 1;
    }
    None
}

#[target_feature(enable = "avx512bw,popcnt")]
pub fn count(mut text: &[u8], wanted: &[u8]) -> u64 {
    // A shorter text has its first byte compared again, so that the loop below has a fixed length.
    let mut bytes = [(0, _mm512_set1_epi8(wanted[0].cast_signed())); LONGEST_COUNTED];
    for (place, &byte) in wanted.iter().enumerate() {
        bytes[place] = (place, _mm512_set1_epi8(byte.cast_signed()));
    }
    let mut total = 0;
    while let Some(span) = text.first_chunk::<{ LANES + LONGEST_COUNTED }>() {
        let mut differences = _mm512_set1_epi8(0);
        for (place, byte) in bytes {
            differences =
                _mm512_or_si512(differences, _mm512_xor_si512(load(&span[place.min(LONGEST_COUNTED)..]), byte));
        }
        total += u64::from(_mm512_test_epi8_mask(differences, differences).count_zeros());
        text = &text[LANES..];
    }
    total + text.windows(wanted.len()).filter(|span| *span == wanted).count() as u64
}
