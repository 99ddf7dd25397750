//! The errors that a thread quotes: each person's is judged apart, with that person's launch.

use std::{ops::Range, sync::Arc};

use super::{Thread, scripts::Script, scripts::spaced, vocabulary::Code};
use crate::{
    cause::Judgement,
    facts::Stated,
    input::Block,
    launch::Launch,
    observe::Observations,
    report::{self, Diagnosis, Outcome},
    rules::Role,
};

/// Of more, the first are judged apart and the rest with the first error.
const MOST_EXCERPTS: usize = 24;

/// An excerpt that holds a cause of its own.
struct Cause {
    lines: Range<usize>,
    root: Diagnosis,
}

impl Thread<'_> {
    /// Prose that is about an error rather than part of one, however it is worded.
    pub(super) fn is_remark(&self, index: usize) -> bool {
        let line = &self.lines[index];
        let is_introduction = index < self.first_log.unwrap_or(0) && !line.text.contains(". ") || index == self.title;
        line.prose.is_some()
            && !line.is_log
            && (line.is_personal || is_introduction || self.prose.denials.contains(&index))
    }

    /// The stretches between what people wrote, and each remark that quotes an error in passing.
    fn excerpts(&self) -> Vec<Range<usize>> {
        let is_blank = |index: usize| self.lines.get(index).is_none_or(|line| line.is_blank() || line.is_fence);
        let starts_one = |&index: &usize| {
            let line = &self.lines[index];
            let stands_alone =
                index > 0 && is_blank(index - 1) && (is_blank(index + 1) || line.text.trim_end().ends_with(':'));
            line.is_fence || line.is_personal || (line.prose.is_some() && stands_alone && !line.has_rule)
        };
        let mut starts: Vec<usize> = [0].into_iter().chain((1..self.lines.len()).filter(starts_one)).collect();
        starts.push(self.lines.len());
        let excerpts = starts.windows(2).map(|pair| pair[0]..pair[1]);
        excerpts
            .filter(|lines| self.lines[lines.clone()].iter().any(|line| line.is_log || line.has_rule))
            .take(MOST_EXCERPTS)
            .collect()
    }

    /// A remark counts as a log's line only if it quotes more than a symptom's name.
    fn is_evidence(&self, index: usize) -> bool {
        let names_a_symptom = || {
            let mut statements = self.prose.statements.iter();
            statements.any(|statement| statement.lines.contains(&index) && statement.symptom.name != "failure")
        };
        let line = &self.lines[index];
        let is_quotation = || line.has_figures() || !(self.prose.denials.contains(&index) || names_a_symptom());
        !self.is_remark(index) || (line.has_rule && is_quotation())
    }

    fn judge_lines(
        &self,
        wanted: impl Iterator<Item = usize>,
        launch: Option<Arc<Launch>>,
        is_asker: bool,
    ) -> Judgement {
        let of_replies = |index: &usize| {
            self.scripts.iter().any(|script| script.code != Code::Failed && script.lines.binary_search(index).is_ok())
        };
        let text = spaced(&self.lines, wanted.filter(|index| self.is_evidence(*index) && !of_replies(index)));
        let facts = if is_asker { self.facts(launch.as_deref()) } else { Stated::default() };
        let (mut observations, knowledge) = (Observations::default(), &self.catalogue.0);
        let lines = text.lines().count() as u64;
        let block = Block { text: text.as_bytes(), first_line: 1, lines, one_line: false, container: "", time: None };
        observations.observe(knowledge, self.source, block);
        (self.judge)(&observations.finish(knowledge), launch, &facts)
    }

    fn is_a_cause(&self, root: &Diagnosis) -> bool {
        let is_follow_on =
            self.catalogue.0.rule(&root.rule).is_some_and(|rule| matches!(rule.role, Role::Wrapper | Role::Symptom));
        let is_exception =
            || root.evidence.iter().any(|line| line.text.contains("Error") || line.text.contains("Exception"));
        !is_follow_on && (!root.unrecognised || is_exception())
    }

    /// The launch of a cause is the nearest one that failed, unless that is nearer to another cause.
    fn script_of(&self, cause: Option<&Cause>, causes: &[Cause]) -> Option<&Script> {
        let distance = |script: &Script, cause: &Cause| {
            script.distance_to(cause.root.evidence.first().map_or(0, |first| first.line as usize))
        };
        let is_own = |script: &&Script| {
            cause.is_none_or(|own| causes.iter().all(|other| distance(script, other) >= distance(script, own)))
        };
        let own = self.failed_scripts().filter(is_own);
        own.min_by_key(|script| (script.launch.engines == 0, cause.map(|cause| distance(script, cause))))
    }

    /// The judgement of the first error, with the others' as further roots.
    pub(super) fn judge_errors(&self) -> Judgement {
        let (mut causes, mut set_aside) = (Vec::<Cause>::new(), Vec::new());
        for lines in self.excerpts() {
            let alone = self.judge_lines(lines.clone(), None, false).report;
            let has_failed = matches!(alone.outcome, Outcome::Failed | Outcome::Stalled);
            match alone.root().filter(|root| has_failed && self.is_a_cause(root)) {
                Some(root)
                    if causes.iter().any(|cause| {
                        cause.root.rule == root.rule && !root.unrecognised || cause.root.title == root.title
                    }) =>
                {
                    // Of two copies of an error, the fuller is kept.
                    let length = |root: &Diagnosis| root.evidence.first().map_or(0, |first| first.text.len());
                    let shorter = causes
                        .iter_mut()
                        .find(|cause| cause.root.rule == root.rule && 2 * length(&cause.root) < length(root));
                    let copy = Cause { lines, root: root.clone() };
                    set_aside.push(match shorter {
                        Some(shorter) => std::mem::replace(shorter, copy).lines,
                        None => copy.lines,
                    });
                }
                Some(root) => causes.push(Cause { lines, root: root.clone() }),
                // A later start that went well does not undo the failure that the thread is about.
                None if !causes.is_empty()
                    && !has_failed
                    && self.lines[lines.clone()].iter().any(|line| line.has_marker) =>
                {
                    set_aside.push(lines);
                }
                None => {}
            }
        }
        causes.sort_by_key(|cause| cause.root.unrecognised);
        set_aside.extend(causes.iter().skip(1).map(|cause| cause.lines.clone()));

        let script = self.script_of(causes.first(), &causes);
        let of_others = |index: &usize| {
            causes.len() > 1
                && script.is_none()
                && self.scripts.iter().any(|script| script.lines.binary_search(index).is_ok())
        };
        let wanted = (0..self.lines.len())
            .filter(|index| !set_aside.iter().any(|lines| lines.contains(index)) && !of_others(index));
        let launch = self.given.clone().or_else(|| script.map(|script| Arc::clone(&script.launch)));
        let mut judgement = self.judge_lines(wanted, launch, true);
        let others = causes.iter().skip(1).filter_map(|cause| self.further_root(cause, &causes));
        let diagnoses = &mut judgement.report.diagnoses;
        let roots = diagnoses.iter().take_while(|diagnosis| diagnosis.role == report::Role::Root).count();
        diagnoses.splice(roots..roots, others);
        judgement
            .report
            .notes
            .extend(script.filter(|_| !causes.is_empty()).and_then(|script| self.what_worked(script)));
        judgement
    }

    fn further_root(&self, cause: &Cause, causes: &[Cause]) -> Option<Diagnosis> {
        let launch = self.script_of(Some(cause), causes).map(|script| Arc::clone(&script.launch));
        self.judge_lines(cause.lines.clone(), launch, false).report.root().cloned()
    }

    /// How a launch that is said to work differs from the one that failed.
    fn what_worked(&self, failed: &Script) -> Option<String> {
        const MOST_DIFFERENCES: usize = 4;
        let worked = self.scripts.iter().find(|script| script.code == Code::Worked && script.launch.engines > 0)?;
        let (before, after) = (&failed.launch, &worked.launch);
        let changed =
            after.settings.iter().filter(|new| before.get(&new.name).is_none_or(|old| old.value != new.value));
        let changed = changed.map(|new| {
            format!(
                "`{}`",
                [Some(&*new.spelled), new.argument.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" ")
            )
        });
        let removed = before
            .settings
            .iter()
            .filter(|old| after.get(&old.name).is_none())
            .map(|old| format!("no `{}`", old.spelled));
        let differences: Vec<String> = changed.chain(removed).collect();
        let line = (self.line_of)(worked.lines[0] as u64 + 1);
        (1..=MOST_DIFFERENCES)
            .contains(&differences.len())
            .then(|| format!("the launch that is said to work (line {line}) has {}.", differences.join(" and ")))
    }
}
