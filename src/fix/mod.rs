//! Computes a rule's fixes, drops what this deployment lacks or already has, and spells the rest.

mod correct;

use std::{iter, sync::Arc};

use minijinja::Value;

use crate::{
    facts::{Deployment, InForce, Scope},
    launch::{self, Edit},
    report::{self, Change, words::summary_of},
    rules::{self, Rule, script},
    settings::{self, Support},
};

const ANY_VERSION: &str = "*";

/// A fix as it is reported, with the canonical edits behind it.
#[derive(Debug)]
pub struct Computed {
    pub fix: report::Fix,
    pub edits: Vec<Edit>,
}

/// Each fix of `rule` that applies, best first, without its launch.
fn applicable(rule: &Rule, scope: &Arc<Scope>) -> impl Iterator<Item = Computed> {
    rule.fixes.iter().filter_map(|written| {
        let remedy = written.remedy.as_ref().and_then(|id| scope.context.knowledge().remedies.get(id));
        let values = scope.as_value();
        if !iter::once(written).chain(remedy).all(|fix| script::allows(&fix.when, &fix.unless, &values)) {
            return None;
        }
        compute_one(remedy.map(|remedy| merge(written, remedy)).as_ref().unwrap_or(written), scope)
    })
}

/// The best fix, without its launch.
pub fn best(rule: &Rule, scope: &Arc<Scope>) -> Option<report::Fix> {
    applicable(rule, scope).next().map(|computed| computed.fix)
}

/// The fixes of `rule` that apply, best first, no two alike.
pub fn compute(rule: &Rule, scope: &Arc<Scope>) -> Vec<Computed> {
    let mut computed: Vec<Computed> = Vec::new();
    for mut next in applicable(rule, scope) {
        let repeats = |earlier: &Computed| {
            earlier.fix.changes == next.fix.changes
                && (!next.fix.changes.is_empty() || earlier.fix.summary == next.fix.summary)
        };
        if !computed.iter().any(repeats) {
            correct::correct(&mut next.fix, &next.edits, &scope.context.deployment);
            computed.push(next);
        }
    }
    computed
}

fn merge(own: &rules::Fix, remedy: &rules::Fix) -> rules::Fix {
    fn either<T: Clone>(own: &T, is_unset: bool, shared: &T) -> T {
        if is_unset { shared } else { own }.clone()
    }
    rules::Fix {
        set: either(&own.set, own.set.is_empty(), &remedy.set),
        unset: either(&own.unset, own.unset.is_empty(), &remedy.unset),
        install: either(&own.install, own.install.is_empty(), &remedy.install),
        summary: either(&own.summary, own.summary.is_empty(), &remedy.summary),
        tradeoff: either(&own.tradeoff, own.tradeoff.is_empty(), &remedy.tradeoff),
        changes: own.changes.clone().or_else(|| remedy.changes.clone()),
        command: own.command.clone().or_else(|| remedy.command.clone()),
        ..rules::Fix::default()
    }
}

fn compute_one(written: &rules::Fix, scope: &Arc<Scope>) -> Option<Computed> {
    let (deployment, values) = (&scope.context.deployment, scope.as_value());
    let mut edits = edits_of(written, &values)?;
    for Edit { setting, to } in &mut edits {
        let merged = || settings::merged(&deployment.given(setting)?, None, to.as_deref()?);
        *to = to.as_ref().filter(|to| to.starts_with('{')).and_then(|_| merged()).or(to.clone());
    }
    let asks_for_changes = !edits.is_empty() || written.changes.is_some();
    edits.retain(|edit| changes_anything(edit, deployment) || correct::is_made_since(edit, deployment));
    let packages = packages_of(written, &values)?;
    if asks_for_changes && edits.is_empty() && packages.is_empty() {
        return None;
    }
    let conditions = release_conditions(&edits, deployment)?;
    let spelling = launch::spell(&edits, deployment.dialect());
    let mut changes: Vec<Change> =
        spelling.changes.into_iter().map(|spelled| change_of(spelled, &edits, deployment)).collect();
    let has_image =
        deployment.stack() == Some("nim") || deployment.launch.as_ref().is_some_and(|launch| launch.image.is_some());
    let in_image = (has_image && !packages.is_empty() && written.command.is_none())
        .then(|| "The package belongs in the container's image, not on the host.".to_owned());
    changes.extend(packages);
    let command = written.command.as_ref().and_then(|template| script::render_command(template, &values));
    let summary = script::render_first(&written.summary, &values).unwrap_or_else(|| summary_of(&changes));
    if changes.is_empty() && command.is_none() && summary.is_empty() {
        return None;
    }
    let sentences = [script::render_all(&written.tradeoff, " ", &values)]
        .into_iter()
        .chain(conditions)
        .chain(spelling.notes)
        .chain(in_image);
    let tradeoff = sentences.filter(|sentence| !sentence.is_empty()).collect::<Vec<_>>().join(" ");
    Some(Computed { fix: report::Fix { summary, tradeoff, changes, command, ..report::Fix::default() }, edits })
}

