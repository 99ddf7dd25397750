//! Passes each signal on to the program, once.
//!
//! The signals are blocked in every thread and taken by one, so they need no handler. The program therefore
//! inherits what vdiag's parent ignores, as under `nohup`, and signals reach vdiag even as process 1.

use std::{
    io, process,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc::Sender},
    thread,
    time::Duration,
};

use nix::sys::signal::{self, SigSet, SigmaskHow, Signal};
use rustix::process::{Pid, WaitOptions, getpgid, getpgrp};

use super::{Event, relay::Terminal, witness::Witness};

const PASSED_ON: [Signal; 8] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGWINCH,
];
const STOPS: [Signal; 3] = [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
/// How long vdiag may take over its report when it is asked to stop and the program has gone.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// The program that is running.
pub struct Target {
    pub pid: Pid,
    pub terminals: Vec<Terminal>,
    /// Called when it is asked to stop, before the signal is passed on.
    pub on_stop: Box<dyn Fn(Signal) + Send>,
    /// Told when a child has ended.
    pub wake: Sender<Event>,
}

#[derive(Default)]
pub struct State {
    pub target: Option<Target>,
    /// The signal by which vdiag was asked to stop.
    pub stopped_by: Option<Signal>,
    /// The program's last exit status.
    pub status: Option<u8>,
}

pub struct Signals {
    state: Arc<Mutex<State>>,
    /// The mask that vdiag was started with.
    pub inherited: SigSet,
    witness: Option<Pid>,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Signals {
    /// Must be called before any other thread starts, since a thread inherits its mask.
    pub fn take_over() -> io::Result<Self> {
        // If vdiag's parent ignores SIGCHLD, the kernel keeps no exit status. Any handler undoes that.
        signal_hook::flag::register(signal_hook::consts::SIGCHLD, Arc::default())?;
        let taken: SigSet = PASSED_ON.into_iter().chain([Signal::SIGCHLD]).collect();
        let inherited = taken.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let (state, mut witness) = (Arc::<Mutex<State>>::default(), Witness::start(&PASSED_ON).ok());
        let signals = Self { state: Arc::clone(&state), inherited, witness: witness.as_ref().map(|it| it.pid) };
        thread::Builder::new().spawn(move || {
            while let Ok(signal) = taken.wait() {
                if signal != Signal::SIGCHLD {
                    pass_on(signal, &state, &mut witness);
                } else if let Some(target) = &lock(&state).target {
                    _ = target.wake.send(Event::ChildEnded);
                }
            }
        })?;
        Ok(signals)
    }

    /// No signal is passed on while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Drop for Signals {
    /// The witness would end by itself, but as an orphan that nothing may reap.
    fn drop(&mut self) {
        let is_running = |pid: &Pid| matches!(rustix::process::waitpid(Some(*pid), WaitOptions::NOHANG), Ok(None));
        if let Some(pid) = self.witness.filter(is_running) {
            send(pid, Signal::SIGKILL);
            _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}

pub fn send(pid: Pid, signal: Signal) {
    _ = signal::kill(nix::unistd::Pid::from_raw(pid.as_raw_nonzero().get()), signal);
}

fn pass_on(signal: Signal, shared: &Mutex<State>, witness: &mut Option<Witness>) {
    let mut state = lock(shared);
    let is_stop = STOPS.contains(&signal);
    state.stopped_by = state.stopped_by.or(is_stop.then_some(signal));
    if let Some(target) = &state.target {
        if is_stop {
            (target.on_stop)(signal);
        }
        if signal == Signal::SIGWINCH {
            target.terminals.iter().for_each(Terminal::copy_size);
        }
    }
    let answer = witness.as_mut().and_then(|witness| witness.also_got(signal).ok());
    witness.take_if(|_| answer.is_none());
    let was_for_group = answer.unwrap_or_else(|| is_from_terminal(signal));
    match &state.target {
        Some(target) => {
            // The program's first SIGWINCH came before its terminal had the new size.
            let is_resized = signal == Signal::SIGWINCH && !target.terminals.is_empty();
            if is_resized || !was_for_group || getpgid(Some(target.pid)) != Ok(getpgrp()) {
                send(target.pid, signal);
            }
        }
        None if is_stop || signal == Signal::SIGHUP => {
            let stop = *state.stopped_by.get_or_insert(signal);
            let status = state.status.unwrap_or(128 + stop as u8);
            _ = thread::Builder::new().spawn(move || {
                thread::sleep(LAST_WORDS);
                process::exit(status.into())
            });
        }
        None => {}
    }
}

/// The guess for an image with no shell: keys signal the terminal's whole foreground group.
fn is_from_terminal(signal: Signal) -> bool {
    let in_foreground =
        || std::fs::File::open("/dev/tty").is_ok_and(|tty| rustix::termios::tcgetpgrp(tty) == Ok(getpgrp()));
    matches!(signal, Signal::SIGINT | Signal::SIGQUIT) && in_foreground()
}
