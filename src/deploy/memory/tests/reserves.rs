//! What a launch leaves free, sets aside, or loads uncounted.

use super::*;

#[test]
fn a_safe_utilization_leaves_room_for_what_is_outside_the_budget() {
    for (card, percent) in [("", 90), ("T4", 90), ("RTX 5090", 92), ("L40S", 94), ("H200", 95)] {
        assert_eq!((scenario("0.15.1", "", card, "").safe_utilization() * 100.0).round() as u32, percent, "{card}");
    }
    assert_gib(scenario("0.15.1", "", "L4", "u=0.98").headroom().unwrap(), 0.44);
    let is_safe = |card| scenario("0.15.1", "", card, "u=0.96").has_safe_headroom();
    assert_eq!(["", "L40S", "H100"].map(is_safe), [false, false, true]);
    assert_eq!(["0.33.0", "0.34.0"].map(|release| scenario(release, "", "", "").has_extensible_cache()), [false, true]);
}

#[test]
fn only_v0_sets_swap_space_aside() {
    assert_gib(scenario("0.7.2", "", "", "tp=2").swap_space(), 8.0);
    assert_gib(scenario("0.7.2", "", "", "tp=4 swap-space=3").swap_space(), 12.0);
    assert_gib(scenario("0.15.1", "", "", "swap-space=3").swap_space(), 0.0);
}

#[test]
fn adapters_and_draft_models_are_named_as_uncounted() {
    for (flags, uncounted) in [
        ("enable-lora", "LoRA adapters"),
        (r#"speculative-config={"model":"acme/draft"}"#, "the draft model"),
        ("speculative-model=[ngram] enable-lora=false", ""),
        (r#"speculative-config={"method":"mtp","num_speculative_tokens":2}"#, ""),
    ] {
        assert_eq!(read(flags).unwrap().uncounted().concat(), uncounted, "{flags}");
    }
}

#[test]
fn yarn_raises_the_limit_only_before_0_30() {
    let yarn = r#"{"rope_scaling": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 32768}}"#;
    for (release, tokens) in [("0.29.0", 131_072), ("0.30.0", 40_960)] {
        let mut scaled = scenario(release, "", "H200", "");
        scaled.model = Model::from_name("Qwen3-8B", Some(yarn)).map(Arc::new);
        assert_eq!((scaled.budget().context, scaled.max_context()), (Some(tokens), Some(tokens)));
    }
}

#[test]
fn v0_profiles_an_image_and_a_video_together() {
    let peak = |flags| scenario("0.8.3", "Qwen2.5-VL-7B", "L4", flags).budget().usage.activations.size;
    // 32,768 tokens of four patches, each with 2 × 3,420 + 6 × 1,280 elements.
    assert_gib(peak("len=8192 VLLM_USE_V1=0"), 3.545);
    assert_gib(peak("len=8192 seqs=16"), 1.772);
}
