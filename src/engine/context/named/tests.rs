use itertools::Itertools;

use crate::{Catalogue, Incident};

/// Each row of `cases.txt` is `message => first fix`, with `launch: ` lines between them.
#[test]
fn a_message_leads_to_the_change_that_it_asks_for() {
    let (catalogue, mut launch, mut wrong) = (Catalogue::builtin(), "", Vec::new());
    for row in include_str!("cases.txt").lines().filter(|row| !row.is_empty() && !row.starts_with('#')) {
        let Some((message, expected)) = row.rsplit_once(" => ") else {
            launch = row.strip_prefix("launch:").expect("a row is a case or a launch").trim();
            continue;
        };
        let mut incident = Incident::new(&catalogue, "log");
        if !launch.is_empty() {
            incident.set_launch(launch);
        }
        incident.read("log", message.replace("\\n", "\n").as_bytes()).unwrap();
        let report = incident.report();
        let changes = report.root().and_then(|root| root.fixes.first()).map_or(&[][..], |fix| &fix.changes);
        let made =
            changes.iter().map(|one| format!("{} {}", one.setting, one.to.as_deref().unwrap_or("removed"))).join(", ");
        if made != expected.replace("nothing", "") {
            wrong.push(format!("{row}\n    but: {made} [{:?}]", report.root().map(|root| &root.rule)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
