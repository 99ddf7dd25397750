//! `vdiag slurm` for a job that only the accounting database still knows, against stand-ins for Slurm's commands.
//! tests/slurm/run tests the rest on a real Slurm.
#![cfg(unix)]

use std::{fs, os::unix::fs::PermissionsExt};

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;

const SCONTROL: &str = "#!/bin/sh\necho 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1\n";
const SACCT: &str = r#"#!/bin/sh
case "$*" in
*SubmitLine) echo 'sbatch --mem 32G -e logs/%x-%j.err job.sh' ;;
*--batch-script) printf 'Batch Script for 77\n-----\nNONE\n' ;;
*) echo "77|77|$STATE|04:00:00|cpu=8,mem=32G,node=1|kim|gpu-07|$PWD|tune" ;;
esac
"#;

fn report(state: &str, errors: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::create_dir(folder.join("logs")).unwrap();
    let script = "#!/bin/bash\n#SBATCH --mem=8G\n#SBATCH --time=1:00:00\n#SBATCH -o \"logs/%x.out\"\npython tune.py\n";
    let files = [
        ("scontrol", SCONTROL),
        ("sacct", SACCT),
        ("job.sh", script),
        ("logs/tune.out", ""),
        ("logs/tune-77.err", errors),
    ];
    for (name, text) in files {
        fs::write(folder.join(name), text).unwrap();
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = cargo_bin_cmd!("vdiag");
    command.current_dir(folder).env("PATH", folder).env("STATE", state).args(["slurm", "77", "--format", "json"]);
    serde_json::from_slice(&command.output().unwrap().stdout).unwrap()
}

#[test]
fn a_forgotten_job_is_judged_by_the_limits_that_it_had() {
    let first_change = |state| report(state, "")["diagnoses"][0]["fixes"][0]["changes"][0]["to"].clone();
    assert_eq!(first_change("TIMEOUT|0:0"), "8:00:00");
    let more_ram = first_change("OUT_OF_MEMORY|0:125");
    assert!(
        more_ram.as_str().unwrap().trim_end_matches(char::is_alphabetic).parse::<u32>().unwrap() > 32,
        "{more_ram}"
    );
    assert_eq!(report("COMPLETED|0:0", "")["outcome"], "ok");

    let crashed = report(
        "FAILED|1:0",
        "Traceback (most recent call last):\n  File \"tune.py\", line 3, in <module>\nKeyError: 'lr'\n",
    );
    assert_eq!(crashed["diagnoses"][0]["evidence"][0]["text"], "KeyError: 'lr'");
}
