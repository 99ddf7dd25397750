//! Chooses between AVX-512 and AVX2.
//!
//! The only unsafe step is calling a function that needs the instructions, after checking for them.
//! `docs/performance.md` says what that gains.

#![allow(unsafe_code)]

use super::{avx2, avx512, nibbles};

/// Exists only where the processor has the instructions.
#[derive(Clone, Copy, Debug)]
pub struct Simd(Width);

#[derive(Clone, Copy, Debug)]
enum Width {
    Avx512,
    Avx2,
}

/// Finds the places where one of a set of anchors may start.
#[derive(Debug)]
pub struct AnchorSearch(Tables);

#[derive(Debug)]
enum Tables {
    Avx512(avx512::Tables),
    Avx2(nibbles::Tables),
}

impl Simd {
    /// Widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let has_avx2 = is_x86_feature_detected!("avx2");
        let has_avx512 = has_avx2
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("popcnt");
        let widths = [(Width::Avx512, has_avx512), (Width::Avx2, has_avx2)];
        widths.into_iter().filter(|&(_, is_there)| is_there).map(|(width, _)| Self(width))
    }

    pub fn find_either(self, text: &[u8], wanted: [u8; 2], confirm: impl FnMut(usize) -> bool) -> Option<usize> {
        // SAFETY: `available` found the instructions, or there would be no `self`; both widths need AVX2.
        unsafe { avx2::find_either(text, wanted, confirm) }
    }

    pub fn skim(self, text: &[u8], stops: [u8; 2]) -> (usize, u64) {
        // SAFETY: as in `find_either`.
        unsafe { avx2::skim(text, stops) }
    }

    /// How many places in `text` start with `wanted`; none if there is no search for that length.
    pub fn count(self, text: &[u8], wanted: &[u8]) -> Option<u64> {
        // SAFETY: as in `find_either`.
        unsafe {
            Some(match (self.0, wanted) {
                (_, &[a]) => avx2::count(text, [a]),
                (Width::Avx512, _) if (2..=avx512::LONGEST_COUNTED).contains(&wanted.len()) => {
                    avx512::count(text, wanted)
                }
                (_, &[a, b, c, d]) => avx2::count(text, [a, b, c, d]),
                (_, &[a, b, c, d, e]) => avx2::count(text, [a, b, c, d, e]),
                _ => return None,
            })
        }
    }
}

impl AnchorSearch {
    /// None if there are so many anchors that this search would stop everywhere.
    pub fn new(simd: Simd, anchors: &[&[u8]]) -> Option<Self> {
        Some(Self(match simd.0 {
            Width::Avx512 => Tables::Avx512(avx512::Tables::new(anchors)),
            Width::Avx2 => Tables::Avx2(nibbles::Tables::new(anchors)?),
        }))
    }

    /// The first place where an anchor may start and `confirm` agrees.
    pub fn find(&self, text: &[u8], mut confirm: impl FnMut(usize) -> bool) -> Option<usize> {
        // SAFETY: each kind of table is made only from a `Simd` of its width.
        unsafe {
            match &self.0 {
                Tables::Avx512(tables) => avx512::find(tables, text, &mut confirm),
                Tables::Avx2(tables) if tables.is_ascii => avx2::find::<true>(tables, text, confirm),
                Tables::Avx2(tables) => avx2::find::<false>(tables, text, confirm),
            }
        }
    }
}
