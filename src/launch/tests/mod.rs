mod choices;
mod edits;
mod found;
mod properties;
mod references;

use std::{fs, process::Command};

use itertools::Itertools;

use super::{Edit, Language, Launch};

/// The name and text of one launch of each form. All set `--swap-space` and `--gpu-memory-utilization`.
fn samples() -> Vec<(String, String)> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/launch/tests/samples")).unwrap().flatten();
    files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()))
        .sorted()
        .collect()
}

/// `NAME VALUE` sets, and `NAME` alone removes.
fn edits(changes: &[&str]) -> Vec<Edit> {
    let edit = |change: &&str| {
        let (setting, to) = change.split_once(' ').map_or((*change, None), |(name, to)| (name, Some(to.to_owned())));
        Edit { setting: setting.to_owned(), to }
    };
    changes.iter().map(edit).collect()
}

fn edited(launch: &Launch, changes: &[&str]) -> Option<String> {
    launch
        .apply(&edits(changes), launch.dialect)
        .map(|edited| edited.whole().map_or_else(|| Launch::parse(&edited.after).masked_text(), |whole| whole.text))
}

fn listed(launch: &Launch) -> String {
    let setting = |setting: &super::Setting| format!("{}={}", setting.name, setting.value.as_deref().unwrap_or("?"));
    launch.settings.iter().map(setting).join(" ")
}

/// Whether `bash -n` or a strict YAML parser takes it.
fn is_well_formed(language: Language, text: &str) -> bool {
    match language {
        Language::Shell => Command::new("bash").args(["-n", "-c", text]).output().unwrap().status.success(),
        Language::Yaml => saphyr_parser::Parser::new_from_str(text).all(|event| event.is_ok()),
        _ => true,
    }
}
