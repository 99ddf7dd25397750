//! Reads a run over time: what its series show, for the report and for the rules with `on = "series"`.

mod points;

pub use points::series;
