//! Ranks the root causes of many incidents. The order in which they come makes no difference.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    message::normalise,
    record::{FileState, LeftOut, Record, ScannedFile},
};
use crate::report::{Change, Deployment, Diagnosis, Evidence, Fix, Outcome, SCHEMA};

const OUTCOMES: [Outcome; 5] = [Outcome::Failed, Outcome::Stalled, Outcome::Degraded, Outcome::Ok, Outcome::Unknown];
const CHANGES_RANKED: usize = 10;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub schema: u32,
    pub incidents: u64,
    pub outcomes: BTreeMap<Outcome, u64>,
    #[serde(flatten)]
    pub period: Period,
    pub files: Files,
    /// Commonest first.
    pub causes: Vec<Cause>,
    /// The settings that are the first fix of the most incidents, whatever their cause.
    pub changes: Vec<Counted>,
    /// Every file that was not read whole.
    pub not_read: Vec<ScannedFile>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Period {
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
}

/// `total` is the sum of the rest.
#[derive(Debug, Serialize)]
pub struct Files {
    pub total: u64,
    #[serde(flatten)]
    pub states: BTreeMap<FileState, u64>,
    pub excluded: u64,
    pub older: u64,
}

#[derive(Debug, Serialize)]
pub struct Cause {
    /// The rule, or for an unrecognised failure its normalised message.
    pub key: String,
    pub rule: String,
    pub kind: String,
    /// The example's, with its figures.
    pub title: String,
    pub unrecognised: bool,
    pub count: u64,
    pub outcomes: BTreeMap<Outcome, u64>,
    #[serde(flatten)]
    pub period: Period,
    pub models: Vec<Counted>,
    pub versions: Vec<Counted>,
    /// From the latest incident with the commonest first fix.
    pub example: Evidence,
    /// The example's first fix.
    pub fix: Option<Fix>,
    /// The incidents whose first fix changes the same settings, though perhaps to other values.
    pub fix_count: u64,
}

#[derive(Debug, Serialize)]
pub struct Counted {
    pub name: String,
    pub count: u64,
}

#[derive(Debug, Default)]
struct Counter(BTreeMap<String, u64>);

impl Counter {
    fn add(&mut self, name: Option<String>) {
        if let Some(name) = name {
            *self.0.entry(name).or_default() += 1;
        }
    }

    fn ranked(self) -> Vec<Counted> {
        let mut ranked: Vec<Counted> = self.0.into_iter().map(|(name, count)| Counted { name, count }).collect();
        ranked.sort_by_key(|counted| Reverse(counted.count));
        ranked
    }
}

impl Period {
    fn add(&mut self, time: Option<Timestamp>) {
        self.first_seen = self.first_seen.into_iter().chain(time).min();
        self.last_seen = self.last_seen.max(time);
    }
}

/// The incidents of one cause that share a first fix, and the latest of them.
#[derive(Debug)]
struct Alike {
    count: u64,
    time: Option<Timestamp>,
    root: Diagnosis,
}

#[derive(Debug, Default)]
struct CauseTally {
    outcomes: BTreeMap<Outcome, u64>,
    period: Period,
    models: Counter,
    versions: Counter,
    by_fix: BTreeMap<Option<String>, Alike>,
}

/// A summary in the making. It keeps one example for each cause and fix, never the reports.
#[derive(Debug, Default)]
pub struct Tally {
    outcomes: BTreeMap<Outcome, u64>,
    period: Period,
    states: BTreeMap<FileState, u64>,
    left_out: LeftOut,
    causes: BTreeMap<String, CauseTally>,
    changes: Counter,
    not_read: Vec<ScannedFile>,
}

/// What incidents of one cause have in common.
pub fn cause_key(root: &Diagnosis) -> String {
    if !root.unrecognised || root.evidence.is_empty() {
        return root.rule.clone();
    }
    root.evidence.iter().take(2).map(|evidence| normalise(&evidence.text)).collect::<Vec<_>>().join(" ")
}

/// `vLLM 0.15.1`, and in another stack both versions.
pub fn version_of(deployment: &Deployment) -> Option<String> {
    let Deployment { stack, version, vllm_version, .. } = deployment.clone();
    let is_known = version.is_some() || vllm_version.is_some();
    let stack = stack.or_else(|| Some("vllm".to_owned()));
    is_known.then(|| {
        Deployment { stack, version, vllm_version, ..Deployment::default() }.describe().replace(" · ", " with ")
    })
}

