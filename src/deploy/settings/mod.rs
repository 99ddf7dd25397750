//! What is known of a program's settings in each release, from the tables in `rules/tables`.
//!
//! The functions here ask vLLM's table, since rules name every launcher's settings by vLLM's flags. Another engine's
//! table has its counterparts for them.

mod classify;
mod counterpart;
mod describe;
mod names;
mod nearest;
mod table;
#[cfg(test)]
mod tests;
mod value;

pub use classify::Verdict;
pub use describe::{Description, During};
pub use table::SettingsTable;
pub(super) use table::in_words;
pub use value::{Support, UNSEEN, at_key, merged, object, without_key};

use super::{VLLM, Version};

pub fn canonical(name: &str) -> String {
    VLLM.settings.canonical(name)
}

pub fn from_keyword(keyword: &str) -> String {
    VLLM.settings.flag_for_keyword(keyword)
}

pub fn is_vllm_setting(name: &str) -> bool {
    VLLM.settings.lists(name)
}

pub fn is_switch(name: &str) -> bool {
    VLLM.settings.is_switch(name)
}

pub fn negated(name: &str) -> Option<&'static str> {
    VLLM.settings.negated(name)
}

pub fn switched_off(name: &str, version: Option<Version>) -> Option<String> {
    VLLM.settings.switched_off(name, version)
}

pub fn newest() -> Version {
    VLLM.settings.newest()
}
