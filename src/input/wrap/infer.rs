//! Works out whether text was wrapped, and at what width.
//!
//! Wrapped text has many rows of one width and none wider. So has a table, or a line that repeats,
//! but the row after one of those starts as other lines do.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::screen::{MEASURES, Opening, Screen, is_simple, opening, widths, without_return};
use crate::input::line::Line;
use crate::input::start::{self, Start};

const WIDTHS: RangeInclusive<usize> = 30..=500;
const FEW_ROWS: usize = 64;
const USUAL_WIDTHS: [usize; 6] = [80, 100, 120, 132, 160, 200];

/// Unless the rows are the first of their source, it takes more, since there are many chances to err.
pub fn screen(rows: &[Line<'_>], is_first: bool) -> Option<Screen> {
    // Among few rows, those with colours or wide characters may be the only full ones.
    let needs_all = is_first && rows.len() <= FEW_ROWS && !rows.iter().all(|row| is_simple(&row.text));
    let mut measures = [None].into_iter().chain((0..MEASURES).filter(|_| needs_all).map(Some));
    measures.find_map(|measure| measured(rows, is_first, measure))
}

/// `measure` says which of their widths the rows count by that are not simple, if at all.
fn measured(rows: &[Line<'_>], is_first: bool, measure: Option<usize>) -> Option<Screen> {
    let texts = || rows.iter().map(|row| without_return(&row.text));
    let is_padded =
        2 * texts().filter(|row| row.ends_with(b"  ")).count() >= rows.len() || texts().all(|row| row.ends_with(b" "));
    let mut counts = [0_usize; *WIDTHS.end() + 2];
    for row in texts().filter(|row| row.len() >= *WIDTHS.start()) {
        let row = if is_padded { row.trim_ascii_end() } else { row };
        if let Some(width) = if is_simple(row) { Some(row.len()) } else { measure.map(|measure| widths(row)[measure]) }
        {
            counts[width.min(WIDTHS.end() + 1)] += 1;
        }
    }
    // A few longer lines may be prose around a paste.
    let mut wider = counts[WIDTHS.end() + 1];
    let mut candidates = Vec::new();
    for width in WIDTHS.rev().filter(|&width| counts[width] > 0) {
        candidates.extend((4 * wider <= counts[width]).then_some((counts[width], width, wider)));
        wider += counts[width];
    }
    let &(count, width, wider) = candidates.iter().max()?;
    // Most logs are told by this alone: their widest rows are followed by the starts of lines.
    let may_be_cut = |[row, next]: &[Line<'_>; 2]| {
        row.text.len() + 12 > width && start::of(&next.text).is_none_or(|start| start == Start::Exception)
    };
    rows.array_windows().any(may_be_cut).then_some(())?;
    let is_wider = |row: &&[u8]| {
        measure.is_none()
            && row.len() > width
            && !is_simple(row)
            && widths(row.trim_ascii_end()).iter().all(|&other| other > width)
    };
    let wider = wider + texts().filter(is_wider).take(count / 4 + 1).count();
    (4 * wider <= count).then_some(())?;
    let near: usize = counts[width - 12..width - 1].iter().sum();
    let hides_spaces = is_padded || !texts().any(|row| row.len() + 12 > width && row.ends_with(b" ") && is_simple(row));
    // The widest rows may all have lost a space.
    let width = width + usize::from(hides_spaces && USUAL_WIDTHS.contains(&(width + 1)));
    let judge = |keeps_words| {
        let mut screen = Screen::new(width, keeps_words, hides_spaces);
        screen.learn_openings(rows);
        let evidence = Evidence::of(&screen, rows);
        (screen, evidence)
    };
    let (exact, cuts) = judge(false);
    let by_words = (near > 0 && wider == 0).then(|| judge(true)).filter(|(_, breaks)| {
        let more = breaks.cuts.len().saturating_sub(cuts.cuts.len());
        breaks.after_starts > 1 && more >= (cuts.cuts.len() / 4).max(2) && breaks.cuts.len() > breaks.ends.len()
    });
    let (screen, evidence) = by_words.unwrap_or((exact, cuts));
    if evidence.cuts.len() <= evidence.ends.len() {
        return None;
    }
    let weight = evidence.cuts.values().sum::<usize>()
        + 2 * usize::from(USUAL_WIDTHS.contains(&width))
        + usize::from(evidence.cuts.len() > 1);
    (weight >= if wider == 0 && is_first { 4 } else { 16 }).then_some(screen)
}

/// The rows that had no room for more, by how they end, so that a line that repeats counts once.
#[derive(Default)]
struct Evidence {
    /// Those whose next row seems to go on with them, each with how much it does.
    cuts: FxHashMap<Opening, usize>,
    ends: FxHashSet<Opening>,
    /// How many of the cuts are in what is surely a log's line, and not prose.
    after_starts: usize,
}

impl Evidence {
    fn of(screen: &Screen, rows: &[Line<'_>]) -> Self {
        let mut evidence = Self::default();
        let mut line = None;
        for [row, next] in rows.array_windows() {
            let (first, text) = (line.take(), screen.content(&row.text));
            if text.len() < *WIDTHS.start()
                || screen.gap(text, &next.text).is_none()
                || !text.iter().any(u8::is_ascii_alphanumeric)
            {
                continue;
            }
            // Lines of JSON have brackets that close on the next.
            if matches!(text, [.., b',' | b'}' | b']' | b'{' | b'['])
                && matches!(next.text.trim_ascii_start(), [b'"' | b'{' | b'[' | b']' | b'}' | b',', ..])
            {
                continue;
            }
            // Indentation and columns say nothing, though a wrapped line may have them.
            let has_columns = |row: &[u8]| memchr::memmem::find(row.trim_ascii(), b"      ").is_some();
            if next.text.starts_with(b"  ") && first.is_none() || has_columns(text) && has_columns(&next.text) {
                continue;
            }
            let ending = opening(&text[text.len() - size_of::<Opening>()..]);
            // A mail or an issue puts its quotation mark before each whole line.
            let is_quoted = text.starts_with(b"> ") && next.text.starts_with(b"> ");
            if is_quoted
                || screen.joint(first.unwrap_or(row), text, next).is_none()
                || opening(text) == opening(&next.text)
            {
                evidence.ends.insert(ending);
                continue;
            }
            // Hardly any line starts with one space.
            let is_spaced = !text.ends_with(b".") && matches!(*next.text, [b' ', b'!'..=b'~', ..]);
            let closes = |&[open, close]: &[u8; 2]| {
                let count = |text: &[u8], mark| memchr::memchr_iter(mark, text).count();
                count(text, open) > count(text, close) && count(&next.text, close) > count(&next.text, open)
            };
            let is_certain = first.is_some() || is_spaced || [*b"()", *b"[]", *b"{}"].iter().any(closes);
            let is_lower = !next.text[0].is_ascii_uppercase() && next.text.iter().any(u8::is_ascii_alphanumeric);
            let is_between_words =
                text.ends_with(b" ") && (next.text[0].is_ascii_lowercase() || next.text[0].is_ascii_digit());
            let weight = if is_certain || is_between_words { 4 } else { 1 + usize::from(is_lower) };
            let is_new = evidence.cuts.insert(ending, weight).is_none();
            line = first.or(Some(row));
            evidence.after_starts += usize::from(is_new && line.is_some_and(|line| start::find(&line.text).is_some()));
        }
        evidence
    }
}
