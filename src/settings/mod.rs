//! What is known of settings, releases, GPUs and model sizes, from the tables in `rules/tables`.

mod classify;
mod describe;
mod gpu;
mod names;
mod nearest;
mod shape;
mod support;
mod table;
mod value;
mod version;

pub(crate) use classify::{Verdict, classify, classify_rejected, note};
pub(crate) use describe::{Description, During, changed_defaults, default, describe};
pub(crate) use gpu::{Gpu, gpu};
pub(crate) use names::{
    canonical, containing, from_keyword, is_keyword, is_switch, is_vllm_setting, negated, switched_off,
};
pub(crate) use shape::ModelShape;
pub(crate) use support::{Support, support};
pub(crate) use table::newest;
pub(crate) use value::{UNSEEN, merged, object};
pub(crate) use version::Version;

#[cfg(test)]
mod rules_tests;
#[cfg(test)]
mod tests;
