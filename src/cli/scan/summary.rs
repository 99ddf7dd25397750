//! Ranks the root causes of many incidents. The result does not depend on their order.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use strum::VariantArray;

use super::{
    fleet::{FleetTally, GpuHours, RollUps},
    message::normalise,
    record::{FileState, Filtered, ScanRecord, ScannedFile},
    trend::{Hours, Trends},
};
use crate::report::{Change, Deployment, Diagnosis, Evidence, Fix, Outcome, SCHEMA};

const OUTCOMES: [Outcome; 5] = [Outcome::Failed, Outcome::Stalled, Outcome::Degraded, Outcome::Ok, Outcome::Unknown];
const CHANGES_RANKED: usize = 10;

#[derive(Debug, Serialize)]
pub struct ScanSummary {
    pub schema: u32,
    pub incidents: u64,
    #[serde(flatten)]
    pub seen: Occurrences,
    pub files: FileCounts,
    pub gpu_hours: GpuHours,
    pub by: RollUps,
    /// None if the incidents cover too short a time.
    pub trends: Option<Trends>,
    /// Commonest first.
    pub causes: Vec<CauseSummary>,
    /// The settings that are the first fix of the most incidents, whatever their cause.
    pub changes: Vec<NameCount>,
    /// Every file that was not read whole.
    pub not_read: Vec<ScannedFile>,
}

/// How some incidents ended, and when they were.
#[derive(Debug, Default, Serialize)]
pub struct Occurrences {
    pub outcomes: BTreeMap<Outcome, u64>,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
}

/// `total` is the sum of the rest.
#[derive(Debug, Serialize)]
pub struct FileCounts {
    pub total: u64,
    #[serde(flatten)]
    pub states: BTreeMap<FileState, u64>,
    pub excluded: u64,
    pub older: u64,
}

#[derive(Debug, Serialize)]
pub struct CauseSummary {
    /// The rule, or for an unrecognised failure its normalised message.
    pub key: String,
    pub rule: String,
    pub kind: String,
    /// The title of the example incident.
    pub title: String,
    pub unrecognised: bool,
    pub count: u64,
    #[serde(flatten)]
    pub seen: Occurrences,
    pub models: Vec<NameCount>,
    pub versions: Vec<NameCount>,
    /// From the latest incident with the commonest first fix.
    pub example: Evidence,
    /// The example's first fix.
    pub fix: Option<Fix>,
    /// How many incidents have a first fix that changes the same settings, to any value.
    pub fix_count: u64,
}

#[derive(Debug, Serialize)]
pub struct NameCount {
    pub name: String,
    pub count: u64,
}

#[derive(Debug, Default)]
struct NameCounter(BTreeMap<String, u64>);

impl NameCounter {
    fn add(&mut self, name: Option<String>) {
        if let Some(name) = name {
            *self.0.entry(name).or_default() += 1;
        }
    }

    fn ranked(self) -> Vec<NameCount> {
        let counts = self.0.into_iter().map(|(name, count)| NameCount { name, count });
        counts.sorted_by_key(|counted| Reverse(counted.count)).collect()
    }
}

impl ScanSummary {
    /// The causes that rules know, then the others. An empty section is left out.
    pub fn causes_by_section(&self) -> impl Iterator<Item = Vec<&CauseSummary>> {
        let (known, unknown): (Vec<_>, Vec<_>) = self.causes.iter().partition(|cause| !cause.unrecognised);
        [known, unknown].into_iter().filter(|causes| !causes.is_empty())
    }
}

impl Occurrences {
    fn add(&mut self, outcome: Outcome, time: Option<Timestamp>) {
        *self.outcomes.entry(outcome).or_default() += 1;
        self.first_seen = self.first_seen.into_iter().chain(time).min();
        self.last_seen = self.last_seen.max(time);
    }
}

/// The incidents of one cause that share a first fix, and the latest of them.
#[derive(Debug)]
struct FixTally {
    count: u64,
    time: Option<Timestamp>,
    root: Diagnosis,
}

#[derive(Debug, Default)]
struct CauseTally {
    seen: Occurrences,
    hours: Hours,
    models: NameCounter,
    versions: NameCounter,
    by_fix: BTreeMap<Option<String>, FixTally>,
}

/// Accumulates a summary. It keeps one example per cause and fix, so memory stays bounded.
#[derive(Debug, Default)]
pub struct ScanTally {
    seen: Occurrences,
    hours: Hours,
    fleet: FleetTally,
    states: BTreeMap<FileState, u64>,
    left_out: Filtered,
    causes: BTreeMap<String, CauseTally>,
    changes: NameCounter,
    not_read: Vec<ScannedFile>,
}

/// The key by which incidents are grouped: the rule id, or an unrecognised error's normalised message.
pub fn cause_key(root: &Diagnosis) -> String {
    if !root.unrecognised || root.evidence.is_empty() {
        return root.rule.clone();
    }
    root.evidence.iter().take(2).map(|evidence| normalise(&evidence.text)).join(" ")
}

