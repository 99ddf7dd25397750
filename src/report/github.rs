//! The report as GitHub Actions workflow commands: annotations, and text for the job's log.

use std::io::{self, Write};

use itertools::Itertools;

use super::{
    Diagnosis, Fix, Outcome, Report, Role,
    human::{self, Style},
    markdown::text::disarm,
    words::shorten,
};

/// The runner shows no more annotations of one level from a step.
const MAX_ANNOTATIONS: usize = 10;
/// The runner cuts a message at 4,096 UTF-16 units, and a character can take two.
pub const LONGEST_MESSAGE: usize = 2048;
const MAX_TITLE: usize = 120;

#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum AnnotationLevel {
    Error,
    Warning,
    Notice,
}

/// Writes the workflow commands of one step, which may show several reports.
pub struct Annotator<'a> {
    out: &'a mut dyn Write,
    /// Whether a report's source is a file in the workspace.
    is_file: fn(&str) -> bool,
    /// How many annotations of each level have been written.
    annotations: [usize; 3],
}

impl<'a> Annotator<'a> {
    pub fn new(out: &'a mut dyn Write, is_file: fn(&str) -> bool) -> Self {
        Self { out, is_file, annotations: [0; 3] }
    }

    pub fn report(&mut self, report: &Report) -> io::Result<()> {
        self.log(&human::render(report, Style { width: 110, color: false, verbose: false }))?;
        let level = if report.outcome == Outcome::Degraded { AnnotationLevel::Warning } else { AnnotationLevel::Error };
        for root in report.with_role(Role::Root) {
            self.diagnosis(level, report, root)?;
        }
        match report.outcome {
            Outcome::Unknown => self.annotate(
                AnnotationLevel::Notice,
                &[("title", "vdiag".into())],
                &format!("{}: {}", report.source, report.summary),
            ),
            // Beside a failure, a log's warnings would only distract.
            _ if report.root().is_some() && !report.is_of_launch() => Ok(()),
            _ => report
                .with_role(Role::Warning)
                .try_for_each(|one| self.diagnosis(AnnotationLevel::Warning, report, one)),
        }
    }

    /// Shows a message from vdiag itself, in the job's log if no annotation is left for it.
    pub fn message(&mut self, level: AnnotationLevel, message: &str) -> io::Result<()> {
        if self.is_full(level) {
            self.log(&format!("vdiag: {message}"))?;
        }
        self.annotate(level, &[("title", "vdiag".into())], message)
    }

    /// Prints untrusted text, with workflow commands turned off until a token that the text cannot guess.
    fn log(&mut self, text: &str) -> io::Result<()> {
        let token = format!("vdiag-{:032x}", fastrand::u128(..));
        writeln!(self.out, "::stop-commands::{token}\n{}\n::{token}::", disarm(text.trim_end()))
    }

    fn diagnosis(&mut self, level: AnnotationLevel, report: &Report, diagnosis: &Diagnosis) -> io::Result<()> {
        let title = shorten(&diagnosis.title.replace('`', ""), MAX_TITLE).into_owned();
        let mut fix = diagnosis.fixes.first().map(fix_lines).unwrap_or_default();
        fix.extend(diagnosis.contacts().map(|(label, text)| format!("{label}: {text}")));
        // In a launch, each evidence line is a separate finding.
        let findings = if report.is_of_launch() { diagnosis.evidence.len().max(1) } else { 1 };
        for evidence in (0..findings).map(|index| diagnosis.evidence.get(index)) {
            let mut properties = vec![("title", title.clone())];
            // A launch is a file in the repository, so its annotation can point at a line. A log is not.
            if let Some(one) = evidence.filter(|one| report.is_of_launch() && (self.is_file)(&one.source)) {
                properties.push(("file", one.source.trim_start_matches("./").to_owned()));
                properties.push(("line", one.line.to_string()));
            }
            let quoted = evidence.map(|one| format!("{}: {}", one.place(), one.excerpt(500)));
            let message = [&diagnosis.title].into_iter().chain(&quoted).chain(&fix).join("\n");
            self.annotate(level, &properties, &message)?;
        }
        Ok(())
    }

    fn is_full(&self, level: AnnotationLevel) -> bool {
        self.annotations[level as usize] == MAX_ANNOTATIONS
    }

    fn annotate(&mut self, level: AnnotationLevel, properties: &[(&str, String)], message: &str) -> io::Result<()> {
        if self.is_full(level) {
            return Ok(());
        }
        self.annotations[level as usize] += 1;
        let escaped = |value: &str| escape(value).replace(':', "%3A").replace(',', "%2C");
        let properties = properties.iter().map(|(name, value)| format!("{name}={}", escaped(value))).join(",");
        let message = escape(&shorten(&disarm(message), LONGEST_MESSAGE));
        writeln!(self.out, "::{level} {}::{message}", disarm(&properties))
    }
}

fn fix_lines(fix: &Fix) -> Vec<String> {
    let signed = |(sign, text)| format!("{sign} {text}");
    let summary = Some(fix.own_summary()).filter(|own| !own.is_empty()).unwrap_or(fix.summary.as_str().into());
    let mut lines = vec![format!("fix: {summary} [{}]", fix.applicability.as_str())];
    lines.extend(fix.diff().map(signed).chain(fix.command.clone()));
    lines.extend(fix.verify.iter().map(|verify| format!("verify: {verify}")));
    for further in fix.correction.iter().flat_map(|correction| &correction.further) {
        lines.push(format!("also needed: {}", further.heading()));
        lines.extend(further.diff().map(signed));
    }
    lines
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}
