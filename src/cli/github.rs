//! `vdiag action`: the GitHub Action, which `action.yml` runs with its inputs in the environment.

mod api;
mod files;
mod jobs;

use std::{env, io, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;

use super::{Options, Status, check, diagnose, options::FailOn};
use crate::{
    gather::{
        self,
        pod::{Query, Target},
    },
    report::{
        self, Outcome, Report,
        github::{Level, Step, set_outputs},
    },
};

const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub struct Args {}

/// The runner passes an input that was not given as an empty variable.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn input(name: &str) -> Option<String> {
    variable(&format!("INPUT_{}", name.to_uppercase().replace('-', "_")))
}

/// An input that takes one value to a line.
fn listed(name: &str) -> Vec<String> {
    let text = input(name).unwrap_or_default();
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

pub fn run(_: &Args, options: &Options) -> anyhow::Result<Status> {
    let mut out = io::stdout().lock();
    let mut step = Step::new(&mut out);
    publish(&mut step, options).or_else(|error| {
        give_up(&mut step, Level::Error, &format!("{error:#}"))?;
        Ok(Status::Unable)
    })
}

/// Later steps can rely on the outputs even where there is no diagnosis.
fn give_up(step: &mut Step<'_>, level: Level, reason: &str) -> io::Result<()> {
    step.problem(level, reason)?;
    let mut report = Report { schema: report::SCHEMA, summary: reason.to_owned(), ..Report::default() };
    report.sanitize();
    set_outputs(&report)
}

fn publish(step: &mut Step<'_>, options: &Options) -> anyhow::Result<Status> {
    let fail_on = input("fail-on").map_or(Ok(FailOn::Never), |level| {
        FailOn::from_str(&level, true)
            .map_err(|_| anyhow!("`fail-on` is `{level}`, not failed, degraded, warning or never"))
    })?;
    let rules = listed("rules").into_iter().map(PathBuf::from).collect();
    let options = Options { fail_on, rules, launch: input("launch"), ..options.clone() };
    let reports = reports(step, &options)?;
    let Some(first) = reports.first() else {
        give_up(step, Level::Notice, jobs::NONE_FAILED)?;
        return Ok(Status::Clean);
    };
    reports.iter().try_for_each(|report| step.show(report))?;
    set_outputs(first)?;
    // A job can fail for reasons that are none of vdiag's, such as a linter's.
    let is_excused = first.outcome == Outcome::Unknown && fail_on == FailOn::Never;
    Ok(if is_excused { Status::Clean } else { options.status(first) })
}

/// The most telling first.
fn reports(step: &mut Step<'_>, options: &Options) -> anyhow::Result<Vec<Report>> {
    let given = |names: &[&'static str]| names.iter().copied().find(|name| input(name).is_some());
    let local = given(&["logs", "container", "pod", "selector"]);
    let ways = [local, given(&["check"]), given(&["run-id", "jobs"])];
    if let [one, other, ..] = ways.into_iter().flatten().collect::<Vec<_>>()[..] {
        bail!("`{one}` and `{other}` do not go together; give each a step of its own");
    }
    if let Some(file) = input("check") {
        let args = check::Args { paths: vec![file.into()], vllm: input("vllm"), gpu: input("gpu"), pre_commit: false };
        return Ok(check::check_all(&args, options)?.into_iter().map(|checked| checked.report).collect());
    }
    if local.is_some() { Ok(vec![of_this_machine(options)?]) } else { jobs::reports(step, options) }
}

/// Files, a container and pods, as one incident. One that cannot be had does not hide the others.
fn of_this_machine(options: &Options) -> anyhow::Result<Report> {
    let (container, pod, selector, namespace) =
        (input("container"), input("pod"), input("selector"), input("namespace"));
    ensure!(pod.is_none() || selector.is_none(), "give `pod` or `selector`, not both");
    let name = [&container, &pod, &selector].into_iter().flatten().next().map_or("logs", String::as_str);
    let (mut paths, mut missing) = (Vec::new(), Vec::new());
    for pattern in listed("logs") {
        let found = files::matching(&pattern).with_context(|| format!("`logs`: `{pattern}`"))?;
        if found.is_empty() {
            missing.push(format!("no file matches `{pattern}` (from {})", env::current_dir()?.display()));
        }
        for path in found {
            match files::probe(&path) {
                Err(error) => missing.push(format!("{}: not read: {error}", path.display())),
                Ok(()) if paths.contains(&path) => {}
                Ok(()) => paths.push(path),
            }
        }
    }
    let mut incident = if paths.is_empty() { options.incident(name)? } else { diagnose::read_files(&paths, options)? };
    let from_docker = container.as_ref().map(|name| gather::docker::container(&mut incident, name, LONGEST_SILENCE));
    let from_pods = pod.as_deref().map(Target::Name).or(selector.as_deref().map(Target::Selector)).map(|target| {
        Query { target, namespace: namespace.as_deref(), container: None, context: None, limit: LONGEST_SILENCE }
            .gather(&mut incident)
    });
    for launch in from_docker.into_iter().chain(from_pods) {
        match launch {
            Ok(launch) if options.launch.is_none() => incident.set_launch(&launch),
            Ok(_) => {}
            Err(error) => missing.push(format!("{error:#}")),
        }
    }
    if incident.is_empty() {
        ensure!(missing.is_empty(), missing.join("\n"));
        bail!("the log is empty. These programs log to standard error, so capture it with `2>&1 | tee FILE`");
    }
    let mut report = incident.judge().report;
    report.notes.extend(missing);
    report.sanitize();
    Ok(report)
}
