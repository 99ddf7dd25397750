//! The tables, checked against releases whose source was read.

use proptest::prelude::*;

use super::{
    table::{Aspect, SettingRow},
    *,
};
use crate::deploy::{STACKS, VLLM};

static TABLE: &SettingsTable = &VLLM.settings;

fn at(version: &str) -> Option<Version> {
    Version::parse(version)
}

/// The verdict on `--flag[=value]` as one line: label, release, replacement.
fn judged(
    judge: fn(&SettingsTable, &str, Option<&str>, Option<Version>) -> Verdict,
    word: &str,
    version: &str,
) -> String {
    let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    let verdict = judge(TABLE, name, value, at(version));
    let mut words = vec![verdict.label().to_owned()];
    words.extend(verdict.release().map(|release| release.to_string()));
    words.extend(verdict.replacement(value).iter().map(|change| TABLE.written(change)));
    words.join(" ")
}

#[test]
fn tables_are_sorted_and_well_formed() {
    for table in STACKS.iter().flat_map(|stack| stack.settings.files) {
        let lines = table.lines().skip_while(|line| line.starts_with('#'));
        let rows: Vec<_> = lines.map(|line| SettingRow::parse(line).expect(line)).collect();
        for pair in rows.windows(2) {
            assert!(pair[0].name <= pair[1].name, "{} is out of order", pair[1].name);
        }
        for row in rows {
            for span in row.spans.split(',') {
                let (first, gone) = span.split_once("..").expect(row.name);
                assert!([first, gone].iter().all(|end| end.is_empty() || at(end).is_some()), "{row:?}");
            }
        }
    }
}

#[test]
fn written_rows_name_settings_that_exist() {
    for row in TABLE.files[0].lines().filter_map(SettingRow::parse) {
        match row.aspect {
            Aspect::Affects => {}
            _ if row.name == VLLM.id => {}
            Aspect::ConfusedWith => assert!(!is_vllm_setting(row.name) && is_vllm_setting(row.text), "{row:?}"),
            Aspect::Means | Aspect::Example if !row.name.starts_with("VLLM_") => {}
            Aspect::ReplacedBy => {
                let changes = row.text.rsplit(" => ").next().unwrap().split(" + ");
                for name in changes.filter_map(|change| change.split(' ').next()) {
                    for &release in TABLE.releases_with(Aspect::InUse).iter().filter(|&&release| row.covers(release)) {
                        assert_eq!(TABLE.support(name, None, Some(release)), Support::Yes, "{row:?} in {release}");
                    }
                }
            }
            _ => assert!(is_vllm_setting(row.name), "{row:?}"),
        }
    }
}

#[test]
fn releases_of_settings_that_came_and_went() {
    for (name, releases) in [
        ("--kv-cache-memory-bytes", "0.10.2 or later"),
        ("--swap-space", "0.17 or earlier"),
        ("--disable-log-requests", "0.16 or earlier, and 0.33 or later"),
        ("--task", "0.6.4 to 0.12"),
        ("--runner", "0.10.1 or later"),
        ("--guided-decoding-backend", "0.4.1 to 0.11"),
        ("--rope-scaling", "0.4.3 to 0.11.0"),
        ("--enable-reasoning", "0.7.1 to 0.9"),
        ("--cuda-graph-sizes", "0.9 to 0.12"),
        ("--speculative-model", "0.4.1 to 0.8.2"),
        ("--num-scheduler-steps", "0.5.5 to 0.10.0"),
        ("--disable-mm-preprocessor-cache", "0.6.6 to 0.12"),
        ("--calculate-kv-scales", "0.7 to 0.27"),
        ("--mamba-cache-mode", "0.15 to 0.34"),
        ("--worker-use-ray", "0.6 or earlier"),
        ("--nnodes", "0.11.1 or later"),
        ("VLLM_USE_V1", "0.6.4 to 0.11.0"),
        ("VLLM_ATTENTION_BACKEND", "0.4.1 to 0.14"),
        ("VLLM_USE_RAY_V2_EXECUTOR_BACKEND", "0.20 to 0.32"),
        ("VLLM_CUDA_MEM_ALIGN_KV_CACHE", "0.7.2 to 0.7.3"),
        ("VLLM_ENGINE_READY_TIMEOUT_S", "0.14 or later"),
    ] {
        assert_eq!(TABLE.describe(name).unwrap().releases.as_deref(), Some(releases), "{name}");
    }
}

