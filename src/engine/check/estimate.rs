//! Puts one engine of a launch to the memory model, as far as the launch shows its model, settings and GPU.

use std::{cell::RefCell, sync::Arc};

use super::Checker;
use crate::{
    deploy::{
        Bytes, Engine, Model, ModelShape, Precision, ShapeSource, gpu,
        memory::{Budget, EngineSettings, Feasibility, Hardware, Obstacle, Scenario},
        settings,
    },
    engine::fit::{self, Assessment, FitOptions, ModelLookup, NOT_MODELLED, Question},
    launch::{Frontend, Launch, NamedGpu},
};

/// If one of these is known only at run time, not even the weights on each GPU are known.
const SIZING_THE_WEIGHTS: [&str; 5] = [
    "--tensor-parallel-size",
    "--pipeline-parallel-size",
    "--data-parallel-size",
    "--quantization",
    "--cpu-offload-gb",
];
/// What stands in for a value that is known only at run time: one that needs little memory.
const LEAST_DEMANDING: [(&str, &str); 4] = [
    ("--max-model-len", "1024"),
    ("--max-num-seqs", "16"),
    ("--max-num-batched-tokens", "1024"),
    ("--gpu-memory-utilization", "0.95"),
];

/// A model as a launch names it, for the caller to find on this machine.
pub struct ModelRequest<'a> {
    pub name: &'a str,
    pub revision: &'a str,
    /// The JSON object of `--hf-overrides`.
    pub overrides: Option<&'a str>,
}

/// The GPU that an engine is checked against.
#[derive(Clone, Debug, Default)]
pub struct CheckTarget {
    pub name: Option<String>,
    /// The GPUs of the machine, which may be more than the launch grants.
    pub count: Option<u64>,
    /// The launch names it, and not `--gpu`.
    pub is_from_launch: bool,
}

/// How much of the budget the inputs determine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Nothing,
    /// Only weights that cannot fit are sure.
    Weights,
    Whole,
}

/// Why vLLM would not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Shortfall {
    Weights,
    KvCache,
    /// A deficit within the estimate's error.
    Probable,
    Context,
    Utilization,
    /// Not even 4-bit weights fit in a NIM's GPUs.
    EveryProfile,
}

#[derive(Debug)]
pub struct Estimate {
    pub engine: Launch,
    pub name: String,
    pub scenario: Scenario,
    pub budget: Budget,
    pub coverage: Coverage,
    pub target: CheckTarget,
    /// The GPUs that the launch grants, on all its nodes.
    pub granted: Option<u64>,
    pub is_release_stated: bool,
    /// Where the model's files were found.
    place: String,
    /// What could not be checked, each with what would allow it.
    pub gaps: Vec<String>,
}

