//! The exact size of each tensor, from the JSON headers of a checkpoint's safetensors files.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Attention, Model, Precision, ShapeSource,
    tensors::{Component, REPLICATED, Sharding, Storage, Tensor},
};
use crate::deploy::Bytes;

#[derive(Deserialize)]
struct Stored {
    dtype: String,
    data_offsets: [u64; 2],
}

impl Stored {
    /// Floating-point weights are cast to the engine's dtype. All else stays as it is stored.
    fn storage(&self, name: &str) -> Storage {
        let bytes = self.data_offsets[1].saturating_sub(self.data_offsets[0]) as f64;
        match self.dtype.as_str() {
            _ if name.contains("scale") || name.contains("absmax") => Storage::Quantized(Bytes(bytes)),
            "F16" | "BF16" => Storage::Elements(bytes / 2.0),
            "F32" => Storage::Elements(bytes / 4.0),
            _ => Storage::Quantized(Bytes(bytes)),
        }
    }
}

impl Model {
    /// The model with the tensors of `headers`, one for each file. `None` if a header is damaged, or if
    /// together they lack some of the layers, as an unfinished download does.
    pub fn with_headers(&self, headers: &[String]) -> Option<Self> {
        let is_tied = !self.tensors.iter().any(|tensor| tensor.component == Component::Head);
        // Elements and quantized bytes for each class, since a large model has 100,000 tensors.
        let mut sums = BTreeMap::<_, (f64, Bytes)>::new();
        for header in headers {
            let entries: BTreeMap<String, &RawValue> = serde_json::from_str(header).ok()?;
            for (name, entry) in entries.iter().filter(|(name, _)| *name != "__metadata__") {
                let sum = sums.entry(self.classify(name)).or_default();
                match serde_json::from_str::<Stored>(entry.get()).ok()?.storage(name) {
                    Storage::Elements(elements) => sum.0 += elements,
                    Storage::Quantized(bytes) => sum.1 = sum.1 + bytes,
                }
            }
        }
        (0..self.layers.len()).all(|index| sums.keys().any(|class| class.1 == Some(index))).then_some(())?;
        sums.retain(|class, _| !(is_tied && class.0 == Component::Head));

        let is_quantized = sums.iter().any(|(class, sum)| class.1.is_some() && sum.1.0 > 2.0 * sum.0);
        let stored = sums.into_iter().flat_map(|((component, layer, sharding), (elements, bytes))| {
            [Storage::Elements(elements), Storage::Quantized(bytes)].map(|storage| Tensor {
                component,
                layer,
                sharding,
                storage,
            })
        });
        let computed = self.tensors.iter().copied().filter(|tensor| tensor.component == Component::Rotary);
        Some(Self {
            tensors: stored.chain(computed).collect(),
            precision: is_quantized.then(|| self.precision.unwrap_or(Precision::EightBit)),
            source: ShapeSource::Headers,
            ..self.clone()
        })
    }

    fn classify(&self, name: &str) -> (Component, Option<usize>, Sharding) {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let index = name.split('.').find_map(|part| part.parse::<usize>().ok());
        if has(&["visual", "vision", "audio", "projector", "mlp1."]) {
            return (Component::Encoder, None, Sharding::Even);
        }
        if has(&["mtp"]) || index >= Some(self.layers.len()) {
            return (Component::Draft, None, Sharding::Even);
        }
        let Some(layer) = index else {
            let is_head = has(&["lm_head", "embed_out"]) || name.starts_with("output.");
            return (if is_head { Component::Head } else { Component::Embedding }, None, Sharding::Even);
        };
        let (component, sharding) = match self.layers[layer].attention {
            _ if has(&[".experts."]) => (Component::Experts, Sharding::Even),
            _ if has(&["norm", ".gate.", "router"]) => (Component::Small, REPLICATED),
            _ if has(&["_a_proj", "indexer"]) => (Component::Linear, REPLICATED),
            Some(Attention::Grouped { kv_heads, .. }) if has(&[".k_proj", ".v_proj"]) => {
                (Component::Linear, Sharding::AtMost(kv_heads))
            }
            _ => (Component::Linear, Sharding::Even),
        };
        (component, index, sharding)
    }
}
