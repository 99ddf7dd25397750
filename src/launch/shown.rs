//! An edited launch, and the two forms in which it is shown: whole, and as the lines that change.

use similar::DiffTag;

use super::{Language, attached, diff, python, secrets, shell};
use crate::report::{Correction, EditedFile, EditedLaunch, Hunk};
use crate::safe;

/// A launch before and after its edits, secrets and all. The two differ only by the edits.
#[derive(Clone, PartialEq, Eq)]
pub struct Edited {
    pub language: Language,
    pub before: String,
    pub after: String,
    /// What the edits left for the user to fill in, such as `<the node's IP>`.
    pub blanks: Vec<String>,
}

/// Each file's name, and its text in `before` and in `after`.
fn files<'t>(before: &'t str, after: &'t str) -> impl Iterator<Item = (&'t str, &'t str, &'t str)> {
    attached::files(before).zip(attached::files(after)).map(|((name, old), (_, new))| (name, &before[old], &after[new]))
}

impl Edited {
    /// An edit can show a value to be a secret, as when it respells the flag, or part one from its name.
    fn known_secrets(&self) -> safe::Known {
        safe::Known::new([&self.before, &self.after].into_iter().flat_map(|text| secrets::values(text)))
    }

    /// None if it holds a secret that its format cannot refer to or a character that is never printed,
    /// or if a change is in another file.
    pub fn whole(&self) -> Option<EditedLaunch> {
        files(&self.before, &self.after).skip(1).all(|(_, before, after)| before == after).then_some(())?;
        let own = attached::own_text(&self.after);
        let (text, variables) = secrets::referenced(own)?;
        let single_command = match self.language {
            Language::Shell => shell::secrets::is_single_command(own),
            Language::Python => python::first_call(own).is_some_and(|(end, _)| own[end..].trim().is_empty()),
            _ => false,
        };
        let text = text.strip_suffix('\n').unwrap_or(&text).to_owned();
        let whole = EditedLaunch { language: self.language.as_str().to_owned(), text, single_command, variables };
        (whole.is_printable() && self.known_secrets().find_in(&whole.text).is_empty()).then_some(whole)
    }

    pub fn correction(&self) -> Correction {
        let mut correction = Correction { blanks: self.blanks.clone(), ..Correction::default() };
        let masked = [&self.before, &self.after].map(|text| secrets::masked(text));
        let known = self.known_secrets();
        let shown = |lines: &[&str]| lines.iter().map(|line| safe::printable(&known.mask(line)).into_owned()).collect();
        let changed = files(&self.before, &self.after).zip(files(&masked[0], &masked[1]));
        for ((name, before, after), (_, old, new)) in changed.filter(|((_, before, after), _)| before != after) {
            let file = Some(name.to_owned()).filter(|name| !name.is_empty());
            let [old, new] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
            let changes = diff::line_changes(before, after).into_iter().filter(|(tag, ..)| *tag != DiffTag::Equal);
            correction.diff.extend(changes.map(|(_, removed, added)| Hunk {
                file: file.clone(),
                old_line: removed.start as u64 + 1,
                new_line: added.start as u64 + 1,
                removed: shown(&old[removed]),
                added: shown(&new[added]),
            }));
            correction.files.0.push(EditedFile { name: file, before: before.to_owned(), after: after.to_owned() });
        }
        correction
    }
}
