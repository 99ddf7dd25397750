//! Diagnoses one start on a thread of its own: as it runs, for a stall, and when it has ended.

use std::{
    cell::RefCell,
    io::{self, Read},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
        mpsc::Sender,
    },
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;

use super::{
    Event,
    processes::{Exit, signal_name},
    queue::Queue,
};
use crate::{
    Incident,
    cli::{invocation::Invocation, machine},
    engine::{
        cause::Judgement,
        check::add_machine_note,
        thresholds::{FOLLOW_BUSY, FOLLOW_QUIET},
    },
    logs::input::{self, Block, Feed},
    report::{Confidence, Outcome, Report, words::counted},
};

pub const SOURCE: &str = "output";
/// Judging a live log takes at most one part in this many of a core.
const JUDGING_SHARE: u32 = 50;
/// A startup that is merely silent may be downloading, so it gets this many times as long as a stall.
const SILENCE_FACTOR: u32 = 10;

/// What the supervisor and the diagnosis of one start share.
#[derive(Default)]
pub struct Shared {
    pub queue: Arc<Queue>,
    /// How the program ended, unless vdiag ended it.
    pub exit: OnceLock<Exit>,
    has_served: AtomicBool,
    is_starting_server: AtomicBool,
}

impl Shared {
    pub fn has_served(&self) -> bool {
        self.has_served.load(Ordering::Relaxed)
    }

    /// Marks what follows as part of a shutdown. SIGTERM before a server is ready is more often a probe's doing, and
    /// is left to the rules.
    pub fn note_stop(&self, signal: Signal) {
        if signal != Signal::SIGTERM || !self.is_starting_server.load(Ordering::Relaxed) {
            self.queue.push(&[format!("vdiag was asked to stop the command, by {signal}\n").as_bytes()]);
        }
    }
}

pub enum Finding {
    /// The server listens, for the first time.
    Ready,
    /// The program is still there, but has stalled or failed.
    Trouble(Report),
    /// After that, a server whose startup cannot recover has fallen silent.
    Hung(Report),
    /// The trouble is over.
    Recovered,
    /// The last finding. `has_failed` may hold though the status was 0.
    Ended { report: Report, has_failed: bool, is_server: bool },
}

pub struct Watch {
    pub shared: Arc<Shared>,
    pub command: Invocation,
    pub events: Sender<Event>,
    pub stall_after: Duration,
    pub oom_kills_before: Option<u64>,
}

fn has_failed(judgement: &Judgement) -> bool {
    matches!(judgement.report.outcome, Outcome::Failed | Outcome::Stalled)
}

fn is_server(judgement: &Judgement) -> bool {
    judgement.context.as_ref().and_then(|context| context.run.as_ref()).is_some_and(|run| run.is_server())
}

/// Adds a line of vdiag's own, for the rules in `rules/machine/exits.toml`.
fn say(incident: &mut Incident, lines: &mut u64, line: &str) {
    *lines += 1;
    incident
        .feed(SOURCE, Block { text: format!("{line}\n").as_bytes(), first_line: *lines, lines: 1, ..Block::default() });
}

impl Watch {
    fn tell(&self, finding: Finding) {
        _ = self.events.send(Event::Found(Box::new(finding)));
    }

    pub fn run(&self, incident: Incident) {
        let Ok(feed) = Feed::spawn(self.shared.queue.reader()) else { return };
        let incident = RefCell::new(incident);
        let mut live =
            Live { watch: self, feed, incident: &incident, next: Instant::now(), is_stale: false, trouble: None };
        let (mut lines, mut is_noted) = (0, false);
        // Output that starts as binary data may go on as a log.
        loop {
            let before = lines;
            let reading = input::read(&mut live, &mut |block| {
                let block = Block { first_line: before + block.first_line, ..block };
                lines = lines.max(block.first_line + if block.one_line { 0 } else { block.lines.saturating_sub(1) });
                incident.borrow_mut().feed(SOURCE, block);
            });
            if reading.is_ok() || !std::mem::replace(&mut is_noted, true) {
                incident.borrow_mut().note_reading(SOURCE, &reading);
            }
            if reading.is_ok() {
                break;
            }
        }
        self.check_ready(&incident.borrow());
        self.conclude(incident.into_inner(), lines);
    }

    fn check_ready(&self, incident: &Incident) {
        if !self.shared.has_served() && incident.has_served() {
            self.shared.has_served.store(true, Ordering::Relaxed);
            self.shared.is_starting_server.store(false, Ordering::Relaxed);
            self.tell(Finding::Ready);
        }
    }

    fn oom_kills(&self) -> Option<u64> {
        machine::oom_kills()?.checked_sub(self.oom_kills_before?)
    }

