//! Stretches of samples in one state, such as a queue. They are followed while streaming, since a bucket of a long
//! run would hide a short one.

use super::{Sample, Summary};
use crate::engine::thresholds::{CLOCK_SKEW_SECONDS, LONGEST_SAMPLE_GAP, RUNNING_PER_WAITING, STANDING_QUEUE_SECONDS};

/// Consecutive samples in one state.
#[derive(Clone, Debug)]
pub struct Spell {
    pub summary: Summary,
    /// The sample that shows it best, and that sample's line.
    pub witness: Sample,
    pub text: Vec<u8>,
    /// For a streak: the sample before its first.
    pub before: Option<Sample>,
}

impl Spell {
    fn of(sample: &Sample, text: &[u8], before: Option<&Sample>) -> Box<Self> {
        Box::new(Self { summary: Summary::of(sample), witness: *sample, text: text.to_vec(), before: before.copied() })
    }

    /// A sample stands for the `interval` before it.
    pub fn seconds(&self, interval: Option<u32>) -> Option<i64> {
        Some(self.summary.seconds()? + i64::from(interval.unwrap_or(0)))
    }
}

/// A state that matters only if the log ends in it.
#[derive(Clone, Debug, Default)]
pub struct Streak {
    pub open: Option<Box<Spell>>,
    /// The longest of those before, until the sample that ended it.
    pub longest_seconds: i64,
    pub longest_samples: u64,
}

impl Streak {
    pub fn note(&mut self, holds: bool, sample: &Sample, text: &[u8], before: Option<&Sample>) {
        match (&mut self.open, holds) {
            (Some(spell), true) => spell.summary.add(sample),
            (None, true) => self.open = Some(Spell::of(sample, text, before)),
            (Some(spell), false) => {
                let seconds = sample.stamp.seconds.zip(spell.summary.first.seconds).map(|(end, start)| end - start);
                self.longest_seconds = self.longest_seconds.max(seconds.unwrap_or(0));
                self.longest_samples = self.longest_samples.max(spell.summary.samples);
                self.open = None;
            }
            (None, false) => {}
        }
    }
}

/// The queues of one engine.
#[derive(Clone, Debug, Default)]
pub struct Queues {
    open: Option<Box<Spell>>,
    worst: Option<Box<Spell>>,
    /// How many of those that have ended were standing queues.
    standing: u64,
}

/// The indices of the series `waiting` and `running`, and the metric's interval.
#[derive(Clone, Copy, Debug)]
pub struct QueueGauge {
    pub waiting: usize,
    pub running: Option<usize>,
    pub interval: Option<u32>,
}

impl QueueGauge {
    pub fn is_standing(self, spell: &Spell) -> bool {
        spell.seconds(self.interval) >= Some(STANDING_QUEUE_SECONDS)
    }

    /// A standing queue is worse than any burst. Otherwise, the time that all requests spent waiting decides.
    pub fn severity(self, spell: &Spell) -> (bool, f64) {
        let waiting = spell.summary.range(self.waiting).map_or(0.0, super::Range::mean);
        (self.is_standing(spell), waiting * spell.seconds(self.interval).unwrap_or(0).max(1) as f64)
    }
}

impl Queues {
    pub fn note(&mut self, gauge: QueueGauge, sample: &Sample, text: &[u8]) {
        let waiting = sample.values[gauge.waiting];
        let is_negligible = |running: usize| waiting * RUNNING_PER_WAITING < sample.values[running];
        let has_queue = waiting > 0.0 && waiting.is_finite() && !gauge.running.is_some_and(is_negligible);
        let continues = |spell: &Spell| {
            let gap = sample.stamp.seconds.zip(spell.summary.last.seconds).map(|(now, before)| now - before);
            has_queue && gap.is_none_or(|gap| (-CLOCK_SKEW_SECONDS..=LONGEST_SAMPLE_GAP).contains(&gap))
        };
        if let Some(ended) = self.open.take_if(|spell| !waiting.is_nan() && !continues(spell)) {
            self.standing += u64::from(gauge.is_standing(&ended));
            if self.worst.as_ref().is_none_or(|worst| gauge.severity(&ended) > gauge.severity(worst)) {
                self.worst = Some(ended);
            }
        }
        match &mut self.open {
            _ if !has_queue => {}
            None => self.open = Some(Spell::of(sample, text, None)),
            Some(spell) => {
                spell.summary.add(sample);
                if waiting > spell.witness.values[gauge.waiting] {
                    spell.witness = *sample;
                    text.clone_into(&mut spell.text);
                }
            }
        }
    }

    pub fn worst(&self, gauge: QueueGauge) -> Option<&Spell> {
        let worse = |one, other| if gauge.severity(other) > gauge.severity(one) { other } else { one };
        [self.worst.as_deref(), self.open.as_deref()].into_iter().flatten().reduce(worse)
    }

    pub fn standing(&self, gauge: QueueGauge) -> u64 {
        self.standing + u64::from(self.open.as_ref().is_some_and(|spell| gauge.is_standing(spell)))
    }
}
