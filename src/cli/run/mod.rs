//! `vdiag run`: runs a command, diagnoses it if it fails and, with `--fix`, corrects it and starts it again.
//!
//! Nothing that the program depends on waits for the diagnosis. `relay` copies its output, `signals` passes signals
//! on, and `processes` reaps. The diagnosis, in `watch`, gets its lines through a `queue` that drops rather than blocks.

mod fixes;
mod output;
mod processes;
mod queue;
mod relay;
mod signals;
mod spawn;
mod start;
mod watch;
mod witness;

use std::{ffi::OsString, io, path::PathBuf, sync::mpsc, thread, time::Duration};

use anyhow::{Context, ensure};
use fixes::{Fixer, Plan};
use itertools::Itertools;
use nix::sys::signal::Signal;
use output::Output;
use processes::{Descendants, Exit};
use signals::Signals;
use start::{Start, Step};
use watch::Finding;

use super::{
    invocation::Invocation,
    options::{Format, Options},
};
use crate::{
    Catalogue, Incident,
    report::{Report, words::counted},
};

/// The longest that checking a launch, or choosing a fix, may hold up a start.
const CHECK_LIMIT: Duration = Duration::from_secs(30);
/// The statuses with which a shell answers a command that it cannot run, or cannot find.
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: the command's own, or 128 plus the signal that ended it.")]
pub struct Args {
    /// Check the launch first; after a failed start, apply a fix that needs no person and start again
    #[arg(long)]
    fix: bool,
    /// With --fix, the most starts to make
    #[arg(long, value_name = "N", default_value_t = 3, requires = "fix", value_parser = clap::value_parser!(u32).range(1..))]
    attempts: u32,
    /// A flag or variable that --fix must not change; may be repeated
    #[arg(long, value_name = "SETTING", requires = "fix", allow_hyphen_values = true, value_delimiter = ',')]
    keep: Vec<String>,
    /// Report a stall, or a failure after which the program hangs, once it has lasted this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    stall_after: u32,
    /// Write the report's summary to this file, if it exists
    #[arg(long, value_name = "FILE", default_value = "/dev/termination-log")]
    termination_log: PathBuf,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

enum Event {
    ChildEnded,
    Found(Box<Finding>),
}

/// How a start ended.
enum Ending {
    /// With this status, and nothing more is to be tried.
    Final(u8),
    Retry(u8, Plan),
}

struct Supervisor<'a> {
    args: &'a Args,
    options: &'a Options,
    catalogue: Catalogue,
    /// The text of `--launch`.
    launch: Option<String>,
    signals: Signals,
    output: Output<'a>,
    /// With `--fix`.
    fixing: Option<(Fixer, Descendants)>,
    changes: usize,
}

/// Returns the exit status.
pub fn run(args: &Args, options: &Options) -> anyhow::Result<u8> {
    options.require_report_format()?;
    ensure!(!options.follow, "`run` always follows its command; leave out --follow");
    ensure!(!(args.fix && options.launch.is_some()), "--fix edits the command itself, so it takes no --launch");
    let signals = Signals::take_over().context("taking over the signals")?;
    let output = Output::new(options, &args.termination_log);
    // A mistake in what only the diagnosis needs must not keep a server down.
    let warn = |error: anyhow::Error| output.say(&format!("{error:#}; going on without it."));
    let catalogue = options.catalogue().map_err(warn).unwrap_or_else(|()| Catalogue::builtin());
    let launch = options.launch_text().map_err(warn).unwrap_or_default();
    let fixer =
        Fixer { catalogue: catalogue.clone(), kept: args.keep.clone(), started: Vec::new(), proven: Vec::new() };
    let fixing = args.fix.then(|| (fixer, Descendants::adopt()));
    Ok(Supervisor { args, options, catalogue, launch, signals, output, fixing, changes: 0 }.run())
}

/// The result of some work, unless that panics or takes too long.
fn guarded<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || _ = sender.send(work())).ok()?;
    receiver.recv_timeout(CHECK_LIMIT).ok()
}

fn in_words(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("the command exited with status {code}."),
        Exit::Signal(number) => format!("the command was ended by {}.", processes::signal_name(number)),
    }
}

