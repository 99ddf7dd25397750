//! Tells a thread's prose from the logs and code between it.

use std::sync::Arc;

use super::vocabulary::{LINE_WORDS, is_among};
use crate::{
    engine::observe::Log,
    logs::parse::{self, RecordFields},
    rules::{Match, Matches, Meaning, Owner, PatternScope, RuleSet},
};

const FENCE: &str = "```";
const DOCSTRING: &str = "\"\"\"";

#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadLine<'a> {
    pub text: &'a str,
    pub fields: Option<&'a Arc<RecordFields>>,
    /// The part that a person may have written. Never part of a log record or of a logged prompt.
    pub prose: Option<&'a str>,
    /// Its prose has a word that only a person writes, such as "I" or "thanks".
    pub is_personal: bool,
    /// It has a logger's prefix, or is part of a traceback.
    pub is_log: bool,
    pub is_fence: bool,
    pub has_marker: bool,
    pub has_rule: bool,
}

impl ThreadLine<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// It has sizes or percentages, which programs print and people leave out.
    pub fn has_figures(&self) -> bool {
        self.text.contains(['%', ';']) || self.text.contains("iB")
    }

    pub fn may_be_code(&self) -> bool {
        self.prose.is_none() && !self.is_log && !self.is_fence
    }
}

pub fn classify<'a>(rule_set: &RuleSet, log: &'a Log, text: &'a str) -> Vec<ThreadLine<'a>> {
    let mut lines: Vec<ThreadLine<'a>> = Vec::new();
    let (mut is_fenced, mut is_in_docstring) = (false, false);
    let (mut has_voice, mut is_below_log, mut is_first) = (false, false, true);
    // Once a program is at work, whatever it prints may be a prompt or a response.
    let mut may_be_quoted = false;
    for (order, text) in (1..).zip(text.lines()) {
        let text = text.strip_prefix("> ").unwrap_or(text);
        let fences = text.matches(FENCE).count();
        let inner = without_fences(text);
        let mut line =
            ThreadLine { text: inner, fields: log.fields_of(order), is_fence: fences > 0, ..ThreadLine::default() };
        let has_prefix = line.fields.is_some() || has_prefix(inner);
        let error = error_in(inner);
        line.is_log = has_prefix || error.is_some();
        let is_quotation = quotes_a_prompt(inner, is_below_log);
        let is_code = is_fenced || is_in_docstring || text.starts_with(FENCE) || text.contains(DOCSTRING);
        if !(has_prefix || is_code || may_be_quoted || is_quotation) {
            let words = without_markup(&inner[..error.unwrap_or(inner.len())], is_first);
            line.is_personal = is_sentence(words, is_first) && is_personal(words);
            line.prose = (line.is_personal || error.is_none() && is_sentence(words, is_first)).then_some(words);
        }
        let is_at_work = match_line(rule_set, &mut line) || is_quotation;
        is_below_log |= line.is_log;
        is_in_docstring ^= !line.is_log && !is_fenced && text.matches(DOCSTRING).count() % 2 == 1;
        has_voice |= line.is_personal;
        may_be_quoted |= is_at_work && !is_fenced && !has_voice;
        is_fenced ^= fences % 2 == 1;
        is_first &= line.is_blank();
        lines.push(line);
    }
    lines
}

/// Whether [`classify`] could find a title or a personal line in `text`. Most logs have neither, and this
/// tells so without matching any rule.
pub fn may_have_author(text: &str) -> bool {
    let mut lines =
        text.lines().map(|line| line.strip_prefix("> ").unwrap_or(line)).filter(|line| !line.trim().is_empty());
    lines.clone().next().is_some_and(|title| sentence_in(title, true).is_some())
        || lines.any(|line| !line.starts_with("  ") && may_be_personal(line))
        || text.contains(FENCE)
}

pub fn may_be_prose(line: &str) -> bool {
    line.contains(FENCE) || sentence_in(line, false).is_some()
}

pub fn may_be_personal(line: &str) -> bool {
    line.contains(FENCE) || sentence_in(line, false).is_some_and(is_personal)
}

/// The line up to any error that it quotes, if that reads as a sentence.
fn sentence_in(line: &str, is_title: bool) -> Option<&str> {
    let words = (!has_prefix(line)).then(|| without_markup(&line[..error_in(line).unwrap_or(line.len())], true));
    words.filter(|words| is_sentence(words, is_title))
}

/// Records whether a rule or marker matches the line. Returns whether it shows a program at work.
fn match_line(rule_set: &RuleSet, line: &mut ThreadLine<'_>) -> bool {
    let (candidates, mut matches) = (rule_set.matcher.candidates(parse::split_prefix(line.text).1), Matches::new());
    candidates.add_matches(PatternScope::Always, |_| true, &mut matches);
    candidates.add_matches(PatternScope::Serving, |_| true, &mut matches);
    candidates.add_matches(PatternScope::Answering, |_| true, &mut matches);
    line.has_rule = matches.iter().any(|found| matches!(found.owner, Owner::Rule(_)));
    let is_routine =
        |found: &Match| matches!(found.owner, Owner::Rule(rule) if !rule_set.rules[rule].role.is_failure());
    if line.has_rule && !line.is_personal && (line.has_figures() || matches.iter().any(is_routine)) {
        (line.is_log, line.prose) = (true, None);
    }
    let mut is_at_work = false;
    for found in matches.iter().filter(|_| !line.is_personal) {
        let Owner::Marker(marker) = found.owner else { continue };
        let marker = &rule_set.markers[marker];
        let phase = marker.phase.as_deref().and_then(|name| rule_set.phase(name));
        is_at_work |= marker.means == Meaning::Finished || phase.is_some_and(|phase| rule_set.phases[phase].running);
        (line.has_marker, line.is_log, line.prose) = (true, true, None);
    }
    is_at_work
}

