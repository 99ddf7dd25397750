//! Undoes what pasting does to a command: lost backslashes, typographic quotes and dashes.

use nom::Offset;

use super::lex::{RawCommand, RawWord, TYPOGRAPHIC_DASHES, WordPart};
use crate::launch::document::Document;
use crate::launch::model::FlawKind;
use crate::launch::programs::{docker, flags, verl};
use crate::launch::text::{MappedText, Splice, escaped, line_start};

/// Joins the lines that were meant as one command.
pub fn rejoined<'s>(script: &str, statements: Vec<RawCommand<'s>>) -> Vec<RawCommand<'s>> {
    let text = |word: &RawWord| &script[word.range.clone()];
    let mut joined: Vec<RawCommand> = Vec::new();
    let mut statements = statements.into_iter().peekable();
    while let Some(statement) = statements.next() {
        let continues = |previous: &&mut RawCommand| {
            let first = text(&statement.words[0]);
            if is_option(first) || verl::override_name(first).is_some() {
                return true;
            }
            let so_far: Vec<&str> = previous.words.iter().take(256).map(text).collect();
            let flags_follow = statements.peek().is_some_and(|next| is_option(text(&next.words[0])));
            let is_lone = statement.words.len() == 1;
            let could_be_model = is_lone && (flags_follow || first.contains('/'));
            match docker::image_index(&so_far) {
                Some(image) if image >= so_far.len() => true,
                Some(image) if image + 1 == so_far.len() => could_be_model && first.strip_suffix(".sh").is_none(),
                _ => could_be_model && matches!(so_far[..], [.., "vllm" | "sglang", "serve"]),
            }
        };
        match joined.last_mut().filter(|previous| previous.ends_line).filter(continues) {
            Some(previous) => {
                previous.words.extend(statement.words);
                previous.ends_line = statement.ends_line;
            }
            None => joined.push(statement),
        }
    }
    joined
}

fn is_option(word: &str) -> bool {
    flags::is_flag(word) || word.starts_with(TYPOGRAPHIC_DASHES)
}

/// Records the damage in a command, and the repairs for it.
pub fn inspect(document: &mut Document, script: &MappedText, words: &[RawWord]) {
    for pair in words.windows(2) {
        inspect_gap(document, script, &words[0], pair[0].range.end..pair[1].range.start);
    }
    for word in words {
        let written = &script.text[word.range.clone()];
        let at = script.span(word.range.clone()).start;
        let mut repair = |kind, start: usize, wrong: char, right: &str| {
            let span = script.span(start..start + wrong.len_utf8());
            document.repairs.push(Splice::new(span, escaped(right, &script.escapes)));
            if document.flaws.last().is_none_or(|last| (last.kind, last.at) != (kind, at)) {
                document.flaw(kind, at, written);
            }
        };
        if let Some(dash) = written.chars().next().filter(|c| TYPOGRAPHIC_DASHES.contains(c)) {
            let dashes = if written[dash.len_utf8()..].starts_with('-') { "-" } else { "--" };
            repair(FlawKind::TypographicDash, word.range.start, dash, dashes);
        }
        for part in &word.parts {
            let WordPart::Quoted { written, .. } = part else {
                continue;
            };
            let ends = [written.char_indices().next(), written.char_indices().next_back()];
            for (offset, quote) in ends.into_iter().flatten().filter(|(_, c)| !c.is_ascii()) {
                let straight = if "“”".contains(quote) { "\"" } else { "'" };
                let start = script.text.offset(written) + offset;
                repair(FlawKind::TypographicQuote, start, quote, straight);
            }
        }
        if word.parts.iter().any(|part| matches!(part, WordPart::Text("'" | "\""))) {
            document.flaw(FlawKind::UnclosedQuote, at, written);
        }
    }
}

fn inspect_gap(document: &mut Document, script: &MappedText, first: &RawWord, range: std::ops::Range<usize>) {
    let gap = &script.text[range.clone()];
    let Some((lines, _)) = gap.rsplit_once('\n') else {
        return;
    };
    if gap == "\\\n" {
        let at = script.span(range).start;
        document.flaw(FlawKind::GluedLines, at, "");
        return document.repairs.push(Splice::insert(at, " "));
    }
    let is_continued = |line: &str| line.trim_end_matches('\r').ends_with('\\') && !line.contains('#');
    if lines.split('\n').all(is_continued) {
        return;
    }
    let kind = if gap.contains('\\') { FlawKind::BrokenContinuation } else { FlawKind::LostBackslash };
    let span = script.span(range);
    document.flaw(kind, span.start, "");
    let is_redirected = lines
        .split('\n')
        .any(|line| !line.split('#').next().unwrap_or_default().trim_matches(['\\', ' ', '\t', '\r']).is_empty());
    if is_redirected || !script.escapes.is_empty() {
        return;
    }
    // Comments cannot stay inside a command, so they move above it.
    let start = script.span(first.range.clone()).start;
    let above = line_start(document.text, start);
    let margin: String = document.text[above..].chars().take_while(|c| *c == ' ').collect();
    for comment in lines.split('\n').filter_map(|line| line.find('#').map(|at| &line[at..])) {
        let comment = comment.trim_end_matches(['\\', ' ', '\r']);
        document.repairs.push(Splice::insert(above, format!("{margin}{comment}\n")));
    }
    let indent = document.text[span.clone()].rsplit('\n').next().unwrap_or_default();
    let indent = if indent.len() > margin.len() { indent.to_owned() } else { margin + "  " };
    document.repairs.push(Splice::new(span, format!(" \\\n{indent}")));
}
