//! Work on the catalogue as a whole, which needs the engine: running its examples and describing its rules.

pub mod examples;
pub mod reference;
#[cfg(test)]
mod solved_tests;
#[cfg(test)]
mod tests;
