//! Corrected launches and `--write`, through the real binary.
#![cfg(unix)]

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;
use tempfile::TempDir;

const LOG: &str = "\
INFO 05-11 08:02:01 [utils.py:299] vLLM API server version 0.32.0
INFO 05-11 08:02:01 [utils.py:233] non-default args: {'model': 'acme/orca'}
ValueError: The model's max seq len (8192) is larger than the maximum number of tokens that can be stored in KV cache (3664).
";
const SCRIPT: &str = "#!/bin/sh\nexport HF_TOKEN=letmein123  # untouched\nvllm serve acme/orca --api-key opensesame1";
const FIX: &str = " --max-model-len 3584";

struct Folder(TempDir);

impl Folder {
    fn with(launch: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("launch"), launch).unwrap();
        Self(folder)
    }

    /// The exit status, standard output and standard error.
    fn run(&self, args: &str, input: &str) -> (i32, String, String) {
        let mut vdiag = cargo_bin_cmd!("vdiag");
        vdiag.current_dir(&self.0).env("COLUMNS", "110").env_remove("GITHUB_STEP_SUMMARY").env_remove("GITHUB_OUTPUT");
        let output = vdiag.args(args.split(' ')).write_stdin(input).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), out, errors)
    }

    fn launch(&self) -> Vec<u8> {
        fs::read(self.0.path().join("launch")).unwrap()
    }
}

#[test]
fn a_file_is_saved_as_it_was_but_for_the_fix() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let savers: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| format!("{text}\n\n").into(),
        |text| format!("\u{feff}{text}\n").replace('\n', "\r\n").into(),
        |text| [text.as_bytes(), b" # gr\xf6\xdfe\n"].concat(),
        utf16,
    ];
    for save in savers {
        let folder = Folder::with(save(SCRIPT));
        let (status, _, said) = folder.run("--launch @launch --write", LOG);
        assert_eq!((status, said.as_str()), (1, "vdiag: changed 1 line of launch\n"));
        assert_eq!(folder.launch(), save(&format!("{SCRIPT}{FIX}")));
    }
}

#[test]
fn a_link_is_followed_and_the_mode_kept() {
    let folder = Folder::with(SCRIPT);
    let [file, link] = ["launch", "link"].map(|name| folder.0.path().join(name));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o750)).unwrap();
    symlink("launch", &link).unwrap();
    folder.run("--launch @link --write", LOG);
    assert!(link.is_symlink() && folder.launch().ends_with(FIX.as_bytes()));
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o7777, 0o750);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn the_same_log_again_does_not_bring_on_the_next_fix() {
    let folder = Folder::with(SCRIPT);
    folder.run("--launch @launch --write", LOG);
    let (status, page, said) = folder.run("--launch @launch --write", LOG);
    assert!(status == 1 && page.contains("already has this change") && said.contains("unchanged"), "{page}{said}");
    assert_eq!(folder.launch(), format!("{SCRIPT}{FIX}").as_bytes());
}

#[test]
fn every_fault_goes_in_one_restart() {
    let folder = Folder::with("#!/bin/sh\nvllm serve acme/orca \\\n  --task generate \\\n  --disable-log-requests\n");
    let (_, page, _) = folder.run("--launch @launch --write", LOG);
    assert_eq!(page.matches("also needed:").count(), 2, "{page}");
    assert_eq!(folder.run("check launch --vllm 0.32.0", "").0, 0);
}

#[test]
fn check_writes_its_fixes() {
    let folder = Folder::with(format!("{SCRIPT} --max-model-length 9\r\n"));
    assert_eq!(folder.run("check launch --write", "").0, 1);
    assert_eq!(folder.launch(), format!("{SCRIPT} --max-model-len 9\r\n").as_bytes());
    assert_eq!(folder.run("check launch --write", "").0, 0);
}

#[test]
fn what_cannot_be_written_is_refused() {
    let gated = "huggingface_hub.errors.GatedRepoError: 401 Client Error. Cannot access gated repo for url https://huggingface.co/acme/orca/resolve/main/config.json.";
    let shm = "h:7:7 [0] misc/shmutils.cc:72 NCCL WARN Error: failed to extend /dev/shm/nccl-aB3 to 9637892 bytes";
    let twins = "vllm serve acme/orca &\nvllm serve acme/orca --port $PORT --seed 1 \"$@\"\n";
    for (launch, args, log, says) in [
        (SCRIPT, "--write", LOG, "needs the launch in a file"),
        (SCRIPT, "--launch vllm --write", LOG, "needs the launch in a file"),
        (SCRIPT, "check - --write", SCRIPT, "needs the launch in a file"),
        (SCRIPT, "--launch @/dev/stdin --write launch", SCRIPT, "not a regular file"),
        (SCRIPT, "--launch @launch --write --follow", LOG, "does not go with --follow"),
        (SCRIPT, "scan . --launch @launch --write", "", "one incident"),
        (SCRIPT, "--launch @launch --write", "KeyError: 'x'", "no change to a launch"),
        ("services:\n  a:\n    image: b\n   command: c", "--launch @launch --write", LOG, "not valid YAML at line 4"),
        (SCRIPT, "--launch @launch --write", shm, "no place in this launch"),
        ("vllm serve acme/orca", "--launch @launch --write", gated, "blank that only you can fill"),
        (twins, "--launch @launch --write", LOG.lines().last().unwrap(), "does not show which of them failed"),
    ] {
        let folder = Folder::with(launch);
        let (status, page, said) = folder.run(args, log);
        assert!(status == 2 && said.contains(says), "{args}: {page}{said}");
        assert_eq!(folder.launch(), launch.as_bytes());
    }
}

#[test]
fn people_see_only_the_lines_that_change() {
    let folder = Folder::with(SCRIPT);
    for format in ["human", "markdown", "github"] {
        let (_, page, _) = folder.run(&format!("--launch @launch --format {format}"), LOG);
        assert!(page.contains(&format!("vllm serve acme/orca --api-key ***{FIX}")), "{page}");
        assert!(!page.contains("untouched") && !page.contains("opensesame"), "{page}");
    }
    let report: Value = serde_json::from_str(&folder.run("--launch @launch --format json", LOG).1).unwrap();
    let whole = SCRIPT.replace("letmein123", "\"$HF_TOKEN\"").replace("opensesame1", "\"$VLLM_API_KEY\"") + FIX;
    assert_eq!(report["diagnoses"][0]["fixes"][0]["launch"]["text"], whole);
}

#[test]
fn a_single_command_is_printed_whole() {
    let (_, page, _) = Folder::with("vllm serve acme/orca --api-key opensesame1\n").run("--launch @launch", LOG);
    let expected = format!("; set VLLM_API_KEY first:\nvllm serve acme/orca --api-key \"$VLLM_API_KEY\"{FIX}\n");
    assert!(page.contains(&expected), "{page}");
}

#[test]
fn a_request_for_cores_is_never_raised_to_make_it_fit() {
    let log = "  Warning  FailedScheduling  2m  default-scheduler  0/3 nodes are available: 3 Insufficient cpu.";
    let page = |cpu| {
        let pod = format!("containers:\n- image: vllm/vllm-openai\n  resources:\n    requests:\n      cpu: {cpu}\n");
        Folder::with(pod).run("--launch @launch", log).1
    };
    assert!(page("7500m").contains("- resources.requests.cpu: 7500m\n"), "{}", page("7500m"));
    assert!(page("500m").contains("fix: Free cores") && !page("500m").contains("cpu: 3"), "{}", page("500m"));
}
