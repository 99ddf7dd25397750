//! Gathers JSON that runs over several lines, or over one very long one.
//!
//! Only brackets and strings are tracked here. The elements of a long array are released as they complete, with the
//! enclosing text for context, so an export of any size streams.

use std::borrow::Cow;

use super::unit::{MAX_RECORD, RecordExtent, Unit, UnitData};
use crate::logs::input::Notes;
use crate::logs::input::line::{InputLine, LineOrigin, significant};
use crate::logs::text::to_text;

/// A shorter document is read at once.
const READ_IN_PARTS_FROM: usize = 512 << 10;
const DEEPEST: usize = 128;

pub fn opens(line: &[u8]) -> bool {
    match line {
        [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'"', ..]),
        [b'[', rest @ ..] => match rest.trim_ascii_start() {
            [b'{', rest @ ..] => matches!(rest, [] | [b'"' | b' ', ..]),
            [b'[', rest @ ..] => matches!(rest, [] | [b'"' | b'{' | b'0'..=b'9', ..]),
            rest => matches!(rest, [] | [b'"', ..]),
        },
        _ => false,
    }
}

#[derive(Default)]
pub struct JsonBuffer {
    text: String,
    /// Where each line starts.
    origins: Vec<(usize, LineOrigin)>,
    is_cut: bool,
    syntax: JsonScanner,
    read_to: Option<usize>,
}

#[derive(Clone, Default)]
struct JsonScanner {
    open: Vec<OpenBracket>,
    in_string: bool,
    is_escaped: bool,
    /// The last byte outside a string that was not white space.
    previous: u8,
}

#[derive(Clone, Copy)]
struct OpenBracket {
    closer: char,
    /// The span of its complete elements, which are those before its last comma.
    start: usize,
    complete: usize,
}

impl JsonScanner {
    /// Scans `text`, which starts at `offset`. Returns none if it is not JSON.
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
                // `previous` is left as it is, since it tells a key from a value.
                b'"' => {
                    self.in_string = true;
                    continue;
                }
                b'{' | b'['
                    if self.open.len() < DEEPEST && (self.open.is_empty() || b":,[".contains(&self.previous)) =>
                {
                    let closer = if byte == b'{' { '}' } else { ']' };
                    self.open.push(OpenBracket { closer, start: offset + at, complete: offset + at });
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

impl JsonBuffer {
    pub fn starting(line: &InputLine<'_>) -> Option<Self> {
        let mut document = Self::default();
        document.takes(line).then_some(document)
    }

    /// Takes the line if it can be more of the document.
    pub fn takes(&mut self, line: &InputLine<'_>) -> bool {
        let text = to_text(if self.text.is_empty() { significant(&line.text) } else { &line.text });
        let scanned = self.syntax.clone().scan(text.as_bytes(), self.text.len());
        let Some(syntax) = scanned.filter(|_| !self.syntax.in_string || self.is_cut) else { return false };
        self.origins.push((self.text.len(), line.origin.clone()));
        self.text.push_str(&text);
        self.text.extend((!line.is_cut).then_some('\n'));
        (self.syntax, self.is_cut) = (syntax, line.is_cut);
        true
    }

    pub fn is_closed(&self) -> bool {
        self.syntax.open.is_empty() && !self.syntax.in_string && !self.is_cut
    }

    /// Truncated JSON is closed after its last complete value.
    pub fn finish(self) -> Unit<'static> {
        if self.is_closed() {
            return self.unit(self.text.clone(), RecordExtent::default());
        }
        let JsonScanner { open, in_string, previous, .. } = &self.syntax;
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
        self.unit(json, RecordExtent { breaks_at, ..RecordExtent::default() })
    }

    /// Releases the complete elements of a long document's longest array. Returns what is still open, and those
    /// elements.
    pub fn make_room(mut self, notes: &mut Notes) -> (Option<Self>, Option<Unit<'static>>) {
        let arrays = self.syntax.open.iter().copied().enumerate().filter(|(_, open)| open.closer == ']');
        let longest = arrays.max_by_key(|(_, open)| open.complete - open.start);
        let Some((depth, array)) = longest.filter(|(_, open)| open.complete - open.start > READ_IN_PARTS_FROM) else {
            if self.text.len() + self.origins.len() * size_of::<InputLine<'_>>() <= MAX_RECORD {
                return (Some(self), None);
            }
            let (line, limit) = (self.origins[0].1.number, MAX_RECORD >> 20);
            notes.doubt("record", || {
                format!("the JSON from line {line} on was read as plain text: a record is limited to {limit} MiB")
            });
            self.read_to = None;
            return (None, Some(self.unit(String::new(), RecordExtent::default())));
        };
        let json = closed(&self.text[..array.complete], &self.syntax.open[..=depth]);
        let unit = self.unit(json, RecordExtent { is_partial: true, ..RecordExtent::default() });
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

    fn unit(&self, json: String, extent: RecordExtent) -> Unit<'static> {
        let ends = self.origins.iter().skip(1).map(|(start, _)| *start).chain([self.text.len()]);
        let lines = self.origins.iter().zip(ends).map(|((start, origin), end)| {
            let text = &self.text.as_bytes()[*start..end];
            let whole = text.strip_suffix(b"\n");
            InputLine { is_cut: whole.is_none(), ..InputLine::new(whole.unwrap_or(text).to_vec(), origin.clone()) }
        });
        let lines = if self.read_to.is_some() { Vec::new() } else { lines.collect() };
        let data = UnitData::Json { text: Cow::Owned(json), extent: RecordExtent { read_to: self.read_to, ..extent } };
        Unit { data, lines, origins: self.origins.clone() }
    }
}

fn closed(json: &str, open: &[OpenBracket]) -> String {
    let mut json = json.to_owned();
    json.extend(open.iter().rev().map(|open| open.closer));
    json
}
