//! `vdiag diff GOOD BAD`: compares two runs.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use super::{
    diagnose::read_files,
    options::{Format, Options, Status, is_stdin, print},
};
use crate::engine::{
    cause::Judgement,
    diff::{self, DiagnosedRun},
};
use crate::report::comparison;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Log file or directory of a run that worked; `-` for standard input
    good: PathBuf,
    /// Log file or directory of the failed run; --launch applies to this run
    bad: PathBuf,
    /// The launch of the good run, in the same form as --launch
    #[arg(long, value_name = "TEXT|@FILE", allow_hyphen_values = true)]
    good_launch: Option<String>,
}

pub fn run(args: &Args, options: &Options) -> anyhow::Result<Status> {
    options.require_format("diff", &[Format::Human, Format::Json, Format::Markdown])?;
    ensure!(!options.follow, "diff compares finished logs, so it has no --follow");
    ensure!(!(is_stdin(&args.good) && is_stdin(&args.bad)), "only one of the two logs can be standard input");
    let good = judge(&args.good, &Options { launch: args.good_launch.clone(), ..options.clone() })?;
    let bad = judge(&args.bad, options)?;
    let comparison = diff::compare(run_of(&good)?, run_of(&bad)?);
    print(match options.format {
        Format::Json => format!("{}\n", serde_json::to_string_pretty(&comparison)?),
        Format::Markdown => comparison::markdown::render(&comparison),
        _ => comparison::human::render(&comparison, options.style()),
    })?;
    Ok(options.status(&bad.report))
}

fn judge(path: &Path, options: &Options) -> anyhow::Result<Judgement> {
    let incident = read_files(&[path.to_owned()], options)?;
    ensure!(!incident.is_empty(), "{}: the log is empty", path.display());
    Ok(incident.judge())
}

fn run_of(Judgement { report, context, is_recognised, .. }: &Judgement) -> anyhow::Result<DiagnosedRun<'_>> {
    match context {
        Some(context) if *is_recognised => Ok(DiagnosedRun { report, deployment: &context.deployment }),
        _ => bail!("{}: nothing here looks like a log of vLLM, NIM, Ray or PyTorch", report.source),
    }
}
