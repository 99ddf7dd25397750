//! The spelling that was probably meant.

use strsim::damerau_levenshtein as distance;

/// Words that turn a name into its opposite or its sibling, a few letters apart.
const DECISIVE: [&str; 9] = ["enable", "disable", "no", "skip", "min", "max", "input", "output", "only"];
const LONGEST_NAME: usize = 80;

/// The candidate closest to `typed`, if one is close and means the same way round. Of equally
/// close ones, the first that is not gone wins.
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
        let letters_of_known =
            || candidate.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase());
        let may_be_close = letters_not_shared(letters.bytes(), letters_of_known()) <= 2 * allowed;
        let may_be_loose = || {
            let starts_alike = |word: &str| {
                typed.iter().any(|own| {
                    own.get(..word.len().min(3)).is_some_and(|start| word[..start.len()].eq_ignore_ascii_case(start))
                })
            };
            split(candidate).count() == typed.len() && split(candidate).all(starts_alike)
        };
        if !may_be_close && !may_be_loose() {
            return None;
        }
        let known = words(candidate);
        let edits = strsim::osa_distance(&letters, &known.concat());
        let score = if edits <= allowed { edits } else { loose_match(&typed, &known)? + 3 };
        // A whole word more is no slip: `--cpu-distributed-timeout-seconds` is a flag of its own.
        let adds_word = typed.len() > known.len() && known.iter().all(|word| typed.contains(word));
        (!adds_word && sense(&typed) == sense(&known)).then_some((score, candidate))
    });
    scored.min_by_key(|&(score, candidate)| (score, is_gone(candidate))).map(|(_, candidate)| candidate)
}

/// One edit changes this by two at most, and it costs far less to compute than the edits do.
fn letters_not_shared(one: impl Iterator<Item = u8>, other: impl Iterator<Item = u8>) -> usize {
    let mut surplus = [0i16; 32];
    one.for_each(|letter| surplus[usize::from(letter % 32)] += 1);
    other.for_each(|letter| surplus[usize::from(letter % 32)] -= 1);
    surplus.iter().map(|count| usize::from(count.unsigned_abs())).sum()
}

fn split(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

fn words(name: &str) -> Vec<String> {
    split(name).map(str::to_ascii_lowercase).collect()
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
        let slips = usize::from(decisive.len() > 4);
        words.iter().any(|word| distance(word, decisive) <= slips || (slips > 0 && word.starts_with(decisive)))
    });
    (decisive.collect(), words.concat().chars().filter(char::is_ascii_digit).collect())
}
