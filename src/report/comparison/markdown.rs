//! A comparison as Markdown, for a bug report. All text from a log is in code spans.

use std::fmt::Write;

use super::{ComparedRun, Comparison, Relevance, Side};

pub fn render(comparison: &Comparison) -> String {
    let mut text = String::from("| run | log | deployment | outcome |\n| --- | --- | --- | --- |\n");
    text += &heading("good", &comparison.good);
    text += &heading("bad", &comparison.bad);
    for (title, group) in comparison.groups() {
        let mut table = String::from("| | good | bad | |\n| --- | --- | --- | --- |\n");
        for difference in group {
            let note = difference.note.as_deref().map(|note| code(&note.replace('`', ""))).unwrap_or_default();
            let (name, good, bad) = (code(&difference.name), cell(&difference.good), cell(&difference.bad));
            _ = writeln!(table, "| {name} | {good} | {bad} | {note} |");
        }
        _ = match group[0].relevance {
            Relevance::Minor => write!(text, "\n<details><summary>{title}</summary>\n\n{table}\n</details>\n"),
            _ => write!(text, "\n**{title}**\n\n{table}"),
        };
    }
    if comparison.differences.is_empty() {
        text += "\nNo difference in the versions, settings and memory figures that both logs state.\n";
    }
    text.extend(comparison.notes.iter().map(|note| format!("\nNote: {note}\n")));
    text
}

fn heading(which: &str, run: &ComparedRun) -> String {
    let (source, deployment) = (code(&run.source), code(&run.deployment.describe()));
    let summary = code(&run.summary.replace('`', ""));
    format!("| {which} | {source} | {deployment} | {}: {summary} |\n", run.outcome.as_str())
}

fn cell(side: &Side) -> String {
    match side {
        Side::Stated(value) => code(value),
        Side::Default(value) => format!("{} (default)", code(&value.replace('`', ""))),
        _ => side.in_words(),
    }
}

/// A code span that stays in its cell. Renderers disagree on an escaped bar after a backslash, so a
/// broken bar (`¦`) replaces it.
fn code(text: &str) -> String {
    let text = text.replace('`', "'").replace('|', "¦").replace('\n', " ");
    if text.is_empty() { text } else { format!("`{text}`") }
}
