//! The functions that a rule can call.

use std::{
    borrow::Cow,
    sync::{Arc, atomic::Ordering},
};

use minijinja::{Error, ErrorKind, State, Value, value::Object};
use smallvec::SmallVec;

use super::{Scope, flags};
use crate::{
    deploy::settings::Support,
    rules::{
        names::FUNCTIONS,
        script::{borrowed_text_of, typed},
        user_variable,
    },
};

#[derive(Debug)]
struct Function {
    scope: Arc<Scope>,
    name: &'static str,
    is_for_user: bool,
}

impl Object for Function {
    fn call(self: &Arc<Self>, _: &mut State<'_, '_>, arguments: &[Value]) -> Result<Value, Error> {
        let given = arguments.iter().filter(|argument| !argument.is_none());
        let texts: Option<SmallVec<[_; 4]>> = given.map(borrowed_text_of).collect();
        let texts = texts.ok_or_else(|| Error::from(ErrorKind::UndefinedError))?;
        if arguments.is_empty() {
            return Err(Error::new(ErrorKind::MissingArgument, format!("`{}` needs an argument", self.name)));
        }
        Ok(self.scope.call_function(self, &texts).unwrap_or_default())
    }
}

impl Scope {
    pub(super) fn function(self: &Arc<Self>, name: &str, is_for_user: bool) -> Option<Value> {
        let name = FUNCTIONS.into_iter().find(|function| *function == name)?;
        Some(Value::from_object(Function { scope: Arc::clone(self), name, is_for_user }))
    }

    fn call_function(&self, function: &Function, arguments: &[Cow<'_, str>]) -> Option<Value> {
        let deployment = &self.context.deployment;
        let (first, second) = (&**arguments.first()?, arguments.get(1).map(|second| &**second));
        let setting_value = |text: String| {
            let value = text.parse::<bool>().map_or_else(|_| typed("", &text), Value::from);
            self.odd_texts_read.fetch_add(usize::from(value.as_str().is_some()), Ordering::Relaxed);
            value
        };
        Some(match function.name {
            "setting" => setting_value(deployment.setting(first)?.value),
            "given" => setting_value(deployment.given(first)?),
            "version_is" => deployment.version()?.satisfies(first).ok()?.into(),
            "supports" => (deployment.support(first, second) != Support::No).into(),
            "in_frames" => arguments.iter().any(|text| self.in_frames(text)).into(),
            "seen" => {
                let mut hits = self.context.error_groups().flat_map(|error_group| &error_group.hits);
                hits.any(|hit| self.context.rule_set().rules[hit.rule].is_among(arguments)).into()
            }
            "times" => {
                let stated = |name: &str| deployment.facts.facts.get(name);
                let own = function.is_for_user.then(|| stated(&user_variable(first))).flatten();
                own.or_else(|| stated(first)).map_or(0, |statement| statement.times).into()
            }
            "nearby" => self.nearby(first, second)?,
            "vllm_requires" => self.vllm_requires(first)?.to_string().into(),
            "judge_flags" => flags::judge_rejected(first, deployment),
            "repair_flags" => flags::repair_rejected(first, deployment),
            "judge_setting" => flags::judge(first, second, deployment),
            _ => return None,
        })
    }
}
