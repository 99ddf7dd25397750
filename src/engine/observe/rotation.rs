//! Reads the rotated files of a log as one, and maps its line numbers back to those files.

use std::io::Read;

use rustc_hash::FxHashMap;

use crate::logs::input::{self, Block, InputError, ReadSummary};

#[derive(Clone, Debug)]
struct RotatedFile {
    name: String,
    /// How many of the log's lines come before this file, and up to its end.
    before: u64,
    end: u64,
}

/// The files of each log, oldest first. A log's lines are numbered through all its files.
#[derive(Clone, Debug, Default)]
pub struct Rotations(FxHashMap<String, Vec<RotatedFile>>);

impl Rotations {
    /// Reads `file` as the next piece of `log`.
    pub fn read(
        &mut self,
        log: &str,
        file: &str,
        reader: impl Read,
        sink: &mut dyn FnMut(Block<'_>),
    ) -> Result<ReadSummary, InputError> {
        let files = self.0.entry(log.to_owned()).or_default();
        let before = files.last().map_or(0, |file| file.end);
        // If reading fails, the lines are not counted, but there are no more of them than this.
        let mut most = 0;
        let reading = input::read(reader, &mut |block| {
            most = most.max(block.first_line + block.text.len() as u64);
            sink(Block { first_line: before + block.first_line, ..block });
        });
        let end = before + reading.as_ref().map_or(most, |reading| reading.lines);
        files.push(RotatedFile { name: file.to_owned(), before, end });
        reading
    }

    /// The file that holds a line of `log`, and the line's number in it. `None` if the log was not rotated.
    pub fn locate(&self, log: &str, line: u64) -> Option<(&str, u64)> {
        let files = self.0.get(log).filter(|files| files[0].name != log)?;
        let file = files.iter().rfind(|file| file.before < line)?;
        Some((&file.name, line - file.before))
    }
}
