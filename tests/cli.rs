//! The real binary: exit statuses, errors and colour.

use std::{fs, process::Stdio};

use assert_cmd::cargo::{cargo_bin, cargo_bin_cmd};

const FAILED: &str = "ValueError: The model's max seq len (4096) is larger than the maximum number of tokens that can \
                      be stored in KV cache (3664).\n";
const READY: &str = "INFO:     Application startup complete.\n";
const REFUSED: &str = "INFO:     10.0.0.1:5000 - \"POST /v1/completions HTTP/1.1\" 400 Bad Request\n";

/// The exit status, standard output and standard error.
fn vdiag(args: &[&str], input: impl AsRef<[u8]>) -> (i32, String, String) {
    let output = cargo_bin_cmd!("vdiag").env("COLUMNS", "80").args(args).write_stdin(input.as_ref()).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn the_exit_status_follows_fail_on() {
    let degraded = format!("{READY}{REFUSED}");
    for (input, fail_on, status) in [
        (FAILED, "failed", 1),
        (FAILED, "never", 0),
        (&degraded, "failed", 0),
        (&degraded, "degraded", 1),
        (&degraded, "warning", 1),
        (READY, "warning", 0),
        ("a shopping list\n", "never", 2),
    ] {
        assert_eq!(vdiag(&["--fail-on", fail_on], input).0, status, "{fail_on}: {input}");
    }
}

#[test]
fn a_healthy_log_gets_one_line() {
    assert_eq!(vdiag(&[], READY).1, "ok: no failure; the log ends while serving\n");
}

#[test]
fn empty_input_gives_the_likely_reasons() {
    let (status, out, error) = vdiag(&[], " \n");
    assert_eq!((status, out.as_str()), (2, ""));
    assert!(error.contains("2>&1") && error.contains("--previous"), "{error}");
}

#[test]
fn a_missing_file_is_named() {
    for args in [&["absent.log"][..], &["--launch", "@absent.log"], &["--rules", "absent.log"]] {
        let (status, _, error) = vdiag(args, FAILED);
        assert!(status == 2 && error.contains("absent.log: No such file"), "{error}");
    }
}

#[test]
fn text_wraps_and_has_colour_only_when_asked() {
    let (_, plain, _) = vdiag(&[], FAILED);
    assert!(plain.lines().all(|line| line.chars().count() <= 80) && !plain.contains('\x1b'), "{plain}");
    assert!(vdiag(&["--color", "always"], FAILED).1.contains("\x1b["));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut command = std::process::Command::new(cargo_bin!("vdiag"));
    let mut child = command.args(["rules", "list"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn files_and_folders_are_one_incident() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    fs::write(path("job.err"), "RuntimeError: Engine core initialization failed. See root cause above.\n").unwrap();
    fs::write(
        path("job.out"),
        format!("INFO 01-01 00:00:00 [api_server.py:1] vLLM API server version 0.8.5\n{FAILED}"),
    )
    .unwrap();
    for args in [vec![path("job.err"), path("job.out")], vec![path("")]] {
        let args: Vec<&str> = args.iter().map(String::as_str).chain(["--format", "json"]).collect();
        let report: vdiag::Report = serde_json::from_str(&vdiag(&args, "").1).unwrap();
        let evidence = &report.root().unwrap().evidence[0];
        assert_eq!((evidence.source.clone(), evidence.line), (path("job.out"), 2));
        assert_eq!(report.diagnoses[1].role, vdiag::Role::Fallout);
    }
}

#[test]
fn secrets_and_control_characters_reach_no_format() {
    let token = format!("hf_{}", "aB3".repeat(12));
    let log = format!("RuntimeError: sent {token} to https://me:hunter22@example.org \x07\u{202e}\x1b]0;title\x07\n");
    for format in ["human", "json", "markdown", "github"] {
        let (_, out, _) =
            vdiag(&["-v", "--format", format, "--launch", &format!("HF_TOKEN={token} vllm serve m")], &log);
        assert!(out.contains("example.org"), "{out}");
        for text in [token.as_str(), "hunter22", "\x07", "\u{202e}", "\x1b", "\\u0007"] {
            assert!(!out.contains(text), "{format} shows {text:?}");
        }
    }
}
