//! Forms that have no name, and what only resembles one.

use super::{REORDERED, lines_from};
use crate::logs::input::{lines::BUFFER, read};

pub(super) const CRASH: [&str; 5] = [
    "INFO 05-11 08:02:01 [utils.py:299] starting",
    "Traceback (most recent call last):",
    "  File \"a.py\", line 1, in f",
    "    g()",
    "KeyError: 'x'",
];

fn each(form: impl Fn(usize, &str) -> String) -> Vec<String> {
    CRASH.iter().enumerate().map(|(index, line)| form(index, line)).collect()
}

/// The lines without their numbers, then the notes.
pub(super) fn texts(input: &str) -> Vec<String> {
    let lines = lines_from(input.as_bytes()).unwrap().into_iter();
    lines.map(|line| line.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches(' ').to_owned()).collect()
}

fn crash_in(container: &str) -> Vec<String> {
    each(|_, line| format!("{container}|{line}"))
}

#[track_caller]
pub(super) fn unchanged(input: &str) {
    assert_eq!(texts(input), input.lines().map(|line| format!("|{line}")).collect::<Vec<_>>());
}

fn is_damaged(input: &str) -> bool {
    read(input.as_bytes(), &mut |_| {}).unwrap().damage.is_some()
}

#[test]
fn a_prefix_comes_off_and_indentation_stays() {
    type Form = fn(usize, &str) -> String;
    let forms: [(Form, &str); 9] = [
        (|_, line| format!("llm-7d9f-aaaaa vllm {line}"), "llm-7d9f-aaaaa/vllm"),
        (|n, line| format!("{:6}\t{line}", n + 8), ""),
        (|n, line| format!("{}:{line}", 3 * n + 8), ""),
        (|n, line| format!("{:4}   │ {line}", n + 8), ""),
        (|_, line| format!("│ {line:60} │"), ""),
        (|n, line| format!("{}\t2026-05-11 08:00:00 +0000\tpool0-0\t{line}", ["INFO", "ERROR"][n.min(1)]), "pool0-0"),
        (|n, line| format!("08:00:0{n} {:7} {line}", ["WARNING", "ERROR"][n.min(1)]), ""),
        (|_, line| format!("[2026-05-11, 08:00:00 UTC] {{pod_manager.py:471}} INFO - {line}"), ""),
        (|n, line| format!("{n}.5s\t{n}\t{line}"), ""),
    ];
    for (form, container) in forms {
        assert_eq!(texts(&each(form).join("\n")), crash_in(container), "{}", form(0, ""));
    }
}

#[test]
fn a_prefix_keeps_sources_apart_however_late_it_starts() {
    let build = "Collecting a package from the index\n".repeat(2 * BUFFER / 36);
    let pods = each(|_, line| format!("llm-0 vllm {line}\nllm-1 vllm INFO:     200 OK\n")).concat();
    let lines = texts(&[&*build, &pods.repeat(40), &build].concat());
    assert_eq!(texts(&[build.as_str(), &pods].concat()).pop().unwrap(), "llm-1/vllm|INFO:     200 OK");
    for (name, count) in
        [("llm-0/vllm|", 200), ("llm-1/vllm|INFO:     200 OK", 200), ("|Collecting", 4 * BUFFER / 36 - 1)]
    {
        assert_eq!(lines.iter().filter(|line| line.starts_with(name)).count(), count, "{name}");
    }
}

#[test]
fn the_further_lines_of_an_entry_stay_with_it() {
    let log =
        "2025-01-02T03:04:05.123000+00:00 ecs/a/1 INFO:     up\n2025-01-02T03:04:05.123000+00:00 ecs/b/2 INFO:     up\n"
            .repeat(2) + "more";
    assert_eq!(texts(&log)[2..], ["ecs/a/1|INFO:     up", "ecs/b/2|INFO:     up", "ecs/b/2|more"]);
}

