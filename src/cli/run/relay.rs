//! Copies the program's output to vdiag's own, and then to the queue of the diagnosis.
//!
//! If standard output and standard error are one file, the program gets one channel for both, so their order is kept.
//! For a terminal the channel is a pseudo-terminal. It is not the program's controlling terminal: input, Ctrl-C and job
//! control stay with the real one.

use std::{
    fs::File,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd},
    sync::{Arc, OnceLock},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use nix::sys::signal::SigSet;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{FileType, Mode, OFlags, fstat},
    io::{Errno, FdFlags},
    pty::{self, OpenptFlags},
    termios::{self, OptionalActions, OutputModes},
};

use super::{queue::Queue, spawn::Spawn};
use crate::cli::invocation::Invocation;

const BUFFER: usize = 256 << 10;
/// To wake a reader costs the writer time, so short writes are left to gather in a large pipe for this long.
const GATHER: Duration = Duration::from_millis(1);
/// A line that is longer than this reaches the diagnosis in pieces.
const LONGEST_LINE: usize = 1 << 20;
/// After the program ends, its children may still be writing, as a `tee` does. They are waited for until they are quiet
/// for the first time, and for the second at most.
const QUIET: Duration = Duration::from_millis(250);
const LINGER: Duration = Duration::from_secs(2);
/// More than a channel holds, so that what the program itself wrote is copied however slowly it is read.
const MOST_BUFFERED: usize = 2 << 20;

fn is_ready(file: BorrowedFd<'_>, wanted: PollFlags, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).unwrap_or_default();
    loop {
        match poll(&mut [PollFd::from_borrowed_fd(file, wanted)], Some(&limit)) {
            Err(Errno::INTR) => {}
            ready => return ready != Ok(0),
        }
    }
}

pub fn is_readable(file: BorrowedFd<'_>, limit: Duration) -> bool {
    is_ready(file, PollFlags::IN, limit)
}

/// A pseudo-terminal, and the real one that it stands for.
pub struct Terminal {
    master: OwnedFd,
    real: OwnedFd,
}

impl Terminal {
    /// Also gives the program's end.
    fn open(real: BorrowedFd<'_>) -> io::Result<(Self, OwnedFd)> {
        let mut modes = termios::tcgetattr(real)?;
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?.as_c_str(), flags, Mode::empty())?;
        // The real terminal turns each newline into CR LF, and must not get that done twice.
        modes.output_modes.remove(OutputModes::OPOST);
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        let terminal = Self { master, real: real.try_clone_to_owned()? };
        terminal.copy_size();
        Ok((terminal, slave))
    }

    pub fn copy_size(&self) {
        _ = termios::tcgetwinsize(&self.real).and_then(|size| termios::tcsetwinsize(&self.master, size));
    }
}

/// A channel that a process still holds after the program has ended.
pub struct OpenChannel {
    from: OwnedFd,
    to: OwnedFd,
}

impl OpenChannel {
    /// Leaves a `cat` to read it, so that a daemon's next write does not kill it. Returns whether its output is kept:
    /// to hold a pipe open would hang whatever waits for vdiag's output to end.
    pub fn hand_over(self, command: &Invocation, blocked: SigSet) -> bool {
        let kind = fstat(&self.to).map(|file| FileType::from_raw_mode(file.st_mode));
        let is_kept = matches!(kind, Ok(FileType::RegularFile | FileType::CharacterDevice));
        let start = || {
            let nowhere = File::options().write(true).open("/dev/null").ok()?;
            let to = if is_kept { self.to.as_fd() } else { nowhere.as_fd() };
            let spawn = Spawn {
                program: &command.find_program("cat".as_ref())?,
                words: &["cat".into()],
                environment: &[],
                files: &[(self.from.as_fd(), 0), (to, 1), (nowhere.as_fd(), 2)],
                blocked,
                reset: SigSet::empty(),
            };
            spawn.start().ok()
        };
        start().is_some() && is_kept
    }
}

