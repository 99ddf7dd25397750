//! An edited launch, and the two forms in which it is shown: whole, and as the lines that change.

use similar::DiffTag;

use crate::launch::model::Language;
use crate::launch::secrets;
use crate::launch::syntax::python;
use crate::launch::syntax::shell::lex;
use crate::launch::text::{Span, attached, line_changes};
use crate::report::{Correction, EditedFile, EditedLaunch, Hunk, redact};

/// A launch before and after its edits, with its secrets.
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
    /// The secrets of both texts: an edit can reveal one, by fixing its flag's name, or separate one from its name.
    fn known_secrets(&self, before: &[Span], after: &[Span]) -> redact::Known {
        let old = before.iter().map(|span| &self.before[span.clone()]);
        redact::Known::new(old.chain(after.iter().map(|span| &self.after[span.clone()])))
    }

    /// The whole edited launch. `None` if it has a secret that cannot be replaced or an unprintable character, or if an
    /// attached file changed.
    pub fn whole(&self) -> Option<EditedLaunch> {
        files(&self.before, &self.after).skip(1).all(|(_, before, after)| before == after).then_some(())?;
        let own = attached::own_text(&self.after);
        let (text, variables) = secrets::referenced(own)?;
        let single_command = match self.language {
            Language::Shell => lex::is_single_command(own),
            Language::Python => python::first_call(own).is_some_and(|call| own[call.end..].trim().is_empty()),
            _ => false,
        };
        let text = text.strip_suffix('\n').unwrap_or(&text).to_owned();
        let whole = EditedLaunch { language: self.language.to_string(), text, single_command, variables };
        let known = self.known_secrets(&secrets::spans(&self.before), &secrets::spans(&self.after));
        (whole.is_printable() && known.find_in(&whole.text).is_empty()).then_some(whole)
    }

    /// The changed lines, with secrets masked.
    pub fn correction(&self) -> Correction {
        let mut correction = Correction { blanks: self.blanks.clone(), ..Correction::default() };
        let (in_before, in_after) = (secrets::spans(&self.before), secrets::spans(&self.after));
        let known = self.known_secrets(&in_before, &in_after);
        let masked = [redact::masked(&self.before, in_before), redact::masked(&self.after, in_after)];
        let shown =
            |lines: &[&str]| lines.iter().map(|line| redact::printable(&known.mask(line)).into_owned()).collect();
        let pairs = files(&self.before, &self.after).zip(files(&masked[0], &masked[1]));
        for ((name, before, after), (_, old, new)) in pairs.filter(|((_, before, after), _)| before != after) {
            let file = Some(name.to_owned()).filter(|name| !name.is_empty());
            let [old, new] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
            let changes = line_changes(before, after).into_iter().filter(|(tag, ..)| *tag != DiffTag::Equal);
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
