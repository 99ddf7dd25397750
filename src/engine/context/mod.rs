//! Works out the deployment (stack, versions, GPUs, settings, memory figures), and gives it to rules as variables.

mod deployment;
mod evaluate;
mod features;
mod flags;
mod guarded;
mod in_force;
pub mod machine;
mod memory;
mod named;
mod nearby;
mod oom_stage;
mod packages;
mod scope;
mod summary;
mod training;

pub use deployment::Deployment;
pub use evaluate::{Unmet, if_known};
pub use in_force::{InForce, same_value};
pub use memory::Start;
pub use scope::{Context, Scope, Subject, describe_frame, is_users_own, without_nones};
