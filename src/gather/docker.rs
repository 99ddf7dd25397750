//! One container's log, state and launch.

use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde_json::Value;

use super::{
    docker_run::{self, text},
    note_recovery,
    tool::{Streams, Tool, ToolError},
};
use crate::Incident;

/// SIGINT, SIGQUIT, SIGKILL and SIGTERM; Podman names none. Others, such as SIGHUP, ask for no stop.
const STOP_SIGNALS: [&str; 5] = ["2", "3", "9", "15", ""];
const STOP_DELAY: Duration = Duration::from_secs(2);

/// Fills the incident, and returns the launch.
pub fn container(incident: &mut Incident, name: &str, limit: Duration) -> anyhow::Result<String> {
    let docker = Tool { program: "docker", flags: Vec::new(), limit };
    let mut inspected = docker.text(&["container", "inspect", "--", name])?;
    let [container]: [Value; 1] = serde_json::from_str(&inspected).context("reading what `docker inspect` printed")?;

    read_log(&docker, incident, name, text(&container["Id"]))?;
    let state = &container["State"];
    let status = state["ExitCode"].as_i64().unwrap_or(0);
    if status != 0 && state["Running"] != true && state["OOMKilled"] != true && was_stopped(&docker, &container) {
        // The status of a stop that was asked for is no sign of failure. Podman has this field for it.
        inspected = inspected.replacen(&format!("\"ExitCode\": {status},"), "\"StoppedByUser\": true,", 1);
        let note = format!("it was ended by `docker stop` or `docker kill`, hence its exit status of {status}.");
        incident.note_on(name, &note);
    }
    incident.read("docker inspect", inspected.as_bytes())?;
    let restarts = container["RestartCount"].as_u64().unwrap_or(0);
    if state["Status"] == "running" && restarts > 0 {
        note_recovery(incident, name, restarts, text(&state["StartedAt"]));
        let events = events(&docker, &container, text(&container["Created"]), text(&state["StartedAt"]));
        incident.read("docker events", last_exit(&events).as_bytes())?;
    }
    // An image that has been removed leaves its variables in the command, which does no harm.
    let images: Value = docker.json(&["image", "inspect", "--", text(&container["Image"])]).unwrap_or_default();
    Ok(docker_run::command(&container, &images[0]))
}

/// The state alone can tell the cause, so a log that Docker cannot give only rules out `ok`.
fn read_log(docker: &Tool, incident: &mut Incident, name: &str, id: &str) -> Result<(), ToolError> {
    match docker.feed(incident, name, &["logs", "--", id], Streams::Merged) {
        Err(ToolError::Failed { complaint, .. }) => {
            incident.note_loss(name, &format!("`docker logs` failed: {complaint}"));
            Ok(())
        }
        result => result.map(drop),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Start,
    /// Someone asked it to end.
    Stop,
    OutOfMemory,
    Exit(i64),
}

impl Event {
    /// Docker has `Action` and `Actor`; Podman has `Status` and `ContainerExitCode`.
    fn of(event: &Value) -> Option<Self> {
        let attributes = &event["Actor"]["Attributes"];
        Some(match event["Action"].as_str().or(event["Status"].as_str())? {
            "start" => Self::Start,
            "stop" => Self::Stop,
            "kill" if STOP_SIGNALS.contains(&text(&attributes["signal"])) => Self::Stop,
            "oom" => Self::OutOfMemory,
            "die" | "died" => {
                let code = text(&attributes["exitCode"]).parse().ok();
                Self::Exit(code.or(event["ContainerExitCode"].as_i64()).unwrap_or(0))
            }
            _ => return None,
        })
    }
}

/// The daemon keeps only its latest events, so there may be none. This waits until `until` has passed.
fn events(docker: &Tool, container: &Value, since: &str, until: &str) -> Vec<Event> {
    let filter = format!("container={}", text(&container["Id"]));
    let args = ["events", "--format", "{{json .}}", "--filter", &filter, "--since", since, "--until", until];
    let lines = docker.text(&args).unwrap_or_default();
    lines.lines().filter_map(|line| Event::of(&serde_json::from_str(line).ok()?)).collect()
}

fn was_stopped(docker: &Tool, container: &Value) -> bool {
    let state = &container["State"];
    let finished = text(&state["FinishedAt"]);
    // Podman, whose state names the OCI version, records a stop only once the container has exited.
    let later = state.get("OciVersion").and_then(|_| finished.parse::<Timestamp>().ok()?.checked_add(STOP_DELAY).ok());
    let until = later.map_or_else(|| finished.to_owned(), |later| later.to_string());
    events(docker, container, text(&state["StartedAt"]), &until).contains(&Event::Stop)
}

/// A restart wipes the exit state, which is then left only in the events. It is written as
/// `docker inspect` would have, if a signal ended the run: the log tells of any other exit.
fn last_exit(events: &[Event]) -> String {
    let code_of = |event: &Event| if let Event::Exit(code) = event { Some(*code) } else { None };
    let mut runs = events.rsplit(|event| *event == Event::Start);
    let Some((run, code)) = runs.find_map(|run| Some((run, run.iter().find_map(code_of)?))) else {
        return String::new();
    };
    let ran_out = run.contains(&Event::OutOfMemory);
    if !ran_out && (code <= 128 || run.contains(&Event::Stop)) {
        return String::new();
    }
    format!("\"OOMKilled\": {ran_out},\n\"ExitCode\": {code}\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_last_exit_counts_and_only_a_signal() {
        let exit = |actions: &str| {
            let event = |word: &str| match word.parse::<u8>() {
                Ok(_) => json!({"Action": "die", "Actor": {"Attributes": {"exitCode": word}}}),
                Err(_) => json!({"Action": word}),
            };
            last_exit(&actions.split(' ').filter_map(|word| Event::of(&event(word))).collect::<Vec<_>>())
        };
        assert_eq!(exit("start 1 start oom 137 start"), "\"OOMKilled\": true,\n\"ExitCode\": 137\n");
        assert_eq!(exit("start oom 137 start 139"), "\"OOMKilled\": false,\n\"ExitCode\": 139\n");
        assert_eq!(exit("start oom 137 start 1"), "");
        assert_eq!(exit("start kill 137"), "");
        assert_eq!(exit("start"), "");
    }

    #[test]
    fn a_signal_that_asks_for_no_stop_is_none() {
        let kill = |signal: &str| Event::of(&json!({"Action": "kill", "Actor": {"Attributes": {"signal": signal}}}));
        assert!(kill("15") == Some(Event::Stop) && kill("1").is_none());
    }
}
