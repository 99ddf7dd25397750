//! Collects the logs, status and manifest of a Kubernetes pod, or of all pods that match a selector.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::tool::{Streams, Timeout, Tool, ToolError, note_recovery};
use crate::{Incident, logs::state::names_a_workload};

/// If more match, those that failed first are read.
const MAX_PODS: usize = 64;
/// The kubelet sends this in place of a log that it has removed.
const LOG_IS_GONE: &str = "unable to retrieve container logs for ";

#[derive(Debug, clap::Args)]
pub struct PodArgs {
    /// Name of the pod
    #[arg(required_unless_present = "selector", conflicts_with = "selector")]
    pub name: Option<String>,
    /// Diagnose all pods that match this label selector as one incident, such as a multi-node job
    #[arg(long, short = 'l')]
    pub selector: Option<String>,
    /// Kubernetes namespace [default: that of the context]
    #[arg(long, short)]
    pub namespace: Option<String>,
    /// Read only this container's logs
    #[arg(long, short)]
    pub container: Option<String>,
    /// kubeconfig context [default: the current one]
    #[arg(long)]
    pub context: Option<String>,
    #[command(flatten)]
    pub timeout: Timeout,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    metadata: PodMetadata,
    status: PodStatus,
    /// The JSON from `kubectl get`, used if the pod is deleted before it is described.
    #[serde(skip)]
    listed: Value,
}

#[derive(Default, Deserialize)]
struct PodMetadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    image: String,
    ready: bool,
    restart_count: u64,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    waiting: Option<IgnoredAny>,
    running: Option<ContainerRun>,
    terminated: Option<ContainerRun>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerRun {
    exit_code: i64,
    started_at: Option<String>,
    finished_at: Option<Timestamp>,
}

impl Pod {
    fn container_names(&self) -> impl Iterator<Item = &str> {
        let lists = ["initContainers", "containers"].into_iter().filter_map(|key| self.listed["spec"][key].as_array());
        lists.flatten().filter_map(|container| container["name"].as_str())
    }

    /// Skips init containers that succeeded, and sidecars that serve no model, unless one is `wanted`.
    fn containers_to_read(&self, wanted: Option<&str>) -> impl Iterator<Item = &ContainerStatus> {
        let has_run = |main: &ContainerStatus| main.state.waiting.is_none() || main.last_state.terminated.is_some();
        let has_started = self.status.container_statuses.iter().any(has_run);
        let matters = move |init: &&ContainerStatus| {
            let has_succeeded = init.state.terminated.as_ref().is_some_and(|run| run.exit_code == 0);
            wanted.is_some() || !has_succeeded && (!has_started || names_a_workload(&init.name, &init.image))
        };
        let init = self.status.init_container_statuses.iter().filter(matters);
        init.chain(&self.status.container_statuses)
            .filter(move |container| wanted.is_none_or(|name| name == container.name))
    }

    fn first_failure(&self) -> Option<Timestamp> {
        let runs = self.containers_to_read(None).flat_map(|container| [&container.state, &container.last_state]);
        let failures = runs.filter_map(|state| state.terminated.as_ref()).filter(|run| run.exit_code != 0);
        failures.filter_map(|run| run.finished_at).min()
    }
}

impl PodArgs {
    /// The pod's name, or else the selector.
    pub fn target(&self) -> &str {
        self.name.as_deref().or(self.selector.as_deref()).unwrap_or_default()
    }

