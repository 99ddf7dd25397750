//! `vdiag check`.

mod files;

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use colored::Colorize;

use super::{Format, Options, Status, complain, options::print};
use crate::{
    check::{self, Checker},
    launch::file,
    report::{self, Outcome, Report, SCHEMA, human::Page, words::counted},
    settings::{self, Version},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Scripts, Compose files, manifests, Helm values, Dockerfiles, systemd units, configs or Python files,
    /// or folders of them; `-` for standard input
    #[arg(value_name = "PATH", required_unless_present = "launch", conflicts_with = "launch")]
    pub paths: Vec<PathBuf>,
    /// The vLLM release that will run it, whatever an image tag or pin says
    #[arg(long, value_name = "VERSION")]
    pub vllm: Option<String>,
    /// The GPU that it will run on, such as T4, "RTX 4090" or A100-80GB
    #[arg(long, value_name = "NAME")]
    pub gpu: Option<String>,
    /// Pick among the files as in a folder, and succeed even if none of them starts an engine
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
            complain(&format!("{error:#}"));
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
    if let Some(gpu) = gpu.filter(|gpu| settings::gpu(gpu).is_none()) {
        bail!("--gpu: `{gpu}` is not a GPU that vdiag knows; give its name as `nvidia-smi -L` prints it");
    }
    let catalogue = options.catalogue()?;
    let checked = |path: Option<PathBuf>, text: &str| {
        let source = path.as_deref().map_or("--launch".to_owned(), name_of);
        let report = Checker { catalogue: &catalogue, source: &source, vllm, gpu }.report(text, options.verbose);
        Checked { report, path }
    };
    if args.paths.is_empty() || !args.is_search() {
        let path = args.paths.first().map(|path| files::compose_file_beside(path).unwrap_or_else(|| path.clone()));
        let text = match &path {
            Some(path) => read(path).with_context(|| name_of(path))?,
            None => options.launch_text()?.unwrap_or_default(),
        };
        if text.trim().is_empty() {
            bail!("{}: the launch is empty", path.as_deref().map_or("--launch".to_owned(), name_of));
        }
        return Ok(vec![checked(path.or(options.launch_file().map(Path::to_owned)), &text)]);
    }
    let mut found = Vec::new();
    for path in files::candidates(&args.paths, args.pre_commit) {
        let path = path?;
        match read(&path) {
            Ok(text) if files::names_an_engine(&text) && check::is_launch(&text) => {
                found.push(checked(Some(path), &text))
            }
            Err(error) if !files::is_unrelated(&path) => {
                let mut report =
                    Report { schema: SCHEMA, source: name_of(&path), summary: error.to_string(), ..Report::default() };
                report.sanitize();
                found.push(Checked { report, path: None });
            }
            _ => {}
        }
    }
    if found.is_empty() && !args.pre_commit {
        bail!("none of these files starts vLLM or a NIM in a way that vdiag can read");
    }
    Ok(found)
}

fn name_of(path: &Path) -> String {
    if path.as_os_str() == "-" { "stdin".to_owned() } else { path.display().to_string() }
}

fn read(path: &Path) -> Result<String, file::FileError> {
    if path.as_os_str() == "-" { file::read_text(io::stdin().lock()) } else { file::read_launch(path) }
}

/// The status is the highest that any report gives.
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
        Format::Github => {
            let mut step = report::github::Step::new(&mut text);
            reports.iter().try_for_each(|report| step.show(report))?;
            reports.iter().min_by_key(|report| report.outcome).copied().map(report::github::set_outputs).transpose()?;
        }
        _ => text = page(reports, options).into_bytes(),
    }
    match print(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("writing the reports"),
        _ => Ok(reports
            .iter()
            .map(|report| options.status(report))
            .max_by_key(|&status| status as u8)
            .unwrap_or(Status::Clean)),
    }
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
