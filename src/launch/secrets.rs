//! A launch's literal secrets: where they are, and the launch with references in their place.
//!
//! Finding and replacing are apart. Anything may point at a secret, but only the launch's own language
//! writes the reference, and where it has none there is no launch to print.

use super::document::{Document, Entry};
use super::excerpt::{Span, Splice, spliced};
use super::{Language, attached, indirect, python, read, shell, spelling, yaml};
use crate::safe::{self, Known, Secret};

/// A launch with more secrets is not printed whole.
const MOST: usize = 64;
/// How much of what precedes a value can say what it is.
const LONGEST_CONTEXT: usize = 200;
/// Words in the name of a value that may look like anything.
const PLACES: &str = "adapter cert certificate checkpoint ckpt dir image model path pub public tokenizer";
/// Words in the name of a digest or UUID that is no secret.
const IDENTIFIERS: &str = "branch build checkout checksum commit devices digest etag fingerprint gpu gpus hash host id \
    ids job label md name node profile ref rev revision run seed sha snapshot tag uid uuid ver version";

/// In order, with none that overlap.
fn find(text: &str, document: &Document) -> Vec<Secret> {
    let mut found = safe::find(text);
    match document.language {
        Language::Shell => {
            shell::secrets::refine(text, &mut found);
            shell::here_documents(text).into_iter().for_each(|body| yaml::secrets::refine(text, body, &mut found));
        }
        Language::Python => python::secrets::refine(text, &mut found),
        Language::Yaml => yaml::secrets::refine(text, 0..attached::own_text(text).len(), &mut found),
        Language::Dockerfile | Language::Systemd => {}
    }
    found.extend(document.secrets.iter().cloned());
    found.extend(indirect::secrets(text, document.language));
    found.extend(random(text, document));
    // No secret goes on into the next file.
    for Secret { span, .. } in &mut found {
        span.end = text[span.clone()].find('\0').map_or(span.end, |mark| span.start + mark);
    }
    let found = safe::merged(found);
    let values = found.iter().map(|secret| &text[secret.span.clone()]);
    let known = Known::new(values.chain(document.secret_values.iter().map(String::as_str)));
    let repeats = known.find_in(text).into_iter().map(|span| Secret::new(span.clone(), name_before(text, span.start)));
    safe::merged(found.iter().cloned().chain(repeats).collect())
}

/// Where the secrets are, without the blanks that only stand for one.
fn spans(text: &str) -> impl Iterator<Item = Span> {
    let is_blank = move |span: &Span| text[span.clone()].starts_with('<') && safe::is_placeholder(&text[span.clone()]);
    find(text, &read(text)).into_iter().map(|secret| secret.span).filter(move |span| !is_blank(span))
}

pub fn values(text: &str) -> Vec<String> {
    spans(text).map(|span| text[span].to_owned()).collect()
}

/// The text with `***` for each secret, line for line.
pub fn masked(text: &str) -> String {
    safe::masked(text, spans(text)).into_owned()
}

/// The variable, flag or key that a value at `at` is given to, or else the word before it.
fn name_before(text: &str, at: usize) -> &str {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut words = text[text.ceil_char_boundary(at.saturating_sub(LONGEST_CONTEXT))..at].rsplit(|c| !is_name(c));
    words.find(|word| word.contains(char::is_alphabetic) && *word != "value").unwrap_or_default()
}

/// Whether the name says what a value is, so that its looks do not count.
fn explains(name: &str, is_digest: bool) -> bool {
    let is_telling = |word: &String| safe::is_among(PLACES, word) || (is_digest && safe::is_among(IDENTIFIERS, word));
    !safe::is_secret_name(name) && safe::words_of(name).iter().any(is_telling)
}

/// No list of names is complete, so what looks random is a secret too, unless it says what it is.
fn random(text: &str, document: &Document) -> Vec<Secret> {
    let is_secret = |span: &Span| {
        let before = &text[text.ceil_char_boundary(span.start.saturating_sub(LONGEST_CONTEXT))..span.start];
        let (token, after) = (&text[span.clone()], &text[span.end..]);
        let is_digest = safe::is_hexadecimal(token) && token.len() >= 32;
        if !is_digest && !safe::looks_random(token) {
            return false;
        }
        let has_extension = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        let is_in_path = safe::is_path(token) || token.starts_with("//") || before.ends_with(['.', '~', '@', '$', '{']);
        let is_in_url = before.rsplit([' ', '\n', '?', '"', '\'']).next().is_some_and(|word| word.contains("://"));
        let name = name_before(text, span.start);
        // A bare digest is mostly a revision, so it counts only as a value that is given to a name.
        let is_given = before.trim_end_matches([' ', '"', '\'']).ends_with(['=', ':']) || name.starts_with('-');
        let is_its_setting = |entry: &Entry| {
            let is_value = |value: &str| value == token || (value.contains(token) && !value.contains(' '));
            entry.value.as_deref().is_some_and(is_value)
                && explains(&entry.name, is_digest)
                && (is_given || token.contains('/'))
        };
        let is_tag = before.ends_with(':') && !name.starts_with(char::is_uppercase) && is_digest;
        let is_in_comment = || before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('#'));
        (!is_digest || (is_given && !(before.ends_with(": ") && is_in_comment())))
            && !(is_in_path || is_in_url || is_tag || has_extension && token.contains('/'))
            && !(explains(name, is_digest) && (is_given || is_digest))
            && !document.entries.iter().any(is_its_setting)
    };
    tokens(text).filter(is_secret).map(|span| Secret::new(span.clone(), name_before(text, span.start))).collect()
}

