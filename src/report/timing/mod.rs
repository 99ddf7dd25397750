//! Time, load and capacity in a report.

mod words;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The run that decided the outcome, over time. A figure that the log does not support is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Timing {
    /// Its first time stamp, by the log's own clock: `2026-03-01 08:00:05`, or with no year if the log has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<String>,
    /// Its last time stamp; for a failure, that of its last error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<String>,
    /// From `first` to `last`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
    /// `first` is when the program started. Otherwise it may have run for longer.
    pub from_start: bool,
    /// `last` is at the failure or at the end of the log. Otherwise lines with no time stamp follow it.
    pub to_end: bool,
    /// The time stamp of the root cause of a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<String>,
    /// From `first` to `failed_at`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_after_seconds: Option<u64>,
    /// How long nothing was printed before the failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent_seconds: Option<u64>,
    /// How long a server had had no requests when it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_seconds: Option<u64>,
    /// The last training step that was logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u64>,
    /// The epoch that was logged with `step`, if it is a whole number. Steps may count from its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<u64>,
    /// The total that was logged with `step`: of the job, or of one epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_steps: Option<u64>,
    /// A server's last statistics before it failed, if they are recent and show a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_load: Option<Load>,
    /// The highest value of each figure in any one engine. They need not be from the same moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_load: Option<Load>,
    /// From `first` until it was up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_up_seconds: Option<u64>,
    /// The steps of startup that were completed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<StartUpPhase>,
    /// GPUs times the hours that the log's failed runs wasted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_hours_lost: Option<f64>,
}

/// One step of a startup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StartUpPhase {
    /// `download`, `weights`, `compilation`, `CUDA graphs`, `profiling and warm-up` or `other`.
    pub name: String,
    pub seconds: u64,
}

/// The load on a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Load {
    /// Requests in the batch.
    pub running: Option<u64>,
    /// Requests in the queue.
    pub waiting: Option<u64>,
    pub kv_cache_percent: Option<f64>,
}

/// What the KV cache holds, as the server logged it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Capacity {
    pub kv_cache_tokens: u64,
    /// The tokens of one request of full length.
    pub context: Option<u64>,
    /// How many such requests fit at once.
    pub concurrency: Option<f64>,
}

impl Timing {
    /// Its texts, which a saved report may have had edited.
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let stamps = [&mut self.first, &mut self.last, &mut self.failed_at].into_iter().flatten();
        stamps.chain(self.phases.iter_mut().map(|phase| &mut phase.name))
    }
}
