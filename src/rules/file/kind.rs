//! How rules are classified and ranked: kind, role and priority.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantNames};

// `vdiag explain` prints these doc comments after the kind's name.
/// The kind of a root cause, by which failures are counted and related to settings.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumMessage,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// an allocation on the GPU failed
    GpuMemory,
    /// the KV cache is too small for the context, or no memory is left for it
    KvCache,
    /// another process, or an earlier engine in this one, holds the GPU or its memory
    GpuBusy,
    /// CPU RAM ran out
    HostMemory,
    /// `/dev/shm` or Ray's object store is too small
    SharedMemory,
    /// a file system is full or over quota
    Disk,
    /// no usable GPU is visible
    GpuAccess,
    /// the GPU's generation lacks the dtype, quantization, backend or kernel
    GpuUnsupported,
    /// the hardware failed
    GpuFault,
    /// native code faulted, or failed to compile or to be captured
    KernelCrash,
    /// a package, library, compiler or header is missing or mismatched
    Install,
    /// a setting, or a combination of them, is unknown, invalid or unsupported
    Argument,
    /// a parallel size does not fit the model or the GPUs, or resources cannot be placed
    Parallelism,
    /// processes cannot reach each other, or one timed out on another
    Communication,
    /// the model cannot be fetched or found
    ModelAccess,
    /// the model cannot be read
    ModelFormat,
    /// NIM has no profile for this hardware, or the chosen one does not fit it
    NimProfile,
    /// a request was refused
    Request,
    /// the process's surroundings: ports, permissions, limits, probes, signals
    Process,
    /// none of these, such as a bug in the code
    #[default]
    Other,
}

/// What a matched line means for the run. At equal priority, an earlier role claims the line.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RuleRole {
    /// Nothing is wrong, however the line looks.
    Harmless,
    /// Something failed, for this reason.
    #[default]
    Cause,
    /// A request was refused, a step retried or a slower path taken.
    Degraded,
    /// The process is waiting.
    Wait,
    /// A cost in a run that works.
    Warning,
    /// A peer is gone or late: a timeout, a reset, SIGTERM, a dead worker.
    Symptom,
    /// Something failed, and this line does not say what.
    Wrapper,
    /// With `on = "end"`: why the outcome is unknown.
    Inconclusive,
}

impl RuleRole {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Cause | Self::Symptom | Self::Wrapper)
    }
}

/// Of the rules that hold for one error, the highest priority wins. The bands are: -100 or less,
/// fallback (any error at all); -99 to -1, generic (a family of errors); 0, normal; 1 to 9, specific
/// (a special case of another rule); 10 to 19, confirmed (other evidence shows the reason); 20 or
/// more, overriding (true whatever else the error says).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Priority(pub i32);

/// The bands of [`Priority`], lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Band {
    Fallback,
    Generic,
    Normal,
    Specific,
    Confirmed,
    Overriding,
}

impl Priority {
    pub fn band(self) -> Band {
        match self.0 {
            ..=-100 => Band::Fallback,
            -99..=-1 => Band::Generic,
            0 => Band::Normal,
            1..=9 => Band::Specific,
            10..=19 => Band::Confirmed,
            20.. => Band::Overriding,
        }
    }
}
