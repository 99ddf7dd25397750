//! Cuts a stream of YAML documents, such as `helm template` prints, into parts that are checked one by one.
//!
//! This keeps the time linear in their number, and one document's settings out of another's.

use crate::launch::{self, Launch, attached};

const MOST_ENGINES: usize = 256;

pub struct LaunchPart<'t> {
    pub text: &'t str,
    pub lines_before: u64,
    /// The part as each of its engines sees it.
    pub engines: Vec<Launch>,
    /// Why it could not be checked, though it seems meant to start an engine.
    pub refusal: Option<String>,
}

pub fn of(text: &str) -> Vec<LaunchPart<'_>> {
    let mut lines_before = 0;
    let part = |text| {
        let part = LaunchPart::new(text, lines_before);
        lines_before += text.matches('\n').count() as u64;
        part
    };
    here_documents(text).into_iter().flat_map(documents).map(part).collect()
}

pub fn starts_like_yaml(text: &str) -> bool {
    let first = text.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#')).unwrap_or_default();
    first.split(' ').next().is_some_and(|word| word.ends_with(':') || word == "---")
}

/// Splits a script that starts no engine at its here-documents, which may hold a script, unit or Dockerfile that does.
fn here_documents(script: &str) -> Vec<&str> {
    let bodies = if starts_like_yaml(script) { Vec::new() } else { launch::here_documents(script) };
    if bodies.is_empty() || Launch::parse(script).engines > 0 {
        return vec![script];
    }
    let ends = bodies.into_iter().flat_map(|body| [body.start, body.end]).chain([script.len()]);
    ends.scan(0, |start, end| Some(&script[std::mem::replace(start, end)..end])).collect()
}

fn documents(text: &str) -> Vec<&str> {
    if !starts_like_yaml(text) || attached::own_text(text) != text {
        return vec![text];
    }
    let is_marker = |at: &usize| text[at + 3..].starts_with([' ', '\n']);
    let ends = text.match_indices("\n---").map(|(at, _)| at + 1).filter(is_marker).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end])).collect()
}

impl<'t> LaunchPart<'t> {
    fn new(text: &'t str, lines_before: u64) -> Self {
        let launch = Launch::parse(text);
        let refusal = if launch.is_too_large {
            Some(format!("the launch is {}", launch::TOO_LARGE))
        } else if launch.engines > MOST_ENGINES {
            Some(format!("the launch is over the limit of {MOST_ENGINES} engines in one script or YAML document"))
        } else {
            let is_unread_yaml = launch.engines == 0 && starts_like_yaml(text) && !text.contains("{{");
            let error = is_unread_yaml.then(|| launch::yaml_error(attached::own_text(text))).flatten();
            error.map(|(line, reason)| format!("it is not valid YAML at line {}: {reason}", line + lines_before))
        };
        let engines = if refusal.is_none() { launch.each_engine() } else { Vec::new() };
        Self { text, lines_before, engines, refusal }
    }
}
