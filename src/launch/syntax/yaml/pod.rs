//! The fields of a Kubernetes container, which manifests and Helm values share.

use serde_json::{Value, json};

use super::edit::typed;
use super::fields::{field, fields};
use super::tree::YamlNode;
use crate::launch::dialect::{Platform, SettingKind, units};
use crate::launch::document::Document;
use crate::launch::text::{MappedText, Word};

const SHM: &str = "/dev/shm";
const GPU_LIMITS: [&[&str]; 2] = [&["resources", "limits", "nvidia.com/gpu"], &["resources", "limits", "amd.com/gpu"]];
const REQUESTS: [&str; 3] =
    ["resources.requests.ephemeral-storage", "resources.requests.memory", "resources.requests.cpu"];
pub const PROBES: [&str; 2] = ["startupProbe", "livenessProbe"];

/// The defaults for the keys that a probe leaves out.
#[derive(Clone, Copy)]
pub struct Probe {
    pub delay: u64,
    pub period: u64,
    pub failures: u64,
    /// A chart renders it even if the values do not mention it.
    pub is_always_set: bool,
}

impl Default for Probe {
    fn default() -> Self {
        Self { delay: 0, period: 10, failures: 3, is_always_set: false }
    }
}

/// Reads a container's variables, limits and probes.
pub fn resources<'a>(document: &mut Document<'a>, spec: &YamlNode<'a>) {
    limits(document, spec);
    for name in PROBES {
        probe(document, spec, name, Probe::default());
    }
    if let Some(source) = spec.get(&["envFrom"]) {
        document.entry("--env-file", "envFrom", None, source.span.start);
    }
    environment(document, spec);
}

pub fn limits<'a>(document: &mut Document<'a>, spec: &YamlNode<'a>) {
    fields(document, spec, &["--memory", "--user", "resources.limits.ephemeral-storage"]);
    fields(document, spec, &REQUESTS);
    let path = GPU_LIMITS.into_iter().find(|path| spec.get(path).is_some()).unwrap_or(GPU_LIMITS[0]);
    field(document, spec, "--gpus", path);
    // Kubernetes refuses a request for GPUs that differs from the limit.
    let request = ["resources", "requests", path[2]];
    if spec.get(&request).is_some() {
        let spec = spec.clone();
        document.slot_named("--gpus", move |to| {
            let count = typed(&units::value_on(Platform::Kubernetes, "--gpus", to));
            Some(vec![spec.set(path, count.clone())?, spec.set(&request, count)?])
        });
    }
}

pub fn gpus(spec: &YamlNode) -> Option<u32> {
    GPU_LIMITS.into_iter().find_map(|path| spec.text_at(path))?.parse().ok()
}

/// A `command` or `args`, in which Kubernetes replaces `$(NAME)` with the variable of the current container.
pub fn words(document: &Document, spec: &YamlNode, path: &[&str]) -> Vec<Word> {
    let mut words = spec.words_at(path);
    for word in words.iter_mut().filter(|word| !word.known && !word.text().contains(' ')) {
        let variables = document.own_entries().filter_map(|entry| Some((&entry.name, entry.value.as_ref()?)));
        let substitute = |text: String, (name, value): (_, &String)| text.replacen(&format!("$({name})"), value, 1);
        let text = variables.take(256).fold(word.text().to_owned(), substitute);
        word.known = !text.contains("$(") && !text.contains("{{");
        let mut inner = MappedText::empty(word.span.start, word.inner.escapes.clone());
        inner.push_decoded(&text, word.span.clone());
        word.inner = inner.into();
    }
    words
}

pub fn environment<'a>(document: &mut Document<'a>, spec: &YamlNode<'a>) {
    for (index, variable) in spec.items_at(&["env"]).iter().enumerate() {
        let Some(name) = variable.text_at(&["name"]) else {
            continue;
        };
        let removal = spec.remove_item(&["env"], index);
        match variable.get(&["value"]).and_then(YamlNode::word) {
            Some(word) => document.variable(name, &word, 0, removal),
            None => drop(document.entry(name, name, None, variable.span.start).removed_by(removal)),
        }
    }
    let spec = spec.clone();
    document.slot_for(SettingKind::Variable, move |name, value| {
        let is_taken = spec.items_at(&["env"]).iter().any(|variable| variable.text_at(&["name"]) == Some(name));
        (!is_taken).then(|| spec.push(&["env"], json!({ "name": name, "value": value })))?
    });
}

