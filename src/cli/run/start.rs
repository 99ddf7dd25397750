//! One start of the program, from its first byte to its diagnosis.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver},
    },
    thread,
    time::{Duration, Instant},
};

use nix::sys::signal::{SigSet, Signal};
use rustix::process::Pid;

use super::{
    Event,
    processes::{self, Exit},
    relay::{OpenChannel, Relays},
    signals::{self, Signals, Target},
    spawn::Spawn,
    watch::{Finding, Shared, Watch},
};
use crate::{
    Incident,
    cli::{invocation::Invocation, machine},
};

/// Not every system delivers a SIGCHLD that is blocked, so children are looked for this often too.
const TICK: Duration = Duration::from_millis(500);
/// The longest that a diagnosis may hold up vdiag's exit.
const DIAGNOSIS_LIMIT: Duration = Duration::from_secs(30);

pub enum Step {
    Found(Box<Finding>),
    Exited(Exit),
}

pub struct Start {
    pid: Pid,
    /// When a program that vdiag has asked to stop is killed.
    kill_at: Option<Instant>,
    relays: Relays,
    pub shared: Arc<Shared>,
    events: Receiver<Event>,
}

impl Start {
    /// `None` if vdiag has been asked to stop. `incident` is called on the thread of the diagnosis.
    pub fn new(
        signals: &Signals,
        command: &Invocation,
        stall_after: Duration,
        incident: impl FnOnce() -> Incident + Send + 'static,
    ) -> io::Result<Option<Self>> {
        let program = command.find_program(&command.words[0]).ok_or(io::ErrorKind::NotFound)?;
        let (shared, oom_kills_before) = (Arc::<Shared>::default(), machine::oom_kills());
        let (sender, events) = mpsc::channel();
        // With no channels, the program writes straight to vdiag's own output.
        let mut relays = Relays::open(&shared.queue).unwrap_or_default();
        let mut state = signals.state();
        if state.stopped_by.is_some() {
            return Ok(None);
        }
        let spawn = Spawn {
            program: &program,
            words: &command.words,
            environment: command.environment(),
            files: &relays.files(),
            blocked: signals.inherited,
            reset: SigSet::empty(),
        };
        let pid = spawn.start()?;
        let (for_signals, wake) = (Arc::clone(&shared), sender.clone());
        state.target = Some(Target {
            pid,
            terminals: std::mem::take(&mut relays.terminals),
            on_stop: Box::new(move |signal| for_signals.note_stop(signal)),
            wake,
        });
        drop(state);
        let watch = Watch {
            shared: Arc::clone(&shared),
            command: command.clone(),
            events: sender,
            stall_after,
            oom_kills_before,
        };
        // If the thread panics or cannot start, its sender is dropped, which ends the wait for a diagnosis.
        _ = thread::Builder::new().spawn(move || watch.run(incident()));
        Ok(Some(Self { pid, kill_at: None, relays, shared, events }))
    }

    /// Waits for the next finding, or for the program's end.
    pub fn next(&mut self, signals: &Signals) -> Step {
        loop {
            let mut state = signals.state();
            if let Some(exit) = processes::reap(Some(self.pid)) {
                (state.target, state.status) = (None, Some(exit.status()));
                return Step::Exited(exit);
            }
            drop(state);
            if self.kill_at.take_if(|at| *at <= Instant::now()).is_some() {
                signals::send(self.pid, Signal::SIGKILL);
            }
            if let Ok(Event::Found(finding)) = self.events.recv_timeout(TICK) {
                return Step::Found(finding);
            }
        }
    }

    pub fn stop(&mut self) {
        signals::send(self.pid, Signal::SIGTERM);
        self.kill_at = Some(Instant::now() + processes::GRACE);
    }

    /// Copies the rest of the output. `exit` is none if vdiag ended the program.
    pub fn drain(&mut self, exit: Option<Exit>) -> Vec<OpenChannel> {
        let open = std::mem::take(&mut self.relays).finish();
        exit.inspect(|&exit| _ = self.shared.exit.set(exit));
        self.shared.queue.close();
        open
    }

    /// The last finding, unless the diagnosis has failed or is too slow.
    pub fn diagnosis(&self) -> Option<Finding> {
        let deadline = Instant::now() + DIAGNOSIS_LIMIT;
        loop {
            if let Event::Found(finding) =
                self.events.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()?
                && matches!(*finding, Finding::Ended { .. })
            {
                return Some(*finding);
            }
        }
    }
}
