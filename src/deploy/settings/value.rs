//! Whether a release takes a setting and its value, and how to rewrite a value whose form it does not know.

use serde_json::{Map, Value};

use super::{
    Version,
    names::split_key,
    table::{self, Aspect, Rows, SettingsTable},
};

/// Stands for a value that is known only at run time.
pub const UNSEEN: &str = "<its value>";

#[derive(Clone, Debug, PartialEq)]
pub enum Support {
    Yes,
    No,
    /// The release is unknown, and only these have it: `vLLM 0.14 or later`.
    Only(String),
    /// It is another program's setting.
    Unlisted,
}

impl SettingsTable {
    /// Whether the release has the setting and takes the value. `false` suits any switch, since
    /// [`Self::switched_off`] finds the way to say it.
    pub fn support(&self, name: &str, value: Option<&str>, version: Option<Version>) -> Support {
        if !self.lists(name) {
            return Support::Unlisted;
        }
        let name = self.canonical(name);
        let (flag, key) = split_key(&name);
        let rows = self.rows(&flag);
        let keys: Vec<String> = match key {
            Some(key) => key.split('.').take(1).map(str::to_owned).collect(),
            None => value.and_then(object).into_iter().flatten().map(|(key, _)| key).collect(),
        };
        let takes = |release| {
            let keyword_only = || !rows.is_ever_read() && rows.holds(Aspect::Keyword, release);
            (rows.is_read_by(release) || keyword_only())
                && keys.iter().all(|key| has_key(rows, key, release))
                && match key {
                    Some(_) => self.program_has(Aspect::DottedKeys, release),
                    None => value.is_none_or(|value| is_taken(rows, value, release)),
                }
        };
        if let Some(version) = version {
            return if takes(version) { Support::Yes } else { Support::No };
        }
        let in_use = self.releases_with(Aspect::InUse);
        if in_use.iter().copied().all(takes) {
            return Support::Yes;
        }
        table::in_words(in_use, takes).map_or(Support::No, |only| Support::Only(format!("{} {only}", self.program)))
    }
}

/// A flag with no keys on record, such as `--hf-overrides`, takes any.
fn has_key(rows: Rows<'_>, key: &str, release: Version) -> bool {
    !rows.holds(Aspect::Key, release) || rows.texts(Aspect::Key, release).any(|known| known == key)
}

/// Whether the release takes `value` for a setting that it has.
pub(super) fn is_taken(rows: Rows<'_>, value: &str, release: Version) -> bool {
    value.contains(UNSEEN) || (has_form(rows, value, release) && is_choice(rows, value, release))
}

pub(super) fn has_form(rows: Rows<'_>, value: &str, release: Version) -> bool {
    let form = form_of(value);
    let mut forms = rows.all(Aspect::Form).filter(|row| row.text == form).peekable();
    forms.peek().is_none() || forms.any(|row| row.covers(release))
}

/// Plugins can add to a list that is not `closed`, so it rules out only values that other releases had built in.
fn is_choice(rows: Rows<'_>, value: &str, release: Version) -> bool {
    if !rows.holds(Aspect::Choice, release) || value == "None" {
        return true;
    }
    let same = rows.all(Aspect::Choice).filter(|row| row.text.eq_ignore_ascii_case(value));
    same.map(|row| row.covers(release)).max().unwrap_or_else(|| !rows.holds(Aspect::Closed, release))
}

fn form_of(value: &str) -> &'static str {
    match value {
        _ if value.eq_ignore_ascii_case("auto") => "auto",
        "-1" => "auto",
        "0" => "zero",
        _ if value.trim_start().starts_with('{') => "json",
        _ if value.contains('=') => "pairs",
        _ if without_suffix(value).is_some() => "suffix",
        _ => "plain",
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

pub fn object(value: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(value).ok()
}

/// A dictionary as Python prints it in a log. One with quotes inside its strings is not read.
fn python_object(value: &str) -> Option<Map<String, Value>> {
    let pieces = value.split('\'').enumerate().map(|(at, piece)| match at % 2 {
        0 => piece.replace("True", "true").replace("False", "false").replace("None", "null"),
        _ => piece.to_owned(),
    });
    object(&pieces.collect::<Vec<_>>().join("\"")).filter(|_| !value.contains('"'))
}

/// The JSON object `old` with `to` at a dotted `key`, or else with the keys of the object `to`.
pub fn merged(old: &str, key: Option<&str>, to: &str) -> Option<String> {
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
    let mut all = Value::Object(object(old).or_else(|| python_object(old))?);
    merge(&mut all, new);
    Some(all.to_string())
}

/// The value at a dotted `key` of a JSON object, as it would follow `--flag.key`.
pub fn at_key(json: &str, key: &str) -> Option<String> {
    let all = Value::Object(object(json)?);
    let value = key.split('.').try_fold(&all, |outer, key| outer.get(key))?;
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// The JSON object without a dotted `key`, if it has that key.
pub fn without_key(json: &str, key: &str) -> Option<String> {
    let mut all = Value::Object(object(json)?);
    let mut keys = key.split('.');
    let last = keys.next_back()?;
    keys.try_fold(&mut all, |outer, key| outer.get_mut(key))?.as_object_mut()?.shift_remove(last)?;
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
