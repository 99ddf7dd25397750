//! What the readers make of a launch: its settings, how to edit each, and where new ones go.

use super::chart::Chart;
use super::dialect::{Frontend, Platform};
use super::excerpt::{Excerpt, Splice};
use super::shell::{Value, Variables};
use super::spelling::{self, Kind};
use super::word::Word;
use super::{FlawKind, Language, nim};
use crate::safe;

/// Scripts in scripts, and wrappers around wrappers, are followed this deep.
const DEEPEST: usize = 8;
/// No launch has more settings or commands than this, or more words in one list.
const MOST: usize = 1024;

type Setter<'a> = Box<dyn Fn(&str) -> Option<Vec<Splice>> + 'a>;
/// Adds a setting, by its canonical name and value, if it belongs here.
type Adder<'a> = Box<dyn Fn(&str, &str) -> Option<Vec<Splice>> + 'a>;

pub struct Entry<'a> {
    pub name: String,
    pub spelled: String,
    pub value: Option<String>,
    /// The value as the program receives it, which a bare switch lacks.
    pub argument: Option<String>,
    /// It stands among the arguments of vLLM itself.
    pub is_argument: bool,
    pub at: usize,
    pub group: usize,
    pub set: Option<Setter<'a>>,
    pub remove: Option<Splice>,
}

impl<'a> Entry<'a> {
    pub fn set_by(&mut self, set: impl Fn(&str) -> Option<Vec<Splice>> + 'a) -> &mut Self {
        self.set = Some(Box::new(set));
        self
    }

    pub fn as_argument(&mut self) -> &mut Self {
        self.is_argument = true;
        self
    }

    pub fn removed_by(&mut self, remove: Option<Splice>) -> &mut Self {
        self.remove = remove;
        self
    }
}

/// A script, a container, a command or a call. Its settings hold for the groups inside it.
#[derive(Default)]
pub struct Group {
    pub parent: Option<usize>,
    pub at: usize,
    pub frontend: Option<Frontend>,
    pub platform: Option<Platform>,
    pub image: Option<String>,
    /// What a log may call it: its service, container or workload.
    pub names: Vec<String>,
    /// For a shell command: where a variable for it alone goes.
    pub first_word: Option<Word>,
    pub is_engine: bool,
    /// It takes arguments that cannot be seen: `"$@"`, `**kwargs`, a config file.
    pub is_partial: bool,
    /// Another program takes its arguments first, and has flags of its own.
    pub is_wrapped: bool,
    /// Variables from outside do not reach it.
    pub is_isolated: bool,
    /// Of the groups that are no engine, the launch is about the heaviest.
    pub weight: u32,
    pub chart: Option<Chart>,
    /// What its environment gives to a script that it runs.
    pub variables: Variables,
    /// The container's ports that are opened to others, each with its place.
    pub published: Vec<(u32, usize)>,
    /// The GPUs of all the pods that run its engine together.
    pub group_gpus: Option<u32>,
}

