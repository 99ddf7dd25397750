//! The one canonical name behind a setting's many spellings.

use itertools::Itertools;

use super::{
    Version,
    table::{Aspect, Rows, SettingsTable},
};

/// Splits `--compilation-config.mode` into its flag, with hyphens for underscores, and its key.
pub(super) fn split_key(name: &str) -> (String, Option<&str>) {
    if !name.starts_with('-') {
        return (name.to_owned(), None);
    }
    match name.split_once('.') {
        Some((flag, key)) => (flag.replace('_', "-"), Some(key)),
        None => (name.replace('_', "-"), None),
    }
}

impl SettingsTable {
    /// The long flag for an alias, a spelling with underscores or an abbreviation. Negations, such
    /// as `--no-enable-lora`, stay negations (see [`Self::negated`]), and other programs' names are kept.
    pub fn canonical(&self, name: &str) -> String {
        let is_refused = name.contains('_') && self.releases_with(Aspect::Underscores).is_empty();
        if is_refused { name.to_owned() } else { self.long_name(name) }
    }

    /// As [`Self::canonical`], for a word that this program is known to get. Any abbreviation that argparse takes in
    /// some release then counts, down to `--tp`.
    pub fn completed(&self, name: &str) -> String {
        let rows = self.rows(name);
        if rows.is_listed() || rows.has(Aspect::Counterpart) || rows.has(Aspect::Note) || !name.starts_with("--") {
            return self.canonical(name);
        }
        let only = |&release: &Version| {
            let rows = self.starting_with(name).filter(|row| row.is_spelling() && row.covers(release));
            rows.map(|row| if row.aspect == Aspect::Alias { row.text } else { row.name }).all_equal_value().ok()
        };
        self.releases().iter().rev().find_map(only).unwrap_or(name).to_owned()
    }

    /// Whether the flag takes several words.
    pub fn takes_several(&self, name: &str) -> bool {
        self.rows(name).has(Aspect::Several)
    }

    fn long_name(&self, name: &str) -> String {
        let (flag, key) = split_key(name);
        let rows = self.rows(&flag);
        let listed = rows.latest(Aspect::Alias).or(rows.is_listed().then_some(&flag));
        let is_another_programs = rows.has(Aspect::ConfusedWith) || rows.has(Aspect::Counterpart);
        let long = listed.or_else(|| self.unabbreviated(&flag).filter(|_| !is_another_programs));
        let Some(long) = long else { return name.to_owned() };
        key.map_or_else(|| long.to_owned(), |key| format!("{long}.{key}"))
    }

    /// The only flag that starts with these two or more words. One word could be any program's.
    fn unabbreviated(&self, words: &str) -> Option<&'static str> {
        words.strip_prefix("--").filter(|words| words.contains('-'))?;
        let prefix = format!("{words}-");
        self.starting_with(&prefix).filter(|row| row.aspect == Aspect::Flag).map(|row| row.name).all_equal_value().ok()
    }

    /// The flag for a keyword of `LLM(...)` or a key of an argument dump; other names are kept.
    pub fn flag_for_keyword(&self, keyword: &str) -> String {
        let flag = format!("--{keyword}");
        if self.rows(&split_key(&flag).0).is_listed() { self.long_name(&flag) } else { keyword.to_owned() }
    }

    /// What the table says of the setting that `name` spells, without any dotted key.
    pub(super) fn rows_of_setting(&self, name: &str) -> Rows<'_> {
        self.rows(&split_key(&self.canonical(name)).0)
    }

    /// Whether any release has this flag, keyword or variable.
    pub fn lists(&self, name: &str) -> bool {
        self.rows_of_setting(name).is_listed()
    }

    /// The settings of the newest release with `part` in their name; those with a meaning on record first.
    pub fn containing(&self, part: &str) -> Vec<&'static str> {
        let plain = |name: &str| name.trim_start_matches('-').replace('_', "-").to_ascii_lowercase();
        let part = plain(part);
        let rows = self.flags_and_variables();
        let current =
            rows.filter(|row| matches!(row.aspect, Aspect::Flag | Aspect::Variable) && row.covers(self.newest()));
        let names = current.map(|row| row.name).filter(|name| plain(name).contains(&part));
        names.sorted_by_cached_key(|name| !self.rows(name).has(Aspect::Means)).collect()
    }

    /// Whether the flag stands without a value.
    pub fn is_switch(&self, name: &str) -> bool {
        let rows = self.rows_of_setting(name);
        let takes = rows.latest(Aspect::Flag);
        !name.contains('.') && (rows.has(Aspect::Negates) || takes.is_some_and(|takes| takes != "value"))
    }

    /// Whether `LLM(...)` or `AsyncEngineArgs` takes it, as opposed to the server alone.
    pub fn is_keyword(&self, name: &str, version: Option<Version>) -> bool {
        let rows = self.rows_of_setting(name);
        version.map_or(rows.has(Aspect::Keyword), |at| rows.holds(Aspect::Keyword, at))
    }

    /// The switch that this spelling turns off: `--enable-lora` for `--no-enable-lora`.
    pub fn negated(&self, name: &str) -> Option<&'static str> {
        let rows = self.rows_of_setting(name);
        rows.latest(Aspect::Negates).filter(|_| !rows.has(Aspect::Flag))
    }

    /// The word that turns a switch off in that release: `--no-enable-chunked-prefill`, or earlier
    /// `--enable-chunked-prefill=false`. `None` where the only way is to leave the switch out.
    pub fn switched_off(&self, name: &str, version: Option<Version>) -> Option<String> {
        let name = self.canonical(name);
        match self.rows(&name).text(Aspect::Flag, version.unwrap_or(self.newest()))? {
            "negation" => Some(format!("--no-{}", name.strip_prefix("--")?)),
            "boolean" => Some(format!("{name}=false")),
            _ => None,
        }
    }
}