#[test]
fn what_the_parser_reads_and_what_merely_repeats_is_left_on() {
    for prefix in ["(EngineCore pid=7) ", "[rank0]: ", " 3: ", "E0511 08:00:00.123 7 a.cc:1] ", "E   ", "    | "] {
        unchanged(&each(|_, line| format!("{prefix}{line}\n")).concat().repeat(3));
    }
    unchanged(&(1..40).map(|n| format!("step {n} loss 0.{n}\n")).collect::<String>());
    let progress: [fn(usize) -> String; 4] = [
        |n| format!("step {n:4} loss 0.5\n"),
        |n| format!("epoch {n}/999 | lr 0.001 | loss 0.5\n"),
        |n| format!("[2026-03-02 10:00:00] epoch {n} | loss 0.5\n"),
        |n| format!("Epoch {n}\tloss 0.5\taccuracy 0.9\n"),
    ];
    for line in progress {
        unchanged(&line(1));
        unchanged(&[1, 10, 100, 1000].map(line).concat());
    }
    unchanged("INFO    2026-05-11 08:00:00 +0000 app no memory is left");
    unchanged(&(1..9).map(|n| format!("Retry {n}: ConnectionError: refused\n")).collect::<String>());
    unchanged("2025-01-02 03:04:05,123 - app - INFO - up\n2025-01-02 03:04:06,123 - app - ERROR - down, for good\n");
    unchanged("sbatch: error: invalid partition\nsbatch: error: Batch job submission failed\nsbatch: giving up\n");
    unchanged(&"[2025-01-02 03:04:05 TP0] Scheduler hit an exception: Traceback (most recent call last):\n  File \"a.py\", line 1\n".repeat(2));
}

#[test]
fn a_log_runs_as_its_times_do_and_where_they_tie_as_its_text_does() {
    let reversed = |lines: Vec<String>| lines.into_iter().rev().collect::<Vec<_>>().join("\n");
    let in_order = |container| [crash_in(container), vec![REORDERED.to_owned()]].concat();
    assert_eq!(texts(&reversed(each(|n, line| format!("May 11 08:00:0{n} node llm[1]: {line}")))), in_order("llm"));
    assert_eq!(texts(&reversed(each(|_, line| format!("May 11 08:00:00 node llm[1]: {line}")))), in_order("llm"));
    unchanged("  File \"a.py\", line 1, in f\nTraceback (most recent call last):\n    g()\n");
    // Sorted on whole seconds, newest first, by a sort that keeps ties as they were.
    let mut rows = each(|n, line| format!("\n11.05.2026 08:00:0{}\t{line}", n.min(1)));
    rows.rotate_left(1);
    assert_eq!(texts(&format!("Zeit\tMeldung{}", rows.concat())), in_order(""));
}

#[test]
fn records_of_any_shape_give_their_lines() {
    use serde_json::json;
    let list = |record: fn(usize, &str) -> serde_json::Value| {
        json!(CRASH.iter().enumerate().map(|(n, line)| record(n, line)).collect::<Vec<_>>())
    };
    let otlp = json!({"resourceLogs": [{
        "resource": {"attributes": [{"key": "k8s.pod.name", "value": {"stringValue": "p"}}]},
        "scopeLogs": [{"logRecords": list(|_, line| json!({"body": {"stringValue": line}}))}],
    }]});
    let forms = [
        (json!({"logs": CRASH.join("\n")}).to_string(), ""),
        (CRASH.join("\\n").replace('"', "\\\""), ""),
        (
            each(|_, line| json!({"asctime": "08:00:00", "levelname": "INFO", "message": line}).to_string()).join("\n"),
            "",
        ),
        (format!("{:#}", json!({"a": {"b": CRASH}})), ""),
        (json!({"rows": list(|n, line| json!([1_778_486_400 + n, line, "some note"]))}).to_string(), ""),
        (otlp.to_string(), "p"),
        (format!("n\tline\r{}", each(|n, line| format!("{n}\t{line}\r")).concat()), ""),
        (each(|_, line| json!({"q": json!({"z": line}).to_string()}).to_string()).join("\n"), ""),
        // Fluent Bit's stock parser for CRI.
        (each(|_, line| json!({"stream": "stderr", "logtag": "F", "message": line}).to_string()).join("\n"), ""),
        (each(|_, line| json!({"time": "08:00:00", "level": "error", "msg": line}).to_string()).join("\n"), ""),
        (each(|_, line| format!("pod=p msg={}", json!(line))).join("\n"), "p"),
        (each(|_, line| format!("---\nlabels:\n  pod_name: p\ntextPayload: {}", json!(line))).join("\n"), "p"),
        (format!("x;y\r\n1;\"{}\"\r\n;\r\n", CRASH.join("\n").replace('"', "\"\"")), ""),
    ];
    for (form, container) in forms {
        assert_eq!(texts(&form), crash_in(container), "{form}");
    }
}

