//! Whether a model fits on some GPUs: the report's `fit`, and its pages.

pub mod human;
pub mod markdown;
mod words;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Applicability, Change, EditedLaunch};

/// Whether the model fits. Sizes are for each GPU. A figure that the inputs do not determine is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Fit {
    pub verdict: FitVerdict,
    /// The figures that decide the verdict, in words.
    pub explanation: String,
    pub weights_gib: Option<f64>,
    pub kv_cache_gib: Option<f64>,
    /// The "GPU KV cache size" that this release would log.
    pub kv_cache_tokens: Option<u64>,
    /// The context that was asked about.
    pub context: Option<u64>,
    /// The longest context that starts.
    pub max_context: Option<u64>,
    /// How many requests of `context` tokens fit at once.
    pub concurrency: Option<f64>,
    /// What is left within the tightest limit; negative for a deficit.
    pub spare_gib: Option<f64>,
    /// How far `spare_gib` may be off.
    pub error_gib: Option<f64>,
    /// What holds one GPU's memory. The parts add up to more than the GPU if the model does not fit.
    pub memory: Vec<FitShare>,
    pub host: Option<FitHost>,
    /// What was taken for granted, and where the model's figures come from.
    pub assumptions: Vec<String>,
    /// The launch that was asked about, unless the verdict is `no` or `unknown`.
    pub launch: Option<EditedLaunch>,
    /// The ways to make it fit, best first.
    pub ways: Vec<FitWay>,
    /// Where no GPU was given: the smallest setups on which it fits.
    pub setups: Vec<FitSetup>,
}

/// The answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum FitVerdict {
    /// It fits by more than the estimate's error.
    Fits,
    /// It is within the estimate's error of the limit, on either side.
    Tight,
    /// vLLM would not start, or would not hold the requests asked for.
    No,
    /// The model or the GPU is not known well enough.
    #[default]
    Unknown,
}

/// A part of a GPU's memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FitShare {
    /// Such as `weights` or `KV cache`.
    pub name: String,
    pub gib: f64,
    /// `logged`, `configured` or `estimated`.
    pub basis: String,
}

/// Rough needs of the host, for all GPUs together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FitHost {
    pub ram_gib: f64,
    /// In `/dev/shm`.
    pub shared_memory_gib: f64,
    pub disk_gib: Option<f64>,
}

/// Changes that together make the model fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FitWay {
    pub steps: Vec<FitStep>,
    /// It takes more GPUs than were given.
    pub needs_more_gpus: bool,
    #[serde(default)]
    pub applicability: Applicability,
    /// What is left on each GPU afterwards.
    pub spare_gib: Option<f64>,
    /// The launch with the changes made. Null if it needs another checkpoint, or cannot be edited.
    pub launch: Option<EditedLaunch>,
}

/// One change, and its price.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FitStep {
    pub summary: String,
    /// Empty for a step that is no setting.
    pub changes: Vec<Change>,
    /// What it gains on each GPU, after the steps before it.
    pub frees_gib: Option<f64>,
    pub cost: String,
}

/// Some GPUs on which the model fits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FitSetup {
    pub gpu: String,
    pub gpu_count: u64,
    /// The memory of one GPU.
    pub gpu_gib: f64,
    /// How many requests of the context fit at once.
    pub concurrency: Option<f64>,
    /// The settings that it needs.
    pub changes: Vec<Change>,
    pub launch: Option<EditedLaunch>,
}
