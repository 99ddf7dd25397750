//! Works out which of a launch's engines wrote a log.

use itertools::Itertools;

use super::dialect::table;
use super::document::Document;
use super::model::Launch;
use super::syntax;

/// What a log says of the engine that wrote it.
pub struct Clues<'a> {
    /// The container that the log's prefix names; may be empty.
    pub container: &'a str,
    /// The file, container or pod that the log was read from.
    pub source: &'a str,
    /// A setting's value, by its canonical name, if the log shows it.
    pub setting: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Agreement {
    Differs,
    Unknown,
    Same,
}

struct EngineChoice<'d> {
    index: usize,
    document: &'d Document<'d>,
    group: usize,
}

impl EngineChoice<'_> {
    /// The total length of its names that occur in `logged`, as the service `llm` does in `app-llm-1`.
    fn name_score(&self, logged: &str) -> usize {
        let words = |name: &str| format!("-{}-", name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-"));
        let logged = words(logged);
        let names = self.document.ancestry(self.group).flat_map(|group| &self.document.groups[group].names);
        names.filter(|name| logged.contains(&words(name))).map(String::len).sum()
    }

    fn agreement(&self, name: &str, logged: Option<&str>) -> Agreement {
        let settings = self.document.engine_of(self.group).settings();
        let own_name = settings.own_name(name);
        let entry = self.document.in_force(self.group).into_iter().rfind(|entry| entry.name == own_name);
        let is_whole = !self.document.has_hidden_arguments(self.group);
        let own = entry.map_or_else(
            || settings.default(name, None).filter(|_| is_whole && name == "--port"),
            |entry| entry.value.clone(),
        );
        let Some((own, logged)) = own.zip(logged) else { return Agreement::Unknown };
        let is_same = match (own.parse::<f64>(), logged.parse::<f64>()) {
            (Ok(own), Ok(logged)) => own.total_cmp(&logged).is_eq(),
            _ if table().distinguishing.iter().any(|numeric| numeric == name) => return Agreement::Unknown,
            _ => is_same_model(&own, logged),
        };
        if is_same { Agreement::Same } else { Agreement::Differs }
    }
}

/// A log may give a model's folder in the Hub's cache, and its served names as a list.
fn is_same_model(own: &str, logged: &str) -> bool {
    let own = own.split(' ').next().unwrap_or(own).trim_end_matches('/');
    let mut names = logged.split(|c: char| "[]'\", ".contains(c));
    names.any(|name| name.trim_end_matches('/') == own)
        || logged.contains(&format!("models--{}/", own.replace('/', "--")))
}

fn keep_best<T: Ord + Copy>(engines: &mut Vec<EngineChoice>, score: impl Fn(&EngineChoice) -> T) {
    let best = engines.iter().map(&score).max();
    engines.retain(|engine| Some(score(engine)) == best);
}

impl Launch {
    /// The launch as seen by the engine that wrote a log. If that is ambiguous, the result has only the settings that
    /// the candidates share, and cannot be edited.
    pub fn for_log(&self, clues: &Clues) -> Self {
        let document = syntax::read(&self.text);
        let engine = |(index, group)| EngineChoice { index, document: &document, group };
        let mut engines: Vec<EngineChoice> = document.engines().enumerate().map(engine).collect();
        let names =
            ["--model", "--served-model-name"].into_iter().chain(table().distinguishing.iter().map(String::as_str));
        let logged: Vec<_> = names.map(|name| (name, (clues.setting)(name))).collect();
        keep_best(&mut engines, |engine| engine.name_score(clues.container));
        let is_named = engines.len() == 1;
        for (name, value) in &logged {
            keep_best(&mut engines, |engine| engine.agreement(name, value.as_deref()) != Agreement::Differs);
        }
        keep_best(&mut engines, |engine| engine.name_score(clues.source));
        for (name, value) in &logged {
            keep_best(&mut engines, |engine| engine.agreement(name, value.as_deref()));
        }
        let Some(last) = engines.last() else { return self.clone() };
        let mut launch =
            Self { is_editable: self.is_editable, is_given: self.is_given, ..Self::of(&document, Some(last.index)) };
        let is_other_model = last.agreement("--model", logged[0].1.as_deref()) == Agreement::Differs;
        launch.is_engine_unknown =
            engines.len() > 1 || (is_other_model && !is_named && last.name_score(clues.source) == 0);
        if launch.is_engine_unknown {
            launch.keep_shared_settings(&engines);
            launch.is_editable = false;
            // The doubt matters only where it prevents an edit.
            launch.is_engine_unknown = self.is_editable;
        }
        launch
    }

    fn keep_shared_settings(&mut self, engines: &[EngineChoice]) {
        let count = self.settings.len();
        let all: Vec<_> = engines.iter().map(|engine| engine.document.in_force(engine.group)).collect();
        self.settings.retain(|own| {
            let last = all.iter().map(|entries| entries.iter().rfind(|entry| entry.name == own.name));
            last.map(|entry| entry.map(|entry| &entry.value)).all_equal()
        });
        self.is_whole &= all.iter().all(|entries| entries.len() == count) && self.settings.len() == count;
    }
}
