//! Publishes reports on a GitHub Actions runner: annotations, the step summary and the step's outputs.
//!
//! The summary and outputs go to files that the runner names in the environment. Elsewhere they are skipped.

use std::{
    env,
    fs::{File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::inputs::variable;
use crate::report::{
    Report, clean,
    github::{AnnotationLevel, Annotator, LONGEST_MESSAGE},
    markdown::{self, text::disarm},
};

/// The runner drops a step summary that is larger.
const MAX_SUMMARY_BYTES: usize = 1 << 20;
/// One report's share of the summary.
const MAX_PAGE_BYTES: usize = 100_000;

/// Publishes the reports of one step.
pub struct Publisher<'a>(Annotator<'a>);

impl<'a> Publisher<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self(Annotator::new(out, |source| Path::new(source).is_file()))
    }

    pub fn show(&mut self, report: &Report) -> io::Result<()> {
        self.0.report(report)?;
        add_to_summary(|room| markdown::render_within(report, room.min(MAX_PAGE_BYTES)))
    }

    /// Reports something that kept vdiag from making a diagnosis.
    pub fn problem(&mut self, level: AnnotationLevel, message: &str) -> io::Result<()> {
        let message = clean(message, LONGEST_MESSAGE);
        self.0.message(level, &message)?;
        add_to_summary(|_| format!("**vdiag:** {}\n", markdown::text::prose(&message)))
    }
}

/// Publishes all reports of a step. The outputs are those of the worst.
pub fn write(reports: &[&Report], out: &mut dyn Write) -> io::Result<()> {
    let mut publisher = Publisher::new(out);
    reports.iter().try_for_each(|report| publisher.show(report))?;
    reports.iter().min_by_key(|report| report.outcome).map_or(Ok(()), |worst| set_outputs(worst))
}

/// Saves the report as JSON, and sets the step's outputs. Each is kept to one line, so none can inject another.
pub fn set_outputs(report: &Report) -> io::Result<()> {
    let Some(outputs) = variable("GITHUB_OUTPUT") else { return Ok(()) };
    let folder = variable("RUNNER_TEMP").map_or_else(env::temp_dir, PathBuf::from);
    let path = folder.join(format!("vdiag-{:032x}.json", fastrand::u128(..)));
    let json = serde_json::to_string_pretty(report)? + "\n";
    File::create_new(&path).and_then(|mut file| file.write_all(json.as_bytes())).map_err(with_path(&path))?;
    let max_context =
        report.fit.as_ref().and_then(|fit| fit.max_context).map(|tokens| tokens.to_string()).unwrap_or_default();
    let values = [
        ("outcome", report.outcome.as_str()),
        ("rule", report.root().map_or("", |root| &root.rule)),
        ("kind", report.root().map_or("", |root| &root.kind)),
        ("summary", &disarm(&report.summary)),
        ("fit", report.fit.as_ref().map_or("", |fit| fit.verdict.into())),
        ("max-context", &max_context),
        ("report", &path.to_string_lossy()),
    ];
    append(outputs.as_ref(), |_| {
        values.map(|(name, value)| format!("{name}={}\n", value.replace(['\n', '\r'], " "))).concat()
    })
}

/// Appends a page to the step summary, if it fits. `page` is given the bytes that are left.
fn add_to_summary(page: impl FnOnce(usize) -> String) -> io::Result<()> {
    let Some(path) = variable("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    append(path.as_ref(), |size| {
        let gap = if size == 0 { "" } else { "\n\n" };
        let room = MAX_SUMMARY_BYTES.saturating_sub(size.saturating_add(gap.len()));
        let page = page(room);
        if (1..=room).contains(&page.len()) { format!("{gap}{page}") } else { String::new() }
    })
}

/// `text` is given the file's current size.
fn append(path: &Path, text: impl FnOnce(usize) -> String) -> io::Result<()> {
    let write = |mut file: File| file.write_all(text(file.metadata()?.len() as usize).as_bytes());
    OpenOptions::new().create(true).append(true).open(path).and_then(write).map_err(with_path(path))
}

fn with_path(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
