//! Which values a release takes, and how to rewrite one whose form it does not know.

use serde_json::{Map, Value};

use super::Version;
use super::table::Entry;

/// Stands for a value that only running would tell.
pub(crate) const UNSEEN: &str = "<its value>";

/// Whether the release takes `value` for a setting that it has.
pub(super) fn is_taken(entry: &Entry, value: &str, release: Version) -> bool {
    if value.contains(UNSEEN) {
        return true;
    }
    has_form(entry, value, release) && is_choice(entry, value, release)
}

pub(super) fn has_form(entry: &Entry, value: &str, release: Version) -> bool {
    let form = form_of(value);
    let mut rows = entry.all("form").filter(|row| row.text == form).peekable();
    rows.peek().is_none() || rows.any(|row| row.covers(release))
}

/// Plugins extend an open list, so it only rules out values that other releases had built in.
fn is_choice(entry: &Entry, value: &str, release: Version) -> bool {
    if entry.text("choice", release).is_none() || value == "None" {
        return true;
    }
    let same = entry.all("choice").filter(|row| row.text.eq_ignore_ascii_case(value));
    match same.map(|row| row.covers(release)).max() {
        Some(listed) => listed,
        None => entry.text("closed", release).is_none(),
    }
}

fn form_of(value: &str) -> &'static str {
    if value.eq_ignore_ascii_case("auto") || value == "-1" {
        "auto"
    } else if value == "0" {
        "zero"
    } else if value.trim_start().starts_with('{') {
        "json"
    } else if value.contains('=') {
        "pairs"
    } else if without_suffix(value).is_some() {
        "suffix"
    } else {
        "plain"
    }
}

/// The same value in its other form: `32k` as `32000`, `image=2` as JSON, and the reverse.
pub(super) fn in_other_form(value: &str) -> Option<String> {
    match form_of(value) {
        "suffix" => without_suffix(value).map(|number| number.to_string()),
        "pairs" => {
            let pairs = value.split(',').map(|pair| {
                let (key, count) = pair.split_once('=')?;
                Some((key.trim().to_owned(), count.trim().parse::<u64>().ok()?.into()))
            });
            Some(Value::Object(pairs.collect::<Option<_>>()?).to_string())
        }
        "json" => {
            let pairs = object(value)?.into_iter();
            let pairs = pairs.map(|(key, count)| Some(format!("{key}={}", count.as_u64()?)));
            Some(pairs.collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => None,
    }
}

/// vLLM's suffixes: lower case is decimal, upper case binary.
fn without_suffix(value: &str) -> Option<u64> {
    let (number, suffix) = value.split_at_checked(value.len().checked_sub(1)?)?;
    let power = "kmgt".find(&suffix.to_ascii_lowercase())? as i32 + 1;
    let base: f64 = if suffix == suffix.to_ascii_lowercase() { 1000.0 } else { 1024.0 };
    Some((number.parse::<f64>().ok()? * base.powi(power)).round() as u64)
}

pub(crate) fn object(value: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(value).ok()
}

/// The JSON object `old` with `to` at a dotted `key`, or else with the keys of the object `to`.
pub(crate) fn merged(old: &str, key: Option<&str>, to: &str) -> Option<String> {
    fn merge(old: &mut Value, new: Value) {
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => {
                new.into_iter().for_each(|(key, value)| merge(old.entry(key).or_insert(Value::Null), value));
            }
            (old, new) => *old = new,
        }
    }
    let value = serde_json::from_str(to).unwrap_or_else(|_| Value::from(to));
    let keys = key.into_iter().flat_map(|key| key.rsplit('.'));
    let new = Some(keys.fold(value, |inner, key| serde_json::json!({ key: inner }))).filter(Value::is_object)?;
    let mut all = Value::Object(object(old)?);
    merge(&mut all, new);
    Some(all.to_string())
}

/// A boolean as people write it after a switch.
pub(super) fn truth(value: &str) -> Option<bool> {
    match value.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}
