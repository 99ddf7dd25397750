//! vdiag as the entrypoint of a real container, whose image is made of this machine's own programs.

use std::process::{self, Command};

use super::{BANNER, Folder, IDLE, READY, VDIAG, eventually};

const BUILD: &str = r#"programs='/bin/sh /bin/cat /bin/sleep /usr/bin/head /usr/bin/tail'
    tar -ch $programs $(ldd $programs "$1" | grep -o '/[^ ]*\.so[^ ]*' | sort -u) -C "${1%/*}" vdiag -C "$2" vllm |
        docker import -c 'ENV PATH=/:/bin:/usr/bin' -c 'ENTRYPOINT ["vdiag", "run", "--"]' - "$3""#;

/// Standard output, and then standard error.
fn output(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{program} {args:?}: {text}");
    text
}

/// A container and its image, both of this name, and the folder with its termination log.
struct Container(String, Folder);

impl Container {
    fn run(test: &str, flags: &str, script: &str) -> Self {
        let folder = Folder::new().program("vllm", &format!("{BANNER}\n{script}"));
        let container = Self(format!("vdiag-test-run-{test}-{}", process::id()), folder);
        let (name, root) = (&container.0, container.1.0.path().to_str().unwrap());
        output("sh", &["-c", BUILD, "sh", VDIAG, root, name]);
        let log = format!("-v {root}/termination-log:/dev/termination-log");
        let run = format!("run -d --network none --name {name} {log} {flags} {name} vllm serve example/model");
        output("docker", &run.split_whitespace().collect::<Vec<_>>());
        container
    }

    fn docker(&self, verb: &str) -> String {
        output("docker", &[verb, &self.0])
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        for verb in ["rm", "rmi"] {
            _ = Command::new("docker").args([verb, "--force", &self.0]).output();
        }
    }
}

#[test]
#[ignore = "needs Docker"]
fn it_reaps_orphans_and_stops_cleanly() {
    let orphan = "orphan=$(sleep 0.1 >/dev/null & echo $!); while [ -e /proc/$orphan ]; do sleep 0.05; done";
    let script = format!("trap 'echo drained; exit 0' TERM; {orphan}; echo \"child of $PPID\"; {READY}; {IDLE}");
    let container = Container::run("stop", "", &script);
    assert!(eventually(|| container.docker("logs").contains("startup complete")), "the orphan was not reaped");
    container.docker("stop");
    assert_eq!(container.docker("wait"), "0\n");
    let log = container.docker("logs");
    assert!(log.contains("child of 1\n") && log.ends_with("drained\n"), "{log}");
    assert_eq!(container.1.read("termination-log"), "");
}

#[test]
#[ignore = "needs Docker"]
fn it_names_a_kill_at_the_memory_limit() {
    let limits = output("docker", &["info", "--format", "{{and .MemoryLimit .SwapLimit}}"]);
    if !limits.starts_with("true") {
        return eprintln!("skipped: this engine does not enforce memory limits");
    }
    // `tail` keeps a line that never ends.
    let container = Container::run("oom", "--memory 256m --memory-swap 256m", "exec tail /dev/zero");
    assert_eq!(container.docker("wait"), "137\n");
    let log = container.docker("logs");
    assert!(log.contains("ended by SIGKILL") && log.contains("[machine/oom-kill]"), "{log}");
    container.1.assert_has("termination-log", &["at the memory limit of 256 MiB"]);
}
