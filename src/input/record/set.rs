//! The records of a window as rows of named values, however they were nested.

use std::borrow::Cow;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Data whose keys are all different has no columns to speak of.
const MOST_COLUMNS: usize = 2048;
const LONGEST_KEY: usize = 100;

pub struct Set<'a> {
    /// Each column's path, as in `kubernetes.pod.name`. The first is the nameless top.
    pub names: Vec<String>,
    columns: FxHashMap<(usize, CompactString), usize>,
    pub records: Vec<Record<'a>>,
}

/// A row, an outermost JSON value, or an element of an array.
pub struct Record<'a> {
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
    /// For the message of a program's own [JSON logging](super::logging), the plain lines that it stands for.
    pub logged: Option<String>,
}

impl<'a> Set<'a> {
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
        self.records.push(Record { unit, offset, parent, fields: SmallVec::new() });
        self.records.len() - 1
    }

    pub fn add_flat<'k>(&mut self, unit: usize, fields: impl Iterator<Item = (&'k str, Cow<'a, str>)>) {
        let record = self.begin(unit, 0, None);
        for (offset, (key, value)) in fields.enumerate() {
            let field = self.column(0, key).map(|column| Field { column, offset, value, logged: None });
            self.records[record].fields.extend(field);
        }
    }

    /// A record's own fields, then those of the records around it.
    pub fn fields_of<'s>(&'s self, record: &'s Record<'a>) -> impl Iterator<Item = &'s Field<'a>> + Clone {
        let records = std::iter::successors(Some(record), |record| Some(&self.records[record.parent?]));
        // The bound keeps the time linear where one huge record has many elements.
        records.flat_map(|record| &record.fields).take(512)
    }

    pub fn value<'s>(&'s self, record: &'s Record<'a>, column: usize) -> Option<&'s str> {
        self.fields_of(record).find(|field| field.column == column).map(|field| &*field.value)
    }
}
