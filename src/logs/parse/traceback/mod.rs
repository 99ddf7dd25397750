//! Reads a Python traceback line by line: its frames, its message, and the tracebacks that it is
//! chained to or quotes.

mod continuation;

use super::chain::Chain;
use super::event::Link;
use super::ipython::{self, Drawn};
use super::python::{self, Shape};
use super::segment::{Attachment, LineUse, Segment};
use super::{message, native};

/// The most unrelated lines in a row, from the same process, that a traceback survives.
const MAX_STRAYS: u32 = 8;
/// Source lines under one frame.
const MAX_SOURCE: u32 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum TracebackPart {
    #[default]
    Frames,
    Message,
    /// After `During handling…`, before the next header.
    Joined(Link),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum TracebackStyle {
    #[default]
    Plain,
    Notebook,
    Boxed,
}

#[derive(Clone, Debug, Default)]
pub struct Traceback {
    state: TracebackPart,
    style: TracebackStyle,
    /// An exception group has been seen, whose lines have a margin of `|`.
    has_margin: bool,
    /// The indentation of the header, and later of the exception's line.
    indent: usize,
    frame_indent: usize,
    /// Lines taken since the latest frame or exception line.
    taken: u32,
    strays: u32,
    /// Blank lines just before this one; kept through a [`TracebackPart::Joined`].
    blanks: u32,
    /// The message's latest line was indented as source is.
    was_indented: bool,
    /// The message takes no more lines, but a chained exception may still follow.
    is_sealed: bool,
}

impl Traceback {
    pub fn open(input: &Segment<'_>, chain: &mut Chain) -> Option<Self> {
        let mut traceback = Self { indent: input.indent, frame_indent: input.indent, ..Self::default() };
        match input.shape {
            Shape::Header { lead } => traceback.header(input, lead, chain),
            // An indented name alone is an item of some list.
            Shape::Raised { type_name } if type_name == input.text && input.indent > 1 && !input.head.logged => {
                return None;
            }
            _ => {
                traceback.indent = input.indent.saturating_sub(2);
                traceback.frames(input, chain, Attachment::Process);
            }
        }
        Some(traceback)
    }

    pub fn has_message(&self) -> bool {
        self.state == TracebackPart::Message
    }

    pub fn feed(&mut self, input: &Segment<'_>, chain: &mut Chain, attachment: Attachment) -> LineUse {
        let mut input = *input;
        if self.has_margin {
            if input.text.starts_with("+-") {
                return self.group_rule(&input, chain);
            }
            if let Some(inside) = input.text.strip_prefix('|') {
                input = Segment::new(input.number, input.head, inside.strip_prefix(' ').unwrap_or(inside));
            } else if matches!(input.shape, Shape::Joint(_)) {
                // A group that ends with a group has one closing rule for both, so it may still be open.
                while chain.ascend_from(|class| class.ends_with("Group")) {}
            }
        }
        if matches!(input.shape, Shape::Blank) {
            self.blanks = self.blanks.saturating_add(u32::from(self.state == TracebackPart::Message));
            return LineUse::Taken;
        }
        let fed = match self.state {
            TracebackPart::Frames => self.frames(&input, chain, attachment),
            TracebackPart::Message => self.message(&input, chain, attachment),
            TracebackPart::Joined(link) => self.joined(&input, link, chain),
        };
        if fed == LineUse::Taken {
            self.strays = 0;
            if !matches!(self.state, TracebackPart::Joined(_)) {
                self.blanks = 0;
            }
        }
        fed
    }

    fn header(&mut self, input: &Segment<'_>, lead: &str, chain: &mut Chain) {
        if let Some(type_name) = python::raised(lead).filter(|name| name.len() < lead.len()) {
            chain.state(input.number, type_name, input.text);
            chain.descend(Link::Remote, input.number, input.indent);
        }
        self.has_margin |= lead.ends_with("Exception Group");
        self.style = match lead {
            "╭" => TracebackStyle::Boxed,
            _ if !lead.is_empty() && input.text.ends_with(')') => TracebackStyle::Notebook,
            _ => TracebackStyle::Plain,
        };
        self.begin_frames(if lead.ends_with("Exception Group") { 0 } else { input.indent });
    }

    fn begin_frames(&mut self, indent: usize) {
        self.state = TracebackPart::Frames;
        (self.indent, self.frame_indent, self.taken) = (indent, indent, 0);
    }

    fn state_exception(&mut self, input: &Segment<'_>, type_name: &str, chain: &mut Chain) -> LineUse {
        chain.state(input.number, type_name, input.text);
        self.has_margin |= type_name.ends_with("ExceptionGroup");
        (self.state, self.indent, self.taken) = (TracebackPart::Message, input.indent, 0);
        self.is_sealed = false;
        LineUse::Taken
    }

    fn stray(&mut self, text: &str) -> LineUse {
        self.strays += 1;
        let is_over =
            message::is_boundary(text) && message::bar_label(text).is_none() || native::begins(text).is_some();
        if is_over || self.strays > MAX_STRAYS { LineUse::Ended } else { LineUse::Passed }
    }

    fn frames(&mut self, input: &Segment<'_>, chain: &mut Chain, attachment: Attachment) -> LineUse {
        match input.shape {
            Shape::Frame(frame) => {
                chain.push_frame(input.number, frame);
                (self.frame_indent, self.taken) = (input.indent, 0);
                return LineUse::Taken;
            }
            // Ranks without tags all print their headers first; a member of a group has its own.
            Shape::Header { lead }
                if chain.is_empty() && attachment != Attachment::Doubtful && !python::is_title(lead) =>
            {
                self.header(input, lead, chain);
                return LineUse::Taken;
            }
            Shape::Header { .. } => return LineUse::Ended,
            Shape::Filler | Shape::Blank => return LineUse::Taken,
            Shape::Joint(link) => {
                self.state = TracebackPart::Joined(link);
                return LineUse::Taken;
            }
            Shape::Raised { type_name }
                if input.indent <= self.frame_indent || type_name.len() + 1 < input.text.len() =>
            {
                return self.state_exception(input, type_name, chain);
            }
            Shape::Raised { .. } | Shape::Other => {}
        }
        self.taken += 1;
        if self.taken > MAX_SOURCE {
            return LineUse::Ended;
        }
        if self.style != TracebackStyle::Plain {
            return self.drawn_frames(input, chain);
        }
        let is_bar =
            || input.text.starts_with(|c: char| c.is_ascii_digit()) && message::bar_label(input.text).is_some();
        let is_indented = input.indent > self.frame_indent && !is_bar();
        if !is_indented {
            let is_ours = attachment != Attachment::Doubtful;
            if is_ours && let Some(type_name) = python::raised_after_frames(input.text, &chain.code) {
                return self.state_exception(input, type_name, chain);
            }
            // In a paste that lost its indentation, a source line is known only by following a frame.
            let is_flattened = self.frame_indent <= self.indent && self.taken == 1 && !chain.current.frames.is_empty();
            if !is_ours || !is_flattened || message::is_boundary(input.text) {
                return self.stray(input.text);
            }
        }
        chain.note_code(input.text);
        LineUse::Taken
    }

    fn drawn_frames(&mut self, input: &Segment<'_>, chain: &mut Chain) -> LineUse {
        let draw = if self.style == TracebackStyle::Boxed { ipython::boxed } else { ipython::notebook };
        match draw(input.text) {
            Some(Drawn::Frame(frame)) => {
                chain.push_frame(input.number, frame);
                self.taken = 0;
            }
            Some(Drawn::Current { line, code }) => {
                if let Some(frame) = chain.current.frames.last_mut() {
                    frame.line = Some(line);
                }
                chain.note_code(code);
            }
            Some(Drawn::Surroundings) => {}
            None if input.indent > self.indent => {}
            None if let Some(type_name) = python::leading_name(input.text).filter(|&name| name != input.text) => {
                return self.state_exception(input, type_name, chain);
            }
            None => return self.stray(input.text),
        }
        LineUse::Taken
    }
}
