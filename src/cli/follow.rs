//! Reads standard input, which may be a live stream.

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

use super::{Options, Status, complain, diagnose};
use crate::{
    Incident,
    input::{self, Feed},
    report::{Diagnosis, Outcome, Report, Role},
    thresholds::{FOLLOW_BUSY, FOLLOW_QUIET, FOLLOW_RECOVERY},
};

const SOURCE: &str = "stdin";
const HINT_AFTER: Duration = Duration::from_secs(2);
const HINT: &str = "the input is still open. Ctrl-C diagnoses it so far; --follow reports each failure as it happens";
const MOST_REMEMBERED: usize = 4096;
const KILLED_BY_CTRL_C: i32 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn stdin(mut incident: Incident, options: &Options) -> anyhow::Result<Status> {
    if fs::metadata("/dev/stdin").is_ok_and(|stdin| stdin.is_file()) {
        incident.read(SOURCE, io::stdin().lock())?;
        return diagnose::finish(incident, options);
    }
    let feed = Feed::spawn(io::stdin()).context(SOURCE)?;
    let stop = feed.stopper();
    // Without the handler, Ctrl-C only loses its extra meaning.
    _ = ctrlc::set_handler(move || {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            process::exit(KILLED_BY_CTRL_C);
        }
        stop();
    });
    if options.follow {
        return follow(incident, feed, options);
    }
    incident.read(SOURCE, Hinting { feed, patience: io::stderr().is_terminal().then_some(HINT_AFTER) })?;
    if INTERRUPTED.load(Ordering::Relaxed) {
        incident.note_on(SOURCE, "interrupted: this is the diagnosis of the log so far.");
    }
    diagnose::finish(incident, options)
}

/// Says once what is going on, when it has spent long waiting for input.
struct Hinting {
    feed: Feed,
    patience: Option<Duration>,
}

impl Read for Hinting {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let start = Instant::now();
            let read = self.feed.read_within(buffer, self.patience.unwrap_or(Duration::MAX));
            self.patience = self.patience.map(|left| left.saturating_sub(start.elapsed()));
            if self.patience.take_if(|left| left.is_zero()).is_some() {
                complain(HINT);
            }
            if let Some(read) = read {
                return read;
            }
        }
    }
}

fn follow(incident: Incident, feed: Feed, options: &Options) -> anyhow::Result<Status> {
    let incident = RefCell::new(incident);
    let mut announcer = Announcer::new(options);
    let watch = Watch { feed, incident: &incident, announcer: &mut announcer, judged: Instant::now(), is_stale: false };
    let reading = input::read(watch, &mut |block| incident.borrow_mut().feed(SOURCE, block));
    let mut incident = incident.into_inner();
    incident.note_reading(SOURCE, &reading);
    reading.context(SOURCE)?;
    announcer.announce_failed_runs(&mut incident)?;
    if announcer.status.is_none() {
        return diagnose::finish(incident, options);
    }
    let last = incident.report();
    announcer.announce(&last)?;
    let status = announcer.status.unwrap_or(Status::Clean);
    Ok(if status == Status::Clean && last.outcome == Outcome::Unknown { Status::Unable } else { status })
}

/// Judges the incident between reads, when everything read so far has reached it.
struct Watch<'a, 'o> {
    feed: Feed,
    incident: &'a RefCell<Incident>,
    announcer: &'a mut Announcer<'o>,
    judged: Instant,
    /// Lines have come since then.
    is_stale: bool,
}

impl Watch<'_, '_> {
    fn judge(&mut self, is_quiet: bool) -> io::Result<()> {
        (self.judged, self.is_stale) = (Instant::now(), false);
        self.announcer.consider(&self.incident.borrow(), is_quiet).map_err(io::Error::other)
    }
}

