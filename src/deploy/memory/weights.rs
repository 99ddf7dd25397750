//! The weights on one GPU.

use std::ops::Range;

use super::resolved::Resolved;
use crate::deploy::{
    Bytes, Model, Precision,
    shape::{Component, Sharding, Storage, Tensor},
};

/// The share of a typical model that quantizers leave in 16 bits.
const SPARED_SHARE: f64 = 0.12;
/// The share of a typical model that each rank holds whole.
const REPLICATED_SHARE: f64 = 0.01;

/// Those of the fullest pipeline stage, before any offload.
pub fn on_gpu(model: &Model, run: &Resolved) -> Bytes {
    let (stages, layers) = (run.settings.parallelism.pipeline as usize, model.layers.len());
    let stage = |index| of_stage(model, run, &(layers * index / stages..layers * (index + 1) / stages));
    *run.weights.get_or_init(|| (0..stages).map(stage).fold(Bytes::default(), Bytes::max))
}

fn of_stage(model: &Model, run: &Resolved, layers: &Range<usize>) -> Bytes {
    let (is_first, is_last) = (layers.start == 0, layers.end == model.layers.len());
    let is_tied = !model.tensors.iter().any(|tensor| tensor.component == Component::Head);
    let is_loaded = |tensor: &&Tensor| match (tensor.layer, tensor.component) {
        (Some(layer), _) => layers.contains(&layer),
        (None, Component::Embedding) => is_first || (is_last && is_tied),
        (None, Component::Head) => is_last && !run.is_pooling(),
        (None, Component::Draft) => is_last && run.settings.loads_draft_layers,
        (None, Component::Encoder) => !run.settings.is_text_only,
        (None, _) => true,
    };
    let padding = expert_padding(model, run);
    let share = |tensor: &Tensor| match (tensor.component, tensor.sharding) {
        // Experts are spread over the data-parallel ranks too, with or without expert parallelism.
        (Component::Experts, _) => padding / (run.tensor_ranks() * run.settings.data_parallel.unwrap_or(1) as f64),
        (_, Sharding::Even) => run.tensor_ranks().recip(),
        (_, Sharding::AtMost(ranks)) => run.tensor_ranks().min(ranks as f64).recip(),
    };
    model.tensors.iter().filter(is_loaded).map(|tensor| loaded_size(tensor, model, run) * share(tensor)).sum()
}

fn loaded_size(tensor: &Tensor, model: &Model, run: &Resolved) -> Bytes {
    let is_quantized_on_load =
        model.precision.is_none() && matches!(tensor.component, Component::Linear | Component::Experts);
    match (tensor.storage, run.settings.precision) {
        (Storage::Quantized(size), _) => size,
        (Storage::Elements(count), Some(precision)) if is_quantized_on_load => precision.size_of(count),
        (Storage::Elements(count), _) => run.element() * count,
    }
}

/// MXFP4 kernels pad each expert's matrices to whole tiles.
fn expert_padding(model: &Model, run: &Resolved) -> f64 {
    let Some(experts) = model.experts().filter(|_| model.precision == Some(Precision::Mxfp4)) else { return 1.0 };
    let tile = match run.hardware.generation() {
        _ if run.hardware.is_amd() => 256.0,
        Some(10) => 256.0,
        Some(9) | None => 64.0,
        Some(_) => 128.0,
    };
    let padded = |size: f64, tile: f64| (size / tile).ceil() * tile / size;
    padded(experts.input_size, 256.0) * padded(experts.width / run.tensor_ranks(), tile)
}

/// For a model of unknown shape: one GPU's share of its size in 16 bits. Only ratios of it are used.
pub fn typical_share(run: &Resolved) -> f64 {
    let width = run.element().0 / 2.0;
    let quantized = |precision: Precision| SPARED_SHARE * width + (1.0 - SPARED_SHARE) * precision.bits() / 16.0;
    let sharded = REPLICATED_SHARE + (1.0 - REPLICATED_SHARE) / run.settings.parallelism.gpus() as f64;
    run.settings.precision.map_or(width, quantized) * sharded
}
