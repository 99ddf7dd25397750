//! Python: `LLM(...)`, `sgl.Engine(...)`, engine arguments, `ray.init`, `os.environ`, and Vertex AI's upload.

pub mod lex;
mod write;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

pub use write::{engine_literal, with_os_imported};

use self::lex::{BracketItem, Brackets, Token, Tokens};
use crate::deploy::Engine;
use crate::launch::dialect::{Frontend, Platform, SettingKind, spelling, table, units};
use crate::launch::document::Document;
use crate::launch::model::Language;
use crate::launch::programs::{container, sglang};
use crate::launch::text::{Escape, MappedText, Quoting, Splice, Word, WordStyle, indentation, line_end, whole_lines};
use crate::report::quoting::is_identifier;

const ENGINES: [&str; 3] = ["LLM", "EngineArgs", "AsyncEngineArgs"];
const VERTEX_VARIABLES: &str = "serving_container_environment_variables";

pub fn read(source: &str) -> Option<Document<'_>> {
    let markers =
        ["LLM(", "EngineArgs(", "ray.init(", "os.environ", "serving_container_", "DataLoader(", "engine_kwargs"];
    let is_shell = source.starts_with("#!") && source.lines().next().is_some_and(|line| line.ends_with("sh"));
    let imports_sglang = source.contains("import sglang") || source.contains("from sglang");
    let calls_sglang = source.contains("sgl.Engine(") || (imports_sglang && source.contains('('));
    if is_shell || !(calls_sglang || markers.iter().any(|marker| source.contains(marker))) {
        return None;
    }
    let mut document = Document::new(source, Language::Python);
    document.slot_for(SettingKind::Variable, move |name, value| {
        let statement = format!("os.environ[{}] = {}\n", write::string(name), write::string(value));
        Some(Splice::insert(write::before_imports(source), statement))
    });
    let mut reader = PythonReader { tokens: Tokens::new(source), names: HashMap::new() };
    for index in 0..reader.tokens.list.len() {
        reader.read_token(&mut document, index);
    }
    document.group().frontend = Some(Frontend::Python);
    (document.groups.len() + document.entries.len() + document.groups[0].slots.len() > 2).then_some(document)
}

/// Each setting's canonical name, and its keyword in a call.
type Keywords = Vec<(&'static str, &'static str)>;

/// An `LLM(...)` call or the like at the start of a text.
pub struct EngineCall {
    pub end: usize,
    /// The call written anew, if all its arguments are literals.
    pub rebuilt: Option<String>,
}

/// The call that a text starts with or assigns.
pub fn first_call(source: &str) -> Option<EngineCall> {
    let reader = PythonReader { tokens: Tokens::of_first_call(source), names: HashMap::new() };
    let (target, callee, open) = match reader.tokens.list[..] {
        [Token::Atom(target), Token::Mark('='), Token::Atom(callee), ..] => (format!("{target} = "), callee, 3),
        [Token::Atom(callee), ..] => (String::new(), callee, 1),
        _ => return None,
    };
    let brackets = reader.tokens.brackets(open).filter(|_| ENGINES.contains(&callee.trim_start_matches("vllm.")))?;
    let argument = |item: &BracketItem| {
        let value = reader.value(&item.value)?;
        let is_text = matches!(reader.tokens.list[item.value.start], Token::Text { .. });
        let key = item.key.map_or(Some("model"), |key| is_identifier(key).then_some(key))?;
        Some(format!("    {key}={},\n", if is_text { write::string(&value) } else { write::literal(&value) }))
    };
    let arguments: Option<String> = brackets.items.iter().map(argument).collect();
    let rebuilt = arguments.map(|arguments| format!("{target}{callee}(\n{arguments})"));
    Some(EngineCall { end: brackets.span.end, rebuilt })
}

struct PythonReader<'a> {
    tokens: Tokens<'a>,
    /// The tokens last assigned to each name.
    names: HashMap<&'a str, Range<usize>>,
}

