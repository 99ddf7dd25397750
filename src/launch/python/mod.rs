//! Python: `LLM(...)`, engine arguments, `ray.init`, `os.environ`, and Vertex AI's upload.

mod lex;
pub mod secrets;
mod vertex;
mod write;

use std::collections::HashMap;
use std::ops::Range;

pub use write::{engine_literal, with_os_imported};

use self::lex::{Brackets, Item, Token, Tokens};
use self::write::literal;
use super::dialect::{Frontend, Platform};
use super::document::Document;
use super::excerpt::{Splice, indentation, whole_lines};
use super::spelling::{self, Kind, table};
use super::word::is_identifier;
use super::{Language, units};
use crate::settings;

const ENGINES: [&str; 3] = ["LLM", "EngineArgs", "AsyncEngineArgs"];

struct Reader<'a> {
    tokens: Tokens<'a>,
    /// The tokens last assigned to each name.
    names: HashMap<&'a str, Range<usize>>,
}

pub fn read(source: &str) -> Option<Document<'_>> {
    let signs =
        ["LLM(", "EngineArgs(", "ray.init(", "os.environ", "serving_container_", "DataLoader(", "engine_kwargs"];
    let is_shell = source.starts_with("#!") && source.lines().next().is_some_and(|line| line.ends_with("sh"));
    if is_shell || !signs.iter().any(|sign| source.contains(sign)) {
        return None;
    }
    let mut document = Document::new(source, Language::Python);
    document.slot_for(Kind::Variable, move |name, value| {
        let statement = format!("os.environ[{}] = {}\n", write::string(name), write::string(value));
        Some(Splice::insert(write::before_imports(source), statement))
    });
    let mut reader = Reader { tokens: Tokens::new(source), names: HashMap::new() };
    for index in 0..reader.tokens.tokens.len() {
        reader.at(&mut document, index);
    }
    document.group().frontend = Some(Frontend::Python);
    (document.groups.len() + document.entries.len() + document.slots.len() > 2).then_some(document)
}

/// The length of the call that a text starts with or assigns, and that call rebuilt from literals.
pub fn first_call(source: &str) -> Option<(usize, Option<String>)> {
    let reader = Reader { tokens: Tokens::of_first_call(source), names: HashMap::new() };
    let (target, callee, open) = match reader.tokens.tokens[..] {
        [Token::Atom(target), Token::Mark('='), Token::Atom(callee), ..] => (format!("{target} = "), callee, 3),
        [Token::Atom(callee), ..] => (String::new(), callee, 1),
        _ => return None,
    };
    let brackets = reader.tokens.brackets(open).filter(|_| ENGINES.contains(&callee.trim_start_matches("vllm.")))?;
    let argument = |item: &Item| {
        let value = reader.value(&item.value)?;
        let is_text = matches!(reader.tokens.tokens[item.value.start], Token::Text { .. });
        let key = item.key.map_or(Some("model"), |key| is_identifier(key).then_some(key))?;
        Some(format!("    {key}={},\n", if is_text { write::string(&value) } else { literal(&value) }))
    };
    let arguments: Option<String> = brackets.items.iter().map(argument).collect();
    Some((brackets.span.end, arguments.map(|arguments| format!("{target}{callee}(\n{arguments})"))))
}

impl<'a> Reader<'a> {
    fn at(&mut self, document: &mut Document<'a>, index: usize) {
        let source = self.tokens.source;
        let start = self.tokens.spans[index].start;
        let is_defined = index > 0 && matches!(self.tokens.tokens[index - 1], Token::Atom("def" | "class"));
        match self.tokens.tokens[index..] {
            [
                Token::Atom("os.environ"),
                Token::Mark('['),
                Token::Text { body, .. },
                Token::Mark(']'),
                Token::Mark('='),
                next,
                ..,
            ] if next != Token::Mark('=') => {
                let Some(value) = self.tokens.expression(index + 5) else {
                    return;
                };
                let statement = start..self.tokens.span(&value).end;
                let removal = match indentation(source, start) {
                    Some("") => Splice::delete(whole_lines(source, &statement)),
                    _ => Splice::new(statement, "pass"),
                };
                self.variable(document, body, &value, removal);
            }
            [Token::Atom("engine_kwargs") | Token::Text { body: "engine_kwargs", .. }, Token::Mark('=' | ':'), ..]
                if indentation(source, start) != Some("") =>
            {
                if let Some(brackets) = self.collection(index + 2) {
                    document.within(start, |document| self.engine(document, brackets));
                }
            }
            [Token::Atom(name), Token::Mark('='), next, ..]
                if next != Token::Mark('=') && self.starts_statement(index) =>
            {
                let Some(value) = self.tokens.expression(index + 2) else {
                    return;
                };
                self.names.insert(name, value);
            }
            [Token::Atom(callee), Token::Mark('('), ..] if !is_defined => self.call(document, callee, index),
            _ => {}
        }
    }

