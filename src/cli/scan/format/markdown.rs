//! The summary as Markdown.

use super::words::{self, number};
use crate::{
    cli::scan::{
        fleet::Row,
        summary::{CauseSummary, ScanSummary},
    },
    report::{
        markdown::text::{code, disarm, prose},
        words::{counted, shorten},
    },
};

/// Without `-v`; this keeps a summary within the size of a GitHub comment.
const CAUSES_IN_TABLE: usize = 50;
const CAUSES_IN_FULL: usize = 10;
const ROWS_IN_TABLE: usize = 10;
const LONGEST_NAME: usize = 200;
const LONGEST_EXAMPLE: usize = 400;
const TABLE_HEAD: &str = "| count | cause | first seen | last seen | example |\n| ---: | --- | --- | --- | --- |";

pub fn render(summary: &ScanSummary, verbose: bool) -> String {
    let mut blocks = vec![format!("# vdiag scan\n\n**{}**\n\n{}", words::headline(summary), words::files(summary))];
    let limit = |most| if verbose { usize::MAX } else { most };
    blocks.extend(words::gpu_hours(summary).map(|lost| prose(&lost)));
    blocks.extend((summary.by.kind.len() > 1).then(|| roll_up("kind", &summary.by.kind, usize::MAX)));
    if let Some(trends) = summary.trends.as_ref().filter(|trends| !trends.causes.is_empty()) {
        let shown = trends.causes.iter().take(limit(ROWS_IN_TABLE));
        let items = shown.map(|trend| {
            format!("- {} × {}: {}", number(trend.recent), code(&trend.key), words::change(trends, trend))
        });
        blocks.push(format!("## New or rising {}\n\n{}", words::window(trends), items.collect::<Vec<_>>().join("\n")));
    }
    for causes in summary.causes_by_section() {
        let title = if causes[0].unrecognised { "Failures that no rule knows" } else { "Root causes" };
        let rows: String = causes.iter().take(limit(CAUSES_IN_TABLE)).map(|cause| row(cause)).collect();
        blocks.push(format!("## {title}\n\n{TABLE_HEAD}{rows}"));
        if causes.len() > limit(CAUSES_IN_TABLE) {
            blocks.push(format!("`-v` lists {}.", counted((causes.len() - CAUSES_IN_TABLE) as u64, "more cause")));
        }
        blocks.extend(causes.iter().take(limit(CAUSES_IN_FULL)).map(|cause| details(cause, verbose)));
    }
    blocks.extend(summary.by.others().map(|(name, rows)| roll_up(name, rows, limit(ROWS_IN_TABLE))));
    let mut not_read = Vec::new();
    for (state, files, more) in words::not_read(summary, verbose) {
        let state = state.as_str();
        not_read.extend(files.iter().map(|file| format!("- {state}: {}, {}", code(&file.path), prose(&file.reason))));
        not_read.extend((more > 0).then(|| format!("- {state}: `-v` names {more} more")));
    }
    if !not_read.is_empty() {
        blocks.push(format!("## Not read, or not to the end\n\n{}", not_read.join("\n")));
    }
    disarm(&blocks.join("\n\n")) + "\n"
}

fn roll_up(name: &str, rows: &[Row], most: usize) -> String {
    let row = |row: &Row| {
        let (label, lost) = (code(&shorten(&row.name, LONGEST_NAME)), row.gpu_hours_lost.map(words::hours));
        let (problems, lost) = (number(row.problems), prose(&lost.unwrap_or_default()));
        if name == "kind" {
            return table_row([label, problems, lost]);
        }
        table_row([label, problems, number(row.incidents), lost, code(row.kind.as_deref().unwrap_or_default())])
    };
    let head = match name {
        "kind" => "problems | GPU hours lost |\n| --- | ---: | ---: |",
        _ => "problems | incidents | GPU hours lost | most often |\n| --- | ---: | ---: | ---: | --- |",
    };
    format!("## By {name}\n\n| {name} | {head}{}", rows.iter().take(most).map(row).collect::<String>())
}

fn row(cause: &CauseSummary) -> String {
    let [first, last] = [cause.seen.first_seen, cause.seen.last_seen].map(|time| time.map(words::day));
    table_row([
        number(cause.count),
        code(&cause.key),
        first.unwrap_or_default(),
        last.unwrap_or_default(),
        code(&cause.example.place()),
    ])
}

fn table_row<const N: usize>(cells: [String; N]) -> String {
    // Some renderers take `\\|` for a backslash and then the end of the cell.
    format!("\n| {} |", cells.map(|cell| cell.replace("\\|", "\\ |").replace('|', "\\|")).join(" | "))
}

fn details(cause: &CauseSummary, verbose: bool) -> String {
    let mut lines = vec![format!("### {} × {}\n", number(cause.count), code(&cause.key))];
    let fix = cause.fix.iter().flat_map(|fix| {
        let steps = fix.diff().map(|(sign, text)| format!("{sign} {text}"));
        let steps = steps.chain(fix.command.iter().flat_map(|command| command.lines()).map(str::to_owned));
        std::iter::once(prose(&fix.summary)).chain(steps.map(|step| format!("\n  - {}", code(&step))))
    });
    for (label, text) in [
        ("such as", if cause.unrecognised { String::new() } else { prose(&cause.title) }),
        ("outcomes", words::outcomes(&cause.seen)),
        ("versions", words::names(&cause.versions, verbose, code)),
        ("models", words::names(&cause.models, verbose, code)),
        ("example", format!("{}: {}", code(&cause.example.place()), code(&cause.example.excerpt(LONGEST_EXAMPLE)))),
        (&words::fix_label(cause), fix.collect()),
    ] {
        lines.extend((!text.is_empty()).then(|| format!("- {label}: {text}")));
    }
    lines.join("\n")
}
