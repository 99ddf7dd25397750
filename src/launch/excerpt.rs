//! Text that was cut or unquoted out of a launch, with the way back to it.
//!
//! Launches nest: a script in a YAML string, flags in a variable in that script. Each reader works
//! on an excerpt, and every span that it hands on is a span of the whole launch.

use std::ops::Range;

use smallvec::SmallVec;

pub type Span = Range<usize>;

/// Replaces a span of the launch.
#[derive(Clone, Debug)]
pub struct Splice {
    pub span: Span,
    pub text: String,
}

impl Splice {
    pub fn new(span: Span, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::new(at..at, text)
    }

    pub fn delete(span: Span) -> Self {
        Self::new(span, "")
    }
}

/// Makes the splices. One that overlaps an earlier one is left out.
pub fn spliced(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|splice| (splice.span.start, splice.span.end));
    let (mut result, mut done) = (String::new(), 0);
    for Splice { span, text: new } in splices {
        text.get(span.clone())?;
        if span.start >= done {
            result += &text[done..span.start];
            result += &new;
            done = span.end;
        }
    }
    Some(result + &text[done..])
}

pub fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |newline| newline + 1)
}

/// Where the line ends, before its CR or LF.
pub fn line_end(text: &str, at: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text.as_bytes()[at..]).map_or(text.len(), |end| at + end)
}

/// The whole lines that a span touches, with the last one's newline.
pub fn whole_lines(text: &str, span: &Span) -> Span {
    let newline = memchr::memchr(b'\n', &text.as_bytes()[span.end..]);
    line_start(text, span.start)..newline.map_or(text.len(), |newline| span.end + newline + 1)
}

/// What precedes `at` on its line, if that is only white space.
pub fn indentation(text: &str, at: usize) -> Option<&str> {
    text.get(line_start(text, at)..at).filter(|before| before.trim().is_empty())
}

/// The quotes that surround an excerpt, which new text must not break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    ShellSingle,
    ShellDouble,
    YamlSingle,
    /// YAML's, JSON's and Python's double quotes.
    Backslash,
}

impl Escape {
    fn of(self, text: &str) -> String {
        let backslashed = |special: &str| {
            let escape = |c| special.contains(c).then_some('\\').into_iter().chain([c]);
            text.chars().flat_map(escape).collect()
        };
        match self {
            Self::ShellSingle => text.replace('\'', r"'\''"),
            Self::ShellDouble => backslashed("\\\"$`"),
            Self::YamlSingle => text.replace('\'', "''"),
            Self::Backslash => backslashed("\\\""),
        }
    }
}

/// Escapes for each pair of quotes, which are listed from the outermost.
pub fn escaped(text: &str, escapes: &[Escape]) -> String {
    escapes.iter().rev().fold(text.to_owned(), |text, escape| escape.of(&text))
}

#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub text: String,
    pub escapes: Vec<Escape>,
    /// They cover `text` in order, and none is empty.
    stretches: SmallVec<[Stretch; 1]>,
    /// Where text would go if there is none.
    start: usize,
}

/// Some bytes of an excerpt, and what wrote them.
#[derive(Clone, Debug)]
struct Stretch {
    bytes: Span,
    written: Span,
    /// Each byte was written as itself, where otherwise each stands for all that was written.
    is_verbatim: bool,
}

impl Stretch {
    fn written_for(&self, bytes: Span) -> Span {
        let moved = |at: usize| self.written.start + (at - self.bytes.start);
        if self.is_verbatim { moved(bytes.start)..moved(bytes.end) } else { self.written.clone() }
    }
}

impl Excerpt {
    pub fn empty(start: usize, escapes: Vec<Escape>) -> Self {
        Self { start, escapes, ..Self::default() }
    }

    pub fn of(launch: &str, span: Span) -> Self {
        let mut excerpt = Self::empty(span.start, Vec::new());
        excerpt.push_verbatim(&launch[span.clone()], span.start);
        excerpt
    }

    fn push(&mut self, text: &str, written: Span, is_verbatim: bool) {
        let start = self.text.len();
        self.text += text;
        match self.stretches.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if is_verbatim && last.is_verbatim && last.written.end == written.start => {
                (last.bytes.end, last.written.end) = (self.text.len(), written.end);
            }
            _ => self.stretches.push(Stretch { bytes: start..self.text.len(), written, is_verbatim }),
        }
    }

    pub fn push_verbatim(&mut self, text: &str, at: usize) {
        self.push(text, at..at + text.len(), true);
    }

    /// Adds text that an escape or a variable stands for.
    pub fn push_meaning(&mut self, text: &str, written: Span) {
        self.push(text, written, false);
    }

    pub fn push_from(&mut self, other: &Self, range: Span) {
        for stretch in other.stretches_from(range.start).iter().take_while(|stretch| stretch.bytes.start < range.end) {
            let shared = stretch.bytes.start.max(range.start)..stretch.bytes.end.min(range.end);
            self.push(&other.text[shared.clone()], stretch.written_for(shared), stretch.is_verbatim);
        }
    }

    fn stretches_from(&self, byte: usize) -> &[Stretch] {
        &self.stretches[self.stretches.partition_point(|stretch| stretch.bytes.end <= byte)..]
    }

    fn origin(&self, byte: usize) -> Span {
        self.stretches_from(byte)[0].written_for(byte..byte + 1)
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
            let at = end_of(range.start).or(self.stretches.first().map(|first| first.written.start));
            let at = at.unwrap_or(self.start);
            return at..at;
        }
        let start = self.origin(range.start).start;
        start..end_of(range.end).unwrap_or(start).max(start)
    }
}
