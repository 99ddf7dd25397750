//! Turns the arguments of `vdiag fit` into a scenario, and into the launch that stands for it.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::{
    deploy::{
        Bytes, Engine, Model, Version, gpu, machine,
        memory::{Adjustment, BadSetting, EngineSettings, Hardware, Scenario},
        settings,
    },
    launch::{self, Edit, Frontend, Launch},
    report::{EditedLaunch, quoting::shell_word},
};

/// The settings whose values the answer depends on most.
const DECISIVE: [&str; 6] = [
    "--max-model-len",
    "--tensor-parallel-size",
    "--pipeline-parallel-size",
    "--gpu-memory-utilization",
    "--quantization",
    "--kv-cache-dtype",
];

/// Flags that change the weights or their place in ways that the model does not follow.
pub const NOT_MODELLED: [&str; 4] =
    ["--offload-group-size", "--hf-config-path", "--omni", "--prefill-context-parallel-size"];

#[derive(Clone, Copy)]
pub enum FitSubject<'a> {
    /// A repository or a path. The launch is made up.
    Model(&'a str),
    Launch(&'a str),
}

#[derive(Clone, Copy, Default)]
pub struct FitOptions<'a> {
    /// A card's name, after a count such as `2x`; or `cpu`.
    pub gpu: Option<&'a str>,
    pub gpu_memory: Option<Bytes>,
    pub release: Option<Version>,
    pub context: Option<u64>,
    pub concurrency: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum QuestionError {
    #[error("--launch: nothing here starts vLLM in a way that vdiag can read")]
    NoEngine,
    #[error("--launch: this starts {0}, and `vdiag fit` models only vLLM's memory; `vdiag check` reads this launch")]
    OtherEngine(&'static str),
    #[error("--launch: {}", launch::TOO_LARGE)]
    TooLarge,
    #[error("--launch: {0}")]
    Setting(BadSetting),
    #[error("--gpu: the count must be from 1 to 4,096")]
    GpuCount,
    #[error("--gpu: give one kind of GPU with its count, such as 2xH100; of mixed GPUs, give the smallest")]
    GpuList,
}

pub struct Question {
    /// The model's repository or path; "the model" if the launch does not show it.
    pub name: String,
    pub(super) launch: Launch,
    pub(super) scenario: Scenario,
    /// The card's name without its count.
    pub(super) gpu_name: Option<String>,
    pub(super) is_release_stated: bool,
    /// The user gave a launch, whose parallelism stands.
    pub(super) has_launch: bool,
    /// What the options change in the launch.
    pub(super) edits: Vec<Edit>,
}

impl Question {
    pub fn new(subject: FitSubject, options: FitOptions) -> Result<Self, QuestionError> {
        let launch = match subject {
            FitSubject::Model(name) => Launch::parse(&format!("vllm serve {}", shell_word(name))),
            FitSubject::Launch(text) => Launch::parse(text),
        };
        let value_of = |name: &str| launch.get(name)?.value.clone();
        let name = match subject {
            FitSubject::Model(name) => name.to_owned(),
            FitSubject::Launch(_) if launch.is_too_large => return Err(QuestionError::TooLarge),
            FitSubject::Launch(_) if launch.engines == 0 => return Err(QuestionError::NoEngine),
            FitSubject::Launch(_) if launch.dialect.engine != Engine::Vllm => {
                return Err(QuestionError::OtherEngine(launch.dialect.engine.stack().name));
            }
            FitSubject::Launch(_) => value_of("--model").unwrap_or_else(|| "the model".to_owned()),
        };
        let has_launch = matches!(subject, FitSubject::Launch(_));
        let engine = EngineSettings {
            concurrency: options.concurrency,
            is_library: launch.dialect.frontend == Frontend::Python,
            ..EngineSettings::read(value_of).map_err(QuestionError::Setting)?
        };
        let named = launch.named_gpus();
        let only_named = named.first().map(|gpu| gpu.name.as_str()).filter(|_| named.len() == 1);
        let (mut hardware, gpu_name) = hardware(FitOptions { gpu: options.gpu.or(only_named), ..options })?;
        // A launch may span several of the machines that it names.
        hardware.gpu_count = hardware.gpu_count.filter(|_| options.gpu.is_some());
        if !has_launch && (gpu_name.is_some() || hardware.memory.is_some()) {
            hardware.gpu_count.get_or_insert(1);
        }
        let release = options.release.or_else(|| Version::parse(launch.version.as_deref()?));
        let scenario = Scenario::new(release.unwrap_or_else(settings::newest), hardware, engine);
        let is_release_stated = release.is_some();
        let mut question = Self { name, launch, scenario, gpu_name, is_release_stated, has_launch, edits: Vec::new() };
        if let Some(tokens) = options.context {
            question.set(Adjustment::Context(tokens));
        }
        Ok(question)
    }

    /// The value of one of the launch's settings.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.launch.get(name)?.value.as_deref()
    }

    /// The launch's changes to the model's config, as a JSON object.
    pub fn config_overrides(&self) -> Option<String> {
        config_overrides(&self.launch)
    }

    /// A flag of the launch whose effect on memory is not known.
    pub fn unmodelled_flag(&self) -> Option<&str> {
        let flag = NOT_MODELLED.into_iter().find(|name| self.launch.get(name).is_some());
        flag.or_else(|| unread_override(&self.launch))
    }

    /// Also settles what depends on the model: how it is split over the GPUs that were given.
    pub(super) fn set_model(&mut self, model: Arc<Model>) {
        self.scenario.model = Some(model);
        let given = self.scenario.hardware.gpu_count.filter(|_| !self.has_launch).unwrap_or(0);
        if let Some(split) = (1..=given).rev().find_map(|gpus| self.scenario.split_over(gpus)) {
            self.set(Adjustment::Parallelism(split));
        }
        let sequences = self.scenario.budget().sequences;
        if let Some(wanted) = self.scenario.settings.concurrency.filter(|&wanted| wanted > sequences) {
            self.set(Adjustment::Sequences(wanted));
        }
    }

    fn set(&mut self, adjustment: Adjustment) {
        self.edits.extend(edits(adjustment, &self.scenario));
        self.scenario.settings = self.scenario.with(adjustment).settings;
    }

    /// The decisive settings whose values only running the launch would show.
    pub(super) fn unread_settings(&self) -> Vec<&'static str> {
        DECISIVE
            .into_iter()
            .filter(|name| self.launch.get(name).is_some_and(|setting| setting.value.is_none()))
            .collect()
    }

    /// The launch with the options' edits, and then `more`.
    pub(super) fn launch_with(&self, more: &[Edit]) -> Option<EditedLaunch> {
        let kept = self.edits.iter().filter(|edit| more.iter().all(|later| later.setting != edit.setting));
        let is_change = |edit: &&Edit| edit.to.is_some() || self.launch.get(&edit.setting).is_some();
        let all: Vec<Edit> = kept.chain(more).filter(is_change).cloned().collect();
        self.launch.edit(Some(self.scenario.release), &all, self.launch.dialect)?.finish().whole()
    }
}

