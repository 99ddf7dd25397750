//! The catalogue: loads, validates and matches the TOML rules.

mod cache;
pub mod examples;
mod file;
mod literals;
mod matcher;
pub mod reference;
pub mod script;
mod search;
mod syntax;
mod validate;

use std::{
    path::Path,
    sync::{Arc, LazyLock},
};

pub use file::*;
pub use literals::LiteralSet;
use matcher::Matcher;
pub use matcher::{Match, Matches, Owner, Watch};
use rustc_hash::FxHashMap;
pub use search::Groups;

/// The kinds of root cause, each with its meaning.
pub const KINDS: [(&str, &str); 20] = [
    ("gpu-memory", "an allocation on the GPU failed"),
    ("kv-cache", "the KV cache is too small for the context, or no memory is left for it"),
    ("gpu-busy", "another process, or an earlier engine in this one, holds the GPU or its memory"),
    ("host-memory", "CPU RAM ran out"),
    ("shared-memory", "`/dev/shm` or Ray's object store is too small"),
    ("disk", "a file system is full or over quota"),
    ("gpu-access", "no usable GPU is visible"),
    ("gpu-unsupported", "the GPU's generation lacks the dtype, quantization, backend or kernel"),
    ("gpu-fault", "the hardware failed"),
    ("kernel-crash", "native code faulted, or failed to compile or to be captured"),
    ("install", "a package, library, compiler or header is missing or mismatched"),
    ("argument", "a setting, or a combination of them, is unknown, invalid or unsupported"),
    ("parallelism", "a parallel size does not fit the model or the GPUs, or resources cannot be placed"),
    ("communication", "processes cannot reach each other, or one timed out on another"),
    ("model-access", "the model cannot be fetched or found"),
    ("model-format", "the model cannot be read"),
    ("nim-profile", "NIM has no profile for this hardware, or the chosen one does not fit it"),
    ("request", "a request was refused"),
    ("process", "the process's surroundings: ports, permissions, limits, probes, signals"),
    ("other", "none of these, such as a bug in the code"),
];

/// The rules by which logs are diagnosed. Cheap to clone, and shared between threads.
#[derive(Clone, Debug)]
pub struct Catalogue(pub(crate) Arc<Knowledge>);

impl Catalogue {
    /// The rules that ship with vdiag.
    #[must_use]
    pub fn builtin() -> Self {
        static BUILT_IN: LazyLock<Catalogue> = LazyLock::new(|| Catalogue(Arc::new(Knowledge::new(builtin_files()))));
        BUILT_IN.clone()
    }

    /// The built-in rules and those under `folders`, which replace any with the same id.
    ///
    /// # Errors
    /// Names the file, line and reason when a rule file is unreadable or invalid.
    pub fn with_folders(folders: &[impl AsRef<Path>]) -> Result<Self, RuleError> {
        if folders.is_empty() { Ok(Self::builtin()) } else { Self::load(builtin_files(), folders) }
    }

    pub(crate) fn only_folders(folders: &[impl AsRef<Path>]) -> Result<Self, RuleError> {
        Self::load(Vec::new(), folders)
    }

    fn load(mut files: Vec<RuleFile>, folders: &[impl AsRef<Path>]) -> Result<Self, RuleError> {
        // The built-in files are validated by the tests, not on every run.
        let trusted = files.len();
        for folder in folders {
            let added = read_folder(folder.as_ref())?;
            validate::unique_ids(&added)?;
            files.extend(added);
        }
        validate::files(&files, trusted)?;
        Ok(Self(Arc::new(Knowledge::new(files))))
    }
}

fn builtin_files() -> Vec<RuleFile> {
    postcard::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/rules.bin")))
        .expect("the build script packs the rules with these same types")
}

#[derive(Debug)]
pub(crate) struct Knowledge {
    pub rules: Vec<Rule>,
    /// The rules that have no pattern, best first.
    by_priority: Vec<(Trigger, usize)>,
    pub remedies: FxHashMap<String, Fix>,
    pub facts: Vec<Fact>,
    pub values: FxHashMap<String, Texts>,
    pub markers: Vec<Marker>,
    pub phases: Vec<Phase>,
    pub counters: Vec<Counter>,
    pub prefer: FxHashMap<String, Vec<String>>,
    pub lasting: Vec<String>,
    pub matcher: Matcher,
}

