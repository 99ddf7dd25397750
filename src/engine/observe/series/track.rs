//! The samples of one metric from one engine or rank.

use compact_str::CompactString;

use super::{
    History, Sample, Stamp,
    spell::{QueueGauge, Queues, Streak},
};
use crate::{logs::time::LogTime, rules::Metric};

/// Who printed a sample.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub engine: Option<u32>,
    pub rank: Option<u32>,
    pub pid: Option<u32>,
    pub process: Option<CompactString>,
    /// These tell replicas apart, whose own processes may have the same names and pids.
    pub outer_pid: Option<u32>,
    pub host: Option<CompactString>,
}

/// The series that findings are made from, by their index among a sample's values.
#[derive(Clone, Copy, Debug)]
pub struct KnownSeries {
    pub queue: Option<QueueGauge>,
    running: Option<usize>,
    prompt: Option<usize>,
    generation: Option<usize>,
    cache: Option<usize>,
    peak: Option<usize>,
    pub step: Option<usize>,
    epoch: Option<usize>,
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
    /// The sample with the highest value of the metric's `peak`, or else the last, and its line.
    pub quoted: (Stamp, Vec<u8>),
    highest: f64,
    /// How often the last step has been printed again with the same loss, and where last.
    pub repeated: Option<(u64, Stamp)>,
    /// The first time that a line stated, how to print it, and the `seconds` of that line.
    pub first_time: Option<(LogTime, &'static str, i64)>,
    /// The latest time that was parsed in full, and its `seconds`.
    pub latest_time: Option<(LogTime, i64)>,
    /// Between two samples, in seconds and in lines.
    pub longest_gap: i64,
    pub longest_line_gap: u64,
    pub queues: Queues,
    pub no_tokens: Streak,
    /// Besides, its batch and its cache are as in the sample before. The cache grows during a long prefill.
    pub frozen: Streak,
    pub bad_loss: Streak,
    pub bad_gradient: Streak,
    pub interval: Option<u32>,
}

impl Track {
    pub fn new(index: usize, metric: &Metric, origin: Origin, is_detailed: bool) -> Self {
        let running = metric.index_of("running");
        let known = KnownSeries {
            queue: metric.index_of("waiting").map(|waiting| QueueGauge { waiting, running, interval: metric.interval }),
            running,
            cache: metric.index_of("kv_cache_percent"),
            peak: metric.peak.as_deref().and_then(|name| metric.index_of(name)),
            epoch: metric.index_of("epoch"),
            prompt: metric.index_of("prompt_tokens_per_second"),
            // A line that is printed after some steps, and not by a timer, cannot show that there are none.
            generation: metric.index_of("generation_tokens_per_second").filter(|_| metric.interval.is_some()),
            step: metric.index_of("step"),
            loss: metric.index_of("loss"),
            gradient: metric.index_of("grad_norm"),
        };
        let (quoted, queues, no_tokens, frozen, bad_loss, bad_gradient) = Default::default();
        Self {
            metric: index,
            origin,
            known,
            history: History::new(is_detailed),
            quoted,
            highest: 0.0,
            repeated: None,
            first_time: None,
            latest_time: None,
            longest_gap: 0,
            longest_line_gap: 0,
            frozen,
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

    /// It has requests, and neither reads nor writes a token.
    pub fn lacks_tokens(&self, sample: &Sample) -> bool {
        let known = &self.known;
        sample.get(known.generation) == 0.0
            && sample.get(known.prompt) == 0.0
            && (sample.get(known.running) > 0.0 || sample.get(known.queue.map(|gauge| gauge.waiting)) > 0.0)
    }

    /// Hugging Face's Trainer leaves a NaN out of its average, which then reads 0.
    fn has_bad_loss(&self, sample: &Sample) -> bool {
        let loss = sample.get(self.known.loss);
        loss.is_infinite() || (loss == 0.0 && sample.get(self.known.gradient).is_infinite())
    }

    /// From its last sample to a line with this time.
    pub fn seconds_until(&self, time: LogTime) -> Option<i64> {
        let (latest, seconds) = self.latest_time.filter(|(latest, _)| latest.is_exact() == time.is_exact())?;
        Some(seconds + time.seconds_since(latest) - self.history.last()?.stamp.seconds?)
    }

    pub fn push(&mut self, sample: &Sample, text: &[u8]) {
        let (known, last) = (self.known, self.history.last());
        let repeats = |series| last.is_some_and(|last| last.get(series).total_cmp(&sample.get(series)).is_eq());
        if let Some(last) = last {
            // A progress bar is drawn several times for one step, and ranks with no prefix each print it.
            let is_same_step = !sample.get(known.step).is_nan() && repeats(known.step) && repeats(known.epoch);
            if is_same_step && self.has_bad_loss(last) == self.has_bad_loss(sample) {
                let (count, _) = self.repeated.unwrap_or_default();
                self.repeated = repeats(known.loss).then_some((count + 1, sample.stamp));
                return;
            }
            let gap = sample.stamp.seconds.zip(last.stamp.seconds).map_or(0, |(now, before)| now - before);
            self.longest_gap = self.longest_gap.max(gap);
            self.longest_line_gap = self.longest_line_gap.max(sample.stamp.order.lines_since(last.stamp.order));
        }
        if let Some(gauge) = known.queue {
            let lacks_tokens = self.lacks_tokens(sample);
            let is_frozen = lacks_tokens && repeats(known.running) && repeats(known.cache);
            self.queues.note(gauge, sample, text);
            self.no_tokens.note(lacks_tokens, sample, text, last);
            self.frozen.note(is_frozen, sample, text, last);
        }
        if known.loss.is_some() {
            let (has_bad_loss, gradient) = (self.has_bad_loss(sample), sample.get(known.gradient));
            if !sample.get(known.loss).is_nan() {
                self.bad_loss.note(has_bad_loss, sample, text, last);
            }
            if !gradient.is_nan() {
                self.bad_gradient.note(gradient.is_infinite(), sample, text, last);
            }
        }
        let peak = sample.get(known.peak);
        if peak >= self.highest || self.highest == 0.0 {
            self.highest = self.highest.max(peak);
            self.quoted.0 = sample.stamp;
            text.clone_into(&mut self.quoted.1);
        }
        self.repeated = None;
        self.history.push(sample);
    }
}
