//! What a scenario runs on.

use crate::deploy::{Bytes, Gpu};

/// What the CUDA context takes before vLLM measures anything.
const CUDA_CONTEXT_GIB: f64 = 0.5;
/// What the operating system and vLLM's own processes take of unified memory.
const UNIFIED_HOST_GIB: f64 = 4.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hardware {
    pub card: Option<Gpu>,
    /// One GPU's total as PyTorch sees it, where the user states it. It outranks the card's.
    pub memory: Option<Bytes>,
    /// The GPUs that are known to be there.
    pub gpu_count: Option<u64>,
    /// The RAM of the node or container.
    pub ram: Option<Bytes>,
    /// vLLM's CPU backend, whose device memory is `ram`.
    pub is_cpu: bool,
}

impl Hardware {
    /// The GPU shares one memory with the host.
    pub fn is_unified(&self) -> bool {
        self.is_named("GB10")
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        self.card.as_ref().is_some_and(|card| card.name == name)
    }

    pub(super) fn is_amd(&self) -> bool {
        self.card.as_ref().is_some_and(|card| card.capability.is_none())
    }

    /// The major number of CUDA's compute capability.
    pub(super) fn generation(&self) -> Option<u32> {
        self.card.as_ref()?.capability.map(|capability| capability as u32)
    }

    pub(super) fn has_fp8(&self) -> bool {
        self.card.as_ref().is_some_and(|card| card.fp8)
    }

    /// What is taken on an idle device by the time vLLM first looks.
    pub(super) fn held_at_start(&self) -> Bytes {
        Bytes::GIB * if self.is_unified() { UNIFIED_HOST_GIB } else { CUDA_CONTEXT_GIB }
    }
}
