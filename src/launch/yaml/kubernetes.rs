//! Kubernetes manifests, with containers wherever they are nested.

use std::rc::Rc;

use serde_json::json;

use super::container::{self, environment, resources};
use super::edit::File;
use super::tree::{self, Kind as NodeKind, Node};
use super::{engine_settings, field};
use crate::launch::dialect::{Frontend, Platform};
use crate::launch::document::Document;
use crate::launch::excerpt::line_start;
use crate::launch::{engine, image, nim};

const POD_FIELDS: [(&str, &[&str]); 3] =
    [("--ipc", &["hostIPC"]), ("--runtime", &["runtimeClassName"]), ("enableServiceLinks", &["enableServiceLinks"])];
pub fn read<'a>(document: &mut Document<'a>, file: File<'a>, root: &Rc<Node>) {
    // A running pod cannot be changed; the fix belongs in whatever made it.
    document.is_editable &= root.get(&["status", "phase"]).is_none();
    if let (Some("NIMService"), Some(spec)) = (root.text_at(&["kind"]), root.get(&["spec"])) {
        return document.within(spec.span.start, |document| {
            document.group().names.extend(root.text_at(&["metadata", "name"]).map(str::to_owned));
            nim_service(document, file, spec);
        });
    }
    let (mut applications, mut pod_set) = (Vec::new(), None::<Rc<Node>>);
    walk(root, &mut |node| {
        pod_set = node.get(&["leaderWorkerTemplate"]).cloned().or(pod_set.take());
        let pod_set = pod_set.as_ref().filter(|set| set.span.contains(&node.span.start));
        let model = node.get(&["model"]).filter(|model| model.get(&["modelFormat"]).is_some());
        for spec in node.items_at(&["containers"]).iter().chain(model) {
            document.within(spec.span.start, |document| {
                let names = [spec.text_at(&["name"]), root.text_at(&["metadata", "name"])];
                document.group().names.extend(names.into_iter().flatten().map(str::to_owned));
                pod_set.into_iter().for_each(|set| leader_worker_set(document, set));
                read_container(document, file, node, spec);
            });
        }
        for spec in node.items_at(&["initContainers"]) {
            document.within(spec.span.start, |document| drop(environment(document, file, spec)));
        }
        applications.extend(
            node.get(&["serveConfigV2"])
                .and_then(|config| tree::parse(file.text, line_start(file.text, config.span.start)..config.span.end)),
        );
    });
    for root in applications.iter().flatten().chain([root]) {
        walk(root, &mut |node| {
            if let Some(kwargs) = node.get(&["engine_kwargs"]) {
                document.within_container(kwargs.span.start, |document| {
                    engine_settings(document, file, kwargs, Frontend::Python)
                });
            }
        });
    }
}

/// Visits every mapping once: an alias is not followed, since its anchor has been.
pub fn walk(node: &Rc<Node>, visit: &mut impl FnMut(&Rc<Node>)) {
    match &node.kind {
        _ if node.is_alias => {}
        NodeKind::Map(_) => {
            visit(node);
            node.pairs().for_each(|(_, value)| walk(value, visit));
        }
        _ => node.items().iter().for_each(|item| walk(item, visit)),
    }
}

/// The pods of a LeaderWorkerSet's group run one engine between them.
fn leader_worker_set(document: &mut Document, set: &Node) {
    let Some(size) = set.get(&["size"]).filter(|size| size.text() != Some("1")) else {
        return;
    };
    document.entry("--nodes", "leaderWorkerTemplate.size", size.text().map(str::to_owned), size.span.start);
    let gpus = |template| set.items_at(&[template, "spec", "containers"]).iter().find_map(|spec| container::gpus(spec));
    let leader = if set.get(&["leaderTemplate"]).is_some() { "leaderTemplate" } else { "workerTemplate" };
    let workers = || size.text()?.parse::<u32>().ok()?.checked_sub(1)?.checked_mul(gpus("workerTemplate")?);
    document.group().group_gpus = workers().and_then(|workers| workers.checked_add(gpus(leader)?));
}

fn read_container<'a>(document: &mut Document<'a>, file: File<'a>, pod: &Rc<Node>, spec: &Rc<Node>) {
    let runtime = spec.text_at(&["runtime"]).or(spec.text_at(&["modelFormat", "name"]));
    image::enter(document, Platform::Kubernetes, spec.text_at(&["image"]));
    let variables = resources(document, file, spec);
    if let Some(secret) = pod.items_at(&["imagePullSecrets"]).first() {
        document.entry(
            "imagePullSecrets",
            "imagePullSecrets",
            secret.text_at(&["name"]).map(str::to_owned),
            secret.span.start,
        );
    }
    let owner = pod.clone();
    document.slot(move |name, secret| {
        Some(vec![(name == "imagePullSecrets").then(|| file.push(&owner, &[name], json!({ "name": secret })))??])
    });
    for (setting, path) in POD_FIELDS {
        field(document, file, pod, setting, path);
    }
    container::shared_memory(document, file, (pod, "volumes"), (spec, "volumeMounts"));
    // The containers of a pod share its ports, so a sidecar may be the one that listens.
    let has_sidecar = pod.items_at(&["initContainers"]).iter().any(|other| other.get(&["restartPolicy"]).is_some());
    if pod.items_at(&["containers"]).len() == 1 && !has_sidecar {
        let ports = spec.items_at(&["ports"]).iter();
        image::publish(document, ports.map(|port| (port.text_at(&["containerPort"]), port.span.start)));
    }
    let words = |key| container::words(file, spec.get(&[key]), &variables);
    let (command, arguments) = (words("command"), words("args"));
    if command.is_empty() && arguments.is_empty() {
        let spec = spec.clone();
        document.slot(move |name, value| {
            let words = engine::first_arguments(name, value, spec.text_at(&["image"])?)?;
            let key = if name == nim::COMMAND { "command" } else { "args" };
            Some(vec![file.set(&spec, &[key], words.into())?])
        });
    }
    // KServe's runtimes for language models pass their arguments on to vLLM, with more of their own.
    let is_served =
        runtime.is_some_and(|runtime| ["vllm", "huggingface"].iter().any(|name| runtime.to_lowercase().contains(name)));
    if is_served && command.is_empty() {
        document.group().is_wrapped = true;
        engine::read(document, &arguments, None);
    } else {
        // KubeRay gives its containers a command of its own.
        if command.is_empty() && !document.text.contains("ray.io/") {
            image::find_repeated_entrypoint(document, &arguments);
        }
        image::run(document, &command, &arguments, None);
    }
}

fn nim_service<'a>(document: &mut Document<'a>, file: File<'a>, spec: &Rc<Node>) {
    let part = |key| spec.text_at(&["image", key]).unwrap_or_default();
    image::enter(document, Platform::Kubernetes, Some(&format!("{}:{}", part("repository"), part("tag"))));
    resources(document, file, spec);
    field(document, file, spec, "--shm-size", &["storage", "sharedMemorySizeLimit"]);
    nim::read(document, &[], None);
}
