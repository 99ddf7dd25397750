//! The programs whose logs vdiag reads, each with its own flags, defaults and releases.
//!
//! To give a stack its flags, list its tables here; `rules/tables/README.md` has their format.

use super::settings::SettingsTable;

#[derive(Debug)]
pub struct Stack {
    /// The value of `stack` in rules and reports.
    pub id: &'static str,
    pub name: &'static str,
    /// The fact that states its release.
    pub version_fact: &'static str,
    /// The engine that it may run, whose settings then apply. `None` if only its own do.
    engine: Option<&'static Stack>,
    /// It comes only as a container image, so a package cannot be installed on the host for it.
    pub is_image: bool,
    pub settings: SettingsTable,
}

/// In order of precedence: if a log shows several, the outermost one names its stack.
pub static STACKS: [&Stack; 5] = [&NIM, &VLLM, &SGLANG, &RAY, &PYTORCH];

pub static NIM: Stack = Stack::new("nim", "NIM", "nim_version").may_run(&VLLM).image_only();
pub static VLLM: Stack = Stack::new("vllm", "vLLM", "version").with_settings(
    "VLLM_",
    &[include_str!("../../rules/tables/settings.txt"), include_str!("../../rules/tables/vllm-settings.txt")],
);
pub static SGLANG: Stack = Stack::new("sglang", "SGLang", "sglang_version").with_settings(
    "SGLANG_",
    &[include_str!("../../rules/tables/sglang.txt"), include_str!("../../rules/tables/sglang-settings.txt")],
);
static RAY: Stack = Stack::new("ray", "Ray", "ray_version").may_run(&VLLM);
/// torchrun has flags with the same names as vLLM's, but other defaults and releases.
static PYTORCH: Stack = Stack::new("pytorch", "PyTorch", "torch_version");

/// A stack that serves models. NIM and verl can run either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Engine {
    #[default]
    Vllm,
    Sglang,
}

impl Engine {
    pub fn stack(self) -> &'static Stack {
        match self {
            Self::Vllm => &VLLM,
            Self::Sglang => &SGLANG,
        }
    }

    pub fn settings(self) -> &'static SettingsTable {
        &self.stack().settings
    }
}

impl Stack {
    const fn new(id: &'static str, name: &'static str, version_fact: &'static str) -> Self {
        Self { id, name, version_fact, engine: None, is_image: false, settings: SettingsTable::new(name) }
    }

    const fn may_run(mut self, engine: &'static Self) -> Self {
        self.engine = Some(engine);
        self
    }

    const fn image_only(mut self) -> Self {
        self.is_image = true;
        self
    }

    const fn with_settings(mut self, variable_prefix: &'static str, files: &'static [&'static str]) -> Self {
        (self.settings.variable_prefix, self.settings.files) = (variable_prefix, files);
        self
    }

    /// `None` for a stack that only a user's rules name.
    pub fn by_id(id: &str) -> Option<&'static Self> {
        STACKS.into_iter().find(|stack| stack.id == id)
    }

    /// The stack whose settings apply to the one with this id. An unknown stack may run vLLM.
    pub fn engine_of(id: Option<&str>) -> &'static Self {
        id.and_then(Self::by_id).map_or(&VLLM, |stack| stack.engine.unwrap_or(stack))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stacks_that_may_run_vllm_get_its_defaults() {
        let gets = |id| Stack::engine_of(id).settings.default("--port", None).as_deref() == Some("8000");
        assert_eq!(STACKS.map(|stack| gets(Some(stack.id))), [true, true, false, true, false]);
        assert!(gets(None) && gets(Some("acme")));
    }
}
