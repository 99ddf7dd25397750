//! `vdiag scan` and `vdiag merge`.

use std::{
    io::{self, IsTerminal, StdoutLock},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::{Format, Options, Status, complain, options::FailOn};
use crate::{
    cause::Detail,
    report::{Outcome, words::counted},
    scan::{
        self, Globs, Record, Scan, Selection, Shard,
        format::{Form, Output},
    },
};

const MOST_JOBS: i64 = 1024;
const PROGRESS: &str = "{spinner} {wide_bar} {human_pos}/{human_len} logs and archives, {elapsed}";

#[derive(Debug, clap::Args)]
pub struct ScanArgs {
    /// Folders, logs, and tar or zip archives
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Take only incidents with a file that matches, such as '*.log' or 'prod/**'
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave out the files and folders that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Leave out logs that ended earlier: a date (2026-03-01), a time, or an age (12h, 7d)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| scan::parse_since(text, Timestamp::now()))]
    since: Option<Timestamp>,
    /// Threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(..=MOST_JOBS))]
    jobs: Option<u16>,
    /// Take only share K of N, counted from 1; `vdiag merge` joins the shares
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
}

#[derive(Debug, clap::Args)]
pub struct MergeArgs {
    /// Saved output of `scan --format jsonl`, or JSON reports; standard input if none, or for `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn scan(args: &ScanArgs, options: &Options) -> anyhow::Result<Status> {
    let form = form("scan", options)?;
    let selection = Selection {
        include: Globs::new(&args.include).context("--include")?,
        exclude: Globs::new(&args.exclude).context("--exclude")?,
        since: args.since,
        shard: args.shard,
    };
    let needs_whole_reports = matches!(form, Form::Jsonl | Form::Html) || options.fail_on == FailOn::Warning;
    let scan = Scan {
        paths: args.paths.clone(),
        selection,
        catalogue: options.catalogue()?,
        launch: options.launch_text()?,
        jobs: args.jobs.map_or(0, usize::from),
        detail: if needs_whole_reports { Detail::Full } else { Detail::Headline },
    };
    let bar = progress_bar(form)?;
    let mut writer = Writer::new(form, options);
    let progress = |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    let scanned = scan.run(&progress, &mut |record| writer.write(record));
    bar.finish_and_clear();
    scanned?;
    writer.finish()
}

pub fn merge(args: &MergeArgs, options: &Options) -> anyhow::Result<Status> {
    let form = form("merge", options)?;
    if args.files.is_empty() && io::stdin().is_terminal() {
        bail!("merge needs the files that `vdiag scan --format jsonl` wrote");
    }
    if options.launch.is_some() || !options.rules.is_empty() {
        bail!("merge diagnoses nothing anew; give --launch and --rules to scan");
    }
    let files = if args.files.is_empty() { &[PathBuf::from("-")] } else { &args.files[..] };
    let mut writer = Writer::new(form, options);
    let merged = scan::saved::merge(files, form.lists_records(), &mut |record| writer.write(record))?;
    writer.is_incomplete = merged.is_incomplete;
    let status = writer.finish();
    merged.warnings.iter().for_each(|warning| complain(warning));
    status
}

fn form(command: &str, options: &Options) -> anyhow::Result<Form> {
    use Format::{Csv, Html, Human, Json, Jsonl, Markdown};

    options.require_format(command, &[Human, Json, Markdown, Jsonl, Csv, Html])?;
    if options.follow {
        bail!("{command} has no --follow");
    }
    Ok(match options.format {
        Json => Form::Json,
        Markdown => Form::Markdown { verbose: options.verbose },
        Jsonl => Form::Jsonl,
        Csv => Form::Csv,
        Html => Form::Html,
        _ => Form::Human(options.style()),
    })
}

fn progress_bar(form: Form) -> anyhow::Result<ProgressBar> {
    let would_mix_with_output = form.lists_records() && io::stdout().is_terminal();
    if !io::stderr().is_terminal() || would_mix_with_output {
        return Ok(ProgressBar::hidden());
    }
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template(PROGRESS)?);
    bar.enable_steady_tick(Duration::from_millis(120));
    Ok(bar)
}

/// Writes the records, and remembers what the exit status needs of them.
struct Writer<'a> {
    options: &'a Options,
    output: Output<StdoutLock<'static>>,
    has_failed: bool,
    meets_fail_on: bool,
    /// Something was recognised, or else was left out on purpose.
    had_work: bool,
    is_incomplete: bool,
    lost_files: u64,
    first_loss: Option<String>,
}

impl<'a> Writer<'a> {
    fn new(form: Form, options: &'a Options) -> Self {
        let output = Output::new(form, io::stdout().lock());
        Self {
            options,
            output,
            has_failed: false,
            meets_fail_on: false,
            had_work: false,
            is_incomplete: false,
            lost_files: 0,
            first_loss: None,
        }
    }

    fn write(&mut self, record: Record) -> io::Result<()> {
        let report = &record.report;
        self.has_failed |= matches!(report.outcome, Outcome::Failed | Outcome::Stalled);
        self.meets_fail_on |= self.options.status(report) == Status::Found;
        self.had_work |= report.outcome != Outcome::Unknown
            || report.deployment.stack.is_some()
            || record.left_out.as_ref().is_some_and(|left_out| left_out.older > 0 || left_out.shard.is_some());
        for file in record.files.iter().filter(|file| file.state.is_loss()) {
            self.lost_files += 1;
            self.first_loss.get_or_insert_with(|| format!("{}: {}", file.path, file.reason));
        }
        self.output.write(record)
    }

    fn finish(self) -> anyhow::Result<Status> {
        match self.output.finish() {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                return Err(error).context("writing the summary");
            }
            _ => {}
        }
        match (&self.first_loss, self.lost_files) {
            (Some(only), 1) => complain(only),
            (Some(first), count) => complain(&format!("{} could not be read, such as {first}", counted(count, "file"))),
            (None, _) if !self.had_work => complain("found no log of vLLM, NIM, Ray or PyTorch"),
            (None, _) => {}
        }
        Ok(if !self.had_work || (self.lost_files > 0 || self.is_incomplete) && !self.has_failed {
            Status::Unable
        } else if self.meets_fail_on {
            Status::Found
        } else {
            Status::Clean
        })
    }
}
