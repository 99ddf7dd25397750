//! Decides what became of each error: whether the program survived it, or a shutdown explains it.

use std::sync::Arc;

use super::finding::{Class, Finding, Recovery};
use crate::{
    engine::{
        observe::{ErrorGroup, Run, Shutdown, ShutdownRelation, Signs},
        thresholds::{BUFFERED_LINES, THREAD_LEAD},
    },
    rules::RuleRole,
};

/// `findings` are in the order of the log.
pub fn of_all(run: &Run, findings: &[Finding<'_>]) -> Vec<Recovery> {
    let excused = excused_by_shutdown(run, findings);
    let is_death = |finding: &Finding<'_>| {
        finding.is_final()
            && run.signs.logged_ready < Some(finding.error_group().last)
            && !died_later(run, finding.error_group())
    };
    let death = findings.iter().zip(&excused).find(|(finding, excused)| !**excused && is_death(finding));
    // Buffered output and responses in flight can follow a fatal error, so only earlier signs of life count.
    let signs = death.and_then(|(death, _)| death.error_group().signs_before.as_deref()).unwrap_or(&run.signs);
    let recovery = |(finding, is_excused): (&Finding<'_>, bool)| match () {
        () if is_excused => Recovery::AfterShutdown,
        () if is_death(finding) => Recovery::Open,
        () if died_later(run, finding.error_group()) => Recovery::Survived,
        () if failed_one_request(finding) => Recovery::OneRequest,
        () if was_survived(run, signs, finding) => Recovery::Survived,
        () => Recovery::Open,
    };
    findings.iter().zip(excused.iter().copied()).map(recovery).collect()
}

/// True for an error that looks uncaught, although its process kept working and died later.
fn died_later(run: &Run, group: &ErrorGroup) -> bool {
    let is_later_death = |later: &Arc<ErrorGroup>| {
        later.is_uncaught()
            && later.shutdown == ShutdownRelation::Before
            && later.last_by.id == group.last_by.id
            && later.first > group.last
            && later.signs_before.as_ref().is_some_and(|signs| signs.outlived(group))
    };
    group.is_uncaught() && run.error_groups.iter().any(is_later_death)
}

fn failed_one_request(finding: &Finding<'_>) -> bool {
    matches!(finding.class, Class::Known(RuleRole::Cause | RuleRole::Degraded) | Class::Unknown)
        && finding.scope.phase_in_frames().is_some_and(|phase| phase.one_request)
}

/// Whether the signs of life after a finding are enough. An error that may have ended the program needs stronger ones.
fn was_survived(run: &Run, signs: &Signs, finding: &Finding<'_>) -> bool {
    let group = finding.error_group();
    if run.signs.logged_ready > Some(group.last) {
        return true;
    }
    if finding.class == Class::Known(RuleRole::Wait) {
        return signs.moved_after(group);
    }
    let is_outlived = signs.outlived(group) || signs.process_went_on_after(group);
    // Standard output is flushed at exit, so steps can follow the error that ended a job.
    let is_past_buffer = signs.has_unbuffered_sign_after(group) || run.end > group.last + BUFFERED_LINES;
    let may_have_ended_it = match finding.class {
        Class::Stray => is_outlived && finding.holds("says_it_is_fatal") && !finding.holds("requests"),
        _ => finding.is_error() && (finding.ended_the_program() || group.ended_child_process()),
    };
    if may_have_ended_it {
        return signs.start_up_went_on_after(group) || (is_outlived && is_past_buffer);
    }
    if group.was_running || !finding.is_error() {
        return is_outlived;
    }
    if run.is_server() && signs.came_up < Some(group.last) {
        // A server that never came up has served nothing, so responses after its error come from another server.
        return signs.start_up_went_on_after(group);
    }
    // Before the first step that was flushed, any error may be the last thing that the job did.
    let is_survivable = group.in_thread
        || finding.was_printed_by_its_script()
        || finding.holds("in_helper_process")
        || (finding.class == Class::Unknown && group.has_header);
    signs.start_up_went_on_after(group) || (is_outlived && (is_past_buffer || is_survivable))
}

/// Which findings a shutdown explains. If any failure follows that it does not explain, then after its
/// last line it explains only the errors of the processes that were asked to stop.
fn excused_by_shutdown(run: &Run, findings: &[Finding<'_>]) -> Vec<bool> {
    let mut excused: Vec<bool> =
        findings.iter().map(|finding| is_part_of_shutdown(finding, run.shutdown.as_ref())).collect();
    let Some(shutdown) = &run.shutdown else { return excused };
    let is_later_failure = |(finding, is_excused): (&Finding<'_>, &bool)| {
        !is_excused && finding.error_group().first > shutdown.last && finding.is_error()
    };
    if findings.iter().zip(&excused).any(is_later_failure) {
        for (finding, is_excused) in findings.iter().zip(&mut excused) {
            let group = finding.error_group();
            // SGLang ends a shutdown by killing itself, and the shell then says so.
            let ends_it = finding.rule.in_shutdown && group.last == shutdown.last + 1;
            *is_excused &= group.first <= shutdown.last || group.shutdown == ShutdownRelation::Asked || ends_it;
        }
    }
    excused
}

/// `shutdown` is none if the program has come up again since.
fn is_part_of_shutdown(finding: &Finding<'_>, shutdown: Option<&Shutdown>) -> bool {
    let group = finding.error_group();
    let is_consequence = matches!(finding.class, Class::Known(RuleRole::Symptom | RuleRole::Wrapper));
    let is_cause = finding.class == Class::Known(RuleRole::Cause);
    let is_before_its_end = shutdown.is_none_or(|shutdown| group.first <= shutdown.last);
    match group.shutdown {
        // A helper thread loses its peer before the main thread has reported the interrupt, and the
        // tracebacks of several interrupted processes cut each other short.
        ShutdownRelation::Before => {
            let follows = |shutdown: &Shutdown| shutdown.first <= group.last + THREAD_LEAD;
            ((group.in_thread && is_consequence) || finding.subject.line().is_none()) && shutdown.is_some_and(follows)
        }
        ShutdownRelation::Unrelated => false,
        ShutdownRelation::Resumed if finding.class == Class::Known(RuleRole::Wait) => false,
        // An interrupt's message is one line, so a cause below it belongs to the next start.
        _ if is_cause && group.asks_to_stop => finding.subject.hit().is_none_or(|hit| hit.line == 0),
        _ if group.asks_to_stop || !(finding.is_error() || finding.class == Class::Stray) => true,
        ShutdownRelation::Resumed => !is_cause && is_before_its_end,
        _ if finding.rule.in_shutdown && !(is_cause && group.is_uncaught()) => true,
        ShutdownRelation::Asked => !is_cause || (group.is_timed_in_shutdown && !group.is_uncaught()),
        _ if is_cause => false,
        _ if is_before_its_end => true,
        _ if finding.class == Class::Stray && finding.holds("says_it_is_fatal") => false,
        ShutdownRelation::During => is_consequence || !finding.ended_the_program(),
        ShutdownRelation::AfterExit => {
            let is_exit_status = finding.subject.hit().is_some_and(|hit| hit.group("status").is_some());
            let is_leftover = group.is_timed_in_shutdown || group.in_thread;
            (is_leftover && !finding.ended_the_program())
                || (is_exit_status && shutdown.is_none_or(|shutdown| shutdown.was_raised))
        }
    }
}
