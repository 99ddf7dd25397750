//! Every log in `corpus/` gets the diagnosis that its label names, and the reports in `snapshots/`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use assert_cmd::cargo::cargo_bin_cmd;
use rayon::prelude::*;
use serde::Deserialize;
use vdiag::{Catalogue, Incident, Report};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Label {
    origin: String,
    about: String,
    outcome: String,
    rule: Option<String>,
    launch: Option<String>,
}

struct Case {
    name: String,
    log: Vec<u8>,
    label: Label,
}

fn cases() -> Vec<Case> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let files = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let case = |log: PathBuf| {
        let name = log.strip_prefix(&root).unwrap().with_extension("").to_str().unwrap().replace('/', "-");
        let label = fs::read_to_string(log.with_extension("toml")).unwrap_or_else(|error| panic!("{name}: {error}"));
        let label = toml::from_str(&label).unwrap_or_else(|error| panic!("{name}: {error}"));
        Case { name, log: fs::read(log).unwrap(), label }
    };
    let cases: Vec<Case> = files.filter(|path| path.extension().is_some_and(|end| end == "log")).map(case).collect();
    assert!(!cases.is_empty());
    cases
}

fn diagnose(catalogue: &Catalogue, case: &Case, log: &[u8], skip: bool) -> Report {
    let mut incident = Incident::new(catalogue, "stdin");
    if !skip {
        incident.parse_every_line();
    }
    case.label.launch.iter().for_each(|launch| incident.set_launch(launch));
    incident.read("stdin", log).unwrap();
    incident.report()
}

#[test]
fn each_log_gets_its_label() {
    let catalogue = Catalogue::builtin();
    for case in cases() {
        let report = diagnose(&catalogue, &case, &case.log, true);
        let found = (report.outcome.as_str(), report.root().map(|root| root.rule.as_str()));
        assert_eq!(found, (case.label.outcome.as_str(), case.label.rule.as_deref()), "{}", case.name);
        assert!(["recorded", "written"].contains(&case.label.origin.as_str()), "{}", case.name);
        assert!(!case.label.about.is_empty(), "{}", case.name);
    }
}

#[test]
fn reports_match_their_snapshots() {
    let catalogue = Catalogue::builtin();
    let reports = |case: Case| {
        let mut command = cargo_bin_cmd!("vdiag");
        command.env("COLUMNS", "100").args(case.label.launch.iter().map(|launch| format!("--launch={launch}")));
        let human = String::from_utf8(command.write_stdin(case.log.clone()).output().unwrap().stdout).unwrap();
        let json = diagnose(&catalogue, &case, &case.log, true);
        (case.name, human, json)
    };
    for (name, human, json) in cases().into_par_iter().map(reports).collect::<Vec<_>>() {
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{name}.human"), human);
            insta::assert_json_snapshot!(format!("{name}.json"), json);
        });
    }
}

#[test]
fn skipping_lines_never_changes_a_report() {
    let catalogue = Catalogue::builtin();
    let cases = cases();
    // Joined logs add restarts, and errors that are followed by work.
    cases.par_iter().zip(cases.par_iter().rev()).for_each(|(case, other)| {
        for log in [case.log.clone(), [case.log.as_slice(), b"\n", &other.log].concat()] {
            assert_eq!(
                diagnose(&catalogue, case, &log, true),
                diagnose(&catalogue, case, &log, false),
                "{}",
                case.name
            );
        }
    });
}

#[test]
fn a_saved_report_opens_whole() {
    let catalogue = Catalogue::builtin();
    for case in cases() {
        let report = diagnose(&catalogue, &case, &case.log, true);
        assert_eq!(serde_json::from_str::<Report>(&serde_json::to_string(&report).unwrap()).unwrap(), report);
    }
}

/// The outcome and the root's kind.
fn verdict(report: &Report) -> (&'static str, Option<String>) {
    (report.outcome.as_str(), report.root().map(|root| root.kind.clone()))
}

