//! The value of a setting, and who says so: the log, the launch, or only the release's default.

use std::collections::BTreeMap;

use super::Deployment;
use crate::{
    parse::repr,
    rules::{Dump, Fact, script::parse_number},
    settings,
};

/// Facts with these prefixes state a flag's value, or a variable's.
const FLAG_FACT: &str = "setting_";
const VARIABLE_FACT: &str = "env_";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InForce {
    pub value: String,
    /// Nothing states it; it is the default.
    pub assumed: bool,
}

impl InForce {
    pub fn equals(&self, value: &str) -> bool {
        same_value(&self.value, value)
    }
}

fn same_value(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other) || parse_number(one).is_some_and(|number| parse_number(other) == Some(number))
}

/// The dumps of settings in the log, oldest first: each with its fact's index, and its pairs.
pub type Logged = Vec<(usize, Vec<repr::Pair>)>;

impl Deployment {
    /// Newest first.
    fn dumps(&self) -> impl Iterator<Item = (&Fact, &[repr::Pair])> {
        let parsed = self
            .logged
            .get_or_init(|| self.facts.dumps.iter().map(|(fact, text)| (*fact, repr::pairs(text))).collect());
        parsed.iter().rev().map(|(fact, pairs)| (&self.catalogue.0.facts[*fact], pairs.as_slice()))
    }

    /// Each value that a dump gives the setting, newest first.
    fn dumped(&self, name: &str) -> impl Iterator<Item = (&str, Dump)> {
        let keyword = name.strip_prefix("--").map(|flag| flag.replace('-', "_"));
        self.dumps().filter_map(move |(fact, pairs)| {
            let renamed = fact.rename.iter().filter(|(_, flag)| *flag == name).map(|(key, _)| key);
            let own = keyword.iter().filter(|keyword| !fact.rename.contains_key(*keyword));
            let (_, value) = renamed.chain(own).find_map(|key| {
                pairs.iter().find(|(found, value)| found == key && value != "None" && value != "null")
            })?;
            Some((value.strip_prefix("torch.").unwrap_or(value), fact.dump))
        })
    }

    /// The canonical names in the dumps that are `wanted`.
    fn dumped_names(&self, wanted: impl Fn(Dump) -> bool) -> impl Iterator<Item = (String, Dump)> {
        self.dumps().filter(move |(fact, _)| wanted(fact.dump)).flat_map(|(fact, pairs)| {
            let name = |key: &str| {
                fact.rename
                    .get(key)
                    .cloned()
                    .or_else(|| Some(settings::from_keyword(key)).filter(|name| name.starts_with("--")))
            };
            pairs.iter().filter_map(move |(key, _)| Some((name(key)?, fact.dump)))
        })
    }

    fn logged(&self, name: &str) -> Option<&str> {
        let fact = match name.strip_prefix("--") {
            Some(flag) => FLAG_FACT.to_owned() + &flag.replace('-', "_"),
            None => VARIABLE_FACT.to_owned() + name,
        };
        self.facts.get(&fact).or_else(|| Some(self.dumped(name).next()?.0))
    }

    fn launched(&self, name: &str) -> Option<String> {
        Some(self.launch.as_ref()?.get(name)?.value.clone().unwrap_or_default())
    }

    /// The log outranks the launch, since a launcher may ignore or override what it was given.
    pub fn stated_setting(&self, name: &str) -> Option<String> {
        self.logged(name).map(str::to_owned).or_else(|| self.launched(name))
    }

    pub fn setting(&self, name: &str) -> Option<InForce> {
        match self.stated_setting(name) {
            Some(value) => Some(InForce { value, assumed: false }),
            None if !self.may_run_vllm() => None,
            None => settings::default(name, self.version()).map(|value| InForce { value, assumed: true }),
        }
    }

    /// The value, if the user is known to have set it.
    pub fn given(&self, name: &str) -> Option<String> {
        self.launched(name).or_else(|| {
            let differs =
                |value: &str| settings::default(name, self.version()).map(|default| !same_value(&default, value));
            let given = match (self.dumped(name).find(|(_, dump)| *dump != Dump::Some), self.logged(name)) {
                (Some((value, Dump::Given)), _) => Some(value),
                (Some((value, _)), _) => differs(value).unwrap_or(value != "false").then_some(value),
                (None, Some(value)) if !name.starts_with("--") => Some(value),
                (None, Some(value)) if !self.knows_every_argument() => differs(value)?.then_some(value),
                (None, _) => None,
            };
            given.map(str::to_owned)
        })
    }

    /// torchrun has flags of the same names as vLLM's, with other defaults and releases.
    pub fn may_run_vllm(&self) -> bool {
        self.stack() != Some("pytorch")
    }

    pub fn knows_every_argument(&self) -> bool {
        self.facts.dumps.iter().any(|(fact, _)| self.catalogue.0.facts[*fact].dump != Dump::Some)
            || self.launch.as_ref().is_some_and(|launch| launch.starts_engine())
    }

    /// There is nothing to remove: the flag is one of vLLM's, and the arguments are known to lack it.
    pub fn is_known_unset(&self, name: &str) -> bool {
        let is_at_default = || {
            let stated = self.stated_setting(name).zip(settings::default(name, self.version()));
            stated.is_some_and(|(value, default)| same_value(&value, &default))
        };
        let is_flag = name.starts_with("--") && settings::is_vllm_setting(name);
        self.given(name).is_none() && is_flag && (self.knows_every_argument() || is_at_default())
    }

    /// Every setting that the user is known to have chosen. A dump of all arguments counts only
    /// where the default is known, since the rest of it is mostly defaults too.
    pub fn chosen_settings(&self) -> BTreeMap<String, String> {
        let of_launch = self.launch.iter().flat_map(|launch| &launch.settings).map(|setting| setting.name.clone());
        let telling =
            |(name, dump): &(String, Dump)| *dump == Dump::Given || settings::default(name, self.version()).is_some();
        let of_log = self.dumped_names(|dump| dump != Dump::Some).filter(telling).map(|(name, _)| name);
        of_launch.chain(of_log).filter_map(|name| self.given(&name).map(|value| (name, value))).collect()
    }

    /// Every setting that the log or the launch states, whoever chose it.
    pub fn stated_settings(&self) -> BTreeMap<String, String> {
        let of_facts = self.facts.facts.keys().filter_map(|fact| {
            let flag = fact.strip_prefix(FLAG_FACT).map(settings::from_keyword);
            flag.or_else(|| fact.strip_prefix(VARIABLE_FACT).map(str::to_owned))
        });
        let names = self.dumped_names(|_| true).map(|(name, _)| name).chain(of_facts);
        let mut stated = self.chosen_settings();
        stated.extend(names.filter_map(|name| self.logged(&name).map(|value| (name, value.to_owned()))));
        stated
    }
}
