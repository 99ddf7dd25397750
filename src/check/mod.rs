//! Finds what is wrong with a launch before it is run, by the rules with `on = "launch"`.

mod problems;

pub use self::problems::Problem;
use crate::{
    launch::{Edited, Editor, Launch, yaml_error},
    report::{Outcome, Report, Role, SCHEMA, words::counted},
    rules::Catalogue,
    settings::{self, Version},
};

/// `vllm` and `gpu` say what it will run on, where the launch does not.
pub struct Checker<'a> {
    pub catalogue: &'a Catalogue,
    pub source: &'a str,
    pub vllm: Option<&'a str>,
    pub gpu: Option<&'a str>,
}

pub fn check(catalogue: &Catalogue, source: &str, text: &str, vllm: Option<&str>, gpu: Option<&str>) -> Report {
    Checker { catalogue, source, vllm, gpu }.report(text, false)
}

/// What would stop a launch from starting on a release, in each of its engines.
pub fn failures(catalogue: &Catalogue, text: &str, vllm: Option<&str>) -> Vec<Problem> {
    let vllm = vllm.filter(|vllm| Version::parse(vllm).is_some());
    let mut problems = Checker { catalogue, source: "", vllm, gpu: None }.problems(&Launch::parse(text));
    problems.retain(|problem| problem.diagnosis.role == Role::Root);
    problems
}

/// The check of text that was given as a log, but holds a launch and no log. None if it is no launch after all.
pub fn piped(catalogue: &Catalogue, source: &str, text: &str) -> Option<Report> {
    let launch = Launch::parse(text);
    (launch.engines > 0 && launch.is_editable).then(|| {
        let mut report = check(catalogue, source, text, None, None);
        report.notes.insert(0, "this is a launch and not a log, so it was checked, as by `vdiag check`.".to_owned());
        report
    })
}

impl Checker<'_> {
    /// `with_needs` adds what the launch will take of RAM and shared memory.
    pub fn report(&self, text: &str, with_needs: bool) -> Report {
        let launch = Launch::parse(text);
        let mut report = Report { schema: SCHEMA, source: self.source.to_owned(), ..Report::default() };
        if launch.engines == 0 {
            report.summary = "nothing here starts vLLM or a NIM in a way that vdiag can read".to_owned();
            report.notes.push(why_unread(text));
            report.sanitize();
            return report;
        }
        let problems = self.problems(&launch);
        let scope = self.scope(&launch);
        report.deployment = scope.deployment_summary();
        report.deployment.memory.clear();
        report.deployment.model.take_if(|model| model.is_empty());
        if let Some(corrected) = self.corrected(&launch, &problems) {
            report.notes.extend(self.left_over(&corrected));
            (report.launch, report.correction) = (corrected.whole(), Some(corrected.correction()));
        }
        if with_needs {
            let needs = scope.lookup("launch_needs").and_then(|needs| needs.try_iter().ok());
            report
                .notes
                .extend(needs.into_iter().flatten().map(|need| need.to_string()).filter(|need| !need.is_empty()));
        }
        report.notes.extend(self.limits(&launch));
        report.diagnoses = problems.into_iter().map(|problem| problem.diagnosis).collect();
        report.outcome = if report.root().is_some() { Outcome::Failed } else { Outcome::Ok };
        report.summary = match (report.root(), report.diagnoses.len() as u64) {
            (Some(root), _) => root.title.clone(),
            (None, 0) => "nothing wrong found in this launch".to_owned(),
            (None, warnings) => format!("nothing found that stops this launch; {}", counted(warnings, "warning")),
        };
        report.sanitize_with(launch.secrets());
        report
    }

    fn version(&self, launch: &Launch) -> Option<Version> {
        Version::parse(self.vllm.or(launch.version.as_deref())?)
    }

    /// The launch with each problem's first fix, where that has a place in it.
    fn corrected(&self, launch: &Launch, problems: &[Problem]) -> Option<Edited> {
        let mut editor = Editor::new(&launch.text, self.version(launch))?;
        let mut is_changed = editor.mends_paste;
        for problem in problems.iter().filter(|problem| !problem.edits.is_empty()) {
            is_changed |= editor.make_all(&problem.edits, problem.dialect, Some(problem.engine)).is_some();
        }
        (is_changed && !problems.is_empty()).then(|| editor.finish())
    }

    /// A corrected launch that still cannot start must not look ready.
    fn left_over(&self, corrected: &Edited) -> Option<String> {
        let problems = self.problems(&Launch::parse(&corrected.after));
        let titles: Vec<_> = problems.iter().map(|problem| problem.diagnosis.title.as_str()).collect();
        let is_fatal = problems.iter().any(|problem| problem.diagnosis.role == Role::Root);
        let lead = if is_fatal {
            "the corrected launch still needs your hand"
        } else {
            "the corrected launch leaves this as it is"
        };
        (!titles.is_empty()).then(|| format!("{lead}: {}.", titles.join("; ")))
    }

    /// What could not be checked, and how to have it checked.
    fn limits(&self, launch: &Launch) -> Option<String> {
        let newest = settings::newest();
        let is_nim = launch.dialect.frontend.as_str() == "nim";
        let release = match self.version(launch) {
            Some(version) if version > newest => {
                return Some(format!("vLLM {version} is newer than vdiag's tables, so it was checked as {newest}."));
            }
            None if !is_nim => Some("`--vllm VERSION` checks it against your release"),
            _ => None,
        };
        let gpu =
            (self.gpu.is_none() && !is_nim).then_some("`--gpu NAME` checks that the model and its types suit the GPU");
        let has_several_sizes = self.gpu.and_then(crate::settings::gpu).is_some_and(|card| card.memory_gib.is_none());
        let size = has_several_sizes.then_some("a size in `--gpu`, as in A100-80GB, checks that the model fits");
        let hints: Vec<_> = release.into_iter().chain(gpu).chain(size).collect();
        (!hints.is_empty()).then(|| format!("{}.", hints.join(", and ")))
    }
}

fn why_unread(text: &str) -> String {
    if text.contains("{{") && text.contains("apiVersion") {
        return "a Helm template has to be rendered first: `helm template . | vdiag check -`.".to_owned();
    }
    let forms = "`vdiag check` reads `vllm serve`, `python -m vllm…`, `docker run`, sbatch scripts, Compose files, \
                 Kubernetes manifests, vLLM's `--config` YAML and Python's `LLM(...)`. A log goes to `vdiag` itself.";
    yaml_error(text).map_or(forms.to_owned(), |error| format!("it is not valid YAML at {error}."))
}
