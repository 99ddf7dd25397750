//! A program's own JSON logging (NIM, vLLM, Ray), rewritten as the plain lines it stands for, so
//! that level and process survive.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::Value;

use crate::input::field::is_level;
use crate::input::line::Content;
use crate::input::{time, to_text};

const MAX_PREFIX: usize = 200;
pub const MESSAGES: [&str; 2] = ["message", "msg"];
pub const TRACES: [&str; 4] = ["exc_info", "exc_text", "exception", "stack_info"];
const TIMES: [&str; 4] = ["time", "asctime", "timestamp", "ts"];

/// Whether an object with these keys came from Python's `logging`, rather than from a collector.
pub fn is_own(has: impl Fn(&str) -> bool) -> bool {
    ["levelname", "asctime", "lineno", "line_number", "exc_info", "processName"].into_iter().any(has)
}

/// `outer` is a prefix that stood in front of the record.
pub fn rewrite(record: &Value, outer: &str) -> Option<String> {
    let message = MESSAGES.iter().find_map(|key| record[key].as_str())?;
    let level = ["level", "levelname", "severity"].iter().find_map(|key| record[key].as_str())?;
    let time = TIMES.iter().find_map(|key| record.get(key))?;
    let mut prefix = outer.to_owned();
    if outer.is_empty()
        && let Some(name) = field(record, &["vllm_process_name", "processName"])
        && let Some(pid) = field(record, &["process", "pid"])
    {
        write!(prefix, "({name} pid={pid}) ").ok()?;
    }
    // NIM gives the level `None` to what was printed rather than logged.
    if is_level(level.as_bytes()) {
        write!(prefix, "{} {} {}] ", level.to_uppercase(), clock(time), location(record)).ok()?;
    }
    // It is repeated on every line, so a huge one would multiply the text.
    if prefix.len() > MAX_PREFIX {
        prefix.clear();
    }
    let traces = TRACES.iter().filter_map(|key| field(record, &[key]));
    let mut text = String::with_capacity(prefix.len() + message.len() + 1);
    for part in std::iter::once(Cow::Borrowed(message)).chain(traces) {
        for line in part.strip_suffix('\n').unwrap_or(&part).split('\n') {
            text.extend([prefix.as_str(), line, "\n"]);
        }
    }
    Some(text)
}

fn content(json: &[u8], outer: &str) -> Option<Content<'static>> {
    let record: Value = serde_json::from_str(&to_text(json)).ok()?;
    let time = TIMES.iter().find_map(|key| time::whole(record[key].as_str()?.as_bytes()));
    Some(Content { time, ..Content::new(rewrite(&record, outer)?.into_bytes()) })
}

/// Some NIMs write the fields of a record but not its braces.
pub fn without_braces(line: &[u8]) -> Option<Content<'static>> {
    let is_record = line.starts_with(b"\"timestamp\"") || line.starts_with(b"\"level\"");
    is_record.then(|| content(&[b"{", line, b"}"].concat(), ""))?
}

/// `(EngineCore pid=7) {…}`: vLLM and Ray put a prefix on whatever a process writes.
pub fn after_process_prefix(line: &[u8]) -> Option<Content<'static>> {
    let close = line.ends_with(b"}").then(|| memchr::memmem::find(line, b") {\""))??;
    let (prefix, json) = line.split_at(close + 2);
    content(json, &to_text(prefix))
}

/// The first of these fields that has a value.
fn field<'a>(record: &'a Value, keys: &[&str]) -> Option<Cow<'a, str>> {
    keys.iter().find_map(|key| match &record[key] {
        Value::String(text) if !text.is_empty() && text != "None" => Some(Cow::Borrowed(text.as_str())),
        Value::Number(number) => Some(Cow::Owned(number.to_string())),
        _ => None,
    })
}

/// The time as vLLM and NIM write it in plain lines.
fn clock(time: &Value) -> String {
    let written = match time {
        Value::String(text) => text.clone(),
        _ => time::whole(time.to_string().as_bytes()).map(|time| time.at).unwrap_or_default().to_string(),
    };
    let end = written.find(['Z', '+']).unwrap_or(written.len());
    written[..end].replace('T', " ").replace(',', ".")
}

fn location(record: &Value) -> String {
    let file = field(record, &["file_name", "filename", "file_path", "pathname", "name"]);
    let file = file.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or("log");
    let line = field(record, &["line_number", "lineno"]);
    format!("{file}:{}", line.as_deref().unwrap_or("0"))
}
