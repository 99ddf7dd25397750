//! `vdiag pod` with the real `kubectl`, against a stand-in for the API server on loopback.
//! Ignored by default: `cargo test --test pod -- --ignored`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Output,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

const BANNER: &str = "INFO 01-02 03:04:05 [api_server.py:1] vLLM API server version 0.10.2\n";
const TOO_LONG: &str = "ValueError: The model's max seq len (4096) is larger than the maximum number of tokens that can be stored in KV cache (3664).\n";
const WRAPPER: &str = "RuntimeError: Engine core initialization failed. See root cause above.\n";

fn ended(reason: &str, code: u8) -> Value {
    json!({"terminated": {"reason": reason, "exitCode": code, "startedAt": "2025-01-02T03:04:00Z", "finishedAt": "2025-01-02T03:05:00Z"}})
}

fn pod(name: &str) -> Option<Value> {
    let (state, last_state) = match name {
        "looping" | "collected" => (json!({"waiting": {"reason": "CrashLoopBackOff"}}), ended("Error", 1)),
        "killed" => (json!({"running": {"startedAt": "2025-01-02T03:06:00Z"}}), ended("OOMKilled", 137)),
        "healthy" | "cut-off" => (json!({"running": {"startedAt": "2025-01-02T03:06:00Z"}}), json!({})),
        "finished" => (ended("Completed", 0), json!({})),
        "head" | "worker" | "private" | "gone" => (ended("Error", 1), json!({})),
        _ => return None,
    };
    let restarts = u8::from(last_state != json!({}));
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "serving", "uid": "1f"},
        "spec": {"containers": [{
            "name": "server",
            "image": "vllm/vllm-openai:v0.10.2",
            "args": ["--model", "example/model", "--max-model-len", "4096"],
            "env": [{"name": "HF_TOKEN", "value": "not-to-be-shown"}],
            "resources": {"limits": {"memory": "16Gi"}},
        }]},
        "status": {
            "phase": "Running",
            "containerStatuses": [{"name": "server", "restartCount": restarts, "state": state, "lastState": last_state}],
        },
    });
    if name == "finished" {
        pod["spec"]["initContainers"] = json!([{"name": "mesh", "image": "example/mesh", "restartPolicy": "Always"}]);
        pod["status"]["initContainerStatuses"] = json!([{"name": "mesh", "state": ended("Error", 137)}]);
        pod["status"]["phase"] = "Succeeded".into();
    }
    Some(pod)
}

fn refusal(code: u16, reason: &str, message: &str) -> (u16, String) {
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message});
    (code, status.to_string())
}

fn answer(target: &str) -> (u16, String) {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let list = |kind: &str, items: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": {}, "items": items});
    let body = match path.strip_prefix("/api/v1/namespaces/serving").unwrap_or(path).split('/').collect::<Vec<_>>()[1..]
    {
        ["api"] => json!({"kind": "APIVersions", "versions": ["v1"]}),
        ["apis"] => json!({"kind": "APIGroupList", "groups": []}),
        ["api", "v1"] => {
            let pods = json!({"name": "pods", "singularName": "pod", "kind": "Pod", "namespaced": true, "verbs": ["get", "list"]});
            json!({"kind": "APIResourceList", "groupVersion": "v1", "resources": [pods]})
        }
        ["events"] => list("EventList", json!([])),
        ["pods"] if query.contains("job%3Dbig") => list("PodList", json!([pod("head"), pod("worker")])),
        ["pods"] if query.contains("job%3Dshrinking") => list("PodList", json!([pod("gone"), pod("worker")])),
        ["pods"] if query.contains("job%3Dover") => list("PodList", json!([pod("gone")])),
        ["pods", "cut-off", "log"] => return refusal(500, "InternalError", "dial tcp 10.0.0.1:10250: i/o timeout"),
        ["pods", "gone", ..] => return refusal(404, "NotFound", "pods \"gone\" not found"),
        ["pods", "collected", "log"] => {
            return (200, "unable to retrieve container logs for containerd://1f".to_owned());
        }
        ["pods", _, "log"] if query.contains("container=mesh") => return (200, "RuntimeError: drained\n".to_owned()),
        ["pods"] => list("PodList", json!([])),
        ["pods", name] if pod(name).is_some() => json!(pod(name)),
        ["pods", "private", "log"] => return refusal(403, "Forbidden", "cannot get resource \"pods/log\""),
        ["pods", name, "log"] => {
            let end = match (name, query.contains("previous=true")) {
                ("looping", true) | ("worker", false) => TOO_LONG,
                ("head", false) => WRAPPER,
                ("healthy" | "finished", false) => "INFO:     Application startup complete.\n",
                _ => "",
            };
            return (200, [BANNER, end].concat());
        }
        _ => return refusal(404, "NotFound", &format!("{path} not found")),
    };
    (200, body.to_string())
}

