//! Says why a release refuses or ignores a flag, keyword or variable, and what to write instead.

use std::fmt;

use super::names::{self, split_key, switched_off};
use super::nearest::nearest;
use super::support::DOTTED_KEYS;
use super::table::{self, Entry, RELEASES, Row, newest};
use super::{Version, value};

/// The first release whose parser reads underscores in a flag as hyphens.
const UNDERSCORES: Version = Version::new(0, 5, 1);

/// A setting to give. A switch has the value `true`, or `false` to turn it off.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub name: String,
    pub value: String,
}

impl Change {
    fn new(name: &str, value: Option<&str>) -> Self {
        Self { name: name.to_owned(), value: value.unwrap_or("true").to_owned() }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, value } = self;
        match (names::is_switch(name), value.as_str()) {
            (true, "true") => f.write_str(name),
            (true, _) => write!(f, "--no-{}", name.trim_start_matches('-')),
            _ if name.starts_with('-') => write!(f, "{name} {value}"),
            _ => write!(f, "{name}={value}"),
        }
    }
}

/// Each `replacement` takes the place of the setting as it was written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    Accepted,
    Misspelt {
        meant: String,
    },
    Removed {
        last: Version,
    },
    Renamed {
        last: Version,
        replacement: Vec<Change>,
    },
    /// The name or the value arrives later. Its older spelling, if it has one, is the replacement.
    TooNew {
        first: Version,
        replacement: Vec<Change>,
    },
    /// The flag exists, but not with this value. With no replacement, leave the flag out.
    BadForm {
        replacement: Vec<Change>,
    },
    Unknown,
}

impl Verdict {
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Misspelt { .. } => "misspelt",
            Self::Removed { .. } => "removed",
            Self::Renamed { .. } => "renamed",
            Self::TooNew { .. } => "too-new",
            Self::BadForm { .. } => "bad-form",
            Self::Unknown => "unknown",
        }
    }

    /// The last release that had the setting, or the first that will.
    pub(crate) fn release(&self) -> Option<Version> {
        match *self {
            Self::Removed { last } | Self::Renamed { last, .. } => Some(last),
            Self::TooNew { first, .. } => Some(first),
            _ => None,
        }
    }

    /// What to give once the setting, which had this value, is taken out.
    pub(crate) fn replacement(&self, value: Option<&str>) -> Vec<Change> {
        match self {
            Self::Misspelt { meant } => vec![Change::new(meant, value)],
            Self::Renamed { replacement, .. } | Self::TooNew { replacement, .. } | Self::BadForm { replacement } => {
                replacement.clone()
            }
            _ => Vec::new(),
        }
    }
}

/// Judges a flag, a `VLLM_` variable or a keyword of `LLM(...)`. Name and value are as written: a
/// bare switch has no value. With no version, what any release takes is accepted.
pub(crate) fn classify(name: &str, value: Option<&str>, version: Option<Version>) -> Verdict {
    let setting = Written::new(name, value);
    match version {
        Some(version) => setting.judge(version),
        None if setting.accepting_releases().next().is_some() => Verdict::Accepted,
        None => setting.judge(newest()),
    }
}

/// Judges what vLLM has just refused, so the verdict is never `Accepted`. With no version, the
/// likeliest release is the newest one that would refuse it.
pub(crate) fn classify_rejected(name: &str, value: Option<&str>, version: Option<Version>) -> Verdict {
    let setting = Written::new(name, value);
    let refusing = version.or_else(|| {
        let recent = RELEASES.iter().copied().filter(|&release| release >= Version::new(0, 4, 0));
        recent.rev().find(|&release| !setting.is_accepted_by(release))
    });
    match refusing.map(|release| setting.judge(release)) {
        None | Some(Verdict::Accepted) => Verdict::Unknown,
        Some(verdict) => verdict,
    }
}

/// What else a user who gave this should know, as a sentence.
pub(crate) fn note(name: &str, value: Option<&str>, version: Option<Version>) -> Option<String> {
    let release = version.unwrap_or_else(newest);
    let setting = Written::new(name, value);
    let entry = names::entry(&setting.name);
    let is_refused = |value| entry.is_read_by(release) && !value::is_taken(&entry, value, release);
    if value.is_some_and(is_refused) && entry.text("choice", release).is_some() {
        let choices: Vec<_> = entry.texts("choice", release).collect();
        return Some(format!("It takes {}.", choices.join(", ")));
    }
    if setting.style == Style::Keyword && entry.is_ever_read() && !entry.has("keyword") {
        return Some(format!("Only the server takes it, as `{}`.", setting.name));
    }
    if setting.style == Style::Variable && !entry.is_ever_read() {
        let flag = names::from_keyword(&name.strip_prefix("VLLM_")?.to_lowercase());
        return flag.starts_with("--").then(|| format!("vLLM takes this as the flag `{flag}`."));
    }
    entry.text("note", release).map(str::to_owned)
}

