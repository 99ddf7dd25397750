//! A launch's literal secrets: where they are, and the launch with references in their place.
//!
//! Finding is separate from replacing. Any evidence may mark a secret, but only the launch's own language can write a
//! reference to it. Where the language has none, the launch is not printed.

mod find;
mod in_python;
mod in_shell;
mod in_yaml;
mod indirect;
mod replace;

pub use find::spans;
pub use replace::{carry_over, referenced};

use super::text::{Span, Splice};

/// A secret, and the variable that is to hold it.
struct Reference {
    span: Span,
    variable: String,
}

/// What a language writes for a secret, and what the user then has to set.
struct SecretEdit {
    splice: Splice,
    to_set: Option<String>,
}

impl Reference {
    fn written_as(&self, splice: Splice) -> SecretEdit {
        SecretEdit { splice, to_set: Some(self.variable.clone()) }
    }

    /// For a secret in a comment, which nothing reads.
    fn masked(&self) -> SecretEdit {
        SecretEdit { splice: Splice::new(self.span.clone(), crate::report::redact::MASK), to_set: None }
    }
}
