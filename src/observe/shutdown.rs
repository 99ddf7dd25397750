//! A request to stop, and how a later error stands to it.

use smallvec::SmallVec;

use super::{Sighting, clock::LogTime, process::Process, run::Origin};
use crate::thresholds::{CLOCK_SKEW_SECONDS, SHUTDOWN_SECONDS, SUSTAINED_WORK};

const MOST_ASKED: usize = 64;

/// How the writer of a line stands to the run's shutdown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ShutdownRelation {
    /// None had been asked for.
    #[default]
    Before,
    /// This very process was asked to stop.
    Asked,
    /// It may be a child of one that was.
    During,
    /// The program has said that it exited, so this is a straggler or a new start.
    AfterExit,
    /// Training has gone on since, so the job was run again or ignored the request.
    Resumed,
    /// Another instance, or another time.
    Unrelated,
}

impl ShutdownRelation {
    /// The program that was asked to stop is not the one that wrote it.
    pub fn is_past(self) -> bool {
        matches!(self, Self::AfterExit | Self::Unrelated)
    }
}

/// Positions are orders of arrival.
#[derive(Clone, Debug)]
pub struct Shutdown {
    pub first: u64,
    /// The latest line that asks for it or says that it is complete.
    pub last: u64,
    /// It came as an exception, so Python's exit status is not 0.
    pub was_raised: bool,
    time: Option<LogTime>,
    exited: Option<u64>,
    asked: SmallVec<[Process; 2]>,
    /// A line has shown, by its time, that this shutdown is long over.
    is_over: bool,
    steps_since: usize,
    /// The number of its first line's block among those of all streams.
    pub block: u64,
}

impl Shutdown {
    pub(super) fn new(origin: Origin) -> Self {
        Self {
            first: origin.order,
            last: origin.order,
            was_raised: false,
            time: None,
            exited: None,
            asked: SmallVec::new(),
            is_over: false,
            steps_since: 0,
            block: origin.block,
        }
    }

    pub(super) fn ask(&mut self, origin: Origin) {
        let Origin { order, process, time, is_exception: is_raised, .. } = origin;
        if !self.is_in_time(time) || self.is_over {
            *self = Self::new(origin);
        }
        self.steps_since = 0;
        (self.first, self.last) = (self.first.min(order), self.last.max(order));
        self.was_raised |= is_raised;
        self.time = time.or(self.time);
        if process.is_tagged && self.asked.len() < MOST_ASKED && !self.was_asked(process) {
            self.asked.push(process);
        }
    }

    pub(super) fn exit(&mut self, order: u64) {
        // A later start that crashes prints the same lines.
        if !self.is_over && self.exited.is_none() {
            (self.last, self.exited) = (self.last.max(order), Some(order));
        }
    }

    pub(super) fn note_steps(&mut self, count: usize) {
        self.steps_since += count;
    }

    pub(super) fn was_resumed(&self) -> bool {
        self.steps_since >= SUSTAINED_WORK
    }

    pub(super) fn has_exited(&self) -> bool {
        self.exited.is_some()
    }

    fn was_asked(&self, process: Process) -> bool {
        self.asked.iter().any(|asked| asked.id == process.id)
    }

    pub(super) fn is_in_time(&self, time: Option<LogTime>) -> bool {
        let seconds = time.zip(self.time).map(|(time, asked)| time.seconds_since(asked));
        seconds.is_none_or(|seconds| (-CLOCK_SKEW_SECONDS..=SHUTDOWN_SECONDS).contains(&seconds))
    }

    /// Sets the sighting's relation, and whether its own time stamp confirms it.
    pub(super) fn relate(&mut self, sighting: &mut Sighting) {
        if sighting.first < self.first {
            return;
        }
        let (process, time) = (sighting.last_by, sighting.time());
        self.is_over |= !self.is_in_time(time);
        sighting.is_timed_in_shutdown = !self.is_over && time.is_some() && self.time.is_some();
        let is_peer = !self.was_asked(process) && self.asked.iter().any(|asked| asked.is_peer_of(process));
        sighting.shutdown = match self.exited {
            _ if sighting.asks_to_stop => ShutdownRelation::Asked,
            _ if self.is_over || is_peer => ShutdownRelation::Unrelated,
            _ if self.was_resumed() => ShutdownRelation::Resumed,
            Some(exited) if exited < sighting.first => ShutdownRelation::AfterExit,
            _ if self.was_asked(process) => ShutdownRelation::Asked,
            _ => ShutdownRelation::During,
        };
    }
}
