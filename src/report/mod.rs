//! One model of a report, and one file for each format.

mod correction;
pub mod github;
pub mod human;
pub mod markdown;
mod model;
mod sanitize;
pub mod words;

pub use correction::*;
pub use model::*;
pub use sanitize::clean;
pub use words::thousands;
