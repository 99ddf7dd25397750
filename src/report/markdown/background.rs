//! What `-v` adds to Markdown, so that one paste is enough for a reader who has nothing else.

use itertools::Itertools;

use super::{
    folded, one_line,
    text::{block, code, prose},
};
use crate::report::{
    Report, Step, chart,
    human::{Page, Style},
    words::shorten,
};

/// With the diagnosis, these fit in one GitHub comment.
const MAX_PASSAGE: usize = 32_000;
const MAX_LAUNCH: usize = 8000;
const PICTURES: Style = Style { width: 100, color: false, verbose: true };

/// The environment, the launch and the log; nothing without `-v`.
pub fn inputs(report: &Report) -> Vec<String> {
    let Some(background) = &report.background.0 else { return Vec::new() };
    let rows = report.environment().into_iter().map(|(label, value)| format!("- {label}: {}", code(&value))).join("\n");
    let mut parts = vec![format!("### Environment\n\n{rows}"), prose(&report.not_stated().unwrap_or_default())];
    let settings = report.deployment.settings.iter().map(|(name, value)| format!("{name}={value}")).join("\n");
    for (title, text) in [("Launch", background.launch.as_deref().unwrap_or_default()), ("Settings", &settings)] {
        if !text.trim().is_empty() {
            parts.push(format!("### {title}\n\n{}", block("text", &shorten(text, MAX_LAUNCH))));
        }
    }
    if let Some(passage) = &background.passage {
        let (place, text) = (code(&passage.source), block("text", &passage.text_within(MAX_PASSAGE)));
        parts.push(format!("### {}\n\n{place}, {}:\n\n{text}", passage.title(), passage.about()));
    } else if let Some(root) = report.root().filter(|root| !root.frames.is_empty()) {
        parts.push(format!("### Frames, innermost last\n\n{}", block("text", &root.frames.join("\n"))));
    }
    parts
}

/// The pictures, and how each error was judged; nothing without `-v`.
pub fn details(report: &Report) -> Vec<String> {
    let mut page = Page::new(PICTURES);
    let step = |step: &Step| {
        let source = if step.source == report.source { String::new() } else { format!(" of {}", code(&step.source)) };
        let rule = step.rule.as_deref().map(|rule| format!(" ({})", code(rule))).unwrap_or_default();
        format!("- Line {}{source}: {}: {}{rule}", step.line, code(&step.text), one_line(&step.verdict))
    };
    if report.background.0.is_none() {
        return Vec::new();
    }
    page.memory(&report.deployment);
    chart::text::draw(&mut page, report);
    let sections = [
        ("Memory, startup and load", block("text", &page.text)),
        ("How vdiag judged each error", report.timeline.iter().map(step).join("\n")),
    ];
    sections.into_iter().filter(|(_, body)| !body.is_empty()).map(|(title, body)| folded(title, &body)).collect()
}
