//! Finds launches that were pasted above or below a log.

use std::sync::LazyLock;

use memchr::memmem;

use super::excerpt::{Span, line_end, line_start};
use super::{Launch, describe, python, shell};
use crate::rules::{Literal, LiteralSet};

const MOST: usize = 16;
/// How much text after its start can belong to a command or a call.
const LONGEST: usize = 16 * 1024;

#[derive(Clone, Copy)]
enum Form {
    Command,
    Call,
    Manifest,
    Json,
    Description,
}

const SIGNS: [(&str, Form); 13] = [
    ("vllm serve ", Form::Command),
    ("-m vllm.entrypoints.", Form::Command),
    ("docker run ", Form::Command),
    ("podman run ", Form::Command),
    ("torchrun --", Form::Command),
    (" actor_rollout_ref.rollout.", Form::Command),
    ("LLM(", Form::Call),
    ("EngineArgs(", Form::Call),
    ("apiVersion:", Form::Manifest),
    ("services:", Form::Manifest),
    ("\"HostConfig\":", Form::Json),
    ("\"containers\":", Form::Json),
    (describe::HEADING, Form::Description),
];
/// What ends the text before a command that was run: a prompt, a trace, or a wrapper's own words.
const INTRODUCTIONS: [&str; 9] = ["$", "#", "+", ">", "%", "command:", "cmd:", "running:", "executing:"];
/// Words around a command that is only being suggested.
const SUGGESTIONS: [&str; 12] = [
    "you can",
    "you may",
    "you need",
    "you should",
    "try ",
    "example",
    "e.g.",
    "please",
    "usage",
    "to fix",
    "instead",
    "consider",
];

/// Each launch with the line on which it starts, in order. Its settings' lines are the text's too.
pub fn find_in(text: &str) -> Vec<(u64, Launch)> {
    static ALL_SIGNS: LazyLock<LiteralSet> =
        LazyLock::new(|| LiteralSet::new(&SIGNS.map(|(sign, _)| (Literal::new(sign), None))));
    let mut is_present = [false; SIGNS.len()];
    ALL_SIGNS.each_in(text.as_bytes(), |sign| is_present[sign] = true);
    let present = SIGNS.iter().zip(is_present).filter(|(_, is_present)| *is_present);
    let hits = present.flat_map(|(&(sign, form), _)| {
        memmem::find_iter(text.as_bytes(), sign).take(4 * MOST).map(move |at| (at, form))
    });
    let mut hits: Vec<_> = hits.collect();
    hits.sort_by_key(|&(at, _)| at);
    let (mut found, mut done) = (Vec::new(), 0);
    for (at, form) in hits {
        if at < done || found.len() == MOST {
            continue;
        }
        let span = match form {
            Form::Command => command(text, at),
            Form::Call => call(text, at),
            Form::Manifest => manifest(text, at),
            Form::Json => json(text, at),
            Form::Description => description(text, at),
        };
        // A long line can hold a sign many times over, and is no command at any of them.
        if span.is_none() && matches!(form, Form::Command) && !text[at..line_end(text, at)].contains('`') {
            done = line_end(text, at);
        }
        let Some(span) = span else { continue };
        let Some(mut launch) = Launch::recover(&without_prompts(&text[span.clone()], form)) else {
            continue;
        };
        let above = memchr::memchr_iter(b'\n', &text.as_bytes()[..span.start]).count() as u64;
        launch.line += above;
        launch.settings.iter_mut().for_each(|setting| setting.line += above);
        launch.flaws.iter_mut().for_each(|flaw| flaw.line += above);
        found.push((above + 1, launch));
        done = if matches!(form, Form::Description) { at } else { span.end };
    }
    found
}

fn without_prompts(text: &str, form: Form) -> String {
    match form {
        Form::Command => text.lines().map(without_prompt).collect::<Vec<_>>().join("\n"),
        _ => text.to_owned(),
    }
}

fn without_prompt(line: &str) -> &str {
    ["$ ", "+ ", "> "].iter().find_map(|prompt| line.trim_start().strip_prefix(prompt)).unwrap_or(line)
}

