//! Explains a symptom that only the prose reports, by the rules with `on = "statement"` and the launch checks.

use std::{cmp::Reverse, sync::Arc};

use super::{Thread, prose::Statement, scripts::Script, vocabulary::WORDS};
use crate::{
    cause::{Judgement, diagnosis::worded},
    check,
    facts::{Context, Deployment, Scope, Stated},
    fix,
    report::{self, Confidence, Diagnosis, Evidence, Outcome, Report},
    rules::{Role, Rule, Trigger, script},
};

/// A rule of this priority has found the reason; one below it yields to a launch check.
const EXPLAINS: i32 = 10;

impl Thread<'_> {
    /// Makes the reported symptom the root of a judgement that has none, or only a wrapper.
    pub(super) fn explain_symptom(&self, judgement: &mut Judgement) -> Option<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        let first_of_each = self.prose.statements.iter().filter(|statement| seen.insert(&statement.symptom.name));
        let explained = first_of_each.filter_map(|statement| {
            let script = self
                .failed_scripts()
                .min_by_key(|script| (script.launch.engines == 0, script.distance_to(statement.lines.start)));
            let scope = self.scope(judgement.context.as_deref()?, statement, script);
            let holds = |rule: &&Rule| script::allows(&rule.when, &rule.unless, &scope.as_value());
            Some((self.catalogue.0.best_first(Trigger::Statement).find(holds)?, statement, script, scope))
        });
        let (rule, statement, script, scope) = explained.min_by_key(|(rule, ..)| Reverse(rule.priority))?;

        let mut checks = script.filter(|_| self.given.is_none()).map(|script| self.checks(script)).unwrap_or_default();
        let kinds = &statement.symptom.checks;
        let fits = |check: &Diagnosis| {
            kinds.contains(&check.kind) || (statement.symptom.name == "failure" && check.role == report::Role::Root)
        };
        let mut root = match checks.iter().position(fits).filter(|_| rule.priority < EXPLAINS) {
            Some(index) => {
                Diagnosis { role: report::Role::Root, confidence: Confidence::Medium, ..checks.remove(index) }
            }
            // That something failed is no news beside a log's own word for it.
            None if judgement.report.root().is_some() && rule.kind == "other" => return None,
            None => self.diagnosis(rule, &scope),
        };
        root.evidence.insert(0, self.evidence(statement.lines.start, &statement.text));

        let Report { diagnoses, outcome, summary, deployment, .. } = &mut judgement.report;
        for diagnosis in diagnoses.iter_mut().filter(|diagnosis| diagnosis.role == report::Role::Root) {
            (diagnosis.role, diagnosis.fixes) = (report::Role::Fallout, Vec::new());
        }
        // Why the log alone could not tell is beside the point now, and so are remarks on unrelated flags.
        diagnoses.retain(|doubt| *outcome != Outcome::Unknown || doubt.title != *summary);
        checks.retain(|check| check.role == report::Role::Root || check.kind != "argument" || root.kind == "other");
        diagnoses.extend(checks.into_iter().map(|check| Diagnosis { role: report::Role::Warning, ..check }));
        // A warning of the same kind is part of the story.
        let alike = diagnoses.extract_if(.., |other| other.kind == root.kind && other.role == report::Role::Warning);
        for evidence in alike.flat_map(|warning| warning.evidence) {
            if root.evidence.iter().all(|known| known.line != evidence.line) {
                root.evidence.push(evidence);
            }
        }
        *outcome = match rule.role {
            Role::Wait => Outcome::Stalled,
            Role::Degraded => Outcome::Degraded,
            _ => Outcome::Failed,
        };
        summary.clone_from(&root.title);
        diagnoses.insert(0, root);
        *deployment = scope.deployment_summary();
        Some(())
    }

    fn scope(&self, judged: &Context, statement: &Statement, script: Option<&Script>) -> Arc<Scope> {
        let launch = self.given.clone().or_else(|| script.map(|script| Arc::clone(&script.launch)));
        let code: String = self.failed_scripts().flat_map(|script| [script.text.trim(), "\n"]).collect();
        let mut facts = Stated::of([("symptom", Some(statement.symptom.name.as_str())), ("thread_code", Some(&code))]);
        for more in [&judged.deployment.facts, &self.facts(launch.as_deref())] {
            facts.fill_from(&self.catalogue.0, more, |_| true);
        }
        let deployment = Deployment::new(self.catalogue, facts, launch);
        Scope::new(&Arc::new(Context { run: judged.run.clone(), deployment, end: judged.end }), None)
    }

    fn diagnosis(&self, rule: &Rule, scope: &Arc<Scope>) -> Diagnosis {
        let mut diagnosis = worded(rule, scope, report::Role::Root);
        diagnosis.fixes = fix::compute(rule, scope).into_iter().map(|computed| computed.fix).collect();
        let blamed = rule.at.as_ref().and_then(|at| script::render(at, &scope.as_value()));
        let mut code =
            self.failed_scripts().flat_map(|script| &script.lines).map(|&index| (index, self.lines[index].text));
        let is_blamed =
            |text: &str| blamed.as_ref().is_some_and(|blamed| text.contains(blamed)) && !text.contains("import ");
        diagnosis
            .evidence
            .extend(code.rfind(|(_, text)| is_blamed(text)).map(|(index, text)| self.evidence(index, text.trim())));
        diagnosis
    }

    pub(super) fn evidence(&self, index: usize, text: &str) -> Evidence {
        let text = report::words::shorten(text, 4000).into_owned();
        Evidence { source: self.source.to_owned(), line: index as u64 + 1, text, ..Evidence::default() }
    }

    /// What `vdiag check` finds in a script, those that stop it first.
    fn checks(&self, script: &Script) -> Vec<Diagnosis> {
        let mut found = self.check(script).diagnoses;
        found.retain(|check| !WORDS.paste_damage.contains(&check.rule));
        found
    }

    pub(super) fn check(&self, script: &Script) -> Report {
        let facts = self.facts(Some(&script.launch));
        let mut report =
            check::check(self.catalogue, self.source, &script.text, facts.get("version"), facts.get("gpu"));
        // A launch that was found inside a line has been rebuilt over several.
        let last = script.lines.last().map_or(0, |last| *last as u64 + 1);
        let evidence = report.diagnoses.iter_mut().flat_map(|diagnosis| &mut diagnosis.evidence);
        evidence.for_each(|evidence| evidence.line = evidence.line.min(last));
        report
    }
}
