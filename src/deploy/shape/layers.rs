//! What each layer of a language model holds: attention, a recurrent state, a feed-forward network or experts.

use serde_json::Value;

use super::config::{Config, ConfigError, Section};

const MOST_LAYERS: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Layer {
    pub attention: Option<Attention>,
    pub recurrence: Option<Recurrence>,
    /// The width of the feed-forward network that every token passes, shared experts included; 0 if none.
    pub dense_width: f64,
    pub experts: Option<Experts>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attention {
    /// Multi-head or grouped-query attention. A layer that `shares_cache` reads an earlier layer's.
    Grouped { kv_heads: u64, head_size: f64, window: Option<u64>, shares_cache: bool },
    /// Multi-head latent attention (MLA). Sparse attention adds an indexer, with a cache of its own.
    Latent { rank: f64, rope_size: f64, indexer_size: Option<f64> },
}

/// A Mamba or gated delta net layer. Sizes count elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recurrence {
    /// The width of its output.
    pub width: f64,
    pub convolution_width: f64,
    pub kernel: f64,
    pub state: f64,
}

/// The routed experts of a mixture-of-experts layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Experts {
    pub count: f64,
    /// How many each token passes.
    pub active: f64,
    pub input_size: f64,
    pub width: f64,
}

/// How a layer mixes tokens.
#[derive(Clone, Copy, PartialEq)]
enum Mixer {
    Full,
    Sliding,
    Recurrent,
    /// Attention and Mamba side by side.
    Both,
    /// In Nemotron-H, a feed-forward network or a set of experts is a layer of its own.
    OnlyDense,
    OnlyExperts,
}

pub fn read(config: &Config) -> Result<Vec<Layer>, ConfigError> {
    let text = config.text();
    let listed = listed_mixers(text)?;
    let stated = text.count(&["num_hidden_layers", "n_layer", "num_layers", "n_layers"]);
    let count = stated.map_or(listed.len(), |count| count as usize);
    if !(1..=MOST_LAYERS).contains(&count) {
        return Err(ConfigError::Missing("num_hidden_layers"));
    }
    let has_one_part = listed.iter().any(|mixer| matches!(mixer, Mixer::OnlyDense | Mixer::OnlyExperts));
    let first_sharing = count.saturating_sub(text.count(&["num_kv_shared_layers"]).unwrap_or(0) as usize);
    let layer = |index: usize| {
        let mixer = listed.get(index).copied().unwrap_or_else(|| implied_mixer(text, index as u64));
        let shares_cache = index >= first_sharing;
        let mut layer = match mixer {
            Mixer::OnlyExperts => sparse(config)?,
            Mixer::OnlyDense => dense(config)?,
            _ if has_one_part => Layer::default(),
            _ if is_sparse(text, index as u64) => sparse(config)?,
            _ => dense(config)?,
        };
        if shares_cache && text.is("use_double_wide_mlp") {
            layer.dense_width *= 2.0;
        }
        if matches!(mixer, Mixer::Full | Mixer::Sliding | Mixer::Both) {
            layer.attention = Some(attention(config, index, mixer, shares_cache)?);
        }
        if matches!(mixer, Mixer::Recurrent | Mixer::Both) {
            layer.recurrence = Some(recurrence(config)?);
        }
        Ok(layer)
    };
    let layers = (0..count).map(layer).collect::<Result<Vec<_>, _>>()?;
    let has_cache =
        |layer: &Layer| !matches!(layer.attention, None | Some(Attention::Grouped { shares_cache: true, .. }));
    if !layers.iter().any(has_cache) {
        return Err(ConfigError::Unsupported("a model with no attention layer".to_owned()));
    }
    Ok(layers)
}

/// The mixer of each layer, where the config lists them.
fn listed_mixers(text: Section) -> Result<Vec<Mixer>, ConfigError> {
    let names: Vec<&str> = match text.word(&["hybrid_override_pattern"]) {
        Some(letters) => letters.split_inclusive(|_| true).collect(),
        None => text.list(&["layer_types", "layers_block_type"]).iter().filter_map(Value::as_str).collect(),
    };
    let mixer = |name| match name {
        // vLLM gives chunked attention a whole cache.
        "full_attention" | "attention" | "chunked_attention" | "deepseek_sparse_attention" | "*" => Ok(Mixer::Full),
        "sliding_attention" => Ok(Mixer::Sliding),
        "linear_attention" | "mamba" | "M" => Ok(Mixer::Recurrent),
        "mlp" | "-" => Ok(Mixer::OnlyDense),
        "moe" | "E" => Ok(Mixer::OnlyExperts),
        other => Err(ConfigError::Unsupported(format!("layers of the type `{other}`"))),
    };
    names.into_iter().map(mixer).collect()
}

fn implied_mixer(text: Section, index: u64) -> Mixer {
    let ends_period = |keys: &[&str]| text.count(keys).map(|period| (index + 1).is_multiple_of(period));
    let is_attention = ends_period(&["full_attention_interval"])
        .or_else(|| is_at_offset(text, "attn_layer", index))
        .or_else(|| text.0["attn_layer_indices"].as_array().map(|indices| indices.contains(&index.into())));
    let is_full = ends_period(&["sliding_window_pattern"])
        .unwrap_or_else(|| index < text.count(&["max_window_layers"]).unwrap_or(0));
    match is_attention {
        Some(false) => Mixer::Recurrent,
        _ if text.is("parallel_mamba") => Mixer::Both,
        None if !is_full => Mixer::Sliding,
        _ => Mixer::Full,
    }
}

