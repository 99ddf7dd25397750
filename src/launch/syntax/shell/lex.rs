//! Splits a shell script into commands and words. It accepts broken pastes, and expands nothing.

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_till, take_while, take_while_m_n, take_while1};
use nom::character::complete::{anychar, char, digit0, line_ending, one_of, satisfy, space0, space1};
use nom::combinator::{consumed, map, opt, recognize, value, verify};
use nom::error::Error;
use nom::multi::{many_m_n, many0, many1};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Offset, Parser};

use crate::launch::text::{Escape, Span};

/// A substitution that is not closed within this many bytes is taken for plain text.
const MAX_SUBSTITUTION: usize = 1024;
const MAX_ARRAY: usize = 512;
pub const TYPOGRAPHIC_DASHES: [char; 2] = ['–', '—'];
const TYPOGRAPHIC_DOUBLE: &str = "“”";
const TYPOGRAPHIC_SINGLE: &str = "‘’";

#[derive(Clone, Debug)]
pub enum WordPart<'s> {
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
    /// A command substitution, positional parameter or placeholder, whose value cannot be known.
    Opaque(&'s str),
    Quoted {
        written: &'s str,
        escape: Escape,
        parts: Vec<WordPart<'s>>,
    },
}

#[derive(Clone, Debug)]
pub struct RawWord<'s> {
    pub range: Span,
    pub parts: Vec<WordPart<'s>>,
    /// The items of `NAME=( … )`.
    pub array: Option<Vec<RawWord<'s>>>,
}

#[derive(Debug, Default)]
pub struct RawCommand<'s> {
    pub words: Vec<RawWord<'s>>,
    /// It ends with its line, not with an operator.
    pub ends_line: bool,
}

type Lexed<'s, T> = IResult<&'s str, T>;

fn name(input: &str) -> Lexed<'_, &str> {
    let first = satisfy(|c| c.is_ascii_alphabetic() || c == '_');
    recognize((first, take_while(|c: char| c.is_ascii_alphanumeric() || c == '_'))).parse(input)
}

/// From an opening bracket to the one that closes it.
fn bracketed<'s>(open: char, close: char) -> impl Fn(&'s str) -> Lexed<'s, &'s str> {
    move |input| {
        char(open)(input)?;
        let mut depth = 0;
        for (at, c) in input.char_indices().take(MAX_SUBSTITUTION) {
            depth += i32::from(c == open) - i32::from(c == close);
            if depth == 0 {
                return Ok((&input[at + 1..], &input[..=at]));
            }
        }
        nom::combinator::fail().parse(input)
    }
}

fn expansion(input: &str) -> Lexed<'_, WordPart<'_>> {
    let default = preceded((opt(char(':')), one_of("-=")), take_till(|c| "}$\n".contains(c)));
    let every_item = opt(alt((tag("[@]"), tag("[*]"))));
    let braced = delimited(char('{'), (name, preceded(every_item, opt(default))), char('}'));
    let variable = consumed(preceded(char('$'), alt((braced, map(name, |name| (name, None))))));
    let parameter = recognize(one_of("@*#?!$0123456789"));
    let opaque = preceded(char('$'), alt((bracketed('(', ')'), bracketed('{', '}'), parameter)));
    alt((
        map(variable, |(written, (name, default))| WordPart::Variable { written, name, default }),
        map(recognize(opaque), WordPart::Opaque),
        map(recognize((char('`'), is_not("`\n"), char('`'))), WordPart::Opaque),
    ))
    .parse(input)
}

fn escaped<'s>(special: fn(char) -> bool) -> impl Parser<&'s str, Output = WordPart<'s>, Error = Error<&'s str>> {
    let means = alt((value("", line_ending), recognize(satisfy(special))));
    map(consumed(preceded(char('\\'), means)), |(written, means)| WordPart::Escaped { written, means })
}

fn double_quoted<'s>(quotes: &'static str, input: &'s str) -> Lexed<'s, WordPart<'s>> {
    let ends = |c: char| quotes.contains(c) || (quotes == TYPOGRAPHIC_DOUBLE && c == '\n');
    let part = alt((
        map(take_while1(|c: char| c.is_ascii_alphanumeric() || !ends(c) && !"\\$`".contains(c)), WordPart::Text),
        escaped(|c| "\\\"$`".contains(c)),
        expansion,
        map(recognize(one_of("\\$`")), WordPart::Text),
    ));
    let (rest, (written, parts)) = consumed(delimited(one_of(quotes), many0(part), one_of(quotes))).parse(input)?;
    Ok((rest, WordPart::Quoted { written, escape: Escape::ShellDouble, parts }))
}

fn single_quoted<'s>(quotes: &'static str, input: &'s str) -> Lexed<'s, WordPart<'s>> {
    let text = take_till(|c| quotes.contains(c) || (quotes == TYPOGRAPHIC_SINGLE && c == '\n'));
    let (rest, (written, text)) = consumed(delimited(one_of(quotes), text, one_of(quotes))).parse(input)?;
    Ok((rest, WordPart::Quoted { written, escape: Escape::ShellSingle, parts: vec![WordPart::Text(text)] }))
}

fn ends_word(c: char) -> bool {
    c.is_ascii_whitespace() || matches!(c, '\u{a0}' | ';' | '&' | '|' | '<' | '>' | '(' | ')')
}

