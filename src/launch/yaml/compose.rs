//! Docker Compose files.

use std::rc::Rc;

use serde_json::{Value, json};

use super::dotenv::{self, Assignment, Interpolation};
use super::edit::{File, typed};
use super::field;
use super::tree::{Kind as NodeKind, Node};
use crate::launch::dialect::Platform;
use crate::launch::document::Document;
use crate::launch::excerpt::Splice;
use crate::launch::spelling::{self, Kind};
use crate::launch::word::Word;
use crate::launch::{engine, image, shell, units};

const DEVICES: &[&str] = &["deploy", "resources", "reservations", "devices"];
const MEMORY_LIMIT: &[&str] = &["deploy", "resources", "limits", "memory"];

pub fn read<'a>(document: &mut Document<'a>, file: File<'a>, root: &Node) {
    let values = Interpolation::new(file.text);
    for (name, service) in root.get(&["services"]).into_iter().flat_map(|services| services.pairs()) {
        document.within(name.span.start, |document| {
            let names = [name.text(), service.text_at(&["container_name"])];
            document.group().names.extend(names.into_iter().flatten().map(str::to_owned));
            read_service(document, file, service, &values);
        });
    }
    values.edit_at_definitions(document);
}

pub fn env_files(service: &Node) -> impl Iterator<Item = &str> {
    let files = service.get(&["env_file"]).into_iter().flat_map(|files| std::iter::once(files).chain(files.items()));
    files.filter_map(|file| file.text().or(file.text_at(&["path"]))).map(|path| path.trim_start_matches("./"))
}

fn read_service<'a>(document: &mut Document<'a>, file: File<'a>, service: &Rc<Node>, values: &Interpolation) {
    let word = |node: &Rc<Node>| file.word(node).map(|word| values.word(word));
    let image = service.get(&["image"]).and_then(word);
    image::enter(document, Platform::Compose, image.as_ref().map(Word::text));
    environment(document, file, service, values);
    field(document, file, service, "--shm-size", &["shm_size"]);
    field(document, file, service, "--ipc", &["ipc"]);
    field(document, file, service, "--user", &["user"]);
    field(document, file, service, "--runtime", &["runtime"]);
    field(document, file, service, "--env-file", &["env_file"]);
    let memory = if service.get(MEMORY_LIMIT).is_some() { MEMORY_LIMIT } else { &["mem_limit"] };
    field(document, file, service, "--memory", memory);
    gpus(document, file, service, values);
    ulimits(document, file, service);
    for volume in service.items_at(&["volumes"]) {
        if volume.text().is_some_and(|volume| volume.starts_with("/dev/shm:/dev/shm")) {
            document.entry("--ipc", "volumes", Some("host".to_owned()), volume.span.start);
        }
    }
    if service.get(&["network_mode"]).is_none() {
        let ports = service.items_at(&["ports"]).iter();
        let ports: Vec<_> = ports.filter_map(|port| word(port.get(&["target"]).unwrap_or(port))).collect();
        image::publish(document, ports.iter().map(|port| (Some(port.text()), port.span.start)));
    }
    let words = |key| match service.get(&[key]) {
        Some(node)
            if let NodeKind::Scalar(command) = &node.kind
                && command.text != "null" =>
        {
            values.split(command)
        }
        list => file.words(list).into_iter().map(|word| values.word(word)).collect(),
    };
    let (entrypoint, command) = (words("entrypoint"), words("command"));
    if entrypoint.is_empty() && command.is_empty() {
        let service = service.clone();
        document.slot(move |name, value| {
            let command = engine::first_arguments(name, value, service.text_at(&["image"])?)?;
            Some(vec![file.set(&service, &["command"], command.into())?])
        });
    }
    if ["entrypoint", "build", "extends"].iter().all(|key| service.get(&[key]).is_none()) {
        image::find_repeated_entrypoint(document, &command);
    }
    image::run(document, &entrypoint, &command, None);
}

