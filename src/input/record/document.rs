//! Gathers JSON that runs over several lines, or over one very long one.
//!
//! Only brackets and strings are followed here. The elements of a long array are let go as they
//! complete, with the text before them for context, so an export of any size streams.

use std::borrow::Cow;

use super::{Data, Extent, MAX_RECORD, Unit};
use crate::input::layer::significant;
use crate::input::line::{Line, Origin};
use crate::input::notes::Notes;
use crate::input::to_text;

/// A shorter document is read at once.
const READ_IN_PARTS_FROM: usize = 512 << 10;
const DEEPEST: usize = 128;

pub fn opens(line: &[u8]) -> bool {
    match line {
        [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'"', ..]),
        [b'[', rest @ ..] => {
            let rest = rest.trim_ascii_start();
            matches!(
                rest,
                [] | [b'{' | b'[']
                    | [b'{' | b'[', b'"', ..]
                    | [b'"', ..]
                    | [b'[', b'0'..=b'9' | b'{', ..]
                    | [b'{', b' ', ..]
            )
        }
        _ => false,
    }
}

#[derive(Default)]
pub struct Document {
    text: String,
    /// Where each line starts.
    origins: Vec<(usize, Origin)>,
    is_cut: bool,
    syntax: Syntax,
    read_to: Option<usize>,
}

#[derive(Clone, Default)]
struct Syntax {
    open: Vec<Container>,
    in_string: bool,
    is_escaped: bool,
    /// The last byte outside a string that was not white space.
    previous: u8,
}

#[derive(Clone, Copy)]
struct Container {
    closer: char,
    /// The span of its elements that a comma has followed.
    start: usize,
    complete: usize,
}

