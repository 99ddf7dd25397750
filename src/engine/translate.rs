//! Keeps vLLM's settings and name out of a report on another engine.
//!
//! Most rules were written with vLLM in mind, and many of their messages are not vLLM's alone. Every fix and every text
//! passes through here: a setting with a counterpart is translated, and whatever else is vLLM's is left out.

use itertools::Itertools;
use regex::regex;

use super::context::{Deployment, Scope};
use crate::{
    deploy::{
        Engine, VLLM,
        settings::{SettingsTable, Support},
    },
    launch::{self, Edit},
    report::{Fix, words::summary_of},
};

pub struct Translator<'s> {
    deployment: &'s Deployment,
    engine: Engine,
    /// The error and the launch. What the user's own text names may be named back.
    quotable: String,
}

impl<'s> Translator<'s> {
    /// `None` if vLLM's terms are the right ones.
    pub fn of(scope: &'s Scope) -> Option<Self> {
        let deployment = &scope.context.deployment;
        let engine = Some(deployment.runs()).filter(|&engine| engine != Engine::Vllm)?;
        let members = scope.subject.iter().flat_map(|subject| &subject.error_group.members);
        let lines = members.flat_map(|member| &member.lines).map(|line| line.text.as_str());
        let quotable = lines.chain(deployment.launch.as_deref().map(|launch| launch.text.as_str())).join("\n");
        Some(Self { deployment, engine, quotable })
    }

    fn table(&self) -> &'static SettingsTable {
        self.engine.settings()
    }

    fn is_foreign(&self, name: &str) -> bool {
        let is_vllms = launch::is_engine_flag(name) && VLLM.settings.lists(name);
        name.starts_with(VLLM.settings.variable_prefix) || (is_vllms && !self.table().lists(name))
    }

    /// The edits in the engine's own settings. The error is the name of one that it has no counterpart for.
    pub fn edits(&self, edits: Vec<Edit>) -> Result<Vec<Edit>, String> {
        edits.into_iter().map(|edit| self.edit(edit)).flatten_ok().collect()
    }

    fn edit(&self, edit: Edit) -> Result<Vec<Edit>, String> {
        let (table, version) = (self.table(), self.deployment.engine_version());
        let name = edit.setting.as_str();
        let Some(value) = edit.to.as_deref() else {
            let setting = if self.quotable.contains(name) { name.into() } else { table.own_name(name) };
            let may_be_set = !self.is_foreign(&setting) || self.quotable.contains(name);
            return Ok(may_be_set.then(|| Edit { setting: setting.into_owned(), to: None }).into_iter().collect());
        };
        let Some(changes) = table.translated(name, value, version) else {
            return if self.is_foreign(name) { Err(edit.setting) } else { Ok(vec![edit]) };
        };
        let edits = changes.into_iter().map(|change| {
            let is_left_out = change.value == "false"
                && table.is_switch(&change.name)
                && table.switched_off(&change.name, version).is_none();
            Edit { to: (!is_left_out).then_some(change.value), setting: change.name }
        });
        Ok(edits.collect())
    }

    /// The text with the engine's own flags, and whether anything of vLLM's remains in it.
    fn respelled(&self, text: &str) -> (String, bool) {
        let mut has_foreign = false;
        let terms = regex!(r"(?-u)\b(?:VLLM_[A-Z0-9_]*|vLLM\b|vllm\b)|--[a-z][a-z0-9-]*[a-z0-9]");
        let text = terms.replace_all(text, |found: &regex::Captures| {
            let term = &found[0];
            let is_foreign = term.eq_ignore_ascii_case(VLLM.id) || self.is_foreign(term);
            if !is_foreign || self.quotable.contains(term) {
                return term.to_owned();
            }
            let counterpart = self.table().counterpart(term);
            has_foreign |= counterpart.is_none();
            counterpart.unwrap_or(term).to_owned()
        });
        (text.into_owned(), has_foreign)
    }

    fn phrase(&self, text: &str) -> Option<String> {
        let (text, has_foreign) = self.respelled(text);
        (!has_foreign).then_some(text)
    }

    /// A title says what happened in this log, so it stays true under the engine's name.
    pub fn title(&self, title: &str) -> Option<String> {
        self.phrase(&title.replace(VLLM.name, self.engine.stack().name))
    }

    /// The text without its sentences about vLLM, which need not hold for another engine.
    pub fn prose(&self, text: &str) -> String {
        let paragraph = |text: &str| text.split_inclusive(". ").filter_map(|one| self.phrase(one)).join("");
        let paragraphs = text.split("\n\n").map(|text| paragraph(text).trim_end().to_owned());
        paragraphs.filter(|text| !text.is_empty()).join("\n\n")
    }

    /// A fix whose settings are translated already, with its texts translated too. `None` if it is only for vLLM.
    pub fn fix(&self, mut fix: Fix) -> Option<Fix> {
        for package in fix.changes.iter().filter(|change| change.package) {
            self.phrase(&package.setting)?;
        }
        if let Some(command) = &fix.command {
            fix.command = Some(self.phrase(command)?);
        }
        fix.verify = fix.verify.and_then(|verify| self.phrase(&verify));
        let of_changes = || (!fix.changes.is_empty()).then(|| summary_of(&fix.changes));
        fix.summary = self.phrase(&fix.summary).or_else(of_changes)?;
        let added = fix.changes.iter().filter(|change| change.to.is_some());
        let successors = added.filter_map(|change| self.successor(&change.setting, change.to.as_deref()?));
        fix.tradeoff =
            [self.prose(&fix.tradeoff)].into_iter().chain(successors).filter(|text| !text.is_empty()).join(" ");
        Some(fix)
    }

    /// For an unknown release: what the newest takes in place of a flag that it no longer has.
    fn successor(&self, name: &str, value: &str) -> Option<String> {
        let (table, newest) = (self.table(), Some(self.table().newest()));
        (self.deployment.engine_version().is_none() && table.support(name, None, newest) == Support::No)
            .then_some(())?;
        let written = table.translated(name, value, newest)?.iter().map(|change| table.written(change)).join(" ");
        (!written.contains(name) || written.contains(&format!("{name}-")))
            .then(|| format!("Later releases take `{written}`."))
    }
}
