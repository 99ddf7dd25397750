//! Reads the envelopes that are a prefix on each line.

use std::borrow::Cow;

use jiff::{Timestamp, fmt::temporal::DateTimeParser, tz::Offset};

use crate::logs::input::field::{is_host_unit, is_level};
use crate::logs::input::line::{Fragment, Payload, split_word};
use crate::logs::input::record::source_name;
use crate::logs::{parse::line_time, text::to_text, time};

/// Docker splits a longer line, and `docker logs -t` stamps each piece.
const DOCKER_PIECE: usize = 16 << 10;
const MAX_COMPOSE_NAMES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Zone {
    /// Taken to be UTC.
    Absent,
    Z,
    /// `+01:00`
    Offset,
    /// `+0100`, which RFC 3339 does not allow.
    Compact,
}

/// An RFC 3339 time stamp. Its precision and zone show which tool wrote it.
pub struct Stamp {
    pub time: Timestamp,
    fraction_digits: usize,
    zone: Zone,
}

/// Reads the `2025-01-02T03:04:05`, with any fraction and zone, that starts a line. Returns the text after its space.
pub fn leading_stamp(line: &[u8]) -> Option<(Stamp, &[u8])> {
    const PARSER: DateTimeParser = DateTimeParser::new();
    let (head, rest) = line.split_first_chunk::<19>()?;
    if [head[4], head[7], head[10], head[13], head[16]] != *b"--T::" {
        return None;
    }
    let (written, text) = line.split_at(head.len() + memchr::memchr(b' ', rest).unwrap_or(rest.len()));
    let fraction_digits = match rest {
        [b'.' | b',', digits @ ..] => digits.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        _ => 0,
    };
    let zone = match &written[head.len() + fraction_digits + usize::from(fraction_digits > 0)..] {
        [] => Zone::Absent,
        [b'Z'] => Zone::Z,
        [b'+' | b'-', _, _, b':', _, _] => Zone::Offset,
        [b'+' | b'-', _, _, _, _] => Zone::Compact,
        _ => return None,
    };
    let time = match zone {
        Zone::Absent => Offset::UTC.to_timestamp(PARSER.parse_datetime(written).ok()?),
        _ => PARSER.parse_timestamp(written),
    };
    Some((Stamp { time: time.ok()?, fraction_digits, zone }, text.get(1..).unwrap_or_default()))
}

/// Reads what follows an RFC 3339 stamp, if the stamp's form identifies the tool.
pub fn after_stamp<'a>(stamp: &Stamp, text: &'a [u8]) -> Option<Payload<'a>> {
    match (stamp.zone, stamp.fraction_digits) {
        (Zone::Absent, _) => None,
        // Docker, kubectl and GitHub Actions; no logging library is this precise.
        (_, 7..) => cri(text).or_else(|| Some(Payload::new(without_inner_stamps(text)))),
        (Zone::Z, _) => cri(text),
        _ => cri(text).or_else(|| journal_source(text)),
    }
}

/// Takes the stamp off any other line. It is used when too few lines have one to infer a prefix.
pub fn stamped(line: &[u8]) -> Option<Payload<'_>> {
    let (stamp, text) = leading_stamp(line).filter(|(stamp, text)| !is_programs_own(stamp, text))?;
    let is_envelope = matches!((stamp.zone, stamp.fraction_digits), (Zone::Z | Zone::Offset, _) | (Zone::Absent, 0));
    is_envelope.then(|| Payload { time: Some(stamp.time.into()), ..Payload::new(text) })
}

/// The text after a leading time stamp, if it is a program's own, which the parser reads.
pub fn after_time(line: &[u8]) -> Option<&[u8]> {
    let is_envelope = || stamped(line).is_some();
    matches!(line.first()?, b'[' | b'0'..=b'9').then_some(())?;
    let head = line[..line.len().min(48)].utf8_chunks().next()?.valid();
    let rest = &line[head.len() - line_time(head).ok().filter(|_| !is_envelope())?.0.len()..];
    Some(rest.strip_prefix(b" ").unwrap_or(rest))
}

/// `{pod="a", container="b"} text`
#[derive(Default)]
pub struct Logcli {
    /// Every set of labels is padded to the longest.
    widest_labels: usize,
}

impl Logcli {
    pub fn open<'a>(&mut self, text: &'a [u8]) -> Option<Payload<'a>> {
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
        Some(Payload { container, ..Payload::new(&rest[padding..]) })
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
fn cri(text: &[u8]) -> Option<Payload<'_>> {
    let (stream, rest) = text.split_at_checked(7)?;
    let stderr = stream == b"stderr ";
    let (tags, text) = (stderr || stream == b"stdout ").then(|| split_word(rest))?;
    let ([tag @ (b'F' | b'P')] | [tag @ (b'F' | b'P'), b':', ..]) = tags else {
        return None;
    };
    Some(Payload { part: Some(Fragment { stderr, last: *tag == b'F' }), ..Payload::new(text) })
}

