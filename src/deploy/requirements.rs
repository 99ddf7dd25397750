//! Python version specifiers, and what each vLLM release requires of other packages.

use std::fmt;

use itertools::Itertools;
use pep440_rs::{Version as PackageVersion, VersionSpecifiers};

use super::{Version, settings};

const TABLE: &str = include_str!("../../rules/tables/vllm-requirements.txt");
const ANY: &str = "*";

/// A set of a package's versions, such as `>=4.56,<5`, or `*` for all.
#[derive(Clone, Debug)]
pub struct Specifier {
    text: String,
    clauses: VersionSpecifiers,
}

/// What becomes of an advised specifier under a requirement.
#[derive(Debug, PartialEq, Eq)]
pub enum Agreement {
    /// The newest version that it allows, which pip would pick, meets the requirement.
    Holds,
    /// Only these of its versions do.
    Within(String),
    TooNew,
    TooOld,
}

impl Specifier {
    pub fn parse(text: &str) -> Option<Self> {
        let clauses = if text == ANY { VersionSpecifiers::empty() } else { text.parse().ok()? };
        Some(Self { text: text.to_owned(), clauses })
    }

    pub fn is_any(&self) -> bool {
        self.clauses.is_empty()
    }

    pub fn is_exact(&self) -> bool {
        self.text.starts_with("==")
    }

    pub fn contains(&self, version: &str) -> bool {
        version.parse().is_ok_and(|version| self.clauses.contains(&version))
    }

    pub fn under(&self, required: &Self) -> Agreement {
        let samples = samples([self, required]);
        let within = |set: &Self| samples.iter().filter(|sample| set.clauses.contains(sample)).collect_vec();
        let (own, allowed) = (within(self), within(required));
        if own.last().is_none_or(|newest| allowed.contains(newest)) {
            Agreement::Holds
        } else if !own.iter().any(|sample| allowed.contains(sample)) {
            if own.last() > allowed.last() { Agreement::TooNew } else { Agreement::TooOld }
        } else if allowed.iter().all(|sample| own.contains(sample)) {
            Agreement::Within(required.text.clone())
        } else {
            let caps = required.text.split(',').filter(|clause| !clause.starts_with('>'));
            Agreement::Within(self.text.split(',').chain(caps).join(","))
        }
    }
}

impl Agreement {
    pub fn is_possible(&self) -> bool {
        matches!(self, Self::Holds | Self::Within(_))
    }
}

impl fmt::Display for Specifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Each bound, and a version from each interval that the bounds make, in ascending order.
fn samples(specifiers: [&Specifier; 2]) -> Vec<PackageVersion> {
    let bounds = specifiers.into_iter().flat_map(|specifier| specifier.clauses.iter());
    let around = bounds.flat_map(|clause| {
        let numbers = clause.version().release();
        // `5.1.*` ends at 5.2.
        let next = numbers.iter().enumerate().map(|(at, n)| n.saturating_add(u64::from(at + 1 == numbers.len())));
        let just_above = numbers.iter().copied().chain([0, 0, 0, 1]);
        [clause.version().clone(), PackageVersion::new(just_above), PackageVersion::new(next)]
    });
    around.chain([PackageVersion::new([0])]).sorted().collect()
}

/// A package's name as an index knows it: without extras, in lower case, with hyphens.
pub fn normalized(package: &str) -> String {
    package.split('[').next().unwrap_or(package).to_ascii_lowercase().replace(['_', '.'], "-")
}

/// The rows of one package, each as its releases and its text.
fn rows(package: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let start = format!("{} ", normalized(package));
    TABLE.lines().filter_map(move |row| row.strip_prefix(start.as_str())?.split_once(' '))
}

/// The releases of vLLM whose requirements are known, oldest first.
pub fn releases() -> Vec<Version> {
    rows("vllm").flat_map(|(_, listed)| listed.split(' ')).filter_map(Version::parse).collect()
}

/// What that release of vLLM requires of the package, if it sets any bound.
pub fn required(package: &str, vllm: Version) -> Option<Specifier> {
    rows(package).find(|(spans, _)| vllm.is_within(spans)).and_then(|(_, text)| Specifier::parse(text))
}

/// For each of `releases()`, whether some version of `wanted` meets its requirement.
fn allowing(package: &str, wanted: &Specifier) -> impl Fn(Version) -> bool + use<> {
    let forbids = |text| Specifier::parse(text).is_some_and(|required| !wanted.under(&required).is_possible());
    let forbidding = rows(package).filter(|(_, text)| forbids(text)).collect_vec();
    move |release| !forbidding.iter().any(|(spans, _)| release.is_within(spans))
}

/// The first release of vLLM after `current` that allows `wanted`.
pub fn first_allowing(package: &str, wanted: &Specifier, current: Version) -> Option<Version> {
    let allows = allowing(package, wanted);
    releases().into_iter().find(|&release| release > current && allows(release))
}

/// The releases of vLLM that allow `wanted`, in words. `None` if all do, or none.
pub fn releases_allowing(package: &str, wanted: &Specifier) -> Option<String> {
    let (releases, allows) = (releases(), allowing(package, wanted));
    settings::in_words(&releases, &allows).filter(|_| !releases.iter().all(|&release| allows(release)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn specifier(text: &str) -> Specifier {
        Specifier::parse(text).unwrap()
    }

    #[test]
    fn advice_is_kept_narrowed_or_refused_by_a_requirement() {
        let within = |text: &str| Agreement::Within(text.to_owned());
        for (advised, required, expected) in [
            ("<5", ">=4.55.2", Agreement::Holds),
            ("<5", ">=4.56.0,<5", Agreement::Holds),
            ("<5", ">=5.18.0,<5.28.0", Agreement::TooOld),
            (">=5", ">=4.56.0,<5", Agreement::TooNew),
            (">=5", ">=4.56.0,!=5.0.*,!=5.1.*", Agreement::Holds),
            (">=5", ">=5.18.0,<5.28.0", within(">=5.18.0,<5.28.0")),
            (">=5.20", ">=5.18.0,<5.28.0", within(">=5.20,<5.28.0")),
            ("<5.2", ">=4.56.0,!=5.0.*,!=5.1.*", within("<5.2,!=5.0.*,!=5.1.*")),
            ("*", "==0.7.6.post1", within("==0.7.6.post1")),
            ("==0.7.6", "==0.7.6.post1", Agreement::TooOld),
            ("<2.8", "==2.8.0", Agreement::TooOld),
        ] {
            assert_eq!(specifier(advised).under(&specifier(required)), expected, "{advised} under {required}");
        }
    }

    #[test]
    fn a_release_has_its_own_requirements() {
        let of = |package, minor| required(package, Version::new(0, minor, 0)).map(|found| found.to_string());
        assert_eq!(of("transformers", 17).unwrap(), ">=4.56.0,<5");
        assert_eq!(of("Huggingface_Hub[cli]", 36).unwrap(), ">=2.6.0");
        assert_eq!(of("numpy", 36), None);
        assert_eq!(releases_allowing("transformers", &specifier("<5")).unwrap(), "0.23 or earlier");
    }

    #[test]
    fn every_row_has_a_specifier() {
        for row in TABLE.lines().filter(|row| !row.starts_with('#') && !row.starts_with("vllm ")) {
            assert!(row.splitn(3, ' ').nth(2).and_then(Specifier::parse).is_some(), "{row}");
        }
    }
}
