//! `vdiag check` against the memory model: the launch's own GPU, local configs, and fixes that are enough.

use std::{fs, path::Path};

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Checks the launch as the file `launch` of `folder`, which is also the Hugging Face cache.
fn check_in(folder: &Path, launch: &str, options: &str) -> Value {
    fs::write(folder.join("launch"), launch).unwrap();
    let mut command = cargo_bin_cmd!("vdiag");
    command.current_dir(folder).env("HF_HUB_CACHE", folder);
    let output = command.args(["check", "launch", "--format=json"]).args(options.split_whitespace()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| String::from_utf8(output.stderr).unwrap().into())
}

fn check(launch: &str, options: &str) -> Value {
    check_in(TempDir::new().unwrap().path(), launch, options)
}

fn pod(selector: &str, gpus: u32, args: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nspec:\n  nodeSelector:\n    {selector}\n  containers:\n  - image: vllm/vllm-openai:v0.30.0\n    \
         args: [{args}]\n    resources:\n      limits:\n        nvidia.com/gpu: {gpus}\n"
    )
}

#[test]
fn the_corrected_launch_passes() {
    let weights = "launch/weights-exceed-gpus";
    let kv_cache = "launch/kv-cache-too-small";
    let yarn = r#"'{"rope_parameters":{"rope_type":"yarn","factor":4,"original_max_position_embeddings":32768}}'"#;
    for (launch, options, rule) in [
        ("vllm serve Qwen/Qwen3-8B\n", "--gpu L4 --vllm 0.15.1", kv_cache),
        ("llm = LLM('meta-llama/Llama-3.1-8B')\n", "--gpu A10G --vllm 0.30.0", kv_cache),
        (
            "vllm serve Qwen/Qwen3-8B --gpu-memory-utilization 0.98 --max-model-len 131072\n",
            "--gpu L4 --vllm 0.15.1",
            "launch/context-above-limit",
        ),
        (
            &format!("vllm serve Qwen/Qwen3-8B --max-model-len 131072 --hf-overrides {yarn}\n"),
            "--gpu H100 --vllm 0.30.0",
            "launch/context-above-limit",
        ),
        ("#!/bin/bash\n#SBATCH --gres=gpu:t4:1\nvllm serve Qwen/Qwen3-32B\n", "--vllm 0.30.0", weights),
        (
            "CUDA_VISIBLE_DEVICES=0,1 vllm serve Qwen/Qwen3-32B -tp 4\n",
            "--gpu L40S --vllm 0.30.0",
            "launch/too-few-gpus",
        ),
        ("docker run --gpus 1 vllm/vllm-openai:v0.30.0 meta-llama/Llama-3.1-405B\n", "--gpu H200", weights),
        (&pod("cloud.google.com/gke-accelerator: nvidia-l4", 1, "Qwen/Qwen3-14B"), "", weights),
        (&pod("node.kubernetes.io/instance-type: g5.12xlarge", 1, "Qwen/Qwen3-14B"), "", weights),
        (
            "docker run --gpus 1 nvcr.io/nim/meta/llama-3.1-70b-instruct:1.8\n",
            "--gpu L4",
            "launch/nim-model-exceeds-gpus",
        ),
    ] {
        let folder = TempDir::new().unwrap();
        let report = check_in(folder.path(), launch, options);
        assert_eq!(
            (&report["outcome"], &report["diagnoses"][0]["rule"]),
            (&json!("failed"), &json!(rule)),
            "{report:#}"
        );
        let corrected = check_in(folder.path(), report["launch"]["text"].as_str().unwrap(), options);
        assert_eq!(corrected["outcome"], "ok", "{report:#}\n{corrected:#}");
    }
}

#[test]
fn the_option_outranks_the_gpu_that_the_launch_names() {
    let launch = pod("nvidia.com/gpu.product: Tesla-T4", 1, "Qwen/Qwen3-14B");
    assert_eq!(check(&launch, "")["fit"]["verdict"], "no");
    let report = check(&launch, "--gpu H100");
    assert_eq!((&report["fit"]["verdict"], &report["fit"]["max_context"]), (&json!("fits"), &json!(40_960)));
    assert_eq!(report["summary"], "nothing wrong found in this launch");
}

#[test]
fn a_config_is_found_in_an_option_a_folder_or_the_cache() {
    let folder = TempDir::new().unwrap();
    for place in ["local", "models--acme--orca/snapshots/main"] {
        fs::create_dir_all(folder.path().join(place)).unwrap();
        fs::write(folder.path().join(place).join("config.json"), r#"{"model_type": "llama"}"#).unwrap();
    }
    for (model, options) in [("local", ""), ("acme/orca", ""), ("/elsewhere", "--model-config local")] {
        let report = check_in(folder.path(), &format!("vllm serve {model} --max-model-len 4096"), options);
        assert_eq!(report["summary"], "a context of 4,096 tokens is above the model's limit of 2,048", "{model}");
    }
    fs::write(folder.path().join("local/config.json"), "<html>").unwrap();
    assert!(check_in(folder.path(), "vllm serve m", "--model-config local").as_str().unwrap().contains("not JSON"));
    assert!(check_in(folder.path(), "vllm serve local", "--gpu L4")["notes"].to_string().contains("is not JSON"));
}

#[test]
fn what_is_not_known_is_said_and_raises_no_alarm() {
    for (launch, gap) in [
        ("vllm serve /models/current", "--model-config"),
        ("vllm serve acme/orca-7b", "whether the KV cache fits"),
        ("vllm serve Qwen/Qwen3-32B -tp $GPUS", "with this `--tensor-parallel-size`"),
        ("vllm serve Qwen/Qwen3-32B \"$@\"", "whether the model fits"),
        ("vllm serve Qwen/Qwen3-32B --quantization modelopt", "quantized weights"),
        ("vllm serve /models/Qwen3-0.6B --max-model-len 65536", "so long a context"),
        ("vllm serve Qwen/Qwen3-0.6B --enable-lora", "LoRA adapters"),
        ("docker run --gpus 1 nvcr.io/nim/meta/llama-3.1-8b-instruct:1.8", "profile"),
    ] {
        let report = check(launch, "--gpu L4 --vllm 0.30.0");
        assert_eq!(report["summary"], "no error in what could be checked of this launch", "{report:#}");
        assert!(report["notes"].to_string().contains(gap), "{report:#}");
    }
    assert_eq!(check("vllm serve Qwen/Qwen3-0.6B --enable-lora", "--gpu H100")["fit"]["verdict"], "tight");
}

#[test]
fn a_config_from_elsewhere_may_allow_a_longer_context() {
    let report = check("vllm serve Qwen/Qwen3-8B --hf-config-path /long --max-model-len 65536\n", "--gpu H100");
    assert_eq!(report["outcome"], "ok", "{report:#}");
}
