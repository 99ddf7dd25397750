//! Answers `vdiag fit`: puts a model or a launch, and some GPUs, to the memory model.

mod engine;
mod figures;
mod question;
mod setups;
mod ways;
mod wording;

use std::sync::Arc;

pub use engine::Assessment;
pub use figures::gib;
pub use question::{
    FitOptions, FitSubject, NOT_MODELLED, Question, config_overrides, edits, hardware, unread_override,
};

use crate::{
    deploy::{Model, memory::Feasibility, settings},
    report::{Deployment, Fit, FitVerdict, Outcome, Report, SCHEMA, clean},
};

const LONGEST_TEXT: usize = 600;

/// What is known of the model in question.
pub struct ModelLookup {
    /// The model, or why there is none, as a clause.
    pub model: Result<Model, String>,
    /// Where its files were found, such as "the Hugging Face cache".
    pub place: String,
    /// What went wrong on the way without stopping it.
    pub notes: Vec<String>,
}

impl Question {
    pub fn report(mut self, lookup: ModelLookup) -> Report {
        let mut report = Report { schema: SCHEMA, source: self.name.clone(), notes: lookup.notes, ..Report::default() };
        let mut fit = Fit::default();
        match lookup.model {
            Ok(model) => {
                self.set_model(Arc::new(model));
                fit = self.answer(&mut report);
                fit.assumptions = wording::assumptions(&self, &lookup.place);
                let newest = settings::newest();
                if self.scenario.release > newest {
                    fit.assumptions.push(format!("the memory budget of vLLM {newest}, the newest that vdiag knows"));
                }
            }
            Err(reason) => {
                report.summary = format!("cannot tell whether {} fits", self.name);
                fit.explanation = wording::sentence(&reason);
            }
        }
        report.deployment = self.deployment();
        report.sanitize_with(self.launch.secrets());
        for text in fit.assumptions.iter_mut().chain([&mut fit.explanation]) {
            *text = clean(text, LONGEST_TEXT);
        }
        report.fit = Some(fit);
        report
    }

    fn answer(&self, report: &mut Report) -> Fit {
        let budget = self.scenario.budget();
        let mut fit = figures::of(&self.scenario, &budget);
        let is_open = self.gpu_name.is_none() && budget.total.is_none() && budget.usage.weights.is_some();
        if is_open && fit.verdict == FitVerdict::Unknown {
            fit.setups = setups::smallest(self);
            fit.host = None;
        }
        if budget.feasibility() != Feasibility::Fits {
            fit.ways = ways::of(self);
        }
        if matches!(fit.verdict, FitVerdict::Fits | FitVerdict::Tight) {
            fit.launch = self.launch_with(&[]);
        }
        report.outcome = match fit.verdict {
            FitVerdict::No => Outcome::Failed,
            FitVerdict::Unknown if fit.setups.is_empty() => Outcome::Unknown,
            _ => Outcome::Ok,
        };
        report.summary = wording::summary(self, &budget, &fit);
        fit.explanation = wording::explanation(self, &budget, &fit);
        fit
    }

    fn deployment(&self) -> Deployment {
        let total = self.scenario.budget().total;
        Deployment {
            stack: Some("vllm".to_owned()),
            version: Some(self.scenario.release.to_string()),
            model: Some(self.name.clone()),
            gpu: self.gpu_name.clone(),
            gpu_count: total.filter(|_| !self.scenario.hardware.is_cpu).map(|_| self.scenario.settings.gpus() as u32),
            gpu_gib: total.map(|total| figures::gib(total.size)),
            ..Deployment::default()
        }
    }
}
