//! Peels the nested prefixes off a line: those that say who wrote it here, and loggers' in
//! [`super::logger`].

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{opt, recognize};
use nom::sequence::{delimited, preceded};

use super::token::{Parsed, clock, digits, field, gap, lit, number, reject, run, spaces, timestamp};
use super::{Prefix, logger};

const MAX_DEPTH: usize = 12;

/// The process that a line's tags name. What a logger says of the process is no part of it,
/// because the further lines of that logger's message do not repeat it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin<'a> {
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub process: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Head<'a> {
    pub prefix: Prefix<'a>,
    pub origin: Origin<'a>,
    /// A logger wrote the line, where otherwise it was printed raw.
    pub logged: bool,
}

impl Head<'_> {
    pub fn is_bare(&self) -> bool {
        !self.logged && self.origin == Origin::default()
    }

    fn set_rank(&mut self, rank: u32) {
        self.origin.rank = Some(rank);
        self.prefix.rank = Some(rank);
    }
}

/// The prefixes, and the message with its indentation.
pub fn peel(line: &str) -> (Head<'_>, &str) {
    let mut head = Head::default();
    let mut rest = without_paste_margin(line);
    for depth in 0..MAX_DEPTH {
        match layer(rest, &mut head, depth == 0) {
            Ok((inner, ())) => rest = inner,
            Err(_) => break,
        }
    }
    (head, rest)
}

/// Drops Markdown's `> `, and indentation that stands before a prefix rather than a message.
fn without_paste_margin(line: &str) -> &str {
    let line = if line == ">" { "" } else { line.strip_prefix("> ").unwrap_or(line) };
    let text = line.trim_ascii_start();
    let is_prefix = text.len() < line.len()
        && match text.as_bytes() {
            [b'(', ..] => process_tag(text).is_ok_and(|(rest, _)| !rest.is_empty()),
            [b'[', ..] if rank_tag(text).is_ok() => true,
            [b'[' | b'0'..=b'9', ..] | [b'A'..=b'Z', b'A'..=b'Z' | b'0'..=b'9', ..] => logger::record(text).is_ok(),
            _ => false,
        };
    if is_prefix { text } else { line }
}

/// One prefix. `head` changes only on success.
fn layer<'a>(input: &'a str, head: &mut Head<'a>, outermost: bool) -> Parsed<'a, ()> {
    let Some(&first) = input.as_bytes().first() else {
        return reject();
    };
    let tagged = match first {
        b'(' => process_tag(input).map(|(rest, tag)| (rest, tag.apply(head))),
        b'[' => rank_tag(input).map(|(rest, rank)| (rest, head.set_rank(rank))),
        b' ' | b'0'..=b'9' if outermost => {
            task_label(input).map(|(rest, task)| (rest, head.set_rank(task))).or_else(|_| line_counter(input))
        }
        b'_' => (lit("_bk;t="), digits, opt(lit("\x07"))).map(drop).parse(input),
        _ => reject(),
    };
    if tagged.is_ok() || first == b' ' {
        return tagged;
    }
    if let Ok((rest, inner)) = logger::record(input) {
        let outer = head.prefix;
        head.logged = true;
        head.prefix = Prefix {
            time: inner.time.or(outer.time),
            level: inner.level.or(outer.level),
            component: inner.component.or(outer.component),
            process: outer.process.or(inner.process),
            pid: outer.pid.or(inner.pid),
            rank: outer.rank,
            host: inner.host.or(outer.host),
            location: inner.location.or(outer.location),
        };
        return Ok((rest, ()));
    }
    if head.logged || !matches!(first, b'[' | b'k' | b'0'..=b'9') {
        return reject();
    }
    let (rest, time) = line_time(input)?;
    head.prefix.time = Some(time);
    gap(rest)
}

pub struct ProcessTag<'a> {
    pub name: Option<&'a str>,
    pid: Option<u32>,
    host: Option<&'a str>,
}

impl<'a> ProcessTag<'a> {
    fn apply(self, head: &mut Head<'a>) {
        head.origin.process = self.name.or(head.origin.process);
        head.origin.pid = self.pid.or(head.origin.pid);
        head.prefix.process = head.origin.process;
        head.prefix.pid = head.origin.pid;
        head.prefix.host = self.host.or(head.prefix.host);
        if let Some(rank) = self.name.and_then(rank_in_name) {
            head.set_rank(rank);
        }
    }
}

