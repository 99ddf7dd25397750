//! Judges one run: which errors still stand at its end, and which of those came first.

use std::{cmp::Reverse, sync::Arc};

use super::{
    Detail,
    finding::{Class, Finding},
};
use crate::{
    facts::{Context, Subject},
    launch::Frontend,
    observe::{Log, Sighting},
    report::Outcome,
    rules::{Knowledge, Role, Trigger},
};

/// How many lines before a failure a caught or outlived error may be, and still explain it.
const NEARBY: u64 = 300;
/// An unexplained ERROR line is a failure only if the log ends this soon after it.
const LAST_LINES: u64 = 5;
/// A script that prints this much after a traceback of its own, and no other error, has handled it.
const LINES_THAT_SHOW_LIFE: u64 = 100;

/// What became of a finding in its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Nothing shows that the program got past it.
    Open,
    /// The program went on working.
    Survived,
    /// It failed one request, not the server.
    OneRequest,
    /// A shutdown had been asked for.
    AfterShutdown,
}

/// How directly a finding explains a failure, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// A known cause, or an exception with its traceback.
    Direct,
    /// A cause that looked survived or caught, just before a failure that nothing else explains.
    Recalled,
    /// An unknown exception with no frames.
    Bare,
    Symptom,
    Stray,
    Wrapper,
    Wait,
    Cost,
}

#[derive(Debug)]
pub struct Verdict<'k> {
    pub log: &'k Log,
    pub context: Arc<Context>,
    /// In the order of the log.
    pub findings: Vec<(Finding<'k>, Standing)>,
    pub outcome: Outcome,
    /// The root among `findings`, and why it is.
    pub root: Option<(usize, Claim)>,
}

impl<'k> Verdict<'k> {
    pub fn of(knowledge: &'k Knowledge, log: &'k Log, context: Arc<Context>, is_last: bool, detail: Detail) -> Self {
        // The noise of a server's shutdown is only ever listed in the timeline.
        let matters = |sighting: &&Arc<Sighting>| {
            detail == Detail::Full || !(sighting.after_shutdown && context.run.has_started())
        };
        let mut sightings: Vec<_> = context.run.sightings.iter().filter(matters).collect();
        sightings.sort_by_key(|sighting| sighting.first);
        let mut verdict =
            Self { log, context: Arc::clone(&context), findings: Vec::new(), outcome: Outcome::Ok, root: None };
        // The first direct claim is the root unless something later unseats it, and a headline needs no more.
        let mut may_stop = detail == Detail::Headline;
        for finding in sightings.into_iter().filter_map(|sighting| Finding::of(knowledge, &context, sighting)) {
            let standing = standing_of(&finding);
            let is_first_direct =
                may_stop && standing == Standing::Open && verdict.claim_of(&finding) == Some(Claim::Direct);
            let is_settled = is_first_direct && !could_be_unseated(knowledge, &finding);
            may_stop &= !is_first_direct;
            verdict.findings.push((finding, standing));
            if is_settled {
                break;
            }
        }
        verdict.decide();
        if is_last
            && !matches!(verdict.outcome, Outcome::Failed | Outcome::Stalled)
            && verdict.judge_last_line(knowledge)
        {
            verdict.decide();
        }
        verdict
    }