fn serve(mut stream: TcpStream, requests: &Mutex<Vec<String>>) {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(request) = head.first() else { return };
    requests.lock().unwrap().push(request.clone());
    let (code, body) = answer(request.split(' ').nth(1).unwrap());
    let length = body.len();
    _ = write!(
        stream,
        "HTTP/1.1 {code} -\r\nContent-Type: application/json\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    );
}

/// The kubeconfig has no usable current context and no namespace, so both flags must reach kubectl.
fn vdiag_pod(args: &[&str]) -> Output {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&requests);
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| serve(stream, &log)));

    let home = tempfile::tempdir().unwrap();
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "stand-in", "cluster": {"server": server}}],
        "contexts": [{"name": "test", "context": {"cluster": "stand-in"}}],
        "current-context": "absent",
    });
    fs::write(home.path().join("config"), config.to_string()).unwrap();
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_vdiag"));
    command.env("HOME", home.path()).env("KUBECONFIG", home.path().join("config"));
    let output =
        command.args(["pod", "--context", "test", "-n", "serving", "--format", "json"]).args(args).output().unwrap();
    assert!(requests.lock().unwrap().iter().all(|request| request.starts_with("GET ")));
    output
}

fn report(args: &[&str], status: i32) -> Value {
    let output = vdiag_pod(args);
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs kubectl"]
fn a_crash_loop_is_read_from_the_previous_log_and_fixed_in_the_manifest() {
    let report = report(&["looping", "-c", "server"], 1);
    let root = &report["diagnoses"][0];
    assert_eq!(root["kind"], "kv-cache");
    assert_eq!(root["evidence"][0]["source"], "looping/server --previous");
    let manifest = root["fixes"][0]["launch"]["text"].as_str().unwrap();
    assert!(manifest.contains("\"3584\"") && !manifest.contains("status:"), "{manifest}");
    assert!(!report.to_string().contains("not-to-be-shown"));
}

#[test]
#[ignore = "needs kubectl"]
fn a_silent_kill_is_read_from_the_state() {
    let report = report(&["pod/killed"], 1);
    assert_eq!(report["diagnoses"][0]["rule"], "platform/container-oom-killed");
    let change = &report["diagnoses"][0]["fixes"][0]["changes"][0];
    assert_eq!((&change["spelled"], &change["to"]), (&json!("resources.limits.memory"), &json!("32Gi")));
}

#[test]
#[ignore = "needs kubectl"]
fn a_selector_finds_the_cause_in_another_pod() {
    let report = report(&["-l", "job=big"], 1);
    assert_eq!(report["diagnoses"][0]["evidence"][0]["source"], "worker/server");
}

#[test]
#[ignore = "needs kubectl"]
fn a_healthy_pod_is_ok() {
    assert_eq!(report(&["healthy"], 0)["outcome"], "ok");
}

#[test]
#[ignore = "needs kubectl"]
fn a_running_pod_whose_log_cannot_be_had_is_not_ok() {
    assert_eq!(report(&["cut-off"], 2)["outcome"], "unknown");
}

#[test]
#[ignore = "needs kubectl"]
fn a_sidecar_that_was_killed_at_the_end_does_not_fail_its_pod() {
    assert_eq!(report(&["finished"], 0)["outcome"], "ok");
}

#[test]
#[ignore = "needs kubectl"]
fn a_pod_that_vanishes_hides_neither_the_others_nor_its_own_exit() {
    let others = report(&["-l", "job=shrinking"], 1);
    assert_eq!(others["diagnoses"][0]["evidence"][0]["source"], "worker/server");
    assert!(others["notes"].to_string().contains("gone: it was deleted"), "{others:#}");
    assert_eq!(report(&["-l", "job=over"], 1)["summary"], "the container exited with status 1");
}

#[test]
#[ignore = "needs kubectl"]
fn a_log_that_the_node_has_removed_is_not_asked_for_again() {
    let report = report(&["collected"], 1);
    assert!(report["notes"].to_string().contains("no longer has this log"), "{report:#}");
    assert_eq!(report["diagnoses"][0]["fixes"][0]["command"], "kubectl logs -f POD | vdiag --follow");
}

#[test]
#[ignore = "needs kubectl"]
fn what_cannot_be_read_gets_one_line() {
    for (args, expected) in [
        (&["absent"][..], "(NotFound)"),
        (&["private"], "(Forbidden)"),
        (&["-l", "job=none"], "no pod in namespace serving matches `job=none`"),
        (&["healthy", "-c", "proxy"], "has no container `proxy`; it has server"),
        (&["deployment/llm"], "is not a pod"),
    ] {
        let output = vdiag_pod(args);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{stderr}");
        assert!(stderr.contains(expected) && stderr.lines().count() == 1, "{stderr}");
    }
}
