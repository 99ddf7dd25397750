//! Finds the sets of changes with which a scenario fits, and ranks them by what they cost the user.

use std::mem::discriminant;

use super::{
    Adjustment, Budget, Feasibility, MaxModelLen, Obstacle, Scenario,
    levers::{self, Lever},
    logged::OomPhase,
    resolved::{Resolved, Sizing},
};
use crate::deploy::Bytes;

/// The sizes of one copy of the model that are tried.
pub(super) const GPU_COUNTS: [u64; 8] = [1, 2, 4, 8, 16, 24, 32, 64];
const MOST_PLANS: usize = 3;

/// Changes that go together. With all of them, the scenario fits by more than the estimate's error.
#[derive(Clone, Debug)]
pub struct Plan {
    pub steps: Vec<PlanStep>,
    /// The scenario with the changes made.
    pub result: Scenario,
    /// It takes more GPUs than are known to be there.
    pub needs_more_gpus: bool,
    penalty: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlanStep {
    pub adjustment: Adjustment,
    /// What it adds to the margin of each GPU, after the steps before it.
    pub frees: Option<Bytes>,
}

impl Plan {
    /// Quantization shrinks the weights, so an offload that was within half of them may no longer be.
    fn keeps_half_on_gpu(&self) -> bool {
        let offloads = self.steps.iter().any(|step| matches!(step.adjustment, Adjustment::Offload(_)));
        !offloads || self.result.budget().usage.weights_size() >= self.result.settings.offload
    }
}

impl Scenario {
    /// The plans for the hardware at hand, cheapest first, and then one with more GPUs. A scenario that fits
    /// has none. Otherwise, none that lacks `needs_more_gpus` means that nothing fits on this hardware.
    pub fn plans(&self) -> Vec<Plan> {
        if matches!(self.budget().feasibility(), Feasibility::Fits | Feasibility::Unknown) {
            return Vec::new();
        }
        let current = self.settings.parallelism;
        let copies = self.settings.data_parallel.unwrap_or(1);
        let at_hand = self.hardware.gpu_count.unwrap_or(self.settings.gpus()) / copies;
        let mut counts: Vec<u64> = GPU_COUNTS.into_iter().chain([at_hand]).filter(|&count| count > 0).collect();
        counts.sort_unstable();
        counts.dedup();
        let splits = counts.into_iter().filter_map(|count| self.split_over(count));
        let (within, beyond): (Vec<_>, Vec<_>) = splits
            .filter(|&split| split != current || split.gpus() > at_hand)
            .filter(|split| split.gpus() >= at_hand.min(current.gpus()))
            .filter(|_| !self.hardware.is_cpu)
            .partition(|split| split.gpus() <= at_hand);

        let mut plans = PlanSearch::new(self, None).plans();
        let drastic = self.penalty(Adjustment::FourBitCheckpoint, None);
        if plans.iter().all(|plan| plan.penalty >= drastic) && self.graphs_limit_utilization() {
            plans.extend(PlanSearch::new(self, Some(Adjustment::Eager)).plans());
        }
        plans.extend(
            within.into_iter().flat_map(|split| PlanSearch::new(self, Some(Adjustment::Parallelism(split))).plans()),
        );
        plans.sort_by(|one, other| one.penalty.total_cmp(&other.penalty));
        let mut plans = self.distinct(plans);

        // More GPUs are no answer to a setting that vLLM refuses.
        let allowed = match self.budget().obstacle {
            Some(Obstacle::ContextAboveLimit { limit }) => self.with(Adjustment::Context(limit)).budget(),
            _ => self.budget(),
        };
        let has_room = allowed.margin.is_some_and(|margin| margin.feasibility() == Feasibility::Fits);
        if has_room && !plans.is_empty() {
            return plans;
        }
        let mut larger = self.clone();
        larger.hardware.gpu_count = None;
        let with_more = |split| PlanSearch::new(&larger, Some(Adjustment::Parallelism(split))).painless_plan();
        plans.extend(beyond.into_iter().find_map(with_more).map(|plan| Plan { needs_more_gpus: true, ..plan }));
        plans
    }

