//! Picks the launches out of the files and folders that `vdiag check` is given.

use std::{
    collections::HashSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::bytes::Regex;
use walkdir::{DirEntry, WalkDir};

const ENDINGS: [&str; 11] =
    ["sh", "bash", "sbatch", "slurm", "yaml", "yml", "json", "py", "service", "dockerfile", "containerfile"];
const COMPOSE_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];
/// These hold other people's code.
const INSTALLED: [&str; 3] = ["node_modules", "site-packages", "dist-packages"];
/// As much of a file is searched for a sign of an engine as a launch may have.
const SEARCHED: u64 = 1 << 20;

/// Other libraries have an `LLM(...)` too, and many a YAML file has a `model` and a `port`.
static SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let flags = "max.model.len|tensor.parallel.size|gpu.memory.utilization";
    Regex::new(&format!("(?i-u)vllm|/nim/|NIMService|servingEngineSpec|actor_rollout_ref|{flags}"))
        .expect("it is tested")
});

/// Each file that may be a launch, once. One that is named is taken whatever its name, unless `by_name`.
pub fn candidates(paths: &[PathBuf], by_name: bool) -> Vec<Result<PathBuf, walkdir::Error>> {
    let mut found = Vec::new();
    for path in paths {
        if path.is_dir() {
            let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_own);
            let files = entries.map(|entry| entry.map(DirEntry::into_path));
            found
                .extend(files.filter(|path| path.as_ref().map_or(true, |path| path.is_file() && is_launch_name(path))));
        } else {
            let path = compose_file_beside(path).unwrap_or_else(|| path.clone());
            found.extend((!by_name || is_launch_name(&path)).then_some(Ok(path)));
        }
    }
    let mut seen = HashSet::new();
    found.retain(|path| path.as_ref().map_or(true, |path| seen.insert(path.canonicalize().unwrap_or(path.clone()))));
    found
}

/// A `.env` is checked as a part of the Compose file that reads it.
pub fn compose_file_beside(path: &Path) -> Option<PathBuf> {
    let beside = COMPOSE_FILES.iter().map(|name| path.with_file_name(name));
    (path.file_name()? == ".env").then(|| beside.into_iter().find(|path| path.is_file()))?
}

fn is_own(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() == 0 || !(name.starts_with('.') || INSTALLED.contains(&&*name))
}

fn is_launch_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_script = || path.extension().is_none() && opening(path, 2).is_some_and(|bytes| bytes == b"#!");
    name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending))
        || name.starts_with("dockerfile")
        || name.starts_with("containerfile")
        || is_script()
}

fn opening(path: &Path, length: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(length).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub fn names_an_engine(text: &str) -> bool {
    SIGN.is_match(text.as_bytes())
}

/// For a file that could not be read as a launch: whether it is plain that it is none.
pub fn is_unrelated(path: &Path) -> bool {
    let is_data = |bytes: &[u8]| bytes.contains(&0) || path.extension().is_some_and(|ending| ending == "json");
    opening(path, SEARCHED).is_some_and(|bytes| is_data(&bytes) || !SIGN.is_match(&bytes))
}
