//! The table `[[feature]]`: an optional feature that an error can be blamed on.

use serde::{Deserialize, Serialize};

use super::{Expression, FixSpec, List, ScriptField};

/// An optional feature of an engine: how an error points at it, and how to run without it.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Feature {
    /// `stack/feature`.
    pub id: String,
    /// Its name inside a sentence.
    pub name: String,
    #[serde(default)]
    pub area: Area,
    /// Parts of paths, function names, kernel names and messages that appear only when it is on.
    #[serde(default)]
    pub signs: Vec<String>,
    /// Texts that point at it only if it is known to be on, and only in the message or the innermost frames.
    #[serde(default)]
    pub hints: Vec<String>,
    /// Frames that every call passes through while it is on.
    #[serde(default)]
    pub wrappers: Vec<String>,
    /// It calls code that also runs without it, so its signs outrank those of the frames that it calls.
    #[serde(default)]
    pub encloses: bool,
    /// The settings that turn it on, with any value but `false`, `0` and `auto`.
    #[serde(default)]
    pub settings: Vec<String>,
    /// Expressions, any of which shows that the user turned it on.
    #[serde(default)]
    pub chosen: List<Expression>,
    /// Expressions, any of which shows that it is on by default.
    #[serde(default)]
    pub on: List<Expression>,
    /// Expressions that must all hold for it to be suspected of an error that does not point at it.
    #[serde(default)]
    pub when: List<Expression>,
    #[serde(default)]
    pub risk: Risk,
    /// Ways to run without it. The first that applies is used.
    #[serde(rename = "fix")]
    pub fixes: Vec<FixSpec>,
}

/// What sort of code a feature is. Rules choose a diagnosis's kind by it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, strum::IntoStaticStr)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Area {
    Kernels,
    Compiler,
    Communication,
    Loading,
    #[default]
    Engine,
}

/// How readily it is suspected of each sort of failure, from 0 (never) to 9.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Risk {
    /// A GPU fault, a segfault or a dead worker.
    pub crash: u8,
    /// A worker that stops answering.
    pub hang: u8,
    /// A Python exception.
    pub error: u8,
}

impl Feature {
    /// Every script of the feature and its fixes.
    pub fn fields(&self) -> Vec<ScriptField<'_>> {
        let own = [("chosen", &self.chosen), ("on", &self.on), ("when", &self.when)];
        let own =
            own.into_iter().flat_map(|(key, list)| list.iter().map(move |one| ScriptField { key, script: &one.0 }));
        own.chain(self.fixes.iter().flat_map(FixSpec::fields)).collect()
    }
}
