//! Bounds the errors kept for a run, without losing the one that ended it.

use std::cmp::Reverse;

use super::{Run, Sighting};
use crate::rules::{Knowledge, Role};

pub const MOST_SIGHTINGS: usize = 192;
pub const SIGHTINGS_OF_A_PAST_RUN: usize = 24;

/// What a sighting is worth keeping for, least first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    ErrorLine,
    Outlived,
    Exception,
    Earliest,
    KnownCause,
    Latest,
    /// Among the nearest to the first line that shows the program's death.
    AtDeath,
}

/// Drops the sightings that are worth least, and of those the stalest, until `most` are left.
pub fn limit(run: &mut Run, knowledge: &Knowledge, most: usize) {
    let Some(excess) = run.sightings.len().checked_sub(most).filter(|&excess| excess > 0) else { return };
    let share = most / 8;
    let is_death = |sighting: &Sighting| sighting.looks_final && !run.outlived(sighting);
    // The first death may be a helper's or part of a shutdown, so the latest is spared too.
    let deaths =
        [run.sightings.iter().position(|one| is_death(one)), run.sightings.iter().rposition(|one| is_death(one))];
    let is_cause = |sighting: &Sighting| {
        !sighting.is_caught() && sighting.hits.iter().any(|hit| knowledge.rules[hit.rule].role == Role::Cause)
    };
    let mut first_causes = share;
    let mut ranked: Vec<(Worth, u64, usize)> = Vec::with_capacity(run.sightings.len());
    for (index, sighting) in run.sightings.iter().enumerate() {
        let is_first_cause = first_causes > 0 && is_cause(sighting) && !run.outlived(sighting);
        first_causes -= usize::from(is_first_cause);
        let worth = match () {
            () if deaths.iter().flatten().any(|death| death.abs_diff(index) <= share) => Worth::AtDeath,
            () if index + share >= run.sightings.len() => Worth::Latest,
            () if is_first_cause => Worth::KnownCause,
            () if index < share => Worth::Earliest,
            () if !sighting.is_exception && sighting.hits.is_empty() => Worth::ErrorLine,
            () if run.outlived(sighting) => Worth::Outlived,
            () => Worth::Exception,
        };
        // Of errors that the program has not got past, the first may be the cause of the rest.
        let freshness = if worth == Worth::Exception { u64::MAX - sighting.first } else { sighting.last };
        ranked.push((worth, freshness, index));
    }
    ranked.select_nth_unstable(excess - 1);
    ranked[..excess].sort_unstable_by_key(|&(.., index)| Reverse(index));
    for &(.., index) in &ranked[..excess] {
        run.sightings.remove(index);
    }
    run.dropped_sightings += excess as u64;
}
