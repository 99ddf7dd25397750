//! The checks on rule files that need neither MiniJinja nor a log. The build script runs them on `rules/`.

use std::{cell::OnceCell, collections::BTreeSet, sync::Arc};

use rustc_hash::FxHashMap;
use strum::VariantNames;

use super::{
    FixSpec, Kind, Pattern, Rule, RuleError, RuleFile, RuleRole, ScriptField, SourceFile, Trigger,
    code::{NameUse, ScriptToken, literal_items, name_uses},
    names,
};

#[derive(Debug, Default)]
pub struct Mistakes {
    /// The files cannot be used.
    pub fatal: Vec<RuleError>,
    /// Names that match nothing. They fail the build and `rules test`, but a diagnosis can go on.
    pub typos: Vec<RuleError>,
}

/// A later folder may replace a rule, but within one folder a second use of a name is a mistake.
pub fn unique_ids(files: &[RuleFile]) -> Result<(), RuleError> {
    let mut first_in = FxHashMap::default();
    for file in files {
        let rules = file.rules.iter().map(|rule| ("rule", &rule.id, rule.offset));
        let remedies = file.remedies.iter().filter_map(|remedy| Some(("remedy", remedy.id.as_ref()?, remedy.offset)));
        let values = file.values.iter().map(|value| ("value", &value.name, value.offset));
        for (table, id, offset) in rules.chain(remedies).chain(values) {
            if let Some(other) = first_in.insert((table, id), &file.source_file.path) {
                return Err(file
                    .source_file
                    .error(offset, format!("{id}: this {table} is already defined in {other}")));
            }
        }
    }
    Ok(())
}

/// Checks the `added` files, against the names that they and the `built_in` ones define.
pub fn check(built_in: &[RuleFile], added: &[RuleFile]) -> Mistakes {
    let (defined, mut mistakes) = (Defined::new(built_in, added), Mistakes::default());
    // Remedies and values are evaluated for whichever rule uses them.
    let any_group = defined.rules.values().flat_map(|rule| groups(&rule.patterns)).chain(["item"]).collect();
    for file in added {
        let mut checker =
            FileChecker { defined: &defined, file: &file.source_file, owner: "", mistakes: &mut mistakes };
        for rule in &file.rules {
            checker.owner = &rule.id;
            checker.rule(rule, rule.offset);
        }
        for remedy in &file.remedies {
            checker.owner = remedy.id.as_deref().unwrap_or("[[remedy]]");
            checker.require(remedy.id.is_some(), remedy.offset, "a remedy needs an `id`");
            checker.require(remedy.remedy.is_none(), remedy.offset, "a remedy cannot `use` another");
            checker.fix(remedy);
            checker.scripts(remedy.fields(), &any_group);
        }
        for feature in file.features.iter() {
            checker.owner = &feature.id;
            feature.fixes.iter().for_each(|fix| checker.fix(fix));
            checker.scripts(feature.fields(), &any_group);
        }
        for value in &file.values {
            checker.owner = &value.name;
            checker.scripts(value.fields(), &any_group);
        }
        for phase in file.markers.iter().filter_map(|marker| marker.phase.as_ref()) {
            checker.owner = "[[marker]]";
            checker.refuse(phase.offset, missing(phase, "a phase", defined.phases.iter().copied()));
        }
        for metric in &file.metrics {
            checker.owner = "[[metric]]";
            let counters = || built_in.iter().chain(added).flat_map(|file| &file.counters);
            checker.refuse(metric.offset, metric.mistake(|name| counters().any(|counter| counter.name == name)));
        }
        for counter in &file.counters {
            checker.owner = &counter.name;
            let is_part_of_line = !counter.text.is_empty() && !counter.text.contains('\n');
            checker.require(is_part_of_line, counter.offset, "`text` must be part of one line");
        }
    }
    mistakes
}

fn groups(patterns: &[Arc<Pattern>]) -> impl Iterator<Item = &str> {
    patterns.iter().flat_map(|pattern| &pattern.groups).map(String::as_str)
}

/// The names of a file's facts, values and counters.
pub fn variables_of(file: &RuleFile) -> impl Iterator<Item = &str> {
    let constants = file.facts.iter().flat_map(|fact| fact.set.iter().map(|(name, _)| name));
    let named = constants.chain(file.values.iter().map(|value| &value.name));
    let named = named.chain(file.counters.iter().map(|counter| &counter.name)).map(String::as_str);
    named.chain(file.facts.iter().flat_map(|fact| groups(&fact.patterns)))
}

fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    known.min_by_key(|known| (strsim::osa_distance(name, known), *known))
}

/// The complaint, if `name` is not among the `known` names.
fn missing<'a>(name: &str, what: &str, known: impl Iterator<Item = &'a str> + Clone) -> Option<String> {
    if known.clone().any(|known| known == name) {
        return None;
    }
    let hint = nearest(name, known).map(|nearest| format!("; the nearest is `{nearest}`")).unwrap_or_default();
    Some(format!("`{name}` is not {what}{hint}"))
}

