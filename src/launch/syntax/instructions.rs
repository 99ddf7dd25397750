//! Splits Dockerfiles and systemd units into instructions: one per line, continued by a backslash.

use crate::launch::text::{MappedText, Span};

pub struct Instruction<'a> {
    pub name: &'a str,
    /// What follows the name, without the comment lines inside it.
    pub value: MappedText,
    /// Its whole lines.
    pub lines: Span,
}

/// `separator` ends an instruction's name, and a line that starts with one of `comments` is skipped.
pub fn instructions<'a>(
    text: &'a str,
    separator: fn(char) -> bool,
    comments: &'a [char],
) -> impl Iterator<Item = Instruction<'a>> {
    let mut lines = text
        .split_inclusive('\n')
        .scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)))
        .filter(move |(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with(comments));
    std::iter::from_fn(move || {
        let (start, first) = lines.next()?;
        let (name, rest) = first.trim_start().split_once(separator).unwrap_or((first.trim(), ""));
        let rest = rest.trim_start_matches([' ', '\t']);
        let (mut at, mut line) = (start + first.len() - rest.len(), rest);
        let mut value = MappedText::empty(at, Vec::new());
        loop {
            let content = line.trim_end();
            value.push_verbatim(content, at);
            let Some(next) = content.ends_with('\\').then(|| lines.next()).flatten() else {
                return Some(Instruction { name: name.trim_end(), value, lines: start..at + line.len() });
            };
            value.push_verbatim("\n", at + line.len() - 1);
            (at, line) = next;
        }
    })
}
