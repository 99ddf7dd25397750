//! What a value's own form says: that it was generated, or that it only stands for a secret.

use super::names::{is_among, is_secret_name, is_variable};

/// Prefixes that issuers give their tokens, and the fewest characters that follow.
const ISSUERS: &[(&str, usize)] = &[
    ("hf_", 20),
    ("api_org_", 20),
    ("nvapi-", 12),
    ("sk-", 16),
    ("sk_live_", 16),
    ("ghp_", 20),
    ("gho_", 20),
    ("ghs_", 20),
    ("ghu_", 20),
    ("ghr_", 20),
    ("github_pat_", 20),
    ("glpat-", 16),
    ("glrt-", 16),
    ("xoxb-", 16),
    ("xoxp-", 16),
    ("xapp-", 16),
    ("dckr_pat_", 16),
    ("wandb_v1_", 16),
    ("gsk_", 20),
    ("xai-", 40),
    ("pplx-", 30),
    ("r8_", 30),
    ("rpa_", 30),
    ("npm_", 30),
    ("pypi-", 40),
    ("lsv2_", 30),
    ("tskey-", 20),
    ("dapi", 32),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 30),
];
pub const SHORTEST_ISSUED: usize = 18;

/// Words that follow a secret's name in a sentence about it.
const PROSE: &str = "a an and are argument at authentication be but by can cannot could denied does error expected \
    expired failed flag for found from has have if in incorrect instead invalid is it may missing must needed not of \
    ok on option or parameter please provided rejected required see set should so that the this to too unauthorized \
    use value was when which will with wrong you your";
/// The pairs of consonants that words start with.
const ONSETS: &str = "bl br ch cl cr dr fl fr gl gr kn ll ph pl pr qw sc sh sk sl sm sn sp st sw th tr tw wh wr";
const NOTHING: &str = "none null nil true false yes no on off 0 1 ~ - | |- > >- empty unset undefined redacted masked hidden \
    str bool int optional string";

pub fn is_issued(word: &str) -> bool {
    ISSUERS.iter().any(|&(prefix, least)| {
        word.strip_prefix(prefix).filter(|rest| rest.len() >= least).is_some_and(|rest| {
            // `hf_hub_download` and `hf_overrides` are names, whose words are short.
            let longest = rest.split(['_', '-']).map(str::len).max().unwrap_or(0);
            let mixed = rest.contains(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit());
            longest >= least || (mixed && prefix != "hf_")
        })
    })
}

pub fn is_prose(word: &str) -> bool {
    is_among(PROSE, word.trim_end_matches(['.', ':', '!']))
}

/// Not a word of a sentence: it has a digit, a mark or a capital inside it.
pub fn is_odd(word: &str) -> bool {
    let word = word.trim_end_matches(['.', ':']);
    word.len() >= 20 || (word.len() >= 4 && word.chars().skip(1).any(|c| !c.is_ascii_lowercase()))
}

/// A count, or a figure such as `12.51ms`.
pub fn is_measure(value: &str) -> bool {
    let value = value.trim_start_matches('[');
    let figure = if value.contains('.') { value.trim_end_matches(char::is_alphabetic) } else { value };
    figure.len() < 8 && figure.parse::<f64>().is_ok()
}

pub fn is_path(value: &str) -> bool {
    let is_base64 = value.contains(['+', '=']) || (!value.contains('.') && value.split('/').any(looks_random));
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
        || is_among(NOTHING, value)
        || value.chars().all(|c| "*.…".contains(c))
}

/// A digest or a UUID, which a revision and many a key both are.
pub fn is_hexadecimal(value: &str) -> bool {
    value.bytes().filter(u8::is_ascii_hexdigit).count() >= 20
        && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        && value.contains(char::is_alphabetic)
}

pub fn is_base64(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

/// A program made it up. The test is looser than [`looks_random`], for a value whose name raises the suspicion.
pub fn looks_generated(value: &str) -> bool {
    let is_noisy = |run: &str| run.len() >= 10 && noise(run) >= 5.max(run.len() * 3 / 10);
    !value.contains(' ') && (is_hexadecimal(value) || runs(value).any(is_noisy))
}

/// Whether it has a stretch of letters and digits too disorderly to be a name. A digest has none.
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
        noise += if is_word(part) { 0 } else { part.len() };
        start = end;
    }
    noise
}

/// It could be read aloud, or is a figure such as a date.
fn is_word(part: &str) -> bool {
    if part.starts_with(|c: char| c.is_ascii_digit()) {
        return part.len() >= 4;
    }
    let word = part.to_ascii_lowercase();
    let is_vowel = |c: char| "aeiouy".contains(c);
    let is_rare = |c: char| "jqxz".contains(c);
    let starts_well = || {
        word.starts_with(['a', 'e', 'i', 'o', 'u']) || word[1..].starts_with(is_vowel) || is_among(ONSETS, &word[..2])
    };
    word.len() >= 3
        && starts_well()
        && word.matches(is_vowel).count() * 6 >= word.len()
        && word.matches(is_rare).count() * 4 <= word.len()
        && word.split(is_vowel).all(|consonants| consonants.len() < 5)
        && word
            .split(['j', 'q'])
            .skip(1)
            .all(|after| after.starts_with(|c| is_vowel(c) || c == 'w') || after.is_empty())
}