    fn starts_statement(&self, index: usize) -> bool {
        let follows_bracket = index > 0 && matches!(self.tokens.tokens[index - 1], Token::Mark('(' | ','));
        !follows_bracket && indentation(self.tokens.source, self.tokens.spans[index].start).is_some()
    }

    fn call(&self, document: &mut Document<'a>, callee: &str, index: usize) {
        let name = callee.rsplit('.').next().unwrap_or_default();
        let is_known =
            ENGINES.contains(&name) || ["init", "setdefault", "DataLoader", "upload", "deploy"].contains(&name);
        let Some(brackets) = is_known.then(|| self.tokens.brackets(index + 1)).flatten() else {
            return;
        };
        let has = |prefix: &str| brackets.items.iter().any(|item| item.key.is_some_and(|key| key.starts_with(prefix)));
        match name {
            _ if ENGINES.contains(&name) && !self.is_another_librarys(callee) => {
                document.within(self.tokens.spans[index].start, |document| self.engine(document, brackets));
            }
            "init" if callee == "ray.init" => {
                let keywords = table().ray.iter().map(|(flag, keyword)| (flag.as_str(), keyword.as_str()));
                self.keywords(document, brackets, keywords.collect());
            }
            "setdefault" if callee == "os.environ.setdefault" => {
                if let [key, value] = &brackets.items[..]
                    && let Some(key) = self.value(&key.value)
                {
                    let call = self.tokens.spans[index].start..brackets.span.end;
                    self.variable(document, &key, &value.value, Splice::new(call, "pass"));
                }
            }
            "DataLoader" => self.keywords(document, brackets, vec![("num_workers", "num_workers")]),
            "upload" if has("serving_container_") => self.vertex(document, brackets),
            "deploy" if has("accelerator_") => self.keywords(document, brackets, vec![("--gpus", "accelerator_count")]),
            _ => {}
        }
    }

