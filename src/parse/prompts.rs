//! Removes logged prompts and responses, which are a stranger's text, before anything reads them.

use std::{borrow::Cow, sync::LazyLock};

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr, memchr2, memchr2_iter, memmem, memrchr};

use super::{
    message,
    prefix::peel,
    python::{self, Shape},
};
use crate::input::to_text;

const OMITTED: &[u8] = b"[omitted]";
/// No log driver splits a line that is shorter than this.
const SHORTEST_SPLIT_LINE: usize = 2000;
/// A longer run of text before an opening is no logger's prefix.
const LONGEST_PREFIX: usize = 400;
const LONGEST_REQUEST_ID: usize = 1024;

/// How much of what follows an opening is a stranger's.
#[derive(Clone, Copy)]
enum Extent {
    /// The rest of the line.
    Line,
    /// The same, if one of these follows: a client chooses its request's id and parameters too.
    LineWith(&'static [&'static str]),
    /// The quoted string that follows, or the rest of the line if the opening begins the message.
    Value,
    /// The quoted string that follows.
    String,
}

const OPENINGS: &[(&str, Extent)] = &[
    // vLLM and NIM.
    ("Received request ", Extent::LineWith(&[": prompt: ", ": params: "])),
    ("Generated response ", Extent::LineWith(&[": output: "])),
    (" details: prompt: ", Extent::Line),
    (" JSON body: ", Extent::Line),
    ("response_body={", Extent::Line),
    // SGLang.
    ("Receive: obj=", Extent::Line),
    ("Receive OpenAI: obj=", Extent::Line),
    ("Finish: obj=", Extent::Line),
    // Scripts, gateways and RL trainers.
    ("prompt: ", Extent::Value),
    ("Prompt: ", Extent::Value),
    ("Generated text: ", Extent::Value),
    ("[prompt] ", Extent::Value),
    ("[response] ", Extent::Value),
    ("Output: ", Extent::String),
    ("prompt=", Extent::String),
    ("prompt':", Extent::String),
    ("prompt\":", Extent::String),
    ("content=", Extent::String),
    ("'content':", Extent::String),
    ("\"content\":", Extent::String),
    ("generated_text", Extent::String),
    ("'text':", Extent::String),
];

static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let openings = OPENINGS.iter().map(|(opening, _)| opening);
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(openings).expect("a few short literals")
});

#[derive(Clone, Debug, Default)]
pub struct PromptFilter {
    /// The quotation mark of a prompt that a limit on line length split at the previous line's end.
    open_quote: Option<u8>,
}

impl PromptFilter {
    /// `text` is whole lines, and the result has as many.
    pub fn apply<'a>(&mut self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let line_end = |from: usize| memchr(b'\n', &text[from..]).map_or(text.len(), |length| from + length);
        let mut kept = Vec::new();
        let (mut copied, mut at, mut line) = (0, 0, 0..0);
        while at < text.len() {
            let omitted = if let Some(quote) = self.open_quote.take() {
                line = at..line_end(at);
                if !is_rest_of_line(&to_text(&text[line.clone()])) {
                    continue;
                }
                if line.len() >= SHORTEST_SPLIT_LINE {
                    self.open_quote = quote_left_open(&text[line.clone()], Some(quote));
                }
                line.clone()
            } else {
                let Some(found) = FINDER.find(&text[at..]) else { break };
                let (opening, from) = (at + found.start(), at + found.end());
                if opening >= line.end {
                    line = memrchr(b'\n', &text[..opening]).map_or(0, |newline| newline + 1)..line_end(from);
                }
                let (start, end) = (line.start, line.end);
                let extent = OPENINGS[found.pattern().as_usize()].1;
                let Some(length) = extent.length(&text[start..opening], &text[from..end]) else {
                    at = from;
                    continue;
                };
                if from + length == end && line.len() >= SHORTEST_SPLIT_LINE {
                    self.open_quote = quote_left_open(&text[from..end], None);
                }
                from..from + length
            };
            kept.extend_from_slice(&text[copied..omitted.start]);
            kept.extend_from_slice(OMITTED);
            copied = omitted.end;
            at = omitted.end + usize::from(text.get(omitted.end) == Some(&b'\n'));
        }
        if kept.is_empty() {
            return Cow::Borrowed(text);
        }
        kept.extend_from_slice(&text[copied..]);
        Cow::Owned(kept)
    }
}

