//! Judges a value by its form: whether it looks generated, or is only a path, placeholder or reference.

use super::names::{Secrecy, is_among, is_secret_name, is_variable, secrecy, words_of};
use super::table::TABLE;

pub const MIN_PREFIXED_TOKEN: usize = 18;

/// Whether `value`, given to `name`, is a secret and not a reference to one, its path or a switch.
pub fn is_secret(name: &str, value: &str) -> bool {
    holds_secret(name, secrecy(name), value)
}

pub fn holds_secret(name: &str, secrecy: Secrecy, value: &str) -> bool {
    let is_secret = match secrecy {
        Secrecy::No => false,
        Secrecy::Possible => looks_generated(value),
        Secrecy::Likely => !is_number(value),
        Secrecy::Sure => true,
    };
    is_secret && !is_placeholder(value) && !is_path(value) && !names_a_secret(name, value)
}

/// Kubernetes and Helm give a Secret's name, or that of a key in it, as in `authSecret: ngc-api`.
fn names_a_secret(name: &str, value: &str) -> bool {
    let is_label = value.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c));
    if !is_label || name.contains(['_', '-']) || is_variable(name) || looks_generated(value) {
        return false;
    }
    let is_secret_word = |word: &str| is_among("token key secret password", word);
    match words_of(name).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["secret"] => value.contains('-'),
        [.., owner, "secret"] => !is_among("api app client consumer jwt session shared signing webhook", owner),
        [.., "secret", "key"] => value.split(['-', '_', '.']).next_back().is_some_and(is_secret_word),
        _ => false,
    }
}

pub fn has_issuer_prefix(word: &str) -> bool {
    TABLE.issuers.iter().any(|(prefix, &least)| {
        word.strip_prefix(prefix).filter(|rest| rest.len() >= least).is_some_and(|rest| {
            // `hf_hub_download` and `hf_overrides` are names, whose words are short.
            let longest = rest.split(['_', '-']).map(str::len).max().unwrap_or(0);
            let mixed = rest.contains(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit());
            longest >= least || (mixed && prefix != "hf_")
        })
    })
}

pub fn is_prose(word: &str) -> bool {
    is_among(&TABLE.prose, word.trim_end_matches(['.', ':', '!']))
}

/// Whether it is too long for a word of a sentence, or has a digit, punctuation or a capital inside.
pub fn is_unlike_a_word(word: &str) -> bool {
    let word = word.trim_end_matches(['.', ':']);
    word.len() >= 20 || (word.len() >= 4 && word.chars().skip(1).any(|c| !c.is_ascii_lowercase()))
}

/// A count, or a figure such as `12.51ms`.
pub fn is_number(value: &str) -> bool {
    let value = value.trim_start_matches('[');
    let figure = if value.contains('.') { value.trim_end_matches(char::is_alphabetic) } else { value };
    figure.len() < 8 && figure.parse::<f64>().is_ok()
}

pub fn is_path(value: &str) -> bool {
    // A user's name can be hard to pronounce, but base64 is not all in lower case.
    let is_random = |part: &str| looks_random(part) && !part.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_base64 = value.contains(['+', '=']) || (!value.contains('.') && value.split('/').any(is_random));
    ["/", "~/", "./", "../", "file://"].iter().any(|start| value.starts_with(start)) && !is_base64
}

/// Whether a value only stands for a secret, or says that there is none.
pub fn is_placeholder(value: &str) -> bool {
    let is_name = |name: &str| {
        let name = name.strip_suffix(|c: char| c.is_ascii_digit()).unwrap_or(name);
        name.len() <= 40 && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
    };
    let expands = |after: &str| {
        let name = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        let is_opened = after.strip_prefix(['{', '(']).is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        is_opened || (name.len() > 2 && is_variable(name) && !looks_generated(name))
    };
    let is_wrapped = |(open, close)| value.starts_with(open) && (value.ends_with(close) || is_name(&value[1..]));
    value.strip_prefix(['$', '*']).is_some_and(|name| is_name(name) || name.starts_with(['{', '(']) || name == "@")
        || value.split('$').skip(1).any(expands)
        || [('<', '>'), ('%', '%'), ('`', '`')].into_iter().any(is_wrapped)
        || (value.starts_with('{') && !looks_generated(value))
        || ["{{", "%(", "os.environ", "os.getenv"].iter().any(|start| value.starts_with(start))
        // As in a usage message's `--api-key API_KEY`.
        || (is_name(value) && is_variable(value) && is_secret_name(value))
        || is_among(&TABLE.non_values, value)
        || value.chars().all(|c| "*.…".contains(c))
}

/// Whether it is a digest or a UUID. Revisions and many keys both look like this.
pub fn is_hexadecimal(value: &str) -> bool {
    value.bytes().filter(u8::is_ascii_hexdigit).count() >= 20
        && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        && value.contains(char::is_alphabetic)
}

pub fn is_base64(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

/// Whether a program seems to have generated it. This is looser than [`looks_random`], for a value with a suspicious
/// name.
pub fn looks_generated(value: &str) -> bool {
    let is_noisy = |run: &str| run.len() >= 10 && noise(run) >= 5.max(run.len() * 3 / 10);
    !value.contains(' ') && (is_hexadecimal(value) || runs(value).any(is_noisy))
}

/// Whether it has a run of letters and digits that is too random to be a name. A hex digest does not count.
pub fn looks_random(value: &str) -> bool {
    runs(value).any(|run| {
        let is_hex = run.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit());
        let distinct = run.bytes().fold(0_u128, |seen, byte| seen | 1 << byte).count_ones();
        run.len() >= 14 && !is_hex && distinct >= 10 && noise(run) >= 9.max(run.len() * 2 / 5)
    })
}

fn runs(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric())
}

/// How many characters of a run belong to no word or long number. `Qwen3ForCausalLM` has three.
fn noise(run: &str) -> usize {
    let bytes = run.as_bytes();
    let is_break = |at: usize| {
        let (before, here) = (bytes[at - 1], bytes[at]);
        let starts_word = before.is_ascii_lowercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        before.is_ascii_digit() != here.is_ascii_digit() || (here.is_ascii_uppercase() && starts_word)
    };
    let (mut noise, mut start) = (0, 0);
    for end in (1..bytes.len()).filter(|&at| is_break(at)).chain([bytes.len()]) {
        let part = &run[start..end];
        noise += if is_pronounceable(part) { 0 } else { part.len() };
        start = end;
    }
    noise
}

/// Whether it could be an English-like word, or is a number such as a date.
fn is_pronounceable(part: &str) -> bool {
    if part.starts_with(|c: char| c.is_ascii_digit()) {
        return part.len() >= 4;
    }
    let word = part.to_ascii_lowercase();
    let is_vowel = |c: char| "aeiouy".contains(c);
    let is_rare = |c: char| "jqxz".contains(c);
    let starts_well = || {
        word.starts_with(['a', 'e', 'i', 'o', 'u'])
            || word[1..].starts_with(is_vowel)
            || is_among(&TABLE.onsets, &word[..2])
    };
    let can_follow_j_or_q = |after: &str| after.is_empty() || after.starts_with(|c| is_vowel(c) || c == 'w');
    word.len() >= 3
        && starts_well()
        && word.matches(is_vowel).count() * 6 >= word.len()
        && word.matches(is_rare).count() * 4 <= word.len()
        && word.split(is_vowel).all(|consonants| consonants.len() < 5)
        && word.split(['j', 'q']).skip(1).all(can_follow_j_or_q)
}
