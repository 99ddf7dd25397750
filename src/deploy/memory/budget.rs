//! The budget of one GPU, and whether the scenario fits in it.

use super::{
    Adjustment, Basis, Figure, MaxModelLen, Scenario,
    cache::CacheLayout,
    logged::OomPhase,
    overhead, request,
    resolved::{Resolved, Sizing},
    usage::Usage,
};
use crate::deploy::{Bytes, shape::ShapeSource};

/// The share by which an estimate of overhead may be off.
const OVERHEAD_ERROR: f64 = 0.3;
/// A failed allocation is rarely the last one, so a fix must free this much more.
const OOM_MARGIN_GIB: f64 = 0.5;
/// Even an idle GPU has this much in use when vLLM checks what is free.
const LEAST_CONTEXT_GIB: f64 = 0.15;
/// `--max-model-len auto` counts as fitting if it is sure to keep this context.
const SHORTEST_AUTO_CONTEXT: u64 = 4096;
/// The search for the longest context stops here for a model with no limit.
const LONGEST_CONTEXT: u64 = 1 << 24;

#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// The device's memory. Where it is not stated, it is derived from the logged weights and cache.
    pub total: Option<Figure>,
    pub usage: Usage,
    /// Negative if the rest exceeds the budget already.
    pub kv_cache: Option<Figure>,
    /// The cache of one request of `context` tokens.
    pub request: Option<Figure>,
    /// What the cache must hold, for the concurrency that is wanted.
    pub needed: Option<Bytes>,
    /// The "GPU KV cache size" that the release logs.
    pub kv_tokens: Option<u64>,
    /// The blocks of recurrent state that the sequences need, where they need more than the requests do.
    pub state_blocks: Option<u64>,
    /// The tightest limit. `None` if too little is known.
    pub margin: Option<Margin>,
    /// What stops the start whatever the margin.
    pub obstacle: Option<Obstacle>,
    /// The values in force, defaults included.
    pub utilization: f64,
    pub context: Option<u64>,
    pub sequences: u64,
    pub batched_tokens: u64,
    /// What the changes free beyond the deficit of a logged out-of-memory error.
    pub relief: Option<Margin>,
    /// What the cache has beyond what it must hold.
    pub cache_margin: Option<Margin>,
}

/// How far a scenario is within a limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Margin {
    /// Negative for a deficit.
    pub spare: Bytes,
    /// How far `spare` may be off.
    pub error: Bytes,
}

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feasibility {
    No,
    Unknown,
    /// Within the estimate's error, on either side.
    Tight,
    Fits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    ContextAboveLimit {
        limit: u64,
    },
    /// The tensor-parallel size does not divide the attention heads or the KV heads.
    HeadsNotDivisible {
        heads: u64,
    },
    TooFewGpus {
        available: u64,
    },
    /// The utilization asks for more than is free at the start.
    UtilizationNotFree,
    /// The log gives the cache in tokens only, and they are fewer than the context.
    TooFewTokens {
        tokens: u64,
    },
}

impl Margin {
    pub fn feasibility(self) -> Feasibility {
        if self.spare >= self.error {
            Feasibility::Fits
        } else if (self.spare + self.error).0 >= 0.0 {
            Feasibility::Tight
        } else {
            Feasibility::No
        }
    }

    /// The one with the worse verdict, or else with less to spare.
    fn tighter(self, other: Self) -> Self {
        if (other.feasibility(), other.spare) < (self.feasibility(), self.spare) { other } else { self }
    }
}

impl Budget {
    pub fn feasibility(&self) -> Feasibility {
        match (self.obstacle, self.margin) {
            (Some(_), _) => Feasibility::No,
            (None, Some(margin)) => margin.feasibility(),
            (None, None) if self.kv_tokens.is_some() && self.context.is_some() => Feasibility::Fits,
            (None, None) => Feasibility::Unknown,
        }
    }

    /// How many requests of the whole context the cache holds at once.
    pub fn concurrency(&self) -> Option<f64> {
        Some((self.kv_cache?.size / self.request?.size).max(0.0))
    }
}

