//! Skips source code that is printed outside a traceback: the line under a Python warning, and the functions that
//! pytest lists above a failure. It quotes errors that never happened.

use super::python::Shape;
use super::segment::Segment;

/// Lines of other processes that may come between a warning and its source line.
const MAX_GAP: u64 = 8;
const MAX_WARNED: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct SourceListing {
    in_pytest_report: bool,
    /// The pid and rank of each process whose latest line was a warning, and that line's tick.
    warned: Vec<(PidAndRank, u64)>,
}

type PidAndRank = (Option<u32>, Option<u32>);

impl SourceListing {
    pub fn is_idle(&self) -> bool {
        !self.in_pytest_report && self.warned.is_empty()
    }

    /// Forgets the warnings whose source line has not come.
    pub fn age(&mut self, tick: u64) {
        self.warned.retain(|(_, since)| tick - since < MAX_GAP);
    }

    /// Whether the line is source code. Only a line with a trigger can start a listing.
    pub fn takes(&mut self, input: &Segment<'_>, tick: u64, triggered: &dyn Fn() -> bool) -> bool {
        let process = (input.head.origin.pid, input.head.origin.rank);
        let follows_warning =
            !self.warned.is_empty() && self.warned.extract_if(.., |(warner, _)| *warner == process).count() > 0;
        if input.head.logged {
            let component = input.head.prefix.component;
            self.in_pytest_report &= component == Some("pytest");
            // A colon announces more of the message.
            if component == Some("warnings") && !input.text.ends_with(':') && triggered() {
                if self.warned.len() == MAX_WARNED {
                    self.warned.remove(0);
                }
                self.warned.push((process, tick));
            }
            return false;
        }
        if self.in_pytest_report {
            self.in_pytest_report = !ends_report(input);
            if self.in_pytest_report && (input.indent >= 2 || is_argument(input.text)) {
                return true;
            }
        }
        self.in_pytest_report |= begins_report(input.text) && triggered();
        // After a warning of several lines, only the text of the call identifies the source line.
        let is_source = follows_warning || input.text.starts_with("warnings.warn(");
        is_source && input.indent == 2 && input.shape == Shape::Other
    }
}

/// `=== FAILURES ===`, `___ test_x ___`, or the `_ _ _` between two frames.
fn begins_report(text: &str) -> bool {
    match text.as_bytes() {
        [b'=', b'=', ..] => matches!(text.trim_matches('='), " FAILURES " | " ERRORS "),
        [b'_', b' ', b'_', ..] => text.split(' ').all(|part| part == "_"),
        [b'_', .., b'_'] => {
            [" test", " Test", " ERROR "].iter().any(|name| text.trim_start_matches('_').starts_with(name))
        }
        _ => false,
    }
}

/// The next section, captured output, the end of a paste, or a traceback in Python's own style.
fn ends_report(input: &Segment<'_>) -> bool {
    let is_python = matches!(input.shape, Shape::Header { .. } | Shape::Frame(_)) && input.indent < 4;
    is_python || input.indent == 0 && ["==", "--", "```"].iter().any(|start| input.text.starts_with(start))
}

/// `name = value`, as pytest lists a function's arguments.
fn is_argument(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').starts_with(" = ")
}
