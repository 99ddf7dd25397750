//! The variable `launch_memory`: the memory model's figures for the launch rules, each computed when it is read.

use std::sync::{Arc, OnceLock};

use minijinja::{Value, value::Object};

use super::{
    estimate::Estimate,
    plans::{self, Advice},
};
use crate::{
    deploy::{
        Bytes, Precision, ShapeSource, VLLM,
        memory::{Basis, MaxModelLen, Obstacle},
    },
    engine::fit::gib,
    rules::script::number,
};

/// What two engines on one GPU may take together.
const SHARED_UTILIZATION: f64 = 0.9;
/// A RAM limit is advised in multiples of this, with one to spare.
const RAM_STEP_GIB: f64 = 4.0;

#[derive(Debug)]
pub struct LaunchMemory {
    pub estimate: Estimate,
    /// The utilization of the engine that starts before this one.
    earlier_utilization: Option<f64>,
    advice: OnceLock<Advice>,
}

impl LaunchMemory {
    pub fn new(estimate: Estimate, earlier: Option<&Self>) -> Arc<Self> {
        let earlier_utilization = earlier.and_then(Self::utilization);
        Arc::new(Self { estimate, earlier_utilization, advice: OnceLock::new() })
    }

    /// The launch's own, or else the default of its release.
    fn utilization(&self) -> Option<f64> {
        const FLAG: &str = "--gpu-memory-utilization";
        match self.estimate.engine.get(FLAG) {
            Some(setting) => setting.value.as_ref()?.parse().ok(),
            None if self.estimate.is_release_stated => Some(self.estimate.budget.utilization),
            None => VLLM.settings.default(FLAG, None)?.parse().ok(),
        }
    }

    fn advice(&self) -> &Advice {
        self.advice.get_or_init(|| plans::advice(&self.estimate))
    }

    fn of_gpu(&self, name: &str) -> Option<Value> {
        let Estimate { scenario, budget, .. } = &self.estimate;
        let safe = scenario.safe_utilization();
        Some(match name {
            "total_gib" => size(budget.total?.size),
            "utilization" => number(self.utilization()?),
            "headroom_gib" => size(scenario.headroom()?),
            "has_safe_headroom" => scenario.has_safe_headroom().into(),
            "is_extensible" => (self.estimate.is_release_stated && scenario.has_extensible_cache()).into(),
            "is_fixed" => (scenario.settings.cache_size.is_some() || scenario.settings.cache_blocks.is_some()).into(),
            "is_fixed_too_small" => {
                let fixed = budget.kv_cache.filter(|cache| cache.basis == Basis::Configured);
                (budget.obstacle.is_none() && fixed.is_some_and(|cache| budget.needed > Some(cache.size))).into()
            }
            "safe_utilization" => number(safe),
            "fits_safe_utilization" => self.estimate.may_fit_in(safe).into(),
            "safe_loss_gib" => size(budget.total?.size * (budget.utilization - safe)),
            "overcommits" => (self.earlier_utilization? + self.utilization()? > 1.0).into(),
            "earlier_utilization" => number(self.earlier_utilization?),
            "utilization_left" => {
                let left = ((SHARED_UTILIZATION - self.earlier_utilization?) * 100.0).round() / 100.0;
                number(Some(left).filter(|&left| left >= 0.2 && self.estimate.may_fit_in(left))?)
            }
            _ => return None,
        })
    }

    fn of_model(&self, name: &str) -> Option<Value> {
        let Estimate { scenario, budget, .. } = &self.estimate;
        let model = scenario.model.as_deref();
        Some(match name {
            "shortfall" => self.estimate.shortfall().map_or("", Into::into).into(),
            "model" => self.estimate.name.as_str().into(),
            "is_by_name" => model.is_none_or(|model| model.source == ShapeSource::Table).into(),
            "heads" => model?.heads.into(),
            "is_multimodal" => (model?.is_multimodal() && !scenario.settings.is_text_only).into(),
            "checkpoint_gib" => size(scenario.host_needs().disk?),
            "weights_gib" => size(budget.usage.weights?.size),
            "gpus" => {
                self.estimate.granted.filter(|_| self.estimate.is_nim()).unwrap_or(scenario.settings.gpus()).into()
            }
            "context" => budget.context?.into(),
            "is_default_context" => (scenario.settings.context == MaxModelLen::Default).into(),
            "context_limit" => match budget.obstacle? {
                Obstacle::ContextAboveLimit { limit } => limit.into(),
                _ => return None,
            },
            "states" => budget.state_blocks?.into(),
            "yarn_context" => model?.context.filter(|limit| limit.without_yarn.is_some())?.longest.into(),
            "max_context" => scenario.max_context()?.into(),
            "reasons" => self.estimate.assessment()?.fit.explanation.into(),
            "assumptions" => self.estimate.assessment()?.fit.assumptions.join("; ").into(),
            "four_bit_gib" => size(self.estimate.nim_weights(Precision::INT4)?),
            "eight_bit_gib" => size(self.estimate.nim_weights(Precision::EightBit)?),
            "plans" => self.advice().editable.iter().cloned().collect(),
            "other_plans" => self.advice().manual.iter().cloned().collect(),
            _ => return None,
        })
    }

    fn of_host(&self, name: &str) -> Option<Value> {
        let engine = &self.estimate.engine;
        let given = |name| engine.get(name)?.value.as_ref()?.parse::<f64>().ok().filter(|value| value.is_finite());
        // Only the data-parallel replicas that this command starts use its host.
        let mut local = self.estimate.scenario.clone();
        let settings = &mut local.settings;
        if ["--data-parallel-rank", "--data-parallel-external-lb"].iter().any(|name| engine.get(name).is_some()) {
            settings.data_parallel = None;
        } else if engine.get("--data-parallel-size-local").is_some() {
            settings.data_parallel = given("--data-parallel-size-local").map(|count| count.clamp(1.0, 4096.0) as u64);
        }
        let offload = settings.offload * settings.gpus() as f64;
        let cpu_cache = settings.cpu_cache_size.unwrap_or_default() * settings.parallelism.gpus() as f64;
        let caches = cpu_cache + Bytes::GIB * given("--kv-offloading-size").unwrap_or(0.0);
        Some(match name {
            "swap_gib" => size(local.swap_space()),
            "offload_gib" => size(offload),
            "cpu_cache_gib" => size(cpu_cache),
            "pinned_gib" => size(local.swap_space() + offload + caches),
            "ram_limit_gib" => {
                number((((local.host_needs().ram + cpu_cache).gib() / RAM_STEP_GIB).ceil() + 1.0) * RAM_STEP_GIB)
            }
            "queues_gib" => size(local.host_needs().shared_memory),
            // The API server and the engine each hold one.
            "image_cache_gib" => {
                let default = || VLLM.settings.default("--mm-processor-cache-gb", Some(local.release))?.parse().ok();
                number(2.0 * given("--mm-processor-cache-gb").or_else(default)?)
            }
            _ => return None,
        })
    }
}

fn size(size: Bytes) -> Value {
    number(gib(size))
}

impl Object for LaunchMemory {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        self.of_gpu(name).or_else(|| self.of_model(name)).or_else(|| self.of_host(name))
    }
}
