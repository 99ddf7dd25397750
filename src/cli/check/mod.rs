//! `vdiag check`: finds errors in launches before they are run.

mod files;
pub(super) mod models;

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use colored::Colorize;

use super::github::publish;
use super::options::{Format, Options, Status, ignore_broken_pipe, is_stdin, print, print_message, source_name};
use crate::{
    deploy::{Bytes, Version, settings},
    engine::{
        check::{self, Checker, ModelRequest},
        fit::{self, FitOptions},
    },
    launch::file,
    report::{self, Outcome, Report, human::Page, words::counted},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Shell or Slurm scripts, Compose files, Kubernetes manifests, Helm values, Dockerfiles, systemd units,
    /// vLLM configs, Python files, or directories of them; `-` for standard input
    #[arg(value_name = "PATH", required_unless_present = "launch", conflicts_with = "launch")]
    pub paths: Vec<PathBuf>,
    /// The vLLM version to check against; overrides an image tag or a pinned requirement
    #[arg(long, value_name = "VERSION")]
    pub vllm: Option<String>,
    /// The GPU to check against, such as T4, "RTX 4090", 2xA100-80GB or g5.12xlarge [default: the launch's]
    #[arg(long, value_name = "NAME")]
    pub gpu: Option<String>,
    /// One GPU's total memory as PyTorch sees it
    #[arg(long, value_name = "GIB", value_parser = super::fit::parse_memory)]
    pub gpu_memory: Option<Bytes>,
    /// The model's config.json, or the folder that holds it
    #[arg(long, value_name = "FILE|DIR")]
    pub model_config: Option<PathBuf>,
    /// Skip files that do not start vLLM or NIM, and succeed if none does (for a pre-commit hook)
    #[arg(long)]
    pub pre_commit: bool,
}

/// A report, and the file that it is about.
pub struct Checked {
    pub report: Report,
    path: Option<PathBuf>,
}

impl Args {
    /// Whether the launches have to be picked out from among other files.
    fn is_search(&self) -> bool {
        self.pre_commit || self.paths.len() > 1 || self.paths.iter().any(|path| path.is_dir())
    }
}

pub fn run(args: &Args, options: &Options) -> anyhow::Result<Status> {
    options.require_report_format()?;
    if args.paths.is_empty() {
        options.require_writable(options.launch_file())?;
    }
    args.paths.iter().filter(|path| !path.is_dir()).try_for_each(|path| options.require_writable(Some(path)))?;
    let checked = check_all(args, options)?;
    let reports: Vec<&Report> = checked.iter().map(|checked| &checked.report).collect();
    let mut status = match reports[..] {
        [report] if !args.is_search() => options.print(report)?,
        _ => print_all(&reports, options)?,
    };
    for Checked { report, path } in &checked {
        let is_clean = args.is_search() && report.correction.is_none() && report.outcome == Outcome::Ok;
        if !is_clean && let Err(error) = options.write_back(report, path.as_deref()) {
            print_message(&format!("{error:#}"));
            status = Status::Unable;
        }
    }
    Ok(status)
}

pub fn check_all(args: &Args, options: &Options) -> anyhow::Result<Vec<Checked>> {
    let (vllm, gpu) = (args.vllm.as_deref(), args.gpu.as_deref());
    if let Some(vllm) = vllm.filter(|vllm| Version::parse(vllm).is_none()) {
        bail!("--vllm: `{vllm}` is not a vLLM release, such as {}", settings::newest());
    }
    let gpu_memory = args.gpu_memory;
    let (hardware, _) = fit::hardware(FitOptions { gpu, ..FitOptions::default() })?;
    if let Some(gpu) = gpu.filter(|_| hardware.card.is_none() && gpu_memory.is_none()) {
        bail!(
            "--gpu: `{gpu}` is not a GPU that vdiag knows; give its name as `nvidia-smi -L` prints it, or its size with --gpu-memory"
        );
    }
    let models = models::LocalModels::new(args.model_config.as_deref())?;
    let find = |request: &ModelRequest| models.find(request);
    let catalogue = options.catalogue()?;
    let checked = |path: Option<PathBuf>, text: &str| {
        let source = path.as_deref().map_or("--launch".to_owned(), source_name);
        let checker =
            Checker { catalogue: &catalogue, source: &source, vllm, gpu, gpu_memory, find_model: Some(&find) };
        let report = checker.report(text, options.verbose);
        Checked { report, path }
    };
    if args.paths.is_empty() || !args.is_search() {
        let path = args.paths.first().map(|path| files::file_to_check(path));
        let text = match &path {
            Some(path) => read(path).with_context(|| source_name(path))?,
            None => options.launch_text()?.unwrap_or_default(),
        };
        if text.trim().is_empty() {
            bail!("{}: the launch is empty", path.as_deref().map_or("--launch".to_owned(), source_name));
        }
        return Ok(vec![checked(path.or(options.launch_file().map(Path::to_owned)), &text)]);
    }
    let mut found = Vec::new();
    for path in files::candidates(&args.paths, args.pre_commit) {
        let path = path?;
        match read(&path) {
            Ok(text) if files::names_an_engine(&text) && check::is_launch(&text) => {
                found.push(checked(Some(path), &text));
            }
            Err(error) if !files::is_unrelated(&path) => {
                let report = Report::unknown(&source_name(&path), &error.to_string());
                found.push(Checked { report, path: None });
            }
            _ => {}
        }
    }
    if found.is_empty() && !args.pre_commit {
        bail!("none of these files starts vLLM, SGLang or a NIM in a way that vdiag can read");
    }
    Ok(found)
}

fn read(path: &Path) -> Result<String, file::FileError> {
    if is_stdin(path) { file::read_text(io::stdin().lock()) } else { file::read_launch(path) }
}

/// Returns the highest exit status among the reports.
fn print_all(reports: &[&Report], options: &Options) -> anyhow::Result<Status> {
    let mut text = Vec::new();
    match options.format {
        Format::Json => text = (serde_json::to_string_pretty(reports)? + "\n").into_bytes(),
        Format::Jsonl => {
            for report in reports {
                text.extend((serde_json::to_string(report)? + "\n").bytes());
            }
        }
        Format::Markdown => {
            text = reports.iter().map(|report| report::markdown::render(report)).collect::<Vec<_>>().join("\n").into();
        }
        Format::Html => anyhow::bail!("--format html writes one page, so it takes one launch"),
        Format::Github => publish::write(reports, &mut text)?,
        _ => text = page(reports, options).into_bytes(),
    }
    ignore_broken_pipe(print(text)).context("writing the reports")?;
    Ok(reports.iter().map(|report| options.status(report)).max().unwrap_or(Status::Clean))
}

fn page(reports: &[&Report], options: &Options) -> String {
    let mut page = Page::new(options.style());
    for report in reports {
        page.line(page.paint(&format!("==> {}", report.source), |text| text.bold()));
        page.text += &report::human::render(report, page.style);
        page.gap();
    }
    let outcomes = [(Outcome::Failed, "cannot start"), (Outcome::Unknown, "could not be checked"), (Outcome::Ok, "ok")];
    let tally =
        outcomes.map(|(outcome, words)| (reports.iter().filter(|report| report.outcome == outcome).count(), words));
    let tally: Vec<_> =
        tally.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect();
    if !reports.is_empty() {
        page.line(format!("{}: {}", counted(reports.len() as u64, "launch file"), tally.join(", ")));
    }
    page.text
}
