//! Text that has the syntax of records, and what becomes of it.

use std::borrow::Cow;
use std::rc::Rc;

use super::layout::{Layout, Memory};
use super::message::Setting;
use super::set::Set;
use super::{json, logfmt, notebook, yaml};
use crate::input::line::{Entries, Entry, Kind, Line, Origin};
use crate::input::notes::Notes;
use crate::input::start;

/// A JSON value, a row or a line of pairs.
pub struct Unit<'a> {
    pub data: Data<'a>,
    /// What it is given back as, if it holds no log.
    pub lines: Vec<Line<'a>>,
    /// The origin of each of its lines, by offset in `data`, where they are several.
    pub origins: Vec<(usize, Origin)>,
}

pub enum Data<'a> {
    Json {
        text: Cow<'a, str>,
        extent: Extent,
    },
    /// The table's headings, and the cells.
    Row(Rc<[String]>, Vec<String>),
    Pairs(Cow<'a, str>),
    Yaml(String),
    /// A table's header or empty row.
    Heading,
    /// What turned out to be no row.
    Text,
}

#[derive(Clone, Copy, Default)]
pub struct Extent {
    /// An earlier part of this document held a log, and all before this offset was read with it.
    pub read_to: Option<usize>,
    /// The JSON stops, unclosed, on this line.
    pub breaks_at: Option<u64>,
    /// More of the document is to come.
    pub is_partial: bool,
}

impl Unit<'_> {
    fn extent(&self) -> Extent {
        if let Data::Json { extent, .. } = self.data { extent } else { Extent::default() }
    }

    fn add_to<'s>(&'s self, set: &mut Set<'s>, index: usize) -> Result<(), &'static str> {
        match &self.data {
            Data::Json { text, .. } => return json::add(set, index, text),
            Data::Row(headings, cells) => {
                set.add_flat(index, headings.iter().map(String::as_str).zip(cells.iter().map(Into::into)));
            }
            Data::Pairs(text) => logfmt::add(set, index, text),
            Data::Yaml(text) => yaml::add(set, index, text),
            Data::Heading | Data::Text => {}
        }
        Ok(())
    }

    fn origin(&self, offset: usize) -> &Origin {
        let before = self.origins.partition_point(|(start, _)| *start <= offset);
        before.checked_sub(1).map_or_else(|| &self.lines[0].origin, |index| &self.origins[index].1)
    }
}

#[derive(Default)]
pub struct Interpreter {
    memory: Memory,
    entries: Entries,
}

impl Interpreter {
    /// The log in each unit, or none for one that is to be read as text.
    pub fn interpret(
        &mut self,
        units: &[Unit<'_>],
        setting: Setting,
        notes: &mut Notes,
    ) -> Vec<Option<Vec<Entry<'static>>>> {
        let mut found: Vec<_> = units.iter().map(|unit| self.notebook(unit)).collect();
        let mut set = Set::new();
        for (index, unit) in units.iter().enumerate().filter(|(index, _)| found[*index].is_none()) {
            let has_log =
                || unit.lines.iter().any(|line| start::find(&line.text).is_some_and(|(_, start)| start.is_sure()));
            if let Err(fault) = unit.add_to(&mut set, index)
                && (unit.extent().read_to.is_some() || setting == Setting::Alone && has_log())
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
                let entry = self.entries.make(content, unit.origin(record.offset), Kind::Record);
                found[record.unit].get_or_insert_default().push(entry);
            }
        }
        for (unit, entries) in units.iter().zip(&mut found) {
            if unit.extent().read_to.is_some() || layout.is_some() && matches!(unit.data, Data::Heading) {
                entries.get_or_insert_default();
            }
            // The last of many records, each on its line, may just be still being written.
            let is_one_line = |entries: &[Entry<'_>]| matches!(entries, [only] if unit.origins.len() == 1 && !only.line.text.contains(&b'\n'));
            if let Some(line) =
                unit.extent().breaks_at.filter(|_| entries.as_deref().is_some_and(|entries| !is_one_line(entries)))
            {
                notes.doubt("broken", || format!("the JSON breaks off on line {line}, so the log in it is incomplete"));
            }
        }
        found
    }

    fn notebook(&mut self, unit: &Unit<'_>) -> Option<Vec<Entry<'static>>> {
        let Data::Json { text, extent } = &unit.data else { return None };
        let pieces = notebook::open(text, extent.read_to.unwrap_or(0))?.into_iter();
        Some(pieces.map(|(offset, content)| self.entries.make(content, unit.origin(offset), Kind::Record)).collect())
    }
}
