//! verl's Hydra overrides, such as `actor_rollout_ref.rollout.gpu_memory_utilization=0.6`.

use crate::launch::dialect::{Frontend, SettingKind, spelling};
use crate::launch::document::Document;
use crate::launch::text::{Word, boolean};
use crate::report::quoting::is_identifier;

/// The dotted name of an override, without its `+`.
pub fn override_name(word: &str) -> Option<&str> {
    let name = word.split_once('=')?.0.trim_start_matches('+');
    (name.contains('.') && name.split('.').all(is_identifier)).then_some(name)
}

/// Hydra takes either case, but verl's own scripts write Python's.
fn capitalized(value: &str) -> &str {
    match value {
        "true" => "True",
        "false" => "False",
        other => other,
    }
}

pub fn read(document: &mut Document, command: &[Word]) {
    let group = document.group();
    group.frontend = Some(Frontend::Verl);
    group.is_engine = true;
    let overrides = command.iter().filter_map(|word| Some((word, override_name(word.text())?, word.text().find('=')?)));
    let named = overrides.clone().rfind(|(_, spelled, _)| *spelled == "actor_rollout_ref.rollout.name");
    document.group().engine = named.and_then(|(word, _, equals)| word.value_from(equals + 1)?.parse().ok());
    let engine = document.engine();
    for (word, spelled, equals) in overrides.clone() {
        document.record_secret(spelled, word, equals + 1);
        let given = word.value_from(equals + 1).filter(|given| given != "null");
        let given = given.map(|given| boolean(&given).map_or(given, str::to_owned));
        for name in [spelled.to_owned()].into_iter().chain(spelling::from_verl(engine, spelled)) {
            let target = word.clone();
            document
                .entry(&name, spelled, given.clone(), word.span.start)
                .set_by(move |to| Some(target.set_from(equals + 1, capitalized(to))))
                .removed_by(word.removal());
        }
    }
    // New overrides go before a final `"$@"`, so that the script's caller can still override them.
    let last = overrides.map(|(word, ..)| word).next_back().or(command.last());
    let Some(last) = last.cloned() else { return };
    document.slot(move |name, to| {
        let spelled = match spelling::kind(name) {
            SettingKind::Engine => spelling::in_verl(engine, name),
            SettingKind::Hydra => name.to_owned(),
            _ => return None,
        };
        Some(vec![last.append(&last.style.write_after(&format!("{spelled}="), capitalized(to)))])
    });
}
