//! The report, as the library returns it and as JSON. Fields are only ever added.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Correction, EditedLaunch};

/// The version of the JSON form.
pub const SCHEMA: u32 = 1;

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The diagnosis of one incident.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format: 1.
    pub schema: u32,
    /// What was read: `stdin`, a path, a container or a pod.
    pub source: String,
    pub outcome: Outcome,
    /// The verdict in one line.
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub deployment: Deployment,
    /// Unless the outcome is `ok` or `unknown`, the first is the root cause.
    #[serde(default)]
    pub diagnoses: Vec<Diagnosis>,
    /// What to know of how the input was read and judged: restarts, damage, limits met.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The last time that an envelope gave, in RFC 3339; in a scan, else the file's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// What became of each error and notable line, in the log's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Step>,
    /// From `vdiag check`: the launch with the first fix of every diagnosis applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<EditedLaunch>,
    /// From `vdiag check`: what those fixes change in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
}

/// How the deployment fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// It died or never came up; from `vdiag check`, it cannot start.
    Failed,
    /// The log ends in a wait that does not resolve.
    Stalled,
    /// It went on running, but requests failed or it recovered at a cost.
    Degraded,
    /// It came up, finished or was asked to stop, and nothing is against that; from `vdiag check`, nothing is wrong.
    Ok,
    /// The input shows no failure, but not that the program came up, finished or was asked to stop either.
    #[default]
    Unknown,
}

/// What was running.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Deployment {
    /// `vllm`, `nim`, `ray` or `pytorch`.
    pub stack: Option<String>,
    /// The stack's version.
    pub version: Option<String>,
    /// vLLM's version, where another stack runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vllm_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_count: Option<u32>,
    /// The memory of one GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_gib: Option<f64>,
    /// The settings that the user is known to have chosen, by canonical name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// What holds one GPU's memory, as far as the log says.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memory: Vec<MemoryShare>,
}

/// A part of a GPU's memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemoryShare {
    /// Such as `weights` or `KV cache`.
    pub name: String,
    pub gib: f64,
}

/// One finding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The rule's id, for `vdiag explain`.
    pub rule: String,
    /// The kind of cause, such as `gpu-memory`. Later releases may add kinds.
    pub kind: String,
    pub role: Role,
    pub confidence: Confidence,
    pub title: String,
    /// Paragraphs, with a blank line between them.
    pub explanation: String,
    /// The first is the one line that states it.
    pub evidence: Vec<Evidence>,
    /// Alternatives, best first.
    pub fixes: Vec<Fix>,
    /// How often it was seen in its run.
    #[serde(default)]
    pub count: u64,
    /// In how many processes.
    #[serde(default)]
    pub processes: u64,
    /// The phase in which it happened, where the log shows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// When it was last seen, as the log printed that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<String>,
    /// The innermost frames of its traceback, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<String>,
    /// No rule knows this message; the diagnosis rests on its type and frames.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unrecognised: bool,
}

/// A diagnosis's part in the incident.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// What went wrong first.
    #[default]
    Root,
    /// A consequence of the root.
    Fallout,
    /// A failure of an earlier run in the same log.
    Earlier,
    /// A cost, but not what failed.
    Warning,
}

/// How sure vdiag is of the cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Confidence {
    High,
    Medium,
    #[default]
    Low,
}

/// A line of the input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Evidence {
    pub source: String,
    /// The physical line on which the record starts, from 1.
    pub line: u64,
    /// The message without prefixes, colour codes or secrets, whole up to 4,000 characters.
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
}

/// One way out. Its changes go together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fix {
    pub summary: String,
    /// What it costs, and any condition on it.
    pub tradeoff: String,
    /// Empty for a fix that is no setting.
    pub changes: Vec<Change>,
    /// A shell command to run; whatever it takes from the log is quoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The user's own launch with the changes applied. Left out if it holds a secret that its format cannot refer to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<EditedLaunch>,
    /// What changes in the user's launch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
    /// Why the changes were not made in the user's launch, where there is more to say than that they have no place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_applied: Option<String>,
}

/// One setting to change, or one package to install.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// The canonical name; for an engine setting, vLLM's long flag.
    pub setting: String,
    /// Its name in this user's launcher.
    pub spelled: String,
    /// The value in force.
    pub from: Option<String>,
    /// `from` is only the default; nothing in the input states it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub assumed: bool,
    /// `true` for a switch, a version requirement for a package, or null to remove the setting.
    pub to: Option<String>,
    /// `setting` is a Python package.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package: bool,
}

/// What became of one error or notable line, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    pub source: String,
    pub line: u64,
    /// The opening of the line.
    pub text: String,
    pub rule: Option<String>,
    pub verdict: String,
}

impl Report {
    /// The root cause; none when the outcome is `ok` or `unknown`.
    #[must_use]
    pub fn root(&self) -> Option<&Diagnosis> {
        self.diagnoses.first().filter(|first| first.role == Role::Root)
    }

    /// With an unknown outcome, the warning that says why and what would settle it.
    pub(crate) fn doubt(&self) -> Option<&Diagnosis> {
        self.diagnoses.first().filter(|first| self.outcome == Outcome::Unknown && first.title == self.summary)
    }

    /// The warnings other than `doubt`.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = &Diagnosis> {
        self.with_role(Role::Warning).skip(usize::from(self.doubt().is_some()))
    }

    pub(crate) fn with_role(&self, role: Role) -> impl Iterator<Item = &Diagnosis> {
        self.diagnoses.iter().filter(move |diagnosis| diagnosis.role == role)
    }
}

impl Outcome {
    /// As in the JSON report.
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Stalled => "stalled",
            Self::Degraded => "degraded",
            Self::Ok => "ok",
            Self::Unknown => "unknown",
        }
    }
}

impl Confidence {
    /// As in the JSON report.
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
        }
    }
}

impl Fix {
    /// The lines of its diff. A command that installs the packages stands in their place.
    pub(crate) fn diff(&self) -> impl Iterator<Item = (char, String)> {
        self.changes.iter().filter(|change| !change.package || self.command.is_none()).flat_map(Change::diff)
    }
}
