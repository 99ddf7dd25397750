//! Finds what is wrong with a launch before it is run, by the rules with `on = "launch"`.

mod estimate;
mod groups;
mod machine;
mod memory;
mod parts;
mod plans;
mod problems;
mod unchecked;

use std::path::Path;

pub use self::machine::{add_machine_note, on_machine};
use self::parts::LaunchPart;
pub use self::{estimate::ModelRequest, problems::Problem};
use crate::{
    Catalogue,
    deploy::{Bytes, Engine, Version},
    engine::fit::{ModelLookup, gib},
    launch::{self, Edited, Editor, Launch, attached},
    report::{
        Evidence, Outcome, Report, Role,
        words::{counted, summary_of},
    },
};

/// The most fixes made in one part, since each needs the part to be parsed again.
const MOST_FIXES: usize = 128;
/// How often the corrected launch is checked again, for what its fixes broke.
const MOST_ROUNDS: usize = 2;

/// Checks launches. `vllm` and `gpu` are the release and GPU that they will run on, if the user gave them.
pub struct Checker<'a> {
    pub catalogue: &'a Catalogue,
    pub source: &'a str,
    pub vllm: Option<&'a str>,
    pub gpu: Option<&'a str>,
    pub gpu_memory: Option<Bytes>,
    /// Without it, a model is known by its name only.
    pub find_model: Option<ModelFinder<'a>>,
}

/// Finds a model's files on this machine.
pub type ModelFinder<'a> = &'a dyn Fn(&ModelRequest) -> Option<ModelLookup>;

pub fn check(catalogue: &Catalogue, source: &str, text: &str, vllm: Option<&str>, gpu: Option<&str>) -> Report {
    Checker { catalogue, source, vllm, gpu, gpu_memory: None, find_model: None }.report(text, false)
}

/// What would stop a launch from starting on a release, in each of its engines. Estimates of memory are left
/// out, since the caller has a log with the real figures. A cache of a fixed size needs no estimate.
pub fn failures(catalogue: &Catalogue, text: &str, vllm: Option<&str>) -> Vec<Problem> {
    let vllm = vllm.filter(|vllm| Version::parse(vllm).is_some());
    let checker = Checker { catalogue, source: "", vllm, gpu: None, gpu_memory: None, find_model: None };
    let mut problems = checker.problems(&Launch::parse(text).each_engine());
    problems.retain(|problem| problem.diagnosis.role == Role::Root && (!problem.is_estimated() || problem.is_exact()));
    problems
}

/// Checks text that was given as a log and is none. `None` if it is not a launch either.
pub fn piped(catalogue: &Catalogue, source: &str, text: &str) -> Option<Report> {
    let launch = Launch::parse(text);
    (launch.engines > 0 && launch.is_editable).then(|| {
        let mut report = check(catalogue, source, text, None, None);
        report.notes.insert(0, "this is a launch and not a log, so it was checked, as by `vdiag check`.".to_owned());
        report
    })
}

/// Whether a text starts an engine, or is meant to and cannot be read.
pub fn is_launch(text: &str) -> bool {
    parts::of(text).iter().any(|part| !part.engines.is_empty() || part.refusal.is_some())
}

