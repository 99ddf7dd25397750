//! Sorts one stream's events into runs.

use std::collections::VecDeque;

use super::{
    Hit, Member, Run, Sighting, clock::LogTime, excerpt::Excerpt, positions::Positions, process::Process, run::Origin,
};
use crate::{
    input::Block,
    parse::{Exception, Level, Line, Prefix, Record},
    rules::{Knowledge, Match, Matches, Meaning, Owner, Watch},
    thresholds::ANNOUNCEMENT_REACH,
};

/// Older runs of a crash loop are only counted.
pub const MOST_RUNS: usize = 32;
const MOST_COVERS: usize = 16;
/// A code fence further down than this, in a log that has begun, is a model's output.
const PROSE_OPENING: u64 = 60;

/// All that was observed of one container in one source.
#[derive(Clone, Debug)]
pub struct Log {
    pub source: String,
    pub container: String,
    /// Never empty.
    pub runs: Vec<Run>,
    pub dropped_runs: u64,
    /// A pasted thread: its `runs` are its code blocks and the text between them.
    pub is_prose: bool,
    pub lines: u64,
    pub time: Option<jiff::Timestamp>,
    /// The log's two ends, each with the order of its first line.
    pub ends: Vec<(u64, Vec<u8>)>,
    /// The number of the current block among those of all streams.
    pub(super) block: u64,
    /// The first lines of the latest runs that looked failed when a restart ended them.
    pub(super) failed_runs: VecDeque<u64>,
    positions: Positions,
    excerpt: Excerpt,
    /// A line that opens a new run, held back until the old run's tracebacks are closed.
    boundary: Option<(Origin, Matches, Sighting)>,
    covers: VecDeque<(Origin, Hit)>,
    /// The latest line that announced a thread's traceback.
    thread: Option<Origin>,
    /// The latest line that a logger wrote at ERROR level or above.
    error_record: u64,
}

impl Log {
    pub(super) fn new(source: &str, container: &str) -> Self {
        Self {
            source: source.to_owned(),
            container: container.to_owned(),
            runs: vec![Run::new(1)],
            dropped_runs: 0,
            is_prose: false,
            lines: 0,
            time: None,
            ends: Vec::new(),
            block: 0,
            failed_runs: VecDeque::new(),
            positions: Positions::default(),
            excerpt: Excerpt::default(),
            boundary: None,
            covers: VecDeque::new(),
            thread: None,
            error_record: 0,
        }
    }

    pub fn line_of(&self, order: u64) -> u64 {
        self.positions.line_of(order)
    }

    fn run(&mut self) -> &mut Run {
        let last = self.runs.len() - 1;
        &mut self.runs[last]
    }

    pub(super) fn awaits_work(&self) -> bool {
        self.runs.last().is_some_and(Run::awaits_work)
    }

    pub(super) fn awaits_next_record(&self) -> bool {
        self.runs.last().is_some_and(|run| run.awaits_next_record(self.lines + 1))
    }

    fn origin(&self, order: u64, prefix: &Prefix<'_>) -> Origin {
        Origin {
            order,
            process: Process::of(prefix),
            time: prefix.time.and_then(LogTime::parse),
            is_logged: prefix.level.is_some() || prefix.time.is_some(),
            is_exception: false,
            block: self.block,
        }
    }

    pub(super) fn may_be_prose(&self, order: u64) -> bool {
        self.is_prose || matches!(self.runs.as_slice(), [run] if order <= PROSE_OPENING || !run.has_begun())
    }

    pub(super) fn begin_block(&mut self, block: Block<'_>) {
        self.positions.note(self.lines + 1, block.first_line, block.one_line);
    }

    pub(super) fn end_block(&mut self, block: Block<'_>) {
        self.excerpt.push(block.text);
        self.time = block.time.or(self.time);
    }

    pub(super) fn add_counts(&mut self, more: impl IntoIterator<Item = u64>) {
        let counts = &mut self.run().counts;
        for (counter, more) in more.into_iter().enumerate() {
            counts.resize(counts.len().max(counter + 1), 0);
            counts[counter] += more;
        }
    }

