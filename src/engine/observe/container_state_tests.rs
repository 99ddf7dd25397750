//! The states of containers and pods, from their text to the outcome.

#![expect(clippy::format_push_string, reason = "test inputs are small")]

use serde_json::{Value, json};

use crate::logs::state::{StateFilter, StateItem};
use crate::{Catalogue, Incident, Outcome, Report};

const SERVED: &str = "INFO 01-02 03:04:05 [api_server.py:1] vLLM API server version 0.10.2\n\
                      INFO:     Application startup complete.\n";

/// `container_state` and `readiness`, as far as they were stated.
fn facts(text: &str) -> String {
    let (mut filter, mut facts) = (StateFilter::default(), Vec::new());
    let mut emit = |item: StateItem<'_>| {
        if let StateItem::Fact(_, value) = item {
            facts.push(value);
        }
    };
    text.lines().for_each(|line| filter.line(1, line, &mut emit));
    filter.finish(&mut emit);
    facts.join(" ")
}

fn report(state: &str) -> Report {
    let read = |parse_every_line: bool| {
        let mut incident = Incident::new(&Catalogue::builtin(), "test");
        if parse_every_line {
            incident.parse_every_line();
        }
        incident.read("log", SERVED.as_bytes()).unwrap();
        incident.read("state", state.as_bytes()).unwrap();
        incident.report()
    };
    let report = read(false);
    assert_eq!(report, read(true));
    report
}

fn inspected(more: &Value) -> [String; 2] {
    let mut state =
        json!({"Running": false, "Restarting": false, "OOMKilled": false, "ExitCode": 0, "StartedAt": "2025-01-02"});
    state.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    [format!("{:#}", json!([{"Id": "1f", "State": state}])), state.to_string()]
}

#[test]
fn a_docker_state_is_the_containers_own() {
    let health =
        |status: &str| json!({"Status": status, "Log": [{"ExitCode": 137, "Output": "Killed"}, {"ExitCode": 1}]});
    for (state, stated, outcome) in [
        (json!({"Running": true, "Health": health("healthy")}), "running yes", Outcome::Ok),
        (json!({"Running": true, "Health": health("unhealthy")}), "running no", Outcome::Failed),
        (json!({"Running": true}), "running", Outcome::Ok),
        (json!({"Health": health("unhealthy")}), "completed", Outcome::Ok),
        (json!({"ExitCode": 143}), "completed", Outcome::Ok),
        (json!({"ExitCode": 137, "StoppedByUser": true}), "completed", Outcome::Ok),
        (json!({"ExitCode": 137, "StoppedByUser": true, "OOMKilled": true}), "", Outcome::Failed),
        (json!({"ExitCode": 1, "StoppedByUser": true}), "", Outcome::Failed),
        (json!({"ExitCode": 137}), "", Outcome::Failed),
        (json!({"ExitCode": -1}), "", Outcome::Failed),
        (json!({"ExitCode": 3, "Running": true, "Restarting": true}), "", Outcome::Failed),
    ] {
        for text in inspected(&state) {
            assert_eq!((facts(&text).as_str(), report(&text).outcome), (stated, outcome), "{text}");
        }
    }
    assert_eq!(facts(&inspected(&json!({"StartedAt": "0001-01-01T00:00:00Z"}))[0]), "");
}

/// A container as `NAME STATE`, where a state is `running`, `waiting` or an exit code, and then
/// perhaps the exit code of its last run.
fn fields(container: &str) -> (&str, &str, Option<i64>, Option<i64>) {
    let words: Vec<&str> = container.split(' ').collect();
    let code = words[1].parse().ok();
    (
        words[0],
        if code.is_some() { "terminated" } else { words[1] },
        code,
        words.get(2).map(|last| last.parse().unwrap()),
    )
}

