//! Interprets the usual names of fields. A name decides only what the values leave open.

use crate::logs::{input::field, lists::SOURCE_FIELDS};

/// The last part of a field's path in lower case without punctuation, with the part before it if it
/// says too little: `kubernetes.pod.name` is `podname`.
pub fn key(path: &str) -> String {
    let plain = |part: &str| part.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    let mut parts = path.trim_end_matches(".keyword").rsplit('.').map(plain);
    match parts.next().unwrap_or_default() {
        last if last == "name" || last == "id" => parts.next().unwrap_or_default() + &last,
        last => last,
    }
}

/// How strongly a name suggests a log's lines, from 0 to 2.
pub fn message_rank(key: &str) -> usize {
    const SURE: &[&str] =
        &["msg", "log", "logs", "line", "lines", "raw", "textpayload", "logentry", "logline", "logtext"];
    const LIKELY: &[&str] = &["text", "body", "content", "data", "event", "entry", "payload", "result"];
    const LIKELY_ENDS: &[&str] = &["log", "logs", "lines", "output", "stdout", "stderr", "console"];
    let is_likely = || LIKELY.contains(&key) || LIKELY_ENDS.iter().any(|end| key.ends_with(end));
    if key.ends_with("message") || SURE.contains(&key) { 2 } else { usize::from(is_likely()) }
}

/// Whether a field holds a prompt or a completion, which is never read as a log, whatever it quotes.
pub fn is_conversation(path: &str, key: &str) -> bool {
    const TURNS: &[&str] = &["prompt", "prompts", "completion", "question", "answer", "instruction", "generatedtext"];
    let is_in_turn = path.split('.').any(|part| matches!(part, "messages" | "choices" | "outputs"));
    TURNS.iter().any(|turn| key.ends_with(turn))
        || matches!(key, "input" | "query" | "request" | "response" | "reply")
        || is_in_turn && matches!(key, "content" | "text")
}

pub fn is_trace(key: &str) -> bool {
    ["trace", "stack", "exc", "err"].iter().any(|word| key.contains(word))
}

/// The value with which a field says that its record is only part of a line.
pub fn partial_mark(key: &str) -> Option<&'static str> {
    match key {
        "p" | "logtag" => Some("P"),
        "containerpartialmessage" => Some("true"),
        "partiallast" => Some("false"),
        _ => None,
    }
}

pub fn is_time(key: &str) -> bool {
    key.contains("time") || key.contains("date") || matches!(key, "ts" | "t" | "dt") || key.ends_with("edat")
}

/// The time at which a line was collected, which may be long after it was written.
pub fn is_collection_time(key: &str) -> bool {
    ["ingest", "receive", "receipt", "observed", "index", "collect"].iter().any(|word| key.contains(word))
}

/// Whether an object with these keys is a Kubernetes object, `docker inspect` output or an API response. These may
/// quote tracebacks, but are not logs.
pub fn describes(has: impl Fn(&str) -> bool, keys: usize) -> bool {
    let is_kubernetes = has("kind") && (has("apiVersion") || !has("message") && (has("spec") || has("status")));
    let is_container = has("HostConfig") || has("State") && has("Id") || has("ExitCode") && has("OOMKilled");
    let is_answer = has("error") && keys == 1 || has("object") && (has("code") || has("model"));
    is_kubernetes || is_container || is_answer
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceField {
    Pod,
    Container,
    /// Another name. A lower number is preferred.
    Other(usize),
}

pub fn source(key: &str) -> Option<SourceField> {
    const PODS: &[&str] =
        &["pod", "podname", "replica", "replicaid", "replicaname", "taskname", "logstream", "logstreamname"];
    let ends = |name: &&str| key.ends_with(name);
    match () {
        () if PODS.iter().any(ends) => Some(SourceField::Pod),
        () if ["container", "containername"].iter().any(ends) => Some(SourceField::Container),
        () => SOURCE_FIELDS.iter().position(ends).map(SourceField::Other),
    }
}

/// Names a stream from its labels, as `pod/container` where it has both.
pub fn source_name<'a>(labels: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let labels: Vec<_> = labels.filter_map(|(name, value)| Some((source(&key(name))?, value))).collect();
    name_of(labels.into_iter())
}

pub fn name_of<'a>(labels: impl Iterator<Item = (SourceField, &'a str)> + Clone) -> String {
    let labels = labels
        .filter(|(_, value)| !matches!(*value, "" | "None" | "-"))
        .map(|(source, value)| (source, value.trim_start_matches('/')));
    let container = labels.clone().find(|(source, _)| *source == SourceField::Container);
    match (labels.min_by_key(|(source, _)| *source), container) {
        (Some((SourceField::Pod, pod)), Some((_, container))) => format!("{pod}/{container}"),
        (Some((_, name)), _) if !field::is_host_unit(name.as_bytes()) => name.to_owned(),
        _ => String::new(),
    }
}
