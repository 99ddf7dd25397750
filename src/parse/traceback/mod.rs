//! Reads a Python traceback line by line: its frames, its message, and the tracebacks that it is
//! chained to or quotes.

mod sequel;

use super::chain::Chain;
use super::draft::{Fed, Input};
use super::ipython::{self, Drawn};
use super::python::{self, Shape};
use super::segment::bar_label;
use super::writer::Bond;
use super::{Link, message, native};

/// Unrelated lines of the same process, in a row, that a traceback survives.
const MAX_STRAYS: u32 = 8;
/// Source lines under one frame.
const MAX_SOURCE: u32 = 200;
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Frames,
    Message,
    /// After `During handling…`, before the next header.
    Joined(Link),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Plain,
    Notebook,
    Boxed,
}

#[derive(Clone, Debug)]
pub struct Traceback {
    state: State,
    style: Style,
    /// An exception group has been seen, whose lines have a margin of `|`.
    has_margin: bool,
    /// That of the header, then of the exception's line.
    indent: usize,
    frame_indent: usize,
    /// Lines taken since the latest frame or exception line.
    taken: u32,
    strays: u32,
    /// Blank lines just before this one; kept through a [`State::Joined`].
    blanks: u32,
    /// The message's latest line was indented as source is.
    was_indented: bool,
    /// The message takes no more lines, but a chained exception may still follow.
    is_sealed: bool,
}

impl Traceback {
    pub fn open(input: &Input<'_>, chain: &mut Chain) -> Option<Self> {
        let mut traceback = Self {
            state: State::Frames,
            style: Style::Plain,
            has_margin: false,
            indent: input.indent,
            frame_indent: input.indent,
            taken: 0,
            strays: 0,
            blanks: 0,
            was_indented: false,
            is_sealed: false,
        };
        match input.shape {
            Shape::Header { lead } => traceback.header(input, lead, chain),
            // An indented name alone is an item of some list.
            Shape::Raised { type_name } if type_name == input.text && input.indent > 1 && !input.head.logged => {
                return None;
            }
            _ => {
                traceback.indent = input.indent.saturating_sub(2);
                traceback.frames(input, chain, Bond::Process);
            }
        }
        Some(traceback)
    }

    pub fn is_stated(&self) -> bool {
        self.state == State::Message
    }

    pub fn feed(&mut self, input: &Input<'_>, chain: &mut Chain, bond: Bond) -> Fed {
        let mut input = *input;
        if self.has_margin {
            if input.text.starts_with("+-") {
                return self.group_rule(&input, chain);
            }
            if let Some(inside) = input.text.strip_prefix('|') {
                input = Input::new(input.number, input.head, inside.strip_prefix(' ').unwrap_or(inside));
            } else if matches!(input.shape, Shape::Joint(_)) {
                // A group that ends with a group has one closing rule for both, so it may still be open.
                while chain.ascend_from(|class| class.ends_with("Group")) {}
            }
        }
        if matches!(input.shape, Shape::Blank) {
            self.blanks = self.blanks.saturating_add(u32::from(self.state == State::Message));
            return Fed::Taken;
        }
        let fed = match self.state {
            State::Frames => self.frames(&input, chain, bond),
            State::Message => self.message(&input, chain, bond),
            State::Joined(link) => self.joined(&input, link, chain),
        };
        if fed == Fed::Taken {
            self.strays = 0;
            if !matches!(self.state, State::Joined(_)) {
                self.blanks = 0;
            }
        }
        fed
    }

    fn header(&mut self, input: &Input<'_>, lead: &str, chain: &mut Chain) {
        if let Some(type_name) = python::raised(lead).filter(|name| name.len() < lead.len()) {
            chain.state(input.number, type_name, input.text);
            chain.descend(Link::Remote, input.number, input.indent);
        }
        self.has_margin |= lead.ends_with("Exception Group");
        self.style = match lead {
            "╭" => Style::Boxed,
            _ if !lead.is_empty() && input.text.ends_with(')') => Style::Notebook,
            _ => Style::Plain,
        };
        self.begin_frames(if lead.ends_with("Exception Group") { 0 } else { input.indent });
    }

    fn begin_frames(&mut self, indent: usize) {
        self.state = State::Frames;
        (self.indent, self.frame_indent, self.taken) = (indent, indent, 0);
    }

    fn state_exception(&mut self, input: &Input<'_>, type_name: &str, chain: &mut Chain) -> Fed {
        chain.state(input.number, type_name, input.text);
        self.has_margin |= type_name.ends_with("ExceptionGroup");
        (self.state, self.indent, self.taken) = (State::Message, input.indent, 0);
        self.is_sealed = false;
        Fed::Taken
    }

    fn stray(&mut self, text: &str) -> Fed {
        self.strays += 1;
        let is_over = message::is_boundary(text) && bar_label(text).is_none() || native::begins(text).is_some();
        if is_over || self.strays > MAX_STRAYS { Fed::Ended } else { Fed::Passed }
    }

    fn frames(&mut self, input: &Input<'_>, chain: &mut Chain, bond: Bond) -> Fed {
        match input.shape {
            Shape::Frame(frame) => {
                chain.push_frame(input.number, frame);
                (self.frame_indent, self.taken) = (input.indent, 0);
                return Fed::Taken;
            }
            // Ranks without tags all print their headers first; a member of a group has its own.
            Shape::Header { lead } if chain.is_empty() && bond != Bond::Doubtful && !python::is_title(lead) => {
                self.header(input, lead, chain);
                return Fed::Taken;
            }
            Shape::Header { .. } => return Fed::Ended,
            Shape::Filler | Shape::Blank => return Fed::Taken,
            Shape::Joint(link) => {
                self.state = State::Joined(link);
                return Fed::Taken;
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
            return Fed::Ended;
        }
        if self.style != Style::Plain {
            return self.drawn_frames(input, chain);
        }
        let is_bar = || input.text.starts_with(|c: char| c.is_ascii_digit()) && bar_label(input.text).is_some();
        let is_indented = input.indent > self.frame_indent && !is_bar();
        if !is_indented {
            if let Some(type_name) =
                python::raised_after_frames(input.text, &chain.code).filter(|_| bond != Bond::Doubtful)
            {
                return self.state_exception(input, type_name, chain);
            }
            // Where a paste lost its indentation, only its place tells a source line.
            let is_flattened = self.frame_indent <= self.indent && self.taken == 1;
            if bond == Bond::Doubtful || !is_flattened || message::is_boundary(input.text) {
                return self.stray(input.text);
            }
        }
        if chain.current.frames.is_empty() && !is_indented {
            return self.stray(input.text);
        }
        chain.note_code(input.text);
        Fed::Taken
    }

    fn drawn_frames(&mut self, input: &Input<'_>, chain: &mut Chain) -> Fed {
        let draw = if self.style == Style::Boxed { ipython::boxed } else { ipython::notebook };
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
            None => {
                return match python::leading_name(input.text).filter(|name| name.len() < input.text.len()) {
                    Some(type_name) => self.state_exception(input, type_name, chain),
                    None => self.stray(input.text),
                };
            }
        }
        Fed::Taken
    }
}
