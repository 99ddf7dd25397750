//! Tries the launch rules on each engine of a launch.

use std::{cell::LazyCell, collections::HashSet, sync::Arc};

use minijinja::{
    Value,
    value::{Serde, merge_maps},
};

use super::Checker;
use crate::{
    cause::diagnosis::worded,
    facts::{Context, Deployment, Scope, Stated},
    fix,
    launch::{Dialect, Edit, Flaw, Launch},
    observe::Run,
    report::{self, Diagnosis, Evidence, words::shorten},
    rules::{Role, Rule, Trigger, script},
    settings::{self, Verdict},
};

/// Marks the value of a switch that was given one, so that writing it bare counts as a change.
const MISWRITTEN: char = '=';
const MOST_OF_A_RULE: usize = 24;
const LONGEST_EVIDENCE: usize = 4000;

pub struct Problem {
    pub diagnosis: Diagnosis,
    /// Its first fix.
    pub edits: Vec<Edit>,
    pub engine: usize,
    pub dialect: Dialect,
    /// Its rule has more findings in this engine than are reported.
    pub(super) has_more: bool,
    /// Its rule's title and explanation for several findings, and the scope to fill them in.
    pub(super) group: Vec<String>,
    pub(super) scope: Arc<Scope>,
}

pub(super) fn more_note(problem: &Problem) -> String {
    format!(
        "`{}` has more findings than the limit of {MOST_OF_A_RULE}; fix these to see the rest.",
        problem.diagnosis.rule
    )
}

