//! A Slurm job, as `scontrol` or `sacct` describes it.

use std::{path::PathBuf, sync::LazyLock};

use regex::{Captures, Regex};

use crate::deploy::Bytes;

/// The columns that [`Job::of_sacct`] reads. The last two are free text, which may hold the separator.
pub const SACCT_COLUMNS: &str = "JobID,JobIDRaw,State,ExitCode,Timelimit,AllocTRES,User,NodeList,WorkDir,JobName";

#[derive(Debug, Default, PartialEq)]
pub struct Job {
    /// Slurm's own text about this job.
    pub text: String,
    pub id: String,
    /// The id of its array, and its index there.
    array: Option<(String, String)>,
    name: String,
    user: String,
    /// The node that ran the script.
    host: String,
    pub state: String,
    pub reason: String,
    pub status: u32,
    pub signal: u32,
    pub limit_minutes: Option<u64>,
    pub ram_per_node: Option<Bytes>,
    pub folder: PathBuf,
    /// The patterns of the names of its output files, where Slurm states them.
    pub outputs: Vec<String>,
}

impl Job {
    /// Reads `scontrol show job`, which has a paragraph for each task of an array.
    pub fn of_scontrol(text: &str) -> Vec<Self> {
        let job = |text: &str| {
            let word = |key: &str| text.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
            let line = |key: &str| text.lines().find_map(|line| line.trim_start().strip_prefix(key)?.strip_prefix('='));
            let owned = |value: Option<&str>| value.unwrap_or_default().to_owned();
            let (status, signal) = exit_code(word("ExitCode")?);
            Some(Self {
                text: format!("{text}\n"),
                id: word("JobId")?.to_owned(),
                array: word("ArrayJobId").zip(word("ArrayTaskId")).map(|(id, index)| (id.to_owned(), index.to_owned())),
                name: owned(text.lines().next()?.split_once(" JobName=").map(|(_, name)| name)),
                user: owned(word("UserId").and_then(|user| user.split('(').next())),
                host: owned(word("BatchHost")),
                state: word("JobState")?.to_owned(),
                reason: owned(word("Reason")),
                status,
                signal,
                limit_minutes: word("TimeLimit").and_then(minutes),
                ram_per_node: word("AllocTRES").or(word("TRES")).and_then(ram_per_node),
                folder: owned(line("WorkDir")).into(),
                outputs: ["StdOut", "StdErr"].into_iter().filter_map(line).map(str::to_owned).collect(),
            })
        };
        text.split("\n\n").map(str::trim).filter_map(job).collect()
    }

    /// Reads the rows of `sacct --parsable2` with [`SACCT_COLUMNS`].
    pub fn of_sacct(text: &str) -> Vec<Self> {
        let job = |row: &str| {
            let cells: Vec<_> = row.splitn(SACCT_COLUMNS.split(',').count(), '|').collect();
            let [id, raw_id, state, code, limit, resources, user, nodes, folder, name] = cells[..] else { return None };
            let (status, signal) = exit_code(code);
            // The first of `gpu-[07-09,12]` runs the script.
            let host = nodes.split_once('[').filter(|(stem, _)| !stem.contains(',')).map_or_else(
                || nodes.split(',').next().unwrap_or_default().to_owned(),
                |(stem, numbers)| stem.to_owned() + numbers.split(['-', ',', ']']).next().unwrap_or_default(),
            );
            Some(Self {
                text: format!("{row}\n"),
                id: raw_id.to_owned(),
                array: id.split_once('_').map(|(id, index)| (id.to_owned(), index.to_owned())),
                name: name.to_owned(),
                user: user.to_owned(),
                host,
                state: state.split(' ').next()?.to_owned(),
                status,
                signal,
                limit_minutes: minutes(limit),
                ram_per_node: ram_per_node(resources),
                folder: folder.into(),
                ..Self::default()
            })
        };
        text.lines().filter_map(job).collect()
    }

    /// How much it needs a diagnosis, for choosing among the tasks of an array.
    pub fn urgency(&self) -> u8 {
        match self.state.as_str() {
            "PENDING" => 0,
            "COMPLETED" | "CANCELLED" => 1,
            "RUNNING" | "COMPLETING" | "CONFIGURING" | "SUSPENDED" => 2,
            _ => 3,
        }
    }

    /// The id that its owner knows it by.
    pub fn label(&self) -> String {
        self.array.as_ref().map_or_else(|| self.id.clone(), |(id, index)| format!("{id}_{index}"))
    }

    pub fn default_output(&self) -> &'static str {
        if self.array.is_some() { "slurm-%A_%a.out" } else { "slurm-%j.out" }
    }

    /// The file that one of `sbatch`'s file name patterns names.
    pub fn path_of(&self, pattern: &str) -> PathBuf {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%([0-9]{0,2})(.)").expect("a valid pattern"));
        let name = FIELD.replace_all(pattern, |field: &Captures<'_>| {
            let padded = |number: &str| format!("{number:0>width$}", width = field[1].parse().unwrap_or(0).min(10));
            match &field[2] {
                "j" | "J" => padded(&self.id),
                "A" => padded(self.array.as_ref().map_or(&self.id, |(id, _)| id)),
                "a" => padded(self.array.as_ref().map_or("4294967294", |(_, index)| index)),
                "n" | "t" => padded("0"),
                "s" => "batch".to_owned(),
                "x" => self.name.clone(),
                "u" => self.user.clone(),
                "N" => self.host.clone(),
                "%" => "%".to_owned(),
                _ => field[0].to_owned(),
            }
        });
        self.folder.join(&*name)
    }
}

/// `status:signal`
fn exit_code(text: &str) -> (u32, u32) {
    let (status, signal) = text.split_once(':').unwrap_or_default();
    (status.parse().unwrap_or(0), signal.parse().unwrap_or(0))
}

/// `2-12:00:00` or `12:00:00`; none for `UNLIMITED`.
fn minutes(limit: &str) -> Option<u64> {
    let (days, clock) = limit.split_once('-').unwrap_or(("0", limit));
    let mut parts = [days].into_iter().chain(clock.split(':')).map(|part| part.parse::<u32>().ok().map(u64::from));
    Some((parts.next()?? * 24 + parts.next()??) * 60 + parts.next()??)
}

/// From `cpu=8,mem=128G,node=2`, where the memory is that of all nodes.
fn ram_per_node(resources: &str) -> Option<Bytes> {
    let amount = |name: &str| resources.split(',').find_map(|resource| resource.strip_prefix(name));
    let nodes: u32 = amount("node=")?.parse().ok().filter(|&nodes| nodes > 0)?;
    Some(Bytes::parse(amount("mem=")?)? / f64::from(nodes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_sacct_gives_the_limits_and_the_file_names() {
        let row = "70_4|74|CANCELLED by 1001|0:15|1-02:30:00|cpu=8,mem=128G,node=2|kim|gpu-[07-08]|/scratch/a b|x|y";
        let [job] = &Job::of_sacct(row)[..] else { panic!("one job") };
        assert_eq!((job.state.as_str(), job.signal, job.limit_minutes), ("CANCELLED", 15, Some(1590)));
        assert_eq!((job.ram_per_node, job.label().as_str()), (Some(Bytes::GIB * 64.0), "70_4"));
        assert_eq!(job.path_of(job.default_output()), PathBuf::from("/scratch/a b/slurm-70_4.out"));
        assert_eq!(job.path_of("/logs/%u/%x-%N-%5j-100%%"), PathBuf::from("/logs/kim/x|y-gpu-07-00074-100%"));
    }
}
