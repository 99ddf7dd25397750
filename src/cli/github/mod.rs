//! `vdiag action`: the GitHub Action, which `action.yml` runs with its inputs in the environment.

mod api;
mod files;
mod inputs;
mod jobs;
pub mod publish;

use std::{env, io, path::PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;
use inputs::{input, input_lines};
use itertools::Itertools;
use publish::{Publisher, set_outputs};

use super::{
    check, diagnose, fit,
    gather::{DockerArgs, PodArgs, Timeout},
    options::{FailOn, Options, Status},
};
use crate::report::{Outcome, Report, github::AnnotationLevel};

const TIMEOUT: Timeout = Timeout { seconds: 60 };

pub fn run(options: &Options) -> anyhow::Result<Status> {
    let mut out = io::stdout().lock();
    let mut step = Publisher::new(&mut out);
    publish(&mut step, options).or_else(|error| {
        report_no_diagnosis(&mut step, AnnotationLevel::Error, &format!("{error:#}"))?;
        Ok(Status::Unable)
    })
}

/// Still sets the outputs, since later steps rely on them.
fn report_no_diagnosis(step: &mut Publisher<'_>, level: AnnotationLevel, reason: &str) -> io::Result<()> {
    step.problem(level, reason)?;
    set_outputs(&Report::unknown("", reason))
}

fn publish(step: &mut Publisher<'_>, options: &Options) -> anyhow::Result<Status> {
    let fail_on = input("fail-on").map_or(Ok(FailOn::Never), |level| {
        FailOn::from_str(&level, true)
            .map_err(|_| anyhow!("`fail-on` is `{level}`, not failed, degraded, warning or never"))
    })?;
    let rules = input_lines("rules").into_iter().map(PathBuf::from).collect();
    let options = Options { fail_on, rules, launch: input("launch"), ..options.clone() };
    let reports = reports(step, &options)?;
    let Some(first) = reports.first() else {
        report_no_diagnosis(step, AnnotationLevel::Notice, jobs::NONE_FAILED)?;
        return Ok(Status::Clean);
    };
    reports.iter().try_for_each(|report| step.show(report))?;
    set_outputs(first)?;
    // A job can fail for a reason outside vdiag's scope, such as a linter.
    let is_excused = first.outcome == Outcome::Unknown && fail_on == FailOn::Never;
    Ok(if is_excused { Status::Clean } else { options.status(first) })
}

/// The clearest failure comes first.
fn reports(step: &mut Publisher<'_>, options: &Options) -> anyhow::Result<Vec<Report>> {
    let given = |names: &[&'static str]| names.iter().copied().find(|name| input(name).is_some());
    let local = given(&["logs", "container", "pod", "selector"]);
    let ways = [local, given(&["check"]), given(&["run-id", "jobs"])];
    if let Some((one, other)) = ways.into_iter().flatten().next_tuple() {
        bail!("`{one}` and `{other}` do not go together; give each a step of its own");
    }
    if let Some(file) = input("check") {
        let gpu_memory = input("gpu-memory").map(|size| fit::parse_memory(&size)).transpose();
        let args = check::Args {
            paths: vec![file.into()],
            vllm: input("vllm"),
            gpu: input("gpu"),
            gpu_memory: gpu_memory.map_err(|advice| anyhow!("`gpu-memory`: {advice}"))?,
            model_config: input("model-config").map(PathBuf::from),
            pre_commit: false,
        };
        let mut reports: Vec<_> = check::check_all(&args, options)?.into_iter().map(|checked| checked.report).collect();
        reports.sort_by_key(|report| report.outcome);
        return Ok(reports);
    }
    if local.is_some() { Ok(vec![local_report(options)?]) } else { jobs::reports(step, options) }
}

/// Diagnoses files, a container and pods as one incident. A source that cannot be read becomes a note.
fn local_report(options: &Options) -> anyhow::Result<Report> {
    let (container, pod, selector, namespace) =
        (input("container"), input("pod"), input("selector"), input("namespace"));
    ensure!(pod.is_none() || selector.is_none(), "give `pod` or `selector`, not both");
    let name = [&container, &pod, &selector].into_iter().flatten().next().map_or("logs", String::as_str);
    let (mut paths, mut missing) = (Vec::new(), Vec::new());
    for pattern in input_lines("logs") {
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
    let from_docker = container.map(|container| DockerArgs { container, timeout: TIMEOUT }.gather(&mut incident));
    let has_pods = pod.is_some() || selector.is_some();
    let pods = PodArgs { name: pod, selector, namespace, container: None, context: None, timeout: TIMEOUT };
    let from_pods = has_pods.then(|| pods.gather(&mut incident));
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
