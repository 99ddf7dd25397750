//! What a reader who has neither the log nor the machine needs beside the diagnosis.

use itertools::Itertools;
use serde::Serialize;

use super::{Report, words::counted};

/// It is gathered only for `--format html` and `--format markdown -v`, and is not in the JSON.
#[derive(Clone, Debug, Default)]
pub(crate) struct Background {
    /// Further versions and hardware, each with its label.
    pub facts: Vec<(&'static str, String)>,
    /// The launch as it was given or logged.
    pub launch: Option<String>,
    pub passage: Option<Passage>,
}

/// Lines of the log as they were written: an error's traceback and what came before it, or else the log's end.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Passage {
    pub source: String,
    /// The number of the first line shown.
    pub line: u64,
    pub lines: Vec<String>,
    /// Earlier lines, which are never shown. A secret, such as a private key, may begin among them.
    #[serde(skip)]
    pub lead: Vec<String>,
    pub is_of_error: bool,
    /// How many lines of other processes were left out of the traceback.
    pub of_others: u64,
}

impl Passage {
    pub fn title(&self) -> &'static str {
        if self.is_of_error { "The log up to the error" } else { "The end of the log" }
    }

    /// `from line 12`, and what was left out.
    pub fn about(&self) -> String {
        let others = (self.of_others > 0)
            .then(|| format!(", without {} that other processes wrote between", counted(self.of_others, "line")));
        format!("from line {}{}", self.line, others.unwrap_or_default())
    }

    /// At most about `room` bytes. The middle goes first, since a traceback's two ends say most.
    pub fn text_within(&self, room: usize) -> String {
        let fitting = |lines: &mut dyn Iterator<Item = &String>, room: usize| {
            lines.scan(room, |left, line| left.checked_sub(line.len() + 1).map(|rest| *left = rest)).count()
        };
        if fitting(&mut self.lines.iter(), room) == self.lines.len() {
            return self.lines.join("\n");
        }
        let head = fitting(&mut self.lines.iter(), room / 2);
        let resumes = self.lines.len() - fitting(&mut self.lines.iter().rev(), room / 2);
        let gap = format!("[… {} left out …]", counted((resumes - head) as u64, "line"));
        self.lines[..head].iter().chain([&gap]).chain(&self.lines[resumes..]).join("\n")
    }
}

impl Report {
    /// Software and hardware, each with its label.
    pub(crate) fn environment(&self) -> Vec<(&'static str, String)> {
        let deployment = &self.deployment;
        // A bug report needs the build, as in `0.11.0+cu129`, which the headline leaves out.
        let build = deployment.version.as_ref().and_then(|version| version.find('+').map(|at| &version[at..]));
        let mut software = deployment.software();
        software.iter_mut().take(1).for_each(|stack| *stack += build.unwrap_or_default());
        let rows = [
            ("Software", Some(software.join(" with ")).filter(|text| !text.is_empty())),
            ("Model", deployment.model.clone()),
            ("GPU", deployment.gpu.clone()),
            ("GPU count", deployment.gpu_count.map(|count| count.to_string())),
            ("Memory of one GPU", deployment.gpu_gib.map(|gib| format!("{gib:.2} GiB"))),
        ];
        let facts = self.background.0.iter().flat_map(|background| background.facts.iter().cloned());
        let known = rows.into_iter().filter_map(|(label, value)| Some((label, value?))).chain(facts);
        known.chain([("vdiag", env!("CARGO_PKG_VERSION").to_owned())]).collect()
    }

    /// What a maintainer would ask for first, if the input does not state it.
    pub(crate) fn not_stated(&self) -> Option<String> {
        let background = self.background.0.as_ref()?;
        let lacks = |label: &str| background.facts.iter().all(|(known, _)| *known != label);
        let wanted = [
            ("the release", self.deployment.version.is_none()),
            ("the GPU's name", self.deployment.gpu.is_none()),
            ("the driver", lacks("Driver")),
            ("PyTorch's version", lacks("PyTorch") && self.deployment.stack.as_deref() != Some("pytorch")),
        ];
        let missing = wanted.into_iter().filter(|(_, is_missing)| *is_missing).map(|(name, _)| name).join(", ");
        let command = match self.deployment.stack.as_deref() {
            Some("vllm") => "vllm collect-env",
            _ => "python -m torch.utils.collect_env",
        };
        (!missing.is_empty()).then(|| format!("Not in the input: {missing}. `{command}` prints the environment."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_passage_loses_its_middle() {
        let passage = Passage { lines: (10..20).map(|number| number.to_string()).collect(), ..Passage::default() };
        assert_eq!(passage.text_within(30).lines().count(), 10);
        assert_eq!(passage.text_within(12), "10\n11\n[… 6 lines left out …]\n18\n19");
    }
}
