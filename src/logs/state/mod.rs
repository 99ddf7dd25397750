//! Reads container states: `docker inspect`, a pod's JSON or YAML, and `kubectl describe pod`.
//!
//! Rules see one line at a time, and an `ExitCode` line looks the same for a health probe, a
//! sidecar and the container itself. So the lines of a state are held until it ends, and only
//! those that speak of the main container are passed on.

mod docker;
mod outline;
mod pod;

use std::ops::Range;

pub use pod::names_a_workload;

use outline::{OutlineNode, indentation};

/// Past either limit, the held lines are processed as if the state had ended.
const MOST_LINES: usize = 4096;
const MOST_BYTES: usize = 1 << 20;
/// The statuses of a process that ended on SIGINT, SIGKILL or SIGTERM.
const STOP_SIGNALS: [i64; 3] = [130, 137, 143];

pub enum StateItem<'a> {
    /// A line for the rules, with its order of arrival.
    Line(u64, &'a str),
    /// A fact that takes several lines to establish. It overrides what single lines stated.
    Fact(&'static str, &'static str),
}

/// What the rules get to see of a state.
#[derive(Default)]
struct StateSummary {
    /// Held lines that the rules must not see.
    hidden: Vec<Range<usize>>,
    /// Lines to show in their place, each with the index of the held line that it stands for.
    added: Vec<(usize, String)>,
    sidecars: Vec<String>,
    state: Option<&'static str>,
    is_ready: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StateFormat {
    Docker,
    Pod,
}

/// Every line that opens a state has a literal of `rules/platform/facts.toml`, so the prefilter never skips it.
#[derive(Clone, Debug, Default)]
pub struct StateFilter {
    /// The state that is being held, and the indentation of its first line.
    open: Option<(StateFormat, usize)>,
    held: Vec<(u64, String)>,
    held_bytes: usize,
    pod_is_deleted: bool,
    /// Of several states in one text, one that is not ready decides.
    was_unready: bool,
    /// Of the last pod, whose events follow its containers.
    sidecars: Vec<String>,
}

impl StateFilter {
    /// No state is open, so lines may be skipped.
    pub fn is_idle(&self) -> bool {
        self.open.is_none()
    }

    pub fn line(&mut self, order: u64, line: &str, emit: &mut dyn FnMut(StateItem<'_>)) {
        let text = line.trim_ascii();
        if let Some((form, depth)) = self.open {
            let indent = indentation(line);
            let is_inside = match form {
                _ if text.is_empty() => true,
                StateFormat::Pod if indent == 0 => opened_by(text) == Some(StateFormat::Pod),
                StateFormat::Pod | StateFormat::Docker => indent >= depth.max(1),
            };
            if is_inside && self.held.len() < MOST_LINES && self.held_bytes < MOST_BYTES {
                return self.hold(order, line);
            }
            self.finish(emit);
        }
        if let Some(form) = opened_by(text) {
            self.open = Some((form, indentation(line)));
            return self.hold(order, line);
        }
        if let Some(indented) = indented_json(text) {
            return indented.lines().for_each(|line| self.line(order, line, emit));
        }
        self.pod_is_deleted |= marks_deletion(text);
        if !self.sidecars.iter().any(|name| is_event_of(text, name)) {
            emit(StateItem::Line(order, line));
        }
    }

    fn hold(&mut self, order: u64, line: &str) {
        self.held_bytes += line.len();
        self.held.push((order, line.to_owned()));
    }

    /// Passes on the state that is open, if any.
    pub fn finish(&mut self, emit: &mut dyn FnMut(StateItem<'_>)) {
        let Some((form, _)) = self.open.take() else { return };
        let held = std::mem::take(&mut self.held);
        self.held_bytes = 0;
        let root = OutlineNode::of(held.iter().map(|(_, line)| line.as_str()));
        let summary = match form {
            StateFormat::Docker => docker::summarise(&root),
            StateFormat::Pod => pod::summarise(&root, std::mem::take(&mut self.pod_is_deleted)),
        };
        let mut shown: Vec<_> = held.iter().map(|(_, line)| Some(line.as_str())).collect();
        summary.hidden.iter().for_each(|lines| shown[lines.clone()].fill(None));
        summary.added.iter().for_each(|(index, line)| shown[*index] = Some(line));
        for ((order, _), line) in held.iter().zip(shown) {
            line.inspect(|line| emit(StateItem::Line(*order, line)));
        }
        if let Some(state) = summary.state {
            emit(StateItem::Fact("container_state", state));
        }
        if let Some(is_ready) = summary.is_ready {
            self.was_unready |= !is_ready;
            emit(StateItem::Fact("readiness", if self.was_unready { "no" } else { "yes" }));
        }
        self.sidecars = summary.sidecars;
    }
}

fn opened_by(text: &str) -> Option<StateFormat> {
    match text {
        "\"Running\": true," | "\"Running\": false," => Some(StateFormat::Docker),
        "Init Containers:"
        | "Containers:"
        | "containerStatuses:"
        | "initContainerStatuses:"
        | "\"containerStatuses\": ["
        | "\"initContainerStatuses\": [" => Some(StateFormat::Pod),
        _ => None,
    }
}

/// A state on one line, as `--format '{{json .State}}'` and `jq -c` print it.
fn indented_json(text: &str) -> Option<String> {
    let is_one_line = text.starts_with(['{', '[']) && text.ends_with(['}', ']']);
    let holds_state = || ["\"Running\":", "ontainerStatuses\":"].iter().any(|key| text.contains(key));
    let value: serde_json::Value = (is_one_line && holds_state()).then(|| serde_json::from_str(text).ok())??;
    serde_json::to_string_pretty(&value).ok()
}

fn marks_deletion(text: &str) -> bool {
    let status = text.strip_prefix("Status:").map(str::trim_start);
    status.is_some_and(|status| status.starts_with("Terminating (lasts "))
        || text.trim_start_matches('"').starts_with("deletionTimestamp") && !text.contains("null")
}

fn is_event_of(text: &str, container: &str) -> bool {
    let mut named = text.split("ontainer ").skip(1).filter_map(|rest| rest.split(' ').next());
    text.starts_with(['W', 'N']) && text.contains(" kubelet") && named.any(|name| name == container)
}
