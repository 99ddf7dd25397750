//! Expands the globs and `~` in the `logs` input, which does not pass through a shell.

use std::{
    env,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use globset::GlobBuilder;
use walkdir::WalkDir;

use crate::logs::input::{self, InputError};

/// Enough to hold the first block of any compressed stream.
const PROBE_BYTES: u64 = 1 << 20;

/// Checks that a file starts as text, since a glob also matches core dumps and weights.
pub fn probe(path: &Path) -> Result<(), InputError> {
    if path.is_file() {
        input::read(File::open(path)?.take(PROBE_BYTES), &mut |_| {})?;
    }
    Ok(())
}

/// The file or folder of that name, or else the files that it matches, in order of name.
pub fn matching(pattern: &str) -> Result<Vec<PathBuf>, globset::Error> {
    let at_home = pattern.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
    let path = at_home.unwrap_or_else(|| pattern.into());
    if path.exists() {
        return Ok(vec![path]);
    }
    let is_literal = |path: &&Path| !path.to_string_lossy().contains(['*', '?', '[', '{']);
    let base = path.ancestors().find(is_literal).unwrap_or(Path::new(""));
    let rest = path.strip_prefix(base).unwrap_or(&path);
    let glob = GlobBuilder::new(&rest.to_string_lossy()).literal_separator(true).build()?.compile_matcher();
    let depth = if pattern.contains("**") { usize::MAX } else { rest.components().count() };
    let root = Path::new(".").join(base);
    let entries = WalkDir::new(&root).max_depth(depth).follow_links(true).sort_by_file_name().into_iter().flatten();
    let matches = entries.filter(|entry| entry.file_type().is_file()).filter_map(|entry| {
        entry.path().strip_prefix(&root).ok().filter(|inner| glob.is_match(inner)).map(|inner| base.join(inner))
    });
    Ok(matches.collect())
}
