//! The values of llm-d's modelservice chart: the containers under `prefill` and `decode`.

use std::rc::Rc;

use super::{enter, is_off, number, offer_key, offer_list, read_key};
use crate::launch::chart::Chart;
use crate::launch::document::Document;
use crate::launch::yaml::container;
use crate::launch::yaml::edit::File;
use crate::launch::yaml::tree::Node;
use crate::launch::{engine, image};

const ROLES: [&str; 2] = ["prefill", "decode"];

pub fn is_values(root: &Node) -> bool {
    let mut containers = ROLES.iter().flat_map(|role| root.items_at(&[role, "containers"]));
    root.get(&["modelArtifacts"]).is_some() || containers.any(|spec| spec.get(&["modelCommand"]).is_some())
}

pub fn read<'a>(document: &mut Document<'a>, file: File<'a>, root: &Rc<Node>) {
    let roles = root
        .pairs()
        .filter(|(key, role)| ROLES.contains(&key.text().unwrap_or_default()) && !is_off(role, &["create"]));
    for (name, role) in roles {
        for spec in role.items_at(&["containers"]) {
            document.within(spec.span.start, |document| {
                document.group().names.extend(name.text().map(str::to_owned));
                read_container(document, file, root, role, spec);
            });
        }
    }
}

fn read_container<'a>(document: &mut Document<'a>, file: File<'a>, root: &Node, role: &Rc<Node>, spec: &Rc<Node>) {
    let image = spec.text_at(&["image"]);
    enter(document, Chart::LlmD, image);
    container::limits(document, file, spec);
    if !document.own_entries().any(|entry| entry.name == "--gpus") {
        // The chart asks for as many as the parallelism takes.
        document.entry("--gpus", "parallelism", None, spec.span.start);
    }
    let extra = spec.get(&["extraConfig"]);
    for name in container::PROBES {
        let owner = extra.filter(|extra| extra.get(&[name]).is_some()).unwrap_or(spec);
        container::probe(document, file, owner, name, container::Probe::default());
    }
    container::shared_memory(document, file, (role, "volumes"), (spec, "volumeMounts"));
    let variables = container::environment(document, file, spec);
    let is_multinode = root.text_at(&["multinode"]) == Some("true");
    if is_multinode {
        let pods = number(role, &["parallelism", "workers"]).map(|pods| pods.to_string());
        document.entry("--nodes", "parallelism.workers", pods, role.span.start);
    }

    let words = |key| container::words(file, spec.get(&[key]), &variables);
    let is_vllm = match spec.text_at(&["modelCommand"]) {
        Some("vllmServe") => true,
        Some("imageDefault") => image.is_some_and(|image| !image.contains("inference-sim")),
        _ => return image::run(document, &words("command"), &words("args"), None),
    };
    if !is_vllm {
        return;
    }
    if let Some(uri) = root.get(&["modelArtifacts", "uri"]) {
        let hub_name = uri.text().and_then(|uri| uri.strip_prefix("hf://"));
        let model = hub_name.or(root.text_at(&["modelArtifacts", "name"])).filter(|name| !name.contains("{{"));
        document.entry("--model", "modelArtifacts.uri", model.map(str::to_owned), uri.span.start);
    }
    let keys = Chart::LlmD.keys();
    keys.iter().for_each(|&key| read_key(document, file, role, key));
    if let (None, Some(data), Some(pods @ 2..)) = (
        role.get(&["parallelism", "dataLocal"]),
        number(role, &["parallelism", "data"]),
        number(role, &["parallelism", "workers"]),
    ) {
        let local = Some((data / pods).to_string());
        document.entry("--data-parallel-size-local", "parallelism.workers", local, role.span.start);
    }
    engine::read_options(document, &words("args"));
    document.group().is_wrapped =
        spec.text_at(&["modelCommand"]) != Some("vllmServe") && !image.is_some_and(image::starts_server);
    offer_list(document, file, spec, &["args"]);
    keys.iter().for_each(|&key| offer_key(document, file, role, key));
}
