//! A server's load at its peak, and just before it failed.

use super::progress::{metric_of, seconds_since};
use crate::{
    engine::observe::{
        ErrorGroup, Run,
        series::{Summary, Track},
    },
    report::Load,
    rules::RuleSet,
};

/// Older statistics say nothing of the load at a failure.
const LONGEST_BEFORE_SECONDS: i64 = 60;

pub fn peak(rule_set: &RuleSet, run: &Run) -> Option<Load> {
    highest(rule_set, run, |track| track.history.total())
}

pub fn before(rule_set: &RuleSet, run: &Run, error: &ErrorGroup) -> Option<Load> {
    highest(rule_set, run, |track| {
        let last = track.history.parts().take_while(|part| part.first.order < error.first).last()?;
        let age = error.time().and_then(|failed| seconds_since(track, last.first, failed));
        (last.samples == 1 && age.is_none_or(|age| age <= LONGEST_BEFORE_SECONDS)).then_some(last)
    })
}

/// The highest of each figure among the samples that `choose` takes from each engine. None if they show no request.
fn highest(rule_set: &RuleSet, run: &Run, choose: impl Fn(&Track) -> Option<Summary>) -> Option<Load> {
    let engines = run.series.tracks.iter().filter(|track| track.known.queue.is_some());
    let chosen: Vec<_> = engines.filter_map(|track| Some((metric_of(rule_set, track), choose(track)?))).collect();
    let [running, waiting, kv_cache_percent] = ["running", "waiting", "kv_cache_percent"].map(|name| {
        let values = chosen.iter().filter_map(|(metric, part)| Some(part.range(metric.index_of(name)?)?.max));
        values.reduce(f64::max).map(|value| (value * 10.0).round() / 10.0).filter(|value| value.is_finite())
    });
    let [running, waiting] = [running, waiting].map(|count| count.map(|count| count as u64));
    (running.max(waiting) > Some(0)).then_some(Load { running, waiting, kv_cache_percent })
}
