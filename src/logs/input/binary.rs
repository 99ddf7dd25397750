//! Refuses data that is not text, and names its type where it has a signature.

use infer::MatcherType;
use itertools::Itertools;

use super::BinaryType::{self, Archive, Other, Packed};
use super::{InputError, escape::ESC};

/// Checks the first bytes of a source. Only its first line counts, since a live stream may have no more yet.
pub fn check_signature(head: &[u8]) -> Result<(), InputError> {
    const UTF_16: &str = "UTF-16 without a byte order mark";
    let first_line = head.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    match head {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err(InputError::Encoding("UTF-32", "UTF-32")),
        [b'\t'..=b'~', 0, b'\t'..=b'~', 0, ..] => Err(InputError::Encoding(UTF_16, "UTF-16LE")),
        [0, b'\t'..=b'~', 0, b'\t'..=b'~', ..] => Err(InputError::Encoding(UTF_16, "UTF-16BE")),
        _ => binary_type(first_line).map_or(Ok(()), |name| Err(InputError::Binary(name))),
    }
}

/// Whether a line ends in ASCII text that was UTF-16 and was read as UTF-8, or the reverse.
pub fn is_in_other_encoding(line: &[u8]) -> bool {
    let is_text = |byte: &u8| matches!(byte, b'\t'..=b'~');
    match line.last() {
        // Split at `\n`, a line of UTF-16 ends in NUL.
        Some(0) => {
            line.last_chunk::<32>().is_some_and(|end| end.chunks(2).all(|pair| is_text(&pair[0]) && pair[1] == 0))
        }
        // An odd last byte is decoded as U+FFFD. Kana and `═` are pairs of ASCII bytes too, with one high byte.
        Some(0x80..) => {
            let text = String::from_utf8_lossy(&line[line.len().saturating_sub(128)..]);
            let end: Vec<u8> =
                text.chars().rev().skip(1).take(32).flat_map(|c| u16::try_from(c).unwrap_or(0).to_le_bytes()).collect();
            end.len() == 64 && end.iter().all(is_text) && end.iter().skip(1).step_by(2).unique().count() > 6
        }
        _ => false,
    }
}

fn binary_type(line: &[u8]) -> Option<BinaryType> {
    // Types that `infer` lacks, and PDF, whose first line is text.
    const OTHERS: [(&[u8], BinaryType); 5] = [
        (b"%PDF-", Other("a PDF document")),
        (b"LPKSHHRH", Packed("a systemd journal", "pipe it through `journalctl --file`")),
        (b"PAR1\x15", Other("a Parquet file")),
        (b"\x93NUMPY", Other("a NumPy array")),
        (b"GGUF\x03\0", Other("GGUF model weights")),
    ];
    if let Some((_, name)) = OTHERS.iter().find(|(signature, _)| line.starts_with(signature)) {
        return Some(*name);
    } else if line.get(4..10) == Some(b"\0\0\0\0{\"") {
        return Some(Other("safetensors model weights"));
    }
    // Some signatures are ordinary words, such as `SQLi` and `BM`, so a line of text is not looked up.
    let is_text = str::from_utf8(line).is_ok() && !line.iter().any(|&byte| byte < 7);
    let found = (!is_text).then(|| infer::get(line))??;
    Some(match (found.extension(), found.matcher_type()) {
        ("zip", _) => Archive("zip"),
        ("tar", _) => Archive("tar"),
        ("bz2", _) => Packed("bzip2 data", "pipe it through `bzcat`"),
        ("lz4", _) => Packed("LZ4 data", "pipe it through `lz4cat`"),
        ("7z" | "rar", _) => Packed("a 7-Zip or RAR archive", "unpack it first"),
        ("sqlite", _) => Other("an SQLite database"),
        ("elf", _) => Other("an ELF program, library or core dump"),
        ("png", _) => Other("a PNG image"),
        (_, MatcherType::Image) => Other("an image"),
        (_, MatcherType::Doc) => Other("an office document"),
        _ => return None,
    })
}

const SAMPLE: usize = 2048;
/// Data is binary if more than one byte in this many is an unusual control character. In random data, one in 11 is.
const BYTES_PER_STRAY: usize = 20;

/// Detects binary data that has no signature, by the control characters near its start.
#[derive(Default)]
pub struct TextCheck {
    seen: usize,
    strays: usize,
    after_nul: bool,
}

impl TextCheck {
    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), InputError> {
        let sample = &bytes[..bytes.len().min(SAMPLE - self.seen)];
        self.seen += sample.len();
        self.strays += sample.iter().filter(|&&byte| matches!(byte, 1..=6 | 0x10..=0x1f | 0x7f) && byte != ESC).count();
        // A log that was truncated while it was open starts with a run of NULs, so a run counts once.
        let starts_run = |&at: &usize| at.checked_sub(1).map_or(!self.after_nul, |before| sample[before] != 0);
        self.strays += memchr::memchr_iter(0, sample).filter(starts_run).count();
        self.after_nul = sample.last().map_or(self.after_nul, |&byte| byte == 0);
        self.judge(SAMPLE)
    }

    pub fn finish(&self) -> Result<(), InputError> {
        self.judge(self.seen.max(4 * BYTES_PER_STRAY))
    }

    fn judge(&self, sample: usize) -> Result<(), InputError> {
        if self.strays * BYTES_PER_STRAY > sample {
            return Err(InputError::Binary(Other("binary data")));
        }
        Ok(())
    }
}
