//! Diagnoses the failed jobs of a workflow run, each as an incident of its own.

use std::{thread, time::Duration};

use anyhow::{Context, bail, ensure};
use globset::{Glob, GlobSet};
use itertools::Itertools;
use serde::Deserialize;

use super::{
    api::Api,
    inputs::{input, input_lines, variable},
    publish::Publisher,
};
use crate::{
    cli::options::Options,
    report::{Confidence, Outcome, Report, github::AnnotationLevel},
};

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 50;
const MAX_JOBS: usize = 20;
/// A log is stored a moment after its job ends.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

pub const NONE_FAILED: &str = "no finished job of the run has failed, so there is nothing to diagnose. \
                               For a failure in this same job, `tee` its output to a file and pass that as `logs`";

const NO_CAUSE: &str = "the job did not succeed, but its log shows no failure that vdiag knows";

#[derive(Deserialize)]
struct JobsPage {
    total_count: usize,
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    /// None until it has ended.
    conclusion: Option<String>,
    #[serde(default)]
    steps: Vec<JobStep>,
}

#[derive(Deserialize)]
struct JobStep {
    conclusion: Option<String>,
}

struct WorkflowRun {
    api: Api,
    repository: String,
    id: u64,
}

/// One report per failed job, the clearest failure first.
pub fn reports(step: &mut Publisher<'_>, options: &Options) -> anyhow::Result<Vec<Report>> {
    // Report bad rules or a missing launch file once, not once per job.
    options.incident("")?;
    let run = WorkflowRun::from_inputs()?;
    let jobs =
        run.jobs(step).with_context(|| format!("cannot list the jobs of run {} of {}", run.id, run.repository))?;
    let failed = failed(named(jobs)?)?;
    if failed.len() > MAX_JOBS {
        let count = failed.len();
        let message = format!("{count} jobs failed, and the first {MAX_JOBS} were read; choose others with `jobs`");
        step.problem(AnnotationLevel::Warning, &message)?;
    }
    let diagnose = |job: &Job| {
        run.diagnose(job, options).map_err(|error| format!("cannot read the log of the job `{}`: {error:#}", job.name))
    };
    let (mut reports, unread): (Vec<_>, Vec<_>) = failed.iter().take(MAX_JOBS).map(diagnose).partition_result();
    ensure!(!reports.is_empty() || unread.is_empty(), unread.join("\n"));
    unread.iter().try_for_each(|message| step.problem(AnnotationLevel::Warning, message))?;
    reports.sort_by_key(|report| {
        let root = report.root();
        let is_doubtful = root.is_none_or(|root| root.confidence == Confidence::Low);
        let is_down = matches!(report.outcome, Outcome::Failed | Outcome::Stalled);
        (!is_down, is_doubtful, report.outcome)
    });
    Ok(reports)
}

/// Filters by the `jobs` input, as globs and as literal names, since a name can contain brackets.
fn named(mut jobs: Vec<Job>) -> anyhow::Result<Vec<Job>> {
    let names = input_lines("jobs");
    if !names.is_empty() {
        let globs = GlobSet::new(names.iter().flat_map(|name| Glob::new(name)))?;
        jobs.retain(|job| names.contains(&job.name) || globs.is_match(&job.name));
        ensure!(!jobs.is_empty(), "no job of the run is named `{}`", names.join("` or `"));
    }
    Ok(jobs)
}

/// The failed jobs, or if there are none the cancelled ones: `timeout-minutes` cancels a job.
fn failed(mut jobs: Vec<Job>) -> anyhow::Result<Vec<Job>> {
    let is_one_of =
        |conclusion: &Option<String>, wanted: &[&str]| wanted.iter().any(|one| conclusion.as_deref() == Some(one));
    for wanted in [&["failure", "timed_out"][..], &["cancelled"]] {
        if jobs.iter().any(|job| is_one_of(&job.conclusion, wanted)) {
            jobs.retain(|job| is_one_of(&job.conclusion, wanted));
            return Ok(jobs);
        }
    }
    let is_failing =
        |job: &&Job| job.conclusion.is_none() && job.steps.iter().any(|step| is_one_of(&step.conclusion, &["failure"]));
    if let Some(job) = jobs.iter().find(is_failing) {
        bail!(
            "the job `{}` is still running, and its log cannot be read until it ends. `tee` the output to a file \
             and pass that as `logs`, or run vdiag in a later job with `needs`",
            job.name
        );
    }
    Ok(Vec::new())
}

impl WorkflowRun {
    fn from_inputs() -> anyhow::Result<Self> {
        let id = input("run-id").or_else(|| variable("DEFAULT_RUN_ID"));
        let id = id.context("give one of `logs`, `container`, `pod`, `selector`, `check` and `run-id`")?;
        let id = id.parse().ok().with_context(|| format!("`run-id` is `{id}`, not a run's number"))?;
        let repository = input("repository").unwrap_or_default();
        let is_name = |name: &str| {
            name.contains(|c| c != '.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_valid = repository.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name));
        ensure!(is_valid, "`repository` is `{repository}`, not OWNER/NAME");
        let base = variable("GITHUB_API_URL").context("GITHUB_API_URL is not set, so this is not an Actions runner")?;
        let token = input("token").context("`token` is empty, and a job's log cannot be read without one")?;
        Ok(Self { api: Api { base, token }, repository, id })
    }

    fn jobs(&self, step: &mut Publisher<'_>) -> anyhow::Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for number in 1..=MAX_PAGES {
            let path =
                format!("repos/{}/actions/runs/{}/jobs?per_page={PAGE_SIZE}&page={number}", self.repository, self.id);
            let page = self.api.get(&path).and_then(|response| response.json::<JobsPage>());
            let page = if number == 1 { page? } else { page.with_context(|| format!("page {number}"))? };
            let is_last = page.jobs.is_empty() || jobs.len() + page.jobs.len() >= page.total_count;
            jobs.extend(page.jobs);
            if is_last {
                return Ok(jobs);
            }
        }
        step.problem(AnnotationLevel::Warning, &format!("only the run's first {} jobs were looked at", jobs.len()))?;
        Ok(jobs)
    }

    fn diagnose(&self, job: &Job, options: &Options) -> anyhow::Result<Report> {
        let path = format!("repos/{}/actions/jobs/{}/logs", self.repository, job.id);
        let mut response = self.api.get(&path)?;
        for wait in RETRY_DELAYS {
            if response.status == 404 {
                thread::sleep(wait);
                response = self.api.get(&path)?;
            }
        }
        let mut incident = options.incident(&job.name)?;
        let log =
            response.open("GitHub has no log for it: it never started, or the log was deleted or is not stored yet")?;
        incident.read(&job.name, log).map_err(|error| error.cause)?;
        let mut report = incident.judge().report;
        // Every failed job has a non-zero exit status. That alone is a diagnosis only for a known stack.
        if report.deployment.stack.is_none() && report.root().is_some_and(|root| root.rule == "platform/exit-status") {
            report.diagnoses.clear();
        }
        // The job did not succeed, so `ok` would be untrue of it.
        if report.root().is_none() {
            report.outcome = Outcome::Unknown;
            NO_CAUSE.clone_into(&mut report.summary);
        }
        Ok(report)
    }
}