/// What the newest release takes in place of a setting that it lacks.
pub(super) fn successor(entry: &Entry) -> Option<String> {
    let general = entry.texts("becomes", newest()).find(|text| !text.contains(" => "))?;
    Some(general.replace("{}", "VALUE").replace(" + ", " "))
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Flag,
    Keyword,
    Variable,
}

/// A setting as the user wrote it.
struct Written<'a> {
    typed: &'a str,
    style: Style,
    /// As the tables would list it.
    name: String,
    key: Option<&'a str>,
    value: Option<&'a str>,
    entry: Entry,
}

impl<'a> Written<'a> {
    fn new(typed: &'a str, value: Option<&'a str>) -> Self {
        let (style, (name, key)) = match typed.as_bytes() {
            [b'a'..=b'z', ..] => (Style::Keyword, (format!("--{}", typed.replace('_', "-")), None)),
            [b'A'..=b'Z', ..] => (Style::Variable, (typed.to_owned(), None)),
            [b'-', b'O', b'0'..=b'3'] => (Style::Flag, ("-O".to_owned(), None)),
            _ => (Style::Flag, split_key(typed)),
        };
        let entry = Entry::of(&name);
        Self { typed, style, name, key, value, entry }
    }

    fn exists_in(&self, release: Version) -> bool {
        match self.style {
            Style::Keyword => self.entry.text("keyword", release).is_some(),
            _ => self.entry.is_read_by(release),
        }
    }

    fn is_known(&self) -> bool {
        match self.style {
            Style::Keyword => self.entry.has("keyword"),
            _ => self.entry.is_ever_read(),
        }
    }

    fn is_accepted_by(&self, release: Version) -> bool {
        if self.is_known() {
            return self.exists_in(release) && self.judge_use(release) == Verdict::Accepted;
        }
        self.completion(release).is_some_and(|full| self.respelt(full).is_accepted_by(release))
    }

    fn accepting_releases(&self) -> impl Iterator<Item = Version> {
        RELEASES.iter().copied().rev().filter(|&release| self.is_accepted_by(release))
    }

    fn respelt(&self, name: &'a str) -> Self {
        Self { style: self.style, key: self.key, ..Self::new(name, self.value) }
    }

    fn judge(&self, release: Version) -> Verdict {
        if self.exists_in(release) {
            self.judge_use(release)
        } else if self.is_known() {
            self.judge_absence(release)
        } else if let Some(full) = self.completion(release) {
            self.respelt(full).judge(release)
        } else {
            self.judge_spelling(release)
        }
    }

