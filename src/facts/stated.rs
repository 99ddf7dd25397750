//! The facts of one run, as its lines stated them.

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use crate::rules::{Groups, Keep, Knowledge, script::parse_number};

/// A dump of settings or a command is cut here, and any other fact much sooner.
const LONGEST_DUMP: usize = 64 << 10;
const LONGEST_FACT: usize = 2000;

#[derive(Clone, Debug)]
pub struct Statement {
    pub text: CompactString,
    pub times: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Stated {
    pub facts: FxHashMap<CompactString, Statement>,
    /// The latest dump of settings that each fact matched, oldest first; parsed only if needed.
    pub dumps: Vec<(usize, CompactString)>,
}

impl Stated {
    /// Facts that come from the user rather than from a line.
    pub fn of<'a>(facts: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> Self {
        let stated =
            |(name, text): (&str, Option<&str>)| Some((name.into(), Statement { text: text?.into(), times: 1 }));
        Self { facts: facts.into_iter().filter_map(stated).collect(), dumps: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.facts.is_empty() && self.dumps.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.facts.get(name).map(|statement| statement.text.as_str())
    }

    pub fn state(&mut self, knowledge: &Knowledge, index: usize, groups: &Groups) {
        groups.iter().for_each(|(name, text)| self.state_one(knowledge, index, name, text));
        knowledge.facts[index].set.iter().for_each(|(name, text)| self.state_one(knowledge, index, name, text));
    }

    fn state_one(&mut self, knowledge: &Knowledge, index: usize, name: &str, text: &str) {
        let longest = if name == "settings" || name == "command" { LONGEST_DUMP } else { LONGEST_FACT };
        let text = &text[..text.floor_char_boundary(longest)];
        if name == "settings" {
            self.dumps.retain(|(known, _)| *known != index);
            self.dumps.push((index, text.into()));
        } else if let Some(known) = self.facts.get_mut(name) {
            known.times += 1;
            if known.text != text
                && replaces(knowledge.prefer.get(name), knowledge.facts[index].keep, &known.text, text)
            {
                known.text = text.into();
            }
        } else {
            self.facts.insert(name.into(), Statement { text: text.into(), times: 1 });
        }
    }

    /// Takes the `wanted` facts of `other` that are missing here, or that are preferred.
    pub fn fill_from(&mut self, knowledge: &Knowledge, other: &Self, wanted: impl Fn(&str) -> bool) {
        for (name, statement) in other.facts.iter().filter(|(name, _)| wanted(name)) {
            let preferred = knowledge.prefer.get(name.as_str());
            if self.get(name).is_none_or(|own| replaces(preferred, Keep::First, own, &statement.text)) {
                self.facts.insert(name.clone(), statement.clone());
            }
        }
        if self.dumps.is_empty() && wanted("settings") {
            self.dumps.clone_from(&other.dumps);
        }
    }
}

fn replaces(preferred: Option<&Vec<String>>, keep: Keep, old: &str, new: &str) -> bool {
    if let Some(order) = preferred {
        let rank = |text: &str| order.iter().position(|value| value == text).unwrap_or(order.len());
        return rank(new) < rank(old);
    }
    let numbers = || parse_number(old).zip(parse_number(new));
    match keep {
        Keep::First => false,
        Keep::Max => numbers().is_none_or(|(old, new)| new > old),
        Keep::Min => numbers().is_none_or(|(old, new)| new < old),
        Keep::Last => true,
    }
}
