//! The report of `vdiag fit` as Markdown.

use super::{Fit, words};
use crate::report::{
    Report,
    markdown::text::{block, code, disarm, prose},
};

pub fn render(report: &Report, fit: &Fit) -> String {
    let mut parts =
        vec![format!("## {}: {}", words::label(report, fit), prose(&report.summary)), prose(&fit.explanation)];
    let shares =
        fit.memory.iter().map(|share| vec![prose(&share.name), format!("{:.2}", share.gib), prose(&share.basis)]);
    let balance = words::balance(report, fit).into_iter();
    let rows = shares.chain(balance.map(|(label, gib)| vec![label.to_owned(), format!("{gib:.2}"), String::new()]));
    parts.push(table(&[&words::memory_title(report), "GiB", "basis"], rows));
    parts.push(list(words::figures(fit).into_iter().map(|(label, value)| format!("**{label}:** {value}"))));
    for (index, way) in fit.ways.iter().enumerate() {
        let (label, sum) = words::way_title(fit, way, index);
        parts.push(format!("**{label}:** {sum}"));
        parts.push(list(way.steps.iter().map(|step| prose(&format!("{} {}", step.summary, words::price(step))))));
    }
    let setups = fit.setups.iter().map(words::columns).map(|[gpus, memory, concurrency, settings]| {
        vec![prose(&gpus), memory, concurrency, if settings.is_empty() { settings } else { code(&settings) }]
    });
    parts.push(table(&words::SETUP_COLUMNS, setups));
    if !fit.assumptions.is_empty() {
        parts.extend(["**assumed:**".to_owned(), list(fit.assumptions.iter().map(|assumption| prose(assumption)))]);
    }
    parts.extend(report.notes.iter().map(|note| format!("**note:** {}", prose(note))));
    if let Some((title, launch)) = words::command(fit) {
        parts.extend([format!("**{title}:**"), block(&launch.language, &launch.text)]);
    }
    let parts: Vec<_> = parts.iter().filter(|part| !part.is_empty()).map(|part| disarm(part.trim_end())).collect();
    parts.join("\n\n") + "\n"
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

/// Empty if there are no rows.
fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: Vec<_> = rows.map(|cells| format!("| {} |", cells.join(" | "))).collect();
    if rows.is_empty() {
        return String::new();
    }
    format!("| {} |\n|{}\n{}", header.join(" | "), " --- |".repeat(header.len()), rows.join("\n"))
}
