//! Finds the launches in a thread: its shell scripts and Python, each once, and any other that `launch::find_in` knows.

use std::{ops::Range, sync::Arc};

use itertools::Itertools;

use super::{
    lines::ThreadLine,
    prose::Prose,
    vocabulary::{CodeStatus, LINE_WORDS, is_among},
};
use crate::launch::{self, Launch};

const MOST_SCRIPTS: usize = 16;

#[derive(Debug)]
pub struct PastedScript {
    /// The indices of its lines, in order.
    pub lines: Vec<usize>,
    pub code: CodeStatus,
    /// With blank lines in place of the rest of the thread, so that line numbers hold.
    pub text: String,
    pub launch: Arc<Launch>,
}

impl PastedScript {
    pub fn distance_to(&self, line: usize) -> usize {
        self.lines.iter().map(|own| own.abs_diff(line)).min().unwrap_or(usize::MAX)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CodeLanguage {
    Shell,
    Python,
}

fn language_of(line: &str) -> Option<CodeLanguage> {
    let line = line.trim();
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_name = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    let is_call = line.split_once('(').is_some_and(|(before, _)| before.split('=').all(|name| is_name(name.trim())));
    match words[..] {
        [first, ..] if first.starts_with("#!") => {
            Some(if line.contains("python") { CodeLanguage::Python } else { CodeLanguage::Shell })
        }
        ["import", _, ..] | ["from", _, "import", ..] | [_, "=", ..] => Some(CodeLanguage::Python),
        _ if is_call => Some(CodeLanguage::Python),
        [first, ..] if is_among(&LINE_WORDS.shell_words, first) => Some(CodeLanguage::Shell),
        _ => None,
    }
}

/// Runs of lines that may be code, cut at blank lines.
fn paragraphs(lines: &[ThreadLine<'_>]) -> Vec<Range<usize>> {
    let mut paragraphs: Vec<Range<usize>> = Vec::new();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.may_be_code() && !line.is_blank()) {
        match paragraphs.last_mut() {
            Some(last) if last.end == index && !line.text.starts_with("#!") => last.end += 1,
            _ => paragraphs.push(index..index + 1),
        }
    }
    paragraphs
}

/// Paragraphs in one language with nothing but blank lines between them.
fn blocks(lines: &[ThreadLine<'_>]) -> Vec<(CodeLanguage, Vec<Range<usize>>)> {
    let mut blocks: Vec<(CodeLanguage, Vec<Range<usize>>)> = Vec::new();
    for paragraph in paragraphs(lines) {
        let language = lines[paragraph.clone()].iter().find_map(|line| language_of(line.text));
        let continues = |(above, paragraphs): &&mut (CodeLanguage, Vec<Range<usize>>)| {
            let is_adjacent =
                paragraphs.last().is_some_and(|last| lines[last.end..paragraph.start].iter().all(ThreadLine::is_blank));
            let starts_again = *above == CodeLanguage::Shell
                && words(lines, &paragraphs[..1]) == words(lines, std::slice::from_ref(&paragraph));
            is_adjacent
                && language.is_none_or(|language| language == *above)
                && !starts_again
                && !lines[paragraph.start].text.starts_with("#!")
        };
        match blocks.last_mut().filter(continues) {
            Some((_, paragraphs)) => paragraphs.push(paragraph),
            None => blocks.extend(language.map(|language| (language, vec![paragraph]))),
        }
    }
    blocks
}

/// The words of some code, by which two copies with different layouts compare equal.
fn words<'a>(lines: &[ThreadLine<'a>], paragraphs: &[Range<usize>]) -> Vec<&'a str> {
    let texts = paragraphs.iter().flat_map(|paragraph| &lines[paragraph.clone()]).map(|line| line.text);
    texts.flat_map(str::split_whitespace).filter(|word| *word != "\\").collect()
}

