//! The containers in the output of `kubectl describe pod`.

use nom::Offset;

use crate::launch::dialect::Platform;
use crate::launch::document::Document;
use crate::launch::model::Language;
use crate::launch::programs::container;
use crate::launch::text::{MappedText, Quoting, Word, span_of};

pub const HEADING: &str = "Containers:";

/// A line, and the lines indented below it.
struct DescribeSection<'a> {
    line: &'a str,
    key: &'a str,
    value: &'a str,
    below: Vec<&'a str>,
}

fn sections<'a>(lines: &[&'a str]) -> Vec<DescribeSection<'a>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut sections: Vec<DescribeSection> = Vec::new();
    for &line in lines.iter().filter(|line| !line.trim().is_empty()) {
        let (key, value) = line.trim().split_once(':').unwrap_or((line.trim(), &line[line.trim_end().len()..]));
        match sections.last_mut() {
            Some(section) if indent(line) > indent(section.line) => section.below.push(line),
            _ => sections.push(DescribeSection { line, key, value: value.trim(), below: Vec::new() }),
        }
    }
    sections
}

pub fn read(text: &str) -> Option<Document<'_>> {
    if !text.contains(HEADING) {
        return None;
    }
    let lines: Vec<&str> = text.lines().skip_while(|line| line.trim() != HEADING).collect();
    let mut document = Document::new(text, Language::Yaml);
    document.is_editable = false;
    for container in sections(&sections(&lines).first()?.below) {
        document.in_group(text.offset(container.line), |document| read_container(document, &container));
    }
    document.groups.iter().any(|group| group.image.is_some()).then_some(document)
}

fn word(text: &str, part: &str) -> Word {
    let span = span_of(text, part);
    let inner = MappedText::of(text, span.clone()).into();
    Word { literal: true, ..Word::standalone(inner, span, Quoting::Shell, !part.contains("$(")) }
}

fn read_container(document: &mut Document, container: &DescribeSection) {
    let (text, fields) = (document.text, sections(&container.below));
    let field = |name: &str| fields.iter().find(|field| field.key == name);
    let below = |name: &str| field(name).map_or(&[][..], |field| &field.below);
    container::enter(document, Platform::Kubernetes, field("Image").map(|image| image.value));
    for DescribeSection { line, key, value, .. } in sections(below("Limits")) {
        let spelled = format!("resources.limits.{key}");
        let name = match key {
            "memory" => "--memory",
            _ if key.ends_with("/gpu") => "--gpus",
            _ => &spelled,
        };
        document.entry(name, &spelled, Some(value.to_owned()), text.offset(line));
    }
    for DescribeSection { key, value, .. } in sections(below("Environment")) {
        if value.starts_with('<') {
            document.entry(key, key, None, text.offset(value));
        } else {
            document.variable(key, &word(text, value), 0, None);
        }
    }
    if let Some(mount) = below("Mounts").iter().find(|mount| mount.trim().starts_with("/dev/shm ")) {
        let volume = format!("{}:", mount.split_whitespace().nth(2).unwrap_or_default());
        let described = text.lines().skip_while(|line| line.trim() != volume).take(4);
        let size = described.filter_map(|line| line.trim().strip_prefix("SizeLimit:")).map(str::trim).next();
        let size = size.filter(|size| !size.starts_with('<')).map(str::to_owned);
        document.entry("--shm-size", "emptyDir.sizeLimit", size, text.offset(mount));
    }
    for (heading, name) in [("Startup", "startupProbe"), ("Liveness", "livenessProbe")] {
        if let Some(probe) = field(heading) {
            let seconds = probe_seconds(probe.line).map(|seconds| seconds.to_string());
            document.entry(name, name, seconds, text.offset(probe.line));
        }
    }
    let mut all: Vec<_> = below("Command").iter().chain(below("Args")).map(|line| word(text, line.trim())).collect();
    // A script's lines are listed like separate arguments.
    if let Some(flag) = all.iter().position(|word| word.text() == "-c").filter(|flag| flag + 1 < all.len()) {
        let (start, end) = (all[flag + 1].span.start, all[all.len() - 1].span.end);
        all.splice(flag + 1.., [word(text, &text[start.min(end)..end])]);
    }
    let (command, arguments) = all.split_at(below("Command").len().min(all.len()));
    container::run(document, command, arguments, None);
}

/// From `http-get http://:8000/health delay=60s timeout=1s period=10s #success=1 #failure=3`.
fn probe_seconds(line: &str) -> Option<u64> {
    let number = |key: &str| -> Option<u64> {
        let value = line.split_whitespace().find_map(|part| part.strip_prefix(key))?;
        value.trim_end_matches('s').parse::<u32>().ok().map(u64::from)
    };
    number("delay=")?.checked_add(number("period=")? * number("#failure=")?)
}
