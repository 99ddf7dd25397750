//! Where no GPU is given: the fewest of each common card on which the model fits.

use super::{
    Question,
    figures::{gib, hundredths},
    question::edits,
    ways::changes,
};
use crate::{
    deploy::{gpu, memory::GPUS_PER_NODE},
    report::FitSetup,
};

/// Common cards of workstations and clouds. All have bfloat16, which most models need.
const CARDS: [&str; 9] = ["L4", "RTX 5090", "L40S", "A100 80GB", "H100", "RTX PRO 6000", "H200", "B200", "MI300X"];
const MOST_SETUPS: usize = 6;

/// By their memory, smallest first. Several nodes are offered only if no single node will do.
pub fn smallest(question: &Question) -> Vec<FitSetup> {
    let mut setups: Vec<_> = CARDS.into_iter().filter_map(|card| on(question, card)).collect();
    let is_one_node = |setup: &FitSetup| setup.gpu_count <= GPUS_PER_NODE;
    if setups.iter().any(is_one_node) {
        setups.retain(is_one_node);
    }
    let memory = |setup: &FitSetup| setup.gpu_gib * setup.gpu_count as f64;
    setups.sort_by(|one, other| memory(one).total_cmp(&memory(other)));
    // The setup with the fewest GPUs is worth a line, however large they are.
    let fewest = setups.iter().enumerate().min_by_key(|(_, setup)| setup.gpu_count).map_or(0, |(index, _)| index);
    if fewest >= MOST_SETUPS {
        setups.swap(fewest, MOST_SETUPS - 1);
    }
    setups.truncate(MOST_SETUPS);
    setups
}

fn on(question: &Question, name: &str) -> Option<FitSetup> {
    let mut scenario = question.scenario.clone();
    scenario.hardware.card = gpu(name);
    let plan = scenario.smallest_split()?;
    let edits: Vec<_> = plan.steps.iter().flat_map(|step| edits(step.adjustment, &scenario)).collect();
    let budget = plan.result.budget();
    Some(FitSetup {
        gpu: name.to_owned(),
        gpu_count: plan.result.settings.gpus(),
        gpu_gib: gib(budget.total?.size),
        concurrency: budget.concurrency().map(hundredths),
        changes: changes(question, &edits),
        launch: question.launch_with(&edits),
    })
}
