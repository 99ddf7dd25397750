//! Takes the log out of text that has the syntax of records.

use std::borrow::Cow;
use std::rc::Rc;

use super::layout::{KnownLayout, Layout};
use super::message::Placement;
use super::set::RecordSet;
use super::{json, logfmt, notebook, yaml};
use crate::logs::input::line::{EntryBuilder, EntryKind, InputLine, LineOrigin, LogEntry};
use crate::logs::input::{Notes, start};
use crate::logs::text::to_text;

/// The most that is held of one JSON record or CSV row.
pub const MAX_RECORD: usize = 16 << 20;

/// A JSON value, a row or a line of pairs.
pub struct Unit<'a> {
    pub data: UnitData<'a>,
    /// Its original lines, which are passed on if it holds no log.
    pub lines: Vec<InputLine<'a>>,
    /// The origin of each of its lines, by offset in `data`, where they are several.
    pub origins: Vec<(usize, LineOrigin)>,
}

pub enum UnitData<'a> {
    Json {
        text: Cow<'a, str>,
        extent: RecordExtent,
    },
    /// The table's headings, and the cells.
    Row(Rc<[String]>, Vec<String>),
    Pairs(Cow<'a, str>),
    Yaml(String),
    /// A table's header or empty row.
    Heading,
    /// Lines in a table that are not a row.
    Text,
}

#[derive(Clone, Copy, Default)]
pub struct RecordExtent {
    /// An earlier part of this document held a log, and all before this offset was read with it.
    pub read_to: Option<usize>,
    /// The JSON stops, unclosed, on this line.
    pub breaks_at: Option<u64>,
    /// More of the document is to come.
    pub is_partial: bool,
}

impl<'a> Unit<'a> {
    pub fn new(data: UnitData<'a>, lines: Vec<InputLine<'a>>) -> Self {
        Self { data, lines, origins: Vec::new() }
    }

    pub fn of_yaml(yaml::Yaml(lines): yaml::Yaml) -> Self {
        let text = lines.iter().fold(String::new(), |text, line| text + &to_text(&line.text) + "\n");
        Self::new(UnitData::Yaml(text), lines)
    }

    pub fn extent(&self) -> RecordExtent {
        if let UnitData::Json { extent, .. } = self.data { extent } else { RecordExtent::default() }
    }

    fn add_to<'s>(&'s self, set: &mut RecordSet<'s>, index: usize) -> Result<(), &'static str> {
        match &self.data {
            UnitData::Json { text, .. } => return json::add(set, index, text),
            UnitData::Row(headings, cells) => set.add_flat(index, headings.iter().zip(cells)),
            UnitData::Pairs(text) if let Some(pairs) = logfmt::pairs(text) => set.add_flat(index, pairs),
            UnitData::Yaml(text) if let Some(fields) = yaml::fields(text) => set.add_flat(index, fields),
            _ => {}
        }
        Ok(())
    }

    fn origin(&self, offset: usize) -> &LineOrigin {
        let before = self.origins.partition_point(|(start, _)| *start <= offset);
        before.checked_sub(1).map_or_else(|| &self.lines[0].origin, |index| &self.origins[index].1)
    }
}

#[derive(Default)]
pub struct Interpreter {
    memory: KnownLayout,
    entries: EntryBuilder,
}

impl Interpreter {
    /// The log in each unit, or none for one that is to be read as text.
    pub fn interpret(
        &mut self,
        units: &[Unit<'_>],
        setting: Placement,
        notes: &mut Notes,
    ) -> Vec<Option<Vec<LogEntry<'static>>>> {
        let mut found: Vec<_> = units.iter().map(|unit| self.notebook(unit)).collect();
        let mut set = RecordSet::new();
        for (index, unit) in units.iter().enumerate().filter(|(index, _)| found[*index].is_none()) {
            let has_log =
                || unit.lines.iter().any(|line| start::find(&line.text).is_some_and(|(_, start)| start.is_sure()));
            if let Err(fault) = unit.add_to(&mut set, index)
                && (unit.extent().read_to.is_some() || setting == Placement::Alone && has_log())
            {
                let line = unit.origin(usize::MAX).number;
                notes.doubt("invalid", || {
                    format!("the JSON that ends on line {line} {fault}, so the log in it could not be taken out")
                });
            }
        }
        let layout = Layout::infer(&set, &mut self.memory, setting, notes);
        for record in &set.records {
            let (unit, opened) = (&units[record.unit], layout.as_ref().and_then(|layout| layout.open(&set, record)));
            if let Some((_, content)) = opened.filter(|(offset, _)| *offset >= unit.extent().read_to.unwrap_or(0)) {
                let entry = self.entries.make(content, unit.origin(record.offset), EntryKind::Record);
                found[record.unit].get_or_insert_default().push(entry);
            }
        }
        for (unit, entries) in units.iter().zip(&mut found) {
            if unit.extent().read_to.is_some() || layout.is_some() && matches!(unit.data, UnitData::Heading) {
                entries.get_or_insert_default();
            }
            // The last of many records, each on its line, may just be still being written.
            let is_many = |entries: &[LogEntry<'_>]| entries.len() != 1 || entries[0].line.text.contains(&b'\n');
            let is_loss = |entries| unit.origins.len() != 1 || is_many(entries);
            if let Some(line) = unit.extent().breaks_at.filter(|_| entries.as_deref().is_some_and(is_loss)) {
                notes.doubt("broken", || format!("the JSON breaks off on line {line}, so the log in it is incomplete"));
            }
        }
        found
    }

    fn notebook(&mut self, unit: &Unit<'_>) -> Option<Vec<LogEntry<'static>>> {
        let UnitData::Json { text, extent } = &unit.data else { return None };
        let pieces = notebook::open(text, extent.read_to.unwrap_or(0))?.into_iter();
        Some(pieces.map(|(at, content)| self.entries.make(content, unit.origin(at), EntryKind::Record)).collect())
    }
}
