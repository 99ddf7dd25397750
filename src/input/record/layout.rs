//! Which fields of some records hold the log's lines, their time and their source.

use std::cmp::Reverse;

use super::column::Column;
use super::message::{self, Setting};
use super::names;
use super::set::{Field, Record, Set};
use super::sources::{Exceptions, Sources};
use crate::input::field::{self, Severity};
use crate::input::line::{Content, Part};
use crate::input::notes::Notes;
use crate::input::time;

/// What earlier windows showed, by the fields' names, so that one log is read alike throughout.
#[derive(Default)]
pub struct Memory {
    message: Option<String>,
    time: Option<String>,
    sources: Option<Exceptions>,
    relays: bool,
}

pub struct Layout {
    /// The likeliest first.
    messages: Vec<usize>,
    time: Option<usize>,
    level: Option<usize>,
    sources: Sources,
    /// The columns that may mark a record as part of a line, and the value that does.
    partial_marks: Vec<(usize, &'static str)>,
    /// Each record is one write, so one without a newline is part of a line.
    keeps_newlines: bool,
    /// The messages are lines of another log, with their own levels.
    relays: bool,
}

impl Layout {
    /// None if the records hold no log.
    pub fn infer(set: &Set<'_>, memory: &mut Memory, setting: Setting, notes: &mut Notes) -> Option<Self> {
        let columns = Column::all(set);
        let ranked = message::rank(&columns, memory.message.as_deref());
        let (best, others) = ranked.split_first()?;
        let message = best.column;
        let times = columns.iter().filter(|column| column.index != message.index).filter_map(|column| {
            let (is_known, key) = (memory.time.as_deref() == Some(column.name), &column.key);
            Some((
                (is_known, !names::is_collection_time(key), column.steadiness(set, message)?, names::is_time(key)),
                column,
            ))
        });
        let time = times.min_by_key(|&(rank, _)| Reverse(rank)).map(|(_, column)| column);
        if !best.is_log(setting, time.is_some(), &columns) {
            return None;
        }
        if memory.message.replace(message.name.to_owned()).is_none() {
            best.note_rival(others, set, notes);
        }
        memory.time = time.map(|column| column.name.to_owned()).or(memory.time.take());
        memory.relays = memory.relays || best.relays();

        // A collector's level is that of the stream, so the lines have their own, or it is always the same.
        let is_error = |level: &str| field::severity(level.as_bytes()) == Some(Severity::Error);
        let is_collectors =
            |level: &Column<'_, '_>| memory.relays || level.values.len() > 2 && level.sample().all(is_error);
        let level = columns.iter().find(|column| column.is_level_of(message) && !is_collectors(column));
        let more = others.iter().filter(|other| other.adds_to(best)).map(|other| other.column.index);
        let messages: Vec<_> = std::iter::once(message.index).chain(more).take(16).collect();
        let exceptions = memory.sources.get_or_insert_with(|| Exceptions::infer(set, &columns, message));
        let partial_marks = columns.iter().filter_map(|column| Some((column.index, names::partial_mark(&column.key)?)));
        Some(Self {
            time: time.map(|column| column.index),
            level: level.map(|column| column.index),
            sources: exceptions.sources(&columns, &messages),
            partial_marks: partial_marks.collect(),
            keeps_newlines: keeps_newlines(set, message),
            relays: memory.relays,
            messages,
        })
    }

    /// What a record holds of the log, and the offset of its text.
    pub fn open<'a>(&self, set: &Set<'a>, record: &Record<'a>) -> Option<(usize, Content<'static>)> {
        let (first, mut text) = self.text(record)?;
        let level = self.level.filter(|_| first.logged.is_none()).and_then(|level| set.value(record, level));
        match level.and_then(|level| field::severity(level.as_bytes())) {
            Some(Severity::Error) => text.insert_str(0, "[ERROR] "),
            Some(Severity::Fatal) => text.insert_str(0, "[FATAL] "),
            _ => {}
        }
        let is_marked = self.partial_marks.iter().any(|&(column, mark)| set.value(record, column) == Some(mark));
        let part = (self.keeps_newlines || !self.partial_marks.is_empty()).then(|| Part {
            stderr: set.fields_of(record).any(|field| field.value == "stderr"),
            last: !is_marked && (!self.keeps_newlines || text.ends_with('\n')),
        });
        let time = self.time.and_then(|column| time::whole(set.value(record, column)?.as_bytes()));
        let container = self.sources.name(set, record).into();
        Some((first.offset, Content { text: text.into_bytes().into(), container, time, part }))
    }

    /// A record's message, with any traceback that it keeps in a field of its own.
    fn text<'s, 'a>(&self, record: &'s Record<'a>) -> Option<(&'s Field<'a>, String)> {
        let mut present =
            self.messages.iter().filter_map(|&column| record.fields.iter().find(|field| field.column == column));
        let Some(first) = present.clone().find(|field| !field.value.is_empty()) else {
            return present.next().map(|field| (field, String::new()));
        };
        let is_long = |field: &Field<'_>| field.value.trim_end().contains('\n');
        // A logger that relays another program's output gives it all one routine level.
        let is_relayed =
            |logged: &&String| self.relays && logged.starts_with("INFO ") && !logged.trim_end().contains('\n');
        if let Some(logged) = first.logged.as_ref().filter(|logged| !is_relayed(logged)) {
            return Some((first, logged.clone()));
        }
        let repeats = |a: &Field<'_>, b: &Field<'_>| a.value.contains(b.value.trim().lines().next().unwrap_or(""));
        let is_more = |other: &&Field<'_>| {
            (is_long(first) || is_long(other))
                && !other.value.starts_with('{')
                && !repeats(first, other)
                && !repeats(other, first)
        };
        let mut fields: Vec<_> = present.filter(is_more).chain([first]).collect();
        fields.sort_by_key(|field| field.offset);
        let mut text = String::new();
        for field in fields {
            text.extend([if text.is_empty() || text.ends_with('\n') { "" } else { "\n" }, &field.value]);
        }
        Some((first, text))
    }
}

fn keeps_newlines<'a>(set: &Set<'a>, message: &Column<'_, 'a>) -> bool {
    let (ended, all) = (message.sample().filter(|text| text.ends_with('\n')).count(), message.sample().count());
    let has_stream = set.fields_of(message.values[0].0).any(|field| matches!(&*field.value, "stdout" | "stderr"));
    10 * ended >= 9 * all || has_stream && 2 * ended >= all
}
