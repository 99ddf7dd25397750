//! Tells which of a launch's engines a log is of.

use super::document::Document;
use super::{Launch, read};
use crate::settings;

/// Settings that a log states as they were given, and in which two engines often differ.
const TELLING: [&str; 7] = [
    "--port",
    "--tensor-parallel-size",
    "--gpu-memory-utilization",
    "--max-model-len",
    "--max-num-seqs",
    "--node-rank",
    "--data-parallel-rank",
];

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
enum Fit {
    Differs,
    Unknown,
    Same,
}

struct Engine<'d> {
    index: usize,
    document: &'d Document<'d>,
    group: usize,
}

impl Engine<'_> {
    /// The length of its longest name that `logged` holds, as `app-llm-1` holds the service `llm`.
    fn named_in(&self, logged: &str) -> usize {
        let words = |name: &str| format!("-{}-", name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-"));
        let logged = words(logged);
        let names = self.document.ancestry(self.group).flat_map(|group| &self.document.groups[group].names);
        names.filter(|name| logged.contains(&words(name))).map(String::len).sum()
    }

    fn fit(&self, name: &str, logged: Option<&str>) -> Fit {
        let entry = self.document.in_force(self.group).into_iter().rfind(|entry| entry.name == name);
        let is_whole =
            self.document.inherited(self.group, |group| (group.is_partial || group.is_wrapped).then_some(())).is_none();
        let own = entry.map_or_else(
            || settings::default(name, None).filter(|_| is_whole && name == "--port"),
            |entry| entry.value.clone(),
        );
        let Some((own, logged)) = own.zip(logged) else { return Fit::Unknown };
        let is_same = match (own.parse::<f64>(), logged.parse::<f64>()) {
            (Ok(own), Ok(logged)) => own == logged,
            _ if TELLING.contains(&name) => return Fit::Unknown,
            _ => is_same_model(&own, logged),
        };
        if is_same { Fit::Same } else { Fit::Differs }
    }
}

/// A log may give a model's folder in the Hub's cache, and its served names as a list.
fn is_same_model(own: &str, logged: &str) -> bool {
    let own = own.split(' ').next().unwrap_or(own).trim_end_matches('/');
    let mut names = logged.split(|c: char| "[]'\", ".contains(c));
    names.any(|name| name.trim_end_matches('/') == own)
        || logged.contains(&format!("models--{}/", own.replace('/', "--")))
}

fn keep_best<T: Ord + Copy>(engines: &mut Vec<Engine>, score: impl Fn(&Engine) -> T) {
    let best = engines.iter().map(&score).max();
    engines.retain(|engine| Some(score(engine)) == best);
}

impl Launch {
    /// The launch as the engine that wrote a log sees it. If several might have, it has only the
    /// settings that they share, and cannot be edited.
    pub fn for_log(&self, clues: &Clues) -> Self {
        let document = read(&self.text);
        let engine = |(index, group)| Engine { index, document: &document, group };
        let mut engines: Vec<Engine> = document.engines().enumerate().map(engine).collect();
        let names = ["--model", "--served-model-name"].into_iter().chain(TELLING);
        let logged: Vec<_> = names.map(|name| (name, (clues.setting)(name))).collect();
        keep_best(&mut engines, |engine| engine.named_in(clues.container));
        let is_named = engines.len() == 1;
        for (name, value) in &logged {
            keep_best(&mut engines, |engine| engine.fit(name, value.as_deref()) != Fit::Differs);
        }
        keep_best(&mut engines, |engine| engine.named_in(clues.source));
        for (name, value) in &logged {
            keep_best(&mut engines, |engine| engine.fit(name, value.as_deref()));
        }
        let Some(last) = engines.last() else { return self.clone() };
        let mut launch =
            Self { is_editable: self.is_editable, is_given: self.is_given, ..Self::of(&document, Some(last.index)) };
        let is_other_model = last.fit("--model", logged[0].1.as_deref()) == Fit::Differs;
        launch.is_engine_unknown =
            engines.len() > 1 || (is_other_model && !is_named && last.named_in(clues.source) == 0);
        if launch.is_engine_unknown {
            let count = launch.settings.len();
            let others: Vec<_> = engines.iter().map(|engine| document.in_force(engine.group)).collect();
            let values = |entries: &[&super::document::Entry], name: &str| {
                entries.iter().rfind(|entry| entry.name == name).map(|entry| entry.value.clone())
            };
            launch
                .settings
                .retain(|own| others.windows(2).all(|pair| values(&pair[0], &own.name) == values(&pair[1], &own.name)));
            launch.is_whole &= others.iter().all(|other| other.len() == count) && launch.settings.len() == count;
            launch.is_editable = false;
            launch.is_engine_unknown = self.is_editable;
        }
        launch
    }
}
