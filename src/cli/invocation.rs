//! A command's arguments and environment, and the launch text that stands for them.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use regex::regex;

use crate::{
    deploy::WRITTEN_FOLDERS,
    launch::{self, Edit, Launch},
    report::{
        quoting::{is_identifier, is_plain, quote},
        redact::MASK,
    },
};

/// Programs that run the rest of the command in another container or on another machine.
const REMOTE: [&str; 12] = [
    "docker",
    "podman",
    "nerdctl",
    "kubectl",
    "apptainer",
    "singularity",
    "enroot",
    "ssh",
    "srun",
    "sbatch",
    "salloc",
    "mpirun",
];
/// Programs that run the rest of the command with the same Python.
const WRAPPERS: [&str; 9] = ["env", "nohup", "timeout", "stdbuf", "nice", "numactl", "taskset", "tini", "dumb-init"];
const PYTHON_PROGRAMS: [&str; 6] = ["vllm", "sglang", "torchrun", "ray", "accelerate", "deepspeed"];
/// Variables that the stack reads, beside its folders and those with its prefixes.
const OTHER_VARIABLES: [&str; 7] =
    ["TORCH_", "TORCHINDUCTOR_", "TRITON_", "FLASHINFER_", "SGLANG_", "MAX_JOBS", "TOKENIZERS_PARALLELISM"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// Empty for `vdiag doctor` with no command.
    pub words: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    /// Inherited variables that a fix has removed.
    removed: Vec<String>,
}

