//! Recognizes a message that was shortened or quoted, when no specific rule explains it.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use itertools::Itertools;

use crate::{
    engine::{
        cause::{self, Inputs, Judgement},
        observe::{ChainMember, ErrorGroup, Hit, LineMeaning, Log, meaning_of, states_fact},
    },
    logs::{
        lists,
        parse::{Level, Line},
        unwrap,
    },
    report::{Confidence, Diagnosis, Outcome},
    rules::{Band, Kind, PartialMatch, Priority, RuleRole, RuleSet},
};

/// An input of more lines than this is a log, whose messages are whole, though they may be in an error body.
const MOST_LINES: u64 = 16;
/// A line that only names a setting is taken for an error only if the input has no more lines than this.
const MOST_LINES_OF_A_TITLE: usize = 2;
const LONGEST_MESSAGE: usize = 1000;
/// The least letters of a pattern that identify it: if next to nothing of it is missing; if they are half of the
/// text; and whatever else the text holds.
const ENOUGH_IF_WHOLE: usize = 10;
const ENOUGH_IF_HALF: usize = 20;
const ENOUGH: usize = 36;
/// About the length of an exception's type.
const NEXT_TO_NOTHING: usize = 15;
/// The type of an exception whose own was left out.
const UNNAMED: &str = "Error";
const NOTE: &str =
    "the message is incomplete, so it was recognized by the words that remain. The whole log would tell more.";

/// A line that may hold a message, with its place in the log.
struct Candidate {
    group: ErrorGroup,
    member: usize,
    line: usize,
}

/// Replaces a judgement that explains nothing with one that does, if a line is part of a known message.
pub fn revise(inputs: &Inputs<'_>, logs: &[Log], judgement: &mut Judgement) {
    let rule_set = &*inputs.catalogue.0;
    let [log] = logs else { return };
    let to_beat = match judgement.report.root() {
        _ if judgement.report.is_of_launch() => return,
        Some(root) if root.unrecognised => None,
        Some(root) => match rule_set.rule(&root.rule).filter(|rule| rule.priority.band() < Band::Normal) {
            Some(generic) => Some(generic.priority),
            None => return,
        },
        None if judgement.has_denial => return,
        None if judgement.report.outcome == Outcome::Unknown && log.lines <= MOST_LINES => None,
        None => return,
    };
    let mut candidates = match judgement.report.root().and_then(|root| root.evidence.first()) {
        Some(blamed) if log.lines > MOST_LINES => {
            let is_body = |line: &Line| line.number == blamed.line && unwrap::body_message(&line.text).is_some();
            lines_of_errors(log, |_, line| is_body(line))
        }
        // A generic pattern matched it as it stands, so a special case's words are absent, not lost.
        _ if to_beat.is_some() => lines_of_errors(log, |_, line| is_marked(&line.text)),
        _ => candidates(rule_set, log),
    };
    let is_harmless = |hit: &Hit| rule_set.rules[hit.rule].role == RuleRole::Harmless;
    candidates.retain(|candidate| !candidate.group.hits.iter().any(is_harmless));
    if candidates.is_empty() {
        return;
    }
    let deployment = judgement.context.as_ref().map(|context| &context.deployment);
    let launch = inputs.launch.clone().or_else(|| deployment?.launch.clone());
    let inputs = Inputs { launch, assumed: deployment.map_or(inputs.assumed, |own| &own.facts), ..*inputs };
    let is_title = judgement.report.root().is_none() && log.last_lines().count() <= MOST_LINES_OF_A_TITLE;
    let by_pattern = candidates.iter().find_map(|candidate| candidate.by_pattern(&inputs, log, to_beat));
    let by_words = || candidates.iter().filter(|_| is_title).find_map(|candidate| candidate.by_words(&inputs, log));
    if let Some(revised) = by_pattern.or_else(by_words) {
        *judgement = revised;
    }
}

