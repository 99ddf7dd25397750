//! The last step of a diagnosis: prints the report and, with `--write`, saves the corrected launch in its file.

use std::{
    fs,
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::{Context, bail, ensure};

use super::options::{Format, Options, Status, is_stdin, print_message};
use crate::{
    Incident,
    launch::file,
    report::{Correction, EditedFile, Fix, Outcome, Report, words::counted},
};

pub fn finish(incident: Incident, options: &Options) -> anyhow::Result<Status> {
    ensure!(
        !incident.is_empty(),
        "the input is empty. These programs log to standard error, so `docker logs` needs `2>&1`; \
         a container that has restarted has its crash under `kubectl logs --previous`"
    );
    let report = incident.judge().report;
    let status = options.print(&report)?;
    options.write_back(&report, options.launch_file())?;
    Ok(status)
}

impl Options {
    /// Rejects `--write` unless the launch is in a regular file.
    pub fn require_writable(&self, path: Option<&Path>) -> anyhow::Result<()> {
        match path.filter(|path| !is_stdin(path)) {
            _ if !self.write => Ok(()),
            _ if self.follow => bail!("--write makes one fix, so it does not go with --follow"),
            None => bail!("--write needs the launch in a file: give `--launch @FILE`, or `vdiag check FILE`"),
            Some(path) if fs::metadata(path).is_ok_and(|found| !found.is_file()) => {
                bail!("--write: {} is not a regular file", path.display())
            }
            Some(_) => Ok(()),
        }
    }

    /// With `--write`, applies the report's fix to the file at `path`. Without it, suggests `--write` on a terminal.
    pub fn write_back(&self, report: &Report, path: Option<&Path>) -> anyhow::Result<()> {
        let Some(path) = path.filter(|path| !is_stdin(path)) else { return Ok(()) };
        if !self.write {
            let is_interactive = self.format == Format::Human && io::stdout().is_terminal();
            if is_interactive && path.is_file() && matches!(writable(report), Ok(Some(_))) {
                print_message(&format!("`--write` makes this change in {}", path.display()));
            }
            return Ok(());
        }
        let refused = |path: &Path| format!("--write: {} is unchanged", path.display());
        let Some(Correction { diff, files, .. }) = writable(report).with_context(|| refused(path))? else {
            print_message(&format!("{} is unchanged: it has nothing left to fix", path.display()));
            return Ok(());
        };
        for EditedFile { name, before, after } in &files.0 {
            let path = name.as_ref().map_or(path.to_owned(), |name| path.parent().unwrap_or(path).join(name));
            file::rewrite(&path, before, after).with_context(|| refused(&path))?;
            let hunks = diff.iter().filter(|hunk| hunk.file == *name);
            let lines = hunks.map(|hunk| hunk.added.len().max(hunk.removed.len()) as u64).sum();
            print_message(&format!("changed {} of {}", counted(lines, "line"), path.display()));
        }
        Ok(())
    }
}

/// The correction from `check` or from the root cause's first fix; `None` if nothing needs to change.
fn writable(report: &Report) -> anyhow::Result<Option<&Correction>> {
    let fix = report.root().and_then(|root| root.fixes.first());
    let reason = match (report.correction.as_ref().or(fix.and_then(|fix| fix.correction.as_ref())), fix) {
        (Some(correction), _) if correction.diff.is_empty() => return Ok(None),
        (_, Some(Fix { not_applied: Some(reason), .. })) => reason.trim_end_matches('.'),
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
