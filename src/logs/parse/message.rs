//! Decides where an exception's message ends, which Python does not mark. A line that is left out still becomes a
//! record, so these tests prefer to end early.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::chain::Chain;
use super::event::{Exception, Line};
use super::python::class_of;
use crate::logs::lists::{self, starts_with_any};

/// Whether the message so far ends in a heading such as NCCL's `Last error:`. The line after it may be empty.
pub fn ends_in_heading(exception: &Exception) -> bool {
    exception.lines.last().is_some_and(|line| lists::HEADINGS.contains(&line.text.as_str()))
}

/// Whether this type's messages are many lines of free text.
pub fn is_long(type_name: &str) -> bool {
    let class = class_of(type_name);
    lists::LONG_EXCEPTIONS.contains(&class)
        || type_name.starts_with("ray.") && lists::LONG_RAY_EXCEPTIONS.contains(&class)
}

/// Whether a long message has reached the line with which its library ends it.
pub fn is_at_last_line(exception: &Exception) -> bool {
    let [first, .., last] = &exception.lines[..] else {
        return false;
    };
    let ends_item = |line: &&Line| starts_with_any(&line.text, &lists::LAST_LINES_OF_ITEMS);
    if ends_item(&last) {
        // The count is in `ValidationError: 2 validation errors for …`.
        let items = first.text.split(' ').nth(1).and_then(|count| count.parse().ok()).unwrap_or(1);
        return exception.lines.iter().filter(ends_item).count() >= items;
    }
    starts_with_any(&last.text, &lists::LAST_LINES)
}

/// Whether the message's latest lines announce a list of frames, or are one.
pub fn lists_frames(chain: &Chain) -> bool {
    chain.announces_more() || chain.current.lines.iter().rev().take(2).any(|line| line.text.starts_with("File \""))
}

/// Whether torchrun's summary, which is between two rows of `=`, is complete.
pub fn is_summary_end(exception: &Exception) -> bool {
    let is_rule = |line: &Line| line.text.starts_with("=====");
    class_of(&exception.type_name) == "ChildFailedError"
        && exception.lines.split_last().is_some_and(|(last, before)| is_rule(last) && before.iter().any(is_rule))
}

/// Whether a line is one that PyTorch, NCCL, pydantic or the like adds after a message's first.
pub fn is_known_continuation(text: &str) -> bool {
    starts_with_any(text, &lists::CONTINUATIONS)
        || text.starts_with("nccl") && text.split(':').next().is_some_and(|name| !name.contains(' '))
}

/// Whether a line is a shell's report that a signal ended its job.
pub fn is_job_report(text: &str) -> bool {
    // `run.sh: line 4:  3117 Killed    python x.py`, `[1]+  Killed    python x.py`
    static LINE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(": line "));
    let after_job = match LINE.find(text.as_bytes()).map(|at| &text[at + LINE.needle().len()..]) {
        Some(rest) => rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == ' '),
        None => text.trim_start_matches(|c: char| c.is_ascii_digit() || "[]+- ".contains(c)),
    };
    let mut after_signal = lists::SIGNAL_REPORTS.iter().filter_map(|signal| after_job.strip_prefix(signal));
    after_signal.any(|rest| rest.is_empty() || rest.starts_with("  ") || rest.starts_with(" (core dumped)"))
}

/// Whether a line can never be part of a message or a traceback.
pub fn is_boundary(text: &str) -> bool {
    let first_word = text.split(' ').next().unwrap_or(text);
    let is_prompt = first_word.contains('@') && first_word.ends_with(['$', '#']);
    let is_process_title = text.starts_with("Process ") && text.ends_with(':') && text.split(' ').count() == 2;
    starts_with_any(text, &lists::BOUNDARIES)
        || is_prompt
        || is_process_title
        || is_job_report(text)
        || bar_label(text).is_some()
}

/// The text before a progress bar's percentage.
pub fn bar_label(text: &str) -> Option<&str> {
    let percent = memchr::memchr(b'%', text.as_bytes())?;
    let label = text[..percent].trim_end_matches(|c: char| c.is_ascii_digit());
    let after = &text[percent + 1..];
    let is_bar = after.starts_with('|') || after.starts_with(" Completed |") || after.ends_with("/s]");
    (is_bar && label.len() < percent).then(|| label.trim_ascii())
}
