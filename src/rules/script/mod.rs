//! Runs the expressions and templates of rules, and tells missing data from a mistake in the rule.

mod filters;
#[cfg(test)]
mod tests;

pub use filters::first_group;
use std::{borrow::Cow, sync::LazyLock};

use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, value::ValueKind};

use super::{
    Expression, Script, Template,
    code::{ScriptToken, literal_items},
};
use crate::deploy::settings;

/// The budget of one script. MiniJinja charges a step for each instruction, and for each 64 bytes of text.
const MOST_STEPS: u64 = 1_000_000;
/// The most text that one script may give.
const MOST_BYTES: usize = 4 << 20;

static TEXT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(|text| text));
static SHELL: LazyLock<Environment<'static>> = LazyLock::new(|| {
    environment(|text| shlex::try_quote(&text.replace(char::is_control, " ")).unwrap_or_default().into_owned())
});

fn environment(quote: fn(String) -> String) -> Environment<'static> {
    let mut env = Environment::new();
    env.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    env.set_fuel(Some(MOST_STEPS));
    env.set_formatter(move |out, _, value| {
        if value.is_undefined() {
            // What `x if condition` gives when the condition is false; other unknowns stop earlier.
            return Ok(());
        }
        out.write_str(&quote(text_of(value).ok_or_else(unknown)?)).map_err(Error::from)
    });
    filters::add_to(&mut env);
    env
}

fn unknown() -> Error {
    Error::from(ErrorKind::UndefinedError)
}

/// Why a script gave no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoValue {
    /// It needs data that this log does not have.
    Unknown,
    /// It computed with text. That is a mistake, unless the text is bad data such as a setting of `auto`.
    TextForNumber(String),
    /// The script is wrong.
    Error(String),
}

impl From<Error> for NoValue {
    /// MiniJinja has one kind for every failed operation, so only the message shows what the operands were.
    fn from(error: Error) -> Self {
        /// Division by zero, values that do not convert, and messages that do not name the operand's type.
        const OF_DATA: [&str; 11] = [
            "unable to calculate",
            "invalid digit",
            "invalid float",
            "from empty string",
            "value is not a string",
            "item from value",
            "cannot convert value to list",
            "cannot get absolute value",
            "invalid operation",
            "cannot convert number",
            "cannot convert bool",
        ];
        let reason = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        let names = |kind: &str| reason.split([' ', '(', ')', ',']).any(|word| word == kind);
        match error.kind() {
            ErrorKind::UndefinedError => Self::Unknown,
            ErrorKind::InvalidOperation | ErrorKind::UnknownMethod if names("undefined") || names("none") => {
                Self::Unknown
            }
            ErrorKind::InvalidOperation if OF_DATA.iter().any(|message| reason.contains(message)) => Self::Unknown,
            ErrorKind::InvalidOperation if names("string") || names("strings") => Self::TextForNumber(reason),
            ErrorKind::OutOfFuel => Self::Error(format!("it was stopped at the limit of {MOST_STEPS} steps")),
            _ => Self::Error(reason),
        }
    }
}

fn within_size(text: &str) -> Result<(), NoValue> {
    if text.len() > MOST_BYTES {
        return Err(NoValue::Error(format!("it gives more than the limit of {} MiB of text", MOST_BYTES >> 20)));
    }
    Ok(())
}

impl Expression {
    pub fn evaluate(&self, variables: Value) -> Result<Value, NoValue> {
        let compiled = self.0.compiled(|text| TEXT.compile_expression_owned(text.to_owned()).map_err(NoValue::from));
        let value = compiled.as_ref().map_err(NoValue::clone)?.eval(variables)?;
        within_size(value.as_str().unwrap_or_default())?;
        if value.is_undefined() { Err(NoValue::Unknown) } else { Ok(value) }
    }
}

impl Template {
    /// One line of text: a template's line breaks only keep the rule file narrow.
    pub fn render(&self, variables: Value) -> Result<String, NoValue> {
        let text = self.fill(&TEXT, variables)?.split_whitespace().collect::<Vec<_>>().join(" ");
        if text.is_empty() { Err(NoValue::Unknown) } else { Ok(text) }
    }

    /// Quotes each value for the shell.
    pub fn render_command(&self, variables: Value) -> Result<String, NoValue> {
        Ok(self.fill(&SHELL, variables)?.trim().to_owned())
    }

