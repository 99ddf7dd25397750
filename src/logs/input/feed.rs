//! Reads a pipe on a thread of its own, so that its reader can wait with a time limit.

use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

const CHUNK: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 16;
/// A live stream pauses after this much silence, or every [`LONGEST_HELD`] if it is never silent.
const SILENCE: Duration = Duration::from_millis(100);
const LONGEST_HELD: Duration = Duration::from_millis(500);

/// An empty chunk ends the stream.
type Message = io::Result<Vec<u8>>;

#[derive(Debug, thiserror::Error)]
#[error("the stream has paused")]
struct Pause;

/// The error that makes [`read`](super::read) flush the lines that it holds for format detection, and read on.
pub(super) fn pause() -> io::Error {
    io::Error::new(ErrorKind::WouldBlock, Pause)
}

pub fn is_pause(error: &io::Error) -> bool {
    error.get_ref().and_then(|inner| inner.downcast_ref::<Pause>()).is_some()
}

pub struct Feed {
    sender: SyncSender<Message>,
    chunks: Receiver<Message>,
    current: Cursor<Vec<u8>>,
    ended: bool,
    /// When the first bytes since the last pause were read.
    held_since: Option<Instant>,
}

impl Feed {
    pub fn spawn(mut reader: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        let feed = Self { sender: sender.clone(), chunks, current: Cursor::default(), ended: false, held_since: None };
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; CHUNK];
            loop {
                let message = match reader.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    result => result.map(|count| buffer[..count].to_vec()),
                };
                let more = message.as_ref().is_ok_and(|chunk| !chunk.is_empty());
                if sender.send(message).is_err() || !more {
                    return;
                }
            }
        })?;
        Ok(feed)
    }

    /// A function that ends the stream from another thread, after what has arrived by then.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let sender = self.sender.clone();
        move || _ = sender.send(Ok(Vec::new()))
    }

    /// Returns the [`pause`] error when it is time to flush. A reader of a live stream calls this before each read,
    /// and passes the error on.
    pub fn check_pause(&mut self) -> io::Result<()> {
        let Some(since) = self.held_since else { return Ok(()) };
        if since.elapsed() < LONGEST_HELD && self.read_within(&mut [], SILENCE).transpose()?.is_some() {
            return Ok(());
        }
        self.held_since = None;
        Err(pause())
    }

    /// As [`Read::read`], or `None` if nothing arrives in time.
    pub fn read_within(&mut self, buffer: &mut [u8], limit: Duration) -> Option<io::Result<usize>> {
        if !self.ended && self.current.position() == self.current.get_ref().len() as u64 {
            match self.chunks.recv_timeout(limit) {
                Ok(Ok(chunk)) if !chunk.is_empty() => self.current = Cursor::new(chunk),
                Ok(Err(error)) => return Some(Err(error)),
                Ok(Ok(_)) | Err(RecvTimeoutError::Disconnected) => self.ended = true,
                Err(RecvTimeoutError::Timeout) => return None,
            }
        }
        self.held_since.get_or_insert_with(Instant::now);
        Some(self.current.read(buffer))
    }
}
