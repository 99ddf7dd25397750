//! `--format csv`: one row per incident and per unread file.

use std::io;

use itertools::Itertools;

use super::words::one_line;
use crate::{
    cli::scan::{
        fleet,
        record::{FileState, ScanRecord},
        summary::cause_key,
    },
    report::Change,
};

pub const PREFIX: &str = "source,outcome,time,cause,";
pub const HEADER: &str = "source,outcome,time,cause,rule,kind,confidence,title,stack,version,model,\
                          file,line,evidence,fix,changes,files,not_read,gpu,place,seconds,gpu_hours_lost\n";

/// Spreadsheets run a cell that starts with one of these as a formula (CSV injection).
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn row(record: &ScanRecord) -> io::Result<Vec<u8>> {
    if !record.incident && record.files.is_empty() {
        return Ok(Vec::new());
    }
    let (report, deployment) = (&record.report, &record.report.deployment);
    let root = report.root();
    let (evidence, fix) = (root.and_then(|root| root.evidence.first()), root.and_then(|root| root.fixes.first()));
    let not_read = record.files.iter().filter(|file| file.state != FileState::Read);
    let outcome = record.files.first().filter(|_| !record.incident).map(|file| file.state.as_str());
    let cells = [
        Some(report.source.clone()),
        Some(outcome.unwrap_or(report.outcome.as_str()).to_owned()),
        report.time.clone(),
        root.map(cause_key),
        root.map(|root| root.rule.clone()),
        root.map(|root| root.kind.clone()),
        root.map(|root| root.confidence.as_str().to_owned()),
        Some(root.map_or(&report.summary, |root| &root.title).clone()),
        deployment.stack.clone(),
        deployment.version.clone(),
        deployment.model.clone(),
        evidence.map(|evidence| evidence.source.clone()),
        evidence.map(|evidence| evidence.line.to_string()),
        evidence.map(|evidence| evidence.text.clone()),
        fix.map(|fix| fix.summary.clone()),
        fix.map(|fix| fix.changes.iter().map(Change::in_words).join(", ")),
        Some(record.files.len().max(1).to_string()),
        Some(not_read.map(|file| format!("{}: {}", file.path, file.reason)).join(", ")),
        fleet::gpu_of(report),
        Some(fleet::namespace_of(&report.source).unwrap_or_else(|| fleet::folder_of(&report.source)).to_owned()),
        report.timing.as_ref().and_then(|timing| timing.seconds).map(|seconds| seconds.to_string()),
        fleet::gpu_hours_of(report).map(|hours| hours.to_string()),
    ];
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.map(|cell| escape_formulas(&cell.unwrap_or_default())))?;
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// Where the list separator is `;`, a spreadsheet starts a cell after each one, quoted or not.
fn escape_formulas(cell: &str) -> String {
    let guard = |part: &str| {
        let is_formula = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    one_line(cell).split(';').map(guard).join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        for (cell, expected) in [
            ("=1+1", "'=1+1"),
            (" \n@SUM(A1)", "'  @SUM(A1)"),
            ("--dtype", "'--dtype"),
            ("a;+1;\"=2", "a;'+1;'\"=2"),
            ("a = 1; b", "a = 1; b"),
        ] {
            assert_eq!(escape_formulas(cell), expected);
        }
    }
}
