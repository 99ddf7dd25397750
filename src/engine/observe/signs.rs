//! Signs that a program was alive, which show whether it survived an error.

use std::collections::VecDeque;

use super::{ErrorGroup, Ordinal, process::ProcessId};
use crate::engine::thresholds::SUSTAINED_WORK;

const MOST_PROCESSES: usize = 128;
/// More than `SUSTAINED_WORK`, since a traceback is reported only some lines after it ends.
const RECENT_WORK: usize = 32;

/// The latest line of each sort.
#[derive(Clone, Debug, Default)]
pub struct Signs {
    /// It began to serve or to train.
    pub came_up: Option<Ordinal>,
    /// A logger said that it listens. A logger flushes each line, so this cannot be buffered output.
    pub logged_ready: Option<Ordinal>,
    pub finished: Option<Ordinal>,
    /// Any sign of readiness or work that cannot be output which a failed process had buffered.
    pub(super) unbuffered: Option<Ordinal>,
    /// A further engine began to start, after one had come up.
    pub(super) fresh_start: Option<Ordinal>,
    /// The first banner, which ends a start script's own output.
    pub(super) preamble_end: Option<Ordinal>,
    pub(super) progress: Option<Ordinal>,
    progress_by: VecDeque<Progress>,
    /// Requests served and steps taken, latest first.
    pub(super) work: VecDeque<Ordinal>,
    pub(super) passed_checks: VecDeque<Ordinal>,
}

/// One process's latest progress in its work, or in starting up.
#[derive(Clone, Copy, Debug)]
struct Progress {
    process: ProcessId,
    is_work: bool,
    at: Ordinal,
}

pub fn push_latest(recent: &mut VecDeque<Ordinal>, order: Ordinal) {
    recent.truncate(RECENT_WORK - 1);
    recent.push_front(order);
}

impl Signs {
    pub(super) fn progressed(&mut self, at: Ordinal, process: ProcessId, is_work: bool) {
        self.progress = Some(at);
        self.progress_by.retain(|known| (known.process, known.is_work) != (process, is_work));
        self.progress_by.truncate(MOST_PROCESSES - 1);
        self.progress_by.push_front(Progress { process, is_work, at });
    }

    /// The signs as they were when the program died at `order`; later ones were buffered or in flight.
    pub(super) fn until(&self, order: Ordinal) -> Self {
        let mut signs = self.clone();
        for sign in [&mut signs.came_up, &mut signs.finished, &mut signs.progress, &mut signs.unbuffered] {
            sign.take_if(|at| *at > order);
        }
        signs.progress_by.retain(|progress| progress.at < order);
        signs.work.retain(|&at| at < order);
        signs.passed_checks.retain(|&at| at < order);
        signs
    }

    pub(super) fn work_after(&self, order: Ordinal) -> usize {
        self.work.iter().take_while(|&&at| at > order).count()
    }

    pub(super) fn has_worked_steadily(&self) -> bool {
        self.work.len() >= SUSTAINED_WORK || !self.passed_checks.is_empty()
    }

    /// The latest sign of any sort.
    pub fn latest(&self) -> Option<Ordinal> {
        let recent = self.work.front().max(self.passed_checks.front()).copied();
        recent.max(self.came_up).max(self.finished).max(self.progress)
    }

    /// The program, or a further engine, began to start after this was last seen.
    fn started_after(&self, group: &ErrorGroup) -> bool {
        self.fresh_start.max(self.preamble_end.filter(|_| !group.is_exception)) > Some(group.last)
    }

    /// It started, came up or finished.
    fn reached_milestone_after(&self, group: &ErrorGroup) -> bool {
        self.started_after(group) || self.came_up.max(self.finished) > Some(group.last)
    }

    /// It reached a milestone after this error, or kept working.
    pub fn outlived(&self, group: &ErrorGroup) -> bool {
        let is_sustained = |recent: &VecDeque<Ordinal>| recent.get(SUSTAINED_WORK - 1) > Some(&group.last);
        self.reached_milestone_after(group) || is_sustained(&self.work) || is_sustained(&self.passed_checks)
    }

    fn own_progress_after(&self, group: &ErrorGroup) -> impl Iterator<Item = &Progress> {
        self.progress_by.iter().filter(|progress| progress.process == group.last_by.id && progress.at > group.last)
    }

    /// The process that reported this error made progress afterwards.
    pub fn process_went_on_after(&self, group: &ErrorGroup) -> bool {
        self.own_progress_after(group).next().is_some()
    }

    /// Its process moved to a further step of startup afterwards, or a new startup began.
    pub fn start_up_went_on_after(&self, group: &ErrorGroup) -> bool {
        self.started_after(group) || self.own_progress_after(group).any(|progress| !progress.is_work)
    }

    pub fn has_unbuffered_sign_after(&self, group: &ErrorGroup) -> bool {
        self.unbuffered > Some(group.last)
    }

    /// There was any progress after this, which is enough to end a wait. Health checks do not count,
    /// since a server whose workers hang still passes them.
    pub fn moved_after(&self, group: &ErrorGroup) -> bool {
        self.reached_milestone_after(group) || self.progress.max(self.work.front().copied()) > Some(group.last)
    }
}
