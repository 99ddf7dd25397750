//! The changes that a scenario allows, each with its values from the mildest to the strongest.

use super::{
    Adjustment, Budget, Feasibility, GPUS_PER_NODE, MaxModelLen, Obstacle, Parallelism, Scenario,
    logged::OomPhase,
    resolved::{Resolved, Sizing},
};
use crate::deploy::{Bytes, Model};

/// The shortest context that is advised. One image can be thousands of tokens.
const USEFUL_CONTEXT: u64 = 4096;
const USEFUL_MULTIMODAL_CONTEXT: u64 = 8192;
const CONTEXT_STEP: u64 = 1024;
const FEWEST_SEQUENCES: u64 = 16;
/// The utilization that vLLM long had as its default, and a cut in it that leaves ample room.
const USUAL_PERCENT: u32 = 90;
const AMPLE_CUT_PERCENT: u32 = 5;

/// The values of one setting, mildest first. It is never empty.
pub type Lever = Vec<Adjustment>;

/// In the order in which a plan lists its changes.
pub fn of(scenario: &Scenario) -> Vec<Lever> {
    let (run, budget) = (Resolved::new(scenario, &scenario.settings), scenario.budget());
    let (settings, hardware) = (run.settings, run.hardware);
    let only_if = |is_offered: bool, adjustment| if is_offered { vec![adjustment] } else { Vec::new() };
    let logged = &scenario.logged;
    let is_multimodal = run.model.map_or(logged.takes_media, Model::is_multimodal) && !settings.is_text_only;
    let is_quantized = settings.precision.is_some()
        || logged.keeps_precision
        || settings.is_precision_unknown
        || run.model.is_some_and(|model| model.precision.is_some());
    // A batch must hold one whole image, or one block of a recurrent model.
    let fewest_tokens = if is_multimodal || run.is_recurrent() { 4096 } else { 1024 };
    let fewest_sequences = FEWEST_SEQUENCES.max(settings.concurrency.unwrap_or(1));
    // A failed trial run shows only part of its peak, so the batch shrinks to a quarter at least.
    let mildest_cut = |now: u64| if failed_in(scenario, OomPhase::Profiling) { now / 4 + 1 } else { now };
    let smaller = |now: u64, least: u64| halvings(mildest_cut(now).max(least + 1).min(now), least);
    // With neither the weights nor a peak known, the log shows too little of the start to value a smaller batch.
    let knows_batch = budget.usage.weights.is_some() || logged.activations.is_some() || logged.out_of_memory.is_some();
    let sequences = smaller(budget.sequences, fewest_sequences).filter(|_| knows_batch);
    let batch = smaller(budget.batched_tokens, fewest_tokens.max(budget.sequences));
    let batch = batch.filter(|_| run.is_chunked() && knows_batch);
    // Before 0.16, weights are quantized only once all of them are on the GPU.
    let loads_whole =
        || budget.total.is_some_and(|total| budget.usage.weights_size() + hardware.held_at_start() < total.size);
    let mut contexts = context(&run, is_multimodal);
    if !run.is_chunked() && failed_in(scenario, OomPhase::Profiling) {
        let longest = mildest_cut(budget.batched_tokens).max(USEFUL_MULTIMODAL_CONTEXT);
        contexts.retain(|change| matches!(change, Adjustment::Context(tokens) if *tokens <= longest));
    }
    if let (None, Some(safe)) = (budget.kv_cache, budget.kv_tokens.and_then(|_| scenario.safe_context())) {
        contexts.retain(|change| matches!(change, Adjustment::Context(tokens) if *tokens <= safe));
    }
    // A shorter whole prefill also frees activations, but only the context that vLLM states is certain.
    if let (false, Some(safe)) = (run.is_chunked(), logged.max_context.and_then(|_| scenario.safe_context())) {
        let is_certain = |change: &Adjustment| matches!(change, Adjustment::Context(tokens) if *tokens <= safe);
        if contexts.iter().any(is_certain) {
            contexts.retain(is_certain);
        }
    }
    let levers = [
        if matches!(run.sizing(), Sizing::Fixed(_)) {
            cache_size(scenario, &budget)
        } else {
            utilization(scenario, &run, &budget)
        },
        sequences.map(Adjustment::Sequences).collect(),
        batch.map(Adjustment::BatchedTokens).collect(),
        only_if(!settings.is_eager && !hardware.is_cpu && (knows_batch || logged.graphs.is_some()), Adjustment::Eager),
        only_if(hardware.has_fp8() && run.cache_element().0 > 1.0, Adjustment::Fp8Cache),
        // Before 0.11, a tower with no inputs was loaded all the same.
        only_if(is_multimodal && run.is_from(11, 0), Adjustment::TextOnly),
        only_if(hardware.has_fp8() && !is_quantized && (run.is_from(16, 0) || loads_whole()), Adjustment::Fp8Weights),
        only_if(
            !is_quantized && !hardware.is_cpu && hardware.generation().is_none_or(|major| major >= 7),
            Adjustment::FourBitCheckpoint,
        ),
        offload(scenario, &budget),
        contexts,
    ];
    let is_usable = |lever: &Lever| lever.first().is_some_and(|mildest| mildest.is_supported(scenario));
    levers.into_iter().filter(is_usable).collect()
}

fn failed_in(scenario: &Scenario, phase: OomPhase) -> bool {
    scenario.logged.out_of_memory.is_some_and(|failure| failure.phase == phase)
}

/// The powers of two below `from`, down to `least`.
fn halvings(from: u64, least: u64) -> impl Iterator<Item = u64> {
    (0..32).rev().map(|power| 1 << power).filter(move |value| (least..from).contains(value))
}

