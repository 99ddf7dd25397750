//! `ok` is earned: what does and does not count as evidence that a program is well.

use std::io::Write;

use vdiag::{Catalogue, Incident, Outcome, Report, Role};

const START: &str = "(APIServer pid=7) INFO 03-02 10:00:00 [api_server.py:1] vLLM API server version 0.36.0\n";
const LOADING: &str = "(EngineCore pid=8) INFO 03-02 10:00:05 [model_runner.py:1] Loading model from scratch...\n";
const ENGINE_READY: &str = "(EngineCore pid=8) INFO 03-02 10:01:00 [core.py:1] init engine (profile, create kv cache, warmup model) took 9 s\n";
const READY: &str = "(APIServer pid=7) INFO:     Application startup complete.\n";
const SERVED: &str = "(APIServer pid=7) INFO:     10.0.0.1:5000 - \"POST /v1/completions HTTP/1.1\" 200 OK\n";
const STOP: &str = "(APIServer pid=7) INFO 03-02 11:00:00 [launcher.py:1] [shutdown] API server: shutdown triggered\n";
const EXITED: &str = "(APIServer pid=7) INFO:     Finished server process [7]\n";
const STEPS: &str = "step 1 loss 0.5\nstep 2 loss 0.4\nstep 3 loss 0.3\nstep 4 loss 0.2\nstep 5 loss 0.1\n";
const DISK: &str = "OSError: [Errno 28] No space left on device: '/cache/m.safetensors'";
const DEAD: &str = "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue.";

fn traceback(prefix: &str, function: &str, error: &str) -> String {
    let frame = format!("  File \"/app/work.py\", line 7, in {function}");
    ["Traceback (most recent call last):", &frame, "    run()", error].map(|line| format!("{prefix}{line}\n")).concat()
}

fn uncaught(error: &str) -> String {
    traceback("", "<module>", error)
}

fn logged(process: &str, time: &str, error: &str) -> String {
    traceback(&format!("({process}) ERROR 03-02 {time} [core.py:9] "), "step", error)
}

fn diagnose_files(files: &[&[u8]]) -> Report {
    let mut incident = Incident::new(&Catalogue::builtin(), "log");
    files.iter().zip(["a", "b"]).for_each(|(text, name)| incident.read(name, *text).unwrap());
    incident.report()
}

fn diagnose(parts: &[&str]) -> Report {
    diagnose_files(&[parts.concat().as_bytes()])
}

fn outcome(parts: &[&str]) -> Outcome {
    diagnose(parts).outcome
}

fn blamed(parts: &[&str]) -> String {
    let report = diagnose(parts);
    assert_eq!(report.outcome, Outcome::Failed, "{}", report.summary);
    report.root().unwrap().evidence[0].text.clone()
}

#[test]
fn a_start_up_that_stops_is_unknown_and_says_how_to_find_out() {
    let report = diagnose(&[START, LOADING]);
    assert_eq!(report.outcome, Outcome::Unknown);
    assert!(report.summary.contains("while loading the weights"), "{}", report.summary);
    assert_eq!(report.diagnoses[0].fixes[0].command.as_deref(), Some("vdiag docker CONTAINER"));
    assert_eq!(outcome(&[START, LOADING, ENGINE_READY]), Outcome::Unknown);
    assert_eq!(outcome(&[START, READY, SERVED, START, LOADING]), Outcome::Unknown);
    let before_banner = "INFO 03-02 11:01:00 [__init__.py:1] Automatically detected platform cuda.\n";
    assert_eq!(outcome(&[START, READY, STOP, EXITED, before_banner]), Outcome::Unknown);
    assert_eq!(outcome(&[LOADING, ENGINE_READY]), Outcome::Ok);
}

#[test]
fn a_containers_state_settles_a_start_up_that_stops() {
    let with_state = |running: bool, status: u8| {
        let state = format!("{{\"Running\":{running},\"OOMKilled\":false,\"ExitCode\":{status}}}\n");
        diagnose_files(&[[START, LOADING].concat().as_bytes(), state.as_bytes()])
    };
    assert_eq!(with_state(false, 1).outcome, Outcome::Failed);
    assert_eq!(with_state(false, 137).root().unwrap().kind, "host-memory");
    assert!(with_state(true, 0).summary.starts_with("it is still starting"));
}

