//! Differences in versions, hardware and memory figures.

use super::{Difference, RunFailure, Side};
use crate::{deploy::VLLM, engine::context::Deployment, report::thousands, rules::script::parse_number};

const COMPARED: &str = include_str!("../../../rules/tables/compared.txt");
/// Measurements vary this much between identical runs.
const NOISE_SHARE: f64 = 0.02;
const NOISE_GIB: f64 = 0.05;

pub fn differences(good: &Deployment, bad: &Deployment, failure: RunFailure<'_>) -> Vec<Difference> {
    let difference = |line: &str| {
        let [fact, topic, label, unit, kinds] = *line.split('|').map(str::trim).collect::<Vec<_>>() else {
            return None;
        };
        let (before, after) = contrast(stated(good, fact)?, stated(bad, fact)?, unit)?;
        Some(Difference {
            name: label.to_owned(),
            topic: topic.parse().ok()?,
            relevance: failure.relevance_of_kinds(kinds.split(' ')),
            good: Side::Stated(before),
            bad: Side::Stated(after),
            note: None,
        })
    };
    COMPARED.lines().filter(|line| !line.starts_with('#')).filter_map(difference).collect()
}

fn stated<'a>(deployment: &'a Deployment, fact: &str) -> Option<&'a str> {
    if fact == VLLM.version_fact { deployment.version_text() } else { deployment.facts.get(fact) }
}

/// The two values as they are shown, if they really differ.
fn contrast(good: &str, bad: &str, unit: &str) -> Option<(String, String)> {
    let Some((good, bad)) = parse_number(good).zip(parse_number(bad)).filter(|_| !unit.is_empty()) else {
        // Logs write a GPU's name with spaces or with underscores.
        return (good.replace('_', " ") != bad.replace('_', " ")).then(|| (good.to_owned(), bad.to_owned()));
    };
    let shown = |figure: f64| match unit {
        "GiB" => format!("{figure:.2} GiB"),
        _ => format!("{} {unit}", thousands(figure as i64)),
    };
    ((good - bad).abs() > (good.abs() * NOISE_SHARE).max(NOISE_GIB)).then(|| (shown(good), shown(bad)))
}

#[cfg(test)]
mod tests {
    use super::{super::Topic, *};
    use crate::rules::Kind;

    #[test]
    fn noise_is_no_difference() {
        assert_eq!(contrast("14.99", "15.01", "GiB"), None);
        assert_eq!(contrast("NVIDIA_L4", "NVIDIA L4", ""), None);
        assert_eq!(contrast("2.1", "2.10", ""), Some(("2.1".into(), "2.10".into())));
        assert_eq!(contrast("41,216", "3664", "tokens"), Some(("41,216 tokens".into(), "3,664 tokens".into())));
    }

    #[test]
    fn every_row_is_whole_and_names_real_kinds() {
        for line in COMPARED.lines().filter(|line| !line.starts_with('#')) {
            let columns: Vec<_> = line.split('|').map(str::trim).collect();
            assert_eq!(columns.len(), 5, "{line}");
            assert!(columns[1].parse::<Topic>().is_ok(), "{line}");
            let is_kind = |kind: &str| kind == "*" || kind.parse::<Kind>().is_ok();
            assert!(columns[4].split(' ').all(is_kind), "{line}");
        }
    }
}
