//! Gathers the versions, the launch and the passage of the log that a bug report needs.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{finding::Finding, run::RunVerdict};
use crate::{
    engine::observe::{
        ErrorGroup, Log, Ordinal, ProcessInfo, Run,
        passages::{LINES_AFTER, LINES_BEFORE, RawLine},
    },
    launch::Launch,
    logs::{input::to_text, parse::prefix_of},
    report::{Background, Passage},
};

const LINES_SHOWN_BEFORE: usize = 20;
const TRACEBACK_REACH: u64 = 60;
const FACTS: [(&str, &str); 9] = [
    ("Compute capability", "capability"),
    ("Driver", "driver_version"),
    ("The driver's CUDA", "driver_cuda_version"),
    ("PyTorch", "torch_version"),
    ("Transformers", "transformers_version"),
    ("Ray", "ray_version"),
    ("NCCL", "nccl_version"),
    ("Image", "image"),
    ("Exit status", "exit_code"),
];

/// None unless the log's passages were kept.
pub fn of(verdict: &RunVerdict<'_>) -> Option<Background> {
    let log = Some(verdict.log).filter(|log| !log.passages.is_empty())?;
    let deployment = &verdict.context.deployment;
    let launch = deployment.launch.as_deref();
    let image = |name| launch.and_then(|launch| launch.image.as_deref()).filter(|_| name == "image");
    let fact = |(label, name)| Some((label, image(name).or_else(|| deployment.facts.get(name))?.to_owned()));
    let passage = match verdict.root().map(Finding::error_group) {
        Some(error) => passage(log, error.first, &with_traceback(error, &verdict.run)),
        None => passage(log, verdict.run.end, &[]),
    };
    let launch = launch.filter(|launch| launch.is_given || launch.is_editable).map(Launch::masked_text);
    Some(Background { facts: FACTS.into_iter().filter_map(fact).collect(), launch, passage })
}

/// The error and, if it has no traceback, the one that follows it: a kernel's assertion, say, and then Python's error.
fn with_traceback<'a>(error: &'a ErrorGroup, run: &'a Run) -> Vec<&'a ErrorGroup> {
    let has_frames = |group: &&ErrorGroup| group.frames().next().is_some();
    let near = run.error_groups.iter().map(AsRef::as_ref).filter(has_frames);
    let near = near.filter(|group| (error.first..=error.first + TRACEBACK_REACH).contains(&group.first));
    let next = near.min_by_key(|group| group.first).filter(|_| !has_frames(&error));
    [error].into_iter().chain(next).collect()
}

/// The line `first` with those before it, and the rest of the `errors` that begin there.
fn passage(log: &Log, first: Ordinal, errors: &[&ErrorGroup]) -> Option<Passage> {
    let lines = log.passages.lines(Ordinal(first.0.saturating_sub(LINES_BEFORE))..=first + LINES_AFTER);
    let (before, from) = lines.split_at(lines.iter().position(|line| line.order == first)?);
    let (lead, before) = before.split_at(before.len().saturating_sub(LINES_SHOWN_BEFORE));
    let mut numbers = FxHashSet::default();
    for member in errors.iter().flat_map(|error| &error.members) {
        numbers.extend(member.lines.iter().map(|line| line.number));
        numbers.extend(member.frames.iter().map(|frame| frame.log_line));
    }
    let whole = &from[..=from.iter().rposition(|line| numbers.contains(&line.number)).unwrap_or(0)];
    let writer = |line: &RawLine<'_>| ProcessInfo::of(&prefix_of(line.fields, &to_text(line.text)).0);
    let starts = whole.iter().filter(|line| errors.iter().any(|error| error.first == line.order));
    let own: Vec<_> = starts.map(writer).collect();
    let is_own = |line: &&RawLine<'_>| {
        let writer = writer(line);
        !writer.is_tagged
            || errors.is_empty()
            || own.iter().any(|own| !own.is_tagged || own.id == writer.id)
            || numbers.contains(&line.number)
    };
    let shown: Vec<String> = before.iter().chain(whole.iter().filter(is_own)).map(text).collect();
    Some(Passage {
        source: log.source.clone(),
        line: before.first().unwrap_or(&from[0]).number,
        of_others: (before.len() + whole.len() - shown.len()) as u64,
        lines: shown,
        lead: lead.iter().map(text).collect(),
        is_of_error: !errors.is_empty(),
    })
}

/// A progress bar is redrawn on one line, and an error may follow it there. Only its last state is kept.
fn text(line: &RawLine<'_>) -> String {
    let whole = to_text(line.text);
    let mut parts = whole.trim_end().split('\r');
    let last = parts.next_back();
    parts.filter(|part| !part.trim().is_empty() && !part.contains("%|")).chain(last).join(" ")
}
