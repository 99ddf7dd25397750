//! Secrets in Python: only a string or a comment can hold one, and `os.environ` takes its place.

use nom::Offset;

use super::lex::{Token, Tokens};
use crate::launch::excerpt::{Span, Splice};
use crate::launch::secrets::{Reference, Replacements};
use crate::safe::{self, Secret};

/// No secret's value is an expression of more tokens.
const LONGEST_VALUE: usize = 64;

impl Tokens<'_> {
    fn index_at(&self, at: usize) -> Option<usize> {
        let index = self.spans.partition_point(|span| span.end <= at);
        self.spans.get(index)?.contains(&at).then_some(index)
    }

    fn body(&self, index: usize) -> Option<Span> {
        let Token::Text { body, .. } = self.tokens.get(index)? else { return None };
        Some(self.source.offset(body)..self.source.offset(body) + body.len())
    }

    /// The strings that the expression at `start` can come to: not a subscript, nor a call's first argument.
    fn results(&self, start: usize) -> Vec<Span> {
        let (mut results, mut calls) = (Vec::new(), Vec::new());
        for index in (start..self.tokens.len()).take(LONGEST_VALUE) {
            let previous = self.tokens[index - 1];
            let is_new_line =
                index > start && self.source[self.spans[index - 1].end..self.spans[index].start].contains('\n');
            match self.tokens[index] {
                _ if calls.is_empty() && is_new_line => break,
                Token::Atom("if") | Token::Mark(',' | ')' | ']' | '}') if calls.is_empty() => break,
                Token::Mark('(' | '[' | '{') => calls.push(match previous {
                    Token::Atom(callee) if callee.ends_with("getenv") || callee.ends_with(".get") => Some(true),
                    Token::Atom("or") | Token::Mark('=' | ':' | '(' | '+') => None,
                    _ => Some(false),
                }),
                Token::Mark(')' | ']' | '}') => drop(calls.pop()),
                _ if calls.contains(&Some(false))
                    || (calls.last() == Some(&Some(true)) && previous == Token::Mark('(')) => {}
                _ => results.extend(self.body(index)),
            }
        }
        results
    }

    /// Where the value starts, if the token at `index` names one.
    fn value_of(&self, index: usize) -> Option<(&str, usize)> {
        match self.tokens[index..] {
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

/// Drops what was found in code, and adds the strings that reach a secret's name through an expression.
pub fn refine(source: &str, found: &mut Vec<Secret>) {
    let tokens = Tokens::new(source);
    found.retain_mut(|Secret { span, .. }| {
        let Some(index) = tokens.index_at(span.start) else { return true };
        let body = tokens.body(index);
        if let Some(body) = &body {
            *span = span.start.clamp(body.start, body.end)..span.end.clamp(body.start, body.end);
        }
        let is_field =
            matches!(tokens.tokens[index], Token::Text { is_format: true, .. }) && source[span.clone()].contains('{');
        // A notebook's `!command` and `%env` lines are not Python.
        let is_magic = || source[crate::launch::excerpt::line_start(source, span.start)..].starts_with(['!', '%']);
        // A name in code has words, so one that looks generated is a secret that lost its quotes.
        let is_bare = body.is_none() && safe::looks_generated(&source[span.clone()]);
        (body.is_some() && !is_field) || is_bare || is_magic()
    });
    for (name, start) in (0..tokens.tokens.len()).filter_map(|index| tokens.value_of(index)) {
        let results = if safe::is_secret_name(name) { tokens.results(start) } else { Vec::new() };
        let is_secret = |span: &Span| {
            let value = &source[span.clone()];
            safe::is_secret(name, value)
                && !value.contains('{')
                && !value.ends_with(' ')
                && !value.starts_with("Bearer ")
        };
        found.extend(results.into_iter().filter(is_secret).map(|span| Secret::new(span, name)));
    }
}

pub fn replace(source: &str, references: &[Reference]) -> Option<Replacements> {
    let (tokens, mut replacements) = (Tokens::new(source), Replacements::default());
    for Reference { span, variable } in references {
        let Some(index) = tokens.index_at(span.start) else {
            replacements.mask(Some(span).filter(|span| !source[(*span).clone()].contains('\n'))?);
            continue;
        };
        let (body, literal) = (tokens.body(index)?, tokens.spans[index].clone());
        let quote = &source[literal.start..body.start];
        // Strings that stand side by side are one, and an expression cannot be among them.
        let is_joined = tokens.body(index + 1).or_else(|| tokens.body(index.checked_sub(1)?)).is_some();
        if is_joined || !["\"", "'"].contains(&quote) {
            return None;
        }
        let quoted = |part: &str| (!part.is_empty()).then(|| format!("{quote}{part}{quote}"));
        let (before, after) = (source.get(body.start..span.start)?, source.get(span.end..body.end)?);
        let parts: Vec<String> = [quoted(before), Some(format!("os.environ[\"{variable}\"]")), quoted(after)]
            .into_iter()
            .flatten()
            .collect();
        let sum = if let [only] = &parts[..] { only.clone() } else { format!("({})", parts.join(" + ")) };
        replacements.refer(Splice::new(literal, sum), variable);
    }
    Some(replacements)
}