/// Jamba's way to place a kind of layer.
fn is_at_offset(text: Section, kind: &str, index: u64) -> Option<bool> {
    let period = text.count(&[&format!("{kind}_period")])?;
    Some(index % period == text.count(&[&format!("{kind}_offset")]).unwrap_or(0))
}

fn attention(config: &Config, index: usize, mixer: Mixer, shares_cache: bool) -> Result<Attention, ConfigError> {
    let text = config.text();
    if let Some(rank) = text.size(&["kv_lora_rank"]) {
        let has_indexer = text.0["indexer_types"][index] != "shared";
        let indexer_size = text.size(&["index_head_dim"]).map(|size| if has_indexer { size } else { 0.0 });
        return Ok(Attention::Latent { rank, rope_size: text.required(&["qk_rope_head_dim"])?, indexer_size });
    }
    let is_sliding = mixer == Mixer::Sliding;
    // Gemma 4's full-attention layers have heads of their own.
    let global = |key| text.count(&[key]).filter(|_| !is_sliding);
    let kv_heads = global("num_global_key_value_heads")
        .or(text.count(&["num_key_value_heads", "num_kv_heads", "multi_query_group_num"]))
        .or(text.is("multi_query").then_some(1));
    Ok(Attention::Grouped {
        kv_heads: kv_heads.unwrap_or(config.heads()?),
        head_size: global("global_head_dim").map_or(config.head_size()?, |size| size as f64),
        window: text.count(&["sliding_window"]).filter(|_| is_sliding && text.0["use_sliding_window"] != false),
        shares_cache,
    })
}

fn recurrence(config: &Config) -> Result<Recurrence, ConfigError> {
    let text = config.text();
    let kernel = text.required(&["conv_kernel", "mamba_d_conv", "linear_conv_kernel_dim"])?;
    if let Some(value_heads) = text.size(&["linear_num_value_heads"]) {
        let key_size = text.required(&["linear_key_head_dim"])?;
        let width = value_heads * text.required(&["linear_value_head_dim"])?;
        let convolution_width = width + 2.0 * key_size * text.required(&["linear_num_key_heads"])?;
        return Ok(Recurrence { width, convolution_width, kernel, state: width * key_size });
    }
    let by_heads = text.size(&["mamba_num_heads"]).zip(text.size(&["mamba_head_dim"]));
    let width = match text.size(&["mamba_d_ssm"]).or(by_heads.map(|(heads, size)| heads * size)) {
        Some(width) => width,
        None => config.hidden_size()? * text.required(&["mamba_expand", "expand"])?,
    };
    let state_size = text.required(&["ssm_state_size", "mamba_d_state"])?;
    // Mamba 1 has no groups.
    let groups = text.size(&["n_groups", "mamba_n_groups"]).unwrap_or(0.0);
    Ok(Recurrence { width, convolution_width: width + 2.0 * groups * state_size, kernel, state: width * state_size })
}

const EXPERT_COUNT: [&str; 4] = ["num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"];
const DENSE_WIDTH: [&str; 5] = ["intermediate_size", "ffn_hidden_size", "ffn_dim", "n_inner", "ffn_size"];

fn is_sparse(text: Section, index: u64) -> bool {
    let leading_dense = text.count(&["first_k_dense_replace", "num_dense_layers", "moe_layer_start_index"]);
    let step = text.count(&["decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval"]);
    text.count(&EXPERT_COUNT).is_some_and(|count| count > 1)
        && index >= leading_dense.unwrap_or(0)
        && (index + 1).is_multiple_of(step.unwrap_or(1))
        && is_at_offset(text, "expert_layer", index) != Some(false)
        && text.0["mlp_layer_types"][index as usize] != "dense"
        && !text.list(&["mlp_only_layers"]).contains(&index.into())
}

fn dense(config: &Config) -> Result<Layer, ConfigError> {
    let text = config.text();
    let dense_width = match text.size(&["intermediate_size_mlp", "shared_intermediate_size"]) {
        Some(width) => width,
        None if text.is("plain_mlp") => text.size(&DENSE_WIDTH).unwrap_or(4.0 * config.hidden_size()?),
        None => text.required(&DENSE_WIDTH)?,
    };
    Ok(Layer { dense_width, ..Layer::default() })
}

fn sparse(config: &Config) -> Result<Layer, ConfigError> {
    let text = config.text();
    let width = text.required(&["moe_intermediate_size", "expert_intermediate_size", "intermediate_size"])?;
    let active = ["num_experts_per_tok", "experts_per_token", "top_k_experts", "moe_topk", "moe_k"];
    let experts = Experts {
        count: text.required(&EXPERT_COUNT)?,
        active: text.required(&active)?,
        input_size: text.size(&["moe_latent_size"]).unwrap_or(config.hidden_size()?),
        width,
    };
    let shared_width =
        ["shared_expert_intermediate_size", "moe_shared_expert_intermediate_size", "shared_intermediate_size"];
    let shared_count = ["n_shared_experts", "num_shared_experts", "num_shared_expert", "moe_num_shared_experts"];
    let dense_width = if text.is("enable_moe_block") {
        dense(config)?.dense_width
    } else {
        text.size(&shared_width).unwrap_or(width * text.size(&shared_count).unwrap_or(0.0))
    };
    Ok(Layer { dense_width, experts: Some(experts), ..Layer::default() })
}
