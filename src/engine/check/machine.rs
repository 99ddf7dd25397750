//! Tries the rules with `on = "machine"`, alone or beside the launch rules.

use std::sync::Arc;

use minijinja::{Value, context};

use super::{Checker, ModelFinder, problems::scopes};
use crate::{
    Catalogue,
    deploy::{Bytes, MachineFacts, Version},
    engine::{
        context::{Context, Deployment, Scope, machine::facts_of},
        fix,
        wording::worded,
    },
    launch::Launch,
    report::{self, Diagnosis, Outcome, Report, Role, words::counted},
    rules::{RuleRole, Trigger},
};

const LONGEST_NOTE: usize = 1000;

/// What is wrong with the machine, and with a launch on it: each finding by itself, those that stop the launch first.
/// `launch` may be empty.
pub fn on_machine(
    catalogue: &Catalogue,
    machine: &Arc<MachineFacts>,
    launch: &str,
    find_model: Option<ModelFinder<'_>>,
) -> Report {
    let parsed = Launch::parse(launch);
    let facts = facts_of(machine, parsed.engines > 0);
    let gpu = facts.get("gpu").zip(facts.get("gpu_count")).map(|(name, count)| format!("{count}x{name}"));
    let checker = Checker {
        catalogue,
        source: "the command",
        vllm: facts.get("version").filter(|version| Version::parse(version).is_some()),
        gpu: gpu.as_deref(),
        gpu_memory: facts.get("gpu_gib").and_then(|gib| Some(Bytes::GIB * gib.parse::<f64>().ok()?)),
        find_model,
    };
    let problems = checker.problems(&parsed.each_engine());
    let mut report = Report::of_launch(checker.source);
    report.diagnoses.extend(problems.into_iter().map(|problem| problem.diagnosis));

    let secrets = parsed.secrets();
    let deployment = Deployment::new(catalogue, facts, (!launch.is_empty()).then(|| Arc::new(parsed)));
    report.deployment = deployment.identity();
    let variables = rustc_hash::FxHashMap::default();
    report.diagnoses.extend(findings(&Arc::new(Context { run: None, deployment, variables })));
    report.diagnoses.sort_by_key(|diagnosis| diagnosis.role != Role::Root);
    (report.outcome, report.summary) = match (report.root(), report.diagnoses.len() as u64) {
        (Some(root), _) => (Outcome::Failed, root.title.clone()),
        (None, 0) => (Outcome::Ok, "nothing wrong found".to_owned()),
        (None, count) => (Outcome::Ok, format!("nothing found that stops a launch; {}", counted(count, "warning"))),
    };
    report.sanitize_with(secrets);
    report
}

fn findings(context: &Arc<Context>) -> Vec<Diagnosis> {
    let scope = Scope::new(context, None);
    let mut found = Vec::new();
    for rule in context.rule_set().rules_on(Trigger::Machine) {
        let role = if rule.role == RuleRole::Cause { Role::Root } else { Role::Warning };
        for scope in scopes(rule, &scope).into_iter().filter(|scope| scope.allows(rule)) {
            let fixes = fix::compute(rule, &scope).into_iter().map(|computed| computed.fix).collect();
            found.push(Diagnosis { fixes, ..worded(rule, &scope, role) });
        }
    }
    found
}

/// Adds to the root cause what the machine shows of it, such as who holds the port or the GPU.
pub fn add_machine_note(report: &mut Report, context: &Arc<Context>) {
    let Some(root) = report.diagnoses.first_mut().filter(|first| first.role == Role::Root) else { return };
    let cause = context! { rule => Value::from(&root.rule), kind => Value::from(&root.kind), title => Value::from(&root.title) };
    if let Some(note) = Scope::new(context, None).with("root_cause", cause).lookup("machine_note") {
        let gap = if root.explanation.is_empty() { "" } else { "\n\n" };
        root.explanation.extend([gap, &report::clean(&note.to_string(), LONGEST_NOTE)]);
    }
}
