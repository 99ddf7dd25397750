//! Says which rules, facts and markers a line matches.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Literal, Pattern,
    literals::LiteralSet,
    search::{Groups, Search},
};

/// What a pattern belongs to, by its index in the catalogue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Rule(usize),
    Fact(usize),
    Marker(usize),
}

#[derive(Clone, Debug)]
pub struct Match {
    pub owner: Owner,
    pub length: usize,
    pub groups: Groups,
}

#[derive(Debug)]
struct Entry {
    pattern: Arc<Pattern>,
    owners: SmallVec<[Owner; 1]>,
    /// For a pattern that matches just its literals, the shortest one's.
    literal_length: Option<usize>,
    /// Compiled at first use: a run needs a handful of the catalogue's patterns.
    search: OnceLock<Option<Box<Search>>>,
}

#[derive(Debug)]
pub struct Matcher {
    entries: Vec<Entry>,
    literals: LiteralSet,
    /// For each literal but the triggers, which come last, the entry that requires it.
    required_by: Vec<usize>,
}

impl Entry {
    fn find(&self, text: &str) -> Option<(usize, Groups)> {
        if let Some(length) = self.literal_length {
            return Some((length, Groups::new()));
        }
        self.search.get_or_init(|| Search::new(&self.pattern.source).map(Box::new)).as_ref()?.find(text.as_bytes())
    }
}

impl Matcher {
    /// A line with one of `triggers` is found by `literals()` too, though it matches nothing.
    pub fn new<'a>(patterns: impl Iterator<Item = (&'a Arc<Pattern>, Owner)>, triggers: &[&'a str]) -> Self {
        let mut entries: Vec<Entry> = Vec::new();
        let mut entry_of = FxHashMap::default();
        let (mut literals, mut required_by) = (Vec::new(), Vec::new());
        for (pattern, owner) in patterns {
            let index = *entry_of.entry(pattern.source.as_str()).or_insert(entries.len());
            if index == entries.len() {
                literals.extend(pattern.literals());
                let lengths = literals[required_by.len()..].iter().map(|literal| literal.text.len());
                let (literal_length, search) = (lengths.min().filter(|_| pattern.is_literal), OnceLock::new());
                entries.push(Entry { pattern: Arc::clone(pattern), owners: SmallVec::new(), literal_length, search });
                required_by.resize(literals.len(), index);
            }
            entries[index].owners.push(owner);
        }
        literals.extend(triggers.iter().map(|trigger| Literal { text: trigger.as_bytes(), piece_start: 0 }));
        Self { entries, literals: LiteralSet::new(&literals), required_by }
    }

    pub fn literals(&self) -> &LiteralSet {
        &self.literals
    }

    /// The matches in `text` of the owners that are `wanted`, in catalogue order.
    pub fn matches(&self, text: &str, wanted: impl Fn(Owner) -> bool) -> Vec<Match> {
        let mut candidates = SmallVec::<[usize; 16]>::new();
        self.literals.each_in(text.as_bytes(), |literal| {
            if let Some(&entry) = self.required_by.get(literal).filter(|entry| !candidates.contains(entry)) {
                candidates.push(entry);
            }
        });
        candidates.sort_unstable();
        let mut matches = Vec::new();
        for entry in candidates.into_iter().map(|index| &self.entries[index]) {
            let mut owners = entry.owners.iter().copied().filter(|&owner| wanted(owner)).peekable();
            if let Some((length, mut groups)) = owners.peek().and_then(|_| entry.find(text)) {
                while let Some(owner) = owners.next() {
                    let groups = if owners.peek().is_some() { groups.clone() } else { std::mem::take(&mut groups) };
                    matches.push(Match { owner, length, groups });
                }
            }
        }
        matches
    }
}
