//! Cuts a physical line into what was written separately: `\r` redraws, text glued onto a progress
//! bar, and another process's line that begins in the middle of this one.

use super::last_prefix::LastPrefix;
use super::prefix::{Head, peel, process_tag, rank_tag};
use super::{logger, message};
use crate::simd;

/// How far back the start of a bar's figures or of a process tag is looked for.
const LOOK_BACK: usize = 160;

struct Segment<'a> {
    head: Head<'a>,
    body: &'a str,
}

/// Gives each segment's prefixes, and its text with the indentation.
///
/// NUL breaks a line as `\r` does, since it marks where a file was truncated or overwritten.
pub fn split<'a>(line: &'a str, last_prefix: Option<&'a mut LastPrefix>, each: &mut impl FnMut(&Head<'a>, &'a str)) {
    let line = &line[..line.bytes().rposition(|byte| byte != b'\r' && byte != 0).map_or(0, |last| last + 1)];
    if simd::find_either(line.as_bytes(), [b'\r', 0], |_| true).is_none() {
        let (head, body) = last_prefix.map_or_else(|| peel(line), |last| last.peel(line));
        if glue_point(body).is_none() {
            return each(&head, without_repeat_count(body.trim_ascii_end()));
        }
    }
    split_several(line, each);
}

/// Few lines need this, so it is kept out of the way of the others.
#[inline(never)]
fn split_several<'a>(line: &'a str, each: &mut dyn FnMut(&Head<'a>, &'a str)) {
    let mut held: Option<Segment<'a>> = None;
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\r', 0, line.as_bytes()).chain([line.len()]) {
        let mut rest = &line[start..end];
        start = end + 1;
        if rest.is_empty() {
            continue;
        }
        loop {
            let (mut head, body) = peel(rest);
            let (body, glued) = body.split_at(glue_point(body).unwrap_or(body.len()));
            let body = without_repeat_count(body.trim_ascii_end());
            if let Some(previous) = &held {
                // A tag is written once per line, however often that line is redrawn.
                if head.is_bare() && !previous.head.logged && !message::is_job_report(body) {
                    head = previous.head;
                }
                let is_redrawn = bar_label(previous.body).is_some_and(|label| bar_label(body) == Some(label));
                if !(is_redrawn && previous.head.origin == head.origin || previous.body.is_empty()) {
                    each(&previous.head, previous.body);
                }
            }
            held = Some(Segment { head, body });
            rest = glued;
            if rest.trim_ascii_start().is_empty() {
                break;
            }
        }
    }
    held.inspect(|last| each(&last.head, last.body));
}

/// The text before a progress bar's percentage.
pub fn bar_label(text: &str) -> Option<&str> {
    let percent = memchr::memchr(b'%', text.as_bytes())?;
    let label = text[..percent].trim_end_matches(|c: char| c.is_ascii_digit());
    let after = &text[percent + 1..];
    let is_bar = after.starts_with('|') || after.starts_with(" Completed |") || after.ends_with("/s]");
    (is_bar && label.len() < percent).then(|| label.trim_ascii())
}

/// Where something else's text begins; never at 0.
fn glue_point(body: &str) -> Option<usize> {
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
            let (rest, tag) = process_tag(&body[start..]).ok()?;
            let is_glued = *bytes[..start].last()? != b' ' || logger::record(rest).is_ok();
            return (tag.name.is_some() && is_glued).then_some(start);
        }
        let start = opener(b'[', at)?;
        if start > 0 && bytes[start - 1] != b' ' && rank_tag(&body[start..]).is_ok() {
            return Some(start);
        }
        // A lone `Killed` stays on its bar, which is all that says how far the job got.
        (!matches!(body[at + 1..].trim_ascii(), "" | "Killed") && is_bar_figures(&body[start + 1..at]))
            .then_some(at + 1)
    };
    simd::find_either(bytes, [b']', b'='], |at| glued_by(at).is_some()).and_then(glued_by)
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
