//! The typed domain, with no I/O: stacks, settings, releases, GPUs, model shapes and memory.

mod capability;
mod gpu;
mod machine;
mod machine_facts;
pub mod memory;
pub mod messages;
pub mod requirements;
pub mod settings;
mod shape;
mod stack;
pub mod training;
mod units;
mod version;

pub use gpu::{Gpu, gpu};
pub use machine::machine;
pub use machine_facts::{Folder, Holder, InstalledGpu, Listener, LocalModel, MachineFacts, Ram, WRITTEN_FOLDERS};
pub use shape::{ConfigError, Model, ModelShape, Precision, ShapeSource};
pub use stack::{Engine, NIM, STACKS, Stack, VLLM};
pub use units::Bytes;
pub use version::Version;
