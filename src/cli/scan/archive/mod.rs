//! Scans the members of a tar or zip archive without unpacking it.

mod list;
mod member;
mod passes;

use std::fs::File;

use member::{Member, diagnose};
use rayon::prelude::*;
use sync_file::{Adapter, Size, SyncFile};

use super::{
    builder::{RecordBuilder, WorkerOutput},
    config::{FileList, ScanConfig},
    group::{FoundFile, LogFile},
    names::{MEMBER_SEPARATOR, has_archive_suffix},
    record::{FileState, NotRead, ScanRecord},
    sniff::ArchiveKind,
    walk,
};

/// How many incidents are diagnosed in parallel before their records are sent.
const BATCH: usize = 256;

pub fn scan(scan: &ScanConfig, name: &str, file: File, kind: ArchiveKind, send: &dyn Fn(WorkerOutput) -> bool) {
    let modified = walk::modified(&file);
    // Each clone has its own position.
    let file = SyncFile::from(file);
    let mut members = Vec::new();
    let listed = match kind {
        ArchiveKind::Zip => list::zip(file.clone(), &mut members).map(Some),
        ArchiveKind::Tar => list::tar(&file, &mut members).map(|()| None),
        ArchiveKind::CompressedTar => list::compressed_tar(&file, &mut members).map(|()| None),
    };
    let in_shard = |path: &str| !has_archive_suffix(name) || scan.in_shard(path);
    let problem = match &listed {
        Err(error) => Some(NotRead::unreadable(format!("a damaged archive: {error}"))),
        Ok(_) => members.is_empty().then(|| NotRead { state: FileState::Empty, reason: "no members".to_owned() }),
    };
    if let Some(problem) = problem.filter(|_| in_shard(name)) {
        send(WorkerOutput::Record(Box::new(ScanRecord::not_read(name, &problem))));
    }
    let mut found = FileList { entries: Vec::new(), excluded: Vec::new() };
    for FoundFile { name: inner, content } in members {
        let path = format!("{name}{MEMBER_SEPARATOR}{inner}");
        if scan.exclude.matches_with_parents(&path, name.len()) {
            found.excluded.push(path);
        } else {
            let content = content.map(|member| Member { modified: member.modified.or(modified), ..member });
            found.entries.push(FoundFile { name: path, content });
        }
    }
    let (groups, left_out) = scan.choose(found, &in_shard, false);
    send(WorkerOutput::Filtered(left_out));
    if kind == ArchiveKind::CompressedTar {
        passes::diagnose_all(scan, &file, &groups).into_iter().all(send);
        return;
    }
    let zip = listed.ok().flatten();
    let read = |builder: &mut RecordBuilder, log: &LogFile<Member>, member: Member| match zip.clone() {
        None => member.read(builder, log, Adapter::new(file.clone().take_range(member.at..))),
        Some(mut zip) => match zip.by_index(member.at as usize) {
            Ok(reader) => member.read(builder, log, reader),
            Err(error) => builder.skip(log, &NotRead::unreadable(error)),
        },
    };
    groups.chunks(BATCH).all(|batch| {
        batch.par_iter().map(|group| diagnose(scan, group, read)).collect::<Vec<_>>().into_iter().all(send)
    });
}
