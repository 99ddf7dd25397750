//! Runs a rule's scripts in a scope. It reports their errors, and says for `--debug` why a rule or fix was dropped.

use std::{fmt, sync::Arc};

use itertools::Itertools;
use minijinja::Value;

use super::Scope;
use crate::rules::{
    Expression, Rule, Script, Template,
    code::{NameUse, ScriptToken, name_uses},
    script::NoValue,
};

/// The script that stopped a rule or a fix, and how.
#[derive(Clone, Copy, Debug)]
pub enum Unmet<'r> {
    /// A `when` is false.
    False(&'r Script),
    /// An `unless` holds.
    Excluded(&'r Script),
    /// It needs data that the log does not have.
    Unknown(&'r Script),
    /// It has an error, which has been reported.
    Failed(&'r Script),
}

/// Turns an unknown value into `None`, and leaves an error as one.
pub fn if_known<T>(result: Result<T, Unmet<'_>>) -> Result<Option<T>, Unmet<'_>> {
    match result {
        Err(Unmet::Unknown(_)) => Ok(None),
        other => other.map(Some),
    }
}

impl Scope {
    fn run<'r, T>(
        self: &Arc<Self>,
        script: &'r Script,
        run: impl FnOnce(Value) -> Result<T, NoValue>,
    ) -> Result<T, Unmet<'r>> {
        let texts_before = self.odd_texts_read();
        run(self.variables_for(script)).map_err(|failure| match failure {
            NoValue::Unknown => Unmet::Unknown(script),
            NoValue::TextForNumber(_) if self.odd_texts_read() > texts_before => Unmet::Unknown(script),
            NoValue::TextForNumber(reason) | NoValue::Error(reason) => {
                self.context.rule_set().report_error(script, &reason);
                Unmet::Failed(script)
            }
        })
    }

    pub fn evaluate<'r>(self: &Arc<Self>, expression: &'r Expression) -> Result<Value, Unmet<'r>> {
        self.run(&expression.0, |variables| expression.evaluate(variables))
    }

    pub fn render<'r>(self: &Arc<Self>, template: &'r Template) -> Result<String, Unmet<'r>> {
        self.run(&template.0, |variables| template.render(variables))
    }

    pub fn render_command<'r>(self: &Arc<Self>, template: &'r Template) -> Result<String, Unmet<'r>> {
        self.run(&template.0, |variables| template.render_command(variables))
    }

    /// The text of each template that can be filled.
    pub fn render_each(self: &Arc<Self>, templates: &[Template]) -> impl Iterator<Item = String> {
        templates.iter().filter_map(|template| self.render(template).ok())
    }

    /// Every `when` must be known to hold, and no `unless` may be.
    pub fn require<'r>(self: &Arc<Self>, when: &'r [Expression], unless: &'r [Expression]) -> Result<(), Unmet<'r>> {
        for condition in when {
            if !self.evaluate(condition)?.is_true() {
                return Err(Unmet::False(&condition.0));
            }
        }
        for condition in unless {
            if if_known(self.evaluate(condition))?.is_some_and(|value| value.is_true()) {
                return Err(Unmet::Excluded(&condition.0));
            }
        }
        Ok(())
    }

    /// Whether the rule's conditions hold.
    pub fn allows(self: &Arc<Self>, rule: &Rule) -> bool {
        let result = self.require(&rule.when, &rule.unless);
        match result {
            Ok(()) => log::debug!("{self}: {}: kept: its conditions hold", rule.id),
            Err(unmet) => log::debug!("{self}: {}: dropped: {}", rule.id, self.explain(unmet)),
        }
        result.is_ok()
    }

    /// Quotes the rule and names variables, but never shows a value, which could be a secret.
    pub fn explain(self: &Arc<Self>, unmet: Unmet<'_>) -> String {
        let (script, key, result) = match unmet {
            Unmet::False(script) => (script, "when ", "is false"),
            Unmet::Excluded(script) => (script, "unless ", "is true"),
            Unmet::Unknown(script) => (script, "", "is unknown"),
            Unmet::Failed(script) => (script, "", "has an error"),
        };
        let text = script.text.split_whitespace().join(" ");
        let missing =
            name_uses(&script.tokens()).iter().filter_map(|used| self.if_missing(script, used)).unique().join(", ");
        let missing = if missing.is_empty() { missing } else { format!("; no value for {missing}") };
        format!("{key}`{text}` {result}{missing}")
    }

    /// The variable, attribute or call at `used`, if it is unknown.
    fn if_missing(self: &Arc<Self>, script: &Script, used: &NameUse<'_, '_>) -> Option<String> {
        use ScriptToken::{Quoted, Symbol, Word};
        let (name, variables) = (used.name, self.variables_for(script));
        let text = match used.after {
            [Symbol("("), Quoted(argument), Symbol(")"), ..] => format!("{name}({argument})"),
            [Symbol("("), ..] => return None,
            [Symbol("."), Word(attribute), ..] => format!("{name}.{attribute}"),
            _ => name.to_owned(),
        };
        let value = Expression::from(crate::rules::Located { value: text.clone(), offset: 0 }).evaluate(variables);
        (value == Err(NoValue::Unknown)).then_some(text)
    }
}

/// What the rules are being tried on, as `--debug` names it.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subject.as_ref().map(|subject| subject.line()) {
            Some(Some((number, _))) => write!(f, "line {number}"),
            Some(None) => f.write_str("a traceback with no message"),
            None if self.context.run.is_none() => f.write_str("launch"),
            None => f.write_str("thread"),
        }
    }
}
