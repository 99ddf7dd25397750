//! Tells a signal that was sent to vdiag alone from one that its whole process group or job got.
//!
//! Ctrl-C, `kill -- -PGID`, Slurm and systemd signal the program too, and a second SIGINT makes a server abandon its
//! shutdown. A signal does not say how it was addressed. So an idle shell stays in the group, and reports each signal
//! that it gets.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::AsFd,
    thread,
    time::{Duration, Instant},
};

use itertools::Itertools;
use nix::sys::signal::{SigSet, Signal};
use rustix::process::Pid;

use super::{
    relay::is_readable,
    spawn::{SHELL, Spawn},
};

/// It prints a signal's name as it arrives, answers each line with an empty one, and ends with its input.
const SCRIPT: &str = r#"for s; do trap "echo $s; more=1" $s; done
while more=; if read -r line; then echo; more=1; fi; [ "$more" ]; do :; done"#;
/// A scheduler signals a job's processes one after another.
const SPREAD: Duration = Duration::from_millis(20);
const ANSWER_LIMIT: Duration = Duration::from_secs(2);
/// A signal that vdiag has not got by then was sent to the witness alone.
const REMEMBERED: Duration = Duration::from_secs(1);

pub struct Witness {
    pub pid: Pid,
    questions: PipeWriter,
    answers: PipeReader,
    heard: Vec<(String, Instant)>,
}

fn trap_name(signal: Signal) -> &'static str {
    signal.as_str().trim_start_matches("SIG")
}

impl Witness {
    pub fn start(signals: &[Signal]) -> io::Result<Self> {
        let ((input, questions), (answers, output)) = (io::pipe()?, io::pipe()?);
        let nowhere = File::options().write(true).open("/dev/null")?;
        let names = signals.iter().map(|&signal| trap_name(signal));
        let words = ["sh", "-c", SCRIPT, "signal-witness"].into_iter().chain(names).map(OsString::from).collect_vec();
        let spawn = Spawn {
            program: SHELL.as_ref(),
            words: &words,
            environment: &[],
            files: &[(input.as_fd(), 0), (output.as_fd(), 1), (nowhere.as_fd(), 2)],
            blocked: SigSet::empty(),
            reset: signals.iter().copied().collect(),
        };
        let mut witness = Self { pid: spawn.start()?, questions, answers, heard: Vec::new() };
        drop(output);
        // Its first answer shows that the traps are set.
        witness.ask()?;
        Ok(witness)
    }

    /// Whether it got the signal that vdiag has just got.
    pub fn also_got(&mut self, signal: Signal) -> io::Result<bool> {
        self.heard.retain(|(_, at)| at.elapsed() < REMEMBERED);
        thread::sleep(SPREAD);
        // A shell may answer a line first, and run the trap of a signal that came with it afterwards.
        self.ask()?;
        self.ask()?;
        let before = self.heard.len();
        self.heard.retain(|(name, _)| name != trap_name(signal));
        Ok(self.heard.len() < before)
    }

    fn ask(&mut self) -> io::Result<()> {
        self.questions.write_all(b"\n")?;
        let (mut name, mut byte) = (String::new(), [0]);
        while is_readable(self.answers.as_fd(), ANSWER_LIMIT) {
            self.answers.read_exact(&mut byte)?;
            match byte {
                [b'\n'] if name.is_empty() => return Ok(()),
                [b'\n'] => self.heard.push((std::mem::take(&mut name), Instant::now())),
                [letter] => name.push(letter.into()),
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}
