//! Finds the level of a line that has no known logger's prefix, from its first words.

use super::event::Level;
use super::token::{clip, level_word};
use crate::logs::lists::{ERROR_OPENINGS, starts_with_any};

/// How many fields of a logger's prefix may come before its level.
const FIELDS_BEFORE_LEVEL: usize = 8;

/// `is_timed`: a time stamp has already been taken off the line.
pub fn stated_by(message: &str, is_timed: bool) -> Option<Level> {
    in_opening_words(message).or_else(|| in_unknown_format(message, is_timed))
}

/// The level among the first fields of any logger's line: `ERROR` after a time, `[error]`, `level=error`.
fn in_unknown_format(message: &str, mut is_timed: bool) -> Option<Level> {
    if message.starts_with(['"', '\'', '{', '#', '|']) {
        return None;
    }
    let mut plain_words = 0;
    for field in clip(message, 200).split([' ', '\t', '|']).filter(|field| field.len() > 1).take(FIELDS_BEFORE_LEVEL) {
        let value = ["level=", "lvl=", "severity="].iter().find_map(|key| field.strip_prefix(key));
        let word = value.unwrap_or(field).trim_matches(|c: char| !c.is_ascii_alphanumeric());
        let is_marked = value.is_some() || field.starts_with(['[', '<']);
        let level = match word {
            _ if is_marked && word.len() <= "critical".len() => whole_level(&word.to_ascii_uppercase()),
            _ if is_timed => whole_level(word),
            _ => None,
        };
        // A logger's name is one or two words; more of them, or one in capitals, are the message.
        let is_capitals = field.bytes().all(|byte| byte.is_ascii_uppercase());
        plain_words += usize::from(field.bytes().all(|byte| byte.is_ascii_alphabetic()));
        if level.is_some() || plain_words > 2 || is_capitals {
            return level;
        }
        is_timed |= field.as_bytes().windows(8).any(|text| matches!(text, [_, _, b':', b'0'..=b'5', _, b':', _, _]));
    }
    None
}

fn whole_level(word: &str) -> Option<Level> {
    level_word(word).ok().filter(|(rest, _)| rest.is_empty()).map(|(_, level)| level)
}

/// Reads `ERROR: …`, `slurmstepd: error: …`, `docker: Error response…`, `[TensorRT-LLM][ERROR] …`.
fn in_opening_words(message: &str) -> Option<Level> {
    if let Some(tagged) = message.strip_prefix("[TensorRT-LLM][") {
        return level_word(tagged).ok().map(|(_, level)| level);
    }
    if let Ok((rest, level)) = level_word(message.strip_prefix("NCCL ").unwrap_or(message))
        && rest.starts_with([':', ' '])
    {
        return Some(level);
    }
    // What comes before the word is a program's name or a source location, so it is short.
    let mut rest = clip(message, 300);
    for _ in 0..3 {
        if starts_with_any(rest, &ERROR_OPENINGS) {
            return Some(Level::Error);
        }
        let (label, after) = rest.split_once(' ').filter(|(label, _)| !label.is_empty())?;
        rest = after;
        match label {
            "error:" | "Error:" | "ERROR:" => return Some(Level::Error),
            "warning:" | "Warning:" | "WARNING:" => return Some(Level::Warning),
            _ if label.starts_with(['"', '\'', '{', '#']) => return None,
            // `vllm serve: error:` and `fatal error:`, but not a sentence that ends in `error:`.
            _ if label.ends_with(':') || matches!(label, "fatal" | "LLVM") => {}
            _ if let Some((word, after)) = rest.split_once(' ')
                && word.ends_with(':')
                && word.len() > 1
                && after.split(' ').next() == Some("error:") => {}
            _ => return None,
        }
    }
    None
}