    pub(super) fn record(&mut self, knowledge: &Knowledge, record: &Record<'_>, watch_work: bool) {
        let (candidates, mut matches) = (knowledge.matcher.candidates(record.message), Matches::new());
        candidates.add_matches(Watch::Always, |_| true, &mut matches);
        if watch_work {
            candidates.add_matches(Watch::Serving, |_| true, &mut matches);
        }
        if self.may_be_prose(record.line) {
            candidates.add_matches(Watch::Prose, |_| true, &mut matches);
        }
        let is_error = record.prefix.level >= Some(Level::Error);
        if record.prefix.level == Some(Level::Info) && self.run().awaits_next_record(record.line) {
            let origin = self.origin(record.line, &record.prefix);
            self.run().note_routine_record(origin);
        }
        if matches.is_empty() && !is_error {
            return;
        }
        let may_be_kept = is_error || matches.iter().any(|found| matches!(found.owner, Owner::Rule(_)));
        if may_be_kept {
            candidates.add_matches(Watch::Routine, |_| true, &mut matches);
        }
        let origin = self.origin(record.line, &record.prefix);
        let opens_run = self.boundary.is_none() && self.opens_run(knowledge, &matches, origin);
        if !(may_be_kept || opens_run) {
            self.note(knowledge, origin, matches, (0, 0));
            return;
        }
        let line = Line { number: self.line_of(record.line), text: record.message.to_owned() };
        let sighting = Sighting { block: origin.block, ..Sighting::of_record(record, line, origin.process) };
        if opens_run {
            self.boundary = Some((origin, matches, sighting));
        } else {
            self.note_record(knowledge, origin, matches, sighting);
        }
    }

    fn note_record(&mut self, knowledge: &Knowledge, origin: Origin, matches: Matches, sighting: Sighting) {
        let (hits, asks_to_stop) = self.note(knowledge, origin, matches, (0, 0));
        for hit in hits.iter().filter(|hit| knowledge.rules[hit.rule].covers_traceback) {
            if self.covers.len() == MOST_COVERS {
                self.covers.pop_front();
            }
            self.covers.push_back((origin, Hit { covers: true, ..hit.clone() }));
        }
        if sighting.level >= Some(Level::Error) && sighting.is_logged() {
            self.error_record = origin.order;
        }
        if sighting.level >= Some(Level::Error) || !hits.is_empty() {
            self.run().sight(knowledge, Sighting { hits, asks_to_stop, ..sighting });
        }
    }

    pub(super) fn exception(&mut self, knowledge: &Knowledge, exception: Exception) {
        // A marker in an exception, such as KeyboardInterrupt, dates from the traceback's start.
        let origin = Origin { is_exception: true, ..self.origin(exception.first_line, &exception.prefix()) };
        let mut sighting = Sighting { block: origin.block, ..Sighting::of_exception(exception, origin.process) };
        for (index, member) in sighting.members.iter_mut().enumerate() {
            for (number, line) in member.lines.iter_mut().enumerate() {
                let (candidates, mut matches) = (knowledge.matcher.candidates(&line.text), Matches::new());
                candidates.add_matches(Watch::Always, |_| true, &mut matches);
                candidates.add_matches(Watch::Routine, |_| true, &mut matches);
                drop(candidates);
                let (hits, asks_to_stop) = self.note(knowledge, origin, matches, (index, number));
                sighting.hits.extend(hits);
                sighting.asks_to_stop |= asks_to_stop;
                line.number = self.line_of(line.number);
            }
            for frame in &mut member.frames {
                frame.log_line = self.line_of(frame.log_line);
            }
        }
        let announces = |line: &Origin| {
            (line.order..=line.order + ANNOUNCEMENT_REACH).contains(&origin.order)
                && (line.process.id == origin.process.id || origin.order == line.order + 1)
        };
        let cover = self.covers.iter().position(|(line, _)| announces(line));
        sighting.hits.extend(cover.and_then(|index| self.covers.remove(index)).map(|(_, hit)| hit));
        sighting.follows_error_record = self.error_record > 0 && self.error_record + 1 == origin.order;
        sighting.in_thread = !sighting.is_uncaught()
            && (self.thread.as_ref().is_some_and(announces)
                || sighting.outermost_frame().is_some_and(|frame| frame.file.ends_with("threading.py")));
        let run = self.run();
        if run.is_new(&sighting) {
            note_frames(knowledge, run, &sighting.members);
        }
        run.sight(knowledge, sighting);
    }