#[test]
fn one_containers_health_does_not_vouch_for_anothers_start_up() {
    let named = |name: &str, lines: &[&str]| lines.iter().flat_map(|line| [name, "  | ", line]).collect::<String>();
    assert_eq!(outcome(&[&named("llm-1", &[START, LOADING]), &named("llm-2", &[START, READY])]), Outcome::Unknown);
    assert_eq!(diagnose_files(&[[START, LOADING].concat().as_bytes(), READY.as_bytes()]).outcome, Outcome::Ok);
}

#[test]
fn each_sign_of_a_working_server_earns_ok() {
    for line in [
        "INFO:     10.0.0.1:1 - \"GET /health HTTP/1.1\" 200 OK\n",
        "INFO 03-02 10:00:00 [loggers.py:1] Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: 0.0 tokens/s\n",
        "INFO 03-02 10:00:00 [stats.rs:1] Avg prompt tput: 9.0 toks/s, Avg generation tput: 31.5 toks/s\n",
        "[2026-03-02 10:00:00] epoch 3/10 | lr 0.001 | train_loss: 0.52\n",
    ] {
        assert_eq!(outcome(&[line]), Outcome::Ok, "{line}");
    }
}

#[test]
fn a_server_that_shuts_down_did_not_run_to_an_end() {
    let log =
        "INFO:     Application startup complete.\nINFO:     Shutting down\nINFO:     Application shutdown complete.\n";
    assert_eq!(diagnose(&[log]).summary, "no failure; the server shut down");
}

#[test]
fn a_traceback_with_and_without_its_rank_is_one_process() {
    let lines = ["Traceback (most recent call last):", "  File \"train.py\", line 3, in <module>", "KeyError: 'lease'"];
    let copy = |prefix: &str| lines.map(|line| format!("{prefix}{line}\n")).concat();
    assert_eq!(diagnose(&[&copy(""), &copy("[rank0]: ")]).diagnoses[0].processes, 1);
}

#[test]
fn a_phase_is_named_only_if_the_last_line_shows_it() {
    assert_eq!(diagnose(&[STEPS]).summary, "no failure; the log ends while training");
    assert_eq!(diagnose(&[STEPS, "wrote results.csv\n"]).summary, "no failure; it started successfully");
}

#[test]
fn a_shutdown_excuses_only_those_that_were_asked_to_stop() {
    let stopping = [START, READY, SERVED, STOP].concat();
    let noise = logged("APIServer pid=7", "11:00:01", DEAD);
    assert_eq!(outcome(&[&stopping, &noise, EXITED]), Outcome::Ok);
    assert_eq!(outcome(&[&stopping, EXITED, &logged("Worker pid=9", "11:00:02", "EOFError: closed")]), Outcome::Ok);
    assert_eq!(outcome(&[&stopping, EXITED, "llm.sh: line 4:     7 Killed     vllm serve m\n"]), Outcome::Ok);

    let other = [logged("EngineCore pid=21", "11:00:01", "KeyError: 1"), logged("APIServer pid=20", "11:00:01", DEAD)];
    assert_eq!(blamed(&[&stopping, &other.concat()]), "KeyError: 1");
    assert_eq!(blamed(&[&stopping, &logged("EngineCore pid=8", "15:00:00", "KeyError: 1")]), "KeyError: 1");
    assert_eq!(blamed(&[&stopping, &noise, EXITED, &uncaught("KeyError: 1")]), "KeyError: 1");
    assert_eq!(blamed(&[&stopping, DISK]), DISK);
    assert_eq!(blamed(&[&uncaught("KeyboardInterrupt"), STEPS, &uncaught("KeyError: 1")]), "KeyError: 1");
}

#[test]
fn a_stop_does_not_excuse_a_job_that_has_gone_on_since() {
    let interrupted = [STEPS, &uncaught("KeyboardInterrupt")].concat();
    assert_eq!(outcome(&[&interrupted, "Killed\n"]), Outcome::Ok);
    for end in ["Killed\n", "Segmentation fault\n", "srun: error: gpu-1: task 0: Exited with exit code 1\n"] {
        assert_eq!(outcome(&[&interrupted, STEPS, end]), Outcome::Failed, "{end}");
    }
}

