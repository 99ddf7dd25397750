//! Decides whether a run failed, and which error is the root cause. `docs/verdicts.md` gives the same steps.

use super::{
    finding::{Class, Finding, Recovery},
    run::{Root, RootRank, RunVerdict},
};
use crate::{
    engine::{
        observe::{ErrorGroup, Ordinal},
        thresholds::{AT_END, NEAR_FAILURE, OUTPUT_AFTER_HANDLED_ERROR},
    },
    logs::parse::Level,
    rules::RuleRole,
};

/// An error that could be the root cause.
#[derive(Clone, Copy)]
struct RootCandidate<'v, 'k> {
    error: &'v Finding<'k>,
    rank: RootRank,
}

impl<'k> RunVerdict<'k> {
    /// The root cause, if the run failed.
    ///
    /// 1. The run failed if an unrecovered error proves it. The first that does marks the onset.
    /// 2. The candidates are the unrecovered errors, and those near the onset that only seemed survived.
    /// 3. The root is the earliest candidate of the best rank, or a warning that explains it.
    pub fn failure<'v>(&'v self) -> Option<Root> {
        let ranked = |error: &'v Finding<'k>| Some(RootCandidate { error, rank: self.rank_of(error)? });
        let unrecovered: Vec<_> = self.unrecovered().filter_map(ranked).collect();
        let onset = unrecovered.iter().find(|&&one| self.proves_failure(one))?.error.error_group().first;
        // A mere ERROR line, or an error that seemed survived, counts only if it is near the onset.
        let is_near = |error: &Finding<'k>| error.error_group().last + NEAR_FAILURE >= onset;
        let open = unrecovered.iter().copied().filter(|one| one.rank != RootRank::ErrorLine || is_near(one.error));
        let survived = self.findings.iter().filter(|error| is_near(error) && self.only_seemed_survived(error, onset));
        let candidates = open.chain(survived.map(|error| RootCandidate { error, rank: RootRank::SeemedSurvived }));
        let best = candidates.min_by_key(|one| (one.rank, is_outranked(one.error, &unrecovered), one.error.index))?;
        Some(self.root_for(best.error, best.rank))
    }

    /// The finding as the root, unless an earlier warning's rule lists it under `causes`.
    pub fn root_for(&self, finding: &Finding<'k>, rank: RootRank) -> Root {
        let explains = |warning: &&Finding<'k>| {
            warning.class == Class::Known(RuleRole::Warning)
                && finding.rule.is_among(&warning.rule.causes)
                && warning.error_group().first <= finding.error_group().last
        };
        Root { index: self.findings.iter().find(explains).unwrap_or(finding).index, rank }
    }

    /// `None` if the finding would not mean a failure even if the program never recovered from it.
    pub fn rank_of(&self, finding: &Finding<'k>) -> Option<RootRank> {
        Some(match finding.class {
            Class::Unknown if finding.subject.line().is_none() => RootRank::ErrorLine,
            Class::Known(RuleRole::Cause) | Class::Unknown if self.is_fallout(finding) => RootRank::Symptom,
            Class::Known(RuleRole::Cause) => RootRank::Direct,
            Class::Known(RuleRole::Degraded) if finding.ended_the_program() => RootRank::Direct,
            Class::Unknown if finding.subject.frame().is_some() => RootRank::Direct,
            Class::Unknown => RootRank::NoTraceback,
            Class::Known(RuleRole::Symptom) => RootRank::Symptom,
            Class::Stray => RootRank::ErrorLine,
            Class::Known(RuleRole::Wrapper) => RootRank::Wrapper,
            _ => return None,
        })
    }

    /// Its rule lists another unrecovered finding under `fallout_of`.
    fn is_fallout(&self, finding: &Finding<'k>) -> bool {
        self.unrecovered().any(|other| {
            !matches!(other.class, Class::Known(RuleRole::Harmless) | Class::Hint)
                && other.rule.id != finding.rule.id
                && other.rule.is_among(&finding.rule.fallout_of)
        })
    }

    /// Whether an unrecovered error shows, by itself, that the run failed.
    fn proves_failure(&self, RootCandidate { error, rank }: RootCandidate<'_, 'k>) -> bool {
        let (group, run) = (error.error_group(), &self.run);
        if error.was_printed_by_its_script() && !error.is_final() {
            return self.lines_after(group) < OUTPUT_AFTER_HANDLED_ERROR || run.is_starting();
        }
        // Frames with neither a header nor a message are a stack dump, not a traceback.
        if rank != RootRank::ErrorLine || (group.is_exception && group.has_header) {
            return true;
        }
        let ends_start_up = || {
            let mut later = self.log.last_lines().take_while(|line| line.last > group.last);
            run.is_starting() && self.ends_the_log() && !later.any(|line| line.is_logged())
        };
        let is_last = self.lines_after(group) <= AT_END || (group.is_logged() && ends_start_up());
        let went_on =
            run.signs.has_unbuffered_sign_after(group) || (run.signs.moved_after(group) && error.holds("requests"));
        (is_last && !group.was_running) || (!went_on && error.holds("says_it_is_fatal"))
    }

    /// True for an error that the program seemed to survive, or logged below ERROR, with no new start before the onset.
    fn only_seemed_survived(&self, finding: &Finding<'k>, onset: Ordinal) -> bool {
        let (group, run) = (finding.error_group(), &self.run);
        let stopped = run.shutdown.as_ref().map(|shutdown| shutdown.first);
        let mut milestones = [run.signs.came_up, run.signs.finished, run.starting, stopped].into_iter().flatten();
        let is_error = match (finding.class, finding.recovery) {
            (Class::Hint, Recovery::Open) => finding.rule.role == RuleRole::Cause && !run.signs.moved_after(group),
            (Class::Known(RuleRole::Cause) | Class::Unknown, Recovery::OneRequest) => true,
            (Class::Known(RuleRole::Cause) | Class::Unknown, Recovery::Survived) => {
                group.last < onset || (group.follows_error_record && group.first == onset + 1)
            }
            _ => false,
        };
        is_error && !milestones.any(|at| group.last < at && at < onset)
    }

    /// Marks as survived each error that [`Self::was_handled`].
    pub fn clear_handled_errors(&mut self) {
        let handled: Vec<_> = self.unrecovered().filter(|one| self.was_handled(one)).map(|one| one.index).collect();
        for index in handled {
            self.findings[index].recovery = Recovery::Survived;
        }
    }

    /// Its process logged it and then a routine line, and the program died of a later exception.
    fn was_handled(&self, finding: &Finding<'k>) -> bool {
        let own = finding.error_group();
        let is_later_death = |other: &Finding<'k>| {
            other.index > finding.index
                && own.next_routine_record < Some(other.error_group().first)
                && other.subject.frame().is_some()
                && self.rank_of(other) == Some(RootRank::Direct)
                && self.is_at_death(other.error_group())
        };
        (own.level >= Some(Level::Error) || own.follows_error_record || finding.was_printed_by_its_script())
            && own.next_routine_record > Some(own.last)
            && !self.is_at_death(own)
            && self.unrecovered().any(is_later_death)
    }

    /// It is final, or follows a final error of the same process.
    fn is_at_death(&self, group: &ErrorGroup) -> bool {
        self.unrecovered().any(|finding| {
            let death = finding.error_group();
            death.first <= group.first
                && (death.first == group.first || death.last_by.id == group.last_by.id)
                && finding.is_final()
        })
    }
}

/// True for an unknown error that its process logged and then followed with a known cause, and for
/// one in a helper thread when an error in a main thread ended the program.
fn is_outranked(error: &Finding<'_>, unrecovered: &[RootCandidate<'_, '_>]) -> bool {
    let own = error.error_group();
    let outranks = |other: &Finding<'_>| {
        let later = other.error_group();
        let was_caught = own.level.is_some() && own.last_by.id == later.last_by.id && own.last < later.first;
        (was_caught && other.class == Class::Known(RuleRole::Cause))
            || (own.in_thread && !later.in_thread && other.is_final())
    };
    let mut direct =
        unrecovered.iter().filter(|other| other.error.index != error.index && other.rank == RootRank::Direct);
    error.class == Class::Unknown && direct.any(|other| outranks(other.error))
}
