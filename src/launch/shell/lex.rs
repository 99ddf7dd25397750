//! Cuts a shell script into statements and words. Nothing is expanded or run here.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_till, take_while, take_while_m_n, take_while1};
use nom::character::complete::{anychar, char, digit0, line_ending, one_of, satisfy, space0, space1};
use nom::combinator::{consumed, map, opt, recognize, value, verify};
use nom::multi::{many_m_n, many0, many1};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Offset, Parser};

use crate::launch::excerpt::{Escape, Span};

/// A substitution that is not closed within this many bytes is taken for plain text.
const LONGEST_SUBSTITUTION: usize = 1024;
const LONGEST_ARRAY: usize = 512;
const TYPOGRAPHIC_DOUBLE: &str = "“”";
const TYPOGRAPHIC_SINGLE: &str = "‘’";

#[derive(Clone, Debug)]
pub enum Piece<'s> {
    Text(&'s str),
    /// A character after a backslash, or nothing for a continued line.
    Escaped {
        written: &'s str,
        means: &'s str,
    },
    Variable {
        written: &'s str,
        name: &'s str,
        default: Option<&'s str>,
    },
    /// A command's output or a parameter, which only running would tell.
    Opaque(&'s str),
    Quoted {
        written: &'s str,
        escape: Escape,
        pieces: Vec<Piece<'s>>,
    },
}

#[derive(Clone, Debug)]
pub struct RawWord<'s> {
    pub range: Span,
    pub pieces: Vec<Piece<'s>>,
    /// The items of `NAME=( … )`.
    pub array: Option<Vec<RawWord<'s>>>,
}

#[derive(Debug, Default)]
pub struct Statement<'s> {
    pub words: Vec<RawWord<'s>>,
    /// It ends with its line, not with an operator.
    pub ends_line: bool,
}

type Parsed<'s, T> = IResult<&'s str, T>;

fn name(input: &str) -> Parsed<'_, &str> {
    let first = satisfy(|c| c.is_ascii_alphabetic() || c == '_');
    recognize((first, take_while(|c: char| c.is_ascii_alphanumeric() || c == '_'))).parse(input)
}

/// From an opening bracket to the one that closes it.
fn bracketed<'s>(open: char, close: char) -> impl Fn(&'s str) -> Parsed<'s, &'s str> {
    move |input| {
        char(open)(input)?;
        let mut depth = 0;
        for (at, c) in input.char_indices().take(LONGEST_SUBSTITUTION) {
            depth += i32::from(c == open) - i32::from(c == close);
            if depth == 0 {
                return Ok((&input[at + 1..], &input[..=at]));
            }
        }
        nom::combinator::fail().parse(input)
    }
}

fn expansion(input: &str) -> Parsed<'_, Piece<'_>> {
    let default = preceded((opt(char(':')), one_of("-=")), take_till(|c| "}$\n".contains(c)));
    let every_item = opt(alt((tag("[@]"), tag("[*]"))));
    let braced = delimited(char('{'), (name, preceded(every_item, opt(default))), char('}'));
    let variable = consumed(preceded(char('$'), alt((braced, map(name, |name| (name, None))))));
    let parameter = recognize(one_of("@*#?!$0123456789"));
    let opaque = preceded(char('$'), alt((bracketed('(', ')'), bracketed('{', '}'), parameter)));
    alt((
        map(variable, |(written, (name, default))| Piece::Variable { written, name, default }),
        map(recognize(opaque), Piece::Opaque),
        map(recognize((char('`'), is_not("`\n"), char('`'))), Piece::Opaque),
    ))
    .parse(input)
}

fn escaped<'s>(special: fn(char) -> bool) -> impl FnMut(&'s str) -> Parsed<'s, Piece<'s>> {
    move |input| {
        let means = alt((value("", line_ending), recognize(satisfy(special))));
        let (rest, (written, means)) = consumed(preceded(char('\\'), means)).parse(input)?;
        Ok((rest, Piece::Escaped { written, means }))
    }
}

fn double_quoted<'s>(quotes: &'static str) -> impl FnMut(&'s str) -> Parsed<'s, Piece<'s>> {
    move |input| {
        let is_typographic = quotes == TYPOGRAPHIC_DOUBLE;
        let ends = |c: char| quotes.contains(c) || (is_typographic && c == '\n');
        let piece = alt((
            map(take_while1(|c: char| c.is_ascii_alphanumeric() || !ends(c) && !"\\$`".contains(c)), Piece::Text),
            escaped(|c| "\\\"$`".contains(c)),
            expansion,
            map(recognize(one_of("\\$`")), Piece::Text),
        ));
        let (rest, (written, pieces)) =
            consumed(delimited(one_of(quotes), many0(piece), one_of(quotes))).parse(input)?;
        Ok((rest, Piece::Quoted { written, escape: Escape::ShellDouble, pieces }))
    }
}

fn single_quoted<'s>(quotes: &'static str) -> impl FnMut(&'s str) -> Parsed<'s, Piece<'s>> {
    move |input| {
        let text = take_till(|c| quotes.contains(c) || (quotes == TYPOGRAPHIC_SINGLE && c == '\n'));
        let (rest, (written, text)) = consumed(delimited(one_of(quotes), text, one_of(quotes))).parse(input)?;
        let pieces = vec![Piece::Text(text)];
        Ok((rest, Piece::Quoted { written, escape: Escape::ShellSingle, pieces }))
    }
}

fn ends_word(c: char) -> bool {
    c.is_ascii_whitespace() || matches!(c, '\u{a0}' | ';' | '&' | '|' | '<' | '>' | '(' | ')')
}

