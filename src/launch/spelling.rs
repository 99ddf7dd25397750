//! Canonical settings in the words of each launcher, from `rules/tables/spelling.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::dialect::{Dialect, Frontend, NimGeneration, Platform};
use super::nim::{self, Route};
use super::word::{is_identifier, shell_word};
use super::{Edit, chart, flags, units};
use crate::settings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    several: Vec<String>,
    torchrun: Vec<String>,
    variable_prefixes: Vec<String>,
    pub trusted_images: Vec<String>,
    secrets: BTreeMap<String, String>,
    pub ray: BTreeMap<String, String>,
    verl: Verl,
    pub nim: Nim,
    platform: BTreeMap<String, PlatformSetting>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Verl {
    others: String,
    names: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nim {
    pub command: String,
    pub first_later_minor: u32,
    pub images: BTreeMap<String, String>,
    notes: NimNotes,
    pub variable: Vec<NimVariable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NimNotes {
    command: String,
    passthrough: String,
    unknown: String,
    none: String,
    confirm: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NimVariable {
    pub name: String,
    pub setting: String,
    generations: Vec<String>,
    #[serde(default)]
    switch: bool,
    #[serde(default)]
    per_image: bool,
    /// What some 1.x images read in its place.
    or: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PlatformSetting {
    names: BTreeMap<String, String>,
    notes: BTreeMap<String, String>,
}

pub fn table() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        toml::from_str(include_str!("../../rules/tables/spelling.toml"))
            .expect("the built-in table of spellings is tested to load")
    });
    &TABLE
}

impl NimVariable {
    pub fn is_read_by(&self, generation: NimGeneration) -> bool {
        self.generations.iter().any(|name| name == generation.as_str())
    }

    /// The setting's value, from the variable's.
    pub fn read(&self, value: &str) -> String {
        let is_on = value == "1" || value.eq_ignore_ascii_case("true");
        if self.switch { is_on.to_string() } else { value.to_owned() }
    }

    pub fn write(&self, value: &str) -> String {
        if self.switch { u8::from(value == "true").to_string() } else { value.to_owned() }
    }
}

/// What takes a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Engine,
    Variable,
    Platform,
    Ray,
    Torchrun,
    Hydra,
    /// An argument in the user's own code, such as a DataLoader's `num_workers`.
    Keyword,
}

pub fn kind(name: &str) -> Kind {
    let table = table();
    if table.platform.contains_key(name) || name.starts_with("resources.") {
        Kind::Platform
    } else if table.ray.contains_key(name) {
        Kind::Ray
    } else if table.torchrun.iter().any(|flag| flag == name) {
        Kind::Torchrun
    } else if name.starts_with('-') {
        Kind::Engine
    } else if name.contains('.') {
        Kind::Hydra
    } else if name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.ends_with("_proxy") {
        Kind::Keyword
    } else {
        Kind::Variable
    }
}

pub fn takes_several(flag: &str) -> bool {
    table().several.iter().any(|several| several == flag)
}

