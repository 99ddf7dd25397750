//! The filters that vdiag adds to MiniJinja's.

use std::sync::{Arc, PoisonError, RwLock};

use compact_str::CompactString;
use minijinja::{Environment, Error, ErrorKind, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{borrowed_text_of, number, text_of, typed, unknown};
use crate::{
    deploy::{Bytes, settings},
    rules::search::Search,
};

/// Lets `0.29 / 0.01` count as 29, although it computes to just under.
const ROUNDING_SLACK: f64 = 1e-9;
/// Bounds the work that a number from a log can ask for.
const LARGEST_TO_FACTOR: u64 = 1 << 32;
/// An expression can build a pattern from log text, so only this many are kept compiled.
const MOST_PATTERNS: usize = 4096;

pub fn add_to(env: &mut Environment<'_>) {
    env.add_filter("gib", |value: Value| gib(&value).map(number).ok_or_else(unknown));
    env.add_filter("round_down", |value: f64, step: f64| number((value / step + ROUNDING_SLACK).floor() * step));
    env.add_filter("round_up", |value: f64, step: f64| number((value / step - ROUNDING_SLACK).ceil() * step));
    env.add_filter("fixed", |value: f64, digits: usize| format!("{value:.*}", digits.min(9)));
    env.add_filter("thousands", thousands);
    env.add_filter("at_least", |value: f64, bound: f64| number(value.max(bound)));
    env.add_filter("at_most", |value: f64, bound: f64| number(value.min(bound)));
    env.add_filter("divisors", divisors);
    env.add_filter("find", find);
    env.add_filter("find_all", find_all);
    env.add_filter("settings_named", settings_named);
}

fn gib(size: &Value) -> Option<f64> {
    Bytes::parse(&text_of(size)?).map(Bytes::gib)
}

fn thousands(value: f64) -> String {
    let whole = value.round() as i64;
    match whole / 1000 {
        0 => whole.to_string(),
        above => format!("{},{:03}", thousands(above as f64), whole.unsigned_abs() % 1000),
    }
}

fn divisors(whole: u64) -> Result<Vec<u64>, Error> {
    if whole > LARGEST_TO_FACTOR {
        return Err(unknown());
    }
    let mut found: Vec<u64> =
        (1..=whole.isqrt()).filter(|d| whole.is_multiple_of(*d)).flat_map(|d| [d, whole / d]).collect();
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

/// A pattern is an argument of its filter, so it cannot be compiled along with the expression.
fn compiled(pattern: &str) -> Result<Arc<Search>, Error> {
    static PATTERNS: RwLock<FxHashMap<String, Arc<Search>>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
    if let Some(found) = PATTERNS.read().unwrap_or_else(PoisonError::into_inner).get(pattern) {
        return Ok(Arc::clone(found));
    }
    let new = Arc::new(
        Search::new(pattern).ok_or_else(|| Error::new(ErrorKind::SyntaxError, "the pattern does not compile"))?,
    );
    let mut known = PATTERNS.write().unwrap_or_else(PoisonError::into_inner);
    if known.len() < MOST_PATTERNS {
        known.insert(pattern.to_owned(), Arc::clone(&new));
    }
    Ok(new)
}

/// As the filter `find`; a pattern that does not compile finds nothing.
pub fn first_group(pattern: &str, text: &str) -> Option<CompactString> {
    compiled(pattern).ok()?.first_group(text.as_bytes())
}

fn find(text: &Value, pattern: &str) -> Result<Value, Error> {
    let text = borrowed_text_of(text).ok_or_else(unknown)?;
    Ok(compiled(pattern)?.first_group(text.as_bytes()).map(|found| typed("", &found)).unwrap_or_default())
}

fn find_all(text: &Value, pattern: &str) -> Result<Vec<Value>, Error> {
    let text = borrowed_text_of(text).ok_or_else(unknown)?;
    Ok(compiled(pattern)?.first_groups(text.as_bytes()).map(|found| typed("", &found)).collect())
}

/// Plain words such as `model` count only when written as a flag or in backticks.
fn settings_named(text: &str) -> Vec<String> {
    let mut named = Vec::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_`".contains(c)) {
        let name = match word.trim_matches('`') {
            flag if flag.starts_with("--") => settings::canonical(flag),
            variable if variable.starts_with("VLLM_") => variable.to_owned(),
            keyword if keyword.contains('_') || word.starts_with('`') => settings::from_keyword(keyword),
            _ => continue,
        };
        if settings::is_vllm_setting(&name) && !named.contains(&name) {
            named.push(name);
        }
    }
    named
}
