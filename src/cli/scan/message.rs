//! Normalises an error message, so that messages from the same line of code are grouped together.

use crate::report::words::shorten;

const MAX_CHARS: usize = 200;
/// A message with fewer words keeps its quoted values, as in `KeyError: 'prompt'`.
const MIN_PLAIN_WORDS: usize = 3;
const QUOTES: [char; 3] = ['\'', '"', '`'];

/// Numbers and ids become `#`, paths and addresses `<path>`, and quoted values `'…'`.
pub fn normalise(message: &str) -> String {
    let name = message.split_once(": ").map(|(name, _)| name).filter(|name| is_type(name));
    let (exception, text) = message.split_at(name.map_or(0, |name| name.len() + 2));
    let unquoted = without_quotations(text);
    let plain_words = unquoted.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count();
    let text = if plain_words >= MIN_PLAIN_WORDS { &unquoted } else { text };
    let mut shape = String::from(exception);
    let is_separator = |c: char| c.is_whitespace() || "()[]{}<>,;=".contains(c) || QUOTES.contains(&c);
    for token in text.split_inclusive(is_separator) {
        let word = token.trim_end_matches(is_separator).trim_end_matches(['.', ':', '!', '?']);
        if word.starts_with(['/', '~']) || word.contains("://") || word.matches(['/', '\\']).count() > 1 {
            shape.push_str("<path>");
        } else if word.contains(|c: char| c.is_ascii_digit()) {
            // A list of numbers becomes a single `#`.
            if shape.ends_with("#, ") || shape.ends_with("#,") {
                shape.truncate(shape.trim_end_matches([',', ' ']).len());
            } else {
                shape.push('#');
            }
        } else {
            shape.push_str(word);
        }
        shape.push_str(&token[word.len()..]);
    }
    shorten(&shape.split_whitespace().collect::<Vec<_>>().join(" "), MAX_CHARS).into_owned()
}

/// Whether it is the name of an exception, such as `torch.OutOfMemoryError`.
fn is_type(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    let is_dotted_name = name.chars().all(|c| c.is_alphanumeric() || "._".contains(c));
    is_dotted_name && last.starts_with(char::is_uppercase) && !last.ends_with(char::is_numeric)
}

fn without_quotations(mut text: &str) -> String {
    let mut rest = String::new();
    while let Some(at) = text.find(QUOTES) {
        let (quote, after) = (&text[at..=at], &text[at + 1..]);
        rest.push_str(&text[..=at]);
        let is_apostrophe = text[..at].ends_with(char::is_alphanumeric);
        text = match after.split_once(quote).filter(|_| !is_apostrophe) {
            Some((_, after)) => {
                rest.extend(["…", quote]);
                after
            }
            None => after,
        };
    }
    rest + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_words_and_drops_the_particulars() {
        for (message, expected) in [
            (
                "LeaseError: lease 4f2a-77 on 10.0.0.4:80 ran out after 3.5s.",
                "LeaseError: lease # on # ran out after #.",
            ),
            ("S3Error: can't open /data/a.bin or s3://b/c", "S3Error: can't open <path> or <path>"),
            ("RuntimeError: shape [2, 14, 8] is not (2,3)", "RuntimeError: shape [#] is not (#)"),
            ("LookupError: no tenant named 'blue' in \"eu\"", "LookupError: no tenant named '…' in \"…\""),
            ("KeyError: 'prompt'", "KeyError: 'prompt'"),
            ("worker7: read/write   failed", "#: read/write failed"),
        ] {
            assert_eq!(normalise(message), expected);
        }
    }
}
