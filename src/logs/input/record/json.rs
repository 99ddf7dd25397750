//! Flattens JSON into records. Values stay raw until the end, so that their offsets give their line numbers.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::logging::{self, LoggerRecord};
use super::names;
use super::set::{Field, RecordSet};
use crate::logs::{text::to_text, time};

const DEEPEST: usize = 16;
const MOST_VALUES: usize = 1 << 19;
/// An array that is longer is a list, not a row.
const WIDEST_ROW: usize = 64;

/// Whether a line looks like JSON that is complete.
pub fn is_whole(line: &[u8]) -> bool {
    match line {
        [b'{', b'"', .., b'}'] => {
            let count = |bracket| memchr::memchr_iter(bracket, line).count();
            count(b'{') == count(b'}')
        }
        [b'"', .., b'"'] | [b'[', b'0'..=b'9', .., b'"' | b'}', b']'] => true,
        _ => false,
    }
}

/// Adds the values of a text, which may be several in a row. The error says what is wrong with it.
pub fn add<'a>(set: &mut RecordSet<'a>, unit: usize, text: &'a str) -> Result<(), &'static str> {
    let mut rest = text;
    let mut roots = Vec::new();
    while !rest.is_empty() {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let Some(Ok(root)) = values.next() else { return Err("is not valid") };
        roots.push(root);
        rest = rest[values.byte_offset()..].trim_start_matches([',', ' ', '\t', '\r', '\n']);
    }
    let before = set.records.len();
    let mut walk = Walk { set, unit, text, values: 0 };
    for root in roots {
        let record = walk.set.begin(unit, walk.offset(root), None);
        walk.value(root, record, 0, 0);
    }
    if walk.values > MOST_VALUES {
        set.records.truncate(before);
        return Err("has over half a million values in one piece");
    }
    Ok(())
}

struct Walk<'s, 'a> {
    set: &'s mut RecordSet<'a>,
    unit: usize,
    text: &'a str,
    values: usize,
}

impl<'a> Walk<'_, 'a> {
    fn offset(&self, value: &RawValue) -> usize {
        value.get().as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn value(&mut self, value: &'a RawValue, record: usize, column: usize, depth: usize) {
        self.values += 1;
        match value.get().as_bytes()[0] {
            _ if self.values > MOST_VALUES => {}
            b'{' | b'[' if depth == DEEPEST => {}
            b'{' => self.object(value, record, column, depth + 1),
            b'[' => self.array(value, record, column, depth + 1),
            _ => self.field(value, record, column, None),
        }
    }

    fn field(&mut self, at: &'a RawValue, record: usize, column: usize, logged: Option<LoggerRecord>) {
        let field = Field { column, offset: self.offset(at), value: scalar(at), logged };
        self.set.records[record].fields.push(field);
    }

    fn object(&mut self, object: &'a RawValue, record: usize, column: usize, depth: usize) {
        let members = members(object);
        let has = |key: &str| members.iter().any(|(known, _)| known == key);
        if column == 0 && names::describes(has, members.len()) {
            return;
        }
        // OTLP's `{"stringValue": "a"}`
        if let [(key, value)] = &members[..]
            && key.ends_with("Value")
        {
            return self.value(value, record, column, depth);
        }
        let mut logged =
            logging::is_own(has).then(|| logging::read(&serde_json::from_str(object.get()).ok()?, "")).flatten();
        let is_logged = logged.is_some();
        for (key, value) in members.iter().take(MOST_VALUES + 1 - self.values.min(MOST_VALUES)) {
            // Objects keyed by number or by time are lists.
            if key.starts_with(|first: char| first.is_ascii_digit())
                && (key.parse::<u64>().is_ok() || time::whole(key.as_bytes()).is_some())
            {
                let element = self.set.begin(self.unit, self.offset(value), Some(record));
                self.value(value, element, column, depth);
                continue;
            }
            let Some(inner) = self.set.column(column, key) else { continue };
            match logged.take_if(|_| logging::MESSAGES.contains(&&**key)) {
                logged @ Some(_) => self.field(value, record, inner, logged),
                None if is_logged && logging::TRACES.contains(&&**key) => {}
                None => self.value(value, record, inner, depth),
            }
        }
    }

    fn array(&mut self, array: &'a RawValue, record: usize, column: usize, depth: usize) {
        let elements: Vec<&RawValue> = serde_json::from_str(array.get()).unwrap_or_default();
        // journald gives a message with control characters as an array of its bytes.
        let bytes = || elements.iter().map(|byte| byte.get().parse().ok()).collect::<Option<Vec<u8>>>();
        if self.set.names[column] == "MESSAGE"
            && let Some(bytes) = bytes()
        {
            let (offset, value) = (self.offset(array), to_text(&bytes).into_owned().into());
            return self.set.records[record].fields.push(Field { column, offset, value, logged: None });
        }
        let is_element = self.set.records[record].offset == self.offset(array);
        let is_row = is_element && is_row(&elements);
        // In a table stored by columns, the column of times would be taken for log lines.
        if is_element && elements.iter().all(|element| is_time(element)) {
            return;
        }
        for (index, &element) in elements.iter().enumerate() {
            let named = pair(element).or_else(|| is_row.then(|| (format!("#{index}").into(), element)));
            if let Some((key, value)) = named {
                let Some(inner) = self.set.column(column, &key) else { continue };
                self.value(value, record, inner, depth);
            } else if element.get().starts_with(['"', '{', '[']) {
                // A bare number is no line, so it gets no record.
                let inner = self.set.begin(self.unit, self.offset(element), Some(record));
                self.value(element, inner, column, depth);
            }
        }
    }
}