#[test]
fn spellings_share_a_canonical_name() {
    for (spelling, name) in [
        ("-tp", "--tensor-parallel-size"),
        ("--tensor_parallel_size", "--tensor-parallel-size"),
        ("--tensor-parallel", "--tensor-parallel-size"),
        ("--device-memory-utilization", "--gpu-memory-utilization"),
        ("--kv-cache-memory", "--kv-cache-memory-bytes"),
        ("-cc.cudagraph_mode", "--compilation-config.cudagraph_mode"),
        ("--nproc_per_node", "--nproc_per_node"),
        ("--max-num", "--max-num"),
        ("HF_TOKEN", "HF_TOKEN"),
    ] {
        assert_eq!(canonical(spelling), name);
    }
    assert_eq!(from_keyword("max_num_seqs"), "--max-num-seqs");
    assert_eq!(from_keyword("num_workers"), "num_workers");
    assert_eq!(negated("--disable-prefix-caching"), Some("--enable-prefix-caching"));
    assert_eq!(negated("--disable-log-requests"), None);
    assert!(is_switch("--enforce_eager") && is_switch("--no-enable-lora") && !is_switch("--dtype"));
    assert!(TABLE.is_keyword("--dtype", None) && !TABLE.is_keyword("--port", None));
}

#[test]
fn a_switch_is_turned_off_as_its_release_allows() {
    let off = |version| switched_off("--enable-chunked-prefill", at(version));
    assert_eq!(off("0.4.2"), None);
    assert_eq!(off("0.7.2").unwrap(), "--enable-chunked-prefill=false");
    assert_eq!(off("0.8.5").unwrap(), "--no-enable-chunked-prefill");
}

