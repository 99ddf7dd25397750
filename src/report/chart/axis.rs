//! The horizontal axis of one engine's charts: time where its samples have one, and otherwise their order.

use itertools::Itertools;

use crate::report::{Point, Series};

/// A single sample is drawn for at most this many usual intervals. After that, the chart has a gap.
const LONGEST_HOLD: f64 = 3.0;

/// Where each point of a reference series starts and ends, from 0 to 1.
pub struct Axis<'a> {
    points: &'a [Point],
    spans: Vec<(f64, f64)>,
}

impl<'a> Axis<'a> {
    /// None for fewer than two points.
    pub fn of(reference: &'a Series) -> Option<Self> {
        let points = &reference.points[..];
        let times: Option<Vec<f64>> = points.iter().map(|point| Some(point.seconds? as f64)).collect();
        let counted = || {
            let before =
                |sum: &mut f64, point: &Point| Some(std::mem::replace(sum, *sum + point.samples.max(1) as f64));
            points.iter().scan(0.0, before).collect()
        };
        let starts = times.filter(|times| times.is_sorted() && times.first() < times.last()).unwrap_or_else(counted);
        let intervals = starts.iter().tuple_windows().zip(points);
        let intervals = intervals.map(|((start, next), point)| (next - start) / point.samples.max(1) as f64);
        let intervals = intervals.filter(|&interval| interval > 0.0).sorted_by(f64::total_cmp).collect_vec();
        let usual = *intervals.get(intervals.len().saturating_sub(1) / 2)?;
        let (first, length) = (starts[0], starts[starts.len() - 1] + usual - starts[0]);
        let span = |(index, (&start, point)): (usize, (&f64, &Point))| {
            let end = match starts.get(index + 1) {
                Some(&next) if point.samples > 1 || next - start <= LONGEST_HOLD * usual => next,
                _ => start + usual,
            };
            ((start - first) / length, (end - first) / length)
        };
        Some(Self { points, spans: starts.iter().zip(points).enumerate().map(span).collect() })
    }

    /// The span of each point of `series`.
    pub fn spans_of(&self, series: &Series) -> Vec<(f64, f64)> {
        if series.points.iter().map(|point| point.line).eq(self.points.iter().map(|point| point.line)) {
            return self.spans.clone();
        }
        series.points.iter().map(|point| self.spans[self.reached(point.line).saturating_sub(1)]).collect()
    }

    /// Where a line of the log is: None before the first sample, and 1 after the last.
    pub fn place(&self, line: u64) -> Option<f64> {
        let index = self.reached(line).checked_sub(1)?;
        let (own, (start, end)) = (self.points[index].line, self.spans[index]);
        Some(match self.points.get(index + 1) {
            _ if line == own => start,
            Some(next) => start + (end - start) * own.abs_diff(line) as f64 / own.abs_diff(next.line).max(1) as f64,
            None => 1.0,
        })
    }

    /// How many points had begun by this line. An export may list the newest line first.
    fn reached(&self, line: u64) -> usize {
        let is_reversed = self.points[0].line > self.points[self.points.len() - 1].line;
        self.points.partition_point(|point| if is_reversed { point.line >= line } else { point.line <= line })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(lines_and_seconds: &[(u64, i64)]) -> Series {
        let point =
            |&(line, seconds): &(u64, i64)| Point { line, seconds: Some(seconds), samples: 1, ..Point::default() };
        Series { points: lines_and_seconds.iter().map(point).collect(), ..Series::default() }
    }

    #[test]
    fn a_silence_is_a_gap() {
        let series = series(&[(1, 0), (2, 10), (3, 80), (4, 90)]);
        assert_eq!(Axis::of(&series).unwrap().spans, [(0.0, 0.1), (0.1, 0.2), (0.8, 0.9), (0.9, 1.0)]);
    }

    #[test]
    fn a_clock_that_goes_back_gives_way_to_the_order_of_samples() {
        let series = series(&[(1, 0), (2, 900), (3, 5), (4, 6)]);
        assert_eq!(Axis::of(&series).unwrap().spans, [(0.0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1.0)]);
    }

    #[test]
    fn a_line_is_placed_between_samples_in_either_order() {
        let (forwards, backwards) = (series(&[(10, 0), (20, 10)]), series(&[(20, 0), (10, 10)]));
        let places = |series, lines: [u64; 4]| lines.map(|line| Axis::of(series).unwrap().place(line));
        assert_eq!(places(&forwards, [9, 15, 20, 21]), [None, Some(0.25), Some(0.5), Some(1.0)]);
        assert_eq!(places(&backwards, [21, 15, 10, 9]), [None, Some(0.25), Some(0.5), Some(1.0)]);
    }
}
