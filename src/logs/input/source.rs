//! Decompresses and decodes a source, by its signature and byte order mark, and refuses binary data.

use std::cell::Cell;
use std::io::{self, BufReader, Cursor, ErrorKind, Read};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::binary::{self, TextCheck};
use super::{InputError, feed};

pub const MAX_COMPRESSION_LAYERS: usize = 4;
pub const MAX_DECOMPRESSED: u64 = 64 << 30;
/// Guards against decompression bombs: real logs expand some tens of times. Small ones are not checked.
pub const MAX_EXPANSION: u64 = 1000;
pub const EXPANSION_CHECKED_FROM: u64 = 1 << 30;
/// The window that zstd allows by default; twice what `xz -9` needs.
pub const MAX_XZ_KIB: u32 = 130 << 10;
/// Enough for every signature. Tar's is furthest in.
const HEAD: usize = 512;

type BoxedReader<'a> = Box<dyn Read + 'a>;

/// The text of a source, as UTF-8 or something close to it.
pub struct TextReader<'a> {
    stream: BoxedReader<'a>,
    raw: Rc<RawState>,
    compression: Option<Compression>,
    check: TextCheck,
    /// How much text has been read.
    pub bytes: u64,
    damage: Option<io::Error>,
}

impl<'a> TextReader<'a> {
    pub fn open(reader: BoxedReader<'a>) -> Result<Self, InputError> {
        let raw = Rc::new(RawState::default());
        let mut source = Self {
            stream: Box::new(Raw { reader, state: Rc::clone(&raw) }),
            raw,
            compression: None,
            check: TextCheck::default(),
            bytes: 0,
            damage: None,
        };
        for _ in 0..=MAX_COMPRESSION_LAYERS {
            let head = source.head()?;
            let rest = std::mem::replace(&mut source.stream, Box::new(io::empty()));
            if let Some(compression) = Compression::of(&head) {
                source.compression.get_or_insert(compression);
                source.raw.hides_pauses.update(|hides| hides || matches!(compression, Compression::Xz));
                source.stream = compression.decoder(Cursor::new(head).chain(rest))?;
                continue;
            }
            binary::check_signature(&head)?;
            let text = Cursor::new(head).chain(rest);
            source.stream = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(text));
            return Ok(source);
        }
        Err(InputError::Limit(format!("compressed more than {MAX_COMPRESSION_LAYERS} times over, which is the limit")))
    }

    /// Reads some text; 0 means the end, or damage past which nothing can be read.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, InputError> {
        let count = self.pull(buffer)?;
        self.bytes += count as u64;
        self.check.feed(&buffer[..count])?;
        if self.compression.is_some() {
            check_expansion(self.raw.bytes.get(), self.bytes)?;
        }
        Ok(count)
    }

    /// Returns a note on any damage.
    pub fn finish(self) -> Result<Option<String>, InputError> {
        self.check.finish()?;
        let (Some(damage), Some(compression)) = (self.damage, self.compression) else {
            return Ok(None);
        };
        let (format, bytes) = (<&str>::from(compression), self.bytes);
        let fault = match damage.kind() {
            ErrorKind::UnexpectedEof => "truncated".to_owned(),
            _ => format!("corrupt ({damage})"),
        };
        if bytes == 0 {
            return Err(InputError::Corrupt { format, fault });
        }
        Ok(Some(format!("the {format} data is {fault}; only the first {bytes} bytes of the log could be read")))
    }

    /// Reads no further than the first line needs, so that a live stream is not kept waiting.
    fn head(&mut self) -> Result<Vec<u8>, InputError> {
        let mut head = vec![0; HEAD];
        let mut length = 0;
        // A byte order mark takes up to four bytes.
        let is_enough = |head: &[u8]| head.contains(&b'\n') && head.len() >= 4;
        while length < HEAD && !is_enough(&head[..length]) {
            match self.pull(&mut head[length..]) {
                Ok(0) => break,
                Ok(count) => length += count,
                Err(InputError::Io(error)) if feed::is_pause(&error) => {}
                Err(error) => return Err(error),
            }
        }
        head.truncate(length);
        Ok(head)
    }

    fn pull(&mut self, buffer: &mut [u8]) -> Result<usize, InputError> {
        match self.stream.read(buffer) {
            Ok(count) => Ok(count),
            Err(error) if self.raw.failed.take() => Err(error.into()),
            Err(error) => {
                self.damage.get_or_insert(error);
                self.stream = Box::new(io::empty());
                Ok(0)
            }
        }
    }
}

fn check_expansion(compressed: u64, text: u64) -> Result<(), InputError> {
    let limit = if text > MAX_DECOMPRESSED {
        format!("{} GiB", MAX_DECOMPRESSED >> 30)
    } else if text > EXPANSION_CHECKED_FROM && text / MAX_EXPANSION > compressed {
        format!("{MAX_EXPANSION} times its size")
    } else {
        return Ok(());
    };
    Err(InputError::Limit(format!(
        "decompresses to more than {limit}, which is the limit; if it is a log, decompress it \
         into a pipe to vdiag"
    )))
}

#[derive(Default)]
struct RawState {
    bytes: Cell<u64>,
    failed: Cell<bool>,
    /// The xz decoder cannot go on after an error, even one that only marks a pause.
    hides_pauses: Cell<bool>,
}

/// Wraps the caller's reader, to tell its errors from a decompressor's.
struct Raw<'a> {
    reader: BoxedReader<'a>,
    state: Rc<RawState>,
}

impl Read for Raw<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.reader.read(buffer) {
                Ok(count) => {
                    self.state.bytes.update(|bytes| bytes + count as u64);
                    if count == 0 && !buffer.is_empty() {
                        // A terminal would wait for a second Ctrl-D.
                        self.reader = Box::new(io::empty());
                    }
                    return Ok(count);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if self.state.hides_pauses.get() && feed::is_pause(&error) => {}
                Err(error) => {
                    self.state.failed.set(true);
                    return Err(error);
                }
            }
        }
    }
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    pub fn decoder<'a>(self, data: impl Read + 'a) -> io::Result<BoxedReader<'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(data)),
            Self::Zstd => Box::new(zstd::Decoder::new(data)?),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(BufReader::new(data), true, MAX_XZ_KIB)),
        })
    }
}

#[test]
fn expansion_is_limited_only_when_large() {
    assert!(check_expansion(100, 1 << 29).is_ok());
    assert!(check_expansion(1 << 27, 5 << 30).is_ok());
    assert!(check_expansion(1 << 20, 2 << 30).unwrap_err().to_string().contains("1000 times its size"));
    assert!(check_expansion(8 << 30, 65 << 30).unwrap_err().to_string().contains("64 GiB"));
}
