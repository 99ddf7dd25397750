//! The deployment as a report shows it.

use minijinja::Value;

use super::{Deployment, Scope};
use crate::{
    deploy::{Stack, VLLM},
    report,
};

impl Deployment {
    /// The stack, its version, the model and the GPU.
    pub fn identity(&self) -> report::Deployment {
        let logged = |id| self.facts.get(&format!("{id}_version"));
        let id = self.stack().unwrap_or(VLLM.id);
        let version = Stack::by_id(id).map_or_else(|| logged(id), |stack| self.version_of(stack)).map(str::to_owned);
        let vllm_version = self.version_text().filter(|_| id != VLLM.id).map(str::to_owned);
        let stack = self.stack().map(str::to_owned);
        let gpu = self.facts.get("gpu").map(str::to_owned);
        report::Deployment { stack, version, vllm_version, model: self.model(), gpu, ..report::Deployment::default() }
    }
}

impl Scope {
    pub fn deployment_summary(self: &std::sync::Arc<Self>) -> report::Deployment {
        let deployment = &self.context.deployment;
        let number = |name: &str| self.lookup(name).and_then(|value: Value| f64::try_from(value).ok());
        let ranks = deployment.gpu_count().or_else(|| {
            Some(self.implied_tensor_size().map(|size| size as f64).or_else(|| number("gpus_in_use"))? as u32)
        });
        let is_on_cpu = || self.lookup("ranks_are_on_cpu").is_some_and(|value| value.is_true());
        report::Deployment {
            gpu_count: ranks.filter(|_| !is_on_cpu()),
            gpu_gib: deployment.gpu_gib(),
            settings: deployment.chosen_settings(),
            memory: self.memory_bar(),
            ..deployment.identity()
        }
    }
}
