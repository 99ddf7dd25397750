//! What the parser yields.

use compact_str::CompactString;

#[derive(Debug)]
pub enum Event<'a> {
    Record(Record<'a>),
    Exception(Box<Exception>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Fatal,
}

/// What a line's prefixes say. Where they nest, the innermost wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Prefix<'a> {
    /// As printed; many formats have no year.
    pub time: Option<&'a str>,
    pub level: Option<Level>,
    /// The program or logger whose format this is: `vllm`, `ray`, `nccl`, `c10`, `uvicorn`.
    pub component: Option<&'a str>,
    /// `Worker_TP0`, `EngineCore`, `raylet`.
    pub process: Option<&'a str>,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub host: Option<&'a str>,
    /// `core.py:946`.
    pub location: Option<&'a str>,
}

/// One line that is no part of a traceback.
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
    pub time: Option<CompactString>,
    /// That of the record which carries it; none for a traceback that Python itself printed.
    pub level: Option<Level>,
    pub component: Option<CompactString>,
    pub process: Option<CompactString>,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub host: Option<CompactString>,
    pub location: Option<CompactString>,
    /// As printed, such as `torch.OutOfMemoryError`; empty when the traceback was cut short, and
    /// for the text quoted by `Worker failed with error '…'`, which names no type.
    pub type_name: String,
    /// The line that states it, whole but for prefixes: `Type: message`. Then the message's
    /// further lines. Empty when the traceback was cut short.
    pub lines: Vec<Line>,
    /// Outermost first, as Python prints them.
    pub frames: Vec<Frame>,
    /// The exceptions behind this one, innermost (first raised) first; their own chains are empty.
    pub chain: Vec<(Link, Exception)>,
}

impl Exception {
    pub fn prefix(&self) -> Prefix<'_> {
        Prefix {
            time: self.time.as_deref(),
            level: self.level,
            component: self.component.as_deref(),
            process: self.process.as_deref(),
            pid: self.pid,
            rank: self.rank,
            host: self.host.as_deref(),
            location: self.location.as_deref(),
        }
    }
}

/// How an exception led to the next one in its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Where the frame stands in the log.
    pub log_line: u64,
    pub file: String,
    pub line: Option<u32>,
    pub function: CompactString,
    /// The source line; kept only for the innermost frame.
    pub code: Option<String>,
}
