//! GPU counts and memory sizes, which each platform writes in its own way.

use super::Platform;
use crate::deploy::Bytes;

/// How many GPUs a value of `--gpus` grants, unless it is `all`.
pub fn gpu_count(gpus: &str) -> Option<u32> {
    let gpus = gpus.trim_matches(['"', '\'']);
    match gpus.strip_prefix("device=") {
        Some(devices) => device_count(devices),
        None => gpus.trim_start_matches("count=").parse().ok(),
    }
}

/// How many GPUs a list such as `0,1` names.
pub fn device_count(devices: &str) -> Option<u32> {
    let is_device = |device: &str| device.trim().parse::<u32>().is_ok() || device.starts_with("GPU-");
    devices.split(',').all(is_device).then(|| devices.split(',').count().try_into().ok())?
}

/// The equivalent value of `--gpus`, if a device that is passed to a container is an accelerator.
pub fn gpus_of_device(device: &str) -> Option<String> {
    let is_gpu = ["/gpu=", "/dev/kfd", "/dev/dri", "/dev/nvidia", "/dev/accel", "/dev/neuron", "/dev/davinci"];
    is_gpu.iter().any(|sign| device.contains(sign)).then(|| "all".to_owned())
}

/// Converts a canonical setting's value to a platform's form.
pub fn value_on(platform: Platform, setting: &str, value: &str) -> String {
    let converted = match (setting, platform) {
        ("--gpus", Platform::Kubernetes | Platform::Slurm | Platform::Vertex) => {
            Some(gpu_count(value).unwrap_or(1).to_string())
        }
        // Docker reads the value as CSV, so a list of devices needs quotes of its own.
        ("--gpus", Platform::Docker) if value.starts_with("device=") && value.contains(',') => {
            Some(format!("\"{value}\""))
        }
        ("--ipc", Platform::Kubernetes) => Some((value == "host").to_string()),
        ("--user", Platform::Kubernetes) => value.split(':').next().map(str::to_owned),
        // CPU is not a size: `500m` is half a core.
        ("resources.requests.cpu" | "resources.limits.cpu", _) => None,
        // Kubernetes' own `500M` and `16G` are powers of ten.
        (_, Platform::Kubernetes) if value.ends_with(['M', 'G']) => None,
        _ if ["--shm-size", "--memory"].contains(&setting) || setting.starts_with("resources.") => {
            size_on(platform, value)
        }
        _ => None,
    };
    converted.unwrap_or_else(|| value.to_owned())
}

fn size_on(platform: Platform, size: &str) -> Option<String> {
    // A small bare number under `resources` is a count.
    let mib = Bytes::parse(size).map(|size| size.mib().ceil() as u64).filter(|&mib| mib > 1)?;
    let (gib_unit, mib_unit) = match platform {
        Platform::Vertex => return Some(mib.to_string()),
        Platform::Kubernetes => ("Gi", "Mi"),
        Platform::Slurm => ("G", "M"),
        _ => ("g", "m"),
    };
    Some(if mib.is_multiple_of(1024) { format!("{}{gib_unit}", mib / 1024) } else { format!("{mib}{mib_unit}") })
}
