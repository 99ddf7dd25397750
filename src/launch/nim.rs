//! NVIDIA NIM, where the way to vLLM's settings depends on the image's generation.

use super::dialect::{Frontend, NimGeneration};
use super::document::Document;
use super::excerpt::Splice;
use super::spelling::{self, NimVariable, table};
use super::word::{Word, shell_word};
use super::{engine, flags, image, shell};

pub const PASSTHROUGH: &str = "NIM_PASSTHROUGH_ARGS";
/// The entry that stands for the container's command. Only vdiag's own edits name it.
pub const COMMAND: &str = "command";

/// `None` for an image that is no NIM, or is known not to run vLLM.
pub fn generation(image: &str) -> Option<NimGeneration> {
    let (repository, tag) = image::parts(image);
    // SGLang's images read other variables, and take none of vLLM's flags.
    if (!repository.contains("/nim/") && !repository.starts_with("nim/")) || image.contains("sglang") {
        return None;
    }
    let mut numbers = tag.trim_start_matches('v').split(['.', '-']).map(|part| part.parse::<u32>().ok());
    let release = (numbers.next().flatten(), numbers.next().flatten());
    let listed = table().nim.images.iter().find(|(name, _)| repository.contains(name.as_str()));
    let listed = listed.and_then(|(_, generation)| generation.parse().ok());
    Some(match (release, listed) {
        ((Some(2..), _), _) => NimGeneration::V2,
        (_, Some(listed)) => listed,
        // Variants, which came with the later 1.x releases, start their numbers again at 1.0.0.
        _ if tag.contains("variant") => NimGeneration::Later1,
        ((Some(1), Some(0 | 1)), _) => NimGeneration::Early1,
        ((Some(1), Some(minor)), _) if minor >= table().nim.first_later_minor => NimGeneration::Later1,
        _ => NimGeneration::Unknown,
    })
}

/// How an engine setting reaches vLLM.
pub enum Route {
    Variable(&'static NimVariable),
    Passthrough,
    Command,
    None,
}

pub fn route(setting: &str, generation: NimGeneration) -> Route {
    let variable =
        table().nim.variable.iter().find(|variable| variable.setting == setting && variable.is_read_by(generation));
    match (variable, generation) {
        (Some(variable), _) => Route::Variable(variable),
        (None, NimGeneration::Early1) => Route::Command,
        (None, NimGeneration::Later1) => Route::None,
        (None, NimGeneration::V2 | NimGeneration::Unknown) => Route::Passthrough,
    }
}

/// A setting as it stands in a string of arguments.
pub fn as_arguments(setting: &str, value: &str) -> String {
    spelling::switch_flag(setting, value).unwrap_or_else(|| format!("{setting} {}", shell_word(value)))
}

/// Reads a NIM container, whose variables have been read already.
pub fn read(document: &mut Document, command: &[Word], before: Option<&Word>) {
    let Some(Frontend::Nim(generation)) = document.group().frontend else {
        return;
    };
    let found: Vec<_> =
        document.own_entries().map(|entry| (entry.name.clone(), entry.value.clone(), entry.at)).collect();
    for (name, value, at) in found {
        let known = table().nim.variable.iter().find(|variable| variable.name == name);
        if let Some(variable) = known.filter(|variable| variable.is_read_by(generation)) {
            let value = value.map(|value| variable.read(&value));
            document.entry(&variable.setting, &name, value, at);
        }
    }
    if !matches!(generation, NimGeneration::Early1 | NimGeneration::Later1)
        && let Some(arguments) = document.passthrough.take()
    {
        let words = shell::split(document.text, &arguments);
        engine::read_arguments(document, &words, None, false);
    }
    let arguments = command
        .iter()
        .position(|word| word.program() == "nim-serve" || crate::launch::command::is_server_module(word.text()));
    if let Some(program) = arguments {
        engine::read_arguments(document, &command[program + 1..], Some(&command[program]), false);
    } else if command.first().is_some_and(|word| flags::is_flag(word.text())) {
        engine::read_arguments(document, command, None, false);
    } else if let (true, Some(image)) = (command.is_empty(), before.cloned()) {
        document.slot(move |name, words| {
            let words: Vec<_> = words.split(' ').map(|word| image.syntax.write(word)).collect();
            (name == COMMAND).then(|| -> Vec<Splice> { vec![image.append(&words.join(&image.syntax.within))] })
        });
    }
}
