//! `vdiag diff GOOD BAD`.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::{Format, Options, Status, diagnose::read_files, options::print};
use crate::{
    cause::Judgement,
    diff::{self, Run},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The log, or folder of logs, of a run that worked; `-` for standard input
    good: PathBuf,
    /// That of the run that did not; --launch says how this one was started
    bad: PathBuf,
    /// How the good run was started, as for --launch
    #[arg(long, value_name = "TEXT|@FILE", allow_hyphen_values = true)]
    good_launch: Option<String>,
}

pub fn run(args: &Args, options: &Options) -> anyhow::Result<Status> {
    options.require_format("diff", &[Format::Human, Format::Json, Format::Markdown])?;
    if options.follow {
        bail!("diff compares finished logs, so it has no --follow");
    }
    if args.good == Path::new("-") && args.bad == args.good {
        bail!("only one of the two logs can be standard input");
    }
    let good = judge(&args.good, &Options { launch: args.good_launch.clone(), ..options.clone() })?;
    let bad = judge(&args.bad, options)?;
    let comparison = diff::compare(run_of(&good)?, run_of(&bad)?);
    print(match options.format {
        Format::Json => format!("{}\n", serde_json::to_string_pretty(&comparison)?),
        Format::Markdown => diff::markdown::render(&comparison),
        _ => diff::human::render(&comparison, options.style()),
    })?;
    Ok(options.status(&bad.report))
}

fn judge(path: &Path, options: &Options) -> anyhow::Result<Judgement> {
    let incident = read_files(&[path.to_owned()], options)?;
    if incident.is_empty() {
        bail!("{}: the log is empty", path.display());
    }
    Ok(incident.judge())
}

fn run_of(Judgement { report, context, is_recognised, .. }: &Judgement) -> anyhow::Result<Run<'_>> {
    match context {
        Some(context) if *is_recognised => Ok(Run { report, deployment: &context.deployment }),
        _ => bail!("{}: nothing here looks like a log of vLLM, NIM, Ray or PyTorch", report.source),
    }
}
