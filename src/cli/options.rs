//! The options, exit statuses and output helpers that all commands share.

use std::{
    env,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anstream::stream::RawStream;
use anyhow::{Context, ensure};
use clap::{ColorChoice, ValueEnum};
use itertools::Itertools;
use terminal_size::{Height, Width};

use crate::{
    Catalogue, Incident, launch,
    report::{self, Outcome, Report, Role, human::Style, redact},
};

/// Lines longer than this are hard to read, however wide the terminal.
const MAX_WIDTH: usize = 110;
const MIN_WIDTH: usize = 40;
const DEFAULT_WIDTH: usize = 100;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// Output format; csv is for scan and merge
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
    /// The launch command, script, manifest or Python code, as text or @FILE. It is never executed
    #[arg(long, global = true, value_name = "TEXT|@FILE", allow_hyphen_values = true)]
    pub launch: Option<String>,
    /// Apply the first fix to the file of --launch @FILE; with check, apply the fixes to the checked files
    #[arg(long, global = true)]
    pub write: bool,
    /// A directory of custom rules, after those of `VDIAG_RULES` and ~/.config/vdiag/rules. A rule with a built-in id replaces the built-in rule
    #[arg(long, global = true, value_name = "DIR")]
    pub rules: Vec<PathBuf>,
    /// Use only the rules from --rules
    #[arg(long, global = true, requires = "rules", hide_short_help = true)]
    pub no_builtin_rules: bool,
    /// Keep reading standard input, and report each new failure as it happens
    #[arg(long, short, global = true)]
    pub follow: bool,
    /// Minimum severity that exits with status 1
    #[arg(long, global = true, value_enum, default_value_t, value_name = "LEVEL")]
    pub fail_on: FailOn,
    /// When to use colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_enum, default_value_t, value_name = "WHEN")]
    pub color: ColorChoice,
    /// Show all fixes and warnings, memory, charts, stack frames and the timeline; in Markdown, a whole bug report
    #[arg(long, short, global = true)]
    pub verbose: bool,
    /// Log to standard error why each rule and fix was kept or dropped
    #[arg(long, global = true)]
    pub debug: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    #[default]
    Human,
    Json,
    Markdown,
    Github,
    Jsonl,
    Csv,
    Html,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum FailOn {
    Warning,
    Degraded,
    #[default]
    Failed,
    Never,
}

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Clean = 0,
    Found = 1,
    Unable = 2,
}

impl Options {
    pub fn catalogue(&self) -> anyhow::Result<Catalogue> {
        if self.no_builtin_rules {
            return Ok(Catalogue::only_folders(&self.rules)?);
        }
        let mut folders = super::rule_folders::configured()?;
        // A later folder's rule replaces an earlier one's, so a folder that is named twice keeps its last place.
        folders
            .retain(|folder| !self.rules.iter().any(|other| same_file::is_same_file(folder, other).unwrap_or(false)));
        folders.extend(self.rules.iter().cloned());
        Ok(Catalogue::with_folders(&folders)?)
    }

    /// The file of `--launch @FILE`.
    pub fn launch_file(&self) -> Option<&Path> {
        self.launch.as_deref()?.strip_prefix('@').map(Path::new)
    }

    pub fn launch_text(&self) -> anyhow::Result<Option<String>> {
        let Some(path) = self.launch_file() else { return Ok(self.launch.clone()) };
        launch::file::read_launch(path).with_context(|| format!("--launch: {}", path.display())).map(Some)
    }

    /// An empty incident with the rules of `--rules` and the launch of `--launch`.
    pub fn incident(&self, name: &str) -> anyhow::Result<Incident> {
        let mut incident = Incident::new(&self.catalogue()?, name);
        if self.format == Format::Html || (self.format == Format::Markdown && self.verbose) {
            incident.keep_background();
        }
        if let Some(text) = self.launch_text()? {
            ensure!(!launch::Launch::parse(&text).is_too_large, "--launch: {}", launch::TOO_LARGE);
            incident.set_launch(&text);
        }
        Ok(incident)
    }

