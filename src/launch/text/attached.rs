//! Files that a launch refers to, such as the `.env` beside a Compose file.
//!
//! They are appended to the launch's text, so that one kind of span, and so an edit, can point into any of them.

use super::splice::Span;

/// Starts the line that names a file. It is unambiguous because a launch with a NUL is refused.
const MARK: &str = "\n\0";

/// Appends files, each given as its name in the launch and its text.
pub fn attach<'f>(launch: &str, files: impl IntoIterator<Item = (&'f str, &'f str)>) -> String {
    files.into_iter().fold(launch.to_owned(), |all, (name, text)| format!("{all}{MARK}{name}\n{text}"))
}

/// The name and span of each file, after the launch itself, whose name is empty.
pub fn files(text: &str) -> impl Iterator<Item = (&str, Span)> {
    let mut start = 0;
    text.split(MARK).enumerate().map(move |(index, part)| {
        let (name, content) = if index == 0 { ("", part) } else { part.split_once('\n').unwrap_or((part, "")) };
        let end = start + part.len();
        start = end + MARK.len();
        (name, end - content.len()..end)
    })
}

/// The launch without what is attached to it.
pub fn own_text(text: &str) -> &str {
    text.split_once(MARK).map_or(text, |(own, _)| own)
}

/// Converts a line of the combined text to an attached file, if it is in one, and a line there. Lines count from 1.
pub fn locate(text: &str, line: u64) -> (Option<&str>, u64) {
    let lines_before = |(name, span): (_, Span)| (name, text[..span.start].matches('\n').count() as u64);
    let file = files(text).skip(1).map(lines_before).take_while(|&(_, before)| before < line).last();
    file.map_or((None, line), |(name, before)| (Some(name), line - before))
}
