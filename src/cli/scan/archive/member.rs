//! Reads an archive's members into the record of their incident.

use std::io::{self, ErrorKind, Read};

use jiff::Timestamp;

use crate::cli::scan::{
    builder::{RecordBuilder, WorkerOutput},
    config::ScanConfig,
    group::{FileGroup, LogFile},
};

#[derive(Clone, Copy, Debug)]
pub struct Member {
    /// Its index in a zip, or the offset of its data in a tar.
    pub at: u64,
    pub size: u64,
    pub modified: Option<Timestamp>,
}

impl Member {
    pub fn read(self, builder: &mut RecordBuilder, file: &LogFile<Self>, reader: impl Read) {
        builder.read(file, self.modified, ExactReader(reader.take(self.size)));
    }
}

/// Fails if the input ends before the limit.
struct ExactReader<R>(io::Take<R>);

impl<R: Read> Read for ExactReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => {
                Err(io::Error::new(ErrorKind::UnexpectedEof, "the archive ends within this member"))
            }
            count => Ok(count),
        }
    }
}

pub fn diagnose(
    scan: &ScanConfig,
    group: &FileGroup<Member>,
    read: impl Fn(&mut RecordBuilder, &LogFile<Member>, Member),
) -> WorkerOutput {
    let mut builder = RecordBuilder::new(scan, &group.name);
    for file in &group.files {
        match &file.content {
            Ok(member) => read(&mut builder, file, *member),
            Err(problem) => builder.skip(file, problem),
        }
    }
    builder.finish().compressed()
}
