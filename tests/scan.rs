//! `vdiag scan` and `vdiag merge`, through the real binary.

#[path = "scan/archives.rs"]
mod archives;
#[path = "scan/fleet.rs"]
mod fleet;
#[path = "scan/merge.rs"]
mod merge;

use std::{
    fs,
    io::Write,
    path::Path,
    time::{Duration, SystemTime},
};

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

const FAILED: &str = "ValueError: The model's max seq len (4096) is larger than the maximum number of tokens that can \
                      be stored in KV cache (3664).\n";
const STARTING: &str = "INFO 03-01 10:00:00 [api_server.py:10] vLLM API server version 0.15.1\n";
const READY: &str = "INFO:     Application startup complete.\n";
const REFUSED: &str = "INFO:     10.0.0.1:5000 - \"POST /v1/completions HTTP/1.1\" 400 Bad Request\n";
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
const FORMATS: [&str; 6] = ["human", "json", "markdown", "jsonl", "csv", "html"];
/// 2026-03-01T00:00:00Z, when every file is written unless a test says otherwise.
const MARCH: u64 = 1_772_323_200;

fn raised(message: &str) -> String {
    format!("Traceback (most recent call last):\n  File \"/app/run.py\", line 8, in main\n    go()\n{message}\n")
}

/// Enough text to fill several compressed blocks.
fn steps() -> String {
    (0..20_000).map(|step| format!("step {step}\n")).collect::<Vec<_>>().concat()
}

fn gzip(data: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data.as_ref()).unwrap();
    encoder.finish().unwrap()
}

struct Folder(tempfile::TempDir);

struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn put(&self, name: &str, data: impl AsRef<[u8]>) -> &Self {
        self.put_on(0, name, data)
    }

    fn put_on(&self, days_later: u64, name: &str, data: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = fs::File::create(path).unwrap();
        file.write_all(data.as_ref()).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(MARCH + days_later * 86_400)).unwrap();
        self
    }

    fn run(&self, args: &str) -> Ran {
        let mut command = cargo_bin_cmd!("vdiag");
        command.current_dir(&self.0).env("COLUMNS", "90").args(args.split(' ')).timeout(Duration::from_mins(10));
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Ran { status: output.status.code().unwrap(), out, err }
    }

    fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{args} --format json")).out).unwrap()
    }

    fn records(&self, args: &str) -> Vec<Value> {
        self.run(&format!("{args} --format jsonl"))
            .out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// `source outcome` for an incident, and `source state` for a file that is in none.
    fn verdicts(&self, args: &str) -> Vec<String> {
        let verdict = |record: &Value| {
            let word = if record["incident"] == false { &record["files"][0]["state"] } else { &record["outcome"] };
            format!("{} {}", record["source"].as_str().unwrap(), word.as_str().unwrap_or("-"))
        };
        self.records(args).iter().map(verdict).collect()
    }
}

/// A little of everything.
fn mixed() -> Folder {
    let folder = Folder::new();
    for day in 0..4 {
        folder.put_on(day, &format!("logs/team-{day}/serve.log"), format!("{STARTING}{FAILED}"));
        folder.put_on(day, &format!("logs/job-{day}.out"), "step 1\n");
        folder.put_on(
            day,
            &format!("logs/job-{day}.err"),
            raised(&format!("LeaseError: lease {day}f on /n/{day} ran out")),
        );
    }
    folder.put_on(5, "logs/.hidden/ok.log.gz", gzip(READY)).put("logs/.gitignore", "*.log\n").put("logs/plot.png", PNG);
    folder.put_on(2, "logs/empty.log", "").put("logs/bad.log.gz", b"\x1f\x8b\x08\0junk junk junk junk");
    folder.put_on(3, "logs/ci.zip", archives::zip(&[("a.txt", FAILED), ("b.txt", READY), ("c.tmp", READY)]));
    folder
}

#[test]
fn the_summary_ranks_causes_and_accounts_for_every_file() {
    let summary = mixed().json("scan logs");
    assert_eq!(summary["outcomes"], json!({"failed": 9, "stalled": 0, "degraded": 0, "ok": 3, "unknown": 1}));
    assert_eq!(
        summary["files"],
        json!({"total": 20, "read": 17, "damaged": 0, "unreadable": 1, "binary": 1, "empty": 1, "skipped": 0,
               "excluded": 0, "older": 0})
    );
    let [known, unknown] = &summary["causes"].as_array().unwrap()[..] else { panic!("{summary:#}") };
    assert_eq!([&known["kind"], &known["count"]], [&json!("kv-cache"), &json!(5)]);
    assert_eq!([&known["first_seen"], &known["last_seen"]], ["2026-03-01T10:00:00Z", "2026-03-04T00:00:00Z"]);
    assert_eq!(known["versions"], json!([{"name": "vLLM 0.15.1", "count": 4}]));
    assert_eq!(known["fix"]["changes"][0]["setting"], summary["changes"][0]["name"]);
    assert_eq!([&unknown["key"], &unknown["count"]], [&json!("LeaseError: lease # on <path> ran out"), &json!(4)]);
    assert_eq!([&unknown["example"]["source"], &unknown["example"]["line"]], [&json!("logs/job-3.err"), &json!(4)]);
}

