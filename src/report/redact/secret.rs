//! A secret's place in a text, and the helpers that every detector uses.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub span: Range<usize>,
    /// The variable, flag or key that it is given to; may be empty.
    pub name: String,
}

impl Secret {
    pub fn new(span: Range<usize>, name: &str) -> Self {
        Self { span, name: name.to_owned() }
    }
}

/// Sorts secrets, and joins those that overlap.
pub fn merged(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.retain(|secret| !secret.span.is_empty());
    secrets.sort_by_key(|secret| secret.span.start);
    secrets.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
        }
        overlaps
    });
    secrets
}

pub fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The run of characters from `start` that `belongs` accepts.
pub fn span(text: &str, start: usize, belongs: impl Fn(char) -> bool) -> Range<usize> {
    start..text[start..].find(|c| !belongs(c)).map_or(text.len(), |length| start + length)
}
