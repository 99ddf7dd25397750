//! Says why a release refuses or ignores a flag, keyword or variable, and what to write instead.

use itertools::Itertools;

use super::{
    Support, Version,
    names::split_key,
    nearest::nearest,
    table::{Aspect, Rows, SettingsTable},
    value,
};

/// A setting to give. A switch has the value `true`, or `false` to turn it off.
#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    pub name: String,
    pub value: String,
}

impl Replacement {
    pub(super) fn new(name: &str, value: Option<&str>) -> Self {
        Self { name: name.to_owned(), value: value.unwrap_or("true").to_owned() }
    }
}

/// What a release makes of a setting. Each `replacement` takes the place of the setting as it was written.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Accepted,
    Misspelt {
        meant: String,
    },
    Removed {
        last: Version,
    },
    Renamed {
        last: Version,
        replacement: Vec<Replacement>,
    },
    /// The name or the value arrives later. Its older spelling, if it has one, is the replacement.
    TooNew {
        first: Version,
        replacement: Vec<Replacement>,
    },
    /// The flag exists, but not with this value. With no replacement, leave the flag out.
    BadForm {
        replacement: Vec<Replacement>,
    },
    Unknown,
}

impl Verdict {
    pub fn label(&self) -> &'static str {
        self.into()
    }

    /// The last release that had the setting, or the first that will.
    pub fn release(&self) -> Option<Version> {
        match *self {
            Self::Removed { last } | Self::Renamed { last, .. } => Some(last),
            Self::TooNew { first, .. } => Some(first),
            _ => None,
        }
    }

    /// What to give once the setting, which had this value, is taken out.
    pub fn replacement(&self, value: Option<&str>) -> Vec<Replacement> {
        match self {
            Self::Misspelt { meant } => vec![Replacement::new(meant, value)],
            Self::Renamed { replacement, .. } | Self::TooNew { replacement, .. } | Self::BadForm { replacement } => {
                replacement.clone()
            }
            _ => Vec::new(),
        }
    }
}

impl SettingsTable {
    /// Judges a flag, a variable or a keyword of `LLM(...)`. Name and value are as written: a
    /// bare switch has no value. With no version, what any release takes is accepted.
    pub fn classify(&self, name: &str, value: Option<&str>, version: Option<Version>) -> Verdict {
        let setting = WrittenSetting::new(self, name, value);
        match version {
            Some(version) => setting.judge(version),
            None if self.releases().iter().rev().any(|&release| setting.is_accepted_by(release)) => Verdict::Accepted,
            None => setting.judge(self.newest()),
        }
    }

    /// Judges what the program has just refused, so the verdict is never `Accepted`. With no version, the
    /// likeliest release is the newest one that would refuse it.
    pub fn classify_rejected(&self, name: &str, value: Option<&str>, version: Option<Version>) -> Verdict {
        let setting = WrittenSetting::new(self, name, value);
        let refusing = version.or_else(|| {
            let recent = self.releases_with(Aspect::StillSeen).iter().copied();
            recent.rev().find(|&release| !setting.is_accepted_by(release))
        });
        let verdict = refusing.map(|release| setting.judge(release));
        verdict.filter(|verdict| *verdict != Verdict::Accepted).unwrap_or(Verdict::Unknown)
    }

    /// What else a user who gave this should know, as a sentence.
    pub fn note(&self, name: &str, value: Option<&str>, version: Option<Version>) -> Option<String> {
        let release = version.unwrap_or(self.newest());
        let setting = WrittenSetting::new(self, name, value);
        let rows = self.rows_of_setting(&setting.name);
        let is_refused = |value| rows.is_read_by(release) && !value::is_taken(rows, value, release);
        if value.is_some_and(is_refused) && rows.holds(Aspect::Choice, release) {
            let choices: Vec<_> = rows.texts(Aspect::Choice, release).collect();
            return Some(format!("It takes {}.", choices.join(", ")));
        }
        if setting.style == NameStyle::Keyword && rows.is_ever_read() && !rows.has(Aspect::Keyword) {
            return Some(format!("Only the server takes it, as `{}`.", setting.name));
        }
        if setting.style == NameStyle::Variable && !rows.is_ever_read() {
            let flag = self.flag_for_keyword(&name.strip_prefix(self.variable_prefix)?.to_lowercase());
            return flag.starts_with("--").then(|| format!("{} takes this as the flag `{flag}`.", self.program));
        }
        rows.text(Aspect::Note, release).map(str::to_owned)
    }