impl Scenario {
    pub fn budget(&self) -> Budget {
        let Some(longest) = (self.settings.context == MaxModelLen::Auto).then(|| self.max_context()).flatten() else {
            return Calculation::new(self).budget();
        };
        let with_context = |tokens| Calculation::new(&self.with(Adjustment::Context(tokens))).budget();
        let mut budget = with_context(longest);
        // vLLM shortens the context to what fits, so an error in the estimate does not stop the start.
        if with_context(longest.min(SHORTEST_AUTO_CONTEXT)).feasibility() == Feasibility::Fits
            && let Some(margin) = budget.margin.as_mut().filter(|margin| margin.spare.0 >= 0.0)
        {
            margin.error = Bytes(margin.error.0.min(margin.spare.0));
        }
        budget
    }

    /// The longest context with which vLLM starts, up to the model's limit. `None` if none does, or it is not known.
    pub fn max_context(&self) -> Option<u64> {
        let mut alone = self.clone();
        alone.settings.concurrency = None;
        alone.original.iter_mut().for_each(|settings| settings.concurrency = None);
        let starts = |context| {
            let changed = alone.with(Adjustment::Context(context));
            let budget = Calculation::new(&changed).budget();
            match (budget.margin, budget.request) {
                (Some(margin), Some(_)) => margin.spare.0 >= 0.0,
                _ => budget.kv_tokens >= Some(context),
            }
        };
        let limit = Resolved::new(self, &self.settings).context_limit().unwrap_or(LONGEST_CONTEXT);
        let (mut fitting, mut failing) = (0, limit + 1);
        while failing - fitting > 1 {
            let middle = fitting.midpoint(failing);
            *if starts(middle) { &mut fitting } else { &mut failing } = middle;
        }
        Some(fitting).filter(|&tokens| tokens > 0)
    }
}

/// The settings that the log belongs to and those asked about, each with what it uses.
struct Calculation<'a> {
    scenario: &'a Scenario,
    before: Resolved<'a>,
    after: Resolved<'a>,
    used_before: Usage,
    used_after: Usage,
    total: Option<Figure>,
    logged_cache: Option<Figure>,
}