    /// Records the facts and markers among `matches`. Gives back the rules, and whether a marker asks to stop.
    fn note(
        &mut self,
        knowledge: &Knowledge,
        origin: Origin,
        matches: Matches,
        (member, line): (usize, usize),
    ) -> (Vec<Hit>, bool) {
        let (mut hits, mut asks_to_stop) = (Vec::new(), false);
        for Match { owner, length, groups } in matches {
            match owner {
                Owner::Rule(rule) => hits.push(Hit::new(rule, member, line, length, groups)),
                Owner::Fact(fact) => self.run().state(knowledge, fact, &groups),
                Owner::Marker(marker) => {
                    let means = knowledge.markers[marker].means;
                    asks_to_stop |= means == Meaning::Shutdown;
                    if means == Meaning::Thread {
                        self.thread = Some(origin);
                    }
                    self.run().mark(knowledge, marker, origin);
                }
            }
        }
        (hits, asks_to_stop)
    }

    fn opens_run(&mut self, knowledge: &Knowledge, matches: &[Match], origin: Origin) -> bool {
        matches.iter().any(|found| {
            let Owner::Marker(index) = found.owner else { return false };
            let marker = &knowledge.markers[index];
            let phase = || marker.phase.as_deref().and_then(|name| knowledge.phase(name));
            match marker.means {
                Meaning::Prose => {
                    self.is_prose = true;
                    true
                }
                Meaning::Start => self.run().is_restarted_by(knowledge, index),
                Meaning::Engine => self.run().is_restarted_by_engine(knowledge),
                Meaning::Progress => {
                    self.run().is_stopped_before(origin.time)
                        && phase().is_some_and(|phase| !knowledge.phases[phase].running)
                }
                _ => false,
            }
        })
    }

    pub(super) fn is_at_boundary(&self) -> bool {
        self.boundary.is_some()
    }

    pub(super) fn cross_boundary(&mut self, knowledge: &Knowledge) {
        let Some((origin, matches, sighting)) = self.boundary.take() else { return };
        self.run().close(knowledge, origin.order - 1);
        if self.run().looks_failed(knowledge) {
            let start = self.run().start;
            self.failed_runs.drain(..self.failed_runs.len().saturating_sub(MOST_RUNS - 1));
            self.failed_runs.push_back(start);
        }
        if self.runs.len() == MOST_RUNS {
            // The first run may hold the facts of the machine, and the latest crash why the loop goes on.
            let latest_crash = self.runs.iter().rposition(|run| run.looks_failed(knowledge));
            self.runs.remove(if latest_crash == Some(1) { 2 } else { 1 });
            self.dropped_runs += 1;
        }
        self.runs.push(Run::new(origin.order));
        self.run().first_line = self.line_of(origin.order);
        self.note_record(knowledge, origin, matches, sighting);
    }

    pub(super) fn close(&mut self) {
        let lines = self.lines;
        self.run().end = lines;
        self.ends = std::mem::take(&mut self.excerpt).parts(lines);
    }

    /// Forgets what followed the run that began at `start`, if that run was kept.
    pub fn rewind_to(&mut self, start: u64) {
        if let Some(index) = self.runs.iter().position(|run| run.start == start) {
            self.runs.truncate(index + 1);
        }
    }
}

/// Paths in frames tell the stack, where a fragment has nothing else to.
fn note_frames(knowledge: &Knowledge, run: &mut Run, members: &[Member]) {
    let mut stated = Vec::new();
    for frames in members.iter().flat_map(|member| member.frames.chunk_by(|one, next| one.file == next.file)) {
        let is_new_fact = |owner| matches!(owner, Owner::Fact(fact) if !stated.contains(&fact));
        let mut matches = Matches::new();
        knowledge.matcher.candidates(&frames[0].file).add_matches(Watch::Always, is_new_fact, &mut matches);
        for found in matches {
            if let Owner::Fact(fact) = found.owner {
                run.state(knowledge, fact, &found.groups);
                stated.push(fact);
            }
        }
    }
}
