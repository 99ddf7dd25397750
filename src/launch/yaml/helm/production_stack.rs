//! The values of vLLM's production-stack: one engine for each item of `servingEngineSpec.modelSpec`.

use std::rc::Rc;

use super::{enter, is_off, number, offer_key, offer_list, read_key};
use crate::launch::chart::{Chart, Key};
use crate::launch::document::Document;
use crate::launch::engine;
use crate::launch::yaml::edit::File;
use crate::launch::yaml::tree::Node;
use crate::launch::yaml::{container, field};

const EXTRA_ARGS: &[&str] = &["vllmConfig", "extraArgs"];
const TENSOR_PARALLEL: &[&str] = &["vllmConfig", "tensorParallelSize"];
/// Only the chart's RayCluster renders this.
const PIPELINE_PARALLEL: Key = ("--pipeline-parallel-size", &["vllmConfig", "pipelineParallelSize"]);
const VISIBLE_DEVICES: Key = ("CUDA_VISIBLE_DEVICES", &["lmcacheConfig", "cudaVisibleDevices"]);
/// The chart's defaults.
const SHM_SIZE: &str = "20Gi";
const STARTUP_PROBE: container::Probe = container::Probe { delay: 15, period: 10, failures: 60, is_always_set: true };

pub fn read<'a>(document: &mut Document<'a>, file: File<'a>, engines: &Rc<Node>) {
    let models = engines.items_at(&["modelSpec"]).iter().filter(|_| !is_off(engines, &["enableEngine"]));
    for model in models.filter(|model| !is_off(model, &["enabled"])) {
        document.within(model.span.start, |document| {
            document.group().names.extend(model.text_at(&["name"]).map(str::to_owned));
            read_model(document, file, engines, model);
        });
    }
}

fn read_model<'a>(document: &mut Document<'a>, file: File<'a>, engines: &Rc<Node>, model: &Rc<Node>) {
    let image = model.text_at(&["repository"]).zip(model.text_at(&["tag"]));
    enter(document, Chart::ProductionStack, image.map(|(repository, tag)| format!("{repository}:{tag}")).as_deref());
    let variables = container::environment(document, file, model);
    read_key(document, file, model, VISIBLE_DEVICES);
    if model.text_at(&["vllmConfig", "v0"]) == Some("1") {
        document.entry("VLLM_USE_V1", "vllmConfig.v0", Some("0".to_owned()), model.span.start);
    }
    let runtime_owner = if model.get(&["runtimeClassName"]).is_some() { model } else { engines };
    field(document, file, runtime_owner, "--runtime", &["runtimeClassName"]);

    // `resources` takes the place of the shorthand keys.
    let has_resources = model.get(&["resources", "limits"]).is_some();
    let has_gpus = model.text_at(&["requestGPUType"]).is_none_or(|kind| !kind.contains("tpu"));
    let keys = Chart::ProductionStack.keys().iter().copied().filter(|&(setting, _)| match setting {
        "--shm-size" => model.get(TENSOR_PARALLEL).is_some(),
        "--gpus" => has_gpus && !has_resources,
        "--memory" | "resources.requests.memory" | "resources.requests.cpu" => !has_resources,
        _ => true,
    });
    let mut keys: Vec<Key> = keys.collect();
    if has_resources {
        container::limits(document, file, model);
    }
    // The chart mounts `/dev/shm` only for an engine that has this key.
    if model.get(TENSOR_PARALLEL).is_none() {
        container::shared_memory(document, file, (model, "extraVolumes"), (model, "extraVolumeMounts"));
    } else if model.get(&["shmSize"]).is_none() {
        document.entry("--shm-size", "shmSize", Some(SHM_SIZE.to_owned()), model.span.start);
    }
    match model.get(&["raySpec"]).filter(|ray| !is_off(ray, &["enabled"])) {
        Some(ray) => {
            keys.push(PIPELINE_PARALLEL);
            let workers = number(model, &["replicaCount"]).zip(number(model, &["requestGPU"]));
            let gpus = workers.zip(number(ray, &["headNode", "requestGPU"]));
            document.group().group_gpus =
                gpus.and_then(|((pods, each), head)| pods.checked_mul(each)?.checked_add(head));
            document.entry("--distributed-executor-backend", "raySpec", Some("ray".to_owned()), ray.span.start);
        }
        None => container::probe(document, file, engines, "startupProbe", STARTUP_PROBE),
    }

    keys.iter().for_each(|&key| read_key(document, file, model, key));
    engine::read_options(document, &container::words(file, model.get(EXTRA_ARGS), &variables));
    offer_list(document, file, model, EXTRA_ARGS);
    keys.iter().for_each(|&key| offer_key(document, file, model, key));
}
