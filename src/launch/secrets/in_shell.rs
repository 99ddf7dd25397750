//! Secrets in a shell script: fits each to its word, and writes a reference that expands in any quotes.

use super::{Reference, SecretEdit};
use crate::launch::syntax::shell::lex::{RawWord, WordPart, word_at, words};
use crate::launch::text::{Span, Splice, line_start, span_of};
use crate::report::redact::Secret;

/// Trims or extends each match to fit the shell's words.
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
fn quote_at(script: &str, parts: &[WordPart], at: usize, outer: &'static str) -> Option<&'static str> {
    let holds = |written: &str| span_of(script, written).contains(&at);
    parts.iter().find_map(|part| match part {
        WordPart::Text(written) | WordPart::Escaped { written, .. } if holds(written) => Some(outer),
        WordPart::Quoted { written, parts, .. } if holds(written) => {
            let quote = ["\"", "'"].into_iter().find(|quote| written.starts_with(quote))?;
            quote_at(script, parts, at, quote)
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
    let opened = quote_at(script, &word.parts, span.start, "")?;
    let closed = quote_at(script, &word.parts, span.end - 1, "")?;
    // In a nested script, a quote inside the secret may be closed outside it.
    let is_nested = [before, after].iter().any(|text| text.contains(char::is_whitespace));
    if (is_nested && script[span.clone()].contains(['"', '\''])) || (opened == "'" && before.ends_with("$'")) {
        return None;
    }
    let joins = after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let name = if joins { format!("${{{variable}}}") } else { format!("${variable}") };
    // Single quotes are closed around the reference, and dropped if that would leave them empty.
    let switch_quotes = |quote, is_at_its_end, reopened| match quote {
        "\"" => (0, ""),
        "'" if is_at_its_end => (1, "\""),
        "'" => (0, reopened),
        _ => (0, "\""),
    };
    let (wider, open) = switch_quotes(opened, before.ends_with('\''), "'\"");
    let (longer, close) = switch_quotes(closed, after.starts_with('\''), "\"'");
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

pub(super) fn replace(script: &str, references: &[Reference]) -> Option<Vec<SecretEdit>> {
    let words = words(script);
    let replacement = |secret: &Reference| match word_at(&words, secret.span.start) {
        Some(word) => Some(secret.written_as(reference(script, word, secret)?)),
        None => is_in_comment(script, &words, &secret.span).then(|| secret.masked()),
    };
    references.iter().map(replacement).collect()
}