#[test]
fn composes_own_stop_excuses_the_kill_that_follows() {
    let serving = format!("llm-1  | {READY}");
    let (stopping, killed) = ("Gracefully stopping... (press Ctrl+C again to force)\n", "llm-1 exited with code 137\n");
    assert_eq!(outcome(&[&serving, stopping, killed]), Outcome::Ok);
    assert_eq!(outcome(&[&serving, killed, stopping]), Outcome::Failed);
}

#[test]
fn only_steps_that_cannot_be_buffered_show_that_a_likely_death_was_survived() {
    let logged_steps: String = STEPS.lines().flat_map(|step| ["2026-03-02 10:00:09 INFO ", step, "\n"]).collect();
    let child = traceback("", "_bootstrap", "KeyError: 1");
    let in_module = format!("2026-03-02 10:00:01 ERROR bad batch\n{}", uncaught("KeyError: 1"));
    for error in [&child, &in_module, "2026-03-02 10:00:01 CRITICAL loss is NaN, aborting\n"] {
        assert_eq!(outcome(&[STEPS, error, STEPS]), Outcome::Failed, "{error}");
        assert_eq!(outcome(&[STEPS, error, &logged_steps]), Outcome::Ok, "{error}");
    }
    assert_eq!(blamed(&[STEPS, &uncaught("KeyError: 1"), STEPS, &uncaught(DISK)]), DISK);
}

#[test]
fn a_start_that_dies_before_its_banner_has_none_of_the_stopped_runs_settings() {
    let given = "(APIServer pid=7) INFO 03-02 10:00:00 [utils.py:1] non-default args: {'max_model_len': 8192}\n";
    let refused = "vllm: error: unrecognized arguments: --max-model-length 8192\n";
    let [alone, after] = [diagnose(&[refused]), diagnose(&[START, given, READY, STOP, EXITED, refused])];
    assert_eq!(after.root().unwrap().fixes[0].changes, alone.root().unwrap().fixes[0].changes);
    assert_eq!(after.deployment.version, None);
}

#[test]
fn a_death_is_final_until_a_logger_reports_a_new_start() {
    let finished = "{'train_runtime': 12.0}\n";
    assert_eq!(blamed(&[STEPS, &uncaught("KeyError: 1"), &STEPS.repeat(500), finished]), "KeyError: 1");
    let fatal = "(EngineCore pid=8) ERROR 03-02 10:30:00 [core.py:9] EngineCore encountered a fatal error.\n";
    let error = logged("EngineCore pid=8", "10:30:00", "KeyError: 1");
    assert_eq!(blamed(&[START, READY, fatal, &error, &SERVED.repeat(50)]), "KeyError: 1");
    assert_eq!(outcome(&[&uncaught("KeyError: 1"), READY]), Outcome::Ok);
}

#[test]
fn a_helper_process_can_die_without_the_program() {
    let probe = uncaught("ModuleNotFoundError: No module named 'apex'").replace("/app/work.py", "<string>");
    assert_eq!(outcome(&[&probe, STEPS]), Outcome::Ok);
}

#[test]
fn an_exit_status_counts_whoever_reports_it() {
    for line in [
        "##[error]Process completed with exit code 1.",
        "ERROR: Job failed: exit code 2",
        "llm.service: Main process exited, code=exited, status=1/FAILURE",
        "llm.service: Main process exited, code=dumped, status=11/SEGV",
        "llm-1 exited with code 3",
        "srun: error: gpu-1: task 0: Exited with exit code 1",
        "[1]+  Exit 1                  vllm serve m",
        "run.sh: line 3:  4021 Aborted                 vllm serve m",
        "Bus error",
        "Command exited with non-zero status 1",
        "[1]    4021 killed     vllm serve m",
        "run.sh: line 3:  4021 Aborted                 (core dumped) vllm serve m",
    ] {
        assert_eq!(outcome(&[START, READY, line, "\n", &SERVED.repeat(9)]), Outcome::Failed, "{line}");
    }
    for line in ["Job 12 ended with exit code 2 after 3 minutes", "pod default/llm terminated (Error)"] {
        assert_eq!(outcome(&[START, READY, line]), Outcome::Failed, "{line}");
    }
    let supervisord = "2026-03-02 10:00:00,000 WARN exited: llm (exit status 1; not expected)";
    assert_eq!(outcome(&[START, READY, supervisord]), Outcome::Failed);
    for line in ["llm-1 exited with code 0", "llm-1 exited with code 143", "[1]+  Exit 130     vllm serve m"] {
        assert_eq!(outcome(&[START, READY, line]), Outcome::Ok, "{line}");
    }
    assert_eq!(
        outcome(&[START, LOADING, "llm.service: Main process exited, code=killed, status=15/TERM"]),
        Outcome::Failed
    );
}

