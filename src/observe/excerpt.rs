//! The two ends of a log, where a launch may be pasted and where the last line is.

use memchr::{memchr, memchr_iter};

const HEAD_BYTES: usize = 64 << 10;
const TAIL_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    head: Vec<u8>,
    /// Follows `head` directly, unless `has_gap`.
    tail: Vec<u8>,
    has_gap: bool,
}

impl Excerpt {
    pub fn push(&mut self, text: &[u8]) {
        let (into_head, rest) = text.split_at(text.len().min(HEAD_BYTES - self.head.len()));
        if self.head.len() + into_head.len() > TAIL_BYTES {
            // At once, since to grow by steps is to copy it at each.
            self.head.reserve_exact(HEAD_BYTES + TAIL_BYTES - self.head.len());
        }
        self.head.extend_from_slice(into_head);
        if self.tail.len() + rest.len() > 2 * TAIL_BYTES {
            let of_tail = TAIL_BYTES.saturating_sub(rest.len());
            self.tail.drain(..self.tail.len().saturating_sub(of_tail));
            self.tail.extend_from_slice(&rest[rest.len().saturating_sub(TAIL_BYTES)..]);
            self.has_gap = true;
        } else {
            self.tail.extend_from_slice(rest);
        }
    }

    /// Each part's text, with the order of its first line. How reads cut the log changes nothing.
    pub fn parts(mut self, lines: u64) -> Vec<(u64, Vec<u8>)> {
        if !self.has_gap && self.tail.len() <= TAIL_BYTES {
            self.head.append(&mut self.tail);
            return vec![(1, self.head)];
        }
        let tail = &self.tail[self.tail.len() - TAIL_BYTES..];
        let tail = memchr(b'\n', &tail[..TAIL_BYTES - 1]).map_or(tail, |partial| &tail[partial + 1..]);
        let first = (lines + 1).saturating_sub(memchr_iter(b'\n', tail).count() as u64);
        vec![(1, self.head), (first, tail.to_vec())]
    }
}
