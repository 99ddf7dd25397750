//! Turns the solver's plans into fixes of a launch.

use minijinja::Value;

use super::estimate::{Coverage, Estimate};
use crate::{
    deploy::{
        Precision,
        memory::{Adjustment, EngineSettings, GPUS_PER_NODE, MaxModelLen, Plan},
    },
    engine::fit::edits,
    launch::{Edit, Platform, spell},
    report::words::counted,
};

/// The context for which a NIM's GPUs are counted. A NIM shortens its context to what fits.
const NIM_CONTEXT: u64 = 8192;

#[derive(Debug, Default)]
pub struct Advice {
    /// Plans that edits of the launch carry out, best first: each has `changes` and `cost`.
    pub editable: Vec<Value>,
    /// Plans that need another checkpoint or other machines: each has `summary` and `cost`.
    pub manual: Vec<Value>,
}

pub fn advice(estimate: &Estimate) -> Advice {
    if estimate.is_nim() {
        return Advice { editable: nim_plan(estimate).into_iter().collect(), manual: Vec::new() };
    }
    let mut plans = estimate.scenario.plans();
    plans.retain(|plan| !plan.needs_more_gpus || estimate.budget.total.is_some());
    // Offloading is so slow that more GPUs are better, where the launch does not show that there are none.
    let may_have_more = estimate.granted.is_none() || estimate.target.count > estimate.granted;
    plans.sort_by_key(|plan| {
        may_have_more && plan.steps.iter().any(|step| matches!(step.adjustment, Adjustment::Offload(_)))
    });
    let mut advice = Advice::default();
    for plan in &plans {
        let mut changes: Vec<Edit> =
            plan.steps.iter().flat_map(|step| edits(step.adjustment, &estimate.scenario)).collect();
        let gpus = plan.result.settings.gpus();
        let has_checkpoint = plan.steps.iter().all(|step| step.adjustment != Adjustment::FourBitCheckpoint);
        let lead = if !has_checkpoint {
            "Serve a 4-bit checkpoint of it (AWQ or GPTQ)".to_owned()
        } else if plan.needs_more_gpus && !can_grant(estimate, gpus) {
            format!("Run it on {}", counted(gpus, "such GPU"))
        } else {
            changes
                .extend((plan.needs_more_gpus && estimate.granted.is_some()).then(|| grant(estimate, gpus)).flatten());
            advice.editable.push(editable(changes, cost(estimate, plan)));
            continue;
        };
        let spelled = spell(&changes, estimate.engine.dialect).changes.into_iter();
        let flags: Vec<_> = spelled
            .map(|change| match change.to.as_deref() {
                Some("true") => format!("`{}`", change.spelled),
                Some(to) => format!("`{} {to}`", change.spelled),
                None => format!("no `{}`", change.spelled),
            })
            .collect();
        let summary = if flags.is_empty() { format!("{lead}.") } else { format!("{lead}, with {}.", flags.join(", ")) };
        advice.manual.push(Value::from_pairs([("summary", summary), ("cost", cost(estimate, plan))]));
    }
    advice
}

fn editable(changes: Vec<Edit>, cost: String) -> Value {
    let changes = changes.into_iter().map(|edit| (edit.setting, edit.to.map_or(Value::from(()), Value::from)));
    Value::from_pairs([("changes", Value::from_pairs(changes)), ("cost", cost.into())])
}

/// Whether an edit of the launch can give it this many GPUs.
fn can_grant(estimate: &Estimate, gpus: u64) -> bool {
    let engine = &estimate.engine;
    let lists_devices = engine.settings.iter().any(|setting| {
        let value = setting.value.as_deref().unwrap_or_default();
        (setting.name.ends_with("_VISIBLE_DEVICES") && value != "all")
            || (setting.name == "--gpus" && value.contains("device="))
    });
    gpus <= estimate.target.count.unwrap_or(GPUS_PER_NODE) && !lists_devices && engine.group_gpus.is_none()
}

fn grant(estimate: &Estimate, gpus: u64) -> Option<Edit> {
    let asks_for_gpus = estimate.engine.dialect.platform != Platform::Host && estimate.engine.gpu_count.is_some();
    asks_for_gpus.then(|| Edit { setting: "--gpus".to_owned(), to: Some(gpus.to_string()) })
}

/// What the plan costs, and the sum that shows it to be enough.
fn cost(estimate: &Estimate, plan: &Plan) -> String {
    let mut sentences: Vec<_> = plan.steps.iter().map(|step| step.adjustment.cost(&estimate.scenario)).collect();
    let budget = plan.result.budget();
    if let (Coverage::Whole, Some(cache), Some(needed)) = (estimate.coverage, budget.kv_cache, budget.needed) {
        sentences.push(format!("The KV cache then gets {:.2} GiB and needs {:.2}.", cache.size.gib(), needed.gib()));
    }
    sentences.join(" ")
}

/// The GPUs for the precision that NIM's profiles commonly have on this card.
fn nim_plan(estimate: &Estimate) -> Option<Value> {
    let mut scenario = estimate.scenario.clone();
    let has_fp8 = scenario.hardware.card.as_ref().is_some_and(|card| card.fp8);
    let precision = has_fp8.then_some(Precision::EightBit);
    let longest = scenario.model.as_ref().and_then(|model| model.context).map_or(NIM_CONTEXT, |limit| limit.longest);
    let context = MaxModelLen::Tokens(NIM_CONTEXT.min(longest));
    scenario.settings = EngineSettings { context, precision, ..EngineSettings::default() };
    scenario.checkpoint_size = Some(estimate.nim_weights(Precision::EightBit)? * if has_fp8 { 1.0 } else { 2.0 });
    scenario.hardware.gpu_count = None;
    let gpus = scenario.smallest_split()?.result.settings.gpus();
    let bits = if has_fp8 { 8 } else { 16 };
    let cost = format!("They hold {bits}-bit weights; the NIM must have a profile for {gpus} of these GPUs.");
    Some(editable(vec![grant(estimate, gpus).filter(|_| can_grant(estimate, gpus))?], cost))
}
