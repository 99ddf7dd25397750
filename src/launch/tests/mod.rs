mod choices;
mod edits;
mod found;
mod properties;
mod references;

use std::process::Command;

use super::{Edit, Language, Launch, secrets};

macro_rules! samples {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("samples/", $name)))),*] };
}

/// One launch of each form. All set `--swap-space` and `--gpu-memory-utilization`.
const SAMPLES: [(&str, &str); 15] = samples![
    "serve.sh",
    "arrays.sh",
    "pasted.txt",
    "docker-bash.sh",
    "sbatch.sh",
    "verl.sh",
    "compose.yaml",
    "compose-flow.yaml",
    "deployment.yaml",
    "pod-script.yaml",
    "kserve.yaml",
    "ray-service.yaml",
    "config.yaml",
    "offline.py.txt",
    "vertex.py.txt"
];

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
        .map(|edited| edited.whole().map_or_else(|| secrets::masked(&edited.after), |whole| whole.text))
}

fn listed(launch: &Launch) -> String {
    let setting = |setting: &super::Setting| format!("{}={}", setting.name, setting.value.as_deref().unwrap_or("?"));
    launch.settings.iter().map(setting).collect::<Vec<_>>().join(" ")
}

/// Whether `bash -n` or a strict YAML parser takes it.
fn is_well_formed(language: Language, text: &str) -> bool {
    match language {
        Language::Shell => Command::new("bash").args(["-n", "-c", text]).output().unwrap().status.success(),
        Language::Yaml => saphyr_parser::Parser::new_from_str(text).all(|event| event.is_ok()),
        _ => true,
    }
}
