//! What the words in a name say about its value, wherever in the name they stand.

use super::values;

/// How surely a name holds a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    No,
    /// As `key`: only a value that looks generated is one.
    Possible,
    /// As `token`, which is also a piece of a model's text: any value but a number is one.
    Likely,
    Sure,
}

/// Words that make `key` or `token` a credential.
const OWNERS: &str = "access account admin anthropic api app auth aws azure bearer bot client consumer db deploy \
    encryption gemini gh git github gitlab google hf hub huggingface id jwt licence license master mlflow modelscope \
    mysql ngc nvidia oauth openai postgres private proxy redis refresh registry sas secret security service session \
    shared signing slack smtp storage subscription vault wandb webhook";
/// Words before `token` that make it a piece of a model's text.
const TEXT_TOKENS: &str = "added audio boi bos cls current decoded draft each end eoi eos eot expected first image \
    implicit input invalid last mask new next output pad per placeholder sep special start stop think unexpected unk \
    unknown video vision";
/// Words before `key` that make it a key to look something up by.
const LOOKUP_KEYS: &str = "affinity answer cache column config content dict field foreign group hash idempotency index input \
    label lookup map message metadata metric object output partition primary prompt pub public query reward routing \
    shard sort text topology";
/// Words that say, after a secret's name, that the value is something about the secret.
const ABOUT: &str = "arn backend budget cmd command count dir directory disabled enabled endpoint env environment \
    expiration expires expiry field file filename files format header helper ids index len length lifetime limit \
    location method mode name names namespace path policy prefix provider rate ref required size source stdin store \
    timeout ttl type uri url usage var variable version volume";
/// Words that make a name a count or a switch.
const MEASURES: &str = "allow disable enable max min num";
/// Every telling word has one of these, which rule out nearly all other words at once.
const STEMS: [&[u8; 3]; 13] =
    [b"tok", b"key", b"sec", b"pas", b"pwd", b"_pw", b"cre", b"aut", b"pat", b"coo", b"jwt", b"sas", b"bea"];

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

/// Written as environment variables are.
pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

pub fn secrecy(name: &str) -> Secrecy {
    // A slip in a flag's name makes vLLM print its value in the error.
    let is_slip = |flag: &&str| name.len().abs_diff(flag.len()) <= 1 && strsim::osa_distance(name, flag) == 1;
    if name.starts_with("--") && ["--api-key", "--hf-token"].iter().any(is_slip) {
        return Secrecy::Sure;
    }
    let is_stem = |three: &[u8]| STEMS.contains(&&[three[0], three[1], three[2]].map(|b| b.to_ascii_lowercase()));
    if name.len() > 128 || !name.as_bytes().windows(3).any(is_stem) {
        return Secrecy::No;
    }
    let words = words_of(name);
    let of_word = |index: usize| {
        let (earlier, later) = (&words[..index], &words[index + 1..]);
        let said = of_word(name, earlier.last().map_or("", String::as_str), &words[index], later.is_empty());
        match later {
            _ if said == Secrecy::No || later.iter().any(|word| is_among(ABOUT, word)) => Secrecy::No,
            [.., last] if last == "id" => said.min(Secrecy::Possible),
            _ if earlier.iter().any(|word| is_among(MEASURES, word)) => said.min(Secrecy::Possible),
            _ => said,
        }
    };
    (0..words.len()).map(of_word).max().unwrap_or(Secrecy::No)
}

fn of_word(name: &str, before: &str, word: &str, is_last: bool) -> Secrecy {
    // `APIKEY` and `hftoken` are two words without a break.
    let split = ["key", "token", "secret", "pass"].into_iter().find_map(|ending| {
        word.strip_suffix(ending).filter(|owner| is_among(OWNERS, owner)).map(|owner| (owner, ending))
    });
    let (before, word) = split.unwrap_or((before, word));
    let is_owned = || is_among(OWNERS, before);
    let ends_variable = is_last && is_variable(name) && !before.is_empty();
    let sure_if = |holds: bool| if holds { Secrecy::Sure } else { Secrecy::Possible };
    match word {
        "token" if is_among(TEXT_TOKENS, before) => Secrecy::Possible,
        "token" if is_last && !is_owned() => Secrecy::Likely,
        "token" => sure_if(is_owned()),
        "key" | "keys" if is_among(LOOKUP_KEYS, before) => Secrecy::No,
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
    let word = word.trim_end_matches('s').to_ascii_lowercase();
    ["password", "passwd", "passphrase", "passcode"].iter().any(|ending| word.ends_with(ending))
}

/// Whether a variable, flag or key of this name holds a secret, whatever its value looks like.
pub fn is_secret_name(name: &str) -> bool {
    secrecy(name) >= Secrecy::Likely
}

/// Whether `value`, given to `name`, is a secret and not a reference to one, its path or a switch.
pub fn is_secret(name: &str, value: &str) -> bool {
    holds_secret(name, secrecy(name), value)
}

pub fn holds_secret(name: &str, secrecy: Secrecy, value: &str) -> bool {
    let is_secret = match secrecy {
        Secrecy::No => false,
        Secrecy::Possible => values::looks_generated(value),
        Secrecy::Likely => !values::is_measure(value),
        Secrecy::Sure => true,
    };
    is_secret && !values::is_placeholder(value) && !values::is_path(value) && !names_a_secret(name, value)
}

/// Kubernetes and Helm give a Secret's name, or that of a key in it, as in `authSecret: ngc-api`.
fn names_a_secret(name: &str, value: &str) -> bool {
    let is_label = value.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c));
    if !is_label || name.contains(['_', '-']) || is_variable(name) || values::looks_generated(value) {
        return false;
    }
    let is_telling = |word: &str| is_among("token key secret password", word);
    match words_of(name).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["secret"] => value.contains('-'),
        [.., owner, "secret"] => !is_among("api app client consumer jwt session shared signing webhook", owner),
        [.., "secret", "key"] => value.split(['-', '_', '.']).next_back().is_some_and(is_telling),
        _ => false,
    }
}
