//! Lines on their way to the diagnosis. A writer never waits for the reader: when the queue is full, the oldest lines
//! are dropped, so that the end of the output is always read.

use std::{
    collections::VecDeque,
    io::{self, Cursor, Read},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

const CAPACITY: usize = 16 << 20;
/// Short writes are joined into chunks of this size.
const CHUNK: usize = 64 << 10;
/// A reader that is still behind this long after the output has ended skips to the last `TAIL` bytes.
const CATCH_UP: Duration = Duration::from_secs(2);
/// More than a pipe holds, since a full one's lines can be queued after the error in the other.
const TAIL: usize = 2 << 20;

#[derive(Default)]
struct State {
    chunks: VecDeque<Vec<u8>>,
    bytes: usize,
    dropped_lines: u64,
    last_output: Option<Instant>,
    closed_at: Option<Instant>,
}

impl State {
    fn shrink_to(&mut self, bytes: usize) {
        while self.chunks.front().is_some_and(|oldest| self.bytes - oldest.len() >= bytes) {
            let oldest = self.chunks.pop_front().unwrap_or_default();
            self.bytes -= oldest.len();
            self.dropped_lines += memchr::memchr_iter(b'\n', &oldest).count() as u64;
        }
    }
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    filled: Condvar,
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The pieces together are whole lines.
    pub fn push(&self, pieces: &[&[u8]]) {
        let (lines, mut state) = (pieces.concat(), self.state());
        let was_empty = state.chunks.is_empty();
        state.bytes += lines.len();
        match state.chunks.back_mut() {
            Some(last) if last.len() + lines.len() <= CHUNK => last.extend(lines),
            _ => state.chunks.push_back(lines),
        }
        state.shrink_to(CAPACITY);
        drop(state);
        if was_empty {
            self.filled.notify_one();
        }
    }

    /// The program wrote something, if only a progress bar that ends no line.
    pub fn note_output(&self) {
        self.state().last_output = Some(Instant::now());
    }

    pub fn silence(&self) -> Duration {
        self.state().last_output.map(|at| at.elapsed()).unwrap_or_default()
    }

    pub fn close(&self) {
        self.state().closed_at = Some(Instant::now());
        self.filled.notify_one();
    }

    pub fn is_closed(&self) -> bool {
        self.state().closed_at.is_some()
    }

    pub fn dropped_lines(&self) -> u64 {
        self.state().dropped_lines
    }

    /// Waits for lines. `None` once the queue is closed and empty.
    fn pop(&self) -> Option<Vec<u8>> {
        let is_idle = |state: &mut State| state.chunks.is_empty() && state.closed_at.is_none();
        let mut state = self.filled.wait_while(self.state(), is_idle).unwrap_or_else(PoisonError::into_inner);
        if state.closed_at.is_some_and(|at| at.elapsed() > CATCH_UP) {
            state.shrink_to(TAIL);
        }
        let chunk = state.chunks.pop_front()?;
        state.bytes -= chunk.len();
        Some(chunk)
    }

    pub fn reader(self: &Arc<Self>) -> impl Read + Send + use<> {
        Reader { queue: Arc::clone(self), current: Cursor::default() }
    }
}

struct Reader {
    queue: Arc<Queue>,
    current: Cursor<Vec<u8>>,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(self.queue.pop().unwrap_or_default());
        }
        self.current.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_reader_it_stays_bounded_counts_what_it_drops_and_keeps_the_end() {
        let (queue, lines) = (Arc::<Queue>::default(), 3 * CAPACITY / 1000);
        (0..lines).for_each(|number| queue.push(&[format!("{number:>999}").as_bytes(), b"\n"]));
        queue.close();
        assert!(queue.state().bytes <= CAPACITY + CHUNK);
        let kept = io::read_to_string(queue.reader()).unwrap();
        assert!(kept.ends_with(&format!(" {}\n", lines - 1)) && kept.lines().all(|line| line.len() == 999));
        assert_eq!(queue.dropped_lines() as usize + kept.lines().count(), lines);
    }
}
