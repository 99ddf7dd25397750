//! Expands a fix with `turn_off` into one fix for each feature that it lists.

use std::sync::Arc;

use minijinja::Value;

use super::{Computed, Dropped, FixWithRemedy, compute_one};
use crate::{engine::context::Scope, rules::Expression};

/// Each guess costs a restart, so nobody tries more.
const MOST_FEATURES: usize = 3;

pub(super) fn fixes<'r>(
    features: &'r Expression,
    written: FixWithRemedy<'r>,
    scope: &Arc<Scope>,
) -> Result<Vec<Computed>, Dropped<'r>> {
    let listed = scope.evaluate(features)?;
    let items = listed.try_iter().into_iter().flatten();
    let fixes: Vec<_> = items.filter_map(|item| without(item, written, scope)).take(MOST_FEATURES).collect();
    if fixes.is_empty() {
        return Err(Dropped::Useless("it lists no feature that can be turned off".to_owned()));
    }
    Ok(fixes)
}

/// The feature's first fix that applies. `written` gives the reason, and a summary if that fix has none.
fn without(item: Value, written: FixWithRemedy<'_>, scope: &Arc<Scope>) -> Option<Computed> {
    let (rule_set, id) = (scope.context.rule_set(), item.get_attr("id").ok()?);
    let feature = rule_set.features().find(|feature| id.as_str() == Some(&feature.id))?;
    let scope = &scope.with("item", item);
    feature.fixes.iter().find_map(|own| {
        let remedy = own.remedy.as_ref().and_then(|id| rule_set.remedies.get(&id.value));
        [own].into_iter().chain(remedy).try_for_each(|fix| scope.require(&fix.when, &fix.unless)).ok()?;
        let way = FixWithRemedy { own, remedy };
        let mut computed = compute_one(way, scope).ok()?;
        let summaries = [way, written].into_iter().flat_map(|fix| scope.render_each(fix.key(|fix| &fix.summary)));
        let fix = &mut computed.fix;
        if let Some(summary) = summaries.into_iter().next() {
            fix.summary = summary;
        }
        let cost = Some(std::mem::take(&mut fix.tradeoff)).filter(|cost| !cost.is_empty());
        fix.tradeoff = scope.render_each(written.key(|fix| &fix.tradeoff)).chain(cost).collect::<Vec<_>>().join(" ");
        Some(computed)
    })
}
