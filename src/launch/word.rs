//! One argument of a command, in a shell line or a YAML list, and the edits that it allows.

use std::rc::Rc;

use super::excerpt::{Escape, Excerpt, Span, Splice, escaped};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Shell,
    /// Inside a variable that the shell splits at spaces, where quotes would be passed on.
    Bare,
    /// An item of a YAML list or a value of a block mapping, in a Compose file or not.
    Yaml {
        flow: bool,
        compose: bool,
    },
    Python,
}

/// How a new word is written among its neighbours.
#[derive(Clone, Debug)]
pub struct Syntax {
    pub quoting: Quoting,
    pub escapes: Vec<Escape>,
    /// The launch's text before a flag, and between a flag and its value.
    pub between: String,
    pub within: String,
}

impl Syntax {
    pub fn write(&self, text: &str) -> String {
        let quoted = match self.quoting {
            Quoting::Shell => shell_word(text),
            Quoting::Bare if is_plain(text) => text.to_owned(),
            // No reading gives this back, so the edit is refused.
            Quoting::Bare => "?".to_owned(),
            Quoting::Yaml { flow: false, .. } if is_yaml_plain(text) => text.to_owned(),
            Quoting::Yaml { flow: false, .. } if text.contains('"') => {
                format!("'{}'", escaped(text, &[Escape::YamlSingle]))
            }
            Quoting::Yaml { .. } | Quoting::Python => serde_json::Value::from(text).to_string(),
        };
        escaped(&quoted, &self.escapes)
    }

    /// `NAME=value`, with only the value quoted where the language allows that.
    pub fn write_after(&self, prefix: &str, value: &str) -> String {
        match self.quoting {
            Quoting::Shell if is_plain(prefix) => format!("{prefix}{}", self.write(value)),
            _ => self.write(&format!("{prefix}{value}")),
        }
    }
}

/// Needs no quotes or escapes in any of the languages.
pub fn is_plain(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,+@%".contains(c);
    !text.is_empty() && text.chars().all(plain)
}

/// YAML reads it, unquoted, as this string.
fn is_yaml_plain(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let first = text.trim_start_matches('-').chars().next();
    let is_size = text.ends_with(['i', 'g', 'm', 'G', 'M']) && !text.starts_with(['@', '%', ',']);
    is_plain(text)
        && (first.is_some_and(|c| c.is_ascii_alphabetic() || c == '/') || is_size)
        && !text.ends_with(':')
        && !KEYWORDS.contains(&text.to_ascii_lowercase().as_str())
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether all that the shell would expand in it is variables and the user's own ids.
pub fn expands_harmlessly(text: &str) -> bool {
    let harmless = |after: &str| {
        let braced = after.strip_prefix('{').and_then(|name| name.split_once('}'));
        after.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            || braced.is_some_and(|(name, _)| is_identifier(name))
            || ["(id -u)", "(id -g)", "(pwd)"].iter().any(|call| after.starts_with(call))
    };
    !text.contains(['`', '"', '\\', '!']) && text.split('$').skip(1).all(harmless)
}

/// Quotes a word so that the shell runs nothing of it. Plain variables still expand.
pub fn shell_word(text: &str) -> String {
    if is_plain(text) {
        text.to_owned()
    } else if let Some(path) = text.strip_prefix("~/").filter(|path| is_plain(path)) {
        format!("\"$HOME/{path}\"")
    } else if text.contains('$') && expands_harmlessly(text) {
        format!("\"{text}\"")
    } else {
        format!("'{}'", escaped(text, &[Escape::ShellSingle]))
    }
}

#[derive(Clone, Debug)]
pub struct Word {
    /// What the program receives; an expansion that is not known stays as it was written.
    pub inner: Rc<Excerpt>,
    pub known: bool,
    /// No part of it comes from a variable.
    pub literal: bool,
    pub span: Span,
    pub syntax: Rc<Syntax>,
    pub surroundings: Surroundings,
}

/// What must go when a word is removed.
#[derive(Clone, Debug)]
pub enum Surroundings {
    /// The gaps to its neighbours, and whether each holds a line break.
    Gaps {
        before: Option<(Span, bool)>,
        after: Option<(Span, bool)>,
    },
    Lines(Span),
}

impl Surroundings {
    pub fn among(launch: &str, spans: &[Span], index: usize) -> Self {
        let gap = |left: Option<&Span>, right: Option<&Span>| {
            let span = left?.end..right?.start;
            let breaks = launch.get(span.clone())?.contains('\n');
            Some((span, breaks))
        };
        let this = spans.get(index);
        let previous = index.checked_sub(1).and_then(|index| spans.get(index));
        Self::Gaps { before: gap(previous, this), after: gap(this, spans.get(index + 1)) }
    }

    /// The span to delete to be rid of a run of items, from the one that has `self` to `last`.
    pub fn cut(&self, last: &Self, items: Span) -> Span {
        match (self, last) {
            (Self::Lines(first), Self::Lines(last)) => first.start..last.end,
            (Self::Gaps { before, .. }, Self::Gaps { after, .. }) => match (before, after) {
                (Some((_, true)), Some((after, false))) | (None, Some((after, _))) => items.start..after.end,
                (Some((before, _)), _) => before.start..items.end,
                (None, None) => items,
            },
            _ => items,
        }
    }
}

impl Word {
    pub fn text(&self) -> &str {
        &self.inner.text
    }

    /// The text from a byte on, unless it depends on an unknown variable.
    pub fn value_from(&self, from: usize) -> Option<String> {
        let value = &self.text()[from..];
        (self.known || !value.contains(['$', '`', '{', '<'])).then(|| value.to_owned())
    }

    /// The last part of a path.
    pub fn program(&self) -> &str {
        self.text().rsplit('/').next().unwrap_or_default().trim_start_matches('!')
    }

    /// Replaces the text from a byte on, keeping the user's quotes where that is safe.
    pub fn set_from(&self, from: usize, value: &str) -> Splice {
        let old = self.inner.span(from..self.text().len());
        let is_inside = self.span.start < old.start && old.end <= self.span.end;
        let is_whole = old.len() == self.text().len() - from;
        if self.literal && is_plain(value) && is_inside && is_whole && !old.is_empty() {
            return Splice::new(old, value);
        }
        Splice::new(self.span.clone(), self.syntax.write_after(&self.text()[..from], value))
    }

    /// Adds a flag, already written, after this word.
    pub fn append(&self, written: &str) -> Splice {
        let at = match &self.surroundings {
            Surroundings::Lines(lines) => return self.append_line(lines, written),
            Surroundings::Gaps { .. } => self.span.end,
        };
        Splice::insert(at, format!("{}{written}", self.syntax.between))
    }

    /// An item of a block list goes after the line, whose comment stays with its own item.
    fn append_line(&self, lines: &Span, written: &str) -> Splice {
        let item = self.syntax.between.trim_start_matches('\n');
        Splice::insert(lines.end, format!("{item}{written}\n"))
    }
}

pub fn remove(words: &[Word]) -> Option<Splice> {
    let (first, last) = (words.first()?, words.last()?);
    let cut = first.surroundings.cut(&last.surroundings, first.span.start..last.span.end);
    Some(Splice::delete(cut))
}
