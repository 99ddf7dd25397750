//! Groups files into incidents by name: a log with its rotated files, and a job's stdout with its stderr.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{names::has_archive_suffix, record::NotRead};

const COMPRESSED: [&str; 4] = [".gz", ".zst", ".zstd", ".xz"];
const LOG_SUFFIXES: [&str; 5] = [".log", ".out", ".err", ".stdout", ".stderr"];
/// A longer number is a job id or a process id.
const ROTATION_DIGITS: usize = 3;

/// A file on disk or in an archive. `content` says where to read it, or why it cannot be read.
#[derive(Debug)]
pub struct FoundFile<T> {
    pub name: String,
    pub content: Result<T, NotRead>,
}

#[derive(Debug)]
pub struct LogFile<T> {
    pub name: String,
    /// The name of the log that it belongs to, which is that of the log's newest file.
    pub log: String,
    pub content: Result<T, NotRead>,
}

/// The files of one incident, in the order to read them.
#[derive(Debug)]
pub struct FileGroup<T> {
    /// The name of its first log.
    pub name: String,
    /// The common part of the names. Log rotation does not change it, so shards are chosen by it.
    pub key: String,
    pub files: Vec<LogFile<T>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum StdStream {
    Stdout,
    Stderr,
}

/// The files of one job, in reading order.
type JobFiles<T> = BTreeMap<(StdStream, Age), FoundFile<T>>;

/// Sorts oldest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Age {
    Dated(String),
    Numbered(Reverse<u16>),
    Current,
}

/// The groups, sorted by name.
pub fn group<T>(mut entries: Vec<FoundFile<T>>) -> Vec<FileGroup<T>> {
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    let names: FxHashSet<&str> = entries.iter().map(|entry| uncompressed(&entry.name)).collect();
    let places: Vec<_> = entries
        .iter()
        .map(|entry| {
            let name = uncompressed(&entry.name);
            let (log, age) = rotation(name, &names).unwrap_or((name, Age::Current));
            let (key, stream) = job_stream(log).unwrap_or_else(|| (log.to_owned(), StdStream::Stdout));
            (key, (stream, age))
        })
        .collect();
    let mut groups = Vec::new();
    let mut jobs: BTreeMap<String, JobFiles<T>> = BTreeMap::new();
    for (entry, (key, place)) in entries.into_iter().zip(places) {
        // `a.log.gz` and `a.log` stay separate, since their order is unknown.
        if entry.content.is_err() || jobs.get(&key).is_some_and(|job| job.contains_key(&place)) {
            groups.push(assemble(entry.name.clone(), BTreeMap::from([(place, entry)])));
        } else {
            jobs.entry(key).or_default().insert(place, entry);
        }
    }
    groups.extend(jobs.into_iter().map(|(key, job)| assemble(key, job)));
    groups.sort_by(|one, other| one.name.cmp(&other.name));
    groups
}

/// One of the files given to `vdiag FILE...`: its index among them, and the name of its log.
#[derive(Clone)]
pub struct OrderedFile {
    pub index: usize,
    pub log: String,
}

/// Keeps the given order, except that the rotated files of a log come together, oldest first.
pub fn reading_order(names: &[String]) -> Vec<OrderedFile> {
    let found = names.iter().enumerate().map(|(index, name)| FoundFile { name: name.clone(), content: Ok(index) });
    let files = group(found.collect()).into_iter().flat_map(|group| group.files);
    let files: Vec<_> =
        files.filter_map(|file| Some(OrderedFile { index: file.content.ok()?, log: file.log })).collect();
    let logs = files.chunk_by(|one, next| one.log == next.log);
    logs.sorted_by_key(|log| log.iter().map(|file| file.index).min()).flatten().cloned().collect()
}

fn assemble<T>(key: String, job: JobFiles<T>) -> FileGroup<T> {
    // The newest file of each stream comes last, so its name is the one kept.
    let logs: BTreeMap<StdStream, String> =
        job.iter().map(|((stream, _), file)| (*stream, file.name.clone())).collect();
    let in_log = |((stream, _), FoundFile { name, content })| LogFile { name, log: logs[&stream].clone(), content };
    let files: Vec<LogFile<T>> = job.into_iter().map(in_log).collect();
    let name = files[0].log.clone();
    let key = if has_archive_suffix(&name) { name.clone() } else { key };
    FileGroup { name, key, files }
}

