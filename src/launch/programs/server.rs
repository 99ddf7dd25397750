//! An engine's own argument list. The current group says whose it is.

use super::flags::{self, Arity, Flag};
use crate::deploy::Engine;
use crate::launch::dialect::{Frontend, SettingKind, spelling};
use crate::launch::document::Document;
use crate::launch::model::FlawKind;
use crate::launch::syntax::shell::lex;
use crate::launch::text::{Word, WordStyle, boolean};

/// The setting that a flag names, and whether the flag is its `--no-` form.
fn setting_of(engine: Engine, flag: &str) -> (String, bool) {
    match (engine.settings().negated(flag), engine) {
        (Some(switch), _) => (switch.to_owned(), true),
        (None, Engine::Vllm) => (engine.settings().canonical(flag), false),
        // SGLang's own manual relies on argparse's abbreviations.
        (None, Engine::Sglang) => (engine.settings().completed(flag), false),
    }
}

pub fn arity(engine: Engine, flag: &str) -> Arity {
    let (name, _) = setting_of(engine, flag);
    if engine.settings().is_switch(&name) {
        Arity::Switch
    } else if spelling::takes_several(engine, &name) {
        Arity::Many
    } else {
        Arity::One
    }
}

/// A setting as new words of an argument list.
fn written(engine: Engine, style: &WordStyle, name: &str, value: &str, with_equals: bool) -> String {
    if let Some(switch) = spelling::switch_flag(name, value) {
        return style.write(&switch);
    }
    if spelling::takes_several(engine, name) && value.contains(' ') && !value.contains('{') {
        let words: Vec<_> = [name].into_iter().chain(value.split(' ')).map(|word| style.write(word)).collect();
        return words.join(&style.within);
    }
    flags::written(style, name, value, with_equals)
}

pub fn record(document: &mut Document, flag: &Flag) {
    let engine = document.engine();
    let (name, is_negated) = setting_of(engine, &flag.name);
    let entry = flag.record(document, &name).as_argument();
    entry.value = match flag.value_word() {
        None if is_negated => Some("false".to_owned()),
        None if engine.settings().is_switch(&name) || !engine.settings().lists(&name) => Some("true".to_owned()),
        None => Some(String::new()),
        Some(_) => flag.value().map(|value| boolean(&value).map_or(value, str::to_owned)),
    };
    let flag = flag.clone();
    entry.set_by(move |to| {
        let is_reshaped = spelling::switch_flag(&name, to).is_some() || spelling::takes_several(engine, &name);
        let rewritten = || flag.rewrite(written(engine, &flag.words[0].style, &name, to, flag.attached.is_some()));
        Some(if is_reshaped { rewritten() } else { flag.set(to) })
    });
}

/// Reads the arguments of `vllm serve` or `sglang serve`. `before` is the word that they follow, if there is one.
pub fn read(document: &mut Document, arguments: &[Word], before: Option<&Word>) {
    read_arguments(document, arguments, before, true);
}

/// Reads arguments with no positional model: those of `python -m …`, or a chart's extra ones.
pub fn read_options(document: &mut Document, arguments: &[Word], before: Option<&Word>) {
    read_arguments(document, arguments, before, false);
}

fn read_arguments(document: &mut Document, arguments: &[Word], before: Option<&Word>, takes_model: bool) {
    if !document.is_in_nim() {
        document.group().is_engine = true;
        document.group().frontend = Some(Frontend::Cli);
    }
    if !document.check_limits(arguments.len()) {
        return;
    }
    let engine = document.engine();
    let (mut rest, mut flags, mut wants_model) = (arguments, Vec::new(), takes_model);
    while let Some(word) = rest.first() {
        if let Some(flag) = flags::next(&mut rest, |flag| arity(engine, flag)) {
            record(document, &flag);
            document.group().is_partial |= flag.name == "--config";
            flags.push(flag);
            continue;
        }
        rest = &rest[1..];
        if wants_model && !word.text().contains("$@") {
            wants_model = false;
            let name = engine.settings().own_name("--model");
            let (model, word) = (document.entry(&name, "model", word.value_from(0), word.span.start), word.clone());
            model.set_by(move |to| Some(word.set_from(0, to)));
        } else if flags.last().is_some_and(|last| !engine.settings().lists(&setting_of(engine, &last.name).0)) {
            // A flag that vdiag does not know may take several words.
        } else if !word.known || ["...", "…"].contains(&word.text()) {
            document.group().is_partial = true;
        } else {
            document.flaw(FlawKind::StrayWord, word.span.start, word.text());
        }
    }
    for word in arguments.iter().filter(|word| !word.known) {
        if let Some(placeholder) = lex::placeholder_in(word.text()) {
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
        // torchrun's flags for several nodes are the engine's too.
        let is_own = spelling::kind(name) == SettingKind::Engine || engine.settings().lists(name);
        (is_own && flags::is_flag(name))
            .then(|| vec![last.append(&written(engine, &last.style, name, value, with_equals))])
    });
}

pub fn words_of(name: &str, value: &str) -> Vec<String> {
    spelling::switch_flag(name, value).map_or_else(|| vec![name.to_owned(), value.to_owned()], |switch| vec![switch])
}

pub fn is_server_module(module: &str) -> bool {
    let is_vllm = module.contains("vllm.entrypoints.") || module.contains("vllm_nvext.entrypoints.");
    is_vllm && module.ends_with("_server")
}
