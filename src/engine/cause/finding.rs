//! Decides which rule, if any, explains an error group.

use std::{cmp::Reverse, sync::Arc};

use crate::{
    engine::{
        context::{Context, Scope, Subject, is_users_own},
        observe::{ChainMember, ErrorGroup, Hit},
    },
    logs::parse::{Frame, Level, Link},
    rules::{Priority, Rule, RuleRole, RuleSet, Trigger},
};

/// What an error group is by itself, before the rest of the run is considered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A rule's pattern or conditions gave it this role.
    Known(RuleRole),
    /// An exception that no pattern claims.
    Unknown,
    /// An ERROR line that no pattern claims.
    Stray,
    /// A known failure logged below ERROR, which means that the program caught it.
    Hint,
}

impl Class {
    fn of_match(rule: &Rule, error_group: &ErrorGroup) -> Self {
        if rule.role.is_failure() && error_group.is_caught() && !rule.any_level {
            Self::Hint
        } else {
            Self::Known(rule.role)
        }
    }
}

/// What became of a finding in its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Nothing shows that the program survived it.
    Open,
    /// The program went on working.
    Survived,
    /// It failed one request, not the server.
    OneRequest,
    /// It is part of a shutdown that was asked for.
    AfterShutdown,
}

/// The order in which the patterns that matched one error are tried. Fields are compared in turn, and the least wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct MatchRank {
    /// A harmless line that covers the whole traceback beats any match inside it.
    is_inside_error: bool,
    /// A failure that was logged below ERROR yields to any other match.
    is_hint: bool,
    /// A wrapper or symptom yields to a match in an exception beneath it, whatever its priority.
    wraps_another_match: bool,
    priority: Reverse<Priority>,
    role: RuleRole,
    /// The index in the chain of exceptions, innermost first.
    member: usize,
    length: Reverse<usize>,
    line: usize,
}

impl MatchRank {
    fn of(rule: &Rule, hit: &Hit, error_group: &ErrorGroup) -> Self {
        Self {
            is_inside_error: !hit.covers,
            is_hint: Class::of_match(rule, error_group) == Class::Hint,
            wraps_another_match: matches!(rule.role, RuleRole::Symptom | RuleRole::Wrapper)
                && error_group.hits.iter().any(|other| other.member < hit.member),
            priority: Reverse(rule.priority),
            role: rule.role,
            member: hit.member,
            length: Reverse(hit.length),
            line: hit.line,
        }
    }

    /// Why this match loses to `winner`.
    fn reason_against(self, winner: Self) -> String {
        let band = |Reverse(priority): Reverse<Priority>| format!("{} ({})", priority.0, priority.band());
        let differences = [
            (self.is_inside_error != winner.is_inside_error, "it covers the whole traceback".to_owned()),
            (self.is_hint != winner.is_hint, "this failure was logged below ERROR".to_owned()),
            (self.wraps_another_match != winner.wraps_another_match, "this only wraps an inner error".to_owned()),
            (
                self.priority != winner.priority,
                format!("priority {} against {}", band(winner.priority), band(self.priority)),
            ),
            (self.role != winner.role, format!("role {} against {}", winner.role, self.role)),
            (self.member != winner.member, "it matches an inner exception".to_owned()),
            (self.length != winner.length, "its match is longer".to_owned()),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map_or("it comes first".into(), |(_, reason)| reason)
    }
}

/// An error group, and the rule that explains it.
#[derive(Clone, Debug)]
pub struct Finding<'k> {
    pub class: Class,
    pub rule: &'k Rule,
    pub subject: Subject,
    pub scope: Arc<Scope>,
    /// Its place among the findings of its run. This and `recovery` are set once all of them are known.
    pub index: usize,
    pub recovery: Recovery,
}

impl<'k> Finding<'k> {
    fn new(class: Class, rule: &'k Rule, subject: Subject, scope: Arc<Scope>) -> Self {
        Self { class, rule, subject, scope, index: 0, recovery: Recovery::Open }
    }

