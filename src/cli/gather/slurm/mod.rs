//! Collects a Slurm job's state, limits, script and output files.

mod job;

use std::{fs::File, path::Path};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::tool::{Timeout, Tool, ToolError};
use crate::{Incident, cli::options::source_name, launch, logs::input::Block};
use job::{Job, SACCT_COLUMNS};

#[derive(Debug, clap::Args)]
pub struct SlurmArgs {
    /// ID of the job, such as 48213, or 48213_7 for one task of an array
    #[arg(value_name = "JOBID", value_parser = job_id)]
    pub job: String,
    #[command(flatten)]
    pub timeout: Timeout,
}

fn job_id(text: &str) -> Result<String, &'static str> {
    let is_id = text.splitn(2, ['_', '+']).all(|part| part.parse::<u32>().is_ok());
    is_id.then(|| text.to_owned()).ok_or("a job's ID is a number, as `squeue` and `sacct` print it")
}

/// What Slurm still knows of a job.
struct Record {
    /// The command that gave it.
    source: &'static str,
    job: Job,
    tasks: usize,
    script: Option<String>,
}

impl SlurmArgs {
    /// Fills the incident, and returns the job's script.
    pub fn gather(&self, incident: &mut Incident) -> anyhow::Result<Option<String>> {
        let Record { source, job, tasks, script } = match self.ask_controller() {
            Ok(record) => record,
            // The controller forgets a job some minutes after its end.
            Err(error) if error.to_string().contains("Invalid job id") => self.ask_accounting().with_context(|| {
                format!("Slurm does not know job {} now; if it has ended, give vdiag its output files", self.job)
            })?,
            Err(error) => return Err(error),
        };
        let name = format!("job {}", self.job);
        if job.state == "PENDING" {
            bail!("{name} has not started; Slurm gives the reason `{}`", job.reason);
        }
        if tasks > 1 {
            incident.note_on(&name, &format!("of its {tasks} parts, this is the report of {}.", job.label()));
        }
        if script.is_none() {
            incident.note_on(&name, "Slurm has no script of this job; give it with `--launch @FILE`.");
        }
        let state = match job.state.as_str() {
            "RUNNING" => Some("running"),
            "COMPLETED" | "CANCELLED" => Some("completed"),
            _ => None,
        };
        let number = |value: u32| (value > 0).then(|| value.to_string());
        incident.assume([
            ("platform", Some("slurm")),
            ("container_state", state),
            ("job_state", Some(job.state.as_str())),
            ("job_status", number(job.status).as_deref()),
            ("job_signal", number(job.signal).as_deref()),
            ("job_limit_minutes", job.limit_minutes.map(|minutes| minutes.to_string()).as_deref()),
            ("job_ram_gib", job.ram_per_node.map(|ram| ram.gib().to_string()).as_deref()),
        ]);
        for path in job.outputs.iter().map(|pattern| job.path_of(pattern)).unique() {
            read_output(incident, &path);
        }
        // Format detection would take the first cells of `sacct`'s row for a prefix.
        let lines = job.text.lines().count() as u64;
        incident.feed(source, Block { text: job.text.as_bytes(), first_line: 1, lines, ..Block::default() });
        Ok(script)
    }

    fn tool(&self, program: &'static str) -> Tool {
        Tool { program, flags: Vec::new(), timeout: self.timeout }
    }

    fn ask_controller(&self) -> anyhow::Result<Record> {
        let scontrol = self.tool("scontrol");
        let (job, tasks) = most_urgent(Job::of_scontrol(&scontrol.text(&["show", "job", &self.job])?))?;
        let script =
            scontrol.text(&["write", "batch_script", &job.label(), "-"]).ok().and_then(|text| script_in(&text));
        Ok(Record { source: "scontrol show job", job, tasks, script })
    }

    fn ask_accounting(&self) -> anyhow::Result<Record> {
        let sacct = self.tool("sacct");
        let ask = |id: &str, columns: &str| -> Result<String, ToolError> {
            sacct.text(&["--jobs", id, "--allocations", "--noheader", "--parsable2", "--format", columns])
        };
        let (mut job, tasks) = most_urgent(Job::of_sacct(&ask(&self.job, SACCT_COLUMNS)?))?;
        // Older releases lack these, and a cluster stores scripts only if it is set to.
        let submitted = ask(&job.label(), "SubmitLine").unwrap_or_default();
        let submitted: Vec<_> = submitted.split_whitespace().collect();
        let stored = sacct.text(&["--jobs", &job.label(), "--batch-script"]).ok().and_then(|text| script_in(&text));
        let on_disk = |word: &&str| {
            let path = Some(job.folder.join(word)).filter(|path| path.is_file())?;
            launch::file::read_launch(&path).ok().filter(|text| text.starts_with("#!"))
        };
        let script = stored.or_else(|| submitted.iter().skip(1).find_map(on_disk));
        let directives =
            script.iter().flat_map(|script| script.lines()).filter_map(|line| line.strip_prefix("#SBATCH"));
        let directives: Vec<_> = directives.filter_map(shlex::split).flatten().collect();
        let directives: Vec<_> = directives.iter().map(String::as_str).collect();
        let pattern = |long, short| option(&submitted, long, short).or_else(|| option(&directives, long, short));
        let output = pattern("--output", "-o").unwrap_or(job.default_output());
        job.outputs = [output].into_iter().chain(pattern("--error", "-e")).map(str::to_owned).collect();
        Ok(Record { source: "sacct", job, tasks, script })
    }
}

/// The first of the jobs that most need a diagnosis, and how many there are.
fn most_urgent(jobs: Vec<Job>) -> anyhow::Result<(Job, usize)> {
    let count = jobs.len();
    let job = jobs.into_iter().min_by_key(|job| std::cmp::Reverse(job.urgency()));
    Ok((job.context("Slurm's answer describes no job")?, count))
}

/// `sacct` puts a heading above a script, and prints `NONE` if there is none.
fn script_in(text: &str) -> Option<String> {
    text.find("#!").map(|start| text[start..].to_owned())
}

/// The value of one of `sbatch`'s options.
fn option<'a>(words: &[&'a str], long: &str, short: &str) -> Option<&'a str> {
    words.iter().enumerate().find_map(|(index, &word)| {
        if word == long || word == short {
            return words.get(index + 1).copied();
        }
        word.strip_prefix(long).and_then(|rest| rest.strip_prefix('=')).or_else(|| word.strip_prefix(short))
    })
}

/// A file that cannot be read may hold the failure, so it rules out the outcome `ok`.
fn read_output(incident: &mut Incident, path: &Path) {
    let name = source_name(path);
    let mut read = || {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let result = incident.read_file(&name, &name, File::open(path)?).result;
        result.map(drop).map_err(|error| anyhow::Error::from(error.cause))
    };
    if let Err(error) = read() {
        incident.note_loss(&name, &format!("not read: {error}"));
    }
}
