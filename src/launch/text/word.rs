//! One argument of a command, in a shell line or a YAML list, the edits that it allows, and variables that hold words.

use std::collections::HashMap;
use std::rc::Rc;

use super::mapped::{Escape, MappedText, escaped};
use super::splice::{Span, Splice};
use crate::report::quoting::{is_identifier, is_plain, shell_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Shell,
    /// Inside an unquoted variable, which the shell splits at spaces without removing quotes.
    Bare,
    /// A YAML scalar in block style.
    Yaml,
    /// Double quotes, as in Python and inside YAML's `[ ]` or `{ }`.
    Json,
}

/// How a new word is written among its neighbours.
#[derive(Clone, Debug)]
pub struct WordStyle {
    pub quoting: Quoting,
    pub escapes: Vec<Escape>,
    /// What goes before a new flag, such as a space or a continued line.
    pub between: String,
    /// What goes between a flag and its value.
    pub within: String,
}

impl WordStyle {
    pub fn new(quoting: Quoting, between: &str, within: &str) -> Self {
        Self { quoting, escapes: Vec::new(), between: between.to_owned(), within: within.to_owned() }
    }

    pub fn write(&self, text: &str) -> String {
        let quoted = match self.quoting {
            Quoting::Shell => shell_word(text),
            Quoting::Bare if is_plain(text) => text.to_owned(),
            // There is no way to quote here. This never reads back as `text`, so the edit is refused.
            Quoting::Bare => "?".to_owned(),
            Quoting::Yaml if is_yaml_plain(text) => text.to_owned(),
            Quoting::Yaml if text.contains('"') => {
                format!("'{}'", escaped(text, &[Escape::YamlSingle]))
            }
            Quoting::Yaml | Quoting::Json => serde_json::Value::from(text).to_string(),
        };
        escaped(&quoted, &self.escapes)
    }

    /// `NAME=value`, with only the value quoted where the language allows that.
    pub fn write_after(&self, prefix: &str, value: &str) -> String {
        match self.quoting {
            Quoting::Shell if is_plain(prefix) => format!("{prefix}{}", self.write(value)),
            _ => self.write(&format!("{prefix}{value}")),
        }
    }
}

/// Whether YAML reads the text as this same string without quotes.
fn is_yaml_plain(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let first = text.trim_start_matches('-').chars().next();
    let is_size = text.ends_with(['i', 'g', 'm', 'G', 'M']) && !text.starts_with(['@', '%', ',']);
    is_plain(text)
        && (first.is_some_and(|c| c.is_ascii_alphabetic() || c == '/') || is_size)
        && !text.ends_with(':')
        && !KEYWORDS.contains(&text.to_ascii_lowercase().as_str())
}

#[derive(Clone, Debug)]
pub struct Word {
    /// What the program receives. An expansion with no known value stays as it was written.
    pub inner: Rc<MappedText>,
    /// Its whole value is known without running anything.
    pub known: bool,
    /// No part of it comes from a variable.
    pub literal: bool,
    pub span: Span,
    pub style: Rc<WordStyle>,
    pub spacing: Spacing,
}

/// The white space and separators that go with a word when it is removed.
#[derive(Clone, Debug)]
pub enum Spacing {
    /// The gaps to its neighbours.
    Gaps { before: Option<WordGap>, after: Option<WordGap> },
    /// The whole lines of an item in a block list.
    Lines(Span),
}

#[derive(Clone, Debug)]
pub struct WordGap {
    span: Span,
    has_newline: bool,
}

impl Spacing {
    pub fn among(launch: &str, spans: &[Span], index: usize) -> Self {
        let gap = |left: Option<&Span>, right: Option<&Span>| {
            let span = left?.end..right?.start;
            Some(WordGap { has_newline: launch.get(span.clone())?.contains('\n'), span })
        };
        let this = spans.get(index);
        let previous = index.checked_sub(1).and_then(|index| spans.get(index));
        Self::Gaps { before: gap(previous, this), after: gap(this, spans.get(index + 1)) }
    }

    /// Removes the one item that has this spacing.
    pub fn removal(&self, item: Span) -> Splice {
        Splice::delete(self.cut(self, item))
    }

