//! Puts the machine's facts where rules and the memory model read them, and fills the blanks that they answer.

use std::sync::Arc;

use minijinja::{Value, value::Serde};

use super::Scope;
use crate::{
    deploy::{self, Bytes, MachineFacts},
    engine::observe::Facts,
    launch::Edit,
    report::placeholder,
};

const ROOM: &str = "<folder with room>";

/// The facts that hold wherever a log does not state them. Rules take vLLM's release as a sign that vLLM ran, so it
/// is given only if the launch `starts_vllm`.
pub fn facts_of(machine: &Arc<MachineFacts>, starts_vllm: bool) -> Facts {
    let package = |name: &str| machine.packages.get(name).cloned();
    let bytes = |gib: f64| format!("{:.0}", (Bytes::GIB * gib).0);
    let gpu = machine.uniform_gpu().filter(|_| !(starts_vllm && machine.is_vllm_without_cuda()));
    // The table has the size that PyTorch reports, which is a little less than `nvidia-smi`'s.
    let unlisted = gpu.filter(|gpu| deploy::gpu(&gpu.name).is_none_or(|card| card.memory_gib.is_none()));
    let texts = [
        ("platform", machine.platform.clone()),
        ("version", package("vllm").filter(|_| starts_vllm)),
        ("torch_version", package("torch")),
        ("transformers_version", package("transformers")),
        ("driver_version", machine.driver_version.clone()),
        ("gpu", gpu.map(|gpu| gpu.name.clone())),
        ("gpu_count", gpu.map(|_| machine.visible_gpus().len().to_string())),
        ("gpu_gib", unlisted.and_then(|gpu| gpu.total_gib).map(|gib| format!("{gib:.2}"))),
        ("memory_limit", machine.memory.limit_gib.map(bytes)),
        ("node_ram", machine.memory.total_gib.map(bytes)),
    ];
    let mut facts = Facts::of(texts.iter().map(|(name, text)| (*name, text.as_deref())));
    facts.machine = Some(Arc::clone(machine));
    facts
}

/// The variable `machine`. What could not be read is left out, so that it is unknown to a rule.
pub(super) fn value(machine: &MachineFacts) -> Value {
    fn prune(value: &mut serde_json::Value) {
        match value {
            serde_json::Value::Object(map) => {
                map.retain(|_, value| !value.is_null());
                map.values_mut().for_each(prune);
            }
            serde_json::Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(machine).unwrap_or_default();
    value["visible_gpus"] = serde_json::to_value(machine.visible_gpus()).unwrap_or_default();
    value["is_vllm_without_cuda"] = machine.is_vllm_without_cuda().into();
    let holders = machine
        .visible_gpus()
        .into_iter()
        .flat_map(|gpu| gpu.holders.iter().map(|holder| format!("{holder} on GPU {}", gpu.index)));
    value["gpu_holders"] = holders.collect();
    prune(&mut value);
    Serde(value).into()
}

/// Fills each blank that the machine's facts answer. Gives a sentence on each value, to show with the fix.
pub fn fill_blanks(edits: &mut [Edit], scope: &Arc<Scope>) -> Vec<String> {
    let Some(machine) = &scope.context.deployment.facts.machine else { return Vec::new() };
    let mut sentences = Vec::new();
    for Edit { setting, to } in edits {
        let Some((blank, value)) = to.as_deref().and_then(|value| Some((placeholder::find_in(value)?, value))) else {
            continue;
        };
        let filled = match blank {
            ROOM => machine.folder_with_room(setting, needed_gib(setting, scope)).map(|folder| {
                let (path, free) = (&folder.path, folder.free_gib);
                let of = if folder.is_in_ram { ", but its files take RAM" } else { "" };
                // A temp dir has to exist, and a cache needs a folder of its own.
                let own = (value == ROOM && !setting.ends_with("TMPDIR")).then(|| setting.trim_matches('-'));
                let own = own.map(|name| format!("/{}", name.to_lowercase())).unwrap_or_default();
                (format!("{path}{own}"), format!("`{path}` has {free:.0} GiB free{of}."))
            }),
            "<interface>" => (machine.default_interface.clone())
                .map(|name| (name.clone(), format!("`{name}` carries this node's default route."))),
            _ => None,
        };
        if let Some((text, sentence)) = filled {
            *to = Some(value.replacen(blank, &text, 1));
            if !sentences.contains(&sentence) {
                sentences.push(sentence);
            }
        }
    }
    sentences
}

/// The size of the download, for a folder that models go to.
fn needed_gib(setting: &str, scope: &Arc<Scope>) -> f64 {
    let download = || {
        let memory = scope.lookup("memory")?;
        let gib = ["host", "download", "gib"].into_iter().try_fold(memory, |value, key| value.get_attr(key).ok())?;
        f64::try_from(gib).ok()
    };
    ["HF_HOME", "NIM_CACHE_PATH", "--download-dir"].contains(&setting).then(download).flatten().unwrap_or_default()
}
