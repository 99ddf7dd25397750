//! Reads the packages in a `pip install` command, and writes their checked versions back.

use itertools::Itertools;

use super::ANY_VERSION;
use crate::{
    deploy::requirements::{Specifier, normalized},
    report::Change,
};

const INSTALL: &str = "pip install ";
/// pip's and uv's options whose value could pass for a package's name.
const WITH_VALUE: [&str; 10] = [
    "-r",
    "-c",
    "-e",
    "-t",
    "--target",
    "--python",
    "--no-binary",
    "--only-binary",
    "--torch-backend",
    "--requirement",
];

pub struct PipCommand<'c> {
    /// Up to and including `pip install `.
    head: &'c str,
    arguments: Vec<&'c str>,
    /// The commands that follow it.
    tail: &'c str,
}

/// The name and the specifier in a requirement such as `'torch>=2.7'`.
fn requirement(word: &str) -> Option<(&str, &str)> {
    let word = word.trim_matches(['\'', '"']);
    let (name, specifier) = word.split_at(word.find(['<', '>', '=', '!', '~']).unwrap_or(word.len()));
    let is_name =
        name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "-_[],".contains(c));
    is_name.then_some((name, if specifier.is_empty() { ANY_VERSION } else { specifier }))
}

impl<'c> PipCommand<'c> {
    pub fn parse(command: &'c str) -> Option<Self> {
        let (head, rest) = command.split_at(command.find(INSTALL)? + INSTALL.len());
        let end = [" &&", " |", ";", "\n"].into_iter().filter_map(|mark| rest.find(mark)).min();
        let (arguments, tail) = rest.split_at(end.unwrap_or(rest.len()));
        Some(Self { head, arguments: arguments.split(' ').collect(), tail })
    }

    pub fn upgrades(&self) -> bool {
        self.arguments.iter().any(|word| matches!(*word, "--upgrade" | "-U"))
    }

    /// It installs anew, even if the package is there.
    pub fn reinstalls(&self) -> bool {
        self.head.contains("uninstall ")
            || self.head.contains("venv ")
            || self.arguments.iter().any(|word| word.ends_with("-reinstall"))
    }

    fn requirement_at(&self, at: usize) -> Option<(&'c str, &'c str)> {
        let is_value = self.arguments[..at].last().is_some_and(|option| WITH_VALUE.contains(option));
        requirement(self.arguments[at]).filter(|_| !is_value)
    }

    pub fn packages(&self) -> impl Iterator<Item = (&'c str, &'c str)> {
        (0..self.arguments.len()).filter_map(|at| self.requirement_at(at))
    }

    pub fn names(&self, package: &str) -> bool {
        self.packages().any(|(name, _)| normalized(name) == normalized(package))
    }

    /// The command with these versions, and with vLLM if it is among them.
    pub fn installing(&self, packages: &[Change]) -> String {
        let written = |change: &Change| {
            let to = change.to.as_deref().filter(|to| Specifier::parse(to).is_some_and(|to| !to.is_any()))?;
            // An upgrade takes the newest version anyway.
            let is_implied = self.upgrades() && to.starts_with('>') && !to.contains(',');
            (!is_implied).then(|| shlex::try_quote(&change.written(to)).map(String::from).ok()).flatten()
        };
        let argument = |at: usize| {
            let is_named = |change: &&Change| {
                self.requirement_at(at).is_some_and(|(name, _)| normalized(name) == normalized(&change.setting))
            };
            packages.iter().find(is_named).and_then(written).unwrap_or_else(|| self.arguments[at].to_owned())
        };
        let moves = |change: &&Change| change.setting == "vllm" && (self.upgrades() || written(change).is_some());
        let added = packages.iter().find(moves).filter(|_| !self.names("vllm"));
        let added = added.map(|change| written(change).unwrap_or_else(|| change.setting.clone()));
        format!("{}{}{}", self.head, (0..self.arguments.len()).map(argument).chain(added).join(" "), self.tail)
    }
}

#[cfg(test)]
mod tests {
    use super::{super::package, *};

    #[test]
    fn options_paths_and_addresses_are_no_packages() {
        let command = "pip install -r base ./a.whl 'torch>=2.7' ray[serve] --index-url https://a.example/b && ls x";
        let packages = PipCommand::parse(command).unwrap().packages().collect_vec();
        assert_eq!(packages, [("torch", ">=2.7"), ("ray[serve]", "*")]);
    }

    #[test]
    fn only_the_install_gets_the_versions() {
        let pip = PipCommand::parse("pip uninstall peft && pip install peft; echo peft").unwrap();
        let packages = [package("peft".into(), "<1".into()), package("vllm".into(), ">=0.9".into())];
        assert_eq!(pip.installing(&packages), "pip uninstall peft && pip install 'peft<1' 'vllm>=0.9'; echo peft");
    }
}
