//! A request to stop, and whether a later error is part of that shutdown.

use smallvec::SmallVec;

use super::{
    ErrorGroup, Ordinal,
    process::{LineInfo, ProcessInfo},
};
use crate::engine::thresholds::{CLOCK_SKEW_SECONDS, SHUTDOWN_SECONDS, SUSTAINED_WORK};
use crate::logs::time::LogTime;

const MOST_ASKED: usize = 64;

/// How the process that wrote a line relates to the run's shutdown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ShutdownRelation {
    /// No shutdown had been requested.
    #[default]
    Before,
    /// This process was asked to stop.
    Asked,
    /// It may be a child of one that was.
    During,
    /// The program has said that it exited, so this is from a leftover process or a new start.
    AfterExit,
    /// Training has gone on since, so the job was run again or ignored the request.
    Resumed,
    /// It is another instance of the program, or the shutdown was long before.
    Unrelated,
}

#[derive(Clone, Debug, Default)]
pub struct Shutdown {
    pub first: Ordinal,
    /// The latest line that asks for it or says that it is complete.
    pub last: Ordinal,
    /// It came as an exception, such as `KeyboardInterrupt`, so Python's exit status is not 0.
    pub was_raised: bool,
    time: Option<LogTime>,
    pub(super) exited: Option<Ordinal>,
    asked: SmallVec<[ProcessInfo; 2]>,
    /// A line has shown, by its time, that this shutdown is long over.
    is_over: bool,
    pub(super) steps_since: usize,
    /// The number of its first line's block among those of all streams.
    pub block: u64,
}

impl Shutdown {
    pub(super) fn new(line: LineInfo) -> Self {
        Self { first: line.order, last: line.order, block: line.block, ..Self::default() }
    }

    pub(super) fn ask(&mut self, line: LineInfo) {
        let LineInfo { order, process, time, is_exception: is_raised, .. } = line;
        if !self.is_in_time(time) || self.is_over {
            *self = Self::new(line);
        }
        self.steps_since = 0;
        (self.first, self.last) = (self.first.min(order), self.last.max(order));
        self.was_raised |= is_raised;
        self.time = time.or(self.time);
        if process.is_tagged && self.asked.len() < MOST_ASKED && !self.was_asked(process) {
            self.asked.push(process);
        }
    }

    pub(super) fn exit(&mut self, order: Ordinal) {
        // A later start that crashes prints the same lines.
        if !self.is_over && self.exited.is_none() {
            (self.last, self.exited) = (self.last.max(order), Some(order));
        }
    }

    pub(super) fn was_resumed(&self) -> bool {
        self.steps_since >= SUSTAINED_WORK
    }

    fn was_asked(&self, process: ProcessInfo) -> bool {
        self.asked.iter().any(|asked| asked.id == process.id)
    }

    pub(super) fn is_in_time(&self, time: Option<LogTime>) -> bool {
        let seconds = time.zip(self.time).map(|(time, asked)| time.seconds_since(asked));
        seconds.is_none_or(|seconds| (-CLOCK_SKEW_SECONDS..=SHUTDOWN_SECONDS).contains(&seconds))
    }

    /// Sets the error group's relation, and whether its own time stamp confirms it.
    pub(super) fn relate(&mut self, group: &mut ErrorGroup) {
        if group.first < self.first {
            return;
        }
        let (process, time) = (group.last_by, group.time());
        self.is_over |= !self.is_in_time(time);
        group.is_timed_in_shutdown = !self.is_over && time.is_some() && self.time.is_some();
        let is_peer = !self.was_asked(process) && self.asked.iter().any(|asked| asked.is_peer_of(process));
        group.shutdown = match self.exited {
            _ if group.asks_to_stop => ShutdownRelation::Asked,
            _ if self.is_over || is_peer => ShutdownRelation::Unrelated,
            _ if self.was_resumed() => ShutdownRelation::Resumed,
            Some(exited) if exited < group.first => ShutdownRelation::AfterExit,
            _ if self.was_asked(process) => ShutdownRelation::Asked,
            _ => ShutdownRelation::During,
        };
    }
}
