//! Every log of the corpus gets the same diagnosis in every log format and encoding.

mod generated;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use regex::Regex;
use serde_json::{Value, json};
use vdiag::{Catalogue, Change, Incident, Outcome};

type Wrap = fn(&str) -> String;
type Encode = fn(&str) -> Vec<u8>;

const ENVELOPES: &[(&str, Wrap)] = &[
    ("json-file", json_file),
    ("docker logs -t", |log| each(log, |n, line| format!("{:.9} {line}", time(n)))),
    ("compose", compose),
    ("compose beside a healthy container", |log| {
        each(log, |_, line| format!("llm-1  | {line}\nweb-1  | INFO:     10.0.0.1:5 - \"GET / HTTP/1.1\" 200 OK"))
    }),
    ("cri", cri),
    ("kubectl", |log| each(log, |n, line| format!("[pod/llm-0/server] {:.9} {line}", time(n)))),
    ("journald", |log| each(log, |_, line| format!("Jan 02 03:04:05 node llm[394]: {line}"))),
    ("journald json", |log| {
        each(log, |n, line| {
            let micros = time(n).as_microsecond().to_string();
            json!({"__REALTIME_TIMESTAMP": micros, "SYSLOG_IDENTIFIER": "llm", "MESSAGE": line.as_bytes()}).to_string()
        })
    }),
    ("actions", actions),
    ("gh run view", |log| each(&actions(log), |_, line| format!("test (3.12)\tRun it\t{line}"))),
    ("cloudwatch", cloudwatch),
    ("aws logs tail", |log| {
        each(log, |n, line| format!("{}+00:00 ecs/llm/1f {line}", format!("{:.6}", time(n)).replace('Z', "")))
    }),
    ("cloudwatch csv", |log| {
        "timestamp,message\n".to_owned() + &each(log, |n, line| format!("{},{}", time(n).as_millisecond(), csv(line)))
    }),
    ("google json", google),
    ("google csv", |log| {
        "insertId,textPayload,timestamp\n".to_owned()
            + &reversed(&each(log, |n, line| format!("{n},{},{}", csv(line), time(n))))
    }),
    ("logcli", |log| reversed(&each(log, |n, line| format!("{:.0} {{pod=\"llm-0\"}} {line}", time(n))))),
    ("logcli jsonl", |log| {
        reversed(&each(log, |n, line| json!({"labels": {}, "line": line, "timestamp": time(n)}).to_string()))
    }),
    ("nim jsonl", |log| {
        each(log, |_, line| json!({"level": "None", "time": "None", "message": line, "exc_info": "None"}).to_string())
    }),
    ("json logging", json_logging),
    ("notebook", |log| {
        let output =
            json!({"output_type": "stream", "name": "stdout", "text": log.split_inclusive('\n').collect::<Vec<_>>()});
        format!("{:#}", json!({"cells": [{"cell_type": "code", "outputs": [output], "source": []}], "nbformat": 4}))
    }),
    ("kaggle", |log| {
        let write = |line| json!({"stream_name": "stdout", "time": 1.5, "data": line}).to_string();
        format!("[{}\n]", log.split_inclusive('\n').map(write).collect::<Vec<_>>().join("\n,"))
    }),
    ("quoted", |log| each(log, |_, line| format!("> {line}"))),
    ("compose in actions", |log| actions(&compose(log))),
    ("json-file in cloudwatch", |log| cloudwatch(&json_file(log))),
    ("cri in google", |log| google(&cri(log))),
];

const ENCODINGS: &[(&str, Encode)] = &[
    ("bom", |log| format!("\u{feff}{log}").into()),
    ("crlf", |log| log.replace('\n', "\r\n").into()),
    ("no last newline", |log| log.trim_end_matches('\n').into()),
    ("utf-16le", powershell),
    ("utf-16be", |log| format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ("gzip in members", |log| log.as_bytes().chunks(5000).flat_map(gzip).collect()),
    ("zstd", |log| zstd::encode_all(log.as_bytes(), 1).unwrap()),
    ("xz", |log| xz(log.as_bytes())),
    ("gzipped utf-16 json-file", |log| gzip(&powershell(&json_file(log)))),
];

fn time(line: usize) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(1_735_787_045_001 + 300 * line as i64).unwrap()
}

fn each(log: &str, wrap: impl Fn(usize, &str) -> String) -> String {
    log.split_terminator('\n').enumerate().map(|(n, line)| wrap(n, line) + "\n").collect()
}

fn reversed(text: &str) -> String {
    text.split_inclusive('\n').rev().collect()
}

