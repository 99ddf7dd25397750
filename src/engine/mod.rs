//! Observes logs, judges what failed first, and advises. Streaming only collects; the judgement is a
//! pure function of what was collected.
//!
//! Each part imports only those before it: `load`, `thresholds`, `observe`, `context`, `solved`, `applicability`,
//! `install`, `verify`, `fix`, `wording`, `fit`, `check`, `correct`, `cause`, `thread`, `abridged`, `incident`,
//! `diff`, `catalogue`.

mod abridged;
mod applicability;
pub mod catalogue;
pub mod cause;
pub mod check;
pub mod context;
mod correct;
pub mod diff;
pub mod fit;
mod fix;
pub mod incident;
mod install;
pub mod load;
pub mod observe;
mod solved;
mod thread;
pub mod thresholds;
pub mod timing;
mod translate;
mod trend;
mod verify;
mod wording;