impl Read for Watch<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.announcer.announce_failed_runs(&mut self.incident.borrow_mut()).map_err(io::Error::other)?;
        self.feed.check_pause()?;
        if self.is_stale && self.judged.elapsed() >= FOLLOW_BUSY {
            self.judge(false)?;
        }
        while !has_reader_gone() {
            if let Some(read) = self.feed.read_within(buffer, FOLLOW_QUIET) {
                self.is_stale = true;
                return read;
            }
            if self.is_stale || self.announcer.suspected.is_some() {
                self.judge(true)?;
            }
        }
        Ok(0)
    }
}

/// Standard output is a pipe whose other end has been closed.
#[cfg(unix)]
fn has_reader_gone() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let stdout = io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
fn has_reader_gone() -> bool {
    false
}

/// What stays the same when a failure repeats: its container, rule and words.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Failure(Option<String>, String, String);

impl Failure {
    fn of(diagnosis: &Diagnosis) -> Self {
        let evidence = diagnosis.evidence.first();
        let text = evidence.filter(|_| diagnosis.unrecognised).map_or("", |evidence| &evidence.text);
        let words = text.chars().filter(|c| !c.is_ascii_digit()).take(200).collect();
        Self(evidence.and_then(|evidence| evidence.container.clone()), diagnosis.rule.clone(), words)
    }

    /// The root, and the first thing to go wrong in each other container.
    fn all_in(report: &Report) -> Vec<Self> {
        let mut failures: Vec<Self> = Vec::new();
        for diagnosis in report.with_role(Role::Root).chain(report.with_role(Role::Fallout)) {
            let failure = Self::of(diagnosis);
            if diagnosis.role == Role::Root || failures.iter().all(|known| known.0 != failure.0) {
                failures.push(failure);
            }
        }
        failures
    }
}

/// Prints a report only when it holds news.
struct Announcer<'a> {
    options: &'a Options,
    /// Since the log was last healthy, each with the worst outcome that it was reported with.
    told: HashMap<Failure, Outcome>,
    /// Failures not yet reported, and since when they have been the verdict.
    suspected: Option<(Vec<Failure>, Instant)>,
    /// The worst so far; none until something is printed.
    status: Option<Status>,
}

impl<'a> Announcer<'a> {
    fn new(options: &'a Options) -> Self {
        Self { options, told: HashMap::new(), suspected: None, status: None }
    }

    /// A log that is still being written may be half-way through a failure, or about to recover from it.
    fn consider(&mut self, incident: &Incident, is_quiet: bool) -> anyhow::Result<()> {
        let judgement = incident.clone().judge();
        let failures = Failure::all_in(&judgement.report);
        let since = self.suspected.take().filter(|(before, _)| *before == failures).map(|(_, since)| since);
        let is_certain = judgement.is_conclusive || judgement.report.outcome == Outcome::Degraded;
        let is_settled = failures.is_empty()
            || (is_certain && !incident.is_within_traceback() && (is_quiet || since.is_some()))
            || since.is_some_and(|since| since.elapsed() >= FOLLOW_RECOVERY);
        if is_settled {
            return self.announce(&judgement.report);
        }
        self.suspected = Some((failures, since.unwrap_or_else(Instant::now)));
        Ok(())
    }

    /// A restart can follow a crash before any pause does.
    fn announce_failed_runs(&mut self, incident: &mut Incident) -> anyhow::Result<()> {
        incident.take_reports_of_failed_runs().iter().try_for_each(|report| self.announce(report))
    }

    fn announce(&mut self, report: &Report) -> anyhow::Result<()> {
        if report.outcome == Outcome::Ok || self.told.len() > MOST_REMEMBERED {
            self.told.clear();
        }
        let mut is_news = false;
        for failure in Failure::all_in(report) {
            let worst = self.told.entry(failure).or_insert(Outcome::Ok);
            is_news |= report.outcome < *worst;
            *worst = report.outcome.min(*worst);
        }
        if is_news {
            let status = self.options.print(report)?;
            self.status = self.status.filter(|&worst| worst == Status::Found).or(Some(status));
        }
        Ok(())
    }
}