impl<'a> PythonReader<'a> {
    fn read_token(&mut self, document: &mut Document<'a>, index: usize) {
        let source = self.tokens.source;
        let start = self.tokens.spans[index].start;
        let is_defined = index > 0 && matches!(self.tokens.list[index - 1], Token::Atom("def" | "class"));
        match self.tokens.list[index..] {
            [Token::Atom("os.environ"), Token::Mark('['), Token::Text { body, .. }, Token::Mark(']'), ..]
                if let Some(value) = self.assigned(index + 4) =>
            {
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
                    document.in_group(start, |document| self.engine(document, brackets));
                }
            }
            [Token::Atom(name), Token::Mark('='), ..] if self.starts_statement(index) => {
                self.names.extend(self.assigned(index + 1).map(|value| (name, value)));
            }
            [Token::Atom(callee), Token::Mark('('), ..] if !is_defined => self.call(document, callee, index),
            _ => {}
        }
    }

    /// The tokens of the value, if the token at `equals` is an assignment's `=`.
    fn assigned(&self, equals: usize) -> Option<Range<usize>> {
        let [sign, next] = self.tokens.list.get(equals..)?.first_chunk()?;
        (*sign == Token::Mark('=') && next != sign).then(|| self.tokens.expression(equals + 1))?
    }

    fn starts_statement(&self, index: usize) -> bool {
        let follows_bracket = index > 0 && matches!(self.tokens.list[index - 1], Token::Mark('(' | ','));
        !follows_bracket && indentation(self.tokens.source, self.tokens.spans[index].start).is_some()
    }

    fn call(&self, document: &mut Document<'a>, callee: &str, index: usize) {
        let name = callee.rsplit('.').next().unwrap_or_default();
        let may_be_sglangs = sglang::is_engine_call("sglang", name);
        let is_known = may_be_sglangs
            || ENGINES.contains(&name)
            || ["init", "setdefault", "DataLoader", "upload", "deploy"].contains(&name);
        let Some(brackets) = is_known.then(|| self.tokens.brackets(index + 1)).flatten() else {
            return;
        };
        let has = |prefix: &str| brackets.items.iter().any(|item| item.key.is_some_and(|key| key.starts_with(prefix)));
        match name {
            // TensorRT-LLM and several agent frameworks have an `LLM` too.
            _ if ENGINES.contains(&name) && self.module_of(callee).is_none_or(|module| module.contains("vllm")) => {
                document.in_group(self.tokens.spans[index].start, |document| self.engine(document, brackets));
            }
            _ if may_be_sglangs
                && self.module_of(callee).is_some_and(|module| sglang::is_engine_call(module, name)) =>
            {
                document.in_group(self.tokens.spans[index].start, |document| {
                    document.group().engine = Some(Engine::Sglang);
                    self.engine(document, brackets);
                });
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

    /// The module that a callee is taken or imported from.
    fn module_of<'c>(&'c self, callee: &'c str) -> Option<&'c str> {
        let imported_from = |line: &'a str| {
            let (module, names) = line.trim().strip_prefix("from ")?.split_once(" import ")?;
            names.split([' ', ',', '(', ')']).any(|name| name == callee).then_some(module)
        };
        let module = callee.rsplit_once('.').map(|(module, _)| module);
        module.or_else(|| self.tokens.source.lines().find_map(imported_from))
    }

    fn engine(&self, document: &mut Document<'a>, brackets: Brackets<'a>) {
        document.group().is_engine = true;
        self.engine_keywords(document, &brackets, false);
        let source = self.tokens.source;
        document.slot(move |name, value| {
            let keyword = spelling::keyword(name);
            (spelling::kind(name) == SettingKind::Engine && is_identifier(&keyword))
                .then(|| brackets.add(source, &keyword, &write::engine_literal(name, value)))
        });
    }

    fn engine_keywords(&self, document: &mut Document<'a>, brackets: &Brackets<'a>, is_spread: bool) {
        for (index, item) in brackets.items.iter().enumerate() {
            if !document.check_limits(brackets.items.len()) {
                return;
            }
            if self.tokens.list[item.value.start] == Token::Mark('*') {
                match self.collection(item.value.start + 2) {
                    Some(spread) if !is_spread => self.engine_keywords(document, &spread, true),
                    _ => document.group().is_partial = true,
                }
            } else if let Some(key) = item.key.or((index == 0).then_some("model")) {
                let (name, span) = (document.engine().settings().flag_for_keyword(key), self.tokens.span(&item.value));
                document
                    .entry(&name.clone(), key, self.value(&item.value), item.span.start)
                    .as_argument()
                    .set_by(move |to| Some(Splice::new(span.clone(), write::engine_literal(&name, to))))
                    .removed_by(Some(brackets.remove(self.tokens.source, index)));
            }
        }
    }

    /// The tokens last assigned to a name. Other tokens are returned unchanged.
    fn resolved(&self, tokens: &Range<usize>) -> Range<usize> {
        match self.tokens.list[tokens.clone()] {
            [Token::Atom(name)] => self.names.get(name).unwrap_or(tokens).clone(),
            _ => tokens.clone(),
        }
    }

    /// The list or dictionary that starts at a token, or that the name there stands for.
    fn collection(&self, start: usize) -> Option<Brackets<'a>> {
        self.tokens.list.get(start)?;
        let start = self.resolved(&(start..start + 1)).start;
        self.tokens.brackets(start + usize::from(self.tokens.list[start] == Token::Atom("dict")))
    }

    fn value(&self, tokens: &Range<usize>) -> Option<String> {
        let tokens = self.resolved(tokens);
        let text = &self.tokens.source[self.tokens.span(&tokens)];
        match self.tokens.list[tokens] {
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
            .set_by(move |to| Some(Splice::new(span.clone(), write::string(to))))
            .removed_by(Some(removal));
    }

    /// Records a call's settings, and adds a slot for them.
    fn keywords(&self, document: &mut Document<'a>, brackets: Brackets<'a>, known: Keywords) {
        let source = self.tokens.source;
        let written = |name: &str, to: &str| write::literal(&units::value_on(Platform::Vertex, name, to));
        for (index, item) in brackets.items.iter().enumerate() {
            let Some(&(name, keyword)) = known.iter().find(|(_, keyword)| item.key == Some(keyword)) else {
                continue;
            };
            let unit = if keyword.ends_with("_mb") { "m" } else { "" };
            let span = self.tokens.span(&item.value);
            document
                .entry(name, keyword, self.value(&item.value).map(|value| value + unit), item.span.start)
                .set_by(move |to| Some(Splice::new(span.clone(), written(name, to))))
                .removed_by(Some(brackets.remove(source, index)));
        }
        document.slot(move |name, to| {
            let (_, keyword) = known.iter().find(|(setting, _)| *setting == name)?;
            Some(brackets.add(source, keyword, &written(name, to)))
        });
    }

    /// Reads Vertex AI's `Model.upload`, which describes a container.
    fn vertex(&self, document: &mut Document<'a>, brackets: Brackets<'a>) {
        let source = self.tokens.source;
        let item = |key: &str| brackets.items.iter().find(|item| item.key == Some(key));
        let collection = |key: &str| self.collection(item(key)?.value.start);
        let words = |key: &str| collection(key).map(|list| self.words(&list)).unwrap_or_default();
        let image = item("serving_container_image_uri").and_then(|item| self.value(&item.value));
        document.group().platform = Some(Platform::Vertex);
        document.group().image.clone_from(&image);
        let variables = collection(VERTEX_VARIABLES);
        for (index, item) in variables.iter().flat_map(|variables| variables.items.iter().enumerate()) {
            if let (Some(name), Some(variables)) = (item.key, &variables) {
                self.variable(document, name, &item.value, variables.remove(source, index));
            }
        }
        let (command, arguments) = (words("serving_container_command"), words("serving_container_args"));
        if !command.is_empty() || !arguments.is_empty() {
            document.in_group(brackets.span.end, |document| {
                document.group().image = image;
                container::run(document, &command, &arguments, None);
            });
        }
        let (upload, has_variables) = (brackets.clone(), item(VERTEX_VARIABLES).is_some());
        document.slot(move |name, value| match &variables {
            _ if spelling::kind(name) != SettingKind::Variable => None,
            Some(variables) => Some(variables.add(source, name, &write::string(value))),
            None if has_variables => None,
            None => {
                let variables = format!("{{{}: {}}}", write::string(name), write::string(value));
                Some(upload.add(source, VERTEX_VARIABLES, &variables))
            }
        });
        self.keywords(document, brackets, vec![("--shm-size", spelling::on_platform("--shm-size", Platform::Vertex))]);
    }

    /// A list of strings as a command's words.
    fn words(&self, list: &Brackets<'a>) -> Vec<Word> {
        let source = self.tokens.source;
        let is_last_on_line = |item: &&BracketItem| line_end(source, item.span.end) < list.span.end;
        let indent = list.items.last().filter(is_last_on_line).and_then(|last| indentation(source, last.span.start));
        let between = indent.map_or(", ".to_owned(), |indent| format!(",\n{indent}"));
        let style = Rc::new(WordStyle::new(Quoting::Json, &between, ", "));
        let word = |(index, item): (usize, &BracketItem)| {
            let mut inner = MappedText::empty(item.span.start, vec![Escape::Backslash]);
            let value = self.value(&item.value);
            match (&self.tokens.list[item.value.clone()], &value) {
                ([Token::Text { body, .. }], _) => inner.push_verbatim(body, nom::Offset::offset(source, body)),
                (_, value) => inner.push_decoded(value.as_deref().unwrap_or("{}"), item.span.clone()),
            }
            Word {
                inner: Rc::new(inner),
                known: value.is_some(),
                literal: value.is_some() && item.value.len() == 1,
                span: item.span.clone(),
                style: style.clone(),
                spacing: list.spacing(source, index),
            }
        };
        list.items.iter().enumerate().map(word).collect()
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
