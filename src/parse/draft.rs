//! An exception that is still being read.

use super::chain::Chain;
use super::native::{self, Dump};
use super::prefix::Head;
use super::python::{self, Shape};
use super::traceback::Traceback;
use super::writer::{Affinity, Bond, Writer};
use super::{Emit, Event, Line, message};

const MAX_LEAD: usize = 200;

/// One segment of a line, without its prefixes.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub number: u64,
    pub head: &'a Head<'a>,
    pub indent: usize,
    /// Trimmed.
    pub text: &'a str,
    pub shape: Shape<'a>,
}

impl<'a> Input<'a> {
    pub fn new(number: u64, head: &'a Head<'a>, body: &'a str) -> Self {
        // Pastes from web pages indent with no-break spaces.
        let text = match body.trim_ascii_start() {
            text if text.starts_with('\u{a0}') => text.trim_start(),
            text => text,
        };
        Self { number, head, indent: body.len() - text.len(), text, shape: python::shape(text) }
    }
}

/// What a draft made of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fed {
    Taken,
    /// Taken, and nothing more can follow.
    Completed,
    /// Not its line, but more of its own may come.
    Passed,
    /// Not its line, and nothing more can follow.
    Ended,
}

#[derive(Clone, Debug)]
enum Reader {
    Python(Traceback),
    Native(Dump),
}

#[derive(Clone, Debug)]
pub struct Draft {
    pub writer: Writer,
    /// When its first and latest lines came, by the parser's count.
    pub first_tick: u64,
    pub last_tick: u64,
    /// Records, of any process, since its last line.
    pub records_since: u64,
    reader: Reader,
    chain: Chain,
}

impl Draft {
    /// A draft, if this line can begin one.
    pub fn open(input: &Input<'_>, tick: u64) -> Option<Self> {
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
                Reader::Native(dump)
            }
            None => Reader::Python(Traceback::open(input, &mut chain)?),
        };
        let mut writer = Writer::new(input.head);
        writer.template.first_line = input.number;
        if let Shape::Header { lead } = input.shape
            && input.text.ends_with(':')
            && lead.len() <= MAX_LEAD
        {
            writer.lead = lead.into();
        }
        Some(Self { writer, first_tick: tick, last_tick: tick, records_since: 0, reader, chain })
    }

    /// The line that states the exception has been read, so the draft could end here.
    pub fn is_stated(&self) -> bool {
        match &self.reader {
            Reader::Python(traceback) => traceback.is_stated(),
            Reader::Native(dump) => *dump != Dump::Terminate,
        }
    }

    pub fn feed(&mut self, input: &Input<'_>, affinity: Affinity, tick: u64) -> Fed {
        let inner = self.writer.after_lead(input.text).map(|body| Input::new(input.number, input.head, body));
        let input = inner.as_ref().unwrap_or(input);
        let is_same = affinity == Affinity::Same;
        if is_same && !self.is_stated() {
            self.writer.note_time(input.head);
        }
        let fed = match &mut self.reader {
            Reader::Python(traceback) => {
                let bond = match is_same {
                    true if self.writer.is_same_record(input.head) => Bond::Record,
                    false if self.writer.repeats => Bond::Doubtful,
                    _ => Bond::Process,
                };
                let is_joint = matches!(input.shape, Shape::Blank | Shape::Joint(_));
                if input.head.logged && bond != Bond::Record && traceback.is_stated() && !is_joint {
                    return Fed::Ended;
                }
                traceback.feed(input, &mut self.chain, bond)
            }
            Reader::Native(dump) => dump.feed(input, &mut self.chain),
        };
        match fed {
            // A line without the prefix may be another process's, or from this one's other stream.
            Fed::Ended
                if !is_same && (self.writer.repeats || !self.is_stated()) && !message::is_job_report(input.text) =>
            {
                Fed::Passed
            }
            Fed::Taken if !matches!(input.shape, Shape::Blank) => {
                self.writer.repeats |= is_same;
                self.last_tick = tick;
                self.records_since = 0;
                fed
            }
            _ => fed,
        }
    }

    /// When one logger call is repeated within a second, the title above the second traceback
    /// has been taken for the last line of the first one's message. This gives it back.
    pub fn take_title_of(&mut self, next: &Input<'_>) -> Option<Line> {
        let lines = &mut self.chain.current.lines;
        let is_title = next.head.logged
            && next.shape == Shape::Header { lead: "" }
            && lines.len() > 1
            && lines.last()?.number.checked_add(1) == Some(next.number)
            && self.writer.is_same_record(next.head);
        is_title.then(|| lines.pop())?
    }

    pub fn finish(mut self, emit: &mut Emit<'_>) {
        if matches!(self.reader, Reader::Native(_)) {
            self.chain.current.frames.reverse();
        }
        emit(Event::Exception(Box::new(self.chain.finish(self.writer.template))));
    }
}