fn csv(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}

/// Splits far more often than a runtime does, so that every log has split lines.
fn pieces(line: &str) -> (&str, &str) {
    line.split_at(if line.len() > 90 { line.floor_char_boundary(70) } else { 0 })
}

fn json_file(log: &str) -> String {
    each(log, |n, line| {
        let record = |text: &str| json!({"log": text, "stream": "stderr", "time": time(n)}).to_string();
        match pieces(line) {
            (first, last) if n > 0 && !first.is_empty() => record(first) + "\n" + &record(&format!("{last}\n")),
            _ => record(&format!("{line}\n")),
        }
    })
}

fn cri(log: &str) -> String {
    each(log, |n, line| match pieces(line) {
        (first, last) if !first.is_empty() && !first.ends_with('\r') => {
            format!("{0:.9} stderr P {first}\n{0:.9} stderr F {last}", time(n))
        }
        _ => format!("{:.9} stderr F {line}", time(n)),
    })
}

fn compose(log: &str) -> String {
    each(log, |_, line| format!("\x1b[36mllm  | \x1b[0m{line}"))
}

/// The lines of vLLM's logger become records of Python's `logging`, and what was printed stays as it is.
fn json_logging(log: &str) -> String {
    let logged = Regex::new(r"^(\(.* pid=\d+\) )?([A-Z]+) ([\d-]+ [\d:]+) \[(\S+):(\d+)\] (.*)$").unwrap();
    each(log, |_, line| {
        let Some(part) = logged.captures(line) else { return line.to_owned() };
        let record = json!({
            "levelname": part[2], "asctime": part[3], "name": "vllm", "filename": part[4], "lineno": part[5],
            "message": part[6],
        });
        format!("{}{record}", part.get(1).map_or("", |tag| tag.as_str()))
    })
}

fn actions(log: &str) -> String {
    "\u{feff}".to_owned() + &each(log, |n, line| format!("{:.7} {line}", time(n)))
}

fn records(log: &str, record: impl Fn(usize, &str) -> Value) -> Vec<Value> {
    log.split_terminator('\n').enumerate().map(|(n, line)| record(n, line)).collect()
}

fn cloudwatch(log: &str) -> String {
    let events = records(log, |n, line| json!({"timestamp": time(n).as_millisecond(), "message": line}));
    format!("{:#}", json!({"events": events, "nextForwardToken": "f/1"}))
}

fn google(log: &str) -> String {
    let mut entries = records(log, |n, line| json!({"textPayload": line, "severity": "ERROR", "timestamp": time(n)}));
    entries.reverse();
    json!(entries).to_string()
}

fn powershell(log: &str) -> Vec<u8> {
    format!("\u{feff}{}", log.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn xz(data: &[u8]) -> Vec<u8> {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn corpus() -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus")).into_iter();
    let logs: Vec<_> =
        files.map(|file| file.unwrap().into_path()).filter(|path| path.extension() == Some("log".as_ref())).collect();
    assert!(!logs.is_empty());
    logs
}

/// The root's rule, and the changes of each fix.
type Advice = (String, Vec<Vec<Change>>);

fn verdict(catalogue: &Catalogue, data: &[u8]) -> Result<(Outcome, Option<Advice>), String> {
    let mut incident = Incident::new(catalogue, "log");
    incident.read("log", data).map_err(|error| error.to_string())?;
    let report = incident.report();
    let root =
        report.root().map(|root| (root.rule.clone(), root.fixes.iter().map(|fix| fix.changes.clone()).collect()));
    Ok((report.outcome, root))
}

#[test]
fn the_log_format_does_not_change_the_diagnosis() {
    let logs = corpus();
    let catalogue = Catalogue::builtin();
    let differences = logs.par_iter().flat_map_iter(|path| {
        let log = encoding_rs::UTF_8.decode(&fs::read(path).unwrap()).0.into_owned();
        let plain = Ok(verdict(&catalogue, log.as_bytes()).unwrap());
        let wrapped = ENVELOPES.iter().map(|(name, wrap)| (name, wrap(&log).into_bytes()));
        let encoded = ENCODINGS.iter().map(|(name, encode)| (name, encode(&log)));
        let verdicts = wrapped.chain(encoded).map(|(name, data)| (name, verdict(&catalogue, &data)));
        let differing = verdicts.filter(|(_, verdict)| *verdict != plain);
        differing
            .map(|(name, verdict)| format!("{} as {name}:\n  {verdict:?}\n  not {plain:?}\n", path.display()))
            .collect::<Vec<_>>()
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}
