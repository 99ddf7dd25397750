//! The lines in which two texts differ.

use std::ops::Range;

use similar::{Algorithm, DiffTag};

/// Runs of equal and of changed lines, as indices into `before` and into `after`.
pub fn line_changes(before: &str, after: &str) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
    let [old, new] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let (mut old_at, mut new_at) = (0, 0);
    let placed = |change: &similar::DiffOp| {
        let (old, new) = (old_at..old_at + change.old_range().len(), new_at..new_at + change.new_range().len());
        (old_at, new_at) = (old.end, new.end);
        (change.tag(), old, new)
    };
    similar::capture_diff_slices(Algorithm::Myers, &old, &new).iter().map(placed).collect()
}
