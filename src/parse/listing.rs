//! Source code that is printed outside a traceback: the line under a Python warning, and the
//! functions that pytest lists above a failure. It quotes errors that never happened, so it
//! yields no events.

use super::draft::Input;
use super::python::Shape;

/// Lines of other processes that may come between a warning and its source line.
const PATIENCE: u64 = 8;

#[derive(Clone, Debug, Default)]
pub struct Listing {
    in_pytest_report: bool,
    /// The pid and rank of each process whose latest line was a warning, and that line's tick.
    warned: Vec<(Process, u64)>,
}

type Process = (Option<u32>, Option<u32>);

impl Listing {
    pub fn is_idle(&self) -> bool {
        !self.in_pytest_report && self.warned.is_empty()
    }

    /// Forgets the warnings whose source line has not come.
    pub fn age(&mut self, tick: u64) {
        self.warned.retain(|(_, since)| tick - since < PATIENCE);
    }

    /// Whether the line is source code. Only a line with a trigger can start a listing.
    pub fn takes(&mut self, input: &Input<'_>, tick: u64, triggered: &dyn Fn() -> bool) -> bool {
        let process = (input.head.origin.pid, input.head.origin.rank);
        let follows_warning =
            !self.warned.is_empty() && self.warned.extract_if(.., |(warner, _)| *warner == process).count() > 0;
        if input.head.logged {
            let component = input.head.prefix.component;
            self.in_pytest_report &= component == Some("pytest");
            // A colon announces more of the message.
            if component == Some("warnings") && !input.text.ends_with(':') && triggered() {
                if self.warned.len() == super::MAX_OPEN {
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
        // Under a message of several lines, only the call itself tells it.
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
fn ends_report(input: &Input<'_>) -> bool {
    let is_python = matches!(input.shape, Shape::Header { .. } | Shape::Frame(_)) && input.indent < 4;
    is_python || input.indent == 0 && ["==", "--", "```"].iter().any(|start| input.text.starts_with(start))
}

/// `name = value`, as pytest lists a function's arguments.
fn is_argument(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').starts_with(" = ")
}
