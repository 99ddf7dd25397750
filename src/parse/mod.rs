//! Lines to events: nested prefixes, records, and tracebacks reassembled per process.
//!
//! A line is cut into [`segment`]s, each loses its [`prefix`]es, and what is left goes to the open
//! [`draft`] of its process, opens one, or is a record. An exception is yielded when it is known
//! to have ended, so it can follow records, and exceptions, that other processes wrote later.

mod chain;
mod draft;
mod event;
mod ipython;
mod last_prefix;
mod listing;
mod logger;
mod message;
mod native;
mod prefix;
mod prompts;
mod python;
pub mod repr;
mod segment;
mod severity;
#[cfg(test)]
mod tests;
mod token;
mod traceback;
mod writer;

use std::{cell::LazyCell, sync::LazyLock};

use memchr::memmem::Finder;

use draft::{Draft, Fed, Input};
pub use event::{Event, Exception, Frame, Level, Line, Link, Prefix, Record};
use last_prefix::LastPrefix;
use listing::Listing;
pub use logger::record as logger_prefix;
pub use prefix::{line_time, process_tag, rank_tag};
pub use prompts::PromptFilter;
use python::Shape;
use writer::Affinity;

/// Whether a logger or a launcher has put a prefix on a line, and its message.
pub fn split_prefix(line: &str) -> (bool, &str) {
    let (head, message) = prefix::peel(line);
    (!head.is_bare(), message)
}

/// While the parser is idle, a line with none of these yields only records below
/// [`Level::Error`] and leaves the parser as it was, so it may be skipped.
pub const TRIGGERS: &[&str] = &[
    "ERROR",
    "rror",
    "Traceback",
    "File \"",
    "xception",
    "CRITICAL",
    "FATAL",
    "KeyboardInterrupt",
    "terminate called",
    "*** SIG",
    "Segfault",
    "panicked",
    // Formats whose level is one letter: c10, glog and Ray, torchrun, TensorRT-LLM.
    ".cpp:",
    ".cc:",
    "elastic",
    " [E]",
    // From here on they have 12 bytes or more, which cost the search next to nothing.
    // Errors from C++ headers: `.h:` itself is too short to search for quickly.
    "rpc_client.h:",
    "gcs_client.h:",
    "client_call.h:",
    "server_call.h:",
    "Check failed",
    // Fatal levels in lower case: logfmt, spdlog and structlog.
    " level=fatal",
    "level=critical",
    "] [critical]",
    "[critical ] ",
    // What comes before a listing of source code.
    "UserWarning: ",
    "FutureWarning: ",
    "DeprecationWarning: ",
    "RuntimeWarning: ",
    "= FAILURES =",
    "_______ test",
    "_______ Test",
    "_ _ _ _ _ _ _",
];

const MAX_OPEN: usize = 256;
/// Lines of other processes that a traceback waits through.
const PATIENCE: u64 = 200;
/// Records that a stated exception waits through for `During handling…`.
const PATIENCE_WHEN_STATED: u64 = 12;

type Emit<'e> = dyn FnMut(Event<'_>) + 'e;

#[derive(Clone, Debug, Default)]
pub struct Parser {
    /// Oldest first.
    open: Vec<Draft>,
    listing: Listing,
    /// Kept only while a traceback is open, so that skipped lines make no difference to it.
    last_prefix: Option<Box<LastPrefix>>,
    /// Lines read since the parser was last idle. Line numbers will not do for measuring distance:
    /// they repeat, and even fall, where the lines come out of an envelope.
    tick: u64,
}

