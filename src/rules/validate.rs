//! The checks on rule files that TOML's own types cannot make.

use std::{fs, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fix, KINDS, Pattern, Role, Rule, RuleError, RuleFile, Trigger, line_at, script, syntax};

/// What is wrong, and the text in the file that is wrong.
struct Fault {
    text: String,
    reason: String,
}

type Checked = Result<(), Fault>;

fn require(holds: bool, text: &str, reason: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(Fault { text: text.to_owned(), reason: reason() }) }
}

/// Spans do not survive deserialising, so the line is found again: the faulty text, after `item`'s name.
fn locate(file: &RuleFile, item: &str, fault: Fault) -> RuleError {
    let source = fs::read_to_string(&file.path).unwrap_or_default();
    let defined = |(at, _): &(usize, &str)| {
        let line = source[..*at].rsplit('\n').next().unwrap_or_default().trim_start();
        line.starts_with("id") || line.starts_with("name")
    };
    let start = source.match_indices(item).find(defined).map_or(0, |(at, _)| at);
    let opening = fault.text.lines().find(|line| !line.is_empty()).unwrap_or_default();
    let offset = start + source[start..].find(opening).unwrap_or(0);
    let reason = if item.is_empty() { fault.reason } else { format!("{item}: {}", fault.reason) };
    RuleError { path: file.path.clone(), line: Some(line_at(&source, offset)), reason }
}

/// A later folder may replace a rule, but within one folder a second use of a name is a mistake.
pub fn unique_ids(files: &[RuleFile]) -> Result<(), RuleError> {
    let mut first_in = FxHashMap::default();
    for file in files {
        let rules = file.rules.iter().map(|rule| ("rule", &rule.id));
        let remedies = file.remedies.iter().filter_map(|remedy| Some(("remedy", remedy.id.as_ref()?)));
        for (sort, id) in rules.chain(remedies).chain(file.values.iter().map(|value| ("value", &value.name))) {
            if let Some(other) = first_in.insert((sort, id), &file.path) {
                let reason = format!("this {sort} is already defined in {other}");
                return Err(locate(file, id, Fault { text: id.clone(), reason }));
            }
        }
    }
    Ok(())
}

/// Checks all but the first `trusted` files, against the names that all of them define.
pub fn files(files: &[RuleFile], trusted: usize) -> Result<(), RuleError> {
    if trusted == files.len() {
        return Ok(());
    }
    let names = Names::of(files);
    let any_group: Vec<&str> = names.rules.values().flat_map(|rule| groups(&rule.patterns)).chain(["item"]).collect();
    for file in &files[trusted..] {
        for rule in &file.rules {
            names.check_rule(rule).map_err(|fault| locate(file, &rule.id, fault))?;
        }
        for remedy in &file.remedies {
            let id = remedy.id.as_deref().unwrap_or_default();
            require(!id.is_empty(), "[[remedy]]", || "a remedy needs an `id`".into())
                .and_then(|()| require(remedy.remedy.is_none(), "use", || "a remedy cannot `use` another".into()))
                .and_then(|()| names.check_fix(remedy, &any_group))
                .map_err(|fault| locate(file, id, fault))?;
        }
        for value in &file.values {
            names.expressions(value.is.iter(), &any_group).map_err(|fault| locate(file, &value.name, fault))?;
        }
        for phase in file.markers.iter().filter_map(|marker| marker.phase.as_deref()) {
            require(names.phases.contains(phase), &format!("\"{phase}\""), || format!("no phase is named `{phase}`"))
                .map_err(|fault| locate(file, "", fault))?;
        }
        for counter in &file.counters {
            require(!counter.text.is_empty() && !counter.text.contains('\n'), "text", || {
                "`text` must be part of one line".into()
            })
            .map_err(|fault| locate(file, &counter.name, fault))?;
        }
    }
    Ok(())
}

fn groups(patterns: &[Arc<Pattern>]) -> impl Iterator<Item = &str> {
    patterns.iter().flat_map(|pattern| &pattern.groups).map(String::as_str)
}

#[derive(Default)]
struct Names<'a> {
    variables: FxHashSet<&'a str>,
    rules: FxHashMap<&'a str, &'a Rule>,
    remedies: FxHashSet<&'a str>,
    phases: FxHashSet<&'a str>,
}

impl<'a> Names<'a> {
    fn of(files: &'a [RuleFile]) -> Self {
        let mut names = Self::default();
        names.variables.extend(script::BUILT_IN_NAMES.into_iter().chain(script::FUNCTIONS));
        for file in files {
            for fact in &file.facts {
                names.variables.extend(groups(&fact.patterns).chain(fact.set.iter().map(|(name, _)| name.as_str())));
            }
            names.variables.extend(file.values.iter().map(|value| value.name.as_str()));
            names.variables.extend(file.counters.iter().map(|counter| counter.name.as_str()));
            names.rules.extend(file.rules.iter().map(|rule| (rule.id.as_str(), rule)));
            names.remedies.extend(file.remedies.iter().filter_map(|remedy| remedy.id.as_deref()));
            names.phases.extend(file.phases.iter().map(|phase| phase.name.as_str()));
        }
        names
    }