#[test]
fn the_summary_for_people_names_causes_and_files() {
    let folder = mixed();
    for format in ["human", "markdown"] {
        let out = folder.run(&format!("scan logs --format {format}")).out;
        for expected in [
            "13 incidents from 2026-03-01 to 2026-03-06: 9 failed, 3 ok, 1 unknown",
            "20 files: 17 read, 1 unreadable, 1 binary, 1 empty",
            "+ --max-model-len 3584",
            "LeaseError: lease # on <path> ran out",
            "logs/job-3.err:4",
            "logs/bad.log.gz",
            "logs/plot.png",
        ] {
            assert!(out.contains(expected), "{expected} is not in:\n{out}");
        }
    }
}

#[test]
fn the_output_is_in_path_order_whatever_the_jobs() {
    let folder = mixed();
    (0..600).for_each(|number| _ = folder.put(&format!("logs/many/{number}.log"), ""));
    let sources: Vec<String> = folder.records("scan logs").iter().map(|record| record["source"].to_string()).collect();
    assert!(sources.len() == 616 && sources.is_sorted(), "{sources:?}");
    for format in FORMATS {
        let [one, many] = [1, 7].map(|jobs| folder.run(&format!("scan logs --format {format} --jobs {jobs}")).out);
        assert_eq!(one, many);
    }
}

#[test]
fn each_verdict_is_that_of_vdiag_on_the_same_files() {
    let folder = mixed();
    folder.put("logs/r.log.1", format!("{STARTING}{FAILED}")).put("logs/r.log", format!("{STARTING}{READY}"));
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    for entry in walkdir::WalkDir::new(corpus).into_iter().flatten() {
        let name = entry.file_name().to_str().unwrap();
        if name.rsplit('.').next() == Some("log") {
            folder.put(&format!("logs/corpus/{name}"), fs::read(entry.path()).unwrap());
        }
    }
    let records = folder.records("scan logs --exclude *.zip");
    assert!(records.len() > 25);
    for record in records.iter().filter(|record| record["incident"] != false) {
        let paths: Vec<&str> =
            record["files"].as_array().unwrap().iter().filter_map(|file| file["path"].as_str()).collect();
        let alone = folder.json(&paths.join(" "));
        for field in ["outcome", "summary", "deployment", "diagnoses", "timeline"] {
            assert_eq!(record[field], alone[field], "{field} of {paths:?}");
        }
    }
}

#[test]
fn rotated_pieces_are_one_log_with_their_own_lines() {
    let folder = Folder::new();
    let traceback = raised(FAILED.trim_end());
    let (top, bottom) = traceback.split_at(traceback.find("    go()").unwrap());
    folder.put("a.log.2.gz", gzip(STARTING)).put("a.log.1", format!("x\ny\n{top}")).put("a.log", bottom);
    folder.put("b.log.1", format!("{STARTING}{FAILED}")).put("b.log", format!("{STARTING}{READY}"));
    folder.put("c.log.1", format!("{STARTING}{FAILED}")).put("c.log", format!("x\n{STARTING}"));
    assert_eq!(folder.verdicts("scan ."), ["./a.log failed", "./b.log ok", "./c.log failed"]);
    let records = folder.records("scan .");
    let place = |record: &Value| {
        let evidence = &record["diagnoses"][0]["evidence"][0];
        format!("{}:{}", evidence["source"].as_str().unwrap(), evidence["line"])
    };
    assert_eq!(records.iter().map(place).collect::<Vec<_>>(), ["./a.log:2", "./b.log.1:2", "./c.log.1:2"]);
    assert_eq!(records[0]["deployment"]["version"], "0.15.1");
    assert!(records[2]["notes"].to_string().contains("at ./c.log:2"), "{}", records[2]["notes"]);
    assert_eq!(folder.json("b.log b.log.1")["outcome"], "ok");
}

