//! The pure stage: from observations and a launch to the outcome, its root cause and the fallout.

mod contexts;
pub mod diagnosis;
mod finding;
mod history;
mod listing;
mod run;
#[cfg(test)]
mod tests;
mod timeline;

use std::sync::Arc;

use contexts::Surroundings;
use history::History;
use listing::{diagnoses, is_same};
use run::{Claim, Verdict};

use crate::{
    facts::{Context, Scope, Stated},
    launch::Launch,
    observe::Log,
    report::{Confidence, Outcome, Report, SCHEMA, words::counted},
    rules::Catalogue,
};

/// A report, and what else its callers may ask of the judgement.
#[derive(Debug)]
pub struct Judgement {
    pub report: Report,
    /// The run that decided the outcome; none if there was no text.
    pub context: Option<Arc<Context>>,
    /// The input shows a program running or failing, and is not just a launch or other text.
    pub holds_log: bool,
}

/// How much of a report to work out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Full,
    /// The outcome, what was running, and the root's title, evidence and best fix.
    Headline,
}

pub fn judge(
    catalogue: &Catalogue,
    source: &str,
    logs: &[Log],
    launch: Option<Arc<Launch>>,
    assumed: &Stated,
    detail: Detail,
) -> Judgement {
    let surroundings = Surroundings::new(catalogue, logs, launch, assumed);
    let histories: Vec<History<'_>> = logs
        .iter()
        .enumerate()
        .map(|(index, log)| {
            let verdict =
                |run| Verdict::of(&catalogue.0, log, surroundings.context(index, run), run.end == log.lines, detail);
            History::of(log, detail, verdict)
        })
        .collect();
    let mut report = Report { schema: SCHEMA, source: source.to_owned(), ..Report::default() };
    report.time = logs.iter().filter_map(|log| log.time).max().map(|time| time.to_string());
    // One process's real error outranks the others' time-outs, in whichever file or pod it is.
    let Some(main) = histories.iter().min_by_key(|history| {
        let verdict = history.verdict();
        (verdict.root.is_none(), verdict.root.map(|(_, claim)| claim), !verdict.context.run.has_markers)
    }) else {
        return Judgement { report, context: None, holds_log: false };
    };
    let verdict = main.verdict();
    let runs = || histories.iter().flat_map(|history| &history.runs);
    let holds_log = runs().any(|run| {
        run.context.run.has_markers
            || run.root.is_some()
            || run.findings.iter().any(|(finding, _)| finding.subject.hit.is_some())
    });
    let is_recognised = holds_log
        || runs().any(|run| !run.context.run.facts.is_empty() || run.context.deployment.facts.get("stack").is_some());
    report.outcome = if is_recognised { verdict.outcome } else { Outcome::Unknown };
    let scope = verdict.root().map_or_else(|| Scope::new(&verdict.context, None), |root| Arc::clone(&root.scope));
    if detail == Detail::Headline {
        report.deployment = scope.context.deployment.identity();
        report.diagnoses.extend(verdict.root().map(|root| root.headline(verdict.log)));
    } else {
        report.deployment = scope.deployment_summary();
        report.diagnoses = diagnoses(main, &histories);
        report.notes = notes(main, &histories);
        let steps = |history| timeline::steps(History::verdict(history), std::ptr::eq(history, main));
        report.timeline = histories.iter().flat_map(steps).collect();
    }
    if let (Some(root), Some((_, Claim::Recalled))) = (report.diagnoses.first_mut(), verdict.root)
        && root.confidence == Confidence::High
    {
        root.confidence = Confidence::Medium;
    }
    report.summary = report.root().map_or_else(|| summary(&scope, report.outcome), |root| root.title.clone());
    Judgement { report, context: Some(Arc::clone(&verdict.context)), holds_log }
}

fn summary(scope: &Arc<Scope>, outcome: Outcome) -> String {
    let run = &scope.context.run;
    let requests = scope.lookup("requests").and_then(|count| u64::try_from(count).ok()).filter(|&count| count > 0);
    let served = requests.map(|count| format!(" after {}", counted(count, "request"))).unwrap_or_default();
    match scope.phase().map(|phase| &phase.doing) {
        _ if outcome == Outcome::Unknown => {
            "no error here, and nothing that looks like a log of vLLM, NIM, Ray or PyTorch".to_owned()
        }
        _ if run.shutdown.is_some() => format!("no failure; it was asked to stop{served}"),
        _ if run.finished > 0 => "no failure; it ran to its end".to_owned(),
        Some(doing) if run.is_running() => {
            format!("no failure; the log ends while {doing}{}", served.replacen(' ', ", ", 1))
        }
        Some(doing) => format!("no failure so far; the log ends while {doing}"),
        None => "no failure in this text".to_owned(),
    }
}

fn notes(main: &History<'_>, histories: &[History<'_>]) -> Vec<String> {
    let verdict = main.verdict();
    let mut notes = Vec::new();
    if let Some(root) = verdict.root().filter(|_| verdict.has_failed() && !verdict.log.is_prose) {
        let alike = 1 + main.other_failures().filter(|(_, other)| is_same(root, other)).count() as u64;
        let (seen, dropped) = (main.runs.len() as u64, verdict.log.dropped_runs);
        match (alike, dropped) {
            (1, _) => {}
            (_, 0) => notes.push(format!("crash loop: {alike} of the log's {seen} runs failed this way.")),
            _ => notes.push(format!(
                "crash loop: the log has {}; of the {seen} examined, {alike} failed this way.",
                counted(seen + dropped, "run")
            )),
        }
        if let Some(last) = main.runs[main.deciding + 1..].last() {
            let line = last.context.run.first_line;
            let fate =
                if last.has_failed() { "also failed, without saying why" } else { "had not come up when the log ends" };
            notes.push(format!(
                "it started again at line {line}; that run {}.",
                if last.outcome == Outcome::Stalled { "ends in a wait" } else { fate }
            ));
        }
    }
    let dropped: u64 = histories.iter().map(|history| history.verdict().context.run.dropped_sightings).sum();
    if dropped > 0 {
        notes.push(format!(
            "{} from the middle of the run were not kept; the first and the latest were.",
            counted(dropped, "distinct error")
        ));
    }
    notes
}
