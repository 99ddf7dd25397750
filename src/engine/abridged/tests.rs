use crate::{Catalogue, Incident, Report};

fn report(text: &str) -> Report {
    let mut incident = Incident::new(&Catalogue::builtin(), "log");
    incident.read("log", text.as_bytes()).unwrap();
    incident.report()
}

fn rule(text: &str) -> Option<String> {
    report(text).root().filter(|root| !root.unrecognised).map(|root| root.rule.clone())
}

#[test]
fn a_shortened_or_quoted_message_gets_the_rule_of_the_whole_one() {
    let whole = "RuntimeError: Expected to have finished reduction in the prior iteration before starting a new one.";
    let expected = rule(whole);
    assert!(expected.is_some());
    for text in [
        "RuntimeError: Expected to have finished reduction in the pr",
        "Expected to have finished ... prior iteration before starting a new one.",
        "[Bug]: `expected to have finished reduction in the prior…` on two GPUs",
        r#"{"error":{"message":"Expected to have finished\nreduction in the prior iteration","code":500}}"#,
    ] {
        assert_eq!(rule(text), expected, "{text}");
        assert_eq!(report(text).root().unwrap().evidence[0].text, text);
    }
}

#[test]
fn an_error_body_at_the_end_of_a_long_traceback_is_unescaped() {
    let frames = "  File \"/app/client.py\", line 3, in ask\n    reply = send()\n".repeat(20);
    let body = r#"{"error": {"message": "Invalid value \u0027Spawn\u0027 for VLLM_WORKER_MULTIPROC_METHOD. Valid options: [\u0027spawn\u0027]"}}"#;
    let text = format!("Traceback (most recent call last):\n{frames}GatewayError: {body}\n");
    assert_eq!(rule(&text).as_deref(), Some("vllm/invalid-variable-value"));
}

#[test]
fn a_bare_failure_gets_the_kind_of_its_subject() {
    assert_eq!(report("Could not pair the RDMA endpoint").root().unwrap().kind, "communication");
    assert!(report("Paired the RDMA endpoint").root().is_none());
}

#[test]
fn a_number_that_was_cut_is_not_used() {
    let report = report("ValueError: Requested sample logprobs of 5..., which is greater than max allowed: 20");
    let root = report.root().unwrap();
    assert_eq!((&*root.rule, root.fixes[0].changes[0].to.as_deref()), ("vllm/too-many-logprobs", Some("100")));
}

#[test]
fn a_bare_objection_to_a_setting_is_an_error() {
    let report = report("The gadget is not supported with pipeline parallelism");
    assert_eq!(report.root().unwrap().fixes[0].changes[0].setting, "--pipeline-parallel-size");
}

#[test]
fn a_few_common_words_are_no_message() {
    for text in [
        "Expected to have",
        "NCCL test finished with no errors",
        "LoRA requires more memory",
        "- Compatible with system and runnable:",
        "Is LoRA not supported with pipeline parallelism?",
        "Set --max-num-seqs 8 for more speed",
        "INFO 03-02 10:00:00 [gadget.py:1] Expected to have finished reduction in the pr",
    ] {
        assert!(report(text).root().is_none(), "{text}");
    }
}

#[test]
fn an_exception_type_does_not_identify_a_message() {
    for text in ["RuntimeError", "RuntimeError: failed"] {
        assert_eq!(report(text).root().unwrap().rule, "general/unknown-exception", "{text}");
    }
}