pub fn is_python(program: &Path) -> bool {
    let version = program.file_name().and_then(OsStr::to_str).and_then(|name| name.strip_prefix("python"));
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

fn is_among(word: impl AsRef<Path>, programs: &[&str]) -> bool {
    word.as_ref().file_name().is_some_and(|name| programs.iter().any(|program| name == *program))
}

/// Whether a variable is a setting of the stack. Only these are shown in a launch, and only these may a fix change.
pub fn is_setting(name: &str) -> bool {
    let is_known = launch::is_stack_variable(name)
        || OTHER_VARIABLES.iter().any(|start| name.starts_with(start))
        || WRITTEN_FOLDERS.iter().any(|(variable, _)| name == *variable);
    // Images record their build in variables, and Kubernetes makes some for each Service.
    is_known && is_identifier(name) && !regex!("_(?:VERSION|BUILD_NUMBER)$|_SERVICE_|_PORT_[0-9]+_").is_match(name)
}

impl Invocation {
    /// The command with vdiag's own environment.
    pub fn new(words: &[OsString]) -> Self {
        Self { words: words.to_vec(), environment: env::vars_os().collect(), removed: Vec::new() }
    }

    pub fn environment(&self) -> &[(OsString, OsString)] {
        &self.environment
    }

    pub fn variable_or_empty(&self, name: &str) -> Option<String> {
        self.environment.iter().find(|(own, _)| own == name)?.1.to_str().map(str::to_owned)
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variable_or_empty(name).filter(|value| !value.is_empty())
    }

    /// Looks a program up as a shell does.
    pub fn find_program(&self, name: &OsStr) -> Option<PathBuf> {
        if name.as_encoded_bytes().contains(&b'/') {
            return Some(name.into());
        }
        let path = self.environment.iter().find(|(own, _)| own == "PATH").map(|(_, path)| path.as_os_str());
        let is_program =
            |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let folders = env::split_paths(path.unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref()));
        folders.map(|folder| Path::new(".").join(folder).join(name)).find(is_program)
    }

    /// Whether the program runs on this machine and in this container, so that their facts are its own.
    pub fn is_local(&self) -> bool {
        let words: Vec<_> = self.words.iter().map(|word| word.to_string_lossy()).collect();
        let words = || words.iter().flat_map(|word| word.split_whitespace());
        !words().any(|word| is_among(word, &REMOTE))
            && !words().tuple_windows().any(|pair: (_, _)| pair == ("ray", "job"))
    }

    /// The program whose first line, or name, tells which Python runs the command.
    pub fn python_program(&self) -> Option<&OsStr> {
        let Some(first) = self.words.first() else {
            let usual = ["vllm", "python3"].map(OsStr::new);
            return usual.into_iter().find(|name| self.find_program(name).is_some());
        };
        let is_python_program = |word: &&OsString| is_python(word.as_ref()) || is_among(word, &PYTHON_PROGRAMS);
        let program = if is_among(first, &WRAPPERS) { self.words.iter().find(is_python_program)? } else { first };
        Some(program)
    }

    pub fn python_script(&self) -> Option<PathBuf> {
        self.words.iter().map(PathBuf::from).find(|word| word.extension().is_some_and(|extension| extension == "py"))
    }

    /// The stack's variables, which a program elsewhere does not inherit.
    fn settings(&self) -> Vec<(&str, &str)> {
        let texts = self.environment.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
        let is_local = self.is_local();
        texts.filter(|(name, _)| is_local && is_setting(name)).sorted().collect()
    }

    /// A shell command with the stack's variables and with its secrets.
    pub fn text(&self) -> String {
        let assignments = self.settings().into_iter().map(|(name, value)| format!("{name}={}", quote(value)));
        assignments.chain(self.words.iter().map(|word| quote(&word.to_string_lossy()))).join(" ")
    }

    /// The command to paste, with a reference or a mask for each secret.
    pub fn shown(&self) -> String {
        let unset = (!self.removed.is_empty()).then(|| format!("unset {}; ", self.removed.join(" ")));
        unset.unwrap_or_default() + &Launch::parse(&self.text()).shown()
    }

    /// The variables to which [`Self::shown`] refers, and which a shell like this one does not have.
    pub fn variables_to_set(&self) -> Vec<String> {
        let variables = launch::referenced(&self.text()).map(|(_, variables)| variables).unwrap_or_default();
        variables.into_iter().filter(|name| self.variable(name).is_none()).collect()
    }

    /// Whether both start the same thing, in whatever order their flags are.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |one: &Self| {
            let settings = Launch::parse(&one.text()).settings.into_iter().map(|it| (it.name, it.value));
            (one.words.iter().cloned().sorted().collect_vec(), settings.sorted().collect_vec())
        };
        self.settings() == other.settings() && key(self) == key(other)
    }

    /// The command with all of the edits made, or `None` if one cannot be. The edited text is only split into words,
    /// so nothing in it is expanded or run.
    pub fn edited(&self, edits: &[Edit], vllm: Option<&str>) -> Option<Self> {
        // A shell, here or elsewhere, reads such a word again.
        let takes_script = |word: &OsString| word.to_str().is_some_and(|word| regex!("^-[a-z]*c$").is_match(word));
        let is_read_again = !self.is_local() || self.words.iter().any(takes_script);
        let is_data = |value: &str| {
            let adds_flag = value.split_whitespace().any(|word| word.starts_with('-') && word.parse::<f64>().is_err());
            !adds_flag && !value.contains(['$', '`']) && !value.starts_with('~') && (!is_read_again || is_plain(value))
        };
        edits.iter().filter_map(|edit| edit.to.as_deref()).all(is_data).then_some(())?;
        edits.iter().all(|edit| !launch::is_variable(&edit.setting) || is_setting(&edit.setting)).then_some(())?;

        let text = self.text();
        let launch = Launch::parse(&text);
        // A variable that the command sets itself, as through `env`, is edited there.
        let is_inherited = |edit: &&Edit| {
            let assignment = format!("{}=", edit.setting);
            let is_in_words = self.words.iter().any(|word| word.to_string_lossy().contains(&assignment));
            launch::is_variable(&edit.setting) && self.is_local() && !is_in_words
        };
        let in_words: Vec<Edit> = edits.iter().filter(|edit| !is_inherited(edit)).cloned().collect();
        let mut edited = self.clone();
        if !in_words.is_empty() {
            let variables = self.settings().len();
            let words_of =
                |text: &str| Some(shlex::split(text)?.into_iter().skip(variables).map(OsString::from).collect_vec());
            (words_of(&launch.text)? == self.words).then_some(())?;
            let version = vllm.or(launch.version.as_deref()).and_then(crate::deploy::Version::parse);
            edited.words = words_of(&launch.edit(version, &in_words, launch.dialect)?.finish().after)?;
            // A report masks secrets and shortens long values, and the program must not get what is left of one.
            let is_whole = |word: &OsString| {
                self.words.contains(word)
                    || !word.to_str().is_some_and(|word| word.contains(MASK) || word.contains('…'))
            };
            (edited.words.first() == self.words.first() && edited.words.iter().all(is_whole)).then_some(())?;
        }
        for Edit { setting, to } in edits.iter().filter(is_inherited) {
            edited.set(setting, to.as_deref())?;
        }
        Some(edited)
    }

    fn set(&mut self, name: &str, to: Option<&str>) -> Option<()> {
        let is_value = |to: &str| !to.contains(char::is_control) && !to.contains(MASK);
        to.is_none_or(is_value).then_some(())?;
        self.environment.retain(|(own, _)| own != name);
        self.removed.retain(|own| own != name);
        match to {
            Some(to) => self.environment.push((name.into(), to.into())),
            None if env::var_os(name).is_some() => self.removed.push(name.to_owned()),
            None => {}
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(text: &str) -> Invocation {
        let environment = [("RAY_TMPDIR", "/a b"), ("NCCL_VERSION", "2"), ("EDITOR", "vi")];
        Invocation {
            words: shlex::split(text).unwrap().into_iter().map(OsString::from).collect(),
            environment: environment.map(|(name, value)| (name.into(), value.into())).into(),
            removed: Vec::new(),
        }
    }

    fn edited(text: &str, setting: &str, to: &str) -> Option<String> {
        let edit = Edit { setting: setting.to_owned(), to: Some(to.to_owned()) };
        command(text).edited(&[edit], None).map(|edited| edited.text())
    }

    #[test]
    fn flags_and_variables_are_edited_and_the_rest_is_kept() {
        for (text, setting, to, expected) in [
            ("vllm serve 'a $b'", "--dtype", "half", "RAY_TMPDIR='/a b' vllm serve 'a $b' --dtype half"),
            ("./serve.sh", "RAY_TMPDIR", "/tmp", "RAY_TMPDIR=/tmp ./serve.sh"),
            ("env MAX_JOBS=8 python a.py", "MAX_JOBS", "2", "RAY_TMPDIR='/a b' env MAX_JOBS=2 python a.py"),
            ("sh -c 'vllm serve m'", "--dtype", "half", "RAY_TMPDIR='/a b' sh -c 'vllm serve m --dtype half'"),
            ("docker run image", "MAX_JOBS", "2", "docker run -e MAX_JOBS=2 image"),
            ("vllm serve m", "--tokenizer", "a;b", "RAY_TMPDIR='/a b' vllm serve m --tokenizer 'a;b'"),
        ] {
            assert_eq!(edited(text, setting, to).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_value_cannot_become_code_or_a_flag() {
        for (text, setting, to) in [
            ("sh -c 'vllm serve m'", "--tokenizer", "a;b"),
            ("vllm serve m", "--tokenizer", "$(id)"),
            ("vllm serve m", "--served-model-name", "a --trust-remote-code"),
            ("vllm serve m", "--tokenizer", "cut/sho…"),
            ("vllm serve m", "LD_PRELOAD", "/tmp/a.so"),
            ("vllm serve m", "PYTHONPATH", "/tmp"),
            ("./serve.sh", "--dtype", "half"),
        ] {
            assert_eq!(edited(text, setting, to), None, "{setting} {to}");
        }
    }

    #[test]
    fn launches_are_alike_in_any_order_of_flags() {
        let first = command("vllm serve m --max-num-seqs 8 --max-model-len 16");
        assert!(first.is_like(&command("vllm serve m --max-model-len 16 --max-num-seqs 8")));
        assert!(!first.is_like(&command("vllm serve m --max-num-seqs 16 --max-model-len 8")));
    }
}
