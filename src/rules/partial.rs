//! Matches a pattern against a message of which parts are missing.
//!
//! The pattern's automaton is run over the pieces that remain. Before, between and after them it may skip ahead, and
//! of all paths the one that reads the most of the pattern's own letters wins. Case and quotation marks are ignored.

use itertools::Itertools;
use regex_automata::{
    PatternID,
    nfa::thompson::{self, NFA, State, Transition},
    util::{primitives::StateID, syntax},
};
use smallvec::{SmallVec, smallvec};

use super::{Groups, Rule, RuleSet};

const QUOTES: &[u8] = b"`'\"";
/// A pattern is tried if it shares two adjacent words with the text, or one word this long.
const RARE_WORD: usize = 12;

#[derive(Clone, Debug)]
pub struct PartialMatch {
    pub rule: usize,
    /// How many letters of the pattern's own text were found.
    pub letters: usize,
    /// How many of its letters had to be skipped.
    pub missing: usize,
    /// Those that lie wholly within one piece.
    pub groups: Groups,
}

/// A path through the automaton.
#[derive(Clone, Debug)]
struct Path {
    letters: usize,
    missing: usize,
    /// The piece and offset at which each group opened and closed.
    slots: SmallVec<[Option<(usize, usize)>; 8]>,
}

impl Path {
    fn merit(&self) -> impl Ord + use<> {
        (self.letters, std::cmp::Reverse(self.missing), self.slots.iter().flatten().count())
    }
}

/// The best path to each state.
type Paths = Vec<Option<Path>>;

fn transitions(state: &State) -> &[Transition] {
    match state {
        State::ByteRange { trans } => std::slice::from_ref(trans),
        State::Sparse(sparse) => &sparse.transitions,
        _ => &[],
    }
}

fn is_letter(step: Transition) -> bool {
    step.start == step.end && step.start.is_ascii_alphabetic()
}

/// Where the automaton stands in the text.
#[derive(Clone, Copy)]
enum Position<'t> {
    Within { piece: usize, text: &'t [u8], at: usize },
    Gap,
}

/// Adds `path` at `state`, and at every state that follows from it without reading a byte.
fn spread(nfa: &NFA, paths: &mut Paths, state: StateID, path: Path, position: Position<'_>) {
    let mut pending = vec![(state, path)];
    while let Some((id, mut path)) = pending.pop() {
        if paths[id].as_ref().is_some_and(|known| known.merit() >= path.merit()) {
            continue;
        }
        paths[id] = Some(path.clone());
        match (nfa.state(id), position) {
            (State::Union { alternates }, _) => {
                pending.extend(alternates.iter().rev().map(|&next| (next, path.clone())));
            }
            (State::BinaryUnion { alt1, alt2 }, _) => pending.extend([(*alt2, path.clone()), (*alt1, path)]),
            (State::Look { look, .. }, Position::Within { text, at, .. })
                if !nfa.look_matcher().matches(*look, text, at) => {}
            (State::Capture { next, slot, .. }, Position::Within { piece, at, .. }) => {
                path.slots[slot.as_usize()] = Some((piece, at));
                pending.push((*next, path));
            }
            (State::Look { next, .. } | State::Capture { next, .. }, _) => pending.push((*next, path)),
            (state, _) => {
                let is_skipped = |step: &&Transition| {
                    matches!(position, Position::Gap) || (step.start == step.end && QUOTES.contains(&step.start))
                };
                for step in transitions(state).iter().filter(is_skipped) {
                    pending.push((
                        step.next,
                        Path { missing: path.missing + usize::from(is_letter(*step)), ..path.clone() },
                    ));
                }
            }
        }
    }
}

fn alive(paths: &Paths) -> impl Iterator<Item = (StateID, &Path)> {
    paths.iter().enumerate().filter_map(|(id, path)| Some((StateID::must(id), path.as_ref()?)))
}

/// The best path to the end of the pattern.
fn best_path(nfa: &NFA, pieces: &[&str]) -> Option<Path> {
    let fresh = Path { letters: 0, missing: 0, slots: smallvec![None; nfa.group_info().slot_len()] };
    let end = nfa.states().iter().position(|state| matches!(state, State::Match { .. }))?;
    let none = || vec![None; nfa.states().len()];
    let across_gap = |before: &Paths| {
        let mut after = none();
        for (id, path) in alive(before).chain([(nfa.start_anchored(), &fresh)]) {
            spread(nfa, &mut after, id, path.clone(), Position::Gap);
        }
        after
    };
    let (mut paths, mut finished) = (none(), Vec::new());
    for (piece, text) in pieces.iter().map(|piece| piece.as_bytes()).enumerate() {
        let position = |at| Position::Within { piece, text, at };
        let resumed = across_gap(&paths);
        paths = none();
        for (id, path) in alive(&resumed) {
            spread(nfa, &mut paths, id, path.clone(), position(0));
        }
        for (at, &byte) in text.iter().enumerate() {
            let mut next = none();
            for (id, path) in alive(&paths) {
                let takes = |step: &&Transition| {
                    step.matches_byte(byte) || is_letter(**step) && step.start.eq_ignore_ascii_case(&byte)
                };
                if let Some(step) = transitions(nfa.state(id)).iter().find(takes) {
                    let path = Path { letters: path.letters + usize::from(is_letter(*step)), ..path.clone() };
                    spread(nfa, &mut next, step.next, path, position(at + 1));
                } else if QUOTES.contains(&byte) && !transitions(nfa.state(id)).is_empty() {
                    spread(nfa, &mut next, id, path.clone(), position(at + 1));
                }
            }
            spread(nfa, &mut next, nfa.start_anchored(), fresh.clone(), position(at + 1));
            finished.extend(next[end].clone());
            paths = next;
        }
    }
    // Of equal paths the last is the longest.
    across_gap(&paths).swap_remove(end).into_iter().chain(finished).max_by_key(Path::merit)
}

