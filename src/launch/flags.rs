//! Cuts a command's words into flags and their values.

use super::document::{Document, Entry};
use super::excerpt::Splice;
use super::word::{self, Syntax, Word};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    Switch,
    One,
    Many,
}

#[derive(Clone)]
pub struct Flag {
    pub name: String,
    /// The flag's own word and then its values; never empty.
    pub words: Vec<Word>,
    /// Where the value starts in the flag's own word, as in `--port=80`.
    pub attached: Option<usize>,
}

pub enum Argument {
    Flag(Flag),
    Positional(Word),
}

pub fn is_flag(text: &str) -> bool {
    let name = text.trim_start_matches('-');
    name.len() < text.len() && name.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// `true` or `false`, for a word that is either.
pub fn truth(text: &str) -> Option<&'static str> {
    ["true", "false"].into_iter().find(|truth| text.eq_ignore_ascii_case(truth))
}

/// Takes the next argument off `words`.
pub fn next(words: &mut &[Word], arity: impl Fn(&str) -> Arity) -> Option<Argument> {
    let all = *words;
    let (first, rest) = all.split_first()?;
    if !is_flag(first.text()) {
        *words = rest;
        return Some(Argument::Positional(first.clone()));
    }
    let attached = first.text().find('=').map(|equals| equals + 1);
    let name = &first.text()[..attached.map_or(first.text().len(), |value| value - 1)];
    let values = rest.iter().take_while(|word| !is_flag(word.text())).count();
    let taken = match arity(name) {
        _ if attached.is_some() => 0,
        Arity::Switch => usize::from(values > 0 && truth(rest[0].text()).is_some()),
        Arity::One => values.min(1),
        Arity::Many => values,
    };
    *words = &rest[taken..];
    let words = all[..=taken].to_vec();
    Some(Argument::Flag(Flag { name: name.to_owned(), words, attached }))
}

/// Takes the flags that come before the first positional argument.
pub fn leading(words: &mut &[Word], arity: impl Fn(&str) -> Arity) -> Vec<Flag> {
    let mut flags = Vec::new();
    while words.first().is_some_and(|word| is_flag(word.text())) {
        if let Some(Argument::Flag(flag)) = next(words, &arity) {
            flags.push(flag);
        }
    }
    flags
}

/// A flag and its value, as they are written in a list of words.
pub fn written(syntax: &Syntax, name: &str, value: Option<&str>, with_equals: bool) -> String {
    match value {
        None => syntax.write(name),
        Some(value) if with_equals || is_flag(value) => syntax.write_after(&format!("{name}="), value),
        Some(value) => format!("{}{}{}", syntax.write(name), syntax.within, syntax.write(value)),
    }
}

/// Whether the user mostly writes `--flag=value`.
pub fn prefers_equals<'f>(flags: impl IntoIterator<Item = &'f Flag>) -> bool {
    let long = flags.into_iter().filter(|flag| flag.name.starts_with("--"));
    let vote = |flag: &Flag| i32::from(flag.attached.is_some()) - i32::from(flag.words.len() > 1);
    long.map(vote).sum::<i32>() > 0
}

impl Flag {
    /// The word that holds the value, and where in it the value starts.
    pub fn value_word(&self) -> Option<(&Word, usize)> {
        match self.attached {
            Some(from) => Some((&self.words[0], from)),
            None => self.words.get(1).map(|word| (word, 0)),
        }
    }

    /// Its values, joined by spaces, if it has any and all are known.
    pub fn value(&self) -> Option<String> {
        let (first, from) = self.value_word()?;
        let more = self.words.iter().skip(2).map(|word| word.value_from(0));
        let values: Option<Vec<String>> = [first.value_from(from)].into_iter().chain(more).collect();
        Some(values?.join(" "))
    }

    pub fn at(&self) -> usize {
        self.words[0].span.start
    }

    /// Writes the flag afresh, in its place.
    pub fn rewrite(&self, written: String) -> Splice {
        Splice::new(self.at()..self.words[self.words.len() - 1].span.end, written)
    }

    pub fn set(&self, value: &str) -> Splice {
        match self.value_word() {
            Some((word, from)) if self.words.len() <= 2 && !is_flag(value) => word.set_from(from, value),
            _ => self.rewrite(written(&self.words[0].syntax, &self.name, Some(value), false)),
        }
    }

    /// Records it as a setting whose value is written as it is given.
    pub fn record<'d, 'a>(&self, document: &'d mut Document<'a>, name: &str) -> &'d mut Entry<'a> {
        if let Some((word, from)) = self.value_word() {
            document.hide(name, word, from);
        }
        self.words.iter().skip(2).for_each(|word| document.hide(name, word, 0));
        let flag = self.clone();
        document
            .entry(name, &self.name, self.value(), self.at())
            .set_by(move |to| Some(vec![flag.set(to)]))
            .removed_by(word::remove(&self.words))
    }
}