pub struct Document<'a> {
    pub text: &'a str,
    pub language: Language,
    pub entries: Vec<Entry<'a>>,
    pub groups: Vec<Group>,
    pub slots: Vec<(usize, Adder<'a>)>,
    /// Make a paste run as it was meant to.
    pub repairs: Vec<Splice>,
    /// Each with its place, subject and group.
    pub flaws: Vec<(FlawKind, usize, String, usize)>,
    /// Where the values of secret settings are written.
    pub secrets: Vec<safe::Secret>,
    /// Those that come from a variable, and so are written elsewhere.
    pub secret_values: Vec<String>,
    pub pinned_version: Option<String>,
    /// The flags in NIM's variable for them, until the container's reader takes them.
    pub passthrough: Option<Excerpt>,
    /// The last command of the script itself that is read here, without its wrappers.
    pub command: Vec<Word>,
    /// False for a description of what already runs.
    pub is_editable: bool,
    pub is_too_large: bool,
    current: usize,
    depth: usize,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str, language: Language) -> Self {
        Self {
            text,
            language,
            entries: Vec::new(),
            groups: vec![Group::default()],
            slots: Vec::new(),
            repairs: Vec::new(),
            flaws: Vec::new(),
            secrets: Vec::new(),
            secret_values: Vec::new(),
            pinned_version: None,
            passthrough: None,
            command: Vec::new(),
            is_editable: true,
            is_too_large: false,
            current: 0,
            depth: 0,
        }
    }

    pub fn group(&mut self) -> &mut Group {
        &mut self.groups[self.current]
    }

    pub fn within(&mut self, at: usize, read: impl FnOnce(&mut Self)) {
        let parent = self.current;
        self.groups.push(Group { parent: Some(parent), at, ..Group::default() });
        self.current = self.groups.len() - 1;
        self.nested(read);
        self.current = parent;
    }

    /// The same, inside the container that is likeliest to run it.
    pub fn within_container(&mut self, at: usize, read: impl FnOnce(&mut Self)) {
        let containers = (0..self.groups.len()).filter(|&group| self.groups[group].is_isolated);
        let container = containers.max_by_key(|&group| self.groups[group].weight);
        let outer = std::mem::replace(&mut self.current, container.unwrap_or_default());
        self.within(at, read);
        self.current = outer;
    }

    /// Whether reading may go on to a list of this length. Once it may not, nothing that was read counts.
    pub fn admits(&mut self, length: usize) -> bool {
        self.is_too_large |= length.max(self.entries.len()) > MOST;
        !self.is_too_large
    }

    pub fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth < DEEPEST && self.admits(self.groups.len()) {
            self.depth += 1;
            read(self);
            self.depth -= 1;
        }
    }

    pub fn entry(&mut self, name: &str, spelled: &str, value: Option<String>, at: usize) -> &mut Entry<'a> {
        let index = self.entries.len();
        self.entries.push(Entry {
            name: name.to_owned(),
            spelled: spelled.to_owned(),
            argument: value.clone(),
            is_argument: false,
            value,
            at,
            group: self.current,
            set: None,
            remove: None,
        });
        &mut self.entries[index]
    }

    pub fn slot(&mut self, add: impl Fn(&str, &str) -> Option<Vec<Splice>> + 'a) {
        self.slots.push((self.current, Box::new(add)));
    }

    /// A place for new settings of one kind.
    pub fn slot_for(&mut self, kind: Kind, add: impl Fn(&str, &str) -> Option<Splice> + 'a) {
        self.slot(move |name, value| {
            (spelling::kind(name) == kind).then(|| add(name, value))?.map(|splice| vec![splice])
        });
    }

    /// An environment variable whose value is `word` from a byte on.
    pub fn variable(&mut self, name: &str, word: &Word, from: usize, remove: Option<Splice>) {
        self.hide(name, word, from);
        if name == nim::PASSTHROUGH {
            self.passthrough = Some(word.inner.slice(from..word.text().len()));
        }
        self.group().variables.insert(name.to_owned(), Value::of(word, from));
        let value = word.clone();
        self.entry(name, name, word.value_from(from), word.span.start)
            .set_by(move |to| Some(vec![value.set_from(from, to)]))
            .removed_by(remove);
    }

    /// Notes `word` from a byte on as a secret, if its name and its value make it one.
    pub fn hide(&mut self, name: &str, word: &Word, from: usize) {
        let Some(value) = word.value_from(from) else { return };
        let span = word.inner.span(from..word.text().len());
        let is_literal = word.literal || self.text.get(span.clone()).is_some_and(|written| !written.contains('$'));
        // A secret that a log has masked, or that a fix leaves blank, needs a reference all the same.
        let is_absent = value == safe::MASK || (value.starts_with('<') && value.ends_with('>'));
        let is_secret = safe::is_secret(name, &value) || (is_absent && safe::is_secret_name(name));
        if is_secret && is_literal && !value.starts_with("Bearer ") {
            self.secrets.push(safe::Secret::new(span, name));
        } else if is_secret {
            self.secret_values.push(value);
        }
    }

    pub fn flaw(&mut self, kind: FlawKind, at: usize, subject: &str) {
        self.flaws.push((kind, at, subject.to_owned(), self.current));
    }

    /// A group and those around it, innermost first.
    pub fn ancestry(&self, group: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(group), |&group| self.groups[group].parent)
    }

    pub fn inherited<T>(&self, group: usize, get: impl Fn(&Group) -> Option<T>) -> Option<T> {
        self.ancestry(group).find_map(|group| get(&self.groups[group]))
    }

    pub fn is_in_container(&self) -> bool {
        self.inherited(self.current, |group| group.is_isolated.then_some(())).is_some()
    }

    pub fn is_in_nim(&self) -> bool {
        let is_nim = |group: &Group| matches!(group.frontend, Some(Frontend::Nim(_))).then_some(());
        self.inherited(self.current, is_nim).is_some()
    }

    pub fn own_entries(&self) -> impl DoubleEndedIterator<Item = &Entry<'a>> {
        self.entries.iter().filter(|entry| entry.group == self.current)
    }

    pub fn engines(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        (0..self.groups.len()).filter(|&group| self.groups[group].is_engine)
    }

    /// The group that the launch is about. Of several engines the last is the likeliest to fail.
    pub fn focus(&self) -> usize {
        let weight = |&group: &usize| -> u32 { self.ancestry(group).map(|group| self.groups[group].weight).sum() };
        let heaviest = || (0..self.groups.len()).max_by_key(weight);
        self.engines().next_back().or_else(heaviest).unwrap_or_default()
    }

    /// The entries that hold for a group. A later one overrides an earlier one of its name.
    pub fn in_force(&self, group: usize) -> Vec<&Entry<'a>> {
        let ancestry: Vec<usize> = self.ancestry(group).collect();
        let isolated = ancestry.iter().position(|&group| self.groups[group].is_isolated);
        let holds = |entry: &&Entry| {
            let Some(level) = ancestry.iter().position(|&group| group == entry.group) else {
                return false;
            };
            let is_cut_off = isolated.is_some_and(|isolated| level > isolated);
            let runs_in_order = matches!(self.language, Language::Shell | Language::Python);
            let comes_after = level > 0 && runs_in_order && entry.at > self.groups[ancestry[level - 1]].at;
            !((is_cut_off || comes_after) && spelling::kind(&entry.name) == Kind::Variable)
        };
        let mut entries: Vec<_> = self.entries.iter().filter(holds).collect();
        entries.sort_by_key(|entry| entry.group);
        entries
    }
}
