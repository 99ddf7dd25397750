//! Decides which rule, if any, explains a sighting.

use std::{cmp::Reverse, sync::Arc};

use crate::{
    facts::{Context, Scope, Subject, is_users_own},
    observe::{Hit, Sighting},
    parse::{Frame, Level, Link},
    rules::{Knowledge, Role, Rule, Trigger, script},
};

/// What sort of thing a sighting is, before its place in the run is considered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// As its rule says.
    Known(Role),
    /// An exception that no pattern claims.
    Unknown,
    /// An ERROR line that no pattern claims.
    Stray,
    /// A known failure's text in a line below ERROR: whoever logged it had caught it.
    Hint,
}

#[derive(Clone, Debug)]
pub struct Finding<'k> {
    pub class: Class,
    pub rule: &'k Rule,
    pub subject: Subject,
    pub scope: Arc<Scope>,
}

impl<'k> Finding<'k> {
    pub fn sighting(&self) -> &Sighting {
        &self.subject.sighting
    }

    /// The best of `rules`, which have no pattern and come best first.
    pub fn by_conditions(
        rules: impl Iterator<Item = &'k Rule>,
        context: &Arc<Context>,
        subject: &Subject,
    ) -> Option<Self> {
        // These rules have no groups, so they can share one scope and the values computed in it.
        Self::in_scope(rules, Scope::new(context, Some(subject.clone())), subject)
    }

    pub fn in_scope(mut rules: impl Iterator<Item = &'k Rule>, scope: Arc<Scope>, subject: &Subject) -> Option<Self> {
        let rule = rules.find(|rule| script::allows(&rule.when, &rule.unless, &scope.as_value()))?;
        let class = match rule.role {
            Role::Cause if rule.on == Trigger::Error && subject.sighting.is_exception => Class::Unknown,
            Role::Cause if rule.on == Trigger::Error => Class::Stray,
            role => Class::Known(role),
        };
        Some(Self { class, rule, subject: subject.clone(), scope })
    }

    pub fn of(knowledge: &'k Knowledge, context: &Arc<Context>, sighting: &Arc<Sighting>) -> Option<Self> {
        let claimed = Self::by_pattern(knowledge, context, sighting, None);
        let is_error = sighting.level.map_or(sighting.is_exception, |level| level >= Level::Error);
        let unclaimed = |member: usize| Subject { sighting: Arc::clone(sighting), member, hit: None };
        let is_claimed = |member: usize| Self::by_pattern(knowledge, context, sighting, Some(member)).is_some();
        let member = match &claimed {
            _ if !is_error => None,
            None => Some(innermost_telling(sighting, sighting.members.len())),
            Some(found) => match found.class {
                Class::Known(Role::Wrapper) => {
                    let inner = innermost_telling(sighting, found.subject.member);
                    (inner < found.subject.member && !is_claimed(inner)).then_some(inner)
                }
                // A dead peer's own error, quoted with its frames, says more than that it is dead.
                Class::Known(Role::Symptom) => sighting.members[..found.subject.member]
                    .iter()
                    .position(|member| {
                        member.link == Some(Link::Remote) && !member.frames.is_empty() && !member.lines.is_empty()
                    })
                    .filter(|&member| !is_claimed(member)),
                Class::Known(Role::Warning | Role::Wait)
                    if sighting.is_exception && !found.subject.member().frames.is_empty() =>
                {
                    Some(innermost_telling(sighting, sighting.members.len()))
                }
                _ => None,
            },
        };
        member
            .and_then(|member| Self::by_conditions(knowledge.best_first(Trigger::Error), context, &unclaimed(member)))
            .or(claimed)
    }