    /// Fills the incident, and returns the manifest of the pod that failed first.
    pub fn gather(&self, incident: &mut Incident) -> anyhow::Result<String> {
        let flags = [("namespace", &self.namespace), ("context", &self.context)];
        let flags = flags.iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?))).collect();
        let kubectl = Tool { program: "kubectl", flags, timeout: self.timeout };
        let mut pods = self.pods(&kubectl)?;
        pods.sort_by_cached_key(|pod| {
            let containers = &pod.status.container_statuses;
            let is_ready = !containers.is_empty() && containers.iter().all(|container| container.ready);
            (pod.first_failure().is_none(), pod.first_failure(), is_ready)
        });
        if pods.len() > MAX_PODS {
            let note = format!("of {} pods, only {MAX_PODS} were read, failed ones first.", pods.len());
            incident.note_on("kubectl get pods", &note);
            pods.truncate(MAX_PODS);
        }
        for pod in &pods {
            let name = &pod.metadata.name;
            for container in pod.containers_to_read(self.container.as_deref()) {
                read_logs(&kubectl, incident, name, container)?;
            }
            let source = format!("kubectl describe pod {name}");
            match kubectl.feed(incident, &source, &["describe", "pod", "--", name], Streams::Stdout) {
                Err(error) if is_not_found(&error) => {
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
                Err(error) if is_not_found(&error) => {}
                yaml => return Ok(manifest(&yaml?)),
            }
        }
        let Pod { metadata, listed, .. } = &pods[0];
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": metadata.name}, "spec": listed["spec"]});
        Ok(format!("{pod:#}\n"))
    }

    /// Never empty.
    fn pods(&self, kubectl: &Tool) -> anyhow::Result<Vec<Pod>> {
        let listed: Vec<Value> = if let Some(selector) = &self.selector {
            let list: Value = kubectl.json(&["get", "pods", "--output=json", &format!("--selector={selector}")])?;
            let place =
                self.namespace.as_ref().map_or("the context's namespace".into(), |name| format!("namespace {name}"));
            let items = list["items"].as_array().cloned().unwrap_or_default();
            ensure!(!items.is_empty(), "no pod in {place} matches `{selector}`");
            items
        } else {
            let name = self.target().strip_prefix("pod/").unwrap_or(self.target());
            ensure!(!name.contains('/'), "`{name}` is not a pod; give a pod's name, or its labels with -l");
            vec![kubectl.json(&["get", "pod", "--output=json", "--", name])?]
        };
        let read = |listed: Value| Pod::deserialize(&listed).map(|pod| Pod { listed, ..pod });
        let pods: Vec<Pod> =
            listed.into_iter().map(read).try_collect().context("reading what `kubectl get` printed")?;
        if let Some(wanted) = &self.container
            && !pods.iter().flat_map(Pod::container_names).any(|name| name == wanted)
        {
            bail!(
                "pod {} has no container `{wanted}`; it has {}",
                pods[0].metadata.name,
                pods[0].container_names().join(", ")
            );
        }
        Ok(pods)
    }
}

fn is_not_found(error: &ToolError) -> bool {
    matches!(error, ToolError::Failed { message, .. } if message.contains("(NotFound)"))
}

fn read_logs(kubectl: &Tool, incident: &mut Incident, pod: &str, container: &ContainerStatus) -> Result<(), ToolError> {
    let source = format!("{pod}/{}", container.name);
    let flag = format!("--container={}", container.name);
    let mut read = |source: &str, args: &[&str]| match kubectl.feed(incident, source, args, Streams::Stdout) {
        // The log may be garbage-collected, or its node gone. The pod's status may still show the cause.
        Err(ToolError::Failed { message, .. }) if !message.contains("(Forbidden)") => {
            // Only the current log of a pod that still exists is needed for an `ok`.
            let is_needed = !args.contains(&"--previous") && !message.contains("(NotFound)");
            let note = if is_needed { Incident::note_loss } else { Incident::note_on };
            note(incident, source, &format!("not read: {message}"));
            Ok(())
        }
        Ok(head) if head.starts_with(LOG_IS_GONE) => {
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
    if let Some(ContainerRun { started_at: Some(since), .. }) = &container.state.running
        && container.restart_count > 0
    {
        note_recovery(incident, &source, container.restart_count, since);
    }
    Ok(())
}

/// Removes the fields that the cluster added from kubectl's YAML, so that it can be applied again.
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
