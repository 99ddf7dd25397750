//! Secrets in a shell script: where a word ends, and a reference that holds in any quotes.

use nom::Offset;

use super::lex::{self, Piece, RawWord};
use crate::launch::excerpt::{Span, Splice, line_start};
use crate::launch::secrets::{Reference, Replacements};
use crate::safe::Secret;

/// Every word of the script, in order.
fn words(script: &str) -> Vec<RawWord<'_>> {
    let mut words = Vec::new();
    for mut word in lex::statements(script).into_iter().flat_map(|statement| statement.words) {
        let items = word.array.take();
        words.push(word);
        words.extend(items.into_iter().flatten());
    }
    words
}

fn word_at<'w, 's>(words: &'w [RawWord<'s>], at: usize) -> Option<&'w RawWord<'s>> {
    words.get(words.partition_point(|word| word.range.end <= at)).filter(|word| word.range.contains(&at))
}

/// Fits what was found in the plain text to the shell's words.
pub fn refine(script: &str, found: &mut [Secret]) {
    let words = if found.is_empty() { Vec::new() } else { words(script) };
    for Secret { span, name } in found {
        let Some(word) = word_at(&words, span.start) else { continue };
        let written = &script[word.range.clone()];
        let lead = script[word.range.start..span.start].trim_matches(['"', '\'']);
        let is_value = lead.is_empty() || lead.strip_suffix('=') == Some(name);
        // As in `bash -c "TOKEN=a vllm serve"`.
        let is_script = !lead.is_empty() && written.starts_with(['"', '\'']) && written.contains(char::is_whitespace);
        if span.end > word.range.end {
            // In `TOKEN=a;vllm serve` another command follows.
            let rest = script[word.range.end..span.end].trim_start_matches([';', '&', '|', '<', '>', ')']);
            let is_command = rest.chars().all(|c| c.is_ascii_lowercase() || "/._-".contains(c));
            span.end = if is_command { word.range.end } else { span.end };
        } else if is_value && !is_script && !written.contains(['$', '`', ',']) {
            // A value goes on through quotes and escapes, to the end of its word.
            span.end = span.end.max(word.range.end - usize::from(written.ends_with(['"', '\''])));
        }
    }
}

/// The quote that is open at a byte of a word's literal text. None inside an expansion.
fn quote_at(script: &str, pieces: &[Piece], at: usize, outer: &'static str) -> Option<&'static str> {
    let holds = |written: &str| (script.offset(written)..script.offset(written) + written.len()).contains(&at);
    pieces.iter().find_map(|piece| match piece {
        Piece::Text(written) | Piece::Escaped { written, .. } if holds(written) => Some(outer),
        Piece::Quoted { written, pieces, .. } if holds(written) => {
            let quote = ["\"", "'"].into_iter().find(|quote| written.starts_with(quote))?;
            quote_at(script, pieces, at, quote)
        }
        _ => None,
    })
}

fn reference(script: &str, word: &RawWord, Reference { span, variable }: &Reference) -> Option<Splice> {
    let (before, after) = (&script[word.range.start..span.start], script.get(span.end..word.range.end)?);
    let (name, end) = (before.trim_end_matches(['"', '\'']), after.trim_start_matches(['"', '\'']));
    if let Some(name) = name.strip_suffix(":-").or(name.strip_suffix(":=")).filter(|_| end.starts_with('}')) {
        let default = word.range.start + name.len() + 2..word.range.end - end.len();
        let is_own = name.ends_with(&format!("${{{variable}"));
        return Some(Splice::new(default, if is_own { String::new() } else { format!("${variable}") }));
    }
    let opened = quote_at(script, &word.pieces, span.start, "")?;
    let closed = quote_at(script, &word.pieces, span.end - 1, "")?;
    // In a script inside this word, a quote within the secret may have its partner outside it.
    let is_nested = [before, after].iter().any(|text| text.contains(char::is_whitespace));
    if (is_nested && script[span.clone()].contains(['"', '\''])) || (opened == "'" && before.ends_with("$'")) {
        return None;
    }
    let joins = after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let name = if joins { format!("${{{variable}}}") } else { format!("${variable}") };
    // Single quotes end for the reference; if they would be left empty, they go.
    let (wider, open) = match opened {
        "\"" => (0, ""),
        "'" if before.ends_with('\'') => (1, "\""),
        "'" => (0, "'\""),
        _ => (0, "\""),
    };
    let (longer, close) = match closed {
        "\"" => (0, ""),
        "'" if after.starts_with('\'') => (1, "\""),
        "'" => (0, "\"'"),
        _ => (0, "\""),
    };
    Some(Splice::new(span.start - wider..span.end + longer, format!("{open}{name}{close}")))
}

/// Slurm reads `#SBATCH` lines, and a here-document may have lines that start with `#`.
fn is_in_comment(script: &str, words: &[RawWord], span: &Span) -> bool {
    let start = line_start(script, span.start);
    let mut hashes = script[start..span.start].match_indices('#').map(|(at, _)| start + at);
    let starts_comment =
        |&at: &usize| word_at(words, at).is_none() && (at == start || script[..at].ends_with([' ', '\t']));
    hashes.find(starts_comment).is_some_and(|at| !script[at..].starts_with("#SBATCH"))
        && !script[span.clone()].contains('\n')
        && !script[..start].contains("<<")
}

pub fn replace(script: &str, references: &[Reference]) -> Option<Replacements> {
    let (words, mut replacements) = (words(script), Replacements::default());
    for secret in references {
        match word_at(&words, secret.span.start) {
            Some(word) => replacements.refer(reference(script, word, secret)?, &secret.variable),
            None if is_in_comment(script, &words, &secret.span) => replacements.mask(&secret.span),
            None => return None,
        }
    }
    Some(replacements)
}

/// Whether the text is one command, or several joined on one line, with no comment.
pub fn is_single_command(script: &str) -> bool {
    let statements = lex::statements(script);
    let words = words(script);
    let has_comment = script.match_indices('#').any(|(at, _)| word_at(&words, at).is_none());
    !has_comment && !script.contains("<<") && statements.iter().rev().skip(1).all(|statement| !statement.ends_line)
}
