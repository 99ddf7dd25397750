//! Reads structured logs, whose lines are fields of records: JSON of any shape, CSV, YAML and logfmt.
//!
//! The records of a window are gathered into a [`set`], from which the [`layout`] is inferred. If
//! they hold no log, as a pod or a `config.json` does not, they are given back as the text they were.

mod document;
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

use super::line::{EntryKind, InputLine, LogEntry, WindowEnd, sample, significant, split_lines};
use super::{Notes, start};
use crate::logs::text::{to_text, unescape};
use document::JsonBuffer;
use message::Placement;
use table::CsvTable;
use unit::{Interpreter, RecordExtent, Unit, UnitData};
use yaml::Yaml;

pub use names::source_name;

#[derive(Default)]
pub struct Records {
    document: Option<JsonBuffer>,
    table: Option<CsvTable>,
    yaml: Option<Yaml>,
    has_begun: bool,
    in_long_line: bool,
    /// Plain log lines have been seen, so records are probably data that the program printed.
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
        lines: &'a [InputLine<'_>],
        then: WindowEnd,
        notes: &mut Notes,
        named: &mut impl FnMut(&'a InputLine<'_>) -> Option<LogEntry<'a>>,
        out: &mut Vec<LogEntry<'a>>,
    ) {
        let is_messages = || lines.iter().any(|line| line.origin.fields.is_some());
        let mut table = if self.has_begun || is_messages() { None } else { CsvTable::find(lines) };
        let is_whole = !self.has_begun && then == WindowEnd::End;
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
            units.extend(self.yaml.take().map(|yaml| (out.len(), Unit::of_yaml(yaml))));
            if !self.document.as_mut().is_some_and(|document| document.takes(line)) {
                if is_rest && self.document.is_none() {
                    out.push(LogEntry::bare(line.borrowed()));
                } else {
                    units.extend(self.document.take().map(|document| (out.len(), document.finish())));
                    let unit = self.begin(line, named, out);
                    units.extend(unit.map(|data| (out.len(), Unit::new(data, vec![line.borrowed()]))));
                }
            }
            let closed = self.document.take_if(|document| document.is_closed());
            units.extend(closed.map(|document| (out.len(), document.finish())));
        }
        let is_end = then == WindowEnd::End;
        units.extend(self.yaml.take_if(|_| then != WindowEnd::More).map(|yaml| (out.len(), Unit::of_yaml(yaml))));
        if is_end {
            units.extend(self.table.take_if(|table| table.is_in_row()).map(|table| (out.len(), table.finish(notes))));
            units.extend(self.document.take().map(|document| (out.len(), document.finish())));
        } else if let Some(document) = self.document.take() {
            let unit;
            (self.document, unit) = document.make_room(notes);
            units.extend(unit.map(|unit| (out.len(), unit)));
        }
        if !self.is_in_log && (!units.is_empty() || !is_end) {
            let mut bare = sample(out, 32).filter(|entry| entry.kind == EntryKind::Bare);
            self.is_in_log = bare.any(|entry| start::of(&entry.line.text).is_some());
        }
        if !units.is_empty() {
            self.interpret(units, notes, out);
        } else if let (true, [LogEntry { line, kind: kind @ EntryKind::Bare, .. }]) = (is_whole, &mut out[..])
            && let Some(text) = table::with_newlines(&line.text).or_else(|| escaped_log(&line.text))
        {
            (line.text, *kind) = (text.into(), EntryKind::Record);
        }
    }

    /// Returns the line's data if it is a whole record. Otherwise it opens a document, or is added to `out`.
    fn begin<'a>(
        &mut self,
        line: &'a InputLine<'_>,
        named: &mut impl FnMut(&'a InputLine<'_>) -> Option<LogEntry<'a>>,
        out: &mut Vec<LogEntry<'a>>,
    ) -> Option<UnitData<'a>> {
        let text = significant(&line.text);
        if let Some(entry) = named(line) {
            out.push(entry);
        } else if !line.is_cut && json::is_whole(text) {
            return Some(UnitData::Json { text: to_text(text), extent: RecordExtent::default() });
        } else if let Some(at) = task_result(text).filter(|_| !line.is_cut) {
            self.has_task_results = true;
            let [head, json] = [&text[..at], &text[at..]].map(|part| InputLine::new(part, line.origin.clone()));
            self.document = JsonBuffer::starting(&json);
            out.push(LogEntry::bare(if self.document.is_some() { head } else { line.borrowed() }));
        } else if let Some(document) = document::opens(text).then(|| JsonBuffer::starting(line)).flatten() {
            self.document = Some(document);
        } else if text == b"---" {
            self.yaml = Some(Yaml(vec![line.clone().into_owned()]));
        } else if logfmt::may_be(text) {
            return Some(UnitData::Pairs(to_text(text)));
        } else {
            out.push(LogEntry::bare(line.borrowed()));
        }
        None
    }

    /// Replaces each unit with the log that it holds, or else with its own lines.
    fn interpret<'a>(&mut self, units: Vec<(usize, Unit<'a>)>, notes: &mut Notes, out: &mut Vec<LogEntry<'a>>) {
        let (places, units): (Vec<_>, Vec<_>) = units.into_iter().unzip();
        let others = out.iter().filter(|entry| entry.kind == EntryKind::Bare && !entry.line.is_blank()).count();
        let own_lines: usize = units.iter().map(|unit| unit.lines.len().max(unit.origins.len())).sum();
        let is_table = units.iter().any(|unit| matches!(unit.data, UnitData::Row(..) | UnitData::Text));
        let setting = if !is_table && !self.has_task_results && (self.is_in_log || others > own_lines.max(3)) {
            Placement::InLog
        } else if units.iter().all(|unit| matches!(unit.data, UnitData::Pairs(_) | UnitData::Yaml(_))) {
            Placement::Readable
        } else {
            Placement::Alone
        };
        let found = self.interpreter.interpret(&units, setting, notes);
        self.table.take_if(|_| is_table && found.iter().all(Option::is_none));
        let (mut others, mut taken) = (std::mem::take(out).into_iter(), 0);
        for ((place, unit), entries) in places.into_iter().zip(units).zip(found) {
            out.extend(others.by_ref().take(place - std::mem::replace(&mut taken, place)));
            if let Some(entries) = entries {
                out.extend(entries);
            } else {
                self.document.take_if(|_| unit.extent().is_partial);
                out.extend(unit.lines.into_iter().map(LogEntry::bare));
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

/// Reads a log that is on one line, with `\n` for each newline: a JSON string without its quotes, or the `repr` of a
/// string or of a list of strings.
fn escaped_log(line: &[u8]) -> Option<Vec<u8>> {
    let first_break = memchr::memmem::find(line, b"\\n")?;
    if memchr::memmem::find(&line[..first_break].to_ascii_lowercase(), b"prompt").is_some() {
        return None;
    }
    let inside = [&b"['"[..], b"[\"", b"b'", b"'"].iter().find_map(|opening| line.strip_prefix(*opening));
    let is_repr = inside.is_some();
    let mut inside = to_text(inside.unwrap_or(line)).into_owned();
    for between_items in [r"\n', '", r#"\n", ""#, r#"\n', ""#, r#"\n", '"#] {
        inside = inside.replace(between_items, r"\n");
    }
    let closed = ["']", "\"]", "'"].iter().find_map(|closing| inside.strip_suffix(closing));
    let closed = closed.filter(|rest| (is_repr && !rest.ends_with('\\')) || rest.ends_with(r"\n"));
    let text = unescape(closed.map_or(&inside, |rest| rest.strip_suffix(r"\n").unwrap_or(rest)));
    // In the `repr` of bytes, `\xc3` is a byte of UTF-8 and not a character.
    let bytes = line.starts_with(b"b'").then(|| text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<_>>());
    let text: Vec<u8> = bytes.flatten().unwrap_or_else(|| text.into_bytes());
    // An exception's message may quote another's traceback, and the parser reads that itself.
    let is_quoted =
        start::of(line) == Some(start::LineStart::Exception) && start::in_traceback(&line[..first_break]).is_some();
    let starts = split_lines(&text).skip(1).filter(|line| start::of(line).is_some()).count();
    (starts > 1 && !is_quoted).then_some(text)
}
