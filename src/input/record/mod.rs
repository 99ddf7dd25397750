//! Logs whose lines are fields of records: JSON of any shape, CSV, YAML and logfmt.
//!
//! The records of a window are gathered into a [`set`], from which the [`layout`] is inferred. If
//! they hold no log, as a pod or a `config.json` does not, they are given back as the text they were.

mod document;
mod json;
mod layout;
mod logfmt;
pub mod logging;
mod names;
mod notebook;
mod set;
mod table;
mod yaml;

use std::borrow::Cow;
use std::rc::Rc;

use super::layer::{Then, significant};
use super::line::{Entries, Entry, Kind, Line, Origin};
use super::notes::Notes;
use super::{start, to_text};
use document::Document;
use layout::{Layout, Memory, Setting};
use set::Set;
use table::Table;
use yaml::Yaml;

pub use names::source_name;

/// The most that is held of one JSON record or CSV row.
pub const MAX_RECORD: usize = 16 << 20;

/// A JSON value, a row or a line of pairs.
struct Unit<'a> {
    data: Data<'a>,
    /// What it is given back as, if it holds no log.
    lines: Vec<Line<'a>>,
    /// The origin of each of its lines, by offset in `data`, where they are several.
    origins: Vec<(usize, Origin)>,
}

enum Data<'a> {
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
struct Extent {
    /// An earlier part of this document held a log, and all before this offset was read with it.
    read_to: Option<usize>,
    /// The JSON stops, unclosed, on this line.
    breaks_at: Option<u64>,
    /// More of the document is to come.
    is_partial: bool,
}

impl Unit<'_> {
    fn origin(&self, offset: usize) -> &Origin {
        let before = self.origins.partition_point(|(start, _)| *start <= offset);
        before.checked_sub(1).map_or_else(|| &self.lines[0].origin, |index| &self.origins[index].1)
    }
}

#[derive(Default)]
pub struct Records {
    document: Option<Document>,
    table: Option<Table>,
    yaml: Option<Yaml>,
    has_begun: bool,
    in_long_line: bool,
    /// Lines of a plain log have been seen, so records are more likely something that it printed.
    is_in_log: bool,
    memory: Memory,
    entries: Entries,
}

impl Records {
    pub fn is_open(&self) -> bool {
        self.document.is_some() || self.table.is_some() || self.yaml.is_some()
    }

