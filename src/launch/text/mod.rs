//! The text of a launch: spans, edits, and words that remember where they were written.

pub mod attached;
mod mapped;
mod splice;
mod word;

pub use mapped::{Escape, MappedText, escaped};
pub use splice::{Span, Splice, indentation, line_changes, line_end, line_start, span_of, spliced, whole_lines};
pub use word::{Quoting, ShellValue, Spacing, Variables, Word, WordStyle, assigned, assignment, boolean, remove_words};