    fn fill(&self, env: &Environment<'static>, variables: Value) -> Result<Cow<'_, str>, NoValue> {
        if !self.0.text.contains('{') {
            return Ok(Cow::Borrowed(&self.0.text));
        }
        // Only an environment can own a compiled template. Its clones share the filters.
        let compiled = self.0.compiled(|text| {
            let mut own = env.clone();
            own.add_template_owned("", text.to_owned()).map(|()| own).map_err(NoValue::from)
        });
        let text = compiled.as_ref().map_err(NoValue::clone)?.get_template("")?.render(variables)?;
        within_size(&text).map(|()| text.into())
    }
}

/// Checks a script's syntax, and the filters, tests, patterns and version bounds that MiniJinja would
/// only look at if it reached them.
pub fn check(script: &Script) -> Result<(), String> {
    use ScriptToken::{Symbol, Word};
    let text = &script.text;
    let parsed = if script.is_template {
        TEXT.template_from_str(text).map(drop)
    } else {
        TEXT.compile_expression(text).map(drop)
    };
    parsed.map_err(|error| format!("{} in `{}`", error.detail().unwrap_or("syntax error"), text.trim()))?;
    let (tokens, mut state) = (script.tokens(), TEXT.empty_state());
    let is_unknown = |error: Error| matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest);
    let argument = |call: &[ScriptToken<'_>]| match literal_items(call)[..] {
        [ScriptToken::Quoted(literal)] => text_of(&TEXT.compile_expression(literal).ok()?.eval(()).ok()?),
        _ => None,
    };
    for rest in (0..tokens.len()).map(|start| &tokens[start..]) {
        match rest {
            [Symbol("|"), Word(name), ..] if state.apply_filter(name, &[]).is_err_and(is_unknown) => {
                return Err(format!("there is no filter `{name}`"));
            }
            [Word("is"), Word("not"), Word(name), ..] | [Word("is"), Word(name), ..]
                if *name != "not" && state.perform_test(name, &[]).is_err_and(is_unknown) =>
            {
                return Err(format!("there is no test `{name}`"));
            }
            [Word("find" | "find_all" | "nearby"), call @ ..] => {
                let parsed = regex_syntax::ast::parse::Parser::new().parse(&argument(call).unwrap_or_default());
                parsed.map_err(|error| format!("pattern `{}`: {}", error.pattern(), error.kind()))?;
            }
            [Word("version_is"), call @ ..] => {
                let parsed = argument(call).map(|bounds| settings::newest().satisfies(&bounds));
                parsed.transpose().map_err(|error| error.to_string())?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// A value as it is shown or set, without the noise of floating point.
pub fn text_of(value: &Value) -> Option<String> {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None | ValueKind::Invalid => None,
        ValueKind::Bool => Some(value.is_true().to_string()),
        ValueKind::Number if !value.is_integer() => {
            let float = f64::try_from(value.clone()).ok().filter(|float| float.is_finite())?;
            Some(format!("{float:.4}").trim_end_matches('0').trim_end_matches('.').to_owned())
        }
        _ => Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
    }
}

/// As [`text_of`], without copying a string.
pub fn borrowed_text_of(value: &Value) -> Option<Cow<'_, str>> {
    value.as_str().map(Cow::Borrowed).or_else(|| text_of(value).map(Cow::Owned))
}

/// `1,024` and `-0.5` as numbers; not `nan`, `1e5` or `007`, which are more often names.
pub fn parse_number(text: &str) -> Option<f64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if !digits.starts_with(|c: char| c.is_ascii_digit())
        || !digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
    {
        return None;
    }
    let whole = digits.as_bytes().split(|&byte| byte == b'.').next().unwrap_or_default();
    let is_grouped = whole.split(|&byte| byte == b',').skip(1).all(|group| group.len() == 3);
    if !is_grouped || matches!(whole, [b'0', _, ..]) {
        return None;
    }
    if digits.contains(',') { text.replace(',', "").parse() } else { text.parse() }.ok()
}

/// Drops floating-point noise, so that a whole number is an integer.
pub fn number(value: f64) -> Value {
    let value = (value * 1e9).round() / 1e9;
    if value.fract() == 0.0 && value.abs() < 9e15 { Value::from(value as i64) } else { Value::from(value) }
}

/// The value of the group or fact `name`, whose text in the log was `text`.
pub fn typed(name: &str, text: &str) -> Value {
    parse_number(text).filter(|_| !name.ends_with("version")).map_or_else(|| Value::from(text), number)
}
