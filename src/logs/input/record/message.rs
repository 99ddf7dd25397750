//! Infers which fields of some records hold a log's lines, if any does.

use std::cmp::Reverse;

use super::names;
use super::set::{Column, RecordSet, SAMPLED_VALUES};
use crate::logs::input::Notes;
use crate::logs::input::field;
use crate::logs::input::line::{sample, split_lines};
use crate::logs::input::start::{self, LineStart};
use crate::logs::time;

const SAMPLED_LINES: usize = 400;

/// Where records appear, which decides how much evidence it takes to read them as a log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// They are the input.
    Alone,
    /// They are the input, in logfmt or YAML, in which programs also print their settings.
    Readable,
    /// They are among the lines of a log, which may just have printed them.
    InLog,
}

/// A column, and how much its values are like a log's lines.
pub struct MessageCandidate<'s, 'a> {
    pub column: &'s Column<'s, 'a>,
    /// How many one-line values hold the start of a program's line.
    line_starts: usize,
    /// How many such lines there are in multi-line values.
    inner_starts: usize,
    /// How many distinct values have several words.
    sentences: usize,
    name_rank: usize,
    /// A program's own JSON logging, or an earlier window, has shown it to be the message.
    is_certain: bool,
}

/// The columns that may hold the log, the likeliest first. `known` held it in an earlier window.
pub fn rank<'s, 'a>(columns: &'s [Column<'s, 'a>], known: Option<&str>) -> Vec<MessageCandidate<'s, 'a>> {
    let usable =
        columns.iter().filter(|column| !column.values.is_empty() && !names::is_conversation(column.name, &column.key));
    let mut ranked: Vec<_> = usable.map(|column| MessageCandidate::new(column, known)).collect();
    ranked.retain(|candidate| candidate.is_certain || candidate.score() > 0);
    // Beside a logger's messages, a field that now and then holds a traceback is not the log.
    let has_messages = ranked.iter().any(|candidate| candidate.name_rank == 2 && candidate.sentences > 1);
    let is_aside =
        |candidate: &MessageCandidate<'_, '_>| has_messages && candidate.name_rank < 2 && candidate.line_starts == 0;
    ranked.retain(|candidate| {
        !is_aside(candidate) || candidate.inner_starts == 0 || names::is_trace(&candidate.column.key)
    });
    ranked.sort_by_key(|candidate| {
        Reverse((candidate.is_certain, !(is_aside(candidate) && candidate.inner_starts > 0), candidate.score()))
    });
    ranked
}

impl<'s, 'a> MessageCandidate<'s, 'a> {
    fn new(column: &'s Column<'s, 'a>, known: Option<&str>) -> Self {
        let texts =
            column.sample().map(str::as_bytes).filter(|text| text.contains(&b' ') && time::whole(text).is_none());
        let (long, short): (Vec<_>, Vec<_>) = texts.partition(|text| text.trim_ascii_end().contains(&b'\n'));
        let starts =
            |line: &&[u8]| start::find(line).is_some_and(|(at, start)| start != LineStart::Exception || at == 0);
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

    pub fn is_log(&self, setting: Placement, has_time: bool, columns: &[Column<'s, 'a>]) -> bool {
        let (column, is_named, is_hinted) = (self.column, self.name_rank == 2, self.name_rank > 0);
        let has_level = columns.iter().any(|other| other.is_level_of(column));
        let has_stream = columns.iter().any(|other| matches!(&*other.key, "stream" | "streamname"));
        // API responses and Kubernetes events have a `message` too.
        let is_conclusive = is_named && (has_level || !matches!(&*column.key, "message" | "msg"));
        let (is_list, is_bare) = (column.values.len() > 1, column.name.is_empty());
        let has_lines = column.sample().any(|value| value.contains('\n'));
        match setting {
            _ if self.is_certain => true,
            Placement::Alone => {
                self.starts() > 0
                    || is_conclusive
                    || has_time && self.sentences > 0
                    || is_hinted && (has_time || has_stream || has_lines)
                    || is_named && is_list
                    || is_bare && (has_lines || is_list && self.sentences > 0)
            }
            Placement::Readable => is_named && self.starts() > 0 || is_conclusive && has_time,
            Placement::InLog => has_time && (is_conclusive || self.line_starts > 2) || is_named && has_stream,
        }
    }

    /// Whether it holds the log in records that lack `best`, or a traceback beside `best`.
    pub fn adds_to(&self, best: &Self) -> bool {
        let is_nested = |candidate: &Self| candidate.column.values[0].0.parent.is_some();
        self.starts() > 0 || self.name_rank == 2 && is_nested(self) == is_nested(best)
    }

    /// Whether its values are another program's lines, with prefixes or tracebacks of their own.
    pub fn relays(&self) -> bool {
        let is_own = |value: &str| start::of(value.as_bytes()).is_some_and(|start| start != LineStart::Exception);
        self.column.sample().any(|value| !value.trim_end().contains('\n') && is_own(value))
    }

    /// Adds a note if another column has different text and is as likely to be the log.
    pub fn note_rival(&self, others: &[Self], set: &RecordSet<'a>, notes: &mut Notes) {
        let ours = sample(&self.column.values, SAMPLED_VALUES);
        let differs = |other: &Column<'_, '_>| {
            let pairs = ours.clone().filter_map(|(record, field)| Some((field, set.value(record, other.index)?)));
            let pairs = pairs.map(|(field, other)| (field.value.trim(), other.trim()));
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
