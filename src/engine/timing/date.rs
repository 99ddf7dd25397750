//! Dates an incident by the last time stamp of its logs.

use jiff::{SignedDuration, Timestamp};

use super::span::STAMP_REACH;
use crate::{
    engine::observe::{Log, Stamp},
    logs::time::LogTime,
};

/// A stamp with no zone is read as UTC, so it can seem this much later than the file that holds it.
const AHEAD_OF_FILE: SignedDuration = SignedDuration::from_hours(26);
/// A file that changed longer than this after its last stamp was more likely copied than written to.
const LONGEST_UNSTAMPED: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A stamp with no year takes that of a full stamp in the same log, which may be this much earlier or later.
const HALF_A_YEAR: SignedDuration = SignedDuration::from_hours(182 * 24);

/// The last stamp of one log.
#[derive(Clone, Copy, Debug)]
pub struct LastStamp {
    time: LogTime,
    /// Another stamp of the log, which has a year.
    with_year: Option<Timestamp>,
    /// The program went on printing lines with no stamp.
    is_followed_by_output: bool,
}

impl LastStamp {
    pub fn of(log: &Log) -> Option<Self> {
        let latest_first = log.runs.iter().rev().flat_map(|run| run.stamps().into_iter().rev());
        let mut stamps = latest_first.filter(|stamp| stamp.time.has_certain_day()).peekable();
        let Stamp { order, time, .. } = *stamps.peek()?;
        let errors = log.runs.last()?.error_groups.iter().filter(|group| group.looks_final && group.first > order);
        let end = errors.map(|group| group.first).min().unwrap_or(log.end());
        let with_year = stamps.find_map(|stamp| stamp.time.with_year());
        Some(Self { time, with_year, is_followed_by_output: end > order + STAMP_REACH })
    }

    /// When the log ended. `modified` is the time of its file.
    pub fn date(self, modified: Option<Timestamp>) -> Option<Timestamp> {
        let of_log = self.with_year.and_then(|other| other.checked_add(HALF_A_YEAR).ok());
        let latest = of_log.or_else(|| modified?.checked_add(AHEAD_OF_FILE).ok());
        let stamped = self.time.with_year().or_else(|| self.time.in_latest_year_until(latest?))?;
        let is_end_of_output = |modified: &Timestamp| {
            self.is_followed_by_output && *modified > stamped && modified.duration_since(stamped) <= LONGEST_UNSTAMPED
        };
        modified.filter(is_end_of_output).or(Some(stamped))
    }
}