    fn conclude(&self, mut incident: Incident, mut lines: u64) {
        let (exit, logged) = (self.shared.exit.get().copied(), incident.clone().judge());
        // A script may print an error that it has handled, but vLLM exits with 0 after its engine has died.
        let is_clean = exit == Some(Exit::Code(0))
            && !(logged.report.outcome == Outcome::Failed && (logged.is_conclusive || is_server(&logged)));
        // The cgroup may hold other programs, so a kill counts only beside a failure that it could explain.
        let could_be_kill = has_failed(&logged) || exit.is_some_and(|exit| !matches!(exit.status(), 0 | 130 | 143));
        if let Some(kills @ 1..) = self.oom_kills().filter(|_| !is_clean && could_be_kill && self.command.is_local()) {
            say(&mut incident, &mut lines, &format!("vdiag counted OOM kills in the cgroup of the command: {kills}"));
        }
        if let Some(exit) = exit {
            let signal = match exit {
                Exit::Code(_) => String::new(),
                Exit::Signal(number) => format!("on {}, ", signal_name(number)),
            };
            let line = format!("vdiag saw the command end {signal}with exit code {}", exit.status());
            say(&mut incident, &mut lines, &line);
        }
        let mut judgement = incident.clone().judge();
        let has_failed = !is_clean && has_failed(&judgement);
        let is_server = is_server(&judgement);
        if has_failed {
            judgement = self.with_machine(incident, &judgement);
        }
        self.tell(Finding::Ended { report: judgement.report, has_failed, is_server });
    }

    /// Judges again, with the machine's facts as they are now.
    fn with_machine(&self, mut incident: Incident, before: &Judgement) -> Judgement {
        let dropped = self.shared.queue.dropped_lines();
        if dropped > 0 {
            let lines = counted(dropped, "line");
            let note = format!("{lines} came too fast to be diagnosed, and the line numbers here leave them out.");
            incident.note_on(SOURCE, &format!("{note} The end was read, and all of the output was passed on."));
        }
        if self.command.is_local() {
            let model = before.context.as_ref().and_then(|context| context.deployment.model());
            let mut facts = machine::read(&self.command, model);
            facts.memory.oom_kills = self.oom_kills();
            if !facts.unread.is_empty() {
                incident.note_on(SOURCE, &format!("no answer in time from: {}.", facts.unread.join(", ")));
            }
            incident.set_machine(facts);
        }
        let mut judgement = incident.judge();
        judgement.context.as_ref().inspect(|context| add_machine_note(&mut judgement.report, context));
        judgement
    }
}

/// A verdict that is reported if it lasts.
struct Trouble {
    judgement: Judgement,
    since: Instant,
    is_reported: bool,
    has_hung: bool,
}

/// Reads the queue, and judges between reads, when the incident has all the lines so far.
struct Live<'a> {
    watch: &'a Watch,
    feed: Feed,
    incident: &'a RefCell<Incident>,
    next: Instant,
    is_stale: bool,
    trouble: Option<Trouble>,
}

impl Read for Live<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.feed.check_pause()?;
        loop {
            self.watch.check_ready(&self.incident.borrow());
            if !self.watch.shared.queue.is_closed() {
                self.judge();
                self.report();
            }
            if let Some(read) = self.feed.read_within(buffer, FOLLOW_QUIET) {
                if !std::mem::replace(&mut self.is_stale, true) {
                    self.next = self.next.max(Instant::now() + FOLLOW_QUIET);
                }
                return read;
            }
        }
    }
}

impl Live<'_> {
    fn judge(&mut self) {
        let start = Instant::now();
        if !self.is_stale || start < self.next {
            return;
        }
        let judgement = self.incident.borrow().clone().judge();
        (self.is_stale, self.next) = (false, start + FOLLOW_BUSY.max(start.elapsed() * JUDGING_SHARE));
        let is_starting = is_server(&judgement) && !self.watch.shared.has_served();
        self.watch.shared.is_starting_server.store(is_starting, Ordering::Relaxed);
        let is_trouble = match judgement.report.outcome {
            Outcome::Stalled => true,
            Outcome::Failed => judgement.is_conclusive || is_server(&judgement),
            Outcome::Unknown => is_starting,
            _ => false,
        };
        let key =
            |judgement: &Judgement| (judgement.report.outcome, judgement.report.root().map(|root| root.rule.clone()));
        match (&mut self.trouble, is_trouble) {
            (Some(old), true) if key(&old.judgement) == key(&judgement) => old.judgement = judgement,
            (old, _) => {
                if old.as_ref().is_some_and(|old| old.is_reported) && !has_failed(&judgement) {
                    self.watch.tell(Finding::Recovered);
                }
                *old = is_trouble.then_some(Trouble { judgement, since: start, is_reported: false, has_hung: false });
            }
        }
    }

    fn report(&mut self) {
        let (Watch { shared, stall_after, .. }, false) = (self.watch, self.is_stale) else { return };
        let Some(trouble) = &mut self.trouble else { return };
        let (judgement, silence) = (&trouble.judgement, shared.queue.silence());
        let report = || self.watch.with_machine(self.incident.borrow().clone(), judgement).report;
        let has_lasted = match judgement.report.outcome {
            Outcome::Unknown => silence >= *stall_after * SILENCE_FACTOR,
            _ => trouble.since.elapsed() >= *stall_after,
        };
        if has_lasted && !std::mem::replace(&mut trouble.is_reported, true) {
            self.watch.tell(Finding::Trouble(report()));
        }
        let is_dead = judgement.report.root().is_some_and(|root| root.confidence == Confidence::High)
            && judgement.is_conclusive
            && shared.is_starting_server.load(Ordering::Relaxed);
        if has_lasted && is_dead && silence >= *stall_after && !std::mem::replace(&mut trouble.has_hung, true) {
            self.watch.tell(Finding::Hung(report()));
        }
    }
}
