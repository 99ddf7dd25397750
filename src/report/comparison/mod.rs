//! The report of `vdiag diff`, and its renderers.

pub mod human;
pub mod markdown;

use serde::Serialize;

use super::{Deployment, Outcome, Report, clean, redact};

const LONGEST_VALUE: usize = 400;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub schema: u32,
    pub good: ComparedRun,
    pub bad: ComparedRun,
    /// Those that affect the failure come first.
    pub differences: Vec<Difference>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ComparedRun {
    pub source: String,
    pub outcome: Outcome,
    pub summary: String,
    pub rule: Option<String>,
    pub kind: Option<String>,
    pub deployment: Deployment,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub name: String,
    pub topic: Topic,
    pub relevance: Relevance,
    pub good: Side,
    pub bad: Side,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Version,
    Setting,
    Default,
    Hardware,
    Memory,
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Relevance {
    /// A fix for the failure changes it, or the error names it.
    Direct,
    /// It can cause this kind of failure.
    Related,
    Other,
    /// Only one log says what it was.
    Unconfirmed,
    /// A changed default of a setting that few use.
    Minor,
}

/// One run's value, and how that is known.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "origin", content = "value", rename_all = "lowercase")]
pub enum Side {
    Stated(String),
    Default(String),
    Unset,
    Unknown,
}

impl ComparedRun {
    pub fn of(report: &Report) -> Self {
        Self {
            source: report.source.clone(),
            outcome: report.outcome,
            summary: report.summary.clone(),
            rule: report.root().map(|root| root.rule.clone()),
            kind: report.root().map(|root| root.kind.clone()),
            deployment: report.deployment.clone(),
        }
    }
}

impl Comparison {
    /// The differences under their headings, without the empty groups.
    fn groups(&self) -> impl Iterator<Item = (&'static str, &[Difference])> {
        let heading = |difference: &Difference| match difference.relevance {
            Relevance::Direct | Relevance::Related => "bears on the failure",
            Relevance::Other => "also differs",
            Relevance::Unconfirmed => "stated in one log only",
            Relevance::Minor => "other defaults that changed",
        };
        self.differences.chunk_by(move |a, b| heading(a) == heading(b)).map(move |group| (heading(&group[0]), group))
    }
}

impl Difference {
    /// Masks secrets and removes control characters.
    pub fn sanitize(&mut self, known: &redact::Known) {
        let cleaned = |text: &str| clean(&known.mask(text).replace(['\n', '\t'], " "), LONGEST_VALUE);
        for side in [&mut self.good, &mut self.bad] {
            if let Side::Stated(value) = side {
                *value = if redact::is_secret(&self.name, value) { redact::MASK.to_owned() } else { cleaned(value) };
            }
        }
        self.name = cleaned(&self.name);
        self.note = self.note.as_deref().map(cleaned);
    }
}

impl Side {
    fn in_words(&self) -> String {
        match self {
            Self::Stated(value) => value.clone(),
            Self::Default(value) => format!("{value} (default)"),
            Self::Unset => "none".to_owned(),
            Self::Unknown => "not in the log".to_owned(),
        }
    }
}