/// Stretches of the characters that keys are written in, if they are long enough to be one.
fn tokens(text: &str) -> impl Iterator<Item = Span> {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+/".contains(c));
    parts.map(|part| part.trim_start_matches('-')).filter(|part| part.len() >= 16).map(move |part| {
        let start = nom::Offset::offset(text, part);
        let padding = text[start + part.len()..].bytes().take_while(|&byte| byte == b'=').count();
        let is_name = text[start + part.len() + padding..].starts_with(|c: char| c.is_ascii_alphanumeric());
        start..start + part.len() + if is_name { 0 } else { padding }
    })
}

/// A secret, and the variable that is to hold it.
pub struct Reference {
    pub span: Span,
    pub variable: String,
}

/// What a language writes for the secrets, and the variables that the user then has to set.
#[derive(Default)]
pub struct Replacements {
    pub splices: Vec<Splice>,
    pub variables: Vec<String>,
}

impl Replacements {
    pub fn refer(&mut self, splice: Splice, variable: &str) {
        self.splices.push(splice);
        if !self.variables.iter().any(|known| known == variable) {
            self.variables.push(variable.to_owned());
        }
    }

    /// For a secret in a comment, which nothing reads.
    pub fn mask(&mut self, span: &Span) {
        self.splices.push(Splice::new(span.clone(), safe::MASK));
    }
}

/// The same secret gets the same variable, and no other secret or setting has it.
fn references(text: &str, secrets: &[Secret]) -> Vec<Reference> {
    let mut references: Vec<Reference> = Vec::new();
    for Secret { span, name } in secrets {
        let same = references.iter().find(|earlier| text[earlier.span.clone()] == text[span.clone()]);
        let usual = Some(spelling::secret_variable(name).to_ascii_uppercase())
            .filter(|usual| safe::is_secret_name(usual) || (usual == name && super::word::is_identifier(name)));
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

/// Statements that set each secret's variable, unless the user has, to what the command `source` gives for it prints.
pub fn carry_over(text: &str, source: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let references = references(text, &find(text, &read(text)).into_iter().take(MOST).collect::<Vec<_>>());
    let mut statements = Vec::new();
    for Reference { span, variable } in references {
        // The text is quoted for the shell.
        let Some(command) = source(&text[span].replace(r"'\''", "'")) else { continue };
        let statement = format!("{variable}=${{{variable}:-$({command})}}");
        if !statements.contains(&statement) {
            statements.push(statement);
        }
    }
    statements
}

fn is_carried_over(text: &str, variable: &str) -> bool {
    text.contains(&format!("{variable}=${{{variable}:-$(docker inspect "))
}

/// The launch with a reference for each secret, and the variables to set. None if one cannot be referred to.
pub fn referenced(text: &str) -> Option<(String, Vec<String>)> {
    let document = read(text);
    let secrets = find(text, &document);
    if secrets.is_empty() {
        return Some((text.to_owned(), Vec::new()));
    }
    let references = references(text, Some(&secrets).filter(|secrets| secrets.len() <= MOST)?);
    let Replacements { mut splices, mut variables } = match document.language {
        Language::Shell => shell::secrets::replace(text, &references),
        Language::Python => python::secrets::replace(text, &references),
        Language::Yaml => yaml::secrets::replace(text, &references),
        // Neither sees the variables of the shell that builds or starts it.
        Language::Dockerfile | Language::Systemd => None,
    }?;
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
    let mut referenced = spliced(text, splices)?;
    if document.language == Language::Python {
        referenced = python::with_os_imported(text, referenced);
    }
    let names = |document: &Document| document.entries.iter().map(|entry| entry.name.clone()).collect::<Vec<_>>();
    let reads_the_same = names(&read(&referenced)) == names(&document);
    reads_the_same.then_some((referenced, variables))
}
