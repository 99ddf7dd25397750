//! Reads C++ aborts, fatal-signal dumps and Rust panics. All list their frames innermost first.

use nom::Parser;
use nom::combinator::opt;

use super::chain::Chain;
use super::message;
use super::python::{FrameText, Shape};
use super::segment::{LineUse, Segment};
use super::token::{digits, lit, run, spaces};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeDump {
    /// `terminate called…`, before its `what():`.
    Terminate,
    Aborted,
    /// A stack of frames. faulthandler prints one for each thread, and only one is kept.
    Signal {
        other_thread: bool,
    },
    /// `panicked at…:`, before its message.
    Panic,
    Panicked,
}

/// The dump that this line begins, and the name that stands for its type.
pub fn begins(text: &str) -> Option<(NativeDump, &str)> {
    const SIGNAL: NativeDump = NativeDump::Signal { other_thread: false };
    match text.as_bytes().first()? {
        b't' if text.starts_with("terminate called ") => {
            Some((NativeDump::Terminate, text.split('\'').nth(1).unwrap_or("terminate")))
        }
        b't' if text.starts_with("thread '") && text.contains(" panicked at ") => {
            Some((if text.ends_with(':') { NativeDump::Panic } else { NativeDump::Panicked }, "panic"))
        }
        b'F' if text.starts_with("Fatal Python error: ") => Some((SIGNAL, "Fatal Python error")),
        b'*' if text.starts_with("*** SIG") && text.contains(" received") => {
            Some((SIGNAL, text[4..].split(' ').next()?))
        }
        b'!' if text.starts_with("!!!!!!! Segfault encountered") => Some((SIGNAL, "SIGSEGV")),
        _ => None,
    }
}

impl NativeDump {
    pub fn feed(&mut self, input: &Segment<'_>, chain: &mut Chain) -> LineUse {
        let text = input.text;
        match (*self, input.shape) {
            (_, Shape::Blank) | (Self::Signal { other_thread: true }, Shape::Frame(_)) => {}
            (Self::Signal { .. }, Shape::Frame(frame)) => chain.push_frame(input.number, frame),
            (_, Shape::Header { .. } | Shape::Frame(_)) => return LineUse::Ended,
            _ if begins(text).is_some() => return LineUse::Ended,
            (Self::Terminate, _) if text.starts_with("what():") => {
                chain.restate(input.number, text["what():".len()..].trim_ascii_start());
                *self = Self::Aborted;
            }
            (Self::Panic, _) => {
                chain.push_line(input.number, text);
                *self = Self::Panicked;
            }
            (Self::Signal { .. }, _) if text.ends_with("(most recent call first):") => {
                let is_current = text.starts_with("Current thread");
                if is_current {
                    chain.current.frames.clear();
                }
                *self = Self::Signal { other_thread: !is_current && !chain.current.frames.is_empty() };
            }
            _ if text.starts_with("Extension modules:") => return LineUse::Completed,
            _ if text.starts_with("<no Python frame>") || text == "Garbage-collecting" || text == "..." => {}
            _ => match frame(text) {
                Some(frame) => chain.push_frame(input.number, frame),
                None if message::is_known_continuation(text)
                    || chain.announces_more() && !message::is_boundary(text) =>
                {
                    chain.push_line(input.number, text);
                }
                None => return LineUse::Ended,
            },
        }
        LineUse::Taken
    }
}

/// c10's `frame #2: f() + 0x57 (0x7f12 in /lib/libc10.so)` and absl's `@ 0x7f12  3392  f()`.
fn frame(text: &str) -> Option<FrameText<'_>> {
    if let Ok((rest, _)) = (lit("frame #"), digits, lit(": ")).parse(text) {
        let (call, place) = rest.rsplit_once(" (0x").unwrap_or((rest, ""));
        let file = place.split_once(" in ").map_or("", |(_, file)| file.trim_end_matches(')'));
        let function = call.rsplit_once(" + 0x").map_or(call, |(function, _)| function);
        return Some(FrameText { file, line: None, function });
    }
    let address = (opt(lit("PC: ")), lit("@"), spaces, run(|byte| byte != b' '), opt(spaces));
    let size = opt((digits.map(drop).or(lit("(unknown)")), spaces));
    let (function, _) = (address, size).parse(text).ok()?;
    Some(FrameText { file: "", line: None, function })
}
