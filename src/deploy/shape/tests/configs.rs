//! Shapes read from a model's config.

use super::*;

#[test]
fn a_config_gives_exact_figures() {
    let plain = model(json!({}));
    assert_eq!(plain.parameters as u64, (2.0 * (ATTENTION + MLP + TABLE)) as u64);
    assert_eq!((elements(&plain, Component::Rotary), plain.source), (512 * 16, ShapeSource::Config));
    assert!(!plain.is_multimodal() && !plain.is_recurrent() && !plain.is_pooling && !plain.has_fp32_state);
    assert_eq!([1, 2, 3, 4, 8].map(|size| plain.splits_over(size)), [true, true, false, true, false]);
    assert!(!model(json!({"num_attention_heads": 6, "num_key_value_heads": 3})).splits_over(2));
    for (extra, component, expected) in [
        (json!({"tie_word_embeddings": true}), Component::Head, 0.0),
        (json!({"model_type": "phi"}), Component::Linear, 2.0 * (ATTENTION + MLP * 2.0 / 3.0)),
        (
            json!({"model_type": "gpt2", "intermediate_size": null}),
            Component::Linear,
            2.0 * (ATTENTION + 2.0 * 64.0 * 256.0),
        ),
        (json!({"model_type": "gpt2"}), Component::Rotary, 0.0),
        (json!({"attn_output_gate": true}), Component::Linear, 2.0 * (ATTENTION + 4096.0 + MLP)),
        (
            json!({"num_key_value_heads": null, "multi_query": true}),
            Component::Linear,
            2.0 * (ATTENTION - 2048.0 + MLP),
        ),
        (json!({"partial_rotary_factor": 0.25}), Component::Rotary, 512.0 * 4.0),
        (json!({"rope_scaling": {"mrope_section": [1]}, "global_head_dim": 32}), Component::Rotary, 512.0 * 4.0 * 48.0),
        (json!({"num_nextn_predict_layers": 3}), Component::Draft, 3.0 * (ATTENTION + MLP + 2.0 * 4096.0)),
        (json!({"hidden_size_per_layer_input": 8}), Component::Small, 2.0 * 8.0 * (1000.0 + 192.0)),
        (
            json!({"num_kv_shared_layers": 1, "use_double_wide_mlp": true}),
            Component::Linear,
            2.0 * ATTENTION + 3.0 * MLP,
        ),
    ] {
        assert_eq!(elements(&model(extra.clone()), component), expected as u64, "{extra}");
    }
}

