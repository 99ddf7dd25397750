//! Writes a scan's records as they come, or their summary at the end, and decides the exit status.

mod csv;
mod html;
mod human;
mod markdown;
mod words;

use std::io;

use anyhow::Context;
pub use csv::PREFIX as CSV_PREFIX;

use super::{record::ScanRecord, summary::ScanTally};
use crate::{
    cli::options::{Format, Options, Status, ignore_broken_pipe, print, print_message},
    report::{Outcome, words::counted},
};

/// The formats that print every record, not only a summary.
pub const LISTS_RECORDS: [Format; 3] = [Format::Jsonl, Format::Csv, Format::Html];

pub struct ScanOutput<'a> {
    options: &'a Options,
    tally: ScanTally,
    totals: StatusTotals,
}

impl<'a> ScanOutput<'a> {
    pub fn start(options: &'a Options) -> io::Result<Self> {
        ignore_broken_pipe(match options.format {
            Format::Csv => print(csv::HEADER),
            Format::Html => print(html::opening()),
            _ => Ok(()),
        })?;
        Ok(Self { options, tally: ScanTally::default(), totals: StatusTotals::default() })
    }

    /// Prints a record in one call, so that an interrupted scan leaves whole lines.
    pub fn write(&mut self, record: ScanRecord) -> io::Result<()> {
        self.totals.add(&record, self.options);
        match self.options.format {
            Format::Jsonl => return print(serde_json::to_string(&record)? + "\n"),
            Format::Csv => return print(csv::row(&record)?),
            Format::Html if record.incident => print(html::incident(&record))?,
            _ => {}
        }
        self.tally.add(record);
        Ok(())
    }

    pub fn finish(self, is_incomplete: bool) -> anyhow::Result<Status> {
        let summary = self.tally.finish();
        let text = match self.options.format {
            Format::Json => serde_json::to_string_pretty(&summary)? + "\n",
            Format::Markdown => markdown::render(&summary, self.options.verbose),
            Format::Html => html::closing(&summary),
            Format::Jsonl | Format::Csv => String::new(),
            _ => human::render(&summary, self.options.style()),
        };
        ignore_broken_pipe(print(text)).context("writing the summary")?;
        Ok(self.totals.finish(is_incomplete))
    }
}

/// What decides the exit status.
#[derive(Default)]
struct StatusTotals {
    has_failed: bool,
    meets_fail_on: bool,
    /// A log was recognized, or a filter left logs out.
    had_work: bool,
    lost_files: u64,
    first_loss: Option<String>,
}

impl StatusTotals {
    fn add(&mut self, record: &ScanRecord, options: &Options) {
        let report = &record.report;
        self.has_failed |= matches!(report.outcome, Outcome::Failed | Outcome::Stalled);
        self.meets_fail_on |= options.status(report) == Status::Found;
        self.had_work |= report.outcome != Outcome::Unknown
            || report.deployment.stack.is_some()
            || record.left_out.as_ref().is_some_and(|left_out| left_out.older > 0 || left_out.shard.is_some());
        for file in record.files.iter().filter(|file| file.state.is_loss()) {
            self.lost_files += 1;
            self.first_loss.get_or_insert_with(|| format!("{}: {}", file.path, file.reason));
        }
    }

    fn finish(self, is_incomplete: bool) -> Status {
        match (&self.first_loss, self.lost_files) {
            (Some(only), 1) => print_message(only),
            (Some(first), count) => {
                print_message(&format!("{} could not be read, such as {first}", counted(count, "file")));
            }
            (None, _) if !self.had_work => print_message("found no log of vLLM, NIM, Ray or PyTorch"),
            (None, _) => {}
        }
        if !self.had_work || (self.lost_files > 0 || is_incomplete) && !self.has_failed {
            Status::Unable
        } else if self.meets_fail_on {
            Status::Found
        } else {
            Status::Clean
        }
    }
}
