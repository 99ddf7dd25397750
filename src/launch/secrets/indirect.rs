//! Finds secrets that are not next to their name: those passed through a variable or a pipe, or in a URL's path.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};

use crate::launch::model::Language;
use crate::launch::text::{Span, span_of};
use crate::report::redact::{self, Secret};

/// Together, these limit the size of the expanded text.
const MAX_USES: usize = 4096;
const MAX_VALUE: usize = 256;

/// A literal word, with any quotes.
const VALUE: &str = r#"['"]?(?<value>[^\s'"$`;|<>()\\]+)['"]?"#;
const ECHO: &str = r#"(?:echo|printf) +(?:-n +|['"]?%s['"]? +)?"#;

/// Shell idioms that pass a secret: a literal that must be present, and a pattern. With no `name` group, the value is
/// always a secret.
const IDIOMS: [(&str, &str); 7] = [
    (">", r#"ECHO VALUE *>+ *\S*?(?<name>[\w-]+)['"]?(?:\s|$)"#),
    ("=$(", r"(?<name>\w+)=\$\(ECHO VALUE"),
    ("<<<", r"read +(?:-\w+ +)*(?<name>\w+) *<<< *VALUE"),
    ("sudo -S", r"ECHO VALUE *\| *sudo -S"),
    ("create secret", r#"--from-literal[= ]['"]?[\w.-]+=VALUE"#),
    ("machine ", r"\slogin +\S+\s+password +VALUE"),
    ("--password-stdin", r#"--password-stdin[^\n]*[^<]<<-? *['"]?\w+['"]?\n\s*VALUE"#),
];

fn compiled(pattern: &str) -> Regex {
    let pattern = pattern.replace("ECHO ", ECHO).replace("VALUE", VALUE);
    // Unicode's word class is slow to compile.
    Regex::new(&pattern.replace(r"\w", "[0-9A-Za-z_]")).expect("the patterns are tested")
}

pub fn secrets(text: &str, language: Language) -> Vec<Secret> {
    [in_idioms(text), in_urls(text), in_variables(text, language)].concat()
}

fn in_idioms(text: &str) -> Vec<Secret> {
    static PATTERNS: [OnceLock<Regex>; IDIOMS.len()] = [const { OnceLock::new() }; IDIOMS.len()];
    let secret = |found: Captures| {
        let (name, value) = (found.name("name").map_or("PASSWORD", |name| name.as_str()), found.name("value")?);
        (redact::is_secret_name(name) && redact::is_secret(name, value.as_str()))
            .then(|| Secret::new(value.range(), name))
    };
    let present = IDIOMS.iter().zip(&PATTERNS).filter(|((needed, _), _)| text.contains(needed));
    let patterns = present.map(|((_, pattern), cell)| cell.get_or_init(|| compiled(pattern)));
    patterns.flat_map(|pattern| pattern.captures_iter(text)).filter_map(secret).collect()
}

/// A webhook's address is its credential.
fn in_urls(text: &str) -> Vec<Secret> {
    let is_url = |word: &&str| word.contains("https://") && !word.contains("huggingface.co/");
    let urls = text.split(|c: char| c.is_whitespace() || "\"'?".contains(c)).filter(is_url);
    let is_token = |part: &&str| {
        part.len() >= 20
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && redact::looks_random(part)
    };
    let secret = |part: &str| Secret::new(span_of(text, part), "");
    urls.flat_map(|url| url.split('/').skip(3)).filter(is_token).map(secret).collect()
}

/// Expands each variable where it is used. If the value is a secret there, so is its definition.
fn in_variables(text: &str, language: Language) -> Vec<Secret> {
    static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?:^|[\s;])(?<name>\w+)=VALUE"));
    static IN_POD: LazyLock<Regex> = LazyLock::new(|| compiled(r"name: (?<name>\w+),?\s+value: VALUE"));
    static IN_PYTHON: LazyLock<Regex> =
        LazyLock::new(|| compiled(r#"(?m)^[ \t]*(?<name>\w+)(?:: str)? *= *['"](?<value>[^\s'"\\]+)['"]"#));
    static USE: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?<use>\$(?:\{\w+\}|\(\w+\)|\w+))"));
    static USE_IN_PYTHON: LazyLock<Regex> = LazyLock::new(|| compiled(r"(?<use>\{\w+\}|\w+)"));
    let (definitions, uses): (&[&LazyLock<Regex>], _) = match language {
        Language::Python => (&[&IN_PYTHON], &USE_IN_PYTHON),
        _ if !text.contains('$') => return Vec::new(),
        Language::Yaml => (&[&ASSIGNED, &IN_POD], &USE),
        _ => (&[&ASSIGNED], &USE),
    };
    let mut literals = HashMap::<&str, Vec<Span>>::new();
    for found in definitions.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        let Some((name, value)) = found.name("name").zip(found.name("value")) else { continue };
        // In a flow mapping, the brace is not the value's.
        let length = value.as_str().trim_end_matches(['}', ']', ',']).len();
        let is_whole = !text[value.end()..].starts_with(['$', '(', '`']);
        if is_whole && (1..=MAX_VALUE).contains(&length) {
            literals.entry(name.as_str()).or_default().push(value.start()..value.start() + length);
        }
    }
    let (mut expanded, mut done, mut placed) = (String::new(), 0, Vec::new());
    for used in uses.captures_iter(text).filter_map(|found| found.name("use")) {
        let name = used.as_str().trim_matches(['$', '{', '}', '(', ')']);
        let is_bare = name == used.as_str();
        let is_given = text[..used.start()].trim_end_matches(' ').ends_with(['=', '(', ',', ':']);
        let is_value = !is_bare || (is_given && !text[used.end()..].starts_with(['=', '.', '(', '[']));
        let Some(literal) = literals.get(name).and_then(|all| all.last()).filter(|_| is_value) else { continue };
        let quote = if is_bare { "\"" } else { "" };
        expanded.extend([&text[done..used.start()], quote]);
        placed.push((name, expanded.len()..expanded.len() + literal.len()));
        expanded.extend([&text[literal.clone()], quote]);
        done = used.end();
        if placed.len() == MAX_USES {
            break;
        }
    }
    let found = if placed.is_empty() { Vec::new() } else { redact::find(&(expanded + &text[done..])) };
    let is_secret = |place: &Span| {
        let around = found.get(found.partition_point(|secret| secret.span.end <= place.start));
        around.is_some_and(|secret| secret.span.start <= place.start && place.end <= secret.span.end)
    };
    let mut secrets = Vec::new();
    for (name, _) in placed.iter().filter(|(_, place)| is_secret(place)) {
        secrets.extend(literals.remove(name).into_iter().flatten().map(|span| Secret::new(span, name)));
    }
    secrets
}
