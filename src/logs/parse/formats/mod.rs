//! The line prefixes that the parser knows: process tags in [`tags`], and loggers' in [`loggers`].
//!
//! To add one, follow "Adding a log prefix" in docs/inputs.md.

pub mod loggers;
pub mod tags;

use super::event::Prefix;
use super::token::{ParseResult, reject};

pub struct PrefixFormat {
    /// The characters with which the prefix can start, or "" for any. Other lines are not tried.
    pub starts: &'static str,
    /// Takes the prefix and one space after it. Further spaces are the message's indentation.
    pub parse: fn(&str) -> ParseResult<'_, Prefix<'_>>,
    /// Lines, each with what the parser must make of it: `Level logger <time> at=… process=… pid=… rank=… host=… | message`.
    #[cfg_attr(not(test), expect(dead_code, reason = "only a test reads the samples"))]
    pub samples: &'static [(&'static str, &'static str)],
}

/// Parses a tag that names the process which wrote the line.
pub fn tag(input: &str) -> ParseResult<'_, Prefix<'_>> {
    first_match(tags::FORMATS, input)
}

/// Parses one logger's prefix.
pub fn logger(input: &str) -> ParseResult<'_, Prefix<'_>> {
    first_match(loggers::FORMATS, input)
}

#[inline]
fn first_match<'a>(formats: &[PrefixFormat], input: &'a str) -> ParseResult<'a, Prefix<'a>> {
    let Some(first) = input.bytes().next() else { return reject() };
    let mut tried =
        formats.iter().filter(|format| format.starts.is_empty() || format.starts.bytes().any(|byte| byte == first));
    tried.find_map(|format| (format.parse)(input).ok()).map_or_else(reject, Ok)
}
