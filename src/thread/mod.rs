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

use std::sync::Arc;

use self::{lines::Line, prose::Prose, scripts::Script, vocabulary::Code};
use crate::{
    cause::Judgement,
    facts::Stated,
    input::to_text,
    launch::Launch,
    observe::Log,
    report::{Outcome, Report, SCHEMA},
    rules::{Catalogue, Role},
};

/// A log is read as a thread only with a title or a personal line; one longer than this, only if
/// one of its outermost lines may be prose.
const SHORT: usize = 4096;
/// Past this, that line must also be a code fence or speak as a person does; programs print sentences too.
const LONG: usize = 16 << 10;
const OUTERMOST_LINES: usize = 3;
/// A text with no personal word and more lines of a run's progress than this is a program's own output.
const FEW_MARKERS: usize = 20;
/// Of an incident of more logs, none is somebody's description of it.
const MOST_LOGS: usize = 4;

/// Judges logs, given their launch and facts that fill their gaps.
pub type Judge<'a> = &'a dyn Fn(&[Log], Option<Arc<Launch>>, &Stated) -> Judgement;

struct Thread<'a> {
    catalogue: &'a Catalogue,
    source: &'a str,
    judge: Judge<'a>,
    line_of: &'a dyn Fn(u64) -> u64,
    given: Option<Arc<Launch>>,
    /// What holds for the whole text: the user's own options, and the facts of the machine.
    known: Stated,
    lines: Vec<Line<'a>>,
    /// The indices of the first line that is not blank, and of the first of a log.
    title: usize,
    first_log: Option<usize>,
    prose: Prose,
    scripts: Vec<Script>,
}

/// What an incident gives to the reading of its thread.
pub struct Reader<'a> {
    pub catalogue: &'a Catalogue,
    pub given: Option<Arc<Launch>>,
    pub assumed: &'a Stated,
    pub judge: Judge<'a>,
}

impl Reader<'_> {
    /// Revises the judgement of `logs` as plain logs, and says whether one of them is a thread.
    pub fn revise(&self, logs: &[Log], judgement: &mut Judgement) -> bool {
        let is_whole = matches!(logs, [log] if log.ends.len() == 1);
        let may_change = is_whole || (logs.len() <= MOST_LOGS && judgement.report.root().is_none());
        may_change && logs.iter().any(|log| self.revise_by(log, is_whole, judgement).is_some())
    }

    fn revise_by(&self, log: &Log, is_whole: bool, judgement: &mut Judgement) -> Option<()> {
        let text = to_text(&log.ends.first()?.1);
        // With nothing but carriage returns between them, its lines count as one.
        let text = if log.lines == 1 { text.replace('\r', "\n").into() } else { text };
        let filled = || text.lines().filter(|line| !line.trim().is_empty());
        let mut outermost = filled().take(OUTERMOST_LINES).chain(filled().rev().take(OUTERMOST_LINES));
        let mut may_be_thread = || match text.len() {
            ..=SHORT => {
                let mut unquoted = filled().map(|line| line.strip_prefix("> ").unwrap_or(line));
                unquoted.clone().next().is_some_and(lines::may_be_title) || unquoted.any(lines::may_be_personal)
            }
            length if length <= LONG => outermost.any(lines::may_be_prose),
            _ => outermost.any(lines::may_be_personal),
        };
        if judgement.holds_log && !may_be_thread() {
            return None;
        }
        let line_of = |order: u64| log.line_of(order.min(log.lines));
        let thread = self.read(&log.source, &text, &line_of, judgement)?;
        if is_whole {
            let errors = thread.judge_errors();
            // Only a person's remark can be wrongly taken for an error; a program's line is never set aside for nothing.
            let blamed = judgement.report.root().and_then(|root| root.evidence.first()).map(|evidence| evidence.line);
            let is_remark = |index: usize| Some(line_of(index as u64 + 1)) == blamed && thread.is_remark(index);
            if blamed.is_some() && errors.report.root().is_none() && !(0..thread.lines.len()).any(is_remark) {
                return None;
            }
            let report =
                Report { source: judgement.report.source.clone(), time: judgement.report.time.take(), ..errors.report };
            *judgement = Judgement { report, ..errors };
        }
        thread.conclude(judgement);
        let report = &mut judgement.report;
        let evidence = report.diagnoses.iter_mut().flat_map(|diagnosis| &mut diagnosis.evidence);
        let steps = report.timeline.iter_mut().map(|step| (&mut step.source, &mut step.line));
        for (source, line) in
            evidence.map(|evidence| (&mut evidence.source, &mut evidence.line)).chain(steps).filter(|_| is_whole)
        {
            (*source, *line) = (log.source.clone(), line_of(*line));
        }
        Some(())
    }

    /// None unless a person wrote some of the text, or pasted a script in it twice.
    fn read<'a>(
        &'a self,
        source: &'a str,
        text: &'a str,
        line_of: &'a dyn Fn(u64) -> u64,
        plain: &Judgement,
    ) -> Option<Thread<'a>> {
        let knowledge = &self.catalogue.0;
        let lines = lines::classify(knowledge, text);
        let title = lines.iter().position(|line| !line.is_blank())?;
        let first_log = lines.iter().position(|line| line.is_log);
        let has_voice = lines.iter().any(|line| line.is_personal);
        let opening = lines[title..].iter().take_while(|line| line.prose.is_some()).count();
        let is_set_off = lines.get(title + opening).is_none_or(|next| next.is_blank() || next.is_fence || !next.is_log);
        let has_title = opening > 0 && (is_set_off || lines[title + opening - 1].text.trim_end().ends_with(':'));
        if !has_voice
            && plain.holds_log
            && (!has_title || lines.iter().filter(|line| line.has_marker).count() > FEW_MARKERS)
        {
            return None;
        }
        let prose = if lines.iter().any(|line| line.prose.is_some()) { Prose::read(&lines) } else { Prose::default() };
        let (scripts, repeated) = scripts::find(&lines, &prose);
        // Programs write sentences too, so without a voice it takes more to show a thread.
        let reports_more = !prose.statements.is_empty() && plain.report.root().is_none();
        let is_a_sentence = has_title && lines[title].text.split_whitespace().count() > 2;
        let is_about_a_launch =
            !scripts.is_empty() && (is_a_sentence || !prose.statements.is_empty() || !repeated.is_empty());
        let only_asks = first_log.is_none() && prose.denials.contains(&title) && lines[title].text.contains('?');
        if !(has_voice || reports_more || is_about_a_launch || only_asks) {
            return None;
        }
        // A heading looks like a comment, so headings alone make no thread of a script.
        let has_only_comments = lines.iter().all(|line| line.prose.is_none() || line.text.starts_with('#'));
        if has_only_comments && prose.statements.is_empty() && repeated.is_empty() {
            return None;
        }
        let mut known = self.assumed.clone();
        if let Some(context) = &plain.context {
            // Each person's GPUs are named in that person's own lines.
            known.fill_from(knowledge, &context.deployment.facts, |name| {
                !["gpu", "gpu_gib", "gpu_count", "capability"].contains(&name)
                    && knowledge.lasting.iter().any(|lasting| lasting == name)
            });
        }
        let (catalogue, judge, given) = (self.catalogue, self.judge, self.given.clone());
        Some(Thread { catalogue, source, judge, line_of, given, known, lines, title, first_log, prose, scripts })
    }
}

