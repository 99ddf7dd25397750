//! Keeps what is compiled from a rule's text, since a scan needs the same few over and over.

use std::{hash::BuildHasher, sync::OnceLock};

use rustc_hash::FxBuildHasher;

/// An expression can build a pattern from log text, so the cache has a bound.
const SLOTS: usize = 8192;
const SLOTS_TRIED: usize = 32;

type Slot<T> = OnceLock<Box<(Box<str>, Option<T>)>>;

/// Each slot is written once, so the threads of a scan read it without a lock to fight over.
#[derive(Debug)]
pub struct Cache<T>(OnceLock<Box<[Slot<T>]>>);

impl<T> Cache<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// What `apply` makes of the compiled `source`; none if that does not compile.
    pub fn with<R>(&self, source: &str, compile: impl Fn() -> Option<T>, apply: impl FnOnce(&T) -> R) -> Option<R> {
        let slots = self.0.get_or_init(|| std::iter::repeat_with(OnceLock::new).take(SLOTS).collect());
        let first = FxBuildHasher.hash_one(source) as usize % SLOTS;
        let tried = (first..first + SLOTS_TRIED).map(|index| &slots[index % SLOTS]);
        let mut entries = tried.map(|slot| &**slot.get_or_init(|| Box::new((source.into(), compile()))));
        match entries.find(|(known, _)| **known == *source) {
            Some((_, compiled)) => compiled.as_ref().map(apply),
            None => compile().as_ref().map(apply),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn compiles_once_and_still_answers_when_full() {
        let (cache, compiled) = (Cache::new(), Cell::new(0));
        let doubled = |source: &str| {
            let compile = || {
                compiled.update(|count| count + 1);
                source.parse::<usize>().ok()
            };
            cache.with(source, compile, |number| 2 * number)
        };
        assert_eq!(["21", "x", "21", "x"].map(doubled), [Some(42), None, Some(42), None]);
        assert_eq!(compiled.get(), 2);
        assert!((0..3 * SLOTS).all(|number| doubled(&number.to_string()) == Some(2 * number)));
    }
}
