//! Infers which fields of some records hold the log's lines, their time and their source.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::names::{self, Source};
use super::set::{Field, Record, Set};
use crate::input::field::{self, Severity};
use crate::input::line::{Content, Part, sample, split_lines};
use crate::input::notes::Notes;
use crate::input::start::{self, Start};
use crate::input::time;

const SAMPLED_VALUES: usize = 128;
const SAMPLED_LINES: usize = 400;

/// What earlier windows showed, by the fields' names, so that one log is read alike throughout.
#[derive(Default)]
pub struct Memory {
    message: Option<String>,
    time: Option<String>,
    /// Fields that tell sources apart though their names do not say so, and the reverse.
    sources: Option<(Vec<String>, Vec<String>)>,
    has_own_levels: bool,
    keeps_newlines: Option<bool>,
}

/// Where records stand, which decides how much it takes to see a log in them.
#[derive(Clone, Copy)]
pub enum Setting {
    /// They are the input.
    Alone,
    /// They are the input, in a form in which programs also write their own logs and settings.
    Readable,
    /// They are among the lines of a log, which may just have printed them.
    InLog,
}

pub struct Layout {
    /// The likeliest first.
    messages: Vec<usize>,
    time: Option<usize>,
    level: Option<usize>,
    /// By column.
    sources: Vec<Option<Source>>,
    unnamed_sources: Vec<usize>,
    /// The columns that may mark a record as part of a line, and the value that does.
    partial_marks: Vec<(usize, &'static str)>,
    /// Each record is one write, so one without a newline is part of a line.
    keeps_newlines: bool,
}

struct Column<'s, 'a> {
    index: usize,
    name: &'s str,
    key: String,
    values: Vec<(&'s Record<'a>, &'s Field<'a>)>,
}

/// How much a column's values are like a log's lines.
#[derive(Clone, Copy, Default)]
struct Likeness {
    /// Lines in which a program's line is seen to start, and those of them that are whole values.
    starts: usize,
    single_starts: usize,
    /// Different values of several words.
    sentences: usize,
    name_rank: usize,
    is_logged: bool,
}

impl Likeness {
    fn of(column: &Column<'_, '_>) -> Self {
        let fields = sample(&column.values, SAMPLED_VALUES).map(|(_, field)| *field);
        let texts = fields.clone().map(|field| field.value.as_bytes()).filter(|text| text.contains(&b' '));
        let texts: Vec<_> = texts.filter(|text| time::whole(text).is_none()).collect();
        let starts = |line: &&[u8]| start::find(line).is_some_and(|(at, start)| start != Start::Exception || at == 0);
        let (single, several): (Vec<&[u8]>, Vec<&[u8]>) =
            texts.iter().partition(|text| !text.trim_ascii_end().contains(&b'\n'));
        let single_starts = single.into_iter().filter(starts).count();
        let is_sentence = |text: &&[u8]| {
            text.split(|&byte| byte == b' ').filter(|word| word.iter().any(u8::is_ascii_alphabetic)).nth(1).is_some()
        };
        Self {
            starts: single_starts
                + several.into_iter().flat_map(split_lines).take(SAMPLED_LINES).filter(starts).count(),
            single_starts,
            sentences: field::distinct(texts.into_iter().filter(is_sentence)),
            name_rank: if fields.clone().any(|field| field.value.contains(char::is_alphabetic)) {
                names::message_rank(&column.key)
            } else {
                0
            },
            is_logged: fields.clone().any(|field| field.is_logged),
        }
    }