#[test]
fn globs_and_since_leave_files_out_but_count_them() {
    let folder = Folder::new();
    let stamped = |time: &str| format!("{}\n", json!({"log": FAILED, "stream": "stderr", "time": time}));
    folder.put("old.log", FAILED).put_on(9, "new.log", FAILED).put("tmp/a.log", FAILED);
    folder.put("j.out", READY).put("j.err", FAILED);
    folder.put("late.json", stamped("2026-03-09T00:00:00Z")).put_on(9, "copied.json", stamped("2025-01-01T00:00:00Z"));
    for (options, expected, count) in [
        ("--since 2026-03-05", &["./late.json failed", "./new.log failed"][..], ("older", 5)),
        ("--include *.out", &["./j.out failed"], ("excluded", 5)),
        ("--include *.log --exclude tmp --exclude old.*", &["./new.log failed"], ("excluded", 6)),
    ] {
        assert_eq!(folder.verdicts(&format!("scan . {options}")), expected);
        let files = &folder.json(&format!("scan . {options}"))["files"];
        assert_eq!([&files["total"], &files[count.0]], [7, count.1], "{options}");
    }
    assert_eq!(folder.run("scan . --since 2030-01-01").status, 0);
}

#[test]
fn the_exit_status_remembers_what_could_not_be_read() {
    let folder = Folder::new();
    let long = gzip(format!("{READY}{}", steps()));
    folder.put("ok", READY).put("failed", FAILED).put("degraded", format!("{READY}{REFUSED}")).put("png", PNG);
    folder.put("cut", &long[..long.len() / 2]).put("prose", "a shopping list\n");
    for (args, status) in [
        ("ok png prose degraded", 0),
        ("ok degraded --fail-on degraded", 1),
        ("ok failed", 1),
        ("ok failed --fail-on never", 0),
        ("failed missing", 1),
        ("ok missing --fail-on never", 2),
        ("ok cut", 2),
        ("png prose", 2),
        ("ok --shard 0/2", 2),
        ("ok --since soon", 2),
        ("ok --include [", 2),
        ("ok --format github", 2),
    ] {
        let ran = folder.run(&format!("scan {args}"));
        assert_eq!(ran.status, status, "{args}: {}", ran.err);
        assert!(status != 2 || !ran.err.is_empty(), "{args}");
    }
    assert_eq!(folder.records("scan cut")[0]["files"][0]["state"], "damaged");
}

#[cfg(unix)]
#[test]
fn links_and_pipes_neither_hang_nor_count_twice() {
    let folder = Folder::new();
    folder.put("logs/run/a.log", FAILED).put("elsewhere/b.log", READY).put("logs/new\nline.log", READY);
    let path = |name: &str| folder.0.path().join(name);
    for (link, target) in [
        ("run/up", ".."),
        ("latest", "run"),
        ("a", "run/a.log"),
        ("out", "../elsewhere"),
        ("self", "self"),
        ("to-pipe", "pipe"),
    ] {
        std::os::unix::fs::symlink(target, path("logs").join(link)).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(path("logs/pipe")).status().unwrap().success());
    let expected = [
        "logs/a skipped",
        "logs/latest skipped",
        "logs/new\\nline.log ok",
        "logs/out/b.log ok",
        "logs/pipe skipped",
        "logs/run/a.log failed",
        "logs/run/up skipped",
        "logs/self unreadable",
        "logs/to-pipe skipped",
    ];
    assert_eq!(folder.verdicts("scan logs"), expected);
    assert_eq!(folder.verdicts("scan logs/run logs logs/run/a.log"), expected);
}

#[test]
fn earlier_output_is_not_taken_for_a_log() {
    let folder = Folder::new();
    folder.put("a.log", FAILED).put("report", folder.run("a.log --format json").out);
    for format in ["json", "jsonl", "csv", "html"] {
        folder.put(format, folder.run(&format!("scan a.log --format {format}")).out);
    }
    let summary = folder.json("scan .");
    assert_eq!([&summary["incidents"], &summary["files"]["skipped"]], [1, 5]);
}

#[test]
fn log_text_is_only_text_in_every_format() {
    let folder = Folder::new();
    let secret = format!("hf_{}", "aB3d".repeat(9));
    folder.put("=cmd.log", raised(&format!("OddError: </script><b>|\u{1b}[2J ##[error] a;=1+1 {secret}")));
    for format in FORMATS {
        let out = folder.run(&format!("scan =cmd.log --format {format}")).out;
        assert!(out.contains("OddError") && !out.contains('\u{1b}') && !out.contains(&secret), "{out}");
        match format {
            "html" => assert!(!out.contains("<b>")),
            "human" | "markdown" => assert!(!out.contains("##[")),
            "csv" => {
                let rows: Vec<_> = csv::Reader::from_reader(out.as_bytes()).records().map(Result::unwrap).collect();
                assert_eq!((rows.len(), &rows[0][0], &rows[0][1]), (1, "'=cmd.log", "failed"));
                assert!(
                    rows[0].iter().flat_map(|cell| cell.split(';')).all(|cell| !cell.starts_with(['=', '+', '-', '@']))
                );
            }
            _ => {}
        }
    }
}
