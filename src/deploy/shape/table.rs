//! The built-in tables: the configs of commonly served models, and the defaults of each architecture.

use std::sync::LazyLock;

use serde_json::{Value, json};

const MODELS: &str = include_str!("../../../rules/tables/models.txt");
const ARCHITECTURES: &str = include_str!("../../../rules/tables/architectures.txt");
/// The architecture of a config that names none.
pub const PLAIN_DECODER: &str = "decoder";
/// The config's key for each column of `MODELS` after the families and the size.
const COLUMNS: [&str; 9] = [
    "model_type",
    "num_hidden_layers",
    "hidden_size",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "intermediate_size",
    "vocab_size",
    "max_position_embeddings",
];

/// A row of the table of models.
pub struct ModelRow {
    pub families: &'static str,
    pub size: &'static str,
    figures: Vec<&'static str>,
}

pub static ROWS: LazyLock<Vec<ModelRow>> = LazyLock::new(|| {
    let row = |mut words: std::str::SplitWhitespace<'static>| {
        Some(ModelRow { families: words.next()?, size: words.next()?, figures: words.collect() })
    };
    lines(MODELS).filter(|line| !line.starts_with('@')).map(str::split_whitespace).filter_map(row).collect()
});

fn lines(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.starts_with('#'))
}

impl ModelRow {
    /// The `config.json` that the row stands for.
    pub fn config(&self) -> Value {
        let mut config = json!({});
        for (key, figure) in COLUMNS.iter().zip(&self.figures) {
            set(&mut config, key, figure);
        }
        set_all(&mut config, self.figures.iter().skip(COLUMNS.len()).copied());
        config
    }
}

/// The keys that a config of this `model_type` may omit; `None` for an architecture that is not modelled.
pub fn defaults(model_type: &str) -> Option<Value> {
    let model_type = model_type.trim_end_matches("_text");
    let mut rows = lines(ARCHITECTURES).map(str::split_whitespace);
    let row = rows.find_map(|mut words| words.next()?.split(',').any(|kind| kind == model_type).then_some(words))?;
    let mut config = json!({});
    set_all(&mut config, row);
    Some(config)
}

/// Each word is `key=value`, or `@name` for the words of the line of `MODELS` that starts so.
fn set_all(config: &mut Value, words: impl Iterator<Item = &'static str>) {
    let expanded = |word| lines(MODELS).find_map(|line| line.strip_prefix(word)?.strip_prefix(' ')).unwrap_or(word);
    for (key, value) in words.map(expanded).flat_map(str::split_whitespace).filter_map(|word| word.split_once('=')) {
        set(config, key, value);
    }
}

/// A dot in `key` leads into an object. `value` is JSON, or else a string.
fn set(config: &mut Value, key: &str, value: &str) {
    let place = key.split('.').fold(config, |object, key| &mut object[key]);
    *place = serde_json::from_str(value).unwrap_or_else(|_| value.into());
}
