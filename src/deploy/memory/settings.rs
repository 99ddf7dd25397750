//! The settings of vLLM that bear on memory, read from their flags.

use std::str::FromStr;

use serde_json::Value;

use crate::deploy::{Bytes, Precision};

/// No real count of tokens, sequences or GPUs is larger.
const LARGEST_COUNT: f64 = 1e9;

/// `None` and `false` stand for the release's default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EngineSettings {
    pub utilization: Option<f64>,
    pub context: MaxModelLen,
    pub sequences: Option<u64>,
    pub batched_tokens: Option<u64>,
    /// How many requests of the whole context must fit at once. It is the user's wish, and no flag.
    pub concurrency: Option<u64>,
    pub parallelism: Parallelism,
    pub data_parallel: Option<u64>,
    pub context_parallel: Option<u64>,
    pub is_float32: bool,
    /// What `--quantization` makes of an unquantized checkpoint.
    pub precision: Option<Precision>,
    /// `--quantization` names a format that has several widths, such as compressed-tensors.
    pub is_precision_unknown: bool,
    /// The bits of each element of the KV cache.
    pub cache_bits: Option<f64>,
    /// `--kv-cache-memory-bytes`.
    pub cache_size: Option<Bytes>,
    /// `VLLM_CPU_KVCACHE_SPACE`.
    pub cpu_cache_size: Option<Bytes>,
    /// `--num-gpu-blocks-override`.
    pub cache_blocks: Option<u64>,
    pub block_size: Option<u64>,
    pub has_fp32_state: Option<bool>,
    pub is_eager: bool,
    pub is_text_only: bool,
    pub is_pooling: bool,
    pub is_chunked: Option<bool>,
    pub caches_prefixes: Option<bool>,
    pub is_extensible: Option<bool>,
    pub disables_hybrid_cache: bool,
    pub allows_long_context: bool,
    pub is_v0: Option<bool>,
    /// It is the `LLM` class, whose defaults differ from the server's.
    pub is_library: bool,
    pub speculative_tokens: u64,
    /// Speculative decoding uses the model's own layers for multi-token prediction.
    pub loads_draft_layers: bool,
    /// Speculative decoding loads a checkpoint of its own.
    pub loads_draft_model: bool,
    pub has_lora: bool,
    /// `--cpu-offload-gb`.
    pub offload: Bytes,
    /// `--kv-offloading-size`, over all ranks.
    pub cache_offload: Bytes,
    pub swap: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MaxModelLen {
    /// The model's own.
    #[default]
    Default,
    Tokens(u64),
    /// The longest that fits.
    Auto,
}

/// How one copy of the model is split over GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parallelism {
    pub tensor: u64,
    pub pipeline: u64,
}

impl Default for Parallelism {
    fn default() -> Self {
        Self { tensor: 1, pipeline: 1 }
    }
}

