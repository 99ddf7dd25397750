//! Replaces each literal secret with a reference to a variable.

use itertools::Itertools;

use super::find::find;
use super::{Reference, in_python, in_shell, in_yaml};
use crate::launch::dialect::spelling;
use crate::launch::document::Document;
use crate::launch::model::Language;
use crate::launch::syntax::{self, python};
use crate::launch::text::{Splice, spliced};
use crate::report::quoting::is_identifier;
use crate::report::redact::{self, Secret};

/// A launch with more secrets is not printed whole.
const MAX_SECRETS: usize = 64;

/// Names a variable for each secret. Equal secrets share one, and no name clashes with another secret or setting.
fn references(text: &str, secrets: &[Secret]) -> Vec<Reference> {
    let mut references: Vec<Reference> = Vec::new();
    for Secret { span, name } in secrets {
        let same = references.iter().find(|earlier| text[earlier.span.clone()] == text[span.clone()]);
        let usual = Some(spelling::secret_variable(name).to_ascii_uppercase())
            .filter(|usual| redact::is_secret_name(usual) || (usual == name && is_identifier(name)));
        let usual = usual.unwrap_or_else(|| "SECRET".to_owned());
        let is_free = |variable: &String| {
            let is_set = [format!("{variable}="), format!("{variable}:")].iter().any(|sign| text.contains(sign));
            (variable == name || !is_set || is_carried_over(text, variable))
                && references.iter().all(|earlier| earlier.variable != *variable)
        };
        let numbered = (2..).map(|number| format!("{usual}_{number}"));
        let fresh = || std::iter::once(usual.clone()).chain(numbered).find(is_free).unwrap_or_default();
        let variable = same.map_or_else(fresh, |same| same.variable.clone());
        references.push(Reference { span: span.clone(), variable });
    }
    references
}

/// Shell statements that set each secret's variable, unless it is set already. `source` gives a command that prints the
/// secret.
pub fn carry_over(text: &str, source: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let secrets: Vec<_> = find(text, &syntax::read(text)).into_iter().take(MAX_SECRETS).collect();
    let statement = |Reference { span, variable }| {
        // The text is quoted for the shell.
        let command = source(&text[span].replace(r"'\''", "'"))?;
        Some(format!("{variable}=${{{variable}:-$({command})}}"))
    };
    references(text, &secrets).into_iter().filter_map(statement).unique().collect()
}

fn is_carried_over(text: &str, variable: &str) -> bool {
    text.contains(&format!("{variable}=${{{variable}:-$(docker inspect "))
}

/// The launch with a reference for each secret, and the variables to set. `None` if some secret cannot be replaced.
pub fn referenced(text: &str) -> Option<(String, Vec<String>)> {
    let document = syntax::read(text);
    let secrets = find(text, &document);
    if secrets.is_empty() {
        return Some((text.to_owned(), Vec::new()));
    }
    let references = references(text, Some(&secrets).filter(|secrets| secrets.len() <= MAX_SECRETS)?);
    let replacements = match document.language {
        Language::Shell => in_shell::replace(text, &references),
        Language::Python => in_python::replace(text, &references),
        Language::Yaml => in_yaml::replace(text, &references),
        // Neither sees the variables of the shell that builds or starts it.
        Language::Dockerfile | Language::Systemd => None,
    }?;
    let mut splices: Vec<Splice> = replacements.iter().map(|one| one.splice.clone()).collect();
    let mut variables: Vec<String> = replacements.into_iter().filter_map(|one| one.to_set).unique().collect();
    let is_blank = |variable: &str| {
        references.iter().any(|one| one.variable == variable && text[one.span.clone()].starts_with('<'))
    };
    variables.retain(|variable| !is_carried_over(text, variable) || is_blank(variable));
    splices.sort_by_key(|splice| (splice.span.start, splice.span.end));
    let is_replaced = |secret: &Secret| {
        splices.iter().any(|splice| splice.span.start <= secret.span.start && secret.span.end <= splice.span.end)
    };
    let are_apart = splices.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start);
    (are_apart && secrets.iter().all(is_replaced)).then_some(())?;
    let mut replaced = spliced(text, splices)?;
    if document.language == Language::Python {
        replaced = python::with_os_imported(text, replaced);
    }
    let names = |document: &Document| document.entries.iter().map(|entry| entry.name.clone()).collect::<Vec<_>>();
    let reads_the_same = names(&syntax::read(&replaced)) == names(&document);
    reads_the_same.then_some((replaced, variables))
}
