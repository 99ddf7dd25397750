//! Which engine a fix goes to.

use super::edits;
use crate::launch::{Clues, Launch};

const SERVICES: &str = "\
services:
  llm:
    image: vllm
    command: org/chat
  llm-large:
    image: vllm
    container_name: big
    command: org/chat --port 8001
  embed:
    image: vllm
    command: org/embed
";

/// The lines that a fix adds or changes, for a log that shows `logged`.
fn changed(launch: &str, container: &str, source: &str, logged: &[(&str, &str)], change: &str) -> Option<String> {
    let setting = |name: &str| logged.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned());
    let launch = Launch::parse(launch).for_log(&Clues { container, source, setting: &setting });
    let diff = launch.apply(&edits(&[change]), launch.dialect)?.correction().diff;
    Some(diff.iter().flat_map(|hunk| &hunk.added).map(|line| line.trim()).collect::<Vec<_>>().join("\n"))
}

#[test]
fn an_engine_is_told_by_its_name_model_or_port() {
    let chat = ("--model", "org/chat");
    for (container, source, logged, expected) in [
        ("llm_1", "stdin", &[][..], Some("org/chat")),
        ("app-llm-large-1", "stdin", &[], Some("org/chat --port 8001")),
        ("", "big", &[], Some("org/chat --port 8001")),
        ("", "logs/embed.log", &[], Some("org/embed")),
        ("", "llm.log", &[("--model", "org/embed")], Some("org/embed")),
        ("", "stdin", &[("--model", "/hub/models--org--embed/snapshots/0a")], Some("org/embed")),
        ("", "stdin", &[chat, ("--port", "8000")], Some("org/chat")),
        ("", "stdin", &[chat, ("--port", "8001")], Some("org/chat --port 8001")),
        ("", "stdin", &[chat], None),
        ("", "stdin", &[("--model", "org/other"), ("--port", "8001")], None),
        ("web-1", "stdin", &[], None),
    ] {
        let expected = expected.map(|command| format!("command: {command} --seed 1"));
        assert_eq!(
            changed(SERVICES, container, source, logged, "--seed 1"),
            expected,
            "{container} {source} {logged:?}"
        );
    }
}

#[test]
fn the_other_engines_keep_their_settings() {
    let of_a = |launch, change| changed(launch, "", "stdin", &[("--model", "a")], change);
    let shared = "COMMON='--seed 1 --dtype half'\nvllm serve a $COMMON --port 1 &\nvllm serve b $COMMON\n";
    assert_eq!(of_a(shared, "--seed 2").as_deref(), Some("vllm serve a $COMMON --port 1 --seed 2 &"));
    assert_eq!(of_a(shared, "MAX_JOBS 2").as_deref(), Some("MAX_JOBS=2 vllm serve a $COMMON --port 1 &"));
    assert_eq!(of_a(shared, "--dtype"), None);
    let anchored = "services:\n  x: {image: vllm, command: a, environment: &e {A: b}}\n  y: {image: vllm, command: b, environment: *e}";
    assert_eq!(of_a(anchored, "A c"), None);
}

#[test]
fn an_engine_that_cannot_be_told_has_only_what_all_share() {
    let launch = Launch::parse("vllm serve a --seed 1 -tp 2 &\nvllm serve b --seed 1");
    let launch = launch.for_log(&Clues { container: "", source: "stdin", setting: &|_| None });
    assert!(launch.is_engine_unknown && !launch.starts_engine());
    assert_eq!(super::listed(&launch), "--seed=1");
}
