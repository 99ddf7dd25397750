//! What a scan learns from a file's name, and how it prints one.

use std::{fmt::Write, path::Path};

/// Separates an archive's path from a member's, as in `logs.zip!/job.txt`.
pub const MEMBER_SEPARATOR: &str = "!/";
const ARCHIVE_SUFFIXES: [&str; 9] =
    [".zip", ".tar", ".tar.gz", ".tgz", ".tar.zst", ".tar.zstd", ".tzst", ".tar.xz", ".txz"];
/// Checkpoints, packages and documents that use the zip format.
const PACKAGES: [&str; 13] =
    ["pt", "pth", "pt2", "bin", "ckpt", "npz", "keras", "whl", "egg", "jar", "docx", "xlsx", "pptx"];

/// Such a file is always opened: `--include` and `--shard` apply to its members.
pub fn has_archive_suffix(name: &str) -> bool {
    ARCHIVE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

pub fn has_package_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| PACKAGES.iter().any(|known| extension == *known))
}

pub fn name_of(path: &Path) -> String {
    let name = escaped(path.as_os_str().as_encoded_bytes());
    if cfg!(windows) { name.replace('\\', "/") } else { name }
}

/// Escapes control characters and invalid UTF-8, so that a name is printable and still unique.
pub fn escaped(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) }
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    }
    text
}
