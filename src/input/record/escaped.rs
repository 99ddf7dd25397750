//! A whole log on one line, with `\n` for each newline: a JSON string that has lost its quotes, or
//! the `repr` of a string or a list of them.

use crate::input::line::split_lines;
use crate::input::start;

/// The log that a line spells out, if it does.
pub fn unescape(line: &[u8]) -> Option<Vec<u8>> {
    let first_break = memchr::memmem::find(line, b"\\n")?;
    if memchr::memmem::find(&line[..first_break].to_ascii_lowercase(), b"prompt").is_some() {
        return None;
    }
    let mut rest =
        [&b"['"[..], b"[\"", b"b'", b"'"].iter().find_map(|opening| line.strip_prefix(*opening)).unwrap_or(line);
    let mut text = Vec::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest) {
        text.extend_from_slice(&rest[..at]);
        let (meant, after): (&[u8], _) = match &rest[at + 1..] {
            [b'n', b'\'' | b'"', b',', b' ', b'\'' | b'"', after @ ..] | [b'n', after @ ..] => (b"\n", after),
            [b'r', after @ ..] => (b"\r", after),
            [b't', after @ ..] => (b"\t", after),
            [b'\\' | b'"' | b'\'', after @ ..] => (&rest[at + 1..at + 2], after),
            after => (b"\\", after),
        };
        text.extend_from_slice(meant);
        rest = after;
    }
    text.extend_from_slice(if matches!(rest, b"']" | b"\"]" | b"'") { b"" } else { rest });
    // An exception's message may quote another's traceback, and the parser reads that itself.
    let is_quoted =
        start::of(line) == Some(start::Start::Exception) && start::in_traceback(&line[..first_break]).is_some();
    let starts = split_lines(&text).skip(1).filter(|line| start::of(line).is_some()).count();
    (starts > 1 && !is_quoted).then_some(text)
}
