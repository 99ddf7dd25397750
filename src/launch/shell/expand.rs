//! Turns words as written into words as the program receives them.

use std::collections::HashMap;
use std::rc::Rc;

use nom::Offset;

use super::lex::{self, Piece, RawWord};
use super::paste::TYPOGRAPHIC_DASHES;
use crate::launch::excerpt::Excerpt;
use crate::launch::word::{Quoting, Surroundings, Syntax, Word};

/// Variables that grow past these bounds, as `A=$A$A` repeated does, count as unknown.
const LONGEST_VALUE: usize = 16 * 1024;
const MOST_WORDS: usize = 1024;

#[derive(Clone)]
pub enum Value {
    Text { text: Rc<Excerpt>, known: bool },
    Array(Vec<Word>),
}

impl Value {
    /// A word, from a byte on.
    pub fn of(word: &Word, from: usize) -> Self {
        Self::Text { text: Rc::new(word.inner.slice(from..word.text().len())), known: word.known }
    }
}

pub type Variables = HashMap<String, Value>;

pub struct Expander<'e> {
    pub launch: &'e str,
    pub script: &'e Excerpt,
    pub variables: &'e Variables,
}

/// The words of a string of arguments.
pub fn split(launch: &str, text: &Excerpt) -> Vec<Word> {
    split_with(launch, text, &Variables::new())
}

pub fn split_with(launch: &str, text: &Excerpt, variables: &Variables) -> Vec<Word> {
    let raw: Vec<_> = lex::statements(&text.text).into_iter().flat_map(|line| line.words).collect();
    Expander { launch, script: text, variables }.words(&raw)
}

impl Expander<'_> {
    pub fn words(&self, raw: &[RawWord]) -> Vec<Word> {
        self.split_variables(raw, self.unsplit(raw))
    }

    /// From what [`Self::unsplit`] gave.
    pub fn split_variables(&self, raw: &[RawWord], unsplit: Vec<Word>) -> Vec<Word> {
        let mut words = Vec::with_capacity(unsplit.len());
        for (raw, word) in raw.iter().zip(unsplit) {
            match self.sole_variable(raw).filter(|_| words.len() < MOST_WORDS) {
                Some((Value::Array(items), _)) => words.extend(items.iter().take(MOST_WORDS).cloned()),
                Some((Value::Text { text, .. }, false)) if text.text.trim().is_empty() => {}
                Some((Value::Text { text, .. }, false)) if text.text.contains([' ', '\n']) => {
                    let bare = |word: Word| {
                        let syntax = Syntax { quoting: Quoting::Bare, ..Syntax::clone(&word.syntax) };
                        Word { syntax: Rc::new(syntax), ..word }
                    };
                    words.extend(split(self.launch, text).into_iter().map(bare));
                }
                // A script in a variable is edited where it is defined.
                Some((Value::Text { text, .. }, _)) => words.push(Word { inner: text.clone(), ..word }),
                None => words.push(word),
            }
        }
        words
    }

    /// One word for each that is written, as in an assignment.
    pub fn unsplit(&self, raw: &[RawWord]) -> Vec<Word> {
        let spans: Vec<_> = raw.iter().map(|word| self.script.span(word.range.clone())).collect();
        let gaps = spans.windows(2).filter_map(|pair| self.launch.get(pair[0].end..pair[1].start));
        let between = gaps.rev().find_map(|gap| gap.rsplit_once('\n')).map(|(before, indent)| {
            // A Dockerfile may have comments between continued lines.
            let backslash = if before.lines().any(|line| line.trim_end().ends_with('\\')) { " \\" } else { "" };
            let margin = indent.len() - indent.trim_start().len();
            format!("{backslash}\n{}", &indent[..margin])
        });
        let syntax = Rc::new(Syntax {
            quoting: Quoting::Shell,
            escapes: self.script.escapes.clone(),
            between: between.unwrap_or_else(|| " ".to_owned()),
            within: " ".to_owned(),
        });
        let word = |(index, raw): (usize, &RawWord)| {
            let span = spans[index].clone();
            let mut inner = Excerpt::empty(span.start, self.script.escapes.clone());
            inner.escapes.extend(raw.pieces.iter().rev().find_map(|piece| match piece {
                Piece::Quoted { escape, .. } => Some(*escape),
                _ => None,
            }));
            let (mut known, mut literal) = (true, true);
            self.push(&raw.pieces, &mut inner, &mut known, &mut literal);
            let surroundings = Surroundings::among(self.launch, &spans, index);
            Word { inner: Rc::new(inner), known, literal, span, syntax: syntax.clone(), surroundings }
        };
        raw.iter().enumerate().map(word).collect()
    }

    /// The value of a word that is one variable and nothing else, and whether it is quoted.
    fn sole_variable(&self, raw: &RawWord) -> Option<(&Value, bool)> {
        let (pieces, is_quoted) = match raw.pieces.as_slice() {
            [Piece::Quoted { pieces, .. }] => (pieces.as_slice(), true),
            pieces => (pieces, false),
        };
        match pieces {
            [Piece::Variable { name, .. }] => Some((self.variables.get(*name)?, is_quoted)),
            _ => None,
        }
    }

    fn push(&self, pieces: &[Piece], inner: &mut Excerpt, known: &mut bool, literal: &mut bool) {
        let range = |text: &str| {
            let start = self.script.text.offset(text);
            start..start + text.len()
        };
        for piece in pieces {
            match piece {
                Piece::Text(text) => match text.strip_prefix(TYPOGRAPHIC_DASHES) {
                    Some(name) if inner.text.is_empty() => {
                        inner.push_meaning("--", self.script.span(range(&text[..text.len() - name.len()])));
                        inner.push_from(self.script, range(name.trim_start_matches('-')));
                    }
                    _ => inner.push_from(self.script, range(text)),
                },
                Piece::Escaped { written, means } => {
                    inner.push_meaning(means, self.script.span(range(written)));
                }
                Piece::Quoted { pieces, .. } => self.push(pieces, inner, known, literal),
                Piece::Variable { written, name, default } => {
                    *literal = false;
                    let (text, is_known) = match (self.variables.get(*name), default) {
                        (Some(Value::Text { text, known }), _)
                            if inner.text.len() + text.text.len() < LONGEST_VALUE =>
                        {
                            (text.text.as_str(), *known)
                        }
                        // An empty default marks a place for the caller's own words.
                        (None, Some(default)) if !default.trim_matches(['"', '\'']).is_empty() => {
                            (default.trim_matches(['"', '\'']), true)
                        }
                        _ => (*written, false),
                    };
                    *known &= is_known;
                    inner.push_meaning(text, self.script.span(range(written)));
                }
                Piece::Opaque(written) => {
                    (*known, *literal) = (false, false);
                    inner.push_from(self.script, range(written));
                }
            }
        }
    }
}
