//! A line on its way through the layers, and what one layer makes of it.

use std::borrow::Cow;
use std::rc::Rc;

use super::time::Time;

/// The longest that CloudWatch allows, and more than Kubernetes does.
const MAX_NAME: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct Line<'a> {
    /// Without its newline.
    pub text: Cow<'a, [u8]>,
    pub origin: Origin,
    /// It was too long to be held whole, and goes on in the next.
    pub is_cut: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The physical line of the source, from 1.
    pub number: u64,
    pub container: Option<Rc<str>>,
    /// The outermost envelope's.
    pub time: Option<Time>,
    /// An outer layer has put it in order by its time.
    pub is_ordered: bool,
}

impl<'a> Line<'a> {
    pub fn new(text: impl Into<Cow<'a, [u8]>>, origin: Origin) -> Self {
        Self { text: text.into(), origin, is_cut: false }
    }

    pub fn borrowed(&self) -> Line<'_> {
        Line { text: Cow::Borrowed(&self.text), origin: self.origin.clone(), is_cut: self.is_cut }
    }

    pub fn into_owned(self) -> Line<'static> {
        Line { text: Cow::Owned(self.text.into_owned()), origin: self.origin, is_cut: self.is_cut }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_ascii_start().is_empty()
    }
}

/// What a layer took out of a line, a row or a record. Its text may hold several lines.
#[derive(Debug)]
pub struct Entry<'a> {
    pub line: Line<'a>,
    pub kind: Kind,
    /// Set where the envelope may split a line over several entries.
    pub part: Option<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It had no envelope.
    Bare,
    /// It had a prefix. Bare lines after it are more of its text.
    Prefixed,
    /// As `Prefixed`, from a tool that lists the newest first unless it is told otherwise.
    PrefixedNewestFirst,
    /// It was a field of a JSON record or a cell of a table.
    Record,
}

#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub stderr: bool,
    pub last: bool,
}

impl<'a> Entry<'a> {
    pub fn bare(line: Line<'a>) -> Self {
        Self { line, kind: Kind::Bare, part: None }
    }

    pub fn into_owned(self) -> Entry<'static> {
        Entry { line: self.line.into_owned(), kind: self.kind, part: self.part }
    }
}

/// What an envelope holds and says.
#[derive(Default)]
pub struct Content<'a> {
    pub text: Cow<'a, [u8]>,
    pub container: Cow<'a, str>,
    pub time: Option<Time>,
    pub part: Option<Part>,
}

impl<'a> Content<'a> {
    pub fn new(text: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Makes entries, sharing one container's name among its successive lines.
#[derive(Default)]
pub struct Entries {
    last_name: Option<Rc<str>>,
}

impl Entries {
    #[inline]
    pub fn make<'a>(&mut self, content: Content<'a>, outer: &Origin, kind: Kind) -> Entry<'a> {
        let container =
            if content.container.is_empty() { outer.container.clone() } else { self.name(outer, &content.container) };
        let origin = Origin { container, time: outer.time.or(content.time), ..*outer };
        Entry { line: Line::new(content.text, origin), kind, part: content.part }
    }

    fn name(&mut self, outer: &Origin, inner: &str) -> Option<Rc<str>> {
        let inner = &inner[..inner.floor_char_boundary(MAX_NAME)];
        let name = match outer.container.as_deref() {
            None => Cow::Borrowed(inner),
            Some(name) if name.contains(inner) => return outer.container.clone(),
            Some(name) => Cow::Owned(format!("{name}/{inner}")),
        };
        if self.last_name.as_deref() != Some(&name) {
            self.last_name = Some(name.into());
        }
        self.last_name.clone()
    }
}

/// At most about `most` of `items`, evenly spread.
pub fn sample<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> + Clone {
    // An odd step sees both lines of each of a traceback's frames.
    items.iter().step_by(items.len().div_ceil(most) | 1)
}

/// The lines of a text whose last newline is optional. Empty text is one empty line.
pub fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).chain([text.len()]).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line
    })
}
