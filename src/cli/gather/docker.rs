//! Collects a Docker or Podman container's log, exit state and run command.

use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde_json::Value;

use super::{
    docker_run::{self, text},
    tool::{Streams, Timeout, Tool, ToolError, note_recovery},
};
use crate::Incident;

/// The signals that request a stop: SIGINT, SIGQUIT, SIGKILL and SIGTERM. Podman reports an empty one.
const STOP_SIGNALS: [&str; 5] = ["2", "3", "9", "15", ""];
const STOP_DELAY: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub struct DockerArgs {
    /// Name or ID of the container, running or stopped
    pub container: String,
    #[command(flatten)]
    pub timeout: Timeout,
}

impl DockerArgs {
    /// Fills the incident, and returns the container's `docker run` command.
    pub fn gather(&self, incident: &mut Incident) -> anyhow::Result<String> {
        let name = &self.container;
        let docker = Tool { program: "docker", flags: Vec::new(), timeout: self.timeout };
        let mut inspected = docker.text(&["container", "inspect", "--", name])?;
        let [container]: [Value; 1] =
            serde_json::from_str(&inspected).context("reading what `docker inspect` printed")?;

        match docker.feed(incident, name, &["logs", "--", text(&container["Id"])], Streams::Merged) {
            // The exit state alone may show the cause.
            Err(ToolError::Failed { message, .. }) => {
                incident.note_loss(name, &format!("`docker logs` failed: {message}"));
            }
            result => drop(result?),
        }
        let state = &container["State"];
        let status = state["ExitCode"].as_i64().unwrap_or(0);
        if status != 0 && state["Running"] != true && state["OOMKilled"] != true && was_stopped(&docker, &container) {
            // The exit code of a requested stop is not a failure. `StoppedByUser` is Podman's field for this.
            inspected = inspected.replacen(&format!("\"ExitCode\": {status},"), "\"StoppedByUser\": true,", 1);
            let note = format!("it was ended by `docker stop` or `docker kill`, hence its exit status of {status}.");
            incident.note_on(name, &note);
        }
        incident.read("docker inspect", inspected.as_bytes())?;
        let restarts = container["RestartCount"].as_u64().unwrap_or(0);
        if state["Status"] == "running" && restarts > 0 {
            note_recovery(incident, name, restarts, text(&state["StartedAt"]));
            let events = events(&docker, &container, text(&container["Created"]), text(&state["StartedAt"]));
            incident.read("docker events", last_exit(&events).unwrap_or_default().as_bytes())?;
        }
        // If the image has been removed, its variables stay in the command, which is harmless.
        let images: Value = docker.json(&["image", "inspect", "--", text(&container["Image"])]).unwrap_or_default();
        Ok(docker_run::command(&container, &images[0]))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DockerEvent {
    Start,
    /// `docker stop` or `docker kill`.
    Stop,
    OutOfMemory,
    Exit(i64),
}

impl DockerEvent {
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

/// May be empty, since the daemon keeps only recent events. Blocks until the time `until`.
fn events(docker: &Tool, container: &Value, since: &str, until: &str) -> Vec<DockerEvent> {
    let filter = format!("container={}", text(&container["Id"]));
    let args = ["events", "--format", "{{json .}}", "--filter", &filter, "--since", since, "--until", until];
    let lines = docker.text(&args).unwrap_or_default();
    lines.lines().filter_map(|line| DockerEvent::of(&serde_json::from_str(line).ok()?)).collect()
}

fn was_stopped(docker: &Tool, container: &Value) -> bool {
    let state = &container["State"];
    let finished = text(&state["FinishedAt"]);
    // Podman, detected by `OciVersion`, records a stop only after the container has exited.
    let later = state.get("OciVersion").and_then(|_| finished.parse::<Timestamp>().ok()?.checked_add(STOP_DELAY).ok());
    let until = later.map_or_else(|| finished.to_owned(), |later| later.to_string());
    events(docker, container, text(&state["StartedAt"]), &until).contains(&DockerEvent::Stop)
}

/// Rebuilds the `docker inspect` fields that a restart has cleared, if a signal ended the previous run.
/// The log itself explains any other exit.
fn last_exit(events: &[DockerEvent]) -> Option<String> {
    let code_of = |event: &DockerEvent| if let DockerEvent::Exit(code) = event { Some(*code) } else { None };
    let mut runs = events.rsplit(|event| *event == DockerEvent::Start);
    let (run, code) = runs.find_map(|run| Some((run, run.iter().find_map(code_of)?)))?;
    let ran_out = run.contains(&DockerEvent::OutOfMemory);
    let was_killed = ran_out || (code > 128 && !run.contains(&DockerEvent::Stop));
    was_killed.then(|| format!("\"OOMKilled\": {ran_out},\n\"ExitCode\": {code}\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_last_exit_counts_and_only_a_signal() {
        let exit = |actions: &str| {
            let event = |word: &str| {
                let (action, number) = word.split_once(':').unwrap_or((word, ""));
                json!({"Action": action, "Actor": {"Attributes": {"exitCode": number, "signal": number}}})
            };
            let events: Vec<_> = actions.split(' ').filter_map(|word| DockerEvent::of(&event(word))).collect();
            last_exit(&events).unwrap_or_default()
        };
        assert_eq!(exit("start die:1 start oom die:137 start"), "\"OOMKilled\": true,\n\"ExitCode\": 137\n");
        assert_eq!(exit("start oom die:137 start kill:1 die:139"), "\"OOMKilled\": false,\n\"ExitCode\": 139\n");
        for actions in ["start oom die:137 start die:1", "start kill die:137", "start kill:15 die:143", "start"] {
            assert_eq!(exit(actions), "", "{actions}");
        }
    }
}
