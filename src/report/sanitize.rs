//! The one gate between log text and a report: masks secrets and drops control characters.

use std::borrow::Cow;

use super::{Change, Correction, Diagnosis, EditedLaunch, Report, words::shorten};
use crate::safe::{self, Known};

const LONGEST_EVIDENCE: usize = 4000;
const LONGEST_TITLE: usize = 240;
const LONGEST_STEP: usize = 120;
const LONGEST_TEXT: usize = 4000;

/// `text`, fit to show, in at most `longest` characters. It is masked first, so that no secret is cut in half.
pub fn clean(text: &str, longest: usize) -> String {
    shorten(&safe::mask(&safe::printable(text)), longest).into_owned()
}

/// Takes a text that may hold anything, and the most characters that it may keep.
type Visitor<'a> = &'a mut dyn FnMut(&mut String, usize);

fn visit_all<'a>(texts: impl IntoIterator<Item = &'a mut String>, visit: Visitor<'_>) {
    texts.into_iter().for_each(|text| visit(text, LONGEST_TEXT));
}

impl Report {
    pub(crate) fn sanitize(&mut self) {
        self.sanitize_with(Vec::new());
    }

    /// A rule may quote a value without the name that shows it to be a secret. So whatever is a secret in
    /// one place of the report, or among the launch's `secrets`, is masked in every place.
    pub(crate) fn sanitize_with(&mut self, mut secrets: Vec<String>) {
        self.each_text(&mut |text, _| {
            if let Cow::Owned(printable) = safe::printable(text) {
                *text = printable;
            }
        });
        self.hide_secret_settings(&mut secrets);
        self.hide_continued_secrets(&mut secrets);
        self.each_text(&mut |text, _| {
            let spans: Vec<_> = safe::find(text).into_iter().map(|secret| secret.span).collect();
            secrets.extend(spans.iter().map(|span| text[span.clone()].to_owned()));
            if let Cow::Owned(masked) = safe::masked(text, spans) {
                *text = masked;
            }
        });
        let known = Known::new(secrets);
        self.each_text(&mut |text, longest| *text = shorten(&known.mask(text), longest).into_owned());
        let fixes = self.diagnoses.iter_mut().flat_map(|diagnosis| &mut diagnosis.fixes);
        let corrected = fixes.map(|fix| (&mut fix.launch, &mut fix.correction));
        for (launch, correction) in corrected.chain([(&mut self.launch, &mut self.correction)]) {
            gate_launch(launch, correction.as_mut(), &known);
        }
    }

    fn hide_secret_settings(&mut self, secrets: &mut Vec<String>) {
        let mut hide = |name: &str, value: &mut String| {
            // A variable of any name may hold one of the launch's secrets.
            let is_held = !name.starts_with('-') && secrets.contains(value);
            if is_held || safe::is_secret(name, value) {
                secrets.push(std::mem::replace(value, safe::MASK.to_owned()));
            }
        };
        self.deployment.settings.iter_mut().for_each(|(name, value)| hide(name, value));
        for fix in self.diagnoses.iter_mut().flat_map(|diagnosis| &mut diagnosis.fixes) {
            let further = fix.correction.iter_mut().flat_map(|correction| &mut correction.further);
            for Change { setting, from, to, .. } in
                fix.changes.iter_mut().chain(further.flat_map(|one| &mut one.changes))
            {
                from.iter_mut().chain(to).for_each(|value| hide(setting, value));
            }
        }
    }

    /// A logger prefixes each line of a long message, so a key's lines can be steps of their own.
    fn hide_continued_secrets(&mut self, secrets: &mut Vec<String>) {
        let mut lines = safe::Lines::default();
        for step in &mut self.timeline {
            let spans = lines.find(&step.text);
            secrets.extend(spans.iter().map(|span| step.text[span.clone()].to_owned()));
            step.text = safe::masked(&step.text, spans).into_owned();
        }
    }

    /// Every text but a launch's own.
    fn each_text(&mut self, visit: Visitor<'_>) {
        let deployment = &mut self.deployment;
        let setting = |(mut name, mut value)| {
            visit(&mut name, LONGEST_TITLE);
            visit(&mut value, LONGEST_TITLE);
            (name, value)
        };
        deployment.settings = std::mem::take(&mut deployment.settings).into_iter().map(setting).collect();
        let named = [
            &mut deployment.stack,
            &mut deployment.version,
            &mut deployment.vllm_version,
            &mut deployment.model,
            &mut deployment.gpu,
        ];
        named.into_iter().flatten().chain([&mut self.summary]).for_each(|text| visit(text, LONGEST_TITLE));
        visit_all(self.notes.iter_mut().chain([&mut self.source]), visit);
        for step in &mut self.timeline {
            visit(&mut step.text, LONGEST_STEP);
            visit(&mut step.source, LONGEST_TEXT);
        }
        self.diagnoses.iter_mut().for_each(|diagnosis| diagnosis.each_text(visit));
        self.correction.iter_mut().for_each(|correction| correction.each_text(visit));
    }
}

impl Diagnosis {
    fn each_text(&mut self, visit: Visitor<'_>) {
        visit(&mut self.title, LONGEST_TITLE);
        visit_all(self.frames.iter_mut().chain(&mut self.last_seen).chain([&mut self.explanation]), visit);
        for evidence in &mut self.evidence {
            visit(&mut evidence.text, LONGEST_EVIDENCE);
            visit_all(evidence.container.iter_mut().chain(&mut evidence.process).chain([&mut evidence.source]), visit);
        }
        for fix in &mut self.fixes {
            visit_all(
                fix.command.iter_mut().chain(&mut fix.not_applied).chain([&mut fix.summary, &mut fix.tradeoff]),
                visit,
            );
            fix.changes.iter_mut().for_each(|change| change.each_text(visit));
            fix.correction.iter_mut().for_each(|correction| correction.each_text(visit));
        }
    }
}

impl Change {
    fn each_text(&mut self, visit: Visitor<'_>) {
        visit_all(self.from.iter_mut().chain(&mut self.to).chain([&mut self.setting, &mut self.spelled]), visit);
    }
}

impl Correction {
    fn each_text(&mut self, visit: Visitor<'_>) {
        let files = self.diff.iter_mut().flat_map(|hunk| &mut hunk.file);
        visit_all(self.notes.iter_mut().chain(&mut self.blanks).chain(files), visit);
        for further in &mut self.further {
            visit(&mut further.title, LONGEST_TITLE);
            further.changes.iter_mut().for_each(|change| change.each_text(visit));
        }
    }
}

/// A launch has had its secrets found by its own syntax, and masking would break it. If the log shows
/// that it holds another, it is left out.
fn gate_launch(launch: &mut Option<EditedLaunch>, correction: Option<&mut Correction>, known: &Known) {
    launch.take_if(|launch| !launch.is_printable() || !known.find_in(&launch.text).is_empty());
    let hunks = correction.into_iter().flat_map(|correction| &mut correction.diff);
    for line in hunks.flat_map(|hunk| hunk.removed.iter_mut().chain(&mut hunk.added)) {
        *line = known.mask(&safe::printable(line)).into_owned();
    }
}

impl EditedLaunch {
    /// Nothing in it would act on a terminal. It keeps its tabs.
    pub(crate) fn is_printable(&self) -> bool {
        self.text.split('\t').all(|piece| safe::printable(piece) == piece)
    }
}
