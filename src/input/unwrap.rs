//! Takes envelopes off a line, one inside another, and joins the pieces of split lines.

use std::borrow::Cow;

use super::Block;
use super::batch::{Batch, Origin, SavedOrigin};
use super::encoding::BOM;
use super::envelope::{Entry, Envelopes, Part};
use super::escape;
use super::lines::MAX_LINE;
use super::order::{Held, Order};

pub const MAX_NESTING: usize = 8;
/// The longest that CloudWatch allows, and more than Kubernetes does.
const MAX_NAME: usize = 512;
/// Streams with a split line open at once.
const MAX_OPEN_LINES: usize = 16;

/// Remarks for the user, each kind made once.
#[derive(Default)]
pub struct Notes(Vec<(&'static str, String)>);

impl Notes {
    pub fn once(&mut self, kind: &'static str, note: impl FnOnce() -> String) {
        if self.0.iter().all(|(made, _)| *made != kind) {
            self.0.push((kind, note()));
        }
    }

    pub fn into_vec(self) -> Vec<String> {
        self.0.into_iter().map(|(_, note)| note).collect()
    }
}

/// The pieces so far of a line that a container runtime split.
struct OpenLine {
    text: Vec<u8>,
    origin: SavedOrigin,
    stderr: bool,
}

pub struct Unwrapper<'s> {
    pub batch: Batch<'s>,
    pub notes: Notes,
    envelopes: Envelopes,
    order: Order,
    open_lines: Vec<OpenLine>,
    /// The last entry, if the bare lines after it are more of its text.
    spilling: Option<SavedOrigin>,
}

impl<'s> Unwrapper<'s> {
    pub fn new(sink: &'s mut dyn FnMut(Block<'_>)) -> Self {
        Self {
            batch: Batch::new(sink),
            notes: Notes::default(),
            envelopes: Envelopes::default(),
            order: Order::default(),
            open_lines: Vec::new(),
            spilling: None,
        }
    }

    /// Takes one line, without its newline, and returns whether it was anything but plain.
    pub fn line(&mut self, text: &[u8], origin: Origin<'_>) -> bool {
        let text = uncoloured(text);
        if self.enveloped(&text, origin) {
            return true;
        }
        let Some(clean) = escape::strip_orphans(&text) else {
            self.bare(&text, origin);
            return false;
        };
        self.clean_line(&clean, origin);
        true
    }

    /// As [`Self::line`], for one with neither colours nor [debris](first_debris).
    pub fn clean_line(&mut self, text: &[u8], origin: Origin<'_>) -> bool {
        let is_enveloped = self.enveloped(text, origin);
        if !is_enveloped {
            self.bare(text, origin);
        }
        is_enveloped
    }

    /// Takes successive physical lines that turned out to be no document or table.
    pub fn replay(&mut self, text: &[u8], first_line: u64) {
        if !text.is_empty() {
            for (text, line) in split_lines(text).zip(first_line..) {
                self.line(text, Origin::physical(line));
            }
        }
    }

    /// Takes text that is not to be searched for envelopes.
    pub fn plain(&mut self, text: &[u8], origin: Origin<'_>) {
        self.bare(&uncoloured(text), origin);
    }

    /// No line is held back or being continued, so one without an envelope would go straight to the batch.
    pub fn is_at_rest(&self) -> bool {
        self.spilling.is_none() && !self.order.is_holding()
    }

    /// The line's envelope, if it has one.
    #[inline]
    pub fn open<'a>(&mut self, text: &'a [u8]) -> Option<Entry<'a>> {
        // Concatenated files each bring a byte order mark, and a truncated one starts with NULs.
        let text = text.strip_prefix(BOM).unwrap_or(text);
        let text = &text[text.iter().take_while(|&&byte| byte == 0).count()..];
        self.envelopes.open(text.strip_suffix(b"\r").unwrap_or(text))
    }

    /// Takes the line only if it is in an envelope.
    pub fn enveloped(&mut self, text: &[u8], origin: Origin<'_>) -> bool {
        let Some(entry) = self.open(text) else {
            return false;
        };
        if origin.depth == MAX_NESTING {
            self.notes.once("nesting", || {
                format!("envelopes nested more than {MAX_NESTING} deep were left on, first on line {}", origin.line)
            });
            return false;
        }
        self.entry(&entry, origin);
        true
    }

    /// Takes what one envelope held.
    pub fn entry(&mut self, entry: &Entry<'_>, outer: Origin<'_>) {
        let name = &entry.container[..entry.container.floor_char_boundary(MAX_NAME)];
        let container = match (outer.container, name) {
            ("", name) | (name, "") => Cow::Borrowed(name),
            (outer, inner) if outer.contains(inner) => Cow::Borrowed(outer),
            (outer, inner) => Cow::Owned(format!("{outer}/{inner}")),
        };
        let time = outer.time.or(entry.time);
        let origin = Origin { line: outer.line, container: &container, time, depth: outer.depth + 1 };
        if outer.depth == 0 {
            self.spilling = entry.spills.then(|| SavedOrigin::new(origin));
        }
        if let Some(listing) = entry.exported.filter(|_| outer.time.is_none()) {
            if self.order.wants(time, listing) {
                return self.hold(Held::new(&entry.text, origin, entry.part));
            }
            self.release();
        } else if time.is_some() && outer.time.is_none() {
            self.release();
        }
        if entry.unchanged {
            return self.bare(&entry.text, origin);
        }
        self.join(&entry.text, origin, entry.part);
    }

    /// Hands over all that is held back for reordering or joining.
    pub fn settle(&mut self) {
        self.spilling = None;
        self.release();
        self.order = Order::default();
        while !self.open_lines.is_empty() {
            self.close_line(0);
        }
    }

    fn bare(&mut self, text: &[u8], origin: Origin<'_>) {
        match self.spilling.take_if(|_| origin.depth == 0) {
            Some(entry) => {
                let origin = Origin { line: origin.line, ..entry.get() };
                if self.order.is_holding() {
                    self.hold(Held { continues: true, ..Held::new(text, origin, None) });
                } else {
                    self.line(text, origin);
                }
                self.spilling = Some(entry);
            }
            // A blank line between two records does not end an export.
            None if self.order.is_holding() && text.trim_ascii().is_empty() => {}
            None => {
                self.release();
                self.batch.push(text, origin);
            }
        }
    }

    fn hold(&mut self, held: Held) {
        if !self.order.hold(held) {
            self.release();
        }
    }

    fn release(&mut self) {
        if self.order.is_holding() {
            for held in self.order.release(&mut self.notes) {
                self.join(&held.text, held.origin.get(), held.part);
            }
        }
    }

    fn join(&mut self, text: &[u8], origin: Origin<'_>, part: Option<Part>) {
        let Some(Part { stderr, last }) = part else {
            return self.payload(text, origin);
        };
        let open = self.open_lines.iter().position(|open| {
            open.stderr == stderr && open.origin.depth == origin.depth && open.origin.container == origin.container
        });
        match open {
            None if last => self.payload(text, origin),
            None => {
                let origin = SavedOrigin::new(origin);
                self.open_lines.push(OpenLine { text: text.to_vec(), origin, stderr });
                if self.open_lines.len() > MAX_OPEN_LINES {
                    self.close_line(0);
                }
            }
            Some(index) => {
                let joined = &mut self.open_lines[index].text;
                joined.extend_from_slice(text);
                if last || joined.len() >= MAX_LINE {
                    self.close_line(index);
                }
            }
        }
    }

    fn close_line(&mut self, index: usize) {
        let open = self.open_lines.remove(index);
        self.payload(&open.text, open.origin.get());
    }

    fn payload(&mut self, text: &[u8], origin: Origin<'_>) {
        for line in split_lines(text) {
            self.line(line, origin);
        }
    }
}

const NO_BREAK_SPACE: &str = "\u{a0}";

/// Where there may be a no-break space, or a colour code that has lost its ESC.
pub fn first_debris(text: &[u8]) -> Option<usize> {
    let is_debris = |at: usize| text[at] != b'[' || escape::may_be_colour(&text[at + 1..]);
    crate::simd::find_either(text, [b'[', NO_BREAK_SPACE.as_bytes()[1]], is_debris)
}

fn uncoloured(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr2(escape::ESC, NO_BREAK_SPACE.as_bytes()[1], text).is_none() {
        return Cow::Borrowed(text);
    }
    let mut clean = Vec::with_capacity(text.len());
    escape::strip(text, &mut clean);
    // Chat programs and web consoles put these in place of spaces.
    if let Some(pasted) = memchr::memchr(NO_BREAK_SPACE.as_bytes()[1], &clean).and_then(|_| str::from_utf8(&clean).ok())
    {
        clean = pasted.replace(NO_BREAK_SPACE, " ").into_bytes();
    }
    Cow::Owned(clean)
}

/// The lines of a text whose last newline is optional. Empty text is one empty line.
fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).chain([text.len()]).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line
    })
}
