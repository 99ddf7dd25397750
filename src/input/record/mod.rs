//! Logs whose lines are fields of records: JSON of any shape, CSV, YAML and logfmt.
//!
//! The records of a window are gathered into a [`set`], from which the [`layout`] is inferred. If
//! they hold no log, as a pod or a `config.json` does not, they are given back as the text they were.

mod column;
mod document;
mod escaped;
mod json;
mod layout;
mod logfmt;
pub mod logging;
mod message;
mod names;
mod notebook;
mod set;
mod sources;
mod table;
mod unit;
mod yaml;

use super::layer::{Then, significant};
use super::line::{Entry, Kind, Line, sample};
use super::notes::Notes;
use super::{start, to_text};
use document::Document;
use message::Setting;
use table::Table;
use unit::{Data, Extent, Interpreter, Unit};
use yaml::Yaml;

pub use names::source_name;

/// The most that is held of one JSON record or CSV row.
pub const MAX_RECORD: usize = 16 << 20;

#[derive(Default)]
pub struct Records {
    document: Option<Document>,
    table: Option<Table>,
    yaml: Option<Yaml>,
    has_begun: bool,
    in_long_line: bool,
    /// Lines of a plain log have been seen, so records are more likely something that it printed.
    is_in_log: bool,
    /// The records are the results of Ansible's tasks, so the lines around them are not the log.
    has_task_results: bool,
    interpreter: Interpreter,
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
        let is_whole = !self.has_begun && then == Then::End;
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
            let mut bare = sample(out, 32).filter(|entry| entry.kind == Kind::Bare);
            self.is_in_log = bare.any(|entry| start::of(&entry.line.text).is_some());
        }
        if !units.is_empty() {
            self.interpret(units, notes, out);
        } else if let (true, [Entry { line, kind: kind @ Kind::Bare, .. }]) = (is_whole, &mut out[..])
            && let Some(text) = table::with_newlines(&line.text).or_else(|| escaped::unescape(&line.text))
        {
            (line.text, *kind) = (text.into(), Kind::Record);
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
        } else if let Some(at) = task_result(text).filter(|_| !line.is_cut) {
            self.has_task_results = true;
            let (head, json) = text.split_at(at);
            out.push(Entry::bare(Line::new(head, line.origin.clone())));
            self.document = match Document::default().feed(&Line::new(json, line.origin.clone())) {
                document::Fed::Open(document) => Some(document),
                document::Fed::Closed(unit) => return units.push((out.len(), unit)),
                document::Fed::Refused(_) => {
                    return out.last_mut().into_iter().for_each(|last| last.line = line.borrowed());
                }
            };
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
        let (places, units): (Vec<_>, Vec<_>) = units.into_iter().unzip();
        let others = out.iter().filter(|entry| entry.kind == Kind::Bare && !entry.line.is_blank()).count();
        let own_lines: usize = units.iter().map(|unit| unit.lines.len().max(unit.origins.len())).sum();
        let is_table = units.iter().any(|unit| matches!(unit.data, Data::Row(..) | Data::Text));
        let setting = if !is_table && !self.has_task_results && (self.is_in_log || others > own_lines.max(3)) {
            Setting::InLog
        } else if units.iter().all(|unit| matches!(unit.data, Data::Pairs(_) | Data::Yaml(_))) {
            Setting::Readable
        } else {
            Setting::Alone
        };
        let found = self.interpreter.interpret(&units, setting, notes);
        self.table.take_if(|_| is_table && found.iter().all(Option::is_none));
        let (mut others, mut taken) = (std::mem::take(out).into_iter(), 0);
        for ((place, unit), entries) in places.into_iter().zip(units).zip(found) {
            out.extend(others.by_ref().take(place - std::mem::replace(&mut taken, place)));
            if let Some(entries) = entries {
                out.extend(entries);
            } else {
                self.document
                    .take_if(|_| matches!(unit.data, Data::Json { extent: Extent { is_partial: true, .. }, .. }));
                out.extend(unit.lines.into_iter().map(Entry::bare));
            }
        }
        out.extend(others);
    }
}

/// Where the JSON starts in Ansible's `fatal: [host]: FAILED! => {`.
fn task_result(line: &[u8]) -> Option<usize> {
    [&b"ok: ["[..], b"changed: [", b"fatal: [", b"failed: ["].iter().find(|status| line.starts_with(status))?;
    memchr::memmem::find(line, b" => {").map(|at| at + " => ".len())
}
