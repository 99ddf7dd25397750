//! Launches to settings, with spans, so that they can be edited. Nothing is ever executed.
//!
//! A reader for each language (`shell`, `yaml`, `python`) fills a `Document` with entries, which
//! know how to change or remove themselves, and slots, which know how to add a setting. A `Launch`
//! is the plain data of that document; `apply` reads the text again to edit it.

mod apply;
pub mod attached;
mod chart;
mod choose;
mod command;
mod describe;
mod dialect;
mod diff;
mod docker;
mod dockerfile;
mod document;
mod engine;
mod excerpt;
pub mod file;
mod find;
mod flags;
mod image;
mod indirect;
mod instructions;
mod nim;
mod python;
mod recover;
mod secrets;
mod shell;
mod shown;
mod slurm;
mod spelling;
mod systemd;
#[cfg(test)]
mod tests;
mod units;
mod verl;
mod word;
mod yaml;

pub use apply::Editor;
pub use choose::Clues;
pub use dialect::{Dialect, Frontend, NimGeneration, Platform};
pub use find::find_in;
pub use secrets::carry_over;
pub use shell::here_documents;
pub use shown::Edited;
pub use spelling::{Spelled, Spelling, is_field, spell};

pub use word::shell_word;
pub use yaml::syntax_error as yaml_error;

use self::document::Document;
use self::excerpt::Excerpt;
use crate::safe;
use crate::settings::{self, Version};

/// No launch that a person wrote is longer.
const LONGEST: usize = 1 << 20;
/// Why a launch that `is_too_large` is refused.
pub const TOO_LARGE: &str = "over the limit of 1,024 settings or commands in one script or YAML document";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    /// Those in force for the engine, or else the program, that the launch is about.
    pub settings: Vec<Setting>,
    pub dialect: Dialect,
    pub image: Option<String>,
    /// vLLM's release, from the image's tag or a pin.
    pub version: Option<String>,
    pub gpu_count: Option<u32>,
    /// How many servers or `LLM(...)` calls it starts.
    pub engines: usize,
    /// The user gave it, and it was not found in a log.
    pub is_given: bool,
    /// Which of them it is about, from 0; `None` means the last.
    pub engine: Option<usize>,
    /// It starts several engines, and the log could be of more than one.
    pub is_engine_unknown: bool,
    /// The name of the container that it makes, if nothing in it frees that name for the next start.
    pub taken_name: Option<String>,
    /// As it was given, secrets and all, but with LF line endings; or as it was rebuilt.
    pub text: String,
    /// What is wrong with the text itself.
    pub flaws: Vec<Flaw>,
    /// The line on which the engine or program starts.
    pub line: u64,
    /// Another program takes the arguments first, and may have flags of its own.
    pub is_wrapped: bool,
    /// It starts an engine, and none of its arguments is out of sight.
    pub is_whole: bool,
    /// False for a description of what already runs, and for a command that could not be rebuilt.
    pub is_editable: bool,
    /// It has more settings or commands than are read, so none was.
    pub is_too_large: bool,
    /// The container's ports that are opened to others, each with its line.
    pub published: Vec<(u32, u64)>,
    /// The GPUs of all the pods that run the engine together.
    pub group_gpus: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub name: String,
    pub spelled: String,
    /// `true` or `false` for a switch, `***` for a secret, and `None` if only running would tell.
    pub value: Option<String>,
    /// The value as the program receives it, or a stand-in for a secret or unknown one. A bare switch has none.
    pub argument: Option<String>,
    /// It stands among the arguments of vLLM itself.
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
    /// `<port>`, left over from a manual.
    Placeholder,
}

/// A change to one setting, by its canonical name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub setting: String,
    /// `None` removes it.
    pub to: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Shell,
    Yaml,
    Python,
    Dockerfile,
    Systemd,
}

impl Language {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Shell => "shell",
            Self::Yaml => "yaml",
            Self::Python => "python",
            Self::Dockerfile => "dockerfile",
            Self::Systemd => "systemd",
        }
    }
}

fn read(text: &str) -> Document<'_> {
    let as_shell = || {
        let mut document = Document::new(text, Language::Shell);
        shell::read(&mut document, &Excerpt::of(text, 0..text.len()), &shell::Variables::new());
        // A script that starts no engine itself may hand a manifest to `kubectl apply -f -`.
        if document.engines().next().is_none() {
            shell::here_documents(text).into_iter().for_each(|body| _ = yaml::read_span(&mut document, body));
        }
        document
    };
    let readers = [dockerfile::read, systemd::read, yaml::read, describe::read, python::read];
    let as_any = || readers.iter().find_map(|read| read(text)).unwrap_or_else(as_shell);
    let document = (text.len() <= LONGEST).then(as_any);
    let language = document.as_ref().map_or(Language::Shell, |document| document.language);
    document.filter(|document| !document.is_too_large).unwrap_or_else(|| {
        let mut empty = Document::new("", language);
        empty.is_too_large = true;
        empty
    })
}

impl Launch {
    /// Reads a launch that the user gave. What is not understood has no settings.
    pub fn parse(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Self { is_given: true, ..Self::of(&read(&text), None) }
    }