impl Thread<'_> {
    /// The code that the thread asks about; failing that, any.
    fn failed_scripts(&self) -> impl DoubleEndedIterator<Item = &Script> {
        let has_failed = self.scripts.iter().any(|script| script.code == Code::Failed);
        self.scripts.iter().filter(move |script| script.code == Code::Failed || !has_failed)
    }

    /// What is known, and then what the prose states and the launch does not.
    fn facts(&self, launch: Option<&Launch>) -> Stated {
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
        let vllm = (self.prose.facts.contains_key("reported_vllm") && !shows_program).then_some("vllm");
        let on_vertex = self.prose.facts.contains_key("reported_on_vertex").then_some("vertex");
        let stated = Stated::of(
            stated
                .map(|(name, value)| (name.as_str(), Some(value.as_str())))
                .chain([("platform", on_vertex), ("stack", vllm)]),
        );
        let mut facts = self.known.clone();
        facts.fill_from(&self.catalogue.0, &stated, |_| true);
        facts
    }

    /// Joins what the prose reports to what the quoted logs show.
    fn conclude(&self, judgement: &mut Judgement) {
        let report = &mut judgement.report;
        let says_little = |rule: &str| self.catalogue.0.rule(rule).is_some_and(|rule| rule.role == Role::Wrapper);
        if report.root().is_some_and(|root| !says_little(&root.rule)) {
            // A log that ends in a wait or a retry cannot show how that ended.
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
            let summary = "no error is quoted here, and no report of one was recognised".to_owned();
            let unknown = || Report { schema: SCHEMA, summary, deployment, ..Report::default() };
            judgement.report = Report { source, ..self.check_launch().unwrap_or_else(unknown) };
        }
    }

    /// The check of the launch of a thread in which no failure was found.
    fn check_launch(&self) -> Option<Report> {
        let mut report = self.check(self.failed_scripts().find(|script| script.launch.engines > 0)?);
        report.launch.iter_mut().for_each(|launch| launch.text = launch.text.trim_start().to_owned());
        report.notes.insert(0, "no error is quoted here, so the launch was checked, as by `vdiag check`.".to_owned());
        // Prose may report a failure in words that the vocabulary lacks, so a sound launch earns no `ok`.
        if report.outcome == Outcome::Ok && !self.prose.is_untroubled() {
            report.outcome = Outcome::Unknown;
            "nothing was found that stops this launch, and the text does not show how it ran"
                .clone_into(&mut report.summary);
        }
        Some(report)
    }
}
