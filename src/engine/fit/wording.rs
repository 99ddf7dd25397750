//! The sentences of `vdiag fit`: the verdict, the figures behind it, and what was assumed.

use super::Question;
use crate::{
    deploy::{
        Bytes, ShapeSource, machine,
        memory::{Budget, Feasibility, MaxModelLen, Obstacle},
    },
    report::{Fit, FitVerdict, thousands, words::counted},
};

pub fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    // The product's name keeps its case.
    let first =
        letters.next().map(|first| if clause.starts_with("vdiag") { first } else { first.to_ascii_uppercase() });
    format!("{}{}.", first.unwrap_or_default(), letters.as_str())
}

fn tokens(count: u64) -> String {
    format!("{} tokens", thousands(count as i64))
}

fn size(size: Bytes) -> String {
    if size.gib() < 1.0 { format!("{:.2} GiB", size.gib()) } else { format!("{:.1} GiB", size.gib()) }
}

/// Such as "2xL40S".
fn hardware(question: &Question) -> String {
    let given = question.scenario.hardware.gpu_count.unwrap_or(u64::MAX);
    let count = question.scenario.settings.gpus().min(given);
    match question.gpu_name.as_deref() {
        _ if question.scenario.hardware.is_cpu => "the CPU".to_owned(),
        Some(name) => format!("{count}x{}", machine(name).map_or(name, |machine| machine.card)),
        None => counted(count, "GPU"),
    }
}

pub fn summary(question: &Question, budget: &Budget, fit: &Fit) -> String {
    let (name, hardware) = (&question.name, hardware(question));
    let load = match (budget.context, question.scenario.settings.concurrency) {
        (Some(context), Some(requests @ 2..)) => format!(" with {requests} requests of {} at once", tokens(context)),
        (Some(context), _) => format!(" with a context of {}", tokens(context)),
        (None, _) => String::new(),
    };
    match (fit.verdict, budget.obstacle) {
        (_, Some(Obstacle::ContextAboveLimit { .. })) => format!("{name} does not start{load}"),
        (_, Some(_)) => format!("{name} does not start on {hardware} with these settings"),
        (FitVerdict::Fits, _) => format!("{name} fits on {hardware}{load}"),
        (FitVerdict::Tight, _) if fit.spare_gib >= Some(0.0) => format!("{name} probably fits on {hardware}{load}"),
        (FitVerdict::Tight, _) => format!("{name} probably does not fit on {hardware}{load}"),
        (FitVerdict::No, _) => format!("{name} does not fit on {hardware}{load}"),
        _ if fit.setups.is_empty() => format!("cannot tell whether {name} fits"),
        _ => format!("{name} fits on each of these{load}, smallest first"),
    }
}

/// The figures behind the verdict.
pub fn reasons(question: &Question, budget: &Budget, fit: &Fit) -> String {
    let mut sentences = vec![match budget.obstacle {
        Some(obstacle) => of_obstacle(question, budget, obstacle),
        None if fit.verdict == FitVerdict::Unknown => why_unknown(question, budget, fit),
        None => of_capacity(question, budget),
    }];
    if let (Feasibility::Tight, Some(margin)) = (budget.feasibility(), budget.margin) {
        sentences.push(format!("The estimate can be off by {}.", size(margin.error)));
    }
    let uncounted = question.scenario.settings.uncounted();
    if fit.verdict == FitVerdict::Tight && !uncounted.is_empty() {
        sentences.push(format!("The memory of {} is not counted, and can be several GiB.", uncounted.join(" and ")));
    }
    sentences.join(" ")
}

pub fn explanation(question: &Question, budget: &Budget, fit: &Fit) -> String {
    let mut sentences = vec![reasons(question, budget, fit)];
    if fit.verdict == FitVerdict::No && budget.margin.is_some() && fit.ways.iter().all(|way| way.needs_more_gpus) {
        sentences.push("No change of settings makes it fit on this hardware.".to_owned());
        sentences.extend(fit.ways.is_empty().then(|| "It takes more memory, or a smaller model.".to_owned()));
    }
    sentences.join(" ")
}

fn of_obstacle(question: &Question, budget: &Budget, obstacle: Obstacle) -> String {
    let settings = &question.scenario.settings;
    match obstacle {
        Obstacle::ContextAboveLimit { limit } => {
            format!("The model's own limit is {}, and vLLM refuses a longer context.", tokens(limit))
        }
        Obstacle::HeadsNotDivisible { heads } => format!(
            "Its {heads} attention heads, or its KV heads, cannot be split evenly over a tensor-parallel size of {}.",
            settings.parallelism.tensor
        ),
        Obstacle::TooFewGpus { available } => {
            format!("The launch takes {}, and --gpu gives {available}.", counted(settings.gpus(), "GPU"))
        }
        Obstacle::UtilizationNotFree => format!(
            "A utilization of {} asks for more memory than is free, since CUDA itself takes some.",
            budget.utilization
        ),
        Obstacle::TooFewTokens { tokens: held } => format!("The KV cache holds only {}.", tokens(held)),
    }
}

