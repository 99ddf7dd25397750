//! A setting's default and description.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::{
    Version,
    table::{self, Aspect, Rows, SettingsTable},
    value,
};

/// The edited table's mark for a default that depends on the model or the machine.
const DEPENDS: &str = "?";

/// Something that holds for some releases.
#[derive(Debug, PartialEq, Serialize)]
pub struct During {
    pub value: String,
    /// `0.20 to 0.33`.
    pub releases: String,
}

#[derive(Debug, Serialize)]
pub struct Description {
    pub name: String,
    pub meaning: Option<&'static str>,
    /// The releases that have it; none for another program's setting.
    pub releases: Option<String>,
    /// A value to show it with.
    pub example: Option<&'static str>,
    /// Newest first.
    pub defaults: Vec<During>,
    /// Forms of value that only some releases take.
    pub forms: Vec<During>,
    /// In the newest release that has the setting.
    pub choices: Vec<&'static str>,
    pub aliases: Vec<&'static str>,
    /// What the newest release takes in its place.
    pub replacement: Option<String>,
    pub note: Option<&'static str>,
    /// The kinds of failure that it can cause or cure.
    #[serde(rename = "bears_on")]
    pub affects: Vec<&'static str>,
}

impl SettingsTable {
    /// The value in force when the setting is not given. `None` where that depends on more than the
    /// release. If the release is unknown, only a default that has hardly changed is given.
    pub fn default(&self, name: &str, version: Option<Version>) -> Option<String> {
        let rows = self.rows(&self.canonical(name));
        let value = match version {
            Some(version) => fixed_default(rows, version),
            None => rows.latest(Aspect::Assume).or_else(|| self.stable_default(rows)),
        };
        value.map(str::to_owned)
    }

    /// Today's default, if nine in ten releases in use that have the setting agree on it.
    fn stable_default(&self, rows: Rows<'_>) -> Option<&'static str> {
        let today = fixed_default(rows, self.newest())?;
        let releases = self.releases_with(Aspect::InUse).iter().filter(|&&release| rows.is_read_by(release));
        let agree: Vec<bool> = releases.map(|&at| fixed_default(rows, at) == Some(today)).collect();
        (agree.iter().filter(|&&same| same).count() * 10 >= agree.len() * 9).then_some(today)
    }

    /// Each setting whose default differs between two releases, with both defaults in words.
    pub fn changed_defaults(&self, old: Version, new: Version) -> Vec<(&'static str, &'static str, &'static str)> {
        let defaults = self.flags_and_variables().filter(|row| matches!(row.aspect, Aspect::Default | Aspect::Usually));
        let changing = defaults.filter(|row| row.covers(old) != row.covers(new));
        let names: BTreeSet<&str> = changing.map(|row| row.name).collect();
        let change = |name| {
            let rows = self.rows(name);
            let (before, after) = (stated_default(rows, old)?, stated_default(rows, new)?);
            let is_respelt = value::truth(before).is_some_and(|truth| value::truth(after) == Some(truth));
            (before != after && !is_respelt).then_some((name, before, after))
        };
        names.into_iter().filter_map(change).collect()
    }

    pub fn describe(&self, name: &str) -> Option<Description> {
        let name = self.negated(name).map_or_else(|| self.canonical(name), str::to_owned);
        let rows = self.rows(&name);
        let exists = |release| rows.is_read_by(release) || rows.holds(Aspect::Keyword, release);
        let meaning = rows.latest(Aspect::Means);
        let last = self.releases().iter().copied().rfind(|&release| exists(release));
        let last = last.or(meaning.map(|_| self.newest()))?;
        let releases = table::in_words(self.releases(), |release| {
            if rows.is_ever_read() { rows.is_read_by(release) } else { exists(release) }
        });
        let aliases =
            self.starting_with("-").filter(|row| row.aspect == Aspect::Alias && row.text == name && row.covers(last));
        let default = rows.latest(Aspect::Default).filter(|&value| value != DEPENDS);
        Some(Description {
            meaning,
            releases,
            example: self.is_switch(&name).then_some("true").or(rows.latest(Aspect::Example)).or(default),
            defaults: self.defaults(rows),
            forms: self.forms(rows),
            choices: rows.texts(Aspect::Choice, last).collect(),
            aliases: aliases.map(|row| row.name).collect(),
            replacement: self.successor(rows),
            note: rows.latest(Aspect::Note),
            affects: rows.latest(Aspect::Affects).map_or(Vec::new(), |kinds| kinds.split(' ').collect()),
            name,
        })
    }

    /// The default in that release, in words.
    pub fn default_in_words(&self, name: &str, version: Version) -> Option<&'static str> {
        stated_default(self.rows(&self.describe(name)?.name), version)
    }

    fn defaults(&self, rows: Rows<'_>) -> Vec<During> {
        let values = self.releases().iter().rev().filter_map(|&release| stated_default(rows, release)).unique();
        values.filter_map(|value| self.during(value, |release| stated_default(rows, release) == Some(value))).collect()
    }

    fn during(&self, value: &str, holds: impl Fn(Version) -> bool) -> Option<During> {
        Some(During { value: value.to_owned(), releases: table::in_words(self.releases(), holds)? })
    }

    fn forms(&self, rows: Rows<'_>) -> Vec<During> {
        let forms = rows.all(Aspect::Form).filter_map(|row| {
            let value = match row.text {
                "auto" => "`auto` or `-1`",
                "suffix" => "a suffix, as in `32k` (32,000) or `32K` (32,768)",
                "pairs" => "`key=value` pairs",
                "zero" => "`0`",
                _ => "JSON",
            };
            self.during(value, |release| row.covers(release))
        });
        forms.collect()
    }
}

fn fixed_default(rows: Rows<'_>, release: Version) -> Option<&'static str> {
    rows.text(Aspect::Default, release).filter(|&value| value != DEPENDS)
}

/// The default in words, which can say what it depends on.
fn stated_default(rows: Rows<'_>, release: Version) -> Option<&'static str> {
    rows.text(Aspect::Usually, release).or_else(|| fixed_default(rows, release))
}
