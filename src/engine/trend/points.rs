//! Turns a run's tracks into the report's series.

use itertools::Itertools;
use jiff::SignedDuration;

use crate::{
    engine::observe::{
        Log, Run,
        series::{Origin, Stamp, Summary, Track},
    },
    report::{Point, Series},
    rules::RuleSet,
};

/// A job of many ranks repeats the same curves.
const MOST_TRACKS: usize = 16;

/// The series of `runs`, of which the first matters most.
pub fn series<'a>(rule_set: &RuleSet, runs: impl Iterator<Item = (&'a Log, &'a Run)>) -> Vec<Series> {
    let tracks = runs.flat_map(|(log, run)| run.series.tracks.iter().map(move |track| (log, run, track)));
    let mut all = Vec::new();
    for (log, run, track) in tracks.filter(|(.., track)| track.history.is_detailed()).take(MOST_TRACKS) {
        let engine = [log.container.clone(), name_of(run, track)].iter().filter(|part| !part.is_empty()).join(", ");
        let parts: Vec<_> = track.history.parts().map(|part| (time_of(track, part.first), part)).collect();
        for (index, name) in rule_set.metrics.readers[track.metric].metric.names().enumerate() {
            let points: Vec<_> = parts.iter().filter_map(|(time, part)| point(time.as_deref(), part, index)).collect();
            if !points.is_empty() {
                all.push(Series { name: name.to_owned(), engine: engine.clone(), source: log.source.clone(), points });
            }
        }
    }
    all
}

fn point(time: Option<&str>, part: &Summary, series: usize) -> Option<Point> {
    let range = part.range(series)?;
    // More digits would only lengthen the JSON, and might not survive being saved and loaded.
    let rounded = |value: f64| format!("{value:.8e}").parse().ok().filter(|value: &f64| value.is_finite());
    Some(Point {
        time: time.map(str::to_owned),
        seconds: part.first.seconds,
        line: part.first.line,
        samples: range.count,
        min: rounded(range.min)?,
        mean: rounded(range.mean())?,
        max: rounded(range.max)?,
    })
}

/// The time of a sample, if the track's lines have times.
pub fn time_of(track: &Track, stamp: Stamp) -> Option<String> {
    let (first, format, seconds) = track.first_time?;
    let time = first.at.checked_add(SignedDuration::from_secs(stamp.seconds? - seconds)).ok()?;
    Some(time.strftime(format).to_string())
}

/// What tells a track from the run's others of the same metric, such as `engine 1`; empty if there are none.
pub fn name_of(run: &Run, track: &Track) -> String {
    let peers = || run.series.tracks.iter().filter(|other| other.metric == track.metric).map(|other| &other.origin);
    let Origin { engine, rank, pid, process, outer_pid, host } = &track.origin;
    let numbered = |noun: &str, own: Option<u32>, of: fn(&Origin) -> Option<u32>| {
        own.filter(|_| peers().any(|peer| of(peer) != own)).map(|number| format!("{noun} {number}"))
    };
    let number = numbered(if track.is_training() { "rank" } else { "engine" }, *engine, |peer| peer.engine);
    let number = number.or_else(|| numbered("rank", *rank, |peer| peer.rank));
    let is_ambiguous = peers().any(|peer| (peer.engine, peer.rank) == (*engine, *rank) && *peer != track.origin);
    let process = match (process, pid) {
        _ if !is_ambiguous => None,
        (name, Some(pid)) => Some(format!("{} {pid}", name.as_deref().unwrap_or("process"))),
        (name, None) => name.as_deref().map(str::to_owned),
    };
    let replica = numbered("process", outer_pid.filter(|outer| Some(*outer) != *pid), |peer| peer.outer_pid);
    let host = host.as_ref().filter(|_| is_ambiguous && peers().any(|peer| peer.host != *host));
    let place = replica.map(|name| format!("in {name}")).into_iter().chain(host.map(|host| format!("on {host}")));
    let name = process.into_iter().chain(number).join(", ");
    if is_ambiguous { std::iter::once(name).chain(place).join(" ").trim().to_owned() } else { name }
}
