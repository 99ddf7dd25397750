//! Splits a command's words into flags and their values.

use crate::launch::document::{Document, SettingEntry};
use crate::launch::text::{Splice, Word, WordStyle, boolean, remove_words};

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

pub fn is_flag(text: &str) -> bool {
    let name = text.trim_start_matches('-');
    name.len() < text.len() && name.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// Takes the flags that come before the first positional argument off `words`.
pub fn leading(words: &mut &[Word], arity: impl Fn(&str) -> Arity) -> Vec<Flag> {
    std::iter::from_fn(|| next(words, &arity)).collect()
}

/// Takes a flag and its values off `words`, if they start with one.
pub fn next(words: &mut &[Word], arity: impl Fn(&str) -> Arity) -> Option<Flag> {
    let (first, rest) = words.split_first().filter(|(first, _)| is_flag(first.text()))?;
    let attached = first.text().find('=').map(|equals| equals + 1);
    let name = &first.text()[..attached.map_or(first.text().len(), |value| value - 1)];
    let values = rest.iter().take_while(|word| !is_flag(word.text())).count();
    let taken = match arity(name) {
        _ if attached.is_some() => 0,
        Arity::Switch => usize::from(values > 0 && boolean(rest[0].text()).is_some()),
        Arity::One => values.min(1),
        Arity::Many => values,
    };
    Some(Flag { name: name.to_owned(), words: words.split_off(..=taken)?.to_vec(), attached })
}

/// A flag and its value, as they are written in a list of words.
pub fn written(style: &WordStyle, name: &str, value: &str, with_equals: bool) -> String {
    if with_equals || is_flag(value) {
        return style.write_after(&format!("{name}="), value);
    }
    format!("{}{}{}", style.write(name), style.within, style.write(value))
}

/// Whether the user mostly writes `--flag=value`.
pub fn prefers_equals(flags: &[Flag]) -> bool {
    let long = flags.iter().filter(|flag| flag.name.starts_with("--"));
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

    /// Replaces the flag and all its values.
    pub fn rewrite(&self, written: String) -> Splice {
        Splice::new(self.at()..self.words[self.words.len() - 1].span.end, written)
    }

    pub fn set(&self, value: &str) -> Splice {
        match self.value_word() {
            Some((word, from)) if self.words.len() <= 2 && !is_flag(value) => word.set_from(from, value),
            _ => self.rewrite(written(&self.words[0].style, &self.name, value, false)),
        }
    }

    /// Records the flag as a setting, with its value as it is written.
    pub fn record<'d, 'a>(&self, document: &'d mut Document<'a>, name: &str) -> &'d mut SettingEntry<'a> {
        if let Some((word, from)) = self.value_word() {
            document.record_secret(name, word, from);
        }
        self.words.iter().skip(2).for_each(|word| document.record_secret(name, word, 0));
        let flag = self.clone();
        document
            .entry(name, &self.name, self.value(), self.at())
            .set_by(move |to| Some(flag.set(to)))
            .removed_by(remove_words(&self.words))
    }
}