    pub fn root(&self) -> Option<&Finding<'k>> {
        self.root.map(|(index, _)| &self.findings[index].0)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Stalled)
    }

    fn judge_last_line(&mut self, knowledge: &'k Knowledge) -> bool {
        let run = &self.context.run;
        let is_over = run.shutdown.is_some() || run.finished > 0 || self.log.is_prose;
        let Some(mut last) = self.log.last_line().filter(|_| !is_over) else { return false };
        run.place(&mut last);
        let subject = Subject { sighting: Arc::new(last), member: 0, hit: None };
        let found = Finding::by_conditions(knowledge, &self.context, Trigger::End, &subject);
        let is_found = found.is_some();
        self.findings.extend(found.map(|finding| (finding, Standing::Open)));
        is_found
    }

    fn decide(&mut self) {
        (self.outcome, self.root) = if let Some(root) = self.failure() {
            (if self.only_waits_follow(root) { Outcome::Stalled } else { Outcome::Failed }, Some(root))
        } else if let Some(wait) = self.open_wait() {
            (Outcome::Stalled, Some((self.explained_by_warning(wait).unwrap_or(wait), Claim::Wait)))
        } else if let Some(cost) = self.cost() {
            (Outcome::Degraded, Some((cost, Claim::Cost)))
        } else {
            (Outcome::Ok, None)
        };
    }

    fn indexed(&self) -> impl DoubleEndedIterator<Item = (usize, &Finding<'k>, Standing)> + Clone {
        self.findings.iter().enumerate().map(|(index, (finding, standing))| (index, finding, *standing))
    }

    /// The claim of a finding that would, if it stood, mean that the run failed.
    pub fn claim_of(&self, finding: &Finding<'k>) -> Option<Claim> {
        Some(match finding.class {
            Class::Known(Role::Cause) if self.is_fallout(finding) => Claim::Symptom,
            Class::Known(Role::Cause) => Claim::Direct,
            Class::Known(Role::Degraded) if finding.ended_the_program() => Claim::Direct,
            Class::Unknown if finding.subject.line().is_none() => Claim::Stray,
            Class::Unknown if self.is_fallout(finding) => Claim::Symptom,
            Class::Unknown if finding.subject.frame().is_some() => Claim::Direct,
            Class::Unknown => Claim::Bare,
            Class::Known(Role::Symptom) => Claim::Symptom,
            Class::Stray => Claim::Stray,
            Class::Known(Role::Wrapper) => Claim::Wrapper,
            _ => return None,
        })
    }

    fn is_fallout(&self, finding: &Finding<'k>) -> bool {
        self.indexed().any(|(_, other, standing)| {
            let is_trouble = !matches!(other.class, Class::Known(Role::Harmless) | Class::Hint);
            standing == Standing::Open
                && is_trouble
                && other.rule.id != finding.rule.id
                && other.rule.is_among(&finding.rule.fallout_of)
        })
    }

    fn failure(&self) -> Option<(usize, Claim)> {
        let open: Vec<(usize, Claim)> = self
            .indexed()
            .filter(|(_, _, standing)| *standing == Standing::Open)
            .filter_map(|(index, finding, _)| Some((index, self.claim_of(finding)?)))
            .collect();
        let sighting = |index: usize| self.findings[index].0.sighting();
        let lines_after = |index: usize| self.context.end.saturating_sub(sighting(index).last);
        let proves_failure = |&&(index, claim): &&(usize, Claim)| {
            let is_last = !sighting(index).was_running && lines_after(index) <= LAST_LINES;
            // Frames with neither a header nor an error are a listing of a stack, not a traceback.
            let has_header = sighting(index).is_exception && sighting(index).has_header;
            let is_handled =
                self.findings[index].0.was_printed_by_its_script() && lines_after(index) >= LINES_THAT_SHOW_LIFE;
            !is_handled && (claim != Claim::Stray || has_header || is_last)
        };
        let onset = sighting(open.iter().find(proves_failure)?.0).first;
        let is_near = |index: usize| sighting(index).last + NEARBY >= onset;
        let recalled = self
            .indexed()
            .filter(|(index, finding, standing)| is_near(*index) && self.may_be_recalled(finding, *standing, onset));
        let candidates = open.iter().copied().filter(|&(index, claim)| claim != Claim::Stray || is_near(index));
        let (index, claim) = candidates
            .chain(recalled.map(|(index, ..)| (index, Claim::Recalled)))
            .min_by_key(|&(index, claim)| (claim, self.is_second_hand(index, &open), index))?;
        Some((self.explained_by_warning(index).unwrap_or(index), claim))
    }

    /// Only the request or the process that met the error seemed to get past it, or it was logged as a warning.
    fn may_be_recalled(&self, finding: &Finding<'k>, standing: Standing, onset: u64) -> bool {
        let (sighting, run) = (finding.sighting(), &self.context.run);
        let came_up_since = run.came_up > sighting.last && run.came_up < onset;
        let is_error = match (finding.class, standing) {
            (Class::Hint, Standing::Open) => finding.rule.role == Role::Cause && !run.moved_after(sighting),
            (Class::Known(Role::Cause) | Class::Unknown, Standing::Survived | Standing::OneRequest) => {
                sighting.last < onset || standing == Standing::OneRequest
            }
            _ => false,
        };
        is_error && !came_up_since
    }

    /// An unknown error yields to a known cause that the same process met straight afterwards or
    /// that quotes it, and a headline yields to the traceback that it announces.
    fn is_second_hand(&self, index: usize, open: &[(usize, Claim)]) -> bool {
        let finding = &self.findings[index].0;
        open.iter().filter(|(other, claim)| *other != index && *claim == Claim::Direct).any(|(other, _)| {
            let other = &self.findings[*other].0;
            let (own, others) = (finding.sighting(), other.sighting());
            let was_caught = own.level.is_some() && own.last_by == others.last_by && own.last < others.first;
            finding.class == Class::Unknown && other.class == Class::Known(Role::Cause) && was_caught
        })
    }

    fn explained_by_warning(&self, failure: usize) -> Option<usize> {
        let failure = &self.findings[failure].0;
        let explains = |warning: &Finding<'k>| {
            warning.class == Class::Known(Role::Warning)
                && failure.rule.is_among(&warning.rule.causes)
                && warning.sighting().first <= failure.sighting().last
        };
        self.indexed().find(|(_, warning, _)| explains(warning)).map(|(index, ..)| index)
    }

    /// Of the waits that never ended, the one with the most to say, and of those the last.
    fn open_wait(&self) -> Option<usize> {
        let waits = self
            .indexed()
            .filter(|(_, finding, standing)| finding.class == Class::Known(Role::Wait) && *standing == Standing::Open);
        waits.max_by_key(|(_, finding, _)| (finding.rule.priority, finding.sighting().last)).map(|(index, ..)| index)
    }

    /// One process died, and the log ends with the others waiting for it.
    fn only_waits_follow(&self, (root, _): (usize, Claim)) -> bool {
        let failures = self
            .indexed()
            .filter(|(_, finding, standing)| *standing == Standing::Open && self.claim_of(finding).is_some());
        let last_failure = failures.map(|(_, finding, _)| finding.sighting().last).max().unwrap_or(0);
        let is_over = self.indexed().any(|(index, finding, _)| {
            index != root && finding.class == Class::Known(Role::Wrapper) && finding.ended_the_program()
        });
        !is_over && self.open_wait().is_some_and(|wait| self.findings[wait].0.sighting().last > last_failure)
    }

    /// What a run that works has paid for: refused requests, retries, errors while serving.
    /// The commonest cost whose reason is known comes first.
    fn cost(&self) -> Option<usize> {
        let rank = |finding: &Finding<'k>, standing: Standing| match (finding.class, standing) {
            (_, Standing::AfterShutdown) => None,
            (Class::Known(Role::Degraded), _) => Some((finding.rule.priority < 0, 0)),
            (Class::Known(Role::Cause), _) if finding.sighting().was_running || standing == Standing::OneRequest => {
                Some((false, 1))
            }
            (Class::Unknown, Standing::OneRequest) => Some((false, 2)),
            _ => None,
        };
        let costs = self.indexed().filter_map(|(index, finding, standing)| {
            Some((rank(finding, standing)?, Reverse(finding.scope.tally()?.count), index))
        });
        costs.min().map(|(.., index)| index)
    }
}

