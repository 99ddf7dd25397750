//! Runs a platform's own command, such as `docker`, with no shell and with a time limit.

use std::{
    io::{self, ErrorKind, Read},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use itertools::Itertools;
use wait_timeout::ChildExt;

use crate::{
    Incident,
    logs::input::{Feed, to_text},
    report::words::counted,
};

/// The limit for output other than a log.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
/// How much of the end of the output is kept, for the tool's error message.
const TAIL_BYTES: usize = 2048;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Timeout {
    /// Give up when the platform's command prints nothing for this long
    #[arg(long = "timeout", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    pub seconds: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("`{0}` is not installed, or not on the PATH")]
    Missing(&'static str),
    #[error("`{command}` was silent for {seconds} s; --timeout allows longer")]
    TimedOut { command: String, seconds: u32 },
    #[error("`{command}` failed: {message}")]
    Failed { command: String, message: String },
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
    pub timeout: Timeout,
}

impl Tool {
    pub fn text(&self, args: &[&str]) -> Result<String, ToolError> {
        let mut bytes = Vec::new();
        let read = self.run(args, Streams::Stdout, |output| output.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes))?;
        read.map_err(|error| self.failed(args, error.to_string()))?;
        Ok(to_text(&bytes).into_owned())
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self, args: &[&str]) -> Result<T, ToolError> {
        let unexpected = |error| self.failed(args, format!("its answer is not the JSON expected: {error}"));
        serde_json::from_str(&self.text(args)?).map_err(unexpected)
    }

    /// Streams the output into the incident, and returns its start. Binary output becomes a note.
    pub fn feed(
        &self,
        incident: &mut Incident,
        source: &str,
        args: &[&str],
        streams: Streams,
    ) -> Result<String, ToolError> {
        // Short output is held back until the exit status shows whether its last line is the tool's own error.
        let mut head = Vec::new();
        let streamed = self.run(args, streams, |output| {
            let is_long =
                output.take(TAIL_BYTES as u64).read_to_end(&mut head).is_ok_and(|length| length == TAIL_BYTES);
            is_long.then(|| incident.read(source, head.as_slice().chain(output)))
        });
        let mut held_back = if head.len() < TAIL_BYTES { head.as_slice() } else { &[] };
        if streams == Streams::Merged && matches!(streamed, Err(ToolError::Failed { .. })) {
            held_back = &held_back[..memchr::memrchr(b'\n', held_back.trim_ascii_end()).map_or(0, |at| at + 1)];
        }
        let read = incident.read(source, held_back);
        if let Err(error) = streamed?.unwrap_or(read) {
            incident.note_loss(source, &format!("not read: {}", error.cause));
        }
        Ok(to_text(&head).into_owned())
    }

    fn run<T>(
        &self,
        args: &[&str],
        streams: Streams,
        consume: impl FnOnce(&mut ToolOutput) -> T,
    ) -> Result<T, ToolError> {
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
        let mut command = Command::new(self.program);
        command.args(&self.flags).args(args).stdin(Stdio::null()).stdout(writer).stderr(stderr);
        let mut child = command.spawn().map_err(io_failure)?;
        // It holds the pipe's write end, so reading would never see the end of the output.
        drop(command);
        let stderr_tail = child.stderr.take().map(|stderr| thread::spawn(|| tail_of(stderr)));
        let timeout = Duration::from_secs(self.timeout.seconds.into());
        let mut output = ToolOutput { feed, timeout, tail: Vec::new(), state: OutputState::Open };
        let consumed = consume(&mut output);
        let status = (output.state == OutputState::Ended).then(|| child.wait_timeout(timeout).ok()?).flatten();
        let Some(status) = status else {
            _ = child.kill();
            _ = child.wait();
            return match output.state {
                OutputState::Open => Ok(consumed),
                _ => Err(ToolError::TimedOut { command: self.command(args), seconds: self.timeout.seconds }),
            };
        };
        if status.success() {
            return Ok(consumed);
        }
        let tail = stderr_tail.and_then(|thread| thread.join().ok()).unwrap_or(output.tail);
        let last_line = to_text(&tail).lines().map(str::trim).rfind(|line| !line.is_empty()).map(str::to_owned);
        Err(self.failed(args, last_line.unwrap_or_else(|| status.to_string())))
    }

    /// The program and its verbs, without flags and names.
    fn command(&self, args: &[&str]) -> String {
        [self.program].iter().chain(args).take_while(|arg| !arg.starts_with('-')).join(" ")
    }

    fn failed(&self, args: &[&str], message: String) -> ToolError {
        ToolError::Failed { command: self.command(args), message }
    }
}

#[derive(PartialEq, Eq)]
enum OutputState {
    Open,
    Ended,
    TimedOut,
}

struct ToolOutput {
    feed: Feed,
    timeout: Duration,
    tail: Vec<u8>,
    state: OutputState,
}

impl Read for ToolOutput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(read) = self.feed.read_within(buffer, self.timeout) else {
            self.state = OutputState::TimedOut;
            return Err(ErrorKind::TimedOut.into());
        };
        let count = read?;
        if count == 0 && !buffer.is_empty() {
            self.state = OutputState::Ended;
        }
        extend_tail(&mut self.tail, &buffer[..count]);
        Ok(count)
    }
}

fn extend_tail(tail: &mut Vec<u8>, bytes: &[u8]) {
    tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
    tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
}

fn tail_of(mut reader: impl Read) -> Vec<u8> {
    let (mut tail, mut buffer) = (Vec::new(), [0; TAIL_BYTES]);
    while let Ok(count @ 1..) = reader.read(&mut buffer) {
        extend_tail(&mut tail, &buffer[..count]);
    }
    tail
}

/// Notes that a container is running again, so a failure in an earlier run may be over.
pub fn note_recovery(incident: &mut Incident, container: &str, restarts: u64, since: &str) {
    let since = since.parse::<jiff::Timestamp>().map_or(since.to_owned(), |time| time.strftime("%F %T").to_string());
    let restarts = counted(restarts, "restart");
    incident.note_on(container, &format!("after {restarts}, it has been running since {since} UTC."));
}
