//! Holds the lines that fit a candidate prefix, and classifies its fields.

use rustc_hash::FxHashSet;

use super::template::{self, Fields, Slot};
use super::{Gap, InferredPrefix, is_known_prefix, without_border, without_time};
use crate::logs::input::line::sample;
use crate::logs::input::start::{self, LineStart};
use crate::logs::input::{envelope, field};
use crate::logs::time;

pub const SAMPLED_LINES: usize = 96;
/// The most lines above a log, such as the command that printed it.
pub const HEADING_LINES: usize = 3;

pub struct PrefixTable<'a> {
    pub slots: Vec<Slot>,
    pub rows: Vec<PrefixRow<'a>>,
    names: Option<FxHashSet<Vec<u8>>>,
}

pub struct PrefixRow<'a> {
    pub index: usize,
    pub line: &'a [u8],
    fields: Fields,
    /// What follows the prefix, and how it starts.
    pub text: &'a [u8],
    pub start: Option<LineStart>,
}

impl<'a> PrefixRow<'a> {
    pub fn value(&self, slot: usize) -> &'a [u8] {
        &self.line[self.fields[slot].clone()]
    }

    /// The parser would take the prefix for a logger's.
    pub fn is_logged(&self) -> bool {
        start::of(&self.line[..self.line.len() - self.text.trim_ascii_start().len()]).is_some()
    }
}

