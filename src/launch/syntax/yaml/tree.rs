//! YAML and JSON as a tree whose nodes know their place in the text.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError};

use crate::launch::text::{Escape, MappedText, Span, line_start, whole_lines};

const MAX_DEPTH: usize = 64;
const MAX_CHILDREN: usize = 2048;
/// Each join parses the text again, so their number is limited.
const MAX_JOINED_LINES: usize = 128;

/// Cheap to clone, since its content is shared.
#[derive(Clone, Debug)]
pub struct YamlNode<'a> {
    /// The whole launch.
    pub source: &'a str,
    pub span: Span,
    /// It is, or is inside, `[ ]` or `{ }`.
    pub is_flow: bool,
    pub is_alias: bool,
    pub kind: NodeKind<'a>,
}

#[derive(Clone, Debug)]
pub enum NodeKind<'a> {
    Scalar(Rc<MappedText>),
    List(Rc<[YamlNode<'a>]>),
    /// Keys and values, alternating.
    Map(Rc<[YamlNode<'a>]>),
}

impl YamlNode<'_> {
    pub fn scalar(&self) -> Option<&Rc<MappedText>> {
        let NodeKind::Scalar(scalar) = &self.kind else { return None };
        Some(scalar)
    }

    pub fn text(&self) -> Option<&str> {
        Some(&self.scalar()?.text)
    }

    pub fn items(&self) -> &[Self] {
        match &self.kind {
            NodeKind::List(items) => items,
            _ => &[],
        }
    }

    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (&Self, &Self)> {
        let nodes: &[Self] = match &self.kind {
            NodeKind::Map(nodes) => nodes,
            _ => &[],
        };
        nodes.chunks_exact(2).map(|pair| (&pair[0], &pair[1]))
    }

    /// The key and value under a name, here or in a mapping merged in with `<<`.
    pub fn pair(&self, name: &str) -> Option<(&Self, &Self)> {
        let merged = self.pairs().find(|(key, _)| key.text() == Some("<<"));
        let merged = merged.into_iter().flat_map(|(_, merged)| merged.one_or_many());
        self.pairs().chain(merged.flat_map(Self::pairs)).find(|(key, _)| key.text() == Some(name))
    }

    /// The node and its items, for a key that takes either one value or a list.
    pub fn one_or_many(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.items())
    }

    pub fn get(&self, path: &[&str]) -> Option<&Self> {
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(self.pair(first)?.1, |node, name| Some(node.pair(name)?.1))
    }

    pub fn text_at(&self, path: &[&str]) -> Option<&str> {
        self.get(path)?.text()
    }

    pub fn items_at(&self, path: &[&str]) -> &[Self] {
        self.get(path).map_or(&[], |list| list.items())
    }

    pub fn pairs_at(&self, key: &str) -> impl Iterator<Item = (&Self, &Self)> {
        self.get(&[key]).into_iter().flat_map(Self::pairs)
    }

    pub fn is_compose(&self) -> bool {
        self.pairs_at("services").next().is_some()
    }

    /// Visits this node and all values below it. An alias is skipped, since its anchor is visited.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        if !self.is_alias {
            visit(self);
            self.pairs().map(|(_, value)| value).chain(self.items()).for_each(|child| child.walk(visit));
        }
    }
}

struct OpenNode<'a> {
    start: usize,
    is_flow: bool,
    anchor: usize,
    children: Vec<YamlNode<'a>>,
}

/// Kubernetes and Compose allow any indentation inside `[ ]`, `{ }` and quotes, but the YAML standard and our parser
/// do not. Each line that the parser rejects for this is joined to the one above, which moves no other byte.
pub fn with_lenient_indentation(text: &str) -> Result<Cow<'_, str>, ScanError> {
    let (mut text, mut joined) = (Cow::Borrowed(text), 0);
    while let Some(error) = Parser::new_from_str(&text).find_map(Result::err) {
        let gap = line_break_at_fault(&text, &error).filter(|_| joined < MAX_JOINED_LINES).ok_or(error)?;
        text.to_mut().replace_range(gap.clone(), &" ".repeat(gap.len()));
        joined += 1;
    }
    Ok(text)
}

/// The line break, with any comment before it, that causes an indentation error inside brackets or quotes.
fn line_break_at_fault(text: &str, error: &ScanError) -> Option<Span> {
    let at = text.char_indices().nth(error.marker().index()).map_or(text.len(), |(at, _)| at);
    // The parser's errors have no kind. A test covers these messages, so an upgrade that rewords one fails it.
    let newline = match error.info() {
        "invalid indentation" | "invalid indentation in flow construct" => text[..at].rfind('\n')?,
        // This error points at the opening quote.
        "invalid indentation in quoted scalar" => at + text[at..].find('\n')?,
        _ => return None,
    };
    let above = line_start(text, newline);
    let comment = text[above..newline].rfind(" #").filter(|hash| !text[above + hash..newline].contains(['"', '\'']));
    Some(comment.map_or(newline, |hash| above + hash)..newline + 1)
}

