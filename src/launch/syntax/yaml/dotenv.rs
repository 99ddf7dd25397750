//! Compose's `.env` files, and its `${NAME}` references to them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, regex};

use crate::launch::document::Document;
use crate::launch::syntax::shell;
use crate::launch::text::{Escape, MappedText, Quoting, ShellValue, Span, Variables, Word, attached, whole_lines};

/// The file that Compose reads without being told to.
pub const DEFAULT: &str = ".env";
/// References are no longer expanded once a text has grown this long, as with repeated `A=$A$A`.
const MAX_TEXT: usize = 64 * 1024;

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

pub struct EnvLine {
    pub name: String,
    pub value: Word,
    pub lines: Span,
}

/// What a Compose file's references stand for.
pub struct Interpolation<'a> {
    text: &'a str,
    values: HashMap<String, Word>,
    /// The offset and name of each reference that was expanded.
    uses: RefCell<Vec<(usize, String)>>,
}

impl<'a> Interpolation<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut interpolation = Self { text, values: HashMap::new(), uses: RefCell::default() };
        for EnvLine { name, value, .. } in assignments(text, DEFAULT) {
            interpolation.values.insert(name, interpolation.value(value));
        }
        interpolation.uses.take();
        interpolation
    }

    /// Expands the references in an assignment's value, unless it is in single quotes.
    pub fn value(&self, value: Word) -> Word {
        if value.known { value } else { self.word(value) }
    }

    pub fn word(&self, word: Word) -> Word {
        if !word.text().contains('$') {
            return word;
        }
        let (inner, known) = self.replaced(&word.inner, |_| true);
        Word { known: known && !inner.text.contains("{{"), literal: false, inner: Rc::new(inner), ..word }
    }

    /// Splits a command that is one string. Words from a variable with several words are edited where it is defined.
    pub fn split(&self, command: &MappedText) -> Vec<Word> {
        let is_one_word = |value: &Word| !value.text().contains(char::is_whitespace);
        let several = self.values.iter().filter(|(name, value)| !is_one_word(value) && command.text.contains(*name));
        let variables: Variables = several.map(|(name, value)| (name.clone(), ShellValue::of(value, 0))).collect();
        shell::split_with(self.text, &self.replaced(command, is_one_word).0, &variables)
    }

    /// Expands references, and returns whether all were known. Variables of the shell that runs Compose are ignored.
    fn replaced(&self, text: &MappedText, is_wanted: impl Fn(&Word) -> bool) -> (MappedText, bool) {
        let mut known = true;
        let replaced = text.replace_all(&REFERENCE, |found, length| {
            let group = |name| found.name(name).map(|group| group.as_str());
            let name = group("bare").or(group("name"));
            let sign = group("sign").unwrap_or_default();
            let value = name.and_then(|name| self.values.get(name));
            let value = value.filter(|value| !(sign.starts_with(':') && value.text().is_empty()));
            let meaning = match value {
                _ if &found[0] == "$$" => Some("$"),
                _ if length > MAX_TEXT => None,
                Some(_) if sign.ends_with('+') => group("other"),
                Some(value) => (value.known && is_wanted(value)).then(|| value.text()),
                // `${ARGS:-}` is there for the caller to fill, so it is unknown and not empty.
                None => group("other").filter(|default| sign.ends_with('-') && !default.is_empty()),
            };
            known &= meaning.is_some();
            let at = text.span(found.get_match().range()).start;
            self.uses.borrow_mut().extend(meaning.and(value).and(name).map(|name| (at, name.to_owned())));
            meaning.map(str::to_owned)
        });
        (replaced, known)
    }

    /// Redirects edits to `.env` for each setting whose whole value comes from there, unless the variable has other
    /// uses.
    pub fn edit_at_definitions(&self, document: &mut Document) {
        let names = REFERENCE.captures_iter(self.text).filter_map(|found| found.name("bare").or(found.name("name")));
        let counts = names.map(|name| name.as_str()).counts();
        for (at, name) in self.uses.take().into_iter().filter(|(_, name)| counts.get(name.as_str()) == Some(&1)) {
            let value = self.values[&name].clone();
            let entries = document.entries.iter_mut().filter(|entry| entry.at <= at && entry.set.is_some());
            let nearest = entries.max_by_key(|entry| entry.at);
            if let Some(entry) = nearest.filter(|entry| entry.value.as_deref() == Some(value.text())) {
                entry.set_by(move |to| Some(value.set_from(0, to)));
            }
        }
    }
}

/// The assignments in the attached file of this name, if there is one.
pub fn assignments(text: &str, name: &str) -> Vec<EnvLine> {
    let Some((_, file)) = attached::files(text).skip(1).find(|(attached, _)| *attached == name) else {
        return Vec::new();
    };
    let assignment = |found: regex::Captures| {
        let forms = [("single", Some(Escape::ShellSingle)), ("double", Some(Escape::Backslash)), ("bare", None)];
        let (value, escape) = forms.into_iter().find_map(|(form, escape)| Some((found.name(form)?, escape)))?;
        let (start, quote) = (file.start + value.start(), usize::from(escape.is_some()));
        let mut inner = MappedText::of(text, start..start + value.len());
        inner.escapes.extend(escape);
        if escape == Some(Escape::Backslash) {
            inner = inner.replace_all(regex!(r#"\\""#), |_, _| Some('"'.to_string()));
        }
        let span = start - quote..start + value.len() + quote;
        let literal = escape == Some(Escape::ShellSingle) || !inner.text.contains('$');
        let lines = whole_lines(text, &(file.start + found.get_match().start()..span.end));
        let value = Word::standalone(Rc::new(inner), span, Quoting::Shell, literal);
        Some(EnvLine { name: found["name"].to_owned(), value, lines })
    };
    ASSIGNMENT.captures_iter(&text[file.clone()]).filter_map(assignment).collect()
}
