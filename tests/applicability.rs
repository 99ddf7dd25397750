//! Each source of fixes says what the fix asks of the user, and how to tell that it worked.

use assert_cmd::Command;
use serde_json::Value;
use vdiag::{Applicability, Fix};

const SHORT_CACHE: &str = "ValueError: To serve at least one request with the models's max seq len (131072), (16.00 GiB KV \
    cache is needed, which is larger than the available KV cache memory (4.00 GiB). Based on the available memory, the \
    estimated maximum model length is 32768.\n";

fn short_cache(release: &str) -> String {
    format!("INFO 03-02 10:00:00 [utils.py:299] vLLM API server version {release}\n{SHORT_CACHE}")
}

fn run(arguments: &[&str], input: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_vdiag")).args(arguments).write_stdin(input).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

fn report(arguments: &[&str], input: &str) -> Value {
    serde_json::from_str(&run(&[arguments, &["--format", "json"]].concat(), input)).unwrap()
}

fn fixes(arguments: &[&str], input: &str) -> Vec<Fix> {
    serde_json::from_value(report(arguments, input)["diagnoses"][0]["fixes"].take()).unwrap()
}

fn that_sets(fixes: Vec<Fix>, setting: &str) -> Fix {
    fixes.into_iter().find(|fix| fix.changes.iter().any(|change| change.setting == setting)).unwrap()
}

#[test]
fn a_shorter_context_is_a_tradeoff_with_the_line_that_the_release_prints() {
    let fix = |release| that_sets(fixes(&[], &short_cache(release)), "--max-model-len");
    assert_eq!(fix("0.15.1").applicability, Applicability::Tradeoff);
    assert!(fix("0.15.1").verify.unwrap().contains("`Maximum concurrency for 31,744 tokens per request`"));
    assert!(!fix("0.9.2").verify.unwrap().contains("31,744"));
    assert_eq!(fix("0.5.0").verify, None);
}

#[test]
fn no_line_is_promised_where_the_log_level_hides_it() {
    let launch = "VLLM_LOGGING_LEVEL=WARNING vllm serve org/model";
    assert_eq!(fixes(&["--launch", launch], &short_cache("0.15.1"))[0].verify, None);
}

#[test]
fn every_format_shows_both() {
    for format in ["human", "markdown", "github"] {
        let page = run(&["--format", format], &short_cache("0.15.1")).to_lowercase();
        assert!(page.contains("tradeoff") && page.contains("verify:"), "{page}");
    }
}

#[test]
fn a_further_change_that_needs_a_person_makes_the_fix_manual() {
    let launch = "vllm serve org/model --trust-remote-codes";
    let fix = that_sets(fixes(&["--launch", launch], &short_cache("0.15.1")), "--max-model-len");
    assert_eq!(fix.correction.unwrap().further[0].applicability, Applicability::Manual);
    assert_eq!(fix.applicability, Applicability::Manual);
}

#[test]
fn a_misspelt_flag_is_classed_as_the_flag_that_replaces_it() {
    let of = |launch| fixes(&["check", "--vllm", "0.15.1", "-"], launch)[0].applicability;
    assert_eq!(of("vllm serve org/model --max-model-length 4096"), Applicability::Tradeoff);
    assert_eq!(of("vllm serve org/model --trust-remote-codes"), Applicability::Manual);
}

#[test]
fn a_removal_alone_is_put_in_words() {
    let page = run(&["check", "--vllm", "0.32.0", "-"], "vllm serve org/model --disable-log-requests");
    assert!(page.contains("Remove `--disable-log-requests`. [safe]") && !page.contains("- --disable"), "{page}");
}

#[test]
fn a_way_to_fit_on_more_gpus_is_manual() {
    let report = report(&["fit", "meta-llama/Llama-3.1-8B", "--gpu", "L4", "--offline"], "");
    let ways = report["fit"]["ways"].as_array().unwrap();
    assert!(ways.iter().any(|way| way["applicability"] == "tradeoff"), "{ways:?}");
    assert!(ways.iter().filter(|way| way["needs_more_gpus"] == true).all(|way| way["applicability"] == "manual"));
}

#[test]
fn a_saved_fix_without_the_field_is_manual() {
    let fix: Fix = serde_json::from_str(r#"{"summary": "", "tradeoff": "", "changes": []}"#).unwrap();
    assert_eq!(fix.applicability, Applicability::Manual);
}

#[test]
fn a_refused_request_and_a_fix_in_words_can_be_verified() {
    let banner = "INFO 03-02 10:00:00 [utils.py:299] vLLM API server version 0.15.1\n";
    let verify = |log: &str| fixes(&[], &format!("{banner}{log}\n"))[0].verify.clone().unwrap();
    let request = "INFO:     Application startup complete.\nValueError: Invalid or unsupported audio file.";
    assert!(verify(request).contains("200 OK"));
    assert!(verify("ValueError: No model architectures are specified").contains("init engine"));
}
