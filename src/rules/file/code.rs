//! The MiniJinja source in a rule file, and the names that it uses. `rules::script` runs it.

use std::{any::Any, sync::OnceLock};

use serde::{Deserialize, Deserializer, Serialize};

use super::Located;

const KEYWORDS: &str = "and or not in is if elif else endif for endfor recursive loop set endset with endwith filter \
                        endfilter raw endraw autoescape endautoescape do true false none True False None";

/// The source of an expression or a template.
#[derive(Debug, Serialize)]
pub struct Script {
    pub text: String,
    pub offset: usize,
    #[serde(skip)]
    pub is_template: bool,
    /// A built-in script does not see the variables of the user's files.
    #[serde(skip)]
    pub is_built_in: bool,
    /// Untyped, so that the build script needs no MiniJinja.
    #[serde(skip)]
    compiled: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// A script whose type says whether it is an [`Expression`] or a [`Template`].
#[derive(Debug, Serialize)]
pub struct TypedScript<const IS_TEMPLATE: bool>(pub Script);

pub type Expression = TypedScript<false>;
pub type Template = TypedScript<true>;

impl<const IS_TEMPLATE: bool> From<Located<String>> for TypedScript<IS_TEMPLATE> {
    fn from(Located { value: text, offset }: Located<String>) -> Self {
        Self(Script { text, offset, is_template: IS_TEMPLATE, is_built_in: false, compiled: OnceLock::new() })
    }
}

impl<'de, const IS_TEMPLATE: bool> Deserialize<'de> for TypedScript<IS_TEMPLATE> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let is_built_in = !deserializer.is_human_readable();
        Ok(Self(Script { is_built_in, ..Self::from(Located::deserialize(deserializer)?).0 }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptToken<'a> {
    /// A name, keyword or number.
    Word(&'a str),
    /// A string literal, in its quotes.
    Quoted(&'a str),
    Symbol(&'a str),
}

impl<'a> ScriptToken<'a> {
    /// What a string literal holds. Escapes are left as written.
    pub fn unquoted(self) -> Option<&'a str> {
        if let Self::Quoted(literal) = self { literal.get(1..literal.len() - 1) } else { None }
    }
}

impl Script {
    /// Compiles at first use: a run needs few of the catalogue's thousands of scripts.
    pub fn compiled<T: Any + Send + Sync>(&self, compile: impl FnOnce(&str) -> T) -> &T {
        let compiled = self.compiled.get_or_init(|| Box::new(compile(&self.text)));
        compiled.downcast_ref().expect("a script is always compiled to the same type")
    }

    /// The tokens of an expression, or those in a template's tags. Syntax is not checked.
    pub fn tokens(&self) -> Vec<ScriptToken<'_>> {
        let mut rest = if self.is_template { next_tag(&self.text) } else { &self.text }.trim_start();
        let (mut tokens, mut open_braces) = (Vec::new(), 0);
        while let Some(first) = rest.chars().next() {
            let is_name = |c: char| c.is_alphanumeric() || c == '_';
            let pair = rest.get(..2).unwrap_or_default();
            let token = match first {
                '\'' | '"' => ScriptToken::Quoted(opening_string(rest, first)),
                _ if is_name(first) => ScriptToken::Word(rest.split(|c| !is_name(c)).next().unwrap_or(rest)),
                _ if matches!(pair, "==" | "!=" | "<=" | ">=") => ScriptToken::Symbol(pair),
                _ if matches!(pair, "}}" | "%}") && open_braces == 0 => ScriptToken::Symbol(pair),
                _ => ScriptToken::Symbol(&rest[..first.len_utf8()]),
            };
            let (ScriptToken::Word(text) | ScriptToken::Quoted(text) | ScriptToken::Symbol(text)) = token;
            rest = &rest[text.len()..];
            match text {
                "{" => open_braces += 1,
                "}" => open_braces -= 1,
                "}}" | "%}" => rest = next_tag(rest),
                "raw" if rest.trim_start_matches([' ', '-', '+']).starts_with("%}") => {
                    rest = rest.split_once("endraw").map_or(rest, |(_, after)| after);
                }
                _ => {}
            }
            rest = rest.trim_start();
            tokens.push(token);
        }
        tokens
    }
}

/// The text after the next `{{` or `{%` that is outside a comment.
fn next_tag(mut text: &str) -> &str {
    while let Some((_, after)) = text.split_once('{') {
        text = match after.as_bytes().first() {
            Some(b'{' | b'%') => return &after[1..],
            Some(b'#') => after.split_once("#}").map_or("", |(_, rest)| rest),
            _ => after,
        };
    }
    ""
}

fn opening_string(code: &str, quote: char) -> &str {
    let mut is_escaped = false;
    let end = code[1..].find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    });
    end.map_or(code, |end| &code[..end + 2])
}

/// A variable or function that a script reads from its scope, and the tokens around it.
pub struct NameUse<'t, 'a> {
    pub name: &'a str,
    pub before: &'t [ScriptToken<'a>],
    pub after: &'t [ScriptToken<'a>],
}

/// Leaves out attributes, filters, tests, keyword arguments and the template's own variables.
pub fn name_uses<'t, 'a>(tokens: &'t [ScriptToken<'a>]) -> Vec<NameUse<'t, 'a>> {
    use ScriptToken::{Symbol, Word};
    let (mut uses, mut locals, mut is_target) = (Vec::new(), Vec::new(), false);
    for (index, &token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..index], &tokens[index + 1..]);
        match (before, token, after) {
            (_, Word("for" | "set"), _) => is_target = true,
            (_, Word("in") | Symbol("=" | "%}"), _) => is_target = false,
            (_, Word(name), _) if is_target => locals.push(name),
            (_, Word(name), [Symbol("="), ..]) => locals.extend(before.contains(&Word("with")).then_some(name)),
            ([.., Symbol("." | "|") | Word("is" | "filter")] | [.., Word("is"), Word("not")], ..) => {}
            (_, Word(name), _) if name.starts_with(char::is_numeric) || KEYWORDS.split(' ').any(|k| k == name) => {}
            (_, Word(name), _) if !locals.contains(&name) => uses.push(NameUse { name, before, after }),
            _ => {}
        }
    }
    uses
}

/// The string literals that are whole items of the call or list that `tokens` opens with.
pub fn literal_items<'a>(tokens: &[ScriptToken<'a>]) -> Vec<ScriptToken<'a>> {
    use ScriptToken::{Quoted, Symbol};
    let (mut items, mut depth) = (Vec::new(), 0);
    for (index, token) in tokens.iter().enumerate() {
        depth += i32::from(matches!(token, Symbol("(" | "["))) - i32::from(matches!(token, Symbol(")" | "]")));
        match tokens[index..] {
            _ if depth <= 0 => break,
            [Symbol("(" | "[" | ","), item @ Quoted(_), Symbol(")" | "]" | ","), ..] if depth == 1 => items.push(item),
            _ => {}
        }
    }
    items
}
