//! The values of platform settings, which each platform writes in its own way.

use super::dialect::Platform;

const MIB: f64 = 1024.0 * 1024.0;

/// MiB from `16g`, `16GB`, `16Gi` or a number of bytes, rounded up.
fn mebibytes(size: &str) -> Option<u64> {
    let unit = size.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = size[..size.len() - unit.len()].parse().ok()?;
    let unit = unit.trim().to_ascii_lowercase();
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == unit.trim_end_matches(['b', 'i']))?;
    Some((number * 1024_f64.powi(power as i32) / MIB).ceil() as u64)
}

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

/// A value of `--gpus`, if a device that is passed to a container is an accelerator.
pub fn gpus_of_device(device: &str) -> Option<String> {
    let is_gpu = ["/gpu=", "/dev/kfd", "/dev/dri", "/dev/nvidia", "/dev/accel", "/dev/neuron", "/dev/davinci"];
    is_gpu.iter().any(|sign| device.contains(sign)).then(|| "all".to_owned())
}

/// A canonical setting's value, as a platform takes it.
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
        // Cores are no size: `500m` is half of one.
        _ if setting.ends_with(".cpu") => None,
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
    let mib = mebibytes(size).filter(|&mib| mib > 1)?;
    let (gib_unit, mib_unit) = match platform {
        Platform::Vertex => return Some(mib.to_string()),
        Platform::Kubernetes => ("Gi", "Mi"),
        Platform::Slurm => ("G", "M"),
        _ => ("g", "m"),
    };
    Some(if mib.is_multiple_of(1024) { format!("{}{gib_unit}", mib / 1024) } else { format!("{mib}{mib_unit}") })
}
