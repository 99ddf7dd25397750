//! Wording that the summary's formats share.

use itertools::Itertools;
use jiff::Timestamp;
use strum::VariantArray;

use crate::{
    cli::scan::{
        record::{FileState, ScannedFile},
        summary::{CauseSummary, NameCount, Occurrences, ScanSummary},
        trend::{Trend, Trends},
    },
    report::{
        thousands,
        words::{counted, duration},
    },
};

/// Without `-v`, lists stop here.
const NAMES_SHOWN: usize = 3;
const FILES_SHOWN: usize = 10;

pub fn number(count: u64) -> String {
    thousands(i64::try_from(count).unwrap_or(i64::MAX))
}

pub fn one_line(text: &str) -> String {
    text.replace('\n', " ")
}

/// `80 failed, 19 ok`.
fn counts<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>) -> String {
    let present = counts.into_iter().filter(|(_, count)| *count > 0);
    present.map(|(name, count)| format!("{} {name}", number(count))).join(", ")
}

pub fn outcomes(seen: &Occurrences) -> String {
    counts(seen.outcomes.iter().map(|(outcome, count)| (outcome.as_str(), *count)))
}

pub fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

pub fn period(seen: &Occurrences) -> Option<String> {
    let (first, last) = (day(seen.first_seen?), day(seen.last_seen?));
    Some(if first == last { format!("on {first}") } else { format!("from {first} to {last}") })
}

/// `107 incidents from 2026-03-01 to 2026-03-20: 80 failed, 27 ok`.
pub fn headline(summary: &ScanSummary) -> String {
    if summary.incidents == 0 {
        return "no incidents".to_owned();
    }
    let when = period(&summary.seen).map(|when| format!(" {when}")).unwrap_or_default();
    format!("{}{when}: {}", counted(summary.incidents, "incident"), outcomes(&summary.seen))
}

/// `110 files: 108 read, 2 binary`.
pub fn files(summary: &ScanSummary) -> String {
    let files = &summary.files;
    let states = files.states.iter().map(|(state, count)| (state.as_str(), *count));
    let parts = counts(states.chain([("excluded", files.excluded), ("before --since", files.older)]));
    if parts.is_empty() { "no files".to_owned() } else { format!("{}: {parts}", counted(files.total, "file")) }
}

/// `1,204`, `3.2` or `0.04`.
pub fn hours(hours: f64) -> String {
    match hours {
        ..0.01 => "<0.01".to_owned(),
        ..1.0 => format!("{hours:.2}"),
        ..100.0 => format!("{hours:.1}"),
        _ => number(hours.round() as u64),
    }
}

/// `412 GPU hours lost in 30 incidents; the logs of 12 other failures do not tell`.
pub fn gpu_hours(summary: &ScanSummary) -> Option<String> {
    let total = Some(&summary.gpu_hours).filter(|total| total.counted > 0)?;
    let unknown = (total.not_counted > 0)
        .then(|| format!(", not counting {} with no time or GPU count", counted(total.not_counted, "failure")));
    let incidents = counted(total.counted, "incident");
    Some(format!("{} GPU hours lost in {incidents}{}", hours(total.lost), unknown.unwrap_or_default()))
}

/// `in the last 7 days`, which end at the latest incident.
pub fn window(trends: &Trends) -> String {
    format!("in the last {} scanned", duration(trends.recent_hours as u64 * 3600))
}

/// `new`, or `up from 3 in the 28 days before`.
pub fn change(trends: &Trends, trend: &Trend) -> String {
    let before = match trends.earlier_hours as u64 {
        hours @ ..48 => format!("{hours} h"),
        hours => format!("{} days", (hours + 12) / 24),
    };
    if trend.new { "new".to_owned() } else { format!("up from {} in the {before} before", number(trend.earlier)) }
}

/// `a (8), b (3), c, and 2 more`; `quote` is applied to each name.
pub fn names(names: &[NameCount], verbose: bool, quote: impl Fn(&str) -> String) -> String {
    let shown = if verbose { names.len() } else { NAMES_SHOWN };
    let with_count = |NameCount { name, count }: &NameCount| match count {
        1 => quote(name),
        _ => format!("{} ({})", quote(name), number(*count)),
    };
    let more = (names.len() > shown).then(|| format!("and {} more", names.len() - shown));
    names.iter().take(shown).map(with_count).chain(more).join(", ")
}

/// `fix`, or `fix for 3 of 5` if some of the cause's incidents have another first fix.
pub fn fix_label(cause: &CauseSummary) -> String {
    if cause.fix_count == cause.count {
        "fix".to_owned()
    } else {
        format!("fix for {} of {}", number(cause.fix_count), number(cause.count))
    }
}

/// For each state but `read`: the files to name, and how many more there are.
pub fn not_read(summary: &ScanSummary, verbose: bool) -> impl Iterator<Item = (FileState, Vec<&ScannedFile>, usize)> {
    FileState::VARIANTS.iter().filter_map(move |&state| {
        let mut files = summary.not_read.iter().filter(|file| file.state == state);
        let named: Vec<_> = files.by_ref().take(if verbose { usize::MAX } else { FILES_SHOWN }).collect();
        (!named.is_empty()).then_some((state, named, files.count()))
    })
}