    pub fn style(&self) -> Style {
        self.style_for(&io::stdout(), || terminal_size::terminal_size_of(io::stdout()))
    }

    #[cfg(unix)]
    pub fn style_on_stderr(&self) -> Style {
        self.style_for(&io::stderr(), || terminal_size::terminal_size_of(io::stderr()))
    }

    fn style_for(&self, stream: &impl RawStream, size: impl FnOnce() -> Option<(Width, Height)>) -> Style {
        let color = match self.color {
            ColorChoice::Auto => anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never,
            choice => choice == ColorChoice::Always,
        };
        if color {
            colored::control::set_override(true);
        }
        let measured = || size().map(|(width, _)| usize::from(width.0));
        let width = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).or_else(measured);
        Style { width: width.unwrap_or(DEFAULT_WIDTH).clamp(MIN_WIDTH, MAX_WIDTH), color, verbose: self.verbose }
    }

    /// Rejects a `--format` that `command` does not support.
    pub fn require_format(&self, command: &str, formats: &[Format]) -> anyhow::Result<()> {
        let format = self.format;
        ensure!(formats.contains(&format), "{command} has no --format {format}; it has {}", formats.iter().join(", "));
        Ok(())
    }

    pub fn require_report_format(&self) -> anyhow::Result<()> {
        use Format::{Github, Html, Human, Json, Jsonl, Markdown};
        ensure!(
            !(self.follow && self.format == Html),
            "--format html writes one page, so it does not go with --follow"
        );
        self.require_format("a single report", &[Human, Json, Jsonl, Markdown, Html, Github])
    }

    pub fn status(&self, report: &Report) -> Status {
        let has_warnings = report.with_role(Role::Warning).next().is_some();
        let level = match report.outcome {
            Outcome::Unknown => return Status::Unable,
            Outcome::Failed | Outcome::Stalled => Some(FailOn::Failed),
            Outcome::Degraded => Some(FailOn::Degraded),
            Outcome::Ok => has_warnings.then_some(FailOn::Warning),
        };
        if level.is_some_and(|level| level >= self.fail_on) { Status::Found } else { Status::Clean }
    }

    /// Prints a report, and returns its exit status.
    pub fn print(&self, report: &Report) -> anyhow::Result<Status> {
        self.require_report_format()?;
        ignore_broken_pipe(print(self.render(report, self.style())?)).context("writing the report")?;
        Ok(self.status(report))
    }

    pub fn render(&self, report: &Report, style: Style) -> anyhow::Result<Vec<u8>> {
        let mut text = Vec::new();
        match self.format {
            Format::Json if !self.follow => writeln!(text, "{}", serde_json::to_string_pretty(report)?)?,
            Format::Json | Format::Jsonl => writeln!(text, "{}", serde_json::to_string(report)?)?,
            Format::Markdown => text = report::markdown::render(report).into_bytes(),
            Format::Html => text = report::html::render(report)?.into_bytes(),
            Format::Github => super::github::publish::write(&[report], &mut text)?,
            _ => text = report::human::render(report, style).into_bytes(),
        }
        Ok(text)
    }
}

/// Prints the error that ends a command. A closed pipe, as after `| head`, is not a failure.
pub fn report_error(error: &anyhow::Error) -> Status {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if io_errors.any(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Status::Clean;
    }
    print_message(&format!("{error:#}"));
    Status::Unable
}

/// `vdiag | head` still exits with the status of its diagnosis.
pub fn ignore_broken_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The name of an input file in reports and messages.
pub fn source_name(path: &Path) -> String {
    if is_stdin(path) { "stdin".to_owned() } else { path.display().to_string() }
}

pub fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref())?;
    out.flush()
}

/// Prints to standard error, with secrets masked: a message can quote a path or a tool's output.
pub fn print_message(message: &str) {
    _ = writeln!(io::stderr(), "vdiag: {}", redact::mask(&redact::printable(message)));
}
