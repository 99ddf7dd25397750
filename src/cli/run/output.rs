//! All that `vdiag run` itself writes: to standard error, and to Kubernetes' termination log.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use colored::Color;

use super::fixes::{Applied, Plan};
use crate::{
    cli::{invocation::Invocation, options::Options},
    report::{
        Applicability, Report,
        human::Page,
        redact,
        words::{counted, summary_of},
    },
};

/// The kubelet reads no more.
const TERMINATION_BYTES: usize = 4096;

pub struct Output<'a> {
    options: &'a Options,
    termination_log: &'a Path,
    /// What vdiag last put there.
    summary: String,
}

impl<'a> Output<'a> {
    pub fn new(options: &'a Options, termination_log: &'a Path) -> Self {
        Self { options, termination_log, summary: String::new() }
    }

    fn page(&self, fill: impl FnOnce(&mut Page)) {
        let mut page = Page::new(self.options.style_on_stderr());
        fill(&mut page);
        _ = io::stderr().write_all(page.text.as_bytes());
    }

    pub fn say(&self, text: &str) {
        self.page(|page| page.labelled("vdiag:", Color::Cyan, &redact::mask(&redact::printable(text))));
    }

    /// `lead` says what has become of the program.
    pub fn report(&mut self, lead: &str, report: &Report) {
        // The program's last line may be unfinished.
        self.page(|page| page.line(""));
        self.say(lead);
        _ = self.options.render(report, self.options.style_on_stderr()).map(|text| io::stderr().write_all(&text));
        if matches!(report.outcome, crate::report::Outcome::Ok) {
            return;
        }
        self.set_summary(&summary(report));
    }

    pub fn plan(&self, plan: &Plan) {
        self.page(|page| {
            for Applied { diagnosis, fix } in &plan.applied {
                page.labelled("vdiag: fixing:", Color::Cyan, &format!("{} [{}]", diagnosis.title, diagnosis.rule));
                if fix.diff().next().is_none() {
                    page.wrapped("  ", "  ", &summary_of(&fix.changes));
                }
                fix.diff().for_each(|(sign, text)| page.signed("  ", sign, &text));
                let cost = match (fix.applicability, fix.tradeoff.as_str()) {
                    (Applicability::Safe, note) => format!("cost: none. {note}"),
                    (_, "") => "cost: some capacity or speed.".to_owned(),
                    (_, cost) => format!("cost: {cost}"),
                };
                page.wrapped("  ", "  ", &cost);
            }
            for (diagnosis, reason) in &plan.left {
                let text = format!("{} [{}]: {reason}.", diagnosis.title, diagnosis.rule);
                page.labelled("vdiag: not fixed:", Color::Yellow, &text);
            }
        });
    }

    /// The command is neither wrapped nor indented, so that it can be pasted.
    pub fn launch(&self, lead: &str, changes: usize, command: &Invocation) {
        let variables = command.variables_to_set();
        let first = if variables.is_empty() { String::new() } else { format!("; set {} first", variables.join(", ")) };
        self.say(&format!("{lead}, with {}{first}:", counted(changes as u64, "change")));
        self.page(|page| page.line(command.shown()));
    }

    /// Replaces vdiag's part of the termination log, after whatever the program has written there.
    pub fn set_summary(&mut self, summary: &str) {
        if (summary.is_empty() && self.summary.is_empty()) || !self.termination_log.is_file() {
            return;
        }
        let Ok(present) = fs::read(self.termination_log) else { return };
        let own = present.strip_suffix(self.summary.as_bytes()).unwrap_or(&present);
        let gap = if own.is_empty() || own.ends_with(b"\n") || summary.is_empty() { "" } else { "\n" };
        let summary = gap.to_owned() + summary;
        summary[..summary.floor_char_boundary(TERMINATION_BYTES.saturating_sub(own.len()))]
            .clone_into(&mut self.summary);
        // The file is a mount, so it cannot be replaced.
        let file = File::options().write(true).truncate(true).open(self.termination_log);
        _ = file.and_then(|mut file| file.write_all(&[own, self.summary.as_bytes()].concat()));
    }
}

/// The cause, the first fix and the explanation: what matters most comes first, since the end may be cut.
fn summary(report: &Report) -> String {
    let mut lines = vec![format!("{}: {}", report.outcome.as_str(), report.summary)];
    if let Some(root) = report.root() {
        lines[0].extend([" [", &root.rule, "]"]);
        if let Some(fix) = root.fixes.first() {
            let (own, changes) = (fix.own_summary(), summary_of(&fix.changes));
            let parts = [&*own, &changes, fix.command.as_deref().unwrap_or_default(), &fix.tradeoff];
            lines.push(
                parts.into_iter().filter(|part| !part.is_empty()).fold("fix:".to_owned(), |all, part| all + " " + part),
            );
        }
        lines.push(root.explanation.replace("\n\n", " "));
        lines.extend(root.evidence.first().map(|evidence| format!("line {}: {}", evidence.line, evidence.text)));
    }
    lines.join("\n") + "\n"
}
