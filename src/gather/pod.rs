//! The logs, state and manifest of one pod, or of all that a selector picks.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    note_recovery,
    tool::{Streams, Tool, ToolError},
};
use crate::{Incident, state::names_a_workload};

/// Of more, those that failed first are read.
pub const MOST_PODS: usize = 64;
/// The kubelet sends this in place of a log that it has removed.
const LOG_IS_GONE: &str = "unable to retrieve container logs for ";

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Name(&'a str),
    Selector(&'a str),
}

pub struct Query<'a> {
    pub target: Target<'a>,
    pub namespace: Option<&'a str>,
    pub container: Option<&'a str>,
    pub context: Option<&'a str>,
    pub limit: Duration,
}

#[derive(Deserialize)]
struct PodList {
    items: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    metadata: Named,
    spec: Spec,
    status: PodStatus,
    /// As it was listed, for when it has gone by the time that it is described.
    #[serde(skip)]
    listed: Value,
}

#[derive(Default, Deserialize)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    init_containers: Vec<Named>,
    containers: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    image: String,
    ready: bool,
    restart_count: u64,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<IgnoredAny>,
    running: Option<Run>,
    terminated: Option<Run>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Run {
    exit_code: i64,
    started_at: Option<String>,
    finished_at: Option<String>,
}

impl Pod {
    fn container_names(&self) -> impl Iterator<Item = &str> {
        self.spec.init_containers.iter().chain(&self.spec.containers).map(|container| container.name.as_str())
    }

    /// Once the pod has started, an init container has done its job or is a sidecar. Either has
    /// nothing to tell, unless it is asked for or serves a model to the others.
    fn containers_to_read(&self, wanted: Option<&str>) -> impl Iterator<Item = &Container> {
        let has_run = |main: &Container| main.state.waiting.is_none() || main.last_state.terminated.is_some();
        let has_started = self.status.container_statuses.iter().any(has_run);
        let matters = move |init: &&Container| {
            let has_succeeded = init.state.terminated.as_ref().is_some_and(|run| run.exit_code == 0);
            wanted.is_some() || !has_succeeded && (!has_started || names_a_workload(&init.name, &init.image))
        };
        let init = self.status.init_container_statuses.iter().filter(matters);
        init.chain(&self.status.container_statuses)
            .filter(move |container| wanted.is_none_or(|name| name == container.name))
    }

    /// The API writes times in UTC to the second, so they sort as text.
    fn first_failure(&self) -> Option<&str> {
        let runs = self.containers_to_read(None).flat_map(|container| [&container.state, &container.last_state]);
        let failures = runs.filter_map(|state| state.terminated.as_ref()).filter(|run| run.exit_code != 0);
        failures.filter_map(|run| run.finished_at.as_deref()).min()
    }
}

impl Query<'_> {
    /// Fills the incident, and returns the manifest of the pod that failed first.
    pub fn gather(&self, incident: &mut Incident) -> anyhow::Result<String> {
        let flags = [("namespace", self.namespace), ("context", self.context)];
        let flags = flags.iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", (*value)?))).collect();
        let kubectl = Tool { program: "kubectl", flags, limit: self.limit };
        let mut pods = self.pods(&kubectl)?;
        pods.sort_by_cached_key(|pod| {
            let is_ready = !pod.status.container_statuses.is_empty()
                && pod.status.container_statuses.iter().all(|container| container.ready);
            (pod.first_failure().is_none(), pod.first_failure().map(str::to_owned), is_ready)
        });
        if pods.len() > MOST_PODS {
            incident.note_on(
                "kubectl get pods",
                &format!("of {} pods, only {MOST_PODS} were read, failed ones first.", pods.len()),
            );
            pods.truncate(MOST_PODS);
        }
        for pod in &pods {
            let name = &pod.metadata.name;
            for container in pod.containers_to_read(self.container) {
                read_logs(&kubectl, incident, name, container)?;
            }
            let source = format!("kubectl describe pod {name}");
            match kubectl.feed(incident, &source, &["describe", "pod", "--", name], Streams::Stdout) {
                Err(error) if is_gone(&error) => {
                    incident.note_on(name, "it was deleted while it was being read, so its events are missing.");
                    let deleted = json!({"deletionTimestamp": pod.listed["metadata"]["deletionTimestamp"]});
                    let state = json!({"metadata": deleted, "status": pod.listed["status"]});
                    incident.read(&format!("kubectl get pod {name}"), format!("{state:#}").as_bytes())?;
                }
                result => drop(result?),
            }
        }
        for pod in &pods {
            match kubectl.text(&["get", "pod", "--output=yaml", "--", &pod.metadata.name]) {
                Err(error) if is_gone(&error) => {}
                yaml => return Ok(manifest(&yaml?)),
            }
        }
        let Pod { metadata, listed, .. } = &pods[0];
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": metadata.name}, "spec": listed["spec"]});
        Ok(format!("{pod:#}\n"))
    }

    /// At least one.
    fn pods(&self, kubectl: &Tool) -> anyhow::Result<Vec<Pod>> {
        let listed: Vec<Value> = match self.target {
            Target::Name(name) => {
                let name = name.strip_prefix("pod/").unwrap_or(name);
                ensure!(!name.contains('/'), "`{name}` is not a pod; give a pod's name, or its labels with -l");
                vec![kubectl.json(&["get", "pod", "--output=json", "--", name])?]
            }
            Target::Selector(selector) => {
                let list: PodList =
                    kubectl.json(&["get", "pods", "--output=json", &format!("--selector={selector}")])?;
                let place = self.namespace.map_or("the context's namespace".into(), |name| format!("namespace {name}"));
                ensure!(!list.items.is_empty(), "no pod in {place} matches `{selector}`");
                list.items
            }
        };
        let read = |listed: Value| Pod::deserialize(&listed).map(|pod| Pod { listed, ..pod });
        let pods: Result<Vec<Pod>, _> = listed.into_iter().map(read).collect();
        let pods = pods.context("reading what `kubectl get` printed")?;
        if let Some(wanted) = self.container
            && !pods.iter().flat_map(Pod::container_names).any(|name| name == wanted)
        {
            let names: Vec<_> = pods[0].container_names().collect();
            bail!("pod {} has no container `{wanted}`; it has {}", pods[0].metadata.name, names.join(", "));
        }
        Ok(pods)
    }
}