    fn check_rule(&self, rule: &Rule) -> Checked {
        let is_kind = |name: &str| KINDS.iter().any(|(kind, _)| *kind == name);
        let well_formed =
            !rule.id.is_empty() && rule.id.chars().all(|c| c.is_ascii_alphanumeric() || "-_/.".contains(c));
        require(well_formed, &rule.id, || "an id is letters, digits and `-_/.`, such as `stack/problem`".into())?;
        require(is_kind(&rule.kind), "kind", || {
            format!("`{}` is not a kind; the kinds are {}", rule.kind, KINDS.map(|(kind, _)| kind).join(", "))
        })?;
        let has_patterns = !rule.patterns.is_empty() || !rule.like.is_empty();
        require(has_patterns == (rule.on == Trigger::Line), &rule.id, || {
            "a rule has either patterns (`match` or `like`) or an `on` other than `line`".into()
        })?;
        require(rule.role == Role::Harmless || !rule.title.is_empty(), &rule.id, || "needs a `title`".into())?;
        require(!rule.routine || rule.role == Role::Harmless, "routine", || {
            "only a harmless rule can be `routine`".into()
        })?;
        require(rule.role != Role::Inconclusive || rule.on == Trigger::End, "inconclusive", || {
            "an inconclusive rule needs `on = \"end\"`".into()
        })?;
        require(rule.per.as_ref().is_none_or(|per| groups(&rule.patterns).any(|group| group == per)), "per", || {
            "`per` must name a group of the rule's patterns".into()
        })?;
        require(!rule.examples.is_empty(), &rule.id, || "needs a `[[rule.example]]`".into())?;
        for name in rule.fallout_of.iter().chain(rule.causes.iter()) {
            require(is_kind(name) || self.rules.contains_key(name.as_str()), name, || {
                format!("`{name}` is neither a kind nor a rule")
            })?;
        }
        for group in groups(&rule.patterns) {
            require(!script::FUNCTIONS.contains(&group), group, || {
                format!("the group `{group}` has the name of a function")
            })?;
        }
        let mut own: Vec<&str> = groups(&rule.patterns).chain(rule.each.as_ref().map(|_| "item")).collect();
        for id in rule.like.iter() {
            let patterns = self.rules.get(id.as_str()).map(|like| like.patterns.as_slice()).unwrap_or_default();
            require(!patterns.is_empty(), id, || format!("`{id}` is not a rule with a `match` of its own"))?;
            own.extend(groups(patterns));
        }
        self.expressions(rule.when.iter().chain(rule.unless.iter()).chain(&rule.each), &own)?;
        self.templates(rule.title.iter().chain(rule.explain.iter()).chain(&rule.at).chain(rule.group.iter()), &own)?;
        rule.fixes.iter().try_for_each(|fix| self.check_fix(fix, &own))
    }

    fn check_fix(&self, fix: &Fix, own: &[&str]) -> Checked {
        if let Some(id) = &fix.remedy {
            require(self.remedies.contains(id.as_str()), id, || format!("no remedy has the id `{id}`"))?;
        }
        let values = fix.set.iter().map(|(_, value)| value);
        self.expressions(fix.when.iter().chain(fix.unless.iter()).chain(values).chain(&fix.changes), own)?;
        let names = fix.set.iter().chain(fix.install.iter()).map(|(name, _)| name).chain(fix.unset.iter());
        let texts = fix.summary.iter().chain(fix.tradeoff.iter()).chain(&fix.command);
        self.templates(names.chain(texts).chain(fix.install.iter().map(|(_, requirement)| requirement)), own)
    }

    fn expressions<'t>(&self, mut texts: impl Iterator<Item = &'t String>, own: &[&str]) -> Checked {
        texts.try_for_each(|text| self.defined(text, syntax::names_in_expression(text), own))
    }

    fn templates<'t>(&self, mut texts: impl Iterator<Item = &'t String>, own: &[&str]) -> Checked {
        texts.try_for_each(|text| self.defined(text, syntax::names_in_template(text), own))
    }

    fn defined(&self, text: &str, used: Result<Vec<String>, String>, own: &[&str]) -> Checked {
        let used = used.map_err(|reason| Fault { text: text.to_owned(), reason })?;
        used.iter().try_for_each(|name| {
            require(self.variables.contains(name.as_str()) || own.contains(&name.as_str()), text, || {
                format!("`{name}` is not a group, fact, value or built-in name (text in an expression goes in quotes)")
            })
        })
    }
}
