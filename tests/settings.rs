//! `vdiag explain SETTING` and `vdiag diff`, through the binary.

use std::fs;

use serde_json::{Value, json};

const READY: &str = "INFO:     Application startup complete.\n";
const TOO_LONG: &str = "ValueError: To serve at least one request with the models's max seq len (32768), (4.00 GiB KV \
    cache is needed, which is larger than the available KV cache memory (2.50 GiB). Based on the available memory, the \
    estimated maximum model length is 20480.\n";

/// The start of a server's log.
fn log(version: &str, arguments: &str, kv_gib: f64, end: &str) -> String {
    format!(
        "INFO 03-02 10:00:00 [api_server.py:1] vLLM API server version {version}\n\
         INFO 03-02 10:00:00 [utils.py:2] non-default args: {{'model': 'acme/chat-8b', {arguments}}}\n\
         INFO 03-02 10:00:20 [gpu_model_runner.py:3] Model loading took 14.99 GiB memory and 9.1 seconds\n\
         INFO 03-02 10:00:40 [gpu_worker.py:4] Available KV cache memory: {kv_gib:.2} GiB\n{end}"
    )
}

/// The exit status, and standard output followed by standard error.
fn vdiag(files: &[(&str, &str)], arguments: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("vdiag");
    let output = command.current_dir(folder.path()).env_remove("COLUMNS").args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn diff(good: &str, bad: &str, options: &[&str]) -> (i32, String) {
    vdiag(&[("good.log", good), ("bad.log", bad)], &[&["diff", "good.log", "bad.log"], options].concat())
}

fn differences(good: &str, bad: &str, options: &[&str]) -> Vec<Value> {
    let (_, text) = diff(good, bad, &[options, &["--format", "json"]].concat());
    serde_json::from_str::<Value>(&text).unwrap()["differences"].as_array().unwrap().clone()
}

fn named<'a>(differences: &'a [Value], name: &str) -> &'a Value {
    differences.iter().find(|difference| difference["name"] == name).expect(name)
}

fn explain(arguments: &[&str]) -> Value {
    serde_json::from_str(&vdiag(&[], &[&["explain", "--format", "json"], arguments].concat()).1).unwrap()
}

#[test]
fn diff_puts_first_what_bears_on_the_failure() {
    let good = log("0.15.1", "'max_model_len': 8192, 'host': '0.0.0.0', 'seed': 7", 5.2, READY);
    let bad = log("0.15.1", "'max_model_len': 32768, 'port': 9000, 'seed': 7", 2.5, TOO_LONG);
    let found = differences(&good, &bad, &[]);
    let ranked: Vec<_> = found.iter().map(|found| [&found["name"], &found["relevance"]]).collect();
    assert_eq!(
        json!(ranked),
        json!([["--max-model-len", "direct"], ["KV cache", "related"], ["--host", "other"], ["--port", "other"]])
    );
    assert_eq!(found[3]["bad"], json!({"origin": "stated", "value": "9000"}));
    assert_eq!(found[3]["good"], json!({"origin": "default", "value": "8000"}));
    let (status, text) = diff(&good, &bad, &[]);
    assert_eq!(status, 1);
    assert!(text.lines().any(|line| line.split_whitespace().eq(["--max-model-len", "8192", "32768"])), "{text}");
}

#[test]
fn diff_shows_what_an_upgrade_changed() {
    let launch = "VLLM_ATTENTION_BACKEND=FLASHINFER vllm serve acme/chat-8b";
    let (good, bad) = (log("0.11.0", "", 5.2, READY), log("0.20.0", "", 2.5, TOO_LONG));
    let found = differences(&good, &bad, &["--launch", launch, "--good-launch", launch]);
    assert_eq!(named(&found, "vLLM")["relevance"], "related");
    assert_eq!(named(&found, "--gpu-memory-utilization")["bad"], json!({"origin": "default", "value": "0.92"}));
    assert_eq!(named(&found, "VLLM_ATTENTION_BACKEND")["note"], "vLLM 0.11.0 reads it, and 0.20.0 does not.");
}

#[test]
fn diff_does_not_take_silence_for_a_difference() {
    let good = log("0.15.1", "'enforce_eager': True", 5.2, READY);
    let found = differences(&good, TOO_LONG, &[]);
    assert_eq!(named(&found, "--enforce-eager")["relevance"], "unconfirmed");
    assert_eq!(differences(&good, &good, &[]), Vec::<Value>::new());
    assert!(diff(TOO_LONG, &good, &[]).1.contains("give the run that worked first"));
}

#[test]
fn diff_treats_log_text_as_data() {
    let good = log("0.15.1", "'api_key': ['first-key-0123456789']", 5.2, READY);
    let bad = log("0.15.1", "'api_key': ['other-key-0123456789'], 'host': 'a`|<b>'", 2.5, TOO_LONG);
    for format in ["human", "json", "markdown"] {
        let (_, text) = diff(&good, &bad, &["--format", format]);
        assert!(text.contains("--api-key") && !text.contains("0123456789"), "{text}");
    }
    assert!(diff(&good, &bad, &["--format", "markdown"]).1.contains("| `--host` | none | `a'¦<b>` |"));
}

#[test]
fn diff_names_the_log_that_it_cannot_use() {
    assert_eq!(diff("", TOO_LONG, &[]), (2, "vdiag: good.log: the log is empty\n".to_owned()));
    let (status, text) = diff(TOO_LONG, "a shopping list\n", &[]);
    assert!(status == 2 && text.starts_with("vdiag: bad.log: nothing here"), "{text}");
}

#[test]
fn explain_takes_any_spelling_of_a_setting() {
    for name in ["max-model-len", "--max-model-len", "max_model_len", "NIM_MAX_MODEL_LEN"] {
        assert_eq!(explain(&[name])["name"], "--max-model-len", "{name}");
    }
    assert_eq!(explain(&["tp"])["name"], "--tensor-parallel-size");
    assert_eq!(explain(&["VLLM_ATTENTION_BACKEND"])["replacement"], "--attention-backend VALUE");
    let (status, text) = vdiag(&[], &["explain", "max-num-sqs"]);
    assert!(status == 2 && text.contains("did you mean `--max-num-seqs`?"), "{text}");
}

#[test]
fn explain_spells_it_for_the_launcher() {
    let python = "llm = LLM(model='acme/chat-8b', max_num_seqs=128)";
    let explained = explain(&["max-num-seqs=32", "--launch", python]);
    assert_eq!(explained["current"], "128");
    assert_eq!(explained["spellings"][0]["example"], "max_num_seqs=32");
    assert_eq!(explained["launch"]["text"], python.replace("128", "32"));
    assert!(explain(&["port", "--launch", python])["problem"].as_str().unwrap().starts_with("only the server"));
    let old = explain(&["max-model-len=auto", "--launch", "docker run vllm/vllm-openai:v0.10.2 --model acme/chat-8b"]);
    assert_eq!((&old["problem"], &old["launch"]), (&json!("vLLM 0.10.2 does not take this value."), &Value::Null));
}
