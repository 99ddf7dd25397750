//! `docker run`: Docker's flags before the image, the program's after it.

use super::flags::{Arity, Flag};
use super::{command, container, flags};
use crate::deploy::settings;
use crate::launch::dialect::{Platform, SettingKind, spelling, table, units};
use crate::launch::document::Document;
use crate::launch::model::FlawKind;
use crate::launch::text::{ShellValue, Splice, Variables, Word, assignment, remove_words};

pub fn arity(flag: &str) -> Arity {
    let short = flag.strip_prefix('-').filter(|letters| !letters.starts_with('-'));
    // `-it` is two switches, and `-p80:80` already has its value.
    let is_complete = short.is_some_and(|letters| {
        letters.chars().all(|c| "ditPq".contains(c)) || (letters.len() > 1 && !letters.starts_with(['d', 'i', 't']))
    });
    if is_complete || table().programs.docker_switches.contains(flag) { Arity::Switch } else { Arity::One }
}

/// Where the image is, or will be, among the words of a `docker run`. `None` for any other command.
pub fn image_index(words: &[&str]) -> Option<usize> {
    let is_run = |pair: &[&str]| ["docker", "podman", "nerdctl"].contains(&pair[0]) && pair[1] == "run";
    let mut next = words.windows(2).position(is_run)? + 2;
    while let Some(flag) = words.get(next).filter(|word| flags::is_flag(word)) {
        next += if flag.contains('=') || arity(flag) == Arity::Switch { 1 } else { 2 };
    }
    Some(next)
}

pub fn read(document: &mut Document, arguments: &[Word], variables: &Variables) {
    let is_verb = |word: &Word| ["run", "create", "exec"].contains(&word.text());
    let is_about_containers =
        |word: &Word| ["container", "compose"].contains(&word.text()) || flags::is_flag(word.text());
    let verb = arguments.iter().take(2).position(is_verb);
    let Some(verb) = verb.filter(|&verb| arguments[..verb].iter().all(is_about_containers)) else {
        return;
    };
    let (verb, mut rest) = (&arguments[verb], &arguments[verb + 1..]);
    let (mut options, mut is_partial) = (flags::leading(&mut rest, arity), false);
    // An unknown `$OPTIONS` before more of Docker's flags is not the image.
    while let [unknown, next, ..] = rest
        && !unknown.known
        && (next.text().split('=').next().is_some_and(|flag| table().docker.contains_key(flag))
            || ["-e", "-v", "-p"].contains(&next.text())
            || ["vllm", "sglang"].iter().any(|engine| next.text().contains(engine)))
    {
        (rest, is_partial) = (&rest[1..], true);
        options.extend(flags::leading(&mut rest, arity));
    }
    let [image, arguments @ ..] = rest else {
        return;
    };
    document.in_group(verb.span.start, |document| {
        let is_exec = verb.text() == "exec";
        container::enter(document, Platform::Docker, Some(image.text()).filter(|_| !is_exec));
        document.group().is_partial = is_partial || is_exec;
        for option in &options {
            read_option(document, option, variables);
        }
        add_slot(document, &options, verb, is_exec);
        let entrypoint = options.iter().rfind(|option| option.name == "--entrypoint");
        if entrypoint.is_none() && !is_partial {
            container::find_repeated_entrypoint(document, arguments);
        }
        publish(document, &options);
        let entrypoint = entrypoint
            .and_then(Flag::value_word)
            .map(|(word, from)| Word { inner: word.tail(from).into(), ..word.clone() });
        let entrypoint = entrypoint.filter(|word| !word.text().is_empty());
        if is_exec {
            command::read(document, arguments, &Variables::new());
        } else {
            container::run(document, entrypoint.as_slice(), arguments, Some(image));
        }
    });
}

fn publish(document: &mut Document, options: &[Flag]) {
    // On the host's network, or another container's, Docker ignores `-p`.
    let is_shared = |network: String| network == "host" || network.starts_with("container:");
    if options.iter().any(|option| option.name.starts_with("--net") && option.value().is_none_or(is_shared)) {
        return;
    }
    let ports = options.iter().filter_map(|option| match option.name.as_str() {
        "-p" | "--publish" => Some((option.value_word().map(|(word, from)| &word.text()[from..]), option.at())),
        name => Some((Some(name.strip_prefix("-p")?), option.at())),
    });
    container::publish(document, ports);
}

fn read_option(document: &mut Document, option: &Flag, variables: &Variables) {
    let value = option.value().unwrap_or_default();
    if let Some(name) = table().docker.get(&option.name) {
        let flag = option.clone();
        let entry = option.record(document, name);
        entry.value = entry.value.take().map(|value| value.trim_matches('"').to_owned());
        entry.set_by(move |to| {
            let is_other_limit = name == "--ulimit" && value.split('=').next() != to.split('=').next();
            (!is_other_limit).then(|| flag.set(&units::value_on(Platform::Docker, name, to)))
        });
        return;
    }
    match option.name.as_str() {
        "-e" | "--env" => variable(document, option, variables),
        "--name" if !value.is_empty() => document.group().names.push(value),
        "--device" => {
            if let Some(gpus) = units::gpus_of_device(&value) {
                document.entry("--gpus", "--device", Some(gpus), option.at());
            }
        }
        "-v" | "--volume" if value.starts_with("/dev/shm:/dev/shm") => {
            document.entry("--ipc", &option.name, Some("host".to_owned()), option.at());
        }
        "--tmpfs" | "--mount" | "-v" | "--volume" if value.contains("/dev/shm") => {
            document.entry("--shm-size", &option.name, None, option.at());
        }
        name if name.len() > "--device".len() && settings::is_vllm_setting(name) => {
            document.flaw(FlawKind::EngineFlagBeforeImage, option.at(), name);
        }
        _ => {}
    }
}

/// `-e NAME=value`, or `-e NAME`, which passes on the shell's variable.
pub fn variable(document: &mut Document, option: &Flag, variables: &Variables) {
    let Some((word, from)) = option.value_word() else {
        return;
    };
    let (text, removal) = (&word.text()[from..], remove_words(&option.words));
    if let Some((name, value)) = assignment(text) {
        return document.variable(name, word, from + value, removal);
    }
    let value = match variables.get(text) {
        Some(ShellValue::Text { text, known: true }) => Some(text.text.clone()),
        _ => None,
    };
    let (word, prefix) = (word.clone(), format!("{}=", word.text()));
    document
        .entry(text, text, value, option.at())
        .set_by(move |to| Some(Splice::new(word.span.clone(), word.style.write_after(&prefix, to))))
        .removed_by(removal);
}

fn add_slot(document: &mut Document, options: &[Flag], verb: &Word, is_exec: bool) {
    let last_word = |option: &Flag| option.words.last().cloned();
    let last = options.last().and_then(last_word).unwrap_or_else(|| verb.clone());
    let last_variable = options.iter().rfind(|option| ["-e", "--env"].contains(&option.name.as_str()));
    let last_variable = last_variable.and_then(last_word).unwrap_or_else(|| last.clone());
    let with_equals = flags::prefers_equals(options);
    document.slot(move |name, value| {
        let splice = if spelling::kind(name) == SettingKind::Variable {
            let assignment = last_variable.style.write_after(&format!("{name}="), value);
            last_variable.append(&format!("-e{}{assignment}", last_variable.style.within))
        } else if !is_exec && table().docker.values().any(|setting| setting == name) {
            let value = units::value_on(Platform::Docker, name, value);
            last.append(&flags::written(&last.style, name, &value, with_equals || name == "--ipc"))
        } else {
            return None;
        };
        Some(vec![splice])
    });
}
