//! `--write`: saves a report's corrected launch in the file that it was read from.

use std::{
    fs,
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::{Context, bail};

use super::{Format, Options, complain};
use crate::{
    launch::file,
    report::{Correction, EditedFile, Outcome, Report, words::counted},
};

impl Options {
    /// The file of `--launch @FILE`.
    pub fn launch_file(&self) -> Option<&Path> {
        self.launch.as_deref()?.strip_prefix('@').map(Path::new)
    }

    /// Refuses `--write` for a launch that is in no file, before any work is done.
    pub fn require_writable(&self, path: Option<&Path>) -> anyhow::Result<()> {
        match path.filter(|path| path.as_os_str() != "-") {
            _ if !self.write => Ok(()),
            _ if self.follow => bail!("--write makes one fix, so it does not go with --follow"),
            None => bail!("--write needs the launch in a file: give `--launch @FILE`, or `vdiag check FILE`"),
            Some(path) if fs::metadata(path).is_ok_and(|found| !found.is_file()) => {
                bail!("--write: {} is not a regular file", path.display())
            }
            Some(_) => Ok(()),
        }
    }

    /// With `--write`, makes the report's fix in the launch at `path`, and says what was done.
    /// Without it, a person at a terminal is told that it would.
    pub fn write_back(&self, report: &Report, path: Option<&Path>) -> anyhow::Result<()> {
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else { return Ok(()) };
        if !self.write {
            let is_read = self.format == Format::Human && io::stdout().is_terminal();
            if is_read && path.is_file() && matches!(writable(report), Ok(Some(_))) {
                complain(&format!("`--write` makes this change in {}", path.display()));
            }
            return Ok(());
        }
        let refused = |path: &Path| format!("--write: {} is unchanged", path.display());
        let Some(Correction { diff, files, .. }) = writable(report).with_context(|| refused(path))? else {
            complain(&format!("{} is unchanged: it has nothing left to fix", path.display()));
            return Ok(());
        };
        for EditedFile { name, before, after } in &files.0 {
            let path = name.as_ref().map_or(path.to_owned(), |name| path.parent().unwrap_or(path).join(name));
            file::rewrite(&path, before, after).with_context(|| refused(&path))?;
            let hunks = diff.iter().filter(|hunk| hunk.file == *name);
            let lines = hunks.map(|hunk| hunk.added.len().max(hunk.removed.len()) as u64).sum();
            complain(&format!("changed {} of {}", counted(lines, "line"), path.display()));
        }
        Ok(())
    }
}

/// That of `check`, or else that of the root cause's first fix. None if there is nothing to change.
fn writable(report: &Report) -> anyhow::Result<Option<&Correction>> {
    let fix = report.root().and_then(|root| root.fixes.first());
    let reason = match (report.correction.as_ref().or(fix.and_then(|fix| fix.correction.as_ref())), fix) {
        (Some(correction), _) if correction.diff.is_empty() => return Ok(None),
        (_, Some(fix)) if fix.not_applied.is_some() => {
            fix.not_applied.as_deref().unwrap_or_default().trim_end_matches('.')
        }
        (Some(correction), _) if correction.blanks.is_empty() => return Ok(Some(correction)),
        (Some(correction), _) => bail!("the fix has a blank that only you can fill: {}", correction.blanks.join(", ")),
        _ if report.outcome == Outcome::Ok => return Ok(None),
        (None, None) => "no fix is known",
        (None, Some(fix)) if fix.changes.iter().all(|change| change.package) => {
            "the first fix is no change to a launch"
        }
        (None, Some(_)) => "the fix has no place in this launch where it would change nothing else",
    };
    bail!("{reason}")
}
