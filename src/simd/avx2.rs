//! The searches in AVX2. They branch as little as they can on what they find, since a wrong guess costs as much as
//! several vectors.

use std::arch::x86_64::{
    __m256i, _mm256_and_si256, _mm256_castsi256_ps, _mm256_cmpeq_epi8, _mm256_cmpeq_epi32, _mm256_extract_epi64,
    _mm256_movemask_epi8, _mm256_movemask_ps, _mm256_or_si256, _mm256_sad_epu8, _mm256_set1_epi8, _mm256_setr_epi32,
    _mm256_setr_epi64x, _mm256_setzero_si256, _mm256_shuffle_epi8, _mm256_srli_epi16, _mm256_sub_epi8,
};

use super::nibbles::Tables;
use crate::rules::ANCHOR;

const LANES: usize = 32;
const SPAN: usize = LANES + ANCHOR - 1;
/// Vectors that are searched before their candidates are looked at.
const STRETCH: usize = 32;

/// The first 32 bytes; this compiles to one load.
#[target_feature(enable = "avx2")]
fn load(bytes: &[u8]) -> __m256i {
    let words = bytes[..LANES].as_chunks::<8>().0;
    let word = |index: usize| i64::from_le_bytes(words[index]);
    _mm256_setr_epi64x(word(0), word(1), word(2), word(3))
}

#[target_feature(enable = "avx2")]
fn load_twice(table: &[u8; LANES / 2]) -> __m256i {
    let words = table.as_chunks::<8>().0;
    let (low, high) = (i64::from_le_bytes(words[0]), i64::from_le_bytes(words[1]));
    _mm256_setr_epi64x(low, high, low, high)
}

/// A bit for each of the first 32 places at which no anchor starts.
#[target_feature(enable = "avx2")]
fn ruled_out<const ASCII: bool>(halves: &[[__m256i; 2]; ANCHOR], span: &[u8; SPAN]) -> u32 {
    let half = _mm256_set1_epi8(15);
    let mut groups = _mm256_set1_epi8(-1);
    for (place, &[by_low, by_high]) in halves.iter().enumerate() {
        let bytes = load(&span[place..]);
        // The shuffle ignores the high half by itself, but gives no group for a byte outside ASCII.
        let low = if ASCII { bytes } else { _mm256_and_si256(bytes, half) };
        let high = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), half);
        let both = _mm256_and_si256(_mm256_shuffle_epi8(by_low, low), _mm256_shuffle_epi8(by_high, high));
        groups = _mm256_and_si256(groups, both);
    }
    _mm256_movemask_epi8(_mm256_cmpeq_epi8(groups, _mm256_setzero_si256())).cast_unsigned()
}

/// For each of a stretch's vectors, a bit that says whether any place in it is not ruled out.
#[target_feature(enable = "avx2")]
fn with_candidates(ruled: &[u32; STRETCH]) -> u32 {
    let all_ruled_out = |eight: &[u32; 8]| {
        let [a, b, c, d, e, f, g, h] = eight.map(u32::cast_signed);
        let is_full = _mm256_cmpeq_epi32(_mm256_setr_epi32(a, b, c, d, e, f, g, h), _mm256_set1_epi8(-1));
        _mm256_movemask_ps(_mm256_castsi256_ps(is_full)).cast_unsigned()
    };
    !ruled.as_chunks().0.iter().rev().fold(0, |later, eight| later << 8 | all_ruled_out(eight))
}

/// The places from `start` on at which an anchor may start, where less than a span is left.
#[target_feature(enable = "avx2")]
fn last_candidates<const ASCII: bool>(halves: &[[__m256i; 2]; ANCHOR], text: &[u8], start: usize) -> u64 {
    let Some(last) = text.last_chunk() else {
        let mut padded = [0; SPAN];
        padded[..text.len() - start].copy_from_slice(&text[start..]);
        return u64::from(!ruled_out::<ASCII>(halves, &padded)) & ((1 << (text.len() - start)) - 1);
    };
    // The span is moved back, which leaves one place out: that of a three-byte anchor at the very end.
    let candidates = u64::from(!ruled_out::<ASCII>(halves, last)) | u64::from(!ASCII) << LANES;
    candidates >> (start + SPAN - text.len())
}

fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        bit
    })
}

