//! Tells, without looking at each line, that a window of a long log has no envelopes.

use super::envelope::{self, Envelopes};
use super::escape::{self, ESC};
use super::start;
use crate::parse::line_time;
use crate::simd;

/// One line is sampled in this many bytes, so a shorter stretch of prefixed lines can be missed.
const STRIDE: usize = 2048;

/// How many lines the text has and whether it has colours, unless some line starts as JSON does.
pub fn skim(text: &[u8]) -> Option<(u64, bool)> {
    const STOPS: [u8; 2] = [ESC, b'{'];
    let (skimmed, lines) = simd::skim(text, STOPS);
    let mut has_colours = false;
    let json = simd::find_either(&text[skimmed..], STOPS, |at| {
        let at = skimmed + at;
        has_colours |= text[at] == ESC;
        (at == 0 || text[at - 1] == b'\n') && text[at..].starts_with(b"{\"")
            || text[..at].ends_with(b") ") && text[at..].starts_with(b"{\"")
    });
    json.is_none().then(|| (lines + simd::count(&text[skimmed..], b"\n"), has_colours))
}

pub fn is_plain_by_sample(text: &[u8]) -> bool {
    let mut envelopes = Envelopes::default();
    let (mut widest, mut cuts) = (0, 0);
    for stretch in text.chunks(STRIDE) {
        let mut newlines = memchr::memchr_iter(b'\n', stretch);
        let (Some(before), Some(end)) = (newlines.next(), newlines.next()) else { continue };
        let (whole, next) = (&stretch[before + 1..end], &stretch[end + 1..]);
        if whole.len() > widest {
            (widest, cuts) = (whole.len(), 0);
        }
        // If the text was wrapped, the rest of a line follows a row of the greatest width.
        cuts += usize::from(whole.len() == widest && next.first() != whole.first() && start::of(next).is_none());
        let line = after_time(whole).unwrap_or(whole);
        let has_envelope =
            envelopes.open(line).is_some() || envelope::stamped(line).is_some() || line.starts_with(b"{\"");
        if has_envelope || start::is_behind_something(line) || escape::may_need_cleaning(line) {
            return false;
        }
    }
    cuts < 8
}

/// What follows a time that the parser reads, such as many programs start their own lines with.
pub fn after_time(line: &[u8]) -> Option<&[u8]> {
    let is_envelope = || envelope::stamped(line).is_some();
    matches!(line.first()?, b'[' | b'0'..=b'9').then_some(())?;
    let head = line[..line.len().min(48)].utf8_chunks().next()?.valid();
    let rest = &line[head.len() - line_time(head).ok().filter(|_| !is_envelope())?.0.len()..];
    Some(rest.strip_prefix(b" ").unwrap_or(rest))
}
