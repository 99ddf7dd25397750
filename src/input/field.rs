//! What the values of one field are, be it a column of a table, a JSON key or a part of a prefix.

use rustc_hash::{FxHashMap, FxHashSet};

use super::start::{self, Start};

const MOST_SOURCES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Routine,
    Error,
    Fatal,
}

pub fn severity(word: &[u8]) -> Option<Severity> {
    const LEVELS: &[(Severity, &[&str])] = &[
        (
            Severity::Routine,
            &[
                "info",
                "warning",
                "debug",
                "warn",
                "trace",
                "success",
                "notice",
                "information",
                "default",
                "inf",
                "wrn",
                "dbg",
            ],
        ),
        (Severity::Error, &["error", "err"]),
        (Severity::Fatal, &["critical", "fatal", "crit", "panic"]),
    ];
    let has_word = |words: &[&str]| words.iter().any(|level| word.eq_ignore_ascii_case(level.as_bytes()));
    LEVELS.iter().find(|(_, words)| has_word(words)).map(|&(severity, _)| severity)
}

pub fn is_level(word: &[u8]) -> bool {
    severity(word).is_some()
}

/// A level or a standard stream, neither of which tells one program from another.
pub fn is_channel(word: &[u8]) -> bool {
    is_level(word) || ["stdout", "stderr", "out"].iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}

pub fn is_number(word: &[u8]) -> bool {
    !word.is_empty() && word.iter().all(u8::is_ascii_digit)
}

/// As pods, hosts and replicas are named: `llm-7d9f-x2k4q`, `node01`, `ecs/llm/1f`.
pub fn is_identifier(word: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| word.iter().any(test);
    has(u8::is_ascii_alphabetic) && !word.contains(&b' ') && (has(u8::is_ascii_digit) || word.contains(&b'/'))
}

/// Could name a source, unlike a number, a level or a place in the code.
pub fn is_name(value: &[u8]) -> bool {
    let letters = value.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
    let is_code = [&b".py"[..], b".go:", b".rs:", b".cc:"].iter().any(|end| memchr::memmem::find(value, end).is_some());
    let is_count = value.first().is_some_and(u8::is_ascii_digit) && letters < 3;
    letters > 0 && !is_count && !is_code && !is_channel(value) && value != b"None"
}

/// These report on the other units, so their lines are kept from none.
pub fn speaks_for_host(unit: &[u8]) -> bool {
    matches!(unit, b"kernel" | b"systemd" | b"systemd-oomd")
}

pub fn distinct<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> usize {
    values.into_iter().collect::<FxHashSet<_>>().len()
}

/// Whether a field, given as its value beside each line's text, can be the lines' source: its values
/// repeat, and to read each one's lines apart would break up no traceback. Unless it `is_likely` one,
/// it must also be seen to keep lines together.
pub fn tells_sources_apart(lines: &[(&[u8], &[u8])], is_likely: bool) -> bool {
    let count = distinct(lines.iter().map(|(value, _)| *value));
    if count == 1 {
        return true;
    }
    let mut sources: FxHashMap<&[u8], Vec<Option<Start>>> = FxHashMap::default();
    let roles: Vec<_> = lines.iter().map(|(_, text)| start::in_traceback(text)).collect();
    for ((value, _), role) in lines.iter().zip(&roles) {
        sources.entry(value).or_default().push(*role);
    }
    // Either way round, since the lines may not be in order yet.
    let pairs = |roles: &[Option<Start>], a, b| {
        roles.array_windows().filter(|&&pair| pair == [Some(a), Some(b)] || pair == [Some(b), Some(a)]).count()
    };
    let apart = |a, b| sources.values().map(|roles| pairs(roles, a, b)).sum::<usize>();
    let lacks_header = |roles: &Vec<_>| roles.contains(&Some(Start::Frame)) && !roles.contains(&Some(Start::Header));
    let opened = apart(Start::Header, Start::Frame);
    // A field that varies at random parts frames from their code and their header.
    let is_random = apart(Start::Frame, Start::Frame) > pairs(&roles, Start::Frame, Start::Frame) + 1
        && opened <= pairs(&roles, Start::Header, Start::Frame)
        || !lacks_header(&roles) && sources.values().any(lacks_header);
    let changes = lines.array_windows().filter(|[a, b]| a.0 != b.0).count();
    let keeps_together = !is_random && (opened > 0 || 8 * changes < lines.len());
    let keeps_tracebacks = opened >= pairs(&roles, Start::Header, Start::Frame);
    (is_likely || keeps_together) && keeps_tracebacks && count <= MOST_SOURCES && 2 * count <= lines.len()
}
