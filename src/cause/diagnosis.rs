//! Puts a finding into words.

use std::sync::Arc;

use super::finding::Finding;
use crate::{
    facts::{Scope, describe_frame},
    fix,
    observe::Log,
    report::{self, Confidence, Diagnosis, Evidence},
    rules::{Certainty, Role, Rule, Trigger, script},
};

const FRAMES_SHOWN: usize = 8;

/// A rule's words for this scope, with no evidence or fixes yet.
pub fn worded(rule: &Rule, scope: &Arc<Scope>, role: report::Role) -> Diagnosis {
    Diagnosis { explanation: script::render_all(&rule.explain, "\n\n", &scope.as_value()), ..titled(rule, scope, role) }
}

fn titled(rule: &Rule, scope: &Arc<Scope>, role: report::Role) -> Diagnosis {
    let values = scope.as_value();
    let message = || scope.subject.as_ref().and_then(|subject| subject.line()).map(|(_, text)| text.to_owned());
    let confidence = match (rule.confidence, rule.role, rule.on) {
        (Some(Certainty::High), ..) => Confidence::High,
        (Some(Certainty::Medium), ..) => Confidence::Medium,
        (Some(Certainty::Low), ..) | (None, Role::Wrapper, _) | (None, _, Trigger::Error) => Confidence::Low,
        (None, Role::Symptom, _) => Confidence::Medium,
        (None, ..) => Confidence::High,
    };
    Diagnosis {
        rule: rule.id.clone(),
        kind: rule.kind.clone(),
        role,
        confidence,
        title: script::render_first(&rule.title, &values).or_else(message).unwrap_or_else(|| rule.id.clone()),
        count: 1,
        processes: 1,
        unrecognised: rule.on == Trigger::Error,
        ..Diagnosis::default()
    }
}

impl Finding<'_> {
    /// As much of the root's diagnosis as a summary of many logs shows.
    pub fn headline(&self, log: &Log) -> Diagnosis {
        let fixes = fix::best(self.rule, &self.scope).into_iter().collect();
        Diagnosis { evidence: vec![self.evidence(log)], fixes, ..titled(self.rule, &self.scope, report::Role::Root) }
    }

    pub fn diagnosis(&self, log: &Log, role: report::Role) -> Diagnosis {
        let mut diagnosis = worded(self.rule, &self.scope, role);
        diagnosis.evidence = vec![self.evidence(log)];
        diagnosis.phase = self.scope.phase().map(|phase| phase.name.clone());
        if let Some(tally) = self.scope.tally() {
            (diagnosis.count, diagnosis.processes) = (tally.count, tally.processes as u64);
            diagnosis.last_seen = tally.latest.last_time.as_deref().map(str::to_owned);
        }
        // Advice for a consequence would compete with the advice for its cause.
        if role != report::Role::Fallout {
            diagnosis.fixes = fix::compute(self.rule, &self.scope).into_iter().map(|computed| computed.fix).collect();
            let members = &self.sighting().members[self.subject.member..];
            let frames = members.iter().map(|member| &member.frames).find(|frames| !frames.is_empty());
            diagnosis.frames = frames
                .iter()
                .flat_map(|frames| &frames[frames.len().saturating_sub(FRAMES_SHOWN)..])
                .map(describe_frame)
                .collect();
        }
        diagnosis
    }

    /// The line that states it. A bare type says nothing, so the code that raised it is added.
    pub fn evidence(&self, log: &Log) -> Evidence {
        let raised = self.subject.frame().map(|frame| {
            let code = frame.code.as_ref().map(|code| format!(": {code}")).unwrap_or_default();
            (frame.log_line, format!("in {}{code}", frame.function))
        });
        let is_bare = |text: &str| text.trim_end_matches([':', ' ']) == self.subject.member().type_name;
        let (line, text) = match (self.subject.line(), raised) {
            (Some((line, text)), Some((_, raised))) if is_bare(text) => (line, format!("{text} ({raised})")),
            (Some((line, text)), _) => (line, text.to_owned()),
            (None, Some(raised)) => raised,
            (None, None) => (log.line_of(self.sighting().first), "Traceback (most recent call last):".to_owned()),
        };
        let container = Some(log.container.clone()).filter(|name| !name.is_empty());
        let process = self.sighting().process_name.as_deref().map(str::to_owned);
        Evidence { source: log.source.clone(), line, text, container, process }
    }
}