pub fn is_stack_variable(name: &str) -> bool {
    table().variable_prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// The variable that is referred to in place of a secret setting's value.
pub fn secret_variable(name: &str) -> String {
    if let Some(variable) = table().secrets.get(name) {
        return variable.clone();
    }
    if kind(name) == Kind::Variable && is_identifier(name) {
        return name.to_owned();
    }
    let name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()
}

/// The one word that sets a switch, if the setting is one.
pub fn switch_flag(name: &str, value: &str) -> Option<String> {
    let takes_value = || settings::is_vllm_setting(name) && !settings::is_switch(name);
    match (flags::truth(value)?, name.strip_prefix("--")?) {
        _ if takes_value() => None,
        ("true", _) => Some(name.to_owned()),
        (_, bare) => Some(format!("--no-{bare}")),
    }
}

pub fn keyword(flag: &str) -> String {
    flag.trim_start_matches('-').replace('-', "_")
}

/// The override for one of vLLM's flags, with the `+` that a key outside verl's config needs.
pub fn in_verl(flag: &str) -> String {
    let Verl { others, names } = &table().verl;
    names.get(flag).cloned().unwrap_or_else(|| format!("+{others}{}", keyword(flag)))
}

pub fn from_verl(spelled: &str) -> Option<String> {
    let Verl { others, names } = &table().verl;
    let listed = names.iter().find(|(_, name)| *name == spelled).map(|(flag, _)| flag.clone());
    listed.or_else(|| spelled.strip_prefix(others).map(settings::from_keyword))
}

pub fn on_platform(setting: &str, platform: Platform) -> &str {
    let named = table().platform.get(setting).and_then(|known| known.names.get(platform.as_str()));
    named.map_or(setting, String::as_str)
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spelling {
    pub changes: Vec<Spelled>,
    /// What the user must know to make the changes.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spelled {
    pub setting: String,
    pub spelled: String,
    /// In the launcher's unit; `None` removes it.
    pub to: Option<String>,
}

/// Puts edits in the words of a launcher.
pub fn spell(edits: &[Edit], dialect: Dialect) -> Spelling {
    let mut spelling = Spelling::default();
    for edit in edits {
        let (name, to) = (edit.setting.as_str(), edit.to.clone());
        let (spelled, to) = match (kind(name), dialect.frontend) {
            _ if let Some(key) = dialect.chart.and_then(|chart| chart.key(name)) => {
                (key, to.map(|to| units::value_on(dialect.platform, name, &to)))
            }
            (Kind::Engine, Frontend::Python) => (keyword(name), to),
            (Kind::Engine, Frontend::Verl) => (in_verl(name), to),
            (Kind::Engine, Frontend::Nim(generation)) => match nim::route(name, generation) {
                Route::Variable(variable) => (variable.name.clone(), to.map(|to| variable.write(&to))),
                _ => (name.to_owned(), to),
            },
            (Kind::Ray, Frontend::Python) => (table().ray[name].clone(), to),
            (Kind::Platform, _) => spell_for_platform(edit, dialect.platform, &mut spelling),
            _ => (name.to_owned(), to),
        };
        spelling.changes.push(Spelled { setting: name.to_owned(), spelled, to });
    }
    if let Frontend::Nim(generation) = dialect.frontend {
        spelling.notes.extend(nim_notes(edits, generation));
    }
    spelling
}

fn spell_for_platform(edit: &Edit, platform: Platform, spelling: &mut Spelling) -> (String, Option<String>) {
    let name = edit.setting.as_str();
    let spelled = on_platform(name, platform).to_owned();
    let Some(to) = &edit.to else {
        return (spelled, None);
    };
    let notes = table().platform.get(name).map(|known| &known.notes);
    spelling.notes.extend(notes.and_then(|notes| notes.get(platform.as_str())).cloned());
    if (name, platform) == ("--shm-size", Platform::Kubernetes) {
        let medium = "emptyDir.medium".to_owned();
        spelling.changes.push(Spelled { setting: medium.clone(), spelled: medium, to: Some("Memory".to_owned()) });
    }
    let unit_of = if name.starts_with("resources.") { Platform::Kubernetes } else { platform };
    let to = units::value_on(unit_of, name, to);
    let to = if spelled == "--gres" { format!("gpu:{to}") } else { to };
    (spelled, Some(to))
}

fn nim_notes(edits: &[Edit], generation: NimGeneration) -> Vec<String> {
    let Nim { command, notes, .. } = &table().nim;
    let (mut found, mut names, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    for edit in edits.iter().filter(|edit| kind(&edit.setting) == Kind::Engine) {
        let Some(to) = &edit.to else { continue };
        match nim::route(&edit.setting, generation) {
            Route::Variable(variable) => {
                let is_sure = generation != NimGeneration::Unknown || variable.is_read_by(NimGeneration::Early1);
                if generation != NimGeneration::V2 && (variable.per_image || !is_sure) {
                    found.push(notes.confirm.replace("{variable}", &variable.name));
                    found.extend(variable.or.clone());
                }
            }
            _ => {
                names.push(edit.setting.as_str());
                arguments.push(nim::as_arguments(&edit.setting, to));
            }
        }
    }
    if !names.is_empty() {
        let note = match generation {
            NimGeneration::Early1 => &notes.command,
            NimGeneration::Later1 => &notes.none,
            NimGeneration::V2 => &notes.passthrough,
            NimGeneration::Unknown => &notes.unknown,
        };
        let arguments = arguments.join(" ");
        let note = note.replace("{settings}", &names.join(" and "));
        let note = note.replace("{command}", &format!("{command} {arguments}"));
        found.push(note.replace("{assignment}", &format!("{}={}", nim::PASSTHROUGH, shell_word(&arguments))));
    }
    found
}

/// Whether a setting, so spelled, is a field of a manifest rather than a flag or a keyword.
pub fn is_field(setting: &str, spelled: &str) -> bool {
    let is_keyword = spelled != setting && spelled == on_platform(setting, Platform::Vertex);
    let is_platforms = kind(setting) == Kind::Platform || setting.starts_with("emptyDir.");
    (is_platforms && !spelled.starts_with('-') && !is_keyword) || chart::is_key(setting, spelled)
}