impl Checker<'_> {
    /// What stops the launch, and then what costs it, each in the order of its lines.
    pub(super) fn problems(&self, engines: &[Launch]) -> Vec<Problem> {
        let masked = LazyCell::new(|| engines[0].masked_text().lines().map(str::to_owned).collect::<Vec<_>>());
        let (mut problems, mut seen, mut earlier) = (Vec::new(), HashSet::new(), Vec::new());
        for (index, engine) in engines.iter().enumerate() {
            earlier.extend(index.checked_sub(1).map(|before| self.describe_engine(&engines[before], engine.line)));
            let scope = self.scope(&self.as_written(engine));
            let port = |&(port, line): &(u32, u64)| Value::from_pairs([("port", u64::from(port)), ("line", line)]);
            let lists = Value::from_pairs([
                ("launch_flaws", engine.flaws.iter().map(describe_flaw).collect::<Value>()),
                ("earlier_engines", earlier.iter().cloned().collect()),
                ("published_ports", engine.published.iter().map(port).collect()),
            ]);
            for rule in self.catalogue.0.rules_on(Trigger::Launch) {
                let holds = |scope: &Arc<Scope>| script::allows(&rule.when, &rule.unless, &scope.as_value());
                let found: Vec<_> =
                    scopes(rule, &scope, &lists).into_iter().filter(holds).take(MOST_OF_A_RULE + 1).collect();
                let has_more = found.len() > MOST_OF_A_RULE;
                for scope in found.into_iter().take(MOST_OF_A_RULE) {
                    let line = blamed_line(rule, &scope, engine);
                    let (diagnosis, edits) = self.diagnosis(rule, &scope, line, &masked);
                    if seen.insert((diagnosis.title.clone(), line)) {
                        let (dialect, group) = (engine.dialect, rule.group.to_vec());
                        problems.push(Problem { diagnosis, edits, engine: index, dialect, has_more, group, scope });
                    }
                }
            }
        }
        problems.sort_by_key(|Problem { diagnosis, .. }| {
            (diagnosis.role != report::Role::Root, diagnosis.evidence.first().map(|evidence| evidence.line))
        });
        problems
    }

    pub(super) fn scope(&self, launch: &Launch) -> Arc<Scope> {
        let when = |holds: bool| holds.then_some("1");
        let facts = Stated::of([
            ("stack", Some("vllm")),
            ("version", self.vllm),
            ("gpu", self.gpu),
            ("newest_version", Some(settings::newest().to_string().as_str())),
            ("launch_is_whole", when(launch.is_whole)),
            ("launch_is_wrapped", when(launch.is_wrapped)),
            ("launch_chart", launch.dialect.chart.map(|chart| chart.as_str())),
            ("launch_group_gpus", launch.group_gpus.map(|gpus| gpus.to_string()).as_deref()),
        ]);
        let deployment = Deployment::new(self.catalogue, facts, Some(Arc::new(launch.clone())));
        Scope::new(&Arc::new(Context { run: Run::default(), deployment, end: 0 }), None)
    }

    fn as_written(&self, launch: &Launch) -> Launch {
        let (mut launch, version) = (launch.clone(), self.version(launch));
        for setting in launch.settings.iter_mut().filter(|setting| settings::is_switch(&setting.spelled)) {
            let Some(argument) = &setting.argument else { continue };
            if matches!(settings::classify(&setting.spelled, Some(argument), version), Verdict::BadForm { .. }) {
                setting.value = Some(format!("{MISWRITTEN}{argument}"));
            }
        }
        // The report has one corrected launch, not one for each fix.
        launch.is_editable = false;
        launch
    }

    fn diagnosis(&self, rule: &Rule, scope: &Arc<Scope>, line: u64, lines: &[String]) -> (Diagnosis, Vec<Edit>) {
        let role = if rule.role == Role::Cause { report::Role::Root } else { report::Role::Warning };
        let mut diagnosis = worded(rule, scope, role);
        let text = lines.get(line.saturating_sub(1) as usize).map_or("", String::as_str);
        let text = shorten(text.trim().trim_end_matches('\\').trim_end(), LONGEST_EVIDENCE).into_owned();
        diagnosis.evidence.push(Evidence { source: self.source.to_owned(), line, text, ..Evidence::default() });
        let computed = fix::compute(rule, scope);
        let edits = computed.first().map(|first| first.edits.clone()).unwrap_or_default();
        diagnosis.fixes = computed.into_iter().map(|computed| computed.fix).collect();
        for change in diagnosis.fixes.iter_mut().flat_map(|fix| &mut fix.changes) {
            change.from.take_if(|from| from.starts_with(MISWRITTEN));
        }
        (diagnosis, edits)
    }

    /// `next` is the line of the engine after it.
    fn describe_engine(&self, engine: &Launch, next: u64) -> Value {
        let settings = engine
            .settings
            .iter()
            .map(|setting| (setting.name.clone(), script::typed("", setting.value.as_deref().unwrap_or_default())));
        let lines = engine.text.lines().take(next.saturating_sub(1).max(engine.line) as usize);
        let text: Vec<_> = lines.skip(engine.line as usize - 1).collect();
        let share = settings::default("--gpu-memory-utilization", self.version(engine));
        Value::from_pairs([
            ("starts_at", Value::from(engine.line)),
            ("settings", Value::from_pairs(settings)),
            ("text", text.join("\n").into()),
            ("default_share", share.map_or(Value::UNDEFINED, |share| script::typed("", &share))),
        ])
    }
}

/// The scope itself, or one for each item of the rule's list.
fn scopes(rule: &Rule, scope: &Arc<Scope>, lists: &Value) -> Vec<Arc<Scope>> {
    let Some(each) = &rule.each else { return vec![Arc::clone(scope)] };
    let items = script::evaluate(each, &merge_maps([scope.as_value(), lists.clone()]));
    let items = items.and_then(|items| items.try_iter().ok());
    items.into_iter().flatten().map(|item| scope.with("item", item)).collect()
}

/// The line of the first setting that `at` names and the launch has, else the item's, else the engine's.
fn blamed_line(rule: &Rule, scope: &Arc<Scope>, engine: &Launch) -> u64 {
    let of_setting =
        |at: &String| script::render(at, &scope.as_value())?.split(' ').find_map(|name| Some(engine.get(name)?.line));
    let of_item = || u64::try_from(scope.lookup("item")?.get_attr("line").ok()?).ok();
    rule.at.as_ref().map_or_else(of_item, of_setting).unwrap_or(engine.line)
}

fn describe_flaw(flaw: &Flaw) -> Value {
    Value::from_pairs([
        ("kind", Value::from(Serde(flaw.kind))),
        ("subject", flaw.subject.as_str().into()),
        ("line", flaw.line.into()),
    ])
}