fn uncompressed(name: &str) -> &str {
    COMPRESSED.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// If `name` is a rotated file: the name of its log, and its age.
fn rotation<'a>(name: &'a str, names: &FxHashSet<&str>) -> Option<(&'a str, Age)> {
    let is_log = |log: &str| LOG_SUFFIXES.iter().any(|suffix| log.ends_with(suffix));
    let exists = |log: &str| names.contains(log) && !has_archive_suffix(log);
    let mut cuts = name.rmatch_indices(['.', '-', '_']).map(|(at, _)| (&name[..at], &name[at + 1..]));
    let dated = cuts.find_map(|(log, suffix)| Some((log, Age::Dated(date(suffix)?))).filter(|_| is_log(log)));
    dated.or_else(|| {
        let (log, number) = name.rsplit_once('.')?;
        if !is_number(number) || number.len() > ROTATION_DIGITS {
            return None;
        }
        // `train.log.0` and `train.log.1` without a `train.log` are the logs of two ranks.
        let is_rotated = exists(log) || is_log(log) && !names.contains(format!("{log}.0").as_str());
        Some((log, Age::Numbered(Reverse(number.parse().ok()?)))).filter(|_| is_rotated)
    })
}

/// The digits of `20260301`, `2026-03-01_12` or `20260301-120000`.
fn date(suffix: &str) -> Option<String> {
    if !suffix.starts_with("20") || !suffix.chars().all(|c| c.is_ascii_digit() || "-_.:T".contains(c)) {
        return None;
    }
    let digits: String = suffix.chars().filter(char::is_ascii_digit).collect();
    jiff::civil::Date::strptime("%Y%m%d", digits.get(..8)?).ok().map(|_| digits)
}

/// If `log` is named as a job's stdout or stderr: a key for the job, and the stream.
fn job_stream(log: &str) -> Option<(String, StdStream)> {
    let (rest, suffix) =
        [".log", ".txt"].iter().find_map(|&suffix| Some((log.strip_suffix(suffix)?, suffix))).unwrap_or((log, ""));
    let (job, word) = rest.split_at(rest.rfind(['.', '-', '_', '/']).map_or(0, |at| at + 1));
    let (stream, number) = match word {
        "out" | "stdout" => (StdStream::Stdout, ""),
        "err" | "stderr" => (StdStream::Stderr, ""),
        // PBS and Grid Engine write `name.o123` and `name.e123`.
        _ if !job.ends_with('.') => return None,
        _ if word.strip_prefix('o').is_some_and(is_number) => (StdStream::Stdout, &word[1..]),
        _ if word.strip_prefix('e').is_some_and(is_number) => (StdStream::Stderr, &word[1..]),
        _ => return None,
    };
    Some((format!("{job}\0{number}{suffix}"), stream))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(names: &str) -> String {
        let entries = names.split(' ').map(|name| FoundFile { name: name.to_owned(), content: Ok(()) }).collect();
        group(entries).iter().map(|group| group.files.iter().map(|file| &file.name).join("+")).join(" ")
    }

    #[test]
    fn joins_files_oldest_first() {
        for (names, expected) in [
            ("a.log a.log.1 a.log.10.gz a.log.2.gz", "a.log.10.gz+a.log.2.gz+a.log.1+a.log"),
            ("a.log.1 a.log.2.zst", "a.log.2.zst+a.log.1"),
            ("syslog syslog.1", "syslog.1+syslog"),
            ("a.log a.log-20260302 a.log-20260301.gz", "a.log-20260301.gz+a.log-20260302+a.log"),
            ("p/0.log p/0.log.20260301-120000.gz p/1.log", "p/0.log.20260301-120000.gz+p/0.log p/1.log"),
            ("a.log.2026-03-01_23 a.log.2026-03-01_09", "a.log.2026-03-01_09+a.log.2026-03-01_23"),
            ("j-7.err j-7.out j-8.err", "j-7.out+j-7.err j-8.err"),
            ("r.err r.out r.err.1 r.out.1", "r.out.1+r.out+r.err.1+r.err"),
            ("0/stderr.log 0/stdout.log 1/stderr.log", "0/stdout.log+0/stderr.log 1/stderr.log"),
            ("j.e41 j.o41 j.o42", "j.o41+j.e41 j.o42"),
        ] {
            assert_eq!(grouped(names), expected);
        }
    }

    #[test]
    fn keeps_ranks_jobs_and_copies_apart() {
        for names in [
            "train.log.0 train.log.1",
            "workerlog.1 workerlog.2",
            "slurm.out.48213 slurm.out.48214",
            "slurm.out.20481399 slurm.out.20481400",
            "run-20260301.log run-20260302.log",
            "run.1.log run.2.log run.log",
            "a.log a.log.gz a.log.zst",
            "a/j.out b/j.err",
            "stderr.log timeout.log",
            "logs.tar logs.tar.1",
        ] {
            assert_eq!(grouped(names), names);
        }
    }
}
