//! The options that all commands share, and what follows from them.

use std::{
    env,
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use anyhow::{Context, bail, ensure};
use clap::{ColorChoice, ValueEnum};

use crate::{
    Catalogue, Incident, launch,
    report::{self, Outcome, Report, Role, human::Style},
};

/// Lines longer than this are hard to read, however wide the terminal.
const WIDEST: usize = 110;
const NARROWEST: usize = 40;
const WIDTH_IN_A_PIPE: usize = 100;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// How to write the report; jsonl, csv and html are for scan and merge
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
    /// How it was started: a command, script, manifest or Python, or @FILE. Never executed
    #[arg(long, global = true, value_name = "TEXT|@FILE", allow_hyphen_values = true)]
    pub launch: Option<String>,
    /// Make the first fix in the file of --launch @FILE, or the fixes in the file given to check
    #[arg(long, global = true)]
    pub write: bool,
    /// A folder of your own rules, which add to the built-in ones or replace them by id
    #[arg(long, global = true, value_name = "DIR")]
    pub rules: Vec<PathBuf>,
    /// Use only the rules under --rules
    #[arg(long, global = true, requires = "rules", hide_short_help = true)]
    pub no_builtin_rules: bool,
    /// Keep reading a live stream, and report each failure once as it happens
    #[arg(long, short, global = true)]
    pub follow: bool,
    /// The least that gives exit status 1
    #[arg(long, global = true, value_enum, default_value_t, value_name = "LEVEL")]
    pub fail_on: FailOn,
    /// Colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_enum, default_value_t, value_name = "WHEN")]
    pub color: ColorChoice,
    /// Show everything: all fixes and warnings, the memory budget, frames and timeline
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Clean = 0,
    Found = 1,
    Unable = 2,
}

impl Format {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl Options {
    pub fn catalogue(&self) -> anyhow::Result<Catalogue> {
        Ok(if self.no_builtin_rules {
            Catalogue::only_folders(&self.rules)?
        } else {
            Catalogue::with_folders(&self.rules)?
        })
    }

    pub fn launch_text(&self) -> anyhow::Result<Option<String>> {
        let Some(path) = self.launch.as_deref().and_then(|launch| launch.strip_prefix('@')) else {
            return Ok(self.launch.clone());
        };
        launch::file::read_launch(path.as_ref()).with_context(|| format!("--launch: {path}")).map(Some)
    }

    /// An incident with this run's rules and launch, and nothing read yet.
    pub fn incident(&self, name: &str) -> anyhow::Result<Incident> {
        let mut incident = Incident::new(&self.catalogue()?, name);
        if let Some(text) = self.launch_text()? {
            ensure!(!launch::Launch::parse(&text).is_too_large, "--launch: {}", launch::TOO_LARGE);
            incident.set_launch(&text);
        }
        Ok(incident)
    }

    pub fn style(&self) -> Style {
        let is_terminal = io::stdout().is_terminal();
        let is_refused = || {
            env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
                || env::var_os("TERM").is_some_and(|term| term == "dumb")
        };
        let color = match self.color {
            ColorChoice::Auto => is_terminal && !is_refused(),
            choice => choice == ColorChoice::Always,
        };
        if color {
            colored::control::set_override(true);
        }
        let measured = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0));
        let width = env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).or_else(measured);
        Style { width: width.unwrap_or(WIDTH_IN_A_PIPE).clamp(NARROWEST, WIDEST), color, verbose: self.verbose }
    }

    /// Refuses a format that `command` does not have, before any work is done.
    pub fn require_format(&self, command: &str, formats: &[Format]) -> anyhow::Result<()> {
        if !formats.contains(&self.format) {
            let names: Vec<String> = formats.iter().map(|format| format.name()).collect();
            bail!("{command} has no --format {}; it has {}", self.format.name(), names.join(", "));
        }
        Ok(())
    }

    pub fn require_report_format(&self) -> anyhow::Result<()> {
        self.require_format(
            "a single report",
            &[Format::Human, Format::Json, Format::Jsonl, Format::Markdown, Format::Github],
        )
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

    /// Writes a report to standard output. A reader that has gone does not change the status.
    pub fn print(&self, report: &Report) -> anyhow::Result<Status> {
        self.require_report_format()?;
        let mut text = Vec::new();
        match self.format {
            Format::Json if !self.follow => writeln!(text, "{}", serde_json::to_string_pretty(report)?)?,
            Format::Json | Format::Jsonl => writeln!(text, "{}", serde_json::to_string(report)?)?,
            Format::Markdown => text = report::markdown::render(report).into_bytes(),
            Format::Github => report::github::write(report, &mut text)?,
            _ => text = report::human::render(report, self.style()).into_bytes(),
        }
        match print(text) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("writing the report"),
            _ => Ok(self.status(report)),
        }
    }
}

pub fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref())?;
    out.flush()
}
