//! The values of the chart among vLLM's examples, whose `image.command` is the whole command.

use std::rc::Rc;

use super::{enter, number};
use crate::launch::chart::Chart;
use crate::launch::document::Document;
use crate::launch::image;
use crate::launch::yaml::container::{self, Probe};
use crate::launch::yaml::edit::File;
use crate::launch::yaml::tree::Node;

/// The chart's defaults.
const REPOSITORY: &str = "vllm/vllm-openai";
const LIVENESS_PROBE: Probe = Probe { delay: 15, period: 10, failures: 3, is_always_set: false };

pub fn is_values(root: &Node) -> bool {
    root.items_at(&["image", "command"]).iter().any(|word| word.text().is_some_and(|word| word.contains("vllm")))
}

pub fn read<'a>(document: &mut Document<'a>, file: File<'a>, root: &Rc<Node>) {
    let Some(spec) = root.get(&["image"]) else { return };
    let (repository, tag) = (spec.text_at(&["repository"]), spec.text_at(&["tag"]));
    enter(document, Chart::Vllm, Some(&format!("{}:{}", repository.unwrap_or(REPOSITORY), tag.unwrap_or("latest"))));
    container::limits(document, file, root);
    if !document.own_entries().any(|entry| entry.name == "--gpus") {
        // The chart's default, or another file of values, grants them.
        document.entry("--gpus", "resources", None, root.span.start);
    }
    // The chart has no key for a volume or a start-up probe, so values with one are for a fork of it.
    let is_volume = |key: &str| ["volume", "shm"].iter().any(|word| key.to_lowercase().contains(word));
    if let Some((key, _)) = root.pairs().find(|(key, _)| key.text().is_some_and(is_volume)) {
        document.entry("--shm-size", key.text().unwrap_or_default(), None, key.span.start);
    }
    if root.get(&["startupProbe"]).is_some() {
        container::probe(document, file, root, "startupProbe", Probe::default());
    }
    container::probe(document, file, root, "livenessProbe", LIVENESS_PROBE);
    let variables = container::environment(document, file, spec);
    if root.items_at(&["extraContainers"]).is_empty() && root.items_at(&["extraInit", "initContainers"]).is_empty() {
        let port = root.get(&["containerPort"]).zip(number(root, &["containerPort"]));
        document.group().published.extend(port.map(|(node, port)| (port, node.span.start)));
    }
    image::run(document, &container::words(file, spec.get(&["command"]), &variables), &[], None);
}