    /// The best rule whose pattern matched, in the whole chain or in one member of it.
    fn by_pattern(
        knowledge: &'k Knowledge,
        context: &Arc<Context>,
        sighting: &Arc<Sighting>,
        member: Option<usize>,
    ) -> Option<Self> {
        let class_of = |rule: &Rule| match rule.role {
            role if role.is_failure() && sighting.is_caught() && !rule.any_level => Class::Hint,
            role => Class::Known(role),
        };
        let mut hits: Vec<_> = sighting
            .hits
            .iter()
            .enumerate()
            .filter(|(_, hit)| member.is_none_or(|member| hit.member == member))
            .collect();
        hits.sort_by_key(|(_, hit)| {
            let rule = &knowledge.rules[hit.rule];
            // Priorities rank the explanations of an error; no wrapper around it outranks them.
            let says_little = matches!(rule.role, Role::Symptom | Role::Wrapper)
                && sighting.hits.iter().any(|other| other.member < hit.member);
            (
                !hit.covers,
                class_of(rule) == Class::Hint,
                says_little,
                Reverse(rule.priority),
                rule.role,
                hit.member,
                Reverse(hit.length),
                hit.line,
            )
        });
        // The variants of a rule see the same variables, and work out many of the same values.
        let mut scopes: Vec<(&Hit, Arc<Scope>)> = Vec::new();
        hits.into_iter().find_map(|(index, hit)| {
            let rule = &knowledge.rules[hit.rule];
            let subject = Subject { sighting: Arc::clone(sighting), member: hit.member, hit: Some(index) };
            let is_variant = |other: &Hit| {
                (other.member, other.line, &other.groups) == (hit.member, hit.line, &hit.groups)
                    && rule.matches_just_as(&knowledge.rules[other.rule])
            };
            let shared = scopes.iter().find(|(other, _)| is_variant(other)).map(|(_, scope)| Arc::clone(scope));
            let scope = shared.unwrap_or_else(|| Scope::new(context, Some(subject.clone())));
            if script::allows(&rule.when, &rule.unless, &scope.as_value()) {
                return Some(Self { class: class_of(rule), rule, subject, scope });
            }
            scopes.push((hit, scope));
            None
        })
    }

    /// Its traceback starts in a function of the user's, which therefore caught it.
    pub fn was_printed_by_its_script(&self) -> bool {
        let sighting = self.sighting();
        sighting.has_header
            && sighting.process_name.is_none()
            && sighting.level.is_none()
            && sighting.outermost_frame().is_some_and(|frame| is_users_own(frame) && !is_top_level(frame))
    }

    /// It was uncaught, in a process that the program cannot do without.
    pub fn ended_the_program(&self) -> bool {
        self.sighting().is_uncaught() && !self.holds("in_helper_process")
    }

    /// An exception, or a line that a rule knows for a failure.
    pub fn is_error(&self) -> bool {
        match self.class {
            Class::Known(role) => role.is_failure() || (role == Role::Degraded && self.ended_the_program()),
            class => class == Class::Unknown,
        }
    }

    /// The program did not survive it, whatever is printed afterwards.
    pub fn is_final(&self) -> bool {
        let sighting = self.sighting();
        // `logging.exception` in a module's own `try` prints what an uncaught exception does.
        let is_fatal = (sighting.is_uncaught() && !sighting.follows_error_record)
            || (self.rule.fatal && !sighting.is_caught())
            || sighting.has_fatal_hit(self.scope.context.knowledge());
        self.is_error() && is_fatal && !self.holds("in_helper_process")
    }

    /// Whether the rules' value of this name is true of it.
    pub fn holds(&self, value: &str) -> bool {
        self.scope.lookup(value).is_some_and(|value| value.is_true())
    }
}

/// A module's body, or a notebook's cell.
fn is_top_level(frame: &Frame) -> bool {
    matches!(frame.function.as_str(), "" | "<module>") || frame.function.starts_with("<cell")
}

/// Of the first `among` members, the innermost that says something, else the one after them.
///
/// An exception that was only *being handled* is passed over if the next was raised on purpose
/// in its place, as when a failed lookup becomes an error message.
fn innermost_telling(sighting: &Sighting, among: usize) -> usize {
    let members = &sighting.members;
    let is_replaced = |index: usize| {
        let next = members.get(index + 1).filter(|_| index + 1 < among);
        let raise = next.and_then(|next| next.frames.last()?.code.as_deref());
        members[index].link == Some(Link::Context)
            && raise.is_some_and(|code| code.starts_with("raise ") && code.contains('('))
    };
    let says_something = |index: &usize| !members[*index].lines.is_empty() && !is_replaced(*index);
    (0..among).find(says_something).unwrap_or(among.min(members.len() - 1))
}
