//! The level of a line that has no logger's prefix, where its own words give one.

use super::Level;
use super::token::{clip, level_word};

/// The text before the first space, and after it.
fn split_word(text: &str) -> (&str, Option<&str>) {
    text.bytes().position(|byte| byte == b' ').map_or((text, None), |space| (&text[..space], Some(&text[space + 1..])))
}

/// Reads `ERROR: …`, `slurmstepd: error: …`, `docker: Error response…`, `[TensorRT-LLM][ERROR] …`.
pub fn stated_by(message: &str) -> Option<Level> {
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
        if rest.starts_with("Error response from daemon") || rest.starts_with("Error from server") {
            return Some(Level::Error);
        }
        let (label, after) = split_word(rest);
        rest = after.filter(|_| !label.is_empty())?;
        match label {
            "error:" | "Error:" | "ERROR:" => return Some(Level::Error),
            "warning:" | "Warning:" | "WARNING:" => return Some(Level::Warning),
            _ if label.starts_with(['"', '\'', '{', '#']) => return None,
            // `vllm serve: error:` and `fatal error:`, but not a sentence that ends in `error:`.
            _ if label.ends_with(':') || matches!(label, "fatal" | "LLVM") => {}
            _ if let (word, Some(after)) = split_word(rest)
                && word.ends_with(':')
                && word.len() > 1
                && split_word(after).0 == "error:" => {}
            _ => return None,
        }
    }
    None
}
