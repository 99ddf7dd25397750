//! Takes one envelope off each line of a window, whichever kind it has.

use std::borrow::Cow;
use std::rc::Rc;

use super::encoding::BOM;
use super::envelope::{self, Envelopes};
use super::line::{Content, Entries, Entry, Kind, Line, Origin, sample};
use super::notes::Notes;
use super::order::Order;
use super::partial::Partials;
use super::prefix::{self, Prefix};
use super::record::Records;
use super::start;
use super::wrap::Wrap;

/// With fewer lines than this at once, as a live stream gives, earlier ones are consulted too.
const FEW_LINES: usize = 32;

/// Where a window stands in its source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Then {
    More,
    /// A live stream has gone quiet, so what can be handed over must be.
    Pause,
    End,
}

#[derive(Default)]
pub struct Layer {
    pub wrap: Wrap,
    pub order: Order,
    pub partials: Partials,
    records: Records,
    envelopes: Envelopes,
    prefix: Option<Prefix>,
    entries: Entries,
    /// The last lines that had no envelope, if they came a few at a time.
    recent: Vec<Vec<u8>>,
    has_begun: bool,
    /// The container of the last prefixed line, to which the bare lines after it belong.
    container: Option<Rc<str>>,
}

impl Layer {
    /// A window that seems plain need not be given to it.
    pub fn is_at_rest(&self) -> bool {
        let is_holding = self.order.is_holding() || !self.partials.is_empty() || self.records.is_open();
        !is_holding
            && self.wrap.is_at_rest()
            && self.prefix.as_ref().is_none_or(|prefix| prefix.may_stay)
            && self.container.is_none()
    }

    /// Returns the entries, and whether they are anything but the lines as they were.
    pub fn open<'a>(&mut self, lines: &'a [Line<'_>], then: Then, notes: &mut Notes) -> (Vec<Entry<'a>>, bool) {
        let was_open = self.records.is_open();
        let mut entries = Vec::with_capacity(lines.len());
        let (envelopes, maker) = (&mut self.envelopes, &mut self.entries);
        let mut named = |line: &'a Line<'_>| {
            let (content, kind) = envelopes.open(significant(&line.text))?;
            Some(maker.make(content, &line.origin, kind))
        };
        self.records.read(lines, then, notes, &mut named, &mut entries);
        self.choose_prefix(&entries, then);
        let mut is_changed = was_open || self.records.is_open();
        let mut has_prefix = false;
        for entry in &mut entries {
            if entry.kind == Kind::Bare {
                has_prefix |= self.strip(entry);
            }
            match entry.kind {
                Kind::Bare if let Some(name) = self.envelopes.exited(&entry.line.text) => {
                    let about = Content { container: name.into(), ..Content::default() };
                    entry.line.origin = self.entries.make(about, &entry.line.origin, Kind::Bare).line.origin;
                    is_changed = true;
                }
                Kind::Bare if self.container.is_some() && entry.line.origin.container.is_none() => {
                    entry.line.origin.container.clone_from(&self.container);
                    is_changed = true;
                }
                Kind::Bare => {}
                Kind::Record => (self.container, is_changed) = (None, true),
                Kind::Prefixed | Kind::PrefixedNewestFirst => {
                    // Only stores that stamp an entry let it have several lines.
                    let spills = entry.line.origin.time.is_some() && !entry.line.origin.is_ordered;
                    self.container = entry.line.origin.container.clone().filter(|_| spills);
                    is_changed = true;
                }
            }
        }
        if !has_prefix && entries.len() >= FEW_LINES {
            self.prefix = None;
            self.container.take_if(|_| entries.iter().all(|entry| entry.kind == Kind::Bare));
        }
        (entries, is_changed)
    }

    fn choose_prefix(&mut self, entries: &[Entry<'_>], then: Then) {
        let bare = entries.iter().filter(|entry| entry.kind == Kind::Bare).map(|entry| significant(&entry.line.text));
        let bare: Vec<&[u8]> = bare.collect();
        if bare.is_empty() {
            return;
        }
        let is_all = !self.has_begun && bare.len() == entries.len();
        let fits = |prefix: &Prefix| sample(&bare, 16).any(|line| prefix.open(line).is_some());
        let is_inner = self.has_begun && then == Then::More;
        let may_have_one = || !is_inner || sample(&bare, 24).any(|line| start::is_behind_something(line));
        if !self.prefix.as_ref().is_some_and(fits) && may_have_one() {
            let known: Vec<&[u8]> = self.recent.iter().map(Vec::as_slice).chain(bare.iter().copied()).collect();
            self.prefix = prefix::infer(&known, is_all).or(self.prefix.take());
        }
        let is_trickle = then == Then::Pause && bare.len() < FEW_LINES;
        if is_trickle && self.prefix.is_none() {
            self.recent.extend(bare.iter().map(|line| line[..line.len().min(1024)].to_vec()));
            self.has_begun |= self.recent.len() > FEW_LINES;
            self.recent.drain(..self.recent.len().saturating_sub(FEW_LINES));
        } else {
            self.recent.clear();
            self.has_begun = true;
        }
    }

    /// Returns whether the entry had the inferred prefix.
    fn strip(&mut self, entry: &mut Entry<'_>) -> bool {
        let (prefix, Line { text, origin, .. }) = (self.prefix.as_ref(), &entry.line);
        let (opened, is_inferred) = match text {
            Cow::Borrowed(text) => open(prefix, text, origin, &mut self.entries).unzip(),
            Cow::Owned(text) => {
                open(prefix, text, origin, &mut self.entries).map(|(entry, is)| (entry.into_owned(), is)).unzip()
            }
        };
        if let Some(opened) = opened {
            *entry = opened;
        }
        is_inferred == Some(true)
    }
}

/// The line less the inferred prefix or else a lone stamp, and whether it was the prefix.
fn open<'t>(
    prefix: Option<&Prefix>,
    line: &'t [u8],
    origin: &Origin,
    entries: &mut Entries,
) -> Option<(Entry<'t>, bool)> {
    let line = significant(line);
    let inferred = prefix.and_then(|prefix| prefix.open(line));
    let is_inferred = inferred.is_some();
    let content = inferred.or_else(|| envelope::stamped(line))?;
    let kind = if content.text.len() == line.len() { Kind::Bare } else { Kind::Prefixed };
    Some((entries.make(content, origin, kind), is_inferred))
}

/// Concatenated files each bring a byte order mark, and a truncated one starts with NULs.
#[inline]
pub fn significant(text: &[u8]) -> &[u8] {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    let text = &text[text.iter().take_while(|&&byte| byte == 0).count()..];
    text.strip_suffix(b"\r").unwrap_or(text)
}
