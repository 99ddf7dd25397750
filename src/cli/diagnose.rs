//! `vdiag [FILE...]`: diagnoses standard input, or files that together are one incident.

use std::{
    fs::File,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use clap::CommandFactory;

use super::{Options, Status, follow};
use crate::{Incident, input::InputError, scan::reading_order};

const SHORT_HELP: &str = "\
vdiag finds what failed first in a log of vLLM, NVIDIA NIM, Ray or PyTorch, and what to change.

  docker logs llm 2>&1 | vdiag     diagnose a log from a pipe
  vdiag job.out job.err            or from files
  vdiag docker llm                 or gather it from Docker
  vdiag pod llm-0                  or from Kubernetes
  vdiag check serve.sh             check a launch before you run it

`vdiag --help` lists everything.
";

pub fn run(files: &[PathBuf], options: &Options) -> anyhow::Result<Status> {
    options.require_report_format()?;
    if files.is_empty() && io::stdin().is_terminal() {
        eprint!("{SHORT_HELP}");
        return Ok(Status::Unable);
    }
    if files.is_empty() || files == [Path::new("-")] {
        return follow::stdin(options.incident("stdin")?, options);
    }
    if let Some(word) = files[0].to_str().filter(|_| !files[0].exists())
        && let Some(meant) = super::Cli::command()
            .get_subcommands()
            .map(clap::Command::get_name)
            .find(|name| strsim::osa_distance(name, word) == 1)
    {
        bail!("`{word}` is neither a file nor a command; did you mean `vdiag {meant}`?");
    }
    if options.follow {
        bail!("--follow reads standard input; try `tail -n +1 -f FILE | vdiag --follow`");
    }
    finish(read_files(files, options)?, options)
}

/// Prints the report of an incident that has been read to its end.
pub fn finish(incident: Incident, options: &Options) -> anyhow::Result<Status> {
    if incident.is_empty() {
        bail!(
            "the input is empty. These programs log to standard error, so `docker logs` needs `2>&1`; \
             a container that has restarted has its crash under `kubectl logs --previous`"
        );
    }
    let report = incident.judge().report;
    let status = options.print(&report)?;
    options.write_back(&report, options.launch_file())?;
    Ok(status)
}

pub fn read_files(paths: &[PathBuf], options: &Options) -> anyhow::Result<Incident> {
    let names: Vec<String> = paths.iter().map(|path| name_of(path)).collect();
    let mut incident = options.incident(&names.join(", "))?;
    incident.may_take_a_thread = true;
    for (index, log) in reading_order(&names) {
        let (path, name) = (&paths[index], &names[index]);
        if path == Path::new("-") {
            incident.read(name, io::stdin().lock())?;
        } else if path.is_dir() {
            read_folder(&mut incident, path)?;
        } else {
            incident.read_piece(&log, name, File::open(path).with_context(|| name.clone())?).0?;
        }
    }
    Ok(incident)
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "stdin".to_owned() } else { path.display().to_string() }
}

/// A folder of logs also holds sockets and binary files, so what cannot be read is only noted.
fn read_folder(incident: &mut Incident, folder: &Path) -> anyhow::Result<()> {
    let mut paths = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.path().is_file() => paths.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.depth() == 0 => return Err(error.into()),
            Err(error) => incident.note_loss(&name_of(folder), &format!("not read: {error}")),
        }
    }
    let names: Vec<String> = paths.iter().map(|path| name_of(path)).collect();
    let mut files = 0;
    for (index, log) in reading_order(&names) {
        let name = &names[index];
        let read = File::open(&paths[index])
            .map_err(InputError::from)
            .and_then(|file| incident.read_piece(&log, name, file).0.map_err(|error| error.cause));
        match read {
            Ok(_) => files += 1,
            Err(error @ InputError::Binary(_)) => incident.note_on(name, &format!("not read: {error}")),
            Err(error) => incident.note_loss(name, &format!("not read: {error}")),
        }
    }
    if files == 0 {
        bail!("{}: the folder holds no readable log", folder.display());
    }
    Ok(())
}
