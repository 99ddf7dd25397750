//! Docker Compose files.

use serde_json::{Value, json};

use super::dotenv::{self, EnvLine, Interpolation};
use super::edit::typed;
use super::fields::{command_slot, field, fields};
use super::tree::YamlNode;
use crate::launch::dialect::{Platform, SettingKind, spelling, units};
use crate::launch::document::Document;
use crate::launch::programs::container;
use crate::launch::text::{Splice, Word, assignment};

const DEVICES: &[&str] = &["deploy", "resources", "reservations", "devices"];
const MEMORY_LIMIT: &[&str] = &["deploy", "resources", "limits", "memory"];

pub fn read<'a>(document: &mut Document<'a>, root: &YamlNode<'a>) {
    let values = Interpolation::new(document.text);
    for (name, service) in root.pairs_at("services") {
        document.in_group(name.span.start, |document| {
            let names = [name.text(), service.text_at(&["container_name"])];
            document.group().names.extend(names.into_iter().flatten().map(str::to_owned));
            read_service(document, service, &values);
        });
    }
    values.edit_at_definitions(document);
}

pub fn env_files<'n>(service: &'n YamlNode) -> impl Iterator<Item = &'n str> {
    let files = service.get(&["env_file"]).into_iter().flat_map(YamlNode::one_or_many);
    files.filter_map(|file| file.text().or(file.text_at(&["path"]))).map(|path| path.trim_start_matches("./"))
}

fn read_service<'a>(document: &mut Document<'a>, service: &YamlNode<'a>, values: &Interpolation) {
    let word = |node: &YamlNode| node.word().map(|word| values.word(word));
    let image = service.get(&["image"]).and_then(word);
    container::enter(document, Platform::Compose, image.as_ref().map(Word::text));
    environment(document, service, values);
    fields(document, service, &["--shm-size", "--ipc", "--user", "--runtime"]);
    field(document, service, "--env-file", &["env_file"]);
    let memory = if service.get(MEMORY_LIMIT).is_some() { MEMORY_LIMIT } else { &["mem_limit"] };
    field(document, service, "--memory", memory);
    gpus(document, service, values);
    ulimits(document, service);
    for volume in service.items_at(&["volumes"]) {
        if volume.text().is_some_and(|volume| volume.starts_with("/dev/shm:/dev/shm")) {
            document.entry("--ipc", "volumes", Some("host".to_owned()), volume.span.start);
        }
    }
    if service.get(&["network_mode"]).is_none() {
        let ports = service.items_at(&["ports"]).iter();
        let ports: Vec<_> = ports.filter_map(|port| word(port.get(&["target"]).unwrap_or(port))).collect();
        container::publish(document, ports.iter().map(|port| (Some(port.text()), port.span.start)));
    }
    let words = |key| match service.get(&[key]).and_then(YamlNode::scalar) {
        Some(command) if command.text != "null" => values.split(command),
        _ => service.words_at(&[key]).into_iter().map(|word| values.word(word)).collect(),
    };
    let (entrypoint, command) = (words("entrypoint"), words("command"));
    if entrypoint.is_empty() && command.is_empty() {
        command_slot(document, service.clone(), "command");
    }
    if ["entrypoint", "build", "extends"].iter().all(|key| service.get(&[key]).is_none()) {
        container::find_repeated_entrypoint(document, &command);
    }
    container::run(document, &entrypoint, &command, None);
}

fn environment<'a>(document: &mut Document<'a>, service: &YamlNode<'a>, values: &Interpolation) {
    // An `env_file` often serves a whole project, so only the stack's own variables are read from it.
    let is_wanted = |one: &EnvLine| spelling::is_stack_variable(&one.name) || one.name.ends_with("_VISIBLE_DEVICES");
    let assignments = env_files(service).flat_map(|name| dotenv::assignments(service.source, name));
    for EnvLine { name, value, lines } in assignments.filter(is_wanted) {
        document.variable(&name, &values.value(value), 0, Some(Splice::delete(lines)));
    }
    let is_map = service.pairs_at("environment").next().is_some();
    for (key, value) in service.pairs_at("environment") {
        let (Some(name), Some(word)) = (key.text(), value.word()) else {
            continue;
        };
        let removal = service.unset(&["environment", name]);
        if word.span.is_empty() {
            document.entry(name, name, None, key.span.start).removed_by(removal);
        } else {
            document.variable(name, &values.word(word), 0, removal);
        }
    }
    for (index, word) in service.words_at(&["environment"]).into_iter().enumerate() {
        let word = values.word(word);
        let removal = service.remove_item(&["environment"], index);
        match assignment(word.text()) {
            Some((name, from)) => document.variable(name, &word, from, removal),
            None => drop(document.entry(word.text(), word.text(), None, word.span.start).removed_by(removal)),
        }
    }
    let service = service.clone();
    document.slot_for(SettingKind::Variable, move |name, value| {
        if is_map {
            service.set(&["environment", name], value.into())
        } else {
            service.push(&["environment"], format!("{name}={value}").into())
        }
    });
}

fn gpus<'a>(document: &mut Document<'a>, service: &YamlNode<'a>, values: &Interpolation) {
    if service.text_at(&["gpus"]).is_some() {
        return field(document, service, "--gpus", &["gpus"]);
    }
    for device in service.items_at(&["devices"]) {
        if let Some(gpus) = device.text().and_then(units::gpus_of_device) {
            document.entry("--gpus", "devices", Some(gpus), device.span.start);
        }
    }
    if let Some(device) = service.items_at(DEVICES).first().or(service.items_at(&["gpus"]).first()) {
        let text = |node: &YamlNode| Some(values.word(node.word()?).text().to_owned());
        let ids: Vec<_> = device.items_at(&["device_ids"]).iter().filter_map(text).collect();
        let count = device.get(&["count"]).and_then(text).unwrap_or_else(|| "all".to_owned());
        let gpus = if ids.is_empty() { count } else { format!("device={}", ids.join(",")) };
        document.entry("--gpus", &DEVICES.join("."), Some(gpus).filter(|gpus| !gpus.contains('$')), device.span.start);
    }
    let service = service.clone();
    document.slot_named("--gpus", move |to| {
        let (key, value) = match to.strip_prefix("device=") {
            Some(ids) => ("device_ids", ids.split(',').collect::<Value>()),
            None => ("count", typed(to)),
        };
        let splice = match service.items_at(DEVICES).first() {
            Some(device) if device.get(&[key]).is_some() => device.set(&[key], value),
            _ => service.set(DEVICES, json!([{ "driver": "nvidia", key: value, "capabilities": ["gpu"] }])),
        };
        Some(vec![splice?])
    });
}

fn ulimits<'a>(document: &mut Document<'a>, service: &YamlNode<'a>) {
    for (key, limit) in service.pairs_at("ulimits") {
        let value = key.text().zip(limit.text().or(limit.text_at(&["soft"])));
        document.entry("--ulimit", "ulimits", value.map(|(key, limit)| format!("{key}={limit}")), key.span.start);
    }
    let service = service.clone();
    document.slot_named("--ulimit", move |to| {
        let (key, limits) = to.split_once('=')?;
        Some(vec![service.set(&["ulimits", key], typed(limits.split(':').next()?))?])
    });
}
