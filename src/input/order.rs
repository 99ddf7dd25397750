//! Puts a log that lists its newest line first in order.
//!
//! The times of an envelope tell which way it runs. Where they tie or are missing, the text does:
//! the programs' own clocks, and whether tracebacks start with their headers. Entries are held
//! only until they are known to run forwards.

use std::cmp::Ordering;
use std::rc::Rc;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::line::{Entry, Kind};
use super::notes::Notes;
use super::start::{self, Start};
use super::time::{self, Time};

pub const MAX_HELD: usize = 32 << 20;
/// A program's clock stands within this many bytes of the start of its line.
const CLOCK_WITHIN: usize = 64;
/// The text of no more entries than this is consulted.
const MOST_CONSULTED: usize = 2000;

#[derive(Default)]
pub struct Order {
    held: Vec<Entry<'static>>,
    size: usize,
    dropped: u64,
    runs_forwards: bool,
    /// Lines without times were seen to run forwards.
    text_runs_forwards: bool,
}

/// Counts of neighbours that are in order, and that are not.
#[derive(Clone, Copy, Default)]
struct Votes {
    forwards: usize,
    backwards: usize,
}

impl Votes {
    fn add(&mut self, ordering: Ordering, weight: usize) {
        self.forwards += weight * usize::from(ordering.is_lt());
        self.backwards += weight * usize::from(ordering.is_gt());
    }

    fn is_backwards(self) -> Option<bool> {
        (self.forwards != self.backwards).then_some(self.backwards > self.forwards)
    }
}

/// What neighbouring entries of each container say of the direction.
#[derive(Default)]
struct Evidence {
    times: Votes,
    /// Of the entries whose times tie, or that have none.
    text: Votes,

    /// How often the programs' own clocks run back.
    clock_falls: usize,
    has_times: bool,
}

