//! The word lists and token prefixes of `rules/tables/secrets.toml`, which explains each.

use std::{collections::BTreeMap, sync::LazyLock};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretsTable {
    pub owners: String,
    pub text_tokens: String,
    pub lookup_keys: String,
    pub metadata: String,
    pub limits_and_switches: String,
    pub prose: String,
    pub onsets: String,
    pub non_values: String,
    pub signed_parameters: String,
    pub issuers: BTreeMap<String, usize>,
    pub password_flags: BTreeMap<String, String>,
    pub entities: BTreeMap<String, char>,
}

pub static TABLE: LazyLock<SecretsTable> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../rules/tables/secrets.toml")).expect("the built-in table is tested to load")
});
