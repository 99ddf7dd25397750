//! Secrets in Python: only a string or a comment can hold one, and `os.environ` takes its place.

use super::{Reference, SecretEdit};
use crate::launch::syntax::python::lex::{Token, Tokens};
use crate::launch::text::{Span, Splice, line_start, span_of};
use crate::report::redact::{self, Secret};

/// How many tokens of an expression are searched for strings.
const MAX_VALUE: usize = 64;

/// What an open bracket means for the strings inside it.
#[derive(PartialEq)]
enum Bracket {
    /// `(a or "b")`: any of them may be the result.
    Grouping,
    /// `getenv("NAME", "default")`: all but the first may be.
    Lookup,
    /// A subscript or another call: none is.
    Other,
}

impl Tokens<'_> {
    fn index_at(&self, at: usize) -> Option<usize> {
        let index = self.spans.partition_point(|span| span.end <= at);
        self.spans.get(index)?.contains(&at).then_some(index)
    }

    fn body(&self, index: usize) -> Option<Span> {
        let Token::Text { body, .. } = self.list.get(index)? else { return None };
        Some(span_of(self.source, body))
    }

    /// The string literals that the expression at `start` can evaluate to.
    fn results(&self, start: usize) -> Vec<Span> {
        let (mut results, mut calls) = (Vec::new(), Vec::new());
        for index in (start..self.list.len()).take(MAX_VALUE) {
            let previous = self.list[index - 1];
            let is_new_line =
                index > start && self.source[self.spans[index - 1].end..self.spans[index].start].contains('\n');
            match self.list[index] {
                _ if calls.is_empty() && is_new_line => break,
                Token::Atom("if") | Token::Mark(',' | ')' | ']' | '}') if calls.is_empty() => break,
                Token::Mark('(' | '[' | '{') => calls.push(match previous {
                    Token::Atom(callee) if callee.ends_with("getenv") || callee.strip_suffix(".get").is_some() => {
                        Bracket::Lookup
                    }
                    Token::Atom("or") | Token::Mark('=' | ':' | '(' | '+') => Bracket::Grouping,
                    _ => Bracket::Other,
                }),
                Token::Mark(')' | ']' | '}') => drop(calls.pop()),
                _ if calls.contains(&Bracket::Other)
                    || (calls.last() == Some(&Bracket::Lookup) && previous == Token::Mark('(')) => {}
                _ => results.extend(self.body(index)),
            }
        }
        results
    }

    /// If the token at `index` is a name that is given a value: the name, and the value's first token.
    fn value_of(&self, index: usize) -> Option<(&str, usize)> {
        match self.list[index..] {
            [_, Token::Mark('='), Token::Mark('='), ..] => None,
            [Token::Atom(name), Token::Mark('='), ..] | [Token::Text { body: name, .. }, Token::Mark(':'), ..] => {
                Some((name, index + 2))
            }
            [Token::Text { body, .. }, Token::Mark(']'), Token::Mark('='), ..] => Some((body, index + 3)),
            [Token::Atom(callee), Token::Mark('('), Token::Text { body, .. }, ..]
                if callee.ends_with(".add_argument") =>
            {
                let default = self.brackets(index + 1)?.items.into_iter().find(|item| item.key == Some("default"))?;
                Some((body, default.value.start))
            }
            _ => None,
        }
    }
}

/// Drops matches that are code, and adds strings that reach a secret's name through an expression.
pub fn refine(source: &str, found: &mut Vec<Secret>) {
    let tokens = Tokens::new(source);
    found.retain_mut(|Secret { span, .. }| {
        let Some(index) = tokens.index_at(span.start) else { return true };
        let body = tokens.body(index);
        if let Some(body) = &body {
            *span = span.start.clamp(body.start, body.end)..span.end.clamp(body.start, body.end);
        }
        let is_field =
            matches!(tokens.list[index], Token::Text { is_format: true, .. }) && source[span.clone()].contains('{');
        // A notebook's `!command` and `%env` lines are not Python.
        let is_magic = || source[line_start(source, span.start)..].starts_with(['!', '%']);
        // An identifier that looks generated is a secret that has lost its quotes.
        let is_bare = body.is_none() && redact::looks_generated(&source[span.clone()]);
        (body.is_some() && !is_field) || is_bare || is_magic()
    });
    for (name, start) in (0..tokens.list.len()).filter_map(|index| tokens.value_of(index)) {
        let results = if redact::is_secret_name(name) { tokens.results(start) } else { Vec::new() };
        let is_secret = |span: &Span| {
            let value = &source[span.clone()];
            redact::is_secret(name, value)
                && !value.contains('{')
                && !value.ends_with(' ')
                && !value.starts_with("Bearer ")
        };
        found.extend(results.into_iter().filter(is_secret).map(|span| Secret::new(span, name)));
    }
}

pub(super) fn replace(source: &str, references: &[Reference]) -> Option<Vec<SecretEdit>> {
    let tokens = Tokens::new(source);
    references.iter().map(|reference| replacement(&tokens, reference)).collect()
}

fn replacement(tokens: &Tokens, reference @ Reference { span, variable }: &Reference) -> Option<SecretEdit> {
    let source = tokens.source;
    let Some(index) = tokens.index_at(span.start) else {
        return (!source[span.clone()].contains('\n')).then(|| reference.masked());
    };
    let (body, literal) = (tokens.body(index)?, tokens.spans[index].clone());
    let quote = &source[literal.start..body.start];
    // Adjacent string literals are concatenated, and an expression cannot be one of them.
    let is_joined = tokens.body(index + 1).or_else(|| tokens.body(index.checked_sub(1)?)).is_some();
    if is_joined || !["\"", "'"].contains(&quote) {
        return None;
    }
    let quoted = |part: &str| (!part.is_empty()).then(|| format!("{quote}{part}{quote}"));
    let (before, after) = (source.get(body.start..span.start)?, source.get(span.end..body.end)?);
    let parts = [quoted(before), Some(format!("os.environ[\"{variable}\"]")), quoted(after)];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    let sum = if let [only] = &parts[..] { only.clone() } else { format!("({})", parts.join(" + ")) };
    Some(reference.written_as(Splice::new(literal, sum)))
}
