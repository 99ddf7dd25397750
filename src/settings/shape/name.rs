//! Estimates from a model's name.

use std::sync::LazyLock;

use super::{ModelShape, bits, kv_bytes, usual_bits, weights_gib};

/// The columns of each row.
static FAMILIES: LazyLock<Vec<Vec<&str>>> = LazyLock::new(|| {
    let rows = include_str!("../../../rules/tables/models.txt").lines().filter(|line| !line.starts_with('#'));
    rows.map(|row| row.split_whitespace().collect()).collect()
});

/// Words for a model that was trained further, and kept its shape.
const TUNINGS: &str = "instruct chat base it hf thinking reasoning plus exp terminus speciale zero preview unsloth";
/// Words for a model that is named after the one that it drafts for, or was cut down from.
const DERIVATIVES: &str = "eagle eagle2 eagle3 speculator draft dflash medusa pruned random dummy";

impl ModelShape {
    /// `name` is a repository or a path; `dtype` and `quantization` are vLLM's settings.
    pub(crate) fn from_name(name: &str, dtype: Option<&str>, quantization: Option<&str>) -> Self {
        let name = name.to_ascii_lowercase();
        let found = name.rsplit('/').find_map(|part| {
            if words(part).any(|word| DERIVATIVES.split(' ').any(|derivative| derivative == word)) {
                return Some((None, None));
            }
            let size = size_in(part);
            let family = family(part, size.as_deref());
            (size.is_some() || family.is_some()).then_some((size, family))
        });
        let (size, family) = found.unwrap_or_default();
        let column = |index: usize| family?.get(index).copied();
        let count = |index| column(index)?.parse::<u64>().ok();
        let params = column(2).and_then(|n| n.parse().ok()).or_else(|| billions(size.as_deref()?));
        let (layers, kv_heads, head_dim) = (count(3), count(5), count(6));

        let method = quantization.unwrap_or("").to_ascii_lowercase();
        let hints = || words(&method).chain(words(&name));
        let width = (hints().filter_map(bits).find(|&bits| bits < 16.0))
            .or_else(|| hints().find_map(usual_bits))
            .or_else(|| words(&name).find(|&word| word == "bf16").and(Some(16.0)))
            .or_else(|| column(8)?.parse().ok())
            .or_else(|| bits(dtype?.trim_start_matches("torch.")))
            .unwrap_or(16.0);
        Self {
            params_billions: params,
            weights_gib: params.map(|params: f64| {
                // Fitted to vocabularies of 130,000 to 150,000 tokens.
                let embeddings = (0.3 * params.sqrt()).min(0.2 * params);
                weights_gib(params * 1e9, embeddings * 1e9, width)
            }),
            layers,
            heads: count(4),
            kv_heads,
            head_dim,
            max_context: count(7).filter(|_| !words(&name).any(is_context)),
            kv_bytes_per_token: (|| kv_bytes(layers?, kv_heads?, head_dim?))(),
            estimated: true,
        }
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric())
}

/// `128k` or `1m`: a variant whose context is not its family's.
fn is_context(word: &str) -> bool {
    word == "1m" || word.strip_suffix('k').is_some_and(|number| number.parse::<u32>().is_ok())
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

/// The columns of the row with this size whose family is the longest found in the name.
fn family(name: &str, size: Option<&str>) -> Option<&'static [&'static str]> {
    let name = name.replace('_', ".");
    let rows = FAMILIES.iter().filter(|row| row.get(1) == Some(&size.unwrap_or("-")));
    let matches = rows.filter_map(|row| {
        let found = row[0].split(',').filter(|family| names_family(&name, family, size));
        Some((found.map(str::len).max()?, row))
    });
    Some(matches.max_by_key(|found| found.0)?.1)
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
        let is_format = |word: &str| word == "quantized" || bits(word).or(usual_bits(word)).is_some();
        is_whole && words(before_size).take_while(|word| !is_format(word)).all(is_same_architecture)
    })
}

fn is_same_architecture(word: &str) -> bool {
    let is_date = word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_digit());
    word.is_empty() || is_date || is_context(word) || TUNINGS.split(' ').any(|tuning| tuning == word)
}
