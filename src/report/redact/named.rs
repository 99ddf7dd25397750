//! Finds the value after a secret's name, in the notations of programs, shells and manifests.

use std::ops::Range;

use super::{
    names::{self, Secrecy, is_among, is_variable},
    secret::{Secret, is_word, span},
    values,
};

/// A longer value with no spaces is masked without checks, which keeps the time linear.
const MAX_EXAMINED: usize = 512;
const SCHEMES: &str = "apikey api-key basic bearer digest key negotiate ntlm oauth token";
const QUOTES: [char; 2] = ['"', '\''];

/// How surely the syntax after a name means that a value follows.
#[derive(Clone, Copy, PartialEq)]
enum Binding {
    /// `NAME=value`, `"name": "value"`, `--flag value`: a value surely follows.
    Certain,
    /// `token: value`, `token = value`: prose or code may follow instead.
    Ambiguous,
    /// `token value`: only the look of the value can tell.
    Loose,
}

struct ValueSpan {
    span: Range<usize>,
    /// Past any closing quote.
    end: usize,
    is_quoted: bool,
}

/// The values of the name at `word`, if it is a secret's.
pub fn secrets_after(text: &str, word: Range<usize>) -> Vec<Secret> {
    let (before, name, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    if before.ends_with("${") {
        let variable = name.split('-').next().unwrap_or(name);
        let default = default_at(text, word.start - 2).filter(|span| values::is_secret(variable, &text[span.clone()]));
        return default.map(|span| Secret::new(span, variable)).into_iter().collect();
    }
    if name.eq_ignore_ascii_case("value") {
        let examined = &text[..text.floor_char_boundary(word.end + MAX_EXAMINED)];
        return value_before_name(examined, word).into_iter().collect();
    }
    let is_wrapper = ["SecretStr", "SecretBytes"].contains(&name) && after.starts_with('(');
    let secrecy = if is_wrapper { Secrecy::Sure } else { secrecy_in_place(before, name) };
    let start = match secrecy {
        Secrecy::No => None,
        _ if is_wrapper => Some((word.end + 1, Binding::Certain)),
        _ => value_start(text, word.clone()),
    };
    let spans = start.map(|(at, binding)| values_from(text, word, secrecy, at, binding)).unwrap_or_default();
    spans.into_iter().map(|span| Secret::new(span, name)).collect()
}

/// A name may be of two words, as `API key` and `s3.secret.key` are.
fn secrecy_in_place(before: &str, name: &str) -> Secrecy {
    if !name.eq_ignore_ascii_case("key") && !name.eq_ignore_ascii_case("token") {
        return names::secrecy(name);
    }
    let previous = before.strip_suffix([' ', '.']).and_then(|before| before.rsplit(|c| !is_word(c)).next());
    names::secrecy(&format!("{} {name}", previous.filter(|word| word.len() < 32).unwrap_or_default()))
}

/// The `default` of a `${NAME:-default}` that starts at `start`.
fn default_at(text: &str, start: usize) -> Option<Range<usize>> {
    text[start..].starts_with("${").then_some(())?;
    let name = span(text, start + 2, |c| c.is_ascii_alphanumeric() || c == '_');
    let operator = [":-", ":=", "-", "="].into_iter().find(|operator| text[name.end..].starts_with(operator))?;
    let from = name.end + operator.len();
    if text[from..].starts_with(QUOTES) {
        return Some(value_at(text, from).span);
    }
    Some(span(text, from, |c| !"${}\n".contains(c))).filter(|default| text[default.end..].starts_with('}'))
}

fn is_flag(name: &str) -> bool {
    name.strip_prefix("--").is_some_and(|name| !name.starts_with('-'))
}

fn skip_spaces(text: &str, from: usize) -> usize {
    span(text, from, |c| c == ' ' || c == '\t').end
}

/// Skips what separates the items of a list, or the lines of a command.
fn skip_separators(text: &str, from: usize) -> usize {
    span(text, from, |c| c.is_whitespace() || c == '\\' || c == ',').end
}

fn skip_list_dash(text: &str, at: usize) -> usize {
    if text[at..].starts_with("- ") { at + 2 } else { at }
}

/// Where the value of the key `key` starts, if that key is at `at`.
fn after_key(text: &str, at: usize, key: &str) -> Option<usize> {
    let name = span(text, at + usize::from(text[at..].starts_with(QUOTES)), |c| c.is_ascii_alphabetic());
    let colon = skip_spaces(text, name.end + usize::from(text[name.end..].starts_with(QUOTES)));
    (text[name].eq_ignore_ascii_case(key) && text[colon..].starts_with([':', '=']))
        .then(|| skip_spaces(text, colon + 1))
}

/// `{"value": "…", "name": "HF_TOKEN"}`.
fn value_before_name(text: &str, key: Range<usize>) -> Option<Secret> {
    let value = value_at(text, after_key(text, key.start, "value")?);
    let name = &text[value_at(text, after_key(text, skip_separators(text, value.end), "name")?).span];
    values::is_secret(name, &text[value.span.clone()]).then(|| Secret::new(value.span, name))
}

/// Skips from the end of a name to the start of its value.
fn value_start(text: &str, word: Range<usize>) -> Option<(usize, Binding)> {
    let (before, name) = (&text[..word.start], &text[word.clone()]);
    let closed = span(text, word.end, |c| "\"'`]".contains(c)).end;
    let (gap, next) = (skip_spaces(text, closed), skip_separators(text, closed));
    let (rest, is_quoted) = (&text[gap..], text[word.end..].starts_with(QUOTES));
    let certain_if = |holds: bool| if holds { Binding::Certain } else { Binding::Ambiguous };
    if rest.starts_with("==") || rest.starts_with("::") {
        None
    } else if rest.starts_with('=') && gap == closed && !rest.starts_with("=>") {
        Some((gap + 1, Binding::Certain))
    } else if rest.starts_with(['=', ':']) {
        let at = skip_spaces(text, gap + 1 + usize::from(rest.starts_with("=>") || rest.starts_with(":=")));
        let annotation =
            ["str = ", "Optional[str] = ", "str | None = "].into_iter().find(|t| text[at..].starts_with(t));
        Some((at + annotation.map_or(0, str::len), certain_if(is_variable(name) && rest.starts_with(':'))))
    } else if let Some(binding) = ["：", "”: "].into_iter().find(|binding| rest.starts_with(binding)) {
        Some((skip_spaces(text, gap + binding.len()), Binding::Ambiguous))
    } else if let Some(at) = after_key(text, next, "value") {
        // A Kubernetes variable, whose value follows its name under another key.
        Some((at, Binding::Certain))
    } else if is_flag(name) && next > closed && !text[word.end..].starts_with('`') {
        let item = skip_list_dash(text, next);
        let is_code = is_quoted && rest.starts_with(',') && !text[item..].starts_with(QUOTES);
        let is_next_flag = text[item..].trim_start_matches(QUOTES).starts_with('-');
        // A list may have one item per line, but a line with more words is a new log record.
        let is_own_line = text[closed..next].contains('\n') && !text[closed..next].contains(['\\', ',']);
        let is_record = is_own_line && item == next && text[value_at(text, item).end..].starts_with(' ');
        (!is_next_flag && !is_code && !is_record).then_some((item, Binding::Certain))
    } else if is_quoted && rest.starts_with(',') {
        // `('NAME', 'value')`, but not a list of names.
        let at = next + usize::from(text[next..].starts_with('b'));
        let value = text[at..].starts_with(QUOTES).then(|| value_at(text, at))?;
        let is_pair = before.trim_end_matches(QUOTES).trim_end_matches('b').ends_with(['(', '['])
            && text[value.end..].starts_with([')', ']']);
        // In `('token', 'revision')` and `('api_key', 'api_base')`, both are names.
        let second = &text[value.span.clone()];
        let is_named = is_variable(name)
            || name.contains('-')
            || names::is_password(name)
            || (values::is_unlike_a_word(second) && !second.contains('_'));
        let is_certain = is_pair && is_named && !is_variable(second);
        Some((at, if is_certain { Binding::Certain } else { Binding::Loose }))
    } else if before.ends_with('<') && rest.starts_with('>') {
        let value = span(text, gap + 1, |c| c != '<' && !c.is_whitespace());
        text[value.end..].starts_with("</").then_some((gap + 1, Binding::Certain))
    } else if gap > closed {
        let link =
            ["is ", "was ", "set to ", "provided: ", "| ", "-> "].into_iter().find(|link| rest.starts_with(link));
        let at = skip_spaces(text, gap + link.map_or(0, str::len));
        let is_set = ["ENV ", "setenv "].iter().any(|verb| before.ends_with(verb));
        let first = &text[at..span(text, at, |c| c.is_ascii_alphanumeric()).end];
        let has_digit = first.contains(|c: char| c.is_ascii_digit()) && first.len() >= 6;
        let is_password = names::is_password(name) && (text[at..].starts_with(QUOTES) || has_digit);
        Some((at, if is_set || is_password { Binding::Certain } else { Binding::Loose }))
    } else {
        None
    }
}

/// An unquoted value. It goes on through `&`, `;` and `,`, unless another setting follows.
pub fn bare_value(text: &str, start: usize) -> Range<usize> {
    let mut end = text.len();
    for (offset, c) in text[start..].char_indices() {
        let after = &text[start + offset + c.len_utf8()..];
        let goes_on = after.starts_with(|c: char| c.is_ascii_alphanumeric());
        let ends = match c {
            '"' | '\'' | '`' => !goes_on,
            '\\' => {
                after.starts_with(|c: char| "nrt\\\"'".contains(c) || c.is_whitespace()) || after.starts_with("u00")
            }
            '&' | ';' | ',' | '|' => starts_setting(after) || after.starts_with(c) || after.starts_with("--"),
            '<' => after.starts_with('/'),
            _ => c.is_whitespace(),
        };
        if ends {
            end = start + offset;
            break;
        }
    }
    let value = text[start..end].trim_end_matches([',', ';', '&', '\\', ')', ']', '}']);
    start..start + value.len()
}

fn starts_setting(text: &str) -> bool {
    let name = span(text, 0, |c| c.is_ascii_alphabetic() || "_-.".contains(c));
    let value = text[name.end..].strip_prefix(['=', ':']);
    !name.is_empty() && value.is_some_and(|value| value.starts_with(|c: char| c != '=' && !c.is_whitespace()))
}

/// A value in quotes, with any prefix that Python gives them, or else a bare one.
fn value_at(text: &str, start: usize) -> ValueSpan {
    let prefix = ["SecretStr(", "Some(", "b", "r", "u", "f", "$", ""];
    let quoted = |prefix: &&str| text[start..].strip_prefix(*prefix).is_some_and(|rest| rest.starts_with(QUOTES));
    let Some(opening) = prefix.into_iter().find(quoted).map(|prefix| start + prefix.len()) else {
        let span = bare_value(text, start);
        return ValueSpan { end: span.end, span, is_quoted: false };
    };
    let is_triple = ["\"\"\"", "'''"].iter().any(|triple| text[opening..].starts_with(triple));
    let inside = opening + if is_triple { 3 } else { 1 };
    let quote = &text[opening..inside];
    let mut is_escaped = false;
    for (offset, c) in text[inside..].char_indices().take_while(|&(_, c)| is_triple || c != '\n') {
        let at = inside + offset;
        if !is_escaped && text[at..].starts_with(quote) {
            return ValueSpan { span: inside..at, end: at + quote.len(), is_quoted: true };
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    // The quote closed something earlier, or the line was cut short.
    let span = bare_value(text, inside);
    ValueSpan { end: span.end, span, is_quoted: true }
}

/// Skips a YAML anchor, tag or block scalar header before a value.
fn skip_yaml_markers(text: &str, at: usize) -> usize {
    let marker = span(text, at, |c| is_word(c) || "&!|>+".contains(c));
    let (written, rest) = (&text[marker.clone()], &text[skip_spaces(text, marker.end)..]);
    match written.trim_end_matches(['-', '+']) {
        "|" | ">" if rest.starts_with('\n') => {
            // In a stream, the line after the header may already be the next key.
            let first = skip_separators(text, marker.end);
            if text[span(text, first, |c| !c.is_whitespace())].ends_with(':') { at } else { first }
        }
        "" if written.is_empty() && rest.starts_with('\n') => {
            let next = skip_separators(text, marker.end);
            let item = skip_list_dash(text, next);
            let word = span(text, item, |c| !c.is_whitespace());
            let is_alone =
                text[word.end..].chars().next().is_none_or(|c| c == '\n') && !text[word].contains([':', '=']);
            if is_alone && !text[item..].starts_with(['-', '#']) { item } else { at }
        }
        _ if (written.starts_with('&') || written.starts_with("!!")) && text[marker.end..].starts_with(' ') => {
            skip_spaces(text, marker.end)
        }
        _ => at,
    }
}

/// The secret values from `at` on: one, the items of a list, or the several keys of `--api-key`.
fn values_from(text: &str, word: Range<usize>, secrecy: Secrecy, at: usize, binding: Binding) -> Vec<Range<usize>> {
    let name = &text[word.clone()];
    let secrecy = if binding == Binding::Loose { secrecy.min(Secrecy::Possible) } else { secrecy };
    let follows_colon = text[..at].trim_end_matches([' ', '\t']).ends_with(':');
    let mut at = if follows_colon { skip_yaml_markers(text, at) } else { at };
    let in_list = text[at..].starts_with(['[', '(']) && text[at + 1..].trim_start().starts_with(QUOTES);
    if in_list {
        at = skip_separators(text, at + 1);
    } else if text[at..].starts_with('[') && secrecy == Secrecy::Sure {
        at += 1;
    }
    let mut found = Vec::new();
    let mut value = value_at(text, at);
    if let Some(default) = default_at(text, value.span.start) {
        value = ValueSpan { end: default.end, span: default, is_quoted: true };
    }
    let mut is_certain = value.is_quoted || binding != Binding::Ambiguous;
    if let Some(span) = header_value(text, name, &value) {
        (value.span, is_certain) = (span, true);
    } else if !value.is_quoted && names::is_password(name) {
        // A passphrase needs no quotes of its own in YAML, or in `"PASSWORD=two words"`.
        let is_enclosed = text[..word.start].ends_with(QUOTES) && text[word.end..].starts_with('=');
        if is_enclosed || (follows_colon && starts_line(text, word.start)) {
            value.span = passphrase(text, value.span);
        }
    }
    loop {
        let written = &text[value.span.clone()];
        let is_secret = || {
            let is_unquoted_word = || values::is_prose(written) || is_code(name, written);
            (is_certain || is_value(text, name, &value))
                && (value.is_quoted || !is_unquoted_word())
                // Not if the quote closed the name's own string, or a shell array opens here.
                && !written.starts_with([' ', ';', ',', ')']) && !written.starts_with("(-")
                && values::holds_secret(name, secrecy, written)
        };
        if (written.len() > MAX_EXAMINED && !written.contains(' ') && binding != Binding::Loose) || is_secret() {
            found.push(value.span.clone());
        }
        let next = skip_separators(text, value.end);
        let item = skip_list_dash(text, next);
        if next == value.end || item == text.len() || !(in_list || name.starts_with("--api")) {
            return found;
        }
        let is_continued = !text[value.end..next].contains('\n') || text[value.end..next].contains('\\') || item > next;
        value = value_at(text, item);
        if !(if in_list { value.is_quoted } else { is_continued && is_another_key(text, &value) }) {
            return found;
        }
    }
}

/// vLLM's `--api-key` takes any number of keys.
fn is_another_key(text: &str, value: &ValueSpan) -> bool {
    let (key, after) = (&text[value.span.clone()], &text[skip_separators(text, value.end)..]);
    let is_file = key.rsplit_once('.').is_some_and(|(_, ending)| ending.len() <= 5) || key.contains('/');
    let is_last = after.is_empty() || after.starts_with(['-', ']']) || text[value.end..].starts_with('\n');
    let is_setting =
        |(name, rest): (&str, &str)| is_variable(name) && name.contains('_') || rest.contains(|c| c != '=');
    key.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '$')
        && !key.contains(['>', '<', ':', ' '])
        && !key.split_once('=').is_some_and(is_setting)
        && (!is_file || (values::looks_generated(key) && !key.contains(['.', '-'])))
        && !values::is_prose(key)
        && (value.is_quoted || values::is_unlike_a_word(key) || is_last || key.len() >= 10)
}

/// The secret part of `Authorization: Scheme value` or `Cookie: a=b; c=d`.
fn header_value(text: &str, name: &str, value: &ValueSpan) -> Option<Range<usize>> {
    let first = span(text, value.span.start, is_word);
    if name.to_ascii_lowercase().ends_with("cookie") && text[first.end..].starts_with('=') {
        return Some(span(text, first.start, |c| !"\n\"'\\".contains(c)));
    }
    let second = text[first.end..].starts_with(' ').then(|| bare_value(text, first.end + 1))?;
    let scheme = &text[first];
    let is_header = name.to_ascii_lowercase().contains("auth");
    let is_unlisted = scheme.len() <= 12 && scheme.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_scheme = is_among(SCHEMES, scheme) || (is_unlisted && values::looks_generated(&text[second.clone()]));
    (scheme.eq_ignore_ascii_case("bearer") || (is_header && is_scheme)).then_some(second)
}

fn starts_line(text: &str, at: usize) -> bool {
    text[..at].trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n')
}

/// The words from `first` to the end of the line or string, unless they are a sentence or a command.
fn passphrase(text: &str, first: Range<usize>) -> Range<usize> {
    let rest = &text[span(text, first.end, |c| !"\n\"'#".contains(c))];
    let is_plain = |word: &str| word.chars().all(char::is_alphanumeric) && !values::is_prose(word) && word != "vllm";
    let is_phrase = rest.split(' ').all(is_plain) && !values::is_prose(&text[first.clone()]);
    first.start..first.end + if is_phrase { rest.trim_end().len() } else { 0 }
}

/// After `name:` or `name =`, whether an unquoted word is a value and not the start of a sentence.
fn is_value(text: &str, name: &str, value: &ValueSpan) -> bool {
    let ends_phrase = !text[value.end..].strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    values::is_unlike_a_word(&text[value.span.clone()])
        || ends_phrase
        || names::is_password(name)
        || name.contains(['_', '-'])
}

/// A traceback's source lines pass secrets on by name: `token=hf_token`, `api_key=args.key`, `token = load()`.
fn is_code(name: &str, value: &str) -> bool {
    let path = &value[span(value, 0, |c| c.is_ascii_alphabetic() || c == '_' || c == '.')];
    let is_lower = !path.contains(|c: char| c.is_ascii_uppercase());
    let is_called = value[path.len()..].starts_with(['(', '[']) && path.len() > 2 && !values::looks_generated(value);
    let is_attribute =
        ["self.", "args.", "config.", "cfg.", "env.", "envs.", "settings."].iter().any(|of| path.starts_with(of));
    let is_namesake = is_lower && path.strip_suffix(name).is_some_and(|of| of.is_empty() || of.ends_with(['_', '.']));
    let is_passed_on = path == value && (is_attribute || (is_namesake && !names::is_password(value)));
    !is_variable(name) && !name.starts_with('-') && (is_called || is_passed_on)
}
