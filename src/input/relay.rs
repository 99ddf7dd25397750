//! Hands the blocks of a long log to a second thread, so that it is searched while more of it is read.

use std::{
    sync::{
        Mutex, PoisonError,
        mpsc::{self, Receiver, SyncSender},
    },
    thread::{self, Scope},
};

use compact_str::CompactString;

use super::Block;

/// A shorter log is done before a thread would pay.
const LONG_LOG: usize = 4 << 20;
/// To wake a thread costs as much as to search tens of kilobytes.
const PARCEL_BYTES: usize = 512 << 10;
const PARCEL_BLOCKS: usize = 4096;
const PARCELS_WAITING: usize = 2;

type Sink<'s> = dyn FnMut(Block<'_>) + Send + 's;

#[derive(Default)]
struct Parcel {
    text: Vec<u8>,
    /// Each without its text and container, but with the length of the one and the name of the other.
    blocks: Vec<(Block<'static>, usize, CompactString)>,
}

impl Parcel {
    fn add(&mut self, block: Block<'_>) {
        self.text.extend_from_slice(block.text);
        self.blocks.push((Block { text: &[], container: "", ..block }, block.text.len(), block.container.into()));
    }

    fn is_full(&self) -> bool {
        self.text.len() >= PARCEL_BYTES || self.blocks.len() >= PARCEL_BLOCKS
    }

    fn empty_into(&mut self, sink: &mut Sink<'_>) {
        let mut start = 0;
        for (block, length, container) in self.blocks.drain(..) {
            sink(Block { text: &self.text[start..start + length], container: &container, ..block });
            start += length;
        }
        self.text.clear();
    }
}

struct Relay {
    filling: Parcel,
    full: SyncSender<Parcel>,
    emptied: Receiver<Parcel>,
}

impl Relay {
    /// None where there is no second core, or no thread to be had.
    fn start<'scope>(scope: &'scope Scope<'scope, '_>, sink: &'scope Mutex<&mut Sink<'_>>) -> Option<Self> {
        thread::available_parallelism().ok().filter(|cores| cores.get() > 1)?;
        let ((full, arriving), (returning, emptied)) = (mpsc::sync_channel::<Parcel>(PARCELS_WAITING), mpsc::channel());
        let deliver = move || {
            let mut sink = sink.lock().unwrap_or_else(PoisonError::into_inner);
            for mut parcel in arriving {
                parcel.empty_into(*sink);
                _ = returning.send(parcel);
            }
        };
        thread::Builder::new().spawn_scoped(scope, deliver).ok()?;
        Some(Self { filling: Parcel::default(), full, emptied })
    }

    fn send(&mut self) {
        let next = self.emptied.try_recv().unwrap_or_default();
        // It fails only if the thread has panicked, which the scope passes on.
        _ = self.full.send(std::mem::replace(&mut self.filling, next));
    }
}

/// Runs `read`, and gives `sink` the blocks that it yields, all of them and in order.
pub fn relayed<T>(read: impl FnOnce(&mut dyn FnMut(Block<'_>)) -> T, sink: &mut Sink<'_>) -> T {
    let sink = Mutex::new(sink);
    thread::scope(|scope| {
        let (mut bytes, mut relay) = (0, None::<Relay>);
        let result = read(&mut |block| match &mut relay {
            Some(relay) => {
                relay.filling.add(block);
                if relay.filling.is_full() {
                    relay.send();
                }
            }
            None => {
                sink.lock().unwrap_or_else(PoisonError::into_inner)(block);
                let was_short = bytes < LONG_LOG;
                bytes = LONG_LOG.min(bytes + block.text.len());
                if was_short && bytes == LONG_LOG {
                    relay = Relay::start(scope, &sink);
                }
            }
        });
        relay.iter_mut().for_each(Relay::send);
        result
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_arrives_in_order() {
        // Large blocks fill a parcel by its bytes, and small ones by its count.
        let texts: Vec<_> = (0..20_000).map(|n| format!("{n}\n").repeat(if n < 300 { 9000 } else { 1 })).collect();
        let produce = |sink: &mut dyn FnMut(Block<'_>)| {
            for (text, n) in texts.iter().zip(1..) {
                let (container, time) = (&format!("pod-{}", n % 3), jiff::Timestamp::from_second(n as i64).ok());
                sink(Block {
                    text: text.as_bytes(),
                    first_line: n,
                    lines: 2 * n,
                    one_line: n % 2 == 0,
                    container,
                    time,
                });
            }
            "read"
        };
        let kept = |block: Block<'_>| (block.text.to_vec(), format!("{:?}", Block { text: &[], ..block }));
        let (mut direct, mut by_relay) = (Vec::new(), Vec::new());
        produce(&mut |block| direct.push(kept(block)));
        let mut last_thread = thread::current().id();
        let mut keep = |block: Block<'_>| {
            by_relay.push(kept(block));
            last_thread = thread::current().id();
        };
        assert_eq!(relayed(produce, &mut keep), "read");
        assert_eq!(last_thread != thread::current().id(), thread::available_parallelism().unwrap().get() > 1);
        assert!(direct == by_relay);
    }
}
