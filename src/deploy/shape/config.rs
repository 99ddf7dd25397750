//! Reads the keys of a Hugging Face `config.json`, under their many spellings and with their defaults.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::table;

/// No real size is larger, and products of a few such sizes stay exact enough.
const LARGEST: u64 = 1 << 28;
/// Where multimodal configs keep the language model's part.
const TEXT_KEYS: [&str; 3] = ["text_config", "llm_config", "language_config"];

/// Why a config gives no model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("it is not JSON: {0}")]
    NotJson(String),
    #[error("its config has no usable `{0}`")]
    Missing(&'static str),
    #[error("vdiag has no memory model for {0}")]
    Unsupported(String),
}

/// The context that a model allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextLimit {
    pub longest: u64,
    /// What vLLM uses without `--max-model-len`. It is shorter for LongRoPE.
    pub default: u64,
    /// The config's own figure, where YaRN makes `longest` longer. From 0.30 vLLM keeps to it.
    pub without_yarn: Option<u64>,
}

/// One object of a config. Each reader takes the first of `keys` that has a usable value.
#[derive(Clone, Copy)]
pub struct Section<'a>(pub &'a Value);

impl<'a> Section<'a> {
    pub fn count(self, keys: &[&str]) -> Option<u64> {
        // Some configs repeat a figure for each layer.
        let number = |value: &Value| value.as_u64().or_else(|| value[0].as_u64());
        keys.iter().find_map(|&key| number(&self.0[key]).filter(|count| (1..=LARGEST).contains(count)))
    }

    pub fn size(self, keys: &[&str]) -> Option<f64> {
        self.count(keys).map(|count| count as f64)
    }

    /// As `size`, for a figure without which there is no model.
    pub fn required(self, keys: &[&'static str]) -> Result<f64, ConfigError> {
        self.size(keys).ok_or(ConfigError::Missing(keys[0]))
    }

    pub fn word(self, keys: &[&str]) -> Option<&'a str> {
        keys.iter().find_map(|&key| self.0[key].as_str())
    }

    pub fn list(self, keys: &[&str]) -> &'a [Value] {
        keys.iter().find_map(|&key| self.0[key].as_array()).map_or(&[], Vec::as_slice)
    }

    pub fn is(self, key: &str) -> bool {
        self.0[key] == true
    }

    pub fn child(self, keys: &[&str]) -> Option<Self> {
        keys.iter().map(|&key| &self.0[key]).find(|value| value.is_object()).map(Section)
    }
}

