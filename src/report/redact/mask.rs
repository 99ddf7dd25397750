//! Puts `***` in place of secrets: in one text, wherever a known one recurs, and in a stream of lines.

use std::{borrow::Cow, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::{find::find, values};

pub const MASK: &str = "***";
/// No PEM key has more lines.
const MAX_KEY: usize = 128;
const MAX_CONTEXT: usize = 256;

/// Replaces each secret with `***`.
pub fn mask(text: &str) -> Cow<'_, str> {
    masked(text, find(text).into_iter().map(|secret| secret.span))
}

/// Masks sorted spans. Each line of a span is masked separately, which keeps the line numbers.
pub fn masked(text: &str, spans: impl IntoIterator<Item = Range<usize>>) -> Cow<'_, str> {
    let (mut masked, mut copied) = (String::new(), 0);
    for span in spans {
        masked.push_str(&text[copied..span.start]);
        for line in text[span.clone()].split_inclusive('\n') {
            let secret = line.trim();
            masked.push_str(&if secret.is_empty() { line.to_owned() } else { line.replacen(secret, MASK, 1) });
        }
        copied = span.end;
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(masked + &text[copied..]) }
}

/// Values that were found to be secrets in one place, to be masked in every other.
#[derive(Default)]
pub struct Known(Option<AhoCorasick>);

impl Known {
    /// A secret such as `postgres` or `test` is also an ordinary word, and is masked only where it is named.
    pub fn new<T: AsRef<str>>(secrets: impl IntoIterator<Item = T>) -> Self {
        let is_distinctive = |secret: &&str| {
            let has_digit = secret.contains(|c: char| c.is_ascii_digit()) && secret.contains(char::is_alphabetic);
            let has_mark = secret.contains(|c: char| c.is_ascii_punctuation() && !"-_./".contains(c));
            secret.len() >= 16 || (secret.len() >= 6 && (has_digit || has_mark))
        };
        let secrets: Vec<T> = secrets.into_iter().collect();
        let lines: Vec<&str> =
            secrets.iter().flat_map(|secret| secret.as_ref().lines()).map(str::trim).filter(is_distinctive).collect();
        // A DFA takes quadratic time to build for a long secret that repeats itself.
        let kind = Some(AhoCorasickKind::NoncontiguousNFA);
        let build = || AhoCorasick::builder().kind(kind).match_kind(MatchKind::LeftmostLongest).build(&lines).ok();
        Self((!lines.is_empty()).then(build).flatten())
    }

    /// A short secret counts only as a whole word, since `llama3` may be part of a model's name.
    pub fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        let joins = |c: char| c.is_ascii_alphanumeric() || "-_/".contains(c);
        let stands_alone = |span: &Range<usize>| {
            span.len() >= 12 || !(text[..span.start].ends_with(joins) || text[span.end..].starts_with(joins))
        };
        let found = self.0.iter().flat_map(|searcher| searcher.find_iter(text));
        found.map(|found| found.range()).filter(stands_alone).collect()
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        masked(text, self.find_in(text))
    }
}

/// Finds secrets line by line, where a name or a PEM header on one line can make the next line a secret.
#[derive(Default)]
pub struct LineScanner {
    /// The end of the last line that was not all secret.
    context: String,
    key_lines_left: usize,
}

impl LineScanner {
    pub fn find(&mut self, line: &str) -> Vec<Range<usize>> {
        let body = line.split("-----END").next().unwrap_or_default().trim_end();
        let last = body.rsplit(' ').next().unwrap_or_default();
        // Other processes' lines may come between those of a key.
        let is_of_key = self.key_lines_left > 0 && values::is_base64(last) && (last.len() >= 16 || last == body.trim());
        self.key_lines_left = match line.rsplit_once("-----BEGIN").map(|(_, rest)| rest) {
            Some(rest) if rest.contains("PRIVATE KEY") && !rest.contains("-----END") => MAX_KEY,
            _ if line.contains("-----END") => 0,
            _ => self.key_lines_left.saturating_sub(1),
        };
        if is_of_key {
            return std::iter::once(body.len() - last.len()..body.len()).collect();
        }
        let start = self.context.len();
        self.context.push_str(line);
        let spans = find(&self.context).into_iter().filter(|secret| secret.span.end > start);
        let spans: Vec<_> = spans.map(|secret| secret.span.start.max(start) - start..secret.span.end - start).collect();
        let is_blank = |text: &str| !text.contains(char::is_alphanumeric);
        let is_all_secret =
            matches!(&spans[..], [only] if is_blank(&line[..only.start]) && is_blank(&line[only.end..]));
        self.context.truncate(if is_all_secret { start } else { 0 });
        // Keep this line as context if it may end in a name: it has no secret of its own, or is continued.
        let is_open = spans.is_empty() || line.ends_with('\\');
        if !is_all_secret && is_open && self.key_lines_left == 0 {
            self.context.push_str(&line[line.ceil_char_boundary(line.len().saturating_sub(MAX_CONTEXT))..]);
            self.context.push('\n');
        }
        spans
    }
}
