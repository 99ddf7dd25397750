//! Infers the prefix that some lines share.
//!
//! Not all that repeats is a prefix: `step 12 loss`, `frame #3:`. The best evidence is that [the start of a program's
//! line](start) follows it. Without that, a prefix must be on every line and look unlike the start of a message.

use std::cmp::Reverse;

use super::table::{HEADING_LINES, PrefixRow, PrefixTable, SAMPLED_LINES, has_text};
use super::template::{self, Slot};
use super::{InferredPrefix, first_word};
use crate::logs::input::field;
use crate::logs::input::line::sample;
use crate::logs::input::start::{self, LineStart};
use crate::logs::parse::Level;

const MOST_CANDIDATES: usize = 4;
const TAIL_LINES: usize = 24;

/// `is_all` means that these are all of the source's lines, or its first window.
pub fn infer(lines: &[&[u8]], is_all: bool) -> Option<InferredPrefix> {
    if let Some(table) = is_all.then(|| tabulated(lines)).flatten() {
        return Some(table.into_prefix(lines));
    }
    let mut candidates: Vec<(Vec<Slot>, usize)> = Vec::new();
    let mut unprefixed = 0;
    // A failure, which matters most, is at the end.
    let (body, tail) = lines.split_at(lines.len().saturating_sub(TAIL_LINES));
    for line in sample(body, SAMPLED_LINES - TAIL_LINES).chain(tail) {
        let Some((offset, start)) = start::find(line) else { continue };
        match template::shape(&line[..offset]) {
            (slots, []) if slots.is_empty() => unprefixed += usize::from(start != LineStart::Logger),
            (slots, []) => match candidates.iter_mut().find(|(known, _)| *known == slots) {
                Some((_, votes)) => *votes += 1,
                None => candidates.push((slots, 1)),
            },
            _ => {}
        }
    }
    let may_be_on_all = is_all && unprefixed <= HEADING_LINES;
    candidates.retain(|&(_, votes)| votes > 1 || may_be_on_all);
    candidates.sort_by_key(|&(_, votes)| Reverse(votes));
    let tried = candidates.into_iter().take(MOST_CANDIDATES).filter_map(|(slots, _)| {
        let table = PrefixTable::new(slots, lines).without_task_label(lines)?;
        is_confirmed(&table, lines, is_all).then_some(table)
    });
    let best = tried.min_by_key(|table| Reverse(table.rows.len()));
    let best = best.or_else(|| (is_all && unprefixed == 0).then(|| by_repetition(lines))?)?;
    let is_exception_group = best.slots == [Slot::Mark('|')] && best.rows[0].line.starts_with(b" ");
    (!is_exception_group).then(|| best.into_prefix(lines))
}

/// A level, a time and a name on every line, in columns where a terminal expanded tabs. No logger pads its time, so
/// the level is a collector's.
fn tabulated<'a>(lines: &[&'a [u8]]) -> Option<PrefixTable<'a>> {
    const SLOTS: [Slot; 3] = [Slot::Word, Slot::Time, Slot::Word];
    let is_in_columns = |line: &[u8]| {
        template::fit(&SLOTS, line).is_some_and(|(fields, _)| {
            let (level, name) = (&line[fields[0].clone()], &line[fields[2].clone()]);
            field::is_level(level) && fields[2].start >= fields[1].end + 4 && field::is_name(name)
        })
    };
    is_in_columns(lines.iter().rfind(|line| has_text(line))?).then_some(())?;
    let table = PrefixTable::fitting(SLOTS.to_vec(), lines);
    (table.covers(lines) && table.tenths(|row| is_in_columns(row.line)) == 10 && table.is_field(2)).then_some(table)
}

