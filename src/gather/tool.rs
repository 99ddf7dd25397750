//! Runs `docker` or `kubectl`, with no shell and with a time limit.

use std::{
    io::{self, ErrorKind, Read},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use wait_timeout::ChildExt;

use crate::{
    Incident,
    input::{Feed, to_text},
};

/// The most that is read of anything but a log.
const LONGEST_ANSWER: u64 = 256 << 20;
/// A tool's own complaint is the last thing that it writes.
const TAIL: usize = 2048;

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("`{0}` is not installed, or not on the PATH")]
    Missing(&'static str),
    #[error("`{command}` was silent for {seconds} s; --timeout allows longer")]
    Silent { command: String, seconds: u64 },
    #[error("`{command}` failed: {complaint}")]
    Failed { command: String, complaint: String },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Streams {
    Stdout,
    /// Both, in the order written.
    Merged,
}

pub struct Tool {
    pub program: &'static str,
    /// Given to every command.
    pub flags: Vec<String>,
    /// The longest silence. A large log may take longer in all.
    pub limit: Duration,
}

impl Tool {
    pub fn text(&self, args: &[&str]) -> Result<String, ToolError> {
        let mut answer = Vec::new();
        let read = self.run(args, Streams::Stdout, |output| output.take(LONGEST_ANSWER).read_to_end(&mut answer))?;
        read.map_err(|error| self.failed(args, error.to_string()))?;
        Ok(to_text(&answer).into_owned())
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self, args: &[&str]) -> Result<T, ToolError> {
        let unexpected = |error| self.failed(args, format!("its answer is not the JSON expected: {error}"));
        serde_json::from_str(&self.text(args)?).map_err(unexpected)
    }

    /// Streams the output into the incident, and returns its opening. Output that is no text is only noted.
    pub fn feed(
        &self,
        incident: &mut Incident,
        source: &str,
        args: &[&str],
        streams: Streams,
    ) -> Result<String, ToolError> {
        // A short answer is held until the exit status shows whether it ends with the tool's own complaint.
        let mut opening = Vec::new();
        let streamed = self.run(args, streams, |output| {
            let is_long = output.take(TAIL as u64).read_to_end(&mut opening).is_ok_and(|length| length == TAIL);
            is_long.then(|| incident.read(source, opening.as_slice().chain(output)))
        });
        let mut held = if opening.len() < TAIL { opening.as_slice() } else { &[] };
        if streams == Streams::Merged && matches!(streamed, Err(ToolError::Failed { .. })) {
            held = &held[..memchr::memrchr(b'\n', held.trim_ascii_end()).map_or(0, |newline| newline + 1)];
        }
        let read = incident.read(source, held);
        if let Err(error) = streamed?.unwrap_or(read) {
            incident.note_loss(source, &format!("not read: {}", error.cause));
        }
        Ok(to_text(&opening).into_owned())
    }

    fn run<T>(&self, args: &[&str], streams: Streams, consume: impl FnOnce(&mut Output) -> T) -> Result<T, ToolError> {
        let io_failure = |error: io::Error| match error.kind() {
            ErrorKind::NotFound => ToolError::Missing(self.program),
            _ => self.failed(args, error.to_string()),
        };
        let (reader, writer) = io::pipe().map_err(io_failure)?;
        let feed = Feed::spawn(reader).map_err(io_failure)?;
        let stderr = match streams {
            Streams::Stdout => Stdio::piped(),
            Streams::Merged => writer.try_clone().map_err(io_failure)?.into(),
        };
        // The command holds the pipe's writing end, so it must be gone before the output is read.
        let mut child = {
            let mut command = Command::new(self.program);
            command.args(&self.flags).args(args).stdin(Stdio::null()).stdout(writer).stderr(stderr);
            command.spawn().map_err(io_failure)?
        };
        let complaints = child.stderr.take().map(|mut stderr| {
            thread::spawn(move || {
                let mut tail = Tail::default();
                _ = io::copy(&mut stderr, &mut tail);
                tail
            })
        });
        let mut output = Output { feed, limit: self.limit, tail: Tail::default(), state: State::Open };
        let consumed = consume(&mut output);
        let status = (output.state == State::Ended).then(|| child.wait_timeout(self.limit).ok()?).flatten();
        let Some(status) = status else {
            _ = child.kill();
            _ = child.wait();
            return match output.state {
                State::Open => Ok(consumed),
                _ => Err(ToolError::Silent { command: self.command(args), seconds: self.limit.as_secs() }),
            };
        };
        if status.success() {
            return Ok(consumed);
        }
        let tail = complaints.and_then(|thread| thread.join().ok()).unwrap_or(output.tail);
        Err(self.failed(args, tail.last_line().unwrap_or_else(|| status.to_string())))
    }

    /// The program and its verbs, without flags and names.
    fn command(&self, args: &[&str]) -> String {
        let verbs = args.iter().take_while(|arg| !arg.starts_with('-'));
        verbs.fold(self.program.to_owned(), |command, verb| command + " " + verb)
    }

    fn failed(&self, args: &[&str], complaint: String) -> ToolError {
        ToolError::Failed { command: self.command(args), complaint }
    }
}

#[derive(PartialEq, Eq)]
enum State {
    Open,
    Ended,
    Silent,
}

struct Output {
    feed: Feed,
    limit: Duration,
    tail: Tail,
    state: State,
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(read) = self.feed.read_within(buffer, self.limit) else {
            self.state = State::Silent;
            return Err(ErrorKind::TimedOut.into());
        };
        let count = read?;
        if count == 0 && !buffer.is_empty() {
            self.state = State::Ended;
        }
        io::Write::write(&mut self.tail, &buffer[..count])
    }
}

#[derive(Default)]
struct Tail(Vec<u8>);

impl Tail {
    fn last_line(&self) -> Option<String> {
        to_text(&self.0).lines().map(str::trim).rfind(|line| !line.is_empty()).map(str::to_owned)
    }
}

impl io::Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.0.drain(..self.0.len().saturating_sub(TAIL));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
