//! mimalloc, behind a short list for each thread of the blocks that it freed last.
//!
//! A scan makes many small allocations on every core. musl's allocator takes a lock for each, and
//! mimalloc hands out a page's blocks in turn, so that each has left the processor's cache by then.
//! `docs/performance.md` says what the lists gain.

#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout},
    cell::Cell,
    ptr,
};

use mimalloc::MiMalloc;

/// The sizes of kept blocks are multiples of this, and so are their addresses.
const STEP: usize = 16;
const LARGEST: usize = 4096;
/// A thread that ends loses its lists, which hold 4 MiB at the very most.
const BYTES_A_LIST: usize = 16 << 10;

/// Freed blocks of one size. Each holds the address of the next.
struct List {
    first: Cell<*mut u8>,
    bytes: Cell<usize>,
}

thread_local! {
    // It has no destructor, so to use it never allocates or fails.
    static LISTS: [List; LARGEST / STEP] =
        const { [const { List { first: Cell::new(ptr::null_mut()), bytes: Cell::new(0) } }; LARGEST / STEP] };
}

pub struct Allocator;

/// The layout that mimalloc is asked for in place of `layout`, if such blocks are kept.
fn kept_as(layout: Layout) -> Option<Layout> {
    let is_kept = (1..=LARGEST).contains(&layout.size()) && layout.align() <= STEP;
    is_kept.then(|| Layout::from_size_align(layout.size().next_multiple_of(STEP), STEP).ok())?
}

fn with_list<T>(kept: Layout, apply: impl FnOnce(&List) -> T) -> T {
    LISTS.with(|lists| apply(&lists[kept.size() / STEP - 1]))
}

// SAFETY: every block comes from mimalloc with the layout that `kept_as` gives, or else with the caller's,
// and goes back with the same. A block on a list has been freed by its owner, and is on no other list.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: neither layout is empty, and `dealloc` wrote an address at the start of a listed block.
        unsafe {
            let Some(kept) = kept_as(layout) else { return MiMalloc.alloc(layout) };
            with_list(kept, |list| {
                let block = list.first.get();
                if block.is_null() {
                    return MiMalloc.alloc(kept);
                }
                list.first.set(block.cast::<*mut u8>().read());
                list.bytes.update(|bytes| bytes - kept.size());
                block
            })
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives the block up, and a kept one has the size and alignment for an address.
        unsafe {
            let Some(kept) = kept_as(layout) else { return MiMalloc.dealloc(block, layout) };
            with_list(kept, |list| {
                if list.bytes.get() + kept.size() > BYTES_A_LIST {
                    return MiMalloc.dealloc(block, kept);
                }
                block.cast::<*mut u8>().write(list.first.replace(block));
                list.bytes.update(|bytes| bytes + kept.size());
            });
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is not empty.
        unsafe { MiMalloc.alloc_zeroed(kept_as(layout).unwrap_or(layout)) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller owns the block, and vouches that `size` makes a layout with its alignment.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (kept_as(layout), kept_as(wanted)) {
                (None, None) => MiMalloc.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

/// These run on the allocator itself, as the whole binary does.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_freed_last_is_used_next() {
        let first = Vec::<u8>::with_capacity(3000);
        let address = first.as_ptr().addr();
        drop(first);
        let second = Vec::<u8>::with_capacity(2999);
        assert_eq!(second.as_ptr().addr(), address);
    }

    #[test]
    fn a_list_is_bounded() {
        drop((0..1000).map(|_| Box::new([1_u8; 48])).collect::<Vec<_>>());
        let bytes = with_list(Layout::new::<[u8; 48]>(), |list| list.bytes.get());
        assert_eq!(bytes, BYTES_A_LIST / 48 * 48);
    }

    #[test]
    fn blocks_keep_their_bytes_as_they_grow_shrink_and_change_threads() {
        let churn = |mut blocks: Vec<Vec<u8>>| {
            let mut random = fastrand::Rng::with_seed(blocks.iter().map(Vec::len).sum::<usize>() as u64);
            for _ in 0..20_000 {
                let (index, length) = (random.usize(..blocks.len()), random.usize(..2 * LARGEST) >> random.u8(..8));
                let block = &mut blocks[index];
                assert!(*block == vec![index as u8; block.len()]);
                block.resize(length, index as u8);
                block.shrink_to_fit();
            }
            blocks
        };
        let blocks = churn(vec![Vec::new(); 200]);
        churn(std::thread::spawn(move || churn(blocks)).join().unwrap());
    }

    #[test]
    fn a_strict_alignment_is_honoured() {
        #[repr(align(256))]
        struct Aligned(u8);
        drop((0..64).map(|_| Box::new([1_u8; 256])).collect::<Vec<_>>());
        let blocks: Vec<_> = (0..64).map(|_| Box::new(Aligned(7))).collect();
        assert!(blocks.iter().all(|block| (&raw const **block).addr() % 256 == 0 && block.0 == 7));
    }
}
