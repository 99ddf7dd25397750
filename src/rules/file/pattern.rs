//! A pattern, with the literals that let a line be skipped without running it.

use regex_syntax::hir::{Hir, HirKind, literal::Extractor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::Method;

/// Anything shorter is on nearly every line.
const SHORTEST_LITERAL: usize = 3;
/// A literal this long is rare already, so fewer of them is then better than longer.
const LONG_ENOUGH: usize = 28;
const MOST_SPELLINGS: usize = 24;
const MOST_EXACT: usize = 6;

type Literals = Vec<Vec<u8>>;

/// Literals joined by newlines: one buffer deserializes faster than many.
#[derive(Clone, Debug)]
struct Joined(Vec<u8>);

impl Serialize for Joined {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

/// Text to search for, with how to search and where the piece to search for starts.
#[derive(Clone, Copy, Debug)]
pub struct Literal<'a> {
    pub text: &'a [u8],
    pub method: Method,
    pub piece_start: usize,
}

impl<'a> Literal<'a> {
    /// Searched for by its first bytes.
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, method: Method::of(text), piece_start: 0 }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Pattern {
    pub source: String,
    /// Every match holds at least one of these.
    literals: Joined,
    /// The method and the start of the piece, for each literal.
    pub(super) pieces: Vec<(Method, u8)>,
    pub groups: Vec<String>,
    /// The pattern matches only its literals, so it needs no regular expression.
    pub is_literal: bool,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
        let hir = parser.parse(source).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => format!("pattern `{source}`: {}", error.kind()),
            regex_syntax::Error::Translate(error) => format!("pattern `{source}`: {}", error.kind()),
            other => other.to_string(),
        })?;
        let every_match = every_match(&hir);
        let is_literal = every_match.is_some();
        let literals = every_match
            .or_else(|| required(&hir))
            .filter(|literals| shortest(literals) >= SHORTEST_LITERAL)
            .ok_or_else(|| {
                format!(
                    "pattern `{source}` needs a case-sensitive literal of at least {SHORTEST_LITERAL} bytes in \
                 every alternative, so that other lines can be skipped"
                )
            })?;
        if literals.iter().any(|literal| literal.contains(&b'\n')) {
            return Err(format!("pattern `{source}` holds a line break, but patterns see one line at a time"));
        }
        let mut groups = Vec::new();
        collect_groups(&hir, &mut groups);
        let pieces = literals.iter().map(|literal| (Method::of(literal), 0)).collect();
        Ok(Self { source: source.to_owned(), literals: Joined(literals.join(&b'\n')), pieces, groups, is_literal })
    }

    pub fn literals(&self) -> impl Iterator<Item = Literal<'_>> {
        let texts = self.literals.0.split(|&byte| byte == b'\n');
        texts.zip(&self.pieces).map(|(text, &(method, start))| Literal { text, method, piece_start: start.into() })
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Self::new(&String::deserialize(deserializer)?).map_err(D::Error::custom);
        }
        let (source, literals, pieces, groups, is_literal): (_, &[u8], _, _, _) =
            Deserialize::deserialize(deserializer)?;
        Ok(Self { source, literals: Joined(literals.to_vec()), pieces, groups, is_literal })
    }
}

fn shortest(literals: &Literals) -> usize {
    literals.iter().map(Vec::len).min().unwrap_or(0)
}

/// All that the pattern can match, if that is a few plain texts.
fn every_match(hir: &Hir) -> Option<Literals> {
    let properties = hir.properties();
    let found = Extractor::new().limit_class(3).limit_total(MOST_EXACT).extract(hir);
    let is_plain = properties.look_set().is_empty() && properties.explicit_captures_len() == 0 && found.is_exact();
    Some(found.literals().filter(|_| is_plain)?.iter().map(|literal| literal.as_bytes().to_vec()).collect())
}

/// The most selective set of literals, one of which is in every match.
fn required(hir: &Hir) -> Option<Literals> {
    match hir.kind() {
        HirKind::Literal(text) => Some(vec![text.0.to_vec()]),
        HirKind::Capture(group) => required(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => required(&repeat.sub),
        HirKind::Alternation(choices) => Some(choices.iter().map(required).collect::<Option<Vec<_>>>()?.concat()),
        HirKind::Concat(parts) => {
            let within = parts.iter().filter_map(required);
            let across = (0..parts.len()).filter_map(|from| prefixes(&parts[from..]));
            within.chain(across).max_by_key(|found| (shortest(found).min(LONG_ENOUGH), usize::MAX - found.len()))
        }
        _ => None,
    }
}

/// The ways in which a match of `parts` can begin.
fn prefixes(parts: &[Hir]) -> Option<Literals> {
    let found = Extractor::new().limit_class(3).limit_total(MOST_SPELLINGS).extract(&Hir::concat(parts.to_vec()));
    let mut literals: Literals = found.literals()?.iter().map(|literal| literal.as_bytes().to_vec()).collect();
    literals.sort();
    literals.dedup_by(|longer, shorter| longer.starts_with(shorter));
    (!literals.is_empty()).then_some(literals)
}

fn collect_groups(hir: &Hir, groups: &mut Vec<String>) {
    if let HirKind::Capture(group) = hir.kind() {
        groups.extend(group.name.as_deref().map(str::to_owned));
    }
    for part in hir.kind().subs() {
        collect_groups(part, groups);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn literals(source: &str) -> Vec<String> {
        let pattern = Pattern::new(source).unwrap();
        pattern.literals().map(|literal| String::from_utf8(literal.text.to_vec()).unwrap()).collect()
    }

    #[test]
    fn takes_the_longest_required_text() {
        assert_eq!(literals(r"len \(\d+\) is larger than \d+"), [") is larger than "]);
        assert_eq!(literals(r"(?:CUDA|HIP) out of memory"), ["CUDA out of memory", "HIP out of memory"]);
        assert_eq!(literals(r"disk \w+ up|no space"), ["disk ", "no space"]);
    }

    #[test]
    fn optional_text_is_not_required() {
        assert_eq!(literals(r"(?:a very long optional opening \d+)? \w+ failed"), [" failed"]);
    }

    #[test]
    fn refuses_a_pattern_that_any_line_might_match() {
        for source in [r"\d+", "long enough|.", "(?:optional)?", "", "ab"] {
            assert!(Pattern::new(source).unwrap_err().contains("literal"), "{source}");
        }
    }
}