impl<'a> Calculation<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        let before = Resolved::new(scenario, scenario.original_settings());
        let after = Resolved::new(scenario, &scenario.settings);
        let logged_cache = logged_cache(scenario, &before).filter(|_| !matches!(before.sizing(), Sizing::Fixed(_)));
        let mut used_before = Usage::estimate(scenario, &before).with_logged(scenario, &before);
        if let (Some(total), Some(cache)) = (before.total, logged_cache) {
            used_before =
                used_before.reconciled(used_before.room(&before, total.size, scenario.logged.free) - cache.size);
        }
        let implied = || used_before.implied_total(&before, logged_cache?.size).map(Figure::estimated);
        // The weights were loaded, so a smaller total shows only that the overhead is underestimated.
        let total = before.total.or_else(|| implied().filter(|total| total.size >= used_before.weights_size()));
        let used_after = used_before.rescaled(scenario, &before, &after);
        Self { scenario, before, after, used_before, used_after, total, logged_cache }
    }

    fn budget(&self) -> Budget {
        let run = &self.after;
        let kv_cache = self.kv_cache();
        let request = request::size(&self.scenario.logged, &self.before, run);
        let kv_tokens = self.kv_tokens(kv_cache, request);
        let relief = self.relief();
        let capacity = kv_cache.map(|cache| self.capacity(cache, request));
        let limits = [capacity, self.beside_fixed_cache(), relief];
        let blocks = request::state_blocks(run);
        let is_bound_by_state = |model| {
            let requests = request.map(|request| request.size * run.settings.concurrency.unwrap_or(1) as f64);
            Some(CacheLayout::new(model, run).block * blocks as f64) > requests
        };
        Budget {
            total: self.total,
            usage: self.used_after,
            kv_cache,
            request,
            needed: request.map(|request| request::needed(run, request.size)),
            kv_tokens,
            state_blocks: (blocks > 0 && run.model.is_some_and(is_bound_by_state)).then_some(blocks),
            margin: limits.into_iter().flatten().reduce(Margin::tighter),
            obstacle: self.obstacle(kv_tokens.filter(|_| kv_cache.is_none())),
            utilization: run.utilization(),
            context: run.context(),
            sequences: run.sequences(),
            batched_tokens: run.batched_tokens(),
            relief,
            cache_margin: capacity,
        }
    }

    fn is_unchanged(&self) -> bool {
        self.before.settings == self.after.settings
    }

    fn room_after(&self) -> Option<Bytes> {
        self.used_after.weights?;
        Some(self.used_after.room(&self.after, self.total?.size, self.scenario.logged.free))
    }

    /// How much more room the changes give the cache. A new utilization can be valued only on a known total.
    fn room_gained(&self) -> Option<Bytes> {
        let is_same_share = self.before.settings.utilization == self.after.settings.utilization;
        let total = self.total.map(|total| total.size).or(is_same_share.then(Bytes::default))?;
        let free = self.scenario.logged.free;
        Some(self.used_after.room(&self.after, total, free) - self.used_before.room(&self.before, total, free))
    }

    fn kv_cache(&self) -> Option<Figure> {
        let run = &self.after;
        let by_blocks = || Some(CacheLayout::new(run.model?, run).block * run.settings.cache_blocks? as f64);
        match (by_blocks(), run.sizing(), self.logged_cache) {
            (Some(size), ..) => Some(Figure::configured(size)),
            (None, Sizing::Fixed(size), _) => Some(size),
            (None, _, Some(cache)) => Some(cache.moved_to(cache.size + self.room_gained()?)),
            (None, _, None) => self.room_after().map(Figure::estimated),
        }
    }

    fn kv_tokens(&self, cache: Option<Figure>, request: Option<Figure>) -> Option<u64> {
        let run = &self.after;
        match (self.scenario.logged.kv_tokens, cache, run.model) {
            (logged @ Some(_), ..) if self.is_unchanged() => logged,
            // No change that is advised shrinks the cache, save a lower utilization.
            (logged, None, _) => logged.filter(|_| run.utilization() >= self.before.utilization()),
            (_, Some(cache), Some(model)) => {
                let layout = CacheLayout::new(model, run);
                Some(layout.logged_tokens(layout.blocks_in(cache.size), run.context()?))
            }
            (_, Some(cache), None) => Some((cache.size / request?.size * run.context()? as f64) as u64),
        }
    }

    /// Whether the cache holds what it must.
    fn capacity(&self, cache: Figure, request: Option<Figure>) -> Margin {
        let Some(request) = request else {
            // The need is a guess, so it can make the verdict no worse than tight unless there is no cache at all.
            let typical = self.scenario.guessed_request();
            let doubt = if cache.size.0 > 0.0 { typical } else { Bytes::default() };
            return Margin { spare: cache.size - typical, error: self.cache_error(cache) + doubt };
        };
        // Logs round to 0.01 GiB, which matters once a logged size is rescaled, and the cache moves between starts.
        let is_rescaled = self.scenario.logged.request.is_some() && request.basis != Basis::Logged;
        let rounding = if is_rescaled { (Bytes::GIB * 0.01).max(cache.size * 0.02) } else { Bytes::default() };
        let spare = cache.size - request::needed(&self.after, request.size);
        Margin { spare, error: self.cache_error(cache) + rounding }
    }

    fn cache_error(&self, cache: Figure) -> Bytes {
        let (old, new) = (&self.used_before, &self.used_after);
        match self.logged_cache {
            _ if cache.basis != Basis::Estimated || matches!(self.after.sizing(), Sizing::Fixed(_)) => Bytes::default(),
            // Only the changes are estimates.
            Some(logged) => {
                let overhead = |usage: &Usage, run| usage.budgeted(run) - usage.weights_size();
                let estimated = (overhead(old, &self.before) - overhead(new, &self.after)).abs();
                estimated * OVERHEAD_ERROR + (cache.size - logged.size).abs() * 0.05
            }
            None => self.estimate_error(),
        }
    }

    /// The error of a budget that no logged cache anchors. Identical launches differ by up to 0.8 GiB.
    fn estimate_error(&self) -> Bytes {
        let (run, usage) = (&self.after, &self.used_after);
        let doubt = |figure: Option<Figure>, share: f64| {
            figure
                .filter(|figure| figure.basis == Basis::Estimated)
                .map_or(Bytes::default(), |figure| figure.size * share)
        };
        let weights_share = match run.model.map(|model| (model.source, model.precision)) {
            None => 0.1,
            Some((ShapeSource::Table | ShapeSource::ConfigAndName, Some(_))) => 0.08,
            Some(_) => 0.01,
        };
        // Where FlashInfer is installed, it replaces the sorting sampler with one that needs far less.
        let activations_share = if overhead::sorts_logits(run) { 2.0 * OVERHEAD_ERROR } else { OVERHEAD_ERROR };
        Bytes::GIB * if run.hardware.is_unified() { 2.0 } else { 0.25 }
            + doubt(usage.weights, weights_share)
            + doubt(Some(usage.activations), activations_share)
            + doubt(Some(usage.non_torch), OVERHEAD_ERROR)
            + doubt(Some(usage.graphs), OVERHEAD_ERROR)
            + doubt(self.total, 0.005)
    }

    /// Whether a cache of a fixed size fits on the device beside the rest.
    fn beside_fixed_cache(&self) -> Option<Margin> {
        let is_fixed = matches!(self.after.sizing(), Sizing::Fixed(_)) || self.after.settings.cache_blocks.is_some();
        let cache = self.kv_cache().filter(|_| is_fixed)?;
        Some(Margin { spare: self.room_after()? - cache.size, error: self.estimate_error() })
    }

    fn relief(&self) -> Option<Margin> {
        let failure = self.scenario.logged.out_of_memory?;
        let (old, new) = (&self.used_before, &self.used_after);
        let weights = old.weights_size() - new.weights_size();
        let all_but_graphs = weights + old.activations.size - new.activations.size;
        let freed = match (failure.phase, self.before.sizing(), self.after.sizing()) {
            (OomPhase::Loading, ..) => weights,
            (OomPhase::Profiling, ..) => all_but_graphs,
            (OomPhase::AfterSizing, Sizing::Fixed(before), Sizing::Fixed(after)) => {
                all_but_graphs + old.graphs.size - new.graphs.size + before.size - after.size
            }
            (OomPhase::AfterSizing, ..) => {
                let outside = |usage: &Usage, run| {
                    usage.graphs.size + usage.weights_size() + usage.activations.size + usage.non_torch.size
                        - usage.budgeted(run)
                };
                let within = old.budgeted(&self.before) - new.budgeted(&self.after);
                let given_up = self.room_gained().map_or(Bytes::default(), |gained| within - gained);
                given_up + outside(old, &self.before) - outside(new, &self.after)
            }
        };
        let error = if self.is_unchanged() { Bytes::default() } else { Bytes::GIB * OOM_MARGIN_GIB };
        Some(Margin { spare: freed - failure.deficit.max(Bytes(1.0)), error })
    }

    /// `only_tokens` is the cache, if it is known in tokens and not in bytes.
    fn obstacle(&self, only_tokens: Option<u64>) -> Option<Obstacle> {
        let (run, context) = (&self.after, self.after.context());
        let unsplit = run.model.filter(|model| !model.splits_over(run.settings.parallelism.tensor));
        let is_not_free = |total: Figure| {
            let free = self.scenario.logged.free.unwrap_or(total.size - Bytes::GIB * LEAST_CONTEXT_GIB);
            run.checks_free_memory() && total.size * run.utilization() > free
        };
        let available = run.hardware.gpu_count.filter(|&count| count < run.settings.gpus());
        (run.context_limit().filter(|&limit| context > Some(limit)).map(|limit| Obstacle::ContextAboveLimit { limit }))
            .or(unsplit.map(|model| Obstacle::HeadsNotDivisible { heads: model.heads }))
            .or(available.map(|available| Obstacle::TooFewGpus { available }))
            .or(self.total.is_some_and(is_not_free).then_some(Obstacle::UtilizationNotFree))
            .or(only_tokens.filter(|&tokens| context > Some(tokens)).map(|tokens| Obstacle::TooFewTokens { tokens }))
    }
}

/// The cache that the log states, in bytes or else in tokens of a known model.
fn logged_cache(scenario: &Scenario, run: &Resolved) -> Option<Figure> {
    // Enough blocks for the rounding within them not to count.
    const MANY_BLOCKS: u64 = 1 << 30;
    let by_tokens = || {
        let layout = CacheLayout::new(run.model?, run);
        let share = scenario.logged.kv_tokens? as f64 / layout.logged_tokens(MANY_BLOCKS, run.context()?) as f64;
        Some(layout.block * (share * MANY_BLOCKS as f64).round())
    };
    scenario.logged.kv_cache.or_else(by_tokens).map(Figure::logged)
}
