//! The streaming stage: collects what a log shows, in bounded memory, and judges nothing.
//!
//! Within a stream, lines are known by their *order* of arrival. That differs from the physical
//! line where an export is newest-first, or one record holds several lines.

mod clock;
mod excerpt;
mod log;
mod positions;
mod process;
mod retention;
mod run;
mod shutdown;
mod sighting;
mod signs;
mod stream;
mod tail;
mod wording;

pub use log::Log;
pub use run::Run;
pub use shutdown::{Shutdown, ShutdownRelation};
pub use sighting::{Hit, Member, Sighting};
pub use signs::Signs;
use stream::Stream;
pub use tail::{Shows, shows, states_fact};

use crate::{input::Block, rules::Knowledge};

/// Containers past this many in one incident are read as one.
pub const MOST_STREAMS: usize = 256;

/// One stream for each source and container.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    streams: Vec<Stream>,
    blocks: u64,
    /// There were too many containers to keep apart.
    pub has_merged_streams: bool,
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
            self.has_merged_streams |= !container.is_empty();
            container = "";
            index = position(&self.streams, container);
        }
        let index = index.unwrap_or_else(|| {
            self.streams.push(Stream::new(source, container));
            self.streams.len() - 1
        });
        self.blocks += 1;
        self.streams[index].log.block = self.blocks;
        self.streams[index].read(knowledge, block, !self.parse_every_line);
    }

    /// The runs that a restart has ended since this was last asked, and that look failed: each
    /// one's stream and first line.
    pub fn take_failed_runs(&mut self) -> Vec<(usize, u64)> {
        let streams = self.streams.iter_mut().enumerate();
        streams.flat_map(|(index, stream)| stream.log.failed_runs.drain(..).map(move |start| (index, start))).collect()
    }

    /// A traceback has begun, and has not yet named its error.
    pub fn is_within_traceback(&self) -> bool {
        self.streams.iter().any(Stream::is_within_traceback)
    }

    pub fn finish(self, knowledge: &Knowledge) -> Vec<Log> {
        self.streams.into_iter().map(|stream| stream.finish(knowledge)).collect()
    }
}
