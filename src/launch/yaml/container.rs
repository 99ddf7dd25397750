//! The fields of a Kubernetes container, which manifests and Helm values share.

use std::rc::Rc;

use serde_json::{Value, json};

use super::edit::{File, typed};
use super::field;
use super::tree::Node;
use crate::launch::dialect::Platform;
use crate::launch::document::Document;
use crate::launch::excerpt::Excerpt;
use crate::launch::spelling::Kind;
use crate::launch::units;
use crate::launch::word::Word;

const SHM: &str = "/dev/shm";
const GPU_LIMITS: [&[&str]; 2] = [&["resources", "limits", "nvidia.com/gpu"], &["resources", "limits", "amd.com/gpu"]];
const CONTAINER_FIELDS: [(&str, &[&str]); 6] = [
    ("--memory", &["resources", "limits", "memory"]),
    ("--user", &["securityContext", "runAsUser"]),
    ("resources.limits.ephemeral-storage", &["resources", "limits", "ephemeral-storage"]),
    ("resources.requests.ephemeral-storage", &["resources", "requests", "ephemeral-storage"]),
    ("resources.requests.memory", &["resources", "requests", "memory"]),
    ("resources.requests.cpu", &["resources", "requests", "cpu"]),
];
pub const PROBES: [&str; 2] = ["startupProbe", "livenessProbe"];

/// What holds for the keys that a probe leaves out.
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

/// Reads a container's variables, limits and probes, and gives the variables that are known.
pub fn resources<'a>(document: &mut Document<'a>, file: File<'a>, spec: &Rc<Node>) -> Vec<(String, String)> {
    limits(document, file, spec);
    for name in PROBES {
        probe(document, file, spec, name, Probe::default());
    }
    if let Some(source) = spec.get(&["envFrom"]) {
        document.entry("--env-file", "envFrom", None, source.span.start);
    }
    environment(document, file, spec)
}

pub fn limits<'a>(document: &mut Document<'a>, file: File<'a>, spec: &Rc<Node>) {
    for (setting, path) in CONTAINER_FIELDS {
        field(document, file, spec, setting, path);
    }
    let path = GPU_LIMITS.into_iter().find(|path| spec.get(path).is_some()).unwrap_or(GPU_LIMITS[0]);
    field(document, file, spec, "--gpus", path);
    // Kubernetes refuses a request for GPUs that differs from the limit.
    let request = ["resources", "requests", path[2]];
    if spec.get(&request).is_some() {
        let spec = spec.clone();
        document.slot(move |name, to| {
            let count = typed(&(name == "--gpus").then(|| units::value_on(Platform::Kubernetes, name, to))?);
            Some(vec![file.set(&spec, path, count.clone())?, file.set(&spec, &request, count)?])
        });
    }
}

pub fn gpus(spec: &Node) -> Option<u32> {
    GPU_LIMITS.into_iter().find_map(|path| spec.text_at(path))?.parse().ok()
}

/// A `command` or `args`, as the program receives it.
pub fn words(file: File, list: Option<&Rc<Node>>, variables: &[(String, String)]) -> Vec<Word> {
    file.words(list).into_iter().map(|word| substituted(word, variables)).collect()
}

/// Kubernetes replaces `$(NAME)` with the container's variable.
fn substituted(word: Word, variables: &[(String, String)]) -> Word {
    if word.known || word.text().contains(' ') {
        return word;
    }
    let substitute = |text: String, (name, value): &(String, String)| text.replacen(&format!("$({name})"), value, 1);
    let text = variables.iter().take(256).fold(word.text().to_owned(), substitute);
    let mut inner = Excerpt::empty(word.span.start, word.inner.escapes.clone());
    inner.push_meaning(&text, word.span.clone());
    Word { known: !text.contains("$(") && !text.contains("{{"), inner: Rc::new(inner), ..word }
}

pub fn environment<'a>(document: &mut Document<'a>, file: File<'a>, spec: &Rc<Node>) -> Vec<(String, String)> {
    let mut known = Vec::new();
    for (index, variable) in spec.items_at(&["env"]).iter().enumerate() {
        let Some(name) = variable.text_at(&["name"]) else {
            continue;
        };
        let removal = file.remove_item(spec, &["env"], index);
        let Some(word) = variable.get(&["value"]).and_then(|value| file.word(value)) else {
            document.entry(name, name, None, variable.span.start).removed_by(removal);
            continue;
        };
        known.extend(word.value_from(0).map(|value| (name.to_owned(), value)));
        document.variable(name, &word, 0, removal);
    }
    let spec = spec.clone();
    document.slot_for(Kind::Variable, move |name, value| {
        let is_taken = spec.items_at(&["env"]).iter().any(|variable| variable.text_at(&["name"]) == Some(name));
        (!is_taken).then(|| file.push(&spec, &["env"], json!({ "name": name, "value": value })))?
    });
    known
}

