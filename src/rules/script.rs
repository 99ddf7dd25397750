//! Evaluates the expressions and templates of rules. Whatever needs an unknown value gives `None`.

use std::{borrow::Cow, sync::LazyLock};

use minijinja::{Environment, Error, ErrorKind, Expression, Template, UndefinedBehavior, Value, value::ValueKind};
use regex::bytes::{Regex, RegexBuilder};

use super::{cache::Cache, search::Search};
use crate::settings;

/// The variables that vdiag itself gives to rules.
pub const BUILT_IN_NAMES: [&str; 44] = [
    "message",
    "detail",
    "exception",
    "frame",
    "code",
    "user_frame",
    "level",
    "count",
    "processes",
    "process",
    "last",
    "peak",
    "went_on",
    "lines_after",
    "at_end",
    "near_end",
    "in_thread",
    "verbatim",
    "doubt",
    "health_checks_fail",
    "phase",
    "doing",
    "phase_from_frames",
    "was_ready",
    "is_starting",
    "silent_restarts",
    "stack",
    "version",
    "model",
    "shape",
    "gpu",
    "gpu_count",
    "gpu_gib",
    "card",
    "frontend",
    "platform",
    "nim_generation",
    "launch",
    "image",
    "engines",
    "launch_settings",
    "range",
    "dict",
    "namespace",
];

pub const FUNCTIONS: [&str; 10] = [
    "setting",
    "given",
    "version_is",
    "supports",
    "in_frames",
    "seen",
    "times",
    "judge_flags",
    "repair_flags",
    "judge_setting",
];

const GIB: f64 = (1u64 << 30) as f64;
/// Lets `0.29 / 0.01` count as 29, although it computes to just under.
const ROUNDING_SLACK: f64 = 1e-9;
/// Bounds the work that a number from a log can ask for.
const LARGEST_TO_FACTOR: u64 = 1 << 32;

pub(super) static TEXT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(|text| text));
static SHELL: LazyLock<Environment<'static>> = LazyLock::new(|| {
    environment(|text| shlex::try_quote(&text.replace(char::is_control, " ")).unwrap_or_default().into_owned())
});

fn environment(quote: fn(String) -> String) -> Environment<'static> {
    let mut env = Environment::new();
    env.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    env.set_formatter(move |out, _, value| {
        if value.is_undefined() {
            // What `x if condition` gives when the condition is false; other unknowns stop earlier.
            return Ok(());
        }
        out.write_str(&quote(text_of(value).ok_or_else(unknown)?)).map_err(Error::from)
    });
    env.add_filter("gib", |value: Value| gib(&value).map(number).ok_or_else(unknown));
    env.add_filter("round_down", |value: f64, step: f64| number((value / step + ROUNDING_SLACK).floor() * step));
    env.add_filter("round_up", |value: f64, step: f64| number((value / step - ROUNDING_SLACK).ceil() * step));
    env.add_filter("fixed", |value: f64, digits: usize| format!("{value:.*}", digits.min(9)));
    env.add_filter("thousands", |value: f64| crate::report::thousands(value.round() as i64));
    env.add_filter("at_least", |value: f64, bound: f64| number(value.max(bound)));
    env.add_filter("at_most", |value: f64, bound: f64| number(value.min(bound)));
    env.add_filter("divisors", divisors);
    env.add_filter("find", find);
    env.add_filter("find_all", find_all);
    env.add_filter("settings_named", settings_named);
    env
}

fn unknown() -> Error {
    Error::from(ErrorKind::UndefinedError)
}

enum Compiled {
    /// Many conditions only name a value, which takes no machine to look up.
    Name(String),
    Expression(Expression<'static, 'static>),
}

fn compile(source: &str) -> Option<Compiled> {
    let expression = TEXT.compile_expression_owned(source.to_owned()).ok()?;
    let is_word = source.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let is_name = is_word
        && expression.undeclared_variables(false).contains(source)
        && TEXT.globals().all(|(global, _)| global != source);
    Some(if is_name { Compiled::Name(source.to_owned()) } else { Compiled::Expression(expression) })
}

pub fn evaluate(expression: &str, scope: &Value) -> Option<Value> {
    static EXPRESSIONS: Cache<Compiled> = Cache::new();
    let run = |compiled: &Compiled| match compiled {
        Compiled::Name(name) => scope.get_attr(name),
        Compiled::Expression(expression) => expression.eval(scope.clone()),
    };
    let value = EXPRESSIONS.with(expression, || compile(expression), run)?;
    value.ok().filter(|value| !value.is_undefined())
}

/// Every `when` is known to hold, and no `unless` is.
pub fn allows(when: &[String], unless: &[String], scope: &Value) -> bool {
    let holds = |expression: &String| evaluate(expression, scope).is_some_and(|value| value.is_true());
    when.iter().all(holds) && !unless.iter().any(holds)
}

/// Line breaks in a template are only there to keep the rule file narrow.
pub fn render(template: &str, scope: &Value) -> Option<String> {
    static TEMPLATES: Cache<Template<'static, 'static>> = Cache::new();
    // A compiled template borrows its text. Rule files hold a bounded number of them.
    let compile = || TEXT.template_from_str(template.to_owned().leak()).ok();
    let fill = || TEMPLATES.with(template, compile, |compiled| compiled.render(scope.clone()).ok())?;
    let filled = if template.contains('{') { &fill()? } else { template };
    let mut text = String::with_capacity(filled.len());
    filled.split_whitespace().for_each(|word| text.extend([word, " "]));
    text.pop();
    (!text.is_empty()).then_some(text)
}

