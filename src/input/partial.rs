//! Joins the pieces of lines that a container runtime split.

use super::line::{Entry, Line, Part};
use super::lines::MAX_LINE;

/// Streams with a split line open at once.
const MAX_OPEN: usize = 16;

/// Each unfinished line, and whether it is on standard error.
#[derive(Default)]
pub struct Partials(Vec<(Line<'static>, bool)>);

impl Partials {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a line once it is whole.
    #[inline]
    pub fn join<'a>(&mut self, Entry { line, part, .. }: Entry<'a>) -> Option<Line<'a>> {
        let Some(Part { stderr, last }) = part else { return Some(line) };
        match self.0.iter().position(|open| open.1 == stderr && open.0.origin.container == line.origin.container) {
            None if last => Some(line),
            None => {
                self.0.push((line.into_owned(), stderr));
                (self.0.len() > MAX_OPEN).then(|| self.0.remove(0).0)
            }
            Some(index) => {
                let joined = self.0[index].0.text.to_mut();
                joined.extend_from_slice(&line.text);
                (last || joined.len() >= MAX_LINE).then(|| self.0.remove(index).0)
            }
        }
    }

    pub fn finish(&mut self) -> Vec<Line<'static>> {
        self.0.drain(..).map(|(line, _)| line).collect()
    }
}
