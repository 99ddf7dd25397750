//! Reads the incidents of a compressed tar, which allows no seeking.
//!
//! Small incidents are buffered and diagnosed in parallel. Large ones are streamed, so a file of theirs
//! that is stored out of order needs another pass over the archive.

use std::{collections::BTreeMap, io, io::Read};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use sync_file::SyncFile;

use super::member::{Member, diagnose};
use crate::cli::scan::{
    builder::{RecordBuilder, WorkerOutput},
    config::ScanConfig,
    group::{FileGroup, LogFile},
    sniff,
};

const MAX_BUFFERED_INCIDENT: u64 = 2 << 20;
const MAX_INCOMPLETE_BYTES: u64 = 16 << 20;
const MAX_READY_BYTES: u64 = 4 << 20;
/// How many large incidents may be partly read at once.
const MAX_OPEN: usize = 64;

/// A file that is still to be read, by its index in `groups` and in that group.
#[derive(Clone, Copy)]
struct PendingFile {
    group: usize,
    file: usize,
    member: Member,
}

/// The data of a small incident's files, by their offset in the tar.
type Buffers = FxHashMap<u64, Vec<u8>>;

struct Passes<'a> {
    scan: &'a ScanConfig,
    groups: &'a [FileGroup<Member>],
    sizes: Vec<u64>,
    /// The small incidents that still lack a file, and those that are ready to be diagnosed.
    incomplete: BufferedIncidents,
    ready: BufferedIncidents,
    open: FxHashMap<usize, RecordBuilder>,
    done: BTreeMap<usize, WorkerOutput>,
}

#[derive(Default)]
struct BufferedIncidents {
    by_group: FxHashMap<usize, Buffers>,
    bytes: u64,
}

/// Returns the records in the order of `groups`.
pub fn diagnose_all(scan: &ScanConfig, archive: &SyncFile, groups: &[FileGroup<Member>]) -> Vec<WorkerOutput> {
    let (mut sizes, mut pending, mut ready) = (vec![0_u64; groups.len()], Vec::new(), BufferedIncidents::default());
    for (group, FileGroup { files, .. }) in groups.iter().enumerate() {
        for (file, LogFile { content, .. }) in files.iter().enumerate() {
            if let &Ok(member) = content {
                sizes[group] = sizes[group].saturating_add(member.size);
                pending.push(PendingFile { group, file, member });
            } else {
                // An unreadable file is always a group of its own.
                ready.by_group.insert(group, Buffers::default());
            }
        }
    }
    let (incomplete, open, done) = Default::default();
    let mut passes = Passes { scan, groups, sizes, incomplete, ready, open, done };
    pending.sort_by_key(|pending| pending.member.at);
    while !pending.is_empty() {
        let data = sniff::decompressed(archive.clone()).unwrap_or_else(|_| Box::new(io::empty()));
        let mut stream = ForwardReader { stream: data, position: 0 };
        pending.retain(|&pending| {
            let is_small = passes.sizes[pending.group] <= MAX_BUFFERED_INCIDENT;
            let is_done =
                if is_small { passes.buffer(pending, &mut stream) } else { passes.read(pending, &mut stream) };
            !is_done
        });
    }
    passes.diagnose_ready();
    passes.done.into_values().collect()
}

impl Passes<'_> {
    /// Returns false if the file has to wait for another pass.
    fn buffer(&mut self, PendingFile { group, member, .. }: PendingFile, stream: &mut ForwardReader) -> bool {
        let (size, files) = (self.sizes[group], self.groups[group].files.len());
        let mut buffers = match self.incomplete.by_group.remove(&group) {
            Some(buffers) => buffers,
            None if files > 1 && self.incomplete.bytes + size > MAX_INCOMPLETE_BYTES => return false,
            None => {
                self.incomplete.bytes += size;
                Buffers::default()
            }
        };
        let mut data = Vec::with_capacity(member.size as usize);
        // Corrupt data is reported later, as a truncated member.
        _ = stream.skip_to(member.at).take(member.size).read_to_end(&mut data);
        buffers.insert(member.at, data);
        if buffers.len() < files {
            self.incomplete.by_group.insert(group, buffers);
            return true;
        }
        self.incomplete.bytes -= size;
        self.ready.bytes += size;
        self.ready.by_group.insert(group, buffers);
        if self.ready.bytes > MAX_READY_BYTES {
            self.diagnose_ready();
        }
        true
    }

    fn diagnose_ready(&mut self) {
        let (scan, groups) = (self.scan, self.groups);
        self.ready.bytes = 0;
        self.done.par_extend(self.ready.by_group.par_drain().map(|(group, buffers)| {
            let item = diagnose(scan, &groups[group], |builder, file, member| {
                member.read(builder, file, buffers[&member.at].as_slice());
            });
            (group, item)
        }));
    }

    /// Returns false if the file has to wait for another pass.
    fn read(&mut self, PendingFile { group, file, member }: PendingFile, stream: &mut ForwardReader) -> bool {
        let FileGroup { name, files, .. } = &self.groups[group];
        let is_next = self.open.get(&group).map_or(0, |builder| builder.files.len()) == file;
        if !is_next || file == 0 && files.len() > 1 && self.open.len() == MAX_OPEN {
            return false;
        }
        let mut builder = self.open.remove(&group).unwrap_or_else(|| RecordBuilder::new(self.scan, name));
        member.read(&mut builder, &files[file], stream.skip_to(member.at));
        if file + 1 == files.len() {
            self.done.insert(group, builder.finish().compressed());
        } else {
            self.open.insert(group, builder);
        }
        true
    }
}

/// A stream that can skip forward. It treats an error as the end of input.
struct ForwardReader {
    stream: Box<dyn Read>,
    position: u64,
}

impl ForwardReader {
    fn skip_to(&mut self, position: u64) -> &mut Self {
        let distance = position.saturating_sub(self.position);
        _ = io::copy(&mut self.by_ref().take(distance), &mut io::sink());
        self
    }
}

impl Read for ForwardReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer).unwrap_or_else(|_| {
            self.stream = Box::new(io::empty());
            0
        });
        self.position += count as u64;
        Ok(count)
    }
}
