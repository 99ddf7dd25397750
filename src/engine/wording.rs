//! Fills in a rule's title and explanation.

use std::sync::Arc;

use super::{context::Scope, translate::Translator};
use crate::{
    report::{self, Confidence, Diagnosis},
    rules::{Certainty, Rule, RuleRole, Trigger},
};

/// The diagnosis with its title and explanation, and no evidence or fixes yet.
pub fn worded(rule: &Rule, scope: &Arc<Scope>, shown_as: report::Role) -> Diagnosis {
    let explanation = scope.render_each(&rule.explain).collect::<Vec<_>>().join("\n\n");
    Diagnosis {
        explanation: Translator::of(scope).map(|translator| translator.prose(&explanation)).unwrap_or(explanation),
        ..titled(rule, scope, shown_as)
    }
}

/// The same without the explanation, which a scan does not show.
pub fn titled(rule: &Rule, scope: &Arc<Scope>, shown_as: report::Role) -> Diagnosis {
    let message = || scope.subject.as_ref().and_then(|subject| subject.line()).map(|(_, text)| text.to_owned());
    let translator = Translator::of(scope);
    let translated = |title: String| translator.as_ref().map_or_else(|| Some(title.clone()), |own| own.title(&title));
    let confidence = match (rule.confidence, rule.role, rule.on) {
        (Some(Certainty::Low), ..) | (None, RuleRole::Wrapper, _) | (None, _, Trigger::Error) => Confidence::Low,
        (Some(Certainty::Medium), ..) | (None, RuleRole::Symptom, _) => Confidence::Medium,
        (Some(Certainty::High) | None, ..) => Confidence::High,
    };
    Diagnosis {
        rule: rule.id.clone(),
        kind: rule.kind.to_string(),
        role: shown_as,
        confidence,
        title: scope.render_each(&rule.title).find_map(translated).or_else(message).unwrap_or_else(|| rule.id.clone()),
        count: 1,
        processes: 1,
        unrecognised: rule.on == Trigger::Error,
        runbook: rule.runbook.clone(),
        owner: rule.owner.clone(),
        ..Diagnosis::default()
    }
}
