//! Release numbers and requirements on them.

use std::fmt;

/// A release. Candidates, development builds and post-releases count as the release they name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version([u32; 3]);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is not a bound on a version; write one such as `>=0.9.1` or `<0.20`")]
pub struct BadRequirement(String);

impl Version {
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self([major, minor, patch])
    }

    /// `None` also for `0.1.dev123`: a checkout without tags, whose number says nothing.
    pub fn parse(text: &str) -> Option<Self> {
        let (numbers, count, rest) = leading_numbers(text.trim().trim_start_matches(['v', 'V']))?;
        let untagged = numbers == [0, 0, 0] || (count == 2 && rest.contains("dev"));
        (count >= 2 && !untagged).then_some(Self(numbers))
    }

    /// Whether every comma-separated bound holds. Only the numbers that a bound gives are
    /// compared, so `<=0.17` and `0.17` include 0.17.1.
    pub fn satisfies(&self, requirement: &str) -> Result<bool, BadRequirement> {
        let holds = |bound: &str| self.within(bound).ok_or_else(|| BadRequirement(bound.to_owned()));
        requirement.split(',').try_fold(true, |all, bound| Ok(holds(bound.trim())? && all))
    }

    /// Whether one of the tables' spans, such as `0.5.5..0.8.5,0.33..`, holds it. A span ends before its second release.
    pub(super) fn is_within(self, spans: &str) -> bool {
        spans.split(',').filter_map(|span| span.split_once("..")).any(|(first, gone)| {
            Self::parse(first).is_none_or(|first| first <= self) && Self::parse(gone).is_none_or(|gone| self < gone)
        })
    }

    fn within(self, bound: &str) -> Option<bool> {
        let (operator, number) = bound.split_at(bound.find(|c: char| c.is_ascii_digit())?);
        let (numbers, count, "") = leading_numbers(number)? else { return None };
        let order = self.0[..count].cmp(&numbers[..count]);
        Some(match operator.trim() {
            ">=" => order.is_ge(),
            ">" => order.is_gt(),
            "<=" => order.is_le(),
            "<" => order.is_lt(),
            "" | "=" | "==" => order.is_eq(),
            "!=" => order.is_ne(),
            _ => return None,
        })
    }

    /// `0.14` for 0.14.0 and 0.14.1.
    pub(super) fn series(self) -> String {
        format!("{}.{}", self.0[0], self.0[1])
    }

    /// Whether it is the first release of its series, such as 0.14.0.
    pub(super) fn opens_series(self) -> bool {
        self.0[2] == 0
    }
}

/// Up to three dotted numbers, how many there were, and the text after them.
fn leading_numbers(text: &str) -> Option<([u32; 3], usize, &str)> {
    let (mut numbers, mut count, mut rest) = ([0; 3], 0, text);
    loop {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        numbers[count] = rest[..digits].parse().ok()?;
        count += 1;
        rest = &rest[digits..];
        match rest.as_bytes() {
            [b'.', b'0'..=b'9', ..] if count < 3 => rest = &rest[1..],
            _ => return Some((numbers, count, rest)),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_count_as_the_release_they_name() {
        for (text, release) in [
            ("v0.15.1", "0.15.1"),
            ("0.10.2rc1", "0.10.2"),
            ("0.11.1.dev3+gabc", "0.11.1"),
            ("0.32.0+cpu", "0.32.0"),
            ("0.6.3.post1", "0.6.3"),
            ("0.10.1.1", "0.10.1"),
            ("0.14", "0.14.0"),
        ] {
            assert_eq!(Version::parse(text).unwrap().to_string(), release);
        }
    }

    #[test]
    fn forks_and_junk_have_no_release() {
        for text in ["0.1.dev123+g1", "1.6.dev0", "0.0.0", "dev", "", "7", "0.99999999999.1"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_short_bound_covers_its_series() {
        let version = Version([0, 17, 1]);
        for (requirement, holds) in [
            ("<=0.17", true),
            (">0.17", false),
            ("0.17", true),
            ("<=0.17.0", false),
            (">=0.9.1, <0.20", true),
            (">=0.9.1, <0.17", false),
        ] {
            assert_eq!(version.satisfies(requirement), Ok(holds), "{requirement}");
        }
        for requirement in ["", "~0.17", "<0.2, soon", ">=0.9 <0.20"] {
            assert!(version.satisfies(requirement).is_err(), "{requirement}");
        }
    }
}
