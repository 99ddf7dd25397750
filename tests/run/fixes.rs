//! What `--fix` changes, and where it stops.

use std::fs;

use rustix::process::Signal;

use super::{BANNER, Folder, IDLE, READY, Running, TOO_LONG};

const LAUNCH: &str = "vllm serve acme/orca --max-model-len 4096";

/// A `vllm` that notes each start, and does `failure` until its context is short enough.
fn server(failure: &str, then: &str) -> Folder {
    let script = format!("echo \"$*\" >>starts; {BANNER}\ncase $* in *3584*) {READY}; {then};; *) {failure};; esac");
    Folder::new().program("vllm", &script)
}

/// A `job` that always fails with `JOB FAILED $MAX_JOBS`, and a rule whose fix for that has these keys.
fn job_with_fix(keys: &str) -> Folder {
    let folder =
        Folder::new().program("job", "echo \"$MAX_JOBS\" >>starts; echo \"JOB FAILED ${MAX_JOBS:-8}\"; exit 9");
    let rule = r#"format = 1
        [[rule]]
        id = "acme/job-failed"
        match = ['JOB FAILED (?<jobs>\d+)']
        title = "the job failed"
        explain = "It always does."
        example = [{ log = "JOB FAILED 1" }]
        [[rule.fix]]"#;
    fs::create_dir(folder.path("rules")).unwrap();
    fs::write(folder.path("rules/job.toml"), format!("{rule}\n{keys}")).unwrap();
    folder
}

fn starts(folder: &Folder) -> usize {
    folder.read("starts").lines().count()
}

#[test]
fn the_check_mends_one_fault_and_the_log_another_and_the_launch_that_worked_is_printed() {
    let folder = server(&format!("{TOO_LONG}; exit 1"), &format!("trap 'exit 0' TERM; {IDLE}"));
    let mut vdiag = folder.start(&format!("--fix -- {LAUNCH} --dtype bf16 --api-key not-to-be-shown"));
    folder.wait_for("err", "the server is ready");
    vdiag.signal(Signal::TERM);
    assert_eq!(vdiag.status(), 0);
    let start =
        |length| format!("serve acme/orca --max-model-len {length} --dtype bfloat16 --api-key not-to-be-shown\n");
    assert_eq!(folder.read("starts"), start(4096) + &start(3584));
    folder.assert_has("err", &["+ --dtype bfloat16 cost: none", "+ --max-model-len 3584 cost: ", "launch that worked"]);
    let last = folder.read("err").lines().last().unwrap().to_owned();
    assert!(last.starts_with("vllm serve acme/orca --max-model-len 3584 --dtype bfloat16 --api-key "), "{last}");
    assert!(!folder.read("err").contains("not-to-be-shown"));
    folder.assert_has("err", &["worked, with 2 changes; set VLLM_API_KEY first:"]);
    assert_eq!(folder.read("termination-log"), "");
}

#[test]
fn a_removal_is_announced_and_no_mask_takes_the_place_of_a_secret() {
    let launch = "vllm serve acme/orca --max-model-len 3584 --swap-space 4 --api-key not-to-be-shown";
    let failure = "case $* in *--swap-space*) echo 'vllm: error: unrecognized arguments: --swap-space 4'; exit 2; esac";
    let folder = Folder::new().program("vllm", &format!("echo \"$*\" >starts; {failure}"));
    assert_eq!(folder.run(&format!("--fix {launch}")), 0);
    folder.assert_has("err", &["Remove `--swap-space`. cost: none"]);
    assert!(folder.read("starts").ends_with(" not-to-be-shown\n"), "{}", folder.read("starts"));
}

#[test]
fn nothing_is_changed_without_the_flag() {
    let folder = server(&format!("{TOO_LONG}; exit 1"), "exit");
    assert_eq!(folder.run(&format!("{LAUNCH} --dtype bf16")), 1);
    assert_eq!(folder.read("starts"), "serve acme/orca --max-model-len 4096 --dtype bf16\n");
}

#[test]
fn a_kept_setting_stays_under_any_of_its_names() {
    let folder = server(&format!("{TOO_LONG}; exit 1"), "exit");
    assert_eq!(folder.run(&format!("--fix --keep max_model_len -- {LAUNCH}")), 1);
    assert!(folder.read("starts").lines().all(|start| start.contains("--max-model-len 4096")));
    folder.assert_has("err", &["not starting again"]);
}

