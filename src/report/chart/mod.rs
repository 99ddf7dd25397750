//! Lays a report's series out as charts with its errors marked on them, for any format to draw.

mod axis;
pub mod text;

use axis::Axis;
use itertools::Itertools;
use serde::Serialize;

use super::{Outcome, Point, Report, Role, Series, thousands};

/// Fewer points show no course.
const LEAST_POINTS: usize = 3;
/// Further engines and ranks mostly repeat these.
const MOST_PANELS: usize = 4;
const MOST_MARKS: usize = 9;
/// A mark this close to an earlier one would hide it.
const LEAST_MARK_DISTANCE: f64 = 0.03;

/// How a series is drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scale {
    /// From 0 to its highest value.
    Count,
    /// The same, and left out if it is always 0.
    Rare,
    /// From 0 to 100.
    Percent,
    /// From its lowest value to its highest, since only its course matters.
    Course,
}

/// In the order drawn. A series of a custom rule follows, under its own name.
const LABELS: [(&str, &str, Scale); 13] = [
    ("running", "requests running", Scale::Count),
    ("waiting", "requests waiting", Scale::Count),
    ("kv_cache_percent", "KV cache in use", Scale::Percent),
    ("generation_tokens_per_second", "output tokens/s", Scale::Count),
    ("prompt_tokens_per_second", "prompt tokens/s", Scale::Rare),
    ("preemptions", "preemptions", Scale::Rare),
    ("swapped", "requests swapped", Scale::Rare),
    ("deferred", "requests deferred", Scale::Rare),
    ("prefix_cache_hit_percent", "prefix cache hits", Scale::Percent),
    ("draft_acceptance_percent", "drafts accepted", Scale::Percent),
    ("accepted_length", "accepted length", Scale::Rare),
    ("loss", "loss", Scale::Course),
    ("grad_norm", "gradient norm", Scale::Count),
];

/// The charts of one engine or rank, on one axis.
#[derive(Debug, Serialize)]
pub struct Panel<'a> {
    /// Empty if there is only one.
    pub name: String,
    /// The two ends of the axis: times, steps or line numbers.
    pub ends: [String; 2],
    pub charts: Vec<Chart<'a>>,
    pub marks: Vec<Mark<'a>>,
}

#[derive(Debug, Serialize)]
pub struct Chart<'a> {
    pub label: &'a str,
    /// The values at the bottom and the top.
    pub scale: [String; 2],
    /// Such as `max 64`.
    pub summary: String,
    pub bars: Vec<Bar>,
}

/// One point. Places and heights are from 0 to 1.
#[derive(Debug, Serialize)]
pub struct Bar {
    pub start: f64,
    pub end: f64,
    pub mean: f64,
    pub max: f64,
    /// The value is 0, and not merely low.
    pub is_zero: bool,
    /// Its time and value in words.
    pub about: String,
}

#[derive(Debug, Serialize)]
pub struct Mark<'a> {
    /// From 0 to 1; 1 is after the last sample.
    pub place: f64,
    pub role: Role,
    pub title: &'a str,
    pub line: u64,
}

impl Report {
    /// The panels to draw, and how many more there are.
    pub(crate) fn panels(&self) -> (Vec<Panel<'_>>, usize) {
        let key = |series: &Series| (series.source.clone(), series.engine.clone());
        let of_engine = |engine| self.series.iter().filter(|series| key(series) == engine).collect_vec();
        let engines = self.series.iter().map(key).unique().map(of_engine);
        let mut panels = engines.filter_map(|series| self.panel(&series));
        (panels.by_ref().take(MOST_PANELS).collect(), panels.count())
    }