impl Evidence {
    fn of(entries: &[Entry<'_>]) -> Self {
        #[derive(Default)]
        struct Last {
            time: Option<Timestamp>,
            clock: Option<Timestamp>,
            role: Option<Start>,
        }
        let has_times = entries.iter().any(|entry| time_of(entry).is_some());
        let mut evidence = Self { has_times, ..Self::default() };
        let mut containers: FxHashMap<Option<&Rc<str>>, Last> = FxHashMap::default();
        let counted = entries
            .iter()
            .filter(|entry| if has_times { time_of(entry).is_some() } else { !entry.line.origin.is_ordered });
        for (index, entry) in counted.enumerate() {
            let last = containers.entry(entry.line.origin.container.as_ref()).or_default();
            let time = time_of(entry).map(|time| time.at);
            if last.time != time {
                evidence.times.add(last.time.map_or(Ordering::Equal, |last| Some(last).cmp(&time)), 1);
                *last = Last { time, ..Last::default() };
            }
            let Votes { forwards, backwards } = evidence.text;
            if !has_times && (forwards > 8 + backwards || backwards == 0 && index > MOST_CONSULTED / 10) {
                break;
            } else if index >= MOST_CONSULTED {
                continue;
            }
            let role =
                start::in_traceback(&entry.line.text).filter(|_| !entry.line.text.trim_ascii_end().contains(&b'\n'));
            match (std::mem::replace(&mut last.role, role), role) {
                (Some(Start::Header), Some(Start::Frame)) => evidence.text.forwards += 4,
                (Some(Start::Frame), Some(Start::Header)) => evidence.text.backwards += 4,
                _ => {}
            }
            if let Some(Time { at, .. }) = time::within(&entry.line.text, CLOCK_WITHIN) {
                let ordering = last.clock.replace(at).map_or(Ordering::Equal, |last| last.cmp(&at));
                evidence.text.add(ordering, 1);
                evidence.clock_falls += usize::from(ordering.is_gt());
            }
        }
        let is_silent = |votes: Votes| votes.forwards + votes.backwards == 0;
        if has_times && is_silent(evidence.times) && is_silent(evidence.text) {
            evidence.text = hints(&entries[..entries.len().min(MOST_CONSULTED)]);
        }
        evidence
    }

    fn runs_forwards(&self, entries: &[Entry<'_>]) -> bool {
        let Votes { forwards, backwards } = self.times;
        let is_export = entries.iter().any(|entry| entry.kind == Kind::Record);
        if !self.has_times {
            // Where ranks write at once, a frame comes before a header in plain text too.
            let is_told = self.text.backwards >= 4 && (is_export || self.clock_falls > 1);
            return !is_told || 8 * self.text.forwards > self.text.backwards;
        }
        // A runtime stamps its two streams apart, so their times cross now and then. A store's do not.

        let is_sorted = if is_export { backwards == 0 } else { backwards <= (forwards / 4).max(forwards.min(2)) };
        is_sorted && self.text.is_backwards().map_or(forwards > 0, |is_backwards| !is_backwards)
    }
}

/// Weaker signs, for an excerpt whose times all tie: an exception follows its frames, and counts go up.
fn hints(entries: &[Entry<'_>]) -> Votes {
    // A frame has at most its code and a row of carets before the next.
    const FRAME_LINES: usize = 3;
    let (mut votes, mut last) = (Votes::default(), None);
    for (index, entry) in entries.iter().enumerate() {
        let Some(role) = start::in_traceback(&entry.line.text).or_else(|| start::exception(&entry.line.text)) else {
            continue;
        };
        match (last.replace((index, role)).filter(|(at, _)| index - at <= FRAME_LINES), role) {
            (Some((_, Start::Frame)), Start::Exception) => votes.forwards += 4,
            (Some((_, Start::Exception)), Start::Frame) => votes.backwards += 4,
            _ => {}
        }
    }
    let counts: Vec<_> = entries.iter().map(|entry| first_count(&entry.line.text)).collect();
    for three in counts.array_windows() {
        if let [Some((label, a)), Some((second, b)), Some((third, c))] = *three
            && label == second
            && label == third
            && b - a == c - b
        {
            votes.add(a.cmp(&b), 1);
        }
    }
    votes
}

/// What stands before a line's first number, and the number.
fn first_count(text: &[u8]) -> Option<(&[u8], i64)> {
    let (label, rest) = text.split_at(text.iter().position(u8::is_ascii_digit)?);
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    Some((label, str::from_utf8(&rest[..digits]).ok()?.parse().ok()?))
}

/// The time that this layer found.
fn time_of(entry: &Entry<'_>) -> Option<Time> {
    entry.line.origin.time.filter(|_| !entry.line.origin.is_ordered)
}

impl Order {
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Gives back the entries that can go on, oldest first, and whether it has changed them.
    pub fn arrange<'a>(
        &mut self,
        mut entries: Vec<Entry<'a>>,
        settle: bool,
        notes: &mut Notes,
    ) -> (Vec<Entry<'a>>, bool) {
        if !self.is_holding() {
            let is_told = |entry: &Entry<'_>| {
                entry.line.origin.is_ordered || self.text_runs_forwards && entry.line.origin.time.is_none()
            };
            let is_known = self.runs_forwards || entries.iter().all(is_told);
            let evidence = if is_known { None } else { Some(Evidence::of(&entries)) };
            if evidence.as_ref().is_none_or(|evidence| evidence.runs_forwards(&entries)) {
                self.runs_forwards |= evidence.is_some_and(|evidence| evidence.has_times);
                self.text_runs_forwards |= !entries.is_empty();
                entries.iter_mut().for_each(mark);
                return (entries, false);
            }
        }
        let has_times = |entries: &[Entry<'_>]| entries.iter().any(|entry| time_of(entry).is_some());
        let is_over = !entries.is_empty() && !has_times(&entries) && has_times(&self.held);
        let was_full = self.size > MAX_HELD;
        if was_full && !is_over {
            // What comes now is the oldest, which matters least.
            self.dropped += entries.drain(..).len() as u64;
        }
        self.size += entries.iter().map(|entry| size_of::<Entry<'_>>() + entry.line.text.len()).sum::<usize>();
        self.held.extend(entries.into_iter().map(Entry::into_owned));
        let gives_up = !was_full && self.size > MAX_HELD && !self.is_newest_first(&Evidence::of(&self.held));
        self.runs_forwards |= gives_up;
        (if settle || is_over || gives_up { self.release(notes) } else { Vec::new() }, true)
    }

    fn is_newest_first(&self, evidence: &Evidence) -> bool {
        let presumed = || self.held.iter().filter(|entry| entry.kind == Kind::PrefixedNewestFirst).count() > 1;
        evidence.times.is_backwards().or(evidence.text.is_backwards()).unwrap_or_else(presumed)
    }

    fn release(&mut self, notes: &mut Notes) -> Vec<Entry<'static>> {
        let evidence = Evidence::of(&self.held);
        let is_newest_first = self.is_newest_first(&evidence);
        // A sort on coarse times leaves the lines of each second as they were.
        let reverses_ties = evidence.text.is_backwards().unwrap_or(is_newest_first);
        let mut held = std::mem::take(&mut self.held);
        let is_listed = |entry: &Entry<'_>| !evidence.has_times || time_of(entry).is_some();
        let first = held.iter().position(is_listed).unwrap_or(0);
        let last = held.iter().rposition(is_listed).unwrap_or(0);
        let end = if held[last].kind == Kind::Record { last + 1 } else { held.len() };
        let is_exact = held.iter().filter_map(time_of).all(|time| time.is_exact);
        // A line with no time goes with the entry before it. A guessed date may be wrong at a
        // month's end, so such times are compared only with their neighbours.
        let mut keys = Vec::with_capacity(held.len());
        let (mut time, mut changes, mut listed) = (None, 0_i128, 0_i64);
        for (index, entry) in held.iter().enumerate() {
            if is_listed(entry) {
                let its_time = time_of(entry).map(|time| time.at.as_nanosecond());
                changes += i128::from(std::mem::replace(&mut time, its_time) != its_time);
                listed += 1;
            }
            let when = time.filter(|_| is_exact).unwrap_or(if is_newest_first { -changes } else { changes });
            keys.push(((first..end).contains(&index)).then_some((when, if reverses_ties { -listed } else { listed })));
        }
        let mut keyed: Vec<_> = keys.into_iter().zip(held.drain(..)).collect();
        if !keyed[first..end].is_sorted_by_key(|(key, _)| *key) {
            keyed[first..end].sort_by_key(|(key, _)| *key);
            if is_newest_first {
                notes.remark("order", || "the export lists the newest entry first, and was put in order".into());
            }
        }
        let Votes { forwards, backwards } = evidence.times;
        let is_shuffled = forwards.min(backwards) > 2 && 4 * forwards.min(backwards) > forwards.max(backwards);
        if is_shuffled && !is_exact {
            notes.doubt("shuffled", || {
                "the entries are not in order of time, and their dates are too ambiguous to sort by; export them oldest first".into()
            });
        }
        if self.dropped > 0 {
            let (limit, dropped) = (MAX_HELD >> 20, self.dropped);
            notes.doubt("dropped", || {
                format!(
                    "only {limit} MiB can be put in order, so its oldest {dropped} entries were left out; \
                     export it oldest first to have them read"
                )
            });
        }
        *self = Self { runs_forwards: self.runs_forwards, ..Self::default() };
        held.extend(keyed.into_iter().map(|(_, entry)| entry));
        held.iter_mut().for_each(mark);
        held
    }
}

fn mark(entry: &mut Entry<'_>) {
    entry.line.origin.is_ordered |= entry.line.origin.time.is_some();
}
