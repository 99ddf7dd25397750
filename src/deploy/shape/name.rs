//! What a model's name says: its size, and its row in the built-in table.

use super::{
    Precision,
    table::{ModelRow, ROWS},
};

/// Words for a model that was trained further, and kept its shape.
const TUNINGS: &str =
    "instruct chat base it hf thinking reasoning plus exp terminus speciale zero preview unsloth bf16";
/// Other words in the names of published checkpoints.
const PUBLISHED_WORDS: &str = "meta deepseek r1 quantized dynamic block";
/// Words for a model that is named after the one that it drafts for, or was cut down from.
const DERIVATIVES: &str = "eagle eagle2 eagle3 speculator draft dflash medusa pruned reap random dummy assistant";

#[derive(Default)]
pub struct Identity {
    /// The parameters that the name states.
    pub billions: Option<f64>,
    pub row: Option<&'static ModelRow>,
}

/// `name` is a repository or a path. Its last part that says anything counts.
pub fn identify(name: &str) -> Identity {
    let name = name.to_ascii_lowercase();
    let found = name.rsplit('/').find_map(|part| {
        if words(part).any(|word| DERIVATIVES.split(' ').any(|derivative| derivative == word)) {
            return Some(Identity::default());
        }
        let size = size_in(part);
        let row = family(part, size.as_deref());
        (size.is_some() || row.is_some()).then(|| Identity { billions: size.as_deref().and_then(billions), row })
    });
    found.unwrap_or_default()
}

/// Whether a name is that of a repository which holds a row's model as it was published, perhaps quantized.
pub fn is_original(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let Some((row, (owner, model))) = identify(&name).row.zip(name.split_once('/')) else { return false };
    let is_expected = |word: &str| {
        words(row.families).chain(words(owner)).chain(words(PUBLISHED_WORDS)).any(|known| known == word)
            || is_same_architecture(word)
            || Precision::in_name(word).is_some()
            // A size, a count of active parameters or a version, such as `8b`, `a3b` or `v0`.
            || word.trim_start_matches(['a', 'v']).starts_with(|c: char| c.is_ascii_digit())
    };
    !owner.is_empty() && !owner.starts_with(['.', '~']) && !model.contains('/') && words(model).all(is_expected)
}

/// vLLM tells an embedding model by its sentence-transformers files. Its config is that of a generator.
pub fn is_pooling(name: &str) -> bool {
    words(&name.to_ascii_lowercase()).any(|word| matches!(word, "embedding" | "embed" | "gte" | "e5"))
}

pub fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric())
}

/// `128k` or `1m`: a variant whose context is not its family's.
fn is_context(word: &str) -> bool {
    matches!(word.as_bytes(), [b'1'..=b'9', b'm'])
        || word.strip_suffix('k').is_some_and(|number| number.parse::<u32>().is_ok())
}

/// The first word that states a size, such as `72b`, `8x7b` or `135m`.
fn size_in(name: &str) -> Option<String> {
    let mut words = name.split(['-', ' ', ':', ',']).flat_map(|word| match word.as_bytes() {
        [b'0'..=b'9', b'_', b'0'..=b'9', b'b'] => vec![word.replace('_', ".")],
        _ => word.split('_').map(|word| word.replace(".gguf", "")).collect(),
    });
    words.find(|word| billions(word).is_some())
}

fn billions(size: &str) -> Option<f64> {
    let number = |text: &str| {
        let is_plain = text.len() <= 5 && text.bytes().all(|b| b.is_ascii_digit() || b == b'.');
        text.parse::<f64>().ok().filter(|&number| is_plain && number > 0.0)
    };
    let (count, unit) = size.split_at_checked(size.len().checked_sub(1)?)?;
    match (count.split_once('x'), unit) {
        // Experts share the attention layers.
        (Some((experts, each)), "b") => Some((number(experts)? * number(each)? * 0.82).round()),
        (None, "b") => number(count),
        (None, "m") => number(count).filter(|&millions| millions >= 10.0).map(|m| m / 1000.0),
        _ => None,
    }
}

/// The row with this size whose family is the longest found in the name. `qwen3+2507` also needs the word `2507`.
fn family(name: &str, size: Option<&str>) -> Option<&'static ModelRow> {
    let name = name.replace('_', ".");
    let is_named = |family: &&str| {
        let mut parts = family.split('+');
        parts.next().is_some_and(|stem| names_family(&name, stem, size))
            && parts.all(|needed| words(&name).any(|word| word == needed))
    };
    let rows = ROWS.iter().filter(|row| row.size == size.unwrap_or("-"));
    let matches =
        rows.filter_map(|row| Some((row.families.split(',').filter(is_named).max_by_key(|one| one.len())?, row)));
    let (family, row) = matches.max_by_key(|(family, _)| family.len())?;
    // A variant with another context is another model, unless the table lists it.
    words(&name).filter(|word| is_context(word)).all(|word| family.contains(word)).then_some(row)
}

/// `qwen3` names neither Qwen3.5 nor Qwen3-Omni: up to the size or the quantization, only words
/// that leave the architecture as it is may follow the family's.
fn names_family(name: &str, family: &str, size: Option<&str>) -> bool {
    name.match_indices(family).any(|(at, _)| {
        let rest = &name[at + family.len()..];
        let is_whole = !name[..at].ends_with(|c: char| c.is_ascii_alphanumeric())
            && !rest.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !matches!(rest.as_bytes(), [b'.', b'0'..=b'9', ..]);
        let before_size = size.and_then(|size| rest.split_once(size)).map_or(rest, |(before, _)| before);
        let is_format = |word: &str| word == "quantized" || Precision::in_name(word).is_some();
        is_whole && words(before_size).take_while(|word| !is_format(word)).all(is_same_architecture)
    })
}

fn is_same_architecture(word: &str) -> bool {
    let is_date = word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_digit());
    word.is_empty() || is_date || is_context(word) || TUNINGS.split(' ').any(|tuning| tuning == word)
}
