//! Takes the nested prefixes off a line: the [`formats`] of processes and loggers, and the line numbers,
//! times and margins that other tools add.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{opt, recognize};
use nom::sequence::{delimited, preceded};

use super::event::{Prefix, RecordFields};
use super::formats::{self, tags::rank_in_name};
use super::token::{ParseResult, clock, digits, field, gap, lit, number, reject, run, spaces, timestamp};
use crate::logs::lists::{HTTP_REASONS, starts_with_any};
use crate::logs::time::WrittenTime;

const MAX_DEPTH: usize = 12;

/// The process that a line's tags name. A pid in a logger's prefix does not count, because the
/// further lines of that logger's message do not repeat it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProcessTags<'a> {
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub process: Option<&'a str>,
}

/// All the prefixes of a line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Head<'a> {
    pub prefix: Prefix<'a>,
    pub origin: ProcessTags<'a>,
    /// Of the outermost tag. Ray puts a replica's tag before that of the process inside it.
    pub outer_pid: Option<u32>,
    /// A logger wrote the line, rather than `print` or the interpreter.
    pub logged: bool,
}

impl<'a> Head<'a> {
    pub fn is_bare(&self) -> bool {
        !self.logged && self.origin == ProcessTags::default()
    }

    fn add_tag(&mut self, tag: Prefix<'a>) {
        self.outer_pid = self.outer_pid.or(tag.pid);
        let Self { prefix, origin, .. } = self;
        origin.process = tag.process.or(origin.process);
        origin.pid = tag.pid.or(origin.pid);
        origin.rank = tag.rank.or(origin.rank);
        if tag.process.is_some() || tag.pid.is_some() {
            (prefix.process, prefix.pid) = (origin.process, origin.pid);
        }
        prefix.rank = origin.rank;
        prefix.host = tag.host.or(prefix.host);
        prefix.time = tag.time.or(prefix.time);
    }

    fn add_logger(&mut self, inner: Prefix<'a>) {
        let outer = self.prefix;
        self.logged = true;
        self.prefix = Prefix {
            time: inner.time.or(outer.time),
            level: inner.level.or(outer.level),
            component: inner.component.or(outer.component),
            process: outer.process.or(inner.process),
            pid: outer.pid.or(inner.pid),
            rank: outer.rank,
            host: inner.host.or(outer.host),
            location: inner.location.or(outer.location),
        };
    }
}

/// Returns the prefixes, and the message with its indentation. The `fields` of a structured record count as the
/// outermost prefix.
pub fn peel<'a>(fields: Option<&'a RecordFields>, line: &'a str) -> (Head<'a>, &'a str) {
    let mut head = Head::default();
    let mut rest = line;
    if let Some(prefix) = fields.map(|fields| fields.prefix.convert()) {
        head.add_tag(Prefix { rank: prefix.process.and_then(rank_in_name), ..prefix });
        prefix.level.inspect(|_| head.add_logger(prefix));
    } else {
        rest = without_paste_margin(line);
    }
    for depth in 0..MAX_DEPTH {
        let Ok((inner, ())) = peel_one(rest, &mut head, depth == 0 && fields.is_none()) else { break };
        rest = inner;
    }
    (head, rest)
}

/// Drops Markdown's `> `, and indentation that comes before a prefix rather than a message.
fn without_paste_margin(line: &str) -> &str {
    let line = if line == ">" { "" } else { line.strip_prefix("> ").unwrap_or(line) };
    let text = line.trim_ascii_start();
    let is_tag = || formats::tag(text).is_ok_and(|(rest, _)| !rest.is_empty() || !text.starts_with('('));
    let may_be_logger =
        matches!(text.as_bytes(), [b'[' | b'0'..=b'9', ..] | [b'A'..=b'Z', b'A'..=b'Z' | b'0'..=b'9', ..]);
    if text.len() < line.len() && (is_tag() || may_be_logger && formats::logger(text).is_ok()) { text } else { line }
}

/// Takes off one prefix. `head` changes only on success.
fn peel_one<'a>(input: &'a str, head: &mut Head<'a>, is_outermost: bool) -> ParseResult<'a, ()> {
    let Some(first) = input.bytes().next() else { return reject() };
    let may_be_number = is_outermost && matches!(first, b' ' | b'0'..=b'9');
    let tagged = match formats::tag(input) {
        Ok((rest, tag)) => Ok((rest, head.add_tag(tag))),
        _ if may_be_number && let Ok((rest, tag)) = task_label(input) => Ok((rest, head.add_tag(tag))),
        _ if may_be_number => line_counter(input),
        // Buildkite's time stamp.
        _ => (lit("_bk;t="), digits, opt(lit("\x07"))).map(drop).parse(input),
    };
    if tagged.is_ok() || first == b' ' {
        return tagged;
    }
    if let Ok((rest, prefix)) = formats::logger(input) {
        head.add_logger(prefix);
        return Ok((rest, ()));
    }
    if head.logged || !matches!(first, b'[' | b'k' | b'0'..=b'9') {
        return reject();
    }
    let (rest, time) = line_time(input)?;
    head.prefix.time = Some(WrittenTime(time));
    gap(rest)
}

/// srun's ` 5: `. Python indents by twos, so an odd number of spaces tells it from `grep -n`.
fn task_label(input: &str) -> ParseResult<'_, Prefix<'_>> {
    let padding = input.bytes().take(3).take_while(|&byte| byte == b' ').count();
    let (rest, (task, ())) = (number, lit(":")).parse(&input[padding..])?;
    let text = rest.trim_ascii_start();
    let is_label = text.is_empty() || (rest.len() - text.len()) % 2 == 1 || text.starts_with(['^', '~']);
    if !is_label || task >= 400 && starts_with_any(text, &HTTP_REASONS) {
        return reject();
    }
    gap(rest).map(|(rest, ())| (rest, Prefix { rank: Some(task), ..Prefix::default() }))
}

/// Kaggle's `231.4s 158 `, and the `12:` and `12-` of `grep -n`.
fn line_counter(input: &str) -> ParseResult<'_, ()> {
    let (rest, _) = digits(input)?;
    if let Ok((rest, _)) = (lit("."), digits, lit("s"), spaces, digits).parse(rest) {
        return Ok((rest.strip_prefix([' ', '\t']).unwrap_or(rest), ()));
    }
    let (text, mark) = alt((lit(":").map(|()| b':'), lit("-").map(|()| b'-'))).parse(rest)?;
    let follows = match text.as_bytes().first() {
        Some(b'0'..=b'9') => timestamp(text).is_ok() && timestamp(input).is_err(),
        None | Some(b'(' | b'[' | b'A'..=b'Z') => true,
        Some(b' ') => text.starts_with("  "),
        Some(_) => mark == b':',
    };
    if follows { Ok((text, ())) } else { reject() }
}

/// A leading time that is not part of a logger's prefix: dmesg's forms, or a bare date.
pub fn line_time(input: &str) -> ParseResult<'_, &str> {
    let word = || field(|byte| byte.is_ascii_alphabetic());
    let uptime = preceded(opt(spaces), recognize((digits, lit("."), digits)));
    let calendar = recognize((word(), spaces, word(), spaces, digits, spaces, clock, spaces, digits));
    let facility = (lit("kern"), spaces, lit(":"), word(), run(|byte| byte == b' ' || byte == b':'));
    let time = alt((timestamp, delimited(lit("["), alt((timestamp, uptime, calendar)), lit("]"))));
    delimited(opt(facility), time, opt(lit(":"))).parse(input)
}
