//! Launches in YAML or JSON: Compose, Kubernetes, Helm values, vLLM's `--config`, and `docker inspect`.

mod compose;
mod container;
mod dotenv;
mod edit;
mod helm;
mod inspect;
mod kubernetes;
pub mod secrets;
mod tree;

use std::rc::Rc;

use self::edit::{File, typed};
use self::tree::{Kind, Node};
use super::dialect::{Frontend, Platform};
use super::document::Document;
use super::excerpt::{Excerpt, Span};
use super::word::{Word, is_identifier};
use super::{Language, attached, shell, spelling, units};
use crate::settings;

pub fn read(text: &str) -> Option<Document<'_>> {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))?;
    if !first.contains(':') && !first.starts_with(['-', '[', '{']) {
        return None;
    }
    let mut document = Document::new(text, Language::Yaml);
    read_span(&mut document, 0..attached::own_text(text).len())?;
    (document.groups.len() > 1).then_some(document)
}

/// None if that part of the launch is not YAML.
pub fn read_span(document: &mut Document, span: Span) -> Option<()> {
    let text = document.text;
    for root in tree::parse(text, span)? {
        let file =
            File { text, compose: root.get(&["services"]).is_some_and(|services| services.pairs().next().is_some()) };
        let container = root.items().first().unwrap_or(&root);
        if file.compose {
            compose::read(document, file, &root);
        } else if container.get(&["HostConfig"]).is_some() {
            inspect::read(document, file, container);
        } else if is_config(&root) {
            document.within(root.span.start, |document| engine_settings(document, file, &root, Frontend::Cli));
        } else if !helm::read(document, file, &root) {
            let groups = document.groups.len();
            kubernetes::read(document, file, &root);
            if document.groups.len() == groups {
                scripts(document, &root);
            }
        }
    }
    Some(())
}

/// Reads the scripts in any other YAML: a ConfigMap, a CI workflow, a SkyPilot or dstack task.
fn scripts(document: &mut Document, root: &Rc<Node>) {
    let is_script = |key: &str| key.ends_with(".sh") || ["run", "script", "commands"].contains(&key);
    kubernetes::walk(root, &mut |node| {
        for (_, value) in node.pairs().filter(|(key, value)| key.text().is_some_and(is_script) && !value.is_alias) {
            for node in std::iter::once(value).chain(value.items()) {
                if let Kind::Scalar(script) = &node.kind
                    && script.text.contains("vllm")
                {
                    document
                        .within(node.span.start, |document| shell::read(document, script, &shell::Variables::new()));
                }
            }
        }
    });
}

/// The words of a list of JSON strings, as in a Dockerfile's exec form.
pub fn json_words(text: &str, list: &Excerpt) -> Option<Vec<Word>> {
    serde_json::from_str::<Vec<String>>(&list.text.replace("\\\n", "")).ok()?;
    // Continuations and the comments between them become spaces, which moves no other byte.
    let span = list.span(0..list.text.len());
    let mut joined = " ".repeat(span.end);
    let mut at = 0;
    for line in list.text.split_inclusive('\n') {
        let content = line.trim_end_matches("\\\n");
        joined.replace_range(list.span(at..at + content.len()), content);
        at += line.len();
    }
    Some(File { text, compose: false }.words(tree::parse(&joined, span)?.first()))
}

/// The files of variables that a Compose file may read, by their paths from its folder.
pub fn env_files(text: &str) -> Vec<String> {
    let roots = text.contains("services").then(|| tree::parse(text, 0..text.len())).flatten().unwrap_or_default();
    let services = roots.iter().filter_map(|root| root.get(&["services"])).flat_map(|services| services.pairs());
    let named = services.flat_map(|(_, service)| [dotenv::DEFAULT].into_iter().chain(compose::env_files(service)));
    named.map(str::to_owned).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn is_config(root: &Node) -> bool {
    let keys = root.pairs().filter_map(|(key, _)| key.text());
    let (known, others): (Vec<_>, Vec<_>) =
        keys.partition(|key| settings::is_vllm_setting(&settings::from_keyword(key)));
    known.len() > others.len()
}

/// A mapping of vLLM's settings: its `--config` file, or Ray Serve's `engine_kwargs`.
fn engine_settings<'a>(document: &mut Document<'a>, file: File<'a>, map: &Rc<Node>, frontend: Frontend) {
    let group = document.group();
    (group.is_engine, group.is_partial, group.frontend) = (true, true, Some(frontend));
    for (key, value) in map.pairs() {
        let Some(spelled) = key.text() else { continue };
        let name = settings::from_keyword(spelled);
        if let Some(word) = file.word(value) {
            document.hide(&name, &word, 0);
        }
        let text = match &value.kind {
            Kind::List(items) => {
                items.iter().map(|item| item.text()).collect::<Option<Vec<_>>>().map(|items| items.join(" "))
            }
            _ => value.text().map(|text| super::flags::truth(text).unwrap_or(text).to_owned()),
        };
        let (map, path) = (map.clone(), spelled.to_owned());
        document
            .entry(&name, spelled, text, key.span.start)
            .as_argument()
            .removed_by(file.unset(&map, &[spelled]))
            .set_by(move |to| Some(vec![file.set(&map, &[&path], typed(to))?]))
            // vLLM turns `key: true` into a bare switch, and a list into several words.
            .argument
            .take_if(|argument| value.text().is_none() || super::flags::truth(argument).is_some());
    }
    let map = map.clone();
    let has_underscores =
        frontend == Frontend::Python || map.pairs().any(|(key, _)| key.text().is_some_and(|key| key.contains('_')));
    document.slot_for(spelling::Kind::Engine, move |name, to| {
        let keyword = spelling::keyword(name);
        let key = if has_underscores { &keyword } else { name.trim_start_matches('-') };
        is_identifier(&keyword).then(|| file.set(&map, &[key], typed(to)))?
    });
}

/// A platform setting that is one field at a path below a mapping, there already or not.
fn field<'a>(
    document: &mut Document<'a>,
    file: File<'a>,
    map: &Rc<Node>,
    setting: &'static str,
    path: &'static [&'static str],
) {
    let platform = if file.compose { Platform::Compose } else { Platform::Kubernetes };
    if let Some(node) = map.get(path) {
        let value = file.word(node).and_then(|word| word.value_from(0));
        let value = value.filter(|value| setting != "--ipc" || value != "false");
        let value = value.map(|value| if setting == "--ipc" && value == "true" { "host".to_owned() } else { value });
        document.entry(setting, &path.join("."), value, node.span.start).removed_by(file.unset(map, path));
    }
    let map = map.clone();
    document.slot(move |name, to| {
        let value = (name == setting).then(|| units::value_on(platform, name, to))?;
        let value = if file.compose { value.into() } else { typed(&value) };
        Some(vec![file.set(&map, path, value)?])
    });
}

/// The line and the reason, for a text that is meant as a manifest, Compose file or Helm values but is not YAML.
pub fn syntax_error(text: &str) -> Option<(u64, String)> {
    let keys = ["apiVersion:", "services:", "servingEngineSpec:", "modelArtifacts:"];
    let script_end = shell::here_documents(text).first().map_or(text.len(), |body| body.start);
    text[..script_end].lines().find(|line| keys.iter().any(|key| line.starts_with(key)))?;
    let error = tree::tolerated(text).err()?;
    Some((error.marker().line() as u64, error.info().to_owned()))
}