pub fn render_first(templates: &[String], scope: &Value) -> Option<String> {
    templates.iter().find_map(|template| render(template, scope))
}

pub fn render_all(templates: &[String], separator: &str, scope: &Value) -> String {
    templates.iter().filter_map(|template| render(template, scope)).collect::<Vec<_>>().join(separator)
}

pub fn render_command(template: &str, scope: &Value) -> Option<String> {
    let filled = if template.contains('{') { &SHELL.render_str(template, scope.clone()).ok()? } else { template };
    Some(filled.trim().to_owned())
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

pub fn number(value: f64) -> Value {
    let value = (value * 1e9).round() / 1e9;
    if value.fract() == 0.0 && value.abs() < 9e15 { Value::from(value as i64) } else { Value::from(value) }
}

/// The value of the group or fact `name`, whose text in the log was `text`.
pub fn typed(name: &str, text: &str) -> Value {
    parse_number(text).filter(|_| !name.ends_with("version")).map_or_else(|| Value::from(text), number)
}

/// Decimal units are read as binary ones, which is what most of these programs mean by them.
pub fn gib(size: &Value) -> Option<f64> {
    let text = text_of(size)?.to_ascii_lowercase();
    let digits = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
    let power = match text[digits..].trim().trim_end_matches("ytes").trim_end_matches('b').trim_end_matches('i') {
        "" => 0,
        unit => 1 + ["k", "m", "g", "t", "p"].iter().position(|prefix| *prefix == unit)?,
    };
    Some(parse_number(text[..digits].trim())? * 1024f64.powi(power as i32) / GIB)
}

fn divisors(whole: u64) -> Result<Vec<u64>, Error> {
    if whole > LARGEST_TO_FACTOR {
        return Err(unknown());
    }
    let mut found: Vec<u64> =
        (1..=whole.isqrt()).filter(|d| whole.is_multiple_of(*d)).flat_map(|d| [d, whole / d]).collect();
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

fn find(text: &Value, pattern: &str) -> Result<Value, Error> {
    static PATTERNS: Cache<Search> = Cache::new();
    let text = borrowed_text_of(text).ok_or_else(unknown)?;
    let found = PATTERNS.with(pattern, || Search::new(pattern), |search| search.first_group(text.as_bytes()));
    Ok(found.and_then(Result::ok).ok_or_else(unknown)?.map(|found| typed("", &found)).unwrap_or_default())
}

fn find_all(text: &Value, pattern: &str) -> Result<Vec<Value>, Error> {
    static PATTERNS: Cache<Regex> = Cache::new();
    let text = borrowed_text_of(text).ok_or_else(unknown)?;
    let first_group = |found: regex::bytes::Captures<'_>| {
        let group = found.iter().skip(1).flatten().next().or(found.get(0))?;
        Some(typed("", &String::from_utf8_lossy(group.as_bytes())))
    };
    let all = |regex: &Regex| regex.captures_iter(text.as_bytes()).filter_map(first_group).collect();
    PATTERNS.with(pattern, || RegexBuilder::new(pattern).unicode(false).build().ok(), all).ok_or_else(unknown)
}

/// Plain words such as `model` count only when written as a flag or in backticks.
fn settings_named(text: &str) -> Vec<String> {
    let mut named = Vec::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_`".contains(c)) {
        let name = match word.trim_matches('`') {
            flag if flag.starts_with("--") => settings::canonical(flag),
            variable if variable.starts_with("VLLM_") => variable.to_owned(),
            keyword if keyword.contains('_') || word.starts_with('`') => settings::from_keyword(keyword),
            _ => continue,
        };
        if settings::is_vllm_setting(&name) && !named.contains(&name) {
            named.push(name);
        }
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(expression: &str) -> Option<String> {
        text_of(&evaluate(expression, &Value::from_pairs([("known", 3)]))?)
    }

    #[test]
    fn filters_compute_what_the_manual_says() {
        for (expression, expected) in [
            ("3664 | round_down(256)", "3584"),
            ("0.29 | round_down(0.01)", "0.29"),
            ("0.901 | round_up(0.01)", "0.91"),
            ("'512.00 MiB' | gib", "0.5"),
            ("'24Gi' | gib", "24"),
            ("1073741824 | gib", "1"),
            ("196608 | thousands", "196,608"),
            ("0.9 | fixed(2)", "0.90"),
            ("28 | divisors | join(' ')", "1 2 4 7 14 28"),
            ("'rank 12 of 16' | find('of ([0-9]+)') + 1", "17"),
            ("1 > 0", "true"),
        ] {
            assert_eq!(shown(expression).as_deref(), Some(expected), "{expression}");
        }
    }

    #[test]
    fn an_unknown_value_makes_the_whole_unknown() {
        for expression in ["absent + 1", "absent < 5", "absent | round_down(2)", "absent | gib", "1 / 0"] {
            assert_eq!(shown(expression), None, "{expression}");
        }
        assert_eq!(shown("absent or known").as_deref(), Some("3"));
        assert_eq!(render("holds {{ absent }}", &Value::UNDEFINED), None);
        assert_eq!(render("one{{ 's' if false }}", &Value::UNDEFINED).as_deref(), Some("one"));
    }

    #[test]
    fn a_value_cannot_become_a_command() {
        let scope = Value::from_pairs([("path", "/tmp; rm -rf $HOME")]);
        assert_eq!(render_command("df {{ path }}", &scope).as_deref(), Some("df '/tmp; rm -rf $HOME'"));
    }
}
