//! Finds secrets in text: by their name, their issuer's prefix, or their place in a URL or command.
//!
//! One pass over the words, with no regex to compile, and one more for each level of escaping.

use std::ops::Range;

use super::{
    commands, named,
    names::{self, is_among},
    secret::{Secret, is_word, merged, span},
    table::TABLE,
    unescape::Unescaped,
    values,
};

/// Addresses whose path is the credential.
const WEBHOOKS: [&str; 3] = ["hooks.slack.com/services/", "discord.com/api/webhooks/", "api.telegram.org/bot"];
const ESCAPE_LEVELS: usize = 2;
const MAX_CREDENTIALS: usize = 4096;

/// The secrets in order, with no overlaps.
pub fn find(text: &str) -> Vec<Secret> {
    merged(find_through(text, ESCAPE_LEVELS))
}

fn find_through(text: &str, levels: usize) -> Vec<Secret> {
    let (mut found, mut at) = (Vec::<Secret>::new(), 0);
    // The index of the first secret that does not end before the current word.
    let mut ahead = 0;
    while let Some(word) = next_word(text, at) {
        ahead += found[ahead..].iter().take_while(|secret| secret.span.end <= word.start).count();
        at = word.end;
        match found.get(ahead).filter(|secret| secret.span.start < word.end) {
            Some(secret) => at = at.max(secret.span.end),
            None => found.extend(secrets_at(text, word)),
        }
    }
    if let Some(unescaped) = (levels > 0).then(|| Unescaped::of(text)).flatten() {
        let inner = find_through(&unescaped.text, levels - 1);
        found.extend(inner.into_iter().map(|secret| Secret { span: unescaped.original(secret.span), ..secret }));
    }
    found
}

fn next_word(text: &str, from: usize) -> Option<Range<usize>> {
    let (bytes, belongs) = (text.as_bytes(), |byte: &u8| is_word(char::from(*byte)));
    let start = from + bytes[from..].iter().position(belongs)?;
    Some(start..start + bytes[start..].iter().take_while(|byte| belongs(byte)).count())
}

/// The secrets that start in this word, or that it names.
fn secrets_at(text: &str, word: Range<usize>) -> Vec<Secret> {
    let (before, name, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    let is_parameter = before.ends_with(['?', '&']) && after.starts_with('=');
    let (found, called) = if let Some(start) = prefixed_token_start(name) {
        (Some(word.start + start..word.end), if name.starts_with("hf_") { "HF_TOKEN" } else { "" })
    } else if (name.starts_with("eyJ") && after.starts_with(".eyJ")) || has_dotted_prefix(name, after) {
        (Some(span(text, word.start, |c| is_word(c) || c == '.')), "")
    } else if after.starts_with("://") {
        (url_secret(text, word.end + 3), "PASSWORD")
    } else if name.eq_ignore_ascii_case("bearer") && after.starts_with(' ') {
        let value = named::bare_value(text, word.end + 1);
        (Some(value).filter(|value| values::is_unlike_a_word(&text[value.clone()])), "TOKEN")
    } else if name.ends_with("-----BEGIN") {
        (private_key(text, word.end), "PRIVATE_KEY")
    } else if is_parameter && (is_among(&TABLE.signed_parameters, name) || names::is_secret_name(name)) {
        (Some(span(text, word.end + 1, |c| !c.is_whitespace() && !"&\"'<>\\)]".contains(c))), name)
    } else {
        let mut found = commands::secrets_after(text, word.clone());
        found.extend(named::secrets_after(text, word));
        return found;
    };
    let found = found.filter(|value| !values::is_placeholder(&text[value.clone()]));
    found.map(|value| Secret::new(value, called)).into_iter().collect()
}

/// Where in a word a token with a known prefix starts.
fn prefixed_token_start(word: &str) -> Option<usize> {
    let last = word.len().checked_sub(values::MIN_PREFIXED_TOKEN)?.min(64);
    let starts = word[..last].match_indices(['_', '-']).map(|(at, _)| at + 1);
    let is_inside =
        |&start: &usize| values::has_issuer_prefix(&word[start..]) && values::looks_generated(&word[start..]);
    values::has_issuer_prefix(word).then_some(0).or_else(|| starts.into_iter().find(is_inside))
}

/// Google's and Vault's tokens.
fn has_dotted_prefix(name: &str, after: &str) -> bool {
    ["ya29", "hvs"].contains(&name) && after.starts_with('.') && span(after, 1, is_word).len() >= 20
}

/// The password of `user:password@host`, a token that stands alone before the `@`, or a webhook's path.
fn url_secret(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = text[start..text.floor_char_boundary(start + MAX_CREDENTIALS)].split("://").next()?;
    let url = &rest[span(rest, 0, |c| !c.is_whitespace() && !"\"'<>".contains(c))];
    if let Some(hook) = WEBHOOKS.iter().find(|hook| url.starts_with(**hook)) {
        return Some(span(text, start + hook.len(), |c| is_word(c) || c == '/' || c == ':'));
    }
    let authority = url.split('/').next()?;
    let after_colon = authority.split_once(':').map(|(_, after)| after);
    // Some passwords hold an unescaped slash. The sign is that what follows the colon is not a port.
    let is_cut = after_colon.is_some_and(|after| !after.starts_with(['$', '{']) && after.parse::<u16>().is_err());
    let end = authority.rfind('@').or_else(|| url.find('@').filter(|_| is_cut && !url.starts_with('[')))?;
    match url[..end].find(':') {
        _ if url[end..].starts_with("@sha256:") => None,
        Some(colon) if !values::looks_generated(&url[..colon]) => Some(start + colon + 1..start + end),
        _ => (end >= 20).then_some(start..start + end),
    }
}

/// The body of a PEM private key, even if it is cut short.
fn private_key(text: &str, from: usize) -> Option<Range<usize>> {
    let label = span(text, from, |c| c.is_ascii_uppercase() || c == ' ');
    let is_key = text[label.clone()].contains("PRIVATE KEY") && text[label.end..].starts_with("-----");
    let start = is_key.then_some(label.end + 5)?;
    Some(start..text[start..].find("-----").map_or(text.len(), |length| start + length))
}
