//! The words and patterns of `rules/tables/lines.toml` and `prose.toml`, which describe each field.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{LazyLock, OnceLock},
};

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LineWords {
    pub voice: Vec<String>,
    pub function_words: Vec<String>,
    pub code_words: Vec<String>,
    pub programs: Vec<String>,
    pub shell_words: Vec<String>,
    pub engine_starts: Vec<String>,
    pub inline_commands: Vec<String>,
    pub traceback_openings: Vec<String>,
    pub exception_endings: Vec<String>,
    pub prompt_labels: Vec<String>,
    pub speaker_labels: Vec<String>,
    pub prompt_signs: Vec<String>,
}

pub static LINE_WORDS: LazyLock<LineWords> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../rules/tables/lines.toml")).expect("the built-in vocabulary is tested to load")
});

pub fn is_among(list: &[String], word: &str) -> bool {
    list.iter().any(|known| known == word)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub asks_for_help: Vec<String>,
    pub conjunctions: Vec<String>,
    pub conditions: Vec<String>,
    pub subjects: Vec<String>,
    pub negations: Vec<String>,
    pub boundaries: Vec<String>,
    pub possibilities: Vec<String>,
    pub auxiliaries: Vec<String>,
    pub paste_damage: Vec<String>,
    pub instruction: Phrase,
    pub over: Phrase,
    runs_out: Vec<String>,
    pub synonyms: Vec<(String, Phrase)>,
    pub facts: Vec<Phrase>,
    parts: BTreeMap<String, String>,
    #[serde(rename = "symptom")]
    pub symptoms: Vec<Symptom>,
    pub cues: BTreeMap<CodeStatus, Phrase>,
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
    pub patterns: Vec<Phrase>,
    #[serde(default)]
    pub loosely: Vec<Phrase>,
}

/// What the prose above a piece of code says of it. Of two cues in one sentence, the later here wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CodeStatus {
    #[default]
    Failed,
    Advised,
    Worked,
}

pub static WORDS: LazyLock<Words> = LazyLock::new(|| {
    let text = include_str!("../../../rules/tables/prose.toml");
    let mut words: Words = toml::from_str(text).expect("the built-in vocabulary is tested to load");
    for symptom in &mut words.symptoms {
        let ways = symptom.runs_out.iter().flat_map(|it| words.runs_out.iter().map(|way| way.replace("{it}", it)));
        symptom.patterns.splice(..0, ways.map(|way| Phrase(way, OnceLock::new())));
    }
    words
});

/// A pattern, compiled at its first use.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct Phrase(String, #[serde(skip)] OnceLock<Regex>);

impl Deref for Phrase {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.1.get_or_init(|| compile(&self.0))
    }
}

fn compile(pattern: &str) -> Regex {
    let whole =
        WORDS.parts.iter().fold(pattern.to_owned(), |whole, (name, part)| whole.replace(&format!("{{{name}}}"), part));
    // ASCII classes compile many times faster. The negated ones must still match any character.
    let whole = whole.replace(r"\S", r"(?u:[^ ])").replace(r"\W", r"(?u:[^0-9A-Za-z_])").replace("[x×]", "(?u:[xX×])");
    RegexBuilder::new(&whole).unicode(false).build().expect("the built-in vocabulary is tested to compile")
}