impl Parallelism {
    pub fn gpus(self) -> u64 {
        self.tensor * self.pipeline
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{value}` is not a value that {name} takes")]
pub struct BadSetting {
    pub name: &'static str,
    pub value: String,
}

/// Gives the value of a setting by its canonical name: `true` or `false` for a switch.
struct Flags<F>(F);

impl<F: Fn(&str) -> Option<String>> Flags<F> {
    fn text(&self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !matches!(value.as_str(), "None" | "null" | ""))
    }

    fn parsed<T>(&self, name: &'static str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, BadSetting> {
        self.text(name).map(|value| parse(&value).ok_or(BadSetting { name, value })).transpose()
    }

    fn count(&self, name: &'static str) -> Result<Option<u64>, BadSetting> {
        self.parsed(name, count)
    }

    /// The size of a parallel group.
    fn ranks(&self, name: &'static str) -> Result<Option<u64>, BadSetting> {
        self.parsed(name, |value| count(value).filter(|&ranks| ranks <= 4096))
    }

    fn gib(&self, name: &'static str) -> Result<Option<Bytes>, BadSetting> {
        self.parsed(name, |value| Some(Bytes::GIB * f64::from_str(value).ok().filter(|gib| (0.0..1e6).contains(gib))?))
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.text(name).map(|value| !matches!(value.to_ascii_lowercase().as_str(), "false" | "0"))
    }

    fn is(&self, name: &str, values: &[&str]) -> bool {
        self.text(name).is_some_and(|value| values.contains(&value.trim_start_matches("torch.")))
    }

    /// A key of a flag that takes JSON, given either in the object or as `--flag.key`.
    fn key(&self, name: &str, key: &str) -> Option<String> {
        self.text(&format!("{name}.{key}")).or_else(|| {
            let value = serde_json::from_str::<Value>(&self.text(name)?).ok()?.get(key)?.clone();
            Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        })
    }
}

/// As vLLM reads numbers: `1k` is 1,000 and `1K` is 1,024.
fn human_number(text: &str) -> Option<f64> {
    let units = [('k', 1e3), ('m', 1e6), ('g', 1e9), ('K', 1024.0), ('M', Bytes::MIB.0), ('G', Bytes::GIB.0)];
    let scaled = units.into_iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)));
    let (number, unit) = scaled.unwrap_or((text, 1.0));
    Some(f64::from_str(&number.replace('_', "")).ok()? * unit).filter(|number| (1.0..1e15).contains(number))
}

fn count(text: &str) -> Option<u64> {
    human_number(text).filter(|&count| count <= LARGEST_COUNT).map(|count| count as u64)
}

/// `Some(None)` for the model's own dtype.
#[expect(clippy::option_option, reason = "the outer one is for a value that cannot be read")]
fn cache_bits(dtype: &str) -> Option<Option<f64>> {
    match dtype {
        "auto" => Some(None),
        "bfloat16" | "float16" => Some(Some(16.0)),
        // Formats with fewer bits for values than for keys count as their mean, with about half a bit for scales.
        "turboquant_k8v4" => Some(Some(6.5)),
        "turboquant_k3v4_nc" | "octave_k3v4" => Some(Some(4.0)),
        "turboquant_3bit_nc" | "octave_k3v3" | "octave_k3v3_compact" => Some(Some(3.5)),
        _ if ["fp4", "int4", "4bit"].iter().any(|width| dtype.contains(width)) => Some(Some(Precision::Nvfp4.bits())),
        _ => (dtype.starts_with("fp8") || dtype.starts_with("int8")).then_some(Some(8.0)),
    }
}

impl EngineSettings {
    /// `value_of` gives a setting's value by its canonical name, with `true` or `false` for a switch.
    pub fn read(value_of: impl Fn(&str) -> Option<String>) -> Result<Self, BadSetting> {
        let flags = Flags(value_of);
        let share = |value: &str| f64::from_str(value).ok().filter(|&share| share > 0.0 && share <= 1.0);
        let context = |value: &str| match value {
            "auto" | "-1" => Some(MaxModelLen::Auto),
            _ => count(value).map(MaxModelLen::Tokens),
        };
        let method = flags.text("--quantization");
        let precision = method.as_deref().and_then(Precision::in_name);
        let state_dtype = flags.text("--mamba-ssm-cache-dtype").filter(|dtype| dtype != "auto");
        let limit_of = |kind| flags.key("--limit-mm-per-prompt", kind);
        let takes_no_images = limit_of("image").is_some_and(|limit| limit == "0");
        let speculative = |key| flags.key("--speculative-config", key);
        Ok(Self {
            utilization: flags.parsed("--gpu-memory-utilization", share)?,
            context: flags.parsed("--max-model-len", context)?.unwrap_or_default(),
            sequences: flags.count("--max-num-seqs")?,
            batched_tokens: flags.count("--max-num-batched-tokens")?,
            concurrency: None,
            parallelism: Parallelism {
                tensor: flags.ranks("--tensor-parallel-size")?.unwrap_or(1),
                pipeline: flags.ranks("--pipeline-parallel-size")?.unwrap_or(1),
            },
            data_parallel: flags.ranks("--data-parallel-size")?,
            context_parallel: flags.ranks("--decode-context-parallel-size")?,
            is_float32: flags.is("--dtype", &["float32", "float"]),
            precision,
            is_precision_unknown: method.is_some() && precision.is_none(),
            cache_bits: flags.parsed("--kv-cache-dtype", cache_bits)?.flatten(),
            cache_size: flags.parsed("--kv-cache-memory-bytes", human_number)?.map(Bytes),
            cpu_cache_size: flags.gib("VLLM_CPU_KVCACHE_SPACE")?.filter(|size| size.0 > 0.0),
            cache_blocks: flags.count("--num-gpu-blocks-override")?,
            block_size: flags.count("--block-size")?,
            has_fp32_state: state_dtype.map(|dtype| dtype == "float32"),
            is_eager: flags.switch("--enforce-eager") == Some(true),
            is_text_only: flags.switch("--language-model-only") == Some(true)
                || (takes_no_images && limit_of("video").is_none_or(|limit| limit == "0")),
            is_pooling: flags.is("--runner", &["pooling"])
                || ["--task", "--convert"]
                    .iter()
                    .any(|name| flags.is(name, &["embed", "embedding", "classify", "score"])),
            is_chunked: flags.switch("--enable-chunked-prefill"),
            caches_prefixes: flags.switch("--enable-prefix-caching"),
            is_extensible: flags.switch("--enable-extensible-kv-cache"),
            disables_hybrid_cache: flags.switch("--disable-hybrid-kv-cache-manager") == Some(true),
            allows_long_context: flags.switch("VLLM_ALLOW_LONG_MAX_MODEL_LEN") == Some(true),
            is_v0: flags.switch("VLLM_USE_V1").map(|is_v1| !is_v1),
            is_library: false,
            speculative_tokens: speculative("num_speculative_tokens").and_then(|value| count(&value)).unwrap_or(0),
            loads_draft_layers: speculative("method").is_some_and(|method| method.ends_with("mtp")),
            loads_draft_model: (speculative("model").or_else(|| flags.text("--speculative-model")))
                .is_some_and(|model| !matches!(model.trim_matches(['[', ']']), "ngram" | "suffix" | "null")),
            has_lora: flags.switch("--enable-lora") == Some(true),
            offload: flags.gib("--cpu-offload-gb")?.unwrap_or_default(),
            cache_offload: flags.gib("--kv-offloading-size")?.unwrap_or_default(),
            swap: flags.gib("--swap-space")?,
        })
    }

    /// What takes memory that the model does not count.
    pub fn uncounted(&self) -> Vec<&'static str> {
        let parts = [(self.has_lora, "LoRA adapters"), (self.loads_draft_model, "the draft model")];
        parts.into_iter().filter_map(|(is_loaded, part)| is_loaded.then_some(part)).collect()
    }

    /// The GPUs of all data-parallel copies.
    pub fn gpus(&self) -> u64 {
        self.parallelism.gpus() * self.data_parallel.unwrap_or(1)
    }
}
