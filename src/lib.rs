//! Finds what failed first in the logs of vLLM, NVIDIA NIM, Ray and PyTorch, explains it, and
//! gives the setting to change. Start from [`Incident`].

mod cause;
mod check;
#[doc(hidden)]
pub mod cli;
mod diff;
mod facts;
mod fix;
#[cfg(fuzzing)]
pub mod fuzzing;
mod gather;
mod incident;
mod input;
mod launch;
mod observe;
mod parse;
mod report;
mod rules;
mod safe;
mod scan;
mod settings;
mod simd;
mod state;
mod thread;
mod thresholds;

pub use incident::{Incident, ReadError};
pub use report::{
    Change, Confidence, Correction, Deployment, Diagnosis, EditedLaunch, Evidence, Fix, FurtherFix, Hunk, MemoryShare,
    Outcome, Report, Role, Step,
};
pub use rules::{Catalogue, RuleError};
