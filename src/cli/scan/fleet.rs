//! Rolls a scan's incidents up by kind, model, release, GPU and place. The result does not depend on their order.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use serde::Serialize;

use super::summary::version_of;
use crate::report::{Outcome, Report, words::short_model_name};

/// A fleet with a folder for each job has as many places as incidents.
const MOST_ROWS: usize = 100;

/// Each list is ranked by `problems`. An incident whose log does not name its model, say, is not in that list.
#[derive(Debug, Serialize)]
pub struct RollUps {
    pub kind: Vec<Row>,
    pub model: Vec<Row>,
    pub release: Vec<Row>,
    pub gpu: Vec<Row>,
    /// The Kubernetes namespace, or else the first folder in which the paths differ.
    pub place: Vec<Row>,
    /// How many components of a path name its folder.
    #[serde(skip)]
    pub folder_depth: usize,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub incidents: u64,
    /// Those that failed, stalled or are degraded.
    pub problems: u64,
    pub gpu_hours_lost: Option<f64>,
    /// The commonest kind among its problems.
    pub kind: Option<String>,
}

/// The GPU hours that failed runs wasted, where their logs show the GPUs and the time.
#[derive(Debug, Default, Serialize)]
pub struct GpuHours {
    pub lost: f64,
    /// The incidents that this counts, which include those that recovered from a crash.
    pub counted: u64,
    /// Those that failed or stalled, and whose logs do not tell.
    pub not_counted: u64,
}

#[derive(Clone, Debug, Default)]
struct Tally {
    incidents: u64,
    /// In thousandths, so that the order of adding does not matter.
    gpu_hours: Option<u64>,
    kinds: BTreeMap<String, u64>,
}

impl Tally {
    fn add(&mut self, other: &Self) {
        self.incidents += other.incidents;
        self.gpu_hours = self.gpu_hours.into_iter().chain(other.gpu_hours).reduce(u64::saturating_add);
        for (kind, count) in &other.kinds {
            *self.kinds.entry(kind.clone()).or_default() += count;
        }
    }

    fn hours(&self) -> Option<f64> {
        self.gpu_hours.map(|thousandths| thousandths as f64 / 1000.0)
    }
}

#[derive(Debug, Default)]
struct Tallies(BTreeMap<String, Tally>);

impl Tallies {
    fn add(&mut self, name: Option<&str>, tally: &Tally) {
        if let Some(name) = name {
            self.0.entry(name.to_owned()).or_default().add(tally);
        }
    }

    fn ranked(self) -> Vec<Row> {
        let row = |(name, tally): (String, Tally)| Row {
            name,
            incidents: tally.incidents,
            problems: tally.kinds.values().sum(),
            gpu_hours_lost: tally.hours(),
            kind: tally.kinds.into_iter().min_by_key(|(_, count)| Reverse(*count)).map(|(kind, _)| kind),
        };
        let rows = self.0.into_iter().map(row).sorted_by_key(|row| Reverse((row.problems, row.incidents)));
        rows.take(MOST_ROWS).collect()
    }
}

#[derive(Debug, Default)]
pub struct FleetTally {
    kinds: Tallies,
    models: Tallies,
    releases: Tallies,
    gpus: Tallies,
    namespaces: Tallies,
    folders: Tallies,
    counted: Tally,
    not_counted: u64,
}

impl FleetTally {
    pub fn add(&mut self, report: &Report) {
        let (deployment, kind) = (&report.deployment, report.root().map(|root| root.kind.as_str()));
        let tally = Tally {
            incidents: 1,
            gpu_hours: gpu_hours_of(report).map(|hours| (hours * 1000.0).round() as u64),
            kinds: kind.map(|kind| (kind.to_owned(), 1)).into_iter().collect(),
        };
        self.kinds.add(kind, &tally);
        self.models.add(deployment.model.as_deref().map(short_model_name), &tally);
        self.releases.add(version_of(deployment).as_deref(), &tally);
        self.gpus.add(gpu_of(report).as_deref(), &tally);
        match namespace_of(&report.source) {
            Some(namespace) => self.namespaces.add(Some(namespace), &tally),
            None => self.folders.add(Some(folder_of(&report.source)), &tally),
        }
        if tally.gpu_hours.is_some() {
            self.counted.add(&tally);
        } else {
            self.not_counted += u64::from(matches!(report.outcome, Outcome::Failed | Outcome::Stalled));
        }
    }

