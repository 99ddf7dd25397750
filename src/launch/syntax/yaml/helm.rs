//! Helm values, read as each chart's templates would render them.

use super::edit::typed;
use super::fields::fields;
use super::pod::{self, Probe};
use super::tree::YamlNode;
use crate::launch::dialect::{Chart, ChartKey, Platform, SettingKind, image, spelling, units};
use crate::launch::document::{Document, PublishedPort};
use crate::launch::programs::{container, server};
use crate::launch::text::{Splice, boolean};

/// Helm reads every number as a float and would render this as `1e+06`, so larger numbers are written as strings.
const MIN_EXPONENT_FORM: f64 = 1e6;
const LLM_D_ROLES: [&str; 2] = ["prefill", "decode"];

/// Reads the values of a supported chart. Returns false for any other YAML.
pub fn read<'a>(document: &mut Document<'a>, root: &YamlNode<'a>) -> bool {
    if root.get(&["kind"]).is_some() {
        return false;
    }
    let mut llm_d_containers = LLM_D_ROLES.iter().flat_map(|role| root.items_at(&[role, "containers"]));
    let command = root.items_at(&["image", "command"]);
    if let Some(engines) = root.get(&["servingEngineSpec"]) {
        let models = engines.items_at(&["modelSpec"]).iter().filter(|_| !is_off(engines, &["enableEngine"]));
        for model in models.filter(|model| !is_off(model, &["enabled"])) {
            document.in_group(model.span.start, |document| production_stack(document, engines, model));
        }
    } else if root.get(&["modelArtifacts"]).is_some()
        || llm_d_containers.any(|spec| spec.get(&["modelCommand"]).is_some())
    {
        let roles = root.pairs().filter_map(|(name, role)| Some((name.text()?, role)));
        for (name, role) in roles.filter(|(name, role)| LLM_D_ROLES.contains(name) && !is_off(role, &["create"])) {
            for spec in role.items_at(&["containers"]) {
                document.in_group(spec.span.start, |document| llm_d(document, root, name, role, spec));
            }
        }
    } else if command.iter().filter_map(YamlNode::text).any(|word| word.contains("vllm")) {
        document.in_group(root.span.start, |document| vllm_chart(document, root));
    } else {
        return false;
    }
    true
}

/// One engine of vLLM's production-stack: an item of `servingEngineSpec.modelSpec`.
fn production_stack<'a>(document: &mut Document<'a>, engines: &YamlNode<'a>, model: &YamlNode<'a>) {
    // The chart's defaults.
    const SHM_SIZE: &str = "20Gi";
    const STARTUP_PROBE: Probe = Probe { delay: 15, period: 10, failures: 60, is_always_set: true };
    document.group().names.extend(model.text_at(&["name"]).map(str::to_owned));
    let image = model.text_at(&["repository"]).zip(model.text_at(&["tag"]));
    enter(document, Chart::ProductionStack, image.map(|(repository, tag)| format!("{repository}:{tag}")).as_deref());
    pod::environment(document, model);
    read_key(document, model, ("CUDA_VISIBLE_DEVICES", "lmcacheConfig.cudaVisibleDevices"));
    if model.text_at(&["vllmConfig", "v0"]) == Some("1") {
        document.entry("VLLM_USE_V1", "vllmConfig.v0", Some("0".to_owned()), model.span.start);
    }
    let runtime_owner = if model.get(&["runtimeClassName"]).is_some() { model } else { engines };
    fields(document, runtime_owner, &["--runtime"]);

    // `resources` takes the place of the shorthand keys.
    let has_resources = model.get(&["resources", "limits"]).is_some();
    let has_gpus = model.text_at(&["requestGPUType"]).is_none_or(|kind| !kind.contains("tpu"));
    // The chart mounts `/dev/shm` only for an engine that has this key.
    let mounts_shm = model.get(&["vllmConfig", "tensorParallelSize"]).is_some();
    let mut keys = Chart::ProductionStack.keys();
    keys.retain(|&(setting, _)| match setting {
        "--shm-size" => mounts_shm,
        "--gpus" => has_gpus && !has_resources,
        "--memory" | "resources.requests.memory" | "resources.requests.cpu" => !has_resources,
        _ => true,
    });
    if has_resources {
        pod::limits(document, model);
    }
    if !mounts_shm {
        pod::shared_memory(document, (model, "extraVolumes"), (model, "extraVolumeMounts"));
    } else if model.get(&["shmSize"]).is_none() {
        document.entry("--shm-size", "shmSize", Some(SHM_SIZE.to_owned()), model.span.start);
    }
    match model.get(&["raySpec"]).filter(|ray| !is_off(ray, &["enabled"])) {
        Some(ray) => {
            // Only the chart's RayCluster renders this.
            keys.push(("--pipeline-parallel-size", "vllmConfig.pipelineParallelSize"));
            let workers = number(model, &["replicaCount"]).zip(number(model, &["requestGPU"]));
            let gpus = workers.zip(number(ray, &["headNode", "requestGPU"]));
            document.group().total_gpus =
                gpus.and_then(|((pods, each), head)| pods.checked_mul(each)?.checked_add(head));
            document.entry("--distributed-executor-backend", "raySpec", Some("ray".to_owned()), ray.span.start);
        }
        None => pod::probe(document, engines, "startupProbe", STARTUP_PROBE),
    }

    read_engine(document, model, &keys, (model, &["vllmConfig", "extraArgs"]));
}

