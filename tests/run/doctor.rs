//! `vdiag doctor`, with stand-ins for `nvidia-smi` and Python.

use std::fs;

use serde_json::Value;

use super::{Folder, Running};

const BUSY_GPU: &str = "case $1 in
    --query-gpu=*) echo '0, GPU-aa11, NVIDIA L4, 23034, 2048, 570.86.15';;
    *) echo 'GPU-aa11, 4242, 20480, trainer';;
    esac";

fn machine(nvidia_smi: &str) -> Folder {
    let folder = Folder::new().program("nvidia-smi", nvidia_smi);
    fs::create_dir_all(folder.path("site/vllm-0.32.0.dist-info")).unwrap();
    folder.program("python3", r"printf 'search-path\n3.12.1\nsite\n'")
}

fn doctor(folder: &Folder, words: &str) -> i32 {
    Running::of(&mut folder.vdiag(&format!("doctor {words}"))).status()
}

#[test]
fn the_facts_come_with_what_is_wrong_in_them() {
    let folder = machine(BUSY_GPU);
    assert_eq!(doctor(&folder, ""), 0);
    folder.assert_has("out", &["vllm==0.32.0", "570.86.15", "held by trainer (pid 4242, 20.0 GiB)"]);
    assert_eq!(doctor(&folder, "--format json --fail-on warning"), 1);
    let report: Value = serde_json::from_str(&folder.read("out")).unwrap();
    assert_eq!(report["machine"]["gpus"][0]["holders"][0]["pid"], 4242);
    assert!(report["diagnoses"].to_string().contains("machine/gpu-in-use"), "{report:#}");
}

#[test]
fn a_command_is_checked_against_the_installed_release_and_gpus_and_is_not_run() {
    let folder = machine(BUSY_GPU);
    let launch = "python3 -m vllm.entrypoints.openai.api_server --model acme/orca --swap-space 4 -tp 2";
    assert_eq!(doctor(&folder, &format!("-- {launch}")), 1);
    folder.assert_has("out", &["`--swap-space` was removed", "[launch/too-few-gpus]"]);
    assert_eq!(doctor(&folder, "-- touch ran"), 0);
    assert!(!folder.path("ran").exists());
}

#[test]
fn a_driver_that_fails_or_hangs_is_named() {
    let folder = machine("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18");
    assert_eq!(doctor(&folder, ""), 1);
    folder.assert_has("out", &["[machine/driver-fails]", "Reboot"]);
    let folder = machine("exec sleep 100");
    assert_eq!(doctor(&folder, ""), 2);
    folder.assert_has("out", &["nvidia-smi did not answer", "vllm==0.32.0"]);
}