    pub fn error_group(&self) -> &ErrorGroup {
        &self.subject.error_group
    }

    /// The first of `rules`, which have no pattern, whose conditions hold. With no groups, they can share one scope.
    pub fn by_conditions(mut rules: impl Iterator<Item = &'k Rule>, scope: Arc<Scope>) -> Option<Self> {
        let subject = scope.subject.clone()?;
        let rule = rules.find(|rule| scope.allows(rule))?;
        let class = match rule.role {
            RuleRole::Cause if rule.on == Trigger::Error && subject.error_group.is_exception => Class::Unknown,
            RuleRole::Cause if rule.on == Trigger::Error => Class::Stray,
            other => Class::Known(other),
        };
        Some(Self::new(class, rule, subject, scope))
    }

    /// The best rule whose pattern matched. Where none did, or the match hides a more informative
    /// exception, the rules with `on = "error"` are tried on that exception.
    pub fn of(rule_set: &'k RuleSet, context: &Arc<Context>, error_group: &Arc<ErrorGroup>) -> Option<Self> {
        let matched = Self::by_pattern(rule_set, context, error_group, None);
        let is_error = error_group.level.map_or(error_group.is_exception, |level| level >= Level::Error);
        let is_matched = |member: usize| Self::by_pattern(rule_set, context, error_group, Some(member)).is_some();
        let unexplained = match &matched {
            _ if !is_error => None,
            None => Some(innermost_informative(error_group, error_group.members.len())),
            Some(found) => found.hidden_member(is_matched),
        };
        let by_conditions = |member| {
            let subject = Subject { error_group: Arc::clone(error_group), member, hit: None };
            Self::by_conditions(rule_set.best_first(Trigger::Error), Scope::new(context, Some(subject)))
        };
        let Some(found) = unexplained.and_then(by_conditions) else { return matched };
        if let Some(Self { scope, rule, .. }) = matched {
            log::debug!("{scope}: {}: outranked by {}: it explains the exception beneath", rule.id, found.rule.id);
        }
        Some(found)
    }

    /// The exception in the chain that says more than this finding does, and that no rule has matched.
    fn hidden_member(&self, is_matched: impl Fn(usize) -> bool) -> Option<usize> {
        let (error_group, own) = (self.error_group(), self.subject.member);
        let is_quoted = |member: &ChainMember| {
            member.link == Some(Link::Remote) && !member.frames.is_empty() && !member.lines.is_empty()
        };
        match self.class {
            Class::Known(RuleRole::Wrapper) => {
                Some(innermost_informative(error_group, own)).filter(|&inner| inner < own && !is_matched(inner))
            }
            // A dead peer's own error, quoted with its frames, says more than that it is dead.
            Class::Known(RuleRole::Symptom) => {
                error_group.members[..own].iter().position(is_quoted).filter(|&member| !is_matched(member))
            }
            // The text of a warning that is raised as an exception is a failure.
            Class::Known(RuleRole::Warning | RuleRole::Wait)
                if error_group.is_exception && !self.subject.member().frames.is_empty() =>
            {
                Some(innermost_informative(error_group, error_group.members.len()))
            }
            _ => None,
        }
    }