impl Parser {
    /// Takes one line, without its `\n`.
    pub fn line(&mut self, number: u64, line: &[u8], emit: &mut dyn FnMut(Event<'_>)) {
        self.text(number, &crate::input::to_text(line), emit);
    }

    /// As [`Self::line`], for one that is already decoded.
    pub fn text(&mut self, number: u64, line: &str, emit: &mut dyn FnMut(Event<'_>)) {
        let triggered = LazyCell::new(|| has_trigger(line.as_bytes()));
        let mut last_prefix = (!self.open.is_empty()).then(|| self.last_prefix.take().unwrap_or_default());
        segment::split(line, last_prefix.as_deref_mut(), &mut |head, body| {
            self.segment(&Input::new(number, head, body), &|| *triggered, emit);
        });
        // The more ranks write at once, the further apart the lines of each.
        let patience = PATIENCE + 4 * self.open.len() as u64;
        let now = self.tick;
        self.close_where(emit, |draft| {
            now - draft.last_tick > patience || draft.is_stated() && draft.records_since > PATIENCE_WHEN_STATED
        });
        self.listing.age(now);
        self.last_prefix = last_prefix.filter(|_| !self.open.is_empty());
        self.tick = if self.is_idle() { 0 } else { now + 1 };
    }

    /// Yields whatever is still open.
    pub fn finish(&mut self, emit: &mut dyn FnMut(Event<'_>)) {
        self.close_where(emit, |_| true);
        (self.listing, self.last_prefix) = Default::default();
    }

    /// No traceback, message or listing is open.
    pub fn is_idle(&self) -> bool {
        self.open.is_empty() && self.listing.is_idle()
    }

    /// A traceback has begun, and has not yet named its error.
    pub fn is_within_traceback(&self) -> bool {
        self.open.iter().any(|draft| !draft.is_stated())
    }

    fn segment(&mut self, input: &Input<'_>, triggered: &dyn Fn() -> bool, emit: &mut Emit<'_>) {
        if self.listing.takes(input, self.tick, triggered) {
            return;
        }
        // Ray's deduplication leaves carets without their source lines.
        let is_carets = matches!(input.shape, Shape::Filler) && input.text != "...";
        if !(self.continue_draft(input, emit) || input.text.is_empty() || is_carets) {
            self.begin(input, triggered, emit);
        }
    }

    /// Takes a line that continues nothing: it opens a draft, or is a record.
    #[inline(never)]
    fn begin(&mut self, input: &Input<'_>, triggered: &dyn Fn() -> bool, emit: &mut Emit<'_>) {
        let number = input.number;
        // Without a trigger nothing opens and nothing is an error, whatever the formats come to
        // accept: that is what makes skipping safe.
        let mut prefix = input.head.prefix;
        let mut record = |message| {
            let level = prefix.level.or_else(|| severity::stated_by(message, prefix.time.is_some()));
            let unconfirmed = level >= Some(Level::Error) && !triggered();
            prefix.level = if unconfirmed { Some(Level::Warning) } else { level };
            Event::Record(Record { line: number, prefix, message })
        };
        if let Some(draft) = Draft::open(input, self.tick).filter(|_| triggered()) {
            if let Shape::Header { lead } = input.shape
                && python::is_title(lead)
            {
                emit(record(lead));
            }
            if self.open.len() == MAX_OPEN {
                self.close(0, emit);
            }
            self.open.push(draft);
            return;
        }
        for draft in &mut self.open {
            draft.records_since += 1;
        }
        let quoted = input.head.is_bare().then(|| python::quoted_exception(input.text));
        let quoted = quoted.flatten().filter(|_| triggered());
        if quoted.is_none_or(|quoted| quoted.len() != input.text.trim_matches(python::QUOTES).len()) {
            emit(record(input.text));
        }
        if let Some(draft) = quoted.and_then(|text| Draft::open(&Input::new(number, input.head, text), self.tick)) {
            draft.finish(emit);
        }
    }

    /// Offers the line to the draft that it may belong to, and says whether that took it.
    fn continue_draft(&mut self, input: &Input<'_>, emit: &mut Emit<'_>) -> bool {
        if self.open.is_empty() {
            return false;
        }
        if let Some((index, affinity)) = self.draft_for(input) {
            match self.open[index].feed(input, affinity, self.tick) {
                Fed::Taken => return true,
                Fed::Completed => {
                    self.close(index, emit);
                    return true;
                }
                Fed::Ended => {
                    let title = self.open[index].take_title_of(input);
                    self.close(index, emit);
                    if let Some(Line { number, text }) = title {
                        emit(Event::Record(Record { line: number, prefix: input.head.prefix, message: &text }));
                    }
                }
                Fed::Passed => {}
            }
        }
        if input.head.logged {
            self.close_where(emit, |draft| draft.is_stated() && draft.writer.is_process_of(input.head));
        }
        false
    }

    fn draft_for(&self, input: &Input<'_>) -> Option<(usize, Affinity)> {
        let candidates = self.open.iter().enumerate().filter_map(|(index, draft)| {
            let adjacent = self.tick - draft.last_tick <= 1;
            Some((draft.writer.affinity(input.head, adjacent)?, draft.last_tick, index))
        });
        candidates.max().map(|(affinity, _, index)| (index, affinity))
    }

    /// Exceptions that were stated before this one began go first, to keep the log's order.
    fn close(&mut self, index: usize, emit: &mut Emit<'_>) {
        let closing = self.open.remove(index);

        let is_earlier = |draft: &mut Draft| draft.is_stated() && draft.last_tick < closing.first_tick;
        for earlier in self.open.extract_if(..index, is_earlier) {
            earlier.finish(emit);
        }
        closing.finish(emit);
    }

    fn close_where(&mut self, emit: &mut Emit<'_>, is_over: impl Fn(&Draft) -> bool) {
        while let Some(index) = self.open.iter().position(&is_over) {
            self.close(index, emit);
        }
    }
}

fn has_trigger(line: &[u8]) -> bool {
    static FINDERS: LazyLock<Vec<Finder<'static>>> = LazyLock::new(|| TRIGGERS.iter().map(Finder::new).collect());
    FINDERS.iter().any(|finder| finder.find(line).is_some())
}
