//! Kubernetes manifests, with containers wherever they are nested.

use serde_json::json;

use super::fields::{command_slot, engine_settings, field, fields};
use super::tree::YamlNode;
use super::{pod, tree};
use crate::launch::dialect::{Frontend, Platform};
use crate::launch::document::Document;
use crate::launch::programs::{container, server};
use crate::launch::text::line_start;

const PULL_SECRETS: &str = "imagePullSecrets";

pub fn read<'a>(document: &mut Document<'a>, root: &YamlNode<'a>) {
    // A running pod cannot be changed. The fix belongs in its Deployment or other owner.
    document.is_editable &= root.get(&["status", "phase"]).is_none();
    if let (Some("NIMService"), Some(spec)) = (root.text_at(&["kind"]), root.get(&["spec"])) {
        return document.in_group(spec.span.start, |document| nim_service(document, root, spec));
    }
    let (mut applications, mut pod_set) = (Vec::new(), None::<YamlNode>);
    root.walk(&mut |node| {
        pod_set = node.get(&["leaderWorkerTemplate"]).cloned().or(pod_set.take());
        let pod_set = pod_set.as_ref().filter(|set| set.span.contains(&node.span.start));
        let model = node.get(&["model"]).filter(|model| model.get(&["modelFormat"]).is_some());
        for spec in node.items_at(&["containers"]).iter().chain(model) {
            document.in_group(spec.span.start, |document| {
                let names = [spec.text_at(&["name"]), root.text_at(&["metadata", "name"])];
                document.group().names.extend(names.into_iter().flatten().map(str::to_owned));
                leader_worker_set(document, pod_set);
                read_container(document, node, spec);
            });
        }
        for spec in node.items_at(&["initContainers"]) {
            document.in_group(spec.span.start, |document| pod::environment(document, spec));
        }
        if let Some(YamlNode { source, span, .. }) = node.get(&["serveConfigV2"]) {
            applications.extend(tree::parse(source, line_start(source, span.start)..span.end));
        }
    });
    for root in applications.iter().flatten().chain([root]) {
        root.walk(&mut |node| {
            if let Some(kwargs) = node.get(&["engine_kwargs"]) {
                document.in_main_container(kwargs.span.start, |document| {
                    engine_settings(document, kwargs, Frontend::Python);
                });
            }
        });
    }
}

/// Counts the pods and GPUs of a LeaderWorkerSet's group, which together run one engine.
fn leader_worker_set(document: &mut Document, set: Option<&YamlNode>) {
    let size = set.and_then(|set| set.get(&["size"])).filter(|size| size.text() != Some("1"));
    let Some((set, size)) = set.zip(size) else { return };
    document.entry("--nodes", "leaderWorkerTemplate.size", size.text().map(str::to_owned), size.span.start);
    let gpus = |template| set.items_at(&[template, "spec", "containers"]).iter().find_map(|spec| pod::gpus(spec));
    let leader = if set.get(&["leaderTemplate"]).is_some() { "leaderTemplate" } else { "workerTemplate" };
    let workers = || size.text()?.parse::<u32>().ok()?.checked_sub(1)?.checked_mul(gpus("workerTemplate")?);
    document.group().total_gpus = workers().and_then(|workers| workers.checked_add(gpus(leader)?));
}

fn read_container<'a>(document: &mut Document<'a>, pod: &YamlNode<'a>, spec: &YamlNode<'a>) {
    let runtime = spec.text_at(&["runtime"]).or(spec.text_at(&["modelFormat", "name"]));
    container::enter(document, Platform::Kubernetes, spec.text_at(&["image"]));
    pod::resources(document, spec);
    if let Some(secret) = pod.items_at(&[PULL_SECRETS]).first() {
        let name = secret.text_at(&["name"]).map(str::to_owned);
        document.entry(PULL_SECRETS, PULL_SECRETS, name, secret.span.start);
    }
    let owner = pod.clone();
    document.slot_named(PULL_SECRETS, move |name| Some(vec![owner.push(&[PULL_SECRETS], json!({ "name": name }))?]));
    fields(document, pod, &["--ipc", "--runtime", "enableServiceLinks"]);
    pod::shared_memory(document, (pod, "volumes"), (spec, "volumeMounts"));
    // The containers of a pod share its ports, so a sidecar may be the one that listens.
    let has_sidecar = pod.items_at(&["initContainers"]).iter().any(|other| other.get(&["restartPolicy"]).is_some());
    if pod.items_at(&["containers"]).len() == 1 && !has_sidecar {
        let ports = spec.items_at(&["ports"]).iter();
        container::publish(document, ports.map(|port| (port.text_at(&["containerPort"]), port.span.start)));
    }
    let [command, arguments] = ["command", "args"].map(|key| pod::words(document, spec, &[key]));
    if command.is_empty() && arguments.is_empty() {
        command_slot(document, spec.clone(), "args");
    }
    // KServe's runtimes for language models pass their arguments on to vLLM, with more of their own.
    let is_served =
        runtime.is_some_and(|runtime| ["vllm", "huggingface"].iter().any(|name| runtime.to_lowercase().contains(name)));
    if is_served && command.is_empty() {
        document.group().is_wrapped = true;
        server::read(document, &arguments, None);
    } else {
        // KubeRay gives its containers a command of its own.
        if command.is_empty() && !document.text.contains("ray.io/") {
            container::find_repeated_entrypoint(document, &arguments);
        }
        container::run(document, &command, &arguments, None);
    }
}

fn nim_service<'a>(document: &mut Document<'a>, root: &YamlNode, spec: &YamlNode<'a>) {
    document.group().names.extend(root.text_at(&["metadata", "name"]).map(str::to_owned));
    let part = |key| spec.text_at(&["image", key]).unwrap_or_default();
    container::enter(document, Platform::Kubernetes, Some(&format!("{}:{}", part("repository"), part("tag"))));
    pod::resources(document, spec);
    field(document, spec, "--shm-size", &["storage", "sharedMemorySizeLimit"]);
    container::read_nim(document, &[], None);
}
