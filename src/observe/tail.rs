//! A log's last lines, all of which are read, since where a log stops can be its only sign of trouble.

use super::{Log, Sighting, process::Process};
use crate::{
    input::to_text,
    parse::{Event, Line, Parser},
    rules::{Knowledge, Matches, Meaning, Owner, Watch},
    thresholds::{AT_END, UNTIMED_VERBATIM_REPEATS, UNTIMED_WAIT_REPEATS, WAIT_REPEATS, WAIT_SECONDS},
};

/// A wait takes turns with a few other lines at most.
const LONGEST_CYCLE: usize = 8;

/// What a line shows of the run, by the rules' markers and patterns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shows {
    Nothing,
    /// A rule judges it.
    Known,
    /// The server answers, which it also does while its engine hangs.
    Answering,
    Progress,
}

impl Log {
    /// The lines that say anything, last first, as sightings that no rule has matched.
    pub fn last_lines(&self) -> impl Iterator<Item = Sighting> {
        let (first, text) = self.ends.last().map_or((0, &[][..]), |(first, text)| (*first, text));
        let lines = text.strip_suffix(b"\n").unwrap_or(text).rsplit(|&byte| byte == b'\n').map(to_text);
        let lines = lines.enumerate().filter(|(_, line)| line.contains(char::is_alphanumeric));
        lines.filter_map(move |(below, line)| {
            let order = self.lines.saturating_sub(below as u64).max(first);
            let mut last = None;
            Parser::default().text(order, &line, &mut |event| {
                if let Event::Record(record) = event {
                    let line = Line { number: self.line_of(order), text: record.message.to_owned() };
                    last = Some(Sighting::of_record(&record, line, Process::of(&record.prefix)));
                }
            });
            last
        })
    }

    /// The lines that no rule knows and that repeat up to the line `end`, each with its count.
    pub fn repeated_lines(&self, knowledge: &Knowledge, start: u64, end: u64) -> Vec<Sighting> {
        let mut cycle: Vec<Repeats> = Vec::new();
        for line in self.last_lines().skip_while(|line| line.last > end).take_while(|line| line.last >= start) {
            match shows(knowledge, &line) {
                Shows::Known | Shows::Answering => continue,
                Shows::Progress => break,
                Shows::Nothing => {}
            }
            if let Some(repeats) = cycle.iter_mut().find(|repeats| repeats.latest.signature == line.signature) {
                repeats.add(&line);
            } else if cycle.len() < LONGEST_CYCLE {
                cycle.push(Repeats { is_verbatim: true, seconds: None, latest: line });
            } else {
                break;
            }
        }
        // A line that came once, after the repeats, may say that the wait is over.
        cycle
            .into_iter()
            .take_while(|repeats| repeats.latest.count > 1)
            .filter_map(|repeats| repeats.if_lasting(end))
            .collect()
    }
}

struct Repeats {
    latest: Sighting,
    is_verbatim: bool,
    /// From the first to the latest.
    seconds: Option<i64>,
}

impl Repeats {
    fn add(&mut self, earlier: &Sighting) {
        self.is_verbatim &= earlier.message() == self.latest.message();
        self.seconds = self.latest.time().zip(earlier.time()).map(|(latest, first)| latest.seconds_since(first));
        self.latest.count += 1;
        self.latest.first = earlier.first;
    }

    fn if_lasting(mut self, end: u64) -> Option<Sighting> {
        let count = self.latest.count;
        let interval = (self.latest.last - self.latest.first) / (count - 1);
        if end - self.latest.last > 2 * interval + AT_END {
            return None;
        }
        let lasts = self.seconds.is_some_and(|seconds| seconds >= WAIT_SECONDS) && count >= WAIT_REPEATS;
        self.latest.is_verbatim = self.is_verbatim && (lasts || count >= UNTIMED_VERBATIM_REPEATS);
        (lasts || count >= if self.seconds.is_none() { UNTIMED_WAIT_REPEATS } else { UNTIMED_VERBATIM_REPEATS })
            .then_some(self.latest)
    }
}

pub fn shows(knowledge: &Knowledge, line: &Sighting) -> Shows {
    let (candidates, mut matches) = (knowledge.matcher.candidates(line.message()), Matches::new());
    for watch in [Watch::Always, Watch::Serving, Watch::Routine] {
        candidates.add_matches(watch, |owner| !matches!(owner, Owner::Fact(_)), &mut matches);
    }
    let shown = matches.iter().map(|found| match found.owner {
        Owner::Marker(marker) => match knowledge.markers[marker].means {
            Meaning::Alive | Meaning::Healthy => Shows::Answering,
            Meaning::Unhealthy | Meaning::Thread | Meaning::Prose | Meaning::Shutdown | Meaning::Exited => Shows::Known,
            _ => Shows::Progress,
        },
        Owner::Rule(_) | Owner::Fact(_) => Shows::Known,
    });
    shown.max_by_key(|&shows| shows as u8).unwrap_or(Shows::Nothing)
}

pub fn states_fact(knowledge: &Knowledge, line: &Sighting) -> bool {
    let mut matches = Matches::new();
    let is_fact = |owner| matches!(owner, Owner::Fact(_));
    knowledge.matcher.candidates(line.message()).add_matches(Watch::Always, is_fact, &mut matches);
    !matches.is_empty()
}