#[test]
fn a_nested_config_takes_the_defaults_of_its_type() {
    let llava = r#"{"model_type": "llava", "text_config": {"model_type": "llama", "vocab_size": 32064}}"#;
    assert_eq!(ModelShape::from_config(llava).unwrap().params_billions, Some(6.74));
    let nested =
        format!(r#"{{"thinker_config": {{"llm_config": {}}}, "tie_word_embeddings": true}}"#, small(&json!({})));
    assert_eq!(elements(&Model::from_config(&nested, "", None).unwrap(), Component::Head), 0);
}

#[test]
fn latent_attention_and_experts() {
    let deepseek = model(json!({
        "kv_lora_rank": 32, "q_lora_rank": 24, "qk_rope_head_dim": 8, "qk_nope_head_dim": 12, "v_head_dim": 10,
        "index_head_dim": 6, "index_n_heads": 3, "indexer_types": ["full", "shared"], "first_k_dense_replace": 1,
        "n_routed_experts": 5, "n_shared_experts": 2, "num_experts_per_tok": 3, "moe_intermediate_size": 7,
    }));
    let attention = 64 * 24 + 24 * 4 * 20 + 64 * 40 + 32 * 4 * 22 + 64 * 4 * 10;
    assert_eq!(elements(&deepseek, Component::Linear), 2 * attention + 6 * (72 + 64) + MLP as u64 + 3 * 64 * 14);
    assert_eq!((elements(&deepseek, Component::Experts), elements(&deepseek, Component::Small)), (3 * 5 * 64 * 7, 320));
    assert_eq!(deepseek.experts(), Some(Experts { count: 5.0, active: 3.0, input_size: 64.0, width: 7.0 }));
    let latent = model(json!({"num_experts": 5, "num_experts_per_tok": 1, "moe_latent_size": 8}));
    assert_eq!(
        (elements(&latent, Component::Experts), elements(&latent, Component::Small)),
        (6 * 5 * 8 * 256, 128 * 21)
    );
}

#[test]
fn the_kind_of_each_layer() {
    for (mut extra, expected) in [
        (json!({"sliding_window": 8}), "ssss"),
        (json!({"sliding_window": 8, "model_type": "qwen2"}), "ffff"),
        (json!({"sliding_window": 8, "max_window_layers": 3}), "fffs"),
        (json!({"model_type": "gemma2"}), "sfsf"),
        (json!({"layer_types": ["mamba", "sliding_attention", "attention", "mamba"], "sliding_window": 8}), "rsfr"),
        (json!({"full_attention_interval": 3}), "rrfr"),
        (json!({"attn_layer_indices": [1]}), "rfrr"),
        (json!({"attn_layer_period": 3, "attn_layer_offset": 1}), "rfrr"),
        (json!({"model_type": "falcon_h1"}), "bbbb"),
        (json!({"hybrid_override_pattern": "M*-E", "num_experts": 2}), "rfnN"),
        (json!({"num_experts": 1}), "ffff"),
        (json!({"num_experts": 2, "first_k_dense_replace": 2}), "ffFF"),
        (json!({"num_experts": 2, "decoder_sparse_step": 2}), "fFfF"),
        (json!({"num_experts": 2, "expert_layer_period": 2}), "FfFf"),
        (json!({"num_experts": 2, "mlp_only_layers": [2], "mlp_layer_types": ["dense"]}), "fFfF"),
    ] {
        for (key, value) in
            [("num_hidden_layers", 4), ("mamba_d_conv", 4), ("mamba_expand", 2), ("mamba_d_state", 8), ("moe_k", 1)]
        {
            extra[key] = value.into();
        }
        assert_eq!(pattern(&model(extra.clone())), expected, "{extra}");
    }
}

#[test]
fn recurrent_layers() {
    let mamba = model(
        json!({"attn_layer_indices": [1], "mamba_d_conv": 4, "mamba_expand": 3, "mamba_d_state": 8, "mamba_n_groups": 5}),
    );
    let expected = Recurrence { width: 192.0, convolution_width: 272.0, kernel: 4.0, state: 1536.0 };
    assert_eq!(mamba.layers[0].recurrence, Some(expected));
    assert_eq!(elements(&mamba, Component::Linear), (ATTENTION + 2.0 * MLP) as u64 + 64 * (272 + 192 + 192));
    let qwen = Model::from_name("Qwen3.5-27B", None).unwrap();
    let expected = Recurrence { width: 6144.0, convolution_width: 10_240.0, kernel: 4.0, state: 786_432.0 };
    assert_eq!((qwen.layers[0].recurrence, qwen.has_fp32_state), (Some(expected), true));
}

#[test]
fn towers() {
    let vision =
        json!({"depth": 3, "embed_dim": 10, "mlp_ratio": 2, "spatial_merge_size": 3, "deepstack_visual_indexes": [0]});
    let tower = 3 * 10 * (40 + 2 * 20);
    assert_eq!(elements(&model(json!({"vision_config": vision})), Component::Encoder), tower + 2 * 90 * (90 + 64));
    for (audio, expected) in [
        (json!({"encoder_layers": 3, "d_model": 10}), 3 * 10 * (40 + 2 * 40)),
        (
            json!({"num_hidden_layers": 3, "hidden_size": 10, "hidden_act": "silu", "conv_kernel_size": 5}),
            2 * 3 * 10 * 120,
        ),
    ] {
        assert_eq!(elements(&model(json!({"audio_config": audio})), Component::Encoder), expected);
    }
    for (name, per_token, patches) in [
        ("gemma-3-27b-it", 16.0, Some(4096.0)),
        ("gemma-4-31B-it", 9.0, Some(2520.0)),
        ("Llama-4-Scout-17B", 4.0, Some(576.0)),
        ("Mistral-Small-3.1-24B", 4.0, Some(12_100.0)),
        ("Qwen3-VL-8B", 4.0, None),
    ] {
        let vision = Model::from_name(name, None).unwrap().vision.unwrap();
        assert_eq!((vision.patches_per_token, vision.image_patches), (per_token, patches), "{name}");
    }
}

#[test]
fn context_limits() {
    for (extra, longest, default) in [
        (json!({"rope_scaling": {"type": "linear", "factor": 4.0}}), 2048, 2048),
        (
            json!({"rope_parameters": {"rope_type": "yarn", "factor": 8, "original_max_position_embeddings": 256}}),
            2048,
            2048,
        ),
        (json!({"rope_scaling": {"rope_type": "llama3", "factor": 8}}), 512, 512),
        (json!({"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": 128}), 512, 128),
        (json!({"original_max_position_embeddings": 128}), 512, 512),
    ] {
        let limit = model(extra.clone()).context.unwrap();
        assert_eq!((limit.longest, limit.default), (longest, default), "{extra}");
        assert_eq!(limit.without_yarn, extra.get("rope_parameters").map(|_| 512), "{extra}");
    }
    let yarn = r#"{"rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}}"#;
    assert_eq!(Model::from_name("Qwen3-32B", Some(yarn)).unwrap().context.unwrap().longest, 131_072);
}

#[test]
fn an_override_of_the_text_config_reaches_a_flat_config() {
    let longest = |overrides| Model::from_name("Qwen3.5-27B", Some(overrides)).unwrap().context.unwrap().longest;
    assert_eq!(longest(r#"{"text_config": {"max_position_embeddings": 1010000}}"#), 1_010_000);
    assert_eq!(longest(r#"{"text_config": {"rope_parameters": {"rope_type": "linear", "factor": 2}}}"#), 524_288);
}

#[test]
fn a_tower_s_omitted_keys_have_their_defaults() {
    let tower = |vision| model(json!({"vision_config": vision})).vision.map(|tower| (tower.hidden_size, tower.width));
    assert_eq!(tower(json!({"model_type": "qwen2_vl"})), Some((1280.0, 5120.0)));
    assert_eq!(tower(json!({"model_type": "siglip_vision_model", "hidden_size": 32})), Some((32.0, 3072.0)));
    let glm =
        json!({"model_type": "glm4v", "depth": 1, "hidden_size": 32, "intermediate_size": 99, "out_hidden_size": 64});
    assert_eq!(tower(glm), Some((32.0, 64.0)));
}

#[test]
fn models_with_no_output_head() {
    for (class, is_pooling) in [
        ("MistralModel", true),
        ("Qwen2ForSequenceClassification", true),
        ("GPT2LMHeadModel", false),
        ("InternVLChatModel", false),
        ("LlamaForCausalLM", false),
    ] {
        assert_eq!(model(json!({"architectures": [class]})).is_pooling, is_pooling, "{class}");
    }
    assert!(Model::from_name("Qwen/Qwen3-Embedding-8B", None).unwrap().is_pooling);
}

#[test]
fn what_cannot_be_modelled_is_refused() {
    for (extra, message) in [
        (json!({"model_type": "rwkv9"}), "the architecture `rwkv9`"),
        (json!({"model_type": "mamba", "num_attention_heads": null}), "the architecture `mamba`"),
        (json!({"is_encoder_decoder": true}), "the architecture `mistral`"),
        (json!({"layer_types": ["conv", "full_attention"]}), "the type `conv`"),
        (json!({"num_kv_shared_layers": 2}), "no attention layer"),
        (json!({"vision_config": {"model_type": "timm"}}), "vision tower"),
        (json!({"quantization_config": {"quant_method": "aqlm"}}), "method `aqlm`"),
        (json!({"vocab_size": 0}), "`vocab_size`"),
        (json!({"num_hidden_layers": 1_000_000}), "`num_hidden_layers`"),
    ] {
        let error = Model::from_config(&small(&extra), "", None).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let unknown = ModelShape::from_config(&small(&json!({"model_type": "rwkv9"})));
    assert_eq!(unknown, Some(ModelShape { heads: Some(4), max_context: Some(512), ..ModelShape::default() }));
    for text in ["", "[]", r#"{"level": "info"}"#, r#"{"num_attention_heads": 0}"#] {
        assert_eq!(ModelShape::from_config(text), None, "{text}");
    }
}

#[test]
fn a_config_as_python_and_windows_save_it() {
    let saved = format!("\u{feff}{}\r\n", small(&json!({"limit": [0, 1]})).replace("[0,1]", "[NaN, -Infinity]"));
    assert_eq!(Model::from_config(&saved, "", None), Ok(model(json!({}))));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn any_value_of_any_key_gets_an_answer(
        key in "hidden_size|head_dim|num_hidden_layers|text_config|rope_scaling|layer_types|quantization_config|num_experts",
        value in r#"0|-1|1e99|268435456|"x"|\[\]|\[null\]|\{\}|\{"factor":1e308,"type":"linear","bits":0\}"#,
    ) {
        let config = small(&json!({key: serde_json::from_str::<Value>(&value).unwrap()}));
        prop_assert!(Model::from_config(&config, "", None).ok().is_none_or(|model| model.parameters.is_finite()));
    }
}
