//! Detects a log that lists its newest line first, and puts it in order.
//!
//! The envelopes' times give the direction. Where they are equal or missing, the text does: the programs' own time
//! stamps, and whether traceback headers precede their frames. Entries are held only until the log is known to be
//! oldest first.

use std::cmp::Ordering;
use std::rc::Rc;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::Notes;
use super::line::{EntryKind, LogEntry};
use super::start::{self, LineStart};
use crate::logs::time::{self, LogTime};

pub const MAX_HELD: usize = 32 << 20;
/// A program's own time stamp starts within this many bytes of the start of its line.
const CLOCK_WITHIN: usize = 64;
/// The most entries whose text is examined.
const MOST_CONSULTED: usize = 2000;

#[derive(Default)]
pub struct Order {
    held: Vec<LogEntry<'static>>,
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
    fn add(&mut self, ordering: Ordering) {
        self.forwards += usize::from(ordering.is_lt());
        self.backwards += usize::from(ordering.is_gt());
    }

    fn is_backwards(self) -> Option<bool> {
        (self.forwards != self.backwards).then_some(self.backwards > self.forwards)
    }
}

/// The evidence for each direction, from neighbouring entries of the same container.
#[derive(Default)]
struct OrderEvidence {
    times: Votes,
    /// From the text of entries whose times are equal or missing.
    text: Votes,
    /// How often the programs' own time stamps decrease.
    clock_falls: usize,
    has_times: bool,
}

