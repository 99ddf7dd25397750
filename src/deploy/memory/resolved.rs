//! A scenario's settings with the defaults of its release filled in. Read from vllm/engine/arg_utils.py and
//! vllm/config of each release.

use std::cell::OnceCell;

use super::{EngineSettings, Figure, Hardware, MaxModelLen, Scenario, cache::Blocks};
use crate::deploy::{Bytes, Model, Version};

/// V0 turns chunked prefill on by itself above this context.
const V0_LONGEST_UNCHUNKED: u64 = 32_768;

/// How a release sizes the KV cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    /// The utilization's share of the total, less what a profiling run takes.
    Profiled { counts_graphs: bool },
    /// From 0.34: what is left after warm-up, less a margin. The utilization is only a cap.
    Extensible,
    /// A size that the user gave, or the CPU backend's default before 0.20.
    Fixed(Figure),
}

pub struct Resolved<'a> {
    pub release: Version,
    pub model: Option<&'a Model>,
    pub hardware: &'a Hardware,
    pub settings: &'a EngineSettings,
    /// The device's memory, where it is stated or the card is known.
    pub total: Option<Figure>,
    /// Kept by `weights::on_gpu`, which sums every tensor and which the solver needs hundreds of times.
    pub(super) weights: OnceCell<Bytes>,
    /// Kept by `CacheLayout::new`, for the same reason.
    pub(super) blocks: OnceCell<Blocks>,
}

impl<'a> Resolved<'a> {
    pub fn new(scenario: &'a Scenario, settings: &'a EngineSettings) -> Self {
        let hardware = &scenario.hardware;
        let stated = if hardware.is_cpu { hardware.ram } else { hardware.memory };
        let of_card = || Some(Figure::estimated(Bytes::GIB * hardware.card.as_ref()?.memory_gib?));
        let total = scenario.logged.total.map(Figure::logged).or(stated.map(Figure::configured)).or_else(of_card);
        Self {
            release: scenario.release,
            model: scenario.model.as_deref(),
            hardware,
            settings,
            total,
            weights: OnceCell::new(),
            blocks: OnceCell::new(),
        }
    }

    /// Whether the release is 0.`minor`.`patch` or later.
    pub fn is_from(&self, minor: u32, patch: u32) -> bool {
        self.release >= Version::new(0, minor, patch)
    }

    pub fn is_v0(&self) -> bool {
        !self.is_from(11, 0) && self.settings.is_v0.unwrap_or(!self.is_from(8, 0))
    }

    pub fn tensor_ranks(&self) -> f64 {
        self.settings.parallelism.tensor as f64
    }

    /// The size of one element in the engine's dtype. A float32 checkpoint runs in 16 bits by default.
    pub fn element(&self) -> Bytes {
        Bytes(if self.settings.is_float32 { 4.0 } else { 2.0 })
    }

    pub fn cache_element(&self) -> Bytes {
        let of_checkpoint = self.model.is_some_and(|model| model.has_fp8_cache).then_some(8.0);
        self.settings.cache_bits.or(of_checkpoint).map_or(self.element(), |bits| Bytes(bits / 8.0))
    }

    pub fn is_pooling(&self) -> bool {
        self.settings.is_pooling || self.model.is_some_and(|model| model.is_pooling)
    }

    pub fn is_recurrent(&self) -> bool {
        self.model.is_some_and(Model::is_recurrent)
    }

    pub fn context(&self) -> Option<u64> {
        match self.settings.context {
            MaxModelLen::Tokens(tokens) => Some(tokens),
            MaxModelLen::Default | MaxModelLen::Auto => self.yarn_limit().or(Some(self.model?.context?.default)),
        }
    }

    /// The longest context that vLLM accepts for the model.
    pub fn context_limit(&self) -> Option<u64> {
        self.yarn_limit().or(Some(self.model?.context?.longest)).filter(|_| !self.settings.allows_long_context)
    }

    /// From 0.30, YaRN's factor does not raise the limit.
    fn yarn_limit(&self) -> Option<u64> {
        self.model?.context?.without_yarn.filter(|_| self.is_from(30, 0))
    }

    pub fn sizing(&self) -> Sizing {
        if let Some(size) = self.fixed_cache() {
            return Sizing::Fixed(size);
        }
        let is_off = self.settings.is_extensible == Some(false) || self.settings.cache_blocks.is_some();
        if self.is_from(34, 0) && !is_off && !self.hardware.is_cpu {
            return Sizing::Extensible;
        }
        // The V2 model runner, the default for dense models from 0.25, estimates no graphs before 0.29.
        let is_dense = self.model.is_some_and(|model| model.experts().is_none() && !model.is_recurrent());
        let skips_estimate = is_dense && self.is_from(25, 0) && !self.is_from(29, 0);
        Sizing::Profiled { counts_graphs: self.is_from(20, 0) && !skips_estimate }
    }

    fn fixed_cache(&self) -> Option<Figure> {
        let of_cpu = self.settings.cpu_cache_size.filter(|_| self.hardware.is_cpu);
        let default = || match (self.hardware.is_cpu && !self.is_from(20, 0), self.is_from(13, 0)) {
            (false, _) => None,
            (true, false) => Some(Bytes::GIB * 4.0),
            (true, true) => Some(self.total?.size / 2.0),
        };
        of_cpu.or(self.settings.cache_size).map(Figure::configured).or_else(|| default().map(Figure::estimated))
    }

    pub fn utilization(&self) -> f64 {
        self.settings.utilization.unwrap_or_else(|| match self.sizing() {
            Sizing::Extensible => 1.0,
            _ if self.is_from(20, 0) => 0.92,
            _ => 0.9,
        })
    }

    /// Whether vLLM refuses to start unless the utilization's share is free.
    pub fn checks_free_memory(&self) -> bool {
        self.is_from(9, 1) && !self.is_v0() && self.sizing() != Sizing::Extensible && !self.hardware.is_cpu
    }

    /// Whether vLLM's larger defaults apply.
    fn is_large_gpu(&self) -> bool {
        let is_excepted = self.hardware.is_named("A100") || self.hardware.is_unified();
        self.total.is_some_and(|total| total.size.gib() >= 70.0) && !is_excepted && !self.hardware.is_cpu
    }

    pub fn is_chunked(&self) -> bool {
        if self.is_v0() {
            self.settings.is_chunked.unwrap_or(self.context() > Some(V0_LONGEST_UNCHUNKED))
        } else {
            // V1 ignored the switch up to 0.11.0.
            self.settings.is_chunked != Some(false) || !self.is_from(11, 1)
        }
    }

    pub fn batched_tokens(&self) -> u64 {
        let is_largest = self.is_from(28, 0) && self.total.is_some_and(|total| total.size.gib() >= 160.0);
        self.settings.batched_tokens.unwrap_or_else(|| match (self.is_large_gpu(), self.settings.is_library) {
            _ if !self.is_chunked() => self.context().unwrap_or(0).max(2048),
            _ if self.is_v0() || self.hardware.is_cpu => 2048,
            (true, is_library) if is_library || is_largest => 16_384,
            (false, false) => 2048,
            _ => 8192,
        })
    }

    pub fn sequences(&self) -> u64 {
        let default = match self.hardware.is_cpu {
            true => 128,
            false if !self.is_v0() && (self.is_large_gpu() || !self.is_from(8, 5)) => 1024,
            false => 256,
        };
        self.settings.sequences.unwrap_or(default).min(self.batched_tokens())
    }
}