fn lines_of_errors(log: &Log, is_wanted: impl Fn(&ChainMember, &Line) -> bool) -> Vec<Candidate> {
    let mut found = Vec::new();
    for group in log.runs.iter().flat_map(|run| &run.error_groups).filter(|group| !group.is_caught()) {
        for (member, exception) in group.members.iter().enumerate() {
            let lines = exception.lines.iter().positions(|line| is_wanted(exception, line));
            found.extend(lines.map(|line| Candidate { group: (**group).clone(), member, line }));
        }
    }
    found
}

/// The lines of errors, and then the lines of which nothing is known.
fn candidates(rule_set: &RuleSet, log: &Log) -> Vec<Candidate> {
    let groups = || log.runs.iter().flat_map(|run| &run.error_groups);
    // Python printed a message that has its frames, so it is whole unless someone cut it.
    let mut found = lines_of_errors(log, |exception, line| exception.frames.is_empty() || is_marked(&line.text));
    let is_unknown = |line: &ErrorGroup| {
        let is_in_error = groups().any(|group| (group.first..=group.last).contains(&line.first));
        !is_in_error
            && line.level.is_none_or(|level| level >= Level::Error)
            && meaning_of(rule_set, line) == LineMeaning::Nothing
            && !states_fact(rule_set, line)
            && !line.message().trim_end().ends_with(['?', ':'])
            && (log.lines <= MOST_LINES_OF_A_TITLE as u64
                || is_marked(line.message())
                || states_failure(line.message()))
    };
    let unknown: Vec<_> = log.last_lines().filter(is_unknown).collect();
    found.extend(unknown.into_iter().rev().map(|group| Candidate { group, member: 0, line: 0 }));
    found
}

/// The line itself shows that it was cut or quoted.
fn is_marked(line: &str) -> bool {
    unwrap::is_cut(line) || unwrap::body_message(line).is_some()
}

fn states_failure(line: &str) -> bool {
    let line = line.to_lowercase();
    let is_denied = |at: usize| ["no ", " 0 ", "without "].iter().any(|denial| line[..at].ends_with(denial));
    lists::FAILURE_WORDS.iter().any(|word| line.match_indices(word).any(|(at, _)| !is_denied(at)))
}

fn is_enough(found: &PartialMatch, message: &str) -> bool {
    let is_half = 2 * found.letters >= message.bytes().filter(u8::is_ascii_alphabetic).count();
    // An exception's type is common to many messages, so the words after it must tell which one this is.
    let typed = message.split_once(':').unwrap_or((message, ""));
    let words = if typed.0.ends_with(UNNAMED) && !typed.0.contains(' ') { typed.1 } else { message };
    let has_words = words.bytes().filter(u8::is_ascii_alphabetic).count() >= ENOUGH_IF_WHOLE;
    if found.missing > 0 && !has_words {
        return false;
    }
    let is_whole = found.missing <= NEXT_TO_NOTHING.min(found.letters);
    found.letters >= ENOUGH
        || (found.letters >= ENOUGH_IF_HALF && (is_half || found.missing == 0))
        || (found.letters >= ENOUGH_IF_WHOLE && is_whole && is_half)
}

impl Candidate {
    fn text(&self) -> &str {
        &self.group.members[self.member].lines[self.line].text
    }

    fn readings(&self) -> Vec<String> {
        unwrap::readings(&self.text()[..self.text().floor_char_boundary(LONGEST_MESSAGE)])
    }

