//! Runs the examples that rules carry.

use super::{Catalogue, Example, Role, Rule, Trigger};
use crate::{
    Incident, check,
    report::{Change, Diagnosis, Outcome, Report},
};

/// What is wrong with each example of `rule` that does not hold.
pub fn failures(catalogue: &Catalogue, rule: &Rule) -> Vec<String> {
    let numbered = |sort: &'static str| {
        move |(index, result): (usize, Result<(), String>)| Some(format!("{sort} {}: {}", index + 1, result.err()?))
    };
    let examples = rule.examples.iter().map(|example| must_match(rule, example, &diagnose(catalogue, rule, example)?));
    let near_misses =
        rule.counterexamples.iter().map(|example| must_not_match(rule, example, &diagnose(catalogue, rule, example)?));
    examples
        .enumerate()
        .filter_map(numbered("example"))
        .chain(near_misses.enumerate().filter_map(numbered("counterexample")))
        .collect()
}

pub fn diagnose(catalogue: &Catalogue, rule: &Rule, example: &Example) -> Result<Report, String> {
    let (vllm, gpu) = (example.vllm.as_deref(), example.gpu.as_deref());
    if rule.on == Trigger::Launch {
        return Ok(check::check(catalogue, "example", example.launch.as_deref().unwrap_or_default(), vllm, gpu));
    }
    let mut incident = Incident::new(catalogue, "example");
    example.launch.iter().for_each(|launch| incident.set_launch(launch));
    incident.assume([("version", vllm), ("gpu", gpu)]);
    incident.read("example", example.log.as_bytes()).map_err(|error| error.to_string())?;
    Ok(incident.report())
}

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}

fn is_matched(rule: &Rule, report: &Report) -> bool {
    report.timeline.iter().any(|step| step.rule.as_ref() == Some(&rule.id))
}

fn instead(report: &Report) -> String {
    let steps = report
        .timeline
        .iter()
        .map(|step| format!("{} ({})", step.rule.as_deref().unwrap_or("no pattern"), step.verdict));
    let root = report.root().map_or("no root", |root| &root.rule);
    format!("{}, {root}; lines: [{}]", report.outcome.as_str(), steps.collect::<Vec<_>>().join("; "))
}

fn check_outcome(example: &Example, report: &Report) -> Result<(), String> {
    // An example is a few lines, which need not show that the program came up.
    let holds = |outcome| outcome == report.outcome.as_str() || (outcome == "ok" && report.outcome == Outcome::Unknown);
    require(example.outcome.as_deref().is_none_or(holds), || format!("wrong outcome: {}", instead(report)))
}

fn must_not_match(rule: &Rule, example: &Example, report: &Report) -> Result<(), String> {
    let is_reported = report.diagnoses.iter().any(|diagnosis| diagnosis.rule == rule.id);
    require(!(is_reported || rule.role == Role::Harmless && is_matched(rule, report)), || {
        "noisy: the rule was reported".into()
    })?;
    check_outcome(example, report)
}

fn must_match(rule: &Rule, example: &Example, report: &Report) -> Result<(), String> {
    check_outcome(example, report)?;
    if rule.role == Role::Harmless {
        let is_quiet = example.outcome.is_some() || matches!(report.outcome, Outcome::Ok | Outcome::Unknown);
        return require(is_matched(rule, report) && is_quiet, || format!("missing: {}", instead(report)));
    }
    let found = report.diagnoses.iter().find(|diagnosis| diagnosis.rule == rule.id);
    let diagnosis = found.ok_or_else(|| format!("missing: {}", instead(report)))?;
    require(!diagnosis.explanation.is_empty(), || "no paragraph of `explain` could be filled".into())?;
    check_fixes(example, diagnosis)?;
    let fixes = diagnosis.fixes.iter().flat_map(|fix| [&fix.summary, &fix.tradeoff].into_iter().chain(&fix.command));
    let words: Vec<&str> =
        [&diagnosis.title, &diagnosis.explanation].into_iter().chain(fixes).map(String::as_str).collect();
    example.says.iter().try_for_each(|text| {
        require(words.iter().any(|said| said.contains(text.as_str())), || {
            format!("does not say `{text}` in: {}", words.join(" "))
        })
    })
}

fn check_fixes(example: &Example, diagnosis: &Diagnosis) -> Result<(), String> {
    let is_named = |change: &Change, name: &str| change.setting == name || change.spelled == name;
    let first = diagnosis.fixes.first().map_or(&[][..], |fix| &fix.changes);
    let set = example.set.iter().map(|(name, value)| (name, Some(value.as_str())));
    let install =
        example.install.iter().map(|(name, version)| (name, Some(if version.is_empty() { "*" } else { version })));
    for (name, to) in set.chain(install).chain(example.unset.iter().map(|name| (name, None))) {
        require(first.iter().any(|change| is_named(change, name) && change.to.as_deref() == to), || {
            let made: Vec<String> = first.iter().map(Change::in_words).collect();
            format!(
                "wrong fix: expected {name} = {}, but the first fix is [{}]",
                to.unwrap_or("removed"),
                made.join(", ")
            )
        })?;
    }
    example.never.iter().try_for_each(|name| {
        let mut changes = diagnosis.fixes.iter().flat_map(|fix| &fix.changes);
        require(!changes.any(|change| is_named(change, name)), || format!("wrong fix: {name} is advised"))
    })
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn the_built_in_rules_are_valid_and_their_examples_hold() {
        let catalogue = Catalogue::only_folders(&[concat!(env!("CARGO_MANIFEST_DIR"), "/rules")]).unwrap();
        let failed = |rule: &Rule| {
            failures(&catalogue, rule).into_iter().map(|failure| format!("{}: {failure}", rule.id)).collect::<Vec<_>>()
        };
        let failures: Vec<String> = catalogue.0.rules.par_iter().flat_map(failed).collect();
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }

    #[test]
    fn every_built_in_rule_names_its_source() {
        let catalogue = Catalogue::builtin();
        let unsourced: Vec<&str> =
            catalogue.0.rules.iter().filter(|rule| rule.source.is_empty()).map(|rule| rule.id.as_str()).collect();
        assert_eq!(unsourced, [""; 0]);
    }
}
