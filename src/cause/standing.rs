//! Decides what became of each error: whether the program got past it, or a shutdown explains it.

use std::sync::Arc;

use super::finding::{Class, Finding};
use crate::{
    observe::{Run, Shutdown, ShutdownRelation, Sighting, Signs},
    rules::Role,
    thresholds::{BUFFERED_LINES, THREAD_LEAD},
};

/// What became of a finding in its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Nothing shows that the program got past it.
    Open,
    /// The program went on working.
    Survived,
    /// It failed one request, not the server.
    OneRequest,
    /// It is part of a shutdown that was asked for.
    AfterShutdown,
}

/// `findings` are in the order of the log.
pub fn of_all(run: &Run, findings: &[Finding<'_>]) -> Vec<Standing> {
    let excused = excused_by_shutdown(run, findings);
    let is_death = |finding: &Finding<'_>| {
        finding.is_final() && run.signs.logged_ready < finding.sighting().last && !died_later(run, finding.sighting())
    };
    let death = findings.iter().zip(&excused).find(|(finding, excused)| !**excused && is_death(finding));
    // Buffered output and responses in flight trail a death, and show no life.
    let signs = death.and_then(|(death, _)| death.sighting().signs_before.as_deref()).unwrap_or(&run.signs);
    let standing = |(finding, is_excused): (&Finding<'_>, bool)| match () {
        () if is_excused => Standing::AfterShutdown,
        () if is_death(finding) => Standing::Open,
        () if died_later(run, finding.sighting()) => Standing::Survived,
        () if failed_one_request(finding) => Standing::OneRequest,
        () if was_survived(run, signs, finding) => Standing::Survived,
        () => Standing::Open,
    };
    findings.iter().zip(excused.iter().copied()).map(standing).collect()
}

/// A process dies once. If it kept working and then died, it had caught what looked uncaught.
fn died_later(run: &Run, sighting: &Sighting) -> bool {
    let is_later_death = |later: &Arc<Sighting>| {
        later.is_uncaught()
            && later.shutdown == ShutdownRelation::Before
            && later.last_by.id == sighting.last_by.id
            && later.first > sighting.last
            && later.signs_before.as_ref().is_some_and(|signs| signs.outlived(sighting))
    };
    sighting.is_uncaught() && run.sightings.iter().any(is_later_death)
}

fn failed_one_request(finding: &Finding<'_>) -> bool {
    matches!(finding.class, Class::Known(Role::Cause | Role::Degraded) | Class::Unknown)
        && finding.scope.phase_in_frames().is_some_and(|phase| phase.one_request)
}

fn was_survived(run: &Run, signs: &Signs, finding: &Finding<'_>) -> bool {
    let sighting = finding.sighting();
    if run.signs.logged_ready > sighting.last {
        return true;
    }
    if finding.class == Class::Known(Role::Wait) {
        return signs.moved_after(sighting);
    }
    let is_outlived = signs.outlived(sighting) || signs.process_went_on_after(sighting);
    // Standard output is flushed at exit, so steps can follow the error that ended a job.
    let is_past_buffer = signs.has_unbuffered_sign_after(sighting) || run.end > sighting.last + BUFFERED_LINES;
    let may_have_ended_it = match finding.class {
        Class::Stray => is_outlived && finding.holds("says_it_is_fatal") && !finding.holds("requests"),
        _ => finding.is_error() && (finding.ended_the_program() || sighting.ended_child_process()),
    };
    if may_have_ended_it {
        return signs.start_up_went_on_after(sighting) || (is_outlived && is_past_buffer);
    }
    if sighting.was_running || !finding.is_error() {
        return is_outlived;
    }
    if run.is_server() && signs.came_up < sighting.last {
        // A server that never came up has served nothing, so responses after its error are another's.
        return signs.start_up_went_on_after(sighting);
    }
    // Before the first step that was flushed, any error may be the last thing that the job did.
    let spares_program = sighting.in_thread
        || finding.was_printed_by_its_script()
        || finding.holds("in_helper_process")
        || (finding.class == Class::Unknown && sighting.has_header);
    signs.start_up_went_on_after(sighting) || (is_outlived && (is_past_buffer || spares_program))
}

/// Once one failure is shown to be no part of the shutdown, the shutdown no longer excuses what
/// followed it, except in the very processes that were asked to stop.
fn excused_by_shutdown(run: &Run, findings: &[Finding<'_>]) -> Vec<bool> {
    let mut excused: Vec<bool> =
        findings.iter().map(|finding| is_part_of_shutdown(finding, run.shutdown.as_ref())).collect();
    let Some(shutdown) = &run.shutdown else { return excused };
    let is_later_failure = |(finding, is_excused): (&Finding<'_>, &bool)| {
        !is_excused && finding.sighting().first > shutdown.last && finding.is_error()
    };
    if findings.iter().zip(&excused).any(is_later_failure) {
        for (finding, is_excused) in findings.iter().zip(&mut excused) {
            let sighting = finding.sighting();
            *is_excused &= sighting.first <= shutdown.last || sighting.shutdown == ShutdownRelation::Asked;
        }
    }
    excused
}

/// `shutdown` is none if the program has come up again since.
fn is_part_of_shutdown(finding: &Finding<'_>, shutdown: Option<&Shutdown>) -> bool {
    let sighting = finding.sighting();
    let is_consequence = matches!(finding.class, Class::Known(Role::Symptom | Role::Wrapper));
    let is_cause = finding.class == Class::Known(Role::Cause);
    let is_before_its_end = shutdown.is_none_or(|shutdown| sighting.first <= shutdown.last);
    match sighting.shutdown {
        // A helper thread loses its peer before the main thread has reported the interrupt, and the
        // tracebacks of several interrupted processes cut each other short.
        ShutdownRelation::Before => {
            let follows = |shutdown: &Shutdown| shutdown.first <= sighting.last + THREAD_LEAD;
            ((sighting.in_thread && is_consequence) || finding.subject.line().is_none())
                && shutdown.is_some_and(follows)
        }
        ShutdownRelation::Unrelated => false,
        ShutdownRelation::Resumed if finding.class == Class::Known(Role::Wait) => false,
        // An interrupt's message is one line; a cause below it is the next start's.
        _ if is_cause && sighting.asks_to_stop => finding.subject.hit().is_none_or(|hit| hit.line == 0),
        _ if sighting.asks_to_stop || !(finding.is_error() || finding.class == Class::Stray) => true,
        ShutdownRelation::Resumed => !is_cause && is_before_its_end,
        _ if finding.rule.in_shutdown && !(is_cause && sighting.is_uncaught()) => true,
        ShutdownRelation::Asked => !is_cause || (sighting.is_timed_in_shutdown && !sighting.is_uncaught()),
        _ if is_cause => false,
        _ if is_before_its_end => true,
        _ if finding.class == Class::Stray && finding.holds("says_it_is_fatal") => false,
        ShutdownRelation::During => is_consequence || !finding.ended_the_program(),
        ShutdownRelation::AfterExit => {
            let is_exit_status = finding.subject.hit().is_some_and(|hit| hit.group("status").is_some());
            let is_straggler = sighting.is_timed_in_shutdown || sighting.in_thread;
            (is_straggler && !finding.ended_the_program())
                || (is_exit_status && shutdown.is_none_or(|shutdown| shutdown.was_raised))
        }
    }
}