    /// TensorRT-LLM and several agent frameworks have an `LLM` too.
    fn is_another_librarys(&self, callee: &str) -> bool {
        let imported_from = |line: &'a str| {
            let (module, names) = line.trim().strip_prefix("from ")?.split_once(" import ")?;
            names.split([' ', ',', '(', ')']).any(|name| name == callee).then_some(module)
        };
        let module = callee.rsplit_once('.').map(|(module, _)| module);
        module
            .or_else(|| self.tokens.source.lines().find_map(imported_from))
            .is_some_and(|module| !module.contains("vllm"))
    }

    /// What a name stands for, or the tokens themselves.
    fn resolved(&self, tokens: &Range<usize>) -> Range<usize> {
        match self.tokens.tokens[tokens.clone()] {
            [Token::Atom(name)] => self.names.get(name).unwrap_or(tokens).clone(),
            _ => tokens.clone(),
        }
    }

    /// The list or dictionary that starts at a token, or that the name there stands for.
    fn collection(&self, start: usize) -> Option<Brackets<'a>> {
        self.tokens.tokens.get(start)?;
        let start = self.resolved(&(start..start + 1)).start;
        self.tokens.brackets(start + usize::from(self.tokens.tokens[start] == Token::Atom("dict")))
    }

    fn value(&self, tokens: &Range<usize>) -> Option<String> {
        let tokens = self.resolved(tokens);
        let text = &self.tokens.source[self.tokens.span(&tokens)];
        match self.tokens.tokens[tokens] {
            [Token::Text { body, is_format }] => {
                (!is_format || !body.contains('{')).then(|| body.replace("\\\"", "\""))
            }
            [Token::Atom("True")] => Some("true".to_owned()),
            [Token::Atom("False")] => Some("false".to_owned()),
            [Token::Atom(dtype)] if dtype.starts_with("torch.") => Some(dtype["torch.".len()..].to_owned()),
            [Token::Mark('{' | '['), ..] => {
                let json = text.replace('\'', "\"").replace("True", "true").replace("False", "false");
                serde_json::from_str::<serde_json::Value>(&json).ok().map(|json| json.to_string())
            }
            _ => number(text),
        }
    }

    fn variable(&self, document: &mut Document<'a>, name: &str, value: &Range<usize>, removal: Splice) {
        let span = self.tokens.span(value);
        document
            .entry(name, name, self.value(value), span.start)
            .set_by(move |to| Some(vec![Splice::new(span.clone(), write::string(to))]))
            .removed_by(Some(removal));
    }

    fn engine(&self, document: &mut Document<'a>, brackets: Brackets<'a>) {
        document.group().is_engine = true;
        self.engine_keywords(document, &brackets, false);
        let source = self.tokens.source;
        document.slot(move |name, value| {
            let keyword = spelling::keyword(name);
            (spelling::kind(name) == Kind::Engine && is_identifier(&keyword))
                .then(|| brackets.add(source, &keyword, &write::engine_literal(name, value)))
        });
    }

    fn engine_keywords(&self, document: &mut Document<'a>, brackets: &Brackets<'a>, is_spread: bool) {
        for (index, item) in brackets.items.iter().enumerate() {
            if !document.admits(brackets.items.len()) {
                return;
            }
            if self.tokens.tokens[item.value.start] == Token::Mark('*') {
                match self.collection(item.value.start + 2) {
                    Some(spread) if !is_spread => self.engine_keywords(document, &spread, true),
                    _ => document.group().is_partial = true,
                }
            } else if let Some(key) = item.key.or((index == 0).then_some("model")) {
                let (name, span) = (settings::from_keyword(key), self.tokens.span(&item.value));
                document
                    .entry(&name.clone(), key, self.value(&item.value), item.span.start)
                    .as_argument()
                    .set_by(move |to| Some(vec![Splice::new(span.clone(), write::engine_literal(&name, to))]))
                    .removed_by(Some(brackets.remove(self.tokens.source, index)));
            }
        }
    }

    /// A call whose settings are these, each a canonical name with its keyword.
    fn keywords(&self, document: &mut Document<'a>, brackets: Brackets<'a>, known: Vec<(&'static str, &'static str)>) {
        let source = self.tokens.source;
        let written = |name: &str, to: &str| literal(&units::value_on(Platform::Vertex, name, to));
        for (index, item) in brackets.items.iter().enumerate() {
            let Some(&(name, keyword)) = known.iter().find(|(_, keyword)| item.key == Some(keyword)) else {
                continue;
            };
            let unit = if keyword.ends_with("_mb") { "m" } else { "" };
            let span = self.tokens.span(&item.value);
            document
                .entry(name, keyword, self.value(&item.value).map(|value| value + unit), item.span.start)
                .set_by(move |to| Some(vec![Splice::new(span.clone(), written(name, to))]))
                .removed_by(Some(brackets.remove(source, index)));
        }
        document.slot(move |name, to| {
            let (_, keyword) = known.iter().find(|(setting, _)| *setting == name)?;
            Some(brackets.add(source, keyword, &written(name, to)))
        });
    }
}

/// A number, or a product such as `(16 * 1024**3)`.
fn number(text: &str) -> Option<String> {
    let text = text.trim_matches(['(', ')']).replace(['_', ' '], "").replace("**", "^");
    if text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok() {
        return Some(text);
    }
    let product = text.split('*').try_fold(1_u64, |product, factor| {
        let (base, power) = factor.split_once('^').unwrap_or((factor, "1"));
        product.checked_mul(base.parse::<u64>().ok()?.checked_pow(power.parse().ok()?)?)
    });
    Some(product?.to_string())
}
