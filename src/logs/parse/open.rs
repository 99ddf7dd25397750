//! Holds an exception while its lines are read, and passes each line to the Python or the native reader.

use super::chain::Chain;
use super::event::{Emit, Event, Line, OwnedPrefix};
use super::message;
use super::native::{self, NativeDump};
use super::prefix::{Head, ProcessTags};
use super::python::Shape;
use super::segment::{Attachment, LineUse, Segment};
use super::traceback::Traceback;
use crate::logs::time::WrittenTime;

const MAX_LEAD: usize = 200;

#[derive(Clone, Debug)]
enum ExceptionReader {
    Python(Traceback),
    Native(NativeDump),
}

#[derive(Clone, Debug)]
pub struct OpenException {
    pub writer: TracebackWriter,
    /// When its first and latest lines came, by the parser's count.
    pub first_tick: u64,
    pub last_tick: u64,
    /// Records, of any process, since its last line.
    pub records_since: u64,
    first_line: u64,
    reader: ExceptionReader,
    chain: Chain,
}

impl OpenException {
    /// None if the line cannot begin an exception.
    pub fn open(input: &Segment<'_>, tick: u64) -> Option<Self> {
        let dump = match input.shape {
            Shape::Other => Some(native::begins(input.text)?),
            Shape::Header { .. } | Shape::Frame(_) | Shape::Raised { .. } => None,
            Shape::Blank | Shape::Filler | Shape::Joint(_) => return None,
        };
        let mut chain = Chain::default();
        chain.current.first_line = input.number;
        let reader = match dump {
            Some((dump, type_name)) => {
                chain.state(input.number, type_name, input.text);
                ExceptionReader::Native(dump)
            }
            None => ExceptionReader::Python(Traceback::open(input, &mut chain)?),
        };
        let mut writer = TracebackWriter::new(input.head);
        if let Shape::Header { lead } = input.shape
            && input.text.ends_with(':')
            && lead.len() <= MAX_LEAD
        {
            writer.lead = lead.into();
        }
        let first_line = input.number;
        Some(Self { writer, first_tick: tick, last_tick: tick, records_since: 0, first_line, reader, chain })
    }

    /// Whether its `Type: message` line has been read, so that it could end here.
    pub fn has_message(&self) -> bool {
        match &self.reader {
            ExceptionReader::Python(traceback) => traceback.has_message(),
            ExceptionReader::Native(dump) => *dump != NativeDump::Terminate,
        }
    }

    pub fn feed(&mut self, input: &Segment<'_>, prefix_match: PrefixMatch, tick: u64) -> LineUse {
        let inner = self.writer.after_lead(input.text).map(|body| Segment::new(input.number, input.head, body));
        let input = inner.as_ref().unwrap_or(input);
        let is_same = prefix_match == PrefixMatch::Same;
        if is_same && !self.has_message() {
            self.writer.note_time(input.head);
        }
        let fed = match &mut self.reader {
            ExceptionReader::Python(traceback) => {
                let attachment = match is_same {
                    true if self.writer.is_same_record(input.head) => Attachment::Record,
                    false if self.writer.repeats => Attachment::Doubtful,
                    _ => Attachment::Process,
                };
                let is_joint = matches!(input.shape, Shape::Blank | Shape::Joint(_));
                if input.head.logged && attachment != Attachment::Record && traceback.has_message() && !is_joint {
                    return LineUse::Ended;
                }
                traceback.feed(input, &mut self.chain, attachment)
            }
            ExceptionReader::Native(dump) => dump.feed(input, &mut self.chain),
        };
        match fed {
            // A line without the prefix may be another process's, or from this one's other stream.
            LineUse::Ended
                if !is_same && (self.writer.repeats || !self.has_message()) && !message::is_job_report(input.text) =>
            {
                LineUse::Passed
            }
            LineUse::Taken if !matches!(input.shape, Shape::Blank) => {
                self.writer.repeats |= is_same;
                self.last_tick = tick;
                self.records_since = 0;
                fed
            }
            _ => fed,
        }
    }

