//! Models known by name: the built-in table, and what a name states.

use super::*;

#[test]
fn the_table_gives_the_parameters_of_the_model_cards() {
    for (name, billions) in [
        ("Llama-3.1-8B-Instruct", 8.03),
        ("Llama-3.2-1B", 1.236),
        ("Llama-3.1-405B", 405.9),
        ("Llama-4-Scout-17B-16E", 108.6),
        ("Llama-4-Maverick-17B-128E", 401.6),
        ("Qwen2.5-VL-7B-Instruct", 8.29),
        ("Qwen2-VL-2B-Instruct", 2.209),
        ("Qwen3-VL-8B-Instruct", 8.77),
        ("Qwen3-235B-A22B", 235.1),
        ("Qwen3-Coder-480B-A35B-Instruct", 480.2),
        ("Qwen3-Next-80B-A3B-Instruct", 79.7),
        ("Mixtral-8x7B-v0.1", 46.7),
        ("Mistral-Small-3.1-24B-Instruct-2503", 24.01),
        ("gemma-3-27b-it", 27.43),
        ("gemma-4-26B-A4B-it", 25.9),
        ("phi-2", 2.78),
        ("DeepSeek-V2-Lite", 15.71),
        ("DeepSeek-R1", 671.0),
        ("Kimi-K2-Instruct", 1026.4),
        ("MiniMax-M2", 228.7),
        ("gpt-oss-120b", 116.8),
        ("NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", 31.58),
        ("SmolLM2-135M-Instruct", 0.1345),
    ] {
        let found = Model::from_name(name, None).unwrap().parameters / 1e9;
        assert!((found / billions - 1.0).abs() < 0.004, "{name}: {found}");
    }
}

#[test]
fn every_row_finds_itself_and_has_about_the_size_in_its_name() {
    for row in table::ROWS.iter() {
        for family in row.families.split(',') {
            let (stem, word) = family.split_once('+').unwrap_or((family, ""));
            let name = format!("{stem}-{}-{word}", row.size);
            let identity = name::identify(&name);
            assert!(identity.row.is_some_and(|found| std::ptr::eq(found, row)), "{name}");
            let model = Model::from_name(&name, None).unwrap();
            assert!(model.context.is_some() && model.source == ShapeSource::Table, "{name}");
            // Llama 4 is named for its active parameters.
            let ratio =
                identity.billions.filter(|_| !stem.starts_with("llama-4")).map(|named| model.parameters / 1e9 / named);
            assert!(ratio.is_none_or(|ratio| (0.9..1.32).contains(&ratio)), "{name}: {ratio:?}");
        }
    }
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
        ("acme/moe-4x10B", Some(33.0)),
        ("mistralai/Mixtral-8x7B-Instruct-v0.1", Some(46.7)),
        ("deepseek-ai/DeepSeek-R1-Distill-Qwen-32B", Some(32.76)),
        ("/hub/models--Qwen--Qwen2.5-7B-Instruct/snapshots/09a35b", Some(7.62)),
        ("acme/chat-4bit", None),
        ("acme/chat-0b", None),
        ("/models/current", None),
    ] {
        assert_eq!(ModelShape::from_name(name, None, None).params_billions, billions, "{name}");
    }
}

#[test]
fn the_summary_follows_the_quantization() {
    for (name, dtype, method, gib) in [
        ("Qwen2.5-72B-Instruct", Some("auto"), None, 135),
        ("Qwen2.5-72B-Instruct", Some("float32"), None, 271),
        ("Qwen2.5-72B-Instruct-AWQ", Some("float16"), None, 39),
        ("Qwen2.5-72B-Instruct", None, Some("awq_marlin"), 39),
        ("Qwen2.5-72B-Instruct-GPTQ-Int8", None, Some("gptq"), 70),
        ("openai/gpt-oss-120b", Some("bfloat16"), None, 61),
        ("acme/chat-100B", None, None, 186),
        // 97 billion in 8 bits and 3 in 16; then 0.8 and 0.2.
        ("acme/chat-100B", None, Some("fp8"), 96),
        ("acme/chat-1B-FP8", None, None, 1),
    ] {
        let shape = ModelShape::from_name(name, dtype, method);
        assert_eq!((shape.weights_gib.unwrap().round() as u64, shape.estimated), (gib, true), "{name}");
    }
}

