//! Classifies the values of a field: a table's column, a JSON key or a part of a prefix.

use rustc_hash::{FxHashMap, FxHashSet};

use super::start::{self, LineStart};
use crate::logs::parse::Level;

const MOST_SOURCES: usize = 256;

/// The level that a word names, in any case.
pub fn level(word: &[u8]) -> Option<Level> {
    const LEVELS: [(Level, &[&str]); 5] = [
        (Level::Info, &["info", "success", "notice", "information", "default", "inf"]),
        (Level::Warning, &["warning", "warn", "wrn"]),
        (Level::Debug, &["debug", "trace", "dbg"]),
        (Level::Error, &["error", "err"]),
        (Level::Fatal, &["critical", "fatal", "crit", "panic"]),
    ];
    let has_word = |names: &[&str]| names.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()));
    LEVELS.iter().find(|(_, names)| has_word(names)).map(|&(level, _)| level)
}

pub fn is_level(word: &[u8]) -> bool {
    level(word).is_some()
}

/// Whether a word is a level or a standard stream, neither of which identifies a source.
pub fn is_channel(word: &[u8]) -> bool {
    is_level(word) || ["stdout", "stderr", "out"].iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}

pub fn is_number(word: &[u8]) -> bool {
    !word.is_empty() && word.iter().all(u8::is_ascii_digit)
}

/// Whether a word looks like the name of a pod, host or replica: `llm-7d9f-x2k4q`, `node01`, `ecs/llm/1f`.
pub fn is_identifier(word: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| word.iter().any(test);
    has(u8::is_ascii_alphabetic) && !word.contains(&b' ') && (has(u8::is_ascii_digit) || word.contains(&b'/'))
}

/// Whether a value could name a source, unlike a number, a level or a source location.
pub fn is_name(value: &[u8]) -> bool {
    let letters = value.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
    let is_code = [&b".py"[..], b".go:", b".rs:", b".cc:"].iter().any(|end| memchr::memmem::find(value, end).is_some());
    let is_count = value.first().is_some_and(u8::is_ascii_digit) && letters < 3;
    letters > 0 && !is_count && !is_code && !is_channel(value) && value != b"None"
}

/// These systemd units report on other units, so their lines count for all of them.
pub fn is_host_unit(unit: &[u8]) -> bool {
    matches!(unit, b"kernel" | b"systemd" | b"systemd-oomd")
}

pub fn distinct<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> usize {
    values.into_iter().collect::<FxHashSet<_>>().len()
}

/// Whether a field identifies the source of each line: its values repeat, and grouping by it breaks up no traceback.
/// `lines` has each line's value and text. Unless the field `is_likely` a source, grouping must also keep related
/// lines together.
pub fn identifies_sources(lines: &[(&[u8], &[u8])], is_likely: bool) -> bool {
    let count = distinct(lines.iter().map(|(value, _)| *value));
    if count == 1 {
        return true;
    }
    let mut sources: FxHashMap<&[u8], Vec<Option<LineStart>>> = FxHashMap::default();
    let roles: Vec<_> = lines.iter().map(|(_, text)| start::in_traceback(text)).collect();
    for ((value, _), role) in lines.iter().zip(&roles) {
        sources.entry(value).or_default().push(*role);
    }
    // Either way round, since the lines may not be in order yet.
    let pairs = |roles: &[Option<LineStart>], a, b| {
        roles.array_windows().filter(|&&pair| pair == [Some(a), Some(b)] || pair == [Some(b), Some(a)]).count()
    };
    let apart = |a, b| sources.values().map(|roles| pairs(roles, a, b)).sum::<usize>();
    let lacks_header =
        |roles: &Vec<_>| roles.contains(&Some(LineStart::Frame)) && !roles.contains(&Some(LineStart::Header));
    let opened = apart(LineStart::Header, LineStart::Frame);
    // Grouping by a random field separates frames from their source lines and their header.
    let is_random = apart(LineStart::Frame, LineStart::Frame) > pairs(&roles, LineStart::Frame, LineStart::Frame) + 1
        && opened <= pairs(&roles, LineStart::Header, LineStart::Frame)
        || !lacks_header(&roles) && sources.values().any(lacks_header);
    let changes = lines.array_windows().filter(|[a, b]| a.0 != b.0).count();
    let keeps_together = !is_random && (opened > 0 || 8 * changes < lines.len());
    let keeps_tracebacks = opened >= pairs(&roles, LineStart::Header, LineStart::Frame);
    (is_likely || keeps_together) && keeps_tracebacks && count <= MOST_SOURCES && 2 * count <= lines.len()
}
