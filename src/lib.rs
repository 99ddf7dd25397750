//! Finds what failed first in the logs of vLLM, NVIDIA NIM, Ray and PyTorch, explains it, and
//! gives the setting to change. Start from [`Incident`].

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod cli;
mod deploy;
mod engine;
#[cfg(fuzzing)]
pub mod fuzzing;
mod launch;
mod logs;
mod report;
mod rules;
mod simd;

pub use engine::incident::{Incident, ReadError};
pub use engine::load::Catalogue;
pub use report::{
    Applicability, Capacity, Change, Confidence, Correction, Deployment, Diagnosis, EditedLaunch, Evidence, Fit,
    FitHost, FitSetup, FitShare, FitStep, FitVerdict, FitWay, Fix, FurtherFix, Hunk, Load, MemoryShare, Outcome, Point,
    Report, Role, Series, StartUpPhase, Step, Timing,
};
pub use rules::RuleError;
