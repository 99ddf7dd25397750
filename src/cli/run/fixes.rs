//! Chooses the fixes that `--fix` may apply, and makes the next launch.

use std::sync::Arc;

use itertools::Itertools;

use crate::{
    Catalogue,
    cli::{doctor, invocation::Invocation, machine},
    deploy::{Engine, settings},
    launch::Edit,
    report::{Applicability, Confidence, Diagnosis, Fix, Report, Role},
};

/// The most fixes made before one start.
const MOST_FIXES: usize = 32;

/// A fix that was applied, and what it is for.
#[derive(Clone)]
pub struct Applied {
    pub diagnosis: Diagnosis,
    pub fix: Fix,
}

pub struct Plan {
    pub command: Invocation,
    pub applied: Vec<Applied>,
    /// What the check still finds wrong with the command, and why each is left.
    pub left: Vec<(Diagnosis, String)>,
}

#[derive(Clone)]
pub struct Fixer {
    pub catalogue: Catalogue,
    /// As the user named them.
    pub kept: Vec<String>,
    pub started: Vec<Invocation>,
    /// Settings that were changed on the evidence of a log, which a check's estimates must not undo.
    pub proven: Vec<String>,
}

/// One name for `-tp`, `tensor_parallel_size` and SGLang's `--tp` and `--tp-size`, and for a JSON flag and its keys.
fn identity(name: &str) -> String {
    let is_bare_flag = name.starts_with(|c: char| c.is_ascii_lowercase());
    let name = if is_bare_flag { format!("--{name}") } else { name.to_owned() };
    let name = settings::negated(&name).map_or_else(|| settings::canonical(&name), str::to_owned);
    let name = name.split(['.', '=']).next().unwrap_or_default().replace('_', "-");
    let sglang = Engine::Sglang.settings();
    sglang.own_name(&sglang.completed(&name)).into_owned()
}

/// Whether a name given to `--keep` may be a setting at all, and is no typing error.
pub fn may_be_setting(name: &str, command: &Invocation) -> bool {
    let own = identity(name);
    !own.starts_with('-')
        || [Engine::Vllm, Engine::Sglang].iter().any(|engine| engine.settings().lists(&own))
        || command.text().replace('_', "-").contains(own.trim_start_matches('-'))
}

impl Fixer {
    /// The command with the first usable fix of a finding, or why there is none.
    fn mend(
        &self,
        command: &Invocation,
        diagnosis: &Diagnosis,
        report: &Report,
        is_allowed: impl Fn(&Fix, &Invocation) -> Result<(), String>,
    ) -> Result<(Invocation, Applied), String> {
        let deployment = &report.deployment;
        let own = deployment.version.as_deref().filter(|_| deployment.stack.as_deref() == Some("vllm"));
        let attempt = |fix: &Fix| {
            match fix.applicability {
                Applicability::Safe | Applicability::Tradeoff => {}
                Applicability::Diagnostic => return Err("the fix only gathers evidence".to_owned()),
                _ => return Err("the fix needs a person".to_owned()),
            }
            if fix.changes.is_empty() || fix.command.is_some() || fix.changes.iter().any(|change| change.package) {
                return Err("the fix is more than a change of settings".to_owned());
            }
            // NIM and verl have names of their own for a setting.
            let is_changed = |name: &&String| {
                fix.changes.iter().any(|change| change.spelled == **name || identity(&change.setting) == identity(name))
            };
            if let Some(name) = self.kept.iter().find(is_changed) {
                return Err(format!("the fix changes `{name}`, which --keep names"));
            }
            let edits =
                fix.changes.iter().map(|it| Edit { setting: it.setting.clone(), to: it.to.clone() }).collect_vec();
            let Some(next) = command.edited(&edits, deployment.vllm_version.as_deref().or(own)) else {
                let names = fix.changes.iter().map(|change| format!("`{}`", change.spelled)).join(" and ");
                return Err(format!("vdiag cannot change {names} in this command"));
            };
            if next.is_like(command) || self.started.iter().any(|earlier| earlier.is_like(&next)) {
                return Err("the fix gives a launch that has failed already".to_owned());
            }
            is_allowed(fix, &next)?;
            Ok((next, Applied { diagnosis: diagnosis.clone(), fix: fix.clone() }))
        };
        diagnosis.fixes.iter().map(attempt).find_or_first(Result::is_ok).unwrap_or(Err("no fix is known".to_owned()))
    }

    /// Fixes all that the launch checks and the machine's facts show, one finding at a time: a fix can uncover another
    /// fault, or cure it.
    pub fn checked(&self, command: Invocation) -> Plan {
        let read = |command: &Invocation| {
            Arc::new(if command.is_local() {
                machine::read(command, None)
            } else {
                crate::deploy::MachineFacts::default()
            })
        };
        let (mut facts, mut seen) = (read(&command), vec![command.clone()]);
        let mut plan = Plan { command, applied: Vec::new(), left: Vec::new() };
        while plan.applied.len() < MOST_FIXES {
            let report = doctor::check(&self.catalogue, &facts, &plan.command);
            let is_allowed = |fix: &Fix, next: &Invocation| {
                if fix.changes.iter().any(|change| self.proven.contains(&change.setting)) {
                    return Err("the fix would undo one that rests on the log".to_owned());
                }
                let is_new = !seen.iter().any(|earlier| earlier.is_like(next));
                is_new.then_some(()).ok_or_else(|| "the fix would undo an earlier one".to_owned())
            };
            plan.left.clear();
            let mut failures = report.with_role(Role::Root).filter(|failure| failure.confidence != Confidence::Low);
            let mended = failures.find_map(|failure| {
                let mended = self.mend(&plan.command, failure, &report, is_allowed);
                mended.map_err(|reason| plan.left.push((failure.clone(), reason))).ok()
            });
            let Some((next, applied)) = mended else { break };
            if next.environment() != plan.command.environment() && next.is_local() {
                facts = read(&next);
            }
            seen.push(next.clone());
            plan.command = next;
            plan.applied.push(applied);
        }
        plan
    }

    /// The launch to try after a failure, or why there is none.
    pub fn after(&mut self, command: &Invocation, report: &Report) -> Result<Plan, String> {
        let root = report.root().ok_or("the cause is not known")?;
        let (next, applied) = self.mend(command, root, report, |_, _| Ok(()))?;
        self.proven.extend(applied.fix.changes.iter().map(|change| change.setting.clone()));
        let mut plan = self.checked(next);
        plan.applied.insert(0, applied);
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use super::identity;

    #[test]
    fn a_kept_setting_is_known_by_any_of_its_names() {
        for name in ["-tp", "tensor_parallel_size", "tensor-parallel-size", "--tensor_parallel_size", "--tp", "tp_size"]
        {
            assert_eq!(identity(name), identity("--tensor-parallel-size"), "{name}");
        }
        assert_eq!(identity("--no-enable-prefix-caching"), identity("--enable-prefix-caching"));
        assert_eq!(identity("--compilation-config.mode"), identity("--compilation-config"));
        assert_ne!(identity("RAY_TMPDIR"), identity("TMPDIR"));
    }
}
