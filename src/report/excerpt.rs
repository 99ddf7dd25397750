//! Shows an error once, and cuts a long line of evidence around the text that matched.

use std::borrow::Cow;

use super::{Diagnosis, Evidence, words::shorten};

/// Enough of the text at the focus to find it again, once masking has moved it.
const ANCHOR_CHARS: usize = 16;
const OPENING_CHARS: usize = 60;
const GAP: &str = " … ";

fn byte_of(text: &str, character: usize) -> usize {
    text.char_indices().nth(character).map_or(text.len(), |(byte, _)| byte)
}

impl Diagnosis {
    /// The title for a page that quotes the evidence right below it, without the message that it repeats.
    pub(crate) fn heading(&self) -> &str {
        let quoted = self.evidence.first().filter(|_| self.unrecognised);
        // A long title has been cut, so only the message's start is compared.
        let opening = quoted.map(|quoted| &quoted.text[..byte_of(&quoted.text, OPENING_CHARS)]);
        match opening.and_then(|opening| self.title.split_once(opening)).map(|(lead, _)| lead) {
            Some("") => "an error that vdiag does not recognize",
            Some(lead) => lead.strip_suffix(": ").unwrap_or(&self.title),
            None => &self.title,
        }
    }
}

impl Evidence {
    /// At most `longest` characters: the start, which names the error, and then the text around the focus.
    pub(crate) fn excerpt(&self, longest: usize) -> Cow<'_, str> {
        let (text, length) = (&self.text, self.text.chars().count());
        let Some(focus) = self.focus.filter(|&focus| length > longest && focus > longest / 2) else {
            return shorten(text, longest);
        };
        let (head, tail) = (longest / 5, (longest - longest / 5).saturating_sub(GAP.chars().count()));
        let resumes = byte_of(text, (focus - longest / 6).min(length - tail));
        // Whole words read better, where the text has spaces.
        let opening = &text[..byte_of(text, head)];
        let opening = opening.rsplit_once(' ').map_or(opening, |(words, _)| words);
        let space = text.get(resumes..byte_of(text, focus)).and_then(|lead| lead.find(' '));
        let rest = &text[resumes + space.map_or(0, |space| space + 1)..];
        shorten(&format!("{opening}{GAP}{rest}"), longest).into_owned().into()
    }

    pub(super) fn anchor(&self) -> Option<String> {
        Some(self.text.chars().skip(self.focus?).take(ANCHOR_CHARS).collect())
    }

    fn refocus(&mut self, anchor: Option<&str>) {
        self.focus = anchor.and_then(|anchor| self.text.find(anchor)).map(|at| self.text[..at].chars().count());
    }

    /// Keeps at most `longest` characters, the `anchor` among them.
    pub(super) fn cut_around(&mut self, anchor: Option<&str>, longest: usize) {
        self.refocus(anchor);
        if let Cow::Owned(excerpt) = self.excerpt(longest) {
            self.text = excerpt;
            self.refocus(anchor);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn focused(text: String, on: &str) -> Evidence {
        let focus = text.find(on).map(|at| text[..at].chars().count());
        Evidence { text, focus, ..Evidence::default() }
    }

    #[test]
    fn keeps_the_start_and_the_match() {
        let evidence =
            focused(format!("OSError: {}the disk is full{}", "é word ".repeat(90), " more".repeat(90)), "the");
        let excerpt = evidence.excerpt(100);
        assert!(excerpt.starts_with("OSError: é") && excerpt.contains(" … ") && excerpt.contains("the disk is full"));
        assert!(excerpt.chars().count() <= 100, "{excerpt}");
    }

    #[test]
    fn any_room_and_any_focus_give_a_text_that_fits() {
        for (longest, focus) in (1..40).flat_map(|longest| (0..80).map(move |focus| (longest, focus))) {
            let evidence = Evidence { text: "aé ".repeat(20), focus: Some(focus), ..Evidence::default() };
            assert!(evidence.excerpt(longest).chars().count() <= longest);
        }
    }
}
