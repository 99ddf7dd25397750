//! Starts a program in vdiag's own process group, with the signal mask that vdiag was started with.

use std::{
    ffi::{CString, OsStr, OsString},
    io,
    os::{
        fd::{AsRawFd, BorrowedFd, RawFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use nix::{
    errno::Errno,
    spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn},
    sys::signal::{SigSet, Signal},
};
use rustix::process::Pid;

pub const SHELL: &str = "/bin/sh";

pub struct Spawn<'a> {
    pub program: &'a Path,
    pub words: &'a [OsString],
    pub environment: &'a [(OsString, OsString)],
    /// Each file, and the number that it has in the program. All others are inherited.
    pub files: &'a [(BorrowedFd<'a>, RawFd)],
    pub blocked: SigSet,
    /// Signals that get their default action, even if vdiag ignores them.
    pub reset: SigSet,
}

impl Spawn<'_> {
    pub fn start(&self) -> io::Result<Pid> {
        let text = |word: &OsStr| CString::new(word.as_bytes());
        let mut words = self.words.iter().map(|word| text(word)).collect::<Result<Vec<_>, _>>()?;
        let assignment =
            |(name, value): &(OsString, OsString)| CString::new([name.as_bytes(), value.as_bytes()].join(&b'='));
        let environment = self.environment.iter().map(assignment).collect::<Result<Vec<_>, _>>()?;
        let mut actions = PosixSpawnFileActions::init()?;
        for (file, number) in self.files {
            actions.add_dup2(file.as_raw_fd(), *number)?;
        }
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_sigmask(&self.blocked)?;
        // Rust's runtime ignores SIGPIPE, which the program would inherit.
        attributes.set_sigdefault(&(self.reset | Signal::SIGPIPE))?;
        attributes.set_flags(PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF)?;
        let pid = match posix_spawn(self.program, &actions, &attributes, &words, &environment) {
            // As in a shell, a script with no `#!` line is one for `sh`.
            Err(Errno::ENOEXEC) if is_text(self.program) => {
                words.splice(..1, [text(SHELL.as_ref())?, text(self.program.as_os_str())?]);
                posix_spawn(SHELL, &actions, &attributes, &words, &environment)
            }
            other => other,
        }?;
        Pid::from_raw(pid.as_raw()).ok_or_else(|| io::Error::other("the new process has no id"))
    }
}

fn is_text(program: &Path) -> bool {
    let mut start = [0; 128];
    let length = std::fs::File::open(program).and_then(|mut file| io::Read::read(&mut file, &mut start));
    length.is_ok_and(|length| !start[..length].contains(&0))
}
