//! Quantization configs and safetensors headers.

use super::*;

#[test]
fn a_quantization_config_says_which_layers_take_how_many_bits() {
    let all = 2.0 * (ATTENTION + MLP);
    let group =
        |weights: Value, targets: Value| json!({"config_groups": {"0": {"weights": weights, "targets": targets}}});
    for (quantization, spared, bits) in [
        (json!({"quant_method": "fp8", "modules_to_not_convert": ["gate", "vision.layers.0.mlp"]}), 0.0, 8.0),
        (json!({"quant_method": "fp8", "ignored_layers": ["model.layers.1.mlp"]}), MLP, 8.0),
        (
            json!({"quant_method": "awq", "bits": 4, "group_size": 32, "modules_to_not_convert": ["self_attn"]}),
            2.0 * ATTENTION,
            4.625,
        ),
        (json!({"quant_method": "gptq", "bits": 4, "group_size": -1, "dynamic": {"-:.*mlp.*": {}}}), 2.0 * MLP, 4.0),
        (json!({"quant_method": "gptq", "bits": 8, "group_size": 32}), 0.0, 8.75),
        (json!({"quant_method": "bitsandbytes", "load_in_8bit": true}), 0.0, 8.0),
        (json!({"quant_method": "bitsandbytes", "load_in_4bit": true}), 0.0, 4.5),
        (
            json!({"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ["*.layers.0.self_attn*"]}),
            ATTENTION,
            4.5,
        ),
        (json!({"quant_method": "mxfp4"}), all, 4.25),
        (group(json!({"num_bits": 8, "type": "float", "group_size": 32}), json!(["Linear"])), 0.0, 8.0),
        (group(json!({"num_bits": 4, "type": "float", "group_size": 32}), json!(["Linear"])), 0.0, 4.25),
        (group(json!({"num_bits": 4, "type": "float", "group_size": 16}), json!([])), 0.0, 4.5),
        (group(json!({"num_bits": 8}), json!(["re:.*mixer.up_proj$"])), all - MLP * 2.0 / 3.0, 8.0),
    ] {
        let quantized = model(json!({"quantization_config": quantization}));
        assert_eq!(
            stored(&quantized, Component::Linear),
            (spared as u64, ((all - spared) * bits / 8.0) as u64),
            "{quantization}"
        );
        assert_eq!((stored(&quantized, Component::Head), quantized.has_fp8_cache), ((TABLE as u64, 0), false));
    }
    let with_head = model(json!({"quantization_config": {"bits": 8, "lm_head": true}}));
    assert_eq!(stored(&with_head, Component::Head), (0, TABLE as u64));
    for (quantization, has_fp8_cache) in [
        (json!({"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}), true),
        (json!({"quant_method": "modelopt", "quant_algo": "FP8", "kv_cache_scheme": {"num_bits": 8}}), true),
        (json!({"quant_method": "compressed-tensors", "bits": 8, "kv_cache_scheme": {"num_bits": 8}}), false),
    ] {
        assert_eq!(model(json!({"quantization_config": quantization})).has_fp8_cache, has_fp8_cache, "{quantization}");
    }
}

#[test]
fn headers_give_the_size_of_each_tensor() {
    let header = |tensors: &[(&str, &str, u64)]| {
        let entry = |&(name, dtype, bytes): &(&str, &str, u64)| {
            (name.to_owned(), json!({"dtype": dtype, "data_offsets": [7, 7 + bytes]}))
        };
        Value::Object(tensors.iter().map(entry).chain([("__metadata__".to_owned(), json!({}))]).collect()).to_string()
    };
    let first = header(&[
        ("model.embed_tokens.weight", "F32", 4000),
        ("lm_head.weight", "BF16", 600),
        ("model.layers.0.self_attn.k_proj.qweight", "I32", 100),
        ("model.layers.0.self_attn.k_proj.scales", "F16", 10),
        ("model.layers.0.self_attn.kv_a_proj.weight", "F16", 14),
        ("model.layers.0.mlp.gate.weight", "F16", 18),
    ]);
    let second = header(&[
        ("model.layers.1.mlp.experts.3.up_proj.weight", "F8_E4M3", 70),
        ("model.layers.2.mlp.up_proj.weight", "F16", 22),
        ("mtp.fc.weight", "F16", 4),
        ("visual.blocks.9.attn.weight", "F16", 50),
    ]);
    let headers = [first, second];
    let exact = model(json!({})).with_headers(&headers).unwrap();
    for (component, expected) in [
        (Component::Embedding, (1000, 0)),
        (Component::Head, (300, 0)),
        (Component::Linear, (7, 110)),
        (Component::Small, (9, 0)),
        (Component::Experts, (0, 70)),
        (Component::Draft, (13, 0)),
        (Component::Encoder, (25, 0)),
        (Component::Rotary, (512 * 16, 0)),
    ] {
        assert_eq!(stored(&exact, component), expected, "{component:?}");
    }
    let sharding_of = |storage| exact.tensors.iter().find(|tensor| tensor.storage == storage).unwrap().sharding;
    assert_eq!(sharding_of(Storage::Quantized(Bytes(110.0))), Sharding::AtMost(2));
    assert_eq!(sharding_of(Storage::Elements(7.0)), Sharding::AtMost(1));
    assert_eq!((exact.source, exact.precision), (ShapeSource::Headers, Some(Precision::EightBit)));
    let tied = model(json!({"tie_word_embeddings": true})).with_headers(&headers).unwrap();
    assert_eq!(stored(&tied, Component::Head), (0, 0));
    let plain = header(&[("h.0.mlp.weight", "F16", 20), ("h.0.mlp.scale", "F16", 20), ("h.1.mlp.weight", "F16", 2)]);
    assert_eq!(model(json!({})).with_headers(&[plain]).unwrap().precision, None);
    for unusable in [&headers[..1], &["version https://git-lfs".to_owned()], &[]] {
        assert_eq!(model(json!({})).with_headers(unusable), None);
    }
}
