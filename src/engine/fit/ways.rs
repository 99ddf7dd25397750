//! Puts the memory model's plans in the words of the user's launcher.

use super::{Question, figures::gib, question::edits};
use crate::{
    deploy::memory::{Adjustment, Plan},
    engine::applicability,
    launch::{Edit, Spelled, spell},
    report::{Applicability, Change, FitStep, FitWay, clean, words::summary_of},
};

pub fn of(question: &Question) -> Vec<FitWay> {
    question.scenario.plans().iter().map(|plan| way(question, plan)).collect()
}

fn way(question: &Question, plan: &Plan) -> FitWay {
    let scenario = &question.scenario;
    // Settings that vLLM refuses have no budget to gain against.
    let is_refused = scenario.budget().obstacle.is_some();
    let steps = plan.steps.iter().map(|step| {
        let changes = changes(question, &edits(step.adjustment, scenario));
        let summary = match step.adjustment {
            Adjustment::FourBitCheckpoint => "Serve a 4-bit checkpoint of it (AWQ or GPTQ).".to_owned(),
            _ => summary_of(&changes),
        };
        FitStep {
            summary,
            changes,
            frees_gib: step.frees.filter(|_| !is_refused).map(gib),
            cost: step.adjustment.cost(scenario),
        }
    });
    let all_edits: Vec<Edit> = plan.steps.iter().flat_map(|step| edits(step.adjustment, scenario)).collect();
    let keeps_checkpoint = plan.steps.iter().all(|step| step.adjustment != Adjustment::FourBitCheckpoint);
    let steps: Vec<FitStep> = steps.collect();
    let applicability = if keeps_checkpoint && !plan.needs_more_gpus {
        applicability::of_changes(steps.iter().flat_map(|step| &step.changes))
    } else {
        Applicability::Manual
    };
    FitWay {
        steps,
        applicability,
        needs_more_gpus: plan.needs_more_gpus,
        spare_gib: plan.result.budget().margin.map(|margin| gib(margin.spare)),
        launch: keeps_checkpoint.then(|| question.launch_with(&all_edits)).flatten(),
    }
}

pub fn changes(question: &Question, edits: &[Edit]) -> Vec<Change> {
    let change = |Spelled { setting, spelled, to }| {
        let from = question.setting(&setting).map(|value| clean(value, super::LONGEST_TEXT));
        Change { setting, spelled, from, to, ..Change::default() }
    };
    spell(edits, question.launch.dialect).changes.into_iter().map(change).collect()
}
