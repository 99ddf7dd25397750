//! The pure stage: from observations and a launch to the outcome, its root cause and the fallout.

mod contexts;
pub mod diagnosis;
mod ending;
mod finding;
mod history;
mod listing;
mod run;
mod standing;
#[cfg(test)]
mod tests;
mod timeline;

use std::sync::Arc;

use contexts::Surroundings;
use ending::Doubt;
use history::History;
use listing::{diagnoses, is_same};
use run::{Claim, Verdict};

use crate::{
    facts::{Context, Scope, Stated},
    launch::Launch,
    observe::{Log, Run},
    report::{Confidence, Outcome, Report, Role, SCHEMA, words::counted},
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
    /// It holds something of a stack that vdiag knows.
    pub is_recognised: bool,
    /// Nothing that the log goes on to show can turn its failure into a success, short of a restart.
    pub is_conclusive: bool,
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
    let mut histories: Vec<History<'_>> = logs
        .iter()
        .enumerate()
        .map(|(index, log)| {
            let of = |run: &Run| Verdict::of(&catalogue.0, log, surroundings.context(index, run), run.end == log.lines);
            let verdict = |run: &Run| {
                let whole = of(run);
                let restart = whole.failed_after_shutdown().then(|| run.after_shutdown(&catalogue.0)).flatten();
                restart.map(|restart| of(&restart)).filter(Verdict::has_failed).unwrap_or(whole)
            };
            History::of(log, detail, verdict)
        })
        .collect();
    let mut report = Report { schema: SCHEMA, source: source.to_owned(), ..Report::default() };
    report.time = logs.iter().filter_map(|log| log.time).max().map(|time| time.to_string());
    history::forget_superseded_exits(&mut histories);
    history::excuse_exits_after_stop(&mut histories);
    let Some(main) = deciding(&histories) else {
        return Judgement { report, context: None, holds_log: false, is_recognised: false, is_conclusive: false };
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
    report.outcome = verdict.outcome;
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
    let doubt =
        verdict.explain_doubt(&catalogue.0).filter(|_| is_recognised || verdict.doubt != Some(Doubt::NoSignOfLife));
    if let Some(doubt) = &doubt {
        report.diagnoses.insert(0, doubt.diagnosis(verdict.log, Role::Warning));
    }
    report.summary = match report.diagnoses.first() {
        Some(first) if first.role == Role::Root || doubt.is_some() => first.title.clone(),
        _ if report.outcome == Outcome::Ok => format!("no failure; {}", verdict.evidence_of_health(&catalogue.0)),
        _ if is_recognised => "no error here, but nothing shows that the program came up".to_owned(),
        _ => "no error here, and nothing that looks like a log of vLLM, NIM, Ray or PyTorch".to_owned(),
    };
    let is_conclusive = verdict.is_conclusive() || main.deciding + 1 < main.runs.len();
    Judgement { report, context: Some(Arc::clone(&verdict.context)), holds_log, is_recognised, is_conclusive }
}

/// The log whose verdict is the incident's.
fn deciding<'h, 'k>(histories: &'h [History<'k>]) -> Option<&'h History<'k>> {
    let is_healthy = |history: &&History<'_>| history.verdict().outcome == Outcome::Ok;
    // A job's standard output and standard error each show a part of one start-up.
    let is_up_in_another_file = |verdict: &Verdict<'_>| {
        let mut healthy = histories.iter().filter(is_healthy).map(History::verdict);
        healthy.any(|other| {
            let run = &other.context.run;
            other.log.container == verdict.log.container && !run.is_server() && (run.is_up() || run.shutdown.is_some())
        })
    };
    // One process's real error outranks the others' time-outs, in whichever file or pod it is.
    histories.iter().min_by_key(|history| {
        let verdict = history.verdict();
        let run = &verdict.context.run;
        let rank = match verdict.doubt {
            None if verdict.has_failed() => 0,
            Some(Doubt::StartUpStops) if run.is_server() && !is_up_in_another_file(verdict) => 1,
            Some(Doubt::UnresolvedError(_)) if run.has_markers => 1,
            None if verdict.root.is_some() => 2,
            // Facts lent by a container's state make any log look healthy, so its own markers come first.
            None if run.has_markers => 3,
            Some(Doubt::StartUpStops) => 4,
            None => 5,
            Some(Doubt::UnresolvedError(_)) => 6,
            Some(Doubt::NoSignOfLife) => 7,
        };
        (rank, verdict.root.map(|(_, claim)| claim), !run.is_up(), !run.has_markers)
    })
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
            "{} from the middle of the run were not kept; the first, the latest and those around a crash were.",
            counted(dropped, "distinct error")
        ));
    }
    notes
}
