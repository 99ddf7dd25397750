//! The memory model against the logs of real starts, and against hand calculation.

mod budgets;
mod logs;
mod plans;
mod reserves;
mod settings;
mod starts;

use super::*;
use crate::deploy::gpu;

/// Reads `name=value` and `switch`, both without their dashes. A name in capitals is a variable.
fn read(flags: &str) -> Result<EngineSettings, BadSetting> {
    let pairs: Vec<_> = flags.split_whitespace().map(|flag| flag.split_once('=').unwrap_or((flag, "true"))).collect();
    let long = |name: &'_ str| match name {
        "tp" => "tensor-parallel-size".to_owned(),
        "pp" => "pipeline-parallel-size".to_owned(),
        "u" => "gpu-memory-utilization".to_owned(),
        "len" => "max-model-len".to_owned(),
        "seqs" => "max-num-seqs".to_owned(),
        "batch" => "max-num-batched-tokens".to_owned(),
        _ => name.to_owned(),
    };
    EngineSettings::read(|name| {
        pairs.iter().find(|pair| long(pair.0) == name.trim_start_matches('-')).map(|pair| pair.1.to_owned())
    })
}

/// An empty `model` or `card` is unknown.
fn scenario(release: &str, model: &str, card: &str, flags: &str) -> Scenario {
    let hardware = Hardware { card: gpu(card), is_cpu: card == "cpu", ..Hardware::default() };
    let mut scenario = Scenario::new(Version::parse(release).unwrap(), hardware, read(flags).unwrap());
    scenario.model = (!model.is_empty()).then(|| Arc::new(Model::from_name(model, None).unwrap()));
    scenario
}

#[expect(clippy::unnecessary_wraps, reason = "logged figures are optional")]
fn gib(size: f64) -> Option<Bytes> {
    Some(Bytes::GIB * size)
}

#[track_caller]
fn assert_gib(size: Bytes, expected: f64) {
    assert!((size.gib() - expected).abs() < 0.002, "{} GiB, not {expected}", size.gib());
}

#[track_caller]
fn assert_within(found: f64, expected: f64, share: f64, what: &str) {
    assert!((found / expected - 1.0).abs() <= share, "{what}: {found}, not {expected}");
}

fn weights(scenario: &Scenario) -> Bytes {
    scenario.budget().usage.weights.unwrap().size
}

fn cache(scenario: &Scenario) -> Bytes {
    scenario.budget().kv_cache.unwrap().size
}

const LLAMA: &str = "Llama-3.1-8B";