    fn panel<'a>(&'a self, series: &[&'a Series]) -> Option<Panel<'a>> {
        let reference = *series.iter().rev().max_by_key(|series| series.points.len())?;
        let axis = Axis::of(reference)?;
        let rank = |series: &&&Series| LABELS.iter().position(|(name, ..)| *name == series.name).unwrap_or(usize::MAX);
        let charts = series.iter().sorted_by_key(rank).filter_map(|series| chart(series, &axis)).collect_vec();
        let has_several_sources = !self.series.iter().map(|series| &series.source).all_equal();
        let name = [has_several_sources.then_some(&reference.source), Some(&reference.engine)];
        (!charts.is_empty()).then(|| Panel {
            name: name.into_iter().flatten().filter(|part| !part.is_empty()).join(", "),
            ends: ends(reference, series.iter().copied().find(|series| series.name == "step")),
            charts,
            marks: self.marks(&reference.source, &axis),
        })
    }

    fn marks(&self, source: &str, axis: &Axis<'_>) -> Vec<Mark<'_>> {
        let mut marks: Vec<Mark<'_>> = Vec::new();
        for (index, diagnosis) in self.diagnoses.iter().enumerate().filter(|(_, one)| one.role != Role::Earlier) {
            let Some(evidence) = diagnosis.evidence.first() else { continue };
            let unrotated = self.places_in_logs.0.get(index).and_then(Option::as_ref);
            let (log, line) = unrotated.map_or((&evidence.source, evidence.line), |(log, line)| (log, *line));
            // A job's failure is often on standard error, and its steps on standard output.
            let ended_it = diagnosis.role == Role::Root && self.outcome == Outcome::Failed;
            let place = if log == source { axis.place(line) } else { ended_it.then_some(1.0) };
            let is_free = |place: &f64| marks.iter().all(|mark| (mark.place - place).abs() >= LEAST_MARK_DISTANCE);
            if let Some(place) = place.filter(is_free).filter(|_| marks.len() < MOST_MARKS) {
                marks.push(Mark { place, role: diagnosis.role, title: &diagnosis.title, line: evidence.line });
            }
        }
        marks.sort_by(|one, other| one.place.total_cmp(&other.place));
        marks
    }
}

fn chart<'a>(series: &'a Series, axis: &Axis<'_>) -> Option<Chart<'a>> {
    let name = series.name.as_str();
    // These only ever rise.
    let is_counter = ["step", "last_step", "epoch", "requests"].contains(&name)
        || ["_total", "_sum", "_count"].iter().any(|ending| name.ends_with(ending));
    let known = LABELS.iter().find(|(known, ..)| *known == name).map(|&(_, label, scale)| (label, scale));
    let (label, scale) = known.unwrap_or((name, Scale::Course));
    let lowest = series.points.iter().map(|point| point.min).reduce(f64::min)?;
    let highest = series.points.iter().map(|point| point.max).reduce(f64::max)?;
    let is_unused = highest <= 0.0 && (scale == Scale::Rare || name == "prefix_cache_hit_percent");
    if is_counter || is_unused || series.points.len() < LEAST_POINTS {
        return None;
    }
    let unit = if scale == Scale::Percent { "%" } else { "" };
    let value = |value: f64| figure(value) + unit;
    let (bottom, top, summary) = match scale {
        Scale::Course => {
            (lowest, highest, format!("max {}, last {}", value(highest), value(series.points.last()?.mean)))
        }
        Scale::Percent => (0.0, highest.max(100.0), format!("max {}", value(highest))),
        Scale::Count | Scale::Rare => (0.0, highest.max(1.0), format!("max {}", value(highest))),
    };
    let height = |value: f64| Some((value - bottom) / (top - bottom)).filter(|share| share.is_finite()).unwrap_or(0.5);
    let bar = |((start, end), point): ((f64, f64), &Point)| Bar {
        start,
        end,
        mean: height(point.mean).clamp(0.0, 1.0),
        max: height(point.max).clamp(0.0, 1.0),
        is_zero: point.max == 0.0 && scale != Scale::Course,
        about: match point.samples {
            ..=1 => format!("{}: {}", when(point), value(point.mean)),
            _ => format!("from {}: mean {}, max {}", when(point), value(point.mean), value(point.max)),
        },
    };
    let bars = axis.spans_of(series).into_iter().zip(&series.points).map(bar).collect();
    Some(Chart { label, scale: [bottom, top].map(value), summary, bars })
}

fn when(point: &Point) -> String {
    point.time.clone().unwrap_or_else(|| format!("line {}", point.line))
}

fn ends(reference: &Series, steps: Option<&Series>) -> [String; 2] {
    let end = |pick: fn(&[Point]) -> Option<&Point>| {
        let step = steps.and_then(|steps| pick(&steps.points)).map(|point| format!("step {}", figure(point.min)));
        let point = pick(&reference.points).filter(|point| point.time.is_some() || step.is_none());
        point.map(when).into_iter().chain(step).join(", ")
    };
    [end(<[Point]>::first), end(<[Point]>::last)]
}

/// About three significant digits: `2,100`, `99.6`, `0.0213`, `1.2e-7`.
fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 => return "0".to_owned(),
        100.0..1e12 => return thousands(value.round() as i64),
        size @ 0.001..100.0 => (2.0 - size.log10().floor()) as usize,
        _ => return format!("{value:.1e}"),
    };
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_has_about_three_digits() {
        let figures = [0.0, 10.0, 99.64, 99.99, 2100.4, -0.021_34, 1.2e-7, 3e30].map(figure).join(" ");
        assert_eq!(figures, "0 10 99.6 100 2,100 -0.0213 1.2e-7 3.0e30");
    }
}
