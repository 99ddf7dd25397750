//! Detects archives and vdiag's own output from the first bytes of a file.

use std::{
    fs::File,
    io::{self, Cursor, Read, Seek},
    path::Path,
    sync::LazyLock,
};

use same_file::Handle;

use super::{format::CSV_PREFIX, names::has_package_extension, record::NotRead};
use crate::logs::input::Compression;

/// The size of a tar header.
const HEAD: u64 = 512;
const TAR_MAGIC_AT: usize = 257;
/// How vdiag's own output starts. It quotes errors, which must not be counted twice.
const REPORT_PREFIXES: [&str; 4] = ["{\"schema\":", "{\n  \"schema\":", CSV_PREFIX, crate::report::html::PREFIX];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchiveKind {
    Zip,
    Tar,
    CompressedTar,
}

/// The kind of archive, or `None` for what may be a log. Rewinds the file afterwards.
pub fn archive_kind(path: &Path, mut file: &File) -> Result<Option<ArchiveKind>, NotRead> {
    // As in `vdiag scan . > out`.
    static STDOUT: LazyLock<Option<Handle>> = LazyLock::new(|| Handle::stdout().ok());
    if file.try_clone().and_then(Handle::from_file).is_ok_and(|file| Some(file) == *STDOUT) {
        return Err(NotRead::skipped("this scan's own output"));
    }
    let mut head = head_of(file).map_err(NotRead::unreadable)?;
    let compression = Compression::of(&head);
    if let Some(compression) = compression {
        // Corrupt data is reported later, when the file is read.
        head = compression.decoder(Cursor::new(head).chain(file)).and_then(head_of).unwrap_or_default();
    }
    file.rewind().map_err(NotRead::unreadable)?;
    let is_zip = compression.is_none() && (head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06"));
    let is_tar = head.get(TAR_MAGIC_AT..).is_some_and(|at| at.starts_with(b"ustar\0") || at.starts_with(b"ustar  \0"));
    if is_zip && !has_package_extension(path) {
        Ok(Some(ArchiveKind::Zip))
    } else if is_tar {
        Ok(Some(if compression.is_some() { ArchiveKind::CompressedTar } else { ArchiveKind::Tar }))
    } else if is_report(&head) {
        Err(NotRead::skipped("a report of vdiag's"))
    } else {
        Ok(None)
    }
}

fn is_report(head: &[u8]) -> bool {
    let holds = |text: &str| memchr::memmem::find(head, text.as_bytes()).is_some();
    REPORT_PREFIXES.iter().any(|opening| head.starts_with(opening.as_bytes()))
        && (head[0] != b'{' || holds("\"outcome\":") || holds("\"outcomes\":"))
}

fn head_of(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD as usize);
    reader.take(HEAD).read_to_end(&mut head)?;
    Ok(head)
}

/// Decompresses the data if it is compressed.
pub fn decompressed<'a>(mut reader: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let head = head_of(&mut reader)?;
    match Compression::of(&head) {
        Some(compression) => compression.decoder(Cursor::new(head).chain(reader)),
        None => Ok(Box::new(Cursor::new(head).chain(reader))),
    }
}
