//! A training job: the phase that a traceback shows, and the settings that size its batch.

mod batch;
mod phase;

pub use batch::{Accumulation, Batch, BatchSources, Stated, implied_accumulation, is_batch_setting};
pub use phase::{Call, TrainingPhase};