fn is_time(value: &RawValue) -> bool {
    time::whole(value.get().trim_matches('"').as_bytes()).is_some()
}

/// Whether an array is a table row: its elements are of several kinds, such as a time and a line.
fn is_row(elements: &[&RawValue]) -> bool {
    let kind = |element: &&RawValue| match element.get().as_bytes()[0] {
        b'{' | b'[' => 0,
        _ if is_time(element) => 1,
        b'"' => 2,
        _ => 3,
    };
    elements.len() <= WIDEST_ROW && elements.iter().any(|element| kind(element) != kind(&elements[0]))
}

/// `{"key": "pod", "value": "a"}`, which stands for `"pod": "a"`.
fn pair(element: &RawValue) -> Option<(Cow<'_, str>, &RawValue)> {
    let first_key = element.get().strip_prefix('{')?.trim_ascii_start().split('"').nth(1)?;
    let is_name = |key: &str| ["key", "field", "name"].iter().any(|name| key.eq_ignore_ascii_case(name));
    let is_value = |key: &str| key.eq_ignore_ascii_case("value");
    (is_name(first_key) || is_value(first_key)).then_some(())?;
    match &members(element)[..] {
        [(a, name), (b, value)] | [(b, value), (a, name)] if is_name(a) && is_value(b) => Some((scalar(name), value)),
        _ => None,
    }
}

#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct JsonBytes<'a>(#[serde(borrow)] Cow<'a, [u8]>);

pub fn scalar(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => Cow::Borrowed(""),
        text if !text.starts_with('"') => Cow::Borrowed(text),
        text if let Ok(JsonString(text)) = serde_json::from_str(text) => text,
        // A line that was cut between the halves of a surrogate pair is not UTF-8, but can be had as bytes.
        text if let Ok(JsonBytes(bytes)) = serde_json::from_str(text) => to_text(&bytes).into_owned().into(),
        text => Cow::Borrowed(text),
    }
}

type JsonMembers<'a> = Vec<(Cow<'a, str>, &'a RawValue)>;

fn members(object: &RawValue) -> JsonMembers<'_> {
    struct MembersVisitor;
    impl<'a> Visitor<'a> for MembersVisitor {
        type Value = JsonMembers<'a>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<JsonMembers<'a>, M::Error> {
            let members = std::iter::from_fn(|| map.next_entry().transpose());
            members.map(|member| member.map(|(JsonString(key), value)| (key, value))).collect()
        }
    }
    serde_json::Deserializer::from_str(object.get()).deserialize_map(MembersVisitor).unwrap_or_default()
}
