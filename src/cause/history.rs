//! Chooses, of a stream's runs, the one whose outcome counts.

use super::{
    Detail,
    finding::Finding,
    run::{Claim, Verdict},
    standing::Standing,
};
use crate::observe::{Log, Run};

pub struct History<'k> {
    pub runs: Vec<Verdict<'k>>,
    pub deciding: usize,
}

/// A run that has only just begun, or says no more than that it failed, does not hide the crash before it.
fn is_telling(verdict: &Verdict<'_>) -> bool {
    let run = &verdict.context.run;
    match verdict.root {
        None => run.is_running() || run.signs.came_up > 0 || run.signs.finished > 0,
        Some((_, claim)) => !matches!(claim, Claim::Wrapper | Claim::Wait) || run.signs.came_up > 0,
    }
}

impl<'k> History<'k> {
    pub fn of(log: &'k Log, detail: Detail, judge: impl Fn(&'k Run) -> Verdict<'k>) -> Self {
        let mut runs: Vec<Verdict<'k>> = Vec::new();
        for run in log.runs.iter().rev() {
            // What lies before a telling run is only ever listed as earlier.
            if detail == Detail::Headline && !log.is_prose && runs.last().is_some_and(is_telling) {
                break;
            }
            runs.push(judge(run));
        }
        runs.reverse();
        let deciding = if log.is_prose {
            let blocks = runs.iter().enumerate().filter_map(|(index, run)| Some((run.root?.1.max(Claim::Bare), index)));
            blocks.min().map(|(_, index)| index)
        } else {
            let telling = runs.iter().rposition(is_telling);
            let failed_since = || runs.iter().rposition(Verdict::has_failed).filter(|&index| Some(index) > telling);
            telling.filter(|&index| runs[index].has_failed()).or_else(failed_since)
        };
        Self { deciding: deciding.unwrap_or(runs.len() - 1), runs }
    }

    pub fn verdict(&self) -> &Verdict<'k> {
        &self.runs[self.deciding]
    }

    pub fn other_failures(&self) -> impl Iterator<Item = (&Verdict<'k>, &Finding<'k>)> {
        let others = self.runs.iter().enumerate().filter(|(index, run)| *index != self.deciding && run.has_failed());
        others.filter_map(|(_, run)| Some((run, run.root()?)))
    }
}

/// A supervisor such as systemd reports exits in lines of its own, apart from the service's. One
/// that a service in the same source came up after is an earlier run's.
pub fn forget_superseded_exits(histories: &mut [History<'_>]) {
    let is_service = |verdict: &&Verdict<'_>| !verdict.log.container.is_empty() && !verdict.has_failed();
    let services = histories.iter().map(History::verdict).filter(is_service);
    let came_up: Vec<_> = services.map(|verdict| (verdict.log, verdict.context.run.came_up_in_block)).collect();
    for history in histories.iter_mut().filter(|history| history.verdict().log.container.is_empty()) {
        let verdict = &mut history.runs[history.deciding];
        let of_source = came_up.iter().filter(|(log, _)| log.source == verdict.log.source);
        let Some(latest) = of_source.map(|&(_, block)| block).max() else { continue };
        for (finding, standing) in &mut verdict.findings {
            if finding.rule.fatal && !finding.sighting().is_exception && finding.sighting().block < latest {
                *standing = Standing::Survived;
            }
        }
        verdict.decide();
    }
}

/// Compose says in a line of its own that it is stopping the containers, which may then be killed.
pub fn excuse_exits_after_stop(histories: &mut [History<'_>]) {
    let unnamed = histories.iter().map(History::verdict).filter(|verdict| verdict.log.container.is_empty());
    let stops: Vec<_> =
        unnamed.filter_map(|verdict| Some((verdict.log, verdict.context.run.final_shutdown()?.block))).collect();
    for history in histories.iter_mut().filter(|history| !history.verdict().log.container.is_empty()) {
        let verdict = &mut history.runs[history.deciding];
        let Some(&(_, stop)) = stops.iter().find(|(log, _)| log.source == verdict.log.source) else { continue };
        let was_stopped = verdict.context.run.came_up_in_block < stop;
        for (finding, standing) in verdict.findings.iter_mut().filter(|_| was_stopped) {
            if finding.rule.in_shutdown && !finding.sighting().is_exception && finding.sighting().block > stop {
                *standing = Standing::AfterShutdown;
            }
        }
        verdict.decide();
    }
}