    /// A replacement as it is written on a command line or in the environment.
    pub fn written(&self, replacement: &Replacement) -> String {
        let Replacement { name, value } = replacement;
        match (self.is_switch(name), value.as_str()) {
            (true, "true") => name.clone(),
            (true, _) => format!("--no-{}", name.trim_start_matches('-')),
            _ if name.starts_with('-') => format!("{name} {value}"),
            _ => format!("{name}={value}"),
        }
    }

    /// What the newest release takes in place of a setting that it lacks.
    pub(super) fn successor(&self, rows: Rows<'_>) -> Option<String> {
        let general = rows.texts(Aspect::ReplacedBy, self.newest()).find(|text| !text.contains(" => "))?;
        Some(general.replace("{}", "VALUE").replace(" + ", " "))
    }

    /// The release has the flag and refuses this value.
    fn judge_value(&self, name: &str, rows: Rows<'_>, value: &str, release: Version) -> Verdict {
        let is_taken = |value: &str, at| rows.is_read_by(at) && value::is_taken(rows, value, at);
        let rewritten = value::in_other_form(value).filter(|other| is_taken(other, release));
        let replacement = (rewritten.map(|other| vec![Replacement::new(name, Some(&other))]))
            .or_else(|| translate(rows, Aspect::ReplacedBy, value, release));
        if let Some(replacement) = replacement {
            return Verdict::BadForm { replacement };
        }
        let is_listed = !rows.has(Aspect::Choice) || rows.all(Aspect::Choice).any(|row| row.text == value);
        let first = self.releases().iter().copied().find(|&at| at > release && is_taken(value, at));
        if let Some(first) = first.filter(|_| is_listed) {
            return Verdict::TooNew { first, replacement: Vec::new() };
        }
        let meant = nearest(value, rows.texts(Aspect::Choice, release), |_| false);
        let replacement = meant.map(|meant| Replacement::new(name, Some(meant)));
        Verdict::BadForm { replacement: replacement.into_iter().collect() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum NameStyle {
    Flag,
    Keyword,
    Variable,
}

/// A setting as the user wrote it.
struct WrittenSetting<'a> {
    table: &'a SettingsTable,
    typed: &'a str,
    style: NameStyle,
    /// As the table would list it.
    name: String,
    key: Option<&'a str>,
    value: Option<&'a str>,
    rows: Rows<'a>,
}

impl<'a> WrittenSetting<'a> {
    fn new(table: &'a SettingsTable, typed: &'a str, value: Option<&'a str>) -> Self {
        let (style, (name, key)) = match typed.as_bytes() {
            [b'a'..=b'z', ..] => (NameStyle::Keyword, (format!("--{}", typed.replace('_', "-")), None)),
            [b'A'..=b'Z', ..] => (NameStyle::Variable, (typed.to_owned(), None)),
            [b'-', b'O', b'0'..=b'3'] => (NameStyle::Flag, ("-O".to_owned(), None)),
            _ => (NameStyle::Flag, split_key(typed)),
        };
        let rows = table.rows(&name);
        Self { table, typed, style, name, key, value, rows }
    }

    fn exists_in(&self, release: Version) -> bool {
        match self.style {
            NameStyle::Keyword => self.rows.holds(Aspect::Keyword, release),
            _ => self.rows.is_read_by(release),
        }
    }

    fn is_known(&self) -> bool {
        match self.style {
            NameStyle::Keyword => self.rows.has(Aspect::Keyword),
            _ => self.rows.is_ever_read(),
        }
    }

    fn is_accepted_by(&self, release: Version) -> bool {
        if self.is_known() && !self.abbreviates_its_flag(release) {
            return self.exists_in(release) && self.judge_use(release) == Verdict::Accepted;
        }
        self.completion(release).is_some_and(|full| self.respelt(full).is_accepted_by(release))
    }

    fn respelt(&self, name: &'a str) -> Self {
        Self { style: self.style, key: self.key, ..Self::new(self.table, name, self.value) }
    }

    fn judge(&self, release: Version) -> Verdict {
        if self.exists_in(release) {
            self.judge_use(release)
        } else if self.is_known() && !self.abbreviates_its_flag(release) {
            self.judge_absence(release)
        } else if let Some(full) = self.completion(release) {
            self.respelt(full).judge(release)
        } else {
            self.judge_spelling(release)
        }
    }

    /// An alias such as `--model` worked as an abbreviation before it was added.
    fn abbreviates_its_flag(&self, release: Version) -> bool {
        let flag = self.rows.latest(Aspect::Alias);
        flag.is_some() && !self.exists_in(release) && self.completion(release) == flag
    }

    /// The flag that this abbreviates: argparse takes any prefix that only one flag has.
    fn completion(&self, release: Version) -> Option<&'static str> {
        if self.style != NameStyle::Flag || !self.name.starts_with("--") {
            return None;
        }
        let rows = || self.table.starting_with(&self.name).filter(|row| row.is_spelling() && row.covers(release));
        let is_one_flag = rows().map(|row| if row.aspect == Aspect::Alias { row.text } else { row.name }).all_equal();
        rows().next().filter(|_| is_one_flag).map(|first| first.name)
    }

    /// The release has the name; does it take this spelling and value?
    fn judge_use(&self, release: Version) -> Verdict {
        let is_flag = self.style == NameStyle::Flag;
        if is_flag && self.typed.contains('_') && !self.table.program_has(Aspect::Underscores, release) {
            return Verdict::Misspelt { meant: self.name.clone() };
        }
        if self.key.is_some() {
            let first = self.table.releases_with(Aspect::DottedKeys).first().filter(|&&first| release < first);
            return first.map_or(Verdict::Accepted, |&first| Verdict::TooNew { first, replacement: Vec::new() });
        }
        // A value that is still a reference to a variable cannot be judged.
        let Some(value) = self.value.filter(|value| !value.contains('$') && *value != value::UNSEEN) else {
            return Verdict::Accepted;
        };
        let name = self.rows.text(Aspect::Alias, release).unwrap_or(&self.name);
        let rows = self.table.rows(name);
        let is_bare = matches!(rows.text(Aspect::Flag, release), Some("nothing" | "negation"))
            || rows.holds(Aspect::Negates, release);
        if is_flag && is_bare {
            let replacement = match value::truth(value) {
                Some(false) => {
                    self.table.switched_off(name, Some(release)).map(|_| Replacement::new(name, Some("false")))
                }
                _ => Some(Replacement::new(name, None)),
            };
            return Verdict::BadForm { replacement: replacement.into_iter().collect() };
        }
        // Python passes objects where the command line has text, and only argparse checks choices.
        let is_checked = rows.holds(Aspect::Closed, release) || !value::has_form(rows, value, release);
        if !is_flag || !is_checked || value::is_taken(rows, value, release) {
            return Verdict::Accepted;
        }
        self.table.judge_value(name, rows, value, release)
    }

    /// Other releases have the name.
    fn judge_absence(&self, release: Version) -> Verdict {
        let replacement = self.replacement(release);
        let earlier = self.table.releases().iter().copied().rfind(|&at| at < release && self.exists_in(at));
        match earlier {
            Some(last) if replacement.is_empty() => return Verdict::Removed { last },
            Some(last) => return Verdict::Renamed { last, replacement },
            None => {}
        }
        if let Some(switch) = self.rows.latest(Aspect::Negates)
            && let Some(off) = self.table.switched_off(switch, Some(release)).filter(|off| !off.contains('='))
        {
            return Verdict::Misspelt { meant: off };
        }
        let later = self.table.releases().iter().copied().find(|&at| self.exists_in(at));
        later.map_or(Verdict::Unknown, |first| Verdict::TooNew { first, replacement })
    }

    /// The settings that do the same in that release.
    fn replacement(&self, release: Version) -> Vec<Replacement> {
        let value = self.value.unwrap_or("true");
        let long = || Some(vec![Replacement::new(self.rows.latest(Aspect::Alias)?, self.value)]);
        let off = || {
            let switch = self.rows.latest(Aspect::Negates).filter(|_| !self.rows.has(Aspect::Flag))?;
            self.table.switched_off(switch, Some(release)).map(|_| vec![Replacement::new(switch, Some("false"))])
        };
        let exists =
            |change: &Replacement| self.table.support(&change.name, Some(&change.value), Some(release)) != Support::No;
        let changes = translate(self.rows, Aspect::ReplacedBy, value, release).or_else(long).or_else(off);
        changes.filter(|changes| changes.iter().all(exists)).unwrap_or_default()
    }

    /// No release has the name.
    fn judge_spelling(&self, release: Version) -> Verdict {
        // Another engine's flag that has a note or a counterpart is no typo of one that looks like it.
        if self.table.counterpart(&self.name).is_none() && self.rows.has(Aspect::Note) && !self.rows.is_listed() {
            return Verdict::Unknown;
        }
        let (prefix, aspects): (_, &[_]) = match self.style {
            NameStyle::Flag => ("--", &[Aspect::Flag, Aspect::Negates]),
            // A server's flag is not a typo of a keyword that looks like it.
            NameStyle::Keyword if self.rows.is_ever_read() => return Verdict::Unknown,
            NameStyle::Keyword => ("--", &[Aspect::Keyword]),
            NameStyle::Variable if !self.name.starts_with(self.table.variable_prefix) => return Verdict::Unknown,
            NameStyle::Variable => (self.table.variable_prefix, &[Aspect::Variable]),
        };
        let names = self.table.starting_with(prefix).filter(|row| aspects.contains(&row.aspect)).map(|row| row.name);
        let is_gone = |name: &str| !aspects.iter().any(|&aspect| self.table.rows(name).holds(aspect, release));
        let meant = (self.rows.latest(Aspect::ConfusedWith))
            .or_else(|| self.table.counterpart(&self.name))
            .or_else(|| nearest(&self.name, names, is_gone))
            .or_else(|| self.table.releases().iter().rev().find_map(|&at| self.completion(at)));
        let Some(meant) = meant else { return Verdict::Unknown };
        let respelt = self.respelt(meant);
        match respelt.is_known().then(|| respelt.judge(release)) {
            Some(Verdict::Accepted) => {
                Verdict::Misspelt { meant: self.key.map_or_else(|| meant.to_owned(), |key| format!("{meant}.{key}")) }
            }
            verdict => verdict.unwrap_or(Verdict::Unknown),
        }
    }
}

/// Applies the `replaced-by` or `counterpart` rows: `[VALUE => ]NAME [VALUE][ + NAME [VALUE]]`, where `{}` is the old
/// value. A row for this very value comes before a general one.
pub(super) fn translate(rows: Rows<'_>, aspect: Aspect, value: &str, release: Version) -> Option<Vec<Replacement>> {
    let rows = || rows.texts(aspect, release);
    let specific = rows().find_map(|text| {
        let (old, new) = text.split_once(" => ")?;
        old.split('|').any(|old| old.eq_ignore_ascii_case(value)).then_some(new)
    });
    let new = specific.or_else(|| rows().find(|text| !text.contains(" => ")))?;
    let changes = new.split(" + ").map(|change| match change.split_once(' ') {
        Some((name, template)) => Replacement::new(name, Some(&template.replace("{}", value))),
        None => Replacement::new(change, None),
    });
    Some(changes.collect())
}