impl Checker<'_> {
    /// `--gpu`, or else the largest GPU that the launch allows: what does not fit that fits none of them.
    pub(super) fn target(&self, engine: &Launch) -> CheckTarget {
        if let Ok((hardware, name @ Some(_))) = fit::hardware(FitOptions { gpu: self.gpu, ..FitOptions::default() }) {
            return CheckTarget { name, count: hardware.gpu_count, is_from_launch: false };
        }
        let size = |named: &NamedGpu| gpu(&named.name).and_then(|card| card.memory_gib).unwrap_or(f64::INFINITY);
        let allowed = engine.named_gpus();
        let count = allowed.iter().map(|named| named.count).collect::<Option<Vec<_>>>().into_iter().flatten().max();
        let largest = allowed.into_iter().max_by(|one, other| size(one).total_cmp(&size(other)));
        CheckTarget { is_from_launch: largest.is_some(), name: largest.map(|named| named.name), count }
    }

    pub(super) fn estimate(
        &self,
        engine: &Launch,
        target: CheckTarget,
        spans_nodes: bool,
        wants_gpu: bool,
    ) -> Estimate {
        let (engine_settings, unread) = read_settings(engine);
        let on_one_node = engine.gpu_count.map(u64::from).or(target.count).filter(|_| !spans_nodes);
        let granted = engine.group_gpus.map(u64::from).or(on_one_node).filter(|&count| count > 0);
        let hardware = Hardware {
            card: target.name.as_deref().and_then(gpu).filter(|_| wants_gpu),
            memory: self.gpu_memory.filter(|_| wants_gpu),
            // Other rules report too few GPUs.
            gpu_count: granted.map(|count| count.max(engine_settings.gpus())),
            ram: value(engine, "--memory").and_then(Bytes::parse).filter(|_| !spans_nodes),
            ..Hardware::default()
        };
        let release = self.version(engine).filter(|_| engine.dialect.engine == Engine::Vllm);
        let scenario = Scenario::new(release.unwrap_or_else(settings::newest), hardware, engine_settings);
        let mut estimate = Estimate {
            engine: engine.clone(),
            name: value(engine, "--model").map(str::to_owned).or_else(|| engine.ray_model()).unwrap_or_default(),
            budget: scenario.budget(),
            scenario,
            coverage: Coverage::Whole,
            target,
            granted,
            is_release_stated: release.is_some(),
            place: String::new(),
            gaps: Vec::new(),
        };
        if engine.dialect.engine != Engine::Vllm {
            // The budget is vLLM's. Rules still get the model's shape.
            estimate.add_model(self);
            (estimate.coverage, estimate.gaps) = (Coverage::Nothing, vec!["whether the KV cache fits".to_owned()]);
            estimate.budget = estimate.scenario.budget();
            return estimate;
        }
        if estimate.is_nim() {
            estimate.add_nim_model();
        } else {
            estimate.add_model(self);
            estimate.require_settings(&unread);
        }
        estimate.budget = estimate.scenario.budget();
        estimate.require_gpu(wants_gpu);
        if matches!(estimate.shortfall(), Some(Shortfall::Weights | Shortfall::EveryProfile)) {
            estimate.gaps.clear();
        }
        estimate
    }
}

fn value<'l>(engine: &'l Launch, name: &str) -> Option<&'l str> {
    engine.get(name)?.value.as_deref()
}

/// The settings, and the names of those whose value is invalid or known only at run time.
fn read_settings(engine: &Launch) -> (EngineSettings, Vec<String>) {
    let unread = RefCell::new(Vec::<String>::new());
    let value_of = |name: &str| {
        let mut unread = unread.borrow_mut();
        let is_listed = unread.iter().any(|listed| listed == name);
        match &engine.get(name)?.value {
            Some(value) if !is_listed => return Some(value.clone()),
            _ if is_listed => {}
            _ => unread.push(name.to_owned()),
        }
        LEAST_DEMANDING.iter().find(|(flag, _)| *flag == name).map(|(_, value)| (*value).to_owned())
    };
    loop {
        match EngineSettings::read(value_of) {
            Ok(read) => {
                let is_library = engine.dialect.frontend == Frontend::Python && !engine.text.contains("engine_kwargs");
                return (EngineSettings { is_library, ..read }, unread.take());
            }
            Err(bad) => unread.borrow_mut().push(bad.name.to_owned()),
        }
    }
}

impl Estimate {
    pub fn is_nim(&self) -> bool {
        matches!(self.engine.dialect.frontend, Frontend::Nim(_))
    }

    fn limit(&mut self, coverage: Coverage, gap: String) {
        if self.coverage != Coverage::Nothing {
            self.coverage = coverage;
            self.gaps.push(gap);
        }
    }

    fn add_model(&mut self, checker: &Checker) {
        let overrides = fit::config_overrides(&self.engine);
        let revision = value(&self.engine, "--revision").unwrap_or("main");
        let request = ModelRequest { name: &self.name, revision, overrides: overrides.as_deref() };
        let in_table = || {
            let model = Model::from_name(request.name, request.overrides)?;
            Some(ModelLookup { model: Ok(model), place: String::new(), notes: Vec::new() })
        };
        match checker.find_model.and_then(|find| find(&request)).or_else(in_table) {
            Some(ModelLookup { model: Ok(model), place, .. }) => {
                self.place = place;
                self.set_model(model);
            }
            Some(ModelLookup { model: Err(reason), .. }) => {
                self.limit(Coverage::Nothing, format!("whether the model fits, since {reason}"));
            }
            None => self.add_size_in_name(),
        }
    }