/// One container of a role in llm-d's modelservice chart.
fn llm_d<'a>(document: &mut Document<'a>, root: &YamlNode, name: &str, role: &YamlNode<'a>, spec: &YamlNode<'a>) {
    document.group().names.push(name.to_owned());
    let image = spec.text_at(&["image"]);
    enter(document, Chart::LlmD, image);
    pod::limits(document, spec);
    if !document.own_entries().any(|entry| entry.name == "--gpus") {
        // The chart derives the GPU count from the parallelism.
        document.entry("--gpus", "parallelism", None, spec.span.start);
    }
    let extra = spec.get(&["extraConfig"]);
    for name in pod::PROBES {
        let owner = extra.filter(|extra| extra.get(&[name]).is_some()).unwrap_or(spec);
        pod::probe(document, owner, name, Probe::default());
    }
    pod::shared_memory(document, (role, "volumes"), (spec, "volumeMounts"));
    pod::environment(document, spec);
    if root.text_at(&["multinode"]) == Some("true") {
        let pods = number(role, &["parallelism", "workers"]).map(|pods| pods.to_string());
        document.entry("--nodes", "parallelism.workers", pods, role.span.start);
    }

    let [command, arguments] = ["command", "args"].map(|key| pod::words(document, spec, &[key]));
    let is_vllm = match spec.text_at(&["modelCommand"]) {
        Some("vllmServe") => true,
        Some("imageDefault") => image.is_some_and(|image| !image.contains("inference-sim")),
        _ => return container::run(document, &command, &arguments, None),
    };
    if !is_vllm {
        return;
    }
    if let Some(uri) = root.get(&["modelArtifacts", "uri"]) {
        let hub_name = uri.text().and_then(|uri| uri.strip_prefix("hf://"));
        let model = hub_name.or(root.text_at(&["modelArtifacts", "name"])).filter(|name| !name.contains("{{"));
        document.entry("--model", "modelArtifacts.uri", model.map(str::to_owned), uri.span.start);
    }
    let parallelism = |key| number(role, &["parallelism", key]);
    if let (None, Some(data), Some(pods @ 2..)) =
        (role.get(&["parallelism", "dataLocal"]), parallelism("data"), parallelism("workers"))
    {
        let local = Some((data / pods).to_string());
        document.entry("--data-parallel-size-local", "parallelism.workers", local, role.span.start);
    }
    read_engine(document, role, &Chart::LlmD.keys(), (spec, &["args"]));
    document.group().is_wrapped =
        spec.text_at(&["modelCommand"]) != Some("vllmServe") && !image.is_some_and(image::starts_server);
}