#[derive(Default)]
pub struct Relays {
    /// The program's ends of the channels, and the numbers that each has there.
    ends: Vec<(OwnedFd, &'static [RawFd])>,
    pub terminals: Vec<Terminal>,
    threads: Vec<JoinHandle<Option<OpenChannel>>>,
    ended_at: Arc<OnceLock<Instant>>,
}

impl Relays {
    pub fn open(queue: &Arc<Queue>) -> io::Result<Self> {
        let (stdout, stderr, mut relays) = (io::stdout(), io::stderr(), Self::default());
        let identity = |file: BorrowedFd<'_>| fstat(file).map(|file| (file.st_dev, file.st_ino));
        if identity(stdout.as_fd())? == identity(stderr.as_fd())? {
            relays.add(stdout.as_fd(), &[1, 2], queue)?;
        } else {
            relays.add(stdout.as_fd(), &[1], queue)?;
            relays.add(stderr.as_fd(), &[2], queue)?;
        }
        Ok(relays)
    }

    fn add(&mut self, to: BorrowedFd<'_>, numbers: &'static [RawFd], queue: &Arc<Queue>) -> io::Result<()> {
        let (from, end, is_roomy) = if let Ok((terminal, slave)) = Terminal::open(to) {
            let master = terminal.master.try_clone()?;
            self.terminals.push(terminal);
            (master, slave, false)
        } else {
            let (reader, writer) = io::pipe()?;
            // The program then runs on while this thread waits for a core.
            #[cfg(target_os = "linux")]
            let is_roomy = rustix::pipe::fcntl_setpipe_size(&writer, MOST_BUFFERED / 2).is_ok();
            #[cfg(not(target_os = "linux"))]
            let is_roomy = false;
            (reader.into(), writer.into(), is_roomy)
        };
        let channel = OpenChannel { from, to: to.try_clone_to_owned()? };
        let (queue, ended_at) = (Arc::clone(queue), Arc::clone(&self.ended_at));
        self.threads.push(thread::Builder::new().spawn(move || copy(channel, is_roomy, &queue, &ended_at))?);
        self.ends.push((end, numbers));
        Ok(())
    }

    pub fn files(&self) -> Vec<(BorrowedFd<'_>, RawFd)> {
        self.ends.iter().flat_map(|(end, numbers)| numbers.iter().map(|&number| (end.as_fd(), number))).collect()
    }

    /// Copies what is left, once the program has ended.
    pub fn finish(self) -> Vec<OpenChannel> {
        drop(self.ends);
        self.ended_at.get_or_init(Instant::now);
        self.threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
    }
}

fn copy(channel: OpenChannel, is_roomy: bool, queue: &Queue, ended_at: &OnceLock<Instant>) -> Option<OpenChannel> {
    let (mut buffer, mut partial, mut since_end) = (vec![0; BUFFER], Vec::new(), 0);
    let is_still_open = loop {
        let has_ended = ended_at.get();
        let is_late = has_ended.is_some_and(|at| at.elapsed() > LINGER);
        let has_output = is_readable(channel.from.as_fd(), if is_late { Duration::ZERO } else { QUIET });
        if (has_ended.is_some() && !has_output) || (is_late && since_end > MOST_BUFFERED) {
            break true;
        }
        if !has_output {
            continue;
        }
        let bytes = match rustix::io::read(&channel.from, &mut buffer) {
            Err(Errno::INTR | Errno::AGAIN) => continue,
            // A pseudo-terminal ends with EIO.
            Ok(0) | Err(_) => break false,
            Ok(count) => &buffer[..count],
        };
        since_end += if has_ended.is_some() { bytes.len() } else { 0 };
        let written = write_all(channel.to.as_fd(), bytes);
        queue_lines(queue, &mut partial, bytes);
        // Closing the channel gives the program its SIGPIPE. No other error, such as a full disk, may stop it.
        if written == Err(Errno::PIPE) {
            break false;
        }
        if is_roomy && bytes.len() < BUFFER / 2 {
            thread::sleep(GATHER);
        }
    };
    if !partial.is_empty() {
        queue.push(&[&partial, b"\n"]);
    }
    is_still_open.then_some(channel)
}

fn write_all(to: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(to, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::INTR) => {}
            // Another process that shares the file has made it non-blocking.
            Err(Errno::AGAIN) => _ = is_ready(to, PollFlags::OUT, QUIET),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Only whole lines are queued, so that those of two channels do not run together.
fn queue_lines(queue: &Queue, partial: &mut Vec<u8>, bytes: &[u8]) {
    let (lines, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1));
    if !lines.is_empty() {
        queue.push(&[partial, lines]);
        partial.clear();
    }
    partial.extend_from_slice(rest);
    if partial.len() > LONGEST_LINE {
        queue.push(&[partial, b"\n"]);
        partial.clear();
    }
    queue.note_output();
}
