//! Reads the arguments of each program that a launch may run, in whatever language the command was written.
//!
//! To add a program, list it under `launchers` in `rules/tables/spelling.toml`, and give it an arm in
//! `command::dispatch`.

pub mod command;
pub mod container;
pub mod docker;
pub mod flags;
pub mod server;
pub mod sglang;
pub mod slurm;
pub mod training;
pub mod verl;
