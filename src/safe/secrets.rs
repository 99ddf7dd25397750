//! Finds secrets by their name, their place in a URL or header, or their issuer's prefix.
//!
//! One pass over the words of the text, with no regex to compile.

use std::borrow::Cow;
use std::ops::Range;

const MASK: &str = "***";

/// Prefixes that issuers give their tokens, and the fewest characters that follow.
const ISSUERS: &[(&str, usize)] = &[
    ("hf_", 20),
    ("api_org_", 20),
    ("nvapi-", 12),
    ("sk-", 16),
    ("ghp_", 20),
    ("gho_", 20),
    ("ghs_", 20),
    ("ghu_", 20),
    ("ghr_", 20),
    ("github_pat_", 20),
    ("glpat-", 16),
    ("xoxb-", 16),
    ("xoxp-", 16),
    ("dckr_pat_", 16),
    ("wandb_v1_", 16),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 30),
];

const SHORTEST_ISSUED: usize = {
    let (mut shortest, mut rest) = (usize::MAX, ISSUERS);
    while let [(prefix, least), others @ ..] = rest {
        if prefix.len() + *least < shortest {
            shortest = prefix.len() + *least;
        }
        rest = others;
    }
    shortest
};

/// Words before `token` that make it a piece of a model's text.
const TEXT_TOKENS: &[&str] = &[
    "added",
    "audio",
    "boi",
    "bos",
    "cls",
    "current",
    "draft",
    "each",
    "end",
    "eoi",
    "eos",
    "eot",
    "expected",
    "first",
    "image",
    "input",
    "invalid",
    "last",
    "mask",
    "max",
    "min",
    "new",
    "next",
    "num",
    "output",
    "pad",
    "per",
    "placeholder",
    "sep",
    "special",
    "start",
    "stop",
    "think",
    "unexpected",
    "unk",
    "unknown",
    "video",
    "vision",
];

/// Words before `key` that make it a credential.
const SECRET_KEYS: &[&str] = &[
    "access",
    "account",
    "admin",
    "api",
    "auth",
    "encryption",
    "hf",
    "license",
    "master",
    "ngc",
    "nvidia",
    "openai",
    "private",
    "secret",
    "signing",
    "subscription",
];

/// Parameters that are secret only in a URL.
const SIGNED_PARAMETERS: &[&str] = &[
    "key",
    "sig",
    "signature",
    "policy",
    "key-pair-id",
    "x-amz-signature",
    "x-goog-signature",
    "awsaccesskeyid",
    "ssec-key",
    "auth_key",
    "jwt",
];

/// How the last words in [`is_secret_name`] end. They rule out nearly every word of a report at once.
const ENDINGS: [&[u8; 3]; 11] =
    [b"ken", b"key", b"eys", b"ret", b"ion", b"ial", b"ase", b"swd", b"ass", b"pwd", b"ord"];

/// Whether a variable, flag or key of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let letters = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic()).as_bytes();
    if !letters
        .last_chunk()
        .is_some_and(|ending: &[u8; 3]| ENDINGS.contains(&&ending.map(|byte| byte.to_ascii_lowercase())))
    {
        return false;
    }
    let words = words_of(name);
    let mut backwards = words.rsplit(' ').filter(|word| !word.is_empty());
    let (last, before) = (backwards.next().unwrap_or(""), backwards.next().unwrap_or(""));
    match last {
        "token" if words.split(' ').any(|word| word == "max") => false,
        // `HF_HUB_DISABLE_IMPLICIT_TOKEN` is a switch.
        "token" => !TEXT_TOKENS.contains(&before) && before != "implicit",
        "key" | "keys" => SECRET_KEYS.contains(&before),
        "secret" => before != "pull",
        "apikey" | "authkey" | "authtoken" | "authorization" | "credential" | "passphrase" | "passwd" => true,
        "pass" | "pwd" => ["db", "proxy", "redis", "mysql", "registry"].contains(&before),
        _ => last.ends_with("password"),
    }
}

/// Lower-case words, split at punctuation and at camel-case humps.
fn words_of(name: &str) -> String {
    let mut words = String::with_capacity(name.len() + 4);
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_ascii_uppercase() {
            words.push(' ');
        }
        after_lower = c.is_ascii_lowercase();
        words.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
    }
    words
}

/// Replaces each secret with `***`.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut masked = String::new();
    let mut copied = 0;
    let mut at = 0;
    while let Some(word) = next_word(text, at) {
        at = word.end;
        for secret in secrets_at(text, word) {
            masked.push_str(&text[copied..secret.start]);
            masked.push_str(MASK);
            copied = secret.end;
            at = at.max(copied);
        }
    }
    if copied == 0 {
        return Cow::Borrowed(text);
    }
    Cow::Owned(masked + &text[copied..])
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn next_word(text: &str, from: usize) -> Option<Range<usize>> {
    let (bytes, belongs) = (text.as_bytes(), |byte: &u8| is_word(char::from(*byte)));
    let start = from + bytes[from..].iter().position(belongs)?;
    Some(start..start + bytes[start..].iter().take_while(|byte| belongs(byte)).count())
}