#[test]
fn a_kept_setting_of_sglang_stays_under_any_of_its_names() {
    for (kept, expected) in [("--tp", 1), ("-tp", 1), ("tensor_parallel_size", 1), ("--dp", 2), ("tp-sise", 2)] {
        let script = "echo \"$*\" >>starts; echo 'JOB FAILED 8'; exit 9";
        let folder = job_with_fix("set = { '--tp-size' = '1' }\napplicability = 'safe'").program("sglang", script);
        assert_eq!(folder.run(&format!("--fix --keep {kept} --rules rules sglang serve --model-path a/b --tp 2")), 9);
        assert_eq!(starts(&folder), expected, "{kept}: {}", folder.read("err"));
        assert_eq!(folder.read("err").contains("is no flag of"), kept == "tp-sise");
    }
}

#[test]
fn the_attempts_are_a_limit() {
    for (flag, expected) in [("", "\n7\n6\n"), ("--attempts 1", "\n"), ("--attempts 4", "\n7\n6\n5\n")] {
        let folder = job_with_fix("set = { MAX_JOBS = 'jobs - 1' }");
        assert_eq!(folder.run(&format!("--fix {flag} --rules rules job")), 9);
        assert_eq!(folder.read("starts"), expected);
        folder.assert_has("err", &["--attempts allows"]);
    }
}

#[test]
fn no_launch_is_repeated() {
    let folder = job_with_fix("set = { MAX_JOBS = '6 - jobs' }");
    assert_eq!(Running::of(folder.command("--fix --attempts 9 --rules rules job").env("MAX_JOBS", "2")).status(), 9);
    assert_eq!(folder.read("starts"), "2\n4\n");
    folder.assert_has("err", &["has failed already"]);
}

#[test]
fn a_fix_that_needs_a_person_or_is_no_setting_is_not_applied() {
    for (keys, reason) in [
        ("set = { MAX_JOBS = '2' }\napplicability = 'manual'", "needs a person"),
        ("set = { HF_ENDPOINT = \"'elsewhere'\" }", "needs a person"),
        ("set = { MAX_JOBS = \"'<a number>'\" }", "needs a person"),
        ("set = { NCCL_DEBUG = \"'INFO'\" }", "only gathers evidence"),
        ("command = 'touch ran'\napplicability = 'safe'", "more than a change of settings"),
        ("set = { MAX_JOBS = \"'$(touch ran)'\" }", "cannot change"),
        ("set = { PYTHONPATH = \"'/tmp'\" }\napplicability = 'safe'", "cannot change"),
    ] {
        let folder = job_with_fix(keys);
        assert_eq!(folder.run("--fix --rules rules job"), 9);
        folder.assert_has("err", &["not starting again", reason]);
        assert!(starts(&folder) == 1 && !folder.path("ran").exists(), "{keys}");
    }
}

#[test]
fn a_script_that_hides_the_flags_is_reported_and_left() {
    let folder = server(&format!("{TOO_LONG}; exit 1"), "exit").program("serve.sh", LAUNCH);
    assert_eq!(folder.run("--fix ./serve.sh"), 1);
    assert_eq!((starts(&folder), folder.read("serve.sh").contains(LAUNCH)), (1, true));
    folder.assert_has("err", &["--max-model-len 3584", "not starting again: vdiag cannot change"]);
}

#[test]
fn a_server_that_had_been_ready_is_not_started_again() {
    let folder = server(&format!("{READY}; {TOO_LONG}; exit 1"), "exit");
    assert_eq!(folder.run(&format!("--fix {LAUNCH}")), 1);
    assert_eq!(starts(&folder), 1);
    folder.assert_has("err", &["had been ready"]);
}

#[test]
fn a_request_to_stop_ends_the_attempts() {
    let folder = server(&format!("fail() {{ {TOO_LONG}; exit 1; }}; trap fail TERM; echo armed; {IDLE}"), "exit");
    let mut vdiag = folder.start(&format!("--fix {LAUNCH}"));
    folder.wait_for("out", "armed");
    vdiag.signal(Signal::TERM);
    assert_eq!((vdiag.status(), starts(&folder)), (1, 1));
}

#[test]
fn what_a_failed_start_left_is_gone_before_the_next() {
    let failure = format!("setsid sleep 100 & echo $! >worker; {TOO_LONG}; exit 1");
    let folder = server(&failure, "[ -e /proc/$(cat worker) ] || echo gone");
    assert_eq!(folder.run(&format!("--fix {LAUNCH}")), 0);
    folder.assert_has("out", &["gone"]);
}

#[test]
fn a_start_that_hangs_after_its_failure_is_ended_and_fixed() {
    let folder = server(&format!("{TOO_LONG}; for n in $(seq 40); do printf .; sleep 0.1; done; {IDLE}"), "exit");
    assert_eq!(folder.run(&format!("--fix --stall-after 1 {LAUNCH}")), 0);
    assert_eq!(starts(&folder), 2);
}
