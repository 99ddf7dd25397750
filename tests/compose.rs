//! `--write` on a real Compose project, whose image is made of this machine's own programs.
//! It needs Docker and Compose: `cargo test --test compose -- --ignored`.
#![cfg(target_os = "linux")]

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{self, Command},
};

use tempfile::TempDir;

/// Like vLLM with a small KV cache: the chat model starts only with a short context.
const VLLM: &str = r#"#!/bin/sh
echo 'INFO 01-02 03:04:05 [api_server.py:1] vLLM API server version 0.32.0'
case "$*" in
  *example/chat*'--max-model-len 8192'*)
    echo "ValueError: The model's max seq len (8192) is larger than the maximum number of tokens that can be stored in KV cache (3664)."
    exit 1 ;;
esac
echo "started: $* with $HF_TOKEN"
echo 'INFO:     Application startup complete.'
"#;

const COMPOSE: &str = r#"version: "3.8"
x-engine: &engine
  image: IMAGE
  network_mode: none
  environment:
    HF_TOKEN: letmein123  # stays in the file
services:
  chat:
    <<: *engine
    command: >
      vllm serve example/chat
      --max-model-len 8192
  embed:
    <<: *engine
    command: ["vllm", "serve", "example/embed", "--max-model-len", "8192"]
"#;

/// A project and its image, both of this name.
struct Project {
    name: String,
    folder: TempDir,
}

impl Project {
    fn shell(&self, script: &str) -> (Option<i32>, String) {
        let compose = r#"compose() {
            if docker compose version >/dev/null 2>&1; then docker compose "$@"; else docker-compose "$@"; fi
        }"#;
        let mut shell = Command::new("sh");
        shell
            .current_dir(&self.folder)
            .env("COMPOSE_PROJECT_NAME", &self.name)
            .env("VDIAG", env!("CARGO_BIN_EXE_vdiag"));
        let output = shell.args(["-c", &format!("{compose}\nexec 2>&1\n{script}")]).output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.shell(r#"compose down; docker rmi --force "$COMPOSE_PROJECT_NAME""#);
    }
}

#[test]
#[ignore = "needs Docker and Compose"]
fn the_service_that_failed_is_fixed_and_then_starts() {
    let project =
        Project { name: format!("vdiag-test-compose-{}", process::id()), folder: tempfile::tempdir().unwrap() };
    let [vllm, file] = ["vllm", "docker-compose.yaml"].map(|name| project.folder.path().join(name));
    let saved = COMPOSE.replace("IMAGE", &project.name).replace('\n', "\r\n");
    fs::write(&file, &saved).unwrap();
    fs::write(&vllm, VLLM).unwrap();
    fs::set_permissions(&vllm, fs::Permissions::from_mode(0o755)).unwrap();
    let (status, said) = project.shell(
        r#"tar -ch /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*\.so[^ ]*') vllm |
            docker import -c 'ENV PATH=/:/bin' - "$COMPOSE_PROJECT_NAME""#,
    );
    assert_eq!(status, Some(0), "{said}");

    let (status, page) = project.shell(r#"compose up 2>&1 | "$VDIAG" --launch @docker-compose.yaml --write"#);
    assert!(status == Some(1) && page.contains("changed 1 line") && !page.contains("letmein123"), "{page}");
    assert_eq!(fs::read_to_string(&file).unwrap(), saved.replace("--max-model-len 8192", "--max-model-len 3584"));

    let (_, log) = project.shell("compose up");
    for started in ["chat --max-model-len 3584", "embed --max-model-len 8192"] {
        assert!(log.contains(&format!("started: serve example/{started} with letmein123")), "{log}");
    }
}