/// Python writes `Infinity` and `NaN`, which JSON lacks.
pub fn parse(json: &str) -> Result<Value, ConfigError> {
    static NOT_FINITE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([:,\[]\s*)-?(?:Infinity|NaN)").expect("the pattern is valid"));
    serde_json::from_str(&NOT_FINITE.replace_all(json.trim_start_matches('\u{feff}'), "${1}null"))
        .map_err(|error| ConfigError::NotJson(error.to_string()))
}

/// A whole config, and its language model's part with the defaults of its `model_type` filled in.
pub struct Config {
    root: Value,
    text: Value,
    is_known: bool,
}

impl Config {
    pub fn new(mut root: Value, overrides: Option<&str>) -> Self {
        if let Some(Value::Object(mut overrides)) = overrides.and_then(|json| parse(json).ok()) {
            // The table's rows, and older configs, keep the language model's keys at the top.
            let nested = Section(&root).child(&TEXT_KEYS).is_none().then(|| overrides.remove(TEXT_KEYS[0]));
            if let Some(Value::Object(nested)) = nested.flatten() {
                overrides.extend(nested);
            }
            let overrides = Value::Object(overrides);
            merge(&mut root, &overrides);
        }
        // The "thinker" is the part of an omni model that vLLM serves.
        if let Some(thinker) = Section(&root).child(&["thinker_config"]).map(|section| section.0.clone()) {
            merge(&mut root, &thinker);
        }
        fill_vision_defaults(&mut root);
        let own = Section(&root).child(&TEXT_KEYS).unwrap_or(Section(&root));
        let kind = own.word(&["model_type"]).or(Section(&root).word(&["model_type"]));
        let defaults = table::defaults(kind.unwrap_or(table::PLAIN_DECODER));
        let is_known = defaults.is_some();
        let mut text = defaults.unwrap_or_default();
        if root["tie_word_embeddings"] == true {
            text["tie_word_embeddings"] = true.into();
        }
        merge(&mut text, own.0);
        Self { root, text, is_known }
    }

    pub fn root(&self) -> Section<'_> {
        Section(&self.root)
    }

    pub fn text(&self) -> Section<'_> {
        Section(&self.text)
    }

    pub fn require_known_architecture(&self) -> Result<(), ConfigError> {
        let kind = self.text().word(&["model_type"]).or(self.root().word(&["model_type"])).unwrap_or_default();
        let is_decoder = self.is_known && !self.root().is("is_encoder_decoder");
        is_decoder.then_some(()).ok_or_else(|| ConfigError::Unsupported(format!("the architecture `{kind}`")))
    }

    /// An optional size that is stated but impossible must not fall back to its default.
    pub fn require_possible_sizes(&self) -> Result<(), ConfigError> {
        let least_sizes = [
            ("num_key_value_heads", 1),
            ("head_dim", 0),
            ("num_experts", 0),
            ("num_local_experts", 0),
            ("n_routed_experts", 0),
        ];
        let is_impossible = |&(key, least): &(&str, u64)| {
            let value = &self.text[key];
            value.is_number() && value.as_u64().is_none_or(|size| !(least..=LARGEST).contains(&size))
        };
        least_sizes.into_iter().find(is_impossible).map_or(Ok(()), |(key, _)| Err(ConfigError::Missing(key)))
    }

    pub fn heads(&self) -> Result<u64, ConfigError> {
        let heads = self.text().required(&["num_attention_heads", "n_head", "n_heads"]);
        heads.map(|heads| heads as u64).or_else(|missing| self.require_known_architecture().and(Err(missing)))
    }

    pub fn hidden_size(&self) -> Result<f64, ConfigError> {
        self.text().required(&["hidden_size", "n_embd", "d_model"])
    }

    pub fn head_size(&self) -> Result<f64, ConfigError> {
        let stated = self.text().size(&["head_dim", "kv_channels", "attention_head_dim"]);
        Ok(stated.unwrap_or((self.hidden_size()? / self.heads()? as f64).ceil()))
    }

    pub fn vocabulary(&self) -> Result<f64, ConfigError> {
        self.text().required(&["vocab_size", "padded_vocab_size"])
    }

    pub fn draft_layers(&self) -> u64 {
        self.text().count(&["num_nextn_predict_layers", "mtp_num_hidden_layers"]).unwrap_or(0)
    }

    pub fn is_pooling(&self) -> bool {
        let class = self.root().list(&["architectures"]).first().and_then(Value::as_str).unwrap_or_default();
        let is_bare = class.ends_with("Model") && !class.ends_with("LMHeadModel") && !class.contains("Chat");
        is_bare || class.ends_with("Classification")
    }

    pub fn rope(&self) -> Section<'_> {
        // An override under one key may stand beside the config's own under the other.
        let both = ["rope_scaling", "rope_parameters"].map(|key| self.text().child(&[key]));
        let scaled = both.into_iter().flatten().find(|rope| rope.0["factor"].is_number());
        scaled.or(both[0]).or(both[1]).unwrap_or(Section(&Value::Null))
    }

    /// The positions that the config states, and what RoPE scaling makes of them.
    pub fn positions(&self) -> Option<(f64, f64)> {
        let keys = ["model_max_length", "max_position_embeddings", "n_positions", "max_seq_len", "seq_length"];
        let (stated, rope) = (self.text().size(&keys)?, self.rope());
        let factor = rope.0["factor"].as_f64().filter(|factor| (1.0..=1024.0).contains(factor)).unwrap_or(1.0);
        let scaled = match rope.word(&["rope_type", "type"]) {
            Some("linear" | "dynamic") => stated * factor,
            Some("yarn") => (rope.size(&["original_max_position_embeddings"]).unwrap_or(stated) * factor).max(stated),
            _ => stated,
        };
        Some((stated, scaled))
    }

    /// As `_get_and_verify_max_len` in vllm/config/model.py.
    pub fn context(&self) -> Option<ContextLimit> {
        let (stated, scaled) = self.positions()?;
        let is_scaled_already = self.text().word(&["model_type"]).is_some_and(|kind| kind.starts_with("gemma3"));
        let longest = if is_scaled_already { stated } else { scaled } as u64;
        let is_longrope = matches!(self.rope().word(&["rope_type", "type"]), Some("longrope" | "su"));
        let original = self.text().count(&["original_max_position_embeddings"]).filter(|_| is_longrope);
        let is_yarn = self.rope().word(&["rope_type", "type"]) == Some("yarn");
        let without_yarn = Some(stated as u64).filter(|&stated| is_yarn && stated < longest);
        Some(ContextLimit { longest, default: original.unwrap_or(longest), without_yarn })
    }
}

/// Transformers saves a tower's config without the keys that have their defaults.
fn fill_vision_defaults(root: &mut Value) {
    let Some(vision) = Section(root).child(&["vision_config"]) else { return };
    let kind = vision.word(&["model_type"]).or(Section(root).word(&["model_type"])).unwrap_or_default();
    let kind = kind.trim_end_matches("_model").trim_end_matches("_vision");
    if let Some(mut filled) = table::defaults(&format!("{kind}_vision")) {
        merge(&mut filled, vision.0);
        root["vision_config"] = filled;
    }
}

/// Sets each key of `from` in `into`, object by object.
fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, from) => from.clone_into(into),
    }
}
