//! The changes that let a running server take more of its queue at once.

use super::{
    Adjustment, Feasibility, Scenario, levers,
    resolved::{Resolved, Sizing},
};
use crate::deploy::Bytes;

/// Requests grow as they run, so a batch is planned to fill only this share of the cache.
const PLANNED_CACHE_SHARE: f64 = 0.8;
/// A log rounds the cache's use, so less than this may show as none.
const LEAST_CACHE_SHARE: f64 = 0.001;
/// vLLM's largest defaults for a server. Beyond them a GPU is saturated.
const MOST_SEQUENCES: u64 = 1024;
const MOST_BATCHED_TOKENS: u64 = 8192;
/// A restart is not worth a smaller gain.
const LEAST_GAIN: f64 = 1.1;
const MOST_CACHE_GROWTH: u32 = 8;
/// What vLLM long had as its default.
const USUAL_UTILIZATION: f64 = 0.9;

/// A queue and the batch beside it.
#[derive(Clone, Copy, Debug)]
pub struct QueueLoad {
    pub running: f64,
    pub waiting: f64,
    /// What the running requests take of the KV cache, from 0 to 1.
    pub cache_share: f64,
}

impl QueueLoad {
    /// By how much the cache must grow to hold every request.
    fn cache_growth(self) -> f64 {
        (self.running + self.waiting) / self.running.max(1.0) * self.cache_share / PLANNED_CACHE_SHARE
    }
}

impl Scenario {
    /// The share of the present KV cache that there is after a change, if that can be told.
    fn cache_ratio(&self, adjustment: Adjustment) -> Option<f64> {
        let before = self.budget().kv_cache.filter(|cache| cache.size.0 > 0.0)?;
        Some(self.with(adjustment).budget().kv_cache?.size / before.size)
    }

    /// The server has started, so a budget that does not fit even now is wrong, and can rule nothing out.
    fn still_starts(&self, adjustment: Adjustment) -> bool {
        let (before, after) = (self.budget().feasibility(), self.with(adjustment).budget().feasibility());
        before == Feasibility::No || after >= before
    }

    /// A `--max-num-seqs` that takes in the queue, or as much of it as the cache holds. `load` is that of one engine.
    pub fn more_sequences(&self, load: QueueLoad) -> Option<u64> {
        let wanted = ((load.running + load.waiting).min(MOST_SEQUENCES as f64) as u64).next_power_of_two();
        let held = load.running * PLANNED_CACHE_SHARE / load.cache_share.max(LEAST_CACHE_SHARE);
        let is_held = |&count: &u64| {
            // More sequences take working memory from the cache.
            let ratio = self.cache_ratio(Adjustment::Sequences(count)).unwrap_or(1.0).min(1.0);
            count as f64 <= held * ratio && self.still_starts(Adjustment::Sequences(count))
        };
        let is_round = |count: &u64| count.is_multiple_of((count.next_power_of_two() / 8).max(1));
        let most = wanted.min(self.budget().batched_tokens);
        (1..=most).rev().filter(is_round).take_while(|&count| count as f64 >= load.running * LEAST_GAIN).find(is_held)
    }

    /// A `--max-num-batched-tokens` that reads more prompts in a step, and leaves the cache room for them.
    pub fn more_batched_tokens(&self, load: QueueLoad) -> Option<u64> {
        let now = self.budget().batched_tokens;
        let leaves_room = |&tokens: &u64| {
            let ratio = self.cache_ratio(Adjustment::BatchedTokens(tokens)).unwrap_or(1.0);
            load.cache_share <= ratio * PLANNED_CACHE_SHARE && self.still_starts(Adjustment::BatchedTokens(tokens))
        };
        let sizes = std::iter::successors(Some(MOST_BATCHED_TOKENS), |tokens| Some(tokens / 2));
        sizes.take_while(|&tokens| tokens > now).find(leaves_room)
    }

    /// The mildest change that gives the cache room for the queue, or else all that is safe. With it, the factor by
    /// which the cache grows, if that can be told.
    pub fn more_cache(&self, load: QueueLoad) -> Option<(Adjustment, Option<f64>)> {
        let (run, budget) = (Resolved::new(self, &self.settings), self.budget());
        let changes: Vec<Adjustment> = match (run.sizing(), budget.total) {
            _ if self.settings.cache_blocks.is_some() => return None,
            (Sizing::Fixed(cache), total) => {
                // On a device of unknown size, no more than double is risked.
                let most = if total.is_some() && budget.usage.weights.is_some() { MOST_CACHE_GROWTH } else { 2 };
                let step = if self.settings.cache_size.is_some() { Bytes::MIB * 16.0 } else { Bytes::GIB };
                let size = |quarters| step * (cache.size * (f64::from(quarters) / 4.0) / step).ceil();
                (5..=4 * most).map(|quarters| Adjustment::CacheSize(size(quarters))).collect()
            }
            (Sizing::Extensible, _) => vec![Adjustment::Utilization(1.0)],
            (Sizing::Profiled { .. }, Some(_)) => levers::utilization(self, &run, &budget),
            (Sizing::Profiled { .. }, None) => vec![Adjustment::Utilization(USUAL_UTILIZATION)],
        };
        let is_safe = |change: &Adjustment| match *change {
            Adjustment::Utilization(1.0..) => budget.utilization < 1.0,
            Adjustment::Utilization(share) => share <= self.safe_utilization(),
            _ => true,
        };
        // Only a part of the share is cache, so the cache grows by more than the share does.
        let is_worth_it = |(change, ratio): &(Adjustment, Option<f64>)| match (ratio, change) {
            (Some(ratio), _) => *ratio >= LEAST_GAIN,
            (None, Adjustment::Utilization(share)) => share / budget.utilization >= LEAST_GAIN.sqrt(),
            (None, _) => false,
        };
        let safe = changes.into_iter().filter(|change| is_safe(change) && self.still_starts(*change));
        let useful: Vec<_> = safe.map(|change| (change, self.cache_ratio(change))).filter(is_worth_it).collect();
        useful.iter().find(|(_, ratio)| *ratio >= Some(load.cache_growth())).or(useful.last()).copied()
    }
}
