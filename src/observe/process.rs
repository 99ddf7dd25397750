//! Tells a log's processes apart, and follows each one's phase.

use std::{
    collections::VecDeque,
    hash::{Hash, Hasher},
};

use rustc_hash::FxHasher;

use super::wording::hash_of_stable_words;
use crate::parse::Prefix;

const MOST_FOLLOWED: usize = 64;

/// Lines with no prefix all belong to one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessId(u64);

#[derive(Clone, Copy, Debug, Default)]
pub struct Process {
    pub id: ProcessId,
    /// Its lines name it, so they are certainly one process's.
    pub is_tagged: bool,
    /// Its name without numbers. Ranks have none, since they move through the phases together.
    role: Option<u64>,
}

impl Process {
    pub fn of(prefix: &Prefix<'_>) -> Self {
        let mut hasher = FxHasher::default();
        match (prefix.pid, prefix.rank) {
            (Some(pid), _) => (0, pid).hash(&mut hasher),
            (None, Some(rank)) => (1, rank).hash(&mut hasher),
            (None, None) => prefix.process.hash(&mut hasher),
        }
        Self {
            id: ProcessId(hasher.finish()),
            is_tagged: prefix.process.is_some() || prefix.pid.is_some() || prefix.rank.is_some(),
            role: prefix.process.filter(|_| prefix.rank.is_none()).map(hash_of_stable_words),
        }
    }

    pub fn has_role(self) -> bool {
        self.role.is_some()
    }

    /// Another instance of the same thing, such as a second API server or engine.
    pub fn is_peer_of(self, other: Self) -> bool {
        self.role.is_some() && self.role == other.role && self.id != other.id
    }
}

/// What one process's markers have shown. Positions are orders of arrival.
#[derive(Clone, Copy, Debug)]
struct Life {
    process: Process,
    first_marker: u64,
    phase: usize,
    is_starting: bool,
}

/// The processes that have announced a phase, the latest to do so first.
#[derive(Clone, Debug, Default)]
pub struct Lives(VecDeque<Life>);

impl Lives {
    pub fn enter(&mut self, process: Process, order: u64, phase: usize, is_starting: bool) {
        let known = self.0.iter().position(|life| life.process.id == process.id).and_then(|index| self.0.remove(index));
        let first_marker = known.map_or(order, |life| life.first_marker);
        self.0.truncate(MOST_FOLLOWED - 1);
        self.0.push_front(Life { process, first_marker, phase, is_starting });
    }

    /// The latest phase announced by it or by those that it works with; a peer has a phase of its own.
    pub fn phase_of(&self, process: Process) -> Option<usize> {
        self.0.iter().find(|life| !life.process.is_peer_of(process)).map(|life| life.phase)
    }

    /// The phase of a process that appeared after `order` and has not come up yet.
    pub fn phase_of_newcomer(&self, process: Process, order: u64) -> Option<usize> {
        let life = self.0.iter().find(|life| life.process.id == process.id)?;
        (process.is_tagged && life.is_starting && life.first_marker > order).then_some(life.phase)
    }
}