fn is_confirmed(table: &PrefixTable<'_>, lines: &[&[u8]], is_all: bool) -> bool {
    let Some(first) = table.rows.first() else { return false };
    let count = |test: &dyn Fn(LineStart) -> bool| table.rows.iter().filter(|row| row.start.is_some_and(test)).count();
    // Messages often end in a traceback's header, or quote an exception.
    let is_proof = |start| matches!(start, LineStart::Own | LineStart::Logger | LineStart::Frame);
    let (rows, proofs) = (table.rows.len(), count(&is_proof));
    let has_run = |length: usize, least: usize| {
        let mut runs = table.rows.chunk_by(|row, next| next.index == row.index + 1);
        runs.any(|run| run.len() >= length && run.iter().filter(|row| row.start.is_some_and(is_proof)).count() >= least)
    };
    let is_on_all = is_all && table.covers(lines);
    let is_confirmed = if table.tenths(PrefixRow::is_logged) > 5 {
        let is_routine = |row: &PrefixRow<'_>| {
            (0..table.slots.len()).any(|slot| field::level(row.value(slot)).is_some_and(|level| level < Level::Error))
        };
        // No program logs many tracebacks below ERROR, so such a level is a collector's.
        let relayed = table.rows.iter().filter(|row| row.start.is_some() && is_routine(row)).count();
        is_on_all && (proofs > 0 || 10 * relayed >= rows) || has_run(8, 3)
    } else {
        let is_unlike_text = table.is_distinctive() || field::is_identifier(first.value(0));
        is_on_all && (is_unlike_text || count(&|start| start != LineStart::Exception) > 0 && rows > 1)
            || table.time().is_some() && proofs > 1
            || proofs > 2 && has_run(4, 2)
    };
    // One line cannot show where its prefix ends and its message starts.
    let words = (0..table.slots.len()).filter(|&slot| table.slots[slot] == Slot::Word && is_prose(first.value(slot)));
    is_confirmed
        && (proofs > 1 || rows > 2 || words.count() < 3)
        && (0..table.slots.len()).all(|slot| table.is_field(slot))
        && table.column(0).any(|value| !value.is_empty())
}

fn is_prose(word: &[u8]) -> bool {
    word.iter().all(u8::is_ascii_alphabetic) && !field::is_channel(word)
}

/// Finds a prefix that is on every line, although no known start of a line follows it.
fn by_repetition<'a>(lines: &[&'a [u8]]) -> Option<PrefixTable<'a>> {
    let last = lines.iter().rfind(|line| has_text(line))?;
    let (slots, _) = template::shape(last);
    let mut best: Option<PrefixTable<'a>> = None;
    for slot in 0..slots.len() {
        let table = PrefixTable::fitting(slots[..=slot].to_vec(), lines);
        let with_text = best.iter().flat_map(|best| &best.rows).filter(|row| has_text(row.text));
        let loses_rows = with_text.count() > table.rows.len();
        if loses_rows || !table.covers(lines) || !table.is_field(slot) || has_own_errors(&table, slot) {
            break;
        }
        let is_at_logger = table.tenths(|row| row.start == Some(LineStart::Logger)) > 5;
        if may_end_at(&table, slot, best.as_ref()) {
            best = Some(table);
        }
        if is_at_logger {
            break;
        }
    }
    // The parser reads a logger's prefix, and takes the level from it.
    let is_loggers = |table: &PrefixTable<'_>| table.tenths(|row| start::of(row.line) == Some(LineStart::Logger)) > 5;
    let best =
        best.filter(|best| !is_loggers(best) || has_indentation(best) || best.slots.starts_with(&[Slot::Cell; 3]))?;
    let best = PrefixTable::new(best.slots, lines).without_task_label(lines)?;
    best.rows.iter().any(|row| has_text(row.text)).then_some(best)
}

/// Whether the field is a program's own level, with a few errors. A collector marks all of stderr as errors.
fn has_own_errors(table: &PrefixTable<'_>, slot: usize) -> bool {
    let errors: Vec<_> = table.rows.iter().filter(|row| field::level(row.value(slot)) >= Some(Level::Error)).collect();
    // No logger puts a tab between its level and its time.
    let is_collectors = slot == 0 && table.slots[0] == Slot::Cell;
    !errors.is_empty() && !is_collectors && (errors.len() < 3 || 2 * errors.len() < table.rows.len())
}

