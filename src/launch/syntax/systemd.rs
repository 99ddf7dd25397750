//! A systemd service: its `Environment=` and `ExecStart=`.

use regex::regex;

use super::instructions::{Instruction, instructions};
use super::shell;
use crate::launch::dialect::SettingKind;
use crate::launch::document::Document;
use crate::launch::model::Language;
use crate::launch::programs::command;
use crate::launch::text::{MappedText, Splice};
use crate::report::quoting::shell_word;

/// These change how systemd runs the program whose path they precede.
const PREFIXES: [char; 5] = ['-', '@', ':', '+', '!'];

pub fn read(text: &str) -> Option<Document<'_>> {
    let all = || instructions(text, |c| c == '=', &['#', ';']);
    all().next().filter(|first| ["[Unit]", "[Service]", "[Install]"].contains(&first.name))?;
    let mut section = "";
    let service: Vec<_> = all()
        .filter(|instruction| {
            section = if instruction.name.starts_with('[') { instruction.name } else { section };
            section == "[Service]"
        })
        .collect();
    // An empty value resets the list.
    let values = |name: &str| -> Vec<&Instruction> {
        let named: Vec<_> = service.iter().filter(|instruction| instruction.name == name).collect();
        named.rsplit(|instruction| instruction.value.text.is_empty()).next().unwrap_or_default().to_vec()
    };
    let mut document = Document::new(text, Language::Systemd);
    for instruction in values("Environment") {
        document.assignments(&shell::split(text, &with_specifiers(&instruction.value)), Some(&instruction.lines));
    }
    if let Some(file) = values("EnvironmentFile").first() {
        document.entry("--env-file", file.name, None, file.lines.start);
    }
    let starts = values("ExecStart");
    let at = starts.first()?.lines.start;
    document.slot_for(SettingKind::Variable, move |name, value| {
        let assignment = shell_word(&format!("{name}={}", value.replace('%', "%%")));
        // systemd expands no variable here.
        (!value.contains(['$', '~'])).then(|| Splice::insert(at, format!("Environment={assignment}\n")))
    });
    let variables = document.group().variables.clone();
    for Instruction { value, .. } in starts {
        let program = value.text.len() - value.text.trim_start_matches(PREFIXES).len();
        let words = shell::split_with(text, &with_specifiers(&value.slice(program..value.text.len())), &variables);
        command::read(&mut document, &words, &variables);
    }
    Some(document)
}

/// Turns specifiers such as `%i`, whose values only systemd knows, into unset variables.
fn with_specifiers(value: &MappedText) -> MappedText {
    let meaning = |specifier: &str| if specifier == "%%" { "%" } else { "${specifier}" };
    value.replace_all(regex!("%[%A-Za-z]"), |found, _| Some(meaning(&found[0]).to_owned()))
}
