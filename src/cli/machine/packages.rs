//! The packages of the command's own Python. The interpreter is asked only for its search path, and the versions come
//! from the names of the metadata folders there, so that no package is imported.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use regex::regex;

use super::{Readings, output_of, shown};
use crate::cli::invocation::{Invocation, is_python};

const MARK: &str = "search-path";
const ASK: &str = "import sys; print('search-path', sys.version.split()[0], *sys.path, sep='\\n')";
const LONGEST_SCRIPT: u64 = 256 << 10;

pub fn start(readings: &mut Readings, command: &Invocation) {
    let own = command.clone();
    readings.start(
        "Python's packages",
        move || read(&own),
        |facts, found| {
            if let Some((python, version, packages)) = found {
                (facts.python, facts.python_version, facts.packages) = (Some(python), Some(version), packages);
            }
        },
    );
    if let Some(script) = command.python_script() {
        readings.start(
            "the script",
            move || imports(&start_of(&script, LONGEST_SCRIPT)),
            |facts, imports| {
                facts.imports = imports;
            },
        );
    }
}

fn start_of(path: &Path, most: u64) -> String {
    let mut bytes = Vec::new();
    // To read a pipe would take its text from the command.
    if path.is_file() {
        _ = File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The interpreter that runs the command. A shell script may activate any environment, so it has none.
fn interpreter(command: &Invocation) -> Option<PathBuf> {
    let program = command.find_program(command.python_program()?)?;
    let start = start_of(&program, 512);
    // A version manager's shim is a shell script that picks the real program.
    let shims = program.parent().filter(|folder| folder.ends_with("shims"));
    match (start.strip_prefix("#!"), shims) {
        _ if is_python(&program) => Some(program),
        (_, Some(folder)) => Some(folder.join("python")),
        (None, _) => None,
        (Some(start), _) => {
            // For a long path, installers write `#!/bin/sh` and then `'''exec' PYTHON`.
            let mut lines = start.lines();
            let lines = lines.next().into_iter().chain(lines.next().filter(|line| line.starts_with("'''exec'")));
            let python = lines.flat_map(|line| line.split([' ', '"', '\''])).find(|word| is_python(word.as_ref()))?;
            command.find_program(python.as_ref())
        }
    }
}

fn read(command: &Invocation) -> Option<(String, String, BTreeMap<String, String>)> {
    let python = interpreter(command)?;
    let output = output_of(&python, &["-B", "-c", ASK], command).ok()?;
    let mut lines = output.lines().skip_while(|line| *line != MARK).skip(1);
    let (version, mut packages) = (lines.next()?, BTreeMap::new());
    for entry in lines.filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten() {
        if let Some((name, version)) = entry.file_name().to_str().and_then(package_of) {
            packages.entry(name).or_insert(version);
        }
    }
    Some((shown(&python.to_string_lossy()), shown(version), packages))
}

/// Reads `flash_attn-2.8.3.dist-info` or `six-1.16.0-py3.11.egg-info`.
fn package_of(folder: &str) -> Option<(String, String)> {
    let found =
        regex!(r"^([A-Za-z0-9_.]+)-([0-9][A-Za-z0-9_.+!]*)(?:-py[0-9.]+)?\.(?:dist|egg)-info$").captures(folder)?;
    Some((found[1].to_ascii_lowercase().replace(['_', '.'], "-"), found[2].to_owned()))
}

fn imports(script: &str) -> Vec<String> {
    let statements = regex!(r"(?m)^(?:import|from) +([A-Za-z_][A-Za-z0-9_]*)").captures_iter(script);
    statements.map(|found| found[1].to_owned()).unique().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metadata_folder_gives_a_normalized_name_and_a_version() {
        let read = |folder| package_of(folder).map(|(name, version)| format!("{name} {version}"));
        assert_eq!(read("Flash_Attn-2.8.3+cu12.dist-info").as_deref(), Some("flash-attn 2.8.3+cu12"));
        assert_eq!(read("six-1.16.0-py3.11.egg-info").as_deref(), Some("six 1.16.0"));
        assert_eq!(read("~orch-2.4.0.dist-info"), None, "pip left it behind");
        assert_eq!(read("torch"), None);
    }
}