    /// When a logger call repeats within a second, the title above the second traceback is first taken for the last
    /// line of this message. This removes and returns that line.
    pub fn take_title_of(&mut self, next: &Segment<'_>) -> Option<Line> {
        let lines = &mut self.chain.current.lines;
        let is_title = next.head.logged
            && next.shape == Shape::Header { lead: "" }
            && lines.len() > 1
            && lines.last()?.number.checked_add(1) == Some(next.number)
            && self.writer.is_same_record(next.head);
        is_title.then(|| lines.pop())?
    }

    pub fn finish(mut self, emit: &mut Emit<'_>) {
        if matches!(self.reader, ExceptionReader::Native(_)) {
            self.chain.current.frames.reverse();
        }
        emit(Event::Exception(Box::new(self.chain.finish(self.first_line, self.writer.prefix))));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PrefixMatch {
    /// The line has no prefix at all, and the traceback's first line has a tag.
    Untagged,
    /// The same process, but the logger's prefix is not repeated.
    Unlogged,
    /// The same process, and the same logger call or none.
    Same,
}

/// The process and logger call that write a traceback, and so decide which later lines can belong to it.
#[derive(Clone, Debug, Default)]
pub struct TracebackWriter {
    /// That of the first line.
    prefix: OwnedPrefix,
    pid: Option<u32>,
    rank: Option<u32>,
    is_named: bool,
    logged: bool,
    /// The prefix has been seen on a second line, so lines without it are suspect.
    repeats: bool,
    /// The text before the traceback's header, which may be a prefix in an unknown format.
    lead: String,
}

impl TracebackWriter {
    pub fn new(head: &Head<'_>) -> Self {
        let (prefix, ProcessTags { pid, rank, process }) = (head.prefix.convert(), head.origin);
        Self { prefix, pid, rank, is_named: process.is_some(), logged: head.logged, ..Self::default() }
    }

    pub fn is_process_of(&self, head: &Head<'_>) -> bool {
        let name = self.prefix.process.as_deref().filter(|_| self.is_named);
        head.origin == ProcessTags { pid: self.pid, rank: self.rank, process: name }
    }

    /// `adjacent`: no other line has come since the traceback's last.
    pub fn prefix_match(&self, head: &Head<'_>, adjacent: bool) -> Option<PrefixMatch> {
        let may_lack_prefix = adjacent || !self.repeats;
        if !self.is_process_of(head) {
            return (may_lack_prefix && head.is_bare()).then_some(PrefixMatch::Untagged);
        }
        let is_same_call =
            || head.prefix.level == self.prefix.level && head.prefix.location == self.prefix.location.as_deref();
        match (self.logged, head.logged) {
            (false, false) => Some(PrefixMatch::Same),
            (false, true) => None,
            (true, false) => may_lack_prefix.then_some(PrefixMatch::Unlogged),
            (true, true) => is_same_call().then_some(PrefixMatch::Same),
        }
    }

    /// Whether a line of [`PrefixMatch::Same`] is part of the very record that the traceback is in,
    /// as when vLLM repeats its prefix on each line of a message.
    pub fn is_same_record(&self, head: &Head<'_>) -> bool {
        let is_same_time = || head.prefix.time == self.prefix.time.as_ref().map(WrittenTime::borrowed);
        head.logged
            && (self.prefix.level.is_none() || (self.repeats || self.prefix.location.is_some()) && is_same_time())
    }

    /// The rest of a line that repeats [`Self::lead`], but for its numbers.
    pub fn after_lead<'a>(&self, text: &'a str) -> Option<&'a str> {
        let is_digit = |c: char| c.is_ascii_digit();
        let (mut lead, mut text) = (Some(&*self.lead).filter(|lead| !lead.is_empty())?, text);
        while !lead.is_empty() {
            let (words, rest) = lead.split_at(lead.find(is_digit).unwrap_or(lead.len()));
            text = text.strip_prefix(words)?;
            if !rest.is_empty() {
                text = text.strip_prefix(is_digit)?.trim_start_matches(is_digit);
            }
            lead = rest.trim_start_matches(is_digit);
        }
        Some(text.strip_prefix(' ').unwrap_or(text))
    }

    /// Keeps the time up to date for a logger that is called once for each line.
    pub fn note_time(&mut self, head: &Head<'_>) {
        if head.logged && head.prefix.time != self.prefix.time.as_ref().map(WrittenTime::borrowed) {
            self.prefix.time = head.prefix.time.map(WrittenTime::into_owned);
        }
    }
}
