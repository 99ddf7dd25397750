//! Says what the next run prints if a fix worked. `rules/common/verify.toml` has the lines for fixes that name none.

use std::sync::Arc;

use minijinja::Value;

use crate::{
    engine::context::Scope,
    report::{Applicability, Fix},
    rules::{Kind, Rule, RuleRole, script::typed},
};

pub fn by_default(fix: &Fix, rule: &Rule, scope: &Arc<Scope>) -> Option<String> {
    let value = |to: &Option<String>| to.as_deref().map_or(Value::from(()), |to| typed("", to));
    let changes = fix.changes.iter().map(|change| (change.setting.clone(), value(&change.to)));
    let is_failure = matches!(rule.role, RuleRole::Cause | RuleRole::Symptom | RuleRole::Wrapper | RuleRole::Wait);
    let described = Value::from_pairs([
        ("changes", Value::from_pairs(changes)),
        ("kind", rule.kind.to_string().into()),
        ("cures_failure", (is_failure && fix.applicability != Applicability::Diagnostic).into()),
        ("cures_request", (rule.kind == Kind::Request && fix.applicability != Applicability::Diagnostic).into()),
        ("is_of_launch", scope.context.run.is_none().into()),
    ]);
    Some(scope.with("this_fix", described).lookup("default_verify")?.as_str()?.to_owned())
}
