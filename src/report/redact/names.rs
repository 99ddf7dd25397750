//! Judges from the words in a name whether its value is a secret.

use super::table::TABLE;

/// How surely a name holds a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    No,
    /// Such as `key`: the value is a secret only if it looks generated.
    Possible,
    /// Such as `token`, which also means a piece of a model's text: any value but a number is a secret.
    Likely,
    Sure,
}

/// Whether `word` is in a list of lower-case words.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Lower-case words, split at digits, punctuation and camel-case humps.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether the name is in upper case, like an environment variable.
pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

/// Every word that `of_word` knows holds one of these, so this rules out most names without splitting them.
const STEMS: [&[u8; 3]; 13] =
    [b"tok", b"key", b"sec", b"pas", b"pwd", b"_pw", b"cre", b"aut", b"pat", b"coo", b"jwt", b"sas", b"bea"];

pub fn secrecy(name: &str) -> Secrecy {
    // After a typo in a flag's name, vLLM prints its value in the error.
    let is_typo = |flag: &&str| name.len().abs_diff(flag.len()) <= 1 && strsim::osa_distance(name, flag) == 1;
    if name.starts_with("--") && ["--api-key", "--hf-token"].iter().any(is_typo) {
        return Secrecy::Sure;
    }
    let is_stem = |three: &[u8; 3]| STEMS.contains(&&three.map(|byte| byte.to_ascii_lowercase()));
    if name.len() > 128 || !name.as_bytes().array_windows().any(is_stem) {
        return Secrecy::No;
    }
    let words = words_of(name);
    let of_word = |index: usize| {
        let (earlier, later) = (&words[..index], &words[index + 1..]);
        let said = of_word(name, earlier.last().map_or("", String::as_str), &words[index], later.is_empty());
        match later {
            _ if said == Secrecy::No || later.iter().any(|word| is_among(&TABLE.metadata, word)) => Secrecy::No,
            [.., last] if last == "id" => said.min(Secrecy::Possible),
            _ if earlier.iter().any(|word| is_among(&TABLE.limits_and_switches, word)) => said.min(Secrecy::Possible),
            _ => said,
        }
    };
    (0..words.len()).map(of_word).max().unwrap_or(Secrecy::No)
}

#[expect(clippy::match_same_arms, reason = "the arms are grouped by word, and their order matters")]
fn of_word(name: &str, before: &str, word: &str, is_last: bool) -> Secrecy {
    // `APIKEY` and `hftoken` are two words without a break.
    let split = ["key", "token", "secret", "pass"].into_iter().find_map(|ending| {
        word.strip_suffix(ending).filter(|owner| is_among(&TABLE.owners, owner)).map(|owner| (owner, ending))
    });
    let (before, word) = split.unwrap_or((before, word));
    let is_owned = || is_among(&TABLE.owners, before);
    let ends_variable = is_last && is_variable(name) && !before.is_empty();
    let sure_if = |holds: bool| if holds { Secrecy::Sure } else { Secrecy::Possible };
    match word {
        "token" if is_among(&TABLE.text_tokens, before) => Secrecy::Possible,
        "token" if is_last && !is_owned() => Secrecy::Likely,
        "token" => sure_if(is_owned()),
        "key" | "keys" if is_among(&TABLE.lookup_keys, before) => Secrecy::No,
        "key" => sure_if(is_owned() || ends_variable),
        "secret" | "secrets" if before == "pull" => Secrecy::No,
        "secret" => sure_if(is_last || is_variable(name)),
        "keys" | "tokens" | "secrets" if is_owned() => Secrecy::Sure,
        "pass" | "pw" | "pat" | "sas" => sure_if(is_last && (is_owned() || ends_variable) || name == "--pass"),
        "auth" if is_last => sure_if(ends_variable || before == "basic"),
        "pwd" => sure_if(name != "PWD"),
        "keys" | "secrets" | "jwt" | "bearer" => Secrecy::Possible,
        "authorization" | "cookie" | "credential" | "credentials" | "creds" => sure_if(is_last || is_variable(name)),
        _ if is_password(word) => Secrecy::Sure,
        _ => Secrecy::No,
    }
}

pub fn is_password(word: &str) -> bool {
    let word = word.trim_end_matches('s').as_bytes();
    let ends_with =
        |ending: &&str| word[word.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes());
    ["password", "passwd", "passphrase", "passcode"].iter().any(ends_with)
}

/// Whether a variable, flag or key of this name holds a secret, whatever its value looks like.
pub fn is_secret_name(name: &str) -> bool {
    secrecy(name) >= Secrecy::Likely
}
