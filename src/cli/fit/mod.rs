//! `vdiag fit`: whether a model fits on some GPUs, and with which flags.

mod hub;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use self::hub::Hub;
use super::{
    model_files::{CONFIG, ModelFiles, is_plain_part, is_repository, variable},
    options::{Format, Options, Status, ignore_broken_pipe, print},
    print_message,
};
use crate::{
    deploy::{Bytes, ConfigError, Model, Version, settings},
    engine::fit::{FitOptions, FitSubject, ModelLookup, Question},
    report::fit::{human, markdown},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A Hugging Face repository or a local folder; or give --launch
    model: Option<String>,
    /// The GPUs, such as L4, 2xH100 or "4xA100 80GB"; or cpu [default: list the smallest that fit]
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,
    /// One GPU's total memory as PyTorch sees it; with --gpu cpu, the RAM
    #[arg(long, value_name = "GIB", value_parser = parse_memory)]
    gpu_memory: Option<Bytes>,
    /// The vLLM release [default: the launch's, or the newest]
    #[arg(long, value_name = "VERSION", value_parser = parse_release)]
    vllm: Option<Version>,
    /// The model's config.json, or the folder that holds it
    #[arg(long, value_name = "FILE|DIR")]
    model_config: Option<PathBuf>,
    /// Tokens in one request, such as 8192 or 32k (32,768) [default: the launch's, or the model's]
    #[arg(long, value_name = "N", value_parser = parse_tokens)]
    context: Option<u64>,
    /// How many requests of that context must fit at once [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100_000))]
    concurrency: Option<u64>,
    /// Never ask the Hugging Face Hub for the model's config
    #[arg(long)]
    offline: bool,
}

pub fn parse_memory(text: &str) -> Result<Bytes, &'static str> {
    let size = text.parse::<f64>().map(|gib| Bytes::GIB * gib).ok().or_else(|| Bytes::parse(text));
    size.filter(|size| (0.5..=4096.0).contains(&size.gib())).ok_or("give a size in GiB from 0.5 to 4096, such as 79.2")
}

fn parse_release(text: &str) -> Result<Version, String> {
    Version::parse(text).ok_or_else(|| format!("give a vLLM release, such as {}", settings::newest()))
}

fn parse_tokens(text: &str) -> Result<u64, &'static str> {
    // As with sizes, k is 1,024 and m is its square.
    let tokens = Bytes::parse(text).map(|count| count.0).filter(|count| (1.0..=1e8).contains(count));
    tokens.map(|count| count as u64).ok_or("give a number of tokens up to 100,000,000, such as 8192 or 32k")
}

pub fn run(args: &Args, options: &Options) -> anyhow::Result<Status> {
    options.require_format("fit", &[Format::Human, Format::Json, Format::Jsonl, Format::Markdown])?;
    ensure!(!options.follow, "fit reads no log, so it has no --follow");
    let launch = options.launch_text()?;
    let config_path = args.model_config.as_deref().map(served_name);
    let subject = match (args.model.as_deref(), launch.as_deref()) {
        (Some(_), Some(_)) => bail!("give either a model or --launch, which names its own"),
        (None, Some(launch)) => FitSubject::Launch(launch),
        (model, None) => {
            let name = model.or(config_path.as_deref()).filter(|name| !name.trim().is_empty());
            FitSubject::Model(name.context("give a model, such as `vdiag fit Qwen/Qwen3-8B --gpu L4`, or --launch")?)
        }
    };
    let Args { gpu_memory, vllm: release, context, concurrency, .. } = *args;
    let question =
        Question::new(subject, FitOptions { gpu: args.gpu.as_deref(), gpu_memory, release, context, concurrency })?;
    let lookup = look_up(&question, args)?;
    let report = question.report(lookup);
    let page = match (options.format, &report.fit) {
        (Format::Human, Some(fit)) => human::render(&report, fit, options.style()),
        (Format::Markdown, Some(fit)) => markdown::render(&report, fit),
        _ => return options.print(&report),
    };
    ignore_broken_pipe(print(page)).context("writing the report")?;
    Ok(options.status(&report))
}

/// What `vllm serve` takes for the model of a config: its folder, or a placeholder if the file has another name.
fn served_name(config: &Path) -> String {
    match config.parent() {
        _ if config.is_dir() => config.display().to_string(),
        Some(_) if config == Path::new(CONFIG) => ".".to_owned(),
        Some(folder) if config.ends_with(CONFIG) => folder.display().to_string(),
        _ => "MODEL".to_owned(),
    }
}

/// Tries `--model-config`, a local folder, the Hugging Face cache, the built-in table and last the Hub.
fn look_up(question: &Question, args: &Args) -> anyhow::Result<ModelLookup> {
    let (name, overrides) = (question.name.as_str(), question.config_overrides());
    let revision = question.setting("--revision").unwrap_or("main");
    let of_files = |files: ModelFiles, notes| match files.model(name, overrides.as_deref()) {
        Err(error @ ConfigError::NotJson(_)) => Err(error).context(format!("the config from {}", files.place)),
        model => Ok(ModelLookup { model: model.map_err(|error| error.to_string()), place: files.place, notes }),
    };
    let without_files = |model| Ok(ModelLookup { model, place: String::new(), notes: Vec::new() });
    let unknown = |reason: &str| without_files(Err(format!("{reason}. Give its config.json with --model-config")));

    if let Some(flag) = question.unmodelled_flag() {
        return without_files(Err(format!("vdiag has no memory model for a launch with this `{flag}`")));
    }
    if let Some(path) = &args.model_config {
        return of_files(ModelFiles::read(path).context("--model-config")?, Vec::new());
    }
    if let Some(files) = ModelFiles::find(name, revision) {
        return of_files(files?, Vec::new());
    }
    let is_hub_off =
        variable("HF_HUB_OFFLINE").is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
    let is_remote = is_repository(name) && revision.split('/').all(is_plain_part) && !Path::new(name).exists();
    // The table knows no revisions, and a repository's branches often differ in their quantization.
    let prefers_hub = question.setting("--revision").is_some() && is_remote && !args.offline && !is_hub_off;
    if let Some(model) = Model::from_name(name, overrides.as_deref()).filter(|_| !prefers_hub) {
        return without_files(Ok(model));
    }
    if args.model.is_none() && question.setting("--model").is_none() {
        return unknown("the launch does not show which model it serves");
    }
    if !is_remote {
        return unknown("it is not a folder with a config.json on this machine, nor the name of a repository");
    }
    if args.offline || is_hub_off {
        let switch = if args.offline { "--offline" } else { "HF_HUB_OFFLINE" };
        return unknown(&format!(
            "it is in neither the Hugging Face cache nor vdiag's table, and {switch} rules out the Hub"
        ));
    }

    let hub = Hub::new(name, revision);
    print_message(&format!(
        "fetching the config and safetensors headers of {name} from {} (--offline prevents this)",
        hub.endpoint
    ));
    let config = match hub.config() {
        Ok(config) => config,
        Err(error) => return unknown(&format!("the Hub gave no config: {error:#}")),
    };
    let mut files = ModelFiles { config, headers: Vec::new(), place: "the Hugging Face Hub".to_owned() };
    let mut notes = Vec::new();
    if files.model(name, overrides.as_deref()).is_ok() {
        match hub.headers() {
            Ok(headers) => files.headers = headers,
            Err(error) => notes.push(format!(
                "the weights are computed from the config, since the Hub gave no safetensors headers: {error:#}."
            )),
        }
    }
    of_files(files, notes)
}