/// As [`missing`], where a rule may also use names of its own: only a near miss is a mistake.
fn near_miss<'a>(name: &str, what: &str, known: impl Iterator<Item = &'a str> + Clone) -> Option<String> {
    let most_edits = (name.len() / 7).min(2);
    if known.clone().any(|known| known == name) {
        return None;
    }
    let is_near = |known: &&str| {
        known.len().abs_diff(name.len()) <= most_edits && strsim::osa_distance(name, known) <= most_edits
    };
    known.clone().find(is_near).and_then(|_| missing(name, what, known))
}

/// The names that the rule files and vdiag define.
#[derive(Default)]
struct Defined<'a> {
    built_in: &'a [RuleFile],
    variables: BTreeSet<&'a str>,
    /// The facts, values and counters of the files being checked.
    added_variables: BTreeSet<&'a str>,
    rules: FxHashMap<&'a str, &'a Rule>,
    remedies: BTreeSet<&'a str>,
    phases: BTreeSet<&'a str>,
    settings: OnceCell<BTreeSet<&'a str>>,
}

impl<'a> Defined<'a> {
    fn new(built_in: &'a [RuleFile], added: &'a [RuleFile]) -> Self {
        let mut defined = Self { built_in, ..Self::default() };
        defined.variables.extend(names::VARIABLES.split(' ').chain(names::FUNCTIONS));
        defined.added_variables.extend(added.iter().flat_map(variables_of));
        for file in built_in.iter().chain(added) {
            defined.variables.extend(variables_of(file));
            defined.rules.extend(file.rules.iter().map(|rule| (rule.id.as_str(), &rule.value)));
            defined.remedies.extend(file.remedies.iter().filter_map(|remedy| remedy.id.as_deref()));
            defined.phases.extend(file.phases.iter().map(|phase| phase.name.as_str()));
        }
        defined
    }

    fn rule_or_kind(&self, name: &str) -> Option<String> {
        missing(name, "a rule or a kind", self.rules.keys().chain(Kind::VARIANTS).copied())
    }

