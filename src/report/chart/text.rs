//! The startup's phases and the series, drawn with block characters.

use colored::{Color, Colorize};
use textwrap::core::display_width;

use super::{Chart, Panel};
use crate::report::{
    Report, Role, Timing,
    human::Page,
    words::{counted, duration, shorten},
};

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const ZERO: char = '·';
const LONGEST_LABEL: usize = 24;
const MOST_CELLS: usize = 60;
const LEAST_CELLS: usize = 10;

pub fn draw(page: &mut Page, report: &Report) {
    if let Some(timing) = &report.timing {
        phases(page, timing);
    }
    let (panels, more) = report.panels();
    for one in &panels {
        panel(page, one);
    }
    if more > 0 {
        page.line(page.dim(&format!("  (--format json has {})", counted(more as u64, "more engine"))));
    }
}

fn widest<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    texts.map(display_width).max().unwrap_or(0)
}

fn cells(page: &Page, taken: usize) -> usize {
    page.style.width.saturating_sub(taken + 6).clamp(LEAST_CELLS, MOST_CELLS)
}

fn phases(page: &mut Page, timing: &Timing) {
    let Some(longest) = timing.phases.iter().map(|phase| phase.seconds).max().filter(|_| timing.phases.len() > 1)
    else {
        return;
    };
    let total = timing.start_up_seconds.map(|seconds| format!(", {}", duration(seconds)));
    page.section(&format!("startup{}:", total.unwrap_or_default()));
    let width = widest(timing.phases.iter().map(|phase| phase.name.as_str()));
    let cells = cells(page, width + "9 min 59 s".len()) as f64;
    for phase in &timing.phases {
        let bar = "█".repeat((cells * phase.seconds as f64 / longest as f64).ceil() as usize);
        let bar = page.paint(&bar, |bar| bar.blue());
        page.line(format!("  {:width$}  {bar} {}", phase.name, duration(phase.seconds)));
    }
}

fn panel(page: &mut Page, panel: &Panel<'_>) {
    page.section(&if panel.name.is_empty() { "over time:".to_owned() } else { format!("over time, {}:", panel.name) });
    let width = widest(panel.charts.iter().map(|chart| chart.label)).min(LONGEST_LABEL);
    let cells = cells(page, width + widest(panel.charts.iter().map(|chart| chart.summary.as_str())));
    for chart in &panel.charts {
        let line = page.paint(&sparkline(chart, cells), |line| line.blue());
        page.line(format!("  {:width$}  {line}  {}", shorten(chart.label, width), chart.summary));
    }
    let margin = " ".repeat(width + 4);
    if !panel.marks.is_empty() {
        let mut row = vec![' '; cells + 1];
        for (mark, digit) in panel.marks.iter().zip('1'..='9') {
            let cell = (mark.place * cells as f64) as usize;
            if let Some(free) = row.iter_mut().skip(cell).find(|cell| **cell == ' ') {
                *free = digit;
            }
        }
        page.line(format!("{margin}{}", page.strong(row.iter().collect::<String>().trim_end(), Color::Red)));
    }
    let [first, last] = &panel.ends;
    match cells.checked_sub(display_width(first) + display_width(last)).filter(|&room| room > 0) {
        Some(room) => page.line(page.dim(&format!("{margin}{first}{:room$}{last}", ""))),
        None => page.wrapped("  ", "  ", &page.dim(&format!("from {first} to {last}"))),
    }
    for (mark, number) in panel.marks.iter().zip(1..) {
        let color = if mark.role == Role::Warning { Color::Yellow } else { Color::Red };
        let number = page.strong(&format!("{number}:"), color);
        page.wrapped("  ", "     ", &format!("{number} {} (line {})", shorten(mark.title, 110), mark.line));
    }
}

/// Each cell shows the highest value in it, so that no peak is lost. A cell with no sample is blank.
fn sparkline(chart: &Chart<'_>, cells: usize) -> String {
    let mut levels: Vec<Option<usize>> = vec![None; cells];
    for bar in &chart.bars {
        let cell = |place: f64| (place * cells as f64).round() as usize;
        let first = cell(bar.start).min(cells - 1);
        let level = if bar.is_zero { 0 } else { ((bar.max * LEVELS.len() as f64).round() as usize).max(1) };
        for cell in &mut levels[first..cell(bar.end).clamp(first + 1, cells)] {
            *cell = Some(level).max(*cell);
        }
    }
    levels
        .into_iter()
        .map(|level| level.map_or(' ', |level| level.checked_sub(1).map_or(ZERO, |at| LEVELS[at])))
        .collect()
}
