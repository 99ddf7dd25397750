//! Reads the records of a program's own JSON logging: NIM's, vLLM's and Ray's.

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use serde_json::Value;

use crate::logs::input::field;
use crate::logs::input::line::Payload;
use crate::logs::parse::{OwnedPrefix, RecordFields};
use crate::logs::text::to_text;
use crate::logs::time::{self, WrittenTime};

/// What is repeated for each line of a record is cut to this length, so that it cannot multiply the text.
const MAX_PREFIX: usize = 200;
pub const MESSAGES: [&str; 2] = ["message", "msg"];
pub const TRACES: [&str; 4] = ["exc_info", "exc_text", "exception", "stack_info"];
const TIMES: [&str; 4] = ["time", "asctime", "timestamp", "ts"];

/// Whether an object with these keys came from Python's `logging`, rather than from a collector.
pub fn is_own(has: impl Fn(&str) -> bool) -> bool {
    ["levelname", "asctime", "lineno", "line_number", "exc_info", "processName"].into_iter().any(has)
}

pub struct LoggerRecord {
    /// The message and any traceback, each line with its newline.
    pub text: String,
    pub fields: Option<Arc<RecordFields>>,
}

/// `tag` is the process tag that came before the record, which goes before each of its lines.
pub fn read(record: &Value, tag: &str) -> Option<LoggerRecord> {
    let message = MESSAGES.iter().find_map(|key| record[key].as_str())?;
    let level = ["level", "levelname", "severity"].iter().find_map(|key| record[key].as_str())?;
    let time = TIMES.iter().find_map(|key| record.get(key))?;
    let mut prefix = OwnedPrefix { level: field::level(level.as_bytes()), ..OwnedPrefix::default() };
    let (name, pid) = (value(record, &["vllm_process_name", "processName"]), value(record, &["process", "pid"]));
    if let (Some(name), Some(pid), "") = (name, pid, tag) {
        (prefix.process, prefix.pid) = (Some(clipped(&name)), pid.parse().ok());
    }
    // NIM gives the level `None` to what was printed rather than logged.
    if prefix.level.is_some() {
        (prefix.time, prefix.component, prefix.location) = (written_time(time), program(record), location(record));
    }
    let fields = RecordFields { prefix, is_for_first_line: false };
    let traces = TRACES.iter().filter_map(|key| value(record, &[key]));
    let mut text = String::new();
    for part in std::iter::once(Cow::Borrowed(message)).chain(traces) {
        for line in part.strip_suffix('\n').unwrap_or(&part).split('\n') {
            text.extend([tag, line, "\n"]);
        }
    }
    Some(LoggerRecord { text, fields: (fields != RecordFields::default()).then(|| fields.into()) })
}

fn content(json: &[u8], tag: &str) -> Option<Payload<'static>> {
    let record: Value = serde_json::from_str(&to_text(json)).ok()?;
    let time = TIMES.iter().find_map(|key| time::whole(record[key].as_str()?.as_bytes()));
    let LoggerRecord { text, fields } = read(&record, tag)?;
    Some(Payload { time, fields, ..Payload::new(text.into_bytes()) })
}

/// Some NIMs write the fields of a record but not its braces.
pub fn without_braces(line: &[u8]) -> Option<Payload<'static>> {
    let is_record = line.starts_with(b"\"timestamp\"") || line.starts_with(b"\"level\"");
    is_record.then(|| content(&[b"{", line, b"}"].concat(), ""))?
}

/// `(EngineCore pid=7) {…}`: vLLM and Ray put a prefix on whatever a process writes.
pub fn after_process_prefix(line: &[u8]) -> Option<Payload<'static>> {
    let close = line.ends_with(b"}").then(|| memchr::memmem::find(&line[..line.len().min(MAX_PREFIX)], b") {\""))??;
    let (prefix, json) = line.split_at(close + 2);
    content(json, &to_text(prefix))
}

/// The first of these fields that has a value.
fn value<'a>(record: &'a Value, keys: &[&str]) -> Option<Cow<'a, str>> {
    keys.iter().find_map(|key| match &record[key] {
        Value::String(text) if !text.is_empty() && text != "None" => Some(Cow::Borrowed(text.as_str())),
        Value::Number(number) => Some(Cow::Owned(number.to_string())),
        _ => None,
    })
}

fn clipped(text: &str) -> CompactString {
    text[..text.floor_char_boundary(MAX_PREFIX)].into()
}

/// Reports show the time as vLLM and NIM write it in plain lines.
fn written_time(time: &Value) -> Option<WrittenTime> {
    let written = match time {
        Value::String(text) => text.clone(),
        _ => time::whole(time.to_string().as_bytes())?.at.to_string(),
    };
    let end = written.find(['Z', '+']).unwrap_or(written.len());
    Some(WrittenTime(clipped(&written[..end].replace('T', " ").replace(',', "."))))
}

/// NIM renames Python's `levelname`. Otherwise the logger's name, such as `vllm.core`, gives the program.
fn program(record: &Value) -> Option<CompactString> {
    let name = if record.get("level").is_some() { "nim" } else { record["name"].as_str()? };
    name.split('.').next().map(clipped)
}

fn location(record: &Value) -> Option<CompactString> {
    let path = value(record, &["file_name", "filename", "file_path", "pathname", "name"])?;
    let file = clipped(path.rsplit('/').next()?);
    let Some(line) = value(record, &["line_number", "lineno"]) else { return Some(file) };
    Some(format_compact!("{file}:{}", clipped(&line)))
}
