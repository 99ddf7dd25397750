//! How the KV cache is cut into blocks, and how many a request takes. Follows vllm/v1/core/kv_cache_utils.py.
//!
//! Layers are cut into groups of one size. A block holds some tokens, or one recurrent state, for each layer
//! of one group.

use itertools::Itertools;

use super::resolved::Resolved;
use crate::deploy::{
    Bytes, Model,
    shape::{Attention, Layer},
};

/// Each FP8 scale of sparse MLA covers this many elements, and takes four bytes.
const SCALE_GROUP: f64 = 128.0;

/// What a layer keeps of a request.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Retention {
    AllTokens,
    Window(u64),
    State,
}

/// Layers that keep the same, and whose `size` is the same: that of one token, or of one state.
#[derive(Clone, Copy, Debug)]
struct LayerKind {
    retention: Retention,
    size: Bytes,
    layers: u64,
}

/// The groups that are made of one kind of layer.
#[derive(Clone, Copy, Debug)]
struct LayerGroups {
    retention: Retention,
    count: u64,
    block_tokens: u64,
}

/// The part of a layout that does not depend on the requests.
pub struct Blocks {
    groups: Vec<LayerGroups>,
    size: Bytes,
}

pub struct CacheLayout<'a> {
    run: &'a Resolved<'a>,
    groups: &'a [LayerGroups],
    pub block: Bytes,
}

impl Blocks {
    fn new(model: &Model, run: &Resolved) -> Self {
        let kinds = kinds(model, run);
        let is_attention = |kind: &&LayerKind| kind.retention != Retention::State;
        let largest =
            |kinds: &mut dyn Iterator<Item = &LayerKind>| kinds.map(|kind| kind.size).fold(Bytes(0.0), Bytes::max);
        let token = largest(&mut kinds.iter().filter(is_attention));
        let state = largest(&mut kinds.iter().filter(|kind| !is_attention(kind)));
        // The attention block grows until it is as large as one recurrent state.
        let unit = base_block_tokens(model, run);
        let block_tokens = unit * ((state / (token * unit as f64)).ceil() as u64).max(1);

        if kinds.iter().all(|kind| kind.retention == kinds[0].retention) {
            let groups = vec![LayerGroups { retention: kinds[0].retention, count: 1, block_tokens }];
            let token: Bytes = kinds.iter().map(|kind| kind.size * kind.layers as f64).sum();
            return Self { groups, size: token * block_tokens as f64 };
        }
        let size = group_size(&kinds, run);
        let groups = kinds.iter().map(|kind| LayerGroups {
            retention: kind.retention,
            count: kind.layers.div_ceil(size),
            // A layer with smaller tokens has more of them in a block.
            block_tokens: block_tokens * ((token / kind.size) as u64).max(1),
        });
        Self { groups: groups.collect(), size: token * (block_tokens * size) as f64 }
    }
}

impl<'a> CacheLayout<'a> {
    pub fn new(model: &Model, run: &'a Resolved<'a>) -> Self {
        let Blocks { groups, size } = run.blocks.get_or_init(|| Blocks::new(model, run));
        Self { run, groups, block: *size }
    }

    pub fn blocks_in(&self, size: Bytes) -> u64 {
        (size / self.block) as u64
    }

    /// The most that one request of `context` tokens holds at a time.
    pub fn blocks_per_request(&self, context: u64) -> u64 {
        let (run, settings) = (self.run, self.run.settings);
        // With asynchronous scheduling, one batch more than the pipeline's stages is in flight.
        let batches = if run.is_from(26, 0) { settings.parallelism.pipeline + 1 } else { 1 };
        let caches_prefixes = settings.caches_prefixes.unwrap_or(run.is_from(28, 0));
        let blocks = |groups: &LayerGroups| match groups.retention {
            Retention::AllTokens => context.div_ceil(groups.block_tokens * settings.context_parallel.unwrap_or(1)),
            Retention::Window(window) => {
                (window - 1 + batches * run.batched_tokens()).min(context).div_ceil(groups.block_tokens) + 1
            }
            Retention::State => 1 + u64::from(caches_prefixes) + settings.speculative_tokens,
        };
        self.groups.iter().map(|groups| groups.count * blocks(groups)).sum()
    }

    /// The "GPU KV cache size" that the release logs.
    pub fn logged_tokens(&self, blocks: u64, context: u64) -> u64 {
        if self.run.is_from(20, 1) {
            return (blocks as f64 * context as f64 / self.blocks_per_request(context) as f64) as u64;
        }
        let groups: u64 = self.groups.iter().map(|groups| groups.count).sum();
        let smallest = self.groups.iter().map(|groups| groups.block_tokens).min().unwrap_or(0);
        (blocks / groups).saturating_mul(smallest * self.run.settings.context_parallel.unwrap_or(1))
    }
}