/// The documents in a span of the launch.
pub fn parse(launch: &str, span: Span) -> Option<Vec<YamlNode<'_>>> {
    let text = with_lenient_indentation(launch.get(span.clone())?).ok()?;
    // The parser's positions count characters, not bytes.
    let bytes: Vec<usize> = text.char_indices().map(|(at, _)| span.start + at).collect();
    let byte = |index: usize| bytes.get(index).copied().unwrap_or(span.end);
    let new_node = |span, is_flow, kind| YamlNode { source: launch, span, is_flow, is_alias: false, kind };
    let (mut documents, mut open, mut anchors) = (Vec::new(), Vec::<OpenNode>::new(), HashMap::<_, YamlNode>::new());
    for event in Parser::new_from_str(&text) {
        let (event, marks) = event.ok()?;
        let start = byte(marks.start.index());
        let end = byte(marks.end.index()).max(start);
        let has_flow_parent = open.last().is_some_and(|parent| parent.is_flow);
        let (node, anchor) = match event {
            Event::MappingStart(anchor, _) | Event::SequenceStart(anchor, _) if open.len() < MAX_DEPTH => {
                let content = skip_anchor_and_tag(launch, start);
                let is_flow = has_flow_parent || launch[content..].starts_with(['[', '{']);
                let start = if is_flow && anchor != 0 { content } else { start };
                open.push(OpenNode { start, is_flow, anchor, children: Vec::new() });
                continue;
            }
            Event::MappingStart(..) | Event::SequenceStart(..) => return None,
            Event::MappingEnd | Event::SequenceEnd => {
                let OpenNode { start: first, is_flow, anchor, children } = open.pop()?;
                let last = children.iter().map(|child| child.span.end).max().unwrap_or(first);
                let closed = if is_flow && launch[start..].starts_with([']', '}']) { start + 1 } else { last };
                let kind = if event == Event::MappingEnd { NodeKind::Map } else { NodeKind::List };
                (new_node(first..closed.max(first), is_flow, kind(children.into())), anchor)
            }
            Event::Scalar(value, style, anchor, tag) => {
                let start = if anchor != 0 || tag.is_some() { skip_anchor_and_tag(launch, start) } else { start };
                let previous = open.last().and_then(|parent| parent.children.last()).map(|node| node.span.end);
                let is_absent = style == ScalarStyle::Plain
                    && (value.is_empty() || !launch[start..].starts_with(value.chars().next()?));
                let (scalar, span) = if is_absent {
                    // A key with no value: the place for one is just after its colon.
                    let at = previous.map_or(start, |key| key + usize::from(launch[key..].starts_with(':')));
                    (MappedText::empty(at, Vec::new()), at..at)
                } else {
                    scalar(launch, start, &value, style)?
                };
                (new_node(span, has_flow_parent, NodeKind::Scalar(Rc::new(scalar))), anchor)
            }
            Event::Alias(anchor) => (YamlNode { span: start..end, is_alias: true, ..anchors.get(&anchor)?.clone() }, 0),
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        if open.last().is_some_and(|parent| parent.children.len() > MAX_CHILDREN) {
            return None;
        }
        open.last_mut().map_or(&mut documents, |parent| &mut parent.children).push(node);
    }
    Some(documents)
}

/// The parser's span of a node starts at its `&anchor` or `!tag`, but edits need the start of its content.
fn skip_anchor_and_tag(launch: &str, start: usize) -> usize {
    let mut rest = &launch[start..];
    while rest.starts_with(['&', '!']) {
        rest = rest.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
    }
    launch.len() - rest.len()
}

/// Maps a scalar's value to its source text, from which it differs by escapes and white space.
fn scalar(launch: &str, start: usize, value: &str, style: ScalarStyle) -> Option<(MappedText, Span)> {
    let escape = match style {
        ScalarStyle::SingleQuoted => Some(Escape::YamlSingle),
        ScalarStyle::DoubleQuoted => Some(Escape::Backslash),
        _ => None,
    };
    let is_escaped = |rest: &str| escape == Some(Escape::Backslash) && rest.starts_with('\\');
    // A block scalar's text starts below its `|` or `>`.
    let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
    let start = if is_block && launch[start..].starts_with(['|', '>']) {
        whole_lines(launch, &(start..start)).end
    } else {
        start
    };
    let mut at = start + usize::from(escape.is_some());
    let (mut excerpt, mut end) = (MappedText::empty(at, escape.into_iter().collect()), at);
    for c in value.chars() {
        let mut rest = launch.get(at..)?;
        while is_escaped(rest) && rest[1..].starts_with(['\n', '\r'])
            || !c.is_whitespace() && rest.starts_with(char::is_whitespace)
        {
            rest = rest.strip_prefix('\\').unwrap_or(rest).trim_start();
        }
        at = launch.len() - rest.len();
        let length = match rest.as_bytes().get(1) {
            Some(b'x') if is_escaped(rest) => 4,
            Some(b'u') if is_escaped(rest) => 6,
            Some(b'U') if is_escaped(rest) => 10,
            _ if is_escaped(rest) || (escape == Some(Escape::YamlSingle) && c == '\'') => 2,
            _ if c.is_ascii_whitespace() => usize::from(rest.starts_with([' ', '\t', '\r', '\n'])),
            _ => c.len_utf8(),
        };
        if launch.get(at..at + length)?.starts_with(c) && length == c.len_utf8() {
            excerpt.push_verbatim(&rest[..length], at);
        } else {
            excerpt.push_decoded(c.encode_utf8(&mut [0; 4]), at..at + length);
        }
        at += length;
        end = if c.is_whitespace() { end } else { at };
    }
    let end = if escape.is_some() { at + launch[at..].find(['"', '\''])? + 1 } else { end };
    Some((excerpt, start..end))
}
