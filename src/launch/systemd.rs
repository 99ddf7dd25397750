//! A systemd service: its `Environment=` and `ExecStart=`.

use super::document::Document;
use super::excerpt::{Excerpt, Splice};
use super::instructions::{Instruction, instructions};
use super::spelling::Kind;
use super::word::{self, shell_word};
use super::{Language, command, shell};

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
    // An empty value drops those before it.
    let values = |name: &str| -> Vec<&Instruction> {
        let named: Vec<_> = service.iter().filter(|instruction| instruction.name == name).collect();
        named.rsplit(|instruction| instruction.value.text.is_empty()).next().unwrap_or_default().to_vec()
    };
    let mut document = Document::new(text, Language::Systemd);
    for instruction in values("Environment") {
        let words = shell::split(text, &with_specifiers(&instruction.value));
        for word in &words {
            let whole = (words.len() == 1).then(|| Splice::delete(instruction.lines.clone()));
            if let Some((name, from)) = shell::assignment(word.text()) {
                document.variable(name, word, from, whole.or_else(|| word::remove(std::slice::from_ref(word))));
            }
        }
    }
    if let Some(file) = values("EnvironmentFile").first() {
        document.entry("--env-file", file.name, None, file.lines.start);
    }
    let starts = values("ExecStart");
    let at = starts.first()?.lines.start;
    document.slot_for(Kind::Variable, move |name, value| {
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

/// `%i` and its like stand for values that only systemd knows, as an unset variable does.
fn with_specifiers(value: &Excerpt) -> Excerpt {
    let (mut marked, mut done) = (value.slice(0..0), 0);
    for (at, _) in value.text.match_indices('%') {
        let meaning = match value.text.as_bytes().get(at + 1) {
            _ if at < done => continue,
            Some(b'%') => "%",
            Some(letter) if letter.is_ascii_alphabetic() => "${specifier}",
            _ => continue,
        };
        marked.push_from(value, done..at);
        marked.push_meaning(meaning, value.span(at..at + 2));
        done = at + 2;
    }
    marked.push_from(value, done..value.text.len());
    marked
}