impl OrderEvidence {
    fn of(entries: &[LogEntry<'_>]) -> Self {
        #[derive(Default)]
        struct Last {
            time: Option<Timestamp>,
            clock: Option<Timestamp>,
            role: Option<LineStart>,
        }
        let has_times = entries.iter().any(|entry| time_of(entry).is_some());
        let mut evidence = Self { has_times, ..Self::default() };
        let mut containers: FxHashMap<Option<&Rc<str>>, Last> = FxHashMap::default();
        let counts = |entry: &&LogEntry<'_>| !entry.line.origin.is_ordered && (!has_times || time_of(entry).is_some());
        for (index, entry) in entries.iter().filter(counts).enumerate() {
            let last = containers.entry(entry.line.origin.container.as_ref()).or_default();
            let time = time_of(entry).map(|time| time.at);
            if last.time != time {
                evidence.times.add(last.time.map_or(Ordering::Equal, |last| Some(last).cmp(&time)));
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
                (Some(LineStart::Header), Some(LineStart::Frame)) => evidence.text.forwards += 4,
                (Some(LineStart::Frame), Some(LineStart::Header)) => evidence.text.backwards += 4,
                _ => {}
            }
            if let Some(LogTime { at, .. }) = time::within(&entry.line.text, CLOCK_WITHIN) {
                let ordering = last.clock.replace(at).map_or(Ordering::Equal, |last| last.cmp(&at));
                evidence.text.add(ordering);
                evidence.clock_falls += usize::from(ordering.is_gt());
            }
        }
        let is_silent = |votes: Votes| votes.forwards + votes.backwards == 0;
        if has_times && is_silent(evidence.times) && is_silent(evidence.text) {
            evidence.text = hints(&entries[..entries.len().min(MOST_CONSULTED)]);
        }
        evidence
    }

    fn runs_forwards(&self, entries: &[LogEntry<'_>]) -> bool {
        let Votes { forwards, backwards } = self.times;
        let is_export = entries.iter().any(|entry| entry.kind == EntryKind::Record);
        if !self.has_times {
            // When several ranks write at once, a frame can precede a header in an ordered log too.
            let is_known_by_text = self.text.backwards >= 4 && (is_export || self.clock_falls > 1);
            return !is_known_by_text || 8 * self.text.forwards > self.text.backwards;
        }
        // A runtime stamps stdout and stderr separately, so a few times are out of order. In an export, none is.
        let is_sorted = if is_export { backwards == 0 } else { backwards <= (forwards / 4).max(forwards.min(2)) };
        is_sorted && self.text.is_backwards().map_or(forwards > 0, |is_backwards| !is_backwards)
    }
}

/// Weaker evidence, for an excerpt whose times are all equal: an exception follows its frames, and counters increase.
fn hints(entries: &[LogEntry<'_>]) -> Votes {
    // A frame has at most its code and a row of carets before the next.
    const FRAME_LINES: usize = 3;
    let (mut votes, mut last) = (Votes::default(), None);
    for (index, entry) in entries.iter().enumerate() {
        let Some(role) = start::in_traceback(&entry.line.text).or_else(|| start::exception(&entry.line.text)) else {
            continue;
        };
        match (last.replace((index, role)).filter(|(at, _)| index - at <= FRAME_LINES), role) {
            (Some((_, LineStart::Frame)), LineStart::Exception) => votes.forwards += 4,
            (Some((_, LineStart::Exception)), LineStart::Frame) => votes.backwards += 4,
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
            votes.add(a.cmp(&b));
        }
    }
    votes
}

/// The text before a line's first number, and the number.
fn first_count(text: &[u8]) -> Option<(&[u8], i64)> {
    let (label, rest) = text.split_at(text.iter().position(u8::is_ascii_digit)?);
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    Some((label, str::from_utf8(&rest[..digits]).ok()?.parse().ok()?))
}

/// The time that this layer found.
fn time_of(entry: &LogEntry<'_>) -> Option<LogTime> {
    entry.line.origin.time.filter(|_| !entry.line.origin.is_ordered)
}

impl Order {
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Replaces `entries` with those that are ready to go on, oldest first. Returns whether that changed them.
    pub fn arrange(&mut self, entries: &mut Vec<LogEntry<'_>>, flush: bool, notes: &mut Notes) -> bool {
        if !self.is_holding() {
            let is_settled = |entry: &LogEntry<'_>| {
                entry.line.origin.is_ordered || self.text_runs_forwards && entry.line.origin.time.is_none()
            };
            let is_known = self.runs_forwards || entries.iter().all(is_settled);
            let evidence = if is_known { None } else { Some(OrderEvidence::of(entries)) };
            if evidence.as_ref().is_none_or(|evidence| evidence.runs_forwards(entries)) {
                self.runs_forwards |= evidence.is_some_and(|evidence| evidence.has_times);
                self.text_runs_forwards |= !entries.is_empty();
                entries.iter_mut().for_each(mark);
                return false;
            }
        }
        let has_times = |entries: &[LogEntry<'_>]| entries.iter().any(|entry| time_of(entry).is_some());
        let is_over = !entries.is_empty() && !has_times(entries) && has_times(&self.held);
        let was_full = self.size > MAX_HELD;
        if was_full && !is_over {
            // What comes now is the oldest, which matters least.
            self.dropped += entries.drain(..).len() as u64;
        }
        self.size += entries.iter().map(|entry| size_of::<LogEntry<'_>>() + entry.line.text.len()).sum::<usize>();
        self.held.extend(entries.drain(..).map(LogEntry::into_owned));
        let gives_up = !was_full && self.size > MAX_HELD && !self.is_newest_first(&OrderEvidence::of(&self.held));
        self.runs_forwards |= gives_up;
        if flush || is_over || gives_up {
            *entries = self.release(notes);
            entries.iter_mut().for_each(mark);
        }
        true
    }

    fn is_newest_first(&self, evidence: &OrderEvidence) -> bool {
        let presumed = || self.held.iter().filter(|entry| entry.kind == EntryKind::PrefixedNewestFirst).count() > 1;
        evidence.times.is_backwards().or(evidence.text.is_backwards()).unwrap_or_else(presumed)
    }

    fn release(&mut self, notes: &mut Notes) -> Vec<LogEntry<'static>> {
        let evidence = OrderEvidence::of(&self.held);
        let is_newest_first = self.is_newest_first(&evidence);
        // An export that was sorted by whole seconds keeps the lines of each second in their original order.
        let reverses_ties = evidence.text.is_backwards().unwrap_or(is_newest_first);
        let held = std::mem::take(&mut self.held);
        let is_listed = |entry: &LogEntry<'_>| !evidence.has_times || time_of(entry).is_some();
        let first = held.iter().position(is_listed).unwrap_or(0);
        let last = held.iter().rposition(is_listed).unwrap_or(0);
        let end = if held[last].kind == EntryKind::Record { last + 1 } else { held.len() };
        let is_exact = held.iter().filter_map(time_of).all(LogTime::is_exact);
        // A line with no time goes with the entry before it. A guessed date may be wrong at a
        // month's end, so such times are compared only with their neighbours.
        let mut keyed = Vec::with_capacity(held.len());
        let (mut time, mut changes, mut listed) = (None, 0_i128, 0_i64);
        for entry in held {
            if is_listed(&entry) {
                let its_time = time_of(&entry).map(|time| time.at.as_nanosecond());
                changes += i128::from(std::mem::replace(&mut time, its_time) != its_time);
                listed += 1;
            }
            let when = time.filter(|_| is_exact).unwrap_or(if is_newest_first { -changes } else { changes });
            keyed.push(((when, if reverses_ties { -listed } else { listed }), entry));
        }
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
        keyed.into_iter().map(|(_, entry)| entry).collect()
    }
}

fn mark(entry: &mut LogEntry<'_>) {
    entry.line.origin.is_ordered |= entry.line.origin.time.is_some();
}
