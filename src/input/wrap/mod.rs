//! Joins the rows into which a terminal, a pager or a mail program broke long lines.

mod infer;
mod screen;

use super::line::Line;
use super::notes::Notes;
use screen::Screen;

const JUDGED_ROWS: usize = 1000;

#[derive(Default)]
pub struct Wrap {
    screen: Option<Screen>,
    has_begun: bool,
    /// The rows so far of a line that may go on, and the last of them.
    open: Option<(Line<'static>, Vec<u8>)>,
}

impl Wrap {
    pub fn is_at_rest(&self) -> bool {
        self.screen.is_none() && self.open.is_none()
    }

    /// The whole lines among `rows`, or none if they are not wrapped. Unless told to `settle`, it
    /// keeps the last for the next rows.
    pub fn join<'a>(&mut self, rows: &'a [Line<'_>], settle: bool, notes: &mut Notes) -> Option<Vec<Line<'a>>> {
        self.screen = self.screen.take().filter(|screen| screen.still_fits(rows)).or_else(|| {
            // A paste follows its prose, and what is true of a long log is true of some of its rows.
            let is_first = !std::mem::replace(&mut self.has_begun, true);
            let tail = &rows[rows.len().saturating_sub(if is_first || settle { JUDGED_ROWS } else { 48 })..];
            // A server's long lines are at its start, and the requests after them may all be short.
            let by_head = || infer::screen(&rows[..JUDGED_ROWS], false).filter(|screen| screen.still_fits(rows));
            infer::screen(tail, is_first).or_else(|| (is_first && rows.len() > JUDGED_ROWS).then(by_head)?)
        });
        let (open, open_row) = self.open.take().unzip();
        let mut lines: Vec<Line<'a>> = Vec::from_iter(open);
        let Some(screen) = &mut self.screen else {
            return (!lines.is_empty()).then(|| lines.into_iter().chain(rows.iter().map(Line::borrowed)).collect());
        };
        screen.learn_openings(rows);
        let mut last_row = open_row.as_deref().unwrap_or_default();
        for row in rows {
            match lines.last_mut().and_then(|line| Some((screen.joint(line, last_row, row)?, line))) {
                Some((joint, line)) => {
                    let kept = screen.content(&line.text).len();
                    let text = line.text.to_mut();
                    text.truncate(kept);
                    text.extend(joint.iter().chain(&*row.text));
                    notes.remark("wrap", || format!("lines that were wrapped at {} columns were joined", screen.width));
                }
                None => lines.push(row.borrowed()),
            }
            last_row = &row.text;
        }
        if !settle {
            self.open = lines.pop().map(|line| (line.into_owned(), last_row.to_vec()));
        }
        Some(lines)
    }
}