pub enum Fed {
    Open(Document),
    Closed(Unit<'static>),
    /// The line is not JSON, and the unit is what came before it.
    Refused(Unit<'static>),
}

impl Syntax {
    /// Follows `text`, which lies at `offset`. Returns none if it is not JSON.
    fn scan(mut self, text: &[u8], offset: usize) -> Option<Self> {
        let mut at = 0;
        while let Some(&byte) = text.get(at) {
            at += 1;
            if self.in_string {
                match (std::mem::take(&mut self.is_escaped), byte) {
                    (false, b'"') => self.in_string = false,
                    (false, b'\\') => self.is_escaped = true,
                    _ => at += memchr::memchr2(b'"', b'\\', &text[at..]).unwrap_or(text.len() - at),
                }
                continue;
            }
            match byte {
                _ if byte.is_ascii_whitespace() => continue,
                // What comes before a string tells a key from a value.
                b'"' => {
                    self.in_string = true;
                    continue;
                }
                b'{' | b'['
                    if self.open.len() < DEEPEST && (self.open.is_empty() || b":,[".contains(&self.previous)) =>
                {
                    let closer = if byte == b'{' { '}' } else { ']' };
                    self.open.push(Container { closer, start: offset + at, complete: offset + at });
                }
                b'}' | b']' => _ = self.open.pop().filter(|open| open.closer == char::from(byte))?,
                b',' => self.open.last_mut().into_iter().for_each(|open| open.complete = offset + at - 1),
                b':' | b'0'..=b'9' | b'+' | b'-' | b'.' | b'E' if !self.open.is_empty() => {}
                _ if b"truefalsn".contains(&byte) && !self.open.is_empty() => {}
                _ => return None,
            }
            self.previous = byte;
        }
        Some(self)
    }
}

impl Document {
    pub fn feed(mut self, line: &Line<'_>) -> Fed {
        let text = to_text(if self.text.is_empty() { significant(&line.text) } else { &line.text });
        let scanned = self.syntax.clone().scan(text.as_bytes(), self.text.len());
        let Some(syntax) = scanned.filter(|_| !self.syntax.in_string || self.is_cut) else {
            return Fed::Refused(self.break_off());
        };
        self.origins.push((self.text.len(), line.origin.clone()));
        self.text.push_str(&text);
        self.text.extend((!line.is_cut).then_some('\n'));
        (self.syntax, self.is_cut) = (syntax, line.is_cut);
        if self.syntax.open.is_empty() && !self.syntax.in_string && !line.is_cut {
            Fed::Closed(self.unit(self.text.clone(), Extent::default()))
        } else {
            Fed::Open(self)
        }
    }

    /// What there is of a document that will not be closed.
    pub fn break_off(self) -> Unit<'static> {
        let Syntax { open, in_string, previous, .. } = &self.syntax;
        let in_value = *in_string && open.last().is_some_and(|open| open.closer == ']' || *previous == b':');
        let json = if in_value {
            let text = self.text.trim_end_matches(['\n', '\r']);
            let last = text.floor_char_boundary(text.len().saturating_sub("\\u0000".len()));
            let whole = text[last..].find('\\').map_or(text, |escape| text[..last + escape].trim_end_matches('\\'));
            closed(&format!("{whole}\""), open)
        } else if matches!(previous, b'}' | b']') && !in_string {
            closed(&self.text, open)
        } else {
            let depth = open.iter().rposition(|open| open.complete > open.start);
            depth.map_or_else(String::new, |depth| closed(&self.text[..open[depth].complete], &open[..=depth]))
        };
        let breaks_at = self.origins.last().map(|(_, origin)| origin.number);
        self.unit(json, Extent { breaks_at, ..Extent::default() })
    }

    /// Lets go of the complete elements of a long document's longest array.
    pub fn make_room(mut self, notes: &mut Notes) -> (Option<Self>, Option<Unit<'static>>) {
        let arrays = self.syntax.open.iter().copied().enumerate().filter(|(_, open)| open.closer == ']');
        let longest = arrays.max_by_key(|(_, open)| open.complete - open.start);
        let Some((depth, array)) = longest.filter(|(_, open)| open.complete - open.start > READ_IN_PARTS_FROM) else {
            if self.text.len() + self.origins.len() * size_of::<Line<'_>>() <= MAX_RECORD {
                return (Some(self), None);
            }
            let (line, limit) = (self.origins[0].1.number, MAX_RECORD >> 20);
            notes.doubt("record", || {
                format!("the JSON from line {line} on was read as plain text: a record is limited to {limit} MiB")
            });
            self.read_to = None;
            return (None, Some(self.unit(String::new(), Extent::default())));
        };
        let json = closed(&self.text[..array.complete], &self.syntax.open[..=depth]);
        let unit = self.unit(json, Extent { is_partial: true, ..Extent::default() });
        let gone = array.start..array.complete + 1;
        let moved = |offset: usize| if offset <= gone.start { offset } else { offset.max(gone.end) - gone.len() };
        self.text.drain(gone.clone());
        for open in &mut self.syntax.open {
            (open.start, open.complete) = (moved(open.start), moved(open.complete));
        }
        self.origins.iter_mut().for_each(|(start, _)| *start = moved(*start));
        // Of the lines that now start at one place, the last is the one that has text there.
        self.origins.reverse();
        self.origins.dedup_by_key(|(start, _)| *start);
        self.origins.reverse();
        self.read_to = Some(gone.start);
        (Some(self), Some(unit))
    }

    fn unit(&self, json: String, extent: Extent) -> Unit<'static> {
        let ends = self.origins.iter().skip(1).map(|(start, _)| *start).chain([self.text.len()]);
        let lines = self.origins.iter().zip(ends).map(|((start, origin), end)| {
            let text = &self.text.as_bytes()[*start..end];
            let whole = text.strip_suffix(b"\n");
            Line { is_cut: whole.is_none(), ..Line::new(whole.unwrap_or(text).to_vec(), origin.clone()) }
        });
        let lines = if self.read_to.is_some() { Vec::new() } else { lines.collect() };
        let data = Data::Json { text: Cow::Owned(json), extent: Extent { read_to: self.read_to, ..extent } };
        Unit { data, lines, origins: self.origins.clone() }
    }
}

fn closed(json: &str, open: &[Container]) -> String {
    let mut json = json.to_owned();
    json.extend(open.iter().rev().map(|open| open.closer));
    json
}
