//! The tags with which a launcher or platform says which process wrote a line. They are on every line of a
//! process, tracebacks included, so they keep the tracebacks of different processes apart.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};

use super::PrefixFormat;
use crate::logs::parse::event::Prefix;
use crate::logs::parse::token::{ParseResult, digits, gap, lit, number, reject};

/// The first that matches is used.
pub const FORMATS: &[PrefixFormat] = &[
    PrefixFormat {
        starts: "(",
        parse: process_tag,
        samples: &[
            ("(Worker_TP3 pid=9) up", "process=Worker_TP3 pid=9 rank=3 | up"),
            ("(Actor pid=1, ip=10.0.0.2) up", "process=Actor pid=1 host=10.0.0.2 | up"),
            ("(raylet) up", "process=raylet | up"),
        ],
    },
    PrefixFormat {
        starts: "[",
        parse: rank_tag,
        samples: &[("[rank3]: up", "rank=3 | up"), ("[1,3]<stderr>:up", "rank=3 | up")],
    },
];

/// `(Worker_TP0 pid=9)`, `(RayWorkerWrapper pid=9, ip=10.0.0.8)`, `(pid=9)`, `(raylet)`.
pub fn process_tag(input: &str) -> ParseResult<'_, Prefix<'_>> {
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
    Ok((rest, Prefix { process: name, pid, host, rank: name.and_then(rank_in_name), ..Prefix::default() }))
}

/// Ray Data's names hold one level of parentheses: `MapWorker(MapBatches(f))` holds two.
fn inside_parentheses(input: &str) -> ParseResult<'_, &str> {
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
pub fn rank_in_name(name: &str) -> Option<u32> {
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
pub fn rank_tag(input: &str) -> ParseResult<'_, Prefix<'_>> {
    let torch = delimited(alt((lit("[rank"), lit("[default"))), number, (lit("]:"), gap));
    let stream = alt((lit("]<stderr>:"), lit("]<stdout>:")));
    let mpi = delimited((lit("["), opt((digits, lit(",")))), number, stream);
    alt((torch, mpi)).map(|rank| Prefix { rank: Some(rank), ..Prefix::default() }).parse(input)
}
