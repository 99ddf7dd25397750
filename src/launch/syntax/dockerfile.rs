//! A Dockerfile: the variables and the command of its last stage.

use super::instructions::{Instruction, instructions};
use super::{shell, yaml};
use crate::launch::dialect::{Platform, SettingKind, image};
use crate::launch::document::Document;
use crate::launch::model::{FlawKind, Language};
use crate::launch::programs::{container, server};
use crate::launch::text::{MappedText, ShellValue, Splice, Variables, Word, assigned};
use crate::report::quoting::shell_word;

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
        arguments.extend(assigned(&shell::split_with(text, &instruction.value, &arguments)));
    }
    let (base, stage) = last_stage(text, &all, &arguments)?;
    document.in_group(first.lines.start, |document| {
        // `docker run` or a manifest grants the GPUs and the memory, so no platform's checks apply.
        container::enter(document, Platform::Host, Some(base.text()));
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

fn read_stage(document: &mut Document, base: &Word, stage: &[&Instruction], mut variables: Variables) {
    let text = document.text;
    for instruction in stage {
        if instruction.is("ARG") {
            variables.extend(assigned(&shell::split_with(text, &instruction.value, &variables)));
        } else if instruction.is("ENV") {
            environment(document, instruction, &mut variables);
        } else if instruction.is("RUN") && instruction.value.text.contains("==") {
            document.record_version_pin(&shell::split_with(text, &instruction.value, &variables));
        }
    }
    let last = |name| stage.iter().copied().rfind(|instruction| instruction.is(name));
    let entrypoint = last("ENTRYPOINT");
    // `ENTRYPOINT` resets a `CMD` that its stage inherited.
    let own_stage = entrypoint.and_then(|entrypoint| {
        stage.iter().rfind(|instruction| instruction.is("FROM") && instruction.lines.start < entrypoint.lines.start)
    });
    let command = last("CMD").filter(|command| own_stage.is_none_or(|from| from.lines.start < command.lines.start));
    let first_line = entrypoint.into_iter().chain(command).map(|instruction| instruction.lines.start).min();
    let end = stage.last().map_or(text.len(), |instruction| instruction.lines.end);
    let newline = if text[..first_line.unwrap_or(end)].ends_with('\n') { "" } else { "\n" };
    document.slot_for(SettingKind::Variable, move |name, value| {
        Some(Splice::insert(first_line.unwrap_or(end), format!("{newline}ENV {name}={}\n", shell_word(value))))
    });
    read_command(document, base, entrypoint, command);
}

/// Reads `ENTRYPOINT` and `CMD`, each of which may be in exec form (a JSON list) or shell form.
fn read_command(document: &mut Document, base: &Word, entrypoint: Option<&Instruction>, command: Option<&Instruction>) {
    let text = document.text;
    let exec_form = |instruction: &Instruction| yaml::json_words(text, &instruction.value);
    let script = |document: &mut Document, script: &MappedText| {
        let variables = document.group().variables.clone();
        shell::read(document, script, &variables);
    };
    let (program, arguments) = (entrypoint.and_then(exec_form), command.and_then(exec_form));
    if let (Some(entrypoint), None) = (entrypoint, &program) {
        return script(document, &entrypoint.value);
    }
    // With no `CMD`, the arguments come from `docker run`.
    document.group().is_partial = command.is_none();
    if let (Some(command), None) = (command, &arguments) {
        if program.is_none() && image::has_entrypoint(base.text()) {
            in_shell_form(document, command);
        }
        return script(document, &command.value);
    }
    let arguments = arguments.unwrap_or_default();
    if program.is_none() {
        container::find_repeated_entrypoint(document, &arguments);
    }
    container::run(document, &program.unwrap_or_default(), &arguments, None);
}

/// Reads a shell-form `CMD` under vLLM's entrypoint, which would get `/bin/sh -c …` as its arguments.
fn in_shell_form(document: &mut Document, command: &Instruction) {
    let words = shell::split(document.text, &command.value);
    document.flaw(FlawKind::RepeatedEntrypoint, command.lines.start, "/bin/sh -c");
    if shell::starts_command(&command.value.text) {
        document.repairs.push(Splice::insert(command.lines.start, "ENTRYPOINT []\n"));
    } else {
        server::read(document, &words, None);
    }
}

fn environment(document: &mut Document, instruction: &Instruction, variables: &mut Variables) {
    let words = shell::split_with(document.text, &instruction.value, variables);
    // The older form, `ENV NAME value`, whose value is the rest of the line.
    if let [name, value, more @ ..] = words.as_slice()
        && !name.text().contains('=')
    {
        let mut inner = MappedText::clone(&value.inner);
        for word in more {
            inner.push_decoded(&format!(" {}", word.text()), word.span.clone());
        }
        let span = value.span.start..more.last().unwrap_or(value).span.end;
        let value = Word { inner: inner.into(), span, ..value.clone() };
        variables.insert(name.text().to_owned(), ShellValue::of(&value, 0));
        document.variable(name.text(), &value, 0, Some(Splice::delete(instruction.lines.clone())));
    } else {
        variables.extend(assigned(&words));
        document.assignments(&words, Some(&instruction.lines));
    }
}
