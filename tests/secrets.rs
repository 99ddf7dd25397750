//! A secret that is planted anywhere in a launch or a log is in no output, through the real binary.

use std::{fs, path::Path};

use assert_cmd::cargo::cargo_bin_cmd;
use fastrand::Rng;

const LOG: &str = "\
INFO 05-11 08:02:01 [utils.py:299] vLLM API server version 0.32.0
INFO 05-11 08:02:01 [utils.py:233] non-default args: {'model': 'acme/orca'}
ERROR 05-11 08:02:02 [core.py:1] could not reach the registry
Traceback (most recent call last):
  File \"/app/serve.py\", line 31, in main
    start()
ValueError: The model's max seq len (8192) is larger than the maximum number of tokens that can be stored in KV cache (3664).
";
const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/launch/tests/samples");
const FORMS: &str = include_str!("../src/report/redact/forms.txt");
const NAMES: [&str; 6] = ["HF_TOKEN_READ", "WANDB_KEY", "db_password", "--api-key", "GITHUB_PAT", "apiToken"];

/// Every command that prints anything of a log or a launch, in each format.
const COMMANDS: [&str; 21] = [
    "log --launch @launch -v",
    "log --launch @launch --format json",
    "log --launch @launch --format markdown",
    "log --launch @launch --format markdown -v",
    "log --launch @launch --format html",
    "log --launch @launch --format github",
    "log launch --format json",
    "check launch -v --vllm 0.32.0",
    "check launch --vllm 0.32.0 --format json",
    "check launch --vllm 0.32.0 --format markdown",
    "check launch --vllm 0.32.0 --format github",
    "diff good log --launch @launch",
    "diff good log --launch @launch --format json",
    "diff log good --good-launch @launch --format markdown",
    "explain --launch @launch --format json -- --seed=7",
    "scan log --launch @launch",
    "scan log --launch @launch --format jsonl",
    "scan log --launch @launch --format csv",
    "scan log --launch @launch --format html",
    "events log",
    "log --launch @launch --write",
];

#[track_caller]
fn assert_hidden(secret: &str, log: &str, launch: &str) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("log", log), ("launch", launch), ("good", LOG.split("ERROR").next().unwrap())] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for command in COMMANDS {
        let mut vdiag = cargo_bin_cmd!("vdiag");
        vdiag.current_dir(&folder).env("COLUMNS", "110").env_remove("GITHUB_STEP_SUMMARY").env_remove("GITHUB_OUTPUT");
        let output = vdiag.args(command.split(' ')).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() <= Some(2) && !said.is_empty(), "{command}: {said}");
        let leaked =
            said.lines().find(|line| line.contains(&secret[..8]) || line.contains(&secret[secret.len() - 8..]));
        assert_eq!(leaked, None, "vdiag {command}\n{log}\n{launch}");
    }
}

/// `text` with `planted` between two of its words, or on a line of its own.
fn plant(random: &mut Rng, text: &str, planted: &str) -> String {
    let gaps: Vec<_> =
        text.match_indices([' ', '\n']).map(|(at, _)| at).filter(|&at| !text[..at].ends_with([' ', '\\'])).collect();
    let (before, after) = text.split_at(random.choice(gaps).unwrap());
    let gap = if after.starts_with('\n') && random.bool() { '\n' } else { ' ' };
    format!("{before}{gap}{planted}{after}")
}

fn samples() -> Vec<String> {
    let mut paths: Vec<_> = fs::read_dir(Path::new(SAMPLES)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().filter(|path| path.is_file()).map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// `VDIAG_TEST_ROUNDS` runs more cases.
fn rounds() -> u64 {
    std::env::var("VDIAG_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

#[test]
fn a_secret_in_a_launch_is_never_printed() {
    for (seed, sample) in (0..).zip(std::iter::repeat_n(samples(), rounds() as usize).flatten()) {
        let mut random = Rng::with_seed(seed);
        let secret: String = (0..32).map(|_| random.alphanumeric()).collect();
        let name = random.choice(NAMES).unwrap();
        let planted =
            random.choice([secret.clone(), format!("{name}={secret}"), format!("SETTING='{secret}'")]).unwrap();
        assert_hidden(&secret, LOG, &plant(&mut random, &sample, &planted));
    }
}

#[test]
fn a_secret_in_a_log_is_never_printed() {
    let forms: Vec<&str> = FORMS.lines().collect();
    for seed in 0..12 * rounds() {
        let mut random = Rng::with_seed(seed);
        let secret = format!("{}9", (0..16).map(|_| random.alphanumeric()).collect::<String>());
        let planted = random.choice(&forms).unwrap().replace("@@", &secret);
        assert_hidden(&secret, &plant(&mut random, LOG, &planted), "vllm serve acme/orca");
    }
}

#[test]
fn a_secret_on_a_later_line_than_its_name_is_never_printed() {
    let secret = "MIIEvQIBADANBgkqhkiG9w0B";
    for lines in [["-----BEGIN PRIVATE KEY-----", secret], ["- name: HF_TOKEN", &format!("  value: {secret}")]] {
        let logged = lines.map(|line| format!("ERROR 05-11 08:02:02 [core.py:1] {line}\n")).concat();
        assert_hidden(secret, &logged, "vllm serve acme/orca");
        assert_hidden(
            secret,
            &format!("{}RuntimeError: bad pod:\n{}\n", LOG.split("ValueError").next().unwrap(), lines.join("\n")),
            "",
        );
    }
}

#[test]
fn a_secret_that_only_the_launch_names_is_masked_in_the_log() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("log"), "RuntimeError: the gateway refused opensesame1\n").unwrap();
    let mut vdiag = cargo_bin_cmd!("vdiag");
    let output =
        vdiag.current_dir(&folder).args(["log", "-v", "--launch", "vllm serve m --api-key opensesame1"]).output();
    let page = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(page.contains("the gateway refused ***") && !page.contains("opensesame1"), "{page}");
}

#[test]
fn a_refused_argument_is_not_repeated() {
    let output = cargo_bin_cmd!("vdiag").args(["--format", "HF_TOKEN=opensesame1"]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(2) && said.contains("'HF_TOKEN=***'"), "{said}");
}
