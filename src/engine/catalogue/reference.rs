//! Describes rules for `vdiag explain` and the rule reference, with templates filled from each rule's first example.

use std::fmt::Write;

use itertools::Itertools;
use serde::Serialize;

use super::examples;
use crate::{
    Catalogue,
    report::{self, Fix},
    rules::{Kind, Rule, RuleRole},
};

/// The rules whose first fix has cured a real failure in the lab, one id a line.
const PROVEN: &str = include_str!("../../../rules/tables/proven.txt");

#[derive(Debug, Serialize)]
pub struct RuleDescription {
    pub id: String,
    pub kind: Kind,
    pub role: RuleRole,
    pub title: String,
    pub explanation: String,
    pub source: String,
    pub patterns: Vec<String>,
    /// The log or launch that the title, explanation and fixes are for.
    pub example: String,
    pub fixes: Vec<Fix>,
    pub proven: bool,
}

impl RuleDescription {
    pub fn of(catalogue: &Catalogue, rule: &Rule) -> Self {
        let example = rule.examples.first();
        let report = example.and_then(|example| examples::diagnose(catalogue, rule, example).ok());
        let found = report.and_then(|report| report.diagnoses.into_iter().find(|diagnosis| diagnosis.rule == rule.id));
        let diagnosis = found.unwrap_or_else(|| {
            // A harmless rule is never reported, so it has only the paragraphs that need no variable.
            let mut paragraphs = rule.explain.iter().filter_map(|text| text.render(minijinja::Value::UNDEFINED).ok());
            let explanation = paragraphs.join("\n\n");
            let title = explanation.split_inclusive(". ").next().unwrap_or_default().trim_end().to_owned();
            report::Diagnosis { title, explanation, ..report::Diagnosis::default() }
        });
        let like = rule.like.iter().filter_map(|id| catalogue.0.rule(id));
        let patterns = [rule].into_iter().chain(like).flat_map(|rule| &rule.patterns);
        let shown = example.map(|example| Some(&example.log).filter(|log| !log.is_empty()).or(example.launch.as_ref()));
        Self {
            id: rule.id.clone(),
            kind: rule.kind,
            role: rule.role,
            title: diagnosis.title,
            explanation: diagnosis.explanation,
            source: rule.source.clone(),
            patterns: patterns.map(|pattern| pattern.source.clone()).collect(),
            example: shown.flatten().map(|text| text.trim().to_owned()).unwrap_or_default(),
            fixes: diagnosis.fixes,
            proven: PROVEN.lines().any(|id| id == rule.id),
        }
    }
}

pub fn markdown(entries: &[RuleDescription]) -> String {
    let mut page = String::from(
        "# Rule reference\n\nGenerated from `rules/` by `vdiag rules list --format markdown`. Titles and settings are those of each \
         rule's first example;\n`vdiag explain RULE` gives the rest. A ✓ marks a fix that has been proven on the real program.\n",
    );
    let cell = |text: &str| text.replace('|', "\\|").replace('<', "\\<");
    for (stack, section) in &entries.iter().chunk_by(|entry| entry.id.split('/').next().unwrap_or_default()) {
        _ = writeln!(page, "\n## {stack}\n");
        page += "| rule | role | kind | says | first fix changes |\n| --- | --- | --- | --- | --- |\n";
        for RuleDescription { id, role, kind, title, fixes, proven, .. } in section {
            let changes = fixes.iter().take(1).flat_map(|fix| &fix.changes);
            let settings = changes.map(|change| format!("`{}`", change.setting));
            let settings = settings.chain(proven.then(|| "✓".to_owned())).join(" ");
            _ = writeln!(page, "| `{id}` | {role} | {kind} | {} | {settings} |", cell(title));
        }
    }
    page
}
