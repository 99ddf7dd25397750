//! What holds a GPU's memory beside the KV cache: estimated, corrected by a log, and rescaled to other settings.

use super::{
    Basis, Figure, Scenario,
    logged::{OomPhase, PeakSite},
    overhead,
    resolved::{Resolved, Sizing},
    weights,
};
use crate::deploy::Bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    /// After any offload.
    pub weights: Option<Figure>,
    pub activations: Figure,
    pub non_torch: Figure,
    pub graphs: Figure,
}

impl Usage {
    pub(super) fn estimate(scenario: &Scenario, run: &Resolved) -> Self {
        let whole = match run.model {
            Some(model) if run.settings.is_precision_unknown && model.precision.is_none() => None,
            Some(model) => Some(weights::on_gpu(model, run)),
            None => scenario.checkpoint_size.map(|size| size / run.settings.parallelism.gpus() as f64),
        };
        let weights = whole.map(|whole| (whole - run.settings.offload).max(Bytes::default()));
        Self {
            weights: weights.map(Figure::estimated),
            activations: Figure::estimated(overhead::activations(run)),
            non_torch: Figure::estimated(overhead::non_torch(run, weights.unwrap_or_default())),
            graphs: Figure::estimated(overhead::graphs(run)),
        }
    }

    /// The estimate, with each figure that the log gives in its place.
    pub(super) fn with_logged(self, scenario: &Scenario, run: &Resolved) -> Self {
        let logged = &scenario.logged;
        let or_logged = |logged: Option<Bytes>, estimate| logged.map_or(estimate, Figure::logged);
        // Weights that ran out of memory while loading are at least what was free, and the deficit.
        let failed_load = logged.out_of_memory.filter(|failure| failure.phase == OomPhase::Loading);
        let at_least = || Some(logged.free.or(run.total.map(|total| total.size))? + failed_load?.deficit);
        Self {
            weights: logged.weights.map(Figure::logged).or(self.weights).or_else(|| at_least().map(Figure::estimated)),
            activations: or_logged(logged.activations, self.activations),
            non_torch: or_logged(logged.non_torch, self.non_torch),
            graphs: or_logged(logged.graphs, self.graphs),
        }
    }

    /// Corrects the estimates so that they leave the logged cache. `surplus` is what they leave beyond it.
    pub(super) fn reconciled(mut self, surplus: Bytes) -> Self {
        if self.weights.is_none() {
            self.weights = Some(Figure::estimated(surplus.max(Bytes::default())));
        } else if surplus.0 > 0.0 {
            // No setting is known to free what is not explained.
            if self.non_torch.basis == Basis::Estimated {
                self.non_torch.size = self.non_torch.size + surplus;
            }
        } else if self.activations.basis == Basis::Estimated {
            self.activations.size = (self.activations.size + surplus).max(Bytes::default());
        }
        self
    }

    /// These figures, which belong to the settings of `before`, under those of `after`.
    pub(super) fn rescaled(self, scenario: &Scenario, before: &Resolved, after: &Resolved) -> Self {
        let (old, new) = (Self::estimate(scenario, before), Self::estimate(scenario, after));
        let ratio = match after.model {
            Some(model) => weights::on_gpu(model, after) / weights::on_gpu(model, before),
            None => weights::typical_share(after) / weights::typical_share(before),
        };
        let weights = self.weights.map(|weights| {
            let whole = (weights.size + before.settings.offload) * ratio;
            weights.moved_to((whole - after.settings.offload).max(Bytes::default()))
        });
        let graphs = if after.settings.is_eager {
            self.graphs.moved_to(Bytes::default())
        } else {
            shifted(self.graphs, old.graphs, new.graphs)
        };
        let in_proportion = |count_before: u64, count_after: u64| {
            let scaled = self.activations.size * (count_after as f64 / count_before as f64);
            self.activations.moved_to(scaled.max(new.activations.size.min(self.activations.size)))
        };
        Self {
            weights,
            activations: match scenario.logged.peak_site {
                Some(PeakSite::Forward) => in_proportion(before.batched_tokens(), after.batched_tokens()),
                Some(PeakSite::Sampler) => in_proportion(before.sequences(), after.sequences()),
                None => shifted(self.activations, old.activations, new.activations),
            },
            non_torch: shifted(self.non_torch, old.non_torch, new.non_torch),
            graphs,
        }
    }

    pub(super) fn weights_size(&self) -> Bytes {
        self.weights.map(|weights| weights.size).unwrap_or_default()
    }

    /// What the release subtracts from the utilization's share before it sizes the cache.
    pub(super) fn budgeted(&self, run: &Resolved) -> Bytes {
        let is_outside = run.sizing() == Sizing::Profiled { counts_graphs: false };
        let graphs = if is_outside { Bytes::default() } else { self.graphs.size };
        self.weights_size() + self.activations.size + self.non_torch.size + graphs
    }

    /// What the extensible KV cache leaves free. See vllm/v1/worker/extensible_kv_cache.py.
    fn margin(&self, run: &Resolved) -> Bytes {
        (self.activations.size * 0.75).max(Bytes::GIB * if run.hardware.is_amd() { 2.0 } else { 1.0 })
    }

    /// What is left for the KV cache on a device of which `free` was free at the start.
    pub(super) fn room(&self, run: &Resolved, total: Bytes, free: Option<Bytes>) -> Bytes {
        let (share, free) = (total * run.utilization(), free.unwrap_or(total - run.hardware.held_at_start()));
        let limit = match run.sizing() {
            Sizing::Profiled { .. } => share,
            Sizing::Extensible => share.min(free - self.margin(run)),
            Sizing::Fixed(_) => free,
        };
        limit - self.budgeted(run)
    }

    /// The device on which `room` would be `cache`.
    pub(super) fn implied_total(&self, run: &Resolved, cache: Bytes) -> Option<Bytes> {
        let used = self.weights.map(|_| self.budgeted(run) + cache)?;
        let by_share = used / run.utilization();
        match run.sizing() {
            Sizing::Profiled { .. } => Some(by_share),
            Sizing::Extensible => Some(by_share.max(used + self.margin(run) + run.hardware.held_at_start())),
            Sizing::Fixed(_) => None,
        }
    }
}

/// `figure` after its estimate went from `old` to `new`. Of the change by difference and the change by ratio,
/// this is the one that leaves more in use, so that a saving is never overstated.
fn shifted(figure: Figure, old: Figure, new: Figure) -> Figure {
    let by_difference = figure.size + new.size - old.size;
    let is_saving = new.size < old.size;
    figure.moved_to(if is_saving { by_difference.max(figure.size * (new.size / old.size)) } else { by_difference })
}
