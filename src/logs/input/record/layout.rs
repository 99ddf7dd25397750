//! Decides which fields of some records hold the log's lines, their time and their source.

use std::cmp::Reverse;

use super::logging::LoggerRecord;
use super::message::{self, Placement};
use super::names;
use super::set::{Column, Field, FlatRecord, RecordSet};
use super::sources::{SourceOverrides, Sources};
use crate::logs::input::Notes;
use crate::logs::input::field;
use crate::logs::input::line::{Fragment, Payload};
use crate::logs::parse::{Level, OwnedPrefix, RecordFields};
use crate::logs::time;

/// What earlier windows showed, by the fields' names, so that one log is read alike throughout.
#[derive(Default)]
pub struct KnownLayout {
    message: Option<String>,
    time: Option<String>,
    sources: Option<SourceOverrides>,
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
    pub fn infer(set: &RecordSet<'_>, memory: &mut KnownLayout, setting: Placement, notes: &mut Notes) -> Option<Self> {
        let columns = Column::all(set);
        let ranked = message::rank(&columns, memory.message.as_deref());
        let (best, others) = ranked.split_first()?;
        let message = best.column;
        let times = columns.iter().filter(|column| column.index != message.index).filter_map(|column| {
            let (is_known, key) = (memory.time.as_deref() == Some(column.name), &column.key);
            let steadiness = column.steadiness(set, message)?;
            Some(((is_known, !names::is_collection_time(key), steadiness, names::is_time(key)), column))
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

        // A collector sets the level by stream. That shows when the lines have their own levels, or all are errors.
        let is_error = |level: &str| field::level(level.as_bytes()) == Some(Level::Error);
        let is_collectors =
            |level: &Column<'_, '_>| memory.relays || level.values.len() > 2 && level.sample().all(is_error);
        let level = columns.iter().find(|column| column.is_level_of(message) && !is_collectors(column));
        let more = others.iter().filter(|other| other.adds_to(best)).map(|other| other.column.index);
        let messages: Vec<_> = std::iter::once(message.index).chain(more).take(16).collect();
        let exceptions = memory.sources.get_or_insert_with(|| SourceOverrides::infer(set, &columns, message));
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

    /// The offset of a record's text, and the text with its metadata.
    pub fn open<'a>(&self, set: &RecordSet<'a>, record: &FlatRecord<'a>) -> Option<(usize, Payload<'static>)> {
        let (first, text) = self.text(record)?;
        let fields = if let Some(logged) = &first.logged {
            logged.fields.clone().filter(|_| !self.is_relayed(logged))
        } else {
            let level = self.level.and_then(|column| field::level(set.value(record, column)?.as_bytes()));
            let prefix = OwnedPrefix { level, ..OwnedPrefix::default() };
            (level >= Some(Level::Error)).then(|| RecordFields { prefix, is_for_first_line: true }.into())
        };
        let is_marked = self.partial_marks.iter().any(|&(column, mark)| set.value(record, column) == Some(mark));
        let part = (self.keeps_newlines || !self.partial_marks.is_empty()).then(|| Fragment {
            stderr: set.fields_of(record).any(|field| field.value == "stderr"),
            last: !is_marked && (!self.keeps_newlines || text.ends_with('\n')),
        });
        let time = self.time.and_then(|column| time::whole(set.value(record, column)?.as_bytes()));
        let container = self.sources.name(set, record).into();
        Some((first.offset, Payload { text: text.into_bytes().into(), container, time, part, fields }))
    }

    /// A logger that relays another program's output logs each line of it at INFO, which means nothing.
    fn is_relayed(&self, logged: &LoggerRecord) -> bool {
        let prefix = logged.fields.as_ref().map(|fields| &fields.prefix);
        let is_info = prefix.is_some_and(|prefix| prefix.level == Some(Level::Info) && prefix.process.is_none());
        self.relays && is_info && !logged.text.trim_end().contains('\n')
    }

    /// A record's message, with any traceback that it keeps in a field of its own.
    fn text<'s, 'a>(&self, record: &'s FlatRecord<'a>) -> Option<(&'s Field<'a>, String)> {
        let mut present =
            self.messages.iter().filter_map(|&column| record.fields.iter().find(|field| field.column == column));
        let Some(first) = present.clone().find(|field| !field.value.is_empty()) else {
            return present.next().map(|field| (field, String::new()));
        };
        let is_long = |field: &Field<'_>| field.value.trim_end().contains('\n');
        if let Some(logged) = first.logged.as_ref().filter(|logged| !self.is_relayed(logged)) {
            return Some((first, logged.text.clone()));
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

fn keeps_newlines<'a>(set: &RecordSet<'a>, message: &Column<'_, 'a>) -> bool {
    let (ended, all) = (message.sample().filter(|text| text.ends_with('\n')).count(), message.sample().count());
    let has_stream = set.fields_of(message.values[0].0).any(|field| matches!(&*field.value, "stdout" | "stderr"));
    10 * ended >= 9 * all || has_stream && 2 * ended >= all
}
