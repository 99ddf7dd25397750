//! Flattens JSON into records. Values stay raw on the way, so that their places, and so their lines, are known.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::set::{Field, Set};
use super::{logging, names};
use crate::input::time;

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
        [b'"', .., b'"'] => true,
        [b'[', b'0'..=b'9', .., b'"' | b'}', b']'] => true,
        _ => false,
    }
}

/// Adds the values of a text, which may be several in a row. The error says what is wrong with it.
pub fn add<'a>(set: &mut Set<'a>, unit: usize, text: &'a str) -> Result<(), &'static str> {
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
    set: &'s mut Set<'a>,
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
            _ => self.field(value, record, column, scalar(value), None),
        }
    }

    fn field(&mut self, at: &RawValue, record: usize, column: usize, value: Cow<'a, str>, logged: Option<String>) {
        let offset = self.offset(at);
        self.set.records[record].fields.push(Field { column, offset, value, logged });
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
            logging::is_own(has).then(|| logging::rewrite(&serde_json::from_str(object.get()).ok()?, "")).flatten();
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
                Some(text) => self.field(value, record, inner, scalar(value), Some(text)),
                None if is_logged && logging::TRACES.contains(&&**key) => {}
                None => self.value(value, record, inner, depth),
            }
        }
    }

    fn array(&mut self, array: &'a RawValue, record: usize, column: usize, depth: usize) {
        let elements: Vec<&RawValue> = serde_json::from_str(array.get()).unwrap_or_default();
        if let Some(text) = self.bytes(&elements, column) {
            return self.field(array, record, column, text.into(), None);
        }
        let is_element = self.set.records[record].offset == self.offset(array);
        let is_row = is_element && is_row(&elements);
        // In a table by columns, the times would pass for more lines.
        if is_element && elements.iter().all(|element| is_time(element)) {
            return;
        }
        for (index, &element) in elements.iter().enumerate() {
            let named = pair(element).or_else(|| is_row.then(|| (format!("#{index}").into(), element)));
            match named {
                Some((key, value)) => {
                    _ = self.set.column(column, &key).map(|inner| self.value(value, record, inner, depth))
                }
                // A bare number is no line.
                None if !element.get().starts_with(['"', '{', '[']) => {}
                None => {
                    let inner = self.set.begin(self.unit, self.offset(element), Some(record));
                    self.value(element, inner, column, depth);
                }
            }
        }
    }

    /// journald gives a message with control characters as an array of its bytes.
    fn bytes(&self, elements: &[&RawValue], column: usize) -> Option<String> {
        let bytes: Vec<u8> = elements.iter().map(|byte| byte.get().parse().ok()).collect::<Option<_>>()?;
        (self.set.names[column] == "MESSAGE").then(|| crate::input::to_text(&bytes).into_owned())
    }
}

fn is_time(value: &RawValue) -> bool {
    time::whole(value.get().trim_matches('"').as_bytes()).is_some()
}

/// An array's elements are of one kind, and a row's cells of several, such as a time and a line.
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
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn scalar(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => Cow::Borrowed(""),
        text if text.starts_with('"') => serde_json::from_str(text).map_or_else(|_| lossy(text), |Text(text)| text),
        text => Cow::Borrowed(text),
    }
}

/// A line that was cut between the halves of a surrogate pair is not UTF-8, but can be had as bytes.
fn lossy(text: &str) -> Cow<'_, str> {
    struct Bytes;
    impl Visitor<'_> for Bytes {
        type Value = String;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }
    serde_json::Deserializer::from_str(text).deserialize_bytes(Bytes).map_or(Cow::Borrowed(text), Cow::Owned)
}

type Members<'a> = Vec<(Cow<'a, str>, &'a RawValue)>;

fn members(object: &RawValue) -> Members<'_> {
    struct InOrder;
    impl<'a> Visitor<'a> for InOrder {
        type Value = Members<'a>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Members<'a>, M::Error> {
            std::iter::from_fn(|| {
                map.next_entry().map(|member| member.map(|(Text(key), value)| (key, value))).transpose()
            })
            .collect()
        }
    }
    serde_json::Deserializer::from_str(object.get()).deserialize_map(InOrder).unwrap_or_default()
}