impl<'a> PrefixTable<'a> {
    /// Every line that has the shape.
    pub fn fitting(slots: Vec<Slot>, lines: &[&'a [u8]]) -> Self {
        let rows = lines.iter().enumerate().filter_map(|(index, &line)| {
            let (fields, length) = template::fit(&slots, line)?;
            Some(PrefixRow { index, line, fields, text: &line[length..], start: start::of(&line[length..]) })
        });
        Self { rows: rows.collect(), slots, names: None }
    }

    /// As [`Self::fitting`], without ordinary sentences that happen to have the shape.
    pub fn new(slots: Vec<Slot>, lines: &[&'a [u8]]) -> Self {
        let mut table = Self::fitting(slots, lines);
        if !table.is_distinctive() {
            let first = table.slots.iter().position(|slot| matches!(slot, Slot::Word | Slot::Group(..)));
            let is_all_proof = table.rows.iter().all(|row| row.start.is_none());
            let proven = table.rows.iter().filter(|row| is_all_proof || row.start.is_some());
            let names = proven.filter_map(|row| Some(row.value(first?).to_vec())).collect();
            table.rows.retain(|row| is_known_prefix(&names, &table.slots, &row.fields, row.line, row.text));
            table.names = Some(names);
        }
        table
    }

    pub fn column(&self, slot: usize) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.rows.iter().map(move |row| row.value(slot))
    }

    /// The share of a sample of the rows, in tenths, that pass a test.
    pub fn tenths(&self, test: impl Fn(&PrefixRow<'a>) -> bool) -> usize {
        let rows = sample(&self.rows, SAMPLED_LINES);
        10 * rows.clone().filter(|row| test(row)).count() / rows.count().max(1)
    }

    pub fn mostly(&self, slot: usize, test: impl Fn(&[u8]) -> bool) -> bool {
        self.tenths(|row| test(row.value(slot))) >= 9
    }

    pub fn is_time(&self, slot: usize) -> bool {
        self.slots[slot] == Slot::Time || self.mostly(slot, |value| time::whole(value).is_some())
    }

    pub fn time(&self) -> Option<usize> {
        (0..self.slots.len()).find(|&slot| self.is_time(slot))
    }

    /// Whether a field holds line numbers, which may have gaps. srun's task numbers differ: they start from 0 and
    /// repeat.
    pub fn is_counter(&self, slot: usize) -> bool {
        let numbers: Vec<f64> =
            self.column(slot).filter_map(|value| str::from_utf8(value).ok()?.parse().ok()).collect();
        let steps = |test: fn(&f64, &f64) -> bool| numbers.array_windows().filter(|[a, b]| test(a, b)).count();
        let is_ranks = self.column(slot).next() == Some(b"0");
        !is_ranks && numbers.len() > 1 && 10 * steps(f64::lt).max(steps(f64::gt)) >= 9 * (self.rows.len() - 1)
    }

    /// Whether no ordinary sentence could have this shape.
    pub fn is_distinctive(&self) -> bool {
        self.slots.iter().any(|slot| *slot == Slot::Cell || slot.bar().is_some()) || self.time().is_some()
    }

    /// Leaves srun's ` 5:` to the parser, for which it is a rank.
    pub fn without_task_label(self, lines: &[&'a [u8]]) -> Option<Self> {
        let [ref before @ .., Slot::Word, Slot::Mark(':')] = self.slots[..] else { return Some(self) };
        let slot = before.len();
        let stands_alone =
            |row: &PrefixRow<'_>| row.line[..row.fields[slot].start].last().is_none_or(|&byte| byte <= b' ');
        if !(self.mostly(slot, field::is_number) && self.rows.iter().all(stands_alone))
            || self.rows.len() > 3 && self.is_counter(slot)
        {
            return Some(self);
        }
        (!before.is_empty()).then(|| Self::new(before.to_vec(), lines))
    }

    /// Whether a slot is part of a prefix: its values repeat or are all of one kind, unlike a message's first words.
    pub fn is_field(&self, slot: usize) -> bool {
        let has_digit = |value: &[u8]| value.iter().any(u8::is_ascii_digit);
        !matches!(self.slots[slot], Slot::Word | Slot::Cell)
            || self.mostly(slot, |value| has_digit(value) || field::is_channel(value))
            || field::distinct(self.column(slot)) <= (self.rows.len() / 4).max(1)
            || self.rows.iter().all(|row| row.start.is_some())
    }

    /// Whether nearly all non-blank lines fit the prefix.
    pub fn covers(&self, lines: &[&[u8]]) -> bool {
        let with_text = |lines: &[&[u8]]| lines.iter().filter(|line| has_text(line)).count();
        let fitting = self.rows.iter().filter(|row| has_text(row.line)).count();
        let others = with_text(lines) - fitting;
        let heading = with_text(&lines[..self.rows.first().map_or(0, |row| row.index)]);
        10 * others <= fitting || others == heading && heading <= HEADING_LINES.min(fitting / 2)
    }

    pub fn into_prefix(self, lines: &[&[u8]]) -> InferredPrefix {
        let slots = || 0..self.slots.len();
        let has_border = |bar| self.tenths(|row| without_border(row.text, bar).is_some()) >= 7;
        let border = self.slots.iter().filter_map(|slot| slot.bar()).find(|&bar| has_border(bar));
        let sources: Vec<_> = slots().filter(|&slot| self.is_source(slot)).collect();
        // A name that is the same on every line would only separate these lines from those without a prefix.
        let is_single = sources.iter().all(|&slot| field::distinct(self.column(slot)) == 1);
        let is_conclusive = self.rows.len() == lines.len()
            && sources.iter().any(|&slot| self.slots[slot] == Slot::Cell || self.mostly(slot, field::is_identifier));
        let mut prefix = InferredPrefix {
            may_stay: self.slots.len() == 1 && self.tenths(|row| envelope::after_time(row.line).is_some()) == 10,
            gap: self.gap(),
            border,
            ends_in_time: self.tenths(|row| without_time(row.text).is_some()) >= 9,
            time: self.time(),
            level: slots().find(|&slot| self.mostly(slot, field::is_level)),
            sources,
            unnamed: String::new(),
            slots: self.slots,
            names: self.names,
        };
        if let Some(content) =
            self.rows.first().and_then(|row| prefix.open(row.line)).filter(|_| is_single && !is_conclusive)
        {
            prefix.unnamed = content.container.into_owned();
        }
        prefix
    }

    fn is_source(&self, slot: usize) -> bool {
        let is_label = self.slots.get(slot + 1) == Some(&Slot::Mark('='));
        // A CI job's steps run one after another, so they are not sources. Their names have spaces.
        let is_step =
            slot > 0 && self.slots[slot] == Slot::Cell && self.column(slot).any(|value| value.contains(&b' '));
        let is_stamp =
            self.mostly(slot, |value| time::within(value, value.len()).is_some() || time::whole(value).is_some());
        let lines = || self.column(slot).zip(self.rows.iter().map(|row| row.text)).collect::<Vec<_>>();
        !(matches!(self.slots[slot], Slot::Time | Slot::Mark(_)) || is_label || is_step || is_stamp)
            && self.mostly(slot, field::is_name)
            && field::identifies_sources(&lines(), true)
    }

    fn gap(&self) -> Gap {
        let texts = self.rows.iter().filter(|row| row.text.trim_ascii().len() > 3);
        let gaps = texts.map(|row| {
            let indentation = if row.start == Some(LineStart::Frame) { 2 } else { 0 };
            let spaces = template::spaces(row.text);
            (row.fields.last().map_or(0, ExactSizeIterator::len), spaces.checked_sub(indentation).unwrap_or(spaces))
        });
        let least = gaps.clone().map(|(_, gap)| gap).min().unwrap_or(1);
        let width = gaps.clone().map(|(length, gap)| length + gap).min().unwrap_or(0);
        let longest = gaps.map(|(length, _)| length).max().unwrap_or(0);
        // Some value needs more than one space to reach the width.
        let is_padded = || self.column(self.slots.len() - 1).any(|value| value.len() + 1 < width);
        match self.slots.last() {
            Some(Slot::Cell) => Gap::Spaces(0),
            Some(Slot::Word | Slot::Group(..)) if width > longest && is_padded() => Gap::Padding(width),
            _ => Gap::Spaces(least),
        }
    }
}

pub fn has_text(line: &[u8]) -> bool {
    line.iter().any(u8::is_ascii_alphanumeric)
}
