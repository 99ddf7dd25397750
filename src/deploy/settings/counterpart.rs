//! One engine's settings for another's. Rules that suit any engine name a setting by vLLM's flag.

use std::borrow::Cow;

use super::{
    Version,
    classify::{Replacement, translate},
    table::{Aspect, SettingsTable},
    value,
};

/// A dump with fewer keys than this is an excerpt.
const FEWEST_KEYS: usize = 50;

impl SettingsTable {
    /// This program's flag with the same meaning and values as another engine's.
    pub fn counterpart(&self, name: &str) -> Option<&'static str> {
        let general = self.rows(name).all(Aspect::Counterpart).find(|row| !row.text.contains(" => "))?;
        general.text.split(' ').next()
    }

    /// The name under which this program keeps the setting. Other programs' names are kept.
    pub fn own_name<'n>(&self, name: &'n str) -> Cow<'n, str> {
        self.counterpart(name).or_else(|| self.rows(name).latest(Aspect::Alias)).unwrap_or(name).into()
    }

    /// What to give this release for a setting and value that may be another engine's, or another release's.
    /// `None` if it has nothing of the kind.
    pub fn translated(&self, name: &str, value: &str, version: Option<Version>) -> Option<Vec<Replacement>> {
        let release = version.unwrap_or(self.newest());
        let own = translate(self.rows(name), Aspect::Counterpart, value, release)
            .or_else(|| self.lists(name).then(|| vec![Replacement::new(&self.own_name(name), Some(value))]))?;
        let for_release = |own: Replacement| {
            let rows = self.rows(&own.name);
            let is_gone = version.is_some() && !rows.is_read_by(release) && value::truth(&own.value) != Some(false);
            let replacement = translate(rows, Aspect::ReplacedBy, &own.value, release);
            replacement.filter(|new| is_gone || new.iter().all(|new| new.name == own.name)).unwrap_or(vec![own])
        };
        Some(own.into_iter().flat_map(for_release).collect())
    }

    /// The release whose keywords are nearest to the keys of a dump of all its settings. SGLang logs no version.
    pub fn release_of_dump<'k>(&self, keys: impl Iterator<Item = &'k str>) -> Option<Version> {
        let mut flags: Vec<String> = keys.map(|key| format!("--{}", key.replace('_', "-"))).collect();
        flags.sort();
        let keywords = self.starting_with("--").filter(|row| row.aspect == Aspect::Keyword);
        let is_dumped = |name: &str| flags.binary_search_by(|flag| flag.as_str().cmp(name)).is_ok();
        // Most keywords came and went together, so each span of releases is read once.
        let mut keywords: Vec<_> = keywords.map(|row| (row, is_dumped(row.name))).collect();
        keywords.sort_unstable_by_key(|(row, _)| row.spans);
        let dumped = |alike: &[(_, bool)]| alike.iter().filter(|(_, is_dumped)| *is_dumped).count();
        let spans = keywords.chunk_by(|one, next| one.0.spans == next.0.spans);
        let spans: Vec<_> = spans.map(|alike| (alike[0].0, dumped(alike), alike.len() - dumped(alike))).collect();
        let distance = |release| {
            let own = spans.iter().filter(|(row, ..)| row.covers(release));
            own.fold(flags.len(), |distance, (_, shared, absent)| distance + absent - shared)
        };
        let (distance, release) = self.releases().iter().map(|&release| (distance(release), release)).min()?;
        (flags.len() >= FEWEST_KEYS && distance * 5 <= flags.len()).then_some(release)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::deploy::{VLLM, settings::Support, stack::SGLANG};

    fn translated(name: &str, value: &str, version: &str) -> Option<String> {
        let changes = SGLANG.settings.translated(name, value, Version::parse(version))?;
        Some(changes.iter().map(|change| SGLANG.settings.written(change)).join(" "))
    }

    #[test]
    fn a_setting_is_translated_for_the_engine_and_its_release() {
        for (name, value, version, wanted) in [
            ("--max-model-len", "4096", "", Some("--context-length 4096")),
            ("--tensor-parallel-size", "2", "0.5.4", Some("--tp-size 2")),
            ("--enforce-eager", "true", "0.5.4", Some("--disable-cuda-graph")),
            ("--enforce-eager", "true", "1.0.1", Some("--disable-decode-cuda-graph --disable-prefill-cuda-graph")),
            ("--kv-cache-dtype", "fp8", "", Some("--kv-cache-dtype fp8_e4m3")),
            ("--attention-backend", "TRITON_ATTN", "", Some("--attention-backend triton")),
            ("--enable-prefix-caching", "false", "", Some("--disable-radix-cache")),
            ("--cuda-graph-max-bs", "16", "0.5.20", Some("--cuda-graph-max-bs-decode 16")),
            ("--gpu-memory-utilization", "0.8", "", None),
            ("VLLM_USE_V1", "0", "", None),
        ] {
            assert_eq!(translated(name, value, version).as_deref(), wanted, "{name} on {version}");
        }
    }

    #[test]
    fn every_counterpart_joins_a_flag_of_vllm_to_one_of_sglang() {
        let rows: Vec<_> = SGLANG.settings.starting_with("-").filter(|row| row.aspect == Aspect::Counterpart).collect();
        assert!(!rows.is_empty());
        for row in rows {
            let own = row.text.rsplit(" => ").next().unwrap().split(' ').next().unwrap();
            assert!(VLLM.settings.lists(row.name) && !SGLANG.settings.lists(row.name), "{}", row.name);
            assert_ne!(SGLANG.settings.support(own, None, None), Support::Unlisted, "{own}");
        }
    }

    #[test]
    fn a_dump_shows_its_release_unless_it_is_cut_short() {
        let release = Version::new(0, 5, 8);
        let rows =
            SGLANG.settings.starting_with("--").filter(|row| row.aspect == Aspect::Keyword && row.covers(release));
        let keys: Vec<_> = rows.map(|row| row.name[2..].replace('-', "_")).collect();
        let of = |keys: &[String]| SGLANG.settings.release_of_dump(keys.iter().map(String::as_str));
        assert_eq!((of(&keys), of(&keys[..80])), (Some(release), None));
    }
}
