//! The envelopes with a fixed syntax, which are recognized from a single line. They carry information that inference
//! would miss, such as that a line is split.

mod text;

use super::line::{EntryKind, Fragment, Payload};
use super::record::logging;
use crate::logs::text::to_text;

pub use text::{after_time, stamped};

/// Recognizes envelopes. Some need a little state from earlier lines.
#[derive(Default)]
pub struct Envelopes {
    pub compose: text::Compose,
    logcli: text::Logcli,
    json_file: JsonFile,
}

impl Envelopes {
    pub fn open<'a>(&mut self, line: &'a [u8]) -> Option<(Payload<'a>, EntryKind)> {
        let content = match line.first()? {
            b'{' => self.json_file.open(line),
            b'"' => logging::without_braces(line),
            b'(' => logging::after_process_prefix(line),
            b'>' => text::quoted(line),
            b'[' => text::kubectl(line),
            b' ' => None,
            _ => match text::leading_stamp(line) {
                Some((stamp, text)) => {
                    let time = Some(stamp.time.into());
                    if let Some(content) = self.logcli.open(text) {
                        // Its stamps are to the second, in which a whole crash can fit.
                        return Some((Payload { time, ..content }, EntryKind::PrefixedNewestFirst));
                    }
                    text::after_stamp(&stamp, text).map(|content| Payload { time, ..content })
                }
                None => self.compose.open(line).or_else(|| text::journal(line)).or_else(|| text::grep(line)),
            },
        };
        content.map(|content| (content, EntryKind::Prefixed))
    }
}

/// A shorter text is no piece of a split line. Docker splits at 16 KiB, counted in bytes that may since have been replaced.
const SHORTEST_PIECE: usize = 4 << 10;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonFileLine<'a> {
    log: String,
    stream: &'a str,
    time: jiff::Timestamp,
}

/// Reads Docker's json-file driver. Whole archives come in this format, so it bypasses the inference of fields.
#[derive(Default)]
struct JsonFile {
    /// Some collectors copy the format but drop the newlines. A missing one then does not mark a split line.
    keeps_newlines: bool,
}

impl JsonFile {
    fn open(&mut self, line: &[u8]) -> Option<Payload<'static>> {
        let json = line[1..].trim_ascii_start().starts_with(b"\"log\":").then(|| to_text(line))?;
        let JsonFileLine { log, stream, time } = serde_json::from_str(&json).ok()?;
        let mut text = log.into_bytes();
        let has_newline = text.pop_if(|last| *last == b'\n').is_some();
        self.keeps_newlines |= has_newline;
        let last = has_newline || !self.keeps_newlines && text.len() < SHORTEST_PIECE;
        let part = Some(Fragment { stderr: stream == "stderr", last });
        Some(Payload { time: Some(time.into()), part, ..Payload::new(text) })
    }
}
