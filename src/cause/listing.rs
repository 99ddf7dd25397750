//! Lists the root, its fallout, earlier failures and warnings, each once.

use super::{
    finding::{Class, Finding},
    history::History,
    run::{Claim, Verdict},
    standing::Standing,
};
use crate::{
    report::{self, Diagnosis},
    rules,
};

const MOST_OF_A_ROLE: usize = 12;

/// Whether two findings are one failure, as ranks and wrappers repeat it.
pub fn is_same(one: &Finding<'_>, other: &Finding<'_>) -> bool {
    let text =
        |finding: &Finding<'_>| finding.subject.line().map(|(_, text)| text.replace(|c: char| c.is_ascii_digit(), ""));
    let quotes =
        || text(one).zip(text(other)).is_some_and(|(one, other)| one.ends_with(&other) || other.ends_with(&one));
    let Some(hit) = one.subject.hit() else { return quotes() };
    let is_same_value = |per: &str| other.subject.hit().and_then(|other| other.group(per)) == hit.group(per);
    one.rule.id == other.rule.id && one.rule.per.as_deref().is_none_or(is_same_value)
}

/// Diagnoses in the order added, each failure once.
#[derive(Default)]
struct Listing<'a, 'k> {
    listed: Vec<(&'a Finding<'k>, report::Role)>,
    diagnoses: Vec<Diagnosis>,
}

impl<'a, 'k> Listing<'a, 'k> {
    fn add(&mut self, verdict: &Verdict<'k>, finding: &'a Finding<'k>, role: report::Role) {
        let is_full = self.listed.iter().filter(|(_, listed)| *listed == role).count() == MOST_OF_A_ROLE;
        if !is_full && !self.listed.iter().any(|(listed, _)| is_same(listed, finding)) {
            self.listed.push((finding, role));
            self.diagnoses.push(finding.diagnosis(verdict.log, role));
        }
    }
}

pub fn diagnoses<'k>(main: &History<'k>, histories: &[History<'k>]) -> Vec<Diagnosis> {
    let verdict = main.verdict();
    let mut listing = Listing::default();
    if let Some(root) = verdict.root() {
        listing.add(verdict, root, report::Role::Root);
    }
    // In a pasted thread, each block's error is somebody's own.
    for (run, root) in histories.iter().flat_map(History::other_failures).filter(|(run, _)| run.log.is_prose) {
        let is_own = run.root.is_some_and(|(_, claim)| claim <= Claim::Bare);
        listing.add(run, root, if is_own { report::Role::Root } else { report::Role::Fallout });
    }
    let current = || std::iter::once(main).chain(histories).map(History::verdict);
    for run in current().filter(|run| run.has_failed()) {
        for (finding, _) in run.findings.iter().filter(|(_, standing)| *standing == Standing::Open) {
            let is_failure = run.claim_of(finding).is_some_and(|claim| claim != Claim::Stray);
            // A second rule for the root's kind is the same event seen again, not a consequence of it.
            let restates = finding.class == Class::Known(rules::Role::Cause)
                && verdict.root().is_some_and(|root| root.rule.kind == finding.rule.kind && root.rule.kind != "other");
            if (is_failure && !restates) || finding.class == Class::Known(rules::Role::Wait) {
                listing.add(run, finding, report::Role::Fallout);
            }
        }
    }
    for (run, root) in histories.iter().flat_map(History::other_failures) {
        listing.add(run, root, report::Role::Earlier);
    }
    for run in current() {
        for (finding, standing) in &run.findings {
            let is_cost = match (finding.class, standing) {
                (_, Standing::AfterShutdown) => false,
                (Class::Known(rules::Role::Warning | rules::Role::Degraded), _) => true,
                (Class::Known(rules::Role::Cause), Standing::Survived | Standing::OneRequest) => {
                    finding.sighting().was_running
                }
                _ => false,
            };
            if is_cost {
                listing.add(run, finding, report::Role::Warning);
            }
        }
    }
    listing.diagnoses
}
