//! Standard input that stays open.
#![cfg(unix)]

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use serde_json::Value;
use wait_timeout::ChildExt;

const START: &str = "INFO 01-02 03:04:05 [api_server.py:1] vLLM API server version 0.10.2\n";
const SERVING: &str = "INFO:     Application startup complete.\n";
const TOO_LONG: &str = "ValueError: The model's max seq len (4096) is larger than the maximum number of tokens that can be stored in KV cache (3664).\n";
const PORT_TAKEN: &str = "OSError: [Errno 98] Address already in use\n";
/// Only so that a failing test ends.
const GIVE_UP: Duration = Duration::from_mins(2);
/// Longer than the pause after which a log is judged.
const PAUSE: Duration = Duration::from_millis(1500);

struct Live {
    child: Child,
    stdin: Option<ChildStdin>,
    reports: Receiver<Value>,
}

impl Live {
    fn start(args: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vdiag"));
        let mut child = command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, reports) = mpsc::channel();
        thread::spawn(move || lines.for_each(|line| _ = sender.send(serde_json::from_str(&line.unwrap()).unwrap())));
        Self { stdin: child.stdin.take(), child, reports }
    }

    fn write(&mut self, lines: &[&str]) {
        self.stdin.as_ref().unwrap().write_all(lines.concat().as_bytes()).unwrap();
    }

    fn report(&self) -> Value {
        self.reports.recv_timeout(GIVE_UP).unwrap()
    }

    /// The exit status, and the reports not yet taken.
    fn close(mut self) -> (Option<i32>, Vec<Value>) {
        self.stdin = None;
        (self.child.wait().unwrap().code(), self.reports.iter().collect())
    }
}

fn evidence(report: &Value) -> &str {
    report["diagnoses"][0]["evidence"][0]["text"].as_str().unwrap()
}

#[test]
fn each_failure_is_reported_once_while_the_stream_is_open() {
    let mut live = Live::start(&["--follow", "--format", "json"]);
    live.write(&[START, TOO_LONG]);
    assert_eq!(evidence(&live.report()), TOO_LONG.trim_end());

    live.write(&[START, TOO_LONG]);
    thread::sleep(PAUSE);
    live.write(&[START, PORT_TAKEN]);
    assert_eq!(evidence(&live.report()), PORT_TAKEN.trim_end());
    assert_eq!(live.close(), (Some(1), vec![]));
}

#[test]
fn a_failure_is_reported_though_another_container_never_pauses() {
    let mut live = Live::start(&["--follow", "--format", "json"]);
    live.write(&["llm-1  | ", START, "llm-1  | ", TOO_LONG]);
    let report = (0..GIVE_UP.as_secs() * 10).find_map(|_| {
        live.write(&["web-1  | ", SERVING]);
        live.reports.recv_timeout(Duration::from_millis(100)).ok()
    });
    assert_eq!(evidence(&report.unwrap()), TOO_LONG.trim_end());
    assert_eq!(live.close(), (Some(1), vec![]));
}

#[test]
fn a_healthy_stream_gets_one_report_at_its_end() {
    let mut live = Live::start(&["--follow", "--format", "json"]);
    live.write(&[START]);
    thread::sleep(PAUSE);
    live.write(&[SERVING]);
    let (status, reports) = live.close();
    assert_eq!((status, reports.len()), (Some(0), 1));
    assert_eq!(reports[0]["outcome"], "ok");
}

#[test]
fn a_crash_is_reported_however_quickly_the_restart_comes() {
    let mut live = Live::start(&["--follow", "--format", "json"]);
    live.write(&[START, TOO_LONG, START, SERVING]);
    assert_eq!(evidence(&live.report()), TOO_LONG.trim_end());
    assert_eq!(live.close(), (Some(1), vec![]));
}

#[test]
fn a_pause_in_or_after_a_traceback_that_is_survived_is_no_failure() {
    let served = "INFO:     10.0.0.1:5000 - \"POST /v1/completions HTTP/1.1\" 200 OK\n".repeat(9);
    let mut live = Live::start(&["--follow", "--format", "json"]);
    live.write(&[START, SERVING, "Traceback (most recent call last):\n  File \"/app/a.py\", line 7, in poll\n"]);
    thread::sleep(PAUSE);
    live.write(&["    fetch()\nLookupError: no such adapter\n"]);
    thread::sleep(PAUSE);
    live.write(&[&served]);
    let (status, reports) = live.close();
    assert_eq!((status, reports.len(), &reports[0]["outcome"]), (Some(0), 1, &Value::from("ok")));
}

#[test]
fn it_ends_when_its_reader_has_gone() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vdiag"));
    let mut child = command.arg("--follow").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all([START, TOO_LONG].concat().as_bytes()).unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(child.wait_timeout(GIVE_UP).unwrap().and_then(|status| status.code()), Some(1));
}

#[test]
fn ctrl_c_prints_the_diagnosis_so_far() {
    let mut live = Live::start(&["--format", "jsonl"]);
    // Writing more than all the buffers hold returns only once vdiag has read the failure.
    live.write(&[START, TOO_LONG, &(" ".repeat(999) + "\n").repeat(2000)]);
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", live.child.id())]).status().unwrap().success());
    let report = live.report();
    assert_eq!(evidence(&report), TOO_LONG.trim_end());
    assert!(report["notes"][0].as_str().unwrap().starts_with("interrupted"));
    assert_eq!(live.close().0, Some(1));
}
