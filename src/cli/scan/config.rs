//! The resolved arguments of a scan, and its filters: `--include`, `--exclude`, `--since` and `--shard`.

use std::path::PathBuf;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use jiff::{Span, Timestamp, civil::DateTime, tz::TimeZone};

use super::{
    group::{self, FileGroup, FoundFile},
    names::{MEMBER_SEPARATOR, has_archive_suffix, name_of},
    record::Filtered,
    shard::Shard,
};
use crate::{Catalogue, engine::cause::Detail};

pub struct ScanConfig {
    pub paths: Vec<PathBuf>,
    pub catalogue: Catalogue,
    pub launch: Option<String>,
    /// The number of threads; 0 means one per core.
    pub jobs: usize,
    pub detail: Detail,
    pub include: Globs,
    pub exclude: Globs,
    pub since: Option<Timestamp>,
    pub shard: Option<Shard>,
}

/// The files of a walk or an archive, and the names of those that `--exclude` took out.
#[derive(Default)]
pub struct FileList<T> {
    pub entries: Vec<FoundFile<T>>,
    pub excluded: Vec<String>,
}

impl ScanConfig {
    /// With a single path, only the part below it is hashed, since machines may mount it in different places.
    pub fn in_shard(&self, name: &str) -> bool {
        self.shard.is_none_or(|shard| {
            let relative = if let [root] = &self.paths[..] { name.strip_prefix(&name_of(root)) } else { None };
            shard.contains(relative.unwrap_or(name).trim_start_matches('/'))
        })
    }

    pub fn has_filters(&self) -> bool {
        !self.include.0.is_empty() || !self.exclude.0.is_empty() || self.since.is_some() || self.shard.is_some()
    }

    /// Groups the files into incidents and filters those. `--include` keeps all of an incident's files if one
    /// matches, so that it cannot change a diagnosis. With `keep_archives`, archives always pass.
    pub fn choose<T>(
        &self,
        found: FileList<T>,
        in_shard: &dyn Fn(&str) -> bool,
        keep_archives: bool,
    ) -> (Vec<FileGroup<T>>, Filtered) {
        let mut excluded = found.excluded.iter().filter(|name| in_shard(name)).count();
        let mut groups = group::group(found.entries);
        groups.retain(|group| {
            if keep_archives && has_archive_suffix(&group.name) {
                return true;
            }
            let is_included = self.include.0.is_empty()
                || group.files.iter().any(|file| self.include.matches_with_parents(&file.name, 0));
            let in_shard = in_shard(&group.key);
            if in_shard && !is_included {
                excluded += group.files.len();
            }
            in_shard && is_included
        });
        (groups, Filtered { excluded: excluded as u64, ..Filtered::default() })
    }
}

/// Globs that match whole components at the end of a path. An archive counts as a directory.
#[derive(Debug, Default)]
pub struct Globs(GlobSet);

impl Globs {
    pub fn new(patterns: &[String]) -> anyhow::Result<Self> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let tail = pattern.trim_start_matches("./").trim_matches('/').replace(MEMBER_SEPARATOR, "/");
            let glob = GlobBuilder::new(&format!("**/{tail}")).literal_separator(true).build();
            set.add(glob.map_err(|error| anyhow::anyhow!("`{pattern}`: {}", error.kind()))?);
        }
        Ok(Self(set.build()?))
    }

    pub fn matches(&self, name: &str) -> bool {
        !self.0.is_empty() && self.0.is_match(name.replace(MEMBER_SEPARATOR, "/"))
    }

    /// Whether a glob matches `name` or one of its parent directories longer than `from` bytes.
    pub fn matches_with_parents(&self, name: &str, from: usize) -> bool {
        let folders = name.match_indices('/').filter(|(at, _)| *at > from).map(|(at, _)| &name[..at]);
        folders.map(|folder| folder.trim_end_matches('!')).chain([name]).any(|part| self.matches(part))
    }
}

/// A date, a time (in UTC unless it has an offset), or an age before `now`.
pub fn parse_since(text: &str, now: Timestamp) -> Result<Timestamp, &'static str> {
    let civil = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let age =
        || Some(now.to_zoned_datetime(TimeZone::UTC).checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp());
    let expected = "expected a date (2026-03-01), a time (2026-03-01T12:00Z) or an age (12h, 7d, 2w, 3mo)";
    text.parse().ok().or_else(civil).or_else(age).ok_or(expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_takes_dates_times_and_ages() {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("2026-03-01", "2026-03-01T00:00:00Z"),
            ("2026-03-01 08:30", "2026-03-01T08:30:00Z"),
            ("2026-03-01T08:30+02:00", "2026-03-01T06:30:00Z"),
            ("90m", "2026-03-10T10:30:00Z"),
            ("7d", "2026-03-03T12:00:00Z"),
            ("2 weeks ago", "2026-02-24T12:00:00Z"),
            ("3mo", "2025-12-10T12:00:00Z"),
        ] {
            assert_eq!(parse_since(text, now).unwrap().to_string(), expected);
        }
        assert!(parse_since("2026-13-01", now).is_err());
    }

    #[test]
    fn a_glob_matches_whole_names_at_the_end_of_a_path() {
        for (pattern, name, expected) in [
            ("*.log", "./a/b.log", true),
            ("*.log", "b.log", true),
            ("a/*.log", "/x/a/b.log", true),
            ("a/*.log", "x/a/c/b.log", false),
            ("a/**/*.log", "x/a/c/b.log", true),
            ("/x/a/*.log", "/x/a/b.log", true),
            ("a", "data/b.log", false),
            ("old/", "x/old/b.log", true),
            ("*.zip", "ci.zip!/job/b.txt", true),
            ("ci.zip/job/*", "ci.zip!/job/b.txt", true),
        ] {
            let globs = Globs::new(&[pattern.to_owned()]).unwrap();
            assert_eq!(globs.matches_with_parents(name, 0), expected, "{pattern} on {name}");
        }
    }
}