    /// Turns lines into entries. `named` gets the first try at each line that is in no document or table.
    pub fn read<'a>(
        &mut self,
        lines: &'a [Line<'_>],
        then: Then,
        notes: &mut Notes,
        named: &mut impl FnMut(&'a Line<'_>) -> Option<Entry<'a>>,
        out: &mut Vec<Entry<'a>>,
    ) {
        let mut table = if self.has_begun { None } else { Table::find(lines) };
        self.has_begun |= !lines.is_empty();
        // Each with its place among the entries.
        let mut units = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            if let Some((_, found)) = table.take_if(|(start, _)| *start == index) {
                self.table = Some(found);
            }
            let is_rest = std::mem::replace(&mut self.in_long_line, line.is_cut);
            if let Some(table) = &mut self.table {
                units.extend(table.feed(line, notes).map(|unit| (out.len(), unit)));
                continue;
            }
            if self.yaml.as_mut().is_some_and(|yaml| yaml.takes(line)) {
                continue;
            }
            units.extend(self.yaml.take().map(|yaml| (out.len(), yaml.finish())));
            if let Some(document) = self.document.take() {
                match document.feed(line) {
                    document::Fed::Open(document) => self.document = Some(document),
                    document::Fed::Closed(unit) => units.push((out.len(), unit)),
                    document::Fed::Refused(unit) => {
                        units.push((out.len(), unit));
                        self.begin(line, named, out, &mut units);
                    }
                }
            } else if is_rest {
                out.push(Entry::bare(line.borrowed()));
            } else {
                self.begin(line, named, out, &mut units);
            }
        }
        let is_end = then == Then::End;
        units.extend(self.yaml.take_if(|_| then != Then::More).map(|yaml| (out.len(), yaml.finish())));
        if is_end {
            units.extend(self.table.take_if(|table| table.is_in_row()).map(|table| (out.len(), table.finish(notes))));
            units.extend(self.document.take().map(|document| (out.len(), document.break_off())));
        } else if let Some(document) = self.document.take() {
            let unit;
            (self.document, unit) = document.make_room(notes);
            units.extend(unit.map(|unit| (out.len(), unit)));
        }
        if !self.is_in_log && (!units.is_empty() || !is_end) {
            let mut bare = super::line::sample(out, 32).filter(|entry| entry.kind == Kind::Bare);
            self.is_in_log = bare.any(|entry| start::of(&entry.line.text).is_some());
        }
        if !units.is_empty() {
            self.interpret(units, notes, out);
        }
    }

    #[inline]
    fn begin<'a>(
        &mut self,
        line: &'a Line<'_>,
        named: &mut impl FnMut(&'a Line<'_>) -> Option<Entry<'a>>,
        out: &mut Vec<Entry<'a>>,
        units: &mut Vec<(usize, Unit<'a>)>,
    ) {
        if let Some(entry) = named(line) {
            return out.push(entry);
        }
        let text = significant(&line.text);
        let mut take = |data| units.push((out.len(), Unit { data, lines: vec![line.borrowed()], origins: Vec::new() }));
        if !line.is_cut && json::is_whole(text) {
            take(Data::Json { text: to_text(text), extent: Extent::default() });
        } else if document::opens(text) {
            match Document::default().feed(line) {
                document::Fed::Open(document) => self.document = Some(document),
                document::Fed::Closed(unit) => units.push((out.len(), unit)),
                document::Fed::Refused(_) => out.push(Entry::bare(line.borrowed())),
            }
        } else if yaml::opens(text) {
            self.yaml = Some(Yaml(vec![line.clone().into_owned()]));
        } else if logfmt::may_be(text) {
            take(Data::Pairs(to_text(text)));
        } else {
            out.push(Entry::bare(line.borrowed()));
        }
    }

    /// Puts in each unit's place the log that it holds, or else its own lines.
    fn interpret<'a>(&mut self, units: Vec<(usize, Unit<'a>)>, notes: &mut Notes, out: &mut Vec<Entry<'a>>) {
        let mut found: Vec<Option<Vec<Entry<'static>>>> = units.iter().map(|_| None).collect();
        let mut set = Set::new();
        for (index, (_, unit)) in units.iter().enumerate() {
            match &unit.data {
                Data::Json { text, extent } => {
                    found[index] = notebook::open(text, extent.read_to.unwrap_or(0)).map(|cells| {
                        let entry = |(offset, content)| self.entries.make(content, unit.origin(offset), Kind::Record);
                        cells.into_iter().map(entry).collect()
                    });
                    if found[index].is_none() {
                        json::add(&mut set, index, text);
                    }
                }
                Data::Row(headings, cells) => {
                    set.add_flat(index, headings.iter().map(String::as_str).zip(cells.iter().map(Into::into)))
                }
                Data::Pairs(text) => logfmt::add(&mut set, index, text),
                Data::Yaml(text) => yaml::add(&mut set, index, text),
                Data::Heading | Data::Text => {}
            }
        }
        let others = out.iter().filter(|entry| entry.kind == Kind::Bare && !entry.line.is_blank()).count();
        let own_lines: usize = units.iter().map(|(_, unit)| unit.lines.len().max(unit.origins.len())).sum();
        let is_table = units.iter().any(|(_, unit)| matches!(unit.data, Data::Row(..) | Data::Text));
        let setting = match () {
            () if is_table => Setting::Alone,
            () if self.is_in_log || others > own_lines.max(3) => Setting::InLog,
            () if units.iter().all(|(_, unit)| matches!(unit.data, Data::Pairs(_) | Data::Yaml(_))) => {
                Setting::Readable
            }
            () => Setting::Alone,
        };
        let layout = Layout::infer(&set, &mut self.memory, setting, notes);
        for (record, offset, content) in layout.iter().flat_map(|layout| layout.contents(&set)) {
            let unit = &units[record.unit].1;
            if !matches!(unit.data, Data::Json { extent: Extent { read_to: Some(end), .. }, .. } if offset < end) {
                let entry = self.entries.make(content, unit.origin(record.offset), Kind::Record);
                found[record.unit].get_or_insert_default().push(entry);
            }
        }
        let has_log = layout.is_some();
        if !has_log && is_table {
            self.table = None;
        }
        drop(set);
        let mut others = std::mem::take(out).into_iter();
        let mut taken = 0;
        for ((place, unit), entries) in units.into_iter().zip(found) {
            out.extend(others.by_ref().take(place - std::mem::replace(&mut taken, place)));
            let extent = if let Data::Json { extent, .. } = unit.data { extent } else { Extent::default() };
            let is_frame = extent.read_to.is_some() || has_log && matches!(unit.data, Data::Heading);
            let Some(entries) = entries.or(is_frame.then(Vec::new)) else {
                self.document.take_if(|_| extent.is_partial);
                out.extend(unit.lines.into_iter().map(Entry::bare));
                continue;
            };
            // The last of many records, each on its line, may just be still being written.
            let is_much = entries.len() != 1 || entries[0].line.text.contains(&b'\n');
            if let Some(line) = extent.breaks_at.filter(|_| is_much || unit.origins.len() > 1) {
                notes.doubt("broken", || format!("the JSON breaks off on line {line}, so the log in it is incomplete"));
            }
            out.extend(entries);
        }
        out.extend(others);
    }
}