impl Supervisor<'_> {
    fn run(mut self) -> u8 {
        let (mut command, mut status) = (Invocation::new(&self.args.command), None);
        for name in self.args.keep.iter().filter(|name| !fixes::may_be_setting(name, &command)) {
            self.output.say(&format!("--keep names `{name}`, which is no flag of vLLM, SGLang or this command."));
        }
        let mut plan = self.fixing.as_ref().and_then(|(fixer, _)| {
            let (fixer, command) = (fixer.clone(), command.clone());
            let plan = guarded(move || fixer.checked(command));
            plan.is_none().then(|| self.output.say("the launch could not be checked, and is started as it is."));
            plan
        });
        for number in 1..=self.args.attempts {
            if let Some(plan) = plan.take() {
                self.output.plan(&plan);
                self.changes += plan.applied.iter().map(|applied| applied.fix.changes.len()).sum::<usize>();
                command = plan.command;
            }
            if self.changes > 0 {
                self.output.launch(&format!("start {number} of {}", self.args.attempts), self.changes, &command);
            }
            match self.attempt(&command, number < self.args.attempts) {
                Ok(Some(Ending::Retry(last, next))) => (status, plan) = (Some(last), Some(next)),
                Ok(Some(Ending::Final(last))) => return last,
                Ok(None) => break,
                Err(error) => {
                    let is_missing = error.kind() == io::ErrorKind::NotFound;
                    let reason = if is_missing { "it was not found".to_owned() } else { error.to_string() };
                    let text = format!("cannot start `{}`: {reason}", command.words[0].display());
                    self.output.say(&text);
                    self.output.set_summary(&crate::report::clean(&text, text.len()));
                    return if is_missing { NOT_FOUND } else { NOT_RUNNABLE };
                }
            }
        }
        status.or(self.signals.state().stopped_by.map(|signal| 128 + signal as u8)).unwrap_or(1)
    }

    /// `None` if vdiag was asked to stop before the program could start.
    fn attempt(&mut self, command: &Invocation, may_retry: bool) -> io::Result<Option<Ending>> {
        let (catalogue, launch, own) = (self.catalogue.clone(), self.launch.clone(), command.clone());
        let incident = move || {
            let mut incident = Incident::new(&catalogue, watch::SOURCE);
            incident.set_launch(&launch.unwrap_or_else(|| own.text()));
            incident
        };
        let stall_after = Duration::from_secs(self.args.stall_after.into());
        let Some(mut start) = Start::new(&self.signals, command, stall_after, incident)? else { return Ok(None) };
        self.output.set_summary("");
        self.fixing.iter_mut().for_each(|(fixer, _)| fixer.started.push(command.clone()));
        let mut after_hang = None;
        let exit = loop {
            let finding = match start.next(&self.signals) {
                Step::Exited(exit) => break exit,
                Step::Found(finding) => *finding,
            };
            match finding {
                Finding::Ready if self.changes > 0 => self.output.launch("the server is ready", self.changes, command),
                Finding::Recovered => self.output.set_summary(""),
                Finding::Trouble(report) if after_hang.is_none() => {
                    self.output.report("the command is still running.", &report);
                }
                Finding::Hung(report) if after_hang.is_none() && may_retry && command.is_local() => {
                    after_hang = self.plan(command, report).ok();
                    if after_hang.is_some() {
                        self.output.say("it hangs after that failure, so it is being stopped.");
                        start.stop();
                    }
                }
                _ => {}
            }
        };
        let open = start.drain(after_hang.is_none().then_some(exit));
        let next = match after_hang {
            Some(plan) => Some(plan),
            None => self.conclude(&start, command, exit, may_retry),
        };
        if let Some(plan) = next.filter(|_| self.clear_up()) {
            return Ok(Some(Ending::Retry(exit.status(), plan)));
        }
        let kept = open.into_iter().map(|channel| channel.hand_over(command, self.signals.inherited)).collect_vec();
        if kept.contains(&false) {
            self.output.say("the command left a process running, whose further output is discarded.");
        }
        Ok(Some(Ending::Final(exit.status())))
    }

    /// Reports on a start that has ended. Gives the next launch, if there is to be one.
    fn conclude(&mut self, start: &Start, command: &Invocation, exit: Exit, may_retry: bool) -> Option<Plan> {
        let Some(Finding::Ended { report, has_failed, is_server }) = start.diagnosis() else {
            self.output.say(&format!("{} vdiag could not diagnose it.", in_words(exit)));
            return None;
        };
        let was_stopped = self.signals.state().stopped_by.is_some() || exit == Exit::Signal(Signal::SIGINT as u8);
        let (has_served, is_success) = (start.shared.has_served(), exit == Exit::Code(0));
        self.output.set_summary("");
        if has_failed || !(is_success || was_stopped) || self.options.verbose || self.options.format != Format::Human {
            self.output.report(&in_words(exit), &report);
        }
        let has_worked = has_served || (is_success && !has_failed && !was_stopped && !is_server);
        let reason = match () {
            () if self.fixing.is_none() || was_stopped || !has_failed => None,
            () if has_served => Some("the server had been ready".to_owned()),
            () if is_server && start.shared.queue.dropped_lines() > 0 => {
                Some("a part of the output was not read, so the server may have been ready".to_owned())
            }
            () if is_success && !is_server => Some("the command exited with status 0".to_owned()),
            () if !may_retry => Some(format!("--attempts allows {}", counted(self.args.attempts.into(), "start"))),
            () => match self.plan(command, report) {
                Ok(plan) => return Some(plan),
                Err(reason) => Some(reason),
            },
        };
        reason.inspect(|reason| self.output.say(&format!("not starting again: {reason}.")));
        if self.changes > 0 {
            let lead = match (has_worked, has_failed) {
                (true, false) => "the launch that worked",
                (true, true) => "the launch that came up",
                (false, _) => "the last launch tried",
            };
            self.output.launch(lead, self.changes, command);
        }
        None
    }

    fn plan(&mut self, command: &Invocation, report: Report) -> Result<Plan, String> {
        let (fixer, _) = self.fixing.as_mut().ok_or("--fix was not given")?;
        let (mut copy, command) = (fixer.clone(), command.clone());
        let (plan, copy) =
            guarded(move || (copy.after(&command, &report), copy)).ok_or("vdiag could not work out a fix")?;
        *fixer = copy;
        plan
    }

    /// Ends what the failed start has left, which may hold a GPU or a port. Returns whether the way is clear.
    fn clear_up(&self) -> bool {
        match self.fixing.as_ref().map(|(_, descendants)| descendants.end()) {
            Some(Ok(count @ 1..)) => {
                self.output.say(&format!("ended {count} of the failed start's processes that were left."));
            }
            Some(Err(left)) => {
                self.output
                    .say(&format!("not starting again: these processes do not end: {}.", left.iter().join(", ")));
                return false;
            }
            _ => {}
        }
        true
    }
}
