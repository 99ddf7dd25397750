//! Says why each error was or was not blamed.

use super::{
    finding::{Class, Finding},
    run::{Claim, Verdict},
    standing::Standing,
};
use crate::{report::Step, rules::Role};

/// The rest of a long list is rarely more than repetition.
const MOST_STEPS: usize = 40;

pub fn steps(verdict: &Verdict<'_>, is_deciding: bool) -> Vec<Step> {
    let root = verdict.root.filter(|_| is_deciding);
    let first = root.map_or(0, |(index, _)| index.saturating_sub(MOST_STEPS / 2));
    let shown = verdict.findings.iter().enumerate().skip(first).take(MOST_STEPS);
    shown
        .map(|(index, (finding, standing))| {
            let evidence = finding.evidence(verdict.log);
            let reason = match root {
                Some((root, claim)) if root == index => why_root(claim),
                _ => why_not(finding, *standing, verdict.has_failed()),
            };
            let rule = Some(finding.rule.id.clone()).filter(|_| finding.subject.hit.is_some());
            Step { source: evidence.source, line: evidence.line, text: evidence.text, rule, verdict: reason.to_owned() }
        })
        .collect()
}

fn why_root(claim: Claim) -> &'static str {
    match claim {
        Claim::Direct => "root: the first error that the program did not get past",
        Claim::Recalled => "root: it looked survived, but a failure that nothing else explains follows closely",
        Claim::Bare => "root: the first error, though it has no traceback",
        Claim::Symptom => "root: usually a consequence, but the log holds no cause for it",
        Claim::Stray => "root: the only line that says what went wrong",
        Claim::Wrapper => "root: only a wrapper, as the log holds nothing beneath it",
        Claim::Wait => "root: the log ends in this wait",
        Claim::Cost => "root: the program went on, but this cost it something",
    }
}

fn why_not(finding: &Finding<'_>, standing: Standing, has_failed: bool) -> &'static str {
    match (finding.class, standing) {
        (Class::Known(Role::Harmless), _) => "known to be harmless",
        (Class::Known(Role::Warning), _) => "a warning",
        (_, Standing::AfterShutdown) => "noise: a shutdown had been asked for",
        (Class::Hint, _) => "logged below ERROR, so the program had caught it",
        (Class::Known(Role::Degraded), _) => "a cost, not a failure",
        (_, Standing::OneRequest) => "failed one request, not the server",
        (Class::Known(Role::Wait), Standing::Survived) => "the wait ended",
        (_, Standing::Survived) => "the program went on working",
        (Class::Known(Role::Wait), _) => "a wait that never ended",
        (Class::Known(Role::Wrapper), _) => "a wrapper",
        (Class::Known(Role::Symptom), _) => "what others see when a process fails",
        (Class::Stray, _) if !has_failed => "an ERROR line, but nothing shows that it stopped the program",
        _ if !has_failed => "the script printed it and went on; nothing shows whether it recovered",
        _ => "the same failure again, or one that followed it",
    }
}