    /// The span that removes a run of `items`. `self` is the first item's spacing, and `last` the last one's.
    fn cut(&self, last: &Self, items: Span) -> Span {
        match (self, last) {
            (Self::Lines(first), Self::Lines(last)) => first.start..last.end,
            (Self::Gaps { before, .. }, Self::Gaps { after, .. }) => match (before, after) {
                // The first item on a line leaves its line break to the next.
                (Some(WordGap { has_newline: true, .. }), Some(after @ WordGap { has_newline: false, .. }))
                | (None, Some(after)) => items.start..after.span.end,
                (Some(before), _) => before.span.start..items.end,
                (None, None) => items,
            },
            _ => items,
        }
    }
}

impl Word {
    /// A word that is no part of a list, so that nothing can be added beside it.
    pub fn standalone(inner: Rc<MappedText>, span: Span, quoting: Quoting, known: bool) -> Self {
        let style = Rc::new(WordStyle::new(quoting, "", ""));
        let spacing = Spacing::Gaps { before: None, after: None };
        Self { inner, known, literal: known, span, style, spacing }
    }

    /// The text from byte `from` on, such as the value in `NAME=value`.
    pub fn tail(&self, from: usize) -> MappedText {
        self.inner.slice(from..self.text().len())
    }

    pub fn removal(&self) -> Option<Splice> {
        remove_words(std::slice::from_ref(self))
    }

    pub fn text(&self) -> &str {
        &self.inner.text
    }

    /// The text from byte `from` on, unless it depends on an unknown variable.
    pub fn value_from(&self, from: usize) -> Option<String> {
        let value = &self.text()[from..];
        (self.known || !value.contains(['$', '`', '{', '<'])).then(|| value.to_owned())
    }

    /// The program that it names: the last part of a path, without a notebook's `!`.
    pub fn program(&self) -> &str {
        self.text().rsplit('/').next().unwrap_or_default().trim_start_matches('!')
    }

    /// Replaces the text from byte `from` on, keeping the user's quotes where that is safe.
    pub fn set_from(&self, from: usize, value: &str) -> Splice {
        let old = self.inner.span(from..self.text().len());
        let is_inside = self.span.start < old.start && old.end <= self.span.end;
        let is_whole = old.len() == self.text().len() - from;
        if self.literal && is_plain(value) && is_inside && is_whole && !old.is_empty() {
            return Splice::new(old, value);
        }
        Splice::new(self.span.clone(), self.style.write_after(&self.text()[..from], value))
    }

    /// Inserts text that is already quoted as the next word.
    pub fn append(&self, written: &str) -> Splice {
        let between = &self.style.between;
        match &self.spacing {
            // After the line, so that a trailing comment stays with its own item.
            Spacing::Lines(lines) => {
                Splice::insert(lines.end, format!("{}{written}\n", between.trim_start_matches('\n')))
            }
            Spacing::Gaps { .. } => Splice::insert(self.span.end, format!("{between}{written}")),
        }
    }
}

pub fn remove_words(words: &[Word]) -> Option<Splice> {
    let (first, last) = (words.first()?, words.last()?);
    let cut = first.spacing.cut(&last.spacing, first.span.start..last.span.end);
    Some(Splice::delete(cut))
}

/// `true` or `false`, if the text is one of them in any case.
pub fn boolean(text: &str) -> Option<&'static str> {
    ["true", "false"].into_iter().find(|boolean| text.eq_ignore_ascii_case(boolean))
}

#[derive(Clone)]
pub enum ShellValue {
    Text { text: Rc<MappedText>, known: bool },
    Array(Vec<Word>),
}

impl ShellValue {
    /// The value that starts at byte `from` of a word.
    pub fn of(word: &Word, from: usize) -> Self {
        Self::Text { text: Rc::new(word.tail(from)), known: word.known }
    }
}

pub type Variables = HashMap<String, ShellValue>;

/// The name in `NAME=value` or `NAME+=value`, and where the value starts.
pub fn assignment(text: &str) -> Option<(&str, usize)> {
    let (target, _) = text.split_once('=')?;
    let name = target.strip_suffix('+').unwrap_or(target);
    is_identifier(name).then_some((name, target.len() + 1))
}

/// The variables that the `NAME=value` among the words set.
pub fn assigned(words: &[Word]) -> Variables {
    let variable = |word: &Word| assignment(word.text()).map(|(name, at)| (name.to_owned(), ShellValue::of(word, at)));
    words.iter().filter_map(variable).collect()
}
