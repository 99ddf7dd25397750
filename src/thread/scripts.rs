//! The launches in a thread: its shell scripts and Python, each once, and whatever else `find_in` knows.

use std::{ops::Range, sync::Arc};

use super::{
    lines::{FUNCTION_WORDS, Line},
    prose::Prose,
    vocabulary::Code,
};
use crate::launch::{self, Launch};

const MOST: usize = 16;

#[derive(Debug)]
pub struct Script {
    /// The indices of its lines, in order.
    pub lines: Vec<usize>,
    pub code: Code,
    /// With blank lines in place of the rest of the thread, so that line numbers hold.
    pub text: String,
    pub launch: Arc<Launch>,
}

impl Script {
    pub fn distance_to(&self, line: usize) -> usize {
        self.lines.iter().map(|own| own.abs_diff(line)).min().unwrap_or(usize::MAX)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Shell,
    Python,
}

fn language_of(line: &str) -> Option<Language> {
    let line = line.trim();
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_name = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    let is_call = line.split_once('(').is_some_and(|(before, _)| before.split('=').all(|name| is_name(name.trim())));
    match words[..] {
        [first, ..] if first.starts_with("#!") => {
            Some(if line.contains("python") { Language::Python } else { Language::Shell })
        }
        ["import", _, ..] | ["from", _, "import", ..] | [_, "=", ..] => Some(Language::Python),
        _ if is_call => Some(Language::Python),
        ["export" | "vllm" | "docker" | "podman" | "python" | "python3" | "torchrun" | "srun" | "#SBATCH", ..] => {
            Some(Language::Shell)
        }
        _ => None,
    }
}

/// Runs of lines that may be code, cut at blank lines.
fn paragraphs(lines: &[Line<'_>]) -> Vec<Range<usize>> {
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
fn blocks(lines: &[Line<'_>]) -> Vec<(Language, Vec<Range<usize>>)> {
    let mut blocks: Vec<(Language, Vec<Range<usize>>)> = Vec::new();
    for paragraph in paragraphs(lines) {
        let language = lines[paragraph.clone()].iter().find_map(|line| language_of(line.text));
        let continues = |(above, paragraphs): &&mut (Language, Vec<Range<usize>>)| {
            let is_adjacent =
                paragraphs.last().is_some_and(|last| lines[last.end..paragraph.start].iter().all(Line::is_blank));
            let starts_again = *above == Language::Shell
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

/// What is left of code when its layout is ignored.
fn words<'a>(lines: &[Line<'a>], paragraphs: &[Range<usize>]) -> Vec<&'a str> {
    let texts = paragraphs.iter().flat_map(|paragraph| &lines[paragraph.clone()]).map(|line| line.text);
    texts.flat_map(str::split_whitespace).filter(|word| *word != "\\").collect()
}

/// The wanted lines in their places, and blank lines for the others.
pub fn spaced(lines: &[Line<'_>], wanted: impl IntoIterator<Item = usize>) -> String {
    let (mut text, mut next) = (String::new(), 0);
    for index in wanted {
        text.extend(std::iter::repeat_n("\n", index - next).chain([lines[index].text, "\n"]));
        next = index + 1;
    }
    text
}

/// A command that stands bare in a sentence, as far as the next word of English.
fn inline_command(line: &Line<'_>) -> Option<String> {
    let prose = line.prose.filter(|prose| !prose.contains('`'))?;
    let start = prose.find("docker run -").or_else(|| prose.find("vllm serve "))?;
    let mut words = Vec::new();
    for word in prose[start..].split_whitespace().take_while(|word| !FUNCTION_WORDS.contains(word)) {
        words.push(word.trim_end_matches([',', '.']));
        if word.ends_with([',', '.']) {
            break;
        }
    }
    words.iter().any(|word| word.starts_with('-')).then(|| words.join(" "))
}

/// The calls with arguments that a sentence has in backticks.
fn inline_python(line: &Line<'_>) -> String {
    let spans = line.prose.unwrap_or_default().split('`').skip(1).step_by(2);
    let is_call =
        |span: &&str| language_of(span) == Some(Language::Python) && span.contains('=') && span.ends_with(')');
    spans.filter(is_call).collect::<Vec<_>>().join("; ")
}

/// The scripts, and the lines that only repeat one.
pub fn find(thread: &[Line<'_>], prose: &Prose) -> (Vec<Script>, Vec<usize>) {
    let inline: Vec<String> =
        thread.iter().map(|line| inline_command(line).unwrap_or_else(|| inline_python(line))).collect();
    let lines: Vec<Line<'_>> = std::iter::zip(thread, &inline)
        .map(|(line, code)| if code.is_empty() { *line } else { Line { text: code, ..Line::default() } })
        .collect();
    let lines = lines.as_slice();
    let (mut seen, mut repeated) = (rustc_hash::FxHashSet::default(), Vec::new());
    let mut pieces: Vec<(Language, Code, Vec<usize>)> = Vec::new();
    for (language, paragraphs) in blocks(lines) {
        let code = prose.code_at(paragraphs[0].start);
        // Cells of Python add up to one program, while each shell script stands alone.
        for part in paragraphs.chunks(if language == Language::Python { 1 } else { paragraphs.len() }) {
            let own = part.iter().flat_map(Clone::clone);
            let program =
                pieces.iter_mut().find(|piece| language == Language::Python && (piece.0, piece.1) == (language, code));
            match program {
                _ if !seen.insert((code as u8, words(lines, part))) => repeated.extend(own),
                Some((.., program)) => program.extend(own),
                None => pieces.push((language, code, own.collect())),
            }
        }
    }
    let read = |(language, code, own): (Language, Code, Vec<usize>)| {
        let text = spaced(lines, own.iter().copied());
        // Python that starts no engine still shows what else was running.
        let other_python =
            || (language == Language::Python).then(|| Launch { is_editable: false, ..Launch::parse(&text) });
        let launch = Arc::new(Launch::recover(&text).or_else(other_python)?);
        Some(Script { lines: own, code, text, launch })
    };
    let mut scripts: Vec<Script> = pieces.into_iter().take(4 * MOST).filter_map(read).take(MOST).collect();

    for (line, launch) in launch::find_in(&spaced(thread, 0..thread.len())) {
        let index = line as usize - 1;
        let is_known = |script: &Script| script.lines.contains(&index) || script.launch.text == launch.text;
        if !repeated.contains(&index) && !scripts.iter().any(is_known) {
            let text = "\n".repeat(index) + &launch.text;
            scripts.push(Script { lines: vec![index], code: prose.code_at(index), text, launch: Arc::new(launch) });
        }
    }
    scripts.sort_by_key(|script| script.lines[0]);
    (scripts, repeated)
}
