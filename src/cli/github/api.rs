//! Reads GitHub's API through `curl`, so that vdiag itself holds no network code.

use std::{
    env,
    fs::File,
    io::{ErrorKind, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::inputs::variable;
use crate::{cli::curl_config::config_line, logs::input::to_text};

const MAX_REDIRECTS: usize = 5;
/// `--disable` must come first: it keeps the machine's `.curlrc` out.
const CURL_FLAGS: &str = "--disable --silent --show-error --globoff --proto =http,https --retry 2 \
                          --connect-timeout 30 --speed-limit 1 --speed-time 60 --config -";
const PERMISSION: &str = "Give this job `permissions: actions: read`, or pass a `token` that has it";

pub struct Api {
    pub base: String,
    pub token: String,
}

/// The body is in a temporary file, since a log can be larger than memory.
pub struct ApiResponse {
    pub status: u16,
    /// The URL that it redirects to, or empty.
    redirect: String,
    body: NamedTempFile,
}

impl Api {
    /// Follows redirects. A log is served from another host, which must not get the token.
    pub fn get(&self, path: &str) -> anyhow::Result<ApiResponse> {
        let base = format!("{}/", self.base.trim_end_matches('/'));
        let mut url = format!("{base}{path}");
        for _ in 0..=MAX_REDIRECTS {
            let response = curl(&url, Some(self.token.as_str()).filter(|_| url.starts_with(&base)))?;
            if response.redirect.is_empty() {
                return Ok(response);
            }
            url = response.redirect;
        }
        bail!("GitHub redirected more than {MAX_REDIRECTS} times")
    }
}

/// The URL and token go to curl on standard input, where `ps` cannot see them.
fn curl(url: &str, token: Option<&str>) -> anyhow::Result<ApiResponse> {
    let mut config = config_line("url", url)? + &config_line("header", "Accept: application/vnd.github+json")?;
    if let Some(token) = token {
        config += &config_line("header", &format!("Authorization: Bearer {token}")).context("`token`")?;
    }
    let folder = variable("RUNNER_TEMP").map_or_else(env::temp_dir, PathBuf::from);
    let body =
        NamedTempFile::with_prefix_in("vdiag-download-", &folder).with_context(|| folder.display().to_string())?;
    let mut command = Command::new("curl");
    command.args(CURL_FLAGS.split(' ')).args(["--write-out", "%{http_code} %{redirect_url}", "--output"]);
    command.arg(body.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("reading a job's log needs `curl`, which is not on the PATH"),
        _ => anyhow!("curl: {error}"),
    })?;
    let sent = child.stdin.take().map(|mut stdin| stdin.write_all(config.as_bytes()));
    let output = child.wait_with_output()?;
    let stderr = to_text(&output.stderr);
    ensure!(output.status.success(), "GitHub did not answer: {}", stderr.lines().last().unwrap_or_default());
    sent.transpose()?;
    let written = to_text(&output.stdout);
    let (status, next) = written.split_once(' ').unwrap_or((&written, ""));
    Ok(ApiResponse { status: status.parse().context("curl gave no HTTP status")?, redirect: next.to_owned(), body })
}

impl ApiResponse {
    /// Returns the body, or an error that says what to do. `if_absent` explains a 404.
    pub fn open(&self, if_absent: &str) -> anyhow::Result<File> {
        let body = File::open(&self.body)?;
        if self.status == 200 {
            return Ok(body);
        }
        let error: Value = serde_json::from_reader(body).unwrap_or_default();
        let message = error["message"].as_str().unwrap_or_default();
        let advice = match self.status {
            401 => "GitHub does not accept the `token`".to_owned(),
            403 | 429 if self.status == 429 || message.contains("rate limit") => {
                "the token is over GitHub's rate limit; try again later".to_owned()
            }
            403 => format!("the token may not read it. {PERMISSION}"),
            404 => if_absent.to_owned(),
            410 => "it has expired or was deleted; run the job again".to_owned(),
            _ => "GitHub refused".to_owned(),
        };
        bail!("{advice} (HTTP {}{}{message})", self.status, if message.is_empty() { "" } else { ": " })
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self) -> anyhow::Result<T> {
        let body = self.open(&format!("there is no such run, or the token may not see it. {PERMISSION}"))?;
        serde_json::from_reader(std::io::BufReader::new(body)).context("the answer is not the JSON expected")
    }
}