#[test]
fn a_known_family_gives_heads_and_cache() {
    let named = |name| ModelShape::from_name(name, None, None);
    let llama = named("meta-llama/Meta-Llama-3.1-8B-Instruct");
    assert_eq!((llama.layers, llama.heads, llama.kv_heads, llama.head_dim), (Some(32), Some(32), Some(8), Some(128)));
    assert_eq!((llama.weights_gib, llama.kv_bytes_per_token), (Some(14.96), Some(128 * 1024)));
    assert_eq!(named("DeepSeek-V3").kv_bytes_per_token, Some(61 * 576 * 2));
    assert_eq!(named("gpt-oss-20b").kv_bytes_per_token, Some(12 * 8 * 64 * 4));
    assert_eq!(named("Phi-3-mini-4k-instruct").kv_bytes_per_token, None);
    for (name, context) in [
        ("Meta-Llama-3-8B", Some(8192)),
        ("Llama-3-8B-Instruct-262k", None),
        ("Qwen/Qwen3-4B", Some(40_960)),
        ("Qwen/Qwen3-4B-Instruct-2507", Some(262_144)),
        ("Qwen/Qwen2.5-Math-7B-Instruct", Some(4096)),
        ("gemma-3-4b-it", Some(131_072)),
        ("Qwen/Qwen2.5-7B-Instruct-1M", Some(1_010_000)),
    ] {
        assert_eq!(named(name).max_context, context, "{name}");
    }
}

#[test]
fn a_similar_name_is_another_model() {
    for name in [
        "Qwen/Qwen3.5-4B",
        "Qwen/Qwen2-Audio-7B-Instruct",
        "Qwen/Qwen2.5-Omni-7B",
        "Qwen/Qwen2.5-32B-Instruct-1M",
        "acme/Llama-3.1-8B-Instruct-4M",
        "google/recurrentgemma-2b",
        "microsoft/Phi-4-mini-flash-reasoning",
        "acme/Llama-3.3-70B-Instruct-speculator.eagle3",
        "acme/DeepSeek-V3-tiny",
    ] {
        assert_eq!(Model::from_name(name, None), None, "{name}");
    }
    for name in ["deepseek-ai/DeepSeek-V3.2-Exp", "acme/DeepSeek-R1-0528-FP8-dynamic"] {
        assert_eq!(Model::from_name(name, None).unwrap().heads, 128, "{name}");
    }
}

#[test]
fn a_name_s_precision_replaces_the_row_s() {
    let precision = |name| Model::from_name(name, None).unwrap().precision;
    assert_eq!(precision("DeepSeek-V3"), Some(Precision::EightBit));
    assert_eq!(precision("acme/DeepSeek-V3-AWQ"), Some(Precision::INT4));
    assert_eq!(precision("acme/DeepSeek-V3-BF16"), None);
}

#[test]
fn only_a_published_name_is_the_original() {
    for name in [
        "Qwen/Qwen3-30B-A3B-FP8",
        "meta-llama/Meta-Llama-3-8B-Instruct",
        "mistralai/Mistral-7B-Instruct-v0.3",
        "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B",
    ] {
        assert!(Model::is_original(name), "{name}");
    }
    for name in ["Qwen3-8B", "/Qwen3-8B", "./Qwen3-8B", "~/Qwen3-8B", "a/b/Qwen3-8B", "acme/Qwen3-8B-long", "acme/orca"]
    {
        assert!(!Model::is_original(name), "{name}");
    }
}

#[test]
fn bits_in_names() {
    for (name, bits) in [
        ("acme/m-FP8-dynamic", Some(8.0)),
        ("acme/m-quantized.w8a8", Some(8.0)),
        ("acme/m-W4A16", Some(4.156_25)),
        ("acme/m-AWQ", Some(4.156_25)),
        ("acme/m-GPTQ-Int8", Some(8.0)),
        ("acme/m-3bit", Some(3.0 + 19.0 / 128.0)),
        ("acme/m-bnb-4bit", Some(4.5)),
        ("acme/m-NVFP4", Some(4.5)),
        ("acme/m-MXFP4", Some(4.25)),
        ("m-Q5_K_M.gguf", Some(5.0 + 21.0 / 32.0)),
        ("/hub/models--acme--m-nf4/snapshots/0a", Some(4.5)),
        ("fp8-lab/m-7b/", None),
        ("acme/web2-1bit-16bit", None),
        ("compressed-tensors", None),
    ] {
        assert_eq!(Precision::in_name(name).map(Precision::bits), bits, "{name}");
    }
    let named = Model::from_config(&small(&json!({})), "acme/m-FP8", None).unwrap();
    assert_eq!((named.source, named.precision), (ShapeSource::ConfigAndName, Some(Precision::EightBit)));
}
