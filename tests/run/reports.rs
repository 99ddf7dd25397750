//! The report on a program that fails or stalls.

use std::{fs, net::TcpListener};

use rustix::process::Signal;

use super::{BANNER, Folder, IDLE, READY, TOO_LONG};

#[test]
fn a_failure_is_reported_on_standard_error_and_in_the_termination_log() {
    let script = format!("exec >&2; {BANNER}; printf own >termination-log; {TOO_LONG}; exit 1");
    let folder = Folder::new().program("vllm", &script);
    assert_eq!(folder.run("vllm serve acme/orca --max-model-len 4096 --api-key not-to-be-shown"), 1);
    assert_eq!(folder.read("out"), "");
    folder.assert_has("err", &["exited with status 1", "[vllm/kv-cache-too-small]", "acme/orca --max-model-len 3584"]);
    folder.assert_has("termination-log", &["own failed: ", "--max-model-len 3584"]);
    assert!(!(folder.read("err") + &folder.read("termination-log")).contains("not-to-be-shown"));
}

#[test]
fn a_termination_log_is_never_created() {
    let folder = Folder::new();
    fs::remove_file(folder.path("termination-log")).unwrap();
    assert_eq!(folder.run("false"), 1);
    folder.assert_has("err", &["[machine/command-failed]"]);
    assert!(!folder.path("termination-log").exists());
}

#[test]
fn a_silent_death_is_named_by_its_signal() {
    let folder = Folder::new();
    assert_eq!(folder.run("sh -c 'ulimit -c 0; kill -BUS $$'"), 135);
    folder.assert_has("termination-log", &["ended by SIGBUS"]);
    assert_eq!(folder.run("sh -c 'kill $$'"), 143);
    folder.assert_has("termination-log", &["something sent the process SIGTERM"]);
}

#[test]
fn the_end_of_a_flood_is_diagnosed() {
    let flood = "yes 'INFO 01-02 03:04:05 [loader.py:1] one of very many routine lines' | head -n 1000000";
    let folder = Folder::new().program("vllm", &format!("{BANNER}; {flood}; {TOO_LONG} >&2; exit 1"));
    assert_eq!(folder.run("vllm serve acme/orca"), 1);
    assert_eq!(folder.read("out").lines().count(), 1_000_001);
    folder.assert_has("err", &["[vllm/kv-cache-too-small]"]);
}

#[test]
fn a_server_that_is_stopped_gets_no_report() {
    let folder = Folder::new().program("vllm", &format!("{BANNER}; {READY}; exec sleep 100"));
    let mut vdiag = folder.start("vllm serve acme/orca");
    folder.wait_for("out", "startup complete");
    vdiag.signal(Signal::TERM);
    assert_eq!(vdiag.status(), 143);
    assert_eq!(folder.read("err") + &folder.read("termination-log"), "");
}

#[test]
fn a_stall_is_reported_while_the_program_runs_on() {
    let wait = "echo '(autoscaler +6s) Error: No available node types can fulfill resource request {\"GPU\": 1.0}.'";
    let script = format!("{wait}; until [ -e go ]; do sleep 0.05; done; echo 'step 1 loss 0.5'");
    let folder = Folder::new().program("job", &script);
    let mut vdiag = folder.start("--stall-after 1 job");
    folder.wait_for("termination-log", "stalled: ");
    folder.assert_has("err", &["still running", "[ray/infeasible-request]"]);
    fs::write(folder.path("go"), "").unwrap();
    assert_eq!(vdiag.status(), 0);
    assert_eq!(folder.read("termination-log"), "");
}

#[test]
fn a_failure_after_which_the_program_hangs_is_reported() {
    let folder = Folder::new().program("vllm", &format!("{BANNER}; {TOO_LONG}; {IDLE}"));
    let mut vdiag = folder.start("--stall-after 1 vllm serve acme/orca");
    folder.wait_for("err", "[vllm/kv-cache-too-small]");
    assert!(vdiag.0.try_wait().unwrap().is_none());
}

#[test]
fn the_report_names_who_holds_the_port() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port();
    let folder = Folder::new().program("vllm", "echo 'OSError: [Errno 98] Address already in use'; exit 1");
    assert_eq!(folder.run(&format!("vllm serve acme/orca --port {port}")), 1);
    folder.assert_has("err", &[&format!("(pid {}) listens on port {port}", std::process::id())]);
}