impl Extent {
    fn length(self, before: &[u8], rest: &[u8]) -> Option<usize> {
        let begins_message = || before.len() < LONGEST_PREFIX && peel(&to_text(before)).1.trim().is_empty();
        match self {
            Self::Line => Some(rest.len()),
            Self::LineWith(signs) => {
                let head = &rest[..rest.len().min(LONGEST_REQUEST_ID)];
                signs.iter().any(|sign| memmem::find(head, sign.as_bytes()).is_some()).then_some(rest.len())
            }
            Self::Value if begins_message() => Some(rest.len()),
            Self::Value | Self::String => quoted_length(rest),
        }
    }
}

/// Up to the end of the Python or JSON string that `text` starts with, or of `text` if it has none.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let separator = [&b"':"[..], b"\":", b"="].into_iter().find(|separator| text.starts_with(separator));
    let value = text[separator.map_or(0, <[u8]>::len)..].trim_ascii_start();
    let (&quote, inside) = value.split_first().filter(|(quote, _)| matches!(quote, b'\'' | b'"'))?;
    Some(closing(inside, quote).map_or(text.len(), |closing| text.len() - inside.len() + closing + 1))
}

fn closing(inside: &[u8], quote: u8) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + memchr2(quote, b'\\', inside.get(from..)?)?;
        if inside[at] == quote {
            return Some(at);
        }
        from = at + 2;
    }
}

/// The mark of the string in which `text` ends, if it does. It starts in one if `open` is given.
fn quote_left_open(mut text: &[u8], mut open: Option<u8>) -> Option<u8> {
    loop {
        if let Some(quote) = open {
            let Some(end) = closing(text, quote) else { return open };
            text = &text[end + 1..];
        }
        // An apostrophe follows a letter.
        let opens = |&at: &usize| at == 0 || !text[at - 1].is_ascii_alphanumeric();
        let start = memchr2_iter(b'\'', b'"', text).find(opens)?;
        (open, text) = (Some(text[start]), &text[start + 1..]);
    }
}

/// The rest of a split line has no prefix, and does not begin a report of the program's death.
fn is_rest_of_line(line: &str) -> bool {
    let (head, text) = peel(line);
    head.is_bare() && !matches!(python::shape(text.trim()), Shape::Header { lead: "" }) && !message::is_job_report(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filtered(text: &str) -> String {
        String::from_utf8(PromptFilter::default().apply(text.as_bytes()).into_owned()).unwrap()
    }

    #[test]
    fn only_the_strangers_text_is_removed() {
        for (line, kept) in [
            ("Received request a b: prompt: 'x', params: P(stop=['y']).", "Received request [omitted]"),
            ("Request r-1 details: prompt: 'x', prompt_token_ids: None.", "Request r-1 details: prompt: [omitted]"),
            ("Generated response r (streaming delta): output: 'x'", "Generated response [omitted]"),
            ("(Task pid=4) [prompt] system x", "(Task pid=4) [prompt] [omitted]"),
            (r"ValueError: bad {'content': 'it\'s', 'n': 2}", "ValueError: bad {'content':[omitted], 'n': 2}"),
            (r#"sent {"prompt": "a\\", "n": 2}"#, r#"sent {"prompt":[omitted], "n": 2}"#),
        ] {
            assert_eq!(filtered(&format!("{line}\nnext\n")), format!("{kept}\nnext\n"));
        }
        for own in ["Received request to stop\n", "error: argument --limit-mm-per-prompt: bad value\n"] {
            assert_eq!(filtered(own), own);
        }
    }

    #[test]
    fn a_prompt_that_was_split_goes_whole_and_what_follows_stays() {
        let opening = format!("Received request r: prompt: '{}\n", "x".repeat(SHORTEST_SPLIT_LINE));
        let rest = "ValueError: quoted', lora_request: None.\nValueError: real\n";
        assert_eq!(filtered(&[&opening, rest].concat()), "Received request [omitted]\n[omitted]\nValueError: real\n");
        for own in ["Traceback (most recent call last):\n", "Killed\n", "ERROR 01-02 03:04:05 [a.py:1] real\n"] {
            assert_eq!(filtered(&[&opening, own].concat()), format!("Received request [omitted]\n{own}"));
        }
    }
}
