//! Infers which fields of some records identify their source, such as a pod or a replica.

use super::names::{self, SourceField};
use super::set::{Column, FlatRecord, RecordSet};
use crate::logs::input::field;
use crate::logs::time;

const RECORDS_TRIED: usize = 2000;

/// Corrections to what the fields' names suggest. They are kept by name, so that they hold for later windows.
#[derive(Default)]
pub struct SourceOverrides {
    /// These identify sources, although their names do not suggest it.
    added: Vec<String>,
    /// These do not, although their names suggest it.
    barred: Vec<String>,
}

pub struct Sources {
    /// By column.
    named: Vec<Option<SourceField>>,
    added: Vec<usize>,
}

impl SourceOverrides {
    pub fn infer<'a>(set: &RecordSet<'a>, columns: &[Column<'_, 'a>], message: &Column<'_, 'a>) -> Self {
        let records = &message.values[..message.values.len().min(RECORDS_TRIED)];
        let (mut exceptions, mut informative) = (Self::default(), Vec::new());
        for column in columns.iter().filter(|column| column.index != message.index && !column.values.is_empty()) {
            let source = names::source(&column.key);
            let is_likely = source.is_some() || names_replicas(column);
            let is_name = |value: &[u8]| field::is_name(value) && (is_likely || is_like_pod(value));
            let has_names = column.sample().all(|value| value.is_empty() || is_name(value.as_bytes()));
            let value = |record| set.value(record, column.index).unwrap_or("").as_bytes();
            let lines =
                || records.iter().map(|(record, text)| (value(record), text.value.as_bytes())).collect::<Vec<_>>();
            if has_names && field::identifies_sources(&lines(), is_likely) {
                informative.extend(records.iter().all(|(record, _)| !value(record).is_empty()).then_some(column.name));
            } else if matches!(source, Some(SourceField::Other(_))) && column.key != "syslogidentifier" {
                exceptions.barred.push(column.name.to_owned());
            }
        }
        let count = |exceptions: &Self| {
            let sources = exceptions.sources(columns, &[message.index]);
            let names: Vec<_> = records.iter().map(|(record, _)| sources.name(set, record)).collect();
            field::distinct(names.iter().map(String::as_bytes))
        };
        let mut most = count(&exceptions);
        for name in informative.into_iter().take(16) {
            exceptions.added.push(name.to_owned());
            match count(&exceptions) {
                more if more > most => most = more,
                _ => _ = exceptions.added.pop(),
            }
        }
        exceptions
    }

    pub fn sources(&self, columns: &[Column<'_, '_>], messages: &[usize]) -> Sources {
        let is_in = |names: &[String], column: &Column<'_, '_>| names.iter().any(|name| name == column.name);
        let is_usable = |column: &Column<'_, '_>| !is_in(&self.barred, column) && !messages.contains(&column.index);
        Sources {
            named: columns.iter().map(|column| names::source(&column.key).filter(|_| is_usable(column))).collect(),
            added: columns.iter().filter(|column| is_in(&self.added, column)).map(|column| column.index).collect(),
        }
    }
}

impl Sources {
    pub fn name<'a>(&self, set: &RecordSet<'a>, record: &FlatRecord<'a>) -> String {
        let labels = set.fields_of(record).filter_map(|field| Some((self.named[field.column]?, &*field.value)));
        let mut name = names::name_of(labels);
        for more in self.added.iter().filter_map(|&column| set.value(record, column)) {
            name.extend([if name.is_empty() { "" } else { "/" }, more]);
        }
        name
    }
}

/// Whether a column has a few values that differ only after their last hyphen, as `llm-a` and `llm-b` do, and is not
/// about requests, threads or the like.
fn names_replicas(column: &Column<'_, '_>) -> bool {
    const INNER: &[&str] = &["req", "trace", "span", "thread", "session", "user", "model", "logger", "event", "type"];
    let mut stems = column.sample().map(|value| value.rsplit_once('-').map(|(stem, _)| stem));
    let Some(Some(first)) = stems.next() else { return false };
    first.starts_with(|c: char| c.is_ascii_lowercase())
        && stems.all(|stem| stem == Some(first))
        && (2..=8).contains(&field::distinct(column.sample().map(str::as_bytes)))
        && !column.key.ends_with("id")
        && !INNER.iter().any(|word| column.key.contains(word))
}

fn is_like_pod(value: &[u8]) -> bool {
    field::is_identifier(value) && value.iter().any(|byte| b"-/_".contains(byte)) && time::whole(value).is_none()
}
