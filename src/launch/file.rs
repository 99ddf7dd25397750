//! Reads a launch file, and writes edits back without changing its encoding, line endings or other bytes.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use similar::DiffTag;

use super::model::MAX_LAUNCH_BYTES;
use super::syntax::yaml;
use super::text::{attached, line_changes};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("over the limit of 1 MiB for a launch")]
    TooLong,
    #[error("not a text file; a launch is UTF-8, or UTF-16 with a byte order mark")]
    NotText,
    #[error("its lines end in carriage returns alone; save it with LF or CRLF")]
    CarriageReturns,
    #[error("it has changed since it was read")]
    Changed,
    #[error("line {0} has bytes that are not valid text, and the edit would lose them")]
    Undecodable(usize),
}

/// A launch's text, with LF line endings.
pub fn read_text(reader: impl Read) -> Result<String, FileError> {
    decode(&read_bytes(reader)?)
}

/// Reads a launch file, and attaches the `.env` files that it refers to. One that cannot be read is left out, and its
/// variables stay unknown.
pub fn read_launch(path: &Path) -> Result<String, FileError> {
    let text = read_text(File::open(path)?)?;
    let read = |name: &str| {
        let beside = Some(path.parent()?.join(name)).filter(|beside| beside.is_file())?;
        (Path::new(name).is_relative() && !name.contains('\n')).then(|| read_text(File::open(beside).ok()?).ok())?
    };
    let mut all = text.clone();
    for name in yaml::env_files(&text) {
        all = attached::attach(&all, read(&name).as_deref().map(|variables| (name.as_str(), variables)));
        if all.len() > MAX_LAUNCH_BYTES {
            return Err(FileError::TooLong);
        }
    }
    Ok(all)
}

fn read_bytes(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // UTF-16 takes two bytes for each one of ASCII.
    reader.take(4 * MAX_LAUNCH_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn decode(bytes: &[u8]) -> Result<String, FileError> {
    let (text, ..) = UTF_8.decode(bytes);
    match text.len() {
        _ if text.contains('\0') => Err(FileError::NotText),
        _ if text.trim_end().contains('\r') && !text.contains('\n') => Err(FileError::CarriageReturns),
        ..=MAX_LAUNCH_BYTES => Ok(text.replace("\r\n", "\n")),
        _ => Err(FileError::TooLong),
    }
}

/// Atomically replaces a file's text, which must still be `before`. A symbolic link is followed, and the mode and every
/// byte outside the changes are kept.
pub fn rewrite(path: &Path, before: &str, after: &str) -> Result<(), FileError> {
    let path = fs::canonicalize(path)?;
    let old = File::open(&path)?;
    let (metadata, bytes) = (old.metadata()?, read_bytes(&old)?);
    if decode(&bytes)? != before {
        return Err(FileError::Changed);
    }
    let mut new = tempfile::Builder::new().prefix(".vdiag-").tempfile_in(path.parent().unwrap_or(&path))?;
    new.write_all(&patched(&bytes, before, after)?)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root can set the owner. Other users can at most keep the group.
        _ = fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid()))
            .or_else(|_| fchown(new.as_file(), None, Some(metadata.gid())));
    }
    new.as_file().set_permissions(metadata.permissions())?;
    new.as_file().sync_all()?;
    new.persist(&path).map_err(io::Error::from)?;
    Ok(())
}

fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.into()
    }
}

