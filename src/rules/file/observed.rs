//! The tables that say what to note of a log: facts, markers, phases and counters.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Located, Pairs, Pattern, user_variable};

/// A line whose named groups become variables for the whole run.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Fact {
    /// Regular expressions over one line's message.
    #[serde(rename = "match")]
    pub patterns: Vec<Arc<Pattern>>,
    #[serde(default)]
    pub keep: Keep,
    /// Variables that the line gives a constant value.
    #[serde(default)]
    pub set: Pairs,
    /// With a `settings` group: the flag for each key whose name differs from the flag's.
    #[serde(default)]
    pub rename: BTreeMap<String, String>,
    #[serde(default)]
    pub dump: Dump,
    /// It comes from a user's file, loaded beside the built-in rules.
    #[serde(skip)]
    pub is_users: bool,
}

impl Fact {
    /// The name under which the group or constant `name` is stored.
    pub fn variable<'a>(&self, name: &'a str) -> Cow<'a, str> {
        if self.is_users { user_variable(name) } else { name.into() }
    }
}

/// Which value is kept when a run states a fact more than once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    First,
    #[default]
    Last,
    Max,
    Min,
}

/// What a `settings` group lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Dump {
    /// Some of the values in force, whoever chose them.
    #[default]
    Some,
    /// Every argument, defaults included.
    All,
    /// Just the arguments that the user set.
    Given,
}

/// A line that shows how far a run has got.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Marker {
    pub means: Meaning,
    /// The phase that begins at this line.
    pub phase: Option<Located<String>>,
    /// Regular expressions over one line's message.
    #[serde(rename = "match")]
    pub patterns: Vec<Arc<Pattern>>,
}

/// What a marker's line shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    /// A server started: a new run.
    Start,
    /// An engine or job is starting.
    Engine,
    /// Startup or the job moved on.
    Progress,
    /// The engine can take work.
    EngineReady,
    /// The server came up.
    Ready,
    /// Work was done.
    Serving,
    /// The server is up, though it may be idle.
    Alive,
    /// A health check passed.
    Healthy,
    /// A health check failed.
    Unhealthy,
    /// The job completed.
    Finished,
    /// Someone asked the program to stop.
    Shutdown,
    /// The program ended with no error of its own.
    Exited,
    /// The next traceback is not the main thread's.
    Thread,
    /// The text is a pasted thread, not a log.
    Prose,
}

/// A stage of a run, such as loading weights.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Phase {
    /// The value of the variable `phase`.
    pub name: String,
    /// The phase in words, as in "it failed while profiling memory".
    pub doing: String,
    /// A traceback is in this phase if a function's name, or with `/` or `.` a file's path, contains one of these.
    #[serde(default)]
    pub frames: Vec<String>,
    /// It is steady work, so progress in it shows that the job has come up.
    #[serde(default)]
    pub running: bool,
    /// An error with these frames ends one request, not the server.
    #[serde(default)]
    pub one_request: bool,
}

/// A variable that counts a text, even on lines that are never parsed.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Counter {
    /// The variable's name.
    pub name: String,
    /// Part of a line.
    pub text: String,
}
