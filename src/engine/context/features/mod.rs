//! The variable `features`: the optional features that an error passes through, and those that may have caused it.

mod trace;

use std::{
    cmp::Reverse,
    sync::{Arc, OnceLock, Weak},
};

use itertools::Itertools;
use minijinja::{Value, context, value::Object};
use trace::{Place, Trace};

use super::{Deployment, Scope, scope::without_nones};
use crate::{
    deploy::Stack,
    rules::{Expression, Feature, Risk},
};

/// What a feature's risk gains if the user turned it on, and again if the traceback has one of its wrappers.
const BONUS: u8 = 2;
/// From this score on, turning a feature off is a better first step than gathering evidence.
const LIKELY: u8 = 6;
/// A setting with one of these values turns nothing on.
const OFF: [&str; 5] = ["false", "0", "0.0", "auto", "none"];

/// What the deployment shows of one feature.
struct Status<'f> {
    feature: &'f Feature,
    /// Its settings that the user gave.
    given: Vec<String>,
    is_chosen: bool,
}

impl<'f> Status<'f> {
    fn of(feature: &'f Feature, scope: &Arc<Scope>) -> Self {
        let given = feature.settings.iter().flat_map(|name| given_forms(name, &scope.context.deployment)).collect_vec();
        Self { feature, is_chosen: !given.is_empty() || any_holds(&feature.chosen, scope), given }
    }

    fn is_on(&self, scope: &Arc<Scope>) -> bool {
        self.is_chosen || any_holds(&self.feature.on, scope)
    }

    /// Only its settings turn it on, and none was given.
    fn is_known_off(&self, deployment: &Deployment) -> bool {
        let Feature { settings, on, .. } = self.feature;
        let is_opt_in = !settings.is_empty() && on.is_empty();
        is_opt_in && !self.is_chosen && settings.iter().all(|name| deployment.is_known_unset(name))
    }

    fn value(&self, place: Option<&Place<'_>>, is_likely: bool) -> Value {
        let feature = self.feature;
        let settings =
            if self.given.is_empty() { feature.settings.first().cloned() } else { Some(self.given.join(" ")) };
        without_nones(&context! {
            id => feature.id.as_str(),
            name => feature.name.as_str(),
            area => <&str>::from(feature.area),
            settings => settings,
            chosen => self.is_chosen,
            likely => is_likely,
            frame => place.and_then(Place::frame),
            word => place.and_then(Place::word),
        })
    }
}

/// The setting, if it was given a value that turns something on, and those of its dotted keys that were given.
fn given_forms(name: &str, deployment: &Deployment) -> Vec<String> {
    let is_on = deployment.given(name).is_some_and(|value| !OFF.iter().any(|off| off.eq_ignore_ascii_case(&value)));
    let launched = deployment.launch.iter().flat_map(|launch| &launch.settings).map(|setting| setting.name.as_str());
    let keys = launched.filter(|other| other.strip_prefix(name).is_some_and(|key| key.starts_with('.')));
    is_on.then_some(name).into_iter().chain(keys).unique().map(str::to_owned).collect()
}

fn any_holds(conditions: &[Expression], scope: &Arc<Scope>) -> bool {
    conditions.iter().any(|condition| scope.evaluate(condition).is_ok_and(|value| value.is_true()))
}

#[derive(Debug)]
pub(super) struct Features {
    /// The scope caches this value, so a strong reference would leak both.
    scope: Weak<Scope>,
    trace: Trace,
    traced: OnceLock<Value>,
}

impl Features {
    pub fn of(scope: &Arc<Scope>) -> Self {
        Self { scope: Arc::downgrade(scope), trace: Trace::of(scope), traced: OnceLock::new() }
    }

    /// Those of the engine that runs, and those of the user's own programs.
    fn candidates(scope: &Arc<Scope>) -> impl Iterator<Item = &Feature> {
        let engine = scope.lookup("engine_with_features");
        scope.context.rule_set().features().filter(move |feature| {
            let stack = feature.id.split('/').next().and_then(Stack::by_id);
            stack.is_none_or(|stack| engine.as_ref().and_then(Value::as_str) == Some(stack.id))
        })
    }

    /// Those that the error points at, the innermost first.
    fn traced(&self, scope: &Arc<Scope>) -> Value {
        let found = Self::candidates(scope).filter_map(|feature| {
            let sign = self.trace.first_of(&feature.signs);
            let hint = self.trace.first_of(&feature.hints).filter(Place::is_near_error);
            sign.as_ref().or(hint.as_ref())?;
            let status = Status::of(feature, scope);
            let sign = sign.filter(|sign| sign.frame().is_some() || !status.is_known_off(&scope.context.deployment));
            let is_enclosing = feature.encloses && sign.as_ref().is_some_and(|sign| sign.frame().is_some());
            let hint = hint.filter(|_| sign.is_some() || status.is_on(scope));
            let places = sign.map(|sign| (sign, false)).into_iter().chain(hint.map(|hint| (hint, true)));
            let (place, is_hint) = places.min_by_key(|(place, is_hint)| (place.depth, *is_hint))?;
            Some(((!is_enclosing, place.depth, is_hint), status.value(Some(&place), true)))
        });
        found.sorted_by_key(|(rank, _)| *rank).map(|(_, value)| value).collect()
    }

    /// Those that are on and have this risk, the likeliest first.
    fn suspects(&self, scope: &Arc<Scope>, risk: fn(Risk) -> u8) -> Value {
        let found = Self::candidates(scope).filter(|feature| risk(feature.risk) > 0).filter_map(|feature| {
            let status = Status::of(feature, scope);
            let wrapper = self.trace.first_of(&feature.wrappers).filter(|place| place.frame().is_some());
            let applies = (wrapper.is_some() || status.is_on(scope)) && scope.require(&feature.when, &[]).is_ok();
            let bonus = BONUS * (u8::from(status.is_chosen) + u8::from(wrapper.is_some()));
            let weight = risk(feature.risk).saturating_add(bonus);
            applies.then(|| (Reverse(weight), status.value(wrapper.as_ref(), weight >= LIKELY)))
        });
        found.sorted_by_key(|(rank, _)| *rank).map(|(_, value)| value).collect()
    }
}

impl Object for Features {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let scope = &self.scope.upgrade()?;
        Some(match key.as_str()? {
            "traced" => self.traced.get_or_init(|| self.traced(scope)).clone(),
            "chosen" => {
                let chosen =
                    Self::candidates(scope).map(|one| Status::of(one, scope)).filter(|status| status.is_chosen);
                chosen.map(|status| status.value(None, false)).collect()
            }
            "crash" => self.suspects(scope, |risk| risk.crash),
            "hang" => self.suspects(scope, |risk| risk.hang),
            "error" => self.suspects(scope, |risk| risk.error),
            _ => return None,
        })
    }
}
