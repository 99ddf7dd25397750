//! Reaps children, and ends those that a failed start has left behind.

use std::{
    collections::HashSet,
    fs, thread,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use rustix::process::{self, Pid, WaitOptions, WaitStatus};

use super::signals::send;

/// How long a process is given to end after SIGTERM.
pub const GRACE: Duration = Duration::from_secs(10);
/// Each signal, and how long it is given. A process can take long to give its GPU memory back.
const ESCALATION: [(Signal, Duration); 2] = [(Signal::SIGTERM, GRACE), (Signal::SIGKILL, Duration::from_mins(1))];
const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    Signal(u8),
}

impl Exit {
    fn of(status: WaitStatus) -> Self {
        match status.terminating_signal() {
            Some(signal) => Self::Signal(signal as u8),
            None => Self::Code(status.exit_status().unwrap_or(1) as u8),
        }
    }

    /// As a shell gives it.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
        }
    }
}

pub fn signal_name(number: u8) -> String {
    Signal::try_from(i32::from(number)).map_or(format!("signal {number}"), |signal| signal.to_string())
}

/// Reaps every child that has ended, orphans included. Gives the exit of `program` if it is among them.
pub fn reap(program: Option<Pid>) -> Option<Exit> {
    let mut exit = None;
    while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
        exit = exit.or((Some(pid) == program).then(|| Exit::of(status)));
    }
    exit
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Process {
    pid: i32,
    /// Tells it from a later process with the same id.
    started: u64,
}

/// Each process, and its parent's id. A zombie counts until it is reaped, since its threads may still be ending.
fn all() -> Vec<(Process, i32)> {
    let read = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before these fields may hold any character.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some((Process { pid, started: fields.get(19)?.parse().ok()? }, fields.get(1)?.parse().ok()?))
    };
    // In a process namespace that has not mounted its own /proc, these would be the ids of other processes.
    let is_own = fs::read_link("/proc/self").is_ok_and(|own| own.as_os_str() == &*std::process::id().to_string());
    fs::read_dir("/proc").into_iter().filter(|_| is_own).flatten().flatten().filter_map(read).collect()
}

/// The processes that vdiag's starts have made.
pub struct Descendants {
    /// Those that were there before, such as a job of the shell that `exec`ed vdiag.
    spared: HashSet<Process>,
}

impl Descendants {
    /// From now on an orphan becomes vdiag's child, even if it is a daemon.
    pub fn adopt() -> Self {
        #[cfg(target_os = "linux")]
        let _ = process::set_child_subreaper(Some(process::getpid()));
        Self { spared: all().into_iter().map(|(process, _)| process).collect() }
    }

    fn list(&self) -> Vec<Process> {
        let (all, mut found, mut next) = (all(), Vec::<Process>::new(), 0);
        let mut parent = Some(std::process::id() as i32);
        while let Some(pid) = parent {
            let children = all.iter().filter(|(child, of)| *of == pid && !self.spared.contains(child));
            found.extend(children.map(|(child, _)| *child));
            (parent, next) = (found.get(next).filter(|_| next < all.len()).map(|process| process.pid), next + 1);
        }
        found
    }

    /// Ends them all, and waits until they are gone. Gives how many there were, or the ids of those that remain.
    pub fn end(&self) -> Result<usize, Vec<i32>> {
        let mut seen = HashSet::new();
        for (signal, limit) in ESCALATION {
            let (deadline, mut signalled) = (Instant::now() + limit, HashSet::new());
            while Instant::now() < deadline {
                reap(None);
                let left = self.list();
                if left.is_empty() {
                    return Ok(seen.len());
                }
                seen.extend(left.iter().copied());
                let fresh = left.into_iter().filter(|process| signalled.insert(*process));
                fresh.filter_map(|process| Pid::from_raw(process.pid)).for_each(|pid| send(pid, signal));
                thread::sleep(LOOK_EVERY);
            }
        }
        Err(self.list().iter().map(|process| process.pid).collect())
    }
}
