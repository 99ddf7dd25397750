//! Differences in settings: those that were given, and those that the release changed.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Difference, Relevance, RunFailure, Side, Topic};
use crate::{
    deploy::{Version, settings::Support},
    engine::context::{Deployment, same_value},
};

/// These follow the model's name unless they are given.
const FOLLOW_THE_MODEL: [&str; 2] = ["--tokenizer", "--served-model-name"];

pub fn differences(good: &Deployment, bad: &Deployment, failure: RunFailure<'_>) -> Vec<Difference> {
    let mut names: BTreeSet<String> = [good, bad].iter().flat_map(|run| run.stated_settings().into_keys()).collect();
    names.insert("--model".to_owned());
    let compared = |name: &String| stated(name, good, bad, failure).or_else(|| dropped(name, good, bad, failure));
    let found = names.iter().filter_map(compared).chain(changed_defaults(good, bad, failure));
    found.unique_by(|difference| difference.name.clone()).collect()
}

fn side(name: &str, run: &Deployment) -> Side {
    let stated = if name == "--model" { run.model() } else { run.stated_setting(name) };
    let is_in_launch = || run.launch.as_ref().is_some_and(|launch| launch.starts_engine());
    match stated {
        Some(value) => Side::Stated(value),
        None if name != "--model" && (run.is_known_unset(name) || is_in_launch()) => {
            let in_words = || Some(run.engine().settings.default_in_words(name, run.engine_version()?)?.to_owned());
            run.default(name).or_else(in_words).map_or(Side::Unset, Side::Default)
        }
        None => Side::Unknown,
    }
}

fn stated(name: &str, good: &Deployment, bad: &Deployment, failure: RunFailure<'_>) -> Option<Difference> {
    let is_given = name == "--model" || is_chosen(name, good) || is_chosen(name, bad);
    // If both runs gave the same value, such as `auto`, it differs only if both logs show what it resolved to.
    if name != "--model" && good.given(name).zip(bad.given(name)).is_some_and(|(one, other)| same_value(&one, &other)) {
        let is_resolved = |run: &Deployment| run.given(name) != run.stated_setting(name);
        (is_resolved(good) && is_resolved(bad)).then_some(())?;
    }
    let (before, after) = (side(name, good), side(name, bad));
    let mut relevance = failure.relevance_of_setting(name, bad);
    match (&before, &after) {
        (Side::Stated(one) | Side::Default(one), Side::Stated(other) | Side::Default(other))
            if same_value(one, other) =>
        {
            return None;
        }
        (Side::Stated(one), Side::Stated(other))
            if is_given || (is_worth_showing(name, [one, other]) && is_common(name, bad)) => {}
        _ if !is_given || before == after => return None,
        (Side::Unknown, _) | (_, Side::Unknown) if relevance == Relevance::Other => return None,
        (Side::Unknown, _) | (_, Side::Unknown) => relevance = Relevance::Unconfirmed,
        _ => {}
    }
    let note = match relevance {
        Relevance::Direct => failure.advice_on(name),
        _ if !is_given => Some(format!("{} chose both values; neither run gave one.", bad.engine().name)),
        _ => None,
    };
    Some(Difference { name: name.to_owned(), topic: Topic::Setting, relevance, good: before, bad: after, note })
}

/// A dump of all arguments also lists rare ones, such as `allowed_origins`, whose default is not on record.
fn is_chosen(name: &str, run: &Deployment) -> bool {
    run.given(name).is_some()
        && (!name.starts_with('-') || is_common(name, run) || run.chosen_settings().contains_key(name))
}

/// Only the settings that many people use have their meaning in the table.
fn is_common(name: &str, run: &Deployment) -> bool {
    run.engine().settings.describe(name).is_some_and(|setting| setting.meaning.is_some())
}

/// Whether values that nobody gave are worth showing. Dumps of whole objects differ in every release.
fn is_worth_showing(name: &str, values: [&str; 2]) -> bool {
    !FOLLOW_THE_MODEL.contains(&name) && values.iter().all(|value| *value != "auto" && !value.contains(['{', '(']))
}

/// The releases of the two runs, if they have the same engine.
fn releases(good: &Deployment, bad: &Deployment) -> Option<(Version, Version)> {
    good.engine_version().zip(bad.engine_version()).filter(|_| good.engine().id == bad.engine().id)
}

/// A setting that both runs give, and that only the good run's release reads.
fn dropped(name: &str, good: &Deployment, bad: &Deployment, failure: RunFailure<'_>) -> Option<Difference> {
    let (value, (old, new)) = (bad.given(name)?, releases(good, bad)?);
    (good.support(name, None) == Support::Yes && bad.support(name, None) == Support::No).then(|| Difference {
        name: name.to_owned(),
        topic: Topic::Setting,
        relevance: failure.relevance_of_setting(name, bad),
        good: side(name, good),
        bad: Side::Stated(value),
        note: Some(format!("{} {old} reads it, and {new} does not.", bad.engine().name)),
    })
}

fn changed_defaults(good: &Deployment, bad: &Deployment, failure: RunFailure<'_>) -> Vec<Difference> {
    let Some((old, new)) = releases(good, bad) else { return Vec::new() };
    let difference = |(name, before, after): (&str, &str, &str)| {
        let is_stated_alike = good.stated_setting(name).is_some() && bad.stated_setting(name).is_some();
        if is_stated_alike || good.given(name).is_some() || bad.given(name).is_some() {
            return None;
        }

        let relevance = failure.relevance_of_setting(name, bad);
        let is_notable = is_common(name, bad) || relevance == Relevance::Direct;
        Some(Difference {
            name: name.to_owned(),
            topic: Topic::Default,
            relevance: if is_notable { relevance } else { Relevance::Minor },
            good: Side::Default(before.to_owned()),
            bad: Side::Default(after.to_owned()),
            note: failure.advice_on(name),
        })
    };
    bad.engine().settings.changed_defaults(old, new).into_iter().filter_map(difference).collect()
}

impl RunFailure<'_> {
    fn relevance_of_setting(self, name: &str, run: &Deployment) -> Relevance {
        if self.advice_on(name).is_some() {
            return Relevance::Direct;
        }
        let kinds = run.engine().settings.describe(name).map(|setting| setting.affects).unwrap_or_default();
        self.relevance_of_kinds(kinds.into_iter())
    }

    /// What the diagnosis says of this setting.
    fn advice_on(self, name: &str) -> Option<String> {
        let root = self.0?;
        let mut changes = root.fixes.iter().flat_map(|fix| &fix.changes);
        if let Some(change) = changes.find(|change| change.setting == name) {
            return Some(format!("one fix is to {}.", change.in_words()));
        }
        // A name of one word, such as `model`, is in most messages anyway.
        let keyword = name.trim_start_matches('-').replace('-', "_");
        let error = root.evidence.first()?.text.replace('-', "_");
        (keyword.contains('_') && error.contains(&keyword)).then(|| "the error names it.".to_owned())
    }
}
