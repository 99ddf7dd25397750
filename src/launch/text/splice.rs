//! Spans of a launch, replacements for them, the lines around them, and the lines that differ.

use std::ops::Range;

use similar::{Algorithm, DiffTag};

pub type Span = Range<usize>;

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

/// Applies the splices, skipping any that overlaps an earlier one. `None` if a span is invalid.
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

/// Where `part`, which must be a slice of `text`, is in it.
pub fn span_of(text: &str, part: &str) -> Span {
    let start = nom::Offset::offset(text, part);
    start..start + part.len()
}

/// Runs of equal and of changed lines, as indices into `before` and into `after`.
pub fn line_changes(before: &str, after: &str) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
    let [old, new] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let (mut old_at, mut new_at) = (0, 0);
    let placed = |change: &similar::DiffOp| {
        let (old, new) = (old_at..old_at + change.old_range().len(), new_at..new_at + change.new_range().len());
        (old_at, new_at) = (old.end, new.end);
        (change.tag(), old, new)
    };
    similar::capture_diff_slices(Algorithm::Myers, &old, &new).iter().map(placed).collect()
}
