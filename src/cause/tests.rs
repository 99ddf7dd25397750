use rayon::prelude::*;

use super::Detail;
use crate::{Catalogue, Incident};

/// What a summary of many logs shows of one.
fn headline(catalogue: &Catalogue, log: &str, detail: Detail) -> String {
    let mut incident = Incident::new(catalogue, "log");
    incident.detail = detail;
    incident.read("log", log.as_bytes()).unwrap();
    let report = incident.judge().report;
    let root = report.root().map(|root| {
        let fix = root.fixes.first().map(|fix| (&fix.summary, &fix.changes));
        (&root.rule, root.confidence, &root.title, &root.evidence, fix)
    });
    format!("{:?} {root:?}", report.outcome)
}

/// A headline stops at the root, so every example is followed by others that could unseat it.
#[test]
fn a_headline_agrees_with_the_whole_report() {
    let catalogue = Catalogue::builtin();
    let rules = &catalogue.0.rules;
    let logs: Vec<_> = rules.iter().filter_map(|rule| Some((rule, &rule.examples.first()?.log))).collect();
    logs.par_iter().enumerate().for_each(|(index, (rule, log))| {
        let related = logs.iter().filter(|(other, _)| other.is_among(&rule.fallout_of) || rule.is_among(&other.causes));
        let unrelated = [37, 211].map(|step| &logs[(index + 1) * step % logs.len()]);
        for (other, later) in related.take(2).chain(unrelated) {
            let both = format!("{log}\n{later}\n");
            let [short, whole] = [Detail::Headline, Detail::Full].map(|detail| headline(&catalogue, &both, detail));
            assert_eq!(short, whole, "{} before {}", rule.id, other.id);
        }
    });
}