fn span(text: &str, start: usize, belongs: impl Fn(char) -> bool) -> Range<usize> {
    start..text[start..].find(|c| !belongs(c)).map_or(text.len(), |length| start + length)
}

/// The secrets that this word is or introduces, in order.
fn secrets_at(text: &str, word: Range<usize>) -> Vec<Range<usize>> {
    let (name, after) = (&text[word.clone()], &text[word.end..]);
    // Only a flag, or a variable whose `value:` follows, is parted from its value by a mere space.
    let is_prose = || !name.starts_with("--") && matches!(after.as_bytes(), [b' ', b'a'..=b'u' | b'w'..=b'z', ..]);
    let found = if is_issued(name) {
        Some(word)
    } else if name.starts_with("eyJ") && after.starts_with(".eyJ") {
        Some(span(text, word.start, |c| is_word(c) || c == '.'))
    } else if after.starts_with("://") {
        url_credentials(text, word.end + 3)
    } else if name.eq_ignore_ascii_case("bearer") && after.starts_with(' ') {
        Some(bare_value(text, word.end + 1)).filter(|value| looks_random(&text[value.clone()]))
    } else if name == "-----BEGIN" {
        private_key(text, word.end)
    } else if text[..word.start].ends_with(['?', '&']) && after.starts_with('=') {
        let signed = SIGNED_PARAMETERS.iter().any(|known| known.eq_ignore_ascii_case(name));
        (signed || is_secret_name(name)).then(|| bare_value(text, word.end + 1))
    } else if after.starts_with(['=', ':', ' ', '"', '\'', '\\', '\n']) && !is_prose() && is_secret_name(name) {
        return named_values(text, word);
    } else {
        None
    };
    found.into_iter().filter(|value| !is_placeholder(&text[value.clone()])).collect()
}

fn is_issued(word: &str) -> bool {
    word.len() >= SHORTEST_ISSUED
        && ISSUERS.iter().filter(|(prefix, least)| word.len() >= prefix.len() + least).any(|(prefix, least)| {
            word.strip_prefix(prefix).is_some_and(|rest| {
                // `hf_hub_download` and `hf_overrides` are names, whose words are short.
                let longest = rest.split(['_', '-']).map(str::len).max().unwrap_or(0);
                let mixed = rest.contains(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit());
                longest >= *least || (mixed && *prefix != "hf_")
            })
        })
}

/// Whether a word is too odd to be prose.
fn looks_random(word: &str) -> bool {
    let word = word.trim_end_matches(['.', ':']);
    let odd = |c: char| !c.is_ascii_lowercase();
    let is_measure = word.contains('.') && word.trim_end_matches(char::is_alphabetic).parse::<f64>().is_ok();
    !is_measure && (word.len() >= 20 || (word.len() >= 6 && word.chars().skip(1).any(odd)))
}

/// Whether a value only stands for a secret, or says that there is none.
fn is_placeholder(value: &str) -> bool {
    const NOTHING: &[&str] = &["", "none", "null", "nil", "true", "false", "empty", "str", "bool"];
    let variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    });
    // As in a usage message's `--api-key API_KEY`.
    let is_own_name = value.chars().all(|c| c.is_ascii_uppercase() || c == '_') && is_secret_name(value);
    variable
        || is_own_name
        || ["<", "{", "os.environ", "os.getenv"].iter().any(|start| value.starts_with(start))
        || NOTHING.iter().any(|word| word.eq_ignore_ascii_case(value))
        || value.chars().all(|c| c == '*' || c == '.')
}

/// The password of `user:password@host`, or a token that stands alone before the `@`.
fn url_credentials(text: &str, start: usize) -> Option<Range<usize>> {
    let authority = span(text, start, |c| !c.is_whitespace() && !"/\"'<>".contains(c));
    let user = &text[start..start + text[authority].rfind('@')?];
    match user.find(':') {
        Some(colon) if colon < 20 => Some(start + colon + 1..start + user.len()),
        _ => (user.len() >= 20).then_some(start..start + user.len()),
    }
}

fn private_key(text: &str, from: usize) -> Option<Range<usize>> {
    let label = span(text, from, |c| c.is_ascii_uppercase() || c == ' ');
    let is_key = text[label.clone()].ends_with("PRIVATE KEY") && text[label.end..].starts_with("-----");
    let start = is_key.then_some(label.end + 5)?;
    Some(start..text[start..].find("-----END").map_or(text.len(), |length| start + length))
}