fn environment<'a>(document: &mut Document<'a>, file: File<'a>, service: &Rc<Node>, values: &Interpolation) {
    // Such a file often serves a whole project, so only the stack's own variables are taken from it.
    let is_wanted = |one: &Assignment| spelling::is_stack_variable(&one.name) || one.name.ends_with("_VISIBLE_DEVICES");
    let assignments = env_files(service).flat_map(|name| dotenv::assignments(file.text, name));
    for Assignment { name, value, lines } in assignments.filter(is_wanted) {
        document.variable(&name, &values.value(value), 0, Some(Splice::delete(lines)));
    }
    let environment = service.get(&["environment"]);
    let is_map = environment.is_some_and(|environment| environment.pairs().next().is_some());
    for (key, value) in environment.into_iter().flat_map(|environment| environment.pairs()) {
        let (Some(name), Some(word)) = (key.text(), file.word(value)) else {
            continue;
        };
        let removal = file.unset(service, &["environment", name]);
        if word.span.is_empty() {
            document.entry(name, name, None, key.span.start).removed_by(removal);
        } else {
            document.variable(name, &values.word(word), 0, removal);
        }
    }
    for (index, word) in
        file.words(environment.filter(|_| !is_map)).into_iter().map(|word| values.word(word)).enumerate()
    {
        let removal = file.remove_item(service, &["environment"], index);
        match shell::assignment(word.text()) {
            Some((name, from)) => document.variable(name, &word, from, removal),
            None => drop(document.entry(word.text(), word.text(), None, word.span.start).removed_by(removal)),
        }
    }
    let service = service.clone();
    document.slot_for(Kind::Variable, move |name, value| {
        if is_map {
            file.set(&service, &["environment", name], value.into())
        } else {
            file.push(&service, &["environment"], format!("{name}={value}").into())
        }
    });
}

fn gpus<'a>(document: &mut Document<'a>, file: File<'a>, service: &Rc<Node>, values: &Interpolation) {
    if service.text_at(&["gpus"]).is_some() {
        return field(document, file, service, "--gpus", &["gpus"]);
    }
    for device in service.items_at(&["devices"]) {
        if let Some(gpus) = device.text().and_then(units::gpus_of_device) {
            document.entry("--gpus", "devices", Some(gpus), device.span.start);
        }
    }
    if let Some(device) = service.items_at(DEVICES).first().or(service.items_at(&["gpus"]).first()) {
        let text = |node: &Rc<Node>| Some(values.word(file.word(node)?).text().to_owned());
        let ids: Vec<_> = device.items_at(&["device_ids"]).iter().filter_map(text).collect();
        let count = device.get(&["count"]).and_then(text).unwrap_or_else(|| "all".to_owned());
        let gpus = if ids.is_empty() { count } else { format!("device={}", ids.join(",")) };
        document.entry("--gpus", &DEVICES.join("."), Some(gpus).filter(|gpus| !gpus.contains('$')), device.span.start);
    }
    let service = service.clone();
    document.slot(move |name, to| {
        let (key, value) = match (name, to.strip_prefix("device=")) {
            ("--gpus", Some(ids)) => ("device_ids", ids.split(',').collect::<Value>()),
            ("--gpus", None) => ("count", typed(to)),
            _ => return None,
        };
        let splice = match service.items_at(DEVICES).first() {
            Some(device) if device.get(&[key]).is_some() => file.set(device, &[key], value),
            _ => file.set(&service, DEVICES, json!([{ "driver": "nvidia", key: value, "capabilities": ["gpu"] }])),
        };
        Some(vec![splice?])
    });
}

fn ulimits<'a>(document: &mut Document<'a>, file: File<'a>, service: &Rc<Node>) {
    for (key, limit) in service.get(&["ulimits"]).into_iter().flat_map(|limits| limits.pairs()) {
        let value = key.text().zip(limit.text().or(limit.text_at(&["soft"])));
        document.entry("--ulimit", "ulimits", value.map(|(key, limit)| format!("{key}={limit}")), key.span.start);
    }
    let service = service.clone();
    document.slot(move |name, to| {
        let (key, limits) = to.split_once('=').filter(|_| name == "--ulimit")?;
        Some(vec![file.set(&service, &["ulimits", key], typed(limits.split(':').next()?))?])
    });
}
