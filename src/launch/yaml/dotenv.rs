//! Compose's `.env` files, and its `${NAME}` references to them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use crate::launch::attached;
use crate::launch::document::Document;
use crate::launch::excerpt::{Escape, Excerpt, Span, whole_lines};
use crate::launch::shell::{self, Value, Variables};
use crate::launch::word::{Quoting, Surroundings, Syntax, Word};

/// The file that Compose reads without being told to.
pub const DEFAULT: &str = ".env";
/// A text that grows past this, as `A=$A$A` repeated does, keeps its references.
const LONGEST_TEXT: usize = 64 * 1024;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"'(?<single>[^']*)'|"(?<double>(?:[^"\\]|\\.)*)"|(?<bare>[^\n]*?)[ \t]*(?:[ \t]#[^\n]*)?$"#;
    Regex::new(&format!(r"(?m)^[ \t]*(?:export[ \t]+)?(?<name>[A-Za-z_][A-Za-z0-9_]*)[ \t]*=[ \t]*(?:{value})"))
        .expect("the pattern is tested")
});
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let name = "[A-Za-z_][A-Za-z0-9_]*";
    Regex::new(&format!(r"\$(?:\$|(?<bare>{name})|\{{(?<name>{name})(?:(?<sign>:?[-?+])(?<other>[^${{}}]*))?\}})|\$"))
        .expect("the pattern is tested")
});

pub struct Assignment {
    pub name: String,
    pub value: Word,
    pub lines: Span,
}

/// What a Compose file's references stand for.
pub struct Interpolation<'a> {
    text: &'a str,
    values: HashMap<String, Word>,
    /// Where each reference that was replaced stands, and its name.
    uses: RefCell<Vec<(usize, String)>>,
}

impl<'a> Interpolation<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut interpolation = Self { text, values: HashMap::new(), uses: RefCell::default() };
        for Assignment { name, value, .. } in assignments(text, DEFAULT) {
            interpolation.values.insert(name, interpolation.value(value));
        }
        interpolation.uses.take();
        interpolation
    }

    /// An assignment's value, whose own references count unless it is in single quotes.
    pub fn value(&self, value: Word) -> Word {
        if value.known { value } else { self.word(value) }
    }

    pub fn word(&self, word: Word) -> Word {
        if !word.text().contains('$') {
            return word;
        }
        let (inner, known) = self.replaced(&word.inner, |_| true);
        Word { known: known && !inner.text.contains("{{"), inner: Rc::new(inner), ..word }
    }

    /// The words of a command that is one string. Those of a value with several are edited where it is defined.
    pub fn split(&self, command: &Excerpt) -> Vec<Word> {
        let is_one_word = |value: &Word| !value.text().contains(char::is_whitespace);
        let several = self.values.iter().filter(|(name, value)| !is_one_word(value) && command.text.contains(*name));
        let variables: Variables = several.map(|(name, value)| (name.clone(), Value::of(value, 0))).collect();
        shell::split_with(self.text, &self.replaced(command, is_one_word).0, &variables)
    }

    /// Also says whether every reference is known. The shell that runs Compose may set a name, but seldom does.
    fn replaced(&self, text: &Excerpt, is_wanted: impl Fn(&Word) -> bool) -> (Excerpt, bool) {
        let (mut replaced, mut done, mut known) = (text.slice(0..0), 0, true);
        for found in REFERENCE.captures_iter(&text.text) {
            let (range, group) = (found.get_match().range(), |name| found.name(name).map(|group| group.as_str()));
            let name = group("bare").or(group("name"));
            let sign = group("sign").unwrap_or_default();
            let value = name.and_then(|name| self.values.get(name));
            let value = value.filter(|value| !(sign.starts_with(':') && value.text().is_empty()));
            let meaning = match value {
                _ if &found[0] == "$$" => Some("$"),
                _ if replaced.text.len() > LONGEST_TEXT => None,
                Some(_) if sign.ends_with('+') => group("other"),
                Some(value) => (value.known && is_wanted(value)).then(|| value.text()),
                // An empty default marks a place for the caller's own words.
                None => group("other").filter(|default| sign.ends_with('-') && !default.is_empty()),
            };
            let Some(meaning) = meaning else {
                known = false;
                continue;
            };
            self.uses
                .borrow_mut()
                .extend(value.and(name).map(|name| (text.span(range.clone()).start, name.to_owned())));
            replaced.push_from(text, done..range.start);
            replaced.push_meaning(meaning, text.span(range.clone()));
            done = range.end;
        }
        replaced.push_from(text, done..text.text.len());
        (replaced, known)
    }

    /// Has a setting whose whole value is one of `.env`'s changed there, unless something else refers to that too.
    pub fn edit_at_definitions(&self, document: &mut Document) {
        let mut counts = HashMap::<&str, usize>::new();
        for found in REFERENCE.captures_iter(self.text) {
            *counts.entry(found.name("bare").or(found.name("name")).map_or("", |name| name.as_str())).or_default() += 1;
        }
        for (at, name) in self.uses.take().into_iter().filter(|(_, name)| counts.get(name.as_str()) == Some(&1)) {
            let value = self.values[&name].clone();
            let entries = document.entries.iter_mut().filter(|entry| entry.at <= at && entry.set.is_some());
            let nearest = entries.max_by_key(|entry| entry.at);
            if let Some(entry) = nearest.filter(|entry| entry.value.as_deref() == Some(value.text())) {
                entry.set_by(move |to| Some(vec![value.set_from(0, to)]));
            }
        }
    }
}

/// Those of the attached file of this name; none if it is not attached.
pub fn assignments(text: &str, name: &str) -> Vec<Assignment> {
    let Some((_, file)) = attached::files(text).skip(1).find(|(attached, _)| *attached == name) else {
        return Vec::new();
    };
    let syntax = Syntax { quoting: Quoting::Shell, escapes: Vec::new(), between: String::new(), within: String::new() };
    let syntax = Rc::new(syntax);
    let assignment = |found: regex::Captures| {
        let forms = [("single", Some(Escape::ShellSingle)), ("double", Some(Escape::Backslash)), ("bare", None)];
        let (value, escape) = forms.into_iter().find_map(|(form, escape)| Some((found.name(form)?, escape)))?;
        let (start, quote) = (file.start + value.start(), usize::from(escape.is_some()));
        let mut inner = Excerpt::empty(start, escape.into_iter().collect());
        let mut at = start;
        for (index, piece) in value.as_str().split("\\\"").enumerate() {
            if index > 0 {
                inner.push_meaning(if escape == Some(Escape::Backslash) { "\"" } else { "\\\"" }, at - 2..at);
            }
            inner.push_verbatim(piece, at);
            at += piece.len() + 2;
        }
        let span = start - quote..start + value.len() + quote;
        let literal = escape == Some(Escape::ShellSingle) || !inner.text.contains('$');
        let lines = whole_lines(text, &(file.start + found.get_match().start()..span.end));
        let surroundings = Surroundings::Gaps { before: None, after: None };
        let value = Word { inner: Rc::new(inner), known: literal, literal, span, syntax: syntax.clone(), surroundings };
        Some(Assignment { name: found["name"].to_owned(), value, lines })
    };
    ASSIGNMENT.captures_iter(&text[file.clone()]).filter_map(assignment).collect()
}
