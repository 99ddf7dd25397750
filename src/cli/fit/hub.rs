//! Fetches a model's config and safetensors headers from the Hugging Face Hub through `curl`. No weights are
//! downloaded, and nothing is saved.

use std::{
    io::{ErrorKind, Read, Write},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail, ensure};
use rayon::prelude::*;

use crate::{
    cli::curl_config::config_line,
    cli::model_files::{
        CONFIG, INDEX, LARGEST_CONFIG, LARGEST_LISTING, LENGTH_BYTES, SINGLE_FILE, header_length, shards, variable,
    },
    logs::input::to_text,
};

/// `--disable` must come first: it keeps the machine's `.curlrc` out.
const CURL_FLAGS: &str = "--disable --silent --show-error --globoff --proto =http,https --config -";
const MAX_REDIRECTS: usize = 5;
/// For one request, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const REQUEST_TIME: Duration = Duration::from_secs(10);
/// For all requests together.
const TOTAL_TIME: Duration = Duration::from_mins(1);
/// Most headers are shorter, so one request gets them whole.
const FIRST_BYTES: u64 = 128 << 10;
/// For the headers of all files together.
const LARGEST_HEADERS: u64 = 256 << 20;
const PARALLEL_REQUESTS: usize = 8;

/// One repository on the Hub.
pub struct Hub {
    /// With no slash at its end.
    pub endpoint: String,
    /// The path of its files.
    folder: String,
    token: Option<String>,
    request_time: Duration,
    deadline: Instant,
}

/// How much of a file is wanted.
#[derive(Clone, Copy)]
enum Extent {
    /// All of it, which must not be longer than this.
    Whole(u64),
    First(u64),
}

struct Response {
    status: u16,
    /// The URL that it redirects to, or empty.
    redirect: String,
    body: Vec<u8>,
}

impl Hub {
    /// `repository` and `revision` must be safe in a URL.
    pub fn new(repository: &str, revision: &str) -> Self {
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        Self {
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            folder: format!("{repository}/resolve/{}", revision.replace('/', "%2F")),
            token: variable("HF_TOKEN"),
            request_time: seconds.filter(|&seconds| seconds > 0).map_or(REQUEST_TIME, Duration::from_secs),
            deadline: Instant::now() + TOTAL_TIME,
        }
    }

    pub fn config(&self) -> anyhow::Result<String> {
        let body = self.get(CONFIG, Extent::Whole(LARGEST_CONFIG))?;
        Ok(to_text(&body.context("it has no such model, or the model has no config.json")?).into_owned())
    }

    /// The JSON header of each safetensors file.
    pub fn headers(&self) -> anyhow::Result<Vec<String>> {
        let shards = match self.get(INDEX, Extent::Whole(LARGEST_LISTING))? {
            Some(index) => shards(&to_text(&index)).context(INDEX)?,
            None => [SINGLE_FILE.to_owned()].into(),
        };
        let longest = LARGEST_HEADERS / shards.len().max(1) as u64;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(PARALLEL_REQUESTS).build()?;
        pool.install(|| shards.par_iter().map(|shard| self.header(shard, longest)).collect())
    }

    fn header(&self, shard: &str, longest: u64) -> anyhow::Result<String> {
        let first = |length| self.get(shard, Extent::First(length))?.with_context(|| format!("it has no {shard}"));
        let mut bytes = first(FIRST_BYTES)?;
        let length = header_length(&bytes).filter(|&length| length <= longest);
        let end = LENGTH_BYTES + length.with_context(|| format!("{shard} has no header of a usable size"))? as usize;
        if bytes.len() < end {
            bytes = first(end as u64)?;
        }
        Ok(to_text(bytes.get(LENGTH_BYTES..end).with_context(|| format!("{shard} is cut short"))?).into_owned())
    }

    /// `None` if there is no such file. Large files redirect to another host, which must not get the token.
    fn get(&self, file: &str, extent: Extent) -> anyhow::Result<Option<Vec<u8>>> {
        let base = format!("{}/", self.endpoint);
        let mut url = format!("{base}{}/{file}", self.folder);
        for _ in 0..=MAX_REDIRECTS {
            let token = self.token.as_deref().filter(|_| url.starts_with(&base));
            let response = self.curl(&url, token, extent)?;
            match (response.status, &self.token) {
                (200 | 206, _) => return Ok(Some(response.body)),
                (300..=308, _) if !response.redirect.is_empty() => url = response.redirect,
                (404, _) => return Ok(None),
                (401 | 403, None) => bail!("the model is gated, private or misspelled, and HF_TOKEN is not set"),
                (401 | 403, Some(_)) => {
                    bail!("HF_TOKEN may not read the model; accept its licence on the Hub, or check its name")
                }
                (status, _) => bail!("it answered with HTTP {status}"),
            }
        }
        bail!("it redirected more than {MAX_REDIRECTS} times")
    }

    /// The URL and the token go to curl on standard input, where `ps` cannot see them.
    fn curl(&self, url: &str, token: Option<&str>, extent: Extent) -> anyhow::Result<Response> {
        let time = self.request_time.min(self.deadline.saturating_duration_since(Instant::now())).as_secs();
        ensure!(time > 0, "it took more than {} seconds", TOTAL_TIME.as_secs());
        let mut config = config_line("url", url).context("HF_ENDPOINT")? + &config_line("max-time", &time.to_string())?;
        if let Some(token) = token {
            config += &config_line("header", &format!("Authorization: Bearer {token}")).context("HF_TOKEN")?;
        }
        if let Extent::First(length) = extent {
            config += &config_line("range", &format!("0-{}", length - 1))?;
        }
        let mut command = Command::new("curl");
        command.args(CURL_FLAGS.split(' ')).args(["--write-out", "%{stderr}\n%{http_code} %{redirect_url}"]);
        command.env_remove("HF_TOKEN").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("that needs `curl`, which is not on the PATH"),
            _ => anyhow!("curl: {error}"),
        })?;
        let sent = child.stdin.take().map(|mut stdin| stdin.write_all(config.as_bytes()));

        // Closing the pipe at the limit ends curl, however much the server sends.
        let (Extent::Whole(limit) | Extent::First(limit)) = extent;
        let mut body = Vec::new();
        let read = child.stdout.take().map(|stdout| stdout.take(limit + 1).read_to_end(&mut body));
        let output = child.wait_with_output()?;
        sent.transpose()?;
        read.transpose()?;
        let is_cut = body.len() as u64 > limit;
        ensure!(!is_cut || matches!(extent, Extent::First(_)), "it sent a file of more than {} MiB", limit >> 20);
        let stderr = to_text(&output.stderr);
        let (complaint, written) = stderr.rsplit_once('\n').unwrap_or((&stderr, ""));
        ensure!(
            is_cut || output.status.success(),
            "it did not answer ({})",
            complaint.lines().next().unwrap_or_default()
        );
        let (status, redirect) = written.split_once(' ').unwrap_or((written, ""));
        Ok(Response {
            status: status.parse().context("curl gave no HTTP status")?,
            redirect: redirect.to_owned(),
            body,
        })
    }
}
