//! Shapes against published parameter counts and hand calculation.

mod configs;
mod names;
mod precision;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{layers::Recurrence, *};
use crate::deploy::Bytes;

/// Two layers with 4 heads of 16, 2 KV heads, a width of 256 and 1,000 tokens.
fn small(extra: &Value) -> String {
    let mut config = json!({
        "model_type": "mistral", "num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4,
        "num_key_value_heads": 2, "intermediate_size": 256, "vocab_size": 1000, "max_position_embeddings": 512,
    });
    config.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    config.to_string()
}

const ATTENTION: f64 = 64.0 * (64.0 + 32.0 + 32.0 + 64.0);
const MLP: f64 = 3.0 * 64.0 * 256.0;
const TABLE: f64 = 64.0 * 1000.0;

#[expect(clippy::needless_pass_by_value, reason = "callers build the value in place")]
fn model(extra: Value) -> Model {
    Model::from_config(&small(&extra), "", None).unwrap()
}

/// The unquantized elements and the quantized bytes of a component.
fn stored(model: &Model, component: Component) -> (u64, u64) {
    let own = model.tensors.iter().filter(|tensor| tensor.component == component);
    own.fold((0, 0), |(elements, bytes), tensor| match tensor.storage {
        Storage::Elements(count) => (elements + count as u64, bytes),
        Storage::Quantized(size) => (elements, bytes + size.0 as u64),
    })
}

fn elements(model: &Model, component: Component) -> u64 {
    stored(model, component).0
}

/// One letter for each layer: full, sliding, latent, recurrent, both or neither. A capital has experts.
fn pattern(model: &Model) -> String {
    let letter = |layer: &Layer| {
        let letter = match (layer.attention, layer.recurrence) {
            (Some(_), Some(_)) => 'b',
            (Some(Attention::Grouped { window: None, .. }), _) => 'f',
            (Some(Attention::Grouped { .. }), _) => 's',
            (Some(Attention::Latent { .. }), _) => 'l',
            (None, Some(_)) => 'r',
            (None, None) => 'n',
        };
        if layer.experts.is_some() { letter.to_ascii_uppercase() } else { letter }
    };
    model.layers.iter().map(letter).collect()
}
