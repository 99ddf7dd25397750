//! A Dockerfile: the variables and the command of its last stage.

use std::rc::Rc;

use super::dialect::Platform;
use super::document::Document;
use super::excerpt::{Excerpt, Splice};
use super::instructions::{Instruction, instructions};
use super::shell::{self, Value, Variables};
use super::spelling::Kind;
use super::word::{self, Word, shell_word};
use super::{FlawKind, Language, engine, image, yaml};

pub fn read(text: &str) -> Option<Document<'_>> {
    // Python has `from` too, in a file of its own or in a here-document.
    let is_import = |line: &Instruction| line.name == "from" && line.value.text.contains(" import");
    let all = || instructions(text, char::is_whitespace, &['#']).filter(|line| !is_import(line));
    let first = all().find(|instruction| !instruction.is("ARG"))?;
    // Prose can start with "From" too.
    if !["FROM", "from"].contains(&first.name) {
        return None;
    }
    let all: Vec<_> = all().collect();
    let mut document = Document::new(text, Language::Dockerfile);
    let mut arguments = Variables::new();
    for instruction in all.iter().take_while(|instruction| instruction.is("ARG")) {
        declare(text, instruction, &mut arguments);
    }
    let (base, stage) = last_stage(text, &all, &arguments)?;
    document.within(first.lines.start, |document| {
        // `docker run` or a manifest grants the GPUs and the memory, so no platform's checks apply.
        image::enter(document, Platform::Host, Some(base.text()));
        read_stage(document, &base, &stage, arguments);
    });
    Some(document)
}

impl Instruction<'_> {
    fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

/// The image that the last stage starts from, and its instructions after those of the stages that it builds on.
fn last_stage<'i, 'a>(
    text: &str,
    all: &'i [Instruction<'a>],
    arguments: &Variables,
) -> Option<(Word, Vec<&'i Instruction<'a>>)> {
    let (mut base, mut stages) = (None::<Word>, Vec::new());
    for stage in all.chunk_by(|_, next| !next.is("FROM")).rev().filter(|stage| stage[0].is("FROM")) {
        let mut words = shell::split_with(text, &stage[0].value, arguments);
        words.retain(|word| !word.text().starts_with("--"));
        if base.as_ref().is_none_or(|base| words.get(2).is_some_and(|name| name.text() == base.text())) {
            base = Some(words.first()?.clone());
            stages.push(stage);
        }
    }
    Some((base?, stages.into_iter().rev().flatten().collect()))
}

fn declare(text: &str, instruction: &Instruction, variables: &mut Variables) {
    for word in shell::split_with(text, &instruction.value, variables) {
        if let Some((name, from)) = shell::assignment(word.text()) {
            variables.insert(name.to_owned(), Value::of(&word, from));
        }
    }
}

fn read_stage(document: &mut Document, base: &Word, stage: &[&Instruction], mut variables: Variables) {
    let text = document.text;
    for instruction in stage {
        if instruction.is("ARG") {
            declare(text, instruction, &mut variables);
        } else if instruction.is("ENV") {
            environment(document, instruction, &mut variables);
        } else if instruction.is("RUN") && instruction.value.text.contains("vllm") {
            let words = shell::split_with(text, &instruction.value, &variables);
            let pin = words.iter().find_map(|word| image::pinned_version(word.text()));
            document.pinned_version = pin.or(document.pinned_version.take());
        }
    }
    let last = |name| stage.iter().copied().rfind(|instruction| instruction.is(name));
    let entrypoint = last("ENTRYPOINT");
    // An entrypoint drops the command that its stage inherits.
    let own_stage = entrypoint.and_then(|entrypoint| {
        stage.iter().rfind(|instruction| instruction.is("FROM") && instruction.lines.start < entrypoint.lines.start)
    });
    let command = last("CMD").filter(|command| own_stage.is_none_or(|from| from.lines.start < command.lines.start));
    let first_line = entrypoint.into_iter().chain(command).map(|instruction| instruction.lines.start).min();
    let end = stage.last().map_or(text.len(), |instruction| instruction.lines.end);
    let newline = if text[..first_line.unwrap_or(end)].ends_with('\n') { "" } else { "\n" };
    document.slot_for(Kind::Variable, move |name, value| {
        Some(Splice::insert(first_line.unwrap_or(end), format!("{newline}ENV {name}={}\n", shell_word(value))))
    });

    let exec_form = |instruction: &Instruction| yaml::json_words(text, &instruction.value);
    let script = |document: &mut Document, script: &Excerpt| {
        let variables = document.group().variables.clone();
        shell::read(document, script, &variables);
    };
    // With no `CMD`, the arguments are given when it is run.
    document.group().is_partial = command.is_none() && entrypoint.is_none_or(|one| exec_form(one).is_some());
    let program = match entrypoint.map(|entrypoint| (entrypoint, exec_form(entrypoint))) {
        Some((entrypoint, None)) => return script(document, &entrypoint.value),
        Some((_, words)) => words,
        None => None,
    };
    let arguments = match command.map(|command| (command, exec_form(command))) {
        Some((command, None)) => {
            if program.is_none() && image::has_entrypoint(base.text()) {
                in_shell_form(document, command);
            }
            return script(document, &command.value);
        }
        Some((_, words)) => words.unwrap_or_default(),
        None => Vec::new(),
    };
    if program.is_none() {
        image::find_repeated_entrypoint(document, &arguments);
    }
    image::run(document, &program.unwrap_or_default(), &arguments, None);
}

/// Docker puts `/bin/sh -c` before such a command, and the entrypoint takes all that as its arguments.
fn in_shell_form(document: &mut Document, command: &Instruction) {
    let words = shell::split(document.text, &command.value);
    document.flaw(FlawKind::RepeatedEntrypoint, command.lines.start, "/bin/sh -c");
    if shell::starts_command(&command.value.text) {
        document.repairs.push(Splice::insert(command.lines.start, "ENTRYPOINT []\n"));
    } else {
        engine::read(document, &words, None);
    }
}

fn environment(document: &mut Document, instruction: &Instruction, variables: &mut Variables) {
    let words = shell::split_with(document.text, &instruction.value, variables);
    let whole = || Some(Splice::delete(instruction.lines.clone()));
    let mut set = |name: &str, word: &Word, from, removal| {
        variables.insert(name.to_owned(), Value::of(word, from));
        document.variable(name, word, from, removal);
    };
    match words.as_slice() {
        // The older form, `ENV NAME value`, whose value is the rest of the line.
        [name, value, more @ ..] if !name.text().contains('=') => {
            let span = value.span.start..more.last().unwrap_or(value).span.end;
            let mut inner = Excerpt::clone(&value.inner);
            more.iter().for_each(|word| inner.push_meaning(&format!(" {}", word.text()), word.span.clone()));
            set(name.text(), &Word { inner: Rc::new(inner), span, ..value.clone() }, 0, whole());
        }
        _ => {
            for word in &words {
                let removal = if words.len() == 1 { whole() } else { word::remove(std::slice::from_ref(word)) };
                if let Some((name, from)) = shell::assignment(word.text()) {
                    set(name, word, from, removal);
                }
            }
        }
    }
}
