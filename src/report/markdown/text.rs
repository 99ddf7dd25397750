//! Escapes untrusted text for Markdown.
//!
//! A backslash is not enough: GitHub turns mentions, issue references and URLs into links everywhere except in code. So
//! any word that could have an effect becomes a code span.

use itertools::Itertools;

/// A paragraph. Its own `code spans` are kept, and its line breaks.
pub fn prose(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(prose_line).join("\\\n")
}

fn prose_line(line: &str) -> String {
    let mut written = String::new();
    // Two spans that touched would be read as one with a longer delimiter, so code is gathered first.
    let mut pending = String::new();
    for piece in pieces(line) {
        match piece {
            Inline::Code(text) => pending += text,
            Inline::Plain("") => {}
            Inline::Plain(text) => written.extend([&code(&std::mem::take(&mut pending)), text]),
        }
    }
    written += &code(&pending);
    let digits = written.bytes().take_while(u8::is_ascii_digit).count();
    let starts_a_block = match digits {
        0 => written.starts_with(['-', '+', '=', ':']),
        _ => written[digits..].starts_with(['.', ')']) && written[digits + 1..].chars().next().is_none_or(|c| c == ' '),
    };
    if starts_a_block {
        written.insert(digits, '\\');
    }
    written
}

#[derive(Clone, Copy)]
enum Inline<'a> {
    Plain(&'a str),
    Code(&'a str),
}

fn pieces(line: &str) -> Vec<Inline<'_>> {
    let (mut pieces, mut rest) = (Vec::new(), line);
    // Backticks with nothing between them are text, such as a fence.
    while let Some((plain, quoted, after)) = rest.splitn(3, '`').collect_tuple()
        && !quoted.trim().is_empty()
    {
        pieces.extend(plain.split_inclusive(' ').flat_map(word).chain([Inline::Code(quoted)]));
        rest = after;
    }
    pieces.extend(rest.split_inclusive(' ').flat_map(word));
    pieces
}

/// Splits a word into opening punctuation, the word itself and closing punctuation.
fn word(word: &str) -> [Inline<'_>; 3] {
    let opened = word.trim_start_matches(['(', '"', '\'']);
    let core = opened.trim_end_matches([' ', '.', ',', ';', ':', ')', '"', '\'']);
    if is_inert(word.trim_end_matches(' ')) {
        return [word, "", ""].map(Inline::Plain);
    }
    [Inline::Plain(&word[..word.len() - opened.len()]), Inline::Code(core), Inline::Plain(&opened[core.len()..])]
}

/// Whether a word has no Markdown syntax, and GitHub would not link it.
fn is_inert(word: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || ".,;:()'\"/%+=-?!…·×’–—".contains(c);
    let is_commit = |run: &str| run.len() >= 7 && run.bytes().all(|byte| byte.is_ascii_hexdigit());
    let lower = word.to_ascii_lowercase();
    let has_reference =
        lower.match_indices("gh-").any(|(at, _)| lower[at + 3..].starts_with(|c: char| c.is_ascii_digit()));
    word.chars().all(is_plain)
        && word.matches(':').count() < 2
        && !["//", "www.", "--"].iter().any(|mark| lower.contains(mark))
        && !has_reference
        && !word.split(|c: char| !c.is_ascii_alphanumeric()).any(is_commit)
}

/// More backticks than `text` has in a row, and at least `least`.
fn delimiter(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

/// A code span, on one line; nothing for no text.
pub fn code(text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    // Renderers limit the length of a code span's delimiter (to 80 on GitHub).
    let mut text = text.replace('\n', " ");
    if text.contains("````") {
        text = text.replace('`', "'");
    }
    let (ticks, padding) = (delimiter(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

/// A fenced block that `text` cannot close; nothing for no text.
pub fn block(language: &str, text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    // GitHub counts a fence's length only up to 255, so a longer run would close any fence.
    let text = text.replace(&"`".repeat(100), &"'".repeat(100));
    let fence = delimiter(&text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// Breaks up what an Actions runner would take for a command, should the text be printed in a job:
/// `::` at the start of a line, however indented, and `##[` anywhere.
pub fn disarm(text: &str) -> String {
    let text = text.replace("##[", "## [");
    let line =
        |line: &str| if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line.into() };
    text.split_inclusive('\n').map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_sentences_are_left_alone() {
        for text in [
            "The KV cache holds 3,664 tokens (0.94 GiB), but `--max-model-len` is 4096: lower it.",
            "0.96 left 4% for a high-water mark.",
        ] {
            assert_eq!(prose(text), text);
        }
    }

    #[test]
    fn text_that_could_take_effect_is_escaped() {
        for (text, shown) in [
            ("ask @octocat, (#12) or GH-7.", "ask `@octocat`, (`#12`) or `GH-7`."),
            ("<img src=x> &#64;a", "`<img` `src=x>` `&#64;a`"),
            ("[a](//b) ![c][d]", "`[a](//b`) `![c][d]`"),
            ("see https://example.com/a or WWW.example.com", "see `https://example.com/a` or `WWW.example.com`"),
            ("*a* _b_ ~c~ $d$ :tada: a|b", "`*a*` `_b_` `~c~` `$d$` `:tada`: `a|b`"),
            ("at 0a1b2c3", "at `0a1b2c3`"),
            ("\\`a`@b", "`\\a@b`"),
            ("`a``b` ` @c", "`ab` `` ` `` `@c`"),
            ("``` @a ```", "```` ``` ```` `@a` ```` ``` ````"),
            ("a\n===\n- b\n1. c\n# d\n> e\n\n    f", "a\\\n\\===\\\n\\- b\\\n1\\. c\\\n`#` d\\\n`>` e\\\nf"),
        ] {
            assert_eq!(prose(text), shown, "{text}");
        }
    }

    #[test]
    fn a_block_cannot_be_closed_from_inside() {
        assert_eq!(block("text", "a\n```\n@b"), "````text\na\n```\n@b\n````");
        assert!(block("text", &"`".repeat(399)).lines().next().unwrap().len() < 255);
    }

    #[test]
    fn commands_are_broken_up() {
        assert_eq!(disarm("  ::error::a\nb ###[group]c std::vector"), "  : :error::a\nb ### [group]c std::vector");
    }
}
