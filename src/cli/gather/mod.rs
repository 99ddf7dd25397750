//! Collects logs and state with read-only commands of Docker, Kubernetes and Slurm.
//!
//! State is read as the text that those tools print, so the same rules cover a pasted
//! `docker inspect` or `kubectl describe pod`.

mod docker;
mod docker_run;
mod pod;
mod slurm;
mod tool;

pub use docker::DockerArgs;
pub use pod::PodArgs;
pub use slurm::SlurmArgs;
pub use tool::Timeout;
