use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::{edited, is_well_formed, samples};
use crate::launch::{Edit, Launch, file, find_in};
use crate::report::redact::is_secret_name;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

/// Secrets become references, and verl's overrides repeat the flags that they stand for.
fn values(launch: &Launch) -> BTreeMap<String, Option<String>> {
    let settings =
        launch.settings.iter().filter(|setting| !is_secret_name(&setting.name) && !setting.name.starts_with("actor_"));
    settings.map(|setting| (setting.name.clone(), setting.value.clone())).collect()
}

fn edit() -> impl Strategy<Value = Edit> {
    let set = |setting: &str, to: String| Edit { setting: setting.to_owned(), to: Some(to) };
    let numbers = select(&["--max-model-len", "--max-num-seqs", "--tensor-parallel-size", "--swap-space"][..]);
    prop_oneof![
        (numbers, 1..200_000_u32).prop_map(move |(name, number)| set(name, number.to_string())),
        (10..100_u32).prop_map(move |share| set("--gpu-memory-utilization", (f64::from(share) / 100.0).to_string())),
        any::<bool>().prop_map(move |on| set("--enable-prefix-caching", on.to_string())),
        "/[a-zé '\";#&*(|-]{0,8}[a-z]".prop_map(move |path| set("--download-dir", path)),
        "/[a-z ';#]{0,8}[a-z]".prop_map(move |path| set("HF_HOME", path)),
        select(&["--swap-space", "--gpu-memory-utilization", "--max-model-len", "NCCL_DEBUG"][..])
            .prop_map(|name| Edit { setting: name.to_owned(), to: None }),
    ]
}

/// A sample with stretches cut out, and troublesome text put in their place.
fn damaged() -> impl Strategy<Value = String> {
    let trouble = prop_oneof!["[\"'\\\\$(){}\\[\\]#:=,*&|<>`“’—é\r\n -]{0,3}", any::<String>()];
    let damage = prop::collection::vec((any::<Index>(), 0..12_usize, trouble), 1..4);
    (select(samples()), damage).prop_map(|((_, mut text), damage)| {
        for (at, length, new) in damage {
            let at = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(at..text.floor_char_boundary(at + length), &new);
        }
        text
    })
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn an_edited_launch_reads_the_same_but_for_the_change(
        (name, text) in select(samples()),
        edits in prop::collection::vec(edit(), 1..5),
    ) {
        let launch = Launch::parse(&text);
        let mut expected = values(&launch);
        let mut possible = Vec::new();
        for edit in edits {
            // A config file holds no variables, and `$EXTRA` is split into words whatever its quotes.
            let has_no_place = match (name.as_str(), edit.setting.as_str()) {
                ("config.yaml", "HF_HOME") | ("arrays.sh", "--download-dir") => true,
                _ => edit.to.is_none() && !expected.contains_key(&edit.setting),
            };
            if has_no_place {
                continue;
            }
            match &edit.to {
                Some(to) => expected.insert(edit.setting.clone(), Some(to.clone())),
                None => expected.remove(&edit.setting),
            };
            possible.push(edit);
        }
        let edited = launch.apply(&possible, launch.dialect);
        prop_assert!(edited.is_some(), "{name} takes {possible:?}");
        let edited = edited.unwrap();
        prop_assert_eq!(values(&Launch::parse(&edited.after)), expected);
        for text in edited.whole().map(|whole| whole.text).iter().chain([&edited.after]) {
            prop_assert!(is_well_formed(edited.language, text), "{text}");
        }
    }

    #[test]
    fn a_changed_value_leaves_every_other_byte_of_the_file(
        (_, text) in select(samples()).prop_filter("a paste is mended too", |(name, _)| *name != "pasted.txt"),
        (crlf, mark, is_open) in any::<(bool, bool, bool)>(),
    ) {
        let text = if is_open { text.trim_end() } else { &text };
        let text = if crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        let saved = if mark { format!("\u{feff}{text}") } else { text };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &saved).unwrap();
        let launch = Launch::parse(&file::read_text(saved.as_bytes()).unwrap());
        let edited = launch.apply(&super::edits(&["--gpu-memory-utilization 0.4321"]), launch.dialect).unwrap();
        file::rewrite(file.path(), &edited.before, &edited.after).unwrap();
        let written = std::fs::read_to_string(&file).unwrap();
        let (head, tail) = written.split_once("0.4321").unwrap();
        let old = saved.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail));
        prop_assert!(old.is_some_and(|old| !old.contains(char::is_whitespace)), "{written}");
    }

    #[test]
    fn a_secret_is_hidden_and_the_syntax_holds_wherever_it_stands(
        (_, text) in select(samples()),
        form in select(include_str!("../../report/redact/forms.txt").lines().collect::<Vec<_>>()),
        (line, is_own_line) in any::<(Index, bool)>(),
    ) {
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let line = line.get_mut(&mut lines);
        let gap = if is_own_line { format!("\n{}", &line[..line.len() - line.trim_start().len()]) } else { " ".to_owned() };
        *line += &(gap + &form.replace("@@", "s3cr3tValue9"));
        let launch = Launch::parse(&lines.join("\n"));
        if let Some(edited) = launch.apply(&super::edits(&["--seed 7"]), launch.dialect) {
            let whole = edited.whole().map(|whole| whole.text);
            prop_assert!(!format!("{whole:?} {:?}", edited.correction()).contains("s3cr3t"), "{}", edited.before);
            let is_sound = |text: &str| is_well_formed(edited.language, text);
            prop_assert!(whole.is_none_or(|whole| !is_sound(&edited.after) || is_sound(&whole)), "{}", edited.before);
        }
    }

    #[test]
    fn no_text_panics(
        text in damaged(),
        change in select(&["--swap-space", "--dtype a b", "A 1", "--shm-size 1g", "--gpus 2"][..]),
    ) {
        let launch = Launch::parse(&text);
        edited(&launch, &[change]);
        prop_assert!(launch.settings.iter().all(|setting| setting.line as usize <= text.lines().count() + 1));
        prop_assert!(find_in(&text).iter().all(|(line, _)| *line >= 1));
    }
}
