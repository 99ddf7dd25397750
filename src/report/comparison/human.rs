//! A comparison for a person at a terminal.

use colored::Color;

use super::{ComparedRun, Comparison, Difference, Relevance};
use crate::report::{
    human::{Page, Style, color_of},
    words::{counted, joined},
};

const GAP: usize = 3;
/// A longer name or value gets lines of its own.
const WIDEST_CELL: usize = 32;

pub fn render(comparison: &Comparison, style: Style) -> String {
    let mut page = Page::new(style);
    heading(&mut page, "good", &comparison.good);
    heading(&mut page, "bad", &comparison.bad);
    let is_shown = |difference: &Difference| style.verbose || difference.relevance != Relevance::Minor;
    let groups: Vec<_> = comparison.groups().filter(|(_, group)| is_shown(&group[0])).collect();
    let shown = || groups.iter().flat_map(|(_, group)| *group);
    let names = shown().map(|difference| format!("  {}", difference.name));
    let name_width = width_of(names.chain(groups.iter().map(|(title, _)| format!("{title}:"))), WIDEST_CELL + 10);
    let good_width = width_of(shown().map(|difference| difference.good.in_words()).chain(["good".into()]), WIDEST_CELL);
    for (title, group) in &groups {
        page.gap();
        let title = page.strong(&format!("{:name_width$}", format!("{title}:")), Color::Blue);
        page.line(format!("{title}{}", page.dim(&format!("{:good_width$}bad", "good"))));
        group.iter().for_each(|difference| row(&mut page, difference, name_width, good_width));
    }
    page.gap();
    if groups.is_empty() {
        page.wrapped("", "", "no difference in the versions, settings and memory figures that both logs state.");
    }
    let hidden = comparison.differences.len() - shown().count();
    let hidden =
        (hidden > 0).then(|| format!("`-v` lists {} of rarer settings.", counted(hidden as u64, "changed default")));
    for note in comparison.notes.iter().chain(&hidden) {
        page.wrapped("note: ", "      ", note);
    }
    format!("{}\n", page.text.trim_end())
}

fn heading(page: &mut Page, which: &str, run: &ComparedRun) {
    page.wrapped(&format!("{which:6}"), "      ", &joined(&[run.source.clone(), run.deployment.describe()], " · "));
    let outcome = page.strong(&format!("{}:", run.outcome.as_str()), color_of(run.outcome));
    let rule = run.rule.as_ref().map(|rule| page.dim(&format!(" [{rule}]"))).unwrap_or_default();
    page.wrapped("      ", "      ", &format!("{outcome} {}{rule}", run.summary));
}

fn width_of(cells: impl Iterator<Item = String>, most: usize) -> usize {
    cells.map(|cell| cell.chars().count()).filter(|&width| width <= most).max().unwrap_or(0) + GAP
}

fn row(page: &mut Page, difference: &Difference, name_width: usize, good_width: usize) {
    let (name, good, bad) = (format!("  {}", difference.name), difference.good.in_words(), difference.bad.in_words());
    let fits = |cell: &str, width: usize| cell.chars().count() + GAP <= width;
    let rest = (page.style.width + GAP).saturating_sub(name_width + good_width);
    if fits(&name, name_width) && fits(&good, good_width) && fits(&bad, rest) {
        page.line(format!("{name:name_width$}{good:good_width$}{bad}"));
    } else {
        page.line(name);
        page.wrapped("      good: ", "            ", &good);
        page.wrapped("      bad:  ", "            ", &bad);
    }
    if let Some(note) = &difference.note {
        page.wrapped("      ", "      ", &page.dim(note));
    }
}
