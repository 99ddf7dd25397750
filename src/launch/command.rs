//! Finds the program in a command, behind its wrappers, and reads its arguments.

use super::dialect::Frontend;
use super::document::Document;
use super::flags::{self, Argument, Arity, Flag};
use super::shell::{self, Variables};
use super::spelling::{self, Kind};
use super::word::{self, Word};
use super::{docker, engine, image, slurm, verl};
use crate::settings;

/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 24] = [
    "sudo",
    "env",
    "nohup",
    "exec",
    "time",
    "timeout",
    "stdbuf",
    "setsid",
    "nice",
    "numactl",
    "taskset",
    "uv",
    "uvx",
    "poetry",
    "pixi",
    "conda",
    "micromamba",
    "tini",
    "dumb-init",
    "gosu",
    "nsys",
    "ncu",
    "py-spy",
    "opentelemetry-instrument",
];
const SHELLS: [&str; 4] = ["bash", "sh", "zsh", "dash"];
const LAUNCHERS: [&str; 14] = [
    "vllm",
    "vllm-omni",
    "torchrun",
    "accelerate",
    "deepspeed",
    "ray",
    "docker",
    "podman",
    "nerdctl",
    "srun",
    "sbatch",
    "salloc",
    "apptainer",
    "singularity",
];

