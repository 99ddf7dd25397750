//! `rules/tables/prose.toml`, with its patterns compiled.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub voice: Vec<String>,
    pub negations: Vec<String>,
    pub boundaries: Vec<String>,
    pub possibilities: Vec<String>,
    pub auxiliaries: Vec<String>,
    pub paste_damage: Vec<String>,
    instruction: String,
    over: String,
    runs_out: Vec<String>,
    synonyms: toml::Table,
    parts: BTreeMap<String, String>,
    symptom: Vec<Symptom>,
    cues: BTreeMap<Code, String>,
    facts: Facts,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Symptom {
    pub name: String,
    runs_out: Option<String>,
    #[serde(default)]
    pub checks: Vec<String>,
    #[serde(default)]
    pub covers: Vec<String>,
    #[serde(rename = "match")]
    patterns: Vec<String>,
    #[serde(default)]
    loosely: Vec<String>,
}

impl Symptom {
    /// How many of its compiled patterns, the last ones, are loose.
    pub fn loose_patterns(&self) -> usize {
        self.loosely.len()
    }
}

#[derive(Deserialize)]
struct Facts {
    #[serde(rename = "match")]
    patterns: Vec<String>,
}

/// What the prose above a piece of code says of it. Of two cues in one sentence, the later here wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Code {
    #[default]
    Failed,
    Advised,
    Worked,
}

/// Compiled apart from the words, since most logs have a sentence and few are threads.
pub struct Patterns {
    pub instruction: Regex,
    pub over: Regex,
    pub synonyms: Vec<(&'static str, Regex)>,
    pub symptoms: Vec<(&'static Symptom, Vec<Regex>)>,
    pub cues: Vec<(Code, Regex)>,
    pub facts: Vec<Regex>,
}

pub static WORDS: LazyLock<Words> = LazyLock::new(|| {
    toml::from_str(include_str!("../../rules/tables/prose.toml")).expect("the built-in vocabulary is tested to load")
});

pub static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let of_symptom = |symptom: &'static Symptom| {
        let runs_out = symptom.runs_out.iter().flat_map(|it| WORDS.runs_out.iter().map(|way| way.replace("{it}", it)));
        (
            symptom,
            runs_out
                .chain(symptom.patterns.iter().chain(&symptom.loosely).cloned())
                .map(|pattern| compile(&pattern))
                .collect(),
        )
    };
    let synonyms =
        WORDS.synonyms.iter().filter_map(|(word, pattern)| Some((word.as_str(), compile(pattern.as_str()?))));
    Patterns {
        instruction: compile(&WORDS.instruction),
        over: compile(&WORDS.over),
        synonyms: synonyms.collect(),
        symptoms: WORDS.symptom.iter().map(of_symptom).collect(),
        cues: WORDS.cues.iter().map(|(code, pattern)| (*code, compile(pattern))).collect(),
        facts: WORDS.facts.patterns.iter().map(|pattern| compile(pattern)).collect(),
    }
});

fn compile(pattern: &str) -> Regex {
    let whole =
        WORDS.parts.iter().fold(pattern.to_owned(), |whole, (name, part)| whole.replace(&format!("{{{name}}}"), part));
    // ASCII classes compile many times faster. The negated ones must still match any character.
    let whole = whole.replace(r"\S", r"(?u:[^ ])").replace(r"\W", r"(?u:[^0-9A-Za-z_])").replace("[x×]", "(?u:[xX×])");
    RegexBuilder::new(&whole).unicode(false).build().expect("the built-in vocabulary is tested to compile")
}