/// Whether a prefix can end at `slot`. `shorter` is the longest prefix accepted so far.
fn may_end_at(table: &PrefixTable<'_>, slot: usize, shorter: Option<&PrefixTable<'_>>) -> bool {
    let rows = table.rows.len();
    let follows_prefix = shorter.is_some_and(|shorter| shorter.slots.len() == slot);
    // Varying indentation follows a prefix, but never a message's first words.
    if rows > 2
        && has_indentation(table)
        && table.slots.iter().all(|slot| !matches!(slot, Slot::Group(b'(', _)))
        && (slot < 4 || follows_prefix)
    {
        return true;
    }
    let first_words = table.rows.iter().map(|row| first_word(row.text));
    let is_before_json = table.tenths(|row| row.text.trim_ascii_start().starts_with(b"{\"")) >= 9;
    let is_before_variety = rows > 1 && (is_before_json || 2 * field::distinct(first_words) > rows.min(16));
    match table.slots[slot] {
        Slot::Mark('>' | '#') if table.slots.iter().all(|other| *other == table.slots[0]) => {
            rows > 3 && is_before_variety
        }
        Slot::Mark(':') if rows > 2 && is_before_json && slot < 4 => true,
        // In `epoch 3 | loss 0.5`, the text before the bar is part of the message.
        Slot::Mark('|') => {
            let unexplained = slot - shorter.map_or(0, |shorter| shorter.slots.len());
            let is_name = unexplained == 1 || unexplained == 2 && table.mostly(slot - 1, field::is_channel);
            let is_code = unexplained == 1 && !table.mostly(slot - 1, is_prose) && table.slots[slot - 1] == Slot::Word;
            follows_prefix
                || is_code
                || is_name && is_before_variety && !table.rows.iter().all(|row| row.text.contains(&b'|'))
        }
        Slot::Mark(':' | '-' | '>') => follows_prefix,
        mark @ Slot::Mark(_) => mark.bar().is_some() && slot < 2,
        _ if table.tenths(|row| row.text.starts_with(b",") || row.text.starts_with(b";")) > 5 => false,
        _ if table.is_time(slot) => {
            let follows_cells = table.slots[..slot].iter().all(|before| *before == Slot::Cell);
            slot < 5 && (follows_cells || follows_prefix || is_before_variety)
        }
        _ if slot == 0 && table.is_counter(slot) => true,
        Slot::Cell if slot == 0 => table.mostly(slot, field::is_number),
        Slot::Cell => is_before_variety || follows_prefix && table.mostly(slot, |value| !value.contains(&b' ')),
        _ if table.mostly(slot, field::is_channel) => follows_prefix,
        Slot::Group(b'[', _) if table.mostly(slot, |value| value.len() > 8 && field::is_identifier(value)) => {
            follows_prefix || slot == 0 && table.mostly(slot, |value| value.contains(&b'-'))
        }
        _ if !is_before_variety || table.tenths(|row| row.text.starts_with(b" ") || row.text.starts_with(b":")) < 9 => {
            false
        }
        // A container's name follows its pod's, and a unit's its host's.
        _ if table.mostly(slot, is_prose) => {
            let is_name = |value: &[u8]| value.iter().all(u8::is_ascii_lowercase);
            slot > 0 && table.mostly(slot - 1, field::is_identifier) && table.mostly(slot, is_name) && rows > 2
        }
        _ => {
            table.mostly(slot, |value| field::is_identifier(value) && (follows_prefix || value.contains(&b'-')))
                && slot < 5
        }
    }
}

/// Some of the texts are indented, and some are not.
fn has_indentation(table: &PrefixTable<'_>) -> bool {
    let last = table.slots.len() - 1;
    // Levels, names and titles are often padded to one width, which is not indentation.
    let is_level = table.mostly(last, field::is_level);
    let is_even = table.slots[last] != Slot::Word
        || is_level
        || table.mostly(last, field::is_number)
        || field::distinct(table.column(last)) == 1;
    // Neither is the padding of a number.
    let is_text = |row: &&PrefixRow<'_>| has_text(row.text) && !row.text.trim_ascii_start()[0].is_ascii_digit();
    let gaps = table.rows.iter().filter(is_text).map(|row| template::spaces(row.text));
    let narrowest = gaps.clone().min().unwrap_or(0);
    let is_indented = |gap: usize| matches!(gap - narrowest, 2 | 4 | 6 | 8) && (!is_level || gap - narrowest > 2);
    is_even && (narrowest <= 1 || is_level) && gaps.clone().any(is_indented)
}