    /// The fewest GPUs of this kind on which the scenario fits, with no change that costs context, speed or accuracy.
    pub fn smallest_split(&self) -> Option<Plan> {
        let mut splits = GPU_COUNTS.into_iter().filter_map(|count| self.split_over(count));
        splits.find_map(|split| PlanSearch::new(self, Some(Adjustment::Parallelism(split))).painless_plan())
    }

    /// Whether a logged cache was too small in a release that keeps CUDA graphs outside the budget. Without them,
    /// the utilization can go higher.
    fn graphs_limit_utilization(&self) -> bool {
        let is_outside = Resolved::new(self, &self.settings).sizing() == Sizing::Profiled { counts_graphs: false };
        let is_refused = self.logged.kv_cache.is_some() && self.logged.out_of_memory.is_none();
        is_outside && is_refused && !self.settings.is_eager && !self.hardware.is_cpu
    }

    /// The first plan for each costliest change, so that the list offers real choices.
    fn distinct(&self, plans: Vec<Plan>) -> Vec<Plan> {
        let context = self.budget().context;
        let mut seen = Vec::new();
        let is_new = |plan: &Plan| {
            let penalty = |step: &&PlanStep| self.penalty(step.adjustment, context);
            let costliest = plan.steps.iter().max_by(|one, other| penalty(one).total_cmp(&penalty(other)));
            let kind = costliest.map(|step| discriminant(&step.adjustment));
            !seen.contains(&kind) && {
                seen.push(kind);
                true
            }
        };
        plans.into_iter().filter(is_new).take(MOST_PLANS).collect()
    }

    fn has_default_context(&self) -> bool {
        self.settings.context == MaxModelLen::Default || self.logged.has_default_context
    }

    /// How much a change costs the user, on a scale that only orders plans. `context` is the one in force.
    fn penalty(&self, adjustment: Adjustment, context: Option<u64>) -> f64 {
        match adjustment {
            Adjustment::Parallelism(_) => 0.5,
            // A larger cache is a gamble on a device of unknown size.
            Adjustment::CacheSize(_) if Resolved::new(self, &self.settings).total.is_none() => 5.0,
            Adjustment::Utilization(_) | Adjustment::CacheSize(_) => 1.0,
            Adjustment::Sequences(_) => 1.5,
            Adjustment::BatchedTokens(_) => 2.0,
            Adjustment::Fp8Cache => 4.0,
            Adjustment::Eager => 4.5,
            Adjustment::Fp8Weights => 7.0,
            Adjustment::TextOnly => 8.0,
            Adjustment::FourBitCheckpoint => 12.0,
            Adjustment::Offload(_) => 20.0,
            // A context that the user chose is dearer than the model's default.
            Adjustment::Context(tokens) => {
                let halvings = (context.unwrap_or(tokens) as f64 / tokens as f64).log2();
                if self.has_default_context() { 1.0 + halvings / 2.0 } else { 2.5 + halvings }
            }
        }
    }
}

/// A search among the levers of a scenario, after an optional change that alters them, such as one of parallelism.
struct PlanSearch<'a> {
    scenario: &'a Scenario,
    first: Option<Adjustment>,
    levers: Vec<Lever>,
    budget: Budget,
}

/// For each lever, the index of its value, or `None` to leave the setting alone.
type Choice = Vec<Option<usize>>;

impl<'a> PlanSearch<'a> {
    fn new(scenario: &'a Scenario, first: Option<Adjustment>) -> Self {
        let start = first.map_or_else(|| scenario.clone(), |change| scenario.with(change));
        Self { scenario, first, levers: levers::of(&start), budget: start.budget() }
    }

    fn adjustments(&self, choice: &Choice) -> Vec<Adjustment> {
        let chosen = self.levers.iter().zip(choice).filter_map(|(lever, index)| Some(lever[(*index)?]));
        self.first.into_iter().chain(chosen).collect()
    }

    fn fits(&self, choice: &Choice) -> bool {
        let changed =
            self.adjustments(choice).into_iter().fold(self.scenario.clone(), |scenario, change| scenario.with(change));
        changed.budget().feasibility() == Feasibility::Fits
    }

