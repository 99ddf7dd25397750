//! Works out what a fix asks of the user, from its changes, blanks, packages and command. Anything unknown is manual.

use std::{cmp::Ordering, sync::LazyLock};

use crate::{
    deploy::{Bytes, settings::Support},
    engine::context::{Deployment, same_value},
    report::{Applicability, Change, Fix, placeholder},
    rules::{StatedApplicability, script::parse_number},
};

const PARALLEL_SIZES: [&str; 5] =
    ["--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size", "--tp-size", "--pp-size"];

/// Each row of the table, as its first word and the rest.
static ROWS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let rows = include_str!("../../rules/tables/applicability.txt").lines().filter(|row| !row.starts_with('#'));
    rows.filter_map(|row| row.split_once(' ')).collect()
});

fn listed(name: &str, between: &'static str) -> impl Iterator<Item = &'static str> {
    ROWS.iter().filter(move |(first, _)| *first == name).flat_map(move |(_, rest)| rest.split(between))
}

/// `stated` is the rule's own word, which cannot make light of a blank or a package.
pub fn of_fix(fix: &Fix, stated: Option<StatedApplicability>, deployment: &Deployment) -> Applicability {
    if fix.changes.iter().any(|change| change.package || has_blank(change)) {
        return Applicability::Manual;
    }
    match stated {
        Some(StatedApplicability::Safe) => Applicability::Safe,
        Some(StatedApplicability::Tradeoff) => Applicability::Tradeoff,
        Some(StatedApplicability::Diagnostic) => Applicability::Diagnostic,
        Some(StatedApplicability::Manual) => Applicability::Manual,
        None if !fix.command.as_deref().is_none_or(only_reads) => Applicability::Manual,
        None if fix.changes.is_empty() && only_asks(&fix.summary) => Applicability::Diagnostic,
        None if needs_other_gpus(&fix.changes, deployment) => Applicability::Manual,
        None => {
            let corrects = |change: &&Change| change.to.is_none() && is_refused(&change.setting, deployment);
            let (corrected, others): (Vec<_>, Vec<_>) = fix.changes.iter().partition(corrects);
            // A flag that the release refuses is no loss if another takes its place.
            let is_replaced = corrected.len() <= others.iter().filter(|change| change.to.is_some()).count();
            let derived = of_changes(others.into_iter().chain(corrected.into_iter().filter(|_| !is_replaced)));
            // Only a person can tell whether the summary's condition holds.
            let is_conditional = fix.summary.starts_with("If ") && derived != Applicability::Diagnostic;
            if is_conditional { Applicability::Manual } else { derived }
        }
    }
}

/// Manual if there are none.
pub fn of_changes<'c>(changes: impl IntoIterator<Item = &'c Change>) -> Applicability {
    changes.into_iter().map(of_change).reduce(Applicability::and).unwrap_or_default()
}

fn of_change(change: &Change) -> Applicability {
    let fits = |&(class, rest): &(&str, &str)| {
        let (class, (direction, names)) = (class.parse().ok()?, rest.split_once(' ')?);
        (names.split(' ').any(|name| is_like(&change.setting, name)) && goes(change, direction)).then_some(class)
    };
    ROWS.iter().find_map(fits).filter(|_| !has_blank(change)).unwrap_or_default()
}

fn has_blank(change: &Change) -> bool {
    change.to.as_deref().and_then(placeholder::find_in).is_some()
}

fn is_like(name: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return name == pattern };
    let mut tails =
        name.strip_prefix(start).into_iter().flat_map(|tail| (0..=tail.len()).filter_map(|at| tail.get(at..)));
    tails.any(|tail| is_like(tail, rest))
}

fn goes(change: &Change, direction: &str) -> bool {
    let size = |text: &Option<String>| {
        let text = text.as_deref()?;
        Bytes::parse(text).map(|bytes| bytes.0).or_else(|| parse_number(text))
    };
    let order = || size(&change.to)?.partial_cmp(&size(&change.from)?);
    match direction {
        "any" => true,
        "set" => change.to.is_some(),
        "unset" => change.to.is_none(),
        "raised" => order() == Some(Ordering::Greater),
        "lowered" => order() == Some(Ordering::Less),
        _ => direction.split_once('=').zip(change.to.as_deref()).is_some_and(|((old, new), to)| {
            same_value(new, to) && (old.is_empty() || old.split('|').any(|old| change.from.as_deref() == Some(old)))
        }),
    }
}

/// Whether it is a flag that the engine's release does not have.
fn is_refused(name: &str, deployment: &Deployment) -> bool {
    name.starts_with('-') && matches!(deployment.support(name, None), Support::No | Support::Unlisted)
}

