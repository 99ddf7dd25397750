use proptest::prelude::*;

use super::*;
use crate::rules::Catalogue;

type Found = Option<Vec<Option<Range<usize>>>>;

fn spans(is_match: bool, slots: &Slots) -> Found {
    is_match.then(|| (0..slots.len() / 2).map(|group| span(slots, group)).collect())
}

fn by_steps(search: &Search, text: &str) -> Result<Found, GaveUp> {
    let mut slots = vec![None; search.slots];
    Ok(spans(search.steps.as_ref().ok_or(GaveUp)?.find(text.as_bytes(), &mut slots)?, &slots))
}

fn by_engine(search: &Search, text: &str) -> Found {
    let mut slots = vec![None; search.slots];
    spans(search.ask_engine(text.as_bytes(), &mut slots).unwrap(), &slots)
}

fn pattern() -> impl Strategy<Value = String> {
    let atoms = ["a", "b", "ab", " ", "é", ".", "[ab]", "[^a]", r"\w", r"\S", "^", "$", r"\b", r"\B", "(?i:A)", ""];
    let repeats = ["?", "*", "+", "??", "*?", "+?", "{2}", "{0,2}", "{1,3}?", "{2,}", "{0}"];
    prop::sample::select(atoms.to_vec()).prop_map(str::to_owned).prop_recursive(4, 24, 4, move |part| {
        prop_oneof![
            prop::collection::vec(part.clone(), 2..5).prop_map(|parts| parts.concat()),
            prop::collection::vec(part.clone(), 2..4).prop_map(|choices| format!("(?:{})", choices.join("|"))),
            part.clone().prop_map(|part| format!("({part})")),
            (part, prop::sample::select(repeats.to_vec())).prop_map(|(part, repeat)| format!("(?:{part}){repeat}")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: ProptestConfig::default().cases * 8, ..ProptestConfig::default() })]

    #[test]
    fn steps_find_what_the_engine_finds(source in pattern(), texts in prop::collection::vec("[aabé \n]{0,12}", 8)) {
        let search = Search::new(&source).unwrap();
        for text in texts {
            if let Ok(found) = by_steps(&search, &text) {
                prop_assert_eq!(found, by_engine(&search, &text), "{:?}", text);
            }
        }
    }
}

#[test]
fn every_rule_reads_its_examples_as_the_engine_does() {
    let mut matches = 0;
    for rule in &Catalogue::builtin().0.rules {
        for pattern in rule.patterns.iter().filter(|pattern| !pattern.is_literal) {
            let search = Search::new(&pattern.source).unwrap();
            for line in rule.examples.iter().chain(&*rule.counterexamples).flat_map(|example| example.log.lines()) {
                if let Ok(found) = by_steps(&search, line) {
                    assert_eq!(found, by_engine(&search, line), "{} on {line}", pattern.source);
                    matches += usize::from(found.is_some());
                }
            }
        }
    }
    assert!(matches > 300, "only {matches} matches were compared");
}

#[test]
fn the_engine_takes_over_where_backtracking_would_not_end() {
    for (source, text) in [
        ("(?:a|aa)+b|(?<end>c)", "a".repeat(100) + "c"),
        (".*.*.*b|(?<end>c)", "a".repeat(5000) + "c"),
        ("(?:ab)+(?<end>c)", "ab".repeat(100_000) + "c"),
        ("(?:a*)*(?<end>c)", "aac".to_owned()),
        (r"(?u:\w)(?<end>c)", "éc".to_owned()),
    ] {
        let search = Search::new(source).unwrap();
        assert_eq!(by_steps(&search, &text), Err(GaveUp), "{source}");
        assert_eq!(search.find(text.as_bytes()).unwrap().1, [("end".into(), "c".into())], "{source}");
    }
}

#[test]
fn a_pattern_too_large_to_run_is_not_taken_to_be_absent() {
    assert_eq!(Search::new("(?:a{1,1000}){1,1000}|gate").unwrap().first_group(b"gate"), Err(GaveUp));
}
