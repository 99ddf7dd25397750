//! Diagnoses standard input, which may be a live stream: `--follow`, and Ctrl-C for a report so far.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs,
    io::{self, IsTerminal, Read},
    process,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::Context;

use super::{
    finish::finish,
    options::{Options, Status, print_message},
};
use crate::{
    Incident,
    engine::thresholds::{FOLLOW_BUSY, FOLLOW_QUIET, FOLLOW_RECOVERY},
    logs::input::{self, Feed},
    report::{Diagnosis, Outcome, Report, Role},
};

const SOURCE: &str = "stdin";
const HINT_AFTER: Duration = Duration::from_secs(2);
const HINT: &str = "the input is still open. Ctrl-C diagnoses it so far; --follow reports each failure as it happens";
const MAX_REMEMBERED: usize = 4096;
const SIGINT_STATUS: i32 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn stdin(mut incident: Incident, options: &Options) -> anyhow::Result<Status> {
    if fs::metadata("/dev/stdin").is_ok_and(|stdin| stdin.is_file()) {
        incident.read(SOURCE, io::stdin().lock())?;
        return finish(incident, options);
    }
    let feed = Feed::spawn(io::stdin()).context(SOURCE)?;
    let stop = feed.stopper();
    // The first Ctrl-C ends the input, and the second exits. If this fails, the first exits.
    _ = ctrlc::set_handler(move || {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            process::exit(SIGINT_STATUS);
        }
        stop();
    });
    if options.follow {
        return follow(incident, feed, options);
    }
    incident.read(SOURCE, HintingReader { feed, hint_after: io::stderr().is_terminal().then_some(HINT_AFTER) })?;
    if INTERRUPTED.load(Ordering::Relaxed) {
        incident.note_on(SOURCE, "interrupted: this is the diagnosis of the log so far.");
    }
    finish(incident, options)
}

/// Prints `HINT` once, after waiting for input for `hint_after` in total.
struct HintingReader {
    feed: Feed,
    hint_after: Option<Duration>,
}

impl Read for HintingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let start = Instant::now();
            let read = self.feed.read_within(buffer, self.hint_after.unwrap_or(Duration::MAX));
            self.hint_after = self.hint_after.map(|left| left.saturating_sub(start.elapsed()));
            if self.hint_after.take_if(|left| left.is_zero()).is_some() {
                print_message(HINT);
            }
            if let Some(read) = read {
                return read;
            }
        }
    }
}

fn follow(incident: Incident, feed: Feed, options: &Options) -> anyhow::Result<Status> {
    let incident = RefCell::new(incident);
    let mut follower = Follower {
        feed,
        incident: &incident,
        options,
        judged_at: Instant::now(),
        has_new_lines: false,
        reported: HashMap::new(),
        pending: None,
        status: None,
    };
    let reading = input::read(&mut follower, &mut |block| incident.borrow_mut().feed(SOURCE, block));
    incident.borrow_mut().note_reading(SOURCE, &reading);
    reading.context(SOURCE)?;
    follower.report_failed_runs()?;
    if follower.status.is_none() {
        return finish(incident.into_inner(), options);
    }
    let last = incident.borrow().report();
    follower.report(&last)?;
    let status = follower.status.unwrap_or(Status::Clean);
    Ok(if status == Status::Clean && last.outcome == Outcome::Unknown { Status::Unable } else { status })
}

#[cfg(unix)]
fn is_stdout_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let stdout = io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
fn is_stdout_closed() -> bool {
    false
}

/// Identifies a failure, so that a repeat of it is not reported again.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FailureKey {
    container: Option<String>,
    rule: String,
    /// The message without its numbers, for an error that no rule recognizes.
    words: String,
}

