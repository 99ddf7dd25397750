//! How many GPUs a log shows in use, where it does not state its settings.

use std::sync::Arc;

use crate::{engine::context::Scope, launch::Frontend};

/// A higher rank belongs to a job on several nodes, whose split cannot be told from it.
const MOST_RANKS: u64 = 64;

impl Scope {
    /// The least tensor-parallel size that the log implies. `None` if the size is stated, or one GPU explains the log.
    pub(in crate::engine::context) fn implied_tensor_size(self: &Arc<Self>) -> Option<u64> {
        let (deployment, run) = (&self.context.deployment, self.context.run.as_ref()?);
        let sizes = ["--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size"];
        if deployment.knows_every_argument() || sizes.iter().any(|name| deployment.stated_setting(name).is_some()) {
            return None;
        }
        // The ranks of a trainer or of data-parallel copies are not those of one engine.
        let is_copy = |name: &str| name.split_once("_DP").is_some_and(|(_, rank)| !rank.starts_with('0'));
        let has_copies = run.error_groups.iter().filter_map(|group| group.process_name.as_deref()).any(is_copy);
        let is_one_engine =
            deployment.dialect().frontend != Frontend::Verl && !has_copies && self.is_true("oom_in_vllm");
        let count = |fact: &str| Some(deployment.number(fact).filter(|_| is_one_engine)? as u64);
        // vLLM starts worker processes only for more than one GPU.
        let has_workers = run.error_groups.iter().flat_map(|group| group.frames()).any(|frame| {
            frame.file.ends_with("/multiproc_executor.py") || frame.file.ends_with("/multiproc_worker_utils.py")
        });
        let least = [
            run.highest_worker_rank().map(|rank| u64::from(rank).max(1) + 1),
            count("full_gpu_index").map(|index| index.saturating_add(1)),
            count("group_ranks"),
            has_workers.then_some(2),
        ];
        least.into_iter().flatten().max().filter(|ranks| (2..=MOST_RANKS).contains(ranks)).map(u64::next_power_of_two)
    }
}
