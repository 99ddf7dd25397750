//! A corrected launch in a report, and what of it people are shown.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Change, model::is_default};

/// A launch, ready to paste. It differs from the user's only by the changes and by a reference for each secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EditedLaunch {
    /// Its format, such as `shell`, `yaml` or `python`.
    pub language: String,
    pub text: String,
    /// It is one command, and not a script or manifest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub single_command: bool,
    /// What the new references name. Each has to be set before the launch is run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
}

/// What changes in a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Correction {
    /// The lines that change, with `***` for each secret.
    pub diff: Vec<Hunk>,
    /// Other faults that would stop the next start. Their changes are made too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<FurtherFix>,
    /// Values that only the user knows, such as `<the node's IP>`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blanks: Vec<String>,
    /// What else to do before the next start.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) files: Unmasked,
}

/// Successive lines that change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Hunk {
    /// The file that they are in, as the launch names it, if that is not the launch itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Where they start in the user's launch, from 1.
    pub old_line: u64,
    /// Where they start in the corrected one.
    pub new_line: u64,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

/// A fault that `vdiag check` finds in a launch, and its fix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FurtherFix {
    pub rule: String,
    pub title: String,
    pub changes: Vec<Change>,
}

/// The files that change, secrets and all, for `--write` alone. They are never printed or saved.
#[derive(Clone, Default)]
pub(crate) struct Unmasked(pub Vec<EditedFile>);

#[derive(Clone)]
pub(crate) struct EditedFile {
    /// As in [`Hunk::file`].
    pub name: Option<String>,
    pub before: String,
    pub after: String,
}

impl fmt::Debug for Unmasked {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("..")
    }
}

/// A report that has been saved and opened equals the one that was saved.
impl PartialEq for Unmasked {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Unmasked {}

impl Hunk {
    /// Each line with its number and its sign.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (u64, char, &str)> {
        let removed = (self.old_line..).zip(&self.removed).map(|(number, line)| (number, '-', line.as_str()));
        removed.chain((self.new_line..).zip(&self.added).map(|(number, line)| (number, '+', line.as_str())))
    }
}

impl Correction {
    /// People get a single command whole. Of a script or manifest they get only the lines that change.
    pub(crate) fn command<'a>(&self, launch: Option<&'a EditedLaunch>) -> Option<&'a EditedLaunch> {
        launch.filter(|launch| launch.single_command)
    }

    /// `; set HF_TOKEN and fill in <the node's IP> first`, or nothing.
    pub(crate) fn reminder(&self, launch: Option<&EditedLaunch>) -> String {
        let (mut blanks, mut variables) = (self.blanks.clone(), Vec::new());
        if let Some(command) = self.command(launch) {
            // A blank for a secret has become a variable.
            blanks.retain(|blank| command.text.contains(blank.split('\'').next().unwrap_or(blank)));
            variables.clone_from(&command.variables);
        }
        let steps = [("set", variables), ("fill in", blanks)].into_iter().filter(|(_, items)| !items.is_empty());
        let steps: Vec<String> = steps.map(|(verb, items)| format!("{verb} {}", items.join(", "))).collect();
        if steps.is_empty() { String::new() } else { format!("; {} first", steps.join(" and ")) }
    }

    /// `the first fix and the further changes`, for a diagnosis with this many fixes.
    pub(crate) fn made(&self, fixes: usize) -> String {
        let further = match self.further.len() {
            0 => "",
            1 => " and that change",
            _ => " and those changes",
        };
        format!("the {}{further}", if fixes > 1 { "first fix" } else { "fix" })
    }
}
