//! What differs between a run that worked and one that did not.
//!
//! A log that ends early states less, so a value that only one log gives is never called a
//! difference unless the other is known to lack it.

mod facts;
mod settings;

use crate::{
    engine::context::Deployment,
    report::{
        Diagnosis, Report, Role, SCHEMA,
        comparison::{ComparedRun, Comparison, Difference, Relevance, Side, Topic},
        redact,
    },
};

/// One of the two runs.
#[derive(Clone, Copy)]
pub struct DiagnosedRun<'a> {
    pub report: &'a Report,
    pub deployment: &'a Deployment,
}

/// What went wrong in the bad run, if anything did.
#[derive(Clone, Copy)]
struct RunFailure<'a>(Option<&'a Diagnosis>);

impl RunFailure<'_> {
    fn relevance_of_kinds<'k>(self, mut kinds: impl Iterator<Item = &'k str>) -> Relevance {
        match self.0 {
            Some(root) if kinds.any(|kind| kind == "*" || kind == root.kind) => Relevance::Related,
            _ => Relevance::Other,
        }
    }
}

pub fn compare(good: DiagnosedRun<'_>, bad: DiagnosedRun<'_>) -> Comparison {
    let failure = RunFailure(bad.report.root());
    let mut differences = facts::differences(good.deployment, bad.deployment, failure);
    differences.extend(settings::differences(good.deployment, bad.deployment, failure));
    differences.extend(new_warnings(good.report, bad.report, failure));
    differences.sort_by_key(|difference| (difference.relevance, difference.topic));
    let launches = [good, bad].into_iter().filter_map(|run| run.deployment.launch.as_deref());
    let known = redact::Known::new(launches.flat_map(crate::launch::Launch::secrets));
    for difference in &mut differences {
        difference.sanitize(&known);
    }
    let notes = notes(good, bad, differences.iter().any(|found| found.relevance <= Relevance::Other));
    let (good, bad) = (ComparedRun::of(good.report), ComparedRun::of(bad.report));
    Comparison { schema: SCHEMA, good, bad, differences, notes }
}

fn new_warnings(good: &Report, bad: &Report, failure: RunFailure<'_>) -> Vec<Difference> {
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

fn notes(good: DiagnosedRun<'_>, bad: DiagnosedRun<'_>, differs: bool) -> Vec<String> {
    let lists_settings = |run: DiagnosedRun<'_>| !run.deployment.chosen_settings().is_empty();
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
