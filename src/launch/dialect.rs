//! How a deployment is launched, which decides how a setting is spelled.

use std::str::FromStr;

use super::chart::Chart;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    pub frontend: Frontend,
    pub platform: Platform,
    /// The Helm chart whose values it is.
    pub chart: Option<Chart>,
}

/// What takes the engine's settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Frontend {
    Cli,
    Python,
    Verl,
    Nim(NimGeneration),
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NimGeneration {
    Early1,
    Later1,
    V2,
    #[default]
    Unknown,
}

/// What grants the process its GPUs, memory and time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Platform {
    #[default]
    Host,
    Docker,
    Compose,
    Kubernetes,
    Slurm,
    Vertex,
    SageMaker,
}

#[derive(Debug, thiserror::Error)]
#[error("`{given}` is not one of: {known}")]
pub struct UnknownName {
    given: String,
    known: String,
}

fn named<T: Copy>(given: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T, UnknownName> {
    let found = all.iter().copied().find(|&one| name(one) == given);
    found.ok_or_else(|| UnknownName {
        given: given.to_owned(),
        known: all.iter().map(|&one| name(one)).collect::<Vec<_>>().join(", "),
    })
}

impl Frontend {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cli => "cli",
            Self::Python => "python",
            Self::Verl => "verl",
            Self::Nim(_) => "nim",
            Self::Other => "other",
        }
    }
}

impl FromStr for Frontend {
    type Err = UnknownName;

    fn from_str(given: &str) -> Result<Self, UnknownName> {
        let nim = Self::Nim(NimGeneration::Unknown);
        named(given, &[Self::Cli, Self::Python, Self::Verl, nim, Self::Other], Self::as_str)
    }
}

impl NimGeneration {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Early1 => "early-1",
            Self::Later1 => "later-1",
            Self::V2 => "2",
            Self::Unknown => "unknown",
        }
    }
}

impl FromStr for NimGeneration {
    type Err = UnknownName;

    fn from_str(given: &str) -> Result<Self, UnknownName> {
        named(given, &[Self::Early1, Self::Later1, Self::V2, Self::Unknown], Self::as_str)
    }
}

impl Platform {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Docker => "docker",
            Self::Compose => "compose",
            Self::Kubernetes => "kubernetes",
            Self::Slurm => "slurm",
            Self::Vertex => "vertex",
            Self::SageMaker => "sagemaker",
        }
    }
}

impl FromStr for Platform {
    type Err = UnknownName;

    fn from_str(given: &str) -> Result<Self, UnknownName> {
        use Platform::*;
        named(given, &[Host, Docker, Compose, Kubernetes, Slurm, Vertex, SageMaker], Self::as_str)
    }
}
