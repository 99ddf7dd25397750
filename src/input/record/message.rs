//! Infers which fields of some records hold a log's lines, if any does.

use std::cmp::Reverse;

use super::column::{Column, SAMPLED_VALUES};
use super::names;
use super::set::Set;
use crate::input::line::{sample, split_lines};
use crate::input::notes::Notes;
use crate::input::start::{self, Start};
use crate::input::{field, time};

const SAMPLED_LINES: usize = 400;

/// Where records stand, which decides how much it takes to see a log in them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    /// They are the input.
    Alone,
    /// They are the input, in a form in which programs also write their own logs and settings.
    Readable,
    /// They are among the lines of a log, which may just have printed them.
    InLog,
}

/// A column, and how much its values are like a log's lines.
pub struct Candidate<'c, 's, 'a> {
    pub column: &'c Column<'s, 'a>,
    /// Values of one line in which a program's line is seen to start.
    line_starts: usize,
    /// Such lines in values of several.
    inner_starts: usize,
    /// Different values of several words.
    sentences: usize,
    name_rank: usize,
    /// A program's own JSON logging, or an earlier window, has shown it to be the message.
    is_certain: bool,
}

/// The columns that may hold the log, the likeliest first. `known` held it in an earlier window.
pub fn rank<'c, 's, 'a>(columns: &'c [Column<'s, 'a>], known: Option<&str>) -> Vec<Candidate<'c, 's, 'a>> {
    let usable =
        columns.iter().filter(|column| !column.values.is_empty() && !names::is_conversation(column.name, &column.key));
    let mut ranked: Vec<_> = usable.map(|column| Candidate::new(column, known)).collect();
    ranked.retain(|candidate| candidate.is_certain || candidate.score() > 0);
    // Beside a logger's messages, a field that now and then holds a traceback is not the log.
    let has_messages = ranked.iter().any(|candidate| candidate.name_rank == 2 && candidate.sentences > 1);
    let is_aside =
        |candidate: &Candidate<'_, '_, '_>| has_messages && candidate.name_rank < 2 && candidate.line_starts == 0;
    ranked.retain(|candidate| {
        !is_aside(candidate) || candidate.inner_starts == 0 || names::is_trace(&candidate.column.key)
    });
    ranked.sort_by_key(|candidate| {
        Reverse((candidate.is_certain, !(is_aside(candidate) && candidate.inner_starts > 0), candidate.score()))
    });
    ranked
}

impl<'c, 's, 'a> Candidate<'c, 's, 'a> {
    fn new(column: &'c Column<'s, 'a>, known: Option<&str>) -> Self {
        let texts =
            column.sample().map(str::as_bytes).filter(|text| text.contains(&b' ') && time::whole(text).is_none());
        let (long, short): (Vec<_>, Vec<_>) = texts.partition(|text| text.trim_ascii_end().contains(&b'\n'));
        let starts = |line: &&[u8]| start::find(line).is_some_and(|(at, start)| start != Start::Exception || at == 0);
        let is_sentence = |text: &&[u8]| {
            let words = text.split(|&byte| byte == b' ').filter(|word| word.iter().any(u8::is_ascii_alphabetic));
            words.take(2).count() == 2
        };
        let has_letters = column.sample().any(|value| value.contains(char::is_alphabetic));
        Self {
            column,
            line_starts: short.iter().copied().filter(starts).count(),
            inner_starts: long.iter().copied().flat_map(split_lines).take(SAMPLED_LINES).filter(starts).count(),
            sentences: field::distinct(short.into_iter().chain(long).filter(is_sentence)),
            name_rank: if has_letters { names::message_rank(&column.key) } else { 0 },
            is_certain: known == Some(column.name) || column.values.iter().any(|(_, field)| field.logged.is_some()),
        }
    }

    fn starts(&self) -> usize {
        self.line_starts + self.inner_starts
    }

    fn score(&self) -> usize {
        4 * self.starts() + self.sentences * (1 + self.name_rank) + 2 * self.name_rank
    }

    pub fn is_log(&self, setting: Setting, has_time: bool, columns: &[Column<'s, 'a>]) -> bool {
        let (column, is_named, is_hinted) = (self.column, self.name_rank == 2, self.name_rank > 0);
        let has_level = columns.iter().any(|other| other.is_level_of(column));
        let has_stream = columns.iter().any(|other| matches!(&*other.key, "stream" | "streamname"));
        // Answers and events have a `message` too.
        let is_telling = is_named && (has_level || !matches!(&*column.key, "message" | "msg"));
        let (is_list, is_bare) = (column.values.len() > 1, column.name.is_empty());
        let has_lines = column.sample().any(|value| value.contains('\n'));
        match setting {
            _ if self.is_certain => true,
            Setting::Alone => {
                self.starts() > 0
                    || is_telling
                    || has_time && self.sentences > 0
                    || is_hinted && (has_time || has_stream || has_lines)
                    || is_named && is_list
                    || is_bare && (has_lines || is_list && self.sentences > 0)
            }
            Setting::Readable => is_named && self.starts() > 0 || is_telling && has_time,
            Setting::InLog => has_time && (is_telling || self.line_starts > 2) || is_named && has_stream,
        }
    }

    /// It has the log in records that lack `best`, or a traceback beside it.
    pub fn adds_to(&self, best: &Self) -> bool {
        let is_nested = |candidate: &Self| candidate.column.values[0].0.parent.is_some();
        self.starts() > 0 || self.name_rank == 2 && is_nested(self) == is_nested(best)
    }

    /// Its values are lines with prefixes or tracebacks of their own.
    pub fn relays(&self) -> bool {
        let is_own = |value: &str| start::of(value.as_bytes()).is_some_and(|start| start != Start::Exception);
        self.column.sample().any(|value| !value.trim_end().contains('\n') && is_own(value))
    }

    /// Says so if another column has other text, and is as likely to be the log.
    pub fn note_rival(&self, others: &[Self], set: &Set<'a>, notes: &mut Notes) {
        let ours = sample(&self.column.values, SAMPLED_VALUES);
        let differs = |other: &Column<'_, '_>| {
            let pairs = ours
                .clone()
                .filter_map(|(record, field)| Some((field.value.trim(), set.value(record, other.index)?.trim())));
            let is_other_line = |(a, b): &(&str, &str)| {
                !(a.contains(b) || b.contains(a) || a.contains('\n') || b.contains('\n') || b.starts_with('{'))
            };
            2 * pairs.filter(is_other_line).count() > ours.clone().count()
        };
        let is_as_likely = |other: &&Self| other.name_rank >= self.name_rank && 4 * other.score() >= 3 * self.score();
        if let Some(other) = others.iter().filter(is_as_likely).find(|other| differs(other.column)) {
            let (read, left) = (self.column.name, other.column.name);
            notes.doubt("field", || format!("both `{read}` and `{left}` could hold the log's lines, and only the first was read; export just one"));
        }
    }
}
