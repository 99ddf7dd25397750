//! Reading settings from their flags.

use super::*;

#[test]
fn numbers_are_read_as_vllm_reads_them() {
    for (text, tokens) in [("32k", 32_000), ("32K", 32_768), ("1.5m", 1_500_000), ("1M", 1 << 20), ("4_096", 4096)] {
        assert_eq!(read(&format!("len={text}")).unwrap().context, MaxModelLen::Tokens(tokens));
    }
    assert_eq!(read("len=-1").unwrap().context, MaxModelLen::Auto);
    assert_eq!(read("kv-cache-memory-bytes=2g").unwrap().cache_size, Some(Bytes(2e9)));
}

#[test]
fn stated_defaults_change_nothing() {
    let flags = "len=None quantization=None kv-cache-dtype=auto mamba-ssm-cache-dtype=auto dtype=torch.bfloat16 tp=1 \
                 enforce-eager=False VLLM_CPU_KVCACHE_SPACE=0 cpu-offload-gb=0 task=generate";
    assert_eq!(read(flags), Ok(EngineSettings::default()));
}

#[test]
fn dtypes_and_json() {
    for (dtype, bits) in [
        ("fp8_e5m2", 8.0),
        ("int8_per_token_head", 8.0),
        ("bfloat16", 16.0),
        ("nvfp4", 4.5),
        ("turboquant_4bit_nc", 4.5),
        ("turboquant_k8v4", 6.5),
        ("octave_k3v4", 4.0),
        ("octave_k3v3", 3.5),
    ] {
        assert_eq!(read(&format!("kv-cache-dtype={dtype}")).unwrap().cache_bits, Some(bits));
    }
    for (flags, is_text_only) in [
        (r#"limit-mm-per-prompt={"image":0}"#, true),
        ("limit-mm-per-prompt.image=0 limit-mm-per-prompt.video=0", true),
        (r#"limit-mm-per-prompt={"image":0,"video":1}"#, false),
        (r#"limit-mm-per-prompt={"image":2}"#, false),
    ] {
        assert_eq!(read(flags).unwrap().is_text_only, is_text_only, "{flags}");
    }
    assert!(read("task=embed").unwrap().is_pooling);
    let drafted = read(r#"speculative-config={"method":"eagle","num_speculative_tokens":4}"#).unwrap();
    assert_eq!((drafted.speculative_tokens, drafted.loads_draft_layers), (4, false));
}

#[test]
fn a_bad_value_is_named() {
    for flags in [
        "u=0",
        "u=85",
        "u=nan",
        "len=0",
        "len=long",
        "len=2g",
        "tp=0",
        "tp=5000",
        "cpu-offload-gb=-1",
        "kv-cache-dtype=q4",
    ] {
        assert_eq!(read(flags).unwrap_err().value, flags.split_once('=').unwrap().1);
    }
}
