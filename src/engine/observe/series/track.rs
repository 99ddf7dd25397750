//! The samples of one metric from one engine or rank.

use compact_str::CompactString;

use super::{
    History, Sample,
    spell::{QueueGauge, Queues, Streak},
};
use crate::{
    logs::time::LogTime,
    rules::{MISSING, Metric},
};

/// Who printed a sample.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub engine: Option<u32>,
    pub rank: Option<u32>,
    pub pid: Option<u32>,
    pub process: Option<CompactString>,
}

/// The series that findings are made from, by their index among a sample's values.
#[derive(Clone, Copy, Debug)]
pub struct KnownSeries {
    pub queue: Option<QueueGauge>,
    running: Option<usize>,
    prompt: Option<usize>,
    generation: Option<usize>,
    step: Option<usize>,
    loss: Option<usize>,
    gradient: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Track {
    /// Its index among the rule set's metrics.
    pub metric: usize,
    pub origin: Origin,
    pub known: KnownSeries,
    pub history: History,
    /// The last sample's line.
    pub last_text: Vec<u8>,
    /// The first time that a line stated, how to print it, and the `seconds` of that line.
    pub first_time: Option<(LogTime, &'static str, i64)>,
    /// The latest time that was parsed in full, and its `seconds`.
    pub latest_time: Option<(LogTime, i64)>,
    pub longest_gap: i64,
    pub queues: Queues,
    /// It has requests, and neither reads nor writes a token.
    pub no_tokens: Streak,
    pub bad_loss: Streak,
    pub bad_gradient: Streak,
    interval: Option<u32>,
}

impl Track {
    pub fn new(index: usize, metric: &Metric, origin: Origin, is_detailed: bool) -> Self {
        let known = KnownSeries {
            queue: metric.index_of("waiting").map(|waiting| QueueGauge { waiting, interval: metric.interval }),
            running: metric.index_of("running"),
            prompt: metric.index_of("prompt_tokens_per_second"),
            // A line that is printed after some steps, and not by a timer, cannot show that there are none.
            generation: metric.index_of("generation_tokens_per_second").filter(|_| metric.interval.is_some()),
            step: metric.index_of("step"),
            loss: metric.index_of("loss"),
            gradient: metric.index_of("grad_norm"),
        };
        let (queues, no_tokens, bad_loss, bad_gradient) = Default::default();
        Self {
            metric: index,
            origin,
            known,
            history: History::new(is_detailed),
            last_text: Vec::new(),
            first_time: None,
            latest_time: None,
            longest_gap: 0,
            queues,
            no_tokens,
            bad_loss,
            bad_gradient,
            interval: metric.interval,
        }
    }

    pub fn is_training(&self) -> bool {
        self.known.loss.is_some()
    }

    /// The `seconds` of a line with this time. Each is counted from the one before, so midnight and New Year pass.
    pub fn seconds_at(&mut self, time: LogTime, format: &'static str) -> i64 {
        let since_latest = self.latest_time.map(|(latest, seconds)| seconds + time.seconds_since(latest));
        let seconds = since_latest.or_else(|| self.assumed_seconds()).unwrap_or(0);
        self.first_time.get_or_insert((time, format, seconds));
        self.latest_time = Some((time, seconds));
        seconds
    }

    /// The `seconds` of a line with no time: one interval after the last, if the metric has one.
    pub fn assumed_seconds(&self) -> Option<i64> {
        let interval = i64::from(self.interval?);
        Some(self.history.last().and_then(|last| last.stamp.seconds).map_or(0, |last| last + interval))
    }

    pub fn push(&mut self, sample: &Sample, text: &[u8]) {
        let known = self.known;
        let value = |series: Option<usize>| series.map_or(MISSING, |series| sample.values[series]);
        if let Some(last) = self.history.last() {
            // A progress bar is drawn several times for one step, and ranks with no prefix each print it.
            let repeats =
                |series: Option<usize>| series.is_some_and(|i| last.values[i].total_cmp(&sample.values[i]).is_eq());
            let is_bad = |sample: &Sample| known.loss.is_some_and(|loss| sample.values[loss].is_infinite());
            if !value(known.step).is_nan() && repeats(known.step) && is_bad(last) == is_bad(sample) {
                return;
            }
            let gap = sample.stamp.seconds.zip(last.stamp.seconds).map_or(0, |(now, before)| now - before);
            self.longest_gap = self.longest_gap.max(gap);
        }
        self.history.push(sample);
        text.clone_into(&mut self.last_text);
        if let Some(gauge) = known.queue {
            self.queues.note(gauge, sample, text);
            let has_requests = value(known.running) > 0.0 || sample.values[gauge.waiting] > 0.0;
            let is_still = value(known.generation) == 0.0 && value(known.prompt) == 0.0;
            self.no_tokens.note(has_requests && is_still, sample, text);
        }
        if known.loss.is_some() {
            let (loss, gradient) = (value(known.loss), value(known.gradient));
            // Hugging Face's Trainer leaves a NaN out of its average, which then reads 0.
            self.bad_loss.note(loss.is_infinite() || (loss == 0.0 && gradient.is_infinite()), sample, text);
            if !gradient.is_nan() {
                self.bad_gradient.note(gradient.is_infinite(), sample, text);
            }
        }
    }
}
