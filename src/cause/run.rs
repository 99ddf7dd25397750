//! Judges one run: which errors still stand at its end, and which of those came first.

use std::{cmp::Reverse, sync::Arc};

use super::{
    ending::Doubt,
    finding::{Class, Finding},
    standing::{self, Standing},
};
use crate::{
    facts::Context,
    observe::{Log, ShutdownRelation, Sighting},
    parse::Level,
    report::Outcome,
    rules::{Knowledge, Role},
    thresholds::{AT_END, NEAR_FAILURE, OUTPUT_AFTER_HANDLED_ERROR},
};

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
    /// Why the outcome is unknown.
    pub doubt: Option<Doubt>,
}

impl<'k> Verdict<'k> {
    pub fn of(knowledge: &'k Knowledge, log: &'k Log, context: Arc<Context>, is_last: bool) -> Self {
        let mut sightings: Vec<_> = context.run.sightings.iter().collect();
        sightings.sort_by_key(|sighting| sighting.first);
        let found: Vec<_> =
            sightings.into_iter().filter_map(|sighting| Finding::of(knowledge, &context, sighting)).collect();
        let standings = standing::of_all(&context.run, &found);
        let findings = found.into_iter().zip(standings).collect();
        let mut verdict =
            Self { log, context: Arc::clone(&context), findings, outcome: Outcome::Ok, root: None, doubt: None };
        let got_past: Vec<usize> =
            verdict.indexed().filter_map(|one| verdict.was_got_past(one).then_some(one.0)).collect();
        got_past.into_iter().for_each(|index| verdict.findings[index].1 = Standing::Survived);
        verdict.decide();
        if is_last && !verdict.has_failed() {
            let found = verdict.at_end(knowledge);
            verdict.findings.extend(found.into_iter().map(|finding| (finding, Standing::Open)));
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

    /// What failed was not the program that had been asked to stop.
    pub fn failed_after_shutdown(&self) -> bool {
        let is_later = |root: &Finding<'k>| {
            !matches!(root.sighting().shutdown, ShutdownRelation::Before | ShutdownRelation::Asked)
        };
        self.has_failed() && self.root().is_some_and(is_later)
    }

    /// The failure is final, or a known cause has stopped the start-up.
    pub fn is_conclusive(&self) -> bool {
        let stops_start_up =
            |root: &Finding<'k>| root.class == Class::Known(Role::Cause) && !root.sighting().was_running;
        self.root().is_some_and(stops_start_up)
            || self.indexed().any(|(_, finding, standing)| standing == Standing::Open && finding.is_final())
    }

    pub(super) fn decide(&mut self) {
        (self.outcome, self.root) = if let Some(root) = self.failure() {
            (if self.only_waits_follow(root) { Outcome::Stalled } else { Outcome::Failed }, Some(root))
        } else if let Some(wait) = self.open_wait() {
            (Outcome::Stalled, Some((self.explained_by_warning(wait).unwrap_or(wait), Claim::Wait)))
        } else if let Some(cost) = self.cost() {
            (Outcome::Degraded, Some((cost, Claim::Cost)))
        } else {
            (Outcome::Ok, None)
        };
        self.doubt = if self.root.is_none() { self.find_doubt() } else { None };
        if self.doubt.is_some() {
            self.outcome = Outcome::Unknown;
        }
    }

    pub(super) fn indexed(&self) -> impl DoubleEndedIterator<Item = (usize, &Finding<'k>, Standing)> + Clone {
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

    /// The error that the run failed of, if it failed: of those that still stand, or that closely
    /// precede the failure, the earliest with the best claim.
    fn failure(&self) -> Option<(usize, Claim)> {
        let open: Vec<(usize, Claim)> = self
            .indexed()
            .filter(|(_, _, standing)| *standing == Standing::Open)
            .filter_map(|(index, finding, _)| Some((index, self.claim_of(finding)?)))
            .collect();
        let sighting = |index: usize| self.findings[index].0.sighting();
        let &(first, _) = open.iter().find(|&&(index, claim)| self.proves_failure(&self.findings[index].0, claim))?;
        let onset = sighting(first).first;
        let is_near = |index: usize| sighting(index).last + NEAR_FAILURE >= onset;
        let recalled = self
            .indexed()
            .filter(|(index, finding, standing)| is_near(*index) && self.may_be_recalled(finding, *standing, onset));
        let candidates = open.iter().copied().filter(|&(index, claim)| claim != Claim::Stray || is_near(index));
        let (index, claim) = candidates
            .chain(recalled.map(|(index, ..)| (index, Claim::Recalled)))
            .min_by_key(|&(index, claim)| (claim, self.is_outranked(index, &open), index))?;
        Some((self.explained_by_warning(index).unwrap_or(index), claim))
    }

    pub(super) fn lines_after(&self, sighting: &Sighting) -> u64 {
        self.context.end.saturating_sub(sighting.last)
    }

    /// Whether an error that still stands shows, by itself, that the run failed.
    fn proves_failure(&self, finding: &Finding<'k>, claim: Claim) -> bool {
        let (sighting, run) = (finding.sighting(), &self.context.run);
        if finding.was_printed_by_its_script() && !finding.is_final() {
            return self.lines_after(sighting) < OUTPUT_AFTER_HANDLED_ERROR || run.is_starting();
        }
        // Frames with neither a header nor an error are a listing of a stack, not a traceback.
        if claim != Claim::Stray || (sighting.is_exception && sighting.has_header) {
            return true;
        }
        let ends_start_up = || {
            let mut later = self.log.last_lines().take_while(|line| line.last > sighting.last);
            run.is_starting() && run.end == self.log.lines && !later.any(|line| line.is_logged())
        };
        let is_last = self.lines_after(sighting) <= AT_END || (sighting.is_logged() && ends_start_up());
        let went_on = run.signs.has_unbuffered_sign_after(sighting)
            || (run.signs.moved_after(sighting) && finding.holds("requests"));
        (is_last && !sighting.was_running) || (!went_on && finding.holds("says_it_is_fatal"))
    }

    /// Only the request or the process that met the error seemed to get past it, or it was logged as a warning.
    fn may_be_recalled(&self, finding: &Finding<'k>, standing: Standing, onset: u64) -> bool {
        let (sighting, run) = (finding.sighting(), &self.context.run);
        let stopped = run.shutdown.as_ref().map_or(0, |shutdown| shutdown.first);
        let is_between = |order: u64| order > sighting.last && order < onset;
        let is_of_another_start = [run.signs.came_up, run.signs.finished, run.starting, stopped].map(is_between);
        let is_error = match (finding.class, standing) {
            (Class::Hint, Standing::Open) => finding.rule.role == Role::Cause && !run.signs.moved_after(sighting),
            (Class::Known(Role::Cause) | Class::Unknown, Standing::Survived | Standing::OneRequest) => {
                let is_announced = sighting.follows_error_record && sighting.first == onset + 1;
                sighting.last < onset || is_announced || standing == Standing::OneRequest
            }
            _ => false,
        };
        is_error && !is_of_another_start.contains(&true)
    }

    /// Its process logged it and then something routine, and the program died of a later exception.
    fn was_got_past(&self, (index, finding, standing): (usize, &Finding<'k>, Standing)) -> bool {
        let own = finding.sighting();
        let is_later_death = |(_, other, standing): (usize, &Finding<'k>, Standing)| {
            standing == Standing::Open
                && own.next_routine_record < other.sighting().first
                && other.subject.frame().is_some()
                && self.claim_of(other) == Some(Claim::Direct)
                && self.is_at_death(other.sighting())
        };
        standing == Standing::Open
            && (own.level >= Some(Level::Error) || own.follows_error_record || finding.was_printed_by_its_script())
            && own.next_routine_record > own.last
            && !self.is_at_death(own)
            && self.indexed().skip(index + 1).any(is_later_death)
    }

    /// An unknown error yields to a known cause that its process met after catching it, and one in a
    /// helper thread to an error that ended the program.
    fn is_outranked(&self, index: usize, open: &[(usize, Claim)]) -> bool {
        let finding = &self.findings[index].0;
        let own = finding.sighting();
        let outranks = |other: &Finding<'k>| {
            let later = other.sighting();
            let was_caught = own.level.is_some() && own.last_by.id == later.last_by.id && own.last < later.first;
            (was_caught && other.class == Class::Known(Role::Cause))
                || (own.in_thread && !later.in_thread && other.is_final())
        };
        let mut direct = open.iter().filter(|(other, claim)| *other != index && *claim == Claim::Direct);
        finding.class == Class::Unknown && direct.any(|(other, _)| outranks(&self.findings[*other].0))
    }

    /// It is final, or its process had already said that it was dying.
    fn is_at_death(&self, sighting: &Sighting) -> bool {
        self.indexed().any(|(_, finding, standing)| {
            let death = finding.sighting();
            standing == Standing::Open
                && death.first <= sighting.first
                && (death.first == sighting.first || death.last_by.id == sighting.last_by.id)
                && finding.is_final()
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
