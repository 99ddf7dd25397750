//! Tells binary data from text, by name where it has a signature.

use super::{InputError, escape::ESC};

/// An offset, the bytes found there, and what they announce.
const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"\x89PNG", "a PNG image"),
    (0, b"\xff\xd8\xff", "a JPEG image"),
    (0, b"GIF87a", "a GIF image"),
    (0, b"GIF89a", "a GIF image"),
    (0, b"%PDF-", "a PDF document"),
    (0, b"\x7fELF", "an ELF program, library or core dump"),
    (0, b"PK\x03\x04", "a zip archive: use `vdiag scan`"),
    (0, b"PK\x05\x06", "an empty zip archive"),
    (257, b"ustar\0", "a tar archive: use `vdiag scan`"),
    (257, b"ustar  \0", "a tar archive: use `vdiag scan`"),
    (4, b"1AY&SY", "bzip2 data: pipe it through `bzcat`"),
    (0, b"\x04\x22\x4d\x18", "LZ4 data: pipe it through `lz4cat`"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive: unpack it first"),
    (0, b"Rar!\x1a\x07", "a RAR archive: unpack it first"),
    (0, b"LPKSHHRH", "a systemd journal: pipe it through `journalctl --file`"),
    (0, b"SQLite format 3\0", "an SQLite database"),
    (0, b"PAR1\x15", "a Parquet file"),
    (0, b"\x93NUMPY", "a NumPy array"),
    (0, b"GGUF\x03\0", "GGUF model weights"),
    (4, b"\0\0\0\0{\"", "safetensors model weights"),
    (0, b"\xff\xfe\0\0", "UTF-32 text: convert it with `iconv -f UTF-32`"),
    (0, b"\0\0\xfe\xff", "UTF-32 text: convert it with `iconv -f UTF-32`"),
];

pub fn name(head: &[u8]) -> Option<&'static str> {
    let holds = |offset, signature| head.get(offset..).is_some_and(|at| <[u8]>::starts_with(at, signature));
    SIGNATURES.iter().find(|(offset, signature, _)| holds(*offset, signature)).map(|entry| entry.2)
}

const SAMPLE: usize = 2048;
/// One random byte in eleven is a control character that text has no use for.
const BYTES_PER_STRAY: usize = 20;

/// Judges data without a signature by the control characters near its start.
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
        // Written so that it is vectorised: no branch, and sums that fit in a byte.
        let is_stray = |&byte: &u8| (byte.wrapping_sub(1) < 6) | (byte >> 4 == 1) & (byte != ESC) | (byte == 0x7f);
        let strays_in = |some: &[u8]| usize::from(some.iter().fold(0_u8, |sum, byte| sum + u8::from(is_stray(byte))));
        self.strays += sample.chunks(128).map(strays_in).sum::<usize>();
        // A log truncated under its writer starts with a run of NULs, so a run counts once.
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
            return Err(InputError::Binary("binary data"));
        }
        Ok(())
    }
}
