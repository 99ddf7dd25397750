//! Pasted threads: issues, forum posts and chats, where prose stands between logs and code.
//!
//! The prose says what happened and the code shows why. Each quoted error is judged as a log of
//! its own; a symptom that no log shows is explained from the launch.

mod errors;
mod lines;
mod prose;
mod scripts;
mod symptoms;
mod vocabulary;

use self::{lines::ThreadLine, prose::Prose, scripts::PastedScript, vocabulary::CodeStatus};
use crate::{
    deploy::VLLM,
    engine::{
        cause::{self, Inputs, Judgement},
        observe::{Facts, Log, Ordinal},
    },
    launch::Launch,
    logs::input::to_text,
    report::{Outcome, Report, SCHEMA},
    rules::{RuleRole, RuleSet},
};

/// A log of more bytes than this is a thread only if one of its outermost lines may be prose.
const SHORT: usize = 4096;
/// Past this, that line must also be a code fence or have a personal word, since programs print sentences too.
const LONG: usize = 16 << 10;
const OUTERMOST_LINES: usize = 3;
/// A text with no personal word and more lines of a run's progress than this is a program's own output.
const FEW_MARKERS: usize = 20;
/// In an incident of more logs than this, none is taken for a thread.
const MOST_LOGS: usize = 4;

struct Thread<'a> {
    inputs: &'a Inputs<'a>,
    rule_set: &'a RuleSet,
    log: &'a Log,
    /// What holds for the whole text: the user's own options, and the facts of the machine.
    known: Facts,
    lines: Vec<ThreadLine<'a>>,
    /// The indices of the first line that is not blank, and of the first of a log.
    title: usize,
    first_log: Option<usize>,
    prose: Prose,
    scripts: Vec<PastedScript>,
}

/// If one of `logs` is a thread, revises the judgement that took them for plain logs and returns true.
pub fn revise(inputs: &Inputs<'_>, logs: &[Log], judgement: &mut Judgement) -> bool {
    let is_whole = matches!(logs, [log] if log.ends.len() == 1);
    let may_change = is_whole || (logs.len() <= MOST_LOGS && judgement.report.root().is_none());
    may_change && logs.iter().any(|log| revise_by(inputs, log, is_whole, judgement).is_some())
}

fn revise_by(inputs: &Inputs<'_>, log: &Log, is_whole: bool, judgement: &mut Judgement) -> Option<()> {
    let text = to_text(&log.ends.first()?.1);
    // With nothing but carriage returns between them, its lines count as one.
    let text = if log.lines == 1 { text.replace('\r', "\n").into() } else { text };
    if judgement.holds_log && !may_be_thread(&text) {
        return None;
    }
    let thread = read(inputs, log, &text, judgement)?;
    if is_whole {
        let errors = thread.judge_errors();
        // If reading it as a thread finds no error, the plain reading stands, unless that blamed a person's remark.
        let blamed = judgement.report.root().and_then(|root| root.evidence.first()).map(|evidence| evidence.line);
        let is_remark = |index: usize| Some(thread.line_number(index as u64 + 1)) == blamed && thread.is_remark(index);
        if blamed.is_some() && errors.report.root().is_none() && !(0..thread.lines.len()).any(is_remark) {
            return None;
        }
        let report =
            Report { source: judgement.report.source.clone(), time: judgement.report.time.take(), ..errors.report };
        *judgement = Judgement { report, ..errors };
    }
    thread.conclude(judgement);
    judgement.has_denial = !thread.prose.denials.is_empty();
    for (source, line) in cause::cited_lines(&mut judgement.report).filter(|_| is_whole) {
        (*source, *line) = (log.source.clone(), thread.line_number(*line));
    }
    Some(())
}

/// None unless a person wrote some of the text, or pasted a script in it twice.
fn read<'a>(inputs: &'a Inputs<'a>, log: &'a Log, text: &'a str, plain: &Judgement) -> Option<Thread<'a>> {
    let rule_set = &*inputs.catalogue.0;
    let lines = lines::classify(rule_set, log, text);
    let title = lines.iter().position(|line| !line.is_blank())?;
    let first_log = lines.iter().position(|line| line.is_log);
    let has_voice = lines.iter().any(|line| line.is_personal);
    let opening = lines[title..].iter().take_while(|line| line.prose.is_some()).count();
    let is_set_off = lines.get(title + opening).is_none_or(|next| next.is_blank() || next.is_fence || !next.is_log);
    let has_title = opening > 0 && (is_set_off || lines[title + opening - 1].text.trim_end().ends_with(':'));
    let has_many_markers = lines.iter().filter(|line| line.has_marker).count() > FEW_MARKERS;
    if !has_voice && plain.holds_log && (!has_title || has_many_markers) {
        return None;
    }
    // Only a launch can now make a thread of a failed log, and finding one needs no patterns compiled.
    let is_failed_log = plain.report.root().is_some() && first_log.is_some();
    if !has_voice && is_failed_log && scripts::find(&lines, &Prose::default()).0.is_empty() {
        return None;
    }
    let prose = if lines.iter().any(|line| line.prose.is_some()) { Prose::read(&lines) } else { Prose::default() };
    let (scripts, repeated) = scripts::find(&lines, &prose);
    // Programs write sentences too, so without a personal word it takes more to show a thread.
    let reports_more = !prose.statements.is_empty() && plain.report.root().is_none();
    let is_a_sentence = has_title && lines[title].text.split_whitespace().count() > 2;
    let is_about_a_launch =
        !scripts.is_empty() && (is_a_sentence || !prose.statements.is_empty() || !repeated.is_empty());
    let only_asks = first_log.is_none() && prose.denials.contains(&title) && lines[title].text.contains('?');
    if !(has_voice || reports_more || is_about_a_launch || only_asks) {
        return None;
    }
    // A heading looks like a comment, so headings alone do not make a script a thread.
    let has_only_comments = lines.iter().all(|line| line.prose.is_none() || line.text.starts_with('#'));
    if has_only_comments && prose.statements.is_empty() && repeated.is_empty() {
        return None;
    }
    let mut known = inputs.assumed.clone();
    if let Some(context) = &plain.context {
        // Each person's GPUs are named in that person's own lines.
        known.fill_from(rule_set, &context.deployment.facts, |name| {
            !["gpu", "gpu_gib", "gpu_count", "capability"].contains(&name)
                && rule_set.lasting.iter().any(|lasting| lasting == name)
        });
    }
    Some(Thread { inputs, rule_set, log, known, lines, title, first_log, prose, scripts })
}

