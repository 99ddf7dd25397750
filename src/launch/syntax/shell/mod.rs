//! Reads a shell script from top to bottom. A variable that is set differently in two branches becomes unknown.

mod expand;
pub mod lex;
mod paste;

use std::collections::HashMap;
use std::rc::Rc;

use regex::regex;

pub use expand::{split, split_with};

use self::expand::Expander;
use self::lex::RawWord;
use crate::launch::dialect::{SettingKind, spelling};
use crate::launch::document::Document;
use crate::launch::model::FlawKind;
use crate::launch::programs::{command, slurm};
use crate::launch::text::{
    MappedText, ShellValue, Span, Splice, Variables, Word, assignment, indentation, line_end, whole_lines,
};

const KEYWORDS: [&str; 9] = ["if", "then", "elif", "else", "do", "while", "until", "{", "!"];
/// A longer line was not wrapped by hand, so it has lost no backslash.
const MAX_WRAPPED_LINE: usize = 400;

/// Reads a script into the current group.
pub fn read(document: &mut Document, script: &MappedText, variables: &Variables) {
    slurm::read_directives(document, script);
    let statements = paste::rejoined(&script.text, lex::statements(&script.text));
    let mut shell = Shell {
        script,
        variables: variables.clone(),
        unexported: HashMap::new(),
        exports_all: false,
        open_branches: 0,
        is_one_command: statements.len() == 1,
        last_export: None,
        has_slot: document.is_in_container(),
    };
    for statement in &statements {
        if !document.check_limits(statement.words.len().max(shell.variables.len())) {
            return;
        }
        let is_keyword = |word: &&RawWord| KEYWORDS.contains(&&script.text[word.range.clone()]);
        match statement.words.first().map(|word| &script.text[word.range.clone()]) {
            Some("if" | "case") => shell.open_branches += 1,
            Some("fi" | "esac") => shell.open_branches = shell.open_branches.saturating_sub(1),
            _ => {}
        }
        let keywords = statement.words.iter().take_while(is_keyword).count();
        // Only known commands are checked for damage: other lines may be prose, with apostrophes.
        if shell.statement(document, &statement.words[keywords..]) {
            paste::inspect(document, script, &statement.words);
        }
    }
    let mut unexported: Vec<_> = shell.unexported.into_iter().collect();
    unexported.sort_by_key(|(_, word)| word.span.start);
    for (name, word) in unexported {
        if spelling::is_stack_variable(&name) && document.text.matches(&name).count() == 1 {
            document.flaw(FlawKind::NotExported, word.span.start, &name);
        }
    }
}

/// Whether a line starts with a known program, after any `NAME=value`.
pub fn starts_command(line: &str) -> bool {
    // Only assignments can push the program's name far from the start of the line.
    let sets_variable = line.split_whitespace().next().is_some_and(|first| first.contains('='));
    let line = &line[..line.floor_char_boundary(if sets_variable { 1024 } else { 256 })];
    let words = split(line, &MappedText::of(line, 0..line.len()));
    let is_named = |word: &Word| line[..word.span.start].trim().is_empty() || assignment(words[0].text()).is_some();
    let program = words.iter().find(|word| assignment(word.text()).is_none());
    program.map_or(!words.is_empty(), |program| command::is_program(program) && is_named(program))
}

/// The body of each here-document.
pub fn here_documents(script: &str) -> Vec<Span> {
    let opening_at = |at| regex!(r#"[^<]<<-? *['"]?([A-Za-z_]+)['"]?[^\n]*\n"#).captures_at(script, at);
    let (mut bodies, mut at) = (Vec::new(), script.find("<<").map(|_| 0));
    while let Some(opening) = at.and_then(opening_at) {
        let start = opening.get_match().end();
        let lines = script[start..].split_inclusive('\n').take_while(|line| line.trim() != &opening[1]);
        let end = start + lines.map(str::len).sum::<usize>();
        bodies.push(start..end);
        at = Some(end);
    }
    bodies
}

fn has_closed_quotes(text: &str) -> bool {
    ['"', '\''].iter().all(|quote| text.matches(*quote).count() % 2 == 0)
}

/// Where the first command of a text ends, even if it has lost its backslashes.
pub fn first_command_length(text: &str) -> Option<usize> {
    let first_line = text.lines().next()?.trim_end();
    if first_line.len() > MAX_WRAPPED_LINE
        && !first_line.contains(['\\', ';', '|', '&'])
        && has_closed_quotes(first_line)
    {
        return Some(first_line.len());
    }
    // The rest of the text is usually a log, so lex growing prefixes until the command is seen to end.
    let (mut wanted, mut more) = (512, 256);
    loop {
        let end = text.ceil_char_boundary(wanted.min(text.len()));
        let opening = &text[..text[end..].find('\n').map_or(text.len(), |rest| end + rest)];
        let statements = paste::rejoined(opening, lex::statements(opening));
        let length = statements.first().and_then(|first| first.words.last()).map(|word| word.range.end);
        let is_closed = length.is_some_and(|length| has_closed_quotes(&opening[..length]));
        if opening.len() == text.len() || (statements.len() > 2 && is_closed) {
            return length;
        }
        (wanted, more) = (opening.len() + more, 4 * more);
    }
}

struct Shell<'s> {
    script: &'s MappedText,
    variables: Variables,
    unexported: HashMap<String, Word>,
    exports_all: bool,
    /// How many `if` and `case` statements are open.
    open_branches: usize,
    is_one_command: bool,
    /// The last word of the last `export` that stands alone on an unindented line.
    last_export: Option<Word>,
    has_slot: bool,
}