fn is_gone(error: &ToolError) -> bool {
    matches!(error, ToolError::Failed { complaint, .. } if complaint.contains("(NotFound)"))
}

fn read_logs(kubectl: &Tool, incident: &mut Incident, pod: &str, container: &Container) -> Result<(), ToolError> {
    let source = format!("{pod}/{}", container.name);
    let flag = format!("--container={}", container.name);
    let mut read = |source: &str, args: &[&str]| match kubectl.feed(incident, source, args, Streams::Stdout) {
        // A log may have been collected as garbage, or its node be gone; the state still tells.
        Err(ToolError::Failed { complaint, .. }) if !complaint.contains("(Forbidden)") => {
            // Only the current log of a pod that still exists is needed for an `ok`.
            let is_needed = !args.contains(&"--previous") && !complaint.contains("(NotFound)");
            let note = if is_needed { Incident::note_loss } else { Incident::note_on };
            note(incident, source, &format!("not read: {complaint}"));
            Ok(())
        }
        Ok(opening) if opening.starts_with(LOG_IS_GONE) => {
            incident.note_on(source, "not read: the node no longer has this log.");
            Ok(())
        }
        result => result.map(drop),
    };
    if container.last_state.terminated.is_some() {
        read(&format!("{source} --previous"), &["logs", "--previous", &flag, "--", pod])?;
    }
    // While it waits to be restarted, its current log is the previous one again.
    if container.state.waiting.is_none() {
        read(&source, &["logs", &flag, "--", pod])?;
    }
    if let Some(Run { started_at: Some(since), .. }) = &container.state.running
        && container.restart_count > 0
    {
        note_recovery(incident, &source, container.restart_count, since);
    }
    Ok(())
}

/// kubectl's YAML without what the cluster added, which a manifest must not state.
fn manifest(yaml: &str) -> String {
    let (mut section, mut field) = ("", "");
    let mut kept = String::new();
    for line in yaml.split_inclusive('\n') {
        let key = line.trim_start().split(':').next().unwrap_or_default();
        match line.len() - line.trim_start().len() {
            _ if line.trim().is_empty() => {}
            0 => (section, field) = (key, ""),
            2 if !key.starts_with('-') => field = key,
            _ => {}
        }
        let is_kept = match section {
            "metadata" => ["", "name", "namespace", "labels"].contains(&field),
            "spec" => field != "nodeName",
            _ => section != "status",
        };
        kept.extend(is_kept.then_some(line));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_keeps_only_what_its_author_could_have_written() {
        let yaml = "kind: Pod\nmetadata:\n  labels:\n    app: a\n  name: p\n  ownerReferences:\n  - name: r\n  uid: u\n\
                    spec:\n  containers:\n  - args:\n    - a\n  nodeName: n\nstatus:\n  phase: Running\n";
        let kept = "kind: Pod\nmetadata:\n  labels:\n    app: a\n  name: p\nspec:\n  containers:\n  - args:\n    - a\n";
        assert_eq!(manifest(yaml), kept);
    }
}
