use minijinja::value::Serde;

use super::*;
use crate::{
    deploy::{ModelShape, gpu},
    rules::{Located, TypedScript, code::name_uses, names},
};

fn code<const IS_TEMPLATE: bool>(text: &str) -> TypedScript<IS_TEMPLATE> {
    Located { value: text.to_owned(), offset: 0 }.into()
}

fn shown(expression: &str) -> Result<String, NoValue> {
    text_of(&code(expression).evaluate(Value::from_pairs([("known", 3)]))?).ok_or(NoValue::Unknown)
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
        ("-1002003 | thousands", "-1,002,003"),
        ("0.9 | fixed(2)", "0.90"),
        ("28 | divisors | join(' ')", "1 2 4 7 14 28"),
        ("'rank 12 of 16' | find('of ([0-9]+)') + 1", "17"),
        ("1 > 0", "true"),
    ] {
        assert_eq!(shown(expression).as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn missing_data_makes_the_whole_unknown() {
    let uses = "+ 1, < 5, ~ 'x', in 'x', .key, [0], | round_down(2), | gib, | int, | float, | first, | last, | min, \
                | length, | abs, | round, | join, | lower, | find('x'), | settings_named, | divisors, | items";
    for expression in uses.split(", ").map(|rest| format!("absent {rest}")) {
        assert_eq!(shown(&expression), Err(NoValue::Unknown), "{expression}");
    }
    for expression in
        ["-absent", "none + 1", "1 / 0", "1 // 0", "1 % 0", "'auto' | int", "'' | float", "[1, absent] | sum + absent"]
    {
        assert_eq!(shown(expression), Err(NoValue::Unknown), "{expression}");
    }
    assert_eq!(shown("absent or known").as_deref(), Ok("3"));
    assert_eq!(code("holds {{ absent }}").render(Value::UNDEFINED), Err(NoValue::Unknown));
    assert_eq!(code("one{{ 's' if false }}").render(Value::UNDEFINED).as_deref(), Ok("one"));
}

#[test]
fn a_mistake_is_an_error() {
    assert!(matches!(shown("known + 'x'"), Err(NoValue::TextForNumber(_))));
    for expression in
        ["known | round_down", "known + [1]", "known(1)", "known | nope", "'a' | find('(')", "'x' * 9999999"]
    {
        assert!(matches!(shown(expression), Err(NoValue::Error(_))), "{expression}");
    }
}

#[test]
fn a_template_has_a_budget_of_steps_and_of_text() {
    for (template, limit) in [
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "steps"),
        ("{% for a in range(9999) %}{{ 'x' * 999 }}{% endfor %}", "MiB"),
    ] {
        let rendered = code(template).render(Value::UNDEFINED);
        assert!(matches!(&rendered, Err(NoValue::Error(reason)) if reason.contains(limit)), "{template}");
    }
}

#[test]
fn a_value_cannot_become_a_command() {
    let variables = Value::from_pairs([("path", "/tmp; rm -rf $HOME")]);
    assert_eq!(code("df {{ path }}").render_command(variables).as_deref(), Ok("df '/tmp; rm -rf $HOME'"));
}

#[test]
fn what_would_fail_only_when_run_is_refused() {
    assert!(check(&code::<true>("{{ a | round_dwon(2) }}").0).unwrap_err().contains("no filter `round_dwon`"));
    for (expression, reason) in [
        ("a | find('(')", "unclosed group"),
        ("a == 'x' and b is not defnied", "no test `defnied`"),
        ("version_is('>=0.9, ~0.11')", "`~0.11` is not a bound"),
    ] {
        assert!(check(&code::<false>(expression).0).unwrap_err().contains(reason), "{expression}");
    }
}

#[test]
fn only_the_variables_that_a_script_reads_are_listed() {
    for template in [
        "{{ a | find('x|y') | find('(' ~ 1.5e3 ~ ')') }} b | c",
        "{{ a is not defined or 'it is odd }} | so' }}",
        "{% for b, c in a if b %}{{ loop.index }}{{ {'d': {'e': c.f}} }}{% endfor %}",
        "{% set b = a %}{% with c = 1, d = 2 %}{{ b | map(attribute=d) }}{% endwith %}",
        "{# {{ b }} #}{% raw %}{{ c }}{% endraw %}{%- filter upper -%}{{ a }}{% endfilter %}",
    ] {
        let TypedScript(script) = code::<true>(template);
        let names: Vec<_> = name_uses(&script.tokens()).iter().map(|used| used.name).collect();
        assert_eq!((names, check(&script)), (vec!["a"], Ok(())), "{template}");
    }
}

#[test]
fn the_attributes_of_shape_and_card_are_all_listed() {
    let config = r#"{"num_hidden_layers": 32, "num_attention_heads": 32, "hidden_size": 4096,
                     "max_position_embeddings": 8192, "vocab_size": 32000, "intermediate_size": 11008}"#;
    let shape = Value::from(Serde(ModelShape::from_config(config).unwrap()));
    for (value, listed) in [(shape, names::SHAPE_ATTRIBUTES), (Serde(gpu("L40S")).into(), names::CARD_ATTRIBUTES)] {
        for key in value.try_iter().unwrap() {
            assert!(listed.split(' ').any(|name| key.as_str() == Some(name)), "{key}");
        }
    }
}