#[target_feature(enable = "avx2")]
pub fn find<const ASCII: bool>(tables: &Tables, text: &[u8], mut confirm: impl FnMut(usize) -> bool) -> Option<usize> {
    let mut halves = [[_mm256_setzero_si256(); 2]; ANCHOR];
    for (half, table) in halves.as_flattened_mut().iter_mut().zip(tables.halves.as_flattened()) {
        *half = load_twice(table);
    }
    let mut first_of = |places: u64, start: usize| bits(places).map(|bit| start + bit).find(|&at| confirm(at));
    let mut start = 0;
    while let Some(stretch) = text[start..].first_chunk::<{ STRETCH * LANES + ANCHOR - 1 }>() {
        let mut ruled = [0; STRETCH];
        for (ruled, span) in
            ruled.iter_mut().zip((0..STRETCH).filter_map(|index| stretch[index * LANES..].first_chunk()))
        {
            *ruled = ruled_out::<ASCII>(&halves, span);
        }
        for index in bits(with_candidates(&ruled).into()) {
            if let Some(at) = first_of((!ruled[index]).into(), start + index * LANES) {
                return Some(at);
            }
        }
        start += STRETCH * LANES;
    }
    while start < text.len() {
        let places = match text[start..].first_chunk() {
            Some(span) => (!ruled_out::<ASCII>(&halves, span)).into(),
            None => last_candidates::<ASCII>(&halves, text, start) & u64::from(u32::MAX),
        };
        if let Some(at) = first_of(places, start) {
            return Some(at);
        }
        start += LANES;
    }
    None
}

#[target_feature(enable = "avx2")]
pub fn find_either(text: &[u8], wanted: [u8; 2], mut confirm: impl FnMut(usize) -> bool) -> Option<usize> {
    let [one, other] = wanted.map(|byte| _mm256_set1_epi8(byte.cast_signed()));
    let places = |bytes| {
        let equal = _mm256_or_si256(_mm256_cmpeq_epi8(load(bytes), one), _mm256_cmpeq_epi8(load(bytes), other));
        u64::from(_mm256_movemask_epi8(equal).cast_unsigned())
    };
    let Some(last) = text.len().checked_sub(LANES) else {
        return (0..text.len()).find(|&at| wanted.contains(&text[at]) && confirm(at));
    };
    // A vector that would pass the end is moved back, and what it has twice is shifted out.
    let from = |start: usize| places(&text[start.min(last)..]) >> start.saturating_sub(last).min(LANES);
    let mut start = 0;
    while start < text.len() {
        let found = match text[start..].first_chunk::<{ 2 * LANES }>() {
            Some(pair) => places(&pair[..]) | places(&pair[LANES..]) << LANES,
            None => from(start) | from(start + LANES) << LANES,
        };
        if let Some(at) = bits(found).map(|bit| start + bit).find(|&at| confirm(at)) {
            return Some(at);
        }
        start += 2 * LANES;
    }
    None
}

#[target_feature(enable = "avx2")]
fn sum(bytes: __m256i) -> u64 {
    let sums = _mm256_sad_epu8(bytes, _mm256_setzero_si256());
    let low = _mm256_extract_epi64(sums, 0) + _mm256_extract_epi64(sums, 1);
    (low + _mm256_extract_epi64(sums, 2) + _mm256_extract_epi64(sums, 3)).cast_unsigned()
}

#[target_feature(enable = "avx2")]
pub fn skim(text: &[u8], stops: [u8; 2]) -> (usize, u64) {
    let [one, other, newline] = [stops[0], stops[1], b'\n'].map(|byte| _mm256_set1_epi8(byte.cast_signed()));
    let (mut length, mut newlines) = (0, 0);
    for stretch in text.as_chunks::<{ STRETCH * LANES }>().0 {
        let (mut found, mut counts) = (_mm256_setzero_si256(), _mm256_setzero_si256());
        for bytes in stretch.as_chunks::<LANES>().0.iter().map(|bytes| load(bytes)) {
            let is_stop = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, one), _mm256_cmpeq_epi8(bytes, other));
            found = _mm256_or_si256(found, is_stop);
            counts = _mm256_sub_epi8(counts, _mm256_cmpeq_epi8(bytes, newline));
        }
        if _mm256_movemask_epi8(found) != 0 {
            break;
        }
        (length, newlines) = (length + stretch.len(), newlines + sum(counts));
    }
    (length, newlines)
}

#[target_feature(enable = "avx2")]
pub fn count<const LENGTH: usize>(mut text: &[u8], wanted: [u8; LENGTH]) -> u64 {
    let bytes = wanted.map(|byte| _mm256_set1_epi8(byte.cast_signed()));
    let mut total = 0;
    while text.len() >= LANES + LENGTH {
        let mut counts = _mm256_setzero_si256();
        // Each lane counts in one byte, so the lanes are added up before one can overflow.
        let mut rest = &text[..text.len().min(usize::from(u8::MAX) * LANES)];
        let length = rest.len();
        while rest.len() >= LANES + LENGTH {
            let mut equal = _mm256_set1_epi8(-1);
            for (place, &byte) in bytes.iter().enumerate() {
                equal = _mm256_and_si256(equal, _mm256_cmpeq_epi8(load(&rest[place..]), byte));
            }
            counts = _mm256_sub_epi8(counts, equal);
            rest = &rest[LANES..];
        }
        total += sum(counts);
        text = &text[length - rest.len()..];
    }
    total + text.array_windows().filter(|span| **span == wanted).count() as u64
}
