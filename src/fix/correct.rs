//! Makes a fix in the user's launch, together with whatever else would stop the next start.

use crate::{
    check,
    facts::Deployment,
    launch::{self, Edit, Editor, Launch},
    report::{Correction, Fix, FurtherFix},
};

/// Mending one fault can uncover another, such as a flag that needs a companion.
const MOST_ROUNDS: usize = 4;

/// Gives `fix` its corrected launch, or the reason why it has none.
pub fn correct(fix: &mut Fix, edits: &[Edit], deployment: &Deployment) {
    let Some(launch) = deployment.launch.as_deref().filter(|_| !edits.is_empty()) else { return };
    if launch.is_engine_unknown {
        fix.not_applied = Some(format!(
            "your launch starts {} engines, and the log does not show which of them failed, by its container, model \
             or port; make the changes to that one.",
            launch.engines
        ));
    }
    if edits.iter().all(|edit| is_made_since(edit, deployment)) {
        fix.not_applied = Some("your launch already has this change, so the log is of an earlier start.".to_owned());
        fix.correction = Some(Correction::default());
        return;
    }
    let Some(mut editor) = launch.edit(deployment.version(), edits, deployment.dialect()) else {
        if let Some((line, error)) = (launch.engines == 0).then(|| launch::yaml_error(&launch.text)).flatten() {
            fix.not_applied = Some(format!("your launch was not read: it is not valid YAML at line {line}: {error}."));
        }
        return;
    };
    let (further, left) = mend_the_rest(&mut editor, launch, edits, deployment);
    let edited = editor.finish();
    let mut correction = edited.correction();
    correction.further = further;
    if !left.is_empty() {
        correction
            .notes
            .push(format!("the next start will still fail until you fix this by hand: {}.", left.join("; ")));
    }
    correction.notes.extend(
        launch
            .taken_name
            .iter()
            .map(|name| format!("if the container `{name}` still exists, remove it first, since its name is taken.")),
    );
    (fix.launch, fix.correction) = (edited.whole(), Some(correction));
}

/// The launch has this value and the log shows another: the fix has been made, and not yet tried.
pub fn is_made_since(edit: &Edit, deployment: &Deployment) -> bool {
    let Some((launch, to)) = deployment.launch.as_deref().zip(edit.to.as_deref()) else { return false };
    let is_launched = launch.get(&edit.setting).is_some_and(|own| own.is_argument && own.value.as_deref() == Some(to));
    is_launched && launch.is_given && launch.is_editable && launch.starts_engine() && {
        let log = Deployment::new(&deployment.catalogue, deployment.facts.clone(), None);
        let logged = log.setting(&edit.setting).filter(|logged| !logged.assumed);
        logged.map_or(log.knows_every_argument(), |logged| !logged.equals(to))
    }
}

/// Makes the first fix of each failure that `check` finds in the engine. Gives those, and the titles of the others.
fn mend_the_rest(
    editor: &mut Editor,
    launch: &Launch,
    own: &[Edit],
    deployment: &Deployment,
) -> (Vec<FurtherFix>, Vec<String>) {
    let mut further = Vec::new();
    let engine = launch.engine.unwrap_or(launch.engines.saturating_sub(1));
    for round in 1.. {
        let mut failures = check::failures(&deployment.catalogue, editor.text(), deployment.version_text());
        failures.retain(|failure| failure.engine == engine);
        let mended = further.len();
        for failure in failures.iter().filter(|_| round <= MOST_ROUNDS) {
            // The fix was worked out from the log, which knows more than the tables do.
            let undoes = failure.edits.iter().any(|edit| own.iter().any(|own| own.setting == edit.setting));
            let Some(fix) = failure.diagnosis.fixes.first().filter(|_| !undoes && !failure.edits.is_empty()) else {
                continue;
            };
            if editor.make_all(&failure.edits, failure.dialect, Some(engine)).is_some() {
                let (rule, title) = (failure.diagnosis.rule.clone(), failure.diagnosis.title.clone());
                further.push(FurtherFix { rule, title, changes: fix.changes.clone() });
            }
        }
        if further.len() == mended {
            return (further, failures.into_iter().map(|failure| failure.diagnosis.title).collect());
        }
    }
    (further, Vec::new())
}
