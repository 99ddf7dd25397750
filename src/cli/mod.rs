//! The command line, with one module per command. It is not part of the library's API.

mod check;
mod completions;
mod curl_config;
mod diagnose;
mod diff;
#[cfg(unix)]
mod doctor;
mod events;
mod explain;
mod explain_setting;
mod finish;
mod fit;
mod follow;
mod gather;
mod github;
#[cfg(unix)]
mod invocation;
mod logger;
#[cfg(unix)]
mod machine;
mod model_files;
mod options;
mod rule_folders;
mod rules;
#[cfg(unix)]
mod run;
mod scan;

use std::{io, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use options::{Format, Options, Status, print_message};

use crate::report::redact;

const EXAMPLES: &str = "\
Examples:
  docker logs llm 2>&1 | vdiag                 diagnose a log from a pipe
  vdiag job.out job.err --launch @job.sbatch   or from files, with the fix as an edit of the script
  vdiag docker llm                             or from a Docker container
  vdiag pod llm-0 -n serving                   or from a Kubernetes pod
  vdiag slurm 48213                            or from a Slurm job
  vdiag check deploy.yaml --vllm 0.36.0        check a launch before you run it
  vdiag fit Qwen/Qwen3-32B --gpu 2xL40S        see whether a model fits, and with which flags
  vdiag run --fix -- vllm serve Qwen/Qwen3-8B  run it, and fix what stops it from starting

Exit status:
  0  no failure (see --fail-on)
  1  a failure was found
  2  the outcome is unknown, or the input could not be read";

/// Finds the root cause of a failure in vLLM, NVIDIA NIM, Ray or PyTorch logs, and the flags that fix it
#[derive(Debug, Parser)]
#[command(name = "vdiag", version, after_help = EXAMPLES, disable_help_subcommand = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Log files or directories of one incident, such as job.out and job.err [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Diagnose a Docker container from its logs, exit code and run command
    Docker(gather::DockerArgs),
    /// Diagnose a Kubernetes pod from its logs, status, events and manifest
    Pod(gather::PodArgs),
    /// Diagnose a Slurm job from its output files, state, limits and script
    Slurm(gather::SlurmArgs),
    /// Run a command, and diagnose it if it fails or stalls; with --fix, correct it and start it again
    #[cfg(unix)]
    Run(run::Args),
    /// Show this machine's memory, GPUs, packages, disks and ports, and what is wrong with them
    #[cfg(unix)]
    Doctor(doctor::Args),
    /// Diagnose many logs, and rank their root causes
    Scan(scan::ScanArgs),
    /// Combine the JSON lines of several scans into one summary
    Merge {
        /// Output of `scan --format jsonl`, or JSON reports [default: standard input]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Check a launch command, script or manifest for errors before you run it
    Check(check::Args),
    /// Tell whether a model fits on some GPUs, and with which flags
    Fit(fit::Args),
    /// Compare the versions, settings and memory use of a good run and a failed one
    Diff(diff::Args),
    /// Print a log's parsed events as JSON lines
    Events {
        /// The log file [default: standard input]
        file: Option<PathBuf>,
    },
    /// List the diagnosis rules, or run their examples
    #[command(subcommand)]
    Rules(rules::RulesCommand),
    /// Explain a rule, a flag or an environment variable
    Explain(explain::Args),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    /// Run as the GitHub Action
    #[command(hide = true)]
    Action,
}

fn run(Cli { command, files, options }: Cli) -> anyhow::Result<Status> {
    logger::install(options.debug);
    match command {
        None | Some(Command::Docker(_) | Command::Pod(_) | Command::Slurm(_)) => {
            options.require_writable(options.launch_file())?;
        }
        Some(Command::Check(_)) => {}
        Some(_) => anyhow::ensure!(!options.write, "--write goes with the diagnosis of one incident, or with `check`"),
    }
    let Some(command) = command else {
        if files.is_empty() && io::IsTerminal::is_terminal(&io::stdin()) {
            eprintln!("{EXAMPLES}\n\n`vdiag --help` lists all commands and options.");
            return Ok(Status::Unable);
        }
        if let Some(word) = files.first().filter(|file| !file.exists()).and_then(|file| file.to_str())
            && let Some(meant) =
                Cli::command().get_subcommands().find(|it| strsim::osa_distance(it.get_name(), word) == 1)
        {
            anyhow::bail!("`{word}` is neither a file nor a command; did you mean `vdiag {meant}`?");
        }
        return diagnose::run(&files, &options);
    };
    match command {
        Command::Docker(args) => diagnose::docker(&args, &options),
        Command::Pod(args) => diagnose::pod(&args, &options),
        #[cfg(unix)]
        Command::Run(args) => std::process::exit(run::run(&args, &options)?.into()),
        #[cfg(unix)]
        Command::Doctor(args) => doctor::run(&args, &options),
        Command::Slurm(args) => diagnose::slurm(&args, &options),
        Command::Scan(args) => scan::scan(&args, &options),
        Command::Merge { files } => scan::merge(&files, &options),
        Command::Check(args) => check::run(&args, &options),
        Command::Fit(args) => fit::run(&args, &options),
        Command::Diff(args) => diff::run(&args, &options),
        Command::Events { file } => events::run(file.as_deref(), &options),
        Command::Rules(command) => rules::run(&command, &options),
        Command::Explain(args) => explain::run(&args, &options),
        Command::Completions { shell } => completions::completions(shell, Cli::command()),
        Command::Man => completions::man(&Cli::command()),
        Command::Action => github::run(&options),
    }
}

#[must_use]
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| exit_with_usage_error(&error));
    ExitCode::from(run(cli).unwrap_or_else(|error| options::report_error(&error)) as u8)
}

/// Masks secrets first, since clap quotes the bad argument.
fn exit_with_usage_error(error: &clap::Error) -> ! {
    let message = error.to_string();
    let masked = redact::mask(&message);
    if !error.use_stderr() || masked == message {
        error.exit();
    }
    eprint!("{}", redact::printable(&masked));
    std::process::exit(error.exit_code())
}
