//! Tries the rules that read series on what a run's samples show.

use super::{finding::Finding, run::RunVerdict};
use crate::{
    engine::{context::Scope, trend},
    logs::input::to_text,
    rules::{Rule, RuleRole, RuleSet, Trigger},
};

impl<'k> RunVerdict<'k> {
    pub(super) fn add_series_findings(&mut self, rule_set: &'k RuleSet) {
        // An engine that has died handles no tokens either.
        let has_failed = self.has_failed();
        let is_on_hang =
            |rule: &Rule| rule.on == Trigger::NoTokens || matches!(rule.role, RuleRole::Wait | RuleRole::Inconclusive);
        let may_apply = |rule: &&Rule| !(has_failed && is_on_hang(rule));
        let (known, log, run) = (self.findings.len(), self.log, self.run.clone());
        for stretch in trend::stretches(log, &run, &self.context) {
            let Some(line) = log.parsed(stretch.stamp.order, stretch.stamp.line, &to_text(stretch.text)) else {
                continue;
            };
            let scope = Scope::new(&self.context, Some(self.subject(line))).with("series", stretch.figures);
            let mut rules = rule_set.best_first(stretch.trigger).filter(may_apply);
            while let Some(finding) = Finding::by_conditions(&mut rules, scope.clone()) {
                let is_new = self.findings.iter().all(|other| other.rule.id != finding.rule.id);
                if is_new {
                    self.findings.push(Finding { index: self.findings.len(), ..finding });
                }
                if stretch.trigger != Trigger::Series {
                    break;
                }
            }
        }
        if self.findings.len() > known {
            self.decide();
        }
    }
}
