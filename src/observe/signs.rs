//! The signs that a program was alive, and which errors they show that it got past.

use std::collections::VecDeque;

use super::{Sighting, process::ProcessId};
use crate::thresholds::SUSTAINED_WORK;

const MOST_PROCESSES: usize = 128;
/// More than `SUSTAINED_WORK`, since a traceback is known only some lines after it ends.
const RECENT_WORK: usize = 32;

/// Positions are orders of arrival; 0 is never.
#[derive(Clone, Debug, Default)]
pub struct Signs {
    /// When it last began to serve or to train.
    pub came_up: u64,
    /// When a logger last said that it listens. A logger flushes each line, so this cannot be buffered output.
    pub logged_ready: u64,
    pub finished: u64,
    /// The latest sign that it was ready or at work which cannot be the erring process's buffered output.
    pub(super) unbuffered: u64,
    /// What came before this belongs to a start script, or to an engine that had come up before.
    pub(super) fresh_start: u64,
    /// The banner after a start script's own lines.
    pub(super) preamble_end: u64,
    pub(super) progress: u64,
    /// Each process's latest progress in starting up (`false`) and in its work (`true`).
    progress_by: VecDeque<((ProcessId, bool), u64)>,
    /// Requests served and steps taken, latest first.
    work: VecDeque<u64>,
    passed_checks: VecDeque<u64>,
}

fn push_latest(recent: &mut VecDeque<u64>, order: u64) {
    recent.truncate(RECENT_WORK - 1);
    recent.push_front(order);
}

impl Signs {
    pub(super) fn progressed(&mut self, order: u64, process: ProcessId, is_work: bool) {
        self.progress = order;
        self.progress_by.retain(|(known, _)| *known != (process, is_work));
        self.progress_by.truncate(MOST_PROCESSES - 1);
        self.progress_by.push_front(((process, is_work), order));
    }

    pub(super) fn worked(&mut self, order: u64) {
        push_latest(&mut self.work, order);
    }

    pub(super) fn passed_check(&mut self, order: u64) {
        push_latest(&mut self.passed_checks, order);
    }

    /// The signs as they were when the program died at `order`; later ones were buffered or in flight.
    pub(super) fn until(&self, order: u64) -> Self {
        let mut signs = self.clone();
        for sign in [&mut signs.came_up, &mut signs.finished, &mut signs.progress, &mut signs.unbuffered] {
            if *sign > order {
                *sign = 0;
            }
        }
        signs.progress_by.retain(|&(_, at)| at < order);
        signs.work.retain(|&at| at < order);
        signs.passed_checks.retain(|&at| at < order);
        signs
    }

    pub(super) fn work_after(&self, order: u64) -> usize {
        self.work.iter().take_while(|&&at| at > order).count()
    }

    pub(super) fn has_worked_steadily(&self) -> bool {
        self.work.len() >= SUSTAINED_WORK || !self.passed_checks.is_empty()
    }

    /// The latest sign of any sort.
    pub fn latest(&self) -> u64 {
        let recent = [&self.work, &self.passed_checks].into_iter().filter_map(VecDeque::front).copied();
        recent.chain([self.came_up, self.finished, self.progress]).max().unwrap_or(0)
    }

    /// The program, or a further engine, began to start after this was last seen.
    fn started_after(&self, sighting: &Sighting) -> bool {
        self.fresh_start.max(if sighting.is_exception { 0 } else { self.preamble_end }) > sighting.last
    }

    /// It started, came up or finished.
    fn reached_milestone_after(&self, sighting: &Sighting) -> bool {
        self.started_after(sighting) || self.came_up.max(self.finished) > sighting.last
    }

    /// As `reached_milestone_after`, or it kept working.
    pub fn outlived(&self, sighting: &Sighting) -> bool {
        let is_sustained =
            |recent: &VecDeque<u64>| recent.get(SUSTAINED_WORK - 1).is_some_and(|&at| at > sighting.last);
        self.reached_milestone_after(sighting) || is_sustained(&self.work) || is_sustained(&self.passed_checks)
    }

    /// The very process that reported this made progress afterwards.
    pub fn process_went_on_after(&self, sighting: &Sighting) -> bool {
        self.progress_by.iter().any(|&((process, _), order)| process == sighting.last_by.id && order > sighting.last)
    }

    /// The start-up went on after this: its process moved to a further step, or a new one began.
    pub fn start_up_went_on_after(&self, sighting: &Sighting) -> bool {
        let own = (sighting.last_by.id, false);
        self.started_after(sighting) || self.progress_by.iter().any(|&(by, order)| by == own && order > sighting.last)
    }

    pub fn has_unbuffered_sign_after(&self, sighting: &Sighting) -> bool {
        self.unbuffered > sighting.last
    }

    /// Anything at all moved after this was last seen, which is enough to end a wait.
    /// A server whose workers hang still passes health checks.
    pub fn moved_after(&self, sighting: &Sighting) -> bool {
        self.reached_milestone_after(sighting)
            || self.progress.max(self.work.front().copied().unwrap_or(0)) > sighting.last
    }
}
