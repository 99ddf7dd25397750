//! Suggests the name that a misspelling probably meant.

use strsim::damerau_levenshtein as distance;

/// Words that turn a name into its opposite or its sibling, a few letters apart.
const DECISIVE: [&str; 9] = ["enable", "disable", "no", "skip", "min", "max", "input", "output", "only"];
const LONGEST_NAME: usize = 80;

/// The candidate closest to `typed`, unless it is too far or has the opposite meaning. Of equally
/// close ones, the first that has not been removed wins.
pub(super) fn nearest<'a>(
    typed: &str,
    candidates: impl Iterator<Item = &'a str>,
    is_gone: impl Fn(&str) -> bool,
) -> Option<&'a str> {
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let typed = words(typed);
    let letters = typed.concat();
    let allowed = (letters.len() / 5).min(3);
    let scored = candidates.filter_map(|candidate| {
        let known = words(candidate);
        let is_as_long = |other: &String| other.len().abs_diff(letters.len()) <= allowed;
        let edits = Some(known.concat()).filter(is_as_long).map(|other| strsim::osa_distance(&letters, &other));
        let score = edits.filter(|&edits| edits <= allowed).or_else(|| Some(loose_match(&typed, &known)? + 3))?;
        // A whole word more is not a typo: `--cpu-distributed-timeout-seconds` is a flag of its own.
        let adds_word = typed.len() > known.len() && known.iter().all(|word| typed.contains(word));
        (!adds_word && sense(&typed) == sense(&known)).then_some((score, candidate))
    });
    scored.min_by_key(|&(score, candidate)| (score, is_gone(candidate))).map(|(_, candidate)| candidate)
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_ascii_lowercase).collect()
}

/// The same words in any order, some of them shortened or lengthened (`len`, `length`); gives how
/// many are out of place.
fn loose_match(typed: &[String], known: &[String]) -> Option<usize> {
    let alike =
        |a: &String, b: &String| a == b || (a.len().min(b.len()) >= 3 && (a.starts_with(b) || b.starts_with(a)));
    let within = |some: &[String], all: &[String]| some.iter().all(|a| all.iter().any(|b| alike(a, b)));
    (typed.len() >= 2 && typed.len() == known.len() && within(typed, known) && within(known, typed))
        .then(|| typed.iter().zip(known).filter(|(a, b)| a != b).count())
}

/// The decisive words, even if mistyped, and the digits: `V1` is no misspelling of `V2`.
fn sense(words: &[String]) -> (Vec<&'static str>, String) {
    let decisive = DECISIVE.into_iter().filter(|&decisive| {
        let typos = usize::from(decisive.len() > 4);
        words.iter().any(|word| distance(word, decisive) <= typos || (typos > 0 && word.starts_with(decisive)))
    });
    (decisive.collect(), words.concat().chars().filter(char::is_ascii_digit).collect())
}
