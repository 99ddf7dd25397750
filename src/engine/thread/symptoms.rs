//! Explains a symptom that only the prose reports, by the rules with `on = "statement"` and the launch checks.

use std::{cmp::Reverse, sync::Arc};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Thread, prose::SymptomReport, scripts::PastedScript, vocabulary::WORDS};
use crate::{
    engine::{
        cause::Judgement,
        check,
        context::{Context, Deployment, Scope},
        correct,
        observe::Facts,
        wording::worded,
    },
    report::{self, Confidence, Diagnosis, Evidence, Outcome, Report},
    rules::{Band, Kind, Rule, RuleRole, Trigger},
};

impl Thread<'_> {
    /// Makes the reported symptom the root of a judgement that has none, or only a wrapper.
    pub(super) fn explain_symptom(&self, judgement: &mut Judgement) -> Option<()> {
        let first_of_each = self.prose.statements.iter().unique_by(|statement| &statement.symptom.name);
        let explained = first_of_each.filter_map(|statement| {
            let nearest =
                |script: &&PastedScript| (script.launch.engines == 0, script.distance_to(statement.lines.start));
            let script = self.failed_scripts().min_by_key(nearest);
            let scope = self.scope(judgement.context.as_deref()?, statement, script);
            let rule = self.rule_set.best_first(Trigger::Statement).find(|rule| scope.allows(rule))?;
            Some((rule, statement, script, scope))
        });
        let (rule, statement, script, scope) = explained.min_by_key(|(rule, ..)| Reverse(rule.priority))?;

        let checked = script.filter(|_| self.inputs.launch.is_none()).map(|script| self.check(script));
        let mut checks = checked.map(|report| report.diagnoses).unwrap_or_default();
        checks.retain(|check| !WORDS.paste_damage.contains(&check.rule));
        let kinds = &statement.symptom.checks;
        let fits = |check: &Diagnosis| {
            kinds.contains(&check.kind) || (statement.symptom.name == "failure" && check.role == report::Role::Root)
        };
        let mut root = match checks.iter().position(fits).filter(|_| rule.priority.band() < Band::Confirmed) {
            Some(index) => {
                Diagnosis { role: report::Role::Root, confidence: Confidence::Medium, ..checks.remove(index) }
            }
            // Prose that only says that something failed adds nothing to the log's own error.
            None if judgement.report.root().is_some() && rule.kind == Kind::Other => return None,
            None => self.diagnosis(rule, &scope),
        };
        root.evidence.insert(0, self.evidence(statement.lines.start, &statement.text));

        let Report { diagnoses, outcome, summary, deployment, .. } = &mut judgement.report;
        for diagnosis in diagnoses.iter_mut().filter(|diagnosis| diagnosis.role == report::Role::Root) {
            (diagnosis.role, diagnosis.fixes) = (report::Role::Fallout, Vec::new());
        }
        // Drop the reason why the log alone was `unknown`, and the warnings on unrelated flags.
        diagnoses.retain(|doubt| *outcome != Outcome::Unknown || doubt.title != *summary);
        checks.retain(|check| check.role == report::Role::Root || check.kind != "argument" || root.kind == "other");
        diagnoses.extend(checks.into_iter().map(|check| Diagnosis { role: report::Role::Warning, ..check }));
        // A warning of the same kind becomes part of the root's evidence.
        let alike = diagnoses.extract_if(.., |other| other.kind == root.kind && other.role == report::Role::Warning);
        for evidence in alike.flat_map(|warning| warning.evidence) {
            if root.evidence.iter().all(|known| known.line != evidence.line) {
                root.evidence.push(evidence);
            }
        }
        *outcome = match rule.role {
            RuleRole::Wait => Outcome::Stalled,
            RuleRole::Degraded => Outcome::Degraded,
            _ => Outcome::Failed,
        };
        summary.clone_from(&root.title);
        diagnoses.insert(0, root);
        *deployment = scope.deployment_summary();
        Some(())
    }

    fn scope(&self, judged: &Context, statement: &SymptomReport, script: Option<&PastedScript>) -> Arc<Scope> {
        let launch = self.inputs.launch.clone().or_else(|| script.map(|script| Arc::clone(&script.launch)));
        let code: String = self.failed_scripts().flat_map(|script| [script.text.trim(), "\n"]).collect();
        let mut facts = Facts::of([("symptom", Some(statement.symptom.name.as_str())), ("thread_code", Some(&code))]);
        for more in [&judged.deployment.facts, &self.facts(launch.as_deref())] {
            facts.fill_from(self.rule_set, more, |_| true);
        }
        let deployment = Deployment::new(self.inputs.catalogue, facts, launch);
        Scope::new(&Arc::new(Context { run: judged.run.clone(), deployment, variables: FxHashMap::default() }), None)
    }

    fn diagnosis(&self, rule: &Rule, scope: &Arc<Scope>) -> Diagnosis {
        let mut diagnosis = worded(rule, scope, report::Role::Root);
        diagnosis.fixes = correct::fixes(rule, scope);
        let blamed = rule.at.as_ref().and_then(|at| scope.render(at).ok());
        let mut code =
            self.failed_scripts().flat_map(|script| &script.lines).map(|&index| (index, self.lines[index].text));
        let is_blamed =
            |text: &str| blamed.as_ref().is_some_and(|blamed| text.contains(blamed)) && !text.contains("import ");
        let blamed = code.rfind(|(_, text)| is_blamed(text));
        diagnosis.evidence.extend(blamed.map(|(index, text)| self.evidence(index, text.trim())));
        diagnosis
    }

    pub(super) fn evidence(&self, index: usize, text: &str) -> Evidence {
        let text = report::words::shorten(text, 4000).into_owned();
        Evidence { source: self.log.source.clone(), line: index as u64 + 1, text, ..Evidence::default() }
    }

    /// What `vdiag check` finds in a script.
    pub(super) fn check(&self, script: &PastedScript) -> Report {
        let facts = self.facts(Some(&script.launch));
        let mut report =
            check::check(self.inputs.catalogue, &self.log.source, &script.text, facts.get("version"), facts.get("gpu"));
        // A launch that was found inside a line has been rebuilt over several.
        let last = script.lines.last().map_or(0, |last| *last as u64 + 1);
        let evidence = report.diagnoses.iter_mut().flat_map(|diagnosis| &mut diagnosis.evidence);
        evidence.for_each(|evidence| evidence.line = evidence.line.min(last));
        report
    }
}