/// `(Worker_TP0 pid=9)`, `(RayWorkerWrapper pid=9, ip=10.0.0.8)`, `(pid=9)`, `(raylet)`.
pub fn process_tag(input: &str) -> Parsed<'_, ProcessTag<'_>> {
    let (rest, inside) = preceded(lit("("), inside_parentheses).parse(input)?;
    let (rest, _) = (lit(")"), gap).parse(rest)?;
    let (inside, host) = match inside.bytes().rposition(|byte| byte == b',') {
        Some(comma) if inside[comma..].starts_with(", ip=") => (&inside[..comma], Some(&inside[comma + 5..])),
        _ => (inside, None),
    };
    let before_digits = inside.trim_end_matches(|c: char| c.is_ascii_digit());
    let (name, pid) = match before_digits.strip_suffix("pid=") {
        Some(name) => (name.trim_end_matches([' ', ',']), Some(number(&inside[before_digits.len()..])?.1)),
        None if inside.starts_with("autoscaler +") => ("autoscaler", None),
        None if inside == "pid=gcs_server" => ("gcs_server", None),
        None if matches!(inside, "raylet" | "gcs_server" | "autoscaler") => (inside, None),
        None => return reject(),
    };
    let name = Some(name).filter(|name| !name.is_empty());
    Ok((rest, ProcessTag { name, pid, host }))
}

/// Ray Data's names hold one level of parentheses: `MapWorker(MapBatches(f))` holds two.
fn inside_parentheses(input: &str) -> Parsed<'_, &str> {
    let mut depth = 0;
    for (at, byte) in input.bytes().enumerate().take(200) {
        match byte {
            b'(' => depth += 1,
            b')' if depth == 0 => return Ok((&input[at..], &input[..at])),
            b')' => depth -= 1,
            _ => {}
        }
    }
    reject()
}

/// `Worker_TP3`, `Worker_PP1_TP3_EP7`, `VllmWorker rank=3`, `Worker_PP1`.
fn rank_in_name(name: &str) -> Option<u32> {
    if !name.ends_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let parts = name.as_bytes().split(|byte| matches!(byte, b'_' | b' ' | b','));
    let ranked = parts.filter_map(|part| {
        let (precedence, digits) = match part {
            [b'T', b'P', digits @ ..] => (0, digits),
            [b'r', b'a', b'n', b'k', b'=', digits @ ..] => (1, digits),
            [b'P', b'P', digits @ ..] => (2, digits),
            _ => return None,
        };
        Some((precedence, str::from_utf8(digits).ok()?.parse().ok()?))
    });
    ranked.min_by_key(|&(precedence, _)| precedence).map(|(_, rank)| rank)
}

/// PyTorch's `[rank3]:`, torchrun's `[default3]:` and mpirun's `[1,3]<stderr>:`.
pub fn rank_tag(input: &str) -> Parsed<'_, u32> {
    let torch = delimited(alt((lit("[rank"), lit("[default"))), number, (lit("]:"), gap));
    let stream = alt((lit("]<stderr>:"), lit("]<stdout>:")));
    let mpi = delimited((lit("["), opt((digits, lit(",")))), number, stream);
    alt((torch, mpi)).parse(input)
}

/// srun's ` 5: `. Python indents by twos, so an odd number of spaces tells it from `grep -n`.
fn task_label(input: &str) -> Parsed<'_, u32> {
    const HTTP_REASONS: [&str; 7] =
        ["Bad ", "Unauthorized", "Forbidden", "Not Found", "Too Many", "Internal Server", "Service Un"];
    let padding = input.bytes().take(3).take_while(|&byte| byte == b' ').count();
    let (rest, (task, ())) = (number, lit(":")).parse(&input[padding..])?;
    let text = rest.trim_ascii_start();
    let is_label = text.is_empty() || (rest.len() - text.len()) % 2 == 1 || text.starts_with(['^', '~']);
    if !is_label || task >= 400 && HTTP_REASONS.iter().any(|reason| text.starts_with(reason)) {
        return reject();
    }
    gap(rest).map(|(rest, ())| (rest, task))
}

/// Kaggle's `231.4s 158 `, and the `12:` and `12-` of `grep -n`.
fn line_counter(input: &str) -> Parsed<'_, ()> {
    let (rest, _) = digits(input)?;
    if let Ok((rest, _)) = (lit("."), digits, lit("s"), spaces, digits).parse(rest) {
        return Ok((rest.strip_prefix([' ', '\t']).unwrap_or(rest), ()));
    }
    let (text, mark) = alt((lit(":").map(|()| b':'), lit("-").map(|()| b'-'))).parse(rest)?;
    let follows = match text.as_bytes().first() {
        None => true,
        Some(b'0'..=b'9') => timestamp(text).is_ok() && timestamp(input).is_err(),
        Some(b'(' | b'[' | b'A'..=b'Z') => true,
        Some(b' ') => text.starts_with("  "),
        Some(_) => mark == b':',
    };
    if follows { Ok((text, ())) } else { reject() }
}

/// A time that something other than a logger put on every line: dmesg's forms, or a bare date.
pub fn line_time(input: &str) -> Parsed<'_, &str> {
    let word = || field(|byte| byte.is_ascii_alphabetic());
    let uptime = preceded(opt(spaces), recognize((digits, lit("."), digits)));
    let calendar = recognize((word(), spaces, word(), spaces, digits, spaces, clock, spaces, digits));
    let facility = (lit("kern"), spaces, lit(":"), word(), run(|byte| byte == b' ' || byte == b':'));
    let time = alt((timestamp, delimited(lit("["), alt((timestamp, uptime, calendar)), lit("]"))));
    delimited(opt(facility), time, opt(lit(":"))).parse(input)
}
