//! A model's size, from its name or its `config.json`.

mod config;
mod name;

use serde::Serialize;

const GIB: f64 = (1u64 << 30) as f64;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct ModelShape {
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
    /// Over all GPUs, for a 16-bit cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_bytes_per_token: Option<u64>,
    /// The figures come from the name alone.
    pub estimated: bool,
}

/// Quantizers leave the embeddings in 16 bits, which matters most in small models.
fn weights_gib(params: f64, embeddings: f64, bits: f64) -> f64 {
    let bits_with_scales = if bits < 8.0 { bits + 0.2 } else { bits };
    let total = (params - embeddings) * bits_with_scales + embeddings * bits.max(16.0);
    (total / 8.0 / GIB * 100.0).round() / 100.0
}

/// Keys and values, of two bytes each.
fn kv_bytes(layers: u64, kv_heads: u64, head_dim: u64) -> Option<u64> {
    [layers, kv_heads, head_dim].into_iter().try_fold(4, u64::checked_mul)
}

/// The bits per weight that a word of a name, a dtype or a quantization method stands for.
fn bits(word: &str) -> Option<f64> {
    let leading = |text: &str| text.chars().next()?.to_digit(10).filter(|&n| n > 1).map(f64::from);
    match word {
        "float32" | "fp32" | "f32" | "float" => Some(32.0),
        "bf16" | "fp16" | "f16" => Some(16.0),
        "int8" | "fp8" | "mxfp8" => Some(8.0),
        "int4" | "fp4" | "nf4" | "nvfp4" | "mxfp4" => Some(4.0),
        _ if word.ends_with("bit") || word.ends_with("bits") => leading(word),
        _ if word.contains('a') && word.starts_with('w') => leading(&word[1..]),
        // GGUF's block formats carry larger scales, and keep some tensors in more bits.
        _ => leading(word.trim_start_matches('i').strip_prefix('q')?).map(|bits| bits + 0.5),
    }
}

/// As `bits`, for methods that are nearly always used at one width.
fn usual_bits(word: &str) -> Option<f64> {
    matches!(word, "awq" | "gptq" | "bnb" | "bitsandbytes" | "gguf" | "autoround" | "wna16").then_some(4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> ModelShape {
        ModelShape::from_name(name, None, None)
    }

    #[test]
    fn sizes_in_names() {
        for (name, billions) in [
            ("acme/Chat-72B-v2", Some(72.0)),
            ("acme/moe-235B-A22B", Some(235.0)),
            ("acme/tiny-135M", Some(0.135)),
            ("acme/long-7B-1M", Some(7.0)),
            ("acme/chat-1_8b", Some(1.8)),
            ("acme/chat_v3_1_8b", Some(8.0)),
            ("mistralai/Mixtral-8x7B-Instruct-v0.1", Some(46.7)),
            ("deepseek-ai/DeepSeek-R1", Some(671.0)),
            ("deepseek-ai/DeepSeek-R1-Distill-Qwen-32B", Some(32.8)),
            ("/hub/models--Qwen--Qwen2.5-7B-Instruct/snapshots/09a35b", Some(7.6)),
            ("acme/chat-4bit", None),
            ("/models/current", None),
        ] {
            assert_eq!(named(name).params_billions, billions, "{name}");
        }
    }

    #[test]
    fn weights_follow_the_quantization() {
        let weights = |name, dtype, method| ModelShape::from_name(name, dtype, method).weights_gib.unwrap().round();
        assert_eq!(weights("Qwen2.5-72B-Instruct", Some("auto"), None), 135.0);
        assert_eq!(weights("Qwen2.5-72B-Instruct", Some("float32"), None), 271.0);
        assert_eq!(weights("Qwen2.5-72B-Instruct-AWQ", Some("float16"), None), 39.0);
        assert_eq!(weights("Qwen2.5-72B-Instruct", None, Some("awq_marlin")), 39.0);
        assert_eq!(weights("Qwen2.5-72B-Instruct-GPTQ-Int8", None, Some("gptq")), 70.0);
        assert_eq!(weights("openai/gpt-oss-120b", Some("bfloat16"), None), 62.0);
    }

    #[test]
    fn a_known_family_gives_heads_and_cache() {
        let shape = named("meta-llama/Meta-Llama-3.1-8B-Instruct");
        assert_eq!((shape.heads, shape.max_context), (Some(32), Some(131_072)));
        assert_eq!(shape.kv_bytes_per_token, Some(128 * 1024));
        assert_eq!(named("Meta-Llama-3-8B").max_context, Some(8192));
        assert_eq!(named("Llama-3-8B-Instruct-262k").max_context, None);
        assert_eq!(named("Qwen/Qwen3.5-4B").heads, None);
    }

    #[test]
    fn a_similar_name_is_another_model() {
        for name in [
            "Qwen/Qwen2-Audio-7B-Instruct",
            "Qwen/Qwen2.5-Omni-7B",
            "google/recurrentgemma-2b",
            "microsoft/Phi-4-mini-flash-reasoning",
            "acme/Llama-3.3-70B-Instruct-speculator.eagle3",
            "acme/DeepSeek-V3-tiny",
        ] {
            assert_eq!(named(name).heads, None, "{name}");
        }
        assert_eq!(named("Qwen/Qwen2.5-Math-7B-Instruct").max_context, Some(4096));
        assert_eq!([named("google/gemma-2b").layers, named("google/gemma-2-2b-it").layers], [Some(18), Some(26)]);
        for name in ["deepseek-ai/DeepSeek-V3.2-Exp", "acme/DeepSeek-R1-0528-FP8-dynamic"] {
            assert_eq!(named(name).heads, Some(128), "{name}");
        }
    }

    #[test]
    fn a_config_gives_exact_figures() {
        let shape = ModelShape::from_config(
            r#"{"text_config": {"hidden_size": 4096, "intermediate_size": 14336,
                "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
                "vocab_size": 128256, "max_position_embeddings": 8192}}"#,
        )
        .unwrap();
        assert_eq!(shape.params_billions, Some(8.03));
        assert_eq!(shape.weights_gib, Some(14.96));
        assert_eq!(shape.kv_bytes_per_token, Some(128 * 1024));
        assert!(!shape.estimated);
    }

    #[test]
    fn other_json_is_no_config() {
        for text in ["", "[]", r#"{"level": "info"}"#, r#"{"num_attention_heads": 0}"#] {
            assert_eq!(ModelShape::from_config(text), None, "{text}");
        }
    }
}
