//! One distinct error or notable line, however often it was seen.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use compact_str::{CompactString, format_compact};
use rustc_hash::FxHasher;
use smallvec::{SmallVec, smallvec};

use super::{
    ShutdownRelation, Signs,
    clock::LogTime,
    process::{Process, ProcessId},
    wording::hash_of_stable_words,
};
use crate::{
    parse::{Exception, Frame, Level, Line, Link, Record},
    rules::{Groups, Knowledge, Role, script::parse_number},
};

/// A stored line is cut here; evidence is promised whole up to 4,000 characters.
pub const LONGEST_LINE: usize = 16_000;
const LONGEST_FURTHER_LINE: usize = 600;
const MOST_PROCESSES: usize = 1024;
/// Two errors that agree this far are the same error.
const SIGNATURE_BYTES: usize = 160;

/// One exception of a chain, or a plain line. Its line numbers are physical.
#[derive(Clone, Debug, Default)]
pub struct Member {
    /// How it led to the next; none for the outermost.
    pub link: Option<Link>,
    pub type_name: String,
    pub lines: Vec<Line>,
    pub frames: Vec<Frame>,
}

/// A rule's pattern matched `members[member].lines[line]`.
#[derive(Clone, Debug)]
pub struct Hit {
    pub rule: usize,
    pub member: usize,
    pub line: usize,
    pub length: usize,
    /// It matched not this traceback but the line that announced it.
    pub covers: bool,
    pub groups: Groups,
    pub last: Groups,
    pub peak: Vec<(CompactString, f64)>,
}

impl Hit {
    pub fn new(rule: usize, member: usize, line: usize, length: usize, groups: Groups) -> Self {
        let peak = groups.iter().filter_map(|(name, text)| Some((name.clone(), parse_number(text)?))).collect();
        Self { rule, member, line, length, covers: false, last: groups.clone(), groups, peak }
    }

    pub fn group(&self, name: &str) -> Option<&str> {
        self.groups.iter().find(|(group, _)| group == name).map(|(_, text)| text.as_str())
    }

    pub fn absorb(&mut self, later: &Self) {
        self.last.clone_from(&later.last);
        for (name, value) in &later.peak {
            match self.peak.iter_mut().find(|(known, _)| known == name) {
                Some((_, peak)) => *peak = peak.max(*value),
                None => self.peak.push((name.clone(), *value)),
            }
        }
    }
}

/// `first` and `last` are orders of arrival.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub signature: u64,
    /// As first seen, innermost first. Never empty.
    pub members: Vec<Member>,
    pub hits: Vec<Hit>,
    pub is_exception: bool,
    /// Its traceback starts above its first frame.
    pub has_header: bool,
    pub level: Option<Level>,
    pub process_name: Option<CompactString>,
    /// The program whose format its prefix has.
    pub component: Option<CompactString>,
    pub first: u64,
    pub last: u64,
    pub last_by: Process,
    pub last_time: Option<CompactString>,
    pub count: u64,
    /// Sorted.
    pub processes: SmallVec<[ProcessId; 2]>,
    pub phase: Option<usize>,
    pub was_running: bool,
    pub shutdown: ShutdownRelation,
    /// Its own time stamp puts it in that shutdown.
    pub is_timed_in_shutdown: bool,
    /// It is itself the request to stop, as a `KeyboardInterrupt` is.
    pub asks_to_stop: bool,
    /// A thread other than the main one raised it.
    pub in_thread: bool,
    /// A logger's error line stands directly above it, as with `logging.exception`.
    pub follows_error_record: bool,
    /// By a first impression, it ended its program.
    pub looks_final: bool,
    /// Kept if it may have ended the program, since later signs of life would then show nothing.
    pub signs_before: Option<Arc<Signs>>,
    /// Where its process next logged something routine; before `last` if it did not.
    pub next_routine_record: u64,
    /// Its repeats at the end of the log do not differ, even in their numbers.
    pub is_verbatim: bool,
    /// The number of the block in which it was last seen, among those of all streams.
    pub block: u64,
}

impl Sighting {
    fn new(members: Vec<Member>, first: u64, last: u64, process: Process) -> Self {
        let mut hasher = FxHasher::default();
        for member in &members {
            let text = member.lines.first().map_or("", |line| &line.text);
            hash_of_stable_words(&text[..text.floor_char_boundary(SIGNATURE_BYTES)]).hash(&mut hasher);
            member.frames.last().map(|frame| &frame.function).hash(&mut hasher);
        }
        let (signature, processes) = (hasher.finish(), smallvec![process.id]);
        Self { signature, members, first, last, last_by: process, count: 1, processes, ..Self::default() }
    }

    pub fn of_record(record: &Record<'_>, line: Line, process: Process) -> Self {
        let prefix = record.prefix;
        Self {
            level: prefix.level,
            component: prefix.component.map(CompactString::from),
            process_name: name_of(prefix.process, prefix.rank),
            last_time: prefix.time.map(CompactString::from),
            ..Self::new(vec![Member { lines: vec![line], ..Member::default() }], record.line, record.line, process)
        }
    }

