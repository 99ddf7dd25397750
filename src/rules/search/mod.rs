//! Runs one pattern on one line.

mod steps;
#[cfg(test)]
mod tests;

use std::{cell::RefCell, ops::Range, sync::OnceLock};

use compact_str::CompactString;
use regex_automata::{
    Input, meta,
    util::{primitives::NonMaxUsize, syntax},
};
use regex_syntax::hir::{Hir, HirKind};
use steps::{GaveUp, Slots, Steps};

/// The text of each named group that took part in a match.
pub type Groups = Vec<(CompactString, CompactString)>;

thread_local! {
    static SLOTS: RefCell<Vec<Option<NonMaxUsize>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
pub struct Search {
    source: Box<str>,
    steps: Option<Steps>,
    /// For what the steps cannot do, or not in time.
    engine: OnceLock<Option<meta::Regex>>,
    slots: usize,
    /// The name and index of each named group.
    names: Vec<(CompactString, usize)>,
}

fn syntax() -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false)
}

fn each_group(hir: &Hir, found: &mut impl FnMut(Option<&str>, usize)) {
    if let HirKind::Capture(group) = hir.kind() {
        found(group.name.as_deref(), group.index as usize);
    }
    hir.kind().subs().iter().for_each(|part| each_group(part, found));
}

fn span(slots: &Slots, group: usize) -> Option<Range<usize>> {
    Some(slots[2 * group]?.get()..slots[2 * group + 1]?.get())
}

fn text_of(bytes: &[u8]) -> CompactString {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| CompactString::from_utf8_lossy(bytes), CompactString::new)
}

impl Search {
    /// None if `source` is no pattern.
    pub fn new(source: &str) -> Option<Self> {
        let hir = syntax::parse_with(source, &syntax()).ok()?;
        let (mut names, mut last) = (Vec::new(), 0);
        each_group(&hir, &mut |name, index| {
            names.extend(name.map(|name| (name.into(), index)));
            last = last.max(index);
        });
        Some(Self {
            source: source.into(),
            steps: Steps::new(&hir),
            engine: OnceLock::new(),
            slots: 2 * last + 2,
            names,
        })
    }

    /// The length of the first match, and its named groups.
    pub fn find(&self, text: &[u8]) -> Option<(usize, Groups)> {
        self.with_match(text, |slots| {
            let group = |(name, index): &(CompactString, usize)| {
                let span = span(slots, *index)?;
                // A dump is some kilobytes, which a pattern would be slow to walk through.
                let end = if name == "settings" && span.is_empty() { text.len() } else { span.end };
                Some((name.clone(), text_of(&text[span.start..end])))
            };
            Some((span(slots, 0)?.len(), self.names.iter().filter_map(group).collect()))
        })
        .ok()?
    }

    /// Of the first match, the first group that took part, or else the whole.
    pub fn first_group(&self, text: &[u8]) -> Result<Option<CompactString>, GaveUp> {
        let chosen = |slots: &Slots| (1..slots.len() / 2).chain([0]).find_map(|group| span(slots, group));
        Ok(self.with_match(text, chosen)?.map(|span| text_of(&text[span])))
    }

    fn with_match<T>(&self, text: &[u8], read: impl FnOnce(&Slots) -> Option<T>) -> Result<Option<T>, GaveUp> {
        SLOTS.with_borrow_mut(|slots| {
            slots.clear();
            slots.resize(self.slots, None);
            let by_steps = self.steps.as_ref().ok_or(GaveUp).and_then(|steps| steps.find(text, slots));
            Ok(if by_steps.or_else(|_| self.ask_engine(text, slots))? { read(slots) } else { None })
        })
    }

    /// Gives up on a pattern that is too large to compile.
    #[cold]
    fn ask_engine(&self, text: &[u8], slots: &mut Slots) -> Result<bool, GaveUp> {
        let config = meta::Config::new().utf8_empty(false).dfa(false);
        let compile = || meta::Builder::new().configure(config).syntax(syntax()).build(&self.source).ok();
        let engine = self.engine.get_or_init(compile).as_ref().ok_or(GaveUp)?;
        slots.fill(None);
        Ok(engine.search_slots(&Input::new(text), slots).is_some())
    }
}