impl FailureKey {
    fn of(diagnosis: &Diagnosis) -> Self {
        let evidence = diagnosis.evidence.first();
        let text = evidence.filter(|_| diagnosis.unrecognised).map_or("", |evidence| &evidence.text);
        let words = text.chars().filter(|c| !c.is_ascii_digit()).take(200).collect();
        let container = evidence.and_then(|evidence| evidence.container.clone());
        Self { container, rule: diagnosis.rule.clone(), words }
    }

    /// The root cause, and the first error of each other container.
    fn all_in(report: &Report) -> Vec<Self> {
        let mut failures: Vec<Self> = Vec::new();
        for diagnosis in report.with_role(Role::Root).chain(report.with_role(Role::Fallout)) {
            let failure = Self::of(diagnosis);
            if diagnosis.role == Role::Root || failures.iter().all(|known| known.container != failure.container) {
                failures.push(failure);
            }
        }
        failures
    }
}

/// Reads a live log, and diagnoses it between reads, when the incident has received all lines so far.
struct Follower<'a> {
    feed: Feed,
    incident: &'a RefCell<Incident>,
    options: &'a Options,
    judged_at: Instant,
    has_new_lines: bool,
    /// The failures reported since the log was last healthy, with the worst outcome of each.
    reported: HashMap<FailureKey, Outcome>,
    /// Failures not yet reported, and since when they have been the verdict.
    pending: Option<(Vec<FailureKey>, Instant)>,
    /// The worst exit status so far; `None` until a report is printed.
    status: Option<Status>,
}

impl Read for Follower<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.report_failed_runs().map_err(io::Error::other)?;
        self.feed.check_pause()?;
        if self.has_new_lines && self.judged_at.elapsed() >= FOLLOW_BUSY {
            self.judge(false).map_err(io::Error::other)?;
        }
        while !is_stdout_closed() {
            if let Some(read) = self.feed.read_within(buffer, FOLLOW_QUIET) {
                self.has_new_lines = true;
                return read;
            }
            if self.has_new_lines || self.pending.is_some() {
                self.judge(true).map_err(io::Error::other)?;
            }
        }
        Ok(0)
    }
}

impl Follower<'_> {
    /// Reports the current failures once they are stable: a live log may be mid-traceback, or about to recover.
    fn judge(&mut self, is_quiet: bool) -> anyhow::Result<()> {
        (self.judged_at, self.has_new_lines) = (Instant::now(), false);
        let judgement = self.incident.borrow().clone().judge();
        let failures = FailureKey::all_in(&judgement.report);
        let since = self.pending.take().filter(|(before, _)| *before == failures).map(|(_, since)| since);
        let is_certain = judgement.is_conclusive || judgement.report.outcome == Outcome::Degraded;
        let is_settled = failures.is_empty()
            || (is_certain && !self.incident.borrow().is_within_traceback() && (is_quiet || since.is_some()))
            || since.is_some_and(|since| since.elapsed() >= FOLLOW_RECOVERY);
        if is_settled {
            return self.report(&judgement.report);
        }
        self.pending = Some((failures, since.unwrap_or_else(Instant::now)));
        Ok(())
    }

    /// Catches a crash that was followed by a restart before the stream paused.
    fn report_failed_runs(&mut self) -> anyhow::Result<()> {
        self.incident.borrow_mut().take_reports_of_failed_runs().iter().try_for_each(|report| self.report(report))
    }

    /// Prints a report only if it has a new failure or a worse outcome.
    fn report(&mut self, report: &Report) -> anyhow::Result<()> {
        if report.outcome == Outcome::Ok || self.reported.len() > MAX_REMEMBERED {
            self.reported.clear();
        }
        let mut is_new = false;
        for failure in FailureKey::all_in(report) {
            let worst = self.reported.entry(failure).or_insert(Outcome::Ok);
            is_new |= report.outcome < *worst;
            *worst = report.outcome.min(*worst);
        }
        if is_new {
            let status = self.options.print(report)?;
            self.status = self.status.filter(|&worst| worst == Status::Found).or(Some(status));
        }
        Ok(())
    }
}
