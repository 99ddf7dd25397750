//! Copies a budget's figures into the report's `fit`.

use crate::{
    deploy::{
        Bytes,
        memory::{Basis, Budget, Feasibility, Figure, Obstacle, Scenario},
    },
    report::{Fit, FitHost, FitShare, FitVerdict},
};

/// Rounded to hundredths, as vLLM logs sizes.
pub fn gib(size: Bytes) -> f64 {
    hundredths(size.gib())
}

pub fn hundredths(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}

/// The verdict and the figures, without any words or advice.
pub fn of(scenario: &Scenario, budget: &Budget) -> Fit {
    let host = scenario.host_needs();
    // With a setting that vLLM refuses, no memory is divided, and only a shorter context can help.
    let is_refused = budget.obstacle.is_some();
    let has_context = matches!(budget.obstacle, None | Some(Obstacle::ContextAboveLimit { .. }));
    Fit {
        verdict: match budget.feasibility() {
            Feasibility::Fits if scenario.settings.uncounted().is_empty() => FitVerdict::Fits,
            Feasibility::Fits | Feasibility::Tight => FitVerdict::Tight,
            Feasibility::No => FitVerdict::No,
            Feasibility::Unknown => FitVerdict::Unknown,
        },
        weights_gib: budget.usage.weights.map(|weights| gib(weights.size)),
        kv_cache_gib: budget.kv_cache.map(|cache| gib(cache.size.max(Bytes::default()))),
        kv_cache_tokens: budget.kv_tokens,
        context: budget.context,
        max_context: scenario.max_context().filter(|_| has_context),
        concurrency: budget.concurrency().filter(|_| !is_refused).map(hundredths),
        spare_gib: budget.margin.filter(|_| !is_refused).map(|margin| gib(margin.spare)),
        error_gib: budget.margin.filter(|_| !is_refused).map(|margin| gib(margin.error)),
        memory: if is_refused { Vec::new() } else { shares(budget) },
        host: (!scenario.hardware.is_cpu).then(|| FitHost {
            ram_gib: gib(host.ram),
            shared_memory_gib: gib(host.shared_memory),
            disk_gib: host.disk.map(gib),
        }),
        ..Fit::default()
    }
}

fn shares(budget: &Budget) -> Vec<FitShare> {
    let Some(cache) = budget.kv_cache else { return Vec::new() };
    let cache = match budget.needed {
        Some(needed) if needed > cache.size => ("KV cache that is needed", Figure::estimated(needed)),
        _ => ("KV cache", cache),
    };
    let usage = &budget.usage;
    let overhead =
        [("activations", usage.activations), ("non-torch memory", usage.non_torch), ("CUDA graphs", usage.graphs)];
    let parts = usage.weights.map(|weights| ("weights", weights)).into_iter().chain([cache]).chain(overhead);
    let share = |(name, figure): (&str, Figure)| {
        let basis = match figure.basis {
            Basis::Logged => "logged",
            Basis::Configured => "configured",
            Basis::Estimated => "estimated",
        };
        FitShare { name: name.to_owned(), gib: gib(figure.size), basis: basis.to_owned() }
    };
    parts.map(share).filter(|share| share.gib > 0.0).collect()
}
