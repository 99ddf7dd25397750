//! Text that was cut or unquoted out of a launch, with a source map back to the launch.
//!
//! Launches nest: a YAML string holds a script, whose variable holds flags. Each reader works on a `MappedText`, and
//! every span that it returns is a span of the whole launch.

use regex::{Captures, Regex, regex};
use smallvec::SmallVec;

use super::splice::Span;

/// A kind of quotes around a text, inside which new text must be escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    ShellSingle,
    ShellDouble,
    YamlSingle,
    /// YAML's, JSON's and Python's double quotes.
    Backslash,
}

/// Escapes text for nested quotes, which are listed from the outermost.
pub fn escaped(text: &str, escapes: &[Escape]) -> String {
    escapes.iter().rev().fold(text.to_owned(), |text, escape| match escape {
        Escape::ShellSingle => text.replace('\'', r"'\''"),
        Escape::ShellDouble => regex!(r#"[\\"$`]"#).replace_all(&text, r"\$0").into_owned(),
        Escape::YamlSingle => text.replace('\'', "''"),
        Escape::Backslash => text.replace('\\', r"\\").replace('"', "\\\""),
    })
}

#[derive(Clone, Debug, Default)]
pub struct MappedText {
    pub text: String,
    pub escapes: Vec<Escape>,
    /// They cover `text` in order, and none is empty.
    mappings: SmallVec<[Mapping; 1]>,
    /// The position in the launch, for when the text is empty.
    start: usize,
}

/// A range of the text, and the span of the launch that it came from.
#[derive(Clone, Debug)]
struct Mapping {
    bytes: Span,
    written: Span,
    /// The two match byte for byte. Otherwise every byte maps to the whole span.
    is_verbatim: bool,
}

impl Mapping {
    fn written_for(&self, bytes: Span) -> Span {
        let moved = |at: usize| self.written.start + (at - self.bytes.start);
        if self.is_verbatim { moved(bytes.start)..moved(bytes.end) } else { self.written.clone() }
    }
}

impl MappedText {
    pub fn empty(start: usize, escapes: Vec<Escape>) -> Self {
        Self { escapes, start, ..Self::default() }
    }

    pub fn of(launch: &str, span: Span) -> Self {
        let mut excerpt = Self::empty(span.start, Vec::new());
        excerpt.push_verbatim(&launch[span.clone()], span.start);
        excerpt
    }

    fn push(&mut self, text: &str, written: Span, is_verbatim: bool) {
        let start = self.text.len();
        self.text += text;
        match self.mappings.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if is_verbatim && last.is_verbatim && last.written.end == written.start => {
                (last.bytes.end, last.written.end) = (self.text.len(), written.end);
            }
            _ => self.mappings.push(Mapping { bytes: start..self.text.len(), written, is_verbatim }),
        }
    }

    pub fn push_verbatim(&mut self, text: &str, at: usize) {
        self.push(text, at..at + text.len(), true);
    }

    /// Appends the text that an escape or a variable at `written` stands for.
    pub fn push_decoded(&mut self, text: &str, written: Span) {
        self.push(text, written, false);
    }

    pub fn push_from(&mut self, other: &Self, range: Span) {
        for mapping in other.mappings_from(range.start).iter().take_while(|mapping| mapping.bytes.start < range.end) {
            let shared = mapping.bytes.start.max(range.start)..mapping.bytes.end.min(range.end);
            self.push(&other.text[shared.clone()], mapping.written_for(shared), mapping.is_verbatim);
        }
    }

    /// Replaces each match to which `meaning` gives one. It is also told the length of the result so far.
    pub fn replace_all(&self, pattern: &Regex, mut meaning: impl FnMut(&Captures, usize) -> Option<String>) -> Self {
        let (mut replaced, mut done) = (self.slice(0..0), 0);
        for found in pattern.captures_iter(&self.text) {
            let Some(meaning) = meaning(&found, replaced.text.len()) else { continue };
            let range = found.get_match().range();
            replaced.push_from(self, done..range.start);
            done = range.end;
            replaced.push_decoded(&meaning, self.span(range));
        }
        replaced.push_from(self, done..self.text.len());
        replaced
    }

    fn mappings_from(&self, byte: usize) -> &[Mapping] {
        &self.mappings[self.mappings.partition_point(|mapping| mapping.bytes.end <= byte)..]
    }

    fn origin(&self, byte: usize) -> Span {
        self.mappings_from(byte)[0].written_for(byte..byte + 1)
    }

    pub fn slice(&self, range: Span) -> Self {
        let mut slice = Self::empty(self.span(range.clone()).start, self.escapes.clone());
        slice.push_from(self, range);
        slice
    }

    /// The span of the launch that a range of this text came from.
    pub fn span(&self, range: Span) -> Span {
        let end_of = |end: usize| end.checked_sub(1).map(|last| self.origin(last).end);
        if range.is_empty() {
            let at = end_of(range.start).or(self.mappings.first().map(|first| first.written.start));
            let at = at.unwrap_or(self.start);
            return at..at;
        }
        let start = self.origin(range.start).start;
        start..end_of(range.end).unwrap_or(start).max(start)
    }
}
