//! Bounds the logs that an incident keeps and the errors that a run keeps, without losing the cause.

use std::hash::{Hash, Hasher};

use itertools::Itertools;
use rustc_hash::{FxHashSet, FxHasher};

use super::{ErrorGroup, Log, Run};
use crate::rules::{RuleRole, RuleSet};

pub const MOST_GROUPS: usize = 192;
pub const MOST_GROUPS_OF_A_PAST_RUN: usize = 24;
/// This many logs are kept whatever they hold. A later one must differ from all before it.
const ALWAYS_KEPT: usize = 768;
/// How many different logs are kept that look failed, and how many that do not.
const MOST_DIFFERENT: usize = 1024;

/// Why an error group should be kept, weakest reason first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum KeepRank {
    ErrorLine,
    Outlived,
    Exception,
    Earliest,
    KnownCause,
    Latest,
    /// Among the nearest to the first line that shows the program's death.
    AtDeath,
}

/// Drops the error groups of the lowest rank, and of those the oldest, until `most` are left. Returns how many.
pub fn limit(run: &mut Run, rule_set: &RuleSet, most: usize) -> u64 {
    let excess = run.error_groups.len().saturating_sub(most);
    if excess == 0 {
        return 0;
    }
    let share = most / 8;
    let is_death = |group: &ErrorGroup| group.looks_final && !run.outlived(group);
    // The first death may be a helper's or part of a shutdown, so the latest is kept too.
    let deaths =
        [run.error_groups.iter().position(|one| is_death(one)), run.error_groups.iter().rposition(|one| is_death(one))];
    let is_cause = |group: &ErrorGroup| {
        !group.is_caught() && group.hits.iter().any(|hit| rule_set.rules[hit.rule].role == RuleRole::Cause)
    };
    let mut first_causes = share;
    let mut ranked: Vec<(KeepRank, u64, usize)> = Vec::with_capacity(run.error_groups.len());
    for (index, group) in run.error_groups.iter().enumerate() {
        let is_first_cause = first_causes > 0 && is_cause(group) && !run.outlived(group);
        first_causes -= usize::from(is_first_cause);
        let rank = match () {
            () if deaths.iter().flatten().any(|death| death.abs_diff(index) <= share) => KeepRank::AtDeath,
            () if index + share >= run.error_groups.len() => KeepRank::Latest,
            () if is_first_cause => KeepRank::KnownCause,
            () if index < share => KeepRank::Earliest,
            () if !group.is_exception && group.hits.is_empty() => KeepRank::ErrorLine,
            () if run.outlived(group) => KeepRank::Outlived,
            () => KeepRank::Exception,
        };
        // Of errors that the program has not got past, the first may be the cause of the rest.
        let freshness = if rank == KeepRank::Exception { u64::MAX - group.first.0 } else { group.last.0 };
        ranked.push((rank, freshness, index));
    }
    for index in ranked.into_iter().k_smallest(excess).map(|(.., index)| index).sorted().rev() {
        run.error_groups.remove(index);
    }
    excess as u64
}

/// How many logs were not kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct DroppedLogs {
    /// Like one that was kept.
    pub repeats: u64,
    /// Unlike any that was kept, so they may hold the cause.
    pub over_limit: u64,
}

/// The logs past [`MOST_STREAMS`](super::MOST_STREAMS), each closed when the next source begins.
#[derive(Clone, Debug, Default)]
pub struct ClosedLogs {
    pub logs: Vec<Log>,
    pub left_out: DroppedLogs,
    /// Fingerprints, counted apart so that healthy logs cannot crowd out a failed one.
    failed: FxHashSet<u64>,
    others: FxHashSet<u64>,
}

impl ClosedLogs {
    pub fn add(&mut self, rule_set: &RuleSet, log: Log) {
        let looks_failed = log.runs.iter().any(|run| run.looks_failed(rule_set));
        let seen = if looks_failed { &mut self.failed } else { &mut self.others };
        let fingerprint = fingerprint(&log);
        if self.logs.len() >= ALWAYS_KEPT && seen.contains(&fingerprint) {
            self.left_out.repeats += 1;
        } else if seen.len() == MOST_DIFFERENT {
            self.left_out.over_limit += 1;
        } else {
            seen.insert(fingerprint);
            self.logs.push(log);
        }
    }
}

/// Equal for logs whose runs got as far, met the same errors and end in the same line, numbers aside.
fn fingerprint(log: &Log) -> u64 {
    let mut hasher = FxHasher::default();
    for run in &log.runs {
        (run.is_server(), run.is_up(), run.has_finished(), run.shutdown.is_some(), run.phase).hash(&mut hasher);
        for group in &run.error_groups {
            (group.signature, group.level.map(|level| level as u8), run.outlived(group)).hash(&mut hasher);
            group.hits.iter().for_each(|hit| (hit.rule, hit.group("status")).hash(&mut hasher));
        }
    }
    log.last_lines().next().map(|line| line.signature).hash(&mut hasher);
    hasher.finish()
}