/// Each list is given as its mapping and its key.
pub fn shared_memory<'a>(
    document: &mut Document<'a>,
    file: File<'a>,
    (pod, volumes): (&Rc<Node>, &'static str),
    (spec, mounts): (&Rc<Node>, &'static str),
) {
    let mount = spec
        .items_at(&[mounts])
        .iter()
        .find(|mount| mount.text_at(&["mountPath"]).is_some_and(|path| path.trim_end_matches('/') == SHM));
    let is_mounted =
        |volume: &&Rc<Node>| mount.is_some_and(|mount| mount.text_at(&["name"]) == volume.text_at(&["name"]));
    let volume = pod.items_at(&[volumes]).iter().find(is_mounted).cloned();
    if let Some(at) = volume.as_ref().or(mount) {
        // With no limit, the volume is as large as the pod's memory.
        let size = at.text_at(&["emptyDir", "sizeLimit"]).map(str::to_owned);
        document.entry("--shm-size", "emptyDir.sizeLimit", size, at.span.start);
    }
    let (pod, spec, has_mount) = (pod.clone(), spec.clone(), mount.is_some());
    document.slot(move |name, to| {
        let size = (name == "--shm-size").then(|| units::value_on(Platform::Kubernetes, name, to))?;
        let memory = json!({ "medium": "Memory", "sizeLimit": size });
        match &volume {
            Some(volume) if volume.text_at(&["emptyDir", "medium"]) == Some("Memory") => {
                Some(vec![file.set(volume, &["emptyDir", "sizeLimit"], size.into())?])
            }
            Some(volume) => Some(vec![volume.get(&["emptyDir"]).and(file.set(volume, &["emptyDir"], memory))?]),
            None if has_mount => None,
            None => Some(vec![
                file.push(&spec, &[mounts], json!({ "name": "dshm", "mountPath": SHM }))?,
                file.push(&pod, &[volumes], json!({ "name": "dshm", "emptyDir": memory }))?,
            ]),
        }
    });
}

/// A probe's value is the seconds that it allows before the container is restarted.
pub fn probe<'a>(document: &mut Document<'a>, file: File<'a>, spec: &Rc<Node>, name: &'static str, usual: Probe) {
    let number =
        |key, default| spec.text_at(&[name, key]).and_then(|text| text.parse::<u32>().ok()).map_or(default, u64::from);
    let (delay, period) = (number("initialDelaySeconds", usual.delay), number("periodSeconds", usual.period).max(1));
    let at = spec.pair(name).map(|(key, _)| key.span.start).or(usual.is_always_set.then_some(spec.span.start));
    if let Some(at) = at {
        let seconds = delay.saturating_add(period * number("failureThreshold", usual.failures));
        document.entry(name, name, Some(seconds.to_string()), at).removed_by(file.unset(spec, &[name]));
    }
    let spec = spec.clone();
    document.slot(move |setting, to| {
        let seconds: f64 = to.parse().ok().filter(|_| setting == name)?;
        let failures = (seconds.ceil() as u64).saturating_sub(delay).div_ceil(period).max(1);
        if at.is_some() {
            return Some(vec![file.set(&spec, &[name, "failureThreshold"], failures.into())?]);
        }
        let request = ["livenessProbe", "readinessProbe"].into_iter().find_map(|other| spec.get(&[other, "httpGet"]));
        let copied = |key| Some(typed(request?.text_at(&[key])?));
        let port =
            copied("port").or_else(|| Some(typed(spec.items_at(&["ports"]).first()?.text_at(&["containerPort"])?)));
        let request =
            json!({ "path": copied("path").unwrap_or(Value::from("/health")), "port": port.unwrap_or(8000.into()) });
        let probe = json!({ "httpGet": request, "periodSeconds": period, "failureThreshold": failures });
        Some(vec![file.set(&spec, &[name], probe)?])
    });
}
