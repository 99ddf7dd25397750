//! SGLang is a stack of its own: it never gets vLLM's flags or name, and vLLM never gets its.

use std::process::Output;

use assert_cmd::cargo::cargo_bin_cmd;

const LAUNCH: &str = "python3 -m sglang.launch_server --model-path acme/orca --tp 2";
const NO_KV_CACHE: &str =
    "ValueError: Loaded weights leave no GPU memory for the KV cache under --mem-fraction-static=0.70.\n";

fn vdiag(arguments: &[&str], input: &str) -> String {
    let Output { stdout, stderr, .. } = cargo_bin_cmd!("vdiag").args(arguments).write_stdin(input).output().unwrap();
    let text = String::from_utf8([stdout, stderr].concat()).unwrap();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_has(report: &str, texts: &[&str]) {
    for text in texts {
        assert!(report.contains(text), "no `{text}` in: {report}");
    }
}

#[test]
fn rules_written_for_any_engine_give_none_of_vllms_settings() {
    for log in [
        "torch.AcceleratorError: CUDA error: an illegal memory access was encountered",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB.",
        "RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)",
        "RuntimeError: Could not find nvcc and default cuda_home='/usr/local/cuda' doesn't exist",
        "RuntimeError: The NVIDIA driver on your system is too old (found version 12040). Please update",
        "AssertionError: 32064 is not divisible by 5",
        "Killed",
    ] {
        let report = vdiag(&["-v", "--launch", LAUNCH], log);
        assert_has(&report, &["SGLang"]);
        for foreign in ["vLLM", "VLLM_", "--enforce-eager", "--gpu-memory-utilization", "--max-model-len", "--max-num-"]
        {
            assert!(!report.contains(foreign), "`{foreign}` in: {report}");
        }
    }
}

#[test]
fn vllms_import_lines_do_not_make_a_log_vllms_nor_the_reverse() {
    let imports = "INFO 03-02 10:00:00 [__init__.py:241] Automatically detected platform rocm.\n";
    let report = vdiag(&[], &format!("{imports}{NO_KV_CACHE}"));
    assert!(report.contains("SGLang") && !report.contains("vLLM"), "{report}");

    let warning = "/venv/sglang/srt/layers/awq.py:67: UserWarning: no kernel\n";
    let error = "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`\n";
    let report = vdiag(&[], &format!("{warning}{error}"));
    assert!(report.contains("vLLM") && !report.contains("SGLang"), "{report}");
}

#[test]
fn a_fix_is_written_for_each_launcher() {
    for (launch, corrected) in [
        (LAUNCH, "--tp 2 --mem-fraction-static 0.85"),
        (
            "import sglang as sgl\nsgl.Engine(model_path='acme/orca', mem_fraction_static=0.7)",
            "mem_fraction_static=0.85",
        ),
        (
            "docker run --gpus all nvcr.io/nim/nvidia/sglang-model-free-nim:2.1.2",
            "NIM_PASSTHROUGH_ARGS='--mem-fraction-static 0.85'",
        ),
        (
            "python3 -m verl.trainer.main_ppo actor_rollout_ref.rollout.name=sglang",
            "actor_rollout_ref.rollout.gpu_memory_utilization=0.85",
        ),
    ] {
        assert_has(&vdiag(&["--launch", launch], NO_KV_CACHE), &[corrected]);
    }
}

#[test]
fn check_knows_each_releases_flags() {
    let check = |tag: &str, flags: &str| {
        vdiag(&["check", "-"], &format!("docker run --gpus all --ipc host lmsysorg/sglang:{tag} {LAUNCH} {flags}\n"))
    };
    assert_has(&check("v0.5.4", "--cuda-graph-max-bs 16 --dp 2 --enable-dp-attention"), &["ok:", "SGLang 0.5.4"]);
    assert_has(&check("v1.0.1", "--cuda-graph-max-bs 16"), &["failed:", "--cuda-graph-max-bs-decode 16"]);
    assert_has(&check("v0.5.4", "--max-model-len 8192"), &["failed:", "--context-length 8192"]);
    assert_has(&check("v0.5.4", "--chunked-prefill-size -1 --max-running-requests 64"), &["ok:"]);
}

#[test]
fn explain_knows_its_settings() {
    assert_has(&vdiag(&["explain", "mem-fraction-static"], ""), &["SGLang", "weights and the KV cache"]);
}