/// The pod as JSON, indented and not, as YAML, and as described.
fn pod(init: &[&str], regular: &[&str], is_deleted: bool) -> [String; 4] {
    let (mut status, mut yaml, mut described) = (json!({}), String::new(), String::new());
    for (key, heading, containers) in
        [("initContainerStatuses", "Init Containers", init), ("containerStatuses", "Containers", regular)]
    {
        if containers.is_empty() {
            continue;
        }
        status[key] = json!([]);
        yaml += &format!("  {key}:\n");
        described += &format!("{heading}:\n");
        for (name, state, code, last) in containers.iter().map(|container| fields(container)) {
            let ready = state == "running";
            let mut container = json!({"name": name, "ready": ready});
            yaml += &format!("  - name: {name}\n    ready: {ready}\n");
            described += &format!("  {name}:\n    Ready:          {}\n", if ready { "True" } else { "False" });
            let earlier = last.map(|last| ("lastState", "Last State", "terminated", Some(last)));
            for (key, heading, state, code) in [("state", "State", state, code)].into_iter().chain(earlier) {
                container[key] = json!({state: code.map_or(json!({}), |code| json!({"exitCode": code}))});
                yaml += &format!("    {key}:\n      {state}:\n");
                described += &format!("    {heading}:     {}{}\n", state[..1].to_uppercase(), &state[1..]);
                if let Some(code) = code {
                    yaml += &format!("        exitCode: {code}\n");
                    described += &format!("      Exit Code:    {code}\n");
                }
            }
            status[key].as_array_mut().unwrap().push(container);
        }
    }
    let time = if is_deleted { json!("2025-01-02T03:05:00Z") } else { Value::Null };
    let json = json!({"kind": "Pod", "metadata": {"deletionTimestamp": time}, "status": status});
    let phase = if is_deleted { "Terminating (lasts 3s)" } else { "Running" };
    [
        format!("{json:#}"),
        json.to_string(),
        format!("metadata:\n  deletionTimestamp: {time}\nstatus:\n{yaml}"),
        format!("Name:  llm-0\nStatus:           {phase}\n{described}Events:  <none>\n"),
    ]
}

#[test]
fn a_sidecars_exit_is_not_the_pods() {
    for (init, regular, stated, outcome) in [
        (&["mesh 137"][..], &["job 0"][..], "completed", Outcome::Ok),
        (&["mesh 143"], &["job 0 1"], "completed", Outcome::Ok),
        (&["fetch 0 1", "mesh running 137"], &["server running"], "running yes", Outcome::Ok),
        (&[], &["istio-proxy running 137", "server running"], "running yes", Outcome::Ok),
        (&[], &["tailer 137", "vllm 0"], "completed", Outcome::Ok),
        (&[], &["istio-proxy waiting 1", "server running"], "running no", Outcome::Degraded),
        (&["mesh waiting 1"], &["server running"], "running no", Outcome::Degraded),
        (&["fetch waiting 1"], &["server waiting"], "no", Outcome::Failed),
        (&["vllm waiting 1"], &["client running"], "running yes", Outcome::Degraded),
        (&[], &["client 1", "vllm running"], "no", Outcome::Failed),
        (&[], &["proxy 2"], "no", Outcome::Failed),
        (&[], &["server 143"], "no", Outcome::Failed),
    ] {
        for text in pod(init, regular, false) {
            assert_eq!((facts(&text).as_str(), report(&text).outcome), (stated, outcome), "{text}");
        }
    }
}

#[test]
fn a_failed_pod_is_blamed_on_its_main_container() {
    for text in pod(&["mesh 137"], &["server 1"], false) {
        let report = report(&text);
        assert_eq!(
            (report.summary.as_str(), report.diagnoses.len()),
            ("the container exited with status 1", 1),
            "{text}"
        );
    }
    for text in pod(&["mesh 143"], &["server 137"], false) {
        assert_eq!(report(&text).diagnoses[0].kind, "host-memory", "{text}");
    }
}

#[test]
fn deleting_a_pod_excuses_a_signal_and_no_crash() {
    for (container, outcome) in [("server 137", Outcome::Ok), ("server 1", Outcome::Failed)] {
        for text in pod(&[], &[container], true) {
            assert_eq!(report(&text).outcome, outcome, "{text}");
        }
    }
}

#[test]
fn a_sidecars_events_are_not_the_pods() {
    let [.., described] = pod(&[], &["istio-proxy running 1", "server running"], false);
    let event = |name: &str| {
        format!(
            "{described}  Warning  BackOff  9m  kubelet  Back-off restarting failed container {name} in pod llm-0\n"
        )
    };
    assert_eq!(report(&event("istio-proxy")).outcome, Outcome::Ok);
    assert_eq!(report(&event("server")).outcome, Outcome::Degraded);
}
