//! vLLM's own argument list.

use super::dialect::Frontend;
use super::document::Document;
use super::flags::{self, Argument, Arity, Flag};
use super::spelling::{self, Kind};
use super::word::{Syntax, Word};
use super::{FlawKind, nim, shell};
use crate::settings;

/// The setting that a flag names, and whether the flag is its `--no-` form.
fn setting_of(flag: &str) -> (String, bool) {
    match settings::negated(flag) {
        Some(switch) => (switch.to_owned(), true),
        None => (settings::canonical(flag), false),
    }
}

pub fn arity(flag: &str) -> Arity {
    let (name, _) = setting_of(flag);
    if settings::is_switch(&name) {
        Arity::Switch
    } else if spelling::takes_several(&name) {
        Arity::Many
    } else {
        Arity::One
    }
}

/// A setting as new words of an argument list.
pub fn written(syntax: &Syntax, name: &str, value: &str, with_equals: bool) -> String {
    if let Some(switch) = spelling::switch_flag(name, value) {
        return syntax.write(&switch);
    }
    if spelling::takes_several(name) && value.contains(' ') && !value.contains('{') {
        let words: Vec<_> = [name].into_iter().chain(value.split(' ')).map(|word| syntax.write(word)).collect();
        return words.join(&syntax.within);
    }
    flags::written(syntax, name, Some(value), with_equals)
}

pub fn record(document: &mut Document, flag: &Flag) {
    let (name, is_negated) = setting_of(&flag.name);
    let entry = flag.record(document, &name).as_argument();
    entry.value = match flag.value_word() {
        None if is_negated => Some("false".to_owned()),
        None if settings::is_switch(&name) || !settings::is_vllm_setting(&name) => Some("true".to_owned()),
        None => Some(String::new()),
        Some(_) => flag.value().map(|value| flags::truth(&value).map_or(value, str::to_owned)),
    };
    let flag = flag.clone();
    entry.set_by(move |to| {
        let is_reshaped = spelling::switch_flag(&name, to).is_some() || spelling::takes_several(&name);
        let afresh = || flag.rewrite(written(&flag.words[0].syntax, &name, to, flag.attached.is_some()));
        Some(vec![if is_reshaped { afresh() } else { flag.set(to) }])
    });
}

/// Reads the arguments of `vllm serve`. `before` is the word that they follow, if there is one.
pub fn read(document: &mut Document, arguments: &[Word], before: Option<&Word>) {
    start(document, arguments, before, true);
}

/// Reads the arguments of `python -m vllm.entrypoints…`, which takes its model as a flag.
pub fn read_module(document: &mut Document, arguments: &[Word], module: &Word) {
    start(document, arguments, Some(module), false);
}

/// Reads arguments that a chart puts after the model and after flags of its own.
pub fn read_options(document: &mut Document, arguments: &[Word]) {
    start(document, arguments, None, false);
}

fn start(document: &mut Document, arguments: &[Word], before: Option<&Word>, takes_model: bool) {
    if !document.is_in_nim() {
        let group = document.group();
        group.is_engine = true;
        group.frontend = Some(Frontend::Cli);
    }
    read_arguments(document, arguments, before, takes_model);
}

pub fn read_arguments(document: &mut Document, arguments: &[Word], before: Option<&Word>, takes_model: bool) {
    if !document.admits(arguments.len()) {
        return;
    }
    let (mut rest, mut flags, mut wants_model) = (arguments, Vec::new(), takes_model);
    while let Some(argument) = flags::next(&mut rest, arity) {
        match argument {
            Argument::Flag(flag) => {
                record(document, &flag);
                document.group().is_partial |= flag.name == "--config";
                flags.push(flag);
            }
            Argument::Positional(word) if wants_model && !word.text().contains("$@") => {
                wants_model = false;
                let model = document.entry("--model", "model", word.value_from(0), word.span.start);
                model.set_by(move |to| Some(vec![word.set_from(0, to)]));
            }
            // A flag that vdiag does not know may take several words.
            Argument::Positional(_)
                if flags.last().is_some_and(|last: &Flag| !settings::is_vllm_setting(&last.name)) => {}
            Argument::Positional(word) if !word.known || ["...", "…"].contains(&word.text()) => {
                document.group().is_partial = true
            }
            Argument::Positional(word) => document.flaw(FlawKind::StrayWord, word.span.start, word.text()),
        }
    }
    for word in arguments.iter().filter(|word| !word.known) {
        if let Some(placeholder) = shell::placeholder_in(word.text()) {
            document.flaw(FlawKind::Placeholder, word.span.start, placeholder);
        }
    }
    for flag in flags.iter().filter(|flag| flag.name.contains(' ')) {
        document.flaw(FlawKind::JoinedWords, flag.at(), flag.words[0].text());
    }
    let Some(last) = arguments.last().or(before).cloned() else {
        return;
    };
    let with_equals = flags::prefers_equals(&flags);
    document.slot(move |name, value| {
        // torchrun's flags for several nodes are vLLM's too.
        let is_engines = spelling::kind(name) == Kind::Engine || settings::is_vllm_setting(name);
        (is_engines && flags::is_flag(name))
            .then(|| vec![last.append(&written(&last.syntax, name, value, with_equals))])
    });
}

/// The command for a container that has none yet and is to take one setting.
pub fn first_arguments(name: &str, value: &str, image: &str) -> Option<Vec<String>> {
    if name == nim::COMMAND {
        return Some(value.split(' ').map(str::to_owned).collect());
    }
    let takes_flags = image.contains("vllm") && nim::generation(image).is_none();
    (takes_flags && spelling::kind(name) == Kind::Engine).then(|| words_of(name, value))
}

pub fn words_of(name: &str, value: &str) -> Vec<String> {
    spelling::switch_flag(name, value).map_or_else(|| vec![name.to_owned(), value.to_owned()], |switch| vec![switch])
}
