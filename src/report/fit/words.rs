//! The phrases that the terminal page and the Markdown page share.

use super::{Fit, FitSetup, FitStep, FitVerdict, FitWay};
use crate::report::{Change, EditedLaunch, Outcome, Report, thousands};

pub fn label(report: &Report, fit: &Fit) -> &'static str {
    match fit.verdict {
        FitVerdict::Fits => "fits",
        FitVerdict::Tight => "tight",
        FitVerdict::No => "no",
        FitVerdict::Unknown if report.outcome == Outcome::Ok => "set-ups",
        FitVerdict::Unknown => "unknown",
    }
}

pub fn memory_title(report: &Report) -> String {
    let device = if report.deployment.gpu.as_deref() == Some("CPU") { "RAM" } else { "memory of one GPU" };
    report.deployment.gpu_gib.map_or(device.to_owned(), |gib| format!("{device}, {gib:.1} GiB"))
}

/// What vLLM's budget lacks, in GiB.
pub fn deficit(fit: &Fit) -> f64 {
    fit.spare_gib.map_or(0.0, |spare| (-spare).max(0.0))
}

/// What the shares leave of the device, once the deficit is taken off them.
pub fn outside_budget(report: &Report, fit: &Fit) -> f64 {
    let used = fit.memory.iter().map(|share| share.gib).sum::<f64>() - deficit(fit);
    report.deployment.gpu_gib.map_or(0.0, |total| (total - used).max(0.0))
}

/// Labels and sizes that make the shares add up to the device's memory.
pub fn balance(report: &Report, fit: &Fit) -> Vec<(&'static str, f64)> {
    let rows = [("left outside vLLM's budget", outside_budget(report, fit)), ("deficit", -deficit(fit))];
    rows.into_iter().filter(|(_, gib)| !fit.memory.is_empty() && gib.abs() >= 0.05).collect()
}

/// Labels and values.
pub fn figures(fit: &Fit) -> Vec<(&'static str, String)> {
    let tokens = |count: u64| format!("{} tokens", thousands(count as i64));
    let concurrency = fit.concurrency.filter(|&requests| requests >= 1.0).zip(fit.context);
    let is_short = fit.spare_gib < Some(0.0) && !fit.memory.is_empty() && fit.max_context < fit.context;
    let edge = if is_short { " at most" } else { "" };
    let host = fit.host.as_ref().map(|host| {
        let shared =
            (host.shared_memory_gib > 0.0).then(|| format!("{} GiB of /dev/shm", host.shared_memory_gib.ceil()));
        let disk = host.disk_gib.map(|gib| format!("{} GiB of disk", gib.ceil()));
        let parts: Vec<_> =
            [Some(format!("{} GiB of RAM", host.ram_gib.ceil())), shared, disk].into_iter().flatten().collect();
        format!("about {}", parts.join(", "))
    });
    let rows = [
        ("longest context", fit.max_context.map(|longest| tokens(longest) + edge)),
        (
            "concurrency",
            concurrency.map(|(requests, context)| format!("{requests:.1} requests of {}", tokens(context))),
        ),
        ("KV cache size", fit.kv_cache_tokens.filter(|_| fit.verdict != FitVerdict::No).map(tokens)),
        ("host", host),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

/// The heading of a way, with the sum of its steps.
pub fn way_title(fit: &Fit, way: &FitWay, index: usize) -> (&'static str, String) {
    let label = match (way.needs_more_gpus, index) {
        (true, _) => "with more GPUs",
        (false, 0) if fit.verdict == FitVerdict::Tight => "to be sure",
        (false, 0) => "fix",
        (false, _) => "or",
    };
    let sum = match (fit.spare_gib, way.spare_gib) {
        (Some(before), Some(after)) if before < 0.0 => {
            format!(
                "gains {:.1} GiB against the deficit of {:.1}, and leaves {after:.1} to spare",
                after - before,
                -before
            )
        }
        (_, Some(after)) => format!("leaves {after:.1} GiB to spare"),
        _ => String::new(),
    };
    (label, format!("{sum} [{}]", way.applicability.as_str()).trim_start().to_owned())
}

/// What a step gains and costs.
pub fn price(step: &FitStep) -> String {
    match step.frees_gib.filter(|gib| gib.abs() >= 0.05) {
        Some(gib) if gib > 0.0 => format!("Gains {gib:.1} GiB. {}", step.cost),
        Some(gib) => format!("Gives up {:.1} GiB. {}", -gib, step.cost),
        None => step.cost.clone(),
    }
}

/// The columns of a setup: its GPUs, their memory, the concurrency and its settings.
pub fn columns(setup: &FitSetup) -> [String; 4] {
    let written = |change: &Change| change.to.as_deref().map(|to| change.written(to));
    [
        format!("{}x{}", setup.gpu_count, setup.gpu),
        format!("{:.0} GiB", setup.gpu_gib * setup.gpu_count as f64),
        setup.concurrency.map(|requests| format!("{requests:.1}")).unwrap_or_default(),
        setup.changes.iter().filter_map(written).collect::<Vec<_>>().join(" "),
    ]
}

pub const SETUP_COLUMNS: [&str; 4] = ["GPUs", "memory", "concurrency", "settings"];

/// The command to paste, and its heading. A script or a manifest is not printed whole.
pub fn command(fit: &Fit) -> Option<(&'static str, &EditedLaunch)> {
    let (title, launch) = match (fit.ways.first(), fit.setups.first()) {
        (Some(way), _) if !way.needs_more_gpus && way.launch.is_some() => ("with the first fix", &way.launch),
        _ if fit.launch.is_some() => ("run", &fit.launch),
        _ if let Some(way) = fit.ways.iter().find(|way| way.needs_more_gpus) => ("with more GPUs, run", &way.launch),
        (_, Some(setup)) => ("on the first of these", &setup.launch),
        _ => return None,
    };
    launch.as_ref().filter(|launch| launch.single_command).map(|launch| (title, launch))
}
