//! The batch settings of a training script, as flags or as `name=value` overrides.

use super::flags::{self, Flag};
use crate::deploy::training;
use crate::launch::document::Document;
use crate::launch::text::Word;

/// Records a flag under the script's own name for it, since scripts differ in what they take.
pub fn record_flag(document: &mut Document, flag: &Flag) {
    flag.record(document, &flag.name);
    let Some((steps, anchor)) = training::implied_accumulation(&flag.name).zip(flag.words.last().cloned()) else {
        return;
    };
    let with_equals = flag.attached.is_some();
    document.slot(move |name, value| {
        (name == steps).then(|| vec![anchor.append(&flags::written(&anchor.style, name, value, with_equals))])
    });
}

/// Records a word such as Hydra's `data.batch_size=8`, and ignores any other.
pub fn record_override(document: &mut Document, word: &Word) {
    let Some((name, _)) = word.text().split_once('=').filter(|(name, _)| training::is_batch_setting(name)) else {
        return;
    };
    let (target, from) = (word.clone(), name.len() + 1);
    document
        .entry(name, name, word.value_from(from), word.span.start)
        .set_by(move |to| Some(target.set_from(from, to)))
        .removed_by(word.removal());
}
