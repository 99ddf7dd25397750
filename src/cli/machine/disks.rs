//! Free space where the stack writes, in `/dev/shm`, and in the scratch folders that it could write to instead.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use itertools::Itertools;
use rustix::fs::{Access, StatVfsMountFlags};

use super::{Readings, shown};
use crate::{
    deploy::{Bytes, Folder, WRITTEN_FOLDERS},
    report::quoting::is_plain,
};

/// Only places that are meant for scratch data, since `--fix` writes there without asking.
const SCRATCH_VARIABLES: [&str; 4] = ["SCRATCH", "SLURM_TMPDIR", "LOCAL_SCRATCH", "TMPDIR"];
const SCRATCH_FOLDERS: [&str; 9] =
    ["/scratch", "/local_scratch", "/raid", "/ephemeral", "/opt/dlami/nvme", "/workspace", "/data", "/tmp", "/var/tmp"];

/// `setting` gives the value of a flag or variable.
pub fn start(readings: &mut Readings, setting: impl Fn(&str) -> Option<String>) {
    let cache = setting("XDG_CACHE_HOME").or_else(|| Some(setting("HOME")? + "/.cache"));
    let default = |pattern: &str| match pattern {
        "" => None,
        "$TMPDIR" => setting("TMPDIR").or_else(|| Some("/tmp".to_owned())),
        _ if let Some(rest) = pattern.strip_prefix("~/.cache") => Some(cache.clone()? + rest),
        _ if let Some(rest) = pattern.strip_prefix('~') => Some(setting("HOME")? + rest.trim_end_matches('/')),
        _ => Some(pattern.to_owned()),
    };
    for (name, pattern) in WRITTEN_FOLDERS {
        let Some(path) = setting(name).or_else(|| default(pattern)) else { continue };
        readings.start(
            &path.clone(),
            move || measure(&path),
            move |facts, folder| {
                facts.folders.extend(folder.map(|folder| Folder { setting: Some(name.to_owned()), ..folder }));
            },
        );
    }
    let spare = SCRATCH_VARIABLES.into_iter().filter_map(&setting).chain(SCRATCH_FOLDERS.map(str::to_owned));
    for path in spare.chain(cache.clone()).filter(|path| path.starts_with('/') && is_plain(path)).unique() {
        let name = path.clone();
        let read = move || is_writable(&path).then(|| measure(&path)).flatten();
        readings.start(&name, read, |facts, folder| facts.spare_folders.extend(folder));
    }
    let shm = || Path::new("/dev/shm").is_dir().then(|| measure("/dev/shm")).flatten();
    readings.start("/dev/shm", shm, |facts, folder| facts.shm = folder);
}

/// Compiled kernels are loaded from their caches, so the folder must allow execution too.
fn is_writable(path: &str) -> bool {
    let barred = StatVfsMountFlags::RDONLY;
    #[cfg(target_os = "linux")]
    let barred = barred | StatVfsMountFlags::NOEXEC;
    Path::new(path).is_dir()
        && rustix::fs::access(path, Access::WRITE_OK | Access::EXEC_OK).is_ok()
        && rustix::fs::statvfs(path).is_ok_and(|space| !space.f_flag.intersects(barred))
}

/// A folder that does not exist yet will be made in its nearest ancestor that does.
fn measure(path: &str) -> Option<Folder> {
    let absolute = std::path::absolute(path).ok()?;
    let (existing, metadata) = absolute.ancestors().find_map(|folder| Some((folder, fs::metadata(folder).ok()?)))?;
    // Some network file systems report no size at all.
    let space = rustix::fs::statvfs(existing).ok().filter(|space| space.f_blocks > 0)?;
    let gib = |blocks: u64| Bytes(blocks as f64 * space.f_frsize as f64).gib();
    Some(Folder {
        setting: None,
        path: shown(path),
        device: metadata.dev(),
        total_gib: gib(space.f_blocks),
        free_gib: gib(space.f_bavail),
        has_no_inodes: space.f_files > 0 && space.f_favail == 0,
        is_in_ram: is_tmpfs(existing),
    })
}

fn is_tmpfs(path: &Path) -> bool {
    const TMPFS_MAGIC: i128 = 0x0102_1994;
    cfg!(target_os = "linux") && rustix::fs::statfs(path).is_ok_and(|system| i128::from(system.f_type) == TMPFS_MAGIC)
}