/// A quick test that rejects most logs.
fn may_be_thread(text: &str) -> bool {
    let filled = || text.lines().filter(|line| !line.trim().is_empty());
    let mut outermost = filled().take(OUTERMOST_LINES).chain(filled().rev().take(OUTERMOST_LINES));
    let has_prose_at_an_end = match text.len() {
        ..=SHORT => true,
        length if length <= LONG => outermost.any(lines::may_be_prose),
        _ => outermost.any(lines::may_be_personal),
    };
    has_prose_at_an_end && lines::may_have_author(text)
}

impl Thread<'_> {
    /// The number in its file of a line, counted from 1.
    fn line_number(&self, line: u64) -> u64 {
        self.log.line_of(Ordinal(line).min(self.log.end()))
    }

    /// The scripts that are said to have failed, or all if none is.
    fn failed_scripts(&self) -> impl DoubleEndedIterator<Item = &PastedScript> {
        let has_failed = self.scripts.iter().any(|script| script.code == CodeStatus::Failed);
        self.scripts.iter().filter(move |script| script.code == CodeStatus::Failed || !has_failed)
    }

    /// The known facts, and those that the prose states and the launch does not.
    fn facts(&self, launch: Option<&Launch>) -> Facts {
        let is_launched = |name: &str| match (name, launch) {
            ("model", Some(launch)) => launch.get("--model").is_some_and(|model| model.value.is_some()),
            ("version", Some(launch)) => launch.version.is_some(),
            ("gpu_count", Some(launch)) => launch.gpu_count.is_some(),
            (name, Some(_)) => name.starts_with(prose::SETTING),
            (_, None) => false,
        };
        let stated = self.prose.facts.iter().filter(|(name, _)| !is_launched(name));
        // Code and frames show better than prose which program failed.
        let shows_program = !self.scripts.is_empty() || self.lines.iter().any(|line| line.text.contains("File \""));
        let vllm = (self.prose.facts.contains_key("reported_vllm") && !shows_program).then_some(VLLM.id);
        let on_vertex = self.prose.facts.contains_key("reported_on_vertex").then_some("vertex");
        let stated = stated.map(|(name, value)| (name.as_str(), Some(value.as_str())));
        let stated = Facts::of(stated.chain([("platform", on_vertex), ("stack", vllm)]));
        let mut facts = self.known.clone();
        facts.fill_from(self.rule_set, &stated, |_| true);
        facts
    }

    /// Joins what the prose reports to what the quoted logs show.
    fn conclude(&self, judgement: &mut Judgement) {
        let report = &mut judgement.report;
        let is_wrapper = |rule: &str| self.rule_set.rule(rule).is_some_and(|rule| rule.role == RuleRole::Wrapper);
        if report.root().is_some_and(|root| !is_wrapper(&root.rule)) {
            // If a log ends in a wait or a retry, only the prose can say how that ended.
            let is_retry = report.outcome == Outcome::Degraded
                && self.prose.facts.contains_key("reported_never_up")
                && report.root().is_some_and(|root| root.kind == "gpu-memory");
            let mut statements =
                self.prose.statements.iter().rev().filter(|_| report.outcome == Outcome::Stalled || is_retry);
            if let Some(end) = statements.find(|statement| ["failure", "killed"].contains(&&*statement.symptom.name)) {
                report.diagnoses[0].evidence.push(self.evidence(end.lines.start, &end.text));
                report.outcome = Outcome::Failed;
            }
        } else if self.explain_symptom(judgement).is_none() && !judgement.holds_log {
            let (source, deployment) = (judgement.report.source.clone(), judgement.report.deployment.clone());
            let summary = "no error is quoted here, and no report of one was recognized".to_owned();
            let unknown = || Report { schema: SCHEMA, summary, deployment, ..Report::default() };
            judgement.report = Report { source, ..self.check_launch().unwrap_or_else(unknown) };
        }
    }

    /// The check of the launch of a thread in which no failure was found.
    fn check_launch(&self) -> Option<Report> {
        let mut report = self.check(self.failed_scripts().find(|script| script.launch.engines > 0)?);
        report.launch.iter_mut().for_each(|launch| launch.text = launch.text.trim_start().to_owned());
        report.notes.insert(0, "no error is quoted here, so the launch was checked, as by `vdiag check`.".to_owned());
        // Prose may report a failure in words that the vocabulary lacks, so a sound launch is not enough for `ok`.
        if report.outcome == Outcome::Ok && !self.prose.reports_no_trouble() {
            report.outcome = Outcome::Unknown;
            "nothing was found that stops this launch, and the text does not show how it ran"
                .clone_into(&mut report.summary);
        }
        Some(report)
    }
}