/// Each log with this outcome, ending in a newline.
fn labelled(outcome: &str) -> Vec<Case> {
    let ended = |case: Case| Case { log: [case.log.trim_ascii_end(), b"\n"].concat(), ..case };
    cases().into_iter().filter(|case| case.label.outcome == outcome).map(ended).collect()
}

#[test]
fn a_failure_stands_after_any_healthy_or_stopped_run() {
    let (catalogue, healthy) = (Catalogue::builtin(), labelled("ok"));
    labelled("failed").par_iter().for_each(|case| {
        let alone = verdict(&diagnose(&catalogue, case, &case.log, true));
        for before in &healthy {
            let both = diagnose(&catalogue, case, &[&before.log[..], &case.log].concat(), true);
            assert_eq!(verdict(&both), alone, "{} after {}", case.name, before.name);
        }
    });
}

#[test]
fn a_failure_stands_before_any_trailing_output() {
    const TRAILING: [&str; 9] = [
        "INFO:     10.0.0.1:# - \"POST /v1/chat/completions HTTP/1.1\" 200 OK\n",
        "INFO:     10.0.0.1:# - \"GET /health HTTP/1.1\" 200 OK\n",
        "step # loss 0.#\n",
        "{'loss': 0.#, 'grad_norm': 0.5, 'learning_rate': 1e-05, 'epoch': 0.1}\n",
        "{'train_runtime': #.5, 'epoch': 1.0}\n",
        "package# 1.0\n",
        "INFO:     Shutting down\nINFO:     Application shutdown complete.\nINFO:     Finished server process [#]\n",
        "Job # finished; copying results\n",
        "EXITCODE=0\n",
    ];
    let catalogue = Catalogue::builtin();
    labelled("failed").par_iter().enumerate().for_each(|(seed, case)| {
        let alone = verdict(&diagnose(&catalogue, case, &case.log, true));
        let mut random = fastrand::Rng::with_seed(seed as u64);
        for first in TRAILING {
            let mut trailing = String::new();
            for line in [first, random.choice(TRAILING).unwrap(), random.choice(TRAILING).unwrap()] {
                trailing.extend((0..random.usize(1..120)).map(|number| line.replace('#', &number.to_string())));
            }
            let both = diagnose(&catalogue, case, &[&case.log[..], trailing.as_bytes()].concat(), true);
            assert_eq!(verdict(&both), alone, "{} before {first}", case.name);
        }
    });
}

#[test]
fn no_log_in_a_prompt_changes_a_report_or_is_printed() {
    const RECORDS: [&str; 8] = [
        "RequestOutput(request_id=0, outputs=[CompletionOutput(index=0, text='#')])",
        "validation error: [{'type': 'missing', 'input': '#'}]",
        "Received request cmpl-1: prompt: '#', params: SamplingParams(n=1), lora_request: None.",
        "Received request cmpl-1: params: SamplingParams(stop=['#']), lora_request: None.",
        "Request cmpl-1 details: prompt: '#', prompt_token_ids: None, prompt_embeds shape: None.",
        "Generated response cmpl-1 (streaming complete): output: '#', finish_reason: stop",
        "response_body={streaming_complete: content='#', chunks=3}",
        "gateway got {'role': 'user', 'content': '#'}",
    ];
    let (catalogue, healthy) = (Catalogue::builtin(), labelled("ok"));
    cases().par_iter().enumerate().for_each(|(seed, quoted)| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let prompt = String::from_utf8_lossy(&quoted.log).escape_default().to_string().replace("\\\"", "\"");
        for record in RECORDS {
            let case = random.choice(&healthy).unwrap();
            let lines: Vec<&[u8]> = case.log.split_inclusive(|&byte| byte == b'\n').collect();
            let (before, after) = lines.split_at(random.usize(..=lines.len()));
            let with = |prompt: &str| {
                let line =
                    format!("(APIServer pid=7) INFO 03-02 10:00:00 [logger.py:9] {}\n", record.replace('#', prompt));
                diagnose(&catalogue, case, &[&before.concat(), line.as_bytes(), &after.concat()].concat(), true)
            };
            assert_eq!(with(&prompt), with("hello, how are you?"), "{} quoted in {}", quoted.name, case.name);
        }
    });
}
