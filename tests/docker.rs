//! `vdiag docker` against the real engine, with an image made of this machine's own programs.
//! The tests that need Docker are ignored by default: `cargo test --test docker -- --ignored`.
#![cfg(target_os = "linux")]

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{self, Command},
    thread,
    time::Duration,
};

use serde_json::Value;

const BANNER: &str = "echo 'INFO 01-02 03:04:05 [api_server.py:1] vLLM API server version 0.10.2'";
const TOO_LONG: &str = "ValueError: The model's max seq len (4096) is larger than the maximum number of tokens that can be stored in KV cache (3664).";

fn output(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().unwrap();
    assert!(output.status.success(), "{program} {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn vdiag() -> assert_cmd::Command {
    assert_cmd::Command::new(env!("CARGO_BIN_EXE_vdiag"))
}

/// A container and its image, both of this name, whose `vllm` is a shell script.
struct Container(String);

impl Container {
    fn run(test: &str, flags: &str, script: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let vllm = root.path().join("vllm");
        fs::write(&vllm, format!("#!/bin/sh\n{BANNER}\n{script}\n")).unwrap();
        fs::set_permissions(&vllm, fs::Permissions::from_mode(0o755)).unwrap();
        let container = Self(format!("vdiag-test-{test}-{}", process::id()));
        let name = &container.0;
        let build = r#"programs='/bin/sh /bin/cat /bin/sleep /usr/bin/head /usr/bin/tail'
            tar -ch $programs $(ldd $programs | grep -o '/[^ ]*\.so[^ ]*' | sort -u) -C "$1" vllm |
                docker import -c 'ENV PATH=/:/bin:/usr/bin' -c 'ENV FROM_IMAGE=1' - "$2""#;
        output("sh", &["-c", build, "sh", root.path().to_str().unwrap(), name]);
        let run =
            format!("run -d --network none --name {name} {flags} {name} vllm serve example/model --max-model-len 4096");
        output("docker", &run.split_whitespace().collect::<Vec<_>>());
        container
    }

    fn inspect(&self, template: &str) -> String {
        output("docker", &["container", "inspect", "--format", template, &self.0]).trim().to_owned()
    }

    fn wait_until(&self, condition: &str) -> &Self {
        for _ in 0..1200 {
            if self.inspect(&format!("{{{{{condition}}}}}")) == "true" {
                return self;
            }
            thread::sleep(Duration::from_millis(100));
        }
        panic!("never true: {condition}");
    }

    fn exited(&self) -> &Self {
        self.wait_until(r#"eq .State.Status "exited""#)
    }

    fn report(&self) -> Value {
        let run = vdiag().args(["docker", &self.0, "--format", "json"]).assert().code(1);
        serde_json::from_slice(&run.get_output().stdout).unwrap()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        for verb in ["rm", "rmi"] {
            _ = Command::new("docker").args([verb, "--force", &self.0]).output();
        }
    }
}

fn launch(report: &Value) -> &str {
    report["diagnoses"][0]["fixes"][0]["launch"]["text"].as_str().unwrap_or_else(|| panic!("no launch: {report:#}"))
}

fn enforces_memory_limits() -> bool {
    output("docker", &["info", "--format", "{{and .MemoryLimit .SwapLimit}}"]).trim() == "true"
}

#[test]
#[ignore = "needs Docker"]
fn a_restart_loop_comes_back_as_a_corrected_command() {
    let script = format!("sleep 0.2; echo \"{TOO_LONG}\" >&2; sleep 0.2; exit 1");
    let container = Container::run("loop", "--restart on-failure:2 -e HF_TOKEN=not-to-be-shown", &script);
    let report = container.wait_until("eq .RestartCount 2").exited().report();
    assert_eq!(report["diagnoses"][0]["kind"], "kv-cache");
    assert!(report["notes"].to_string().contains("crash loop: 3 of"), "{report:#}");
    let launch = launch(&report);
    assert!(launch.contains("; docker run") && launch.contains("--max-model-len 3584"), "{launch}");
    assert!(launch.contains("HF_TOKEN") && !launch.contains("FROM_IMAGE"), "{launch}");
    assert!(!report.to_string().contains("not-to-be-shown"));

    output("env", &["-u", "HF_TOKEN", "sh", "-c", launch]);
    let again =
        container.inspect("{{.Args}} {{.HostConfig.RestartPolicy.MaximumRetryCount}} {{.HostConfig.NetworkMode}}");
    assert_eq!(again, "[serve example/model --max-model-len 3584] 2 none");
    assert!(container.inspect("{{.Config.Env}}").contains("HF_TOKEN=not-to-be-shown"));
}

#[test]
#[ignore = "needs Docker"]
fn a_small_shm_is_enlarged() {
    let warning = "h:7:7 [0] misc/shmutils.cc:72 NCCL WARN Error: failed to extend /dev/shm/nccl-aB3 to 9637892 bytes";
    let script = format!("head -c 9637892 /dev/zero >/dev/shm/nccl-aB3 2>&- || {{ echo '{warning}'; exit 1; }}");
    let report = Container::run("shm", "--shm-size 1m", &script).exited().report();
    assert_eq!(report["diagnoses"][0]["kind"], "shared-memory", "{report:#}");
    let launch = launch(&report);
    assert!(launch.contains("--ipc") || (launch.contains("--shm-size") && !launch.contains("1m")), "{launch}");
}

#[test]
#[ignore = "needs Docker"]
fn a_silent_kill_at_the_memory_limit_is_found_even_with_no_log() {
    if !enforces_memory_limits() {
        return eprintln!("skipped: this engine does not enforce memory limits");
    }
    let flags = "--memory 32m --memory-swap 32m --log-driver none";
    let report = Container::run("oom", flags, "exec tail /dev/zero").exited().report();
    assert_eq!(report["diagnoses"][0]["rule"], "platform/container-oom-killed", "{report:#}");
    assert_eq!(report["diagnoses"][0]["fixes"][0]["changes"][0]["spelled"], "--memory");
    assert!(report["notes"].to_string().contains("`docker logs` failed"));
}

#[test]
#[ignore = "needs Docker"]
fn a_kill_that_a_restart_has_hidden_is_found_in_the_events() {
    if !enforces_memory_limits() {
        return eprintln!("skipped: this engine does not enforce memory limits");
    }
    let script = "[ -e /ran ] && exec sleep 600; : >/ran; exec tail /dev/zero";
    let container = Container::run("events", "--memory 32m --memory-swap 32m --restart always", script);
    let report = container.wait_until(r#"and (eq .RestartCount 1) (eq .State.Status "running")"#).report();
    assert_eq!(report["diagnoses"][0]["rule"], "platform/container-oom-killed", "{report:#}");
    assert!(report["notes"].to_string().contains("after 1 restart, it has been running since"));
}

#[test]
#[ignore = "needs Docker"]
fn a_stop_that_timed_out_is_not_taken_for_lack_of_memory() {
    let container = Container::run("stop", "", "exec sleep 600");
    output("docker", &["stop", "-t", "1", &container.0]);
    assert_eq!(container.inspect("{{.State.ExitCode}}"), "137");
    let run = vdiag().args(["docker", &container.0]).assert().code(0);
    assert!(String::from_utf8_lossy(&run.get_output().stdout).contains("ended by `docker stop`"));
}

#[test]
#[ignore = "needs Docker"]
fn a_real_json_file_has_its_split_lines_joined() {
    // The message straddles the 16 KiB at which Docker splits.
    let script = format!("printf '%16340s\\r%s\\n' '' \"{TOO_LONG}\"");
    let container = Container::run("json", "--log-driver json-file", &script);
    let mount = container.exited().inspect("{{.LogPath}}:/log:ro");
    let log = output("docker", &["run", "--rm", "--network", "none", "-v", &mount, &container.0, "cat", "/log"]);
    assert_eq!(log.lines().count(), 3);
    let run = vdiag().args(["--format", "json"]).write_stdin(log).assert().code(1);
    let report: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
    let evidence = &report["diagnoses"][0]["evidence"][0];
    assert_eq!((&evidence["text"], &evidence["line"]), (&TOO_LONG.into(), &2.into()));
}

fn absent() -> assert_cmd::Command {
    let mut command = vdiag();
    command.args(["docker", "vdiag-test-absent"]);
    command
}

#[track_caller]
fn assert_one_line(command: &mut assert_cmd::Command, expected: &str) {
    let run = command.assert().code(2).stdout("");
    let stderr = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(stderr.contains(expected) && stderr.lines().count() == 1, "{stderr}");
}

#[test]
#[ignore = "needs Docker"]
fn a_missing_container_or_daemon_gets_one_line() {
    assert_one_line(&mut absent(), "No such container: vdiag-test-absent");
    let folder = tempfile::tempdir().unwrap();
    let socket = format!("unix://{}/absent.sock", folder.path().display());
    assert_one_line(absent().env("DOCKER_HOST", socket), "absent.sock");
}

#[test]
fn a_missing_or_silent_tool_gets_one_line() {
    let folder = tempfile::tempdir().unwrap();
    assert_one_line(absent().env("PATH", folder.path()), "`docker` is not installed");
    // Written by another process, since a file open for writing here could not be run.
    let write = r#"printf '#!/bin/sh\nexec /bin/sleep 600\n' >"$1/docker"; chmod +x "$1/docker""#;
    output("sh", &["-c", write, "sh", folder.path().to_str().unwrap()]);
    assert_one_line(absent().env("PATH", folder.path()).args(["--timeout", "1"]), "was silent for 1 s");
}

#[test]
fn podmans_stop_and_refusal_are_not_the_containers_failure() {
    let script = r#"#!/bin/sh
case "$1" in
container) printf '[\n {\n  "Id": "1f",\n  "State": {\n   "OciVersion": "1.1.0",\n   "Running": false,\n   "OOMKilled": false,
   "ExitCode": 137,\n   "StartedAt": "2025-01-02T03:04:00Z",\n   "FinishedAt": "2025-01-02T03:05:00Z"\n  }\n }\n]\n' ;;
logs) echo "Error: this container is using the 'none' log driver, cannot read logs" >&2; exit 125 ;;
events) printf '%s\n' '{"Status":"died","ContainerExitCode":137}' '{"Status":"stop"}' ;;
*) exit 125 ;;
esac"#;
    let folder = tempfile::tempdir().unwrap();
    let write = r#"printf '%s\n' "$2" >"$1/docker"; chmod +x "$1/docker""#;
    output("sh", &["-c", write, "sh", folder.path().to_str().unwrap(), script]);
    // With no log to read, the outcome is `unknown`.
    let run = absent().env("PATH", folder.path()).assert().code(2);
    let report = String::from_utf8_lossy(&run.get_output().stdout);
    assert!(report.contains("ended by `docker stop`") && report.contains("`docker logs` failed"), "{report}");
}