    pub fn of_exception(mut exception: Exception, process: Process) -> Self {
        let (first, level, last_time) = (exception.first_line, exception.level, exception.time.take());
        let process_name = name_of(exception.process.as_deref(), exception.rank);
        let last =
            exception.lines.first().map(|line| line.number).or(exception.frames.last().map(|frame| frame.log_line));
        let component = exception.component.take();
        let has_header = exception.frames.first().is_none_or(|frame| frame.log_line > first);
        let chain = std::mem::take(&mut exception.chain).into_iter().map(|(link, inner)| (Some(link), inner));
        let member = |(link, Exception { type_name, lines, frames, .. })| Member { link, type_name, lines, frames };
        let members = chain.chain([(None, exception)]).map(member).collect();
        Self {
            is_exception: true,
            has_header,
            component,
            level,
            process_name,
            last_time,
            ..Self::new(members, first, last.unwrap_or(first), process)
        }
    }

    pub(super) fn is_repeated_by(&self, other: &Self) -> bool {
        let state = |s: &Self| (s.signature, s.is_exception, s.level, s.was_running, s.shutdown, s.phase);
        state(self) == state(other) && self.hits.iter().map(|hit| hit.rule).eq(other.hits.iter().map(|hit| hit.rule))
    }

    pub(super) fn repeat(&mut self, later: &Self) {
        self.count += later.count;
        (self.last, self.last_by) = (self.last.max(later.last), later.last_by);
        self.last_time.clone_from(&later.last_time);
        self.block = later.block;
        for process in &later.processes {
            if let (Err(index), true) = (self.processes.binary_search(process), self.processes.len() < MOST_PROCESSES) {
                self.processes.insert(index, *process);
            }
        }
        self.hits.iter_mut().zip(&later.hits).for_each(|(hit, again)| hit.absorb(again));
    }

    /// Bounds what is stored. Lines that may become evidence keep more.
    pub(super) fn trim(&mut self) {
        for (index, member) in self.members.iter_mut().enumerate() {
            for (number, line) in member.lines.iter_mut().enumerate() {
                let matters = number == 0 || self.hits.iter().any(|hit| (hit.member, hit.line) == (index, number));
                let longest = if matters { LONGEST_LINE } else { LONGEST_FURTHER_LINE };
                if line.text.len() > longest {
                    line.text = line.text[..line.text.floor_char_boundary(longest)].to_owned();
                }
            }
        }
    }

    /// It was logged below ERROR, so whoever logged it had caught it.
    pub fn is_caught(&self) -> bool {
        self.level.is_some_and(|level| level < Level::Error)
    }

    /// Python printed it as a process's last act: it ran up to the main module, and no logger caught it.
    pub fn is_uncaught(&self) -> bool {
        let is_main = |frame: &Frame| matches!(frame.function.as_str(), "<module>" | "_run_module_as_main");
        self.level.is_none() && self.outermost_frame().is_some_and(is_main)
    }

    /// It ended a child process that `multiprocessing` started.
    pub fn ended_child_process(&self) -> bool {
        self.level.is_none()
            && self.outermost_frame().is_some_and(|frame| frame.function == "_bootstrap")
            && !self.in_thread
    }

    /// A rule that needs no further evidence says that it is fatal.
    pub fn has_fatal_hit(&self, knowledge: &Knowledge) -> bool {
        let mut rules = self.hits.iter().map(|hit| &knowledge.rules[hit.rule]);
        !self.is_caught() && rules.any(|rule| rule.fatal && rule.when.is_empty())
    }

    pub fn outermost_frame(&self) -> Option<&Frame> {
        self.members.last()?.frames.first()
    }

    /// The first line of its outermost member.
    pub fn message(&self) -> &str {
        self.members.last().and_then(|member| member.lines.first()).map_or("", |line| &line.text)
    }

    pub(super) fn time(&self) -> Option<LogTime> {
        LogTime::parse(self.last_time.as_deref()?)
    }

    /// A logger wrote it, where otherwise it was printed.
    pub fn is_logged(&self) -> bool {
        self.last_time.is_some() || self.component.is_some()
    }

    /// A first impression, for telling runs apart while streaming; conditions are not weighed.
    pub(super) fn looks_fatal(&self, knowledge: &Knowledge) -> bool {
        let mut rules = self.hits.iter().map(|hit| &knowledge.rules[hit.rule]);
        let is_failure = rules.clone().any(|rule| rule.role.is_failure() && (rule.any_level || !self.is_caught()));
        let is_excused = rules.any(|rule| rule.role == Role::Harmless && rule.when.is_empty());
        !is_excused && (is_failure || (self.is_exception && !self.is_caught()))
    }

    pub fn frames(&self) -> impl DoubleEndedIterator<Item = &Frame> {
        self.members.iter().rev().flat_map(|member| &member.frames)
    }
}

fn name_of(process: Option<&str>, rank: Option<u32>) -> Option<CompactString> {
    process.map(CompactString::from).or_else(|| rank.map(|rank| format_compact!("rank {rank}")))
}