    fn set_model(&mut self, model: Model) {
        // A fine-tuned or local copy often has a longer context than the model that it is named after.
        let is_limit_sure = model.source != ShapeSource::Table
            || (Model::is_original(&self.name) && self.engine.get("--revision").is_none());
        let is_unsized = self.scenario.settings.is_precision_unknown && model.precision.is_none();
        let is_gguf = self.name.to_ascii_lowercase().contains("gguf") && model.precision.is_none();
        // Whether YaRN raises the limit depends on the release.
        let needs_release = !self.is_release_stated && model.context.is_some_and(|limit| limit.without_yarn.is_some());
        self.scenario.model = Some(Arc::new(model));
        let is_overridden =
            fit::unread_override(&self.engine).is_some() || self.engine.get("--hf-config-path").is_some();
        let may_be_allowed = ["--env-file", "VLLM_ALLOW_LONG_MAX_MODEL_LEN"]
            .iter()
            .any(|name| self.engine.get(name).is_some_and(|setting| setting.value.is_none()));
        let is_too_long = matches!(self.scenario.budget().obstacle, Some(Obstacle::ContextAboveLimit { .. }));
        if is_too_long && (!is_limit_sure || is_overridden || may_be_allowed || needs_release) {
            self.scenario.settings.allows_long_context = true;
            let advice = if is_limit_sure { "" } else { " (give its config.json with `--model-config`)" };
            self.gaps.push(format!("whether the model allows so long a context{advice}"));
        }
        if is_unsized || is_gguf {
            self.limit(Coverage::Nothing, needs_config("whether the quantized weights fit"));
        } else if is_overridden {
            self.limit(Coverage::Weights, "whether the KV cache fits, with the model's config overridden".to_owned());
        }
    }

    fn add_size_in_name(&mut self) {
        let settings = &mut self.scenario.settings;
        settings.precision = Precision::in_name(&self.name).or(settings.precision);
        let is_unsized = settings.precision.is_none()
            && (settings.is_precision_unknown || self.name.to_ascii_lowercase().contains("gguf"));
        let shape =
            ModelShape::from_name(&self.name, value(&self.engine, "--dtype"), value(&self.engine, "--quantization"));
        self.scenario.checkpoint_size = shape.weights_gib.filter(|_| !is_unsized).map(|gib| Bytes::GIB * gib);
        match self.scenario.checkpoint_size {
            Some(_) => self.limit(Coverage::Weights, needs_config("whether the KV cache fits")),
            None => self.limit(Coverage::Nothing, needs_config("whether the model fits")),
        }
    }

    /// A NIM chooses its own precision and parallelism, so only the smallest weights of any profile are checked.
    fn add_nim_model(&mut self) {
        let image = self.engine.image.as_deref().unwrap_or_default();
        let repository = image.split_once("nim/").and_then(|(_, rest)| rest.split([':', '@']).next());
        repository.unwrap_or_default().clone_into(&mut self.name);
        self.scenario.model = Model::from_name(&self.name, None).map(Arc::new);
        let gap = "whether a profile of this NIM fits (its `list-model-profiles` tells)".to_owned();
        let is_known = self.nim_weights(Precision::INT4).is_some() && self.granted.is_some();
        self.limit(if is_known { Coverage::Weights } else { Coverage::Nothing }, gap);
    }

    /// The weights of a NIM's model over all GPUs, if every parameter had this precision.
    pub fn nim_weights(&self, precision: Precision) -> Option<Bytes> {
        Some(precision.size_of(ModelShape::from_name(&self.name, None, None).params_billions? * 1e9))
    }

