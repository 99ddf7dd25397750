//! Removes quotes and expands variables, to get the words that the program receives.

use std::rc::Rc;

use super::lex::{self, RawWord, TYPOGRAPHIC_DASHES, WordPart};
use crate::launch::text::{MappedText, Quoting, ShellValue, Spacing, Variables, Word, WordStyle, span_of};

/// Variables that grow past these bounds, as `A=$A$A` repeated does, count as unknown.
const MAX_VALUE: usize = 16 * 1024;
const MAX_WORDS: usize = 1024;

pub struct Expander<'e> {
    pub launch: &'e str,
    pub script: &'e MappedText,
    pub variables: &'e Variables,
}

/// The words of a string of arguments.
pub fn split(launch: &str, text: &MappedText) -> Vec<Word> {
    split_with(launch, text, &Variables::new())
}

pub fn split_with(launch: &str, text: &MappedText, variables: &Variables) -> Vec<Word> {
    let raw: Vec<_> = lex::statements(&text.text).into_iter().flat_map(|line| line.words).collect();
    Expander { launch, script: text, variables }.words(&raw)
}

impl Expander<'_> {
    pub fn words(&self, raw: &[RawWord]) -> Vec<Word> {
        self.split_variables(raw, self.unsplit(raw))
    }

    /// Word splitting: replaces each word of [`Self::unsplit`] that is an array or an unquoted variable with its words.
    pub fn split_variables(&self, raw: &[RawWord], unsplit: Vec<Word>) -> Vec<Word> {
        let mut words = Vec::with_capacity(unsplit.len());
        for (raw, word) in raw.iter().zip(unsplit) {
            match self.sole_variable(raw).filter(|_| words.len() < MAX_WORDS) {
                Some((ShellValue::Array(items), _)) => words.extend(items.iter().take(MAX_WORDS).cloned()),
                Some((ShellValue::Text { text, .. }, false)) if text.text.trim().is_empty() => {}
                Some((ShellValue::Text { text, .. }, false)) if text.text.contains([' ', '\n']) => {
                    let bare = |word: Word| {
                        let style = WordStyle { quoting: Quoting::Bare, ..WordStyle::clone(&word.style) };
                        Word { style: Rc::new(style), ..word }
                    };
                    words.extend(split(self.launch, text).into_iter().map(bare));
                }
                // A script in a variable is edited where it is defined.
                Some((ShellValue::Text { text, .. }, _)) => words.push(Word { inner: text.clone(), ..word }),
                None => words.push(word),
            }
        }
        words
    }

    /// Expands each word without splitting it, as the shell does in an assignment.
    pub fn unsplit(&self, raw: &[RawWord]) -> Vec<Word> {
        let spans: Vec<_> = raw.iter().map(|word| self.script.span(word.range.clone())).collect();
        let gaps = spans.windows(2).filter_map(|pair| self.launch.get(pair[0].end..pair[1].start));
        let between = gaps.rev().find_map(|gap| gap.rsplit_once('\n')).map(|(before, indent)| {
            // A Dockerfile may have comments between continued lines.
            let backslash = if before.lines().any(|line| line.trim_end().ends_with('\\')) { " \\" } else { "" };
            let margin = indent.len() - indent.trim_start().len();
            format!("{backslash}\n{}", &indent[..margin])
        });
        let style = WordStyle::new(Quoting::Shell, between.as_deref().unwrap_or(" "), " ");
        let style = Rc::new(WordStyle { escapes: self.script.escapes.clone(), ..style });
        let word = |(index, raw): (usize, &RawWord)| {
            let span = spans[index].clone();
            let mut inner = MappedText::empty(span.start, self.script.escapes.clone());
            inner.escapes.extend(raw.parts.iter().rev().find_map(|part| match part {
                WordPart::Quoted { escape, .. } => Some(*escape),
                _ => None,
            }));
            let (mut known, mut literal) = (true, true);
            self.push(&raw.parts, &mut inner, &mut known, &mut literal);
            let spacing = Spacing::among(self.launch, &spans, index);
            Word { inner: Rc::new(inner), known, literal, span, style: style.clone(), spacing }
        };
        raw.iter().enumerate().map(word).collect()
    }

    /// The value of a word that is one variable and nothing else, and whether it is quoted.
    fn sole_variable(&self, raw: &RawWord) -> Option<(&ShellValue, bool)> {
        let (parts, is_quoted) = match raw.parts.as_slice() {
            [WordPart::Quoted { parts, .. }] => (parts.as_slice(), true),
            parts => (parts, false),
        };
        match parts {
            [WordPart::Variable { name, .. }] => Some((self.variables.get(*name)?, is_quoted)),
            _ => None,
        }
    }

    fn push(&self, parts: &[WordPart], inner: &mut MappedText, known: &mut bool, literal: &mut bool) {
        let range = |text: &str| span_of(&self.script.text, text);
        for part in parts {
            match part {
                WordPart::Text(text) => match text.strip_prefix(TYPOGRAPHIC_DASHES) {
                    Some(name) if inner.text.is_empty() => {
                        inner.push_decoded("--", self.script.span(range(&text[..text.len() - name.len()])));
                        inner.push_from(self.script, range(name.trim_start_matches('-')));
                    }
                    _ => inner.push_from(self.script, range(text)),
                },
                WordPart::Escaped { written, means } => {
                    inner.push_decoded(means, self.script.span(range(written)));
                }
                WordPart::Quoted { parts, .. } => self.push(parts, inner, known, literal),
                WordPart::Variable { written, name, default } => {
                    *literal = false;
                    let default = default.map(|default| default.trim_matches(['"', '\'']));
                    let fits = |text: &MappedText| inner.text.len() + text.text.len() < MAX_VALUE;
                    let (text, is_known) = match (self.variables.get(*name), default) {
                        (Some(ShellValue::Text { text, known }), _) if fits(text) => (text.text.as_str(), *known),
                        // `${ARGS:-}` is there for the caller to fill, so it is unknown and not empty.
                        (None, Some(default)) if !default.is_empty() => (default, true),
                        _ => (*written, false),
                    };
                    *known &= is_known;
                    inner.push_decoded(text, self.script.span(range(written)));
                }
                WordPart::Opaque(written) => {
                    (*known, *literal) = (false, false);
                    inner.push_from(self.script, range(written));
                }
            }
        }
    }
}
