//! `vdiag explain RULE|SETTING`.

use anyhow::bail;
use colored::Color;
use itertools::Itertools;
use strum::EnumMessage;

use super::{Format, Options, Status, explain_setting, options::print};
use crate::{
    engine::catalogue::reference::RuleDescription,
    report::{Change, human::Page, words::shorten},
};

const EXAMPLE_LINES_SHOWN: usize = 12;
const SUGGESTIONS: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A rule's id, such as vllm/kv-cache-too-small, or a setting, such as max-num-seqs
    #[arg(value_name = "RULE|SETTING", allow_hyphen_values = true)]
    name: String,
}

pub fn run(args: &Args, options: &Options) -> anyhow::Result<Status> {
    options.require_format("explain", &[Format::Human, Format::Json])?;
    let catalogue = options.catalogue()?;
    let name = args.name.trim_matches(['[', ']']);
    let rules = &catalogue.0.rules;
    let by_last_part = || rules.iter().find(|rule| rule.id.rsplit('/').next() == Some(name));
    let Some(rule) = catalogue.0.rule(name).or_else(by_last_part) else {
        if !name.contains('/') {
            return explain_setting::run(name, options);
        }
        let ids = rules.iter().map(|rule| &rule.id);
        let ids = ids.sorted_by_cached_key(|id| strsim::levenshtein(id, &shorten(name, 100)));
        bail!("no rule has the id `{name}`; the nearest are {}", ids.take(SUGGESTIONS).join(", "));
    };
    let entry = RuleDescription::of(&catalogue, rule);
    print(match options.format {
        Format::Json => format!("{}\n", serde_json::to_string_pretty(&entry)?),
        _ => describe(&entry, Page::new(options.style())),
    })?;
    Ok(Status::Clean)
}

fn describe(entry: &RuleDescription, mut page: Page) -> String {
    let meaning = entry.kind.get_documentation().unwrap_or_default();
    page.line(page.strong(&entry.id, Color::Cyan));
    page.wrapped("", "  ", &page.dim(&format!("{} · {}: {meaning}", entry.role, entry.kind)));
    page.section("for example:");
    for line in entry.example.lines().tail(EXAMPLE_LINES_SHOWN) {
        page.line(shorten(&format!("  | {}", crate::report::redact::printable(line)), page.style.width));
    }
    let title = Some(entry.title.as_str()).filter(|title| !entry.explanation.starts_with(title));
    for paragraph in title.into_iter().chain(entry.explanation.split("\n\n")) {
        page.gap();
        page.wrapped("  ", "  ", paragraph);
    }
    if !entry.fixes.is_empty() {
        page.section("fixes for that example, best first:");
        for fix in &entry.fixes {
            page.wrapped("  - ", "    ", &format!("{} {}", fix.summary, fix.tradeoff));
            let unsaid = fix.changes.iter().filter(|change| !fix.summary.contains(&change.spelled));
            unsaid.flat_map(Change::diff).for_each(|(sign, text)| page.line(format!("    {sign} {text}")));
            fix.command.iter().for_each(|command| page.line(format!("    $ {command}")));
        }
        page.gap();
        let proof = if entry.proven {
            "Proven: applied as printed, this rule's first fix has cured the real program on a CPU."
        } else {
            "Not proven by a run: this advice rests on the program's source and on bug reports."
        };
        page.wrapped("  ", "  ", proof);
    }
    if !entry.patterns.is_empty() {
        page.section("matches:");
        entry.patterns.iter().for_each(|pattern| page.line(format!("  {pattern}")));
    }
    if !entry.source.is_empty() {
        page.section("source:");
        page.wrapped("  ", "  ", &entry.source);
    }
    page.text
}
