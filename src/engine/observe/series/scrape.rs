//! Saved scrapes of `/metrics`. Each line has one value, and each scrape is one sample of each engine.

use super::{Origin, RunSeries, Sample, Stamp};
use crate::{
    engine::observe::Log,
    logs::{input::to_text, parse::prefix_of},
    rules::{MISSING, MOST_SERIES, MetricReader, RuleSet},
};

const MOST_SCRAPES: usize = 2;
const MOST_ENGINES: usize = 64;
const COUNTER_ENDINGS: [&str; 3] = ["_total", "_sum", "_count"];

#[derive(Clone, Debug)]
struct Scraped {
    metric: usize,
    engine: Option<u32>,
    sample: Sample,
    /// The line at which `sample` is placed.
    text: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Scrape {
    /// The name and labels on its first line. The next scrape begins where they come again.
    opening: Vec<u8>,
    engines: Vec<Scraped>,
}

fn is_counter(name: &str) -> bool {
    COUNTER_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

impl RunSeries {
    pub(super) fn add_scraped(&mut self, index: usize, reader: &MetricReader, line: &[u8], stamp: Stamp) {
        let text = to_text(line);
        let line = prefix_of(None, &text).1.trim_ascii_start().as_bytes();
        let Some((series, value, engine)) = reader.read_scraped(line) else { return };
        let name_end = memchr::memrchr(b'}', line).or_else(|| memchr::memchr(b' ', line)).unwrap_or(0);
        if self.scrapes.last().is_none_or(|scrape| scrape.opening == line[..name_end]) {
            self.scrapes.truncate(MOST_SCRAPES - 1);
            self.scrapes.push(Scrape { opening: line[..name_end].to_vec(), engines: Vec::new() });
        }
        let Some(Scrape { engines, .. }) = self.scrapes.last_mut() else { return };
        let is_own = |one: &Scraped| (one.metric, one.engine) == (index, engine);
        if engines.len() < MOST_ENGINES && !engines.iter().any(is_own) {
            let sample = Sample { stamp, values: [MISSING; MOST_SERIES] };
            engines.push(Scraped { metric: index, engine, sample, text: line.to_vec() });
        }
        let Some(scraped) = engines.iter_mut().find(|one| is_own(one)) else { return };
        let (name, known) = (&reader.metric.series[series].0, &mut scraped.sample.values[series]);
        // Labels split a counter into parts, whereas the ranks of one engine each repeat a gauge.
        *known = if is_counter(name) { known.max(0.0) + value } else { known.max(value) };
        let has_queue = scraped.sample.get(reader.metric.index_of("waiting")) > 0.0;
        if value > 0.0 && (name == "waiting" || (reader.metric.peak.as_ref() == Some(name) && !has_queue)) {
            (scraped.sample.stamp, scraped.text) = (stamp, line.to_vec());
        }
    }
}

/// Turns the first and last of all the logs' scrapes into tracks, in the run that holds the last.
pub fn gather_scrapes(rule_set: &RuleSet, logs: &mut [Log]) {
    let readers = &rule_set.metrics.readers;
    let mut scrapes = Vec::new();
    for (index, log) in logs.iter_mut().enumerate() {
        for (run, series) in log.runs.iter_mut().map(|run| &mut run.series).enumerate() {
            scrapes.extend(series.scrapes.drain(..).map(|scrape| (index, run, scrape)));
        }
    }
    // A scrape has no time, but its counters only grow.
    let progress = |scrape: &Scrape| -> f64 {
        let values = scrape.engines.iter().flat_map(|one| readers[one.metric].metric.names().zip(one.sample.values));
        values.filter(|(name, _)| is_counter(name)).map(|(_, value)| value.max(0.0)).sum()
    };
    scrapes.sort_by(|one, other| progress(&one.2).total_cmp(&progress(&other.2)));
    let Some((log, run, last)) = scrapes.pop() else { return };
    let series = &mut logs[log].runs[run].series;
    for scraped in scrapes.first().iter().flat_map(|first| &first.2.engines).chain(&last.engines) {
        let origin = Origin { engine: scraped.engine, ..Origin::default() };
        // A finding cites the last scrape, since the first may be in another file.
        let latest = last.engines.iter().find(|one| (one.metric, one.engine) == (scraped.metric, scraped.engine));
        if let Some((track, latest)) = series.track_of(rule_set, scraped.metric, origin).zip(latest) {
            series.tracks[track].push(&Sample { stamp: latest.sample.stamp, ..scraped.sample }, &latest.text);
        }
    }
}
