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

const EXTENSIONS: [&str; 11] =
    ["sh", "bash", "sbatch", "slurm", "yaml", "yml", "json", "py", "service", "dockerfile", "containerfile"];
const COMPOSE_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];
const VENDOR_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "dist-packages"];
/// The size limit of a launch.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;

/// Text that shows a file is about vLLM or NIM. `LLM(...)`, `model` or `port` alone would not.
static ENGINE_MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let flags = "max.model.len|tensor.parallel.size|gpu.memory.utilization";
    Regex::new(&format!("(?i-u)vllm|/nim/|NIMService|servingEngineSpec|actor_rollout_ref|{flags}"))
        .expect("it is tested")
});

/// The files that may be launches, each once. `by_name` also filters the files given as arguments by their names.
pub fn candidates(paths: &[PathBuf], by_name: bool) -> Vec<Result<PathBuf, walkdir::Error>> {
    let mut found = Vec::new();
    for path in paths {
        if path.is_dir() {
            let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_project_file);
            let files = entries.map(|entry| entry.map(DirEntry::into_path));
            found
                .extend(files.filter(|path| path.as_ref().map_or(true, |path| path.is_file() && is_launch_name(path))));
        } else {
            let path = file_to_check(path);
            found.extend((!by_name || is_launch_name(&path)).then_some(Ok(path)));
        }
    }
    let mut seen = HashSet::new();
    found.retain(|path| path.as_ref().map_or(true, |path| seen.insert(path.canonicalize().unwrap_or(path.clone()))));
    found
}

/// A `.env` is checked as a part of the Compose file that reads it.
pub fn file_to_check(path: &Path) -> PathBuf {
    let mut beside = COMPOSE_FILES.iter().map(|name| path.with_file_name(name));
    let compose = if path.ends_with(".env") { beside.find(|path| path.is_file()) } else { None };
    compose.unwrap_or_else(|| path.to_owned())
}

fn is_project_file(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() == 0 || !(name.starts_with('.') || VENDOR_FOLDERS.contains(&&*name))
}

fn is_launch_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_script = || path.extension().is_none() && first_bytes(path, 2).is_some_and(|bytes| bytes == b"#!");
    name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
        || name.starts_with("dockerfile")
        || name.starts_with("containerfile")
        || is_script()
}

fn first_bytes(path: &Path, length: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(length).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub fn names_an_engine(text: &str) -> bool {
    ENGINE_MARKER.is_match(text.as_bytes())
}

/// Whether a file that could not be read is clearly not a launch, and can be skipped silently.
pub fn is_unrelated(path: &Path) -> bool {
    let is_data = |bytes: &[u8]| bytes.contains(&0) || path.extension().is_some_and(|extension| extension == "json");
    first_bytes(path, MAX_SEARCHED_BYTES).is_some_and(|bytes| is_data(&bytes) || !ENGINE_MARKER.is_match(&bytes))
}
