//! Works out whether text was wrapped, and at what width.
//!
//! Wrapped text has many rows of one width and none wider. So has a table, or a line that repeats,
//! but the row after one of those starts as other lines do.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::screen::{MEASURES, Opening, Screen, is_simple, opening, widths, without_return};
use crate::input::escape::ESC;
use crate::input::line::{Line, sample};
use crate::input::start::{self, Start};

const WIDTHS: RangeInclusive<usize> = 30..=500;
const FEW_ROWS: usize = 64;
const USUAL_WIDTHS: [usize; 6] = [80, 100, 120, 132, 160, 200];

/// Unless the rows are the first of their source, it takes more, since there are many chances to err.
pub fn screen(rows: &[Line<'_>], is_first: bool) -> Option<Screen> {
    // Among few rows, those with colours or wide characters may be the only full ones.
    let needs_all = is_first && rows.len() <= FEW_ROWS && !rows.iter().all(|row| is_simple(&row.text));
    // So they may where most lines have colours, which a script counts among the bytes.
    let is_coloured =
        || is_first && 4 * sample(rows, 32).filter(|row| row.text.contains(&ESC)).count() > rows.len().min(32);
    let tried = if needs_all { MEASURES } else { usize::from(is_coloured()) };
    let mut measures = [None].into_iter().chain((0..tried).map(Some));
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
        if let Some(width) = if measure == Some(0) || is_simple(row) {
            Some(row.len())
        } else {
            measure.map(|measure| widths(row)[measure])
        } {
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
    // A line that repeats, such as a request's, may outnumber the rows that are full.
    let commonest = *candidates.iter().max()?;
    let next = candidates.iter().copied().filter(|&(count, width, _)| width > commonest.1 && count >= 8).max();
    let judge = |candidate: (usize, usize, usize)| {
        let near = counts[candidate.1 - 12..candidate.1 - 1].iter().sum();
        at_width(rows, candidate, near, Context { is_first, is_padded, measure })
    };
    judge(commonest).or_else(|| judge(next?))
}

#[derive(Clone, Copy)]
struct Context {
    is_first: bool,
    is_padded: bool,
    measure: Option<usize>,
}

/// Of the rows, `count` have this `width`, `wider` have more, and `near` have a little less.
fn at_width(
    rows: &[Line<'_>],
    (count, width, wider): (usize, usize, usize),
    near: usize,
    Context { is_first, is_padded, measure }: Context,
) -> Option<Screen> {
    let texts = || rows.iter().map(|row| without_return(&row.text));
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
    let is_convincing = |evidence: &Evidence| {
        let (cuts, ends) = (evidence.cuts.len(), evidence.ends.len());
        let is_usual = USUAL_WIDTHS.contains(&width) || matches!(width, 90 | 110 | 140 | 150);
        let weight = evidence.cuts.values().sum::<usize>() + 2 * usize::from(is_usual) + usize::from(cuts > 1);
        (cuts > ends || cuts == 1 && ends == 1 && weight >= 6) && weight >= if wider == 0 && is_first { 4 } else { 16 }
    };
    let by_words = ((near > 0 || !hides_spaces) && wider == 0).then(|| judge(true)).filter(|(_, breaks)| {
        let (full, more) = (cuts.cuts.len(), breaks.cuts.len().saturating_sub(cuts.cuts.len()));
        let is_likelier = breaks.after_starts > 1 && more >= (full / 4).max(2)
            // `fold -s` leaves the space on the row before each break.
            || width >= 60 && (!hides_spaces && more >= (full / 4).max(1) || is_convincing(&cuts) && more > full);
        is_likelier && breaks.cuts.len() > breaks.ends.len()
    });
    let (screen, evidence) = by_words.unwrap_or((exact, cuts));
    is_convincing(&evidence).then_some(screen)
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
                || first_word(text).len() > 3 && first_word(text) == first_word(&next.text)
                || next.text.starts_with(b"---> ")
                || is_flag(text) && is_flag(&next.text)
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
            let is_lower =
                !matches!(next.text[0], b'A'..=b'Z' | b'\r') && next.text.iter().any(u8::is_ascii_alphanumeric);
            let is_between_words =
                text.ends_with(b" ") && (next.text[0].is_ascii_lowercase() || next.text[0].is_ascii_digit());
            let is_likely = is_lower && !are_whole(text, &next.text);
            let weight = if is_certain || is_between_words { 4 } else { 1 + usize::from(is_likely) };
            let is_new = evidence.cuts.insert(ending, weight).is_none();
            line = first.or(Some(row));
            evidence.after_starts += usize::from(is_new && line.is_some_and(|line| start::find(&line.text).is_some()));
        }
        evidence
    }
}

/// Whether two rows read as two statements, two containers' lines, or a line and a tool's `name: message`.
fn are_whole(row: &[u8], next: &[u8]) -> bool {
    let name = first_word(next).strip_suffix(b":").unwrap_or_default();
    let bar = |row| memchr::memmem::find(row, b" | ");
    matches!(row, [.., b')' | b'}']) && next[0].is_ascii_alphabetic()
        || bar(row).is_some() && bar(row) == bar(next)
        || name.ends_with(b".sh")
        || matches!(name, b"srun" | b"slurmstepd" | b"bash" | b"/bin/bash" | b"/bin/sh")
}

fn is_flag(row: &[u8]) -> bool {
    matches!(row.trim_ascii_start(), [b'-', b'-', b'a'..=b'z', ..] | [b'-', b'a'..=b'z', b' ', ..])
}

fn first_word(row: &[u8]) -> &[u8] {
    &row[..memchr::memchr(b' ', row).unwrap_or(row.len())]
}
