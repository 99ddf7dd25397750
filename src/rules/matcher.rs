//! Says which rules, facts and markers a line matches.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Literal, Pattern,
    literals::{Cursor, LiteralSet, Occasions},
    search::{Groups, Search},
};

/// What a pattern belongs to, by its index in the catalogue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Rule(usize),
    Fact(usize),
    Marker(usize),
}

/// When a pattern is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Watch {
    Always,
    /// The `serving`, `alive` and `healthy` markers, which most lines of a long log match: only after trouble.
    Serving,
    /// The `prose` markers, which are short: only in a text that is not plainly a log.
    Prose,
    /// The `routine` rules: only in a line that is an error or matches another rule.
    Routine,
}

impl Watch {
    pub fn occasion_if(self, holds: bool) -> Occasions {
        Occasions::from(holds) << self as u8
    }
}

#[derive(Clone, Debug)]
pub struct Match {
    pub owner: Owner,
    pub length: usize,
    pub groups: Groups,
}

pub type Matches = SmallVec<[Match; 4]>;

#[derive(Debug)]
struct Entry {
    pattern: Arc<Pattern>,
    watch: Watch,
    owners: SmallVec<[Owner; 1]>,
    /// For a pattern that matches just its literals, the shortest one's.
    literal_length: Option<u32>,
    /// Compiled at first use: a run needs a handful of the catalogue's patterns.
    search: OnceLock<Option<Box<Search>>>,
}

#[derive(Debug)]
pub struct Matcher {
    entries: Vec<Entry>,
    literals: LiteralSet,
    triggers: usize,
    /// For each literal after the triggers, the entry that requires it.
    required_by: Vec<u32>,
}

/// A text, and the patterns whose literals it holds.
pub struct Candidates<'a> {
    text: &'a str,
    all: &'a [Entry],
    /// Sorted.
    entries: SmallVec<[u32; 16]>,
}

impl Entry {
    fn find(&self, text: &str) -> Option<(usize, Groups)> {
        if let Some(length) = self.literal_length {
            return Some((length as usize, Groups::new()));
        }
        self.search.get_or_init(|| Search::new(&self.pattern.source).map(Box::new)).as_ref()?.find(text.as_bytes())
    }
}

impl Matcher {
    /// The cursor stops at a line with one of `triggers` too, though it matches nothing.
    pub fn new<'a>(patterns: impl Iterator<Item = (&'a Arc<Pattern>, Owner, Watch)>, triggers: &[&'a str]) -> Self {
        let mut entries: Vec<Entry> = Vec::new();
        let mut entry_of = FxHashMap::default();
        let mut literals: Vec<_> =
            triggers.iter().map(|trigger| (Literal { text: trigger.as_bytes(), piece_start: 0 }, None)).collect();
        let mut required_by = Vec::new();
        for (pattern, owner, watch) in patterns {
            let index = *entry_of.entry((pattern.source.as_str(), watch)).or_insert(entries.len());
            if index == entries.len() {
                let (before, occasions) = (literals.len(), (watch != Watch::Always).then(|| watch.occasion_if(true)));
                literals.extend(pattern.literals().map(|literal| (literal, occasions)));
                let lengths = literals[before..].iter().map(|(literal, _)| literal.text.len() as u32);
                entries.push(Entry {
                    pattern: Arc::clone(pattern),
                    watch,
                    owners: SmallVec::new(),
                    literal_length: lengths.min().filter(|_| pattern.is_literal),
                    search: OnceLock::new(),
                });
                required_by.resize(literals.len() - triggers.len(), index as u32);
            }
            entries[index].owners.push(owner);
        }
        Self { entries, literals: LiteralSet::new(&literals), triggers: triggers.len(), required_by }
    }

    pub fn cursor<'a>(&'a self, text: &'a [u8]) -> Cursor<'a> {
        self.literals.cursor(text)
    }

    pub fn candidates<'a>(&'a self, text: &'a str) -> Candidates<'a> {
        let mut entries = SmallVec::new();
        self.literals.each_in(text.as_bytes(), |literal| {
            let entry = literal.checked_sub(self.triggers).map(|index| self.required_by[index]);
            if let Some(entry) = entry.filter(|entry| !entries.contains(entry)) {
                entries.push(entry);
            }
        });
        entries.sort_unstable();
        Candidates { text, all: &self.entries, entries }
    }
}

impl Candidates<'_> {
    /// Adds the matches of the owners that are `wanted`, in catalogue order.
    pub fn add_matches(&self, watch: Watch, wanted: impl Fn(Owner) -> bool, matches: &mut Matches) {
        for entry in self.entries.iter().map(|&index| &self.all[index as usize]).filter(|entry| entry.watch == watch) {
            let mut owners = entry.owners.iter().copied().filter(|&owner| wanted(owner)).peekable();
            if let Some((length, mut groups)) = owners.peek().and_then(|_| entry.find(self.text)) {
                while let Some(owner) = owners.next() {
                    let groups = if owners.peek().is_some() { groups.clone() } else { std::mem::take(&mut groups) };
                    matches.push(Match { owner, length, groups });
                }
            }
        }
    }
}