impl Shell<'_> {
    fn expander<'e>(&'e self, launch: &'e str) -> Expander<'e> {
        Expander { launch, script: self.script, variables: &self.variables }
    }

    /// Returns whether the statement is part of the launch.
    fn statement(&mut self, document: &mut Document, mut raw: &[RawWord]) -> bool {
        let launch = document.text;
        let text = |word: &RawWord| &self.script.text[word.range.clone()];
        if let [prompt, next, ..] = raw
            && text(prompt) == "$"
        {
            let prompt = self.script.span(prompt.range.start..next.range.start);
            document.repairs.push(Splice::delete(prompt));
            raw = &raw[1..];
        }
        let words = self.expander(launch).unsplit(raw);
        let assignments = raw.iter().take_while(|word| assignment(text(word)).is_some()).count();
        let has_flag = |letter| words.iter().any(|word| word.text().starts_with('-') && word.text().contains(letter));
        match words.get(assignments).map(Word::text) {
            None => self.assign(document, raw, &words, 0, false),
            Some("export") => self.assign(document, raw, &words, assignments + 1, true),
            Some("declare" | "local" | "readonly") => {
                self.assign(document, raw, &words, assignments + 1, has_flag('x'));
            }
            Some("set") => self.exports_all |= has_flag('a'),
            Some("unset") => {
                for word in &words[assignments + 1..] {
                    self.variables.remove(word.text());
                    document.entries.retain(|entry| entry.group != 0 || entry.name != word.text());
                }
            }
            Some(_) => {
                let first = words[0].clone();
                let command = self.expander(launch).split_variables(raw, words);
                let own = document.groups.len();
                if !command::read(document, &command, &self.variables) {
                    return false;
                }
                if let Some(group) = document.groups.get_mut(own) {
                    group.first_word = Some(first.clone());
                }
                self.add_variable_slot(document, &first);
            }
        }
        true
    }

    fn assign(&mut self, document: &mut Document, raw: &[RawWord], words: &[Word], from: usize, exports: bool) {
        let launch = document.text;
        let (Some(first), Some(last)) = (words.first(), words.last()) else {
            return;
        };
        let statement = first.span.start..last.span.end;
        let rest = launch[statement.end..line_end(launch, statement.end)].trim_start();
        let indent = indentation(launch, statement.start).filter(|_| rest.is_empty() || rest.starts_with('#'));
        for (raw, word) in raw.iter().zip(words).skip(from) {
            let removal = if words.len() > from + 1 {
                word.removal()
            } else if indent.is_some() {
                Some(Splice::delete(whole_lines(launch, &statement)))
            } else {
                Some(Splice::new(statement.clone(), "true"))
            };
            let Some((name, value)) = assignment(word.text()) else {
                if let Some(assigned) = self.unexported.remove(word.text()).filter(|_| exports) {
                    document.variable(word.text(), &assigned, word.text().len() + 1, removal);
                }
                continue;
            };
            let appends = value > name.len() + 1;
            self.store(launch, name, word, value, raw.array.as_deref(), appends);
            let was_exported = document.own_entries().any(|entry| entry.name == name);
            if raw.array.is_some() || appends {
                continue;
            }
            if exports || self.exports_all || was_exported {
                document.variable(name, word, value, removal);
            } else {
                document.record_secret(name, word, value);
                self.unexported.insert(name.to_owned(), word.clone());
            }
        }
        if exports && indent == Some("") {
            self.last_export = Some(last.clone());
        }
    }

    fn store(&mut self, launch: &str, name: &str, word: &Word, from: usize, array: Option<&[RawWord]>, appends: bool) {
        let items = array.map(|items| self.expander(launch).words(items));
        let old = self.variables.remove(name);
        let extends = appends || launch[word.span.clone()].replace('{', "").contains(&format!("${name}"));
        if self.open_branches > 0 && old.is_some() && !extends {
            // Which value it has depends on the branch that is taken.
            let mut text = MappedText::empty(word.span.start, Vec::new());
            text.push_decoded(&format!("${name}"), word.span.clone());
            self.variables.insert(name.to_owned(), ShellValue::Text { text: Rc::new(text), known: false });
            return;
        }
        let value = match (old.filter(|_| appends), items) {
            (Some(ShellValue::Array(old)), Some(new)) => ShellValue::Array([old, new].concat()),
            (_, Some(items)) => ShellValue::Array(items),
            (Some(ShellValue::Text { mut text, known }), None) => {
                Rc::make_mut(&mut text).push_from(&word.inner, from..word.text().len());
                ShellValue::Text { text, known: known && word.known }
            }
            (_, None) => ShellValue::of(word, from),
        };
        self.variables.insert(name.to_owned(), value);
    }

    /// Adds the slot for new variables before the first known command, since an earlier `ray start` needs them too.
    fn add_variable_slot(&mut self, document: &mut Document, first: &Word) {
        if std::mem::replace(&mut self.has_slot, true) {
            return;
        }
        let launch = document.text;
        let (first, last_export) = (first.clone(), self.last_export.clone());
        let is_one_command = self.is_one_command;
        document.slot_for(SettingKind::Variable, move |name, value| {
            let assignment = first.style.write_after(&format!("{name}="), value);
            let at = first.span.start;
            Some(match (&last_export, indentation(launch, at)) {
                (Some(export), _) => {
                    Splice::insert(line_end(launch, export.span.end), format!("\nexport {assignment}"))
                }
                (None, Some(indent)) if !is_one_command => Splice::insert(at, format!("export {assignment}\n{indent}")),
                _ => Splice::insert(at, format!("{assignment} ")),
            })
        });
    }
}
