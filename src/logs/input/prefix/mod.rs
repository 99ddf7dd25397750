//! Infers unknown prefixes, borders and line numbers from their repetition, and takes them off.

mod infer;
mod table;
mod template;

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::field;
use super::line::Payload;
use super::start::{self, LineStart};
use crate::logs::parse::Level;
use crate::logs::text::to_text;
use crate::logs::time;
use template::{Fields, Slot};

pub use infer::infer;

pub struct InferredPrefix {
    /// The prefix is only a time, which the parser reads too. It stays on the line, and is used to order lines.
    pub may_stay: bool,
    slots: Vec<Slot>,
    /// The known values of its first word, if an ordinary sentence could have the same shape.
    names: Option<FxHashSet<Vec<u8>>>,
    gap: Gap,
    /// The mark that ends each line, after padding.
    border: Option<char>,
    /// A time follows each line, after a tab.
    ends_in_time: bool,
    time: Option<usize>,
    level: Option<usize>,
    sources: Vec<usize>,
    /// The one source that is not kept apart from lines without a prefix.
    unnamed: String,
}

/// The spaces that end the prefix. Any more are the text's indentation.
#[derive(Clone, Copy)]
enum Gap {
    Spaces(usize),
    /// The last field is padded to this width.
    Padding(usize),
}

impl InferredPrefix {
    /// None if the line lacks the prefix. A prefix that the parser needs stays in the text.
    pub fn open<'a>(&self, line: &'a [u8]) -> Option<Payload<'a>> {
        let (fields, length) = template::fit(&self.slots, line)?;
        let value = |index: usize| &line[fields[index].clone()];
        let mut text = &line[length..];
        if self.names.as_ref().is_some_and(|names| !is_known_prefix(names, &self.slots, &fields, line, text)) {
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
        let is_fatal = self.level.is_some_and(|level| field::level(value(level)) == Some(Level::Fatal));
        if is_fatal && start::of(text).is_none() {
            return None;
        }
        // The parser needs the time to recognize the level after it, and to report when an error was last seen.
        let is_logged =
            || self.slots.len() == 1 && field::is_level(first_word(text)) && start::of(line) == Some(LineStart::Logger);
        if self.may_stay && !text.starts_with(b"{\"") || is_logged() && start::of(text).is_none() {
            text = line;
        }
        let mut names = self.sources.iter().map(|&index| value(index)).filter(|name| !name.is_empty());
        let container = match (names.next(), names.clone().next()) {
            _ if self.sources.iter().any(|&index| field::is_host_unit(value(index))) => Cow::Borrowed(""),
            (Some(first), Some(_)) => {
                Cow::Owned(names.fold(to_text(first).into_owned(), |all, name| all + "/" + &to_text(name)))
            }
            (first, _) => to_text(first.unwrap_or_default()),
        };
        let container = if container == self.unnamed { Cow::Borrowed("") } else { container };
        Some(Payload { container, time: self.time.and_then(|index| time::whole(value(index))), ..Payload::new(text) })
    }
}

/// Whether words that fit a prefix's shape are that prefix, rather than the start of a sentence.
fn is_known_prefix(names: &FxHashSet<Vec<u8>>, slots: &[Slot], fields: &Fields, line: &[u8], text: &[u8]) -> bool {
    if start::of(line).is_some_and(|start| start != LineStart::Logger) {
        return false;
    }
    let mut words = slots.iter().zip(fields).filter(|(slot, _)| matches!(slot, Slot::Word | Slot::Group(..)));
    let Some(first) = words.next().map(|(_, field)| &line[field.clone()]) else { return true };
    let is_like = |test: fn(&[u8]) -> bool| test(first) && names.iter().any(|name| test(name));
    names.contains(first)
        || is_like(|word| word.iter().all(|byte| !byte.is_ascii_alphabetic()))
        || is_like(field::is_channel)
        || is_like(|word| field::is_identifier(word) && !word.contains(&b'_'))
        || start::of(text).is_some_and(LineStart::is_sure)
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