#[test]
fn data_that_holds_no_log_is_read_as_the_text_it_is() {
    let crash = CRASH.join("\n");
    for data in [
        serde_json::json!([{"Id": "1f", "State": {"Health": {"Log": [{"End": "2026-05-11T08:00:00Z", "Output": crash}]}}}]),
        serde_json::json!({"apiVersion": "v1", "kind": "Pod", "status": {"startTime": "2026-05-11T08:00:00Z", "message": crash}}),
        serde_json::json!({"model_type": "llama", "chat_template": "{% for m in messages %}\n{{ m }} is said\n{% endfor %}"}),
        serde_json::json!({"time": "2026-05-11T08:00:00Z", "prompt": crash}),
    ] {
        unchanged(&format!("{data:#}"));
        unchanged(&data.to_string());
    }
    unchanged(&format!("{}\n{}\n", CRASH[0], serde_json::json!({"time": "2026-05-11T08:00:00Z", "text": crash})));
    unchanged("timestamp,name,memory\n2026/05/11 08:00:00,A100,1 MiB\n2026/05/11 08:00:01,A100,2 MiB\n");
    unchanged("Logs\n\"a\" was said\nand then b\n");
    let served = |n, more| {
        serde_json::json!({"time": "08:00:00", "msg": format!("served {n} times"), "upload": more}).to_string()
    };
    assert_eq!(texts(&[served(1, "a b"), served(2, &crash)].join("\n")), ["|served 1 times", "|served 2 times"]);
    unchanged("---\napiVersion: v1\nkind: Pod\n---\nmodel: a b\n");
}

#[test]
fn what_is_ambiguous_or_cut_is_said() {
    let two = each(|n, _| format!("{{\"t\":\"08:00:0{n}\",\"a\":\"one thing {n}\",\"b\":\"another matter {n}\"}}"))
        .join("\n");
    let cut_json = "{\"logs\": \"INFO:     up\\nINFO:     200 O";
    let cut_csv = "time,message\n08:00:00,going up\n08:00:01,\"going\ndo";
    for (input, cause) in [
        (&*two, "both `a` and `b` could hold"),
        (cut_json, "the JSON breaks off"),
        ("{\"logs\": \"INFO:     up\",}", "is not valid"),
        (cut_csv, "ends inside a quoted cell"),
    ] {
        assert!(is_damaged(input) && texts(input).last().unwrap().contains(cause), "{:?}", texts(input));
    }
    assert!(!is_damaged(&CRASH.join("\n")));
}

#[test]
fn an_excerpt_whose_times_all_tie_runs_as_its_frames_and_counts_do() {
    let steps = ["step 10 loss 0.5", "step 20 loss 0.4", "step 30 loss 0.3"];
    for lines in [&CRASH[2..], &steps] {
        let expected: Vec<_> = lines.iter().map(|line| format!("|{line}")).collect();
        let mut records: Vec<_> = lines
            .iter()
            .map(|line| serde_json::json!({"time": "2026-05-11T08:00:00Z", "log": line}).to_string())
            .collect();
        assert_eq!(texts(&records.join("\n")), expected);
        records.reverse();
        assert_eq!(texts(&records.join("\n")), [expected, vec![REORDERED.to_owned()]].concat());
    }
}

#[test]
fn greps_matches_and_their_context_stay_together() {
    let lines = each(|n, line| format!("logs/a-1.log{0}{1}{0}{line}", if n == 4 { ':' } else { '-' }, n + 9));
    assert_eq!(texts(&lines.join("\n")), crash_in("logs/a-1.log"));
    unchanged("a.py:12: UserWarning: old\nserve.log: No such file or directory\n");
}

#[test]
fn an_ansible_task_gives_its_output() {
    let play = "PLAY [all]\nTASK [a]\nok: [gpu1]\nTASK [b]\n";
    let (whole, listed) = (serde_json::json!({"rc": 1, "stdout": CRASH.join("\n")}), serde_json::json!({"out": CRASH}));
    for result in [whole.to_string(), format!("{listed:#}")] {
        assert_eq!(texts(&format!("{play}fatal: [gpu1]: FAILED! => {result}"))[5..], crash_in(""));
    }
    unchanged("ok: [gpu1] => {not JSON}\n");
}

#[test]
fn replicas_are_kept_apart_whatever_their_field_is_called() {
    let records = |key: &str| {
        let record = |n: usize| serde_json::json!({key: (["llm-a", "llm-b"][n % 2]), "log": "going up"}).to_string();
        texts(&(0..4).map(record).collect::<Vec<_>>().join("\n"))
    };
    assert_eq!(records("origin")[..2], ["llm-a|going up", "llm-b|going up"]);
    assert_eq!(records("thread")[..2], ["|going up", "|going up"]);
}
