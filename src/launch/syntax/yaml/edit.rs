//! Changes a YAML tree in its own text, so that comments and layout stay.

use std::rc::Rc;

use serde_json::Value;

use super::tree::{NodeKind, YamlNode};
use crate::launch::syntax::shell;
use crate::launch::text::{Quoting, Spacing, Splice, Word, WordStyle, line_end, line_start, whole_lines};

/// Parses a number, boolean or JSON. Anything else becomes a string.
pub fn typed(value: &str) -> Value {
    serde_json::from_str(value).ok().filter(|value: &Value| !value.is_string()).unwrap_or_else(|| value.into())
}

/// Writes a value in block style, to follow a `key:` or `-` in column `indent`.
fn block(value: &Value, indent: usize) -> String {
    let margin = " ".repeat(indent + 2);
    match value {
        Value::Object(pairs) if !pairs.is_empty() => {
            pairs.iter().map(|(key, value)| ["\n", &margin, key, ":", &block(value, indent + 2)].concat()).collect()
        }
        Value::Array(items) if !items.is_empty() => items.iter().map(|item| block_item(item, indent + 2)).collect(),
        Value::String(text) => format!(" {}", WordStyle::new(Quoting::Yaml, "", "").write(text)),
        other => format!(" {other}"),
    }
}

fn block_item(item: &Value, indent: usize) -> String {
    format!("\n{}- {}", " ".repeat(indent), block(item, indent).trim_start())
}

impl YamlNode<'_> {
    fn column(&self, at: usize) -> usize {
        self.source[line_start(self.source, at)..at].chars().count()
    }

    /// The column of the dash before this item of a block list.
    fn dash_column(&self) -> usize {
        self.source[..self.span.start].rfind('-').map_or(0, |dash| self.column(dash))
    }

    /// Sets the value at a path below this mapping, making the mappings on the way.
    pub fn set(&self, path: &[&str], value: Value) -> Option<Splice> {
        let (name, rest) = path.split_first()?;
        let nested = |value| rest.iter().rev().fold(value, |value, key| serde_json::json!({ *key: value }));
        let NodeKind::Map(nodes) = &self.kind else {
            return None;
        };
        match self.pair(name) {
            Some((_, inner)) if !rest.is_empty() && inner.pairs().next().is_some() => inner.set(rest, value),
            Some((key, old)) => Some(old.replace(key, &nested(value))),
            None if self.is_flow => {
                let last = nodes.last().map(|last| (last.span.end, ", "));
                let (at, comma) = last.unwrap_or((self.span.start + 1, ""));
                Some(Splice::insert(at, format!("{comma}{}: {}", Value::from(*name), nested(value))))
            }
            None => {
                let indent = self.column(nodes.first()?.span.start);
                let end = line_end(self.source, nodes.last()?.span.end);
                Some(Splice::insert(end, format!("\n{:indent$}{name}:{}", "", block(&nested(value), indent))))
            }
        }
    }

    fn replace(&self, key: &Self, value: &Value) -> Splice {
        let was_quoted = self.source[self.span.clone()].starts_with('"');
        if key.is_flow || (was_quoted && value.is_string()) {
            return Splice::new(self.span.clone(), value.to_string());
        }
        let after_colon = (key.span.end + 1).min(self.span.start);
        Splice::new(after_colon..self.span.end, block(value, self.column(key.span.start)))
    }

    /// Adds an item to the list at a path, making the list if there is none.
    pub fn push(&self, path: &[&str], item: Value) -> Option<Splice> {
        let Some(last) = self.items_at(path).last() else {
            return self.set(path, Value::Array(vec![item]));
        };
        Some(if self.get(path)?.is_flow {
            Splice::insert(last.span.end, format!(", {item}"))
        } else {
            Splice::insert(line_end(self.source, last.span.end), block_item(&item, last.dash_column()))
        })
    }

    /// Removes the key at a path, and any mapping that this would leave empty.
    pub fn unset(&self, path: &[&str]) -> Option<Splice> {
        let (name, above) = path.split_last()?;
        let parent = if above.is_empty() { self } else { self.get(above)? };
        let spans: Vec<_> =
            parent.pairs().map(|(key, value)| key.span.start..value.span.end.max(key.span.end)).collect();
        let index = parent.pairs().position(|(key, _)| key.text() == Some(name))?;
        if spans.len() == 1 && !above.is_empty() {
            return self.unset(above);
        }
        let shares_line = self.source[line_start(self.source, spans[index].start)..spans[index].start].contains('-');
        let spacing = if parent.is_flow || shares_line {
            Spacing::among(self.source, &spans, index)
        } else {
            Spacing::Lines(whole_lines(self.source, &spans[index]))
        };
        Some(spacing.removal(spans[index].clone()))
    }

    /// Removes an item of the list at a path, or the list with its last item.
    pub fn remove_item(&self, path: &[&str], index: usize) -> Option<Splice> {
        let list = self.get(path)?;
        let item = list.items().get(index)?;
        if list.items().len() == 1 {
            return self.unset(path);
        }
        Some(list.spacing(index).removal(item.span.clone()))
    }

    fn spacing(&self, index: usize) -> Spacing {
        if self.is_flow {
            let spans: Vec<_> = self.items().iter().map(|item| item.span.clone()).collect();
            return Spacing::among(self.source, &spans, index);
        }
        let span = &self.items()[index].span;
        let dash = self.source[..span.start].rfind('-').unwrap_or(span.start);
        Spacing::Lines(whole_lines(self.source, &(dash..span.end)))
    }

    fn quoting(&self) -> Quoting {
        if self.is_flow { Quoting::Json } else { Quoting::Yaml }
    }

    /// A scalar as a word. It is unknown if it has a Kubernetes `$(NAME)` or a template.
    pub fn word(&self) -> Option<Word> {
        let inner = self.scalar()?.clone();
        let known = !inner.text.contains("$(") && !inner.text.contains("{{");
        let word = Word::standalone(inner, self.span.clone(), self.quoting(), known);
        Some(Word { literal: known && !self.is_alias, ..word })
    }

    /// A list's items, or the words of a string, as a command's words.
    pub fn words(&self) -> Vec<Word> {
        if let Some(command) = self.scalar().filter(|command| command.text != "null") {
            return shell::split(self.source, command);
        }
        let Some(last) = self.items().last() else {
            return Vec::new();
        };
        let between = if self.is_flow { ", ".to_owned() } else { format!("\n{}- ", " ".repeat(last.dash_column())) };
        let style = Rc::new(WordStyle::new(self.quoting(), &between, &between));
        let word = |(index, item): (usize, &Self)| {
            Some(Word { style: style.clone(), spacing: self.spacing(index), ..item.word()? })
        };
        self.items().iter().enumerate().filter_map(word).collect()
    }

    pub fn words_at(&self, path: &[&str]) -> Vec<Word> {
        self.get(path).map(Self::words).unwrap_or_default()
    }
}
