//! What a launch leaves free on its GPU, and what it sets aside in RAM, whatever the model.

use super::{
    Scenario,
    resolved::{Resolved, Sizing},
};
use crate::deploy::Bytes;

/// What CUDA, NCCL and late allocations can take outside vLLM's share of a GPU.
const SAFE_HEADROOM_GIB: f64 = 2.3;
/// The default of `--swap-space`.
const DEFAULT_SWAP_GIB: f64 = 4.0;

impl Scenario {
    /// The part of the GPU that the utilization leaves, if the GPU's size is known.
    pub fn headroom(&self) -> Option<Bytes> {
        let run = Resolved::new(self, &self.settings);
        Some(run.total?.size * (1.0 - run.utilization()))
    }

    /// A utilization from 0.90 to 0.95 that leaves a safe headroom.
    pub fn safe_utilization(&self) -> f64 {
        let total = Resolved::new(self, &self.settings).total;
        let percent = total.map_or(0.0, |total| (100.0 - 100.0 * SAFE_HEADROOM_GIB / total.size.gib()).floor());
        percent.clamp(90.0, 95.0) / 100.0
    }

    pub fn has_safe_headroom(&self) -> bool {
        self.headroom().is_some_and(|headroom| headroom.gib() >= SAFE_HEADROOM_GIB)
    }

    /// Whether the KV cache takes what is left after warm-up, so that the utilization is only a cap.
    pub fn has_extensible_cache(&self) -> bool {
        Resolved::new(self, &self.settings).sizing() == Sizing::Extensible
    }

    /// The swap space of one tensor-parallel group, which only V0 allocates.
    pub fn swap_space(&self) -> Bytes {
        let run = Resolved::new(self, &self.settings);
        let each = self.settings.swap.unwrap_or(Bytes::GIB * DEFAULT_SWAP_GIB);
        if run.is_v0() { each * run.tensor_ranks() } else { Bytes::default() }
    }
}