    /// argparse takes any prefix that only one flag has.
    fn completion(&self, release: Version) -> Option<&'static str> {
        if self.style != Style::Flag || !self.name.starts_with("--") {
            return None;
        }
        let rows = table::starting_with(&self.name);
        let mut rows = rows.filter(|row| table::is_spelling(row) && row.covers(release));
        let first = rows.next()?;
        let long = |row: Row| {
            if row.aspect == "alias" { row.text } else { row.name }
        };
        rows.all(|row| long(row) == long(first)).then_some(first.name)
    }

    /// The release has the name; does it take this spelling and value?
    fn judge_use(&self, release: Version) -> Verdict {
        if self.style == Style::Flag && release < UNDERSCORES && self.typed.contains('_') {
            return Verdict::Misspelt { meant: self.name.clone() };
        }
        if self.key.is_some() {
            return match release < DOTTED_KEYS {
                true => Verdict::TooNew { first: DOTTED_KEYS, replacement: Vec::new() },
                false => Verdict::Accepted,
            };
        }
        // A value that is still a reference to a variable cannot be judged.
        let Some(value) = self.value.filter(|value| !value.contains('$') && *value != value::UNSEEN) else {
            return Verdict::Accepted;
        };
        let name = self.entry.text("alias", release).unwrap_or(&self.name);
        let entry = Entry::of(name);
        let is_bare = matches!(entry.text("flag", release), Some("nothing" | "negation"))
            || entry.text("negates", release).is_some();
        if self.style == Style::Flag && is_bare {
            let replacement = match value::truth(value) {
                Some(false) => switched_off(name, Some(release)).map(|_| Change::new(name, Some("false"))),
                _ => Some(Change::new(name, None)),
            };
            return Verdict::BadForm { replacement: replacement.into_iter().collect() };
        }
        // Python passes objects where the command line has text, and only argparse checks choices.
        let is_checked = entry.text("closed", release).is_some() || !value::has_form(&entry, value, release);
        if self.style != Style::Flag || !is_checked || value::is_taken(&entry, value, release) {
            return Verdict::Accepted;
        }
        judge_value(name, &entry, value, release)
    }

    /// Other releases have the name.
    fn judge_absence(&self, release: Version) -> Verdict {
        let replacement = self.becomes(release);
        let earlier = RELEASES.iter().copied().rfind(|&at| at < release && self.exists_in(at));
        if let Some(last) = earlier {
            return match replacement.is_empty() {
                true => Verdict::Removed { last },
                false => Verdict::Renamed { last, replacement },
            };
        }
        if let Some(switch) = self.entry.latest("negates")
            && let Some(off) = switched_off(switch, Some(release)).filter(|off| !off.contains('='))
        {
            return Verdict::Misspelt { meant: off };
        }
        let later = RELEASES.iter().copied().find(|&at| self.exists_in(at));
        later.map_or(Verdict::Unknown, |first| Verdict::TooNew { first, replacement })
    }

    /// The same intent in that release's words.
    fn becomes(&self, release: Version) -> Vec<Change> {
        let value = self.value.unwrap_or("true");
        let written = translate(&self.entry, value, release).or_else(|| {
            let long = self.entry.latest("alias")?;
            Some(vec![Change::new(long, self.value)])
        });
        let off = || {
            let switch = self.entry.latest("negates")?;
            switched_off(switch, Some(release)).map(|_| vec![Change::new(switch, Some("false"))])
        };
        let exists =
            |change: &Change| super::support(&change.name, Some(&change.value), Some(release)) != super::Support::No;
        let unless_own = || off().filter(|_| !self.entry.has("flag"));
        written.or_else(unless_own).filter(|changes| changes.iter().all(exists)).unwrap_or_default()
    }

    /// No release has the name.
    fn judge_spelling(&self, release: Version) -> Verdict {
        let (prefix, aspects): (_, &[_]) = match self.style {
            Style::Flag => ("--", &["flag", "negates"]),
            // A server's flag is no slip for a keyword that looks like it.
            Style::Keyword if self.entry.is_ever_read() => return Verdict::Unknown,
            Style::Keyword => ("--", &["keyword"]),
            Style::Variable if !self.name.starts_with("VLLM_") => return Verdict::Unknown,
            Style::Variable => ("VLLM_", &["variable"]),
        };
        let names = table::starting_with(prefix).filter(|row| aspects.contains(&row.aspect)).map(|row| row.name);
        let is_gone = |name: &str| !aspects.iter().any(|aspect| Entry::of(name).text(aspect, release).is_some());
        let meant = (self.entry.latest("mistakes"))
            .or_else(|| nearest(&self.name, names, is_gone))
            .or_else(|| RELEASES.iter().rev().find_map(|&at| self.completion(at)));
        let Some(meant) = meant else {
            return Verdict::Unknown;
        };
        let respelt = self.respelt(meant);
        match respelt.is_known().then(|| respelt.judge(release)) {
            Some(Verdict::Accepted) => {
                Verdict::Misspelt { meant: self.key.map_or_else(|| meant.to_owned(), |key| format!("{meant}.{key}")) }
            }
            verdict => verdict.unwrap_or(Verdict::Unknown),
        }
    }
}

/// The release has the flag and refuses this value.
fn judge_value(name: &str, entry: &Entry, value: &str, release: Version) -> Verdict {
    let is_taken = |value: &str, at| entry.is_read_by(at) && value::is_taken(entry, value, at);
    let rewritten = value::in_other_form(value).filter(|other| is_taken(other, release));
    let replacement =
        (rewritten.map(|other| vec![Change::new(name, Some(&other))])).or_else(|| translate(entry, value, release));
    if let Some(replacement) = replacement {
        return Verdict::BadForm { replacement };
    }
    let is_listed = !entry.has("choice") || entry.all("choice").any(|row| row.text == value);
    let first = RELEASES.iter().copied().find(|&at| at > release && is_taken(value, at));
    if let Some(first) = first.filter(|_| is_listed) {
        return Verdict::TooNew { first, replacement: Vec::new() };
    }
    let meant = nearest(value, entry.texts("choice", release), |_| false);
    let replacement = meant.map(|meant| Change::new(name, Some(meant)));
    Verdict::BadForm { replacement: replacement.into_iter().collect() }
}

/// Applies the `becomes` rows: `[VALUE => ]NAME [VALUE][ + NAME [VALUE]]`, where `{}` is the old
/// value. A row for this very value comes before a general one.
fn translate(entry: &Entry, value: &str, release: Version) -> Option<Vec<Change>> {
    let rows = || entry.texts("becomes", release);
    let specific = rows().find_map(|text| {
        let (old, new) = text.split_once(" => ")?;
        old.split('|').any(|old| old.eq_ignore_ascii_case(value)).then_some(new)
    });
    let new = specific.or_else(|| rows().find(|text| !text.contains(" => ")))?;
    let changes = new.split(" + ").map(|change| match change.split_once(' ') {
        Some((name, template)) => Change::new(name, Some(&template.replace("{}", value))),
        None => Change::new(change, None),
    });
    Some(changes.collect())
}
