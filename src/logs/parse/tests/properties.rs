use proptest::prelude::*;
use proptest::sample::select;

use super::super::{Event, Level, Parser, TRIGGERS, has_trigger, repr};
use super::feed;

const PREFIXES: &[&str] = &[
    "",
    "",
    "",
    "  ",
    "    ",
    "    | ",
    "(W pid=1) ",
    "(W_TP1 pid=2) ",
    "[rank0]: ",
    " 5: ",
    "E   ",
    "12:",
    "ERROR 01-02 03:04:05 [a.py:1] ",
    "INFO 01-02 03:04:05 [a.py:2] ",
    "E0102 03:04:05.1 7 a.py:1] ",
    "[E a.cpp:1] ",
    "[2025-01-02 03:04:05,1 C 1 2] ",
    "ERROR:    ",
    "2025-01-02 03:04:05",
    "h:1:2 NCCL WARN ",
];

const TEXTS: &[&str] = &[
    "",
    "fine",
    "é",
    "\r",
    "\0",
    "^^^",
    "^C",
    "\"\"\"",
    "`",
    "Killed",
    "50%|#| [00:01<00:01, 1it/s]",
    "Traceback (most recent call last):",
    "Original Traceback (most recent call last):",
    "traceback : Traceback (most recent call last):",
    "+ Exception Group Traceback (most recent call last):",
    "X   Traceback (most recent call last)",
    "╭─ Traceback (most recent call last) ─╮",
    "│ ❱ 7 │ x │",
    "--> 1 x",
    "File \"a.py\", line 1, in f",
    "KeyError: 1",
    "SystemExit: 1",
    "RuntimeError: because:",
    "a.exc.B: c",
    "ChildFailedError:",
    "=====",
    "_RemoteTraceback:",
    "RayTaskError(A): ray::f() (pid=1)",
    "ray::f() (pid=1)",
    "RuntimeError: Worker failed with error '",
    "During handling of the above exception",
    "+-+--- 1 ---",
    "+--- 2 ---",
    "+-----",
    "terminate called after",
    "what():",
    "frame #0: f",
    "*** SIGBUS received",
    "Fatal Python error: x",
    "Current thread (most recent call first):",
    "thread 'a' panicked at b:",
    "[repeated 2x across cluster]",
    "a.py:1: UserWarning: b",
    "a.py:1: OddWarning: b",
    "=== FAILURES ===",
    "_ test_a _",
];

/// Logs made of the pieces that the parser reacts to, in any order and cut anywhere.
fn logs() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let piece = (select(PREFIXES), select(TEXTS)).prop_map(|(prefix, text)| [prefix, text].concat());
    let line = (prop::collection::vec(piece, 1..3), 0..400_usize).prop_map(|(pieces, length)| {
        let mut line = pieces.concat().into_bytes();
        line.truncate(length);
        line
    });
    prop::collection::vec(line, 0..80)
}

/// The exceptions, and the records of level error or above.
fn failures(log: &[Vec<u8>], skip: bool) -> Vec<String> {
    let mut found = Vec::new();
    let mut keep = |event: Event<'_>| {
        if !matches!(event, Event::Record(record) if record.prefix.level < Some(Level::Error)) {
            found.push(format!("{event:?}"));
        }
    };
    let mut parser = Parser::default();
    for (number, line) in (1..).zip(log) {
        if !(skip && parser.is_idle() && !has_trigger(line)) {
            parser.line(number, &String::from_utf8_lossy(line), None, &mut keep);
        }
    }
    parser.finish(&mut keep);
    assert!(parser.is_idle());
    found
}

#[test]
fn triggers_are_few_and_long_enough_to_search_for() {
    assert!(TRIGGERS.iter().filter(|trigger| trigger.len() < 8).count() <= 16);
    assert!(TRIGGERS.iter().all(|trigger| trigger.len() >= 4));
}

proptest! {
    #[test]
    fn skipping_lines_without_a_trigger_loses_no_failure(log in logs()) {
        prop_assert_eq!(failures(&log, true), failures(&log, false));
    }

    #[test]
    fn any_bytes_give_trimmed_records(log in prop::collection::vec(any::<u8>(), 0..600)) {
        feed(&log, &mut |event| {
            if let Event::Record(record) = event {
                assert!(!record.message.is_empty() && record.message == record.message.trim_ascii());
            }
        });
    }

    #[test]
    fn any_repr_gives_named_pairs(text in r#"[a-cé=:,'"\\<>(){}\[\] ]{0,60}"#) {
        prop_assert!(repr::pairs(&text).iter().all(|(key, _)| !key.is_empty()));
    }
}
