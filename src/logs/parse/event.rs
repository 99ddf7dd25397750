//! The events that the parser emits.

use compact_str::CompactString;

use crate::logs::time::WrittenTime;

pub type Emit<'e> = dyn FnMut(Event<'_>) + 'e;

#[derive(Debug)]
pub enum Event<'a> {
    Record(Record<'a>),
    Exception(Box<Exception>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Fatal,
}

/// The fields of a line's prefixes. Where prefixes nest, the innermost wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PrefixFields<S> {
    pub time: Option<WrittenTime<S>>,
    pub level: Option<Level>,
    /// The program or logger whose format this is: `vllm`, `ray`, `nccl`, `c10`, `uvicorn`.
    pub component: Option<S>,
    /// `Worker_TP0`, `EngineCore`, `raylet`.
    pub process: Option<S>,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub host: Option<S>,
    /// `core.py:946`.
    pub location: Option<S>,
}

pub type Prefix<'a> = PrefixFields<&'a str>;
pub type OwnedPrefix = PrefixFields<CompactString>;

impl<S: AsRef<str>> PrefixFields<S> {
    /// Borrows an owned prefix, or copies a borrowed one.
    pub fn convert<'a, T: From<&'a str>>(&'a self) -> PrefixFields<T> {
        let text = |text: &'a S| T::from(text.as_ref());
        PrefixFields {
            time: self.time.as_ref().map(|time| WrittenTime(text(&time.0))),
            level: self.level,
            component: self.component.as_ref().map(text),
            process: self.process.as_ref().map(text),
            pid: self.pid,
            rank: self.rank,
            host: self.host.as_ref().map(text),
            location: self.location.as_ref().map(text),
        }
    }
}

/// What a structured log record, such as one in JSON, has in fields where a plain line has a prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordFields {
    pub prefix: OwnedPrefix,
    /// The record's further lines are a stack trace that was attached to it, and have no prefix.
    pub is_for_first_line: bool,
}

impl RecordFields {
    pub fn is_error(&self) -> bool {
        self.prefix.level >= Some(Level::Error)
    }
}

/// One line that is not part of a traceback.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub line: u64,
    pub prefix: Prefix<'a>,
    pub message: &'a str,
}

/// A Python traceback, a bare `SomeError: …` line, a C++ abort or a fatal-signal dump.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exception {
    /// Where the traceback starts, that of its chain included.
    pub first_line: u64,
    /// It has no level if Python itself printed the traceback.
    pub prefix: OwnedPrefix,
    /// As printed, such as `torch.OutOfMemoryError`; empty when the traceback was cut short, and
    /// for the text quoted by `Worker failed with error '…'`, which names no type.
    pub type_name: String,
    /// The `Type: message` line without its prefixes, then the message's further lines. Empty if the traceback was cut
    /// short.
    pub lines: Vec<Line>,
    /// Outermost first, as Python prints them.
    pub frames: Vec<Frame>,
    /// The exceptions behind this one, innermost (first raised) first; their own chains are empty.
    pub chain: Vec<(Link, Exception)>,
}

/// How an exception led to the next one in its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    /// `raise … from`.
    Cause,
    /// The next was raised while this one was being handled.
    Context,
    /// A member of an exception group.
    Member,
    /// Raised in another process and quoted: `RayTaskError`, `Worker failed with error '…'`.
    Remote,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub number: u64,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The frame's line in the log.
    pub log_line: u64,
    pub file: String,
    pub line: Option<u32>,
    pub function: CompactString,
    /// The source line; kept only for the innermost frame.
    pub code: Option<String>,
}
