//! The variable `training`: the phase in which a job failed, its own frame, and its batch.

use std::sync::LazyLock;

use minijinja::{Value, context};
use regex::Regex;

use super::{Deployment, Scope, describe_frame, is_users_own, scope::without_nones};
use crate::deploy::training::{Accumulation, Batch, BatchSources, Call, Stated, TrainingPhase, is_batch_setting};

/// A fact named with this prefix and a setting's name gives that setting's value.
const LOGGED: &str = "trainer_";
/// Paths of code that a library generates or downloads, and of the entry points that pip writes.
const GENERATED: [&str; 5] =
    ["torchinductor", "<eval_with_key>", "transformers_modules", "unsloth_compiled_cache", "/bin/"];

/// A keyword in Python, or a key in YAML or JSON, outside comments.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"#.*|(?-u:\b)([a-z_]+)["']? *[:=] *([0-9]+)[ \t]*(?:[,)}#\n]|$)"#).expect("the pattern is valid")
});

fn stated(name: &str, value: &str) -> Option<Stated> {
    Some(Stated { name: name.to_owned(), value: value.parse().ok()? }).filter(|_| is_batch_setting(name))
}

fn batch_sources(deployment: &Deployment) -> BatchSources {
    let (launch, facts) = (deployment.launch.as_deref(), &deployment.facts.facts);
    let settings = launch.iter().flat_map(|launch| launch.settings.iter().rev());
    let arguments = settings.filter_map(|setting| stated(&setting.name, setting.value.as_deref()?));
    let keywords = launch.iter().flat_map(|launch| KEYWORD.captures_iter(&launch.text));
    let keywords = keywords.filter_map(|found| stated(found.get(1)?.as_str(), &found[2]));
    let logged = facts.iter().filter_map(|(fact, value)| stated(fact.strip_prefix(LOGGED)?, &value.text));
    let of_command = deployment.facts.get("batch_flag").zip(deployment.facts.get("batch_flag_value"));
    let of_command = of_command.and_then(|(flag, value)| stated(flag, value));
    BatchSources {
        launched: arguments.chain(keywords).collect(),
        logged: of_command.into_iter().chain(logged).collect(),
    }
}

fn batch_value(batch: &Batch) -> Value {
    let setting = |stated: &Stated| context! { name => stated.name.as_str(), value => stated.value };
    let (steps, global) = match &batch.accumulation {
        Accumulation::Steps(steps) => (Some(steps), None),
        Accumulation::UpTo(global) => (None, Some(global)),
        Accumulation::Unknown => (None, None),
    };
    let changed = [&batch.size].into_iter().chain(steps);
    without_nones(&context! {
        name => batch.size.name.as_str(),
        size => batch.size.value,
        steps => steps.map(setting),
        global => global.map(setting),
        settings => Value::from_pairs(changed.map(|stated| (stated.name.as_str(), stated.value))),
    })
}

impl Scope {
    pub(super) fn training(&self) -> Value {
        let phase = TrainingPhase::of(self.frames().map(|frame| Call { file: &frame.file, function: &frame.function }));
        let is_generated = |file: &str| GENERATED.iter().any(|path| file.contains(path));
        let own_frame = self.frames().filter(|frame| is_users_own(frame) && !is_generated(&frame.file)).last();
        let sources = batch_sources(&self.context.deployment);
        let batch = if phase == Some(TrainingPhase::Evaluation) { sources.evaluation() } else { sources.training() };
        without_nones(&context! {
            phase => phase.map_or("unknown", <&str>::from),
            doing => phase.map(TrainingPhase::in_words),
            frame => own_frame.map(describe_frame),
            batch => batch.as_ref().map(batch_value),
            halved => batch.and_then(|batch| batch.halved()).as_ref().map(batch_value),
        })
    }
}
