//! `vdiag rules list` and `vdiag rules test`.

use anyhow::ensure;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;

use super::{Format, Options, Status, options::print};
use crate::{
    Catalogue,
    engine::catalogue::{examples, reference},
    report::words::{counted, shorten},
    rules::Rule,
};

#[derive(Debug, clap::Subcommand)]
pub enum RulesCommand {
    /// List the rules; --format markdown prints the full rule reference
    List(Filter),
    /// Check the rule files for mistakes, and run each rule's examples
    Test(Filter),
}

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Filter by kind, role or part of a rule id
    text: Option<String>,
}

impl Filter {
    fn select<'a>(&self, catalogue: &'a Catalogue) -> anyhow::Result<Vec<&'a Rule>> {
        let text = self.text.as_deref().unwrap_or_default();
        let is_wanted = |rule: &&Rule| rule.id.contains(text) || [rule.kind.into(), rule.role.into()].contains(&text);
        let rules = catalogue.0.rules.iter().filter(is_wanted).sorted_by_key(|rule| &rule.id).collect_vec();
        ensure!(!rules.is_empty(), "no rule's id, kind or role matches `{text}`");
        Ok(rules)
    }
}

pub fn run(command: &RulesCommand, options: &Options) -> anyhow::Result<Status> {
    if matches!(command, RulesCommand::Test(_)) && !options.debug {
        // The test lists the same mistakes as failures.
        log::set_max_level(log::LevelFilter::Off);
    }
    let catalogue = options.catalogue()?;
    match command {
        RulesCommand::List(filter) => list(&catalogue, &filter.select(&catalogue)?, options),
        RulesCommand::Test(filter) => test(&catalogue, &filter.select(&catalogue)?),
    }
}

fn list(catalogue: &Catalogue, rules: &[&Rule], options: &Options) -> anyhow::Result<Status> {
    options.require_format("rules list", &[Format::Human, Format::Json, Format::Markdown])?;
    let entries: Vec<_> = rules.par_iter().map(|rule| reference::RuleDescription::of(catalogue, rule)).collect();
    let text = match options.format {
        Format::Json => format!("{:#}\n", json!(entries)),
        Format::Markdown => reference::markdown(&entries),
        _ => {
            let (id_width, width) = (rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0), options.style().width);
            let line = |entry: &reference::RuleDescription| {
                let title = shorten(&entry.title, width.saturating_sub(id_width + 27).max(60));
                format!("{:id_width$}  {:8} {:15} {title}\n", entry.id, entry.role, entry.kind)
            };
            entries.iter().map(line).collect()
        }
    };
    print(text)?;
    Ok(Status::Clean)
}

fn test(catalogue: &Catalogue, rules: &[&Rule]) -> anyhow::Result<Status> {
    let failures: Vec<String> = rules.par_iter().flat_map(|rule| examples::failures(catalogue, rule)).collect();
    let total = rules.iter().map(|rule| (rule.examples.len() + rule.counterexamples.len()) as u64).sum();
    let mistakes = catalogue.0.mistakes();
    let mut summary =
        format!("{} of {}: {} failed", counted(total, "example"), counted(rules.len() as u64, "rule"), failures.len());
    if !mistakes.is_empty() {
        summary = format!("{summary}; {} in the rule files", counted(mistakes.len() as u64, "mistake"));
    }
    print(mistakes.iter().map(ToString::to_string).chain(failures.clone()).chain([summary]).join("\n") + "\n")?;
    Ok(if mistakes.is_empty() && failures.is_empty() { Status::Clean } else { Status::Found })
}
