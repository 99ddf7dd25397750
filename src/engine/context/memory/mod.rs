//! The variable `memory`: the memory model's budget for the start that a log shows.

mod bar;
mod host;
mod ranks;
mod start;

use std::sync::Arc;

use minijinja::{Value, value::Object};
pub use start::Start;

use super::Scope;
use crate::{
    deploy::{
        Bytes,
        memory::{Basis, Figure},
    },
    rules::script::number,
};

impl Scope {
    /// Built at first use, since few rules need it.
    pub fn start(self: &Arc<Self>) -> Option<Arc<Start>> {
        self.lookup("memory")?.downcast_object()
    }

    fn figure(self: &Arc<Self>, name: &str) -> Option<f64> {
        f64::try_from(self.lookup(name)?).ok().filter(|figure| figure.is_finite())
    }

    /// A variable in GiB.
    pub fn size(self: &Arc<Self>, name: &str) -> Option<Bytes> {
        Some(Bytes::GIB * self.figure(name)?)
    }

    pub fn is_true(self: &Arc<Self>, name: &str) -> bool {
        self.lookup(name).is_some_and(|value| value.is_true())
    }
}

impl Start {
    fn figures(&self) -> [(&'static str, Option<Figure>); 7] {
        let (budget, usage) = (&self.budget, &self.budget.usage);
        // A card's size is as good as a logged one.
        let basis = if self.is_total_implied { Basis::Estimated } else { Basis::Configured };
        [
            ("total", budget.total.map(|total| Figure { basis, ..total })),
            ("weights", usage.weights),
            ("activations", Some(usage.activations)),
            ("non_torch", Some(usage.non_torch)),
            ("graphs", Some(usage.graphs)),
            ("kv_cache", budget.kv_cache),
            ("request", budget.request),
        ]
    }
}

impl Object for Start {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (scenario, budget, name) = (&self.scenario, &self.budget, key.as_str()?);
        let gib = |size: Bytes| number(size.gib());
        let is_estimated = |figure: Option<Figure>| figure.is_some_and(|figure| figure.basis == Basis::Estimated);
        Some(match name {
            "estimated" => self.figures().into_iter().filter(|one| is_estimated(one.1)).map(|one| one.0).collect(),
            "model_size" => gib(scenario.model_size()?),
            "headroom" => gib(budget.total?.size * (1.0 - budget.utilization)),
            "weights_room" => gib(scenario.weights_room()?),
            "weights_fit" => scenario.weights_fit()?.into(),
            "utilization" => number(budget.utilization),
            "highest_utilization" => number(scenario.highest_utilization()),
            "context" => budget.context?.into(),
            "max_context" => scenario.logged.max_context.or_else(|| scenario.max_context())?.into(),
            "safe_context" => scenario.safe_context()?.into(),
            "sequences" => budget.sequences.into(),
            "batched_tokens" => budget.batched_tokens.into(),
            "host" => self.host.clone(),
            "tp" => scenario.settings.parallelism.tensor.into(),
            "gpus" => scenario.settings.parallelism.gpus().into(),
            "next_tp" => scenario.next_split()?.tensor.into(),
            "next_gpus" => scenario.next_split()?.gpus().into(),
            _ => gib(self.figures().into_iter().find(|one| one.0 == name)?.1?.size),
        })
    }
}
