//! `vdiag run` and `vdiag doctor`, with shell scripts as stand-ins for the programs.
//! The tests that need Docker are ignored by default: `cargo test --test run -- --ignored`.
#![cfg(target_os = "linux")]

mod container;
mod doctor;
mod fixes;
mod passing;
mod reports;

use std::{
    fs::{self, File},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

const VDIAG: &str = env!("CARGO_BIN_EXE_vdiag");
// These all write to standard output, since lines written at once to two channels may be read in either order.
const BANNER: &str = "echo 'INFO 01-02 03:04:05 [api_server.py:1] vLLM API server version 0.10.2'";
const READY: &str = "echo 'INFO:     Application startup complete.'";
const TOO_LONG: &str = r#"echo "ValueError: The model's max seq len (4096) is larger than the maximum number of tokens that can be stored in KV cache (3664).""#;
const IDLE: &str = "while :; do sleep 0.05; done";

/// The working folder of one test, which is also first on its `PATH`.
struct Folder(tempfile::TempDir);

/// A vdiag in a process group of its own, whose output goes to the files `out` and `err`.
struct Running(Child);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        File::create(folder.path("termination-log")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// Another process writes the file: one that a thread here held open could not be executed.
    fn program(self, name: &str, script: &str) -> Self {
        let (path, text) = (self.path(name), format!("#!/bin/sh\n{script}\n"));
        let write = Command::new("sh").args(["-c", r#"printf %s "$1" >"$0""#]).arg(&path).arg(text).status();
        assert!(write.unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    fn vdiag(&self, words: &str) -> Command {
        let mut command = Command::new(VDIAG);
        command.args(shlex::split(words).unwrap()).current_dir(self.0.path()).process_group(0).stdin(Stdio::null());
        command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", self.0.path().display()));
        command.env("HOME", self.0.path());
        command.stdout(File::create(self.path("out")).unwrap()).stderr(File::create(self.path("err")).unwrap());
        command
    }

    fn command(&self, words: &str) -> Command {
        self.vdiag(&format!("run --termination-log termination-log {words}"))
    }

    fn start(&self, words: &str) -> Running {
        Running::of(&mut self.command(words))
    }

    fn run(&self, words: &str) -> i32 {
        self.start(words).status()
    }

    /// A file's text without its wrapping.
    fn words(&self, name: &str) -> String {
        self.read(name).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn wait_for(&self, name: &str, text: &str) {
        assert!(eventually(|| self.words(name).contains(text)), "no `{text}` in {name}:\n{}", self.read(name));
    }

    #[track_caller]
    fn assert_has(&self, name: &str, texts: &[&str]) {
        for text in texts {
            assert!(self.words(name).contains(text), "no `{text}` in {name}:\n{}", self.read(name));
        }
    }
}

impl Running {
    fn of(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.0), signal).unwrap();
    }

    fn status(&mut self) -> i32 {
        assert!(eventually(|| self.0.try_wait().unwrap().is_some()), "vdiag does not end");
        self.0.wait().unwrap().code().expect("a signal ended vdiag")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            self.signal_group(Signal::KILL);
            _ = self.0.wait();
        }
    }
}

fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    (0..3000).any(|_| {
        thread::sleep(Duration::from_millis(20));
        holds()
    })
}