/// Whether the run's other findings could keep a direct claim from being the root of a plain failure.
fn could_be_unseated(knowledge: &Knowledge, finding: &Finding<'_>) -> bool {
    let hits = finding.scope.context.run.sightings.iter().flat_map(|sighting| &sighting.hits);
    let mut possible = hits.map(|hit| &knowledge.rules[hit.rule]).chain(knowledge.best_first(Trigger::Error));
    let may_be_second_hand = finding.class == Class::Unknown && finding.sighting().level.is_some();
    may_be_second_hand
        || finding.was_printed_by_its_script()
        || possible.any(|other| {
            other.role == Role::Wait || finding.rule.is_among(&other.causes) || other.is_among(&finding.rule.fallout_of)
        })
}

fn standing_of(finding: &Finding<'_>) -> Standing {
    let (sighting, run) = (finding.sighting(), &finding.scope.context.run);
    let is_wait = matches!(finding.class, Class::Known(Role::Wait));
    let could_be_request = matches!(finding.class, Class::Known(Role::Cause | Role::Degraded) | Class::Unknown);
    let is_server = || finding.scope.context.deployment.dialect().frontend == Frontend::Cli;
    let never_listened = run.came_up == 0 && !sighting.was_running && is_server();
    // A plain script has no banner, so one that is run again after Ctrl-C shows only by dying anew.
    let is_rerun = finding.class == Class::Known(Role::Cause)
        && finding.ended_the_program()
        && sighting.process_name.is_none()
        && !run.has_started()
        && run.shutdown.is_some_and(|order| order < sighting.first);
    if !is_rerun && (sighting.after_shutdown || run.shutdown.is_some_and(|order| order <= sighting.first)) {
        Standing::AfterShutdown
    } else if could_be_request
        && !finding.ended_the_program()
        && finding.scope.phase_in_frames().is_some_and(|phase| phase.one_request)
    {
        Standing::OneRequest
    } else if finding.ended_the_program() && (never_listened || !run.outlived(sighting)) {
        // A progress bar redraws itself as the interpreter exits, and a server that never came up
        // served nothing: such lines are another writer's.
        Standing::Open
    } else if run.went_on_after(sighting) || (is_wait && run.moved_after(sighting)) {
        Standing::Survived
    } else {
        Standing::Open
    }
}
