//! Limits that hold whatever the overhead is. They serve where a log shows too little for a whole budget.

use super::{
    Adjustment, Parallelism, Scenario,
    resolved::{Resolved, Sizing},
    solve::GPU_COUNTS,
};
use crate::deploy::Bytes;

const HIGHEST_UTILIZATION: f64 = 0.95;
/// The cache that vLLM measures moves between starts, so a context keeps this share of the longest.
const SAFE_CONTEXT_SHARE: f64 = 0.98;
const SHORTEST_CONTEXT: u64 = 512;

impl Scenario {
    /// The weights over all the GPUs of one copy, and those offloaded.
    pub fn model_size(&self) -> Option<Bytes> {
        Some((self.budget().usage.weights?.size + self.settings.offload) * self.settings.parallelism.gpus() as f64)
    }

    /// The most that can be asked for: what was free at the start, and never the last few percent.
    pub fn highest_utilization(&self) -> f64 {
        let of_free = self.logged.free.zip(self.logged.total).map(|(free, total)| {
            let share = (free - (total * 0.02).min(Bytes::GIB * 0.5)) / total;
            (share * 100.0 + 1e-9).floor() / 100.0
        });
        of_free.map_or(HIGHEST_UTILIZATION, |share| share.clamp(0.0, HIGHEST_UTILIZATION))
    }

    /// Whether any settings leave the weights room to run, in what is free.
    pub fn weights_fit(&self) -> Option<bool> {
        let budget = self.budget();
        let total = budget.total?.size;
        let least_overhead = (total * 0.1).min(Bytes::GIB * 0.75);
        Some(budget.usage.weights?.size + least_overhead <= total * self.highest_utilization())
    }

    /// What weights may take of one GPU, and leave a usual overhead and a small cache.
    pub fn weights_room(&self) -> Option<Bytes> {
        let total = self.budget().total?.size;
        Some(total * 0.9 - (total * 0.1).max(Bytes::GIB * 0.75).min(Bytes::GIB * 4.0))
    }

    /// The next larger split that holds the weights. With their size or the GPU's unknown, simply the next.
    pub fn next_split(&self) -> Option<Parallelism> {
        let room = self.weights_room();
        let holds = |split: &Parallelism| {
            let weights = self.with(Adjustment::Parallelism(*split)).budget().usage.weights;
            weights.zip(room).is_none_or(|(weights, room)| weights.size <= room)
        };
        let larger = GPU_COUNTS.into_iter().filter(|&count| count > self.settings.parallelism.gpus());
        larger.filter_map(|count| self.split_over(count)).find(holds)
    }

    /// What the logged CUDA graphs need beyond the memory outside the budget, in a release that does not count them.
    pub fn graphs_beyond_headroom(&self) -> Option<Bytes> {
        let run = Resolved::new(self, &self.settings);
        let graphs = self.logged.graphs.filter(|_| run.sizing() == Sizing::Profiled { counts_graphs: false })?;
        Some(graphs + self.hardware.held_at_start() - self.budget().total?.size * (1.0 - run.utilization()))
    }

    /// A round context a little under the longest that fits. It may be too short to be of use.
    pub fn safe_context(&self) -> Option<u64> {
        let longest = self.logged.max_context.or_else(|| self.max_context())?;
        let step = if longest > 16_384 { 1024 } else { 256 };
        Some((longest as f64 * SAFE_CONTEXT_SHARE) as u64 / step * step).filter(|&tokens| tokens >= SHORTEST_CONTEXT)
    }
}
