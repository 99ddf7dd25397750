//! Just enough of Python's syntax to find calls and their arguments.

use std::ops::Range;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while_m_n, take_while1};
use nom::character::complete::{anychar, char, multispace1, satisfy};
use nom::combinator::{map, recognize, value};
use nom::multi::many0_count;
use nom::sequence::delimited;
use nom::{IResult, Offset, Parser};

use crate::launch::text::Span;

/// Brackets that are open for more tokens than this are taken as never closed.
const MAX_CALL: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'s> {
    /// A dotted name or a number.
    Atom(&'s str),
    Text {
        body: &'s str,
        is_format: bool,
    },
    Mark(char),
}

pub struct Tokens<'s> {
    pub source: &'s str,
    pub list: Vec<Token<'s>>,
    pub spans: Vec<Span>,
}

/// One item between brackets: `value`, `key=value` or `"key": value`.
#[derive(Clone, Debug)]
pub struct BracketItem<'s> {
    pub key: Option<&'s str>,
    /// Token indices.
    pub value: Range<usize>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Brackets<'s> {
    pub items: Vec<BracketItem<'s>>,
    pub is_dict_literal: bool,
    /// From the opening bracket to just after the closing one.
    pub span: Span,
}

fn string(input: &str) -> IResult<&str, Token<'_>> {
    let triple = |quotes| delimited(tag(quotes), take_until(quotes), tag(quotes));
    let single = |quote: char| {
        let unit = alt((recognize((char('\\'), anychar)), recognize(satisfy(move |c| c != quote && c != '\n'))));
        delimited(char(quote), recognize(many0_count(unit)), char(quote))
    };
    let prefix = take_while_m_n(0, 2, |c| "frbFRB".contains(c));
    let body = alt((triple("\"\"\""), triple("'''"), single('"'), single('\'')));
    map((prefix, body), |(prefix, body): (&str, &str)| Token::Text { body, is_format: prefix.contains(['f', 'F']) })
        .parse(input)
}

fn token(input: &str) -> IResult<&str, Option<Token<'_>>> {
    let atom = take_while1(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
    alt((
        value(None, alt((multispace1, recognize((char('#'), take_till(|c| c == '\n')))))),
        map(alt((string, map(atom, Token::Atom), map(anychar, Token::Mark))), Some),
    ))
    .parse(input)
}

impl<'s> Tokens<'s> {
    pub fn new(source: &'s str) -> Self {
        Self::until(source, |_| false)
    }

    /// Lexes only up to the bracket that closes the first call, since a whole log may follow.
    pub fn of_first_call(source: &'s str) -> Self {
        // `llm = LLM(` is the longest opening.
        const TOKENS_TO_OPEN: usize = 4;
        let (mut depth, mut count) = (0, 0);
        Self::until(source, |token| {
            (depth, count) = (depth + Self::nesting(token), count + 1);
            depth <= 0 && (Self::nesting(token) < 0 || count >= TOKENS_TO_OPEN)
        })
    }

    fn until(source: &'s str, mut is_last: impl FnMut(&Token<'s>) -> bool) -> Self {
        let (mut tokens, mut spans, mut input) = (Vec::new(), Vec::new(), source);
        while let Ok((rest, found)) = token(input) {
            tokens.extend(found);
            spans.extend(found.map(|_| source.offset(input)..source.offset(rest)));
            if found.as_ref().is_some_and(&mut is_last) {
                break;
            }
            input = rest;
        }
        Self { source, list: tokens, spans }
    }

    /// The span of a run of tokens, which is not empty.
    pub fn span(&self, tokens: &Range<usize>) -> Span {
        self.spans[tokens.start].start..self.spans[tokens.end - 1].end
    }

    /// The items between the bracket at `open` and the one that closes it.
    pub fn brackets(&self, open: usize) -> Option<Brackets<'s>> {
        let Token::Mark(bracket @ ('(' | '[' | '{')) = *self.list.get(open)? else {
            return None;
        };
        let (mut items, mut start, mut depth) = (Vec::new(), open + 1, 0);
        for (index, token) in self.list.iter().enumerate().skip(open).take(MAX_CALL) {
            depth += Self::nesting(token);
            if depth == 0 || (depth == 1 && *token == Token::Mark(',')) {
                items.extend((start < index).then(|| self.item(start..index)));
                start = index + 1;
            }
            if depth == 0 {
                return Some(Brackets { items, is_dict_literal: bracket == '{', span: self.span(&(open..index + 1)) });
            }
        }
        None
    }

    /// The tokens from `start` to the end of its statement.
    pub fn expression(&self, start: usize) -> Option<Range<usize>> {
        let mut depth = 0;
        for (index, token) in self.list.iter().enumerate().skip(start).take(MAX_CALL) {
            depth += Self::nesting(token);
            let gap = self.spans.get(index + 1).map(|next| &self.source[self.spans[index].end..next.start]);
            if depth <= 0 && gap.is_none_or(|gap| gap.contains('\n')) {
                return Some(start..index + 1);
            }
        }
        None
    }

    fn nesting(token: &Token) -> i32 {
        match token {
            Token::Mark('(' | '[' | '{') => 1,
            Token::Mark(')' | ']' | '}') => -1,
            _ => 0,
        }
    }

    fn item(&self, tokens: Range<usize>) -> BracketItem<'s> {
        let key = match self.list[tokens.clone()] {
            [Token::Atom(key), Token::Mark('='), next, ..] if next != Token::Mark('=') => Some(key),
            [Token::Text { body, .. }, Token::Mark(':'), _, ..] => Some(body),
            _ => None,
        };
        let skipped = if key.is_some() { 2 } else { 0 };
        BracketItem { key, span: self.span(&tokens), value: tokens.start + skipped..tokens.end }
    }
}
