//! The streaming stage: collects what a log shows, in bounded memory, and judges nothing.
//!
//! Within a stream, lines are known by their *order* of arrival. That differs from the physical
//! line where an export is newest-first, or one record holds several lines.

mod excerpt;
mod log;
mod positions;
mod run;
mod sighting;
mod stream;
mod wording;

pub use log::Log;
pub use run::Run;
pub use sighting::{Hit, Member, Sighting};
use stream::Stream;

use crate::{input::Block, rules::Knowledge};

/// Containers past this many in one incident are read as one.
pub const MOST_STREAMS: usize = 256;

/// One stream for each source and container.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    streams: Vec<Stream>,
    /// Turns skipping off: the reference against which skipping is tested.
    pub parse_every_line: bool,
}

impl Observations {
    pub fn observe(&mut self, knowledge: &Knowledge, source: &str, block: Block<'_>) {
        let position = |streams: &[Stream], container: &str| {
            streams.iter().rposition(|stream| stream.log.source == source && stream.log.container == container)
        };
        let mut container = block.container;
        let mut index = position(&self.streams, container);
        if index.is_none() && self.streams.len() >= MOST_STREAMS {
            container = "";
            index = position(&self.streams, container);
        }
        let index = index.unwrap_or_else(|| {
            self.streams.push(Stream::new(source, container));
            self.streams.len() - 1
        });
        self.streams[index].read(knowledge, block, !self.parse_every_line);
    }

    pub fn finish(self, knowledge: &Knowledge) -> Vec<Log> {
        self.streams.into_iter().map(|stream| stream.finish(knowledge)).collect()
    }
}
