//! Adds time to a report and, where nothing failed, what a healthy run shows.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{
    Detail,
    finding::{Class, Finding, Recovery},
    history::History,
    run::RunVerdict,
};
use crate::{
    engine::timing::{self, TimedRun},
    logs::parse::Level,
    report::{Evidence, Outcome, Report, Step, Timing},
    rules::RuleRole,
};

const MOST_HARMLESS: usize = 12;

pub fn add(report: &mut Report, main: &History<'_>, detail: Detail) {
    let verdict = main.verdict();
    // The stamps of a pasted thread may be from any number of runs.
    let Some(run) = timed(verdict).filter(|_| !verdict.log.is_prose) else { return };
    let lost = |(verdict, root): (&RunVerdict<'_>, &Finding<'_>)| timed(verdict)?.gpu_hours_lost(root.error_group());
    let own = verdict.root().filter(|_| verdict.has_failed()).and_then(|root| run.gpu_hours_lost(root.error_group()));
    let hours = main.other_failures().filter_map(lost).chain(own).sum1::<f64>();
    let timing = match detail {
        Detail::Headline => Timing { seconds: run.seconds(), ..Timing::default() },
        Detail::Full => run.timing(),
    };
    let timing = Timing { gpu_hours_lost: hours.map(|hours| (hours * 1000.0).round() / 1000.0), ..timing };
    report.timing = (timing != Timing::default()).then_some(timing);
    if detail == Detail::Full {
        report.capacity = timing::capacity(&verdict.context);
        report.harmless = if verdict.outcome == Outcome::Ok { harmless(verdict) } else { Vec::new() };
    }
}

fn timed<'a>(verdict: &'a RunVerdict<'_>) -> Option<TimedRun<'a>> {
    let error = verdict.root().filter(|_| verdict.outcome == Outcome::Failed).map(Finding::error_group);
    TimedRun::new(&verdict.context, error)
}

/// The lines that look like a failure and are none, most alarming first.
fn harmless(verdict: &RunVerdict<'_>) -> Vec<Step> {
    let alarm = |finding: &Finding<'_>| {
        let group = finding.error_group();
        (group.is_exception || group.level >= Some(Level::Error), group.level >= Some(Level::Warning))
    };
    let reason = |finding: &Finding<'_>| match (finding.class, finding.recovery) {
        _ if finding.error_group().asks_to_stop || finding.error_group().is_caught() && !alarm(finding).1 => None,
        (Class::Known(RuleRole::Harmless), _) => Some(finding.scope.render_each(&finding.rule.explain).join(" ")),
        (_, Recovery::AfterShutdown) if alarm(finding).0 => Some("It followed a request to stop.".to_owned()),
        _ => None,
    };
    let ranked = verdict.findings.iter().sorted_by_key(|finding| Reverse(alarm(finding)));
    let explained = ranked.filter_map(|finding| Some((finding, reason(finding)?)));
    let step = |(finding, reason): (&Finding<'_>, String)| {
        let Evidence { source, line, text, .. } = finding.evidence(verdict.log);
        Step { source, line, text, rule: finding.subject.hit.map(|_| finding.rule.id.clone()), verdict: reason }
    };
    explained.unique_by(|(finding, _)| &finding.rule.id).take(MOST_HARMLESS).map(step).collect()
}
