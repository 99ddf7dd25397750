//! A size, and how it is known.

use crate::deploy::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// A log states it.
    Logged,
    /// The user's settings or options state it.
    Configured,
    /// It was computed, or rescaled from a logged figure.
    Estimated,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub size: Bytes,
    pub basis: Basis,
}

impl Figure {
    pub fn logged(size: Bytes) -> Self {
        Self { size, basis: Basis::Logged }
    }

    pub fn configured(size: Bytes) -> Self {
        Self { size, basis: Basis::Configured }
    }

    pub fn estimated(size: Bytes) -> Self {
        Self { size, basis: Basis::Estimated }
    }

    /// The figure at a new size. It keeps its basis only if the size is the same.
    pub(super) fn moved_to(self, size: Bytes) -> Self {
        if (size - self.size).abs() < Bytes(1.0) { self } else { Self::estimated(size) }
    }
}
