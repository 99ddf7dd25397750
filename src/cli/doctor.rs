//! `vdiag doctor`: prints the machine's facts, and what is wrong in them.

use std::{ffi::OsString, sync::Arc};

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde::Serialize;

use super::{
    check::models::LocalModels,
    invocation::Invocation,
    machine,
    options::{Format, Options, Status, ignore_broken_pipe, print},
};
use crate::{
    Catalogue,
    deploy::{Folder, InstalledGpu, MachineFacts, ModelShape},
    engine::check::{self, ModelRequest},
    report::{
        Outcome, Report,
        human::{self, Page},
    },
};

/// Without `-v`, only the packages whose names start with one of these are listed.
const PACKAGES: &str = "vllm sglang torch ray transformers triton flashinfer flash-attn xformers deepspeed accelerate \
    huggingface-hub numpy nvidia-nccl nvidia-cuda-runtime";
const LABEL_WIDTH: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A command to check against this machine, with its own Python and model. It is not run
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Checkup<'a> {
    #[serde(flatten)]
    report: &'a Report,
    machine: &'a MachineFacts,
}

/// What is wrong with the machine, and with the command on it.
pub fn check(catalogue: &Catalogue, facts: &Arc<MachineFacts>, command: &Invocation) -> Report {
    let models = LocalModels::new(None).ok().filter(|_| command.is_local());
    let find = |request: &ModelRequest| models.as_ref()?.find(request);
    let launch = if command.words.is_empty() { String::new() } else { command.text() };
    check::on_machine(catalogue, facts, &launch, Some(&find))
}

pub fn run(args: &Args, options: &Options) -> anyhow::Result<Status> {
    options.require_format("doctor", &[Format::Human, Format::Json, Format::Jsonl])?;
    ensure!(options.launch.is_none(), "doctor takes a command after `--`; for a script or manifest, use `vdiag check`");
    let command = Invocation::new(&args.command);
    ensure!(
        command.is_local(),
        "this command runs its program in a container or on another node; run `vdiag doctor` there"
    );
    let (catalogue, facts) = (options.catalogue()?, Arc::new(machine::read(&command, None)));
    let mut report = check(&catalogue, &facts, &command);
    if !facts.unread.is_empty() {
        if report.outcome == Outcome::Ok {
            report.outcome = Outcome::Unknown;
            "a part of this machine did not answer, and nothing in the rest stops a launch"
                .clone_into(&mut report.summary);
        }
        report.notes.push(format!("not checked, since it gave no answer in time: {}.", facts.unread.join(", ")));
    }
    let checkup = Checkup { report: &report, machine: &facts };
    let text = match options.format {
        Format::Json => serde_json::to_string_pretty(&checkup)? + "\n",
        Format::Jsonl => serde_json::to_string(&checkup)? + "\n",
        _ => {
            let mut page = Page::new(options.style());
            table(&facts, &mut page);
            page.gap();
            page.text + &human::render(&report, page.style)
        }
    };
    ignore_broken_pipe(print(text)).context("writing the report")?;
    Ok(options.status(&report))
}

fn table(facts: &MachineFacts, page: &mut Page) {
    let is_verbose = page.style.verbose;
    let mut row = |label: &str, lines: Vec<String>| {
        for (index, line) in lines.iter().filter(|line| !line.is_empty()).enumerate() {
            let label = format!("{:LABEL_WIDTH$}", if index == 0 { label } else { "" });
            page.wrapped(&page.dim(&label), &" ".repeat(LABEL_WIDTH + 2), line);
        }
    };
    let memory = &facts.memory;
    let ram = [
        memory
            .available_gib
            .zip(memory.total_gib)
            .map(|(free, total)| format!("{free:.1} of {total:.1} GiB available")),
        memory.limit_gib.map(|limit| format!("the cgroup's limit is {limit:.1} GiB")),
        memory.oom_kills.map(|kills| format!("OOM kills in this cgroup: {kills}")),
    ];
    row("RAM", vec![ram.into_iter().flatten().join("; ")]);
    let no_gpus = match &facts.gpu_error {
        Some(error) => format!("nvidia-smi: {error}"),
        None if facts.unread.iter().any(|name| name == "nvidia-smi") => "nvidia-smi did not answer".to_owned(),
        None => "unknown: nvidia-smi is not on the PATH".to_owned(),
    };
    row("GPUs", if facts.gpus.is_empty() { vec![no_gpus] } else { facts.gpus.iter().map(gpu).collect() });
    row("driver", facts.driver_version.iter().cloned().collect());
    row(
        "Python",
        facts.python_version.iter().zip(&facts.python).map(|(version, path)| format!("{version} ({path})")).collect(),
    );
    let is_listed = |name: &str| is_verbose || PACKAGES.split(' ').any(|start| name.starts_with(start));
    let packages = facts.packages.iter().filter(|(name, _)| is_listed(name));
    row("packages", vec![packages.map(|(name, version)| format!("{name}=={version}")).join(" ")]);
    let devices = facts.folders.iter().unique_by(|folder| folder.device).map(|first| {
        let alike = facts.folders.iter().filter(|folder| folder.device == first.device);
        format!("{} for {}", space(first), alike.map(|folder| &folder.path).unique().join(", "))
    });
    row("disk", devices.collect());
    row("/dev/shm", facts.shm.iter().map(space).collect());
    let ports = facts.listeners.iter().unique_by(|listener| listener.port).map(|listener| match &listener.holder {
        Some(process) => format!("{}: {process}", listener.port),
        None => listener.port.to_string(),
    });
    row("ports", vec![ports.format("; ").to_string()]);
    let model = facts.model.iter().map(|model| {
        let shape = ModelShape::from_config(&model.config).and_then(|shape| shape.max_context);
        let context = shape.map(|tokens| format!("; a context of up to {tokens} tokens")).unwrap_or_default();
        format!("config found in {}{context}", model.place)
    });
    row("model", model.collect());
}

fn space(folder: &Folder) -> String {
    format!("{:.2} of {:.2} GiB free", folder.free_gib, folder.total_gib)
}

fn gpu(gpu: &InstalledGpu) -> String {
    let free = gpu.free_gib.zip(gpu.total_gib).map(|(free, total)| format!("{free:.1} of {total:.1} GiB free"));
    let hidden = gpu.visible_as.is_none().then(|| "not in CUDA_VISIBLE_DEVICES".to_owned());
    let holders = gpu.holders.iter().map(|process| format!("held by {process}"));
    [format!("{}: {}", gpu.index, gpu.name)].into_iter().chain(free).chain(hidden).chain(holders).join("; ")
}
