//! `vdiag check`, through the real binary.

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;

const OLD_SCRIPT: &str = "\
#!/bin/bash
export RAY_DEDUP_LOGS=0
export VLLM_ATTENTION_BACKEND=FLASHINFER HF_TOKEN=letmein123

vllm serve acme/orca-13b \\
  -tp 2 --distributed-executor-backend mp \\
  --gpu-memory-utilization=0.985 \\
  --swap-space 2 \\
  --enable-chunked-prefill=false
";

const SOUND: [&str; 7] = [
    "vllm serve Qwen/Qwen3-8B --max-model-len 32k --enable-auto-tool-choice --tool-call-parser hermes -O3",
    "docker run --runtime nvidia --gpus all -v ~/.cache:/root/.cache --env \"HF_TOKEN=$HF_TOKEN\" -p 8000:8000 \\\n  \
     --ipc=host vllm/vllm-openai:latest --model Qwen/Qwen3-8B -tp 2 --gpu-memory-utilization 0.95",
    "docker run --gpus all --shm-size=16GB -e NGC_API_KEY -u $(id -u) nvcr.io/nim/meta/llama-3.1-8b-instruct:latest",
    "#SBATCH --nodes=2\n#SBATCH --gres=gpu:4\nsrun vllm serve $MODEL -tp 4 -pp 2 --port $((8000 + SLURM_PROCID))",
    "services:\n  llm:\n    image: vllm/vllm-openai:v0.35.0\n    gpus: all\n    command: ${MODEL} ${MORE:-}",
    "model: Qwen/Qwen3-8B\nmax-model-len: 8192\nenforce-eager: true",
    "from vllm import LLM\nllm = LLM(model=args.model, dtype=torch.bfloat16, quantization=None, enforce_eager=False)",
];

/// The exit status, standard output and standard error.
fn run(args: &[&str], launch: &str) -> (i32, String, String) {
    let output = cargo_bin_cmd!("vdiag").env("COLUMNS", "100").args(args).write_stdin(launch).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, errors)
}

fn checked(options: &[&str], launch: &str) -> Value {
    serde_json::from_str(&run(&[&["check", "-", "--format", "json"], options].concat(), launch).1).unwrap()
}

/// Each problem as `line rule`.
fn problems(report: &Value) -> Vec<String> {
    let problem = |found: &Value| format!("{} {}", found["evidence"][0]["line"], found["rule"].as_str().unwrap());
    report["diagnoses"].as_array().unwrap().iter().map(problem).collect()
}

#[test]
fn every_problem_is_shown_with_one_corrected_launch() {
    let (status, page, _) = run(&["check", "-", "--vllm", "0.32.0", "--gpu", "L40S"], OLD_SCRIPT);
    assert_eq!(status, 1);
    insta::assert_snapshot!(page);
}

#[test]
fn the_release_decides_what_is_wrong() {
    let on = |release| problems(&checked(&["--vllm", release], OLD_SCRIPT));
    assert_eq!(on("0.7.2"), ["2 launch/ray-variable-without-ray", "7 launch/little-headroom"]);
    assert_eq!(
        on("0.35.0"),
        [
            "8 launch/refused-setting",
            "9 launch/refused-setting",
            "2 launch/ray-variable-without-ray",
            "3 launch/unread-variable"
        ]
    );
}

#[test]
fn the_corrected_launch_passes() {
    let pasted = "docker run -d\n-v “/models:/models”\nvllm/vllm-openai:v0.30.0\nQwen/Qwen3-8B\n-tp 4\n--enable-auto-tool-choice";
    let pod = "containers:\n- image: vllm/vllm-openai:v0.30.0\n  args:\n  - Qwen/Qwen3-32B\n  - --max-model-len 4096\n  \
               - -tp=2\n  livenessProbe: {httpGet: {path: /health, port: 8000}}";
    for launch in [OLD_SCRIPT, pasted, pod] {
        let report = checked(&["--vllm", "0.30.0"], launch);
        assert_eq!(report["outcome"], "failed");
        let corrected = report["launch"]["text"].as_str().unwrap();
        assert_eq!(problems(&checked(&["--vllm", "0.30.0"], corrected)), [""; 0], "{corrected}");
    }
}

#[test]
fn a_corrected_launch_that_still_fails_says_so() {
    let report = checked(&[], "docker run --max-model-len 4096 vllm/vllm-openai acme/orca");
    assert!(report["notes"][0].as_str().unwrap().contains("fix by hand: `--max-model-len`"), "{report}");
}

#[test]
fn a_sound_launch_gets_no_complaint() {
    for launch in SOUND {
        let report = checked(&["--gpu", "H100"], launch);
        assert_eq!((report["outcome"].as_str(), problems(&report)), (Some("ok"), Vec::new()), "{launch}");
    }
}

#[test]
fn a_launch_given_as_a_log_is_checked() {
    let (status, page, _) = run(&[], "#!/bin/sh\nexec vllm serve acme/orca --enable-auto-tool-choice\n");
    assert_eq!(status, 1);
    assert!(page.contains("launch/tool-choice-without-parser"), "{page}");
}

#[test]
fn warnings_fail_only_on_request() {
    let status = |level| run(&["check", "-", "--vllm", "0.7.2", "--fail-on", level], OLD_SCRIPT).0;
    assert_eq!([status("failed"), status("warning")], [0, 1]);
}

#[test]
fn verbose_lists_ram_and_shared_memory() {
    let notes = checked(&["-v", "--vllm", "0.7.2"], OLD_SCRIPT)["notes"].to_string();
    assert!(notes.contains("4 GiB of CPU RAM") && notes.contains("0.6 GiB of `/dev/shm`"), "{notes}");
}

#[test]
fn what_cannot_be_checked_is_no_pass() {
    for (args, launch, says) in [
        (&["check", "-"][..], "", "the launch is empty"),
        (&["check", "-"], "make serve", "nothing here starts vLLM"),
        (&["check", "-"], "services:\n  llm:\n    image: a\n   command: b", "not valid YAML at line 4"),
        (&["check", "no-such.sh"], "", "no-such.sh"),
        (&["check", "-", "--vllm", "newest"], "", "not a vLLM release"),
        (&["check", "-", "--gpu", "abacus"], "", "not a GPU that vdiag knows"),
    ] {
        let (status, page, errors) = run(args, launch);
        assert_eq!(status, 2, "{args:?}");
        assert!(format!("{page}{errors}").contains(says), "{page}{errors}");
    }
}
