//! Holds a window's records as rows and columns of named values, however they were nested.

use std::borrow::Cow;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{logging::LoggerRecord, names};
use crate::logs::{input::line::sample, time};

/// Bounds the columns of data whose keys are all different.
const MOST_COLUMNS: usize = 2048;
const LONGEST_KEY: usize = 100;
pub const SAMPLED_VALUES: usize = 128;

pub struct RecordSet<'a> {
    /// Each column's path, as in `kubernetes.pod.name`. The first is the nameless top.
    pub names: Vec<String>,
    columns: FxHashMap<(usize, CompactString), usize>,
    pub records: Vec<FlatRecord<'a>>,
}

/// A row, an outermost JSON value, or an element of an array.
pub struct FlatRecord<'a> {
    pub unit: usize,
    pub offset: usize,
    /// The record whose array it is in, and whose fields hold for it too.
    pub parent: Option<usize>,
    pub fields: SmallVec<[Field<'a>; 1]>,
}

pub struct Field<'a> {
    pub column: usize,
    pub offset: usize,
    pub value: Cow<'a, str>,
    /// Set on the message of a program's own JSON logging.
    pub logged: Option<LoggerRecord>,
}

impl<'a> RecordSet<'a> {
    pub fn new() -> Self {
        Self { names: vec![String::new()], columns: FxHashMap::default(), records: Vec::new() }
    }

    pub fn column(&mut self, parent: usize, key: &str) -> Option<usize> {
        let key = (parent, CompactString::from(&key[..key.floor_char_boundary(LONGEST_KEY)]));
        if let Some(&column) = self.columns.get(&key) {
            return Some(column);
        }
        (self.names.len() < MOST_COLUMNS).then(|| {
            let outer = &self.names[parent];
            self.names.push(if outer.is_empty() { key.1.to_string() } else { format!("{outer}.{}", key.1) });
            self.columns.insert(key, self.names.len() - 1);
            self.names.len() - 1
        })
    }

    pub fn begin(&mut self, unit: usize, offset: usize, parent: Option<usize>) -> usize {
        self.records.push(FlatRecord { unit, offset, parent, fields: SmallVec::new() });
        self.records.len() - 1
    }

    pub fn add_flat(
        &mut self,
        unit: usize,
        fields: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Cow<'a, str>>)>,
    ) {
        let record = self.begin(unit, 0, None);
        for (offset, (key, value)) in fields.into_iter().enumerate() {
            let (column, value) = (self.column(0, key.as_ref()), value.into());
            let field = column.map(|column| Field { column, offset, value, logged: None });
            self.records[record].fields.extend(field);
        }
    }

    /// A record's own fields, then those of the records around it.
    pub fn fields_of<'s>(&'s self, record: &'s FlatRecord<'a>) -> impl Iterator<Item = &'s Field<'a>> + Clone {
        let records = std::iter::successors(Some(record), |record| Some(&self.records[record.parent?]));
        // The bound keeps the time linear where one huge record has many elements.
        records.flat_map(|record| &record.fields).take(512)
    }

    pub fn value<'s>(&'s self, record: &'s FlatRecord<'a>, column: usize) -> Option<&'s str> {
        self.fields_of(record).find(|field| field.column == column).map(|field| &*field.value)
    }
}

/// The values that one field has in a set of records.
pub struct Column<'s, 'a> {
    pub index: usize,
    pub name: &'s str,
    /// The name as [`names`] knows it.
    pub key: String,
    pub values: Vec<(&'s FlatRecord<'a>, &'s Field<'a>)>,
}

impl<'s, 'a> Column<'s, 'a> {
    pub fn all(set: &'s RecordSet<'a>) -> Vec<Self> {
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

    /// Whether this is the logger's level. It is beside the message, while a log store puts its own further out.
    pub fn is_level_of(&self, message: &Self) -> bool {
        let parent = |column: &Self| column.name.rsplit_once('.').map(|(parent, _)| parent);
        matches!(&*self.key, "level" | "levelname" | "severity")
            && matches!(&*message.key, "message" | "msg" | "event")
            && parent(self) == parent(message)
    }

    /// How consistently its times rise or fall. None if it is not the time of `message`'s values.
    pub fn steadiness(&self, set: &RecordSet<'a>, message: &Self) -> Option<usize> {
        self.values.iter().take(8).find_map(|(_, field)| time::whole(field.value.as_bytes()))?;
        let records = &message.values[..message.values.len().min(SAMPLED_VALUES)];
        let times = records.iter().filter_map(|(record, _)| time::whole(set.value(record, self.index)?.as_bytes()));
        let times: Vec<_> = times.map(|time| time.at).collect();
        let rises = times.array_windows().filter(|[a, b]| a < b).count();
        let falls = times.array_windows().filter(|[a, b]| a > b).count();
        // Numbers that only look like times, such as ids, are in no order.
        let is_number = self.values[0].1.value.bytes().all(|byte| byte.is_ascii_digit());
        let is_id = is_number && !names::is_time(&self.key) && 2 * rises.min(falls) > rises.abs_diff(falls);
        (2 * times.len() >= records.len().max(1) && !is_id).then_some(rises.abs_diff(falls))
    }
}
