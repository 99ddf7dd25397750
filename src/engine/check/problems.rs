//! Tries the launch rules on each engine of a launch.

use std::{cell::LazyCell, collections::HashSet, sync::Arc};

use minijinja::{Value, value::Serde};

use super::{Checker, estimate::CheckTarget, memory::LaunchMemory};
use crate::{
    deploy::settings::Verdict,
    engine::{
        context::{Context, Deployment, Scope},
        fix,
        observe::Facts,
        wording::worded,
    },
    launch::{Dialect, Edit, Flaw, Launch, Setting},
    report::{self, Diagnosis, Evidence, words::shorten},
    rules::{Rule, RuleRole, Trigger, script},
};

const MOST_OF_A_RULE: usize = 24;
const LONGEST_EVIDENCE: usize = 4000;
const ESTIMATED: [&str; 6] = [
    "launch/weights-exceed-gpus",
    "launch/kv-cache-too-small",
    "launch/memory-is-tight",
    "launch/context-above-limit",
    "launch/utilization-not-free",
    "launch/nim-model-exceeds-gpus",
];

pub struct Problem {
    pub diagnosis: Diagnosis,
    /// The edits of its first fix.
    pub edits: Vec<Edit>,
    pub engine: usize,
    pub dialect: Dialect,
    /// Its rule has more findings in this engine than are reported.
    pub(super) has_more: bool,
    /// The scope to fill its rule's `group` templates in.
    pub(super) scope: Arc<Scope>,
}

impl Problem {
    /// Whether it rests on the memory model's estimate of the model.
    pub(super) fn is_estimated(&self) -> bool {
        ESTIMATED.contains(&self.diagnosis.rule.as_str())
    }

    pub(super) fn is_exact(&self) -> bool {
        let memory = self.scope.lookup("launch_memory");
        memory.and_then(|memory| memory.get_attr("is_fixed_too_small").ok()).is_some_and(|value| value.is_true())
    }
}

pub(super) fn more_note(problem: &Problem) -> String {
    format!(
        "`{}` has more findings than the limit of {MOST_OF_A_RULE}; fix these to see the rest.",
        problem.diagnosis.rule
    )
}