#[test]
fn a_supervisors_report_of_an_exit_is_over_once_the_service_is_up_again() {
    let journal = |unit: &str, line: &str| format!("Mar 02 10:00:00 host {unit}[1]: {line}");
    let exit = journal("systemd", "llm.service: Main process exited, code=exited, status=1/FAILURE\n");
    let came_up = journal("vllm", START) + &journal("vllm", READY);
    assert_eq!(outcome(&[&exit, &came_up]), Outcome::Ok);
    assert_eq!(outcome(&[&came_up, &exit]), Outcome::Failed);
}

#[test]
fn an_uncaught_error_outranks_one_that_was_logged_and_got_past() {
    let caught = format!("2026-03-02 10:00:01,000 - app - ERROR - will skip the cache: {DISK}\n");
    let went_on = "2026-03-02 10:00:02,000 - app - INFO - reading the data\n";
    assert_eq!(blamed(&[&caught, went_on, &uncaught("KeyError: 1")]), "KeyError: 1");
    assert_eq!(diagnose(&[&caught, went_on, &uncaught("KeyError: 1")]).diagnoses.len(), 1);
    assert!(blamed(&[&caught, &uncaught("KeyError: 1")]).ends_with(DISK));
}

#[test]
fn a_threads_error_follows_from_the_death_or_interrupt_beside_it() {
    let thread = |error| format!("Exception in thread Thread-2:\n{}", traceback("", "run", error));
    let reset = thread("ConnectionResetError: [Errno 104] Connection reset by peer");
    assert_eq!(outcome(&[STEPS, &reset, &uncaught("KeyboardInterrupt")]), Outcome::Ok);
    assert_eq!(outcome(&[STEPS, &reset]), Outcome::Failed);
    assert_eq!(blamed(&[STEPS, &thread("ValueError: closed file"), &uncaught("KeyError: 1")]), "KeyError: 1");
}

#[test]
fn a_process_has_a_phase_of_its_own() {
    let other = "(EngineCore pid=9) INFO 03-02 10:00:30 [a.py:1] Graph capturing finished in 3 secs\n";
    let report = diagnose(&[START, LOADING, other, &logged("EngineCore pid=8", "10:00:40", "KeyError: 1")]);
    assert_eq!(report.root().unwrap().phase.as_deref(), Some("load"));
}

#[test]
fn a_wait_that_repeats_to_the_end_is_a_stall() {
    let repeated = |text: &str| -> String {
        (1..6)
            .map(|minute| format!("INFO 03-02 10:0{minute}:00 [x.py:1] {}\n", text.replace('#', &minute.to_string())))
            .collect::<Vec<_>>()
            .concat()
    };
    for wait in ["The peer has not checked in", "Waiting for rank 1 (#0 s)", "no route to the store, attempt #"] {
        assert_eq!(outcome(&[START, LOADING, &repeated(wait)]), Outcome::Stalled, "{wait}");
        assert_eq!(outcome(&[START, LOADING, &repeated(wait), READY]), Outcome::Ok, "{wait}");
    }
    assert_eq!(outcome(&[START, LOADING, &repeated("Read shard # of 9")]), Outcome::Unknown);
    assert_eq!(outcome(&[START, READY, &repeated("heartbeat")]), Outcome::Ok);
}

#[test]
fn a_fatal_line_counts_in_any_loggers_format() {
    for line in [
        "2026-03-02 10:00:09.120 1 kserve ERROR [__main__.py:<module>():332] Failed to start model server: no GPU\n",
        "time=2026-03-02T10:00:09Z level=fatal msg=\"backend is gone\"\n",
        "10:00:09 launcher CRITICAL lost the licence\n",
    ] {
        assert_eq!(outcome(&[START, READY, line, &"cleaning up\n".repeat(9)]), Outcome::Failed, "{line}");
        assert_eq!(outcome(&[STEPS, "Training completed\n", line]), Outcome::Failed, "{line}");
    }
}

