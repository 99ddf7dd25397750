//! Readers of gzip, zstd and xz that hand over all the text before a fault, and only then fail. The
//! crates' own readers drop what they decoded in the call that met it: all of a small log.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use flate2::{Decompress, FlushDecompress, Status};
use lzma_rust2::{Action, XzStream};
use zstd::stream::raw::{self, Operation};

const INPUT_BUFFER: usize = 64 << 10;
const GZIP_WINDOW_BITS: u8 = 15;

pub fn gzip(data: impl Read) -> impl Read {
    let mut member = Decompress::new_gzip(GZIP_WINDOW_BITS);
    Decoder::new(data, move |input: &[u8], output: &mut [u8]| {
        let before = (member.total_in(), member.total_out());
        let status = member.decompress(input, output, FlushDecompress::None);
        let (read, written) = ((member.total_in() - before.0) as usize, (member.total_out() - before.1) as usize);
        let is_whole = status.map(|status| status == Status::StreamEnd);
        if matches!(is_whole, Ok(true)) {
            member = Decompress::new_gzip(GZIP_WINDOW_BITS);
        }
        // The library's wording varies with how much input it had at once.
        Step { read, written, is_whole: is_whole.map_err(|_| io::Error::other("it is invalid or fails its checksum")) }
    })
}

pub fn zstd(data: impl Read) -> io::Result<impl Read> {
    let mut frames = raw::Decoder::new()?;
    Ok(Decoder::new(data, move |input: &[u8], output: &mut [u8]| {
        // A call that fails does not say what it wrote, so one that reads gets no room to write:
        // it stops after a block, which the next call hands over.
        match frames.run_on_buffers(input, if input.is_empty() { output } else { &mut [] }) {
            Ok(done) => Step { read: done.bytes_read, written: done.bytes_written, is_whole: Ok(done.remaining == 0) },
            Err(error) => Step { read: 0, written: 0, is_whole: Err(error) },
        }
    }))
}

pub fn xz(data: impl Read, most_kib: u32) -> impl Read {
    let mut stream = XzStream::new_mem_limit(false, most_kib);
    Decoder::new(data, move |input: &[u8], output: &mut [u8]| {
        let padding = input.iter().take_while(|&&byte| byte == 0).count();
        if stream.total_in() == 0 && padding > 0 {
            return Step { read: padding, written: 0, is_whole: Ok(true) };
        }
        // As with zstd, a call that reads gets no room to write.
        match stream.process(input, if input.is_empty() { output } else { &mut [] }, Action::Run) {
            Ok(done) => {
                let is_whole = done.status == lzma_rust2::Status::StreamEnd;
                if is_whole {
                    stream = XzStream::new_mem_limit(false, most_kib);
                }
                Step { read: done.bytes_consumed, written: done.bytes_produced, is_whole: Ok(is_whole) }
            }
            Err(error) => Step { read: 0, written: 0, is_whole: Err(error) },
        }
    })
}

/// What one call of a decompressor did.
struct Step {
    read: usize,
    written: usize,
    /// Whether a member or frame ended here.
    is_whole: io::Result<bool>,
}

struct Decoder<R, F> {
    input: BufReader<R>,
    decompress: F,
    /// The data may end here.
    is_whole: bool,
    fault: Option<io::Error>,
}

impl<R: Read, F: FnMut(&[u8], &mut [u8]) -> Step> Decoder<R, F> {
    fn new(data: R, decompress: F) -> Self {
        Self { input: BufReader::with_capacity(INPUT_BUFFER, data), decompress, is_whole: false, fault: None }
    }
}

impl<R: Read, F: FnMut(&[u8], &mut [u8]) -> Step> Read for Decoder<R, F> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        // What is decoded already goes first, so that a live stream is not kept waiting.
        let mut takes_input = false;
        while !output.is_empty() {
            if let Some(fault) = &self.fault {
                return Err(io::Error::new(fault.kind(), fault.to_string()));
            }
            let input = if takes_input { self.input.fill_buf()? } else { &[] };
            if takes_input && input.is_empty() {
                return if self.is_whole { Ok(0) } else { Err(ErrorKind::UnexpectedEof.into()) };
            }
            let Step { read, written, is_whole } = (self.decompress)(input, output);
            self.input.consume(read);
            match is_whole {
                Ok(is_whole) if read + written > 0 => self.is_whole = is_whole,
                Ok(_) => {}
                Err(fault) => self.fault = Some(fault),
            }
            if written > 0 {
                return Ok(written);
            }
            takes_input = !takes_input;
        }
        Ok(0)
    }
}