pub fn utilization(scenario: &Scenario, run: &Resolved, budget: &Budget) -> Lever {
    let Some(total) = budget.total else { return Vec::new() };
    let share = |percent: u32| Adjustment::Utilization(f64::from(percent) / 100.0);
    let current = (budget.utilization * 100.0).round() as u32;
    if failed_in(scenario, OomPhase::AfterSizing) {
        let after = |percent: &u32| scenario.with(share(*percent)).budget();
        let relieves = |budget: Budget| budget.relief.is_some_and(|relief| relief.feasibility() == Feasibility::Fits);
        let Some(mildest) = (1..current).rev().find(|percent| relieves(after(percent))) else { return Vec::new() };
        // More allocations follow the one that failed, so the cache gives up more than enough if it can.
        let usual = if run.sizing() == Sizing::Extensible { 100 } else { USUAL_PERCENT };
        let ample = current.saturating_sub(AMPLE_CUT_PERCENT).min(usual).max(1);
        let fitting = (ample..mildest).find(|percent| after(percent).feasibility() == Feasibility::Fits);
        return vec![share(fitting.unwrap_or(mildest))];
    }
    if run.sizing() == Sizing::Extensible {
        // vLLM keeps its own margin, so the cap can go.
        return (current < 100).then(|| share(100)).into_iter().collect();
    }
    let highest = highest_percent(scenario, run, budget, total.size);
    if budget.obstacle == Some(Obstacle::UtilizationNotFree) {
        return (highest > 0).then(|| share(highest)).into_iter().collect();
    }
    // A GPU that has run out once is not filled to the brim.
    let highest = if scenario.logged.out_of_memory.is_some() { highest.min(USUAL_PERCENT) } else { highest };
    (current + 1..=highest).map(share).collect()
}

/// The highest utilization that is free, and leaves room for what the budget does not count.
fn highest_percent(scenario: &Scenario, run: &Resolved, budget: &Budget, total: Bytes) -> u32 {
    const HIGHEST: u32 = 95;
    const LATE_ALLOCATIONS_GIB: f64 = 0.5;
    let free = scenario.logged.free.unwrap_or(total - run.hardware.held_at_start());
    let counts_graphs = run.sizing() == Sizing::Profiled { counts_graphs: true };
    let graphs = if counts_graphs { Bytes::default() } else { budget.usage.graphs.size };
    let late = (Bytes::GIB * LATE_ALLOCATIONS_GIB).min(total * 0.03);
    (((free - graphs - late) / total * 100.0) as u32).min(HIGHEST)
}

/// A fixed cache that is just large enough, whether it is too small now or too large for the device. After a
/// failed allocation, one that is smaller by the deficit and a GiB.
fn cache_size(scenario: &Scenario, budget: &Budget) -> Lever {
    let step = if scenario.settings.cache_size.is_some() { Bytes::MIB * 128.0 } else { Bytes::GIB };
    let steps = match scenario.logged.out_of_memory.filter(|failure| failure.phase == OomPhase::AfterSizing) {
        Some(failure) => budget.kv_cache.map(|cache| ((cache.size - failure.deficit - Bytes::GIB) / step).floor()),
        // Logs round to 0.01 GiB.
        None => budget.needed.map(|needed| ((needed * 1.02 + Bytes::GIB * 0.01) / step).ceil()),
    };
    steps.filter(|&steps| steps >= 1.0).map(|steps| Adjustment::CacheSize(step * steps)).into_iter().collect()
}

/// Up to half the weights, within the RAM that the engine leaves. Unified memory has nowhere to offload to.
fn offload(scenario: &Scenario, budget: &Budget) -> Lever {
    let (hardware, settings) = (&scenario.hardware, &scenario.settings);
    if hardware.is_cpu || hardware.is_unified() {
        return Vec::new();
    }
    let half = budget.usage.weights_size() / 2.0;
    let spare_ram = hardware.ram.map(|ram| (ram - scenario.host_needs().ram) / settings.gpus() as f64);
    let most = settings.offload + spare_ram.map_or(half, |spare| spare.min(half));
    let sizes = settings.offload.gib() as u64 + 1..=(most.gib() as u64).min(1024);
    sizes.map(|gib| Adjustment::Offload(Bytes::GIB * gib as f64)).collect()
}

fn context(run: &Resolved, is_multimodal: bool) -> Lever {
    let Some(current) = run.context().filter(|_| run.settings.context != MaxModelLen::Auto) else { return Vec::new() };
    let limit = run.context_limit().filter(|&limit| limit < current);
    let shortest = if is_multimodal { USEFUL_MULTIMODAL_CONTEXT } else { USEFUL_CONTEXT };
    let steps = (shortest / CONTEXT_STEP..limit.unwrap_or(current).div_ceil(CONTEXT_STEP)).rev();
    limit.into_iter().chain(steps.map(|step| step * CONTEXT_STEP)).map(Adjustment::Context).collect()
}

impl Scenario {
    /// The split over exactly `gpus` GPUs with the most tensor parallelism that the model's heads allow.
    pub fn split_over(&self, gpus: u64) -> Option<Parallelism> {
        let is_valid = |split: &Parallelism| match &self.model {
            Some(model) => model.splits_over(split.tensor) && split.pipeline <= model.layers.len() as u64,
            // Nearly every model has a multiple of eight heads.
            None => split.tensor.is_power_of_two(),
        };
        let sizes =
            (1..=GPUS_PER_NODE.max(self.settings.parallelism.tensor)).rev().filter(|&size| gpus.is_multiple_of(size));
        sizes.map(|tensor| Parallelism { tensor, pipeline: gpus / tensor }).find(is_valid)
    }
}
