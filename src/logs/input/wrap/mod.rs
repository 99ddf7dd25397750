//! Joins the rows into which a terminal, a pager or a mail program broke long lines.

mod infer;
mod screen;

use super::Notes;
use super::line::InputLine;
use screen::Screen;

const JUDGED_ROWS: usize = 1000;

#[derive(Default)]
pub struct Wrap {
    screen: Option<Screen>,
    has_begun: bool,
    /// A line that may continue in the next window, and its last row.
    open: Option<(InputLine<'static>, Vec<u8>)>,
}

impl Wrap {
    pub fn is_idle(&self) -> bool {
        self.screen.is_none() && self.open.is_none()
    }

    /// Joins `rows` into lines, or returns none if they are not wrapped. Unless told to `flush`, it holds back the
    /// last line.
    pub fn join<'a>(
        &mut self,
        rows: &'a [InputLine<'_>],
        flush: bool,
        notes: &mut Notes,
    ) -> Option<Vec<InputLine<'a>>> {
        self.screen = self.screen.take().filter(|screen| screen.still_fits(rows)).or_else(|| {
            rows.iter().all(|row| row.origin.fields.is_none()).then_some(())?;
            // The last rows are enough to judge by, and they are below any prose that introduces a paste.
            let is_first = !std::mem::replace(&mut self.has_begun, true);
            let tail = &rows[rows.len().saturating_sub(if is_first || flush { JUDGED_ROWS } else { 48 })..];
            // A server's long lines are at its start, and the requests after them may all be short.
            let by_head = || infer::screen(&rows[..JUDGED_ROWS], false).filter(|screen| screen.still_fits(rows));
            infer::screen(tail, is_first).or_else(|| (is_first && rows.len() > JUDGED_ROWS).then(by_head)?)
        });
        let (open, open_row) = self.open.take().unzip();
        let mut lines: Vec<InputLine<'a>> = Vec::from_iter(open);
        let Some(screen) = &mut self.screen else {
            return (!lines.is_empty())
                .then(|| lines.into_iter().chain(rows.iter().map(InputLine::borrowed)).collect());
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
        if !flush {
            self.open = lines.pop().map(|line| (line.into_owned(), last_row.to_vec()));
        }
        Some(lines)
    }
}
