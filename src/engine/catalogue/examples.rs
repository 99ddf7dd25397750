//! Runs the examples that rules carry.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::{
    Catalogue, Incident,
    deploy::MachineFacts,
    engine::check,
    report::{Change, Diagnosis, Outcome, Report, Step},
    rules::{Example, Rule, RuleRole, Trigger},
};

/// What is wrong with each example of `rule` that does not hold.
pub fn failures(catalogue: &Catalogue, rule: &Rule) -> Vec<String> {
    let numbered = |sort: &str, examples: &[Example], check: fn(&Rule, &Example, &Report) -> Result<()>| {
        let results = examples.iter().map(|example| check(rule, example, &diagnose(catalogue, rule, example)?));
        let failure =
            |(number, result): (usize, Result<()>)| Some(format!("{}: {sort} {number}: {}", rule.id, result.err()?));
        (1..).zip(results).filter_map(failure).collect_vec()
    };
    [numbered("example", &rule.examples, must_match), numbered("counterexample", &rule.counterexamples, must_not_match)]
        .concat()
}

pub fn diagnose(catalogue: &Catalogue, rule: &Rule, example: &Example) -> Result<Report> {
    let (vllm, gpu) = (example.vllm.as_deref(), example.gpu.as_deref());
    if rule.on == Trigger::Launch {
        return Ok(check::check(catalogue, "example", example.launch.as_deref().unwrap_or_default(), vllm, gpu));
    }
    let machine: Option<MachineFacts> = example.machine.as_deref().map(toml::from_str).transpose()?;
    if rule.on == Trigger::Machine {
        let launch = example.launch.as_deref().unwrap_or_default();
        return Ok(check::on_machine(catalogue, &machine.unwrap_or_default().into(), launch, None));
    }
    let mut incident = Incident::new(catalogue, "example");
    if let Some(launch) = &example.launch {
        incident.set_launch(launch);
    }
    incident.assume([("version", vllm), ("gpu", gpu)]);
    if let Some(machine) = machine {
        incident.set_machine(machine);
    }
    incident.read("example", example.log.as_bytes())?;
    Ok(incident.report())
}

fn is_matched(rule: &Rule, report: &Report) -> bool {
    report.timeline.iter().any(|step| step.rule.as_ref() == Some(&rule.id))
}

/// What the report says instead of what was expected.
fn instead(report: &Report) -> String {
    let step = |step: &Step| format!("{} ({})", step.rule.as_deref().unwrap_or("no pattern"), step.verdict);
    let root = report.root().map_or("no root", |root| &root.rule);
    format!("{}, {root}; lines: [{}]", report.outcome.as_str(), report.timeline.iter().map(step).join("; "))
}

fn check_outcome(example: &Example, report: &Report) -> Result<()> {
    // An example is a few lines, which need not show that the program came up.
    let holds = |outcome| outcome == report.outcome.as_str() || (outcome == "ok" && report.outcome == Outcome::Unknown);
    ensure!(example.outcome.as_deref().is_none_or(holds), "wrong outcome: {}", instead(report));
    Ok(())
}

fn must_not_match(rule: &Rule, example: &Example, report: &Report) -> Result<()> {
    let is_reported = report.diagnoses.iter().any(|diagnosis| diagnosis.rule == rule.id);
    let is_excused = rule.role == RuleRole::Harmless && is_matched(rule, report);
    ensure!(!is_reported && !is_excused, "noisy: the rule was reported");
    check_outcome(example, report)
}

fn must_match(rule: &Rule, example: &Example, report: &Report) -> Result<()> {
    check_outcome(example, report)?;
    if rule.role == RuleRole::Harmless {
        let is_quiet = example.outcome.is_some() || matches!(report.outcome, Outcome::Ok | Outcome::Unknown);
        ensure!(is_matched(rule, report) && is_quiet, "missing: {}", instead(report));
        return Ok(());
    }
    let found = report.diagnoses.iter().find(|diagnosis| diagnosis.rule == rule.id);
    let diagnosis = found.with_context(|| format!("missing: {}", instead(report)))?;
    ensure!(!diagnosis.explanation.is_empty(), "no paragraph of `explain` could be filled");
    check_fixes(example, diagnosis)?;
    let fixes = diagnosis.fixes.iter().flat_map(|fix| [&fix.summary, &fix.tradeoff].into_iter().chain(&fix.command));
    let words: Vec<&str> =
        [&diagnosis.title, &diagnosis.explanation].into_iter().chain(fixes).map(String::as_str).collect();
    for text in &*example.says {
        ensure!(words.iter().any(|said| said.contains(text.as_str())), "does not say `{text}` in: {}", words.join(" "));
    }
    Ok(())
}

fn check_fixes(example: &Example, diagnosis: &Diagnosis) -> Result<()> {
    let is_named = |change: &Change, name: &str| change.setting == name || change.spelled == name;
    let first = diagnosis.fixes.first().map_or(&[][..], |fix| &fix.changes);
    let set = example.set.iter().map(|(name, value)| (name, Some(value.as_str())));
    let install =
        example.install.iter().map(|(name, version)| (name, Some(if version.is_empty() { "*" } else { version })));
    for (name, to) in set.chain(install).chain(example.unset.iter().map(|name| (name, None))) {
        let is_made = first.iter().any(|change| is_named(change, name) && change.to.as_deref() == to);
        let (to, made) = (to.unwrap_or("removed"), first.iter().map(Change::in_words).join(", "));
        ensure!(is_made, "wrong fix: expected {name} = {to}, but the first fix is [{made}]");
    }
    for name in &*example.never {
        let mut changes = diagnosis.fixes.iter().flat_map(|fix| &fix.changes);
        ensure!(!changes.any(|change| is_named(change, name)), "wrong fix: {name} is advised");
    }
    Ok(())
}
