//! The note on what could not be checked, and which option would allow it.

use super::Checker;
use crate::{
    deploy::Engine,
    launch::{Frontend, Launch, attached},
};

const MOST_NAMED: usize = 6;

impl Checker<'_> {
    pub(super) fn unchecked(&self, engines: &[&Launch]) -> Option<String> {
        let mut gaps: Vec<String> = Vec::new();
        for gap in engines.iter().flat_map(|engine| self.gaps(engine)) {
            if !gaps.contains(&gap) {
                gaps.push(gap);
            }
        }
        let settings = engines.iter().flat_map(|engine| &engine.settings);
        let unknown =
            settings.filter(|setting| setting.value.is_none() && (setting.is_argument || setting.name == "--model"));
        let mut names: Vec<_> = unknown.map(|setting| format!("`{}`", setting.spelled)).collect();
        names.sort();
        names.dedup();
        if let Some(more @ 2..) = names.len().checked_sub(MOST_NAMED) {
            names.splice(MOST_NAMED.., [format!("and {more} more")]);
        }
        gaps.extend((!names.is_empty()).then(|| format!("what {} will be when it runs", names.join(", "))));
        (!gaps.is_empty()).then(|| format!("not checked: {}.", gaps.join("; ")))
    }

    fn gaps(&self, engine: &Launch) -> Vec<String> {
        let is_direct = matches!(engine.dialect.frontend, Frontend::Cli | Frontend::Python) && !engine.is_wrapped;
        let (name, newest) = (engine.dialect.engine.stack().name, engine.dialect.engine.settings().newest());
        let release = match self.version(engine) {
            _ if !is_direct => Some(format!("its flags, since another program takes them before {name} does")),
            None if engine.dialect.engine != Engine::Vllm => {
                Some("which settings your release takes (pin it in the image's tag or the `pip install`)".to_owned())
            }
            None => Some("which settings your release takes (give `--vllm VERSION`)".to_owned()),
            Some(version) => (version > newest).then(|| format!("what {name} changed after {newest}, up to {version}")),
        };
        let (_, memory) = self.scope(engine, &[], None);
        let hidden = (is_direct && !engine.is_whole).then_some("arguments that are given elsewhere");
        let has_unread_file = engine.get("--env-file").is_some() && attached::files(&engine.text).count() == 1;
        let variables = has_unread_file.then_some("variables that are set elsewhere");
        let elsewhere = [hidden, variables].into_iter().flatten().map(str::to_owned);
        release.into_iter().chain(memory.estimate.gaps.clone()).chain(elsewhere).collect()
    }
}

pub fn why_no_engine(text: &str) -> &'static str {
    if text.contains("{{") && text.contains("apiVersion") {
        return "a Helm template has to be rendered first: `helm template . | vdiag check -`.";
    }
    "`vdiag check` reads `vllm serve`, `sglang serve`, their `python -m` forms, `docker run`, sbatch scripts, Compose files, Kubernetes \
     manifests, Helm values, Dockerfiles, systemd units, vLLM's `--config` YAML and Python's `LLM(...)`. A log goes \
     to `vdiag` itself."
}
