//! Summarises the `State` of `docker inspect` and `podman inspect`.

use super::{OutlineNode, STOP_SIGNALS, StateSummary};

/// What Docker gives as the time of something that has not happened.
const NEVER: &str = "0001-01-01";
const SIGKILL: i64 = 137;

pub fn summarise(state: &OutlineNode<'_>) -> StateSummary {
    let mut summary = StateSummary::default();
    let Some(was_oom_killed) = state.flag("oomkilled") else { return summary };
    let health = state.child("health").or_else(|| state.child("healthcheck"));
    let is_restarting = state.flag("restarting") == Some(true);
    if state.flag("running") == Some(true) && !is_restarting {
        summary.state = (state.flag("paused") != Some(true)).then_some("running");
        let status = health.map(|health| health.text("status")).filter(|status| !status.is_empty());
        summary.is_ready = status.map(|status| status == "healthy");
        summary.hidden.extend(health.and_then(|health| health.child("log")).map(|probes| probes.lines.clone()));
        return summary;
    }
    // Docker marks every container that has stopped as unhealthy.
    summary.hidden.extend(health.map(|health| health.lines.clone()));
    let was_stopped = state.flag("stoppedbyuser") == Some(true);
    // SIGKILL may come from the kernel's OOM killer, and Podman records a stop even for a container that had crashed.
    let is_complete = match state.text("exitcode").parse::<i64>() {
        Ok(0) => !state.text("startedat").starts_with(NEVER),
        Ok(SIGKILL) | Err(_) => was_stopped,
        Ok(code) => STOP_SIGNALS.contains(&code),
    };
    if is_complete && !is_restarting && !was_oom_killed {
        summary.state = Some("completed");
        summary.hidden.extend(state.child("exitcode").map(|code| code.lines.clone()));
    }
    summary
}
