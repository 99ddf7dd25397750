//! Lists an archive's members. If it is corrupt, those listed before the error are kept.

use std::io::{self, Read};

use anyhow::ensure;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use rustc_hash::FxHashSet;
use sync_file::SyncFile;
use zip::{ExtraField, ZipArchive};

use super::member::Member;
use crate::{
    cli::scan::{group::FoundFile, names, record::NotRead, sniff},
    logs::input::{EXPANSION_CHECKED_FROM, MAX_EXPANSION},
};

const LINK: &str = "a link inside an archive";
const TAR_BLOCK: u64 = 512;

type MemberList = Vec<FoundFile<Member>>;

/// A guard against decompression bombs.
fn max_unpacked_size(file: &SyncFile) -> io::Result<u64> {
    Ok(file.metadata()?.len().saturating_mul(MAX_EXPANSION).max(EXPANSION_CHECKED_FROM))
}

fn too_large() -> String {
    format!("it expands to more than {MAX_EXPANSION} times its size, which is the limit")
}

fn name_of(raw: &[u8]) -> String {
    names::escaped(raw).trim_start_matches("./").trim_start_matches('/').to_owned()
}

pub fn tar(file: &SyncFile, members: &mut MemberList) -> anyhow::Result<()> {
    let mut archive = tar::Archive::new(file.clone());
    let end = tar_members(archive.entries_with_seek()?, members)?;
    ensure!(end + TAR_BLOCK <= file.metadata()?.len(), "it is cut short");
    Ok(())
}

pub fn compressed_tar(file: &SyncFile, members: &mut MemberList) -> anyhow::Result<()> {
    let mut text = sniff::decompressed(file.clone())?.take(max_unpacked_size(file)?);
    let listed = tar_members(tar::Archive::new(&mut text).entries()?, members);
    ensure!(text.limit() > 0, too_large());
    // Reading to the end verifies the checksum.
    listed.and_then(|_| io::copy(&mut text, &mut io::sink()))?;
    Ok(())
}

/// Returns where the last member ends.
fn tar_members(entries: tar::Entries<'_, impl Read>, members: &mut MemberList) -> io::Result<u64> {
    let mut end = 0;
    let listed = entries.into_iter().try_for_each(|entry| {
        let entry = entry?;
        let (kind, at, size) = (entry.header().entry_type(), entry.raw_file_position(), entry.size());
        let seconds = entry.header().mtime().ok().and_then(|seconds| i64::try_from(seconds).ok());
        // Reproducible archives set every time to 0.
        let modified = seconds.filter(|&seconds| seconds > 0).and_then(|seconds| Timestamp::from_second(seconds).ok());
        let content = match kind {
            _ if kind.is_dir() || kind.is_pax_global_extensions() => return Ok(()),
            _ if kind.is_file() || kind.is_contiguous() => {
                end = at.saturating_add(size);
                Ok(Member { at, size, modified })
            }
            _ if kind.is_symlink() || kind.is_hard_link() => Err(NotRead::skipped(LINK)),
            _ if kind.is_gnu_sparse() => Err(NotRead::unreadable("a sparse member: unpack it first")),
            _ => Err(NotRead::skipped("a pipe, socket or device")),
        };
        members.push(FoundFile { name: name_of(&entry.path_bytes()), content });
        Ok::<(), io::Error>(())
    });
    let mut later = FxHashSet::default();
    for member in members.iter_mut().rev().filter(|member| !later.insert(member.name.clone())) {
        member.content = Err(NotRead::skipped("replaced by a later member of the same name"));
    }
    listed.map(|()| end.min(u64::MAX - TAR_BLOCK))
}

pub fn zip(file: SyncFile, members: &mut MemberList) -> anyhow::Result<ZipArchive<SyncFile>> {
    let max_size = max_unpacked_size(&file)?;
    let mut archive = ZipArchive::new(file)?;
    ensure!(archive.decompressed_size().is_none_or(|size| size <= u128::from(max_size)), too_large());
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        if entry.is_dir() {
            continue;
        }
        let name = entry.name().map_or_else(|_| name_of(entry.name_raw()), |name| name_of(name.as_bytes()));
        let (size, is_link, stated) = (entry.size(), entry.is_symlink(), entry.last_modified().and_then(dos_time));
        let exact = archive.by_index_raw(index).ok().and_then(|member| {
            member.extra_data_fields().find_map(|field| match field {
                ExtraField::ExtendedTimestamp(times) => Timestamp::from_second(times.mod_time()?.into()).ok(),
                _ => None,
            })
        });
        let member = Member { at: index as u64, size, modified: exact.or(stated) };
        members.push(FoundFile { name, content: if is_link { Err(NotRead::skipped(LINK)) } else { Ok(member) } });
    }
    skip_repeated_steps(members);
    Ok(archive)
}

/// A zip's DOS times have no time zone, and 1980 means that none was set.
fn dos_time(time: zip::DateTime) -> Option<Timestamp> {
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(u8::cast_signed);
    let civil = DateTime::new(time.year().cast_signed(), month, day, hour, minute, second, 0).ok()?;
    TimeZone::UTC.to_timestamp(civil).ok().filter(|_| time.year() > 1980)
}

/// A GitHub Actions download has each log twice: whole as `0_job.txt`, and split as `job/1_step.txt`.
fn skip_repeated_steps(members: &mut MemberList) {
    fn numbered(name: &str) -> Option<&str> {
        let (number, rest) = name.strip_suffix(".txt")?.split_once('_')?;
        number.parse::<i64>().ok().map(|_| rest)
    }
    let jobs: FxHashSet<String> =
        members.iter().filter_map(|member| numbered(&member.name)).map(str::to_owned).collect();
    for member in members {
        if member.name.split_once('/').is_some_and(|(job, step)| jobs.contains(job) && numbered(step).is_some()) {
            member.content = Err(NotRead::skipped("a step that its job's log repeats"));
        }
    }
}
