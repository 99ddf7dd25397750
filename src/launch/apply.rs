//! Makes edits in a launch's own text.
//!
//! Edits are made one at a time, and the text is read again after each. If that reading differs
//! from the last in anything but the edit, there is no edited launch: a plain list of changes is
//! better than a command that is wrong.

use std::rc::Rc;

use super::dialect::{Dialect, Frontend, NimGeneration};
use super::document::{Document, Entry};
use super::excerpt::{Span, Splice, spliced};
use super::nim::{self, Route};
use super::spelling::{self, Kind, table};
use super::word::Word;
use super::{Edit, Edited, Language, attached, python, read};
use crate::safe;
use crate::settings::{self, Version};

/// The name, spelling and value of each setting in force.
type Reading = Vec<(String, String, Option<String>)>;

#[derive(Clone)]
pub struct Editor {
    /// An edit is refused if it reaches another engine too, as through a shared variable or YAML anchor.
    pub keeps_other_engines: bool,
    original: Rc<str>,
    /// Each of its files ends with a newline, which the original's may not.
    text: String,
    blanks: Vec<String>,
    pub version: Option<Version>,
    engine: Option<usize>,
}

impl Editor {
    /// Starts from the text with its pasting damage mended; `None` if it is no launch to edit.
    pub fn new(original: &str, version: Option<Version>) -> Option<Self> {
        let document = read(original);
        let is_launch = document.groups.len() + document.entries.len() + document.slots.len() > 1;
        let mended = spliced(original, document.repairs).filter(|_| document.is_editable && is_launch)?;
        let text = at_open_ends(&mended, original, |file| format!("{file}\n"));
        let (original, blanks) = (original.into(), Vec::new());
        Some(Self { keeps_other_engines: false, original, text, blanks, version, engine: None })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Makes all of the edits, or none.
    pub fn make_all(&mut self, edits: &[Edit], dialect: Dialect, engine: Option<usize>) -> Option<()> {
        self.engine = engine;
        if let Some(text) = self.renamed(edits, dialect) {
            self.text = text;
            return Some(());
        }
        let mut attempt = self.clone();
        edits.iter().try_for_each(|edit| attempt.make(edit, dialect, engine))?;
        *self = attempt;
        Some(())
    }

    /// Where the edits move a value to another name, only the name is rewritten, so a secret, a reference or a list stays.
    fn renamed(&self, edits: &[Edit], dialect: Dialect) -> Option<String> {
        let ([Edit { setting: old, to: None }, Edit { setting: new, to: Some(value) }]
        | [Edit { setting: new, to: Some(value) }, Edit { setting: old, to: None }]) = edits
        else {
            return None;
        };
        let document = read(&self.text);
        let entries = document.in_force(self.focus(&document));
        let [entry] = entries.iter().filter(|entry| entry.name == *old || entry.name == *new).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let stands_in = [safe::MASK, settings::UNSEEN].contains(&value.as_str());
        let has_own_key = dialect.chart.is_some_and(|chart| chart.key(new).is_some());
        let joins_json = new.split_once('.').is_some_and(|(flag, _)| entries.iter().any(|other| other.name == flag));
        let is_moved = !joins_json && (stands_in || (entry.argument.as_ref() == Some(value) && !has_own_key));
        (is_moved && entry.is_argument && entry.name == *old && spelling::kind(new) == Kind::Engine).then_some(())?;
        let spelled = match dialect.frontend {
            Frontend::Cli if entry.spelled.starts_with('-') && !settings::is_switch(new) => new.clone(),
            Frontend::Python if !new.contains('.') => spelling::keyword(new),
            _ => return None,
        };
        let at = entry.at + usize::from(self.text[entry.at..].starts_with(['"', '\'']));
        self.text[at..].starts_with(&entry.spelled).then_some(())?;
        let text = spliced(&self.text, vec![Splice::new(at..at + entry.spelled.len(), spelled)])?;
        let after = self.reading(&text);
        let keeps_the_rest = self.reading(&self.text).iter().all(|one| one.0 == *old || after.contains(one));
        let is_alone = self.other_readings(&text, new) == self.other_readings(&self.text, new);
        (keeps_the_rest && is_alone).then_some(text)
    }

    /// `engine` counts the launch's engines from 0; `None` means the one that the launch is about.
    pub fn make(&mut self, edit: &Edit, dialect: Dialect, engine: Option<usize>) -> Option<()> {
        self.engine = engine;
        self.blanks.extend(edit.to.as_deref().and_then(|to| blank_in(to, &self.original)).map(str::to_owned));
        let (name, to) = match (settings::negated(&edit.setting), edit.to.as_deref()) {
            (Some(switch), Some("true")) => (switch, Some("false")),
            (_, to) => (edit.setting.as_str(), to),
        };
        let has_no_off = || settings::is_switch(name) && settings::switched_off(name, self.version).is_none();
        match (dialect.frontend, spelling::kind(name)) {
            (Frontend::Nim(generation), Kind::Engine) => self.edit_nim(name, to, generation),
            (Frontend::Cli, Kind::Engine) if to == Some("false") && has_no_off() => self.edit(name, None),
            (_, Kind::Engine) if to.is_some() => self.set_keeping_keys(name, to?),
            _ => self.edit(name, to),
        }
    }

    /// A JSON flag may be given whole or by dotted keys, and vLLM drops the whole if it gets both.
    /// So new keys join the user's, in the user's form.
    fn set_keeping_keys(&mut self, name: &str, to: &str) -> Option<()> {
        let (flag, key) = name.split_once('.').map_or((name, None), |(flag, key)| (flag, Some(key)));
        let object = settings::object(to).filter(|_| key.is_none());
        if key.is_none() && object.is_none() {
            return self.edit(name, Some(to));
        }
        let (reading, dotted) = (self.reading(&self.text), format!("{flag}."));
        let is_dotted = reading.iter().any(|(found, ..)| found.starts_with(&dotted));
        match (object, reading.iter().rfind(|(found, ..)| found == flag)) {
            (Some(object), _) if is_dotted => object.iter().try_for_each(|(key, value)| {
                let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                self.edit(&format!("{dotted}{key}"), Some(&value))
            }),
            (_, Some((.., old))) if !is_dotted => match settings::merged(old.as_deref()?, key, to) {
                Some(merged) => self.edit(flag, Some(&merged)),
                None => self.edit(name, Some(to)),
            },
            _ => self.edit(name, Some(to)),
        }
    }

    pub fn finish(self) -> Edited {
        let Self { original, mut text, mut blanks, .. } = self;
        let language = read(&text).language;
        if language == Language::Python {
            text = python::with_os_imported(&original, text);
        }
        let text = at_open_ends(&text, &original, |file| file.strip_suffix('\n').unwrap_or(file).to_owned());
        blanks.dedup();
        blanks.retain(|blank| text.contains(blank.split('\'').next().unwrap_or(blank)));
        Edited { language, before: original.to_string(), after: text, blanks }
    }

    fn focus(&self, document: &Document) -> usize {
        let chosen = self.engine.and_then(|engine| document.engines().nth(engine));
        chosen.unwrap_or_else(|| document.focus())
    }

    fn reading(&self, text: &str) -> Reading {
        let document = read(text);
        reading_of(&document, self.focus(&document))
    }

    /// The same for each of the other engines, where an edit of `name` has to leave them alone.
    fn other_readings(&self, text: &str, name: &str) -> Vec<Reading> {
        let document = read(text);
        // A job has one allocation, and a Python process one environment.
        let is_own = match spelling::kind(name) {
            Kind::Engine => true,
            Kind::Variable => document.language != Language::Python,
            _ => false,
        };
        let focus = self.focus(&document);
        let others = document.engines().filter(|&engine| is_own && self.keeps_other_engines && engine != focus);
        others.map(|engine| reading_of(&document, engine)).collect()
    }

    fn edit(&mut self, name: &str, to: Option<&str>) -> Option<()> {
        // A value that was copied from a setting may be a stand-in for a secret or unknown one.
        let stands_in = |to: &str| to.contains(safe::MASK) || to.contains(settings::UNSEEN);
        if to.is_some_and(|to| to.contains(char::is_control) || stands_in(to)) {
            return None;
        }
        // A flag to be removed may be named as it was written: `--no-enable-lora`.
        let reading = self.reading(&self.text);
        let as_written =
            reading.iter().find(|(_, spelled, _)| to.is_none() && spelled == name && name.starts_with('-'));
        let name = as_written.map_or(name, |(canonical, ..)| canonical);
        self.edit_once(name, to)?;
        // Removing the last of a repeated flag would only uncover the one before.
        while to.is_none() && self.reading(&self.text).iter().any(|(found, ..)| found == name) {
            self.edit_once(name, None)?;
        }
        Some(())
    }

    fn edit_once(&mut self, name: &str, to: Option<&str>) -> Option<()> {
        let others = self.other_readings(&self.text, name);
        let mut ways = self.ways(name, to).into_iter();
        let usual = self.attempt(name, to, ways.next()?)?;
        let rest = ways.filter_map(|splices| self.attempt(name, to, splices));
        let is_alone = |text: &String| others.is_empty() || self.other_readings(text, name) == others;
        self.text = std::iter::once(usual).chain(rest).find(is_alone)?;
        Some(())
    }

    /// The text with the splices, if they make this edit and no other.
    fn attempt(&self, name: &str, to: Option<&str>, mut splices: Vec<Splice>) -> Option<String> {
        if let Some((usual, off)) = spelling::switch_flag(name, "false").zip(settings::switched_off(name, self.version))
        {
            splices.iter_mut().for_each(|splice| splice.text = splice.text.replace(&usual, &off));
        }
        let text = spliced(&self.text, splices)?;
        let (before, after) = (self.reading(&self.text), self.reading(&text));
        let count = |reading: &[(String, String, _)]| reading.iter().filter(|(found, ..)| found == name).count();
        // One word can be two settings: a NIM variable and the flag that it stands for.
        let spellings: Vec<_> =
            before.iter().filter(|(found, ..)| found == name).map(|(_, spelled, _)| spelled).collect();
        let keeps_the_rest = before.iter().all(|old| {
            let is_edited = old.0 == name || old.1 == name || spellings.contains(&&old.1);
            let holds_flags =
                spelling::kind(&old.0) == Kind::Variable && old.2.as_ref().is_some_and(|value| value.starts_with("--"));
            let carries_flags = holds_flags || old.0 == nim::PASSTHROUGH || name == nim::PASSTHROUGH;
            is_edited || carries_flags || after.contains(old)
        });
        let took_effect = match to {
            None => count(&after) < count(&before),
            Some(_) if name == nim::COMMAND => true,
            Some(_) if spelling::kind(name) == Kind::Platform => count(&after) > 0,
            Some(to) => {
                let value = after.iter().rfind(|(found, ..)| found == name);
                // A variable's value, or a mapping in YAML, cannot be read back.
                value.is_some_and(|(.., value)| value.as_deref().is_none_or(|value| means(name, value, to)))
            }
        };
        (keeps_the_rest && took_effect).then_some(text)
    }

    /// Each way to make an edit, the usual one first: where the setting stands, then where a new one goes.
    fn ways(&self, name: &str, to: Option<&str>) -> Vec<Vec<Splice>> {
        let document = read(&self.text);
        let focus = self.focus(&document);
        let entries = document.in_force(focus);
        let mut named = entries.iter().rev().filter(|entry| entry.name == name);
        let Some(to) = to else {
            return named
                .next()
                .and_then(|entry| entry.remove.clone())
                .map(|remove| vec![remove])
                .into_iter()
                .collect();
        };
        let mut ways: Vec<_> = named.find_map(|entry: &&Entry| entry.set.as_ref()?(to)).into_iter().collect();
        for group in document.ancestry(focus) {
            let slots = document.slots.iter().rev().filter(|(owner, _)| *owner == group);
            ways.extend(slots.filter_map(|(_, add)| add(name, to)));
            if document.groups[group].is_isolated && spelling::kind(name) == Kind::Variable {
                return ways;
            }
        }
        let own = document.ancestry(focus).filter_map(|group| document.groups[group].first_word.as_ref());
        let prefix =
            |word: &Word| Splice::insert(word.span.start, word.syntax.write_after(&format!("{name}="), to) + " ");
        ways.extend(
            own.filter(|_| spelling::kind(name) == Kind::Variable && !ways.is_empty())
                .map(|word| vec![prefix(word)])
                .collect::<Vec<_>>(),
        );
        ways
    }

    fn edit_nim(&mut self, name: &str, to: Option<&str>, generation: NimGeneration) -> Option<()> {
        let reading = self.reading(&self.text);
        let spelled = reading.iter().rfind(|(found, ..)| found == name).map(|(_, spelled, _)| spelled);
        let in_use = table().nim.variable.iter().find(|variable| Some(&variable.name) == spelled);
        let route = match in_use.filter(|variable| variable.is_read_by(generation)) {
            Some(variable) => Route::Variable(variable),
            None if in_use.is_none() && spelled.is_some() => return self.edit(name, to),
            None => nim::route(name, generation),
        };
        match route {
            Route::Variable(variable) => self.edit(&variable.name, to.map(|to| variable.write(to)).as_deref()),
            Route::None => None,
            _ if self.edit(name, to).is_some() => Some(()),
            Route::Passthrough => {
                let old = reading.iter().rfind(|(found, ..)| found == nim::PASSTHROUGH);
                let old = old.map_or(Some(""), |(.., value)| value.as_deref())?;
                let arguments = format!("{old} {}", nim::as_arguments(name, to?));
                self.edit(nim::PASSTHROUGH, Some(arguments.trim()))
            }
            Route::Command => {
                self.edit(nim::COMMAND, Some(&table().nim.command))?;
                self.edit(name, to)?;
                // The new command bypasses the script that reads NIM's variables.
                for (flag, spelled, value) in &reading {
                    if flag != name && flag.starts_with("--") && spelled.starts_with("NIM_") {
                        self.edit(flag, Some(value.as_deref()?))?;
                    }
                }
                Some(())
            }
        }
    }
}

/// Changes each file of `text` whose last line has no newline in `original`.
fn at_open_ends(text: &str, original: &str, change: impl Fn(&str) -> String) -> String {
    let changed = |((name, span), (_, old)): ((_, Span), (_, Span))| {
        (name, if original[old].ends_with('\n') { text[span].to_owned() } else { change(&text[span]) })
    };
    let files: Vec<(&str, String)> = attached::files(text).zip(attached::files(original)).map(changed).collect();
    attached::attach(&files[0].1, files[1..].iter().map(|(name, text)| (*name, text.as_str())))
}

fn reading_of(document: &Document, group: usize) -> Reading {
    let entries = document.in_force(group);
    entries.iter().map(|entry| (entry.name.clone(), entry.spelled.clone(), entry.value.clone())).collect()
}

/// A rule writes `<the node's IP>` for a value that the log could not give. A `<think>` of the user's is no blank.
fn blank_in<'t>(value: &'t str, launch: &str) -> Option<&'t str> {
    let start = value.find('<')?;
    let blank = &value[start..=start + value[start..].find('>')?];
    (blank[1..].starts_with(char::is_alphanumeric) && !launch.contains(blank)).then_some(blank)
}

/// Whether the value that was read back is the one that was written.
fn means(name: &str, read: &str, written: &str) -> bool {
    let json = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    read.eq_ignore_ascii_case(written)
        || read == python::engine_literal(name, written)
        || json(read).is_some_and(|read| json(written) == Some(read))
        || written.contains(['$', '~'])
        || written.starts_with('[')
}
