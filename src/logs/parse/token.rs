//! Parsers for the tokens of prefixes and frames: numbers, times, levels and paths.

use nom::branch::alt;
use nom::combinator::{opt, recognize};
use nom::{IResult, Parser};

use super::event::Level;

pub type ParseResult<'a, T> = IResult<&'a str, T, ()>;

pub fn reject<'a, T>() -> ParseResult<'a, T> {
    Err(nom::Err::Error(()))
}

/// Like nom's `tag`, but inlined to a comparison of known length.
#[inline]
pub fn lit<'a>(text: &'static str) -> impl Fn(&'a str) -> ParseResult<'a, ()> {
    move |input| input.strip_prefix(text).map_or_else(reject, |rest| Ok((rest, ())))
}

/// One or more bytes that `accept` takes. It must treat all bytes outside ASCII alike.
#[inline]
pub fn run<'a>(accept: impl Fn(u8) -> bool) -> impl Fn(&'a str) -> ParseResult<'a, &'a str> {
    move |input| match input.bytes().position(|byte| !accept(byte)).unwrap_or(input.len()) {
        0 => reject(),
        end => Ok((&input[end..], &input[..end])),
    }
}

/// Like [`run`], but gives up on anything too long for a prefix, so that a failed attempt is cheap.
#[inline]
pub fn field<'a>(accept: impl Fn(u8) -> bool) -> impl Fn(&'a str) -> ParseResult<'a, &'a str> {
    const LONGEST: usize = 300;
    move |input| match run(&accept)(&input[..input.floor_char_boundary(LONGEST)]) {
        Ok((_, text)) if text.len() < LONGEST - 4 => Ok((&input[text.len()..], text)),
        _ => reject(),
    }
}

#[inline]
pub fn digits(input: &str) -> ParseResult<'_, &str> {
    run(|byte| byte.is_ascii_digit())(input)
}

pub fn number(input: &str) -> ParseResult<'_, u32> {
    digits.map_opt(|digits| digits.parse().ok()).parse(input)
}

#[inline]
pub fn spaces(input: &str) -> ParseResult<'_, &str> {
    run(|byte| byte == b' ' || byte == b'\t')(input)
}

/// The one optional space between a prefix and the message. Any more are the message's indentation.
#[inline]
pub fn gap(input: &str) -> ParseResult<'_, ()> {
    opt(lit(" ")).map(drop).parse(input)
}

/// Text of the same shape as `shape`, in which `9` stands for any digit.
#[inline]
fn pattern<'a>(shape: &'static str) -> impl Fn(&'a str) -> ParseResult<'a, ()> {
    let fits = |(want, byte): (u8, u8)| if want == b'9' { byte.is_ascii_digit() } else { byte == want };
    move |input| match input.split_at_checked(shape.len()) {
        Some((text, rest)) if shape.bytes().zip(text.bytes()).all(fits) => Ok((rest, ())),
        _ => reject(),
    }
}

/// `19:27:36`, with any fraction and zone.
pub fn clock(input: &str) -> ParseResult<'_, &str> {
    let (rest, ()) = pattern("99:99:99")(input)?;
    let (rest, _) = opt((alt((lit("."), lit(","))), opt(digits))).parse(rest)?;
    let zone = alt((lit("Z"), pattern("+99:99"), pattern("-99:99"), pattern("+9999"), pattern("-9999")));
    let (rest, _) = opt(zone).parse(rest)?;
    Ok((rest, &input[..input.len() - rest.len()]))
}

/// A date, with or without its year, and a time of day.
pub fn timestamp(input: &str) -> ParseResult<'_, &str> {
    let date = alt((pattern("99-99"), pattern("9999-99-99"), pattern("99/99/9999"), pattern("9999/99/99")));
    recognize((date, alt((lit(" "), lit("T"), lit("-"), lit("_"))), clock)).parse(input)
}

pub fn level_word(input: &str) -> ParseResult<'_, Level> {
    let (rest, word) = field(|byte| byte.is_ascii_alphanumeric() || byte == b'_')(input)?;
    let level = match word {
        "INFO" | "SUCCESS" | "NOTICE" => Level::Info,
        "ERROR" => Level::Error,
        "WARNING" | "WARN" => Level::Warning,
        "DEBUG" | "TRACE" => Level::Debug,
        "CRITICAL" | "FATAL" => Level::Fatal,
        _ => return reject(),
    };
    Ok((rest, level))
}

pub fn level_letter(input: &str) -> ParseResult<'_, Level> {
    let level = match input.as_bytes().first() {
        Some(b'D' | b'V') => Level::Debug,
        Some(b'I') => Level::Info,
        Some(b'W') => Level::Warning,
        Some(b'E') => Level::Error,
        Some(b'F' | b'C') => Level::Fatal,
        _ => return reject(),
    };
    Ok((&input[1..], level))
}

#[inline]
pub fn is_path_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'/' | b'-' | b'+' | b'\\' | b'~' | b'@')
}

/// `core.py:946`, `torch/distributed/run.py:982`.
pub fn location(input: &str) -> ParseResult<'_, &str> {
    let file = field(is_path_byte).map_opt(|file| file.contains('.').then_some(()));
    recognize((file, lit(":"), digits)).parse(input)
}

/// At most `limit` bytes of `text`, cut between characters.
pub fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}