/// Reads the size of `/dev/shm`. The lists of volumes and mounts are each given as a mapping and a key in it.
pub fn shared_memory<'a>(
    document: &mut Document<'a>,
    (pod, volumes): (&YamlNode<'a>, &'static str),
    (spec, mounts): (&YamlNode<'a>, &'static str),
) {
    let is_shm = |path: &str| path.trim_end_matches('/') == SHM;
    let mount = spec.items_at(&[mounts]).iter().find(|mount| mount.text_at(&["mountPath"]).is_some_and(is_shm));
    let is_mounted =
        |volume: &&YamlNode| mount.is_some_and(|mount| mount.text_at(&["name"]) == volume.text_at(&["name"]));
    let volume = pod.items_at(&[volumes]).iter().find(is_mounted).cloned();
    if let Some(at) = volume.as_ref().or(mount) {
        // With no limit, the volume is as large as the pod's memory.
        let size = at.text_at(&["emptyDir", "sizeLimit"]).map(str::to_owned);
        document.entry("--shm-size", "emptyDir.sizeLimit", size, at.span.start);
    }
    let (pod, spec, has_mount) = (pod.clone(), spec.clone(), mount.is_some());
    document.slot_named("--shm-size", move |to| {
        let size = units::value_on(Platform::Kubernetes, "--shm-size", to);
        let memory = json!({ "medium": "Memory", "sizeLimit": size });
        match &volume {
            Some(volume) if volume.text_at(&["emptyDir", "medium"]) == Some("Memory") => {
                Some(vec![volume.set(&["emptyDir", "sizeLimit"], size.into())?])
            }
            Some(volume) => Some(vec![volume.get(&["emptyDir"]).and(volume.set(&["emptyDir"], memory))?]),
            None if has_mount => None,
            None => Some(vec![
                spec.push(&[mounts], json!({ "name": "dshm", "mountPath": SHM }))?,
                pod.push(&[volumes], json!({ "name": "dshm", "emptyDir": memory }))?,
            ]),
        }
    });
}

/// A probe's value is the seconds that it allows before the container is restarted.
pub fn probe<'a>(document: &mut Document<'a>, spec: &YamlNode<'a>, name: &'static str, defaults: Probe) {
    let number =
        |key, default| spec.text_at(&[name, key]).and_then(|text| text.parse::<u32>().ok()).map_or(default, u64::from);
    let (delay, period) =
        (number("initialDelaySeconds", defaults.delay), number("periodSeconds", defaults.period).max(1));
    let at = spec.pair(name).map(|(key, _)| key.span.start).or(defaults.is_always_set.then_some(spec.span.start));
    if let Some(at) = at {
        let seconds = delay.saturating_add(period * number("failureThreshold", defaults.failures));
        document.entry(name, name, Some(seconds.to_string()), at).removed_by(spec.unset(&[name]));
    }
    let spec = spec.clone();
    document.slot_named(name, move |to| {
        let seconds: f64 = to.parse().ok()?;
        let failures = (seconds.ceil() as u64).saturating_sub(delay).div_ceil(period).max(1);
        if at.is_some() {
            return Some(vec![spec.set(&[name, "failureThreshold"], failures.into())?]);
        }
        let request = ["livenessProbe", "readinessProbe"].into_iter().find_map(|other| spec.get(&[other, "httpGet"]));
        let copied = |key| Some(typed(request?.text_at(&[key])?));
        let port =
            copied("port").or_else(|| Some(typed(spec.items_at(&["ports"]).first()?.text_at(&["containerPort"])?)));
        let request =
            json!({ "path": copied("path").unwrap_or(Value::from("/health")), "port": port.unwrap_or(8000.into()) });
        let probe = json!({ "httpGet": request, "periodSeconds": period, "failureThreshold": failures });
        Some(vec![spec.set(&[name], probe)?])
    });
}