    fn require_settings(&mut self, unread: &[String]) {
        let engine = &self.engine;
        let is_direct = matches!(engine.dialect.frontend, Frontend::Cli | Frontend::Python) && !engine.is_wrapped;
        let not_modelled = NOT_MODELLED.iter().find(|name| engine.get(name).is_some());
        let unsplit = unread.iter().find(|name| SIZING_THE_WEIGHTS.contains(&name.as_str()));
        if !is_direct || !engine.is_whole {
            self.coverage = Coverage::Nothing;
            self.gaps = vec!["whether the model fits".to_owned()];
        } else if let Some(name) = not_modelled.copied().or(unsplit.map(String::as_str)) {
            self.limit(Coverage::Nothing, format!("whether the model fits with this `{name}`"));
        } else if !unread.is_empty() && self.coverage == Coverage::Whole {
            self.limit(Coverage::Weights, "whether the KV cache fits".to_owned());
        }
    }

    fn require_gpu(&mut self, wants_gpu: bool) {
        let gap = match (&self.scenario.hardware.card, self.budget.total) {
            _ if !wants_gpu => "whether the model fits, on a device other than a GPU",
            (_, Some(_)) => {
                let uncounted = self.scenario.settings.uncounted().into_iter();
                return self.gaps.extend(uncounted.map(|part| format!("the memory of {part}")));
            }
            (Some(_), None) => "whether the model fits (give a size in `--gpu`, as in A100-80GB, or `--gpu-memory`)",
            (None, None) => "whether the model suits the GPU (give `--gpu NAME`)",
        };
        self.gaps.retain(|gap| gap.contains("context"));
        self.gaps.push(gap.to_owned());
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        let budget = &self.budget;
        if self.is_nim() {
            let all = budget.total.filter(|_| self.coverage == Coverage::Weights)?.size * self.granted? as f64;
            return (self.nim_weights(Precision::INT4)? > all).then_some(Shortfall::EveryProfile);
        }
        match budget.obstacle {
            Some(Obstacle::ContextAboveLimit { .. }) if self.engine.is_whole && !self.engine.is_wrapped => {
                return Some(Shortfall::Context);
            }
            Some(Obstacle::UtilizationNotFree) if self.is_release_stated && !self.engine.is_wrapped => {
                return Some(Shortfall::Utilization);
            }
            Some(_) => return None,
            None => {}
        }
        let (margin, cache) = (budget.margin?, budget.kv_cache?);
        match (self.coverage, margin.feasibility()) {
            (Coverage::Nothing, _) => None,
            (Coverage::Weights, _) => ((cache.size + margin.error).0 < 0.0).then_some(Shortfall::Weights),
            (_, Feasibility::No) if cache.size.0 <= 0.0 => Some(Shortfall::Weights),
            (_, Feasibility::No) => Some(Shortfall::KvCache),
            _ => (margin.spare.0 < 0.0).then_some(Shortfall::Probable),
        }
    }

    /// Whether the model is not known to need more than this utilization.
    pub fn may_fit_in(&self, utilization: f64) -> bool {
        let mut lowered = self.scenario.clone();
        lowered.settings.utilization = Some(utilization);
        let margin = lowered.budget().margin.filter(|_| self.coverage == Coverage::Whole);
        margin.is_none_or(|margin| margin.spare.0 >= 0.0)
    }

    /// The budget as `vdiag fit` gives it, if the inputs determine it.
    pub fn assessment(&self) -> Option<Assessment> {
        let is_refused = self.shortfall().is_some_and(|shortfall| shortfall != Shortfall::EveryProfile);
        let is_known = self.coverage == Coverage::Whole && self.budget.feasibility() != Feasibility::Unknown;
        (is_known || is_refused).then(|| {
            let (scenario, gpu) = (self.scenario.clone(), self.target.name.clone());
            let question = Question::of_engine(&self.engine, &self.name, scenario, gpu, self.is_release_stated);
            let mut assessment = question.assess(&self.place);
            if let (true, Some(card), Some(total)) =
                (self.target.is_from_launch, &self.scenario.hardware.card, self.budget.total)
            {
                let gpu = format!("the {} of {:.1} GiB that the launch names (--gpu)", card.name, total.size.gib());
                assessment.fit.assumptions.insert(0, gpu);
            }
            assessment
        })
    }
}

fn needs_config(question: &str) -> String {
    format!("{question} (give the model's config.json with `--model-config`)")
}
