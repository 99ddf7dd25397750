//! Launches in YAML or JSON: Compose, Kubernetes, Helm values, vLLM's `--config`, and `docker inspect`.

mod compose;
mod dotenv;
mod edit;
mod fields;
mod helm;
mod kubernetes;
mod pod;
pub mod tree;

use self::fields::engine_settings;
use self::tree::YamlNode;
use super::shell;
use crate::deploy::settings;
use crate::launch::dialect::{Frontend, Platform, units};
use crate::launch::document::Document;
use crate::launch::model::Language;
use crate::launch::programs::container;
use crate::launch::text::{MappedText, Span, Variables, Word, attached};

/// Each setting, its field in `docker inspect`, and the values that Docker reports when it is not set.
const HOST_CONFIG: [(&str, &str, &[&str]); 4] = [
    ("--shm-size", "ShmSize", &["67108864", "0"]),
    ("--memory", "Memory", &["0"]),
    ("--ipc", "IpcMode", &["private", "shareable", ""]),
    ("--runtime", "Runtime", &["runc", "crun", "oci", ""]),
];

pub fn read(text: &str) -> Option<Document<'_>> {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))?;
    if !first.contains(':') && !first.starts_with(['-', '[', '{']) {
        return None;
    }
    let mut document = Document::new(text, Language::Yaml);
    read_span(&mut document, 0..attached::own_text(text).len())?;
    (document.groups.len() > 1).then_some(document)
}

/// Reads a part of the launch. `None` if it is not YAML.
pub fn read_span(document: &mut Document, span: Span) -> Option<()> {
    for root in tree::parse(document.text, span)? {
        let container = root.items().first().unwrap_or(&root);
        if root.is_compose() {
            compose::read(document, &root);
        } else if container.get(&["HostConfig"]).is_some() {
            document.in_group(container.span.start, |document| inspected(document, container));
        } else if is_config(&root) {
            document.in_group(root.span.start, |document| engine_settings(document, &root, Frontend::Cli));
        } else if !helm::read(document, &root) {
            let groups = document.groups.len();
            kubernetes::read(document, &root);
            if document.groups.len() == groups {
                scripts(document, &root);
            }
        }
    }
    Some(())
}

/// Reads a container in the output of `docker inspect`.
fn inspected(document: &mut Document, container: &YamlNode) {
    document.is_editable = false;
    container::enter(document, Platform::Docker, container.text_at(&["Config", "Image"]));
    for (name, key, unset) in HOST_CONFIG {
        if let Some(node) = container.get(&["HostConfig", key])
            && let Some(value) = node.text().filter(|value| !unset.contains(value))
        {
            document.entry(name, name, Some(units::value_on(Platform::Docker, name, value)), node.span.start);
        }
    }
    if let Some(request) = container.items_at(&["HostConfig", "DeviceRequests"]).first() {
        let ids: Vec<_> = request.items_at(&["DeviceIDs"]).iter().filter_map(|id| id.text()).collect();
        let count = request.text_at(&["Count"]).filter(|&count| count != "-1").unwrap_or("all");
        let gpus = if ids.is_empty() { count.to_owned() } else { format!("device={}", ids.join(",")) };
        document.entry("--gpus", "--gpus", Some(gpus), request.span.start);
    }
    let words = |key| container.words_at(&["Config", key]);
    document.assignments(&words("Env"), None);
    container::run(document, &words("Entrypoint"), &words("Cmd"), None);
}

/// Reads the scripts in other YAML, such as a ConfigMap, a CI workflow or a SkyPilot or dstack task.
fn scripts(document: &mut Document, root: &YamlNode) {
    let is_script = |key: &str| key.strip_suffix(".sh").is_some() || ["run", "script", "commands"].contains(&key);
    root.walk(&mut |node| {
        for (_, value) in node.pairs().filter(|(key, value)| key.text().is_some_and(is_script) && !value.is_alias) {
            let scripts = value.one_or_many().filter_map(|node| Some((node.span.start, node.scalar()?)));
            for (at, script) in
                scripts.filter(|(_, script)| ["vllm", "sglang"].iter().any(|engine| script.text.contains(engine)))
            {
                document.in_group(at, |document| shell::read(document, script, &Variables::new()));
            }
        }
    });
}

/// The words of a list of JSON strings, as in a Dockerfile's exec form.
pub fn json_words(text: &str, list: &MappedText) -> Option<Vec<Word>> {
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
    Some(YamlNode { source: text, ..tree::parse(&joined, span)?.pop()? }.words())
}

/// The `.env` files that a Compose file may read, relative to its folder.
pub fn env_files(text: &str) -> Vec<String> {
    let roots = text.contains("services").then(|| tree::parse(text, 0..text.len())).flatten().unwrap_or_default();
    let services = roots.iter().flat_map(|root| root.pairs_at("services"));
    let named = services.flat_map(|(_, service)| [dotenv::DEFAULT].into_iter().chain(compose::env_files(service)));
    named.map(str::to_owned).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn is_config(root: &YamlNode) -> bool {
    let keys = root.pairs().filter_map(|(key, _)| key.text());
    let (known, others): (Vec<_>, Vec<_>) =
        keys.partition(|key| settings::is_vllm_setting(&settings::from_keyword(key)));
    known.len() > others.len()
}

/// The line and message of the syntax error in what is meant as a manifest, a Compose file or Helm values.
pub fn syntax_error(text: &str) -> Option<(u64, String)> {
    let keys = ["apiVersion:", "services:", "servingEngineSpec:", "modelArtifacts:"];
    let script_end = shell::here_documents(text).first().map_or(text.len(), |body| body.start);
    text[..script_end].lines().find(|line| keys.iter().any(|key| line.starts_with(key)))?;
    let error = tree::with_lenient_indentation(text).err()?;
    // Joined lines have moved the error's line, but not its character.
    let line = text.chars().take(error.marker().index()).filter(|&c| c == '\n').count() + 1;
    Some((line as u64, error.info().to_owned()))
}