    fn by_pattern(&self, inputs: &Inputs<'_>, log: &Log, to_beat: Option<Priority>) -> Option<Judgement> {
        let rule_set = &*inputs.catalogue.0;
        let is_new = |found: &PartialMatch| self.group.hits.iter().all(|hit| hit.rule != found.rule);
        let (message, matches) = self.readings().into_iter().find_map(|message| {
            let mut matches = rule_set.partial_matches(&unwrap::pieces(&message));
            matches.retain(|found| is_enough(found, &message) && is_new(found));
            let most = matches.iter().map(|found| found.letters).max()?;
            matches.retain(|found| found.letters == most);
            // What remains may be the opening that several messages share.
            let with_pattern = matches.iter().filter(|found| rule_set.rules[found.rule].like.is_empty());
            let mut kinds = with_pattern.map(|found| rule_set.rules[found.rule].kind);
            let is_whole = matches.iter().any(|found| found.missing == 0);
            let is_clear = kinds.next().is_none_or(|first| kinds.all(|kind| kind == first));
            matches.retain(|found| !is_whole || found.missing == 0);
            (is_whole || is_clear).then_some((message, matches))
        })?;
        let hit =
            |found: &PartialMatch| Hit::new(found.rule, self.member, self.line, found.letters, found.groups.clone());
        let mut judgement = self.judged(inputs, log, &message, matches.iter().map(hit).collect());
        let root = judgement.report.diagnoses.first_mut().filter(|_| judgement.report.outcome != Outcome::Unknown)?;
        let found = matches.iter().find(|found| rule_set.rules[found.rule].id == root.rule)?;
        let rule = &rule_set.rules[found.rule];
        if to_beat.is_some_and(|priority| rule.priority <= priority || rule.role == RuleRole::Wrapper)
            || rule.role == RuleRole::Warning
        {
            return None;
        }
        if found.missing > NEXT_TO_NOTHING {
            lower_confidence(root);
            judgement.report.notes.push(NOTE.to_owned());
        }
        judgement.report.root().is_some().then_some(judgement)
    }

    /// A bare sentence is an error if it objects to a setting that can be changed, or reports a failure of a known kind.
    fn by_words(&self, inputs: &Inputs<'_>, log: &Log) -> Option<Judgement> {
        // A rule that knows the line has already declined to call it an error.
        let message = self.readings().into_iter().next().filter(|_| self.group.hits.is_empty())?;
        let judgement = self.judged(inputs, log, &message, Vec::new());
        let root = judgement.report.root()?;
        let has_change = root.fixes.first().is_some_and(|fix| !fix.changes.is_empty());
        let is_of_known_kind = inputs.catalogue.0.rule(&root.rule)?.kind != Kind::Other;
        let is_programs = message.contains("--") || message.contains('_');
        let is_error =
            if states_failure(&message) { has_change || is_of_known_kind } else { has_change && is_programs };
        is_error.then_some(judgement)
    }

    /// The judgement of the log, had this line been an exception with this message and these matches.
    fn judged(&self, inputs: &Inputs<'_>, log: &Log, message: &str, hits: Vec<Hit>) -> Judgement {
        let (mut log, mut group) = (log.clone(), self.group.clone());
        let member = &mut group.members[self.member];
        let line = &mut member.lines[self.line];
        let (number, original) = (line.number, std::mem::replace(&mut line.text, message.to_owned()));
        if member.type_name.is_empty() {
            let named = message.split_once(':').map(|(name, _)| name);
            named
                .filter(|name| name.ends_with(UNNAMED) && !name.contains(' '))
                .unwrap_or(UNNAMED)
                .clone_into(&mut member.type_name);
        }
        (group.is_exception, group.has_header) = (true, group.has_header || !group.is_exception);
        group.hits.extend(hits);
        if let Some(run) = log.runs.iter_mut().rfind(|run| run.start <= group.first) {
            run.error_groups.retain(|other| other.first != group.first);
            run.error_groups.push(Arc::new(group));
        }
        let mut judgement = cause::judge(inputs, &[log]);
        let quoted = judgement.report.diagnoses.iter_mut().flat_map(|diagnosis| &mut diagnosis.evidence);
        for evidence in quoted.filter(|evidence| evidence.line == number && evidence.text == message) {
            (evidence.text, evidence.focus) = (original.clone(), None);
        }
        judgement
    }
}

fn lower_confidence(diagnosis: &mut Diagnosis) {
    if diagnosis.confidence == Confidence::High {
        diagnosis.confidence = Confidence::Medium;
    }
}
