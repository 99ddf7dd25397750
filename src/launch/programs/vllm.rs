//! vLLM's own argument list.

use super::flags::{self, Arity, Flag};
use crate::deploy::settings;
use crate::launch::dialect::{Frontend, SettingKind, spelling};
use crate::launch::document::Document;
use crate::launch::model::FlawKind;
use crate::launch::syntax::shell::lex;
use crate::launch::text::{Word, WordStyle, boolean};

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
pub fn written(style: &WordStyle, name: &str, value: &str, with_equals: bool) -> String {
    if let Some(switch) = spelling::switch_flag(name, value) {
        return style.write(&switch);
    }
    if spelling::takes_several(name) && value.contains(' ') && !value.contains('{') {
        let words: Vec<_> = [name].into_iter().chain(value.split(' ')).map(|word| style.write(word)).collect();
        return words.join(&style.within);
    }
    flags::written(style, name, value, with_equals)
}

pub fn record(document: &mut Document, flag: &Flag) {
    let (name, is_negated) = setting_of(&flag.name);
    let entry = flag.record(document, &name).as_argument();
    entry.value = match flag.value_word() {
        None if is_negated => Some("false".to_owned()),
        None if settings::is_switch(&name) || !settings::is_vllm_setting(&name) => Some("true".to_owned()),
        None => Some(String::new()),
        Some(_) => flag.value().map(|value| boolean(&value).map_or(value, str::to_owned)),
    };
    let flag = flag.clone();
    entry.set_by(move |to| {
        let is_reshaped = spelling::switch_flag(&name, to).is_some() || spelling::takes_several(&name);
        let rewritten = || flag.rewrite(written(&flag.words[0].style, &name, to, flag.attached.is_some()));
        Some(if is_reshaped { rewritten() } else { flag.set(to) })
    });
}

/// Reads the arguments of `vllm serve`. `before` is the word that they follow, if there is one.
pub fn read(document: &mut Document, arguments: &[Word], before: Option<&Word>) {
    read_arguments(document, arguments, before, true);
}

/// Reads arguments with no positional model: those of `python -m vllm.entrypoints…`, or a chart's extra ones.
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
    let (mut rest, mut flags, mut wants_model) = (arguments, Vec::new(), takes_model);
    while let Some(word) = rest.first() {
        if let Some(flag) = flags::next(&mut rest, arity) {
            record(document, &flag);
            document.group().is_partial |= flag.name == "--config";
            flags.push(flag);
            continue;
        }
        rest = &rest[1..];
        if wants_model && !word.text().contains("$@") {
            wants_model = false;
            let (model, word) = (document.entry("--model", "model", word.value_from(0), word.span.start), word.clone());
            model.set_by(move |to| Some(word.set_from(0, to)));
        } else if flags.last().is_some_and(|last| !settings::is_vllm_setting(&last.name)) {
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
        // torchrun's flags for several nodes are vLLM's too.
        let is_for_vllm = spelling::kind(name) == SettingKind::Engine || settings::is_vllm_setting(name);
        (is_for_vllm && flags::is_flag(name))
            .then(|| vec![last.append(&written(&last.style, name, value, with_equals))])
    });
}

pub fn words_of(name: &str, value: &str) -> Vec<String> {
    spelling::switch_flag(name, value).map_or_else(|| vec![name.to_owned(), value.to_owned()], |switch| vec![switch])
}

pub fn is_server_module(module: &str) -> bool {
    let is_vllm = module.contains("vllm.entrypoints.") || module.contains("vllm_nvext.entrypoints.");
    is_vllm && module.ends_with("_server")
}
