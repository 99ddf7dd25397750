//! Collects logs and container state with read-only `docker` and `kubectl` commands.
//!
//! State is read as the text that those tools print, so the same rules cover a pasted
//! `docker inspect` or `kubectl describe pod`.

mod docker;
mod docker_run;
mod pod;
mod tool;

pub use docker::DockerArgs;
pub use pod::PodArgs;
pub use tool::Timeout;
