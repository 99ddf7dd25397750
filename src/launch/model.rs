//! A launch as plain data, which is all that the layers above need of it.

use super::dialect::{Dialect, Frontend};
use crate::deploy::Engine;

/// No launch that a person wrote has more bytes.
pub const MAX_LAUNCH_BYTES: usize = 1 << 20;
/// Why a launch that `is_too_large` is refused.
pub const TOO_LARGE: &str = "over the limit of 1,024 settings or commands in one script or YAML document";

/// What a launch sets, as seen by one of its engines. An engine is a server, or a call such as `LLM(...)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    /// The settings in force for the engine or, with no engine, for the main program.
    pub settings: Vec<Setting>,
    pub dialect: Dialect,
    pub image: Option<String>,
    /// The engine's release, from the image's tag or a pin.
    pub version: Option<String>,
    pub gpu_count: Option<u32>,
    /// How many engines it starts.
    pub engines: usize,
    /// The user gave it, as opposed to it being found in a log.
    pub is_given: bool,
    /// Which engine this view is of, from 0. `None` means the last.
    pub engine: Option<usize>,
    /// It starts several engines, and the log could be of more than one.
    pub is_engine_unknown: bool,
    /// The `docker run --name`, if the launch does not remove that container for the next start.
    pub taken_name: Option<String>,
    /// The text with its secrets and with LF line endings, or the rebuilt text of a launch from a log.
    pub text: String,
    /// Mistakes in the text itself, such as a lost backslash.
    pub flaws: Vec<Flaw>,
    /// The line on which the engine or program starts.
    pub line: u64,
    /// Another program takes the arguments first, and may have flags of its own.
    pub is_wrapped: bool,
    /// It starts an engine, and all of the engine's arguments are in the text.
    pub is_whole: bool,
    /// False for a description of what already runs, and for a command that could not be rebuilt.
    pub is_editable: bool,
    /// It is over the limits, so nothing was read.
    pub is_too_large: bool,
    /// The container's published ports, each with its line.
    pub published: Vec<(u32, u64)>,
    /// The GPUs of all the pods that run the engine together.
    pub group_gpus: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub name: String,
    pub spelled: String,
    /// `true` or `false` for a switch, `***` for a secret, and `None` if it is known only at run time.
    pub value: Option<String>,
    /// The value as the program receives it, with a stand-in if it is secret or unknown. A bare switch has none.
    pub argument: Option<String>,
    /// It is an argument of vLLM itself, and not of Docker or another wrapper.
    pub is_argument: bool,
    pub line: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub kind: FlawKind,
    /// The word or name at fault; may be empty.
    pub subject: String,
    pub line: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlawKind {
    LostBackslash,
    /// Spaces or a comment after a backslash, or a comment or blank line inside a command.
    BrokenContinuation,
    /// A backslash with no space before it or on the next line, so that two words become one.
    GluedLines,
    TypographicQuote,
    TypographicDash,
    UnclosedQuote,
    NotExported,
    /// A word among vLLM's arguments that no flag takes.
    StrayWord,
    /// A flag and its value in one item of a list.
    JoinedWords,
    EngineFlagBeforeImage,
    /// A command given to an image whose entrypoint is vLLM already.
    RepeatedEntrypoint,
    /// A placeholder such as `<port>`, copied from a manual.
    Placeholder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Language {
    #[default]
    Shell,
    Yaml,
    Python,
    Dockerfile,
    Systemd,
}

impl Launch {
    /// The setting of this name or, in another engine, the counterpart of vLLM's flag.
    pub fn get(&self, name: &str) -> Option<&Setting> {
        let named = |name: &str| self.settings.iter().rfind(|setting| setting.name == name);
        let engine = Some(self.dialect.engine).filter(|&engine| engine != Engine::Vllm);
        named(name).or_else(|| named(&engine?.settings().own_name(name)))
    }

    /// Whether it holds the engine's whole argument list, so that any absent setting has its default.
    pub fn starts_engine(&self) -> bool {
        let takes_defaults = matches!(self.dialect.frontend, Frontend::Cli | Frontend::Python);
        self.is_whole && takes_defaults && self.get("--model").is_some()
    }
}