/// A placeholder from a manual, such as `<port>` or `{your model}`.
fn placeholder(input: &str) -> Lexed<'_, &str> {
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

fn part(input: &str) -> Lexed<'_, WordPart<'_>> {
    if input.starts_with(['<', '{'])
        && let Ok((rest, written)) = placeholder(input)
    {
        return Ok((rest, WordPart::Opaque(written)));
    }
    // Fail early at the end of a word, without trying every alternative below.
    if input.starts_with(ends_word) {
        return nom::combinator::fail().parse(input);
    }
    let is_special = |c| matches!(c, '\\' | '\'' | '"' | '$' | '`' | '“' | '”' | '‘' | '’');
    // To the shell, `80\` and a flag at the start of the next line are one word. Nobody means that, so split them.
    let continued = verify(consumed(escaped(|c| !c.is_ascii_whitespace())), |(written, _): &(&str, _)| {
        !written.ends_with('\n') || !input[written.len()..].starts_with([' ', '\t', '-'])
    });
    let space = preceded(char('\\'), verify(tag(" "), |_: &str| continuation(input).is_err()));
    alt((
        map(take_while1(|c| !ends_word(c) && !is_special(c)), WordPart::Text),
        |input| single_quoted("'", input),
        |input| double_quoted("\"", input),
        |input| single_quoted(TYPOGRAPHIC_SINGLE, input),
        |input| double_quoted(TYPOGRAPHIC_DOUBLE, input),
        expansion,
        map(continued, |(_, part)| part),
        map(consumed(space), |(written, means)| WordPart::Escaped { written, means }),
        map(recognize(satisfy(|c| c != '\\' && is_special(c))), WordPart::Text),
    ))
    .parse(input)
}

fn comment(input: &str) -> Lexed<'_, &str> {
    recognize((alt((tag("#"), tag("```"))), take_till(|c| c == '\n'))).parse(input)
}

/// A backslash that ends a line, or was meant to but has spaces or a comment after it.
fn continuation(input: &str) -> Lexed<'_, &str> {
    recognize((char('\\'), opt((space1, opt(comment))), line_ending)).parse(input)
}

fn blank(input: &str) -> Lexed<'_, &str> {
    recognize(many0(alt((space1, tag("\r"), tag("\u{a0}"), continuation, comment)))).parse(input)
}

/// Returns the delimiter, if the redirection is a here-document.
fn redirection(input: &str) -> Lexed<'_, Option<&str>> {
    let quote = || opt(one_of("'\""));
    let here = preceded((tag("<<"), opt(char('-')), space0, quote()), (name, quote()));
    let operator = (digit0, opt(char('&')), take_while1(|c| c == '<' || c == '>'), opt(char('&')));
    alt((map(here, |(name, _)| Some(name)), value(None, (operator, space0, many0(part))))).parse(input)
}

fn plain_word<'s>(script: &'s str, input: &'s str) -> Lexed<'s, RawWord<'s>> {
    let (rest, parts) = many1(part).parse(input)?;
    Ok((rest, RawWord { range: script.offset(input)..script.offset(rest), parts, array: None }))
}

fn word<'s>(script: &'s str, input: &'s str) -> Lexed<'s, RawWord<'s>> {
    let (rest, word) = plain_word(script, input)?;
    let gap = || (blank, many0((char('\n'), blank)));
    let items = many_m_n(0, MAX_ARRAY, preceded(gap(), |input| plain_word(script, input)));
    if script[word.range.clone()].ends_with('=')
        && let Ok((rest, items)) = delimited(char('('), items, (gap(), char(')'))).parse(rest)
    {
        return Ok((rest, RawWord { array: Some(items), ..word }));
    }
    Ok((rest, word))
}

fn after_here_document<'s>(input: &'s str, delimiter: &str) -> &'s str {
    let last = input.split_inclusive('\n').find(|line| line.trim() == delimiter);
    last.map_or(input, |line| &input[input.offset(line) + line.len()..])
}

pub fn statements(script: &str) -> Vec<RawCommand<'_>> {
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
                statements.push(RawCommand { words: std::mem::take(&mut words), ends_line });
            }
            let Some((rest, _)) = next else {
                return statements;
            };
            let delimiter = here_document.take_if(|_| ends_line);
            input = delimiter.map_or(rest, |delimiter| after_here_document(rest, delimiter));
        }
    }
}

/// Every word of the script, in order.
pub fn words(script: &str) -> Vec<RawWord<'_>> {
    let mut words = Vec::new();
    for mut word in statements(script).into_iter().flat_map(|statement| statement.words) {
        let items = word.array.take();
        words.push(word);
        words.extend(items.into_iter().flatten());
    }
    words
}

pub fn word_at<'w, 's>(words: &'w [RawWord<'s>], at: usize) -> Option<&'w RawWord<'s>> {
    words.get(words.partition_point(|word| word.range.end <= at)).filter(|word| word.range.contains(&at))
}

/// Whether the text is one command, or several joined on one line, with no comment.
pub fn is_single_command(script: &str) -> bool {
    let statements = statements(script);
    let words = words(script);
    let has_comment = script.match_indices('#').any(|(at, _)| word_at(&words, at).is_none());
    !has_comment && !script.contains("<<") && statements.iter().rev().skip(1).all(|statement| !statement.ends_line)
}
