//! Cuts a physical line into the parts that were written separately: `\r` redraws, text appended to a progress bar,
//! and another process's line that begins in the middle of this one.

use super::event::RecordFields;
use super::formats::{self, tags};
use super::message::{self, bar_label};
use super::prefix::{Head, peel};
use super::python::{self, Shape};

/// How far back the start of a bar's figures or of a process tag is looked for.
const LOOK_BACK: usize = 160;

/// One segment of a line, without its prefixes.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub number: u64,
    pub head: &'a Head<'a>,
    pub indent: usize,
    /// Trimmed.
    pub text: &'a str,
    pub shape: Shape<'a>,
}

impl<'a> Segment<'a> {
    pub fn new(number: u64, head: &'a Head<'a>, body: &'a str) -> Self {
        // Pastes from web pages indent with no-break spaces.
        let text = match body.trim_ascii_start() {
            text if text.starts_with('\u{a0}') => text.trim_start(),
            text => text,
        };
        Self { number, head, indent: body.len() - text.len(), text, shape: python::shape(text) }
    }
}

/// How firmly a line's prefixes tie it to a traceback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    /// It is in the same log record.
    Record,
    Process,
    /// It lacks the prefix that the traceback's other lines have.
    Doubtful,
}

/// What an open exception did with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineUse {
    Taken,
    /// Taken, and nothing more can follow.
    Completed,
    /// Not its line, but more of its own may come.
    Passed,
    /// Not its line, and nothing more can follow.
    Ended,
}

/// Gives each segment's prefixes, and its text with the indentation.
///
/// NUL breaks a line as `\r` does, since it marks where a file was truncated or overwritten.
pub fn split<'a>(line: &'a str, fields: Option<&'a RecordFields>, each: &mut impl FnMut(&Head<'a>, &'a str)) {
    let line = &line[..line.bytes().rposition(|byte| byte != b'\r' && byte != 0).map_or(0, |last| last + 1)];
    if memchr::memchr2(b'\r', 0, line.as_bytes()).is_none() {
        let (head, body) = peel(fields, line);
        if next_writer_at(body).is_none() {
            return each(&head, without_repeat_count(body.trim_ascii_end()));
        }
    }
    split_several(line, fields, each);
}

fn split_several<'a>(line: &'a str, mut fields: Option<&'a RecordFields>, each: &mut dyn FnMut(&Head<'a>, &'a str)) {
    let mut previous: Option<(Head<'a>, &'a str)> = None;
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\r', 0, line.as_bytes()).chain([line.len()]) {
        let mut rest = &line[start..end];
        start = end + 1;
        if rest.is_empty() {
            continue;
        }
        loop {
            let (mut head, body) = peel(fields.take(), rest);
            let (body, glued) = body.split_at(next_writer_at(body).unwrap_or(body.len()));
            let body = without_repeat_count(body.trim_ascii_end());
            if let Some((previous_head, previous_body)) = previous {
                // A tag is written once per line, however often that line is redrawn.
                if head.is_bare() && !previous_head.logged && !message::is_job_report(body) {
                    head = previous_head;
                }
                let is_redrawn = bar_label(previous_body).is_some_and(|label| bar_label(body) == Some(label));
                if !(is_redrawn && previous_head.origin == head.origin || previous_body.is_empty()) {
                    each(&previous_head, previous_body);
                }
            }
            previous = Some((head, body));
            rest = glued;
            if rest.trim_ascii_start().is_empty() {
                break;
            }
        }
    }
    previous.inspect(|(head, body)| each(head, body));
}

/// The offset at which another writer's text begins. It is never 0.
fn next_writer_at(body: &str) -> Option<usize> {
    let bytes = body.as_bytes();
    let opening = match body.trim_ascii_start() {
        text if text.starts_with("^C") => Some(&text[2..]),
        text => text.strip_prefix("Traceback (most recent call last):"),
    };
    if let Some(rest) = opening.filter(|rest| !rest.is_empty()) {
        return Some(body.len() - rest.len());
    }
    let opener = |mark, before: usize| {
        let from = before.saturating_sub(LOOK_BACK);
        memchr::memrchr(mark, &bytes[from..before]).map(|at| from + at)
    };
    let glued_by = |at: usize| {
        if bytes[at] == b'=' {
            let start = bytes[..at].ends_with(b" pid").then(|| opener(b'(', at))??;
            let (rest, tag) = tags::process_tag(&body[start..]).ok()?;
            let is_glued = *bytes[..start].last()? != b' ' || formats::logger(rest).is_ok();
            return (tag.process.is_some() && is_glued).then_some(start);
        }
        let start = opener(b'[', at)?;
        if start > 0 && bytes[start - 1] != b' ' && tags::rank_tag(&body[start..]).is_ok() {
            return Some(start);
        }
        // A lone `Killed` stays on its bar, which is all that says how far the job got.
        (!matches!(body[at + 1..].trim_ascii(), "" | "Killed") && is_bar_figures(&body[start + 1..at]))
            .then_some(at + 1)
    };
    memchr::memchr2_iter(b']', b'=', bytes).find_map(glued_by)
}

/// tqdm's `00:02<00:03,  1.28it/s`.
fn is_bar_figures(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b':', ..] | [b'0'..=b'9', b':', ..])
        && (text.contains("/s") || text.contains("s/"))
}

/// Drops Ray's `[repeated 7x across cluster]`, and the explanation that follows the first one.
fn without_repeat_count(body: &str) -> &str {
    if !body.ends_with(" across cluster]") && !body.ends_with("for more options.)") {
        return body;
    }
    match body.rfind("[repeated ") {
        Some(at) if body[at..].contains("x across cluster]") => body[..at].trim_ascii_end(),
        _ => body,
    }
}