    fn score(self) -> usize {
        4 * self.starts + self.sentences * (1 + self.name_rank) + 2 * self.name_rank
    }
}

impl Layout {
    pub fn infer(set: &Set<'_>, memory: &mut Memory, setting: Setting, notes: &mut Notes) -> Option<Self> {
        let columns = columns(set);
        let candidates = columns.iter().filter(|column| !names::is_conversation(column.name, &column.key));
        let mut ranked: Vec<_> = candidates.map(|column| (column, Likeness::of(column))).collect();
        let is_known =
            |column: &Column<'_, '_>| memory.message.as_deref() == Some(column.name) && !column.values.is_empty();
        ranked.retain(|(column, likeness)| likeness.score() > 0 || likeness.is_logged || is_known(column));
        ranked.sort_by_key(|(column, likeness)| Reverse((is_known(column), likeness.is_logged, likeness.score())));
        let &(message, likeness) = ranked.first()?;
        let time = time_column(set, &columns, message, memory.time.as_deref());
        let level = columns.iter().find(|column| is_level_of(column, message));

        let is_named = likeness.name_rank == 2;
        // Answers and events have a `message` too.
        let is_telling = is_named && (!matches!(&*message.key, "message" | "msg") || level.is_some());
        let has_stream = columns.iter().any(|column| matches!(&*column.key, "stream" | "streamname"));
        let is_log = match setting {
            _ if is_known(message) || likeness.is_logged => true,
            Setting::Alone => {
                let has_lines = message.values.iter().any(|(_, field)| field.value.trim_end().contains('\n'));
                let (is_list, is_bare) = (message.values.len() > 1, message.name.is_empty());
                likeness.starts > 0
                    || is_telling
                    || time.is_some() && likeness.sentences + likeness.name_rank > 0
                    || has_stream && likeness.name_rank > 0
                    || has_lines && (likeness.name_rank > 0 || is_bare)
                    || is_list && (is_named || is_bare && likeness.sentences > 0)
            }
            Setting::Readable => is_named && likeness.starts > 0 || is_telling && time.is_some(),
            Setting::InLog => time.is_some() && (is_telling || likeness.single_starts > 2) || is_named && has_stream,
        };
        if !is_log {
            return None;
        }
        if memory.message.is_none() {
            note_rival(set, &ranked, notes);
        }
        memory.message = Some(message.name.to_owned());
        memory.time = time.map(|column| column.name.to_owned()).or(memory.time.take());

        // A collector's level is that of the stream. Where the lines have their own, it is left out.
        memory.has_own_levels |= likeness.single_starts > 0
            && message
                .values
                .iter()
                .any(|(_, field)| start::of(field.value.as_bytes()).is_some_and(|start| start != Start::Exception));
        let is_error = |(_, field): &(_, &Field<'_>)| field::severity(field.value.as_bytes()) == Some(Severity::Error);
        let level = level
            .filter(|level| !memory.has_own_levels && (level.values.len() < 3 || !level.values.iter().all(is_error)));
        let depth = |column: &Column<'_, '_>| column.values.first().map(|(record, _)| record.parent.is_some());
        let others = ranked[1..].iter().filter(|(column, likeness)| {
            likeness.starts > 0 || likeness.name_rank == 2 && depth(column) == depth(message)
        });
        let messages: Vec<_> = std::iter::once(message.index).chain(others.map(|(column, _)| column.index)).collect();
        let (unnamed, barred) = memory.sources.get_or_insert_with(|| sources(set, &columns, message));
        let is_in = |names: &[String], column: &Column<'_, '_>| names.iter().any(|name| name == column.name);
        let partial_marks = columns.iter().filter_map(|column| match &*column.key {
            "p" | "logtag" => Some((column.index, "P")),
            "containerpartialmessage" => Some((column.index, "true")),
            "partiallast" => Some((column.index, "false")),
            _ => None,
        });
        Some(Self {
            time: time.map(|column| column.index),
            level: level.map(|column| column.index),
            sources: columns
                .iter()
                .map(|column| {
                    names::source(&column.key).filter(|_| !is_in(barred, column) && !messages.contains(&column.index))
                })
                .collect(),
            unnamed_sources: columns
                .iter()
                .filter(|column| is_in(unnamed, column))
                .map(|column| column.index)
                .collect(),
            partial_marks: partial_marks.collect(),
            keeps_newlines: *memory.keeps_newlines.get_or_insert_with(|| keeps_newlines(set, message)),
            messages,
        })
    }

    /// Each record that has some of the log, the offset of its text, and what it holds.
    pub fn contents<'s, 'a>(
        &'s self,
        set: &'s Set<'a>,
    ) -> impl Iterator<Item = (&'s Record<'a>, usize, Content<'static>)> {
        set.records.iter().filter_map(move |record| {
            let (first, mut text) = self.text(record)?;
            let fields = set.fields_of(record);
            let level = self.level.filter(|_| !first.is_logged).and_then(|level| set.value(record, level));
            match level.and_then(|level| field::severity(level.as_bytes())) {
                Some(Severity::Error) => text.insert_str(0, "[ERROR] "),
                Some(Severity::Fatal) => text.insert_str(0, "[FATAL] "),
                _ => {}
            }
            let mut container =
                names::name_of(fields.clone().filter_map(|field| Some((self.sources[field.column]?, &*field.value))));
            for name in self.unnamed_sources.iter().filter_map(|&column| set.value(record, column)) {
                container.extend([if container.is_empty() { "" } else { "/" }, name]);
            }
            let is_marked = self.partial_marks.iter().any(|&(column, mark)| set.value(record, column) == Some(mark));
            let part = (self.keeps_newlines || !self.partial_marks.is_empty()).then(|| Part {
                stderr: fields.clone().any(|field| field.value == "stderr"),
                last: !is_marked && (!self.keeps_newlines || text.ends_with('\n')),
            });
            let time = self.time.and_then(|column| time::whole(set.value(record, column)?.as_bytes()));
            Some((
                record,
                first.offset,
                Content { text: Cow::Owned(text.into_bytes()), container: container.into(), time, part },
            ))
        })
    }

    /// A record's message, with any traceback that it keeps in a field of its own.
    fn text<'s, 'a>(&self, record: &'s Record<'a>) -> Option<(&'s Field<'a>, String)> {
        let mut present =
            self.messages.iter().filter_map(|&column| record.fields.iter().find(|field| field.column == column));
        let Some(first) = present.clone().find(|field| !field.value.is_empty()) else {
            return present.next().map(|field| (field, String::new()));
        };
        let is_long = |field: &Field<'_>| field.value.trim_end().contains('\n');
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

fn columns<'s, 'a>(set: &'s Set<'a>) -> Vec<Column<'s, 'a>> {
    let column = |(index, name): (usize, &'s String)| Column { index, name, key: names::key(name), values: Vec::new() };
    let mut columns: Vec<_> = set.names.iter().enumerate().map(column).collect();
    for record in &set.records {
        record.fields.iter().for_each(|field| columns[field.column].values.push((record, field)));
    }
    columns
}

/// A program's logger puts the level beside the message, and a store puts its own further out.
fn is_level_of(column: &Column<'_, '_>, message: &Column<'_, '_>) -> bool {
    let parent = |column: &Column<'_, '_>| column.name.rsplit_once('.').map_or(0, |(parent, _)| parent.len());
    matches!(&*column.key, "level" | "levelname" | "severity")
        && matches!(&*message.key, "message" | "msg" | "event")
        && parent(column) == parent(message)
}

/// Of the fields that hold times, the one that most steadily runs one way.
fn time_column<'c, 's, 'a>(
    set: &Set<'a>,
    columns: &'c [Column<'s, 'a>],
    message: &Column<'s, 'a>,
    known: Option<&str>,
) -> Option<&'c Column<'s, 'a>> {
    let records = &message.values[..message.values.len().min(SAMPLED_VALUES)];
    let scored = columns.iter().filter(|column| column.index != message.index).filter_map(|column| {
        column.values.iter().take(8).find_map(|(_, field)| time::whole(field.value.as_bytes()))?;
        let times: Vec<_> =
            records.iter().filter_map(|(record, _)| time::whole(set.value(record, column.index)?.as_bytes())).collect();
        let drift: i64 = times.windows(2).map(|pair| pair[0].at.cmp(&pair[1].at) as i64).sum();
        let turns = times.windows(2).filter(|pair| pair[0].at != pair[1].at).count() as u64 - drift.unsigned_abs();
        // Numbers that only look like times, such as ids, run no way at all.
        let is_named = ["time", "date", "ts", "at"].iter().any(|word| column.key.contains(word));
        let is_number = column.values[0].1.value.bytes().all(|byte| byte.is_ascii_digit());
        let is_time =
            2 * times.len() >= records.len().max(1) && (is_named || !is_number || turns <= drift.unsigned_abs());
        let rank =
            (known == Some(column.name), !names::is_collection_time(&column.key), drift.unsigned_abs(), is_named);
        is_time.then_some((rank, column))
    });
    scored.min_by_key(|&(rank, _)| Reverse(rank)).map(|(_, column)| column)
}

/// The fields that tell sources apart without a name that says so, and those that have such a name but do not.
fn sources(set: &Set<'_>, columns: &[Column<'_, '_>], message: &Column<'_, '_>) -> (Vec<String>, Vec<String>) {
    let records = &message.values[..message.values.len().min(2000)];
    let (mut unnamed, mut barred) = (Vec::new(), Vec::new());
    let name = |record, barred: &[String]| {
        let usable = set.fields_of(record).filter(|field| barred.iter().all(|name| *name != set.names[field.column]));
        names::name_of(usable.filter_map(|field| Some((names::source(&columns[field.column].key)?, &*field.value))))
    };
    let mut varying = Vec::new();
    for column in columns.iter().filter(|column| column.index != message.index && !column.values.is_empty()) {
        let source = names::source(&column.key);
        let is_like_pod = |value: &[u8]| {
            field::is_identifier(value)
                && value.iter().any(|byte| b"-/_".contains(byte))
                && time::whole(value).is_none()
        };
        let mut values =
            sample(&column.values, 16).map(|(_, field)| field.value.as_bytes()).filter(|value| !value.is_empty());
        let is_like = values.all(|value| field::is_name(value) && (source.is_some() || is_like_pod(value)));
        let lines: Vec<_> = if is_like {
            records
                .iter()
                .map(|(record, field)| {
                    (set.value(record, column.index).unwrap_or("").as_bytes(), field.value.as_bytes())
                })
                .collect()
        } else {
            Vec::new()
        };
        if is_like && field::tells_sources_apart(&lines, source.is_some()) {
            varying.push((column, lines));
        } else if matches!(source, Some(Source::Other(_))) && column.key != "syslogidentifier" {
            barred.push(column.name.to_owned());
        }
    }
    let mut names: Vec<_> = records.iter().map(|(record, _)| name(record, &barred)).collect();
    for (column, lines) in varying {
        let count = |names: &[String]| field::distinct(names.iter().map(String::as_bytes));
        let longer: Vec<_> = names
            .iter()
            .zip(&lines)
            .map(|(name, (value, _))| format!("{name}/{}", String::from_utf8_lossy(value)))
            .collect();
        if count(&longer) > count(&names) && lines.iter().all(|(value, _)| !value.is_empty()) {
            unnamed.push(column.name.to_owned());
            names = longer;
        }
    }
    (unnamed, barred)
}

fn keeps_newlines(set: &Set<'_>, message: &Column<'_, '_>) -> bool {
    let written = message.values.iter().filter(|(_, field)| !field.is_logged);
    let (ended, all) = (written.clone().filter(|(_, field)| field.value.ends_with('\n')).count(), message.values.len());
    let has_stream = || {
        written
            .clone()
            .any(|(record, _)| set.fields_of(record).any(|field| matches!(&*field.value, "stdout" | "stderr")))
    };
    10 * ended >= 9 * all || 2 * ended >= all && has_stream()
}

/// Says so if a second field has other text, and is as likely to be the log.
fn note_rival(set: &Set<'_>, ranked: &[(&Column<'_, '_>, Likeness)], notes: &mut Notes) {
    let [(chosen, best), others @ ..] = ranked else { return };
    let differs = |other: &Column<'_, '_>| {
        let pairs = sample(&chosen.values, SAMPLED_VALUES)
            .filter_map(|(record, field)| Some((field.value.trim(), set.value(record, other.index)?.trim())));
        let differing = pairs.clone().filter(|(a, b)| {
            !(a.contains(b) || b.contains(a) || a.contains('\n') || b.contains('\n') || b.starts_with('{'))
        });
        2 * differing.count() > sample(&chosen.values, SAMPLED_VALUES).count()
    };
    let is_rival = |(other, likeness): &&(&Column<'_, '_>, Likeness)| {
        likeness.name_rank >= best.name_rank && 4 * likeness.score() >= 3 * best.score() && differs(other)
    };
    if let Some((other, _)) = others.iter().find(is_rival) {
        notes.doubt("field", || {
            format!(
                "both `{}` and `{}` could hold the log's lines, and only the first was read; export just the right one",
                chosen.name, other.name
            )
        });
    }
}