impl Checker<'_> {
    /// `with_needs` adds what the launch will take of RAM and shared memory.
    pub fn report(&self, text: &str, with_needs: bool) -> Report {
        let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let parts = parts::of(text);
        let mut report = Report::of_launch(self.source);
        let engines: Vec<&Launch> = parts.iter().flat_map(|part| &part.engines).collect();
        let problems: Vec<_> = parts.iter().map(|part| self.problems(&part.engines)).collect();
        let refusal = parts.iter().find_map(|part| part.refusal.as_deref());
        if let Some(mut corrected) = self.corrected(text, &parts, &problems) {
            let changes_memory = problems.iter().flatten().any(Problem::is_estimated);
            report.notes.extend(self.correct_further(&mut corrected, changes_memory));
            report.notes.extend(self.remaining_problems(&corrected));
            (report.launch, report.correction) = (corrected.whole(), Some(corrected.correction()));
        }
        report.notes.extend(problems.iter().flatten().find(|problem| problem.has_more).map(problems::more_note));

        let first_failed = parts.iter().zip(&problems).find_map(|(part, problems)| {
            let root = problems.iter().find(|problem| problem.diagnosis.role == Role::Root)?;
            part.engines.get(root.engine)
        });
        if let Some(engine) = first_failed.or(engines.last().copied()) {
            self.describe(engine, with_needs, &mut report);
        }
        let unchecked = self.unchecked(&engines);
        let is_complete = unchecked.is_none();
        report.notes.extend(unchecked);
        let placed = parts.iter().zip(problems).flat_map(|(part, problems)| {
            problems.into_iter().map(move |mut problem| {
                problem.diagnosis.evidence.iter_mut().for_each(|evidence| self.place(evidence, part));
                problem
            })
        });
        report.diagnoses = groups::grouped(placed.collect());

        (report.outcome, report.summary) = match (report.root(), refusal, report.diagnoses.len() as u64) {
            (Some(root), ..) => (Outcome::Failed, root.title.clone()),
            (None, Some(refusal), _) => (Outcome::Unknown, refusal.to_owned()),
            _ if engines.is_empty() => {
                report.notes.push(unchecked::why_no_engine(text).to_owned());
                (Outcome::Unknown, "nothing here starts vLLM, SGLang or a NIM in a way that vdiag can read".to_owned())
            }
            (.., 0) if is_complete => (Outcome::Ok, "nothing wrong found in this launch".to_owned()),
            (.., 0) => (Outcome::Ok, "no error in what could be checked of this launch".to_owned()),
            (.., count) => {
                (Outcome::Ok, format!("nothing found that stops this launch; {}", counted(count, "warning")))
            }
        };
        report.notes.extend(refusal.filter(|refusal| *refusal != report.summary).map(|refusal| format!("{refusal}.")));
        report.sanitize_with(parts.iter().filter_map(|part| part.engines.first()).flat_map(Launch::secrets).collect());
        report
    }

    /// `--vllm`, if the launch is vLLM's.
    fn given_version(&self, launch: &Launch) -> Option<&str> {
        self.vllm.filter(|_| launch.dialect.engine == Engine::Vllm)
    }

    fn version(&self, launch: &Launch) -> Option<Version> {
        Version::parse(self.given_version(launch).or(launch.version.as_deref())?)
    }

    fn describe(&self, engine: &Launch, with_needs: bool, report: &mut Report) {
        let (scope, memory) = self.scope(engine, &[], None);
        report.deployment = scope.deployment_summary();
        report.deployment.memory.clear();
        report.deployment.gpu_count = engine.group_gpus.or(report.deployment.gpu_count);
        report.deployment.model.take_if(|model| model.is_empty());
        let estimate = &memory.estimate;
        report.deployment.gpu_gib = estimate.budget.total.map(|total| gib(total.size));
        if let Some(assessment) = estimate.assessment() {
            let (summary, fit) = (assessment.summary, assessment.fit);
            if estimate.shortfall().is_none() && estimate.budget.obstacle.is_none() {
                report.notes.push(format!("{summary}. {}", fit.explanation));
                report.notes.extend(with_needs.then(|| format!("assumed: {}.", fit.assumptions.join("; "))));
            }
            report.fit = Some(fit);
        }
        let needs = with_needs.then(|| scope.lookup("launch_needs")?.try_iter().ok()).flatten();
        report.notes.extend(needs.into_iter().flatten().map(|need| need.to_string()).filter(|need| !need.is_empty()));
    }

    /// Turns a line of a part into a line of the file that it came from.
    fn place(&self, evidence: &mut Evidence, part: &LaunchPart) {
        let (file, line) = attached::locate(part.text, evidence.line);
        evidence.line = line + part.lines_before;
        if let Some(name) = file {
            evidence.source = Path::new(self.source).with_file_name(name).display().to_string();
        }
    }

    /// The launch with each problem's first fix made, where it can be.
    fn corrected(&self, text: &str, parts: &[LaunchPart], problems: &[Vec<Problem>]) -> Option<Edited> {
        let edit = |part: &LaunchPart, problems: &[Problem]| {
            let engine = part.engines.get(problems.first()?.engine)?;
            let mut editor = Editor::new(part.text, self.version(engine))?;
            for problem in problems.iter().filter(|problem| !problem.edits.is_empty()).take(MOST_FIXES) {
                editor.version = self.version(&part.engines[problem.engine]);
                editor.make_all(&problem.edits, problem.dialect, Some(problem.engine));
            }
            Some(editor.finish())
        };
        let (mut after, mut blanks, mut language) = (String::new(), Vec::new(), None::<launch::Language>);
        for (part, problems) in parts.iter().zip(problems) {
            let edited = edit(part, problems);
            after += edited.as_ref().map_or(part.text, |edited| &edited.after);
            language = language.or(edited.as_ref().map(|edited| edited.language));
            blanks.extend(edited.into_iter().flat_map(|edited| edited.blanks));
        }
        blanks.dedup();
        let is_script = parts.len() > 1 && !parts::starts_like_yaml(text);
        let language = if is_script { Some(launch::Language::Shell) } else { language };
        (after != text).then_some(Edited { language: language?, before: text.to_owned(), after, blanks })
    }

    /// Fixes what the first fixes break: fewer GPUs may not hold the model, and more need shared memory.
    /// Gives a note for each further fix.
    fn correct_further(&self, corrected: &mut Edited, mut changes_memory: bool) -> Vec<String> {
        let mut notes = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let text = corrected.after.clone();
            let parts = parts::of(&text);
            let mut problems: Vec<_> = parts.iter().map(|part| self.problems(&part.engines)).collect();
            for of_part in &mut problems {
                of_part.retain(|problem| problem.diagnosis.role == Role::Root && !problem.edits.is_empty());
            }
            changes_memory |= problems.iter().flatten().any(Problem::is_estimated);
            let Some(further) = changes_memory.then(|| self.corrected(&text, &parts, &problems)).flatten() else {
                break;
            };
            notes.extend(problems.iter().flatten().map(|Problem { diagnosis, .. }| {
                let changes = summary_of(&diagnosis.fixes[0].changes);
                format!("after these fixes, {}. The corrected launch mends that too: {changes}", diagnosis.title)
            }));
            corrected.after = further.after;
            corrected.blanks.extend(further.blanks);
        }
        notes
    }

    /// A note on the problems that remain, so that a corrected launch that cannot start does not look ready.
    fn remaining_problems(&self, corrected: &Edited) -> Option<String> {
        let problems = parts::of(&corrected.after).into_iter().flat_map(|part| self.problems(&part.engines));
        let left = groups::grouped(problems.collect());
        let is_fatal = left.first()?.role == Role::Root;
        let titles: Vec<_> =
            left.iter().filter(|one| !is_fatal || one.role == Role::Root).map(|one| &*one.title).collect();
        let lead = if is_fatal { "the corrected launch still cannot start; fix by hand" } else { "left as it is" };
        Some(format!("{lead}: {}.", titles.join("; ")))
    }
}
