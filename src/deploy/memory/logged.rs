//! The figures that a log gives. Each outranks an estimate.

use crate::deploy::Bytes;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Logged {
    /// "total capacity of", or the second figure of "Free memory on device".
    pub total: Option<Bytes>,
    /// What was free when vLLM started.
    pub free: Option<Bytes>,
    /// "Model loading took".
    pub weights: Option<Bytes>,
    pub activations: Option<Bytes>,
    pub non_torch: Option<Bytes>,
    pub graphs: Option<Bytes>,
    /// "Available KV cache memory", which may be negative.
    pub kv_cache: Option<Bytes>,
    /// "GPU KV cache size", or V0's "maximum number of tokens that can be stored in KV cache".
    pub kv_tokens: Option<u64>,
    /// "GiB KV cache is needed", for one request of the settings' context.
    pub request: Option<Bytes>,
    /// "the estimated maximum model length".
    pub max_context: Option<u64>,
    pub out_of_memory: Option<OutOfMemory>,
    /// Where `activations` peaked, if a traceback shows it.
    pub peak_site: Option<PeakSite>,
    /// The model takes images, even if its shape is not known.
    pub takes_media: bool,
    /// The weights are quantized already, or the launcher chooses them.
    pub keeps_precision: bool,
    /// The context in the settings is the model's own, and not one that the user chose.
    pub has_default_context: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeakSite {
    /// It grows with the batched tokens.
    Forward,
    /// It grows with the sequences.
    Sampler,
}

/// An allocation that failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutOfMemory {
    /// What was asked for, less what was free.
    pub deficit: Bytes,
    pub phase: OomPhase,
}

/// When an allocation failed, which decides what helps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OomPhase {
    /// Only smaller weights help.
    Loading,
    /// Smaller weights or activations help.
    Profiling,
    /// Once the KV cache is sized, it grows into whatever is freed within the budget. Only a smaller
    /// budget or fewer CUDA graphs help.
    AfterSizing,
}