/// The wanted lines in their places, and blank lines for the others.
pub fn spaced(lines: &[ThreadLine<'_>], wanted: impl IntoIterator<Item = usize>) -> String {
    let (mut text, mut next) = (String::new(), 0);
    for index in wanted {
        text.extend(std::iter::repeat_n("\n", index - next).chain([lines[index].text, "\n"]));
        next = index + 1;
    }
    text
}

/// A command in a sentence with no backticks, up to the next function word.
fn inline_command(line: &ThreadLine<'_>) -> Option<String> {
    let prose = line.prose.filter(|prose| !prose.contains('`'))?;
    let start = LINE_WORDS.inline_commands.iter().find_map(|command| prose.find(command))?;
    let mut words = Vec::new();
    for word in prose[start..].split_whitespace().take_while(|word| !is_among(&LINE_WORDS.function_words, word)) {
        words.push(word.trim_end_matches([',', '.']));
        if word.ends_with([',', '.']) {
            break;
        }
    }
    words.iter().any(|word| word.starts_with('-')).then(|| words.join(" "))
}

/// The calls with arguments that a sentence has in backticks.
fn inline_python(line: &ThreadLine<'_>) -> String {
    let spans = line.prose.unwrap_or_default().split('`').skip(1).step_by(2);
    let is_call =
        |span: &&str| language_of(span) == Some(CodeLanguage::Python) && span.contains('=') && span.ends_with(')');
    spans.filter(is_call).join("; ")
}

/// The scripts, and the lines that only repeat one.
pub fn find(thread: &[ThreadLine<'_>], prose: &Prose) -> (Vec<PastedScript>, Vec<usize>) {
    let inline: Vec<String> =
        thread.iter().map(|line| inline_command(line).unwrap_or_else(|| inline_python(line))).collect();
    let lines: Vec<ThreadLine<'_>> = std::iter::zip(thread, &inline)
        .map(|(line, code)| if code.is_empty() { *line } else { ThreadLine { text: code, ..ThreadLine::default() } })
        .collect();
    let lines = lines.as_slice();
    let (mut seen, mut repeated) = (rustc_hash::FxHashSet::default(), Vec::new());
    let mut pieces: Vec<(CodeLanguage, CodeStatus, Vec<usize>)> = Vec::new();
    for (language, paragraphs) in blocks(lines) {
        let (code, is_python) = (prose.code_at(paragraphs[0].start), language == CodeLanguage::Python);
        // Cells of Python add up to one program, while each shell script stands alone.
        for part in paragraphs.chunks(if is_python { 1 } else { paragraphs.len() }) {
            let own = part.iter().flat_map(Clone::clone);
            let program = pieces.iter_mut().find(|piece| is_python && (piece.0, piece.1) == (language, code));
            match program {
                _ if !seen.insert((code as u8, words(lines, part))) => repeated.extend(own),
                Some((.., program)) => program.extend(own),
                None => pieces.push((language, code, own.collect())),
            }
        }
    }
    let read = |(language, code, own): (CodeLanguage, CodeStatus, Vec<usize>)| {
        let text = spaced(lines, own.iter().copied());
        // Python that starts no engine still shows what else was running.
        let other_python =
            || (language == CodeLanguage::Python).then(|| Launch { is_editable: false, ..Launch::parse(&text) });
        let launch = Arc::new(Launch::recover(&text).or_else(other_python)?);
        Some(PastedScript { lines: own, code, text, launch })
    };
    let mut scripts: Vec<PastedScript> =
        pieces.into_iter().take(4 * MOST_SCRIPTS).filter_map(read).take(MOST_SCRIPTS).collect();

    for (line, launch) in launch::find_in(&spaced(thread, 0..thread.len())) {
        let index = line as usize - 1;
        let is_known = |script: &PastedScript| script.lines.contains(&index) || script.launch.text == launch.text;
        if !repeated.contains(&index) && !scripts.iter().any(is_known) {
            let text = "\n".repeat(index) + &launch.text;
            let (lines, code) = (vec![index], prose.code_at(index));
            scripts.push(PastedScript { lines, code, text, launch: Arc::new(launch) });
        }
    }
    scripts.sort_by_key(|script| script.lines[0]);
    (scripts, repeated)
}
