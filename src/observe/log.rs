//! Sorts one stream's events into runs.

use std::collections::VecDeque;

use super::{Hit, Member, Run, Sighting, excerpt::Excerpt, positions::Positions, sighting::Process};
use crate::{
    input::{Block, to_text},
    parse::{Event, Exception, Level, Line, Parser, Record},
    rules::{Knowledge, Match, Matches, Meaning, Owner, Watch},
};

/// Older runs of a crash loop are only counted.
pub const MOST_RUNS: usize = 32;
/// How far below a harmless line the traceback that it announces may start; ranks interleave.
const COVER_REACH: u64 = 16;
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
    positions: Positions,
    excerpt: Excerpt,
    /// A line that opens a new run, held back until the old run's tracebacks are closed.
    boundary: Option<(u64, Process, Matches)>,
    covers: VecDeque<(u64, Process, Hit)>,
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
            positions: Positions::default(),
            excerpt: Excerpt::default(),
            boundary: None,
            covers: VecDeque::new(),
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
        if matches.is_empty() && !is_error {
            return;
        }
        if is_error || matches.iter().any(|found| matches!(found.owner, Owner::Rule(_))) {
            candidates.add_matches(Watch::Routine, |_| true, &mut matches);
        }
        let process = Process::new(record.prefix.process, record.prefix.pid, record.prefix.rank);
        if self.boundary.is_none() && self.opens_run(knowledge, &matches) {
            self.boundary = Some((record.line, process, matches));
            return;
        }
        let hits = self.note(knowledge, record.line, process, matches, (0, 0));
        for hit in hits.iter().filter(|hit| knowledge.rules[hit.rule].covers_traceback) {
            if self.covers.len() == MOST_COVERS {
                self.covers.pop_front();
            }
            self.covers.push_back((record.line, process, Hit { covers: true, ..hit.clone() }));
        }
        if is_error || !hits.is_empty() {
            let line = Line { number: self.line_of(record.line), text: record.message.to_owned() };
            self.run().sight(Sighting::of_record(record, line, process, hits));
        }
    }

    pub(super) fn exception(&mut self, knowledge: &Knowledge, exception: Exception) {
        let process = Process::new(exception.process.as_deref(), exception.pid, exception.rank);
        let start = exception.first_line;
        let mut sighting = Sighting::of_exception(exception, process);
        for (index, member) in sighting.members.iter_mut().enumerate() {
            for (number, line) in member.lines.iter_mut().enumerate() {
                let (candidates, mut matches) = (knowledge.matcher.candidates(&line.text), Matches::new());
                candidates.add_matches(Watch::Always, |_| true, &mut matches);
                candidates.add_matches(Watch::Routine, |_| true, &mut matches);
                drop(candidates);
                // A marker in an exception, such as KeyboardInterrupt, dates from the traceback's start.
                let hits = self.note(knowledge, start, process, matches, (index, number));
                sighting.hits.extend(hits);
                line.number = self.line_of(line.number);
            }
            for frame in &mut member.frames {
                frame.log_line = self.line_of(frame.log_line);
            }
        }
        let announced = |(order, by, _): &(u64, Process, Hit)| {
            (*order..=order + COVER_REACH).contains(&start) && (*by == process || start == order + 1)
        };
        if let Some((_, _, hit)) = self.covers.iter().position(announced).and_then(|index| self.covers.remove(index)) {
            sighting.hits.push(hit);
        }
        let run = self.run();
        if run.is_new(&sighting) {
            note_frames(knowledge, run, &sighting.members);
        }
        run.sight(sighting);
    }

    /// Records the facts and markers among `matches`, and gives back the rules.
    fn note(
        &mut self,
        knowledge: &Knowledge,
        start: u64,
        process: Process,
        matches: Matches,
        (member, line): (usize, usize),
    ) -> Vec<Hit> {
        let run = self.run();
        let mut hits = Vec::new();
        for Match { owner, length, groups } in matches {
            match owner {
                Owner::Rule(rule) => hits.push(Hit::new(rule, member, line, length, groups)),
                Owner::Fact(fact) => run.facts.state(knowledge, fact, &groups),
                Owner::Marker(marker) => run.mark(knowledge, marker, start, process),
            }
        }
        hits
    }

    fn opens_run(&mut self, knowledge: &Knowledge, matches: &[Match]) -> bool {
        matches.iter().any(|found| {
            let Owner::Marker(marker) = found.owner else { return false };
            match knowledge.markers[marker].means {
                Meaning::Prose => {
                    self.is_prose = true;
                    true
                }
                Meaning::Start => self.run().is_restarted_by(knowledge, marker),
                Meaning::Engine => self.run().has_ended(knowledge),
                _ => false,
            }
        })
    }

    pub(super) fn is_at_boundary(&self) -> bool {
        self.boundary.is_some()
    }

    pub(super) fn cross_boundary(&mut self, knowledge: &Knowledge) {
        let Some((order, process, matches)) = self.boundary.take() else { return };
        self.run().close(order - 1);
        if self.runs.len() == MOST_RUNS {
            // The first run stays: it may hold the facts of the machine, and how the loop began.
            self.runs.remove(1);
            self.dropped_runs += 1;
        }
        self.runs.push(Run::new(order));
        self.run().first_line = self.line_of(order);
        self.note(knowledge, order, process, matches, (0, 0));
    }

    pub(super) fn close(&mut self) {
        let lines = self.lines;
        self.run().end = lines;
        self.ends = std::mem::take(&mut self.excerpt).parts(lines);
    }

    /// The last line that says anything, as a sighting that no rule has matched.
    pub fn last_line(&self) -> Option<Sighting> {
        let (first, text) = self.ends.last()?;
        let lines = text.strip_suffix(b"\n").unwrap_or(text).rsplit(|&byte| byte == b'\n').map(to_text);
        let (below, line) = lines.enumerate().find(|(_, line)| line.contains(char::is_alphanumeric))?;
        let order = self.lines.saturating_sub(below as u64).max(*first);
        let mut last = None;
        Parser::default().line(order, line.as_bytes(), &mut |event| {
            if let Event::Record(record) = event {
                let line = Line { number: self.line_of(order), text: record.message.to_owned() };
                let process = Process::new(record.prefix.process, record.prefix.pid, record.prefix.rank);
                last = Some(Sighting::of_record(&record, line, process, Vec::new()));
            }
        });
        last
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
                run.facts.state(knowledge, fact, &found.groups);
                stated.push(fact);
            }
        }
    }
}