/// `chart-helm` in vLLM's examples, whose `image.command` is the whole command.
fn vllm_chart<'a>(document: &mut Document<'a>, root: &YamlNode<'a>) {
    // The chart's defaults.
    const REPOSITORY: &str = "vllm/vllm-openai";
    const LIVENESS_PROBE: Probe = Probe { delay: 15, period: 10, failures: 3, is_always_set: false };
    let Some(spec) = root.get(&["image"]) else { return };
    let (repository, tag) = (spec.text_at(&["repository"]), spec.text_at(&["tag"]));
    enter(document, Chart::Vllm, Some(&format!("{}:{}", repository.unwrap_or(REPOSITORY), tag.unwrap_or("latest"))));
    pod::limits(document, root);
    if !document.own_entries().any(|entry| entry.name == "--gpus") {
        // The chart's default, or another file of values, grants them.
        document.entry("--gpus", "resources", None, root.span.start);
    }
    // The chart has no key for a volume or a startup probe, so values with one are for a fork of it.
    let is_volume = |key: &str| ["volume", "shm"].iter().any(|word| key.to_lowercase().contains(word));
    if let Some((key, _)) = root.pairs().find(|(key, _)| key.text().is_some_and(is_volume)) {
        document.entry("--shm-size", key.text().unwrap_or_default(), None, key.span.start);
    }
    if root.get(&["startupProbe"]).is_some() {
        pod::probe(document, root, "startupProbe", Probe::default());
    }
    pod::probe(document, root, "livenessProbe", LIVENESS_PROBE);
    pod::environment(document, spec);
    if root.items_at(&["extraContainers"]).is_empty() && root.items_at(&["extraInit", "initContainers"]).is_empty() {
        let port = root.get(&["containerPort"]).zip(number(root, &["containerPort"]));
        document.group().published.extend(port.map(|(node, port)| PublishedPort { number: port, at: node.span.start }));
    }
    container::run(document, &pod::words(document, spec, &["command"]), &[], None);
}

/// Makes the current group a container that the chart renders.
fn enter(document: &mut Document, chart: Chart, image: Option<&str>) {
    container::enter(document, Platform::Kubernetes, image);
    document.group().chart = Some(chart);
}

fn is_off(map: &YamlNode, path: &[&str]) -> bool {
    map.text_at(path).and_then(boolean) == Some("false")
}

fn number(map: &YamlNode, path: &[&str]) -> Option<u32> {
    map.text_at(path)?.parse().ok()
}

/// Records the setting that a key stands for, if the key is there.
fn read_key<'a>(document: &mut Document<'a>, map: &YamlNode<'a>, key @ (setting, spelled): ChartKey) {
    let path: &[&str] = &spelled.split('.').collect::<Vec<_>>();
    let Some(word) = map.get(path).and_then(YamlNode::word) else {
        return;
    };
    let boolean = boolean(word.text());
    // Only the keys under `vllmConfig` render a `--no-` form.
    if ["", "null"].contains(&word.text()) || (boolean == Some("false") && path.len() == 1) {
        return;
    }
    let value = boolean.map(str::to_owned).or_else(|| word.value_from(0));
    let entry = document.entry(setting, spelled, value, word.span.start).removed_by(map.unset(path));
    entry.is_argument = spelling::kind(setting) == SettingKind::Engine && setting != "--model";
    entry.argument.take_if(|_| boolean.is_some());
    let map = map.clone();
    entry.set_by(move |to| set_key(&map, key, to));
}

/// Reads the chart's keys in `map` and the extra arguments at `path` below `owner`, and adds their slots. The slot
/// added last is tried first, so a setting goes to its own key if it has one.
fn read_engine<'a>(
    document: &mut Document<'a>,
    map: &YamlNode<'a>,
    keys: &[ChartKey],
    (owner, path): (&YamlNode<'a>, &'static [&'static str]),
) {
    for &key in keys {
        read_key(document, map, key);
    }
    server::read_options(document, &pod::words(document, owner, path), None);
    // A list that has items gets its slot from the last of them.
    if owner.items_at(path).is_empty() {
        let owner = owner.clone();
        document
            .slot_for(SettingKind::Engine, move |name, value| owner.set(path, server::words_of(name, value).into()));
    }
    for &(setting, path) in keys {
        let map = map.clone();
        document.slot_named(setting, move |to| Some(vec![set_key(&map, (setting, path), to)?]));
    }
}

fn set_key(map: &YamlNode, (setting, path): ChartKey, to: &str) -> Option<Splice> {
    let text = units::value_on(Platform::Kubernetes, setting, to);
    let value = Some(typed(&text)).filter(|value| value.as_f64().is_none_or(|number| number < MIN_EXPONENT_FORM));
    map.set(&path.split('.').collect::<Vec<_>>(), value.unwrap_or_else(|| text.into()))
}