    /// Reads a command that was seen in a log. Its text is rebuilt, so that nothing in it can run.
    pub fn recover(text: &str) -> Option<Self> {
        recover::recover(text)
    }

    fn of(document: &Document, engine: Option<usize>) -> Self {
        let focus = engine.and_then(|engine| document.engines().nth(engine)).unwrap_or_else(|| document.focus());
        let newlines: Vec<usize> = memchr::memchr_iter(b'\n', document.text.as_bytes()).collect();
        let line = |at: usize| newlines.partition_point(|&newline| newline < at) as u64 + 1;
        let setting = |entry: &&document::Entry| {
            let is_secret = entry.value.as_deref().is_some_and(|value| safe::is_secret(&entry.name, value));
            Setting {
                name: entry.name.clone(),
                spelled: entry.spelled.clone(),
                value: if is_secret { Some(safe::MASK.to_owned()) } else { entry.value.clone() },
                argument: match &entry.value {
                    None => Some(settings::UNSEEN.to_owned()),
                    Some(_) if is_secret => Some(safe::MASK.to_owned()),
                    Some(_) => entry.argument.clone(),
                },
                is_argument: entry.is_argument,
                line: line(entry.at),
            }
        };
        let flaw = |(kind, at, subject, _): &(FlawKind, usize, String, usize)| Flaw {
            kind: *kind,
            subject: safe::mask(subject).into_owned(),
            line: line(*at),
        };
        let is_own = |group| document.ancestry(focus).any(|own| own == group);
        let flaws = document.flaws.iter().filter(|(.., group)| engine.is_none() || is_own(*group));
        let published = document.inherited(focus, |group| group.is_isolated.then(|| group.published.clone()));
        let image = document.inherited(focus, |group| group.image.clone());
        let is_partial =
            document.inherited(focus, |group| (group.is_partial || group.is_wrapped).then_some(())).is_some();
        let is_freed = [" rm ", "--rm", "--replace"].iter().any(|sign| document.text.contains(sign));
        let docker_name =
            |group: &document::Group| group.names.first().filter(|_| group.platform == Some(Platform::Docker)).cloned();
        let mut launch = Self {
            engine,
            is_given: false,
            is_engine_unknown: false,
            taken_name: document.inherited(focus, docker_name).filter(|_| !is_freed),
            settings: document.in_force(focus).iter().map(setting).collect(),
            dialect: Dialect {
                frontend: document.inherited(focus, |group| group.frontend).unwrap_or_default(),
                platform: document.inherited(focus, |group| group.platform).unwrap_or_default(),
                chart: document.inherited(focus, |group| group.chart),
            },
            version: document.pinned_version.clone().or_else(|| image::vllm_version(image.as_deref()?)),
            image,
            gpu_count: None,
            engines: document.engines().count(),
            text: document.text.to_owned(),
            flaws: flaws.map(flaw).collect(),
            line: line(document.groups[focus].at),
            is_wrapped: document.groups[focus].is_wrapped,
            is_whole: document.groups[focus].is_engine && !is_partial,
            is_editable: document.is_editable,
            is_too_large: document.is_too_large,
            published: published.into_iter().flatten().map(|(port, at)| (port, line(at))).collect(),
            group_gpus: document.inherited(focus, |group| group.group_gpus),
        };
        let value = |name| launch.get(name)?.value.as_deref();
        let visible = ["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"];
        let visible = visible.into_iter().filter_map(|name| units::device_count(value(name)?));
        launch.gpu_count = visible.chain(value("--gpus").and_then(units::gpu_count)).min();
        launch
    }

    /// The launch as each of its engines sees it, in the order in which they start.
    pub fn each_engine(&self) -> Vec<Self> {
        let document = read(&self.text);
        (0..self.engines).map(|engine| Self::of(&document, Some(engine))).collect()
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.name == name)
    }

    /// It holds vLLM's whole argument list, so what is absent is at its default.
    pub fn starts_engine(&self) -> bool {
        let takes_defaults = matches!(self.dialect.frontend, Frontend::Cli | Frontend::Python);
        self.is_whole && takes_defaults && self.get("--model").is_some()
    }

    /// The literal secrets in its text, to be masked wherever a report repeats one.
    pub fn secrets(&self) -> Vec<String> {
        secrets::values(&self.text)
    }

    /// Its text with `***` for each secret, line for line.
    pub fn masked_text(&self) -> String {
        secrets::masked(&self.text)
    }

    /// The launch with the edits made; `None` if an edit has no place in it.
    pub fn apply(&self, edits: &[Edit], dialect: Dialect) -> Option<Edited> {
        self.edit(self.version.as_deref().and_then(Version::parse), edits, dialect).map(Editor::finish)
    }

    /// The same for a release, since releases differ in how a switch is turned off. No other engine changes.
    pub fn edit(&self, version: Option<Version>, edits: &[Edit], dialect: Dialect) -> Option<Editor> {
        let mut editor = self.is_editable.then(|| Editor::new(&self.text, version)).flatten()?;
        editor.keeps_other_engines = true;
        editor.make_all(edits, dialect, self.engine)?;
        Some(editor)
    }
}
