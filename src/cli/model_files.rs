//! Finds a model's config and safetensors headers on this machine: in a folder, or in the Hugging Face cache.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::deploy::{ConfigError, Model};

pub const CONFIG: &str = "config.json";
pub const INDEX: &str = "model.safetensors.index.json";
pub const SINGLE_FILE: &str = "model.safetensors";
/// A config that lists each expert that it does not quantize takes a few megabytes.
pub const LARGEST_CONFIG: u64 = 16 << 20;
/// For an index, and for one header.
pub const LARGEST_LISTING: u64 = 64 << 20;
/// A safetensors file starts with the length of its header, in this many bytes.
pub const LENGTH_BYTES: usize = 8;
const MOST_SHARDS: usize = 1024;

pub struct ModelFiles {
    pub config: String,
    /// The JSON header of each safetensors file; empty unless all were read.
    pub headers: Vec<String>,
    /// Where they are, for the report.
    pub place: String,
}

impl ModelFiles {
    /// Reads a config file, or a folder that holds `config.json`. Headers are read from a model's own folder only.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let file = if path.is_dir() { path.join(CONFIG) } else { path.to_owned() };
        let config = read_text(&file, LARGEST_CONFIG).with_context(|| file.display().to_string())?;
        let folder = file.parent().filter(|_| file.ends_with(CONFIG));
        Ok(Self { config, headers: folder.and_then(headers).unwrap_or_default(), place: path.display().to_string() })
    }

    /// The files of a model as `vllm serve` names it: a local folder, or a repository in the cache.
    pub fn find(name: &str, revision: &str) -> Option<anyhow::Result<Self>> {
        if Path::new(name).join(CONFIG).is_file() {
            return Some(Self::read(Path::new(name)));
        }
        let snapshot = snapshot(name, revision).filter(|folder| folder.join(CONFIG).is_file())?;
        Some(Self::read(&snapshot).map(|files| Self { place: "the Hugging Face cache".to_owned(), ..files }))
    }

    /// `overrides` is the JSON object of `--hf-overrides`.
    pub fn model(&self, name: &str, overrides: Option<&str>) -> Result<Model, ConfigError> {
        let model = Model::from_config(&self.config, name, overrides)?;
        Ok(model.with_headers(&self.headers).unwrap_or(model))
    }
}

/// Whether the text can be one part of a path or a URL as it stands.
pub fn is_plain_part(part: &str) -> bool {
    !part.starts_with(['.', '-'])
        && !part.is_empty()
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Whether the name has the form of a repository on the Hub: `owner/name`, or an old bare name.
pub fn is_repository(name: &str) -> bool {
    name.split('/').count() <= 2 && name.split('/').all(is_plain_part)
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The files that an index lists.
pub fn shards(index: &str) -> anyhow::Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct ShardIndex {
        weight_map: BTreeMap<String, String>,
    }
    let shards: BTreeSet<_> = serde_json::from_str::<ShardIndex>(index)?.weight_map.into_values().collect();
    ensure!(shards.len() <= MOST_SHARDS, "it lists more than {MOST_SHARDS} files");
    ensure!(shards.iter().all(|shard| is_plain_part(shard)), "it lists a file outside the model's folder");
    Ok(shards)
}

/// The length of a safetensors header, from the first bytes of its file.
pub fn header_length(start: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*start.first_chunk::<LENGTH_BYTES>()?)).filter(|&length| length <= LARGEST_LISTING)
}

fn snapshot(name: &str, revision: &str) -> Option<PathBuf> {
    (is_repository(name) && revision.split('/').all(is_plain_part)).then_some(())?;
    let under = |name: &str, rest: &str| Some(Path::new(&variable(name)?).join(rest));
    let cache = under("HF_HUB_CACHE", "")
        .or_else(|| under("HUGGINGFACE_HUB_CACHE", ""))
        .or_else(|| under("HF_HOME", "hub"))
        .or_else(|| under("XDG_CACHE_HOME", "huggingface/hub"))
        .or_else(|| Some(env::home_dir()?.join(".cache/huggingface/hub")))?;
    let repository = cache.join(format!("models--{}", name.replace('/', "--")));
    let commit = fs::read_to_string(repository.join("refs").join(revision)).unwrap_or_else(|_| revision.to_owned());
    Some(repository.join("snapshots").join(commit.trim()))
}

fn read_text(path: &Path, limit: u64) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is larger than {} MiB", limit >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// `None` if a file is missing, or is no safetensors file, as a Git LFS pointer is not.
fn headers(folder: &Path) -> Option<Vec<String>> {
    let shards = match read_text(&folder.join(INDEX), LARGEST_LISTING) {
        Ok(index) => shards(&index).ok()?,
        Err(_) => [SINGLE_FILE.to_owned()].into(),
    };
    let header = |shard: &String| {
        let (mut file, mut start, mut header) =
            (File::open(folder.join(shard)).ok()?, [0; LENGTH_BYTES], String::new());
        file.read_exact(&mut start).ok()?;
        file.take(header_length(&start)?).read_to_string(&mut header).ok()?;
        Some(header)
    };
    shards.iter().map(header).collect()
}
