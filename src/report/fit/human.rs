//! The report of `vdiag fit` for a terminal.

use colored::Color;

use super::{Fit, FitVerdict, words};
use crate::report::{
    Report,
    human::{BAR_FILLS, Page, Style, color_of},
};

const WIDEST_BAR: usize = 72;

pub fn render(report: &Report, fit: &Fit, style: Style) -> String {
    let mut page = Page::new(style);
    let color = if fit.verdict == FitVerdict::Tight { Color::Yellow } else { color_of(report.outcome) };
    page.wrapped(
        "",
        "  ",
        &format!("{} {}", page.strong(&format!("{}:", words::label(report, fit)), color), report.summary),
    );
    if !fit.explanation.is_empty() {
        page.wrapped("", "", &fit.explanation);
    }
    memory(&mut page, report, fit);
    page.gap();
    for (label, value) in words::figures(fit) {
        page.wrapped(&format!("{:17}", format!("{label}:")), &" ".repeat(17), &value);
    }
    ways(&mut page, fit);
    setups(&mut page, fit);
    if !fit.assumptions.is_empty() {
        heading(&mut page, "assumed");
        for assumption in &fit.assumptions {
            page.wrapped("  - ", "    ", assumption);
        }
    }
    page.gap();
    for note in &report.notes {
        page.wrapped("", "  ", &format!("{} {note}", page.strong("note:", Color::Blue)));
    }
    if let Some((title, launch)) = words::command(fit) {
        heading(&mut page, title);
        // Neither wrapped nor indented, so that it can be pasted.
        launch.text.lines().for_each(|line| page.line(line));
    }
    format!("{}\n", page.text.trim_end())
}

fn heading(page: &mut Page, title: &str) {
    page.gap();
    page.line(page.strong(&format!("{title}:"), Color::Cyan));
}

/// The brackets are the GPU. What does not fit is drawn beyond them.
fn memory(page: &mut Page, report: &Report, fit: &Fit) {
    let Some(total) = report.deployment.gpu_gib.filter(|_| !fit.memory.is_empty()) else { return };
    heading(page, &words::memory_title(report));
    let outside = words::outside_budget(report, fit);
    let scale = fit.memory.iter().map(|share| share.gib).sum::<f64>() + outside;
    let width = page.style.width.saturating_sub(4).min(WIDEST_BAR);
    let cells = |gib: f64| (gib / scale * width as f64).round() as usize;
    let (mut bar, mut sum) = (Vec::new(), 0.0);
    for (share, fill) in fit.memory.iter().zip(BAR_FILLS) {
        sum += share.gib;
        bar.resize(cells(sum), fill);
    }
    let beyond = bar.split_off(cells(total - outside).min(bar.len()));
    bar.resize(width.saturating_sub(beyond.len()), ' ');
    bar.push(']');
    bar.extend(beyond);
    page.line(format!("  [{}", bar.iter().collect::<String>()));
    for (share, fill) in fit.memory.iter().zip(BAR_FILLS) {
        let basis = if share.basis == "estimated" { String::new() } else { format!(" ({})", share.basis) };
        page.line(format!("  {fill} {:>7.2} GiB  {}{basis}", share.gib, share.name));
    }
    for (label, gib) in words::balance(report, fit) {
        page.line(format!("   {gib:>8.2} GiB  {label}"));
    }
}

fn ways(page: &mut Page, fit: &Fit) {
    for (index, way) in fit.ways.iter().enumerate() {
        let (label, sum) = words::way_title(fit, way, index);
        page.gap();
        page.wrapped("", "  ", &format!("{} {sum}", page.strong(&format!("{label}:"), Color::Cyan)));
        for step in &way.steps {
            page.wrapped(
                "  ",
                "      ",
                &format!("{} {}", page.strong(&step.summary, Color::Green), words::price(step)),
            );
        }
    }
}

fn setups(page: &mut Page, fit: &Fit) {
    if fit.setups.is_empty() {
        return;
    }
    page.gap();
    let rows: Vec<_> =
        [words::SETUP_COLUMNS.map(str::to_owned)].into_iter().chain(fit.setups.iter().map(words::columns)).collect();
    let width = rows.iter().map(|row| row[0].len()).max().unwrap_or(0);
    for [gpus, memory, concurrency, settings] in rows {
        page.line(format!("  {gpus:width$}  {memory:>8}  {concurrency:>11}  {settings}"));
    }
}
