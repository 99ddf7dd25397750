//! How a figure in the log, such as the number of waiting requests or the loss, moved over a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One figure of one engine or rank over time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Series {
    /// Such as `running`, `waiting`, `kv_cache_percent`, `generation_tokens_per_second`, `step` or `loss`.
    pub name: String,
    /// Such as `engine 1` or `rank 3`; empty if the run has only one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub engine: String,
    /// The input that its lines are in.
    pub source: String,
    /// Oldest first, and at most 120. The latest are single samples; in a long run, each earlier one merges several.
    pub points: Vec<Point>,
}

/// One sample, or several in a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Point {
    /// The time of its first sample, as much of `2026-05-06 07:00:10` as the log states.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// Since this engine's first sample. Without `time`, it assumes the usual interval between such lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<i64>,
    /// The line of its first sample.
    pub line: u64,
    /// How many samples `min`, `mean` and `max` cover. Samples of NaN or infinity are left out.
    pub samples: u64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}
