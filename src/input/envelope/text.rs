//! Envelopes that are text put in front of each line.

use std::borrow::Cow;

use super::stamp::{self, Stamp, Zone};
use super::{after_space, of_container, split_word};
use crate::input::field::{is_level, speaks_for_host};
use crate::input::line::{Content, Part};
use crate::input::record::source_name;
use crate::input::{time, to_text};

/// Docker splits a longer line, and `docker logs -t` stamps each piece.
const DOCKER_PIECE: usize = 16 << 10;

/// What follows an RFC 3339 stamp, if it is known who wrote that.
pub fn after_stamp<'a>(stamp: &Stamp, text: &'a [u8]) -> Option<Content<'a>> {
    match (stamp.zone, stamp.fraction_digits) {
        (Zone::Absent, _) => None,
        // Docker, kubectl and GitHub Actions; no logging library is this precise.
        (_, 7..) => cri(text).or_else(|| Some(Content::new(without_inner_stamps(text)))),
        (Zone::Z, _) => cri(text),
        _ => cri(text).or_else(|| journal_source(text)),
    }
}

/// Any other line that starts with such a stamp, for where too few do to infer the rest of a prefix.
pub fn stamped(line: &[u8]) -> Option<Content<'_>> {
    let (stamp, rest) = stamp::parse(line)?;
    let text = after_space(rest).filter(|text| !is_programs_own(&stamp, text))?;
    let is_envelope = matches!((stamp.zone, stamp.fraction_digits), (Zone::Z | Zone::Offset, _) | (Zone::Absent, 0));
    is_envelope.then(|| Content { time: Some(stamp.time.into()), ..Content::new(text) })
}

/// `{pod="a", container="b"} text`
#[derive(Default)]
pub struct Logcli {
    /// Every set of labels is padded to the longest.
    widest_labels: usize,
}

impl Logcli {
    pub fn open<'a>(&mut self, text: &'a [u8]) -> Option<Content<'a>> {
        let width = if text.starts_with(b"{}") {
            2
        } else if text.starts_with(b"{") && text.get(1)?.is_ascii_alphabetic() {
            memchr::memmem::find(text, b"\"}")? + 2
        } else {
            return None;
        };
        let rest = after_space(&text[width..])?;
        self.widest_labels = self.widest_labels.max(width);
        let padding = rest.iter().take(self.widest_labels - width).take_while(|&&byte| byte == b' ').count();
        let labels = to_text(&text[1..width - 1]);
        let labels = labels.split(", ").filter_map(|label| label.split_once('='));
        let container = Cow::Owned(source_name(labels.map(|(name, value)| (name, value.trim_matches('"')))));
        Some(Content { container, ..Content::new(&rest[padding..]) })
    }
}

/// Whether the stamp starts a program's own prefix, as in `… | INFO | text` or Rust's `tracing`.
fn is_programs_own(stamp: &Stamp, text: &[u8]) -> bool {
    let mut words = text.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    match words.next() {
        Some(b"|" | b"-") => words.take(4).any(is_level),
        Some(word) => stamp.fraction_digits == 6 && is_level(word),
        None => false,
    }
}

/// `stdout F text`, where `P` in place of `F` marks a line to be continued.
fn cri(text: &[u8]) -> Option<Content<'_>> {
    let (stream, rest) = text.split_at_checked(7)?;
    let stderr = stream == b"stderr ";
    let (tags, text) = (stderr || stream == b"stdout ").then(|| split_word(rest))?;
    let ([tag @ (b'F' | b'P')] | [tag @ (b'F' | b'P'), b':', ..]) = tags else {
        return None;
    };
    Some(Content { part: Some(Part { stderr, last: *tag == b'F' }), ..Content::new(text) })
}

fn without_inner_stamps(mut text: &[u8]) -> Cow<'_, [u8]> {
    let mut joined = Vec::new();
    while let Some((piece, after)) = text.split_at_checked(DOCKER_PIECE)
        && let Some(rest) = stamp::parse(after).and_then(|(_, rest)| after_space(rest))
    {
        joined.extend_from_slice(piece);
        text = rest;
    }
    if joined.is_empty() {
        return Cow::Borrowed(text);
    }
    joined.extend_from_slice(text);
    Cow::Owned(joined)
}

/// `Oct 04 13:19:39 host unit[394]: text`, with the month in any language.
pub fn journal(line: &[u8]) -> Option<Content<'_>> {
    let month = line.iter().take(10).position(|&byte| byte == b' ')?;
    let [b' ' | b'0'..=b'3', b'0'..=b'9', b' ', _, _, b':', _, _, b':', ..] = line[month + 1..] else {
        return None;
    };
    let content = journal_source(split_word(&line[month + 4..]).1)?;
    let time = time::leading(line).or_else(|| time::leading(&line[month + 4..]));
    Some(Content { time: time.map(|(time, _)| time), ..content })
}

/// `host unit[394]: text`
fn journal_source(text: &[u8]) -> Option<Content<'_>> {
    let (host, rest) = split_word(text);
    let (source, text) = split_word(rest);
    let is_host = host.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte));
    let unit = match source.strip_suffix(b"]:") {
        Some(source) => {
            let open = source.iter().rposition(|byte| !byte.is_ascii_digit())?;
            source[..=open].strip_suffix(b"[")?
        }
        None => source.strip_suffix(b":").filter(|unit| *unit == b"kernel")?,
    };
    (is_host && !is_level(host)).then(|| of_container(if speaks_for_host(unit) { b"" } else { unit }, text))
}

/// `a.log:12:text` for a line that `grep -n` matched in one of several files, and `a.log-13-text` for its context.
pub fn grep(line: &[u8]) -> Option<Content<'_>> {
    let word = split_word(&line[..line.len().min(300)]).0;
    memchr::memchr_iter(b'.', word).find_map(|dot| {
        let [b'.', a, b, c, mark @ (b':' | b'-'), ref rest @ ..] = line[dot..] else { return None };
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_log = matches!(&[a, b, c], b"log" | b"out" | b"err" | b"txt");
        let text = rest[digits..].strip_prefix(&[mark]).filter(|_| is_log && digits > 0)?;
        Some(of_container(&line[..dot + 4], text))
    })
}

/// `[pod/NAME/CONTAINER] text`, from `kubectl logs --prefix`.
pub fn kubectl(line: &[u8]) -> Option<Content<'_>> {
    let (name, text) = split_word(line.strip_prefix(b"[pod/")?);
    Some(of_container(name.strip_suffix(b"]")?, text))
}

/// Markdown's or mail's `> text`, to any depth. Python's `>>>` prompt is not quoting.
pub fn quoted(line: &[u8]) -> Option<Content<'_>> {
    let mut text = line;
    while let Some(rest) = text.strip_prefix(b">>").or_else(|| text.strip_prefix(b">")).and_then(after_space) {
        text = rest;
    }
    (text.len() < line.len()).then(|| Content::new(text))
}