fn find(source: &str, rule: usize, pieces: &[&str]) -> Option<PartialMatch> {
    let mut compiler = thompson::Compiler::new();
    compiler.syntax(syntax::Config::new().unicode(false).utf8(false));
    let nfa =
        compiler.configure(thompson::Config::new().utf8(false).nfa_size_limit(Some(1 << 16))).build(source).ok()?;
    let Path { letters, missing, slots } = best_path(&nfa, pieces)?;
    let group = |(index, name): (usize, Option<&str>)| {
        let ((piece, start), (last_piece, end)) = slots[2 * index].zip(slots[2 * index + 1])?;
        // A value that touches an ellipsis may have lost digits.
        let is_cut = (start == 0 && piece > 0) || (end == pieces[piece].len() && piece + 1 < pieces.len());
        let text = pieces[piece].get(start..end).filter(|text| piece == last_piece && !is_cut && !text.is_empty())?;
        // The pattern's closing quote is optional here, so a greedy group takes the text's.
        let is_quote = |c: char| u8::try_from(c).is_ok_and(|byte| QUOTES.contains(&byte));
        let unquoted = text.strip_suffix(is_quote).filter(|rest| !rest.contains(is_quote));
        Some((name?.into(), unquoted.unwrap_or(text).into()))
    };
    let groups = nfa.group_info().pattern_names(PatternID::ZERO).enumerate().filter_map(group).collect();
    Some(PartialMatch { rule, letters, missing, groups })
}

impl RuleSet {
    /// The best match of each rule that shares some words with `pieces`, the parts of one message in order.
    pub fn partial_matches(&self, pieces: &[&str]) -> Vec<PartialMatch> {
        let text = pieces.join("\n").to_ascii_lowercase();
        let words = || text.split(|c: char| !c.is_ascii_alphabetic());
        let pairs =
            words().tuple_windows().filter(|(one, next)| one.len().min(next.len()) > 1 && one.len() + next.len() > 6);
        let rare = words().filter(|word| word.len() >= RARE_WORD).map(str::to_owned);
        let clues = pairs.flat_map(|(one, next)| [" ", "_"].map(|between| [one, next].join(between))).chain(rare);
        let Ok(clues) = aho_corasick::AhoCorasick::builder().ascii_case_insensitive(true).build(clues) else {
            return Vec::new();
        };
        let best_of = |(index, rule): (usize, &Rule)| {
            let patterns = rule.patterns.iter().filter(|pattern| clues.is_match(&pattern.source));
            let matches = patterns.filter_map(|pattern| find(&pattern.source, index, pieces));
            matches.max_by_key(|found| (found.letters, std::cmp::Reverse(found.missing)))
        };
        let own: Vec<_> = self.rules.iter().enumerate().filter_map(best_of).collect();
        let shared = self.rules.iter().enumerate().flat_map(|(index, rule)| {
            let liked = own.iter().filter(|found| rule.like.iter().any(|id| id.value == self.rules[found.rule].id));
            liked.map(move |found| PartialMatch { rule: index, ..found.clone() })
        });
        shared.chain(own.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATTERN: &str = r"OSError: the disk `(?<disk>\S+)` holds (?<size>\d+) GiB, too little for (?<wanted>\d+)";

    fn read(pieces: &[&str]) -> (usize, usize, String) {
        let PartialMatch { letters, missing, groups, .. } = find(PATTERN, 0, pieces).unwrap();
        (letters, missing, groups.iter().map(|(name, text)| format!("{name}={text}")).join(" "))
    }

    #[test]
    fn keeps_the_groups_that_remain() {
        assert_eq!(read(&["The disk /a holds 12 GiB, too little for 40"]), (27, 7, "disk=/a size=12 wanted=40".into()));
        assert_eq!(read(&["OSError: the disk `/a` holds 12 GiB, too li"]), (27, 7, "disk=/a size=12".into()));
        assert_eq!(read(&["OSError: the disk ", " too little for 40"]), (26, 8, "wanted=40".into()));
    }

    #[test]
    fn a_number_at_an_ellipsis_is_not_trusted() {
        assert_eq!(read(&["the disk `/a` holds 1", ""]).2, "disk=/a");
    }

    #[test]
    fn skips_nothing_within_a_piece() {
        assert!(read(&["note: the disk `/a` is fine and holds 12 GiB as it should"]).0 < 4);
    }
}
