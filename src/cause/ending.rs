//! Judges where a run's log stops: in a wait, or without the evidence that `ok` needs.

use std::sync::Arc;

use super::{
    finding::{Class, Finding},
    run::Verdict,
    standing::Standing,
};
use crate::{
    facts::{Scope, Subject},
    observe::{self, Shows, Sighting},
    parse::Level,
    report::words::counted,
    rules::{Knowledge, Role, Trigger},
    thresholds::AT_END,
};

/// Why a run with no failure is not `ok`, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// Nothing shows whether the program got past this finding.
    UnresolvedError(usize),
    StartUpStops,
    NoSignOfLife,
}

impl<'k> Verdict<'k> {
    fn subject(&self, mut sighting: Sighting) -> Subject {
        self.context.run.place(&mut sighting);
        Subject { sighting: Arc::new(sighting), member: 0, hit: None }
    }

    /// What the rules for a log's end find in a line that repeats there, else in the last line.
    pub(super) fn at_end(&self, knowledge: &'k Knowledge) -> Option<Finding<'k>> {
        let run = &self.context.run;
        if run.exited > run.starting || self.log.is_prose {
            return None;
        }
        // A wait that someone gave up on with Ctrl-C was a stall all the same.
        let end = run.final_shutdown().map_or(run.end, |shutdown| shutdown.first - 1);
        let last = self.log.last_lines().next().filter(|_| run.final_shutdown().is_none() && !run.has_finished());
        self.log.repeated_lines(knowledge, run.start, end).into_iter().chain(last).find_map(|line| {
            let rules = knowledge.best_first(Trigger::End).filter(|rule| rule.role != Role::Inconclusive);
            Finding::by_conditions(rules, &self.context, &self.subject(line))
        })
    }

    /// `ok` needs evidence that the program came up, finished or was asked to stop.
    pub(super) fn find_doubt(&self) -> Option<Doubt> {
        let (run, facts) = (&self.context.run, &self.context.deployment.facts);
        let stopped = run.final_shutdown().map_or(0, |shutdown| shutdown.last);
        let is_unresolved = |finding: &Finding<'k>| {
            let sighting = finding.sighting();
            let may_be_fatal = match finding.class {
                Class::Stray => self.lines_after(sighting) <= AT_END,
                _ => self.claim_of(finding).is_some(),
            };
            may_be_fatal && run.signs.latest().max(stopped).max(run.exited) < sighting.last
        };
        let state = facts.get("container_state");
        let is_ready = state == Some("running") && facts.get("readiness") == Some("yes");
        // A script's own output after its engine's start-up lines may be its whole job.
        let ends_in_start_up = || {
            let is_progress = |line: &Sighting| observe::shows(self.context.knowledge(), line) == Shows::Progress;
            self.log.last_lines().next().is_some_and(|line| line.is_logged() || is_progress(&line))
        };
        // vLLM logs a few lines before its banner.
        let has_started_again = || {
            let is_start_up_line = |line: Sighting| {
                line.first > stopped
                    && line.level == Some(Level::Info)
                    && observe::states_fact(self.context.knowledge(), &line)
            };
            stopped > 0 && run.end == self.log.lines && self.log.last_lines().next().is_some_and(is_start_up_line)
        };
        let mut open = self.indexed().filter(|(.., standing)| *standing == Standing::Open);
        match open.rfind(|(_, finding, _)| is_unresolved(finding)) {
            Some((index, ..)) if state != Some("running") => Some(Doubt::UnresolvedError(index)),
            _ if run.is_server() && has_started_again() => Some(Doubt::NoSignOfLife),
            _ if stopped > run.starting || run.is_up() || run.has_finished() => None,
            _ if state == Some("completed") || (is_ready && !run.is_server()) => None,
            _ if run.is_starting() && (run.is_server() || (run.phase.is_some() && ends_in_start_up())) => {
                Some(Doubt::StartUpStops)
            }
            _ if state == Some("running") => None,
            _ => Some(Doubt::NoSignOfLife),
        }
    }

    /// The rule that says why the outcome is unknown, and what would settle it.
    pub(super) fn explain_doubt(&self, knowledge: &'k Knowledge) -> Option<Finding<'k>> {
        let (subject, doubt) = match self.doubt? {
            Doubt::UnresolvedError(index) => (self.findings[index].0.subject.clone(), "error"),
            Doubt::StartUpStops => (self.subject(self.log.last_lines().next()?), "start-up"),
            Doubt::NoSignOfLife => (self.subject(self.log.last_lines().next()?), "no-sign"),
        };
        let scope = Scope::new(&self.context, Some(subject.clone())).with("doubt", doubt.into());
        let rules = knowledge.best_first(Trigger::End).filter(|rule| rule.role == Role::Inconclusive);
        Finding::in_scope(rules, scope, &subject)
    }

    /// What shows that nothing is wrong.
    pub(super) fn evidence_of_health(&self, knowledge: &Knowledge) -> String {
        let (run, scope) = (&self.context.run, Scope::new(&self.context, None));
        let requests = scope.lookup("requests").and_then(|count| u64::try_from(count).ok()).filter(|&count| count > 0);
        let requests = requests.map(|count| counted(count, "request"));
        let joined = |joint: &str| requests.as_ref().map(|requests| format!("{joint} {requests}")).unwrap_or_default();
        let last = self.log.last_lines().next().map(|line| observe::shows(knowledge, &line));
        let phase =
            scope.phase().filter(|phase| phase.running && matches!(last, Some(Shows::Progress | Shows::Answering)));
        match (phase, self.context.deployment.facts.get("container_state")) {
            _ if run.final_shutdown().is_some() => format!("it was asked to stop{}", joined(" after")),
            _ if run.has_finished() => "it ran to its end".to_owned(),
            (_, Some("completed")) => format!("its container ended normally{}", joined(" after")),
            (Some(phase), _) if run.is_up() => format!("the log ends while {}{}", phase.doing, joined(", after")),
            _ if run.is_up() => format!("it came up{}", joined(" and took")),
            _ => "its container is running".to_owned(),
        }
    }
}
