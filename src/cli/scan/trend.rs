//! Finds the causes that are new or rising, by comparing the end of a scan's period with the time before.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

/// A week, or a day if the scan covers too little for that.
const WINDOW_HOURS: [i64; 2] = [7 * 24, 24];
/// How many windows before the last it is compared with, at most.
const WINDOWS_BEFORE: i64 = 4;
/// With fewer incidents before, everything would be new.
const LEAST_BEFORE: u64 = 5;
const LEAST_NEW: u64 = 2;
const LEAST_RISING: u64 = 3;

/// Incidents by the hour, which bounds their memory.
#[derive(Debug, Default)]
pub struct Hours(BTreeMap<i64, u64>);

impl Hours {
    pub fn add(&mut self, time: Option<Timestamp>) {
        if let Some(time) = time {
            *self.0.entry(time.as_second().div_euclid(3600)).or_default() += 1;
        }
    }

    /// After the hour `from`, up to and with the hour `to`.
    fn between(&self, from: i64, to: i64) -> u64 {
        self.0.range(from + 1..=to).map(|(_, count)| count).sum()
    }
}

#[derive(Debug, Serialize)]
pub struct Trends {
    /// The length of the window, which ends at the latest incident.
    pub recent_hours: i64,
    /// The length of the time before it that was compared.
    pub earlier_hours: i64,
    /// The most frequent first.
    pub causes: Vec<Trend>,
}

#[derive(Debug, Serialize)]
pub struct Trend {
    pub key: String,
    /// It was never seen before the window. Otherwise it is rising.
    pub new: bool,
    pub recent: u64,
    pub earlier: u64,
}

impl Trends {
    /// `None` if the incidents cover too short a time to compare.
    pub fn of<'a>(all: &Hours, causes: impl Iterator<Item = (&'a String, &'a Hours)>) -> Option<Self> {
        let (first, last) = (*all.0.keys().next()?, *all.0.keys().next_back()?);
        let (from, split) = WINDOW_HOURS.into_iter().find_map(|window| {
            let (split, from) = (last - window, (last - window * (WINDOWS_BEFORE + 1)).max(first - 1));
            (split - from >= window && all.between(from, split) >= LEAST_BEFORE).then_some((from, split))
        })?;
        let (recent_hours, earlier_hours) = (last - split, split - from);
        let trend = |(key, hours): (&String, &Hours)| {
            let (recent, earlier) = (hours.between(split, last), hours.between(from, split));
            let new = *hours.0.keys().next()? > split;
            // Twice the earlier rate, and more than chance would give a steady one: two standard deviations.
            let share = recent_hours as f64 / (recent_hours + earlier_hours) as f64;
            let (expected, total) = (earlier as f64 * share / (1.0 - share), (recent + earlier) as f64);
            let is_beyond_chance = recent as f64 - total * share >= 2.0 * (total * share * (1.0 - share)).sqrt();
            let is_rising = recent >= LEAST_RISING && recent as f64 >= 2.0 * expected && is_beyond_chance;
            (if new { recent >= LEAST_NEW } else { is_rising }).then(|| Trend {
                key: key.clone(),
                new,
                recent,
                earlier,
            })
        };
        let causes = causes.filter_map(trend).sorted_by_key(|trend| Reverse(trend.recent)).collect();
        Some(Self { recent_hours, earlier_hours, causes })
    }
}
