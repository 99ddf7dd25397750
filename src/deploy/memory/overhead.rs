//! What the engine takes beside the weights and the KV cache. The form of each term is from vLLM's source, and its
//! coefficients are fitted to the logs of real starts.

use super::resolved::Resolved;
use crate::deploy::{Bytes, Model, shape::Vision};

/// The sizes of an 8B model, which stand in for those of an unknown one.
const TYPICAL_HIDDEN_SIZE: f64 = 4096.0;
const TYPICAL_WIDTH: f64 = 14_336.0;
const TYPICAL_VOCABULARY: f64 = 128_256.0;
const TYPICAL_LAYERS: usize = 32;

/// Bytes for each logit in the sampler. Top-p sorted the logits before 0.17, and has a Triton kernel since.
const SORTING_SAMPLER: Bytes = Bytes(38.3);
const TRITON_SAMPLER: Bytes = Bytes(14.6);
/// The hidden states that are alive during sampling, for each batched token.
const STATES_WHILE_SAMPLING: f64 = 1.4;
/// The tokens of the largest image in a tower that takes any resolution.
const LARGEST_IMAGE_TOKENS: u64 = 16_384;

/// The peak of the profiling run: the largest of the forward pass, the sampler and the vision tower.
pub fn activations(run: &Resolved) -> Bytes {
    if run.hardware.is_cpu {
        return Bytes::default();
    }
    let encoder = run.model.and_then(|model| model.vision).filter(|_| !run.settings.is_text_only);
    let beside = sampler(run).max(encoder.map_or(Bytes::default(), |vision| vision_tower(vision, run)));
    // From 0.13 the experts' workspace is kept, so it adds to every peak.
    let workspace = run.model.map_or(Bytes::default(), |model| expert_workspace(model, run));
    if run.is_from(13, 0) { forward(run).max(beside) + workspace } else { (forward(run) + workspace).max(beside) }
}

pub fn sorts_logits(run: &Resolved) -> bool {
    !run.is_from(17, 0)
}

/// One vector of the hidden size for each batched token.
fn hidden_states(run: &Resolved) -> Bytes {
    run.element() * run.batched_tokens() as f64 * run.model.map_or(TYPICAL_HIDDEN_SIZE, |model| model.hidden_size)
}

/// The widest feed-forward network holds its gate, its up projection and their product.
fn forward(run: &Resolved) -> Bytes {
    let widest = |model: &Model| model.layers.iter().map(|layer| layer.dense_width).fold(0.0, f64::max);
    let width = run.model.map_or(TYPICAL_WIDTH, widest) / run.tensor_ranks();
    run.element() * run.batched_tokens() as f64 * 3.0 * width + hidden_states(run) * 4.0
}

fn sampler(run: &Resolved) -> Bytes {
    if run.is_pooling() {
        return Bytes::default();
    }
    let logits = run.sequences() as f64 * run.model.map_or(TYPICAL_VOCABULARY, |model| model.vocabulary);
    let per_logit = if sorts_logits(run) { SORTING_SAMPLER } else { TRITON_SAMPLER };
    per_logit * logits + hidden_states(run) * STATES_WHILE_SAMPLING
}

/// The fused kernel's two buffers, with a row for each token and active expert.
fn expert_workspace(model: &Model, run: &Resolved) -> Bytes {
    let Some(experts) = model.experts() else { return Bytes::default() };
    let width = experts.width / run.tensor_ranks();
    let rows = (run.batched_tokens() * run.settings.data_parallel.unwrap_or(1)) as f64 * experts.active;
    run.element() * rows * ((2.0 * width).max(experts.input_size) + width.max(experts.input_size))
}

/// vLLM profiles the tower with as many of the largest images as one batch holds, and at least one.
fn vision_tower(vision: Vision, run: &Resolved) -> Bytes {
    // Before 0.14 the largest input is a video that grows with the context.
    let video = run.context().filter(|_| !run.is_from(14, 0)).unwrap_or(0);
    // V0 profiles a request that holds both an image and a video.
    let tokens = if run.is_v0() { u64::MAX } else { video }.clamp(LARGEST_IMAGE_TOKENS, 2 * LARGEST_IMAGE_TOKENS);
    let any_resolution = tokens as f64 * vision.patches_per_token;
    let image = vision.image_patches.unwrap_or(any_resolution);
    let images = (run.batched_tokens() as f64 * vision.patches_per_token / image).floor().max(1.0);
    run.element() * images * image * (2.0 * vision.width / run.tensor_ranks() + 6.0 * vision.hidden_size)
}

/// What libraries allocate outside PyTorch: kernels, cuBLAS and the buffers of collectives.
pub fn non_torch(run: &Resolved, weights: Bytes) -> Bytes {
    let hardware = run.hardware;
    if hardware.is_cpu {
        // The worker's Python process.
        return Bytes::GIB * 1.5;
    }
    if hardware.is_unified() {
        // Whatever the host allocates while the model loads counts too.
        return Bytes::GIB * 0.8 + weights * 0.04;
    }
    let is_data_centre = matches!(hardware.generation(), Some(9 | 10));
    let alone = match (run.is_from(16, 0), is_data_centre) {
        _ if hardware.is_amd() => 0.5,
        (true, true) => 0.25,
        (true, false) => 0.15,
        (false, _) => 0.07,
    };
    let collectives = match (run.settings.parallelism.tensor, is_data_centre) {
        (1, _) => 0.0,
        // The compiler fuses all-reduce with the norm after it, in a workspace of its own.
        (_, true) if run.is_from(16, 0) && !run.settings.is_eager => 1.85,
        (_, true) => 0.4,
        (_, false) => 0.1,
    };
    // Early V1 charged the budget for all that was on the device.
    let counts_context = !run.is_v0() && !run.is_from(9, 1);
    Bytes::GIB * (alone + collectives) + if counts_context { hardware.held_at_start() } else { Bytes::default() }
}

/// One graph is captured for each layer and batch size, up to twice the sequences.
pub fn graphs(run: &Resolved) -> Bytes {
    const BASE_MIB: f64 = 50.0;
    const MIB_PER_GRAPH: f64 = 0.36;
    if run.settings.is_eager || run.hardware.is_cpu {
        return Bytes::default();
    }
    // The sizes are 1, 2, 4, the multiples of 8 up to 256, and those of 16 up to 512.
    let largest = (2 * run.sequences()).min(512);
    let sizes = 3 + largest.min(256) / 8 + largest.saturating_sub(256) / 16;
    let layers = run.model.map_or(TYPICAL_LAYERS, |model| model.layers.len()) as f64;
    Bytes::MIB * (BASE_MIB + MIB_PER_GRAPH * sizes as f64 * layers / run.settings.parallelism.pipeline as f64)
}
