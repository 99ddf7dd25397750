//! Reads YAML keys as settings, for every kind of YAML launch.

use super::edit::typed;
use super::tree::{NodeKind, YamlNode};
use crate::deploy::settings;
use crate::launch::dialect::{Frontend, NIM_COMMAND, NimGeneration, Platform, SettingKind, spelling, units};
use crate::launch::document::Document;
use crate::launch::programs::server;
use crate::launch::text::boolean;
use crate::report::quoting::is_identifier;

/// A mapping of vLLM's settings: its `--config` file, or Ray Serve's `engine_kwargs`.
pub fn engine_settings<'a>(document: &mut Document<'a>, map: &YamlNode<'a>, frontend: Frontend) {
    let group = document.group();
    (group.is_engine, group.is_partial, group.frontend) = (true, true, Some(frontend));
    for (key, value) in map.pairs() {
        let Some(spelled) = key.text() else { continue };
        let name = settings::from_keyword(spelled);
        if let Some(word) = value.word() {
            document.record_secret(&name, &word, 0);
        }
        let text = match &value.kind {
            NodeKind::List(items) => {
                items.iter().map(|item| item.text()).collect::<Option<Vec<_>>>().map(|items| items.join(" "))
            }
            _ => value.text().map(|text| boolean(text).unwrap_or(text).to_owned()),
        };
        let (map, path) = (map.clone(), spelled.to_owned());
        document
            .entry(&name, spelled, text, key.span.start)
            .as_argument()
            .removed_by(map.unset(&[spelled]))
            .set_by(move |to| map.set(&[&path], typed(to)))
            // vLLM turns `key: true` into a bare switch, and a list into several words.
            .argument
            .take_if(|argument| value.text().is_none() || boolean(argument).is_some());
    }
    let map = map.clone();
    let has_underscores =
        frontend == Frontend::Python || map.pairs().any(|(key, _)| key.text().is_some_and(|key| key.contains('_')));
    document.slot_for(SettingKind::Engine, move |name, to| {
        let keyword = spelling::keyword(name);
        let key = if has_underscores { &keyword } else { name.trim_start_matches('-') };
        is_identifier(&keyword).then(|| map.set(&[key], typed(to)))?
    });
}

/// Reads platform settings from the keys that the table of spellings gives them.
pub fn fields<'a>(document: &mut Document<'a>, map: &YamlNode<'a>, settings: &[&'static str]) {
    for setting in settings {
        let path = spelling::on_platform(setting, document.group().platform.unwrap_or_default());
        field(document, map, setting, &path.split('.').collect::<Vec<_>>());
    }
}

/// Records the platform setting at `path` if it is there, and adds a slot for it.
pub fn field<'a>(document: &mut Document<'a>, map: &YamlNode<'a>, setting: &'static str, path: &[&'static str]) {
    let platform = document.group().platform.unwrap_or_default();
    let is_compose = platform == Platform::Compose;
    if let Some(node) = map.get(path) {
        let value = node.word().and_then(|word| word.value_from(0));
        let value =
            value.filter(|value| !(is_compose && value.contains('$') || setting == "--ipc" && value == "false"));
        let value = value.map(|value| if setting == "--ipc" && value == "true" { "host".to_owned() } else { value });
        document.entry(setting, &path.join("."), value, node.span.start).removed_by(map.unset(path));
    }
    let (map, path) = (map.clone(), path.to_vec());
    document.slot_named(setting, move |to| {
        let value = units::value_on(platform, setting, to);
        Some(vec![map.set(&path, if is_compose { value.into() } else { typed(&value) })?])
    });
}

/// Adds the slot of a container that has no command yet. vLLM's flags go under `arguments_key`.
pub fn command_slot<'a>(document: &mut Document<'a>, container: YamlNode<'a>, arguments_key: &'static str) {
    document.slot(move |name, value| {
        let image = container.text_at(&["image"])?;
        if name == NIM_COMMAND {
            return Some(vec![container.set(&["command"], value.split(' ').collect())?]);
        }
        let takes_flags = image.contains("vllm") && NimGeneration::of_image(image).is_none();
        let words =
            (takes_flags && spelling::kind(name) == SettingKind::Engine).then(|| server::words_of(name, value))?;
        Some(vec![container.set(&[arguments_key], words.into())?])
    });
}
