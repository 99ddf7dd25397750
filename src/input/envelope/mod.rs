//! The envelopes that are known by name, because they say more than repetition could show: that a
//! line is split, or that it speaks of another container. One line is enough to recognise them.

mod compose;
mod json_file;
mod stamp;
mod text;

use super::line::{Content, Kind};
use super::record::logging;
use super::to_text;

pub use text::stamped;

/// Recognises envelopes, remembering the little that some need from earlier lines.
#[derive(Default)]
pub struct Envelopes {
    compose: compose::Compose,
    logcli: text::Logcli,
    json_file: json_file::JsonFile,
}

impl Envelopes {
    #[inline]
    pub fn open<'a>(&mut self, line: &'a [u8]) -> Option<(Content<'a>, Kind)> {
        let content = match line.first()? {
            b'{' => self.json_file.open(line),
            b'"' => logging::without_braces(line),
            b'(' => logging::after_process_prefix(line),
            b'>' => text::quoted(line),
            b'[' => text::kubectl(line),
            b' ' => None,
            _ => match stamp::parse(line).and_then(|(stamp, rest)| Some((stamp, after_space(rest)?))) {
                Some((stamp, text)) => {
                    let time = Some(stamp.time.into());
                    if let Some(content) = self.logcli.open(text) {
                        // Its stamps are to the second, in which a whole crash can fit.
                        return Some((Content { time, ..content }, Kind::PrefixedNewestFirst));
                    }
                    text::after_stamp(&stamp, text).map(|content| Content { time, ..content })
                }
                None => match self.compose.open(line) {
                    None => text::journal(line).or_else(|| text::grep(line)),
                    content => content,
                },
            },
        };
        content.map(|content| (content, Kind::Prefixed))
    }

    /// The container whose end Compose reports on this line.
    pub fn exited(&self, line: &[u8]) -> Option<String> {
        self.compose.exited(line).map(|name| to_text(name).into_owned())
    }
}

fn of_container<'a>(name: &'a [u8], text: &'a [u8]) -> Content<'a> {
    Content { container: to_text(name), ..Content::new(text) }
}

/// Splits at the first space, which belongs to neither side.
fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    text.iter().position(|&byte| byte == b' ').map_or((text, b""), |at| (&text[..at], &text[at + 1..]))
}

/// What follows a prefix that must end in a space, or, for an empty line, may just end.
fn after_space(text: &[u8]) -> Option<&[u8]> {
    if text.is_empty() { Some(text) } else { text.strip_prefix(b" ") }
}
