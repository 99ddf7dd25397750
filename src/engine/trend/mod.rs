//! Reads a run over time: what its series show, for the report and for the rules that read series.

mod points;
mod serving;
mod stretch;
mod training;

use std::sync::Arc;

pub use points::series;
use stretch::{Reader, Stretch};

use crate::{
    engine::{
        context::Context,
        observe::{Log, Run},
    },
    rules::Trigger,
};

/// The stretches of a run's samples that rules are tried on, the gravest first.
pub fn stretches<'a>(log: &'a Log, run: &'a Run, context: &Arc<Context>) -> Vec<Stretch<'a>> {
    let reader = Reader { log, run, context };
    let tracks = || run.series.tracks.iter();
    let mut all: Vec<_> = tracks().filter_map(|track| reader.no_tokens(track)).collect();
    all.extend(reader.no_steps());
    all.extend(reader.not_finite());
    all.extend(reader.worst_queue());
    all.extend(tracks().filter(|track| track.history.is_detailed()).filter_map(|track| {
        let (stamp, text) = &track.quoted;
        Some(reader.stretch(Trigger::Series, track, &track.history.total()?, (*stamp, text.as_slice()), Vec::new()))
    }));
    all
}