/// `<port>` or `{your model}`, which a manual has where its reader is to put a value.
fn placeholder(input: &str) -> Parsed<'_, &str> {
    let words = |marks: &'static str| {
        let text = take_while_m_n(1, 80, move |c: char| c.is_alphanumeric() || " _-".contains(c) || marks.contains(c));
        verify(text, |text: &str| text.starts_with(char::is_alphanumeric) && !text.ends_with(' '))
    };
    let braced = verify(words(""), |text: &str| text.contains(' '));
    recognize(alt((delimited(char('<'), words("./:"), char('>')), delimited(char('{'), braced, char('}')))))
        .parse(input)
}

pub fn placeholder_in(word: &str) -> Option<&str> {
    word.match_indices(['<', '{']).find_map(|(at, _)| Some(placeholder(&word[at..]).ok()?.1))
}

fn piece(input: &str) -> Parsed<'_, Piece<'_>> {
    if input.starts_with(['<', '{'])
        && let Ok((rest, written)) = placeholder(input)
    {
        return Ok((rest, Piece::Opaque(written)));
    }
    // Every word ends so, and would otherwise be tried as each sort of piece.
    if input.starts_with(ends_word) {
        return nom::combinator::fail().parse(input);
    }
    let is_special = |c| matches!(c, '\\' | '\'' | '"' | '$' | '`' | '“' | '”' | '‘' | '’');
    // `80\` and a flag at the start of the next line are one word to the shell, but never meant so.
    let continued = verify(consumed(escaped(|c| !c.is_ascii_whitespace())), |(written, _): &(&str, _)| {
        !written.ends_with('\n') || !input[written.len()..].starts_with([' ', '\t', '-'])
    });
    let space = preceded(char('\\'), verify(tag(" "), |_: &str| continuation(input).is_err()));
    alt((
        map(take_while1(|c| !ends_word(c) && !is_special(c)), Piece::Text),
        single_quoted("'"),
        double_quoted("\""),
        single_quoted(TYPOGRAPHIC_SINGLE),
        double_quoted(TYPOGRAPHIC_DOUBLE),
        expansion,
        map(continued, |(_, piece)| piece),
        map(consumed(space), |(written, means)| Piece::Escaped { written, means }),
        map(recognize(satisfy(|c| c != '\\' && is_special(c))), Piece::Text),
    ))
    .parse(input)
}

fn comment(input: &str) -> Parsed<'_, &str> {
    recognize((alt((tag("#"), tag("```"))), take_till(|c| c == '\n'))).parse(input)
}

/// A backslash that ends a line, or was meant to but has spaces or a comment after it.
fn continuation(input: &str) -> Parsed<'_, &str> {
    recognize((char('\\'), opt((space1, opt(comment))), line_ending)).parse(input)
}

fn blank(input: &str) -> Parsed<'_, &str> {
    recognize(many0(alt((space1, tag("\r"), tag("\u{a0}"), continuation, comment)))).parse(input)
}

/// Gives the delimiter, for a here-document.
fn redirection(input: &str) -> Parsed<'_, Option<&str>> {
    let quote = || opt(one_of("'\""));
    let here = preceded((tag("<<"), opt(char('-')), space0, quote()), (name, quote()));
    let operator = (digit0, opt(char('&')), take_while1(|c| c == '<' || c == '>'), opt(char('&')));
    alt((map(here, |(name, _)| Some(name)), value(None, (operator, space0, many0(piece))))).parse(input)
}

fn plain_word<'s>(script: &'s str, input: &'s str) -> Parsed<'s, RawWord<'s>> {
    let (rest, pieces) = many1(piece).parse(input)?;
    Ok((rest, RawWord { range: script.offset(input)..script.offset(rest), pieces, array: None }))
}

fn word<'s>(script: &'s str, input: &'s str) -> Parsed<'s, RawWord<'s>> {
    let (rest, mut word) = plain_word(script, input)?;
    let gap = || (blank, many0((char('\n'), blank)));
    let items = many_m_n(0, LONGEST_ARRAY, preceded(gap(), |input| plain_word(script, input)));
    if script[word.range.clone()].ends_with('=')
        && let Ok((rest, items)) = delimited(char('('), items, (gap(), char(')'))).parse(rest)
    {
        word.array = Some(items);
        return Ok((rest, word));
    }
    Ok((rest, word))
}

fn after_here_document<'s>(input: &'s str, delimiter: &str) -> &'s str {
    let last = input.split_inclusive('\n').find(|line| line.trim() == delimiter);
    last.map_or(input, |line| &input[input.offset(line) + line.len()..])
}

pub fn statements(script: &str) -> Vec<Statement<'_>> {
    let (mut statements, mut words) = (Vec::new(), Vec::new());
    let (mut input, mut here_document) = (script, None);
    loop {
        input = blank(input).map_or(input, |(rest, _)| rest);
        if let Ok((rest, delimiter)) = redirection(input)
            && placeholder(input).is_err()
        {
            (input, here_document) = (rest, delimiter.or(here_document));
        } else if let Ok((rest, word)) = word(script, input) {
            words.push(word);
            input = rest;
        } else {
            let next = anychar::<_, ()>(input).ok();
            let ends_line = next.is_none_or(|(_, c)| c == '\n');
            if !words.is_empty() {
                statements.push(Statement { words: std::mem::take(&mut words), ends_line });
            }
            let Some((rest, _)) = next else {
                return statements;
            };
            let delimiter = here_document.take_if(|_| ends_line);
            input = delimiter.map_or(rest, |delimiter| after_here_document(rest, delimiter));
        }
    }
}