    /// One plan for each smallest set of levers that is enough.
    fn plans(&self) -> Vec<Plan> {
        let mut sets: Vec<u32> = (0..1 << self.levers.len()).collect();
        sets.sort_by_key(|set| set.count_ones());
        let mut enough: Vec<u32> = Vec::new();
        for set in sets {
            if !enough.iter().any(|smaller| smaller & !set == 0) && self.fits(&self.strongest(set)) {
                enough.push(set);
            }
        }
        // A higher utilization is not needed beside a shorter context, but it can keep much more of it.
        let utilization = self.levers.iter().position(|lever| matches!(lever[0], Adjustment::Utilization(_)));
        let variants = enough.into_iter().flat_map(|set| [Some(set), utilization.map(|lever| set | 1 << lever)]);
        let choices = variants.flatten().map(|set| self.strongest(set)).filter(|choice| self.fits(choice));
        choices.map(|choice| self.plan(&self.relaxed(choice))).filter(Plan::keeps_half_on_gpu).collect()
    }

    /// The cheapest plan that gives up no context, speed or accuracy, save what vLLM would refuse. Weights
    /// that failed to load get the fewest GPUs that hold them, though the model's default context must shrink.
    fn painless_plan(mut self) -> Option<Plan> {
        let is_loading = self.scenario.logged.out_of_memory.is_some_and(|failure| failure.phase == OomPhase::Loading);
        let may_shorten = is_loading && self.scenario.has_default_context();
        let is_too_long = matches!(self.budget.obstacle, Some(Obstacle::ContextAboveLimit { .. }));
        self.levers.retain_mut(|lever| match lever[0] {
            Adjustment::Context(_) if may_shorten => true,
            Adjustment::Context(_) => {
                lever.truncate(1);
                is_too_long
            }
            other => matches!(other, Adjustment::Utilization(_) | Adjustment::CacheSize(_) | Adjustment::Sequences(_)),
        });
        self.plans().into_iter().min_by(|one, other| one.penalty.total_cmp(&other.penalty))
    }

    /// Each lever whose bit is in `set`, at its strongest value.
    fn strongest(&self, set: u32) -> Choice {
        self.levers.iter().enumerate().map(|(bit, lever)| (set >> bit & 1 == 1).then(|| lever.len() - 1)).collect()
    }

    /// Eases each lever as far as the scenario still fits, starting with those that cost most. `choice` must fit.
    fn relaxed(&self, mut choice: Choice) -> Choice {
        let penalty = |lever: usize| {
            self.levers[lever].last().map_or(0.0, |&value| self.scenario.penalty(value, self.budget.context))
        };
        let mut order: Vec<usize> = (0..choice.len()).collect();
        order.sort_by(|&one, &other| penalty(other).total_cmp(&penalty(one)));
        for lever in order {
            let Some(strongest) = choice[lever] else { continue };
            let fits_with = |value: Option<usize>| {
                let mut trial = choice.clone();
                trial[lever] = value;
                self.fits(&trial)
            };
            let milder: Vec<_> = [None].into_iter().chain((0..strongest).map(Some)).collect();
            let mildest = milder.get(milder.partition_point(|&value| !fits_with(value))).copied();
            choice[lever] = mildest.filter(|&value| fits_with(value)).unwrap_or(Some(strongest));
        }
        choice
    }

    fn plan(&self, choice: &Choice) -> Plan {
        let spare = |scenario: &Scenario| scenario.budget().margin.map(|margin| margin.spare);
        let mut plan = Plan { steps: Vec::new(), result: self.scenario.clone(), needs_more_gpus: false, penalty: 0.0 };
        for adjustment in self.adjustments(choice) {
            let changed = plan.result.with(adjustment);
            let frees = spare(&changed).zip(spare(&plan.result)).map(|(after, before)| after - before);
            plan.steps.push(PlanStep { adjustment, frees });
            plan.penalty += self.scenario.penalty(adjustment, self.budget.context);
            plan.result = changed;
        }
        plan
    }
}