/// None when a name or a value is unknown.
fn edits_of(written: &rules::Fix, values: &Value) -> Option<Vec<Edit>> {
    let edit = |name: &str, to: Option<String>| Edit { setting: settings::canonical(name), to };
    let mut edits = Vec::new();
    for (name, expression) in written.set.iter() {
        let value = script::text_of(&script::evaluate(expression, values)?)?;
        edits.push(edit(&script::render(name, values)?, Some(value)));
    }
    for names in written.unset.iter() {
        edits.extend(script::render(names, values)?.split(' ').map(|name| edit(name, None)));
    }
    if let Some(expression) = &written.changes {
        let map = script::evaluate(expression, values)?;
        for name in map.try_iter().ok()? {
            let value = map.get_item(&name).ok()?;
            let to = if value.is_none() { None } else { Some(script::text_of(&value)?) };
            // A misspelt flag has to be removed under the name that it was given.
            edits.push(Edit { setting: name.as_str()?.to_owned(), to });
        }
    }
    Some(edits)
}

fn packages_of(written: &rules::Fix, values: &Value) -> Option<Vec<Change>> {
    let package = |(name, requirement): &(String, String)| {
        let name = script::render(name, values)?;
        let to = script::render(requirement, values).unwrap_or_else(|| ANY_VERSION.to_owned());
        Some(Change { setting: name.clone(), spelled: name, to: Some(to), package: true, ..Change::default() })
    };
    written.install.iter().map(package).collect()
}

fn changes_anything(edit: &Edit, deployment: &Deployment) -> bool {
    match &edit.to {
        Some(to) => {
            let is_as_launched = || deployment.given(&edit.setting).is_some_and(|given| given == *to);
            !in_force(&edit.setting, to, deployment).is_some_and(|in_force| in_force.equals(to)) && !is_as_launched()
        }
        None => !deployment.is_known_unset(&edit.setting),
    }
}

/// The value that a change to `to` replaces. Where a rule asks for the default itself, and the
/// arguments are not known, the default cannot have been what was in force.
fn in_force(name: &str, to: &str, deployment: &Deployment) -> Option<InForce> {
    let is_disproved =
        |in_force: &InForce| in_force.assumed && in_force.equals(to) && !deployment.knows_every_argument();
    deployment.setting(name).filter(|in_force| !is_disproved(in_force))
}

/// The releases that the edits need, where none is known; None if the known one lacks a setting.
fn release_conditions(edits: &[Edit], deployment: &Deployment) -> Option<Vec<String>> {
    let mut conditions = Vec::new();
    if !deployment.may_run_vllm() {
        return Some(conditions);
    }
    for (name, value) in edits.iter().filter_map(|edit| Some((&edit.setting, edit.to.as_deref()?))) {
        match settings::support(name, Some(value), deployment.version()) {
            Support::No => return None,
            Support::Only(releases) => conditions.push(format!("`{name}` as given here needs {releases}.")),
            Support::Yes | Support::NotVllm => {}
        }
    }
    Some(conditions)
}

fn change_of(spelled: launch::Spelled, edits: &[Edit], deployment: &Deployment) -> Change {
    let launch::Spelled { setting, spelled, to } = spelled;
    let before = match edits.iter().find(|edit| edit.setting == setting).map(|edit| edit.to.as_deref()) {
        Some(Some(to)) => in_force(&setting, to, deployment),
        _ => deployment.given(&setting).map(|value| InForce { value, assumed: false }),
    };
    // The launcher may have a unit of its own, and both values are shown in it.
    let respelled = |value: String| {
        let spelling = launch::spell(&[Edit { setting: setting.clone(), to: Some(value) }], deployment.dialect());
        spelling.changes.into_iter().find(|change| change.setting == setting)?.to
    };
    let assumed = before.as_ref().is_some_and(|before| before.assumed);
    let from = before.map(|before| before.value).filter(|value| !value.is_empty()).and_then(respelled);
    Change { assumed: assumed && from.is_some(), setting, spelled, from, to, package: false }
}
