//! verl's Hydra overrides, such as `actor_rollout_ref.rollout.gpu_memory_utilization=0.6`.

use super::dialect::Frontend;
use super::document::Document;
use super::flags;
use super::spelling::{self, Kind};
use super::word::{self, Word, is_identifier};

/// The dotted name of an override, without its `+`.
pub fn override_name(word: &str) -> Option<&str> {
    let name = word[..word.bytes().position(|byte| byte == b'=')?].trim_start_matches('+');
    (name.contains('.') && name.split(['.']).all(is_identifier)).then_some(name)
}

/// Hydra takes either case, but verl's own scripts write Python's.
fn value(value: &str) -> &str {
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
    for word in command {
        let (Some(spelled), Some(equals)) = (override_name(word.text()), word.text().find('=')) else {
            continue;
        };
        document.hide(spelled, word, equals + 1);
        let given = word.value_from(equals + 1).filter(|given| given != "null");
        let given = given.map(|given| flags::truth(&given).map_or(given, str::to_owned));
        for name in [spelled.to_owned()].into_iter().chain(spelling::from_verl(spelled)) {
            let target = word.clone();
            document
                .entry(&name, spelled, given.clone(), word.span.start)
                .set_by(move |to| Some(vec![target.set_from(equals + 1, value(to))]))
                .removed_by(word::remove(std::slice::from_ref(word)));
        }
    }
    // Before a closing `"$@"`, so that the script's caller still has the last word.
    let last = command.iter().rfind(|word| override_name(word.text()).is_some()).or(command.last());
    let Some(last) = last.cloned() else { return };
    document.slot(move |name, to| {
        let spelled = match spelling::kind(name) {
            Kind::Engine => spelling::in_verl(name),
            Kind::Hydra => name.to_owned(),
            _ => return None,
        };
        Some(vec![last.append(&last.syntax.write_after(&format!("{spelled}="), value(to)))])
    });
}