#[test]
fn values_count_towards_support() {
    let only = |releases: &str| Support::Only(format!("vLLM {releases}"));
    for (name, value, version, expected) in [
        ("--max-model-len", "4096", "", Support::Yes),
        ("--max-model-len", "auto", "", only("0.14 or later")),
        ("--max-model-len", "auto", "0.13.0", Support::No),
        ("--max-model-len", "auto", "0.14.7", Support::Yes),
        ("--max-model-len", "auto", "3.0.0", Support::Yes),
        ("--kv-cache-dtype", "fp8", "", Support::Yes),
        ("--kv-cache-dtype", "nvfp4", "0.15.1", Support::No),
        ("--attention-backend", "XFORMERS", "0.15.1", Support::No),
        ("--limit-mm-per-prompt", "image=2", "", only("0.9 or earlier")),
        ("--limit-mm-per-prompt", r#"{"image":2}"#, "0.8.4", Support::No),
        ("--compilation-config", r#"{"cudagraph_mode":"NONE"}"#, "", only("0.10.1 or later")),
        ("--compilation-config.cudagraph_mode", "NONE", "0.10.0", Support::No),
        ("--quantization", "gguf", "0.24.0", Support::No),
        ("--quantization", "from_a_plugin", "0.24.0", Support::Yes),
        ("VLLM_USE_V1", "0", "0.11.0", Support::No),
        ("--shm-size", "16g", "0.11.0", Support::Unlisted),
    ] {
        assert_eq!(TABLE.support(name, Some(value), at(version)), expected, "{name} {value} {version}");
    }
}

#[test]
fn defaults_follow_the_release() {
    for (name, version, expected) in [
        ("--gpu-memory-utilization", "0.19.1", Some("0.9")),
        ("--gpu-memory-utilization", "0.20.0", Some("0.92")),
        ("--gpu-memory-utilization", "0.34.0", Some("1.0")),
        ("--gpu-memory-utilization", "", Some("0.9")),
        ("-tp", "", Some("1")),
        ("--enforce-eager", "", Some("false")),
        ("--max-num-seqs", "0.7.2", Some("256")),
        ("--max-num-seqs", "0.15.1", None),
        ("--swap-space", "0.18.0", None),
        ("--model", "0.15.1", None),
        ("VLLM_USE_V1", "0.8.0", Some("1")),
        ("VLLM_USE_V1", "", None),
    ] {
        assert_eq!(TABLE.default(name, at(version)).as_deref(), expected, "{name} {version}");
    }
}

#[test]
fn verdicts_on_a_launch() {
    for (word, version, expected) in [
        ("--no-enable-prefix-caching", "0.15.1", "accepted"),
        ("--max_model_len=32k", "0.15.1", "accepted"),
        ("--gpu-memory-util=0.8", "0.15.1", "accepted"),
        ("--compilation-config.mode=3", "0.15.1", "accepted"),
        ("-O3", "0.15.1", "accepted"),
        ("--dtype=$DTYPE", "0.15.1", "accepted"),
        ("--swap-space=4", "", "accepted"),
        ("--disable-prefix-caching", "0.33.0", "accepted"),
        ("--disable-prefix-caching", "0.15.1", "misspelt --no-enable-prefix-caching"),
        ("--disable-log-requests", "0.32.0", "removed 0.16.0"),
        ("--disable-log-requests", "0.35.0", "accepted"),
        ("--device=cuda", "0.25.0", "removed 0.9.2"),
        ("--swap-spce=4", "0.20.0", "removed 0.17.1"),
        ("--max-model-length=8192", "0.15.1", "misspelt --max-model-len 8192"),
        ("--tensor-paralel-size=2", "0.15.1", "misspelt --tensor-parallel-size 2"),
        ("-max-model-len=8192", "0.15.1", "misspelt --max-model-len 8192"),
        ("—enforce-eager", "0.15.1", "misspelt --enforce-eager"),
        ("--tp=2", "0.15.1", "misspelt --tensor-parallel-size 2"),
        ("--max_model_len=8192", "0.4.1", "misspelt --max-model-len 8192"),
        ("--task=classify", "0.15.1", "renamed 0.12.0 --runner pooling --convert classify"),
        ("--worker-use-ray", "0.7.0", "renamed 0.6.6 --distributed-executor-backend ray"),
        (
            "--rope-scaling={\"factor\":4}",
            "0.15.1",
            r#"renamed 0.11.0 --hf-overrides {"rope_parameters":{"factor":4}}"#,
        ),
        ("--language-model-only", "0.15.1", "too-new 0.17.0"),
        ("--attention-backend=FLASHINFER", "0.11.0", "too-new 0.13.0 VLLM_ATTENTION_BACKEND=FLASHINFER"),
        ("--device-memory-utilization=0.8", "0.30.0", "too-new 0.31.0 --gpu-memory-utilization 0.8"),
        ("--max-model-len=auto", "0.13.0", "too-new 0.14.0"),
        ("--max-model-len=32K", "0.7.2", "bad-form --max-model-len 32768"),
        ("--enable-chunked-prefill=false", "0.7.2", "accepted"),
        ("--enable-chunked-prefill=false", "0.32.0", "bad-form --no-enable-chunked-prefill"),
        ("--enforce-eager=False", "0.7.2", "bad-form"),
        ("--enforce-eager=True", "0.15.1", "bad-form --enforce-eager"),
        ("--limit-mm-per-prompt=image=2,video=0", "0.10.0", r#"bad-form --limit-mm-per-prompt {"image":2,"video":0}"#),
        ("--dtype=bf16", "0.15.1", "bad-form --dtype bfloat16"),
        ("--frobnicate", "0.15.1", "unknown"),
        ("VLLM_ATTENTION_BACKEND=FLASHINFER", "0.15.1", "renamed 0.14.1 --attention-backend FLASHINFER"),
        ("VLLM_ATTENTION_BACKEND=XFORMERS", "0.15.1", "removed 0.14.1"),
        ("VLLM_LOGING_LEVEL=DEBUG", "0.15.1", "misspelt VLLM_LOGGING_LEVEL=DEBUG"),
        ("VLLM_USE_V2=1", "0.10.0", "unknown"),
        ("swap_space=4", "0.25.0", "accepted"),
        ("swap_space=4", "0.26.0", "removed 0.25.1"),
        ("enforce_eager=False", "0.7.2", "accepted"),
        ("max_model_length=8192", "0.7.2", "misspelt --max-model-len 8192"),
        ("port=8000", "0.7.2", "unknown"),
    ] {
        assert_eq!(judged(SettingsTable::classify, word, version), expected, "{word} on {version}");
    }
}

#[test]
fn what_was_refused_is_never_accepted() {
    for (word, version, expected) in [
        ("--swap-space=4", "", "removed 0.17.1"),
        ("--disable-log-requests", "", "removed 0.16.0"),
        ("--language-model-only", "", "too-new 0.17.0"),
        ("--enable-chunked-prefill=false", "", "bad-form --no-enable-chunked-prefill"),
        ("--port=8000", "", "unknown"),
        ("--port=8000", "0.15.1", "unknown"),
    ] {
        assert_eq!(judged(SettingsTable::classify_rejected, word, version), expected, "{word} on {version}");
    }
}

#[test]
fn a_guess_never_flips_the_meaning() {
    for word in ["--disable-prefix-cachng", "--enable-custom-all-reduce", "--min-model-len"] {
        assert_eq!(TABLE.classify(word, None, at("0.6.3")).replacement(None), [], "{word}");
    }
}

#[test]
fn notes_say_what_to_do() {
    let note = |name, value| TABLE.note(name, value, at("0.20.0")).unwrap();
    assert!(note("--swap-space", None).contains("nothing replaces it"));
    assert!(note("--dtype", Some("int4")).contains("bfloat16, float"));
    assert!(note("api_key", None).contains("Only the server"));
    assert!(note("VLLM_MAX_MODEL_LEN", None).contains("`--max-model-len`"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn any_text_gets_an_answer(name in "(-|--|VLLM_|--max-|--dtype)?\\PC{0,12}", value in "\\PC{0,8}") {
        prop_assert_eq!(canonical(&canonical(&name)), canonical(&name));
        prop_assert_ne!(TABLE.classify_rejected(&name, Some(&value), None), Verdict::Accepted);
        prop_assert!(crate::deploy::ModelShape::from_name(&name, Some(&value), Some(&value)).estimated);
    }
}

#[test]
fn a_table_holds_only_its_own_programs_settings() {
    let rows = "--mem-fraction flag 0.2.. value\n--mem-fraction default 0.2.. 0.8\nacme in-use ..\nacme releases .. 0.1.0 0.2.0";
    let mut table = SettingsTable::new("Acme");
    table.files = vec![rows].leak();
    assert_eq!(table.default("--mem-fraction", None).as_deref(), Some("0.8"));
    assert_eq!(table.support("--mem-fraction", None, None), Support::Only("Acme 0.2 or later".to_owned()));
    assert_eq!(table.classify("--mem-fracton", None, None), Verdict::Misspelt { meant: "--mem-fraction".to_owned() });
    for other in [&table, &SettingsTable::new("Empty")] {
        assert_eq!(other.support("--max-model-len", None, None), Support::Unlisted);
        assert_eq!(other.classify_rejected("--max-model-len", None, None), Verdict::Unknown);
    }
}