    /// The tables lack the variables of NCCL, Ray and others, so those that built-in fixes set count too.
    fn setting(&self, name: &str) -> Option<String> {
        let known = self.settings.get_or_init(|| {
            let fixes = self.built_in.iter().flat_map(|file| &file.rules).flat_map(|rule| rule.fixes.iter());
            let advised = fixes.flat_map(|fix| fix.set.iter()).map(|(name, _)| name.0.text.as_str());
            advised.chain(names::settings().map(|name| -> &'a str { name })).collect()
        });
        // A flag may have a dotted key, and underscores for hyphens.
        let flag = name.starts_with('-').then(|| name.split('.').next().unwrap_or(name).replace('_', "-"));
        near_miss(flag.as_deref().unwrap_or(name), "a known setting", known.iter().copied())
    }

    /// The misspelt arguments, attributes and phases at one use of a built-in name.
    fn typos(&self, &NameUse { name, before, after }: &NameUse<'_, '_>, groups: &BTreeSet<&str>) -> Vec<String> {
        use ScriptToken::{Quoted, Symbol, Word};
        let literals = |tokens| literal_items(tokens).into_iter().filter_map(ScriptToken::unquoted);
        let phase = |name| missing(name, "a phase", self.phases.iter().copied().chain(["unknown"]));
        let attribute = match after {
            [Symbol("."), Word(attribute), ..] => Some(*attribute),
            [Symbol("["), key, Symbol("]"), ..] => key.unquoted(),
            _ => None,
        };
        let typo = match (name, attribute) {
            ("seen", _) => return literals(after).filter_map(|id| self.rule_or_kind(id)).collect(),
            ("setting" | "given" | "supports", _) => literals(after).next().and_then(|name| self.setting(name)),
            ("times", _) => literals(after).find_map(|fact| missing(fact, "a fact", self.variables.iter().copied())),
            ("shape", Some(key)) => missing(key, "an attribute of `shape`", names::SHAPE_ATTRIBUTES.split(' ')),
            ("card", Some(key)) => missing(key, "an attribute of `card`", names::CARD_ATTRIBUTES.split(' ')),
            ("timing", Some(key)) => missing(key, "an attribute of `timing`", names::TIMING_ATTRIBUTES.split(' ')),
            ("training", Some(key)) => {
                missing(key, "an attribute of `training`", names::TRAINING_ATTRIBUTES.split(' '))
            }
            ("series", Some(key)) => missing(key, "an attribute of `series`", names::SERIES_ATTRIBUTES.split(' ')),
            ("memory", Some(key)) => missing(key, "an attribute of `memory`", names::MEMORY_ATTRIBUTES.split(' ')),
            ("last" | "peak", Some(key)) => missing(key, "a group of the rule's patterns", groups.iter().copied()),
            ("item", Some(key)) => {
                let known: Vec<_> = names::ITEM_ATTRIBUTES.split(' ').map(|key| format!("item.{key}")).collect();
                near_miss(&format!("item.{key}"), "a known attribute", known.iter().map(String::as_str))
            }
            ("phase", _) => match (before, after) {
                (_, [Word("in"), list @ ..] | [Word("not"), Word("in"), list @ ..]) => {
                    return literals(list).filter_map(phase).collect();
                }
                (_, [Symbol("==" | "!="), other @ Quoted(_), ..]) | ([.., other, Symbol("==" | "!=")], _) => {
                    other.unquoted().and_then(phase)
                }
                _ => None,
            },
            _ => None,
        };
        typo.into_iter().collect()
    }
}

/// Checks the tables of one file.
struct FileChecker<'c, 'a> {
    defined: &'c Defined<'a>,
    file: &'c SourceFile,
    /// The id of the table being checked.
    owner: &'c str,
    mistakes: &'c mut Mistakes,
}

impl FileChecker<'_, '_> {
    fn refuse(&mut self, offset: usize, reason: Option<String>) {
        self.mistakes.fatal.extend(reason.map(|reason| self.file.error(offset, format!("{}: {reason}", self.owner))));
    }

    fn require(&mut self, holds: bool, offset: usize, reason: &str) {
        self.refuse(offset, (!holds).then(|| reason.to_owned()));
    }

    fn rule(&mut self, rule: &Rule, offset: usize) {
        let is_id = !rule.id.is_empty() && rule.id.chars().all(|c| c.is_ascii_alphanumeric() || "-_/.".contains(c));
        let has_patterns = !rule.patterns.is_empty() || !rule.like.is_empty();
        let mut own: BTreeSet<&str> = groups(&rule.patterns).collect();
        for (holds, reason) in [
            (is_id, "an id is letters, digits and `-_/.`, such as `stack/problem`"),
            (
                has_patterns == (rule.on == Trigger::Line) || rule.on == Trigger::Series,
                "needs either `match` or `like`, or an `on` other than `line`",
            ),
            (rule.role == RuleRole::Harmless || !rule.title.is_empty(), "needs a `title`"),
            (rule.role == RuleRole::Harmless || !rule.routine, "only a harmless rule can be `routine`"),
            (
                rule.role != RuleRole::Inconclusive || rule.on == Trigger::End || rule.on.reads_series(),
                "an inconclusive rule needs `on = \"end\"`, or one that reads a series",
            ),
            (rule.per.as_deref().is_none_or(|per| own.contains(per)), "`per` must name a group of the rule's patterns"),
            (!names::FUNCTIONS.iter().any(|name| own.contains(name)), "a group has the name of a function"),
            (!rule.examples.is_empty(), "needs a `[[rule.example]]`"),
        ] {
            self.require(holds, offset, reason);
        }
        for name in rule.fallout_of.iter().chain(rule.causes.iter()) {
            self.refuse(name.offset, self.defined.rule_or_kind(name));
        }
        let rules = &self.defined.rules;
        for id in rule.like.iter() {
            let with_patterns = rules.iter().filter(|(_, rule)| !rule.patterns.is_empty()).map(|(id, _)| *id);
            self.refuse(id.offset, missing(id, "a rule with a `match` of its own", with_patterns));
            own.extend(rules.get(id.as_str()).into_iter().flat_map(|like| groups(&like.patterns)));
        }
        own.extend(rule.each.as_ref().map(|_| "item"));
        rule.fixes.iter().for_each(|fix| self.fix(fix));
        self.scripts(rule.fields(), &own);
    }

    fn fix(&mut self, fix: &FixSpec) {
        if let Some(id) = &fix.remedy {
            self.refuse(id.offset, missing(id, "a remedy", self.defined.remedies.iter().copied()));
        }
        for script in fix.set.iter().map(|(name, _)| &name.0).filter(|name| !name.text.contains('{')) {
            let error = |typo| ScriptField { key: "set", script }.error(self.file, self.owner, typo);
            self.mistakes.typos.extend(self.defined.setting(&script.text).map(error));
        }
    }

    /// `own` are the variables that these scripts have beside those of every rule.
    fn scripts(&mut self, fields: Vec<ScriptField<'_>>, own: &BTreeSet<&str>) {
        let Defined { variables, added_variables, .. } = self.defined;
        for field in fields {
            let error = |reason| field.error(self.file, self.owner, reason);
            for used in name_uses(&field.script.tokens()) {
                let is_own = own.contains(used.name);
                if !is_own && !variables.contains(used.name) {
                    let what = "a group, fact, value or built-in name (text in an expression goes in quotes)";
                    self.mistakes
                        .fatal
                        .extend(missing(used.name, what, own.iter().chain(variables).copied()).map(error));
                } else if used.name == "item" || !(is_own || added_variables.contains(used.name)) {
                    self.mistakes.typos.extend(self.defined.typos(&used, own).into_iter().map(error));
                }
            }
        }
    }
}
