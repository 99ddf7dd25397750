//! `--format markdown`, `--format github` and the man page, from the real binary.
//! The Action's own steps are tested by `tests/action/run`.

use std::fs;

use assert_cmd::{Command, cargo::cargo_bin_cmd};
use tempfile::TempDir;

/// Rules of the tests' own, so that the snapshots do not follow the catalogue's wording.
const RULES: &str = r#"
format = 1

[[rule]]
id = "own/too-long"
kind = "kv-cache"
match = ['QuotaError: context (?<what>.+) is too long']
title = "{{ what }} is too long"
explain = "Lower `--max-model-len`, as {{ what }} did not fit."
source = "a test"
fix = [
    { set = { "--max-model-len" = "1024" }, tradeoff = "Longer requests are refused." },
    { summary = "Look at {{ what }}.", command = "nvidia-smi" },
]
example = [{ log = "QuotaError: context 1 is too long" }]

[[rule]]
id = "own/slow"
kind = "other"
role = "warning"
match = ['falling back to the slow path for (?<what>.+)']
title = "{{ what }} is slow"
explain = "It costs time."
source = "a test"
example = [{ log = "falling back to the slow path for 1" }]
"#;
const LOG: &str = "falling back to the slow path for attention\nQuotaError: context 100%, a:b is too long\n";
const LAUNCH: &str = "vllm serve org/model --max-model-len 4096";

/// A job's workspace, with the files that a runner provides.
struct Job(TempDir);

impl Job {
    fn new() -> Self {
        let job = Self(tempfile::tempdir().unwrap());
        job.write("own.toml", RULES);
        job
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = cargo_bin_cmd!("vdiag");
        command.current_dir(self.0.path()).args(args).args(["--rules", "."]);
        command.envs([("GITHUB_STEP_SUMMARY", "summary"), ("GITHUB_OUTPUT", "outputs"), ("RUNNER_TEMP", ".")]);
        command
    }

    fn run(&self, args: &[&str], input: &str) -> String {
        String::from_utf8(self.command(args).write_stdin(input).output().unwrap().stdout).unwrap()
    }
}

fn annotations(stdout: &str) -> Vec<&str> {
    stdout.lines().filter(|line| line.starts_with("::error") || line.starts_with("::warning")).collect()
}

#[test]
fn markdown_has_the_cause_evidence_fixes_and_launch() {
    let page = Job::new().run(&["--format", "markdown", "--launch", LAUNCH], LOG);
    insta::assert_snapshot!(page);
}

#[test]
fn github_annotates_summarises_and_sets_outputs() {
    let job = Job::new();
    let stdout = job.run(&["--format", "github", "--launch", LAUNCH], LOG);
    let expected = "::error title=100%25%2C a%3Ab is too long::100%25, a:b is too long%0A\
                    stdin:2: QuotaError: context 100%25, a:b is too long%0A\
                    fix: Set `--max-model-len 1024`. [tradeoff]%0A- --max-model-len 4096%0A+ --max-model-len 1024%0A\
                    verify: The log says `Maximum concurrency for`, at 1.00x or more.";
    assert_eq!(annotations(&stdout), [expected]);
    assert_eq!(job.read("summary"), job.run(&["--format", "markdown", "--launch", LAUNCH], LOG));
    let outputs = job.read("outputs");
    let (values, report) = outputs.split_once("report=").unwrap();
    assert_eq!(
        values,
        "outcome=failed\nrule=own/too-long\nkind=kv-cache\nsummary=100%, a:b is too long\nfit=\nmax-context=\n"
    );
    assert_eq!(job.read(report.trim_end()), job.run(&["--format", "json", "--launch", LAUNCH], LOG));
}

#[test]
fn github_works_off_a_runner() {
    let job = Job::new();
    let mut command = job.command(&["--format", "github"]);
    let run = command.env_remove("GITHUB_STEP_SUMMARY").env("GITHUB_OUTPUT", "").write_stdin(LOG).assert().code(1);
    assert_eq!(annotations(str::from_utf8(&run.get_output().stdout).unwrap()).len(), 1);
    assert_eq!(fs::read_dir(job.0.path()).unwrap().count(), 1);
}

#[test]
fn a_summary_that_cannot_be_written_is_named() {
    let job = Job::new();
    let mut command = job.command(&["--format", "github"]);
    let run = command.env("GITHUB_STEP_SUMMARY", "absent/summary").write_stdin(LOG).assert().code(2);
    assert!(String::from_utf8_lossy(&run.get_output().stderr).contains("absent/summary"));
}

#[test]
fn the_summary_stays_under_the_runners_limit() {
    for room in [0, 100, 400] {
        let job = Job::new();
        job.write("summary", &"x".repeat((1 << 20) - room));
        job.run(&["--format", "github", "--launch", LAUNCH], LOG);
        let summary = job.read("summary");
        assert!(summary.len() <= 1 << 20);
        assert_eq!(summary.ends_with("the JSON report has it.\n"), room > 0);
        assert!(summary.matches("```").count().is_multiple_of(2));
    }
}

#[test]
fn a_launchs_faults_are_annotated_on_their_lines_ten_at_most() {
    let job = Job::new();
    let flags = (0..12).map(|number| format!(" \\\n  --no-such-flag-{number}")).collect::<Vec<_>>().concat();
    job.write("a,b.sh", &format!("vllm serve org/model{flags}\n"));
    let stdout = job.run(&["check", "a,b.sh", "--vllm", "0.10.2", "--format", "github"], "");
    let annotations = annotations(&stdout);
    assert_eq!(annotations.len(), 10, "{stdout}");
    assert!(annotations[0].contains(",file=a%2Cb.sh,line=2::"), "{stdout}");
    assert!(annotations[9].contains(",line=11::"), "{stdout}");
    assert_eq!(job.read("summary").matches(" takes `--no-such-flag-").count(), 12);
}

#[test]
fn no_format_for_a_job_passes_on_a_workflow_command() {
    let log = "QuotaError: context ##[error]a %0A::warning::b is too long\n";
    let launch = "vllm serve org/model --max-model-len 4096 --chat-template '\n ::add-mask::c\n'";
    for format in ["markdown", "github"] {
        let stdout = Job::new().run(&["--format", format, "--launch", launch], log);
        assert!(stdout.contains("[error]a") && stdout.contains("add-mask"), "{stdout}");
        assert!(!stdout.contains("##[") && !stdout.contains(" ::add-mask"), "{stdout}");
        assert!(annotations(&stdout).iter().all(|line| line.contains("%250A::warning")), "{stdout}");
    }
}

#[test]
fn the_man_page_covers_every_command() {
    let text = |arg| String::from_utf8(cargo_bin_cmd!("vdiag").arg(arg).output().unwrap().stdout).unwrap();
    let (help, page) = (text("--help"), text("man"));
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    for command in listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        assert!(page.contains(&format!(".SS \"vdiag {command}")), "{command}");
    }
    assert!(page.contains(".SS \"vdiag rules test\"") && page.contains(r"\-\-namespace"));
    assert!(!page.contains("vdiag action"));
}