/// Whether the changes spread the model over more GPUs than the deployment is known to have.
fn needs_other_gpus(changes: &[Change], deployment: &Deployment) -> bool {
    let change_of = |name: &str| changes.iter().find(|change| change.setting == name);
    let table = deployment.runs().settings();
    let sizes = || PARALLEL_SIZES.into_iter().filter(|&name| table.lists(name) && table.own_name(name) == name);
    if !sizes().any(|name| change_of(name).is_some()) {
        return false;
    }
    let size = |value: Option<String>| value.as_deref().and_then(parse_number).unwrap_or(1.0);
    let before = |name: &str| size(deployment.stated_setting(name));
    let after = |name| change_of(name).map_or_else(|| before(name), |change| size(change.to.clone()));
    let in_use: f64 = sizes().map(before).product();
    sizes().map(after).product::<f64>() > deployment.gpu_count().map_or(in_use, f64::from).max(in_use)
}

fn only_asks(summary: &str) -> bool {
    let summary = summary.to_lowercase().replace(" and ", ",").replace(" or ", ",").replace(" then ", ",");
    let clauses = summary.split([',', ';', ':']).flat_map(|clause| clause.split(". "));
    let is_inquiry = |clause: &str| {
        let clause = format!("{} ", clause.trim());
        let longest =
            |list| listed(list, ", ").filter(|verb| clause.starts_with(&format!("{verb} "))).map(str::len).max();
        let (asks, acts) = (longest("asks"), longest("acts"));
        asks.or(acts).map(|_| asks > acts)
    };
    clauses.filter_map(is_inquiry).reduce(|one, other| one && other).unwrap_or(false)
}

fn only_reads(script: &str) -> bool {
    // What is in single quotes is an argument, whatever marks it holds.
    let unquoted: String = script.split('\'').step_by(2).collect();
    let unquoted = unquoted.replace("2>&1", "");
    let reads = |command: &str| {
        let words: Vec<_> = command.split_whitespace().skip_while(|word| matches!(*word, "sudo" | "do")).collect();
        let opens = |known: &str| words.starts_with(&known.split(' ').collect::<Vec<_>>());
        words.is_empty()
            || (listed("reads", ", ").any(opens) && !listed("writes", " ").any(|word| words.contains(&word)))
    };
    !unquoted.contains('>') && unquoted.split([';', '|', '&', '\n']).all(reads)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Applicability::{Diagnostic, Manual, Safe, Tradeoff};

    #[test]
    fn a_change_is_classed_by_its_setting_and_direction() {
        for (setting, from, to, expected) in [
            ("--shm-size", Some("64m"), Some("16g"), Safe),
            ("--shm-size", Some("32g"), Some("16g"), Manual),
            ("--shm-size", None, Some("<size of the weights>"), Manual),
            ("VLLM_ENGINE_READY_TIMEOUT_S", Some("600"), Some("1800"), Safe),
            ("VLLM_ENGINE_READY_TIMEOUT_S", Some("600"), Some("60"), Manual),
            ("VLLM_WORKER_MULTIPROC_METHOD", None, Some("spawn"), Safe),
            ("VLLM_WORKER_MULTIPROC_METHOD", None, Some("fork"), Manual),
            ("--max-model-len", Some("131072"), Some("8192"), Tradeoff),
            ("--kv-cache-dtype", None, Some("fp8"), Manual),
            ("--kv-cache-dtype", Some("fp8"), None, Tradeoff),
            ("--dtype", Some("bf16"), Some("bfloat16"), Safe),
            ("--dtype", Some("float32"), Some("bfloat16"), Manual),
            ("--trust-remote-code", None, Some("true"), Manual),
            ("--port", Some("8000"), Some("8001"), Manual),
            ("NCCL_DEBUG", None, Some("INFO"), Diagnostic),
            ("--acme-mode", None, Some("1"), Manual),
        ] {
            let (from, to) = (from.map(str::to_owned), to.map(str::to_owned));
            let change = Change { setting: setting.to_owned(), from, to, ..Change::default() };
            assert_eq!(of_change(&change), expected, "{change:?}");
        }
    }

    #[test]
    fn every_row_of_the_table_is_understood() {
        for (first, rest) in ROWS.iter().filter(|(first, _)| !["asks", "acts", "reads", "writes"].contains(first)) {
            let direction = rest.split(' ').next().unwrap();
            let is_direction =
                direction.contains('=') || ["any", "set", "unset", "raised", "lowered"].contains(&direction);
            assert!(first.parse::<Applicability>().is_ok() && is_direction, "{first} {rest}");
        }
    }

    #[test]
    fn a_script_reads_only_if_each_of_its_commands_does() {
        for script in ["sudo dmesg -T | grep -iE 'oom|killed'", "docker logs NAME 2>&1 | vdiag", "df -h; df -i"] {
            assert!(only_reads(script), "{script}");
        }
        for script in ["sudo nvidia-smi --gpu-reset", "df -h && rm -rf /tmp/x", "ray stop", "echo 1 > /proc/x", "lsof"]
        {
            assert!(!only_reads(script), "{script}");
        }
    }

    #[test]
    fn a_summary_that_asks_for_an_action_is_no_inquiry() {
        assert!(only_asks("While it hangs, see where each rank is."));
        assert!(!only_asks("Find what holds the GPU and stop it."));
        assert!(only_asks("Give vdiag the whole log.") && !only_asks("Give it more RAM, and check the limit."));
        assert!(!only_asks("Serve a smaller model."));
    }
}