fn why_unknown(question: &Question, budget: &Budget, fit: &Fit) -> String {
    let hardware = &question.scenario.hardware;
    let Some(weights) = budget.usage.weights else {
        return "--quantization does not say how many bits the weights have. Give the quantized checkpoint's config \
                with --model-config."
            .to_owned();
    };
    let gpus = question.scenario.settings.gpus();
    let whole = if gpus > 1 { format!(" on each of {gpus} GPUs") } else { String::new() };
    let weights = format!("The weights take {}{whole}.", size(weights.size));
    let advice = match (&question.gpu_name, &hardware.card) {
        _ if hardware.is_cpu => "Give the RAM with --gpu-memory, or set VLLM_CPU_KVCACHE_SPACE in --launch.".to_owned(),
        (Some(name), Some(_)) => {
            format!("`{name}` comes in several sizes; add the size to --gpu, or give --gpu-memory.")
        }
        (Some(name), None) => format!("vdiag does not know the GPU `{name}`; give its size with --gpu-memory."),
        (None, _) if fit.setups.is_empty() => "No common setup of up to 64 GPUs holds it.".to_owned(),
        (None, _) => "Give --gpu for the whole budget on one of them.".to_owned(),
    };
    format!("{weights} {advice}")
}

fn of_capacity(question: &Question, budget: &Budget) -> String {
    let (Some(cache), Some(margin), Some(needed)) = (budget.kv_cache, budget.margin, budget.needed) else {
        return match budget.kv_cache.filter(|cache| cache.size.0 < 0.0) {
            Some(cache) => format!("The weights and overhead exceed vLLM's budget by {}.", size(cache.size.abs())),
            None => "The model states no context limit, so give one with --context.".to_owned(),
        };
    };
    let settings = &question.scenario.settings;
    let each = if settings.gpus() > 1 { " on each GPU" } else { "" };
    let demand = match (budget.state_blocks, settings.concurrency) {
        (Some(blocks), _) => format!("the recurrent states of {blocks} sequences (--max-num-seqs) need"),
        (None, Some(requests @ 2..)) => format!("{requests} requests need"),
        (None, _) => "one request needs".to_owned(),
    };
    if margin.spare.0 < 0.0 && cache.size >= needed {
        format!(
            "The weights and a KV cache of {} need {} more than there is{each}.",
            size(cache.size),
            size(margin.spare.abs())
        )
    } else if cache.size.0 <= 0.0 {
        let excess = size(cache.size.abs());
        format!(
            "The weights and overhead exceed vLLM's budget by {excess}{each}, and {demand} {} of KV cache besides.",
            size(needed)
        )
    } else {
        format!("The KV cache gets {}{each}, and {demand} {}.", size(cache.size), size(needed))
    }
}

pub fn assumptions(question: &Question, place: &str) -> Vec<String> {
    let (scenario, budget) = (&question.scenario, question.scenario.budget());
    let (settings, launch) = (&scenario.settings, &question.launch);
    let mut assumed = Vec::new();
    if let Some(model) = &scenario.model {
        let bits = model.precision.map(|precision| format!("{}-bit weights", precision.bits().floor()));
        assumed.push(match (model.source, bits) {
            (ShapeSource::Headers, _) => format!("the model's config and safetensors headers, from {place}"),
            (ShapeSource::ConfigAndName, Some(bits)) => {
                format!("the model's config, from {place}, with the {bits} that its name states")
            }
            (ShapeSource::Table, Some(bits)) => {
                format!("the model's shape and its {bits}, by its name, from vdiag's table")
            }
            (ShapeSource::Table, None) => "the model's shape, by its name, from vdiag's table".to_owned(),
            _ => format!("the model's config, from {place}"),
        });
    }
    if scenario.checkpoint_size.is_some() {
        assumed.push("the model's weights, by the size in its name".to_owned());
    }
    if !question.is_release_stated {
        assumed.push(format!("vLLM {}, the newest that vdiag knows (--vllm)", scenario.release));
    }
    if settings.context == MaxModelLen::Default && budget.context.is_some() {
        let option = if question.has_launch { "--max-model-len" } else { "--context" };
        assumed.push(format!("the model's default context ({option})"));
    }
    if budget.total.is_some() && !scenario.hardware.is_cpu {
        let defaults = [
            settings.utilization.is_none().then(|| format!("--gpu-memory-utilization {}", budget.utilization)),
            settings.sequences.is_none().then(|| format!("--max-num-seqs {}", budget.sequences)),
            settings.batched_tokens.is_none().then(|| format!("--max-num-batched-tokens {}", budget.batched_tokens)),
        ];
        let defaults: Vec<_> = defaults.into_iter().flatten().collect();
        assumed.extend((!defaults.is_empty()).then(|| format!("this release's defaults: {}", defaults.join(", "))));
        let others = if scenario.hardware.is_unified() {
            "little else uses the memory that the GPU shares with the host"
        } else {
            "nothing else uses the GPU"
        };
        assumed.push(others.to_owned());
    }
    let unread = question.unread_settings();
    let caveats = [
        (!unread.is_empty(), format!("the default for {}, whose value the launch does not show", unread.join(" and "))),
        (question.has_launch && !launch.is_whole, "no settings beyond those that the launch shows".to_owned()),
        (launch.engines > 1, format!("only the last of the launch's {} engines", launch.engines)),
    ];
    assumed.extend(caveats.into_iter().filter_map(|(applies, caveat)| applies.then_some(caveat)));
    assumed.extend(settings.uncounted().iter().map(|part| format!("no memory for {part}, which is not modelled")));
    assumed
}
