//! Parses indented text into a tree, the same for JSON, YAML and `kubectl describe`, even if it is truncated.

use std::ops::Range;

/// States nest less than half as deep.
const DEEPEST: usize = 32;

#[derive(Debug, Default)]
pub struct OutlineNode<'a> {
    /// Empty for an item of a list.
    pub key: &'a str,
    pub value: &'a str,
    /// Its own line and those below it, by index.
    pub lines: Range<usize>,
    pub children: Vec<OutlineNode<'a>>,
}

pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_ascii_whitespace() || "\",{}[]".contains(c))
}

impl<'a> OutlineNode<'a> {
    pub fn of(lines: impl Iterator<Item = &'a str>) -> Self {
        // Each open node with its indentation, from 1; the root has 0.
        let mut open = vec![(0, Self::default())];
        for (index, line) in lines.enumerate() {
            let (mut text, mut indent) = (line.trim_ascii(), indentation(line) + 1);
            if text.is_empty() || text.starts_with(['}', ']']) {
                continue;
            }
            let mut enter = |indent: usize, key: &'a str, value: &'a str| {
                Self::close(&mut open, indent);
                open.push((indent, Self { key, value, lines: index..index + 1, children: Vec::new() }));
            };
            // A YAML list may have the same indentation as its key.
            if let Some(rest) = text.strip_prefix("- ") {
                enter(indent + 1, "", "");
                (text, indent) = (rest, indent + 2);
            }
            let (key, value) = text.split_once(':').unwrap_or(("", text));
            enter(indent, bare(key), bare(value));
        }
        Self::close(&mut open, 1);
        open.pop().map(|(_, root)| root).unwrap_or_default()
    }

    fn close(open: &mut Vec<(usize, Self)>, from_indent: usize) {
        loop {
            let is_too_deep = open.len() > DEEPEST;
            let Some((_, node)) = open.pop_if(|(indent, _)| *indent >= from_indent || is_too_deep) else { return };
            if let Some((_, parent)) = open.last_mut() {
                parent.lines.end = node.lines.end;
                parent.children.push(node);
            }
        }
    }

    /// `name` is in lower case with no spaces, so that `exitcode` is both `Exit Code` and `exitCode`.
    pub fn is(&self, name: &str) -> bool {
        self.key.bytes().filter(|&byte| byte != b' ').map(|byte| byte.to_ascii_lowercase()).eq(name.bytes())
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.is(name))
    }

    pub fn text(&self, name: &str) -> &'a str {
        self.child(name).map_or("", |child| child.value)
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.text(name).to_ascii_lowercase().parse().ok()
    }

    /// The first node at any depth below that is `wanted`.
    pub fn find(&self, wanted: &impl Fn(&Self) -> bool) -> Option<&Self> {
        self.children.iter().find_map(|child| if wanted(child) { Some(child) } else { child.find(wanted) })
    }
}
