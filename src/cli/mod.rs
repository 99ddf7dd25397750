//! The command line: arguments, and one file for each command. Not part of the library's interface.

mod check;
mod completions;
mod diagnose;
mod diff;
mod docker;
mod events;
mod explain;
mod explain_setting;
mod follow;
mod github;
mod options;
mod pod;
mod rules;
mod scan;
mod write;

use std::{io, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use options::{Format, Options, Status};

use crate::safe;

const EXAMPLES: &str = "\
Examples:
  docker logs llm 2>&1 | vdiag
  vdiag job.out job.err --launch @job.sbatch
  vdiag pod llm-0 -n serving
  vdiag check deploy.yaml --vllm 0.36.0

Exit status: 0, nothing at or above --fail-on; 1, something is; 2, vdiag could not do its job.";

/// Finds what failed first in a log of vLLM, NVIDIA NIM, Ray or PyTorch, and what to change.
#[derive(Debug, Parser)]
#[command(name = "vdiag", version, after_help = EXAMPLES, disable_help_subcommand = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Files or folders that together are one incident; standard input if none, or for `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Gather a container's logs, exit state and launch, and diagnose them
    Docker(docker::Args),
    /// Gather a pod's logs, state, events and manifest, and diagnose them
    Pod(pod::Args),
    /// Diagnose each log of an archive, and summarise by cause
    Scan(scan::ScanArgs),
    /// Summarise the JSON lines of several scans as one
    Merge(scan::MergeArgs),
    /// Find what is wrong with a launch before it is run
    Check(check::Args),
    /// Show what differs between a run that worked and one that did not
    Diff(diff::Args),
    /// Print a log's parsed events as JSON lines
    Events(events::Args),
    /// List or test the rules
    #[command(subcommand)]
    Rules(rules::Command),
    /// Explain a rule or a setting
    Explain(explain::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the man page
    Man,
    /// Run as the GitHub Action
    #[command(hide = true)]
    Action(github::Args),
}

fn run(Cli { command, files, options }: Cli) -> anyhow::Result<Status> {
    match command {
        None | Some(Command::Docker(_) | Command::Pod(_)) => options.require_writable(options.launch_file())?,
        Some(Command::Check(_)) => {}
        Some(_) => anyhow::ensure!(!options.write, "--write goes with the diagnosis of one incident, or with `check`"),
    }
    let Some(command) = command else { return diagnose::run(&files, &options) };
    match command {
        Command::Docker(args) => docker::run(&args, &options),
        Command::Pod(args) => pod::run(&args, &options),
        Command::Scan(args) => scan::scan(&args, &options),
        Command::Merge(args) => scan::merge(&args, &options),
        Command::Check(args) => check::run(&args, &options),
        Command::Diff(args) => diff::run(&args, &options),
        Command::Events(args) => events::run(&args, &options),
        Command::Rules(command) => rules::run(&command, &options),
        Command::Explain(args) => explain::run(&args, &options),
        Command::Completions(args) => completions::completions(&args),
        Command::Man => completions::man(),
        Command::Action(args) => github::run(&args, &options),
    }
}

#[must_use]
pub fn main() -> ExitCode {
    let status = run(Cli::try_parse().unwrap_or_else(refuse)).unwrap_or_else(|error| {
        let is_closed_pipe = |cause: &(dyn std::error::Error + 'static)| {
            cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        };
        if error.chain().any(is_closed_pipe) {
            return Status::Clean;
        }
        complain(&format!("{error:#}"));
        Status::Unable
    });
    ExitCode::from(status as u8)
}

/// clap quotes the argument at fault, which may be a secret.
fn refuse(error: clap::Error) -> Cli {
    let message = error.to_string();
    let masked = safe::mask(&message);
    if !error.use_stderr() || masked == message {
        error.exit();
    }
    eprint!("{}", safe::printable(&masked));
    std::process::exit(error.exit_code())
}

/// Writes one of vdiag's own messages. These can quote a path or a tool's output.
fn complain(message: &str) {
    use io::Write;
    // With standard error closed, there is nowhere left to say so.
    _ = writeln!(io::stderr(), "vdiag: {}", safe::mask(&safe::printable(message)));
}