fn settings_of(fix: &Fix) -> Option<String> {
    let name = |change: &Change| format!("{}{}", if change.package { "package " } else { "" }, change.setting);
    let settings: Vec<String> = fix.changes.iter().map(name).collect();
    (!settings.is_empty()).then(|| settings.join(" and "))
}

/// Later is better; then the first by name.
fn rank(time: Option<Timestamp>, root: &Diagnosis) -> impl Ord {
    (time, Reverse((root.evidence.first().map(|first| (&first.source, first.line, &first.text)), &root.title)))
}

impl Tally {
    pub fn add(&mut self, record: Record) {
        let time = record.time();
        let Record { mut report, incident, files, left_out } = record;
        left_out.iter().for_each(|left_out| self.left_out.add(left_out));
        if incident && files.is_empty() {
            *self.states.entry(FileState::Read).or_default() += 1;
        }
        files.iter().for_each(|file| *self.states.entry(file.state).or_default() += 1);
        self.not_read.extend(files.into_iter().filter(|file| file.state != FileState::Read));
        if !incident {
            return;
        }
        *self.outcomes.entry(report.outcome).or_default() += 1;
        self.period.add(time);
        if report.root().is_none() {
            return;
        }
        let mut root = report.diagnoses.swap_remove(0);
        let cause = self.causes.entry(cause_key(&root)).or_default();
        *cause.outcomes.entry(report.outcome).or_default() += 1;
        cause.period.add(time);
        cause.versions.add(version_of(&report.deployment));
        cause.models.add(report.deployment.model);
        let fix = root.fixes.first();
        self.changes.add(fix.and_then(settings_of));
        let fix_key = fix.map(|fix| settings_of(fix).unwrap_or_else(|| normalise(&fix.summary)));
        root.fixes.truncate(1);
        // One incident's launch is no fix for the others.
        root.fixes.iter_mut().for_each(|fix| (fix.launch, fix.correction) = (None, None));
        (root.explanation, root.frames) = Default::default();
        if let Some(alike) = cause.by_fix.get_mut(&fix_key) {
            alike.count += 1;
            if rank(time, &root) > rank(alike.time, &alike.root) {
                (alike.time, alike.root) = (time, root);
            }
        } else {
            cause.by_fix.insert(fix_key, Alike { count: 1, time, root });
        }
    }

    pub fn finish(mut self) -> Summary {
        OUTCOMES.into_iter().for_each(|outcome| _ = self.outcomes.entry(outcome).or_default());
        FileState::ALL.into_iter().for_each(|state| _ = self.states.entry(state).or_default());
        let LeftOut { excluded, older, .. } = self.left_out;
        let total =
            self.states.values().chain([&excluded, &older]).fold(0, |sum: u64, &count| sum.saturating_add(count));
        let mut causes: Vec<Cause> = self.causes.into_iter().filter_map(|(key, cause)| cause.finish(key)).collect();
        causes.sort_by_key(|cause| (Reverse(cause.count), cause.outcomes.keys().next().copied()));
        let mut changes = self.changes.ranked();
        changes.truncate(CHANGES_RANKED);
        self.not_read.sort();
        Summary {
            schema: SCHEMA,
            incidents: self.outcomes.values().sum(),
            outcomes: self.outcomes,
            period: self.period,
            files: Files { total, states: self.states, excluded, older },
            causes,
            changes,
            not_read: self.not_read,
        }
    }
}

impl CauseTally {
    fn finish(self, key: String) -> Option<Cause> {
        let (_, Alike { count, root, .. }) =
            self.by_fix.into_iter().max_by_key(|(fix, alike)| (fix.is_some(), alike.count, alike.time))?;
        let fix = root.fixes.into_iter().next();
        Some(Cause {
            title: if root.unrecognised { key.clone() } else { root.title },
            key,
            rule: root.rule,
            kind: root.kind,
            unrecognised: root.unrecognised,
            count: self.outcomes.values().sum(),
            outcomes: self.outcomes,
            period: self.period,
            models: self.models.ranked(),
            versions: self.versions.ranked(),
            example: root.evidence.into_iter().next().unwrap_or_default(),
            fix_count: if fix.is_some() { count } else { 0 },
            fix,
        })
    }
}