#[test]
fn no_limit_drops_the_error_that_ended_the_run() {
    let word = |number: usize| number.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    let others = |from: usize| -> String {
        (from..from + 300).map(|n| logged("APIServer pid=7", "10:30:00", &format!("ValueError: {}", word(n)))).collect()
    };
    let crash =
        [logged("EngineCore pid=8", "10:30:00", "KeyError: 1"), logged("APIServer pid=7", "10:30:00", DEAD)].concat();
    let run = [START, READY, &others(0), &SERVED.repeat(9), &crash, &others(300)].concat();
    assert_eq!(blamed(&[&run]), "KeyError: 1");
    assert_eq!(blamed(&[&run, START, LOADING]), "KeyError: 1");
    assert_eq!(blamed(&[START, START, &uncaught(DISK), &START.repeat(100)]), DISK);
}

#[test]
fn input_that_was_cut_is_unknown_unless_it_shows_a_failure() {
    let cut = |text: String| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        encoder.write_all((text + &SERVED.repeat(9)).as_bytes()).unwrap();
        let whole = encoder.finish().unwrap();
        diagnose_files(&[&whole[..whole.len() - 100]]).outcome
    };
    assert_eq!(cut([START, READY].concat()), Outcome::Unknown);
    assert_eq!(cut([START, READY, &uncaught(DISK)].concat()), Outcome::Failed);
}

#[test]
fn requests_to_two_missing_paths_are_two_findings() {
    let missed = |path| format!("INFO:     10.0.0.1:1 - \"POST {path} HTTP/1.1\" 404 Not Found\n");
    let report = diagnose(&[&missed("/chat/completions"), &missed("/v1/embeddings")]);
    let found: Vec<_> = report.diagnoses.iter().map(|diagnosis| (diagnosis.role, diagnosis.count)).collect();
    assert_eq!(found, [(Role::Root, 1), (Role::Warning, 1)]);
}

/// The report of an incident whose files have these texts.
fn diagnose_many(texts: impl Iterator<Item = String>) -> Report {
    let mut incident = Incident::new(&Catalogue::builtin(), "folder");
    texts.enumerate().for_each(|(index, text)| incident.read(&format!("{index}.log"), text.as_bytes()).unwrap());
    incident.report()
}

#[test]
fn the_one_cause_among_many_like_files_is_found() {
    let waiting = (0..1500).map(|rank| format!("RuntimeError: rank {rank}: Connection closed by peer\n"));
    let report = diagnose_many(waiting.chain([uncaught(DISK)]));
    assert_eq!(report.root().unwrap().evidence[0].source, "1500.log");
    assert_eq!(report.notes, ["left out: 476 files with the same errors and last line as an earlier one."]);
}

#[test]
fn more_different_files_than_are_kept_are_never_ok_and_hide_no_failure() {
    let name = |index: u32| [1, 26, 26 * 26].map(|unit| char::from(b'a' + (index / unit % 26) as u8));
    let healthy = || (0..1300).map(|index| format!("{STEPS}saved as {}\n", String::from_iter(name(index))));
    assert_eq!(diagnose_many(healthy().take(1280)).outcome, Outcome::Ok);
    assert_eq!(diagnose_many(healthy()).outcome, Outcome::Unknown);
    assert_eq!(diagnose_many(healthy().chain([uncaught(DISK)])).outcome, Outcome::Failed);
}

#[test]
fn a_crash_appended_in_another_encoding_is_not_passed_over() {
    let utf16 = |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let wide = format!(
        "{}\n{}\n",
        "═".repeat(9) + &"あいうえおかきくけこ".repeat(4),
        "模型已经加载完成服务正在等待新的请求".repeat(3)
    );
    let (healthy, crash) = ([START, READY, &SERVED.repeat(5000), &wide].concat(), uncaught(DISK));
    let marked = utf16(&format!("\u{feff}{healthy}"));
    for (log, end) in
        [(healthy.as_bytes(), &*utf16(&crash)), (&marked, crash.as_bytes()), (&marked, &crash.as_bytes()[1..])]
    {
        assert_eq!(diagnose_files(&[log]).outcome, Outcome::Ok);
        let report = diagnose_files(&[&[log, end].concat()]);
        assert_eq!(report.outcome, Outcome::Unknown);
        assert!(report.notes.iter().any(|note| note.contains("line 5005 cannot be read")), "{:?}", report.notes);
    }
}
