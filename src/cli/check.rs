//! `vdiag check`.

use std::{fs::File, io, path::PathBuf};

use anyhow::{Context, bail};

use super::{Options, Status, options::read_text};
use crate::{
    check::Checker,
    report::Report,
    settings::{self, Version},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A script, command, Compose file, manifest, config or Python file; `-` for standard input
    #[arg(required_unless_present = "launch", conflicts_with = "launch")]
    pub file: Option<PathBuf>,
    /// The vLLM release that will run it, where no image tag or pin says
    #[arg(long, value_name = "VERSION")]
    pub vllm: Option<String>,
    /// The GPU that it will run on, such as T4, "RTX 4090" or A100-80GB
    #[arg(long, value_name = "NAME")]
    pub gpu: Option<String>,
}

pub fn run(args: &Args, options: &Options) -> anyhow::Result<Status> {
    options.require_report_format()?;
    let path = args.file.as_deref().or(options.launch_file());
    options.require_writable(path)?;
    let report = report(args, options)?;
    let status = options.print(&report)?;
    options.write_back(&report, path)?;
    Ok(status)
}

pub fn report(args: &Args, options: &Options) -> anyhow::Result<Report> {
    let (vllm, gpu) = (args.vllm.as_deref(), args.gpu.as_deref());
    if let Some(vllm) = vllm.filter(|vllm| Version::parse(vllm).is_none()) {
        bail!("--vllm: `{vllm}` is not a vLLM release, such as {}", settings::newest());
    }
    if let Some(gpu) = gpu.filter(|gpu| settings::gpu(gpu).is_none()) {
        bail!("--gpu: `{gpu}` is not a GPU that vdiag knows; give its name as `nvidia-smi -L` prints it");
    }
    let (source, text) = match &args.file {
        None => ("--launch".to_owned(), options.launch_text()?.unwrap_or_default()),
        Some(path) if path.as_os_str() == "-" => ("stdin".to_owned(), read_text(io::stdin().lock()).context("stdin")?),
        Some(path) => {
            let name = path.display().to_string();
            let text = File::open(path).map_err(Into::into).and_then(read_text).with_context(|| name.clone())?;
            (name, text)
        }
    };
    if text.trim().is_empty() {
        bail!("{source}: the launch is empty");
    }
    let catalogue = options.catalogue()?;
    Ok(Checker { catalogue: &catalogue, source: &source, vllm, gpu }.report(&text, options.verbose))
}
