//! Adds a failure to the scenario of a start. An estimate that the failure disproves is not used.

use std::sync::Arc;

use crate::{
    deploy::memory::{Basis, Feasibility, Obstacle, OomPhase, OutOfMemory, PeakSite, Scenario},
    engine::context::{Scope, Start},
    rules::Failure,
};

/// Weights that are estimated below this share of the GPU do not explain a failed load.
const LEAST_FILLING_SHARE: f64 = 0.85;

/// The scenario to solve, or `None` if a plan for it could not be trusted.
pub fn scenario(failure: Failure, start: &Start, scope: &Arc<Scope>) -> Option<Scenario> {
    let (mut scenario, budget) = (start.scenario.clone(), &start.budget);
    // A count of blocks has no size without the shape, and the rules advise its removal.
    if scenario.settings.cache_blocks.is_some() {
        return None;
    }
    let mut deficit = scope.size("oom_short_gib").unwrap_or_default();
    let phase = match failure {
        Failure::KvCache => {
            let is_logged = scenario.logged.kv_cache.is_some() || scenario.logged.kv_tokens.is_some();
            let is_explained = is_logged || budget.kv_cache.is_some_and(|cache| cache.size.0 <= 0.0);
            // The weights and the cache imply no GPU if the overhead is far above its estimate.
            let is_disproved = scenario.logged.kv_cache.is_some_and(|cache| cache.0 < 0.0)
                && budget.usage.weights.is_some()
                && budget.total.is_none();
            return (is_explained && !is_disproved).then_some(scenario);
        }
        Failure::BusyGpu => return (budget.obstacle == Some(Obstacle::UtilizationNotFree)).then_some(scenario),
        Failure::Load => {
            let total = budget.total.filter(|_| !start.is_total_implied)?.size;
            (budget.usage.weights?.size >= total * LEAST_FILLING_SHARE).then_some(OomPhase::Loading)?
        }
        Failure::Profile => {
            add_failed_peak(&mut scenario, start, scope)?;
            OomPhase::Profiling
        }
        Failure::AfterSizing => {
            // Neither a share of the GPU nor its graphs can be valued without a size.
            budget.total.or(budget
                .kv_cache
                .filter(|_| scenario.settings.cache_size.is_some() || scenario.logged.graphs.is_some()))?;
            if scope.is_true("oom_in_capture") {
                deficit = deficit.max(scenario.graphs_beyond_headroom().unwrap_or_default());
            }
            forget_disproved_cache(&mut scenario, start);
            OomPhase::AfterSizing
        }
    };
    scenario.logged.out_of_memory = Some(OutOfMemory { deficit, phase });
    Some(scenario)
}

/// The trial run's peak is at least what it had allocated and what it asked for. A layer's output is twice its input
/// or more, so the peak is also at least twice the request.
fn add_failed_peak(scenario: &mut Scenario, start: &Start, scope: &Arc<Scope>) -> Option<()> {
    let asked = scope.size("oom_asked_gib")?;
    let allocated = scope.size("oom_tensors_gib").zip(scenario.logged.weights).map(|(all, weights)| all - weights);
    let least = (asked * 2.0).max(asked + allocated.unwrap_or_default());
    scenario.logged.activations = Some(least.max(start.budget.usage.activations.size));
    scenario.logged.peak_site =
        Some(if scope.is_true("oom_in_sampler") { PeakSite::Sampler } else { PeakSite::Forward });
    Some(())
}

/// vLLM accepted the cache, so an estimate by which it is too small is wrong. Only the GPU's size is then kept.
fn forget_disproved_cache(scenario: &mut Scenario, start: &Start) {
    let is_stated = start.budget.request.is_some_and(|request| request.basis == Basis::Logged);
    if start.budget.feasibility() != Feasibility::Fits && !is_stated {
        scenario.hardware.memory = start.budget.total.map(|total| total.size);
        (scenario.model, scenario.checkpoint_size) = (None, None);
        let logged = &mut scenario.logged;
        (logged.weights, logged.kv_cache, logged.kv_tokens) = (None, None, None);
    }
}
