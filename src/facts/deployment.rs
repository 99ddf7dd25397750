//! What a run's facts and its launch add up to.

use std::sync::{Arc, OnceLock};

use super::{Stated, in_force::Logged};
use crate::{
    launch::{Dialect, Frontend, Launch, NimGeneration, Platform},
    rules::{Catalogue, script::parse_number},
    settings::{self, Gpu, ModelShape, Version},
};

#[derive(Debug)]
pub struct Deployment {
    pub catalogue: Catalogue,
    pub facts: Stated,
    pub launch: Option<Arc<Launch>>,
    /// The text of a `config.json` given as evidence.
    pub model_config: Option<Arc<str>>,
    pub(super) logged: OnceLock<Logged>,
}

impl Deployment {
    pub fn new(catalogue: &Catalogue, facts: Stated, launch: Option<Arc<Launch>>) -> Self {
        Self { catalogue: catalogue.clone(), facts, launch, model_config: None, logged: OnceLock::new() }
    }

    pub fn number(&self, fact: &str) -> Option<f64> {
        parse_number(self.facts.get(fact)?)
    }

    /// vLLM's version as printed, which a fork's may be.
    pub fn version_text(&self) -> Option<&str> {
        self.facts.get("version").or_else(|| self.launch.as_ref()?.version.as_deref())
    }

    pub fn version(&self) -> Option<Version> {
        Version::parse(self.version_text()?)
    }

    pub fn stack(&self) -> Option<&str> {
        let launch = self.launch.as_deref();
        match (self.facts.get("stack"), launch.map(|launch| launch.dialect.frontend)) {
            (_, Some(Frontend::Nim(_))) => Some("nim"),
            (None | Some("pytorch"), _) if launch.is_some_and(Launch::starts_engine) => Some("vllm"),
            (stated, _) => stated,
        }
    }

    pub fn model(&self) -> Option<String> {
        self.facts
            .get("model")
            .map(|name| name.trim_matches(['"', '\'']).to_owned())
            .or_else(|| self.stated_setting("--model"))
            .filter(|name| !name.is_empty())
    }

    pub fn shape(&self) -> Option<ModelShape> {
        let (dtype, quantization) = (self.stated_setting("--dtype"), self.stated_setting("--quantization"));
        let from_config = self.model_config.as_deref().and_then(ModelShape::from_config);
        from_config.or_else(|| Some(ModelShape::from_name(&self.model()?, dtype.as_deref(), quantization.as_deref())))
    }

    pub fn card(&self) -> Option<Gpu> {
        settings::gpu(self.facts.get("gpu")?)
    }

    pub fn gpu_gib(&self) -> Option<f64> {
        self.number("gpu_gib")
    }

    pub fn gpu_count(&self) -> Option<u32> {
        self.number("gpu_count").map(|count| count as u32).or_else(|| self.launch.as_ref()?.gpu_count)
    }

    /// How to spell settings: the launch decides, and the log fills in what that leaves open.
    pub fn dialect(&self) -> Dialect {
        let of_launch = self.launch.as_ref().map(|launch| launch.dialect);
        let logged_frontend = self.facts.get("frontend").and_then(|name| name.parse().ok());
        let logged_platform = self.facts.get("platform").and_then(|name| name.parse().ok());
        let frontend = of_launch.map(|dialect| dialect.frontend).filter(|frontend| *frontend != Frontend::Other);
        let platform = of_launch.map(|dialect| dialect.platform).filter(|platform| *platform != Platform::Host);
        let frontend = match frontend.or(logged_frontend).unwrap_or(Dialect::default().frontend) {
            Frontend::Nim(generation) => {
                let logged = self.facts.get("nim_generation").and_then(|name| name.parse().ok());
                Frontend::Nim(logged.filter(|logged| *logged != NimGeneration::Unknown).unwrap_or(generation))
            }
            other => other,
        };
        let chart = of_launch.and_then(|dialect| dialect.chart);
        Dialect { frontend, platform: platform.or(logged_platform).unwrap_or(Platform::Host), chart }
    }
}