fn without_fences(text: &str) -> &str {
    let (before, after) = text.split_once(FENCE).unwrap_or((text, ""));
    let names_a_language = after.trim().chars().all(|c| c.is_ascii_alphanumeric());
    match before.trim() {
        _ if names_a_language => before,
        "" => after.trim_end().trim_matches('`'),
        _ => text,
    }
}

fn has_prefix(line: &str) -> bool {
    let has_time = line.split_whitespace().take(3).any(|word| {
        word.trim_start_matches('[').starts_with(|c: char| c.is_ascii_digit()) && word.matches(':').count() >= 2
    });
    has_time || parse::split_prefix(line).0
}

/// Where an exception, a warning or a line of a traceback starts.
fn error_in(line: &str) -> Option<usize> {
    let text = line.trim_start();
    if LINE_WORDS.traceback_openings.iter().any(|opening| text.starts_with(opening)) {
        return Some(0);
    }
    let colon = LINE_WORDS.exception_endings.iter().filter_map(|name| line.find(name)).min()?;
    let start = line[..colon].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '.').len();
    (!text.starts_with("except ")).then_some(start)
}

fn quotes_a_prompt(line: &str, is_below_log: bool) -> bool {
    const LONGEST_LABEL: usize = 24;
    let is_labelled = line.split_once([':', '=', ']']).is_some_and(|(label, rest)| {
        let name = label[..label.floor_char_boundary(LONGEST_LABEL)].trim_start_matches([' ', '[']).to_lowercase();
        // `Output:` alone heads a pasted log, and `prompt = …` is code.
        let is_speaker = is_below_log
            && is_among(&LINE_WORDS.speaker_labels, &name)
            && !(name == "output" && rest.trim().is_empty());
        let is_quoting = LINE_WORDS.prompt_labels.iter().any(|word| name.starts_with(word)) && !name.ends_with(' ');
        label.len() < LONGEST_LABEL && (is_speaker || is_quoting)
    });
    is_labelled || LINE_WORDS.prompt_signs.iter().any(|sign| line.contains(sign))
}

/// Strips the Markdown of a heading or list item. A single `#` starts a comment, except on the first line.
fn without_markup(line: &str, is_first: bool) -> &str {
    let is_heading = line.starts_with("##") || (is_first && line.starts_with("# "));
    let line = if is_heading { line.trim_start_matches('#').trim_start() } else { line };
    line.strip_prefix("- ").or_else(|| line.strip_prefix("* ")).unwrap_or(line).trim_end().trim_matches('*')
}

fn is_plain(word: &str) -> bool {
    let word = word.trim_matches(|c: char| ",.:;!?()\"“”*".contains(c));
    word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_alphabetic() || "'’´-".contains(c))
}

fn is_sentence(line: &str, is_title: bool) -> bool {
    let is_string = line.starts_with(['"', '\'']) && (line.ends_with("\",") || line.ends_with("',"));
    let is_table = line.contains("   ") || line.contains(":  ");
    let is_code = line.starts_with(['#', '\t', '$', '+', '|', '{']) || line.starts_with("  ") || line.ends_with('\\');
    if is_code || is_table || is_string {
        return false;
    }
    // Code in backticks counts as one word.
    let parts = line.split('`').enumerate().map(|(index, part)| if index % 2 == 0 { part } else { " code " });
    let words: Vec<&str> = parts.flat_map(str::split_whitespace).collect();
    let Some(first) = words.first() else { return false };
    let is_function_word = |word: &str| LINE_WORDS.function_words.iter().any(|known| word.eq_ignore_ascii_case(known));
    let function_words = words.iter().filter(|word| is_function_word(word)).count();
    let is_key =
        first.ends_with(':') && first.starts_with(char::is_lowercase) && !(words.len() > 3 && is_personal(line));
    let is_call = first.find(['(', '=']).is_some_and(|at| at > 0);
    let opens_as_code = is_key
        || first.starts_with('-')
        || is_among(&LINE_WORDS.code_words, first) && !is_title_about_a_program(&words);
    if is_call || words.get(1) == Some(&"=") || (opens_as_code && function_words < 2) {
        return false;
    }
    let plain = words.iter().filter(|word| is_plain(word)).count();
    let is_capitalised = first.starts_with(char::is_uppercase) && first.contains(char::is_lowercase);
    let is_heading = words.len() <= 2 && is_capitalised && is_plain(first);
    (plain >= 2 && (2 * plain >= words.len() || function_words >= 2))
        || is_heading
        || (is_title && plain == words.len() && !line.starts_with('`'))
}

/// True for `vllm crashes on start`, which has too many plain words to be a command.
fn is_title_about_a_program(words: &[&str]) -> bool {
    is_among(&LINE_WORDS.programs, words[0]) && words.len() > 3 && words.iter().all(|word| is_plain(word))
}

fn is_personal(prose: &str) -> bool {
    let words = prose.split_whitespace().filter(|word| is_plain(word));
    let bare: Vec<String> =
        words.map(|word| word.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect()).collect();
    let opens = |phrase: &str, words: &[String]| {
        let mut words = words.iter();
        phrase.as_bytes().first() == words.as_slice()[0].as_bytes().first()
            && phrase.split(' ').all(|part| words.next().is_some_and(|word| word == part))
    };
    (0..bare.len()).any(|start| LINE_WORDS.voice.iter().any(|phrase| opens(phrase, &bare[start..])))
}