    pub fn finish(self) -> (RollUps, GpuHours) {
        let Self { kinds, models, releases, gpus, namespaces: mut places, folders, counted, not_counted } = self;
        let shared_with =
            |first: &str, other: &str| first.split('/').zip(other.split('/')).take_while(|(a, b)| a == b).count();
        let first = folders.0.keys().next().map_or("", String::as_str);
        let folder_depth = folders.0.keys().map(|other| shared_with(first, other)).min().unwrap_or(0) + 1;
        for (folder, tally) in &folders.0 {
            places.add(Some(&folder.split('/').take(folder_depth).join("/")), tally);
        }
        let [kind, model, release, gpu, place] = [kinds, models, releases, gpus, places].map(Tallies::ranked);
        let hours = GpuHours { lost: counted.hours().unwrap_or(0.0), counted: counted.incidents, not_counted };
        (RollUps { kind, model, release, gpu, place, folder_depth }, hours)
    }
}

impl RollUps {
    /// Every list but that of kinds, with its name. A list with nothing to compare is left out.
    pub fn others(&self) -> impl Iterator<Item = (&'static str, &[Row])> {
        let lists = [
            ("model", &self.model),
            ("release", &self.release),
            ("GPU", &self.gpu),
            ("namespace or folder", &self.place),
        ];
        lists
            .into_iter()
            .map(|(name, rows)| (name, &rows[..]))
            .filter(|(_, rows)| rows.len() > 1 && rows[0].problems > 0)
    }
}

pub fn gpu_hours_of(report: &Report) -> Option<f64> {
    report.timing.as_ref()?.gpu_hours_lost.filter(|hours| *hours >= 0.0)
}

/// Logs spell one card with spaces or underscores, and with or without its maker.
pub fn gpu_of(report: &Report) -> Option<String> {
    let name = report.deployment.gpu.as_ref()?.replace('_', " ");
    Some(name.strip_prefix("NVIDIA ").unwrap_or(&name).to_owned())
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| if folder.is_empty() { "/" } else { folder })
}

/// From the kubelet's paths: `NAMESPACE_POD_UID/CONTAINER/0.log` and `POD_NAMESPACE_CONTAINER-ID.log`.
pub fn namespace_of(path: &str) -> Option<&str> {
    let is_id = |text: &str, digits: usize| {
        let hex = text.bytes().filter(|&byte| byte != b'-');
        hex.clone().count() == digits && hex.clone().all(|byte| byte.is_ascii_hexdigit())
    };
    path.split('/').find_map(|part| {
        let (first, second, last) = part.split('_').collect_tuple()?;
        let container_id = last.split_once(".log").and_then(|(name, _)| name.rsplit_once('-'));
        if container_id.is_some_and(|(_, id)| is_id(id, 64)) { Some(second) } else { is_id(last, 32).then_some(first) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_is_read_only_from_the_kubelets_paths() {
        let container = format!("/var/log/containers/chat-0_prod_vllm-{}.log", "0f".repeat(32));
        assert_eq!(namespace_of(&container), Some("prod"));
        assert_eq!(namespace_of("pods/ml-dev_chat-0_6f1c2d3e-0a1b-4c5d-8e9f-0123456789ab/vllm/0.log"), Some("ml-dev"));
        assert_eq!(["runs/sft_llama_2026/0.log", "a_b_c-1.log", "a_b_/x"].map(namespace_of), [None; 3]);
    }
}