fn is_python(word: &Word) -> bool {
    let is_variable = !word.known && word.text().to_ascii_lowercase().contains("python");
    let version = word.program().strip_prefix("python");
    is_variable || version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

/// Whether it names a program that is read here.
pub fn is_program(word: &Word) -> bool {
    let program = word.program();
    is_python(word) || [&WRAPPERS[..], &SHELLS, &LAUNCHERS].iter().any(|names| names.contains(&program))
}

/// Reads one command, and says whether it is one that a launch can be about.
pub fn read(document: &mut Document, words: &[Word], variables: &Variables) -> bool {
    let (assignments, command) = unwrapped(words);
    let Some(program) = command.first() else {
        return false;
    };
    let (groups, entries) = (document.groups.len(), document.entries.len());
    let texts: Vec<&str> = command.iter().map(Word::text).collect();
    let pin = words.iter().find_map(|word| image::pinned_version(word.text()));
    document.pinned_version = pin.or(document.pinned_version.take());
    if texts.iter().take(4).any(|&word| word == "install") {
        return false;
    }
    let mut variables = std::borrow::Cow::Borrowed(variables);
    let mut assign = |document: &mut Document| {
        for word in &assignments {
            let Some((name, from)) = shell::assignment(word.text()) else {
                continue;
            };
            document.variable(name, word, from, word::remove(std::slice::from_ref(word)));
            let text = word.inner.slice(from..word.text().len()).into();
            variables.to_mut().insert(name.to_owned(), shell::Value::Text { text, known: word.known });
        }
        variables.clone().into_owned()
    };
    if program.program() == "ray" && texts.get(1) == Some(&"start") {
        // The cluster outlives the command, so its settings hold for what follows.
        assign(document);
        options(document, &command[1..], Kind::Ray);
    } else if is_program(program) || !assignments.is_empty() || texts.iter().any(|word| is_telling(word)) {
        document.within(words[0].span.start, |document| {
            let variables = assign(document);
            document.group().weight = 1;
            dispatch(document, command, &variables);
        });
        document.command = command.to_vec();
    }
    document.groups.len() > groups || document.entries.len() > entries
}

/// A flag that shows an unknown program to be a launcher.
fn is_telling(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or_default().replace('_', "-");
    ["--tensor-parallel-size", "--gpu-memory-utilization", "--max-model-len"].contains(&name.as_str())
}

/// The command's `NAME=value` words, and the command from its real program on.
fn unwrapped(mut words: &[Word]) -> (Vec<Word>, &[Word]) {
    let mut assignments = Vec::new();
    while let Some((first, rest)) = words.split_first() {
        let is_assignment = |word: &Word| shell::assignment(word.text()).is_some();
        if is_assignment(first) {
            assignments.push(first.clone());
            words = rest;
        } else if WRAPPERS.contains(&first.program()) || first.text() == "eval" {
            let is_wrapped = |word: &Word| is_program(word) || is_assignment(word);
            let is_installer = rest.first().is_some_and(|word| ["pip", "install"].contains(&word.text()));
            let wrapped = rest.iter().position(is_wrapped).filter(|_| !is_installer);
            words = &rest[wrapped.unwrap_or_default()..];
        } else {
            break;
        }
    }
    (assignments, words)
}

fn dispatch(document: &mut Document, command: &[Word], variables: &Variables) {
    let [program, arguments @ ..] = command else {
        return;
    };
    let subcommand = arguments.first().map(Word::text);
    match (program.program(), subcommand) {
        ("vllm", Some("serve")) if arguments.iter().any(|word| word.text().starts_with("--help")) => {}
        ("vllm" | "vllm-omni", Some("serve")) => engine::read(document, &arguments[1..], arguments.first()),
        ("vllm", _) => unknown_program(document, arguments),
        ("docker" | "podman" | "nerdctl", _) => docker::read(document, arguments, variables),
        ("srun" | "sbatch" | "salloc", _) => slurm::read_command(document, command, variables),
        ("apptainer" | "singularity", _) => slurm::read_apptainer(document, arguments, variables),
        ("torchrun", _) => torchrun(document, command),
        ("ray", Some("job")) => {
            let job = arguments.iter().position(|word| word.text() == "--");
            read(document, job.map_or(&[], |job| &arguments[job + 1..]), variables);
        }
        (name, _) if SHELLS.contains(&name) => {
            let takes_script = |word: &Word| word.text().starts_with('-') && word.text().ends_with('c');
            match arguments.iter().skip_while(|word| !takes_script(word)).find(|word| !word.text().starts_with('-')) {
                Some(script) => shell::read(document, &script.inner, variables),
                None => unknown_program(document, arguments),
            }
        }
        _ if is_python(program) => python(document, arguments, variables),
        _ => unknown_program(document, arguments),
    }
}

fn python(document: &mut Document, arguments: &[Word], variables: &Variables) {
    let is_switch = |word: &&Word| word.text().starts_with('-') && word.text() != "-m";
    let arguments = &arguments[arguments.iter().take_while(is_switch).count()..];
    let arguments = match arguments {
        [flag, rest @ ..] if flag.text() == "-m" => rest,
        all => all,
    };
    let [target, rest @ ..] = arguments else {
        return;
    };
    let module = target.text().trim_end_matches(".py").replace('/', ".");
    if module == "vllm.entrypoints.cli.main" && rest.first().is_some_and(|word| word.text() == "serve") {
        engine::read(document, &rest[1..], rest.first());
    } else if is_server_module(&module) {
        engine::read_module(document, rest, target);
    } else if module.starts_with("torch.distributed.") {
        torchrun(document, arguments);
    } else if rest.iter().any(|word| word.text().contains("actor_rollout_ref.")) || module.starts_with("verl.") {
        verl::read(document, arguments);
    } else if is_program(target) && !is_python(target) {
        dispatch(document, arguments, variables);
    } else {
        unknown_program(document, rest);
    }
}

pub fn is_server_module(module: &str) -> bool {
    let is_vllm = module.contains("vllm.entrypoints.") || module.contains("vllm_nvext.entrypoints.");
    is_vllm && module.ends_with("_server")
}

fn torchrun(document: &mut Document, command: &[Word]) {
    document.group().weight = 2;
    let script = options(document, command, Kind::Torchrun);
    unknown_program(document, script);
}

/// Reads the flags that follow `command[0]`, and gives what follows them.
fn options<'w>(document: &mut Document, command: &'w [Word], kind: Kind) -> &'w [Word] {
    const SWITCHES: [&str; 7] =
        ["--standalone", "--no-python", "--no_python", "--module", "-m", "--use-env", "--use_env"];
    let mut rest = &command[1..];
    let flags = flags::leading(&mut rest, |name| if SWITCHES.contains(&name) { Arity::Switch } else { Arity::One });
    for flag in &flags {
        let name = flag.name.replace('_', "-");
        if spelling::kind(&name) == kind {
            flag.record(document, &name);
        }
    }
    let before_script = flags.iter().rev().find(|flag| !SWITCHES.contains(&flag.name.as_str()));
    let anchor = before_script.and_then(|flag| flag.words.last()).unwrap_or(&command[0]).clone();
    let with_equals = flags::prefers_equals(&flags);
    document.slot_for(kind, move |name, value| {
        Some(anchor.append(&flags::written(&anchor.syntax, name, Some(value), with_equals)))
    });
    rest
}

/// A program of the user's own may pass flags on. Those that it has can change; none can be added.
pub fn unknown_program(document: &mut Document, mut arguments: &[Word]) {
    document.group().frontend.get_or_insert(Frontend::Other);
    while let Some(argument) = flags::next(&mut arguments, engine::arity) {
        if let Argument::Flag(flag) = argument {
            passed_on(document, &flag);
        }
    }
}

fn passed_on(document: &mut Document, flag: &Flag) {
    let name = flag.name.replace('_', "-");
    if name == "--num-workers" {
        flag.record(document, "num_workers");
    } else if spelling::kind(&name) == Kind::Ray {
        flag.record(document, &name);
    } else if name.starts_with("--") && settings::is_vllm_setting(&name) {
        engine::record(document, flag);
    } else if let Some((word, from)) = flag.value_word() {
        document.hide(&name, word, from);
    }
}
