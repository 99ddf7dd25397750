//! What differs between a run that worked and one that did not.
//!
//! A log that ends early states less, so a value that only one log gives is never called a
//! difference unless the other is known to lack it.

mod facts;
pub mod human;
pub mod markdown;
mod settings;

use serde::Serialize;

use crate::{
    facts::Deployment,
    report::{self, Diagnosis, Outcome, Report, Role, SCHEMA},
    safe,
};

const LONGEST_VALUE: usize = 400;

#[derive(Debug, Serialize)]
pub struct Comparison {
    schema: u32,
    good: Summary,
    bad: Summary,
    /// Those that bear on the failure come first.
    differences: Vec<Difference>,
    notes: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Summary {
    source: String,
    outcome: Outcome,
    summary: String,
    rule: Option<String>,
    kind: Option<String>,
    deployment: report::Deployment,
}

#[derive(Debug, Serialize)]
struct Difference {
    name: String,
    topic: Topic,
    relevance: Relevance,
    good: Side,
    bad: Side,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Topic {
    Version,
    Setting,
    Default,
    Hardware,
    Memory,
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Relevance {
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
enum Side {
    Stated(String),
    Default(String),
    Unset,
    Unknown,
}

/// One of the two runs.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub report: &'a Report,
    pub deployment: &'a Deployment,
}

/// What went wrong in the bad run, if anything did.
#[derive(Clone, Copy)]
struct Failure<'a>(Option<&'a Diagnosis>);

impl Failure<'_> {
    fn relevance_of_kinds<'k>(self, mut kinds: impl Iterator<Item = &'k str>) -> Relevance {
        match self.0 {
            Some(root) if kinds.any(|kind| kind == "*" || kind == root.kind) => Relevance::Related,
            _ => Relevance::Other,
        }
    }
}

pub fn compare(good: Run<'_>, bad: Run<'_>) -> Comparison {
    let failure = Failure(bad.report.root());
    let mut differences = facts::differences(good.deployment, bad.deployment, failure);
    differences.extend(settings::differences(good.deployment, bad.deployment, failure));
    differences.extend(new_warnings(good.report, bad.report, failure));
    differences.sort_by_key(|difference| (difference.relevance, difference.topic));
    let launches = [good, bad].into_iter().filter_map(|run| run.deployment.launch.as_deref());
    let known = safe::Known::new(launches.flat_map(crate::launch::Launch::secrets));
    differences.iter_mut().for_each(|difference| difference.sanitize(&known));
    let notes = notes(good, bad, differences.iter().any(|found| found.relevance <= Relevance::Other));
    Comparison { schema: SCHEMA, good: Summary::of(good.report), bad: Summary::of(bad.report), differences, notes }
}

fn new_warnings(good: &Report, bad: &Report, failure: Failure<'_>) -> Vec<Difference> {
    let is_new = |warning: &&Diagnosis| good.diagnoses.iter().all(|known| known.rule != warning.rule);
    let difference = |warning: &Diagnosis| Difference {
        name: "warning".to_owned(),
        topic: Topic::Warning,
        relevance: failure.relevance_of_kinds([warning.kind.as_str()].into_iter().filter(|&kind| kind != "other")),
        good: Side::Unset,
        bad: Side::Stated(warning.rule.clone()),
        note: Some(warning.title.clone()),
    };
    bad.with_role(Role::Warning).filter(is_new).map(difference).collect()
}

fn notes(good: Run<'_>, bad: Run<'_>, differs: bool) -> Vec<String> {
    let lists_settings = |run: Run<'_>| !run.deployment.chosen_settings().is_empty();
    let sides = [(good, bad, "good", "--good-launch"), (bad, good, "bad", "--launch")];
    let silent = sides.into_iter().find(|&(run, other, ..)| lists_settings(other) && !lists_settings(run));
    let on_outcomes = match (good.report.root(), bad.report.root()) {
        (Some(_), None) => Some("only the first log shows a failure; give the run that worked first."),
        (Some(one), Some(other)) if one.rule == other.rule => Some("both runs show this failure."),
        (_, None) => Some("neither log shows a failure."),
        _ if differs || silent.is_some() => None,
        _ => Some(
            "logs leave out variables, packages, container limits and requests; `--good-launch` and `--launch` add some.",
        ),
    };
    let on_silence = silent.map(|(_, _, which, option)| {
        format!("the {which} log does not list its settings; give its launch with `{option}`.")
    });
    on_outcomes.map(str::to_owned).into_iter().chain(on_silence).collect()
}

impl Summary {
    fn of(report: &Report) -> Self {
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
    /// The differences under their headings, less the empty groups.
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
    fn sanitize(&mut self, known: &safe::Known) {
        let clean = |text: &str| report::clean(&known.mask(text).replace(['\n', '\t'], " "), LONGEST_VALUE);
        for side in [&mut self.good, &mut self.bad] {
            if let Side::Stated(value) = side {
                *value = if safe::is_secret(&self.name, value) { "***".to_owned() } else { clean(value) };
            }
        }
        self.name = clean(&self.name);
        self.note = self.note.as_deref().map(clean);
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
