//! Prefixes, borders and line numbers that are told by their repeating, not by name.

mod infer;
mod table;
mod template;

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::field::{self, Severity};
use super::line::Content;
use super::start::{self, Start};
use super::{time, to_text};
use template::{Fields, Slot};

pub use infer::infer;

pub struct Prefix {
    /// It is only a time that the parser reads too, so it matters only to the lines' order.
    pub may_stay: bool,
    slots: Vec<Slot>,
    /// The values seen in its words, if its shape alone could be that of any sentence.
    names: Option<FxHashSet<Vec<u8>>>,
    gap: Gap,
    /// The mark that ends each line, after padding.
    border: Option<char>,
    /// A time follows each line, after a tab.
    ends_in_time: bool,
    time: Option<usize>,
    level: Option<usize>,
    sources: Vec<usize>,
    /// The source whose lines go with those that have no prefix.
    unnamed: String,
}

/// The spaces after the last field that are the prefix's. Any more are the text's indentation.
#[derive(Clone, Copy)]
enum Gap {
    Spaces(usize),
    /// The last field is padded to this width.
    Padding(usize),
}

impl Prefix {
    /// The text is the whole line where the prefix is left to the parser.
    pub fn open<'a>(&self, line: &'a [u8]) -> Option<Content<'a>> {
        let (fields, length) = template::fit(&self.slots, line)?;
        let value = |index: usize| &line[fields[index].clone()];
        let mut text = &line[length..];
        if self.names.as_ref().is_some_and(|names| !is_familiar(names, &self.slots, &fields, line, text)) {
            return None;
        }
        let gap = match self.gap {
            Gap::Spaces(count) => count,
            Gap::Padding(width) => width.saturating_sub(fields.last()?.len()).max(1),
        };
        text = &text[template::spaces(text).min(gap)..];
        if let Some(inside) = self.border.and_then(|border| without_border(text, border)) {
            text = inside.trim_ascii_end();
        }
        if self.ends_in_time {
            text = without_time(text).unwrap_or(text);
        }
        // Collectors call all of standard error an error, but only a program calls a line fatal.
        let is_fatal = self.level.is_some_and(|level| field::severity(value(level)) == Some(Severity::Fatal));
        if is_fatal && start::of(text).is_none() {
            return None;
        }
        // The parser knows a level only by the time before it, and reports when an error was last seen.
        let is_logged =
            || self.slots.len() == 1 && field::is_level(first_word(text)) && start::of(line) == Some(Start::Logger);
        if self.may_stay && !text.starts_with(b"{\"") || is_logged() && start::of(text).is_none() {
            text = line;
        }
        let mut names = self.sources.iter().map(|&index| value(index)).filter(|name| !name.is_empty());
        let container = match (names.next(), names.clone().next()) {
            _ if self.sources.iter().any(|&index| field::speaks_for_host(value(index))) => Cow::Borrowed(""),
            (Some(first), Some(_)) => {
                Cow::Owned(names.fold(to_text(first).into_owned(), |all, name| all + "/" + &to_text(name)))
            }
            (first, _) => to_text(first.unwrap_or_default()),
        };
        let container = if container == self.unnamed { Cow::Borrowed("") } else { container };
        Some(Content { container, time: self.time.and_then(|index| time::whole(value(index))), ..Content::new(text) })
    }
}

/// Whether words that fit a prefix's shape are that prefix, rather than the start of a sentence.
fn is_familiar(names: &FxHashSet<Vec<u8>>, slots: &[Slot], fields: &Fields, line: &[u8], text: &[u8]) -> bool {
    if start::of(line).is_some_and(|start| start != Start::Logger) {
        return false;
    }
    let mut words = slots.iter().zip(fields).filter(|(slot, _)| matches!(slot, Slot::Word | Slot::Group(..)));
    let Some(first) = words.next().map(|(_, field)| &line[field.clone()]) else { return true };
    let is_like = |test: fn(&[u8]) -> bool| test(first) && names.iter().any(|name| test(name));
    names.contains(first)
        || is_like(|word| word.iter().all(|byte| !byte.is_ascii_alphabetic()))
        || is_like(field::is_channel)
        || is_like(|word| field::is_identifier(word) && !word.contains(&b'_'))
        || start::of(text).is_some_and(Start::is_sure)
}

fn without_border(text: &[u8], border: char) -> Option<&[u8]> {
    text.trim_ascii_end().strip_suffix(border.encode_utf8(&mut [0; 4]).as_bytes())
}

fn without_time(text: &[u8]) -> Option<&[u8]> {
    let tab = memchr::memrchr(b'\t', text)?;
    time::whole(&text[tab + 1..]).map(|_| &text[..tab])
}

fn first_word(text: &[u8]) -> &[u8] {
    text.split(|byte| !byte.is_ascii_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default()
}
