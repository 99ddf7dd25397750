//! Stands in for `x86.rs` on other processors, which take the portable searches.

#[derive(Clone, Copy, Debug)]
pub enum Simd {}

#[derive(Debug)]
pub enum AnchorSearch {}

impl Simd {
    pub fn available() -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    pub fn find_either(self, _: &[u8], _: [u8; 2], _: impl FnMut(usize) -> bool) -> Option<usize> {
        match self {}
    }

    pub fn skim(self, _: &[u8], _: [u8; 2]) -> (usize, u64) {
        match self {}
    }

    pub fn count(self, _: &[u8], _: &[u8]) -> Option<u64> {
        match self {}
    }
}

impl AnchorSearch {
    pub fn new(simd: Simd, _: &[&[u8]]) -> Option<Self> {
        match simd {}
    }

    pub fn find(&self, _: &[u8], _: impl FnMut(usize) -> bool) -> Option<usize> {
        match *self {}
    }
}
