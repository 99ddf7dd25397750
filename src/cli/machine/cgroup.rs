//! The machine's RAM, and the limit and OOM count of this process's memory cgroup, in version 1 or 2.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::deploy::{Bytes, Ram};

struct Files {
    limit: &'static str,
    peak: &'static str,
    events: &'static str,
}

const V1: Files =
    Files { limit: "memory.limit_in_bytes", peak: "memory.max_usage_in_bytes", events: "memory.oom_control" };
const V2: Files = Files { limit: "memory.max", peak: "memory.peak", events: "memory.events" };

struct Cgroup {
    /// Its own folder, and then those of the ancestors that are mounted.
    folders: Vec<PathBuf>,
    files: &'static Files,
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The number after `key` in a file of such lines.
fn field(text: &str, key: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix([' ', ':'])?.split_whitespace().next()?.parse().ok())
}

impl Cgroup {
    fn own() -> Option<Self> {
        Self::find(&text("/proc/self/cgroup"), &text("/proc/self/mountinfo"))
    }

    fn find(memberships: &str, mounts: &str) -> Option<Self> {
        let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
        let memberships = || memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let v1 = memberships().find(|(controllers, _)| has_memory(controllers));
        let (_, path) = v1.or_else(|| memberships().find(|(controllers, _)| controllers.is_empty()))?;
        mounts.lines().rev().find_map(|line| {
            let (mount, source) = line.split_once(" - ")?;
            let (mount, source): (Vec<_>, Vec<_>) = (mount.split(' ').collect(), source.split(' ').collect());
            let is_wanted = match *source {
                ["cgroup", _, options] => v1.is_some() && has_memory(options),
                ["cgroup2", ..] => v1.is_none(),
                _ => false,
            };
            // A container has only its own part of the tree mounted.
            let within = Path::new(path).strip_prefix(mount.get(3).filter(|_| is_wanted)?).ok()?;
            let point = Path::new(mount.get(4)?);
            let folders = within.ancestors().map(|folder| point.join(folder)).collect();
            Some(Self { folders, files: if v1.is_some() { &V1 } else { &V2 } })
        })
    }

    /// The lowest limit, and the peak of the cgroup that has it, in bytes.
    fn limit(&self) -> Option<(u64, Option<u64>)> {
        let number = |path: PathBuf| text(path).trim().parse::<u64>().ok();
        let own =
            |folder: &PathBuf| Some((number(folder.join(self.files.limit))?, number(folder.join(self.files.peak))));
        // Version 1 also tells the limit of ancestors that are not mounted.
        let inherited = field(&text(self.folders.first()?.join("memory.stat")), "hierarchical_memory_limit");
        self.folders.iter().filter_map(own).chain(inherited.map(|limit| (limit, None))).min_by_key(|&(limit, _)| limit)
    }

    /// In version 2, the memory controller may be enabled only for an ancestor.
    fn oom_kills(&self) -> Option<u64> {
        self.folders.iter().find_map(|folder| field(&text(folder.join(self.files.events)), "oom_kill"))
    }
}

/// How many of this cgroup's processes the kernel has ever killed for memory.
pub fn oom_kills() -> Option<u64> {
    Cgroup::own()?.oom_kills()
}

pub fn ram() -> Ram {
    let (info, cgroup) = (text("/proc/meminfo"), Cgroup::own());
    let gib = |bytes: u64| Bytes(bytes as f64).gib();
    let [total_gib, available_gib] =
        ["MemTotal", "MemAvailable"].map(|key| field(&info, key).map(|kib| gib(kib << 10)));
    let limit = cgroup.as_ref().and_then(Cgroup::limit).filter(|&(limit, _)| Some(gib(limit)) < total_gib);
    Ram {
        total_gib,
        available_gib,
        limit_gib: limit.map(|(limit, _)| gib(limit)),
        peak_gib: limit.and_then(|(_, peak)| peak).map(gib),
        oom_kills: cgroup.and_then(|cgroup| cgroup.oom_kills()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn version_2_has_the_lowest_limit_of_the_ancestors() {
        let root = tree(&[
            ("job/memory.max", "4096\n"),
            ("job/memory.peak", "4000\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.events", "low 0\noom 1\noom_kill 2\noom_group_kill 0\n"),
        ]);
        let mounts = format!("30 24 0:26 / {} rw shared:4 - cgroup2 cgroup2 rw,nsdelegate", root.path().display());
        let cgroup = Cgroup::find("0::/job/step/task\n", &mounts).unwrap();
        assert_eq!((cgroup.limit(), cgroup.oom_kills()), (Some((4096, Some(4000))), Some(2)));
    }

    #[test]
    fn version_1_is_read_in_a_container_that_has_only_its_own_part_mounted() {
        let root = tree(&[
            ("memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory.stat", "cache 1\nhierarchical_memory_limit 8192\n"),
            ("memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n"),
        ]);
        let point = root.path().display();
        let mounts = format!(
            "40 36 0:36 /docker/c1 {point} ro - cgroup cgroup rw,memory\n46 36 0:42 / /unified rw - cgroup2 cgroup2 rw"
        );
        let cgroup = Cgroup::find("5:cpu:/\n4:memory:/docker/c1\n0::/\n", &mounts).unwrap();
        assert_eq!((cgroup.limit(), cgroup.oom_kills()), (Some((8192, None)), Some(3)));
        assert!(Cgroup::find("4:memory:/elsewhere\n", &mounts).is_none());
    }
}
