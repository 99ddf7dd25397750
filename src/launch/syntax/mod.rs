//! One reader for each language that a launch may be written in.

pub mod describe;
mod dockerfile;
mod instructions;
pub mod python;
pub mod shell;
mod systemd;
pub mod yaml;

use super::document::Document;
use super::model::{Language, MAX_LAUNCH_BYTES};
use super::text::{MappedText, Variables};

/// Detects the language and reads the text. A text over the limits gives an empty document that `is_too_large`.
pub fn read(text: &str) -> Document<'_> {
    let readers = [dockerfile::read, systemd::read, yaml::read, describe::read, python::read];
    let in_any_language = || readers.iter().find_map(|read| read(text)).unwrap_or_else(|| read_script(text));
    let document = (text.len() <= MAX_LAUNCH_BYTES).then(in_any_language);
    let language = document.as_ref().map(|document| document.language).unwrap_or_default();
    document.filter(|document| !document.is_too_large).unwrap_or_else(|| {
        let mut empty = Document::new("", language);
        empty.is_too_large = true;
        empty
    })
}

fn read_script(text: &str) -> Document<'_> {
    let mut document = Document::new(text, Language::Shell);
    shell::read(&mut document, &MappedText::of(text, 0..text.len()), &Variables::new());
    // A script that starts no engine itself may pass a manifest to `kubectl apply -f -`.
    if document.engines().next().is_none() {
        for body in shell::here_documents(text) {
            yaml::read_span(&mut document, body);
        }
    }
    document
}
