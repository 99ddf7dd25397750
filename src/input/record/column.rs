//! The values that one field has in a set of records.

use super::names;
use super::set::{Field, Record, Set};
use crate::input::line::sample;
use crate::input::time;

pub const SAMPLED_VALUES: usize = 128;

pub struct Column<'s, 'a> {
    pub index: usize,
    pub name: &'s str,
    /// The name as [`names`] knows it.
    pub key: String,
    pub values: Vec<(&'s Record<'a>, &'s Field<'a>)>,
}

impl<'s, 'a> Column<'s, 'a> {
    pub fn all(set: &'s Set<'a>) -> Vec<Self> {
        let column =
            |(index, name): (usize, &'s String)| Self { index, name, key: names::key(name), values: Vec::new() };
        let mut columns: Vec<_> = set.names.iter().enumerate().map(column).collect();
        for record in &set.records {
            record.fields.iter().for_each(|field| columns[field.column].values.push((record, field)));
        }
        columns
    }

    pub fn sample(&self) -> impl Iterator<Item = &'s str> + Clone {
        sample(&self.values, SAMPLED_VALUES).map(|(_, field)| &*field.value)
    }

    /// A program's logger puts the level beside the message, and a store puts its own further out.
    pub fn is_level_of(&self, message: &Self) -> bool {
        let parent = |column: &Self| column.name.rsplit_once('.').map(|(parent, _)| parent);
        matches!(&*self.key, "level" | "levelname" | "severity")
            && matches!(&*message.key, "message" | "msg" | "event")
            && parent(self) == parent(message)
    }

    /// How steadily it runs one way, if it holds the time of each of `message`'s values.
    pub fn steadiness(&self, set: &Set<'a>, message: &Self) -> Option<usize> {
        self.values.iter().take(8).find_map(|(_, field)| time::whole(field.value.as_bytes()))?;
        let records = &message.values[..message.values.len().min(SAMPLED_VALUES)];
        let times = records.iter().filter_map(|(record, _)| time::whole(set.value(record, self.index)?.as_bytes()));
        let times: Vec<_> = times.map(|time| time.at).collect();
        let rises = times.array_windows().filter(|[a, b]| a < b).count();
        let falls = times.array_windows().filter(|[a, b]| a > b).count();
        // Numbers that only look like times, such as ids, run no way at all.
        let is_number = self.values[0].1.value.bytes().all(|byte| byte.is_ascii_digit());
        let is_id = is_number && !names::is_time(&self.key) && 2 * rises.min(falls) > rises.abs_diff(falls);
        (2 * times.len() >= records.len().max(1) && !is_id).then_some(rises.abs_diff(falls))
    }
}