fn bare_value(text: &str, start: usize) -> Range<usize> {
    span(text, start, |c| !c.is_whitespace() && !"\"'`\\,;&()[]}".contains(c))
}

/// A value in quotes, which may themselves be escaped, or else a bare one; and where it ends.
fn value_at(text: &str, start: usize) -> (Range<usize>, usize) {
    let quote = ["\"", "'", "\\\"", "\\'"].into_iter().find(|quote| text[start..].starts_with(quote));
    let Some(quote) = quote else {
        let value = bare_value(text, start);
        return (value.clone(), value.end);
    };
    let inside = span(text, start + quote.len(), |c| c != '\n' && !quote.ends_with(c));
    if !text[inside.end..].starts_with(['"', '\'']) {
        // The quote closed something earlier, or the line was cut short.
        let value = bare_value(text, inside.start);
        return (value.clone(), value.end);
    }
    let length = text[inside.clone()].trim_end_matches('\\').len();
    (inside.start..inside.start + length, inside.end + 1)
}

/// How a secret's name is joined to its value.
#[derive(Clone, Copy, PartialEq)]
enum Joint {
    /// `NAME=value`, `"name": "value"`, `--flag value`: a value surely follows.
    Certain,
    /// `token: value`, `token = value`: prose or code may follow instead.
    Doubtful,
}

/// Skips from the end of a secret's name to the start of its value.
fn value_start(text: &str, name: Range<usize>) -> Option<(usize, Joint)> {
    let is_flag = text[name.clone()].starts_with("--");
    let closed = span(text, name.end, |c| "\\\"']".contains(c)).end;
    let gap = span(text, closed, |c| c == ' ').end;
    let blanks = |from| span(text, from, |c| c.is_whitespace() || c == '\\' || c == ',').end;
    // A backslash that escapes the value's quote belongs to the value.
    let before_quote = |at: usize| at - usize::from(text[..at].ends_with('\\') && text[at..].starts_with(['"', '\'']));
    let next = blanks(closed);
    let rest = &text[gap..];
    if rest.starts_with("==") || rest.starts_with("::") {
        None
    } else if rest.starts_with('=') && gap == name.end {
        Some((gap + 1, Joint::Certain))
    } else if rest.starts_with(['=', ':']) {
        let is_variable = !text[name].contains(|c: char| c.is_ascii_lowercase());
        let joint = if is_variable && rest.starts_with(':') { Joint::Certain } else { Joint::Doubtful };
        Some((span(text, gap + 1, |c| c == ' ' || c == '\t').end, joint))
    } else if let Some(key) = ["value:", "\"value\":", "'value':"].iter().find(|key| text[next..].starts_with(**key)) {
        // A Kubernetes variable, whose value follows its name under another key.
        Some((span(text, next + key.len(), |c| c == ' ').end, Joint::Certain))
    } else if is_flag && next > closed {
        let item = if text[next..].starts_with("- ") { next + 2 } else { before_quote(next) };
        (!text[item..].trim_start_matches(['"', '\'', '\\']).starts_with('-')).then_some((item, Joint::Certain))
    } else {
        None
    }
}

fn named_values(text: &str, name: Range<usize>) -> Vec<Range<usize>> {
    const PROSE: &[&str] = &["and", "argument", "flag", "for", "in", "is", "option", "or", "to", "was", "with"];
    let is_header = text[name.clone()].to_ascii_lowercase().ends_with("authorization");
    let Some((mut at, joint)) = value_start(text, name) else {
        return Vec::new();
    };
    let in_list = text[at..].starts_with('[');
    at += usize::from(in_list);
    let mut values = Vec::new();
    loop {
        let (mut value, end) = value_at(text, at);
        let quoted = value.start > at;
        let scheme = ["Bearer ", "bearer ", "Basic ", "Token ", "token "]
            .into_iter()
            .find(|scheme| text[value.start..].starts_with(scheme));
        let scheme = scheme.filter(|_| is_header);
        if let Some(scheme) = scheme {
            value = bare_value(text, value.start + scheme.len());
        }
        let found = &text[value.clone()];
        let is_code = !quoted && text[value.end..].starts_with(['(', '[']);
        let believed = quoted || scheme.is_some() || joint == Joint::Certain || looks_random(found);
        if believed && !is_code && !is_placeholder(found) && !PROSE.contains(&found.trim_end_matches('.')) {
            values.push(value.clone());
        }
        at = end.max(value.end);
        if !in_list || !text[at..].starts_with(',') {
            return values;
        }
        at = span(text, at + 1, |c| c == ' ').end;
    }
}

#[cfg(test)]
mod tests;
