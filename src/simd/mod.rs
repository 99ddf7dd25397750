//! The searches that every byte of a log goes through, in the widest instructions that the processor has.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod nibbles;
#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "other.rs")]
mod processor;

use std::sync::LazyLock;

pub use processor::{AnchorSearch, Simd};

#[inline]
pub fn widest() -> Option<Simd> {
    static WIDEST: LazyLock<Option<Simd>> = LazyLock::new(|| Simd::available().next());
    *WIDEST
}

/// The first place that has one of two bytes and at which `confirm` agrees. Unlike `memchr`, it does not start
/// anew after each, so it suits bytes that are on every line.
pub fn find_either(text: &[u8], wanted: [u8; 2], confirm: impl FnMut(usize) -> bool) -> Option<usize> {
    find_either_with(text, wanted, confirm, widest())
}

fn find_either_with(
    text: &[u8],
    wanted: [u8; 2],
    mut confirm: impl FnMut(usize) -> bool,
    simd: Option<Simd>,
) -> Option<usize> {
    match simd {
        Some(simd) => simd.find_either(text, wanted, confirm),
        None => memchr::memchr2_iter(wanted[0], wanted[1], text).find(|&at| confirm(at)),
    }
}

/// The length of an opening of `text` that has neither of `stops`, and how many newlines it has. It saves a
/// pass over a text that may well have no stop, and need not reach as far as the first.
pub fn skim(text: &[u8], stops: [u8; 2]) -> (usize, u64) {
    widest().map_or((0, 0), |simd| simd.skim(text, stops))
}

/// How many places in `text` start with `wanted`, which is not empty.
pub fn count(text: &[u8], wanted: &[u8]) -> u64 {
    count_with(text, wanted, widest())
}

fn count_with(text: &[u8], wanted: &[u8], simd: Option<Simd>) -> u64 {
    simd.and_then(|simd| simd.count(text, wanted)).unwrap_or_else(|| {
        if let [byte] = wanted {
            return memchr::memchr_iter(*byte, text).count() as u64;
        }
        let finder = memchr::memmem::Finder::new(wanted);
        let after = |&at: &usize| Some(at + 1 + finder.find(&text[at + 1..])?);
        std::iter::successors(finder.find(text), after).count() as u64
    })
}

/// Each way of searching that this processor has, the portable one included.
#[cfg(test)]
pub fn every_way() -> Vec<Option<Simd>> {
    Simd::available().map(Some).chain([None]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn skims_most_of_the_way_to_a_stop(before in "[a\n]{0,3000}", after in "[xy][a\n]{0,1500}") {
            let text = format!("{before}{after}");
            let (length, newlines) = skim(text.as_bytes(), *b"xy");
            prop_assert!(length <= before.len() && (widest().is_none() || before.len() - length < 1024));
            prop_assert_eq!(newlines, before[..length].matches('\n').count() as u64);
        }

        #[test]
        fn offers_each_place_in_order(text in "[abcé]{0,300}", accepted in 0..200_usize) {
            let (text, wanted) = (text.as_bytes(), [b'a', "é".as_bytes()[1]]);
            let places: Vec<usize> = (0..text.len()).filter(|&at| wanted.contains(&text[at])).collect();
            for simd in every_way() {
                let mut offered = Vec::new();
                let confirm = |at| {
                    offered.push(at);
                    offered.len() > accepted
                };
                prop_assert_eq!(find_either_with(text, wanted, confirm, simd), places.get(accepted).copied());
                prop_assert_eq!(&offered[..], &places[..places.len().min(accepted + 1)]);
            }
        }

        #[test]
        fn counts_what_a_plain_search_counts(text in "[ab]{0,400}", wanted in "[ab]{1,6}") {
            let expected = text.as_bytes().windows(wanted.len()).filter(|span| *span == wanted.as_bytes()).count();
            for simd in every_way() {
                prop_assert_eq!(count_with(text.as_bytes(), wanted.as_bytes(), simd), expected as u64);
            }
        }
    }

    #[test]
    fn counts_more_than_fits_in_a_lane() {
        for simd in every_way() {
            assert_eq!(count_with(&[b'\n'; 40_000], b"\n", simd), 40_000);
            assert_eq!(count_with(&[b'a'; 40_000], b"aaa", simd), 39_998);
        }
    }
}