fn lines_above(text: &str, at: usize) -> impl Iterator<Item = &str> {
    text[..line_start(text, at)].split_inclusive('\n').rev()
}

fn ahead(text: &str, start: usize) -> &str {
    &text[start..text.floor_char_boundary(start + LONGEST)]
}

fn is_suggestion(words: &str) -> bool {
    let words = words.to_lowercase();
    SUGGESTIONS.iter().any(|cue| words.contains(cue))
}

fn command(text: &str, at: usize) -> Option<Span> {
    let mut line = line_start(text, at);
    for above in lines_above(text, at).take(256).take_while(|above| above.trim_end().ends_with('\\')) {
        line -= above.len();
    }
    let before = &text[line..at.min(line_end(text, line))];
    if before.matches('`').count() == 1 && !before.contains("rror") && !before.contains("WARN") {
        let start = line + before.rfind('`')? + 1;
        let end = start + text[start..line_end(text, start)].find('`')?;
        return (text[start..end].contains(" --") && !is_suggestion(before)).then_some(start..end);
    }
    let introduced = before.match_indices(' ').map(|(space, _)| space).filter(|&space| {
        let words = before[..space].to_lowercase();
        // A `#` alone starts a comment; after a host's name it is root's prompt.
        words.trim() != "#" && INTRODUCTIONS.iter().any(|end| words.ends_with(end)) && !is_suggestion(&words)
    });
    let mut starts = [0].into_iter().chain(introduced.take(4));
    let start =
        line + starts.find(|&start| shell::starts_command(&text[line + start..line_end(text, line + start)]))?;
    let above = lines_above(text, line).take(4).find(|above| !above.trim().is_empty() && !above.starts_with("```"));
    if above.is_some_and(|above| above.trim_end().ends_with(':') && is_suggestion(above)) {
        return None;
    }
    let candidate = ahead(text, start);
    let length = shell::first_command_length(
        &candidate[..memmem::find(candidate.as_bytes(), b"\n```").unwrap_or(candidate.len())],
    )?;
    let is_assignment = |above: &&str| {
        let statement = without_prompt(above).trim();
        shell::assignment(statement.strip_prefix("export ").unwrap_or(statement)).is_some()
            && (statement.starts_with("export ") || !statement.contains(' '))
    };
    let assigned: usize = lines_above(text, line).take(64).take_while(is_assignment).map(str::len).sum();
    let is_bare = text[line..start].trim().len() <= 1;
    Some(if assigned > 0 && is_bare { line - assigned } else { start }..start + length)
}

fn call(text: &str, at: usize) -> Option<Span> {
    let start = line_start(text, at);
    // `llm = ` is all that may come before it: a longer start is a log line that quotes a repr.
    let is_short = text[start..at].trim().len() < 48;
    let is_traceback = lines_above(text, at).next().is_some_and(|above| above.contains("File \""));
    let (length, _) = (is_short && !is_traceback).then(|| python::first_call(ahead(text, start)))??;
    Some(start..start + length)
}

fn manifest(text: &str, at: usize) -> Option<Span> {
    let is_yaml = |line: &&str| {
        let key = line.split_once(':').map(|(key, _)| key);
        let is_key = key.is_some_and(|key| key.starts_with(char::is_lowercase) && !key.contains(' '));
        is_key || line.starts_with([' ', '-', '#', '\r', '\n'])
    };
    let length: usize = text[at..].split_inclusive('\n').take_while(is_yaml).map(str::len).sum();
    (line_start(text, at) == at).then_some(at..at + length)
}

fn json(text: &str, at: usize) -> Option<Span> {
    let mut start = line_start(text, at);
    let mut above = lines_above(text, at);
    while !text[start..].starts_with(['[', '{']) {
        start -= above.next()?.len();
    }
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok()?;
    Some(start..start + values.byte_offset())
}

fn description(text: &str, at: usize) -> Option<Span> {
    let start = line_start(text, at);
    (text[start..line_end(text, at)].trim() == describe::HEADING).then(|| start..start + ahead(text, start).len())
}
