//! What the usual names of fields suggest. They settle only what the values leave open.

use crate::input::field;

/// The last part of a field's path in lower case without punctuation, with the part before it if it
/// says too little: `kubernetes.pod.name` is `podname`.
pub fn key(path: &str) -> String {
    let plain = |part: &str| {
        part.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect::<String>()
    };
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

/// What was said to a model, or by it, is a stranger's text, whatever it quotes.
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

/// Whether an object with these keys is a Kubernetes object, Docker's description of a container,
/// or an API's answer. Those quote messages, even tracebacks, but have readers of their own.
pub fn describes(has: impl Fn(&str) -> bool, keys: usize) -> bool {
    let is_kubernetes = has("kind") && (has("apiVersion") || !has("message") && (has("spec") || has("status")));
    let is_container = has("HostConfig") || has("State") && has("Id") || has("ExitCode") && has("OOMKilled");
    let is_answer = has("error") && keys == 1 || has("object") && (has("code") || has("model"));
    is_kubernetes || is_container || is_answer
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Pod,
    Container,
    /// The lower, the more telling.
    Other(usize),
}

pub fn source(key: &str) -> Option<Source> {
    const PODS: &[&str] =
        &["pod", "podname", "replica", "replicaid", "replicaname", "taskname", "logstream", "logstreamname"];
    const OTHERS: &[&str] = &[
        "instanceid",
        "instance",
        "workerid",
        "containerid",
        "syslogidentifier",
        "filename",
        "unit",
        "app",
        "appname",
        "service",
        "servicename",
        "job",
        "host",
        "hostname",
        "node",
        "nodename",
    ];
    let ends = |name: &&str| key.ends_with(name);
    match () {
        () if PODS.iter().any(ends) => Some(Source::Pod),
        () if ["container", "containername"].iter().any(ends) => Some(Source::Container),
        () => OTHERS.iter().position(ends).map(Source::Other),
    }
}

/// Names a stream from its labels, as `pod/container` where it has both.
pub fn source_name<'a>(labels: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let labels: Vec<_> = labels.filter_map(|(name, value)| Some((source(&key(name))?, value))).collect();
    name_of(labels.into_iter())
}

pub fn name_of<'a>(labels: impl Iterator<Item = (Source, &'a str)> + Clone) -> String {
    let labels = labels
        .filter(|(_, value)| !matches!(*value, "" | "None" | "-"))
        .map(|(source, value)| (source, value.trim_start_matches('/')));
    match (
        labels.clone().min_by_key(|(source, _)| *source),
        labels.clone().find(|(source, _)| *source == Source::Container),
    ) {
        (Some((Source::Pod, pod)), Some((_, container))) => format!("{pod}/{container}"),
        (Some((_, name)), _) if !field::speaks_for_host(name.as_bytes()) => name.to_owned(),
        _ => String::new(),
    }
}