/// `vLLM 0.15.1`, or for a stack that runs vLLM, such as NIM, both versions.
pub fn version_of(deployment: &Deployment) -> Option<String> {
    let is_known = deployment.version.is_some() || deployment.vllm_version.is_some();
    let stack = deployment.stack.clone().or_else(|| Some("vllm".to_owned()));
    is_known.then(|| Deployment { stack, ..deployment.clone() }.software().join(" with "))
}

fn settings_of(fix: &Fix) -> Option<String> {
    let name = |change: &Change| format!("{}{}", if change.package { "package " } else { "" }, change.setting);
    (!fix.changes.is_empty()).then(|| fix.changes.iter().map(name).join(" and "))
}

/// Picks the example: the latest incident, and among equals the first by name.
fn rank(time: Option<Timestamp>, root: &Diagnosis) -> impl Ord {
    (time, Reverse((root.evidence.first().map(|first| (&first.source, first.line, &first.text)), &root.title)))
}

fn with_zeros<K: Copy + Ord>(keys: &[K], counts: BTreeMap<K, u64>) -> BTreeMap<K, u64> {
    keys.iter().map(|&key| (key, 0)).chain(counts).collect()
}

impl ScanTally {
    pub fn add(&mut self, record: ScanRecord) {
        let time = record.time();
        let ScanRecord { mut report, incident, files, left_out } = record;
        self.left_out.add(&left_out);
        if incident && files.is_empty() {
            *self.states.entry(FileState::Read).or_default() += 1;
        }
        for file in files {
            *self.states.entry(file.state).or_default() += 1;
            self.not_read.extend((file.state != FileState::Read).then_some(file));
        }
        if !incident {
            return;
        }
        self.seen.add(report.outcome, time);
        self.hours.add(time);
        self.fleet.add(&report);
        if report.root().is_none() {
            return;
        }
        let mut root = report.diagnoses.swap_remove(0);
        let cause = self.causes.entry(cause_key(&root)).or_default();
        cause.seen.add(report.outcome, time);
        cause.hours.add(time);
        cause.versions.add(version_of(&report.deployment));
        cause.models.add(report.deployment.model);
        let fix = root.fixes.first();
        self.changes.add(fix.and_then(settings_of));
        let fix_key = fix.map(|fix| settings_of(fix).unwrap_or_else(|| normalise(&fix.summary)));
        root.fixes.truncate(1);
        // These apply to this incident only, and a scan for a summary does not work them out.
        if let Some(fix) = root.fixes.first_mut() {
            (fix.launch, fix.correction, fix.verify) = (None, None, None);
        }
        let tally = cause.by_fix.entry(fix_key).or_insert_with(|| FixTally { count: 0, time, root: root.clone() });
        tally.count += 1;
        if rank(time, &root) > rank(tally.time, &tally.root) {
            (tally.time, tally.root) = (time, root);
        }
    }

    pub fn finish(self) -> ScanSummary {
        let Filtered { excluded, older, .. } = self.left_out;
        let total =
            self.states.values().chain([&excluded, &older]).fold(0, |sum: u64, &count| sum.saturating_add(count));
        let trends = Trends::of(&self.hours, self.causes.iter().map(|(key, cause)| (key, &cause.hours)));
        let (by, gpu_hours) = self.fleet.finish();
        let causes = self.causes.into_iter().filter_map(|(key, cause)| cause.finish(key));
        let order = |cause: &CauseSummary| (Reverse(cause.count), cause.seen.outcomes.keys().next().copied());
        ScanSummary {
            schema: SCHEMA,
            incidents: self.seen.outcomes.values().sum(),
            seen: Occurrences { outcomes: with_zeros(&OUTCOMES, self.seen.outcomes), ..self.seen },
            files: FileCounts { total, states: with_zeros(FileState::VARIANTS, self.states), excluded, older },
            gpu_hours,
            by,
            trends,
            causes: causes.sorted_by_key(order).collect(),
            changes: self.changes.ranked().into_iter().take(CHANGES_RANKED).collect(),
            not_read: self.not_read.into_iter().sorted().collect(),
        }
    }
}

impl CauseTally {
    fn finish(self, key: String) -> Option<CauseSummary> {
        let (_, FixTally { count, root, .. }) =
            self.by_fix.into_iter().max_by_key(|(fix, tally)| (fix.is_some(), tally.count, tally.time))?;
        let fix = root.fixes.into_iter().next();
        Some(CauseSummary {
            title: if root.unrecognised { key.clone() } else { root.title },
            key,
            rule: root.rule,
            kind: root.kind,
            unrecognised: root.unrecognised,
            count: self.seen.outcomes.values().sum(),
            seen: self.seen,
            models: self.models.ranked(),
            versions: self.versions.ranked(),
            example: root.evidence.into_iter().next().unwrap_or_default(),
            fix_count: if fix.is_some() { count } else { 0 },
            fix,
        })
    }
}