    /// The best rule whose pattern matched, in the whole chain or in one member of it.
    fn by_pattern(
        rule_set: &'k RuleSet,
        context: &Arc<Context>,
        error_group: &Arc<ErrorGroup>,
        member: Option<usize>,
    ) -> Option<Self> {
        let mut hits: Vec<_> = error_group.hits.iter().enumerate().collect();
        hits.retain(|(_, hit)| member.is_none_or(|member| hit.member == member));
        let rank = |hit: &Hit| MatchRank::of(&rule_set.rules[hit.rule], hit, error_group);
        hits.sort_by_key(|(_, hit)| rank(hit));
        // Rules that share their patterns see the same variables, so they share a scope and its computed values.
        let mut scopes: Vec<(&Hit, Arc<Scope>)> = Vec::new();
        for (position, &(index, hit)) in hits.iter().enumerate() {
            let rule = &rule_set.rules[hit.rule];
            let subject = Subject { error_group: Arc::clone(error_group), member: hit.member, hit: Some(index) };
            let is_variant = |other: &Hit| {
                (other.member, other.line, &other.groups) == (hit.member, hit.line, &hit.groups)
                    && rule.matches_just_as(&rule_set.rules[other.rule])
            };
            let shared = scopes.iter().find(|(other, _)| is_variant(other)).map(|(_, scope)| Arc::clone(scope));
            let scope = shared.unwrap_or_else(|| Scope::new(context, Some(subject.clone())));
            if scope.allows(rule) {
                if log::log_enabled!(log::Level::Debug) {
                    let (tried, untried) = hits.split_at(position + 1);
                    let is_new = |hit: &Hit| tried.iter().all(|(_, own)| own.rule != hit.rule);
                    for (_, loser) in untried.iter().filter(|(_, hit)| is_new(hit)) {
                        let (id, reason) = (&rule_set.rules[loser.rule].id, rank(loser).reason_against(rank(hit)));
                        log::debug!("{scope}: {id}: outranked by {}: {reason}", rule.id);
                    }
                }
                return Some(Self::new(Class::of_match(rule, error_group), rule, subject, scope));
            }
            scopes.push((hit, scope));
        }
        None
    }

    /// The traceback starts in one of the user's functions, so that function caught and printed it.
    pub fn was_printed_by_its_script(&self) -> bool {
        let error_group = self.error_group();
        error_group.has_header
            && error_group.process_name.is_none()
            && error_group.level.is_none()
            && error_group.outermost_frame().is_some_and(|frame| is_users_own(frame) && !is_top_level(frame))
    }

    /// It was uncaught, in a process that the program cannot do without.
    pub fn ended_the_program(&self) -> bool {
        self.error_group().is_uncaught() && !self.holds("in_helper_process")
    }

    /// It is an exception, or a line that a rule calls a failure.
    pub fn is_error(&self) -> bool {
        match self.class {
            Class::Known(role) => role.is_failure() || (role == RuleRole::Degraded && self.ended_the_program()),
            class => class == Class::Unknown,
        }
    }

    /// The program did not survive it, whatever is printed afterwards.
    pub fn is_final(&self) -> bool {
        let error_group = self.error_group();
        // `logging.exception` in a module's own `try` prints what an uncaught exception does.
        let is_fatal = (error_group.is_uncaught() && !error_group.follows_error_record)
            || (self.rule.fatal && !error_group.is_caught())
            || error_group.has_fatal_hit(self.scope.context.rule_set());
        self.is_error() && is_fatal && !self.holds("in_helper_process")
    }

    /// Whether the built-in variable of this name is true for it.
    pub fn holds(&self, value: &str) -> bool {
        self.scope.lookup(value).is_some_and(|value| value.is_true())
    }
}

/// A module's body, or a notebook's cell.
fn is_top_level(frame: &Frame) -> bool {
    matches!(frame.function.as_str(), "" | "<module>") || frame.function.starts_with("<cell")
}

/// The innermost of the first `among` exceptions that has a message, or else the one after them.
///
/// An exception is skipped if its handler raised another on purpose, as when a failed lookup becomes an error message.
fn innermost_informative(error_group: &ErrorGroup, among: usize) -> usize {
    let members = &error_group.members;
    let is_replaced = |index: usize| {
        let next = members.get(index + 1).filter(|_| index + 1 < among);
        let raise = next.and_then(|next| next.frames.last()?.code.as_deref());
        members[index].link == Some(Link::Context)
            && raise.is_some_and(|code| code.starts_with("raise ") && code.contains('('))
    };
    let says_something = |index: &usize| !members[*index].lines.is_empty() && !is_replaced(*index);
    (0..among).find(says_something).unwrap_or(among.min(members.len() - 1))
}
