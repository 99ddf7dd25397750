//! Turns bytes into lines, and lines into events. It knows log formats, but not what any message means.

pub mod input;
pub mod lists;
pub mod parse;
pub mod state;
mod text;
pub mod time;
pub mod unwrap;