impl Checker<'_> {
    /// The problems that stop the launch and then the warnings, each in the order of their lines.
    pub(super) fn problems(&self, engines: &[Launch]) -> Vec<Problem> {
        let masked = LazyCell::new(|| engines[0].masked_text().lines().map(str::to_owned).collect::<Vec<_>>());
        let (mut problems, mut seen, mut earlier) = (Vec::new(), HashSet::new(), Vec::new());
        let mut memory = None;
        for (index, engine) in engines.iter().enumerate() {
            earlier.extend(index.checked_sub(1).map(|before| self.describe_engine(&engines[before], engine.line)));
            let (scope, own) = self.scope(engine, &earlier, memory.as_deref());
            memory = Some(own);
            for rule in self.catalogue.0.rules_on(Trigger::Launch) {
                let holds = |scope: &Arc<Scope>| scope.allows(rule);
                let found: Vec<_> = scopes(rule, &scope).into_iter().filter(holds).take(MOST_OF_A_RULE + 1).collect();
                let has_more = found.len() > MOST_OF_A_RULE;
                for scope in found.into_iter().take(MOST_OF_A_RULE) {
                    let line = blamed_line(rule, &scope, engine);
                    let (diagnosis, edits) = self.diagnosis(rule, &scope, line, &masked);
                    if seen.insert((diagnosis.title.clone(), line)) {
                        let dialect = engine.dialect;
                        problems.push(Problem { diagnosis, edits, engine: index, dialect, has_more, scope });
                    }
                }
            }
        }
        problems.sort_by_key(|Problem { diagnosis, .. }| {
            (diagnosis.role != report::Role::Root, diagnosis.evidence.first().map(|evidence| evidence.line))
        });
        problems
    }

    /// What the rules see of one engine. `earlier` describes the engines before it, and `last` is the memory of the last.
    pub(super) fn scope(
        &self,
        engine: &Launch,
        earlier: &[Value],
        last: Option<&LaunchMemory>,
    ) -> (Arc<Scope>, Arc<LaunchMemory>) {
        let port = |&(port, line): &(u32, u64)| Value::from_pairs([("port", u64::from(port)), ("line", line)]);
        let newest = engine.dialect.engine.settings().newest();
        let variables = [
            ("newest_version", Value::from(newest.to_string())),
            ("launch_is_newer", self.version(engine).is_some_and(|version| version > newest).into()),
            ("launch_is_whole", engine.is_whole.into()),
            ("launch_is_wrapped", engine.is_wrapped.into()),
            ("launch_chart", engine.dialect.chart.map_or_else(Value::default, |chart| chart.as_ref().into())),
            ("launch_group_gpus", engine.group_gpus.map_or_else(Value::default, Value::from)),
            ("launch_flaws", engine.flaws.iter().map(describe_flaw).collect()),
            ("earlier_engines", earlier.iter().cloned().collect()),
            ("published_ports", engine.published.iter().map(port).collect()),
        ];
        let variables = variables.into_iter().collect();
        let target = self.target(engine);
        let deployment = self.deployment(engine, &target);
        let scope = Scope::new(&Arc::new(Context { run: None, deployment, variables }), None);
        let is = |name| scope.lookup(name).is_some_and(|value| value.is_true());
        let estimate = self.estimate(engine, target, is("launch_spans_nodes"), !is("launch_wants_no_gpu"));
        let memory = LaunchMemory::new(estimate, last);
        (scope.with("launch_memory", Value::from_dyn_object(Arc::clone(&memory))), memory)
    }

    fn deployment(&self, engine: &Launch, target: &CheckTarget) -> Deployment {
        let count = target.count.filter(|_| engine.gpu_count.is_none()).map(|count| count.to_string());
        let (gpu, count) = (target.name.as_deref(), count.as_deref());
        let (stack, version) = (engine.dialect.engine.stack(), self.given_version(engine));
        let facts = Facts::of([("stack", Some(stack.id)), ("version", version), ("gpu", gpu), ("gpu_count", count)]);
        let mut deployment = Deployment::new(self.catalogue, facts, Some(Arc::new(engine.clone())));
        let is_miswritten = |Setting { spelled, argument, .. }: &&Setting| {
            let verdict = || stack.settings.classify(spelled, argument.as_deref(), self.version(engine));
            argument.is_some() && stack.settings.is_switch(spelled) && matches!(verdict(), Verdict::BadForm { .. })
        };
        let miswritten = engine.settings.iter().filter(is_miswritten);
        deployment.miswritten_switches = miswritten.map(|setting| setting.name.clone()).collect();
        deployment
    }

    fn diagnosis(&self, rule: &Rule, scope: &Arc<Scope>, line: u64, lines: &[String]) -> (Diagnosis, Vec<Edit>) {
        let shown_as = if rule.role == RuleRole::Cause { report::Role::Root } else { report::Role::Warning };
        let mut diagnosis = worded(rule, scope, shown_as);
        let text = lines.get(line.saturating_sub(1) as usize).map_or("", String::as_str);
        let text = shorten(text.trim().trim_end_matches('\\').trim_end(), LONGEST_EVIDENCE).into_owned();
        diagnosis.evidence.push(Evidence { source: self.source.to_owned(), line, text, ..Evidence::default() });
        let computed = fix::compute(rule, scope);
        let edits = computed.first().map(|first| first.edits.clone()).unwrap_or_default();
        diagnosis.fixes = computed.into_iter().map(|computed| computed.fix).collect();
        for change in diagnosis.fixes.iter_mut().flat_map(|fix| &mut fix.changes) {
            change.from.take_if(|_| scope.context.deployment.miswritten_switches.contains(&change.setting));
        }
        (diagnosis, edits)
    }

    /// An item of `earlier_engines`. `next` is the line of the engine after it.
    fn describe_engine(&self, engine: &Launch, next: u64) -> Value {
        let settings = engine
            .settings
            .iter()
            .map(|setting| (setting.name.clone(), script::typed("", setting.value.as_deref().unwrap_or_default())));
        let lines = engine.text.lines().take(next.saturating_sub(1).max(engine.line) as usize);
        let text: Vec<_> = lines.skip(engine.line as usize - 1).collect();
        let share = engine.dialect.engine.settings().default("--gpu-memory-utilization", self.version(engine));
        Value::from_pairs([
            ("starts_at", Value::from(engine.line)),
            ("settings", Value::from_pairs(settings)),
            ("text", text.join("\n").into()),
            ("default_share", share.map_or(Value::UNDEFINED, |share| script::typed("", &share))),
        ])
    }
}

/// The scope itself, or one for each item of the rule's list.
pub(super) fn scopes(rule: &Rule, scope: &Arc<Scope>) -> Vec<Arc<Scope>> {
    let Some(each) = &rule.each else { return vec![Arc::clone(scope)] };
    let items = scope.evaluate(each).ok().and_then(|items| items.try_iter().ok());
    items.into_iter().flatten().map(|item| scope.with("item", item)).collect()
}

/// The line of the first setting that `at` names and the launch has, or else that of the item or the engine.
fn blamed_line(rule: &Rule, scope: &Arc<Scope>, engine: &Launch) -> u64 {
    let of_setting = |at| scope.render(at).ok()?.split(' ').find_map(|name| Some(engine.get(name)?.line));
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
