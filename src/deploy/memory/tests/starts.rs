//! Figures that vLLM logged in real starts.

use super::*;

#[test]
fn weights_are_within_one_percent() {
    for (model, card, flags, logged) in [
        (LLAMA, "", "", 14.989),
        (LLAMA, "", "tp=2", 7.512),
        ("Llama-3.2-1B", "", "", 2.3185),
        ("Llama-3.3-70B-FP8", "", "tp=4", 16.96),
        ("Llama-4-Scout-17B", "", "tp=4", 53.12),
        ("Qwen2.5-7B-Instruct-AWQ", "", "", 5.2),
        ("Qwen3-4B-2507", "", "quantization=bitsandbytes", 2.7),
        ("Qwen3-30B-A3B", "", "tp=2", 28.457),
        ("Qwen3-Embedding-8B", "", "", 14.106),
        ("Qwen3-VL-30B-A3B", "", "", 58.229),
        ("Qwen3.6-35B-A3B", "", "language-model-only", 64.69),
        ("gemma-3-27b-it", "", "", 51.45),
        ("gemma-4-E4B-it", "", "", 15.16),
        ("DeepSeek-V2-Lite", "", "", 29.43),
        ("Nemotron-3-Nano-4B", "", "", 7.43),
        ("gpt-oss-120b", "A100 80GB", "tp=4", 17.222),
        ("gpt-oss-120b", "H200", "tp=2", 32.98),
    ] {
        assert_within(weights(&scenario("0.19.0", model, card, flags)).gib(), logged, 0.01, model);
    }
}

#[test]
fn the_logged_cache_gives_the_logged_tokens() {
    for (release, model, flags, cache, tokens) in [
        ("0.11.1", LLAMA, "tp=2", 33.86, 554_704),
        ("0.19.0", "DeepSeek-V2-Lite", "", 43.61, 1_505_552),
        ("0.19.0", "gemma-3-27b-it", "", 19.53, 36_560),
        ("0.19.0", "gpt-oss-20b", "tp=2", 59.32, 2_591_776),
        ("0.19.2", "gemma-4-E4B-it", "", 16.45, 179_632),
        ("0.20.0", "gemma-4-26B-A4B-it", "", 40.61, 177_440),
        ("0.25.1", "gemma-4-26B-A4B-it", "batch=2496", 83.89, 3_875_400),
        ("0.22.1", "gemma-4-31B-it", "kv-cache-dtype=fp8_e4m3 len=8192", 22.74, 124_993),
        ("0.19.0", "Qwen3.5-27B", "tp=4", 7.0, 114_464),
        ("0.27.1", "Qwen3.6-27B", "tp=2 len=65536", 44.73, 1_407_894),
        (
            "0.25.1",
            "Qwen3.6-35B",
            r#"speculative-config={"method":"mtp","num_speculative_tokens":3}"#,
            74.22,
            3_366_051,
        ),
        ("0.19.2", "Nemotron-3-Nano-4B", "kv-cache-dtype=fp8", 103.39, 1_934_432),
        ("0.20.2", "GLM-5.1", "tp=8 kv-cache-dtype=fp8", 19.55, 341_504),
        ("0.20.2", "GLM-5.1", "tp=8 kv-cache-dtype=fp8 decode-context-parallel-size=4", 19.47, 1_360_384),
    ] {
        let mut start = scenario(release, model, "", flags);
        start.logged.kv_cache = gib(cache);
        assert_within(start.budget().kv_tokens.unwrap() as f64, f64::from(tokens), 0.001, model);
    }
}

#[test]
fn activations_are_within_three_percent() {
    for (release, model, card, flags, logged) in [
        ("0.11.0", "Qwen2.5-3B", "H100 NVL", "", 5.58),
        ("0.11.0", "Llama-3.2-3B", "L40S", "", 1.19),
        ("0.10.0", "Qwen2.5-14B", "L40S", "batch=32768", 3.79),
        ("0.10.2", "Qwen3-30B-A3B", "H100", "", 5.58),
        ("0.19.0", "Qwen3-30B-A3B", "H100", "", 2.68),
        ("0.19.0", "Qwen2.5-72B", "H100", "tp=4", 2.29),
        ("0.19.0", "granite-3.3-8b", "H100", "", 0.85),
        ("0.19.0", "DeepSeek-V2-Lite", "H100", "", 1.93),
    ] {
        assert_within(scenario(release, model, card, flags).budget().usage.activations.size.gib(), logged, 0.03, model);
    }
}

#[test]
fn whole_starts_are_within_two_percent() {
    for (release, model, card, flags, tokens) in [
        ("0.11.1", LLAMA, "RTX A6000", "enforce-eager", 216_720),
        ("0.19.0", "phi-4", "H100", "u=0.95 len=8192", 241_568),
        ("0.19.0", "Qwen2.5-72B", "H100", "tp=4 u=0.95 len=8192", 481_296),
        ("0.19.0", "Qwen3.5-27B", "RTX 3090", "tp=4 len=32768 enforce-eager", 114_464),
        ("0.24.0", "Qwen2.5-0.5B", "GB10", "u=0.5 seqs=128 len=8192", 5_103_664),
    ] {
        let budget = scenario(release, model, card, flags).budget();
        assert_within(budget.kv_tokens.unwrap() as f64, f64::from(tokens), 0.02, model);
        assert_eq!(budget.feasibility(), Feasibility::Fits, "{model}");
    }
}

#[test]
fn the_cpu_backend_is_exact() {
    let start = |flags| scenario("0.32.0", "SmolLM2-135M-Instruct", "cpu", flags);
    let enough = start("kv-cache-memory-bytes=256M").budget();
    assert_eq!((enough.kv_tokens, enough.feasibility()), (Some(11_648), Feasibility::Fits));
    assert_within(enough.concurrency().unwrap(), 1.42, 0.002, "concurrency");
    assert_eq!(start("kv-cache-memory-bytes=256M len=256").budget().kv_tokens, Some(11_648));
    let short = start("kv-cache-memory-bytes=64M");
    assert_eq!((short.budget().feasibility(), short.max_context()), (Feasibility::No, Some(2688)));
}
