//! Lets a rule read the lines around its error, and remembers them so that they can be quoted.

use itertools::Itertools;
use minijinja::Value;

use super::{Scope, Subject};
use crate::{
    engine::observe::{ErrorGroup, Ordinal},
    logs::parse::Line,
    rules::script::{first_group, typed},
};

/// How many lines `nearby` looks above and below an error, unless the rule says.
const REACH: u64 = 40;
/// Of lines further away than this, only errors and rules' matches are read, since those are parsed already.
const FURTHEST_PLAIN_LINE: u64 = 200;

/// A line, and the text that a rule took from it.
#[derive(Clone, Debug)]
pub struct Reading {
    pub line: Line,
    pub text: String,
}

fn lines_of(group: &ErrorGroup) -> impl Iterator<Item = &Line> {
    group.members.iter().flat_map(|member| &member.lines)
}

/// The first and last line of its first occurrence.
fn extent(group: &ErrorGroup) -> (Ordinal, Ordinal) {
    let numbers = lines_of(group).map(|line| line.number).chain(group.frames().map(|frame| frame.log_line));
    let length = numbers.minmax().into_option().map_or(0, |(first, last)| last - first);
    (group.first, group.first + length + u64::from(group.has_header && group.frames().next().is_some()))
}

impl Scope {
    /// The other lines within `reach` of the error, nearest first.
    fn neighbours(&self, subject: &Subject, reach: u64) -> Vec<Line> {
        let Some(run) = &self.context.run else { return Vec::new() };
        let (first, last) = extent(&subject.error_group);
        let distance = |order: Ordinal| first.lines_since(order).max(order.lines_since(last));
        let others = run.error_groups.iter().filter(|other| other.first != first && distance(other.first) <= reach);
        let of_errors = others.flat_map(|other| lines_of(other).map(|line| (other.first, line.clone())));
        let plain_reach = reach.min(FURTHEST_PLAIN_LINE);
        let range = Ordinal(first.0.saturating_sub(plain_reach)).max(run.start)..=(last + plain_reach).min(run.end);
        let plain = run.text.lines(range).filter(|(order, _)| distance(*order) > 0);
        of_errors.chain(plain).sorted_by_key(|(order, _)| distance(*order)).map(|(_, line)| line).collect()
    }

    /// The line that was written next, which in a newest-first export has a lower number.
    pub(super) fn line_after(&self, subject: &Subject) -> Option<Line> {
        let next = extent(&subject.error_group).1 + 1;
        self.context.run.as_ref()?.text.lines(next..=next).map(|(_, line)| line).next()
    }

    /// The first group of `pattern` in the error's own lines, or else in the nearest line that matches.
    pub(super) fn nearby(&self, pattern: &str, reach: Option<&str>) -> Option<Value> {
        let subject = self.subject.as_ref()?;
        let reach = reach.map_or(Some(REACH), |lines| lines.parse().ok())?;
        let read = |line: &Line| Some(Reading { text: first_group(pattern, &line.text)?.into(), line: line.clone() });
        let own = lines_of(&subject.error_group).find_map(read);
        let reading = own.or_else(|| self.neighbours(subject, reach).iter().find_map(read))?;
        let value = typed("", &reading.text);
        self.note_reading(reading);
        Some(value)
    }

    pub(super) fn note_reading(&self, reading: Reading) {
        if let Ok(mut readings) = self.readings.lock() {
            readings.push(reading);
        }
    }

    /// The lines that were read and whose text `wording` repeats. Other rules' conditions read lines too.
    pub fn lines_behind(&self, wording: &str) -> Vec<Line> {
        let Ok(readings) = self.readings.lock() else { return Vec::new() };
        let used = readings.iter().filter(|reading| wording.contains(reading.text.trim().trim_end_matches('.')));
        used.map(|reading| reading.line.clone()).collect()
    }
}
