//! Lends `vdiag check` the figures and sentences of `vdiag fit`, for one engine of a launch.

use super::{Question, figures, wording};
use crate::{
    deploy::memory::Scenario,
    launch::Launch,
    report::{Fit, clean},
};

/// One engine's budget, without advice.
pub struct Assessment {
    /// The verdict as a clause.
    pub summary: String,
    pub fit: Fit,
}

impl Question {
    /// `engine` is a launch as one of its engines sees it.
    pub fn of_engine(
        engine: &Launch,
        name: &str,
        scenario: Scenario,
        gpu_name: Option<String>,
        is_release_stated: bool,
    ) -> Self {
        let launch = Launch { engines: 1, ..engine.clone() };
        Self {
            name: name.to_owned(),
            launch,
            scenario,
            gpu_name,
            is_release_stated,
            has_launch: true,
            edits: Vec::new(),
        }
    }

    /// `place` is where the model's files were found.
    pub fn assess(&self, place: &str) -> Assessment {
        let budget = self.scenario.budget();
        let mut fit = figures::of(&self.scenario, &budget);
        fit.explanation = wording::reasons(self, &budget, &fit);
        fit.assumptions =
            wording::assumptions(self, place).iter().map(|text| clean(text, super::LONGEST_TEXT)).collect();
        Assessment { summary: wording::summary(self, &budget, &fit), fit }
    }
}
