//! What a run's series say of its time: the step that a job reached, and how long a server had been idle.

use jiff::SignedDuration;

use crate::{
    engine::observe::{
        ErrorGroup, Run,
        series::{Stamp, Summary, Track},
    },
    logs::time::LogTime,
    rules::{Metric, RuleSet},
};

/// An engine is idle while all of these are 0.
const ACTIVITY: [&str; 4] = ["running", "waiting", "prompt_tokens_per_second", "generation_tokens_per_second"];

pub fn metric_of<'a>(rule_set: &'a RuleSet, track: &Track) -> &'a Metric {
    &rule_set.metrics.readers[track.metric].metric
}

/// From a sample of the track to `time`, if its lines have times.
pub fn seconds_since(track: &Track, sample: Stamp, time: LogTime) -> Option<i64> {
    let (mut sampled, _, seconds) = track.first_time?;
    sampled.at = sampled.at.checked_add(SignedDuration::from_secs(sample.seconds? - seconds)).ok()?;
    time.seconds_after(sampled)
}

/// A training step, with the total and the epoch if its line has them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub number: u64,
    pub total: Option<u64>,
    pub epoch: Option<u64>,
}

/// The step on the latest line that states one.
pub fn step(rule_set: &RuleSet, run: &Run) -> Option<Step> {
    let latest = |track: &Track| {
        let metric = metric_of(rule_set, track);
        let value = |part: &Summary, name| Some(part.range(metric.index_of(name)?)?.max).filter(|value| *value >= 0.0);
        let part = track.history.parts().filter(|part| value(part, "step").is_some()).last()?;
        let step = value(&part, "step")?;
        let total = value(&part, "last_step").filter(|&total| total >= step);
        let epoch = value(&part, "epoch").filter(|epoch| epoch.fract() == 0.0).map(|epoch| epoch as u64);
        Some((part.last.order, Step { number: step as u64, total: total.map(|total| total as u64), epoch }))
    };
    run.series.tracks.iter().filter(|track| track.is_training()).filter_map(latest).max().map(|(_, step)| step)
}

/// How long every engine had had no request when `error` came.
pub fn idle_seconds(rule_set: &RuleSet, run: &Run, error: &ErrorGroup) -> Option<i64> {
    let failed = error.time().filter(|_| error.count <= error.processes.len() as u64)?;
    let idle_for = |track: &Track| {
        let metric = metric_of(rule_set, track);
        let is_zero = |part: &Summary, name| {
            metric.index_of(name).and_then(|at| part.range(at)).is_some_and(|range| range.max == 0.0)
        };
        let before: Vec<Summary> = track.history.parts().take_while(|part| part.first.order < error.first).collect();
        let idle = before.iter().rev().take_while(|part| ACTIVITY.iter().all(|name| is_zero(part, name))).last()?;
        // The request that breaks an idle server is in no statistics, but it is in the access log.
        let counter = &rule_set.counters[rule_set.metrics.readers[track.metric].counter?].text;
        let is_later = |group: &&std::sync::Arc<ErrorGroup>| group.last > idle.first.order;
        let had_request = run.error_groups.iter().filter(is_later).any(|group| group.message().contains(&**counter))
            || run.text.holds(counter, idle.first.order..=run.end);
        seconds_since(track, idle.first, failed).filter(|_| !had_request)
    };
    let engines = run.series.tracks.iter().filter(|track| track.known.queue.is_some());
    // None is the least, so one busy engine decides.
    engines.map(idle_for).min()?
}
