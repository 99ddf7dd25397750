//! Merges a finding that recurs, and several similar findings, into one diagnosis each.

use std::collections::HashMap;
use std::hash::Hash;

use super::Problem;
use crate::{
    report::{Applicability, Diagnosis, Fix, Role, words::summary_of},
    rules::Template,
};

/// Fewer similar findings are easier to read one by one.
const SMALLEST_GROUP: usize = 3;
const MOST_LINES_OF_A_FINDING: usize = 5;

/// What stops the launch comes first. Otherwise the order is kept.
pub fn grouped(problems: Vec<Problem>) -> Vec<Diagnosis> {
    let wording = |Problem { diagnosis, .. }: &Problem| {
        let fixes: Vec<_> = diagnosis.fixes.iter().map(|fix| fix.summary.clone()).collect();
        (diagnosis.title.clone(), diagnosis.explanation.clone(), fixes)
    };
    let findings = partition(problems, wording).into_iter().filter_map(recurring).collect();
    let sorts =
        partition(findings, |problem| group_title(problem, 0).unwrap_or_else(|| problem.diagnosis.title.clone()));
    let merge = |sort: Vec<Problem>| {
        let title = group_title(&sort[0], sort.len()).filter(|_| sort.len() >= SMALLEST_GROUP);
        let closing = group_templates(&sort[0]).get(1).and_then(|text| sort[0].scope.render(text).ok());
        let diagnoses: Vec<_> = sort.into_iter().map(|problem| problem.diagnosis).collect();
        title.map(|title| vec![merged(title, closing, &diagnoses)]).unwrap_or(diagnoses)
    };
    let mut diagnoses: Vec<_> = sorts.into_iter().flat_map(merge).collect();
    diagnoses.sort_by_key(|diagnosis| diagnosis.role != Role::Root);
    diagnoses
}

/// Groups by key, in the order in which each key first appears.
fn partition<K: Hash + Eq>(problems: Vec<Problem>, key: impl Fn(&Problem) -> K) -> Vec<Vec<Problem>> {
    let (mut places, mut sets) = (HashMap::new(), Vec::<Vec<Problem>>::new());
    for problem in problems {
        let place = *places.entry(key(&problem)).or_insert(sets.len());
        sets.resize_with(sets.len().max(place + 1), Vec::new);
        sets[place].push(problem);
    }
    sets
}

fn group_templates(problem: &Problem) -> &[Template] {
    problem.scope.context.rule_set().rule(&problem.diagnosis.rule).map_or(&[], |rule| &rule.group)
}

fn group_title(problem: &Problem, count: usize) -> Option<String> {
    problem.scope.with("count", count.into()).render(group_templates(problem).first()?).ok()
}

/// The first of identical problems, with the lines of all as its evidence.
fn recurring(same: Vec<Problem>) -> Option<Problem> {
    let mut evidence: Vec<_> = same.iter().flat_map(|problem| problem.diagnosis.evidence.clone()).collect();
    evidence.dedup();
    let mut first = same.into_iter().next()?;
    first.diagnosis.count = evidence.len() as u64;
    evidence.truncate(MOST_LINES_OF_A_FINDING);
    first.diagnosis.evidence = evidence;
    Some(first)
}

fn merged(title: String, closing: Option<String>, findings: &[Diagnosis]) -> Diagnosis {
    let mut evidence: Vec<_> = findings.iter().flat_map(|finding| finding.evidence.clone()).collect();
    evidence.sort_by(|one, other| (&one.source, one.line).cmp(&(&other.source, other.line)));
    evidence.dedup();
    // The title and the closing paragraph say what all have in common.
    let is_shared = |sentence: &&str| findings.iter().all(|finding| finding.explanation.contains(sentence));
    let own = findings.iter().map(|finding| {
        let more = sentences(&finding.explanation).filter(|sentence| !is_shared(sentence));
        more.fold(format!("- {}.", finding.title), |line, sentence| format!("{line} {sentence}"))
    });
    let list = own.collect::<Vec<_>>().join("\n");
    let explanation = closing.map_or(list.clone(), |closing| format!("{list}\n\n{closing}"));

    let fixes: Vec<&Fix> = findings.iter().filter_map(|finding| finding.fixes.first()).collect();
    let changes: Vec<_> = fixes.iter().flat_map(|fix| fix.changes.clone()).collect();
    let joined = |text: fn(&Fix) -> &str| {
        let mut texts: Vec<_> = fixes.iter().map(|fix| text(fix)).filter(|text| !text.is_empty()).collect();
        texts.dedup();
        texts.join(" ")
    };
    let summary = if changes.is_empty() { joined(|fix| &fix.summary) } else { summary_of(&changes) };
    let applicability = fixes.iter().map(|fix| fix.applicability).reduce(Applicability::and).unwrap_or_default();
    let verify = fixes.iter().find_map(|fix| fix.verify.clone());
    let fix = Fix { summary, tradeoff: joined(|fix| &fix.tradeoff), changes, applicability, verify, ..Fix::default() };
    let fixes = if fixes.is_empty() { Vec::new() } else { vec![fix] };
    Diagnosis { title, explanation, evidence, fixes, count: 1, ..findings[0].clone() }
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(". ").map(str::trim)
}
