//! Takes one envelope off each line of a window, whichever kind it is.

use std::borrow::Cow;
use std::rc::Rc;

use super::envelope::{self, Envelopes};
use super::line::{
    EntryBuilder, EntryKind, Fragment, InputLine, LineOrigin, LogEntry, Payload, WindowEnd, sample, significant,
};
use super::lines::MAX_LINE;
use super::order::Order;
use super::prefix::{self, InferredPrefix};
use super::record::Records;
use super::wrap::Wrap;
use super::{Notes, start};

/// When a live stream gives fewer lines than this at once, earlier lines help to infer the prefix.
const FEW_LINES: usize = 32;
/// The most split lines that are open at once.
const MAX_OPEN: usize = 16;

#[derive(Default)]
pub struct FormatLayer {
    pub wrap: Wrap,
    pub order: Order,
    pub partials: Partials,
    records: Records,
    envelopes: Envelopes,
    prefix: Option<InferredPrefix>,
    entries: EntryBuilder,
    /// The last lines that had no envelope, if they came a few at a time.
    recent: Vec<Vec<u8>>,
    has_begun: bool,
    /// The container of the last prefixed line, to which the bare lines after it belong.
    container: Option<Rc<str>>,
}

impl FormatLayer {
    /// Whether it holds no state, so that a window of plain lines can bypass it.
    pub fn is_idle(&self) -> bool {
        let is_holding = self.order.is_holding() || !self.partials.is_empty() || self.records.is_open();
        !is_holding
            && self.wrap.is_idle()
            && self.prefix.as_ref().is_none_or(|prefix| prefix.may_stay)
            && self.container.is_none()
    }

    /// Adds the lines' entries to `out`. Returns whether they differ from the lines.
    pub fn open<'a>(
        &mut self,
        lines: &'a [InputLine<'_>],
        then: WindowEnd,
        notes: &mut Notes,
        out: &mut Vec<LogEntry<'a>>,
    ) -> bool {
        let was_open = self.records.is_open();
        let (envelopes, maker) = (&mut self.envelopes, &mut self.entries);
        let mut named = |line: &'a InputLine<'_>| {
            if line.origin.fields.is_some() {
                return Some(LogEntry { kind: EntryKind::Message, ..LogEntry::bare(line.borrowed()) });
            }
            let (content, kind) = envelopes.open(significant(&line.text))?;
            Some(maker.make(content, &line.origin, kind))
        };
        self.records.read(lines, then, notes, &mut named, out);
        self.choose_prefix(out, then);
        let mut is_changed = was_open || self.records.is_open();
        let mut has_prefix = false;
        for entry in &mut *out {
            if entry.kind == EntryKind::Bare {
                has_prefix |= self.strip(entry);
            }
            match entry.kind {
                EntryKind::Bare if let Some(container) = self.envelopes.compose.exited(&entry.line.text) => {
                    let about = Payload { container, ..Payload::default() };
                    entry.line.origin = self.entries.make(about, &entry.line.origin, EntryKind::Bare).line.origin;
                    is_changed = true;
                }
                EntryKind::Bare if self.container.is_some() && entry.line.origin.container.is_none() => {
                    entry.line.origin.container.clone_from(&self.container);
                    is_changed = true;
                }
                EntryKind::Bare | EntryKind::Message => {}
                EntryKind::Record => (self.container, is_changed) = (None, true),
                EntryKind::Prefixed | EntryKind::PrefixedNewestFirst => {
                    // Only a log store with time stamps has entries of several lines, with one prefix for all.
                    let spills = entry.line.origin.time.is_some() && !entry.line.origin.is_ordered;
                    self.container = entry.line.origin.container.clone().filter(|_| spills);
                    is_changed = true;
                }
            }
        }
        if !has_prefix && out.len() >= FEW_LINES {
            self.prefix = None;
            self.container.take_if(|_| out.iter().all(|entry| entry.kind == EntryKind::Bare));
        }
        is_changed
    }

    fn choose_prefix(&mut self, entries: &[LogEntry<'_>], then: WindowEnd) {
        let bare = entries.iter().filter(|entry| entry.kind == EntryKind::Bare);
        let bare: Vec<&[u8]> = bare.map(|entry| significant(&entry.line.text)).collect();
        if bare.is_empty() {
            return;
        }
        let is_all = !self.has_begun && bare.len() == entries.len();
        let fits = |prefix: &InferredPrefix| sample(&bare, 16).any(|line| prefix.open(line).is_some());
        let is_inner = self.has_begun && then == WindowEnd::More;
        let may_have_one = || !is_inner || sample(&bare, 24).any(|line| start::may_have_envelope(line));
        if !self.prefix.as_ref().is_some_and(fits) && may_have_one() {
            let known: Vec<&[u8]> = self.recent.iter().map(Vec::as_slice).chain(bare.iter().copied()).collect();
            self.prefix = prefix::infer(&known, is_all).or(self.prefix.take());
        }
        let is_trickle = then == WindowEnd::Pause && bare.len() < FEW_LINES;
        if is_trickle && self.prefix.is_none() {
            self.recent.extend(bare.iter().map(|line| line[..line.len().min(1024)].to_vec()));
            self.has_begun |= self.recent.len() > FEW_LINES;
            self.recent.drain(..self.recent.len().saturating_sub(FEW_LINES));
        } else {
            self.recent.clear();
            self.has_begun = true;
        }
    }

    /// Takes off the inferred prefix, or else a lone time stamp. Returns whether it was the prefix.
    fn strip(&mut self, entry: &mut LogEntry<'_>) -> bool {
        let mut had_prefix = false;
        let opened = match &entry.line.text {
            Cow::Borrowed(text) => self.open_prefix(text, &entry.line.origin, &mut had_prefix),
            Cow::Owned(text) => self.open_prefix(text, &entry.line.origin, &mut had_prefix).map(LogEntry::into_owned),
        };
        if let Some(opened) = opened {
            *entry = opened;
        }
        had_prefix
    }

    fn open_prefix<'t>(&mut self, line: &'t [u8], origin: &LineOrigin, had_prefix: &mut bool) -> Option<LogEntry<'t>> {
        let line = significant(line);
        let inferred = self.prefix.as_ref().and_then(|prefix| prefix.open(line));
        *had_prefix = inferred.is_some();
        let content = inferred.or_else(|| envelope::stamped(line))?;
        let kind = if content.text.len() == line.len() { EntryKind::Bare } else { EntryKind::Prefixed };
        Some(self.entries.make(content, origin, kind))
    }
}

/// The unfinished lines that a container runtime split, at most one for each container and stream.
#[derive(Default)]
pub struct Partials(Vec<(InputLine<'static>, IsStderr)>);

type IsStderr = bool;

impl Partials {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a line once it is whole.
    pub fn join<'a>(&mut self, LogEntry { line, part, .. }: LogEntry<'a>) -> Option<InputLine<'a>> {
        let Some(Fragment { stderr, last }) = part else { return Some(line) };
        match self.0.iter().position(|open| open.1 == stderr && open.0.origin.container == line.origin.container) {
            None if last => Some(line),
            None => {
                self.0.push((line.into_owned(), stderr));
                (self.0.len() > MAX_OPEN).then(|| self.0.remove(0).0)
            }
            Some(index) => {
                let joined = self.0[index].0.text.to_mut();
                joined.extend_from_slice(&line.text);
                (last || joined.len() >= MAX_LINE).then(|| self.0.remove(index).0)
            }
        }
    }

    pub fn finish(&mut self) -> Vec<InputLine<'static>> {
        self.0.drain(..).map(|(line, _)| line).collect()
    }
}
