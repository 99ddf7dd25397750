//! The report for a GitHub Actions runner: annotations and the job's log on standard output, and the
//! step summary and outputs in the files that the runner names. Off a runner there are no such files.

use std::{
    env,
    fs::{File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{
    Change, Diagnosis, Evidence, Outcome, Report, Role, clean,
    human::{self, Style},
    markdown::{self, text::disarm},
    words::shorten,
};

/// The runner shows no more annotations of one level from a step.
const MOST_ANNOTATIONS: usize = 10;
/// The runner cuts a message at 4,096 UTF-16 units, and a character can take two.
const LONGEST_MESSAGE: usize = 2048;
const LONGEST_TITLE: usize = 120;
/// The runner drops a larger step summary whole.
const LARGEST_SUMMARY: usize = 1 << 20;
/// One report's share of the summary.
const LARGEST_PAGE: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Error,
    Warning,
    Notice,
}

/// One step of a job, which may publish several reports.
pub struct Step<'a> {
    out: &'a mut dyn Write,
    annotations: [usize; 3],
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut step = Step::new(out);
    step.show(report)?;
    set_outputs(report)
}

impl<'a> Step<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, annotations: [0; 3] }
    }

    /// Writes the report to the job's log, as annotations, and to the step summary.
    pub fn show(&mut self, report: &Report) -> io::Result<()> {
        self.log(&human::render(report, Style { width: 110, color: false, verbose: false }))?;
        let level = if report.outcome == Outcome::Degraded { Level::Warning } else { Level::Error };
        for root in report.with_role(Role::Root) {
            self.diagnosis(level, report, root)?;
        }
        match report.outcome {
            Outcome::Unknown => {
                self.annotate(Level::Notice, &[("title", "vdiag")], &format!("{}: {}", report.source, report.summary))?;
            }
            // Beside a failure, a log's warnings would only distract.
            _ if report.root().is_some() && !is_of_a_launch(report) => {}
            _ => report.with_role(Role::Warning).try_for_each(|one| self.diagnosis(Level::Warning, report, one))?,
        }
        summarise(|room| markdown::render_within(report, room.min(LARGEST_PAGE)))
    }

    /// Tells of something that kept vdiag from its job.
    pub fn problem(&mut self, level: Level, message: &str) -> io::Result<()> {
        let message = clean(message, LONGEST_MESSAGE);
        if self.is_full(level) {
            self.log(&format!("vdiag: {message}"))?;
        }
        self.annotate(level, &[("title", "vdiag")], &message)?;
        summarise(|_| format!("**vdiag:** {}\n", markdown::text::prose(&message)))
    }

    /// Prints text that may come from a log, with the runner told to obey nothing in it.
    fn log(&mut self, text: &str) -> io::Result<()> {
        let token = unguessable();
        writeln!(self.out, "::stop-commands::{token}\n{}\n::{token}::", disarm(text.trim_end()))
    }

    fn diagnosis(&mut self, level: Level, report: &Report, diagnosis: &Diagnosis) -> io::Result<()> {
        self.diagnosis_at(level, report, diagnosis, diagnosis.evidence.first())?;
        // Each line of a launch's diagnosis is a finding of its own.
        let mut more = diagnosis.evidence.iter().skip(1).filter(|_| is_of_a_launch(report));
        more.try_for_each(|evidence| self.diagnosis_at(level, report, diagnosis, Some(evidence)))
    }

    fn diagnosis_at(
        &mut self,
        level: Level,
        report: &Report,
        diagnosis: &Diagnosis,
        evidence: Option<&Evidence>,
    ) -> io::Result<()> {
        let title = diagnosis.title.replace('`', "");
        let mut lines = vec![diagnosis.title.clone()];
        lines.extend(evidence.map(|one| format!("{}:{}: {}", one.source, one.line, shorten(&one.text, 500))));
        if let Some(fix) = diagnosis.fixes.first() {
            lines.push(format!("fix: {}", fix.summary));
            lines.extend(fix.diff().map(|(sign, text)| format!("{sign} {text}")));
            lines.extend(fix.command.clone());
            for further in fix.correction.iter().flat_map(|correction| &correction.further) {
                lines.push(format!("also needed: {}", further.title));
                lines
                    .extend(further.changes.iter().flat_map(Change::diff).map(|(sign, text)| format!("{sign} {text}")));
            }
        }
        let (title, line) = (shorten(&title, LONGEST_TITLE), evidence.map(|one| one.line.to_string()));
        let mut properties = vec![("title", &*title)];
        // A launch is a file of the repository, so its annotation can sit on the line; a log is not.
        if let (Some(evidence), Some(line)) = (evidence, &line)
            && is_of_a_launch(report)
            && Path::new(&evidence.source).is_file()
        {
            properties.extend([("file", evidence.source.trim_start_matches("./")), ("line", line)]);
        }
        self.annotate(level, &properties, &lines.join("\n"))
    }

    fn is_full(&self, level: Level) -> bool {
        self.annotations[level as usize] == MOST_ANNOTATIONS
    }

    fn annotate(&mut self, level: Level, properties: &[(&str, &str)], message: &str) -> io::Result<()> {
        if self.is_full(level) {
            return Ok(());
        }
        self.annotations[level as usize] += 1;
        let command = ["error", "warning", "notice"][level as usize];
        let property =
            |(name, value): &(&str, &str)| format!("{name}={}", escape(value).replace(':', "%3A").replace(',', "%2C"));
        let properties: Vec<String> = properties.iter().map(property).collect();
        let message = escape(&shorten(&disarm(message), LONGEST_MESSAGE));
        writeln!(self.out, "::{command} {}::{message}", disarm(&properties.join(",")))
    }
}