fn without_inner_stamps(mut text: &[u8]) -> Cow<'_, [u8]> {
    let mut joined = Vec::new();
    while let Some((piece, after)) = text.split_at_checked(DOCKER_PIECE)
        && let Some((_, rest)) = leading_stamp(after)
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
pub fn journal(line: &[u8]) -> Option<Payload<'_>> {
    let month = line.iter().take(10).position(|&byte| byte == b' ')?;
    let [b' ' | b'0'..=b'3', b'0'..=b'9', b' ', _, _, b':', _, _, b':', ..] = line[month + 1..] else {
        return None;
    };
    let content = journal_source(split_word(&line[month + 4..]).1)?;
    let time = time::leading(line).or_else(|| time::leading(&line[month + 4..]));
    Some(Payload { time: time.map(|(time, _)| time), ..content })
}

/// `host unit[394]: text`
fn journal_source(text: &[u8]) -> Option<Payload<'_>> {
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
    (is_host && !is_level(host)).then(|| of_container(if is_host_unit(unit) { b"" } else { unit }, text))
}

/// `a.log:12:text` for a line that `grep -n` matched in one of several files, and `a.log-13-text` for its context.
pub fn grep(line: &[u8]) -> Option<Payload<'_>> {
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
pub fn kubectl(line: &[u8]) -> Option<Payload<'_>> {
    let (name, text) = split_word(line.strip_prefix(b"[pod/")?);
    Some(of_container(name.strip_suffix(b"]")?, text))
}

/// Markdown's or mail's `> text`, to any depth. Python's `>>>` prompt is not quoting.
pub fn quoted(line: &[u8]) -> Option<Payload<'_>> {
    let mut text = line;
    while let Some(rest) = text.strip_prefix(b">>").or_else(|| text.strip_prefix(b">")).and_then(after_space) {
        text = rest;
    }
    (text.len() < line.len()).then(|| Payload::new(text))
}

/// Reads Docker Compose's `name  | text`, and tells it from a table row or a shell pipe.
#[derive(Default)]
pub struct Compose {
    names: Vec<Vec<u8>>,
}

impl Compose {
    pub fn open<'a>(&mut self, line: &'a [u8]) -> Option<Payload<'a>> {
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'@');
        let (name, rest) = line.split_at(line.iter().take_while(is_name).count());
        let padding = rest.iter().take_while(|&&byte| byte == b' ').count();
        let text = after_space(rest[padding..].strip_prefix(b"|").filter(|_| padding > 0)?)?;
        if !self.names.iter().any(|known| known == name) {
            if !is_container(name, padding, text) {
                return None;
            }
            if self.names.len() < MAX_COMPOSE_NAMES {
                self.names.push(name.to_vec());
            }
        }
        Some(of_container(name, text))
    }

    /// The container that `NAME exited with code 1` is about. Compose v1 adds the project's name here, but not in the
    /// prefix.
    pub fn exited(&self, line: &[u8]) -> Option<Cow<'_, str>> {
        let (name, rest) = if self.names.is_empty() { return None } else { split_word(line) };
        let known = self.names.iter().filter(|known| rest.starts_with(b"exited with code ") && name.ends_with(known));
        known.max_by_key(|known| known.len()).map(|known| to_text(known))
    }
}

fn is_container(name: &[u8], padding: usize, text: &[u8]) -> bool {
    if !name.iter().any(u8::is_ascii_alphabetic) || is_level(name) {
        return false;
    }
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let is_replica = digits > 0 && matches!(name[name.len() - digits - 1], b'-' | b'_');
    let has_columns = memchr::memmem::find(text, b" | ").is_some();
    let is_heading = name[0].is_ascii_uppercase() && name.iter().all(u8::is_ascii_alphabetic);
    let is_log = !text.first().is_some_and(u8::is_ascii_lowercase) && {
        let word = split_word(text).0;
        is_level(word.strip_suffix(b":").unwrap_or(word)) || word.starts_with(b"(") || word == b"Traceback"
    };
    is_replica || (!has_columns && (is_log || (padding > 1 && !is_heading)))
}

fn of_container<'a>(name: &'a [u8], text: &'a [u8]) -> Payload<'a> {
    Payload { container: to_text(name), ..Payload::new(text) }
}

/// The text after a prefix's closing space. An empty line may lack the space.
fn after_space(text: &[u8]) -> Option<&[u8]> {
    if text.is_empty() { Some(text) } else { text.strip_prefix(b" ") }
}