impl Knowledge {
    fn new(files: Vec<RuleFile>) -> Self {
        let mut rules: Vec<Rule> = Vec::new();
        let mut index_of = FxHashMap::default();
        let (mut remedies, mut values, mut prefer) = (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        let (mut facts, mut markers, mut phases, mut counters) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut lasting = Vec::new();
        for file in files {
            for rule in file.rules {
                match *index_of.entry(rule.id.clone()).or_insert(rules.len()) {
                    new if new == rules.len() => rules.push(rule),
                    replaced => rules[replaced] = rule,
                }
            }
            remedies.extend(file.remedies.into_iter().filter_map(|remedy| Some((remedy.id.clone()?, remedy))));
            values.extend(file.values.into_iter().map(|value| (value.name, value.is)));
            counters.extend(file.counters);
            prefer.extend(file.prefer);
            lasting.extend(file.lasting);
            facts.extend(file.facts);
            markers.extend(file.markers);
            phases.extend(file.phases);
        }

        let of_rules = rules.iter().enumerate().flat_map(|(index, rule)| {
            let shared = rule.like.iter().filter_map(|id| index_of.get(id)).flat_map(|&like| &rules[like].patterns);
            let watch = if rule.routine { Watch::Routine } else { Watch::Always };
            rule.patterns.iter().chain(shared).map(move |pattern| (pattern, Owner::Rule(index), watch))
        });
        let of_facts = facts.iter().enumerate().flat_map(|(index, fact)| {
            fact.patterns.iter().map(move |pattern| (pattern, Owner::Fact(index), Watch::Always))
        });
        let of_markers = markers.iter().enumerate().flat_map(|(index, marker)| {
            let watch = match marker.means {
                Meaning::Serving | Meaning::Alive | Meaning::Healthy => Watch::Serving,
                Meaning::Prose => Watch::Prose,
                _ => Watch::Always,
            };
            marker.patterns.iter().map(move |pattern| (pattern, Owner::Marker(index), watch))
        });
        let matcher = Matcher::new(of_rules.chain(of_facts).chain(of_markers), crate::parse::TRIGGERS);
        let mut by_priority: Vec<_> = rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| rule.on != Trigger::Line)
            .map(|(index, rule)| (rule.on, index))
            .collect();
        by_priority.sort_by_key(|&(_, index)| (std::cmp::Reverse(rules[index].priority), rules[index].role));
        Self { rules, by_priority, remedies, facts, values, markers, phases, counters, prefer, lasting, matcher }
    }

    /// How often each counter's text is in `text`.
    pub fn count(&self, text: &[u8]) -> impl Iterator<Item = u64> {
        self.counters.iter().map(move |counter| crate::simd::count(text, counter.text.as_bytes()))
    }

    pub fn rule(&self, id: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.id == id)
    }

    pub fn rules_on(&self, trigger: Trigger) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.on == trigger)
    }

    pub fn best_first(&self, trigger: Trigger) -> impl Iterator<Item = &Rule> {
        self.by_priority.iter().filter(move |(on, _)| *on == trigger).map(|&(_, index)| &self.rules[index])
    }

    /// Work in this phase is requests, where otherwise it is steps.
    pub fn serves_requests(&self, phase: usize) -> bool {
        self.phases.iter().any(|other| other.one_request && other.name == self.phases[phase].name)
    }

    pub fn phase(&self, name: &str) -> Option<usize> {
        self.phases.iter().position(|phase| phase.name == name)
    }
}

impl Rule {
    /// Whether the two have all their patterns from the same rules, and so the same hits in any log.
    pub fn matches_just_as(&self, other: &Self) -> bool {
        fn lenders(rule: &Rule) -> Option<&[String]> {
            match (
                rule.patterns.is_empty(),
                rule.like.is_empty(),
                rule.covers_traceback || rule.routine || rule.per.is_some(),
            ) {
                (true, false, false) => Some(&rule.like),
                (false, true, false) => Some(std::slice::from_ref(&rule.id)),
                _ => None,
            }
        }
        lenders(self).is_some_and(|own| lenders(other) == Some(own))
    }

    /// Whether one of `names` is this rule's id or kind.
    pub fn is_among(&self, names: &[impl AsRef<str>]) -> bool {
        names.iter().map(AsRef::as_ref).any(|name| name == self.id || name == self.kind)
    }
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Harmless => "harmless",
            Self::Cause => "cause",
            Self::Degraded => "degraded",
            Self::Wait => "wait",
            Self::Warning => "warning",
            Self::Symptom => "symptom",
            Self::Wrapper => "wrapper",
            Self::Inconclusive => "inconclusive",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Cause | Self::Symptom | Self::Wrapper)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_busy_server_prints_all_day_is_skipped() {
        let catalogue = Catalogue::builtin();
        let from_hit = |line: &'static str| &line[catalogue.0.matcher.cursor(line.as_bytes()).next_from(0, 0)..];
        let hits: Vec<_> = include_str!("routine.txt").lines().map(from_hit).filter(|hit| !hit.is_empty()).collect();
        assert_eq!(hits, [""; 0]);
    }
}
