//! Every fix that installs a package is checked against the installed versions and vLLM's requirements.

use assert_cmd::Command;
use serde_json::Value;
use vdiag::Fix;

/// The fix of a user's rule, if it is kept, for a log that has `facts`.
fn checked(fix: &str, facts: &str) -> Option<Fix> {
    let folder = tempfile::tempdir().unwrap();
    let rule = format!(
        "format = 1\n[[rule]]\nid = 'acme/broken'\nmatch = ['acme is broken']\ntitle = 'broken'\nexplain = 'Broken.'\n\
         source = 'acme'\nexample = [{{ log = 'ValueError: acme is broken' }}]\n[[rule.fix]]\n{fix}\n"
    );
    std::fs::write(folder.path().join("acme.toml"), rule).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_vdiag"));
    command.args(["--format", "json", "--rules"]).arg(folder.path());
    let output = command.write_stdin(format!("{facts}\nValueError: acme is broken\n")).output().unwrap();
    let mut report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["diagnoses"][0]["rule"], "acme/broken");
    serde_json::from_value::<Vec<Fix>>(report["diagnoses"][0]["fixes"].take()).unwrap().pop()
}

fn vllm(release: &str) -> String {
    format!("INFO 03-02 10:00:00 [utils.py:299] vLLM API server version {release}")
}

fn installs(fix: &Fix) -> Vec<String> {
    fix.changes.iter().map(|change| format!("{}{}", change.setting, change.to.as_ref().unwrap())).collect()
}

#[test]
fn a_pin_that_vllm_forbids_is_dropped_wherever_it_is_written() {
    for fix in ["install = { transformers = '<5' }", "command = \"pip install 'transformers<5'\""] {
        assert_eq!(checked(fix, &vllm("0.36.0")), None);
        assert_eq!(checked(fix, &vllm("0.99.0")), None);
        assert_eq!(installs(&checked(fix, &vllm("0.10.0")).unwrap()), ["transformers<5"]);
        assert!(checked(fix, "").unwrap().tradeoff.contains("0.23 or earlier"));
    }
}

#[test]
fn a_pin_that_needs_a_newer_vllm_moves_it_and_says_so() {
    let fix = checked("command = \"pip install 'transformers>=5'\"", &vllm("0.15.1")).unwrap();
    assert_eq!(fix.command.unwrap(), "pip install 'transformers>=5' 'vllm>=0.19.1'");
    assert!(fix.tradeoff.contains("replaces vLLM 0.15.1"), "{}", fix.tradeoff);
}

#[test]
fn a_pin_is_narrowed_only_for_a_published_release() {
    let of = |release| installs(&checked("install = { transformers = '>=5' }", &vllm(release)).unwrap());
    assert_eq!(of("0.36.0"), ["transformers>=5.18.0,<5.28.0"]);
    assert_eq!(of("0.36.0rc1"), ["transformers>=5"]);
    assert_eq!(of("0.99.0"), ["transformers>=5"]);
}

#[test]
fn a_pin_that_is_met_is_dropped() {
    assert_eq!(checked("install = { torch = '<2.8' }", "PyTorch version: 1.7.1+cu102"), None);
    assert_eq!(checked("install = { vllm = '>=0.17' }", &vllm("0.20.0")), None);
    assert!(checked("install = { torch = '<2.8' }", "PyTorch version: 2.8.0").is_some());
}

#[test]
fn a_reinstall_keeps_the_release_or_says_that_it_does_not() {
    let of = |package, facts: &str| checked(&format!("command = 'pip install --force-reinstall {package}'"), facts);
    let command = |package| of(package, &vllm("0.15.1")).unwrap().command.unwrap().replace('\'', "");
    assert_eq!(command("vllm"), "pip install --force-reinstall vllm==0.15.1");
    assert_eq!(command("torch"), "pip install --force-reinstall torch==2.9.1");
    assert!(of("vllm", "").unwrap().tradeoff.contains("installs the newest vLLM"));
}

#[test]
fn a_package_that_vllm_pins_is_upgraded_with_it() {
    let fix = checked("command = 'pip install --upgrade xgrammar'", &vllm("0.36.0")).unwrap();
    assert_eq!(fix.command.unwrap(), "pip install --upgrade xgrammar vllm");
    assert!(fix.tradeoff.contains("replaces vLLM 0.36.0"), "{}", fix.tradeoff);
}

#[test]
fn a_key_is_added_to_the_overrides_that_only_the_log_shows() {
    let log = "INFO 03-02 10:00:00 [utils.py:286] non-default args: {'hf_overrides': {'rope_parameters': {'rope_type': \
        'yarn', 'factor': 4.0, 'original_max_position_embeddings': 8192}}}\n\
        ValueError: User-specified max_model_len (32000) is greater than the derived max_model_len \
        (max_position_embeddings=8192.0 or model_max_length=None in model's config.json).\n";
    let output = Command::new(env!("CARGO_BIN_EXE_vdiag")).args(["--format", "json"]).write_stdin(log).output();
    let report: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let json = |side: &str| -> Value {
        serde_json::from_str(report["diagnoses"][0]["fixes"][0]["changes"][0][side].as_str().unwrap()).unwrap()
    };
    assert_eq!(json("to")["max_position_embeddings"], 32768);
    assert_eq!(json("to")["rope_parameters"], json("from")["rope_parameters"]);
}