/// Every diagnosis of a log is a step of its timeline; a launch has none.
fn is_of_a_launch(report: &Report) -> bool {
    report.timeline.is_empty()
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn unguessable() -> String {
    format!("vdiag-{:032x}", fastrand::u128(..))
}

fn named(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Adds to a file what `text` makes of the file's size so far.
fn append(path: &Path, text: impl FnOnce(usize) -> String) -> io::Result<()> {
    let write = |mut file: File| {
        let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
        file.write_all(text(size).as_bytes())
    };
    OpenOptions::new().create(true).append(true).open(path).and_then(write).map_err(about(path))
}

/// Adds to the step summary what `page` makes of the room left, if it fits.
fn summarise(page: impl FnOnce(usize) -> String) -> io::Result<()> {
    let Some(path) = named("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    append(&path, |size| {
        let gap = if size == 0 { "" } else { "\n\n" };
        let room = LARGEST_SUMMARY.saturating_sub(size.saturating_add(gap.len()));
        Some(page(room))
            .filter(|page| (1..=room).contains(&page.len()))
            .map(|page| gap.to_owned() + &page)
            .unwrap_or_default()
    })
}

/// Saves the report as JSON, and sets the step's outputs. Each is one line, so none can begin another.
pub fn set_outputs(report: &Report) -> io::Result<()> {
    let Some(outputs) = named("GITHUB_OUTPUT") else { return Ok(()) };
    let path = named("RUNNER_TEMP").unwrap_or_else(env::temp_dir).join(unguessable() + ".json");
    let json = serde_json::to_string_pretty(report)? + "\n";
    File::create_new(&path).and_then(|mut file| file.write_all(json.as_bytes())).map_err(about(&path))?;
    let values = [
        ("outcome", report.outcome.as_str()),
        ("rule", report.root().map_or("", |root| &root.rule)),
        ("kind", report.root().map_or("", |root| &root.kind)),
        ("summary", &disarm(&report.summary)),
        ("report", &path.to_string_lossy()),
    ];
    append(&outputs, |_| values.map(|(name, value)| format!("{name}={}\n", value.replace(['\n', '\r'], " "))).concat())
}
