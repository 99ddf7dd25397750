//! The keys of a rule file; `docs/rules.md` says what each means.

use std::{collections::BTreeMap, fmt, ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Pattern, lazy::Lazy};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleFile {
    pub format: i64,
    #[serde(default)]
    pub path: String,
    #[serde(default, rename = "rule")]
    pub rules: Vec<Rule>,
    #[serde(default, rename = "remedy")]
    pub remedies: Vec<Fix>,
    #[serde(default, rename = "fact")]
    pub facts: Vec<Fact>,
    #[serde(default, rename = "value")]
    pub values: Vec<Derived>,
    #[serde(default, rename = "marker")]
    pub markers: Vec<Marker>,
    #[serde(default, rename = "phase")]
    pub phases: Vec<Phase>,
    #[serde(default, rename = "counter")]
    pub counters: Vec<Counter>,
    #[serde(default)]
    pub prefer: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub lasting: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    #[serde(default = "other_kind")]
    pub kind: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub on: Trigger,
    #[serde(default, rename = "match")]
    pub patterns: Vec<Arc<Pattern>>,
    #[serde(default)]
    pub like: Texts,
    #[serde(default)]
    pub when: Texts,
    #[serde(default)]
    pub unless: Texts,
    #[serde(default)]
    pub priority: i32,
    #[serde(default)]
    pub any_level: bool,
    pub confidence: Option<Certainty>,
    #[serde(default)]
    pub fallout_of: Texts,
    #[serde(default)]
    pub causes: Texts,
    #[serde(default)]
    pub covers_traceback: bool,
    #[serde(default)]
    pub routine: bool,
    #[serde(default)]
    pub fatal: bool,
    #[serde(default)]
    pub in_shutdown: bool,
    pub per: Option<String>,
    #[serde(default)]
    pub title: Lazy<Texts>,
    pub explain: Lazy<Texts>,
    #[serde(default)]
    pub source: String,
    pub each: Option<String>,
    pub at: Option<String>,
    #[serde(default)]
    pub group: Lazy<Texts>,
    #[serde(default, rename = "fix")]
    pub fixes: Lazy<Vec<Fix>>,
    #[serde(default, rename = "example")]
    pub examples: Lazy<Vec<Example>>,
    #[serde(default, rename = "counterexample")]
    pub counterexamples: Lazy<Vec<Example>>,
}

fn other_kind() -> String {
    "other".to_owned()
}

/// In the order in which they claim an error, all else being equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Harmless,
    #[default]
    Cause,
    Degraded,
    Wait,
    Warning,
    Symptom,
    Wrapper,
    Inconclusive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    #[default]
    Line,
    Error,
    End,
    Launch,
    Statement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Certainty {
    High,
    Medium,
    Low,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fix {
    /// Of a remedy.
    pub id: Option<String>,
    #[serde(rename = "use")]
    pub remedy: Option<String>,
    pub when: Texts,
    pub unless: Texts,
    pub set: Pairs,
    pub unset: Texts,
    pub changes: Option<String>,
    pub install: Pairs,
    pub command: Option<String>,
    pub summary: Texts,
    pub tradeoff: Texts,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Example {
    pub log: String,
    pub launch: Option<String>,
    pub vllm: Option<String>,
    pub gpu: Option<String>,
    pub outcome: Option<String>,
    pub set: Pairs,
    pub unset: Texts,
    pub install: Pairs,
    pub never: Texts,
    pub says: Texts,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    #[serde(rename = "match")]
    pub patterns: Vec<Arc<Pattern>>,
    #[serde(default)]
    pub keep: Keep,
    #[serde(default)]
    pub set: Pairs,
    #[serde(default)]
    pub rename: BTreeMap<String, String>,
    #[serde(default)]
    pub dump: Dump,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    First,
    #[default]
    Last,
    Max,
    Min,
}

/// What a dump of settings lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Derived {
    pub name: String,
    pub is: Texts,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Marker {
    pub means: Meaning,
    pub phase: Option<String>,
    #[serde(rename = "match")]
    pub patterns: Vec<Arc<Pattern>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    Start,
    Engine,
    Progress,
    EngineReady,
    Ready,
    Serving,
    Alive,
    Healthy,
    Unhealthy,
    Finished,
    Shutdown,
    Exited,
    Thread,
    Prose,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    pub name: String,
    pub doing: String,
    #[serde(default)]
    pub frames: Vec<String>,
    #[serde(default)]
    pub running: bool,
    #[serde(default)]
    pub one_request: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counter {
    pub name: String,
    pub text: String,
}

/// A string, or a list of them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Texts(pub Vec<String>);

impl Deref for Texts {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a string or a list of strings")]
        enum Written {
            One(String),
            Many(Vec<String>),
        }
        if !deserializer.is_human_readable() {
            return Vec::deserialize(deserializer).map(Self);
        }
        Ok(match Written::deserialize(deserializer)? {
            Written::One(text) => Self(vec![text]),
            Written::Many(texts) => Self(texts),
        })
    }
}

/// A table of strings, in the order in which it was written.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Pairs(pub Vec<(String, String)>);

impl Deref for Pairs {
    type Target = [(String, String)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;
        impl<'de> de::Visitor<'de> for InOrder {
            type Value = Pairs;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table of strings")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut table: A) -> Result<Pairs, A::Error> {
                std::iter::from_fn(|| table.next_entry().transpose()).collect::<Result<_, _>>().map(Pairs)
            }
        }
        if deserializer.is_human_readable() {
            deserializer.deserialize_map(InOrder)
        } else {
            Vec::deserialize(deserializer).map(Self)
        }
    }
}
