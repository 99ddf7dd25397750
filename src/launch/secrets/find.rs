//! Finds the literal secrets in a launch: as in a log, by the syntax of its language, and by how random they look.

use super::{in_python, in_shell, in_yaml, indirect};
use crate::launch::document::{Document, SettingEntry};
use crate::launch::model::{Language, Launch};
use crate::launch::syntax::{self, shell};
use crate::launch::text::{Span, attached, span_of};
use crate::report::redact::{self, Known, Secret};

/// How far before a value its name is looked for.
const MAX_CONTEXT: usize = 200;
/// Words that mark a value as a path or a name, which may look random without being secret.
const PATH_WORDS: &str = "adapter cert certificate checkpoint ckpt dir image model path pub public tokenizer";
/// Words that mark a digest or UUID as an identifier and not a secret.
const DIGEST_WORDS: &str = "branch build checkout checksum commit devices digest etag fingerprint gpu gpus hash host id \
    ids job label md name node profile ref rev revision run seed sha snapshot tag uid uuid ver version";

/// The secrets in order, with no overlaps.
pub fn find(text: &str, document: &Document) -> Vec<Secret> {
    let mut found = redact::find(text);
    match document.language {
        Language::Shell => {
            in_shell::refine(text, &mut found);
            for body in shell::here_documents(text) {
                in_yaml::refine(text, body, &mut found);
            }
        }
        Language::Python => in_python::refine(text, &mut found),
        Language::Yaml => in_yaml::refine(text, 0..attached::own_text(text).len(), &mut found),
        Language::Dockerfile | Language::Systemd => {}
    }
    found.extend(document.secrets.iter().cloned());
    found.extend(indirect::secrets(text, document.language));
    found.extend(random(text, document));
    // A secret ends before the next attached file.
    for Secret { span, .. } in &mut found {
        span.end = text[span.clone()].find('\0').map_or(span.end, |mark| span.start + mark);
    }
    let found = redact::merged(found);
    let values = found.iter().map(|secret| &text[secret.span.clone()]);
    let known = Known::new(values.chain(document.secret_values.iter().map(String::as_str)));
    let repeats = known.find_in(text).into_iter().map(|span| Secret::new(span.clone(), name_before(text, span.start)));
    redact::merged(found.iter().cloned().chain(repeats).collect())
}

/// The spans of the secrets, leaving out placeholders.
pub fn spans(text: &str) -> Vec<Span> {
    let is_blank = |span: &Span| text[span.clone()].starts_with('<') && redact::is_placeholder(&text[span.clone()]);
    find(text, &syntax::read(text)).into_iter().map(|secret| secret.span).filter(|span| !is_blank(span)).collect()
}

impl Launch {
    /// The literal secrets in its text, to be masked wherever a report repeats one.
    pub fn secrets(&self) -> Vec<String> {
        spans(&self.text).into_iter().map(|span| self.text[span].to_owned()).collect()
    }

    /// Its text with a reference or else a mask for each secret, safe to print.
    pub fn shown(&self) -> String {
        let text = super::referenced(&self.text).map_or_else(|| self.masked_text(), |(text, _)| text);
        redact::printable(&redact::Known::new(self.secrets().iter().map(String::as_str)).mask(&text)).into_owned()
    }

    /// Its text with `***` for each secret, with the same line numbers.
    pub fn masked_text(&self) -> String {
        redact::masked(&self.text, spans(&self.text)).into_owned()
    }
}

/// The variable, flag or key that a value at `at` is given to, or else the word before it.
fn name_before(text: &str, at: usize) -> &str {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut words = text[text.ceil_char_boundary(at.saturating_sub(MAX_CONTEXT))..at].rsplit(|c| !is_name(c));
    words.find(|word| word.contains(char::is_alphabetic) && *word != "value").unwrap_or_default()
}

/// Whether the name shows that a random-looking value is not a secret.
fn is_harmless_name(name: &str, is_digest: bool) -> bool {
    let is_harmless =
        |word: &String| redact::is_among(PATH_WORDS, word) || (is_digest && redact::is_among(DIGEST_WORDS, word));
    !redact::is_secret_name(name) && redact::words_of(name).iter().any(is_harmless)
}

/// No list of names is complete, so a value that looks random is a secret too, unless its name or place explains it.
fn random(text: &str, document: &Document) -> Vec<Secret> {
    let is_secret = |span: &Span| {
        let before = &text[text.ceil_char_boundary(span.start.saturating_sub(MAX_CONTEXT))..span.start];
        let (token, after) = (&text[span.clone()], &text[span.end..]);
        let is_digest = redact::is_hexadecimal(token) && token.len() >= 32;
        if !is_digest && !redact::looks_random(token) {
            return false;
        }
        let has_extension = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        let is_in_path =
            redact::is_path(token) || token.starts_with("//") || before.ends_with(['.', '~', '@', '$', '{']);
        let is_in_url = before.rsplit([' ', '\n', '?', '"', '\'']).next().is_some_and(|word| word.contains("://"));
        let name = name_before(text, span.start);
        // A bare digest is usually a revision, so it counts only when it is assigned to a name.
        let is_given = before.trim_end_matches([' ', '"', '\'']).ends_with(['=', ':']) || name.starts_with('-');
        let is_its_setting = |entry: &SettingEntry| {
            let is_value = |value: &str| value == token || (value.contains(token) && !value.contains(' '));
            entry.value.as_deref().is_some_and(is_value)
                && is_harmless_name(&entry.name, is_digest)
                && (is_given || token.contains('/'))
        };
        let is_tag = before.ends_with(':') && !name.starts_with(char::is_uppercase) && is_digest;
        let is_in_comment = || before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('#'));
        (!is_digest || (is_given && !(before.ends_with(": ") && is_in_comment())))
            && !(is_in_path || is_in_url || is_tag || has_extension && token.contains('/'))
            && !(is_harmless_name(name, is_digest) && (is_given || is_digest))
            && !document.entries.iter().any(is_its_setting)
    };
    tokens(text).filter(is_secret).map(|span| Secret::new(span.clone(), name_before(text, span.start))).collect()
}

/// Runs of the characters that keys are made of, if they are long enough to be a key.
fn tokens(text: &str) -> impl Iterator<Item = Span> {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+/".contains(c));
    parts.map(|part| part.trim_start_matches('-')).filter(|part| part.len() >= 16).map(move |part| {
        let Span { start, end } = span_of(text, part);
        // Trailing `=` signs are Base64 padding, unless a value follows them.
        let padding = text[end..].bytes().take_while(|&byte| byte == b'=').count();
        let is_name = text[end + padding..].starts_with(|c: char| c.is_ascii_alphanumeric());
        start..end + if is_name { 0 } else { padding }
    })
}