/// Unchanged lines are copied as they are. A new line ends like the line that it replaces or follows.
fn patched(bytes: &[u8], before: &str, after: &str) -> Result<Vec<u8>, FileError> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let (lf, crlf) = (encode("\n", encoding), encode("\r\n", encoding));
    let mut saved = vec![Vec::new()];
    for unit in bytes[mark..].chunks(lf.len()) {
        saved.last_mut().into_iter().for_each(|line| line.extend(unit));
        saved.extend((unit == lf).then(Vec::new));
    }
    let uses_crlf = |line: usize| saved[line.min(saved.len().saturating_sub(2))].ends_with(&crlf);
    let new: Vec<&str> = after.split_inclusive('\n').collect();
    let mut patched = bytes[..mark].to_vec();
    for (tag, old, added) in line_changes(before, after) {
        let replaced = saved[old.clone()].concat();
        if tag == DiffTag::Equal {
            patched.extend(replaced);
            continue;
        }
        let first = if old.is_empty() { old.start.saturating_sub(1) } else { old.start };
        let ended = |(index, line): (usize, &&str)| {
            let like = (first + index).min(old.end.saturating_sub(1));
            if uses_crlf(like) { line.replace('\n', "\r\n") } else { (*line).to_owned() }
        };
        let text: String = new[added].iter().enumerate().map(ended).collect();
        patched.extend(with_bytes_of(&replaced, &text, encoding).ok_or(FileError::Undecodable(old.start + 1))?);
    }
    Ok(patched)
}

/// Encodes `text`, turning each U+FFFD back into the invalid bytes of `old` that it came from.
fn with_bytes_of(old: &[u8], text: &str, encoding: &'static Encoding) -> Option<Vec<u8>> {
    let (_, is_lossy) = encoding.decode_without_bom_handling(old);
    if !is_lossy || !text.contains(char::REPLACEMENT_CHARACTER) {
        return Some(encode(text, encoding));
    }
    let invalid: Vec<&[u8]> =
        old.utf8_chunks().map(|chunk| chunk.invalid()).filter(|bytes| !bytes.is_empty()).collect();
    let valid: Vec<&str> = text.split(char::REPLACEMENT_CHARACTER).collect();
    (encoding == UTF_8 && valid.len() == invalid.len() + 1).then(|| {
        let pairs = valid.iter().zip(invalid.into_iter().chain([&[][..]]));
        pairs.flat_map(|(valid, invalid)| [valid.as_bytes(), invalid].concat()).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
        let before = decode(bytes).unwrap();
        patched(bytes, &before, &before.replace(from, to)).unwrap()
    }

    #[test]
    fn only_the_edit_changes_any_byte() {
        for (saved, from, to, expected) in [
            (&b"a\r\nb\nc\r\n"[..], "c", "c\nd", &b"a\r\nb\nc\r\nd\r\n"[..]),
            (b"a\r\nb\nc\r\n", "b", "x\ny", b"a\r\nx\ny\nc\r\n"),
            (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
            (b"\xef\xbb\xbfa\n\n\n", "a", "x\na", b"\xef\xbb\xbfx\na\n\n\n"),
            (b"# \xe9\na 1 # gr\xf6\xdfe\n", "1", "2", b"# \xe9\na 2 # gr\xf6\xdfe\n"),
            (b"a\rb\nc\n", "c", "d", b"a\rb\nd\n"),
            (b"\xff\xfe\x0a\x01\r\0\n\0b\0", "b", "é\nc", b"\xff\xfe\x0a\x01\r\0\n\0\xe9\0\r\0\n\0c\0"),
            (b"\xfe\xff\0a\0\n\0b\0\n", "a\n", "", b"\xfe\xff\0b\0\n"),
        ] {
            assert_eq!(edited(saved, from, to).escape_ascii().to_string(), expected.escape_ascii().to_string());
        }
    }

    #[test]
    fn what_is_no_launch_is_refused() {
        assert!(matches!(read_text(&b"v\0l\0l\0m\0"[..]), Err(FileError::NotText)));
        assert!(matches!(read_text(&b"a\rb\r"[..]), Err(FileError::CarriageReturns)));
        assert!(matches!(read_text(io::repeat(b'a')), Err(FileError::TooLong)));
    }

    #[test]
    fn a_file_that_has_changed_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "newer").unwrap();
        assert!(matches!(rewrite(file.path(), "older", "fixed"), Err(FileError::Changed)));
        assert_eq!(fs::read_to_string(&file).unwrap(), "newer");
    }
}