fn base_block_tokens(model: &Model, run: &Resolved) -> u64 {
    let is_latent = model.layers.iter().any(|layer| matches!(layer.attention, Some(Attention::Latent { .. })));
    run.settings.block_size.unwrap_or(if run.hardware.is_cpu && !is_latent { 128 } else { 16 })
}

/// That of the rarest kind, unless the commonest has few more layers: then padding wastes less.
fn group_size(kinds: &[LayerKind], run: &Resolved) -> u64 {
    let counts = || kinds.iter().map(|kind| kind.layers);
    let (fewest, most) = (counts().min().unwrap_or(1), counts().max().unwrap_or(1));
    let tolerance = match (run.is_from(18, 0), run.is_from(12, 0)) {
        (true, _) => 1.5,
        (false, true) => 1.25,
        (false, false) => 1.0,
    };
    if (most as f64) < fewest as f64 * tolerance { most } else { fewest }
}

/// The cached layers of one pipeline stage, by kind.
fn kinds(model: &Model, run: &Resolved) -> Vec<LayerKind> {
    let drafts = if run.settings.loads_draft_layers { model.draft_layers as usize } else { 0 };
    let last_attention = model.layers.iter().rev().find_map(|layer| layer.attention);
    let draft = Layer { attention: last_attention, ..Layer::default() };
    let layers = model.layers.iter().chain(std::iter::repeat_n(&draft, drafts.min(model.layers.len())));
    // Most layers are alike, and the solver asks hundreds of times.
    let alike: Vec<_> =
        layers.dedup_by_with_count(|a, b| a.attention == b.attention && a.recurrence == b.recurrence).collect();
    let attention = |&(count, layer): &(usize, &Layer)| Some((attention_cache(layer.attention?, run)?, count));
    let mut caches: Vec<_> = alike.iter().filter_map(attention).collect();
    // Without the hybrid manager, a model with mixed layers keeps every token in all of them.
    let has_manager = run.is_from(9, 1) && !run.is_v0() && !run.settings.disables_hybrid_cache;
    let is_mixed = caches.iter().any(|((retention, _), _)| *retention == Retention::AllTokens);
    if !has_manager && (is_mixed || !run.is_from(9, 1)) {
        for ((retention, _), _) in &mut caches {
            *retention = Retention::AllTokens;
        }
    }
    let state = |&(count, layer): &(usize, &Layer)| Some(((Retention::State, state_size(layer, model, run)?), count));
    caches.extend(alike.iter().filter_map(state));

    let mut kinds: Vec<LayerKind> = Vec::new();
    for ((retention, size), count) in caches {
        match kinds.iter_mut().find(|kind| kind.retention == retention && kind.size == size) {
            Some(kind) => kind.layers += count as u64,
            None => kinds.push(LayerKind { retention, size, layers: count as u64 }),
        }
    }
    for kind in &mut kinds {
        kind.layers = kind.layers.div_ceil(run.settings.parallelism.pipeline);
    }
    kinds
}

/// What the layer keeps, and the size of one token on one GPU.
fn attention_cache(attention: Attention, run: &Resolved) -> Option<(Retention, Bytes)> {
    let element = run.cache_element();
    match attention {
        Attention::Grouped { shares_cache: true, .. } => None,
        Attention::Grouped { kv_heads, head_size, window, .. } => {
            let heads = (kv_heads / run.settings.parallelism.tensor).max(1) as f64;
            Some((window.map_or(Retention::AllTokens, Retention::Window), element * 2.0 * heads * head_size))
        }
        // Every rank holds the whole latent vector.
        Attention::Latent { rank, rope_size, indexer_size } => {
            let with_scales = |elements: f64| Bytes(elements + 4.0 * elements / SCALE_GROUP);
            let latent = match indexer_size {
                // Sparse MLA's FP8 format leaves the rotary part in 16 bits.
                Some(_) if element < run.element() => with_scales(rank) + Bytes(2.0 * rope_size),
                _ => element * (rank + rope_size),
            };
            Some((Retention::AllTokens, latent + with_scales(indexer_size.unwrap_or(0.0))))
        }
    }
}

fn state_size(layer: &Layer, model: &Model, run: &Resolved) -> Option<Bytes> {
    let recurrence = layer.recurrence?;
    let is_fp32 = run.settings.has_fp32_state.unwrap_or(model.has_fp32_state);
    let history = recurrence.kernel - 1.0 + run.settings.speculative_tokens as f64;
    let state = if is_fp32 { Bytes(4.0) } else { run.element() } * recurrence.state;
    Some((run.element() * recurrence.convolution_width * history + state) / run.tensor_ranks())
}
