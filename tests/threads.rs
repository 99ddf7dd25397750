//! Pasted threads, from `tests/threads/*.toml`. All were written for these tests.

use std::{fmt::Write, fs};

use serde::Deserialize;
use vdiag::{Catalogue, Incident, Report, Role};

#[derive(Deserialize)]
struct File {
    thread: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Thread {
    text: String,
    /// The outcome, then the kind of each root.
    verdict: String,
    /// Texts that the JSON report must hold, and must not.
    #[serde(default)]
    says: Vec<String>,
    #[serde(default)]
    lacks: Vec<String>,
}

fn diagnose(text: &str) -> Report {
    let mut incident = Incident::new(&Catalogue::builtin(), "thread");
    incident.read("thread", text.as_bytes()).unwrap();
    incident.report()
}

fn verdict(report: &Report) -> String {
    let roots = report.diagnoses.iter().filter(|diagnosis| diagnosis.role == Role::Root);
    roots.fold(report.outcome.as_str().to_owned(), |verdict, root| verdict + " " + &root.kind)
}

fn threads() -> Vec<Thread> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/threads")).unwrap();
    let read = |file: fs::DirEntry| toml::from_str::<File>(&fs::read_to_string(file.path()).unwrap()).unwrap().thread;
    files.map(Result::unwrap).flat_map(read).collect()
}

#[test]
fn each_thread_gets_its_answer() {
    let mut wrong = String::new();
    for thread in threads() {
        let report = diagnose(&thread.text);
        let json = serde_json::to_string(&report).unwrap();
        let missing = thread.says.iter().filter(|text| !json.contains(*text));
        let faults: Vec<_> = missing.chain(thread.lacks.iter().filter(|text| json.contains(*text))).collect();
        if verdict(&report) != thread.verdict || !faults.is_empty() {
            let title = thread.text.lines().next().unwrap();
            _ = writeln!(wrong, "{title}\n    {}: {} {faults:?}", verdict(&report), report.summary);
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn quoting_and_line_ends_change_no_verdict() {
    for Thread { text, .. } in threads() {
        let quoted: String = text.lines().flat_map(|line| ["> ", line, "\n"]).collect();
        for copy in [quoted, text.replace('\n', "\r\n"), format!("\n\n{text}\n\n")] {
            assert_eq!(verdict(&diagnose(&copy)), verdict(&diagnose(&text)), "{copy}");
        }
    }
}

#[test]
fn evidence_is_on_the_line_that_it_names() {
    for Thread { text, .. } in threads() {
        for evidence in diagnose(&text).root().iter().flat_map(|root| &root.evidence) {
            let below: Vec<&str> = text.lines().skip(usize::try_from(evidence.line).unwrap() - 1).take(3).collect();
            let opening = evidence.text.split(' ').next().unwrap();
            assert!(below.concat().contains(opening), "{evidence:?} in {text}");
        }
    }
}

#[test]
fn sentences_report_deny_or_ask() {
    for (sentence, expected) in [
        ("My pod ran out of host memory.", "failed host-memory"),
        ("RAM usage climbs until the box falls over.", "failed host-memory"),
        ("It isn't the GPU, I am running out of system RAM.", "failed host-memory"),
        ("I ran out of GPU RAM, not system RAM.", "failed gpu-memory"),
        ("The VRAM is fine, but my CPU RAM isn't enough.", "failed host-memory"),
        ("My pod ran out of memory.", "failed host-memory"),
        ("Why does it run out of VRAM?", "failed gpu-memory"),
        ("Does anyone know why I get an OOM?", "failed gpu-memory"),
        ("No matter what I do I get an OOM.", "failed gpu-memory"),
        ("I can't get rid of the OOM.", "failed gpu-memory"),
        ("If I raise the batch size I get an OOM.", "failed gpu-memory"),
        ("Not sure why my deployment keeps crashing.", "failed other"),
        ("The server won't start any more.", "failed other"),
        ("Our endpoint never becomes healthy.", "failed other"),
        ("I get no OOM any more.", "unknown"),
        ("The OOM is gone now, thanks.", "unknown"),
        ("I no longer see CUDA out of memory.", "unknown"),
        ("My pod no longer runs out of RAM.", "unknown"),
        ("Will it run out of RAM?", "unknown"),
        ("Will I get CUDA out of memory with this?", "unknown"),
        ("What should I do if I get an OOM?", "unknown"),
        ("I am worried that the pod might run out of memory.", "unknown"),
        ("My server has never crashed.", "unknown"),
        ("How do I avoid running out of disk space?", "unknown"),
    ] {
        assert_eq!(verdict(&diagnose(sentence)), expected, "{sentence}");
    }
}

#[test]
fn carriage_returns_alone_end_a_threads_lines() {
    let text = "My second model gets an OOM.\r\rone = LLM('acme/wren')\rtwo = LLM('acme/orca')\r";
    assert_eq!(verdict(&diagnose(text)), "failed gpu-busy");
}