/// A launch's changes to the model's config, as a JSON object.
pub fn config_overrides(launch: &Launch) -> Option<String> {
    let object = |name| serde_json::from_str::<Map<String, Value>>(launch.get(name)?.value.as_ref()?).ok();
    let mut overrides = object("--hf-overrides").unwrap_or_default();
    overrides.extend(object("--rope-scaling").map(|rope| ("rope_scaling".to_owned(), rope.into())));
    (!overrides.is_empty()).then(|| Value::Object(overrides).to_string())
}

/// A flag that changes the model's config in a form that `config_overrides` cannot read.
pub fn unread_override(launch: &Launch) -> Option<&str> {
    let changes_config = |name: &str| ["--hf-overrides", "--rope-scaling"].iter().any(|flag| name.starts_with(flag));
    let is_object = |text: &str| serde_json::from_str::<Map<String, Value>>(text).is_ok();
    let mut changes = launch.settings.iter().filter(|setting| changes_config(&setting.name));
    changes.find(|setting| !setting.value.as_deref().is_some_and(is_object)).map(|setting| setting.name.as_str())
}

/// The edits of a launch that make a change to `scenario`.
pub fn edits(adjustment: Adjustment, scenario: &Scenario) -> Vec<Edit> {
    let assignments = adjustment.assignments(scenario).into_iter();
    assignments.map(|assignment| Edit { setting: assignment.name.to_owned(), to: assignment.value }).collect()
}

/// The hardware that the options describe, and the card's name.
pub fn hardware(options: FitOptions) -> Result<(Hardware, Option<String>), QuestionError> {
    let Some(given) = options.gpu.map(str::trim) else {
        return Ok((Hardware { memory: options.gpu_memory, ..Hardware::default() }, None));
    };
    if given.eq_ignore_ascii_case("cpu") {
        return Ok((Hardware { ram: options.gpu_memory, is_cpu: true, ..Hardware::default() }, Some("CPU".to_owned())));
    }
    let times = ['x', 'X', '×', '*'];
    let leading = given.split_once(times).and_then(|(count, name)| Some((count.trim().parse::<u64>().ok()?, name)));
    // `RTX 4090` ends in no count, since what stands before its X is no card.
    let trailing = || {
        let (name, count) = given.rsplit_once(['x', '×', '*', ':'])?;
        Some((count.trim().parse::<u64>().ok()?, name)).filter(|_| gpu(name).is_some())
    };
    let spaced = || {
        let (count, name) = given.split_once(' ')?;
        Some((count.parse::<u64>().ok()?, name)).filter(|_| gpu(name).is_some())
    };
    let (gpu_count, name) =
        leading.or_else(trailing).or_else(spaced).map_or((None, given), |(count, name)| (Some(count), name.trim()));
    if gpu_count.is_some_and(|count| !(1..=4096).contains(&count)) {
        return Err(QuestionError::GpuCount);
    }
    if name.split([',', '+']).filter(|part| gpu(part).is_some()).count() > 1 {
        return Err(QuestionError::GpuList);
    }
    let per_machine = machine(name).and_then(|machine| machine.gpu_count);
    let gpu_count = per_machine.map(|gpus| gpus * gpu_count.unwrap_or(1)).or(gpu_count);
    let hardware = Hardware { card: gpu(name), memory: options.gpu_memory, gpu_count, ..Hardware::default() };
    Ok((hardware, Some(name.to_owned()).filter(|name| !name.is_empty())))
}
