//! Lists the files under the given paths. Symlinks are followed, and each file is listed once.

use std::{
    collections::BTreeSet,
    fs::{self, File, FileType},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::{
    config::{FileList, Globs},
    group::FoundFile,
    names::name_of,
    record::NotRead,
};

const ALREADY_SCANNED: &str = "scanned under another name";

/// A path as it is printed, and with the symlinks among its parents resolved.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FoundPath {
    path: PathBuf,
    real: PathBuf,
}

struct Walker<'a> {
    exclude: &'a Globs,
    found: FileList<PathBuf>,
    /// The real paths of the files listed, and of the directories from which a walk has started.
    seen: FxHashSet<PathBuf>,
    links: BTreeSet<FoundPath>,
}

/// Symlinks are followed last, so that a file is listed under its own name where it has one.
pub fn walk(paths: &[PathBuf], exclude: &Globs) -> FileList<PathBuf> {
    let mut walker = Walker { exclude, found: FileList::default(), seen: FxHashSet::default(), links: BTreeSet::new() };
    for path in BTreeSet::from_iter(paths) {
        walker.enter(path, None);
    }
    while !walker.links.is_empty() {
        for link in std::mem::take(&mut walker.links) {
            walker.enter(&link.path, Some(&link.real));
        }
    }
    // One argument may lie under another, which lists it twice.
    let entries = &mut walker.found.entries;
    entries.sort_by(|one, other| (&one.name, one.content.is_err()).cmp(&(&other.name, other.content.is_err())));
    entries.dedup_by(|later, earlier| later.name == earlier.name);
    walker.found
}

impl Walker<'_> {
    /// Walks from an argument, or from the symlink whose real location is `link`.
    fn enter(&mut self, path: &Path, link: Option<&Path>) {
        let kind = match fs::metadata(path) {
            Ok(metadata) => metadata.file_type(),
            Err(error) if link.is_some() => {
                return self.skip(path, NotRead::unreadable(format!("a broken link: {error}")));
            }
            Err(error) => return self.skip(path, NotRead::unreadable(error)),
        };
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        if !kind.is_dir() {
            self.add(FoundPath { path: path.to_owned(), real }, kind);
        } else if link.is_some_and(|link| link.starts_with(&real)) {
            self.skip(path, NotRead::skipped("a link loop"));
        } else if !real.ancestors().any(|folder| self.seen.contains(folder)) {
            self.list(path, &real);
            self.seen.insert(real);
        } else if link.is_some() {
            self.skip(path, NotRead::skipped(ALREADY_SCANNED));
        }
    }

    fn list(&mut self, path: &Path, real: &Path) {
        let entries = match fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| entry.and_then(|it| Ok((it.file_name(), it.file_type()?)))).collect(),
            Err(error) => vec![Err(error)],
        };
        for entry in entries {
            match entry {
                Ok((name, kind)) => self.add(FoundPath { path: path.join(&name), real: real.join(name) }, kind),
                Err(error) => self.skip(path, NotRead::unreadable(format!("a folder that cannot be listed: {error}"))),
            }
        }
    }

    fn add(&mut self, FoundPath { path, real }: FoundPath, kind: FileType) {
        let name = name_of(&path);
        if self.exclude.matches(&name) {
            self.found.excluded.push(name);
        } else if kind.is_symlink() {
            self.links.insert(FoundPath { path, real });
        } else if kind.is_dir() {
            if !self.seen.contains(&real) {
                self.list(&path, &real);
            }
        } else if !kind.is_file() {
            self.skip(&path, NotRead::skipped("a pipe, socket or device"));
        } else if self.seen.insert(real) {
            self.found.entries.push(FoundFile { name, content: Ok(path) });
        } else {
            self.skip(&path, NotRead::skipped(ALREADY_SCANNED));
        }
    }

    fn skip(&mut self, path: &Path, problem: NotRead) {
        self.found.entries.push(FoundFile { name: name_of(path), content: Err(problem) });
    }
}

pub fn modified(file: &File) -> Option<Timestamp> {
    let time = Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok()?;
    Timestamp::from_second(time.as_second()).ok()
}
