//! `vdiag scan` and `vdiag merge`: diagnose many logs, and summarise them by root cause.
//!
//! A scan yields one record per incident and per unread file, in path order. Every output format is
//! made from those records alone, so merging saved records gives the same output as one scan.

mod archive;
mod builder;
mod config;
mod fleet;
mod format;
pub mod group;
mod message;
mod names;
mod record;
mod run;
mod saved;
mod shard;
mod sniff;
mod summary;
mod trend;
mod walk;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use config::{Globs, ScanConfig, parse_since};
use format::{LISTS_RECORDS, ScanOutput};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use shard::Shard;

use super::options::{FailOn, Format, Options, Status};
use crate::engine::cause::Detail;

const MAX_JOBS: i64 = 1024;
const PROGRESS: &str = "{spinner} {wide_bar} {human_pos}/{human_len} logs and archives, {elapsed}";

#[derive(Debug, clap::Args)]
pub struct ScanArgs {
    /// Directories, log files, and tar or zip archives
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Scan only incidents with a file that matches, such as '*.log' or 'prod/**'
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Skip the files and directories that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Skip logs that ended before this date (2026-03-01), time or age (12h, 7d)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| parse_since(text, Timestamp::now()))]
    since: Option<Timestamp>,
    /// Number of threads [default: one per core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(..=MAX_JOBS))]
    jobs: Option<u16>,
    /// Scan only shard K of N, counted from 1; `vdiag merge` combines the shards
    #[arg(long, value_name = "K/N", value_parser = |text: &str| Shard::try_from(text.to_owned()))]
    shard: Option<Shard>,
}

pub fn scan(args: &ScanArgs, options: &Options) -> anyhow::Result<Status> {
    check_options("scan", options)?;
    let needs_whole_reports =
        matches!(options.format, Format::Jsonl | Format::Html) || options.fail_on == FailOn::Warning;
    let scan = ScanConfig {
        paths: args.paths.clone(),
        include: Globs::new(&args.include).context("--include")?,
        exclude: Globs::new(&args.exclude).context("--exclude")?,
        since: args.since,
        shard: args.shard,
        catalogue: options.catalogue()?,
        launch: options.launch_text()?,
        jobs: args.jobs.map_or(0, usize::from),
        detail: if needs_whole_reports { Detail::Full } else { Detail::Headline },
    };
    let (mut output, bar) = (ScanOutput::start(options)?, progress_bar(options.format)?);
    let scanned = run::run(&scan, &bar, &mut output);
    bar.finish_and_clear();
    scanned?;
    output.finish(false)
}

pub fn merge(files: &[PathBuf], options: &Options) -> anyhow::Result<Status> {
    check_options("merge", options)?;
    if files.is_empty() && io::stdin().is_terminal() {
        bail!("merge needs the files that `vdiag scan --format jsonl` wrote");
    }
    if options.launch.is_some() || !options.rules.is_empty() {
        bail!("merge diagnoses nothing anew; give --launch and --rules to scan");
    }
    let stdin = [PathBuf::from("-")];
    saved::merge(if files.is_empty() { &stdin } else { files }, options)
}

fn check_options(command: &str, options: &Options) -> anyhow::Result<()> {
    use Format::{Csv, Html, Human, Json, Jsonl, Markdown};

    options.require_format(command, &[Human, Json, Markdown, Jsonl, Csv, Html])?;
    ensure!(!options.follow, "{command} has no --follow");
    Ok(())
}

fn progress_bar(format: Format) -> anyhow::Result<ProgressBar> {
    let would_mix_with_output = LISTS_RECORDS.contains(&format) && io::stdout().is_terminal();
    if !io::stderr().is_terminal() || would_mix_with_output {
        return Ok(ProgressBar::hidden());
    }
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template(PROGRESS)?);
    bar.enable_steady_tick(Duration::from_millis(120));
    Ok(bar)
}
