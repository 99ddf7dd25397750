//! The few figures of a model that rules read as `shape`.

use serde::Serialize;

use super::{
    Attention, Component, Model, Precision, Storage,
    config::{self, Config},
    name,
};
use crate::deploy::Bytes;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ModelShape {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params_billions: Option<f64>,
    /// Over all GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights_gib: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layers: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heads: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_heads: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_dim: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_context: Option<u64>,
    /// Over all GPUs, for a 16-bit cache. Only the layers that keep every token count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_bytes_per_token: Option<u64>,
    /// The figures come from the name alone.
    pub estimated: bool,
}

impl ModelShape {
    /// `None` if the text is not the config of a transformer. An architecture that is not modelled has no sizes.
    pub fn from_config(json: &str) -> Option<Self> {
        // Every log is offered here, and this rules out nearly all of them.
        json.trim_start_matches('\u{feff}').trim_start().strip_prefix('{')?;
        let config = Config::new(config::parse(json).ok()?, None);
        let (heads, max_context) = (config.heads().ok()?, config.context().map(|limit| limit.longest));
        let unsized_shape = Self { heads: Some(heads), max_context, ..Self::default() };
        Some(Model::build(&config, "").map_or(unsized_shape, |model| Self::of(&model, None, 2.0)))
    }

    /// `name` is a repository or a path; `dtype` and `quantization` are vLLM's settings.
    pub fn from_name(name: &str, dtype: Option<&str>, quantization: Option<&str>) -> Self {
        let is_wide = matches!(dtype.map(|dtype| dtype.trim_start_matches("torch.")), Some("float32" | "float"));
        let (requested, element) = (quantization.and_then(Precision::in_name), if is_wide { 4.0 } else { 2.0 });
        if let Some(model) = Model::from_name(name, None) {
            return Self { estimated: true, ..Self::of(&model, requested, element) };
        }
        let params_billions = name::identify(name).billions;
        let weights = params_billions.map(|billions| {
            // Quantizers spare the embeddings. Their share is fitted to vocabularies of 130,000 to 150,000 tokens.
            let embeddings = (0.3 * billions.sqrt()).min(0.2 * billions);
            let width = Precision::in_name(name).or(requested).map_or(element, |precision| precision.bits() / 8.0);
            Bytes(1e9 * ((billions - embeddings) * width + embeddings * element))
        });
        Self {
            params_billions,
            weights_gib: weights.map(|size| hundredths(size.gib())),
            estimated: true,
            ..Self::default()
        }
    }

    fn of(model: &Model, requested: Option<Precision>, element: f64) -> Self {
        let requested = requested.filter(|_| model.precision.is_none());
        let stored =
            model.tensors.iter().filter(|tensor| !matches!(tensor.component, Component::Rotary | Component::Draft));
        let weights = stored.map(|tensor| match (tensor.storage, tensor.component, requested) {
            (Storage::Quantized(size), ..) => size,
            (Storage::Elements(count), Component::Linear | Component::Experts, Some(precision)) => {
                precision.size_of(count)
            }
            (Storage::Elements(count), ..) => Bytes(count * element),
        });
        let attention = || model.layers.iter().filter_map(|layer| layer.attention);
        let cached = attention().map(|attention| match attention {
            Attention::Grouped { kv_heads, head_size, window: None, shares_cache: false } => {
                2.0 * kv_heads as f64 * head_size
            }
            Attention::Grouped { .. } => 0.0,
            Attention::Latent { rank, rope_size, .. } => rank + rope_size,
        });
        let grouped = attention().find_map(|attention| match attention {
            Attention::Grouped { kv_heads, head_size, .. } => Some((kv_heads, head_size as u64)),
            Attention::Latent { .. } => None,
        });
        Self {
            params_billions: Some(hundredths(model.parameters / 1e9)),
            weights_gib: Some(hundredths(weights.sum::<Bytes>().gib())),
            layers: Some(model.layers.len() as u64),
            heads: Some(model.heads),
            kv_heads: grouped.map(|heads| heads.0),
            head_dim: grouped.map(|heads| heads.1),
            max_context: model.context.map(|limit| limit.longest),
            kv_bytes_per_token: Some(2 * cached.sum::<f64>() as u64).filter(|&bytes| bytes > 0),
            estimated: false,
        }
    }
}

fn hundredths(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
