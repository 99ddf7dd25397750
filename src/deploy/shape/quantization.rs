//! How many bits each weight takes, from a `quantization_config`, a flag or a model's name.

use std::{cell::LazyCell, collections::HashSet};

use regex::Regex;
use serde_json::Value;

use super::{
    config::{Config, ConfigError, Section},
    name::words,
    tensors::Component,
};
use crate::deploy::Bytes;

/// The format of quantized weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    /// FP8 or INT8. Their scales are too few to count.
    EightBit,
    /// AWQ, GPTQ and the like: a 16-bit scale and a zero point for each group of weights.
    Grouped { bits: f64, group: f64 },
    /// An 8-bit scale for 16 weights.
    Nvfp4,
    /// An 8-bit scale for 32 weights.
    Mxfp4,
    /// bitsandbytes' 4 bits, with a 32-bit scale for 64 weights.
    Nf4,
}

const USUAL_GROUP: f64 = 128.0;

impl Precision {
    pub const INT4: Self = Self::Grouped { bits: 4.0, group: USUAL_GROUP };

    /// Bits for each weight, scales included.
    pub fn bits(self) -> f64 {
        match self {
            Self::EightBit => 8.0,
            Self::Grouped { bits, group } => bits + (16.0 + bits) / group,
            Self::Nvfp4 | Self::Nf4 => 4.5,
            Self::Mxfp4 => 4.25,
        }
    }

    pub fn size_of(self, elements: f64) -> Bytes {
        Bytes(elements * self.bits() / 8.0)
    }

    /// What a model's name, or the name of a method, states. A width outranks a method's usual one.
    pub fn in_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        // The cache's folders and the owner's name say nothing of the weights.
        let own = name
            .rsplit('/')
            .find(|part| part.starts_with("models--"))
            .or(name.rsplit('/').find(|part| !part.is_empty()))?;
        let by_method = words(own).find_map(|word| match word {
            "awq" | "gptq" | "autoround" | "wna16" | "gguf" => Some(Self::INT4),
            "bnb" | "bitsandbytes" => Some(Self::Nf4),
            _ => None,
        });
        match words(own).find_map(Self::of_word) {
            Some(Self::INT4) | None => by_method.or(words(own).find_map(Self::of_word)),
            stated => stated,
        }
    }

    /// `fp8`, `w4a16`, `4bit`, `q5`.
    pub(super) fn of_word(word: &str) -> Option<Self> {
        let leading = |text: &str| text.chars().next()?.to_digit(9).filter(|&bits| bits > 1).map(f64::from);
        let integer = |bits| if bits < 8.0 { Self::Grouped { bits, group: USUAL_GROUP } } else { Self::EightBit };
        match word {
            "int8" | "fp8" | "mxfp8" => Some(Self::EightBit),
            "int4" => Some(Self::INT4),
            "fp4" | "nvfp4" => Some(Self::Nvfp4),
            "mxfp4" => Some(Self::Mxfp4),
            "nf4" => Some(Self::Nf4),
            _ if word.ends_with("bit") || word.ends_with("bits") => leading(word).map(integer),
            _ if word.contains('a') && word.starts_with('w') => leading(&word[1..]).map(integer),
            // GGUF's block formats have small groups.
            _ => {
                leading(word.trim_start_matches('i').strip_prefix('q')?).map(|bits| Self::Grouped { bits, group: 32.0 })
            }
        }
    }

    /// From an object that gives `bits` or `num_bits`.
    fn of_scheme(scheme: Section) -> Option<Self> {
        let bits = scheme.size(&["bits", "num_bits", "w_bit"]).filter(|&bits| bits <= 8.0)?;
        let group = scheme.size(&["group_size", "q_group_size"]);
        Some(match (scheme.word(&["type"]), group) {
            (Some("float"), _) | (_, None) if bits > 4.0 => Self::EightBit,
            (Some("float"), Some(32.0)) => Self::Mxfp4,
            (Some("float"), _) => Self::Nvfp4,
            _ => Self::Grouped { bits, group: group.unwrap_or(f64::INFINITY) },
        })
    }
}

/// Which modules of a checkpoint are quantized, and how.
pub struct Quantization {
    /// That of the modules that no list names, if `covers_all`.
    pub precision: Precision,
    covers_all: bool,
    targeted: Vec<(ModuleList, Precision)>,
    ignored: ModuleList,
    covers_head: bool,
    pub has_fp8_cache: bool,
}

impl Quantization {
    pub fn uniform(precision: Precision) -> Self {
        let (targeted, ignored) = (Vec::new(), ModuleList::default());
        Self { precision, covers_all: true, targeted, ignored, covers_head: false, has_fp8_cache: false }
    }

    /// `None` for a checkpoint that is not quantized.
    pub fn of(config: &Config) -> Result<Option<Self>, ConfigError> {
        let keys = ["quantization_config", "compression_config"];
        let Some(section) = config.root().child(&keys).or(config.text().child(&keys)) else { return Ok(None) };
        let section = section.child(&["quantization"]).unwrap_or(section);
        let method = section.word(&["quant_method"]).unwrap_or_default();
        let (for_all, targeted) = groups(section);
        let by_algorithm = |section: Section| Precision::in_name(section.word(&["quant_algo"])?);
        let for_all = for_all.or_else(|| {
            let stated = section.is("load_in_8bit").then_some(Precision::EightBit).or(Precision::of_scheme(section));
            stated.or(by_algorithm(section)).or(Precision::in_name(method)).filter(|_| targeted.is_empty())
        });
        let precision = for_all.or(targeted.iter().map(|group| group.1).min_by(|a, b| a.bits().total_cmp(&b.bits())));
        let precision =
            precision.ok_or_else(|| ConfigError::Unsupported(format!("the quantization method `{method}`")))?;

        let lists = [
            "ignore",
            "ignored_layers",
            "modules_to_not_convert",
            "exclude_modules",
            "llm_int8_skip_modules",
            "exclude",
        ];
        let listed = lists.iter().flat_map(|&key| section.list(&[key])).filter_map(Value::as_str).map(str::to_owned);
        // GPTQModel marks a pattern to skip with `-:`.
        let dynamic = section.0["dynamic"].as_object().into_iter().flatten();
        let skipped = dynamic.filter_map(|(pattern, _)| Some(format!("re:{}", pattern.strip_prefix("-:")?)));
        // Only ModelOpt's checkpoints choose the cache's dtype.
        let has_scheme = section.0["kv_cache_scheme"]["num_bits"] == 8 || section.0["kv_cache_quant_algo"] == "FP8";
        Ok(Some(Self {
            precision,
            covers_all: for_all.is_some(),
            targeted,
            ignored: ModuleList::new(listed.chain(skipped)),
            covers_head: section.is("lm_head"),
            has_fp8_cache: has_scheme && method != "compressed-tensors",
        }))
    }

    /// `None` if the module stays in the engine's dtype.
    pub fn precision_of(&self, name: &str, component: Component) -> Option<Precision> {
        let is_covered = match component {
            Component::Experts | Component::Draft => true,
            // vLLM has MXFP4 kernels for experts only, unless compressed-tensors targets more.
            Component::Linear => self.precision != Precision::Mxfp4 || !self.targeted.is_empty(),
            Component::Head => self.covers_head,
            _ => return None,
        };
        let names = LazyCell::new(|| spellings(name));
        let targeted = self.targeted.iter().find(|(list, _)| list.has(&names)).map(|group| group.1);
        let is_ignored = || !self.ignored.is_empty() && self.ignored.has(&names);
        targeted.or((is_covered && self.covers_all).then_some(self.precision)).filter(|_| !is_ignored())
    }
}

/// The `config_groups` of compressed-tensors and ModelOpt: the precision for every linear layer, and those for some.
fn groups(section: Section) -> (Option<Precision>, Vec<(ModuleList, Precision)>) {
    let (mut for_all, mut targeted) = (None, Vec::new());
    for group in section.0["config_groups"].as_object().into_iter().flat_map(|groups| groups.values()) {
        let Some(precision) = Precision::of_scheme(Section(&group["weights"])) else { continue };
        let targets = Section(group).list(&["targets"]);
        if targets.is_empty() || targets.contains(&"Linear".into()) {
            for_all = Some(precision);
        }
        targeted.push((ModuleList::new(targets.iter().filter_map(Value::as_str).map(str::to_owned)), precision));
    }
    (for_all, targeted)
}

/// The names that architectures give to the module that Llama would call `name`.
fn spellings(name: &str) -> Vec<String> {
    const SYNONYMS: [(&str, &str); 10] = [
        ("shared_experts", "shared_expert"),
        ("mlp.shared_experts", "feed_forward.shared_expert"),
        ("mlp", "feed_forward"),
        ("mlp", "block_sparse_moe"),
        ("mlp", "mixer"),
        ("self_attn", "mixer"),
        ("linear_attn", "mixer"),
        ("linear_attn", "mamba"),
        ("in_proj", "in_proj_qkv"),
        ("in_proj", "in_proj_qkvz"),
    ];
    let others = SYNONYMS.iter().filter(|(own, _)| name.contains(own)).map(|(own, other)| name.replace(own, other));
    let prefixes = ["model", "model.language_model", "language_model.model", "backbone"];
    others.chain([name.to_owned()]).flat_map(|name| prefixes.map(|prefix| format!("{prefix}.{name}"))).collect()
}

/// Module names, globs, and regular expressions that start with `re:`.
#[derive(Default)]
struct ModuleList {
    names: HashSet<String>,
    patterns: Vec<Regex>,
}

impl ModuleList {
    fn new(entries: impl Iterator<Item = String>) -> Self {
        let mut list = Self::default();
        for entry in entries {
            let pattern = match entry.strip_prefix("re:") {
                Some(pattern) => format!("^(?:{pattern})"),
                None if entry.contains('*') => format!(r"^{}(?:\.|$)", regex::escape(&entry).replace(r"\*", ".*")),
                None => {
                    list.names.insert(entry);
                    continue;
                }
            };
            list.patterns.extend(Regex::new(&pattern));
        }
        list
    }

    fn is_empty(&self) -> bool {
        self.names.is_empty() && self.patterns.is_empty()
    }

    /// A plain entry stands for any run of whole parts of a name, so `gate` is not `gate_proj`.
    fn has(&self, spellings: &[String]) -> bool {
        let is_named = |name: &str| {
            let dots = || name.match_indices('.').map(|(at, _)| at);
            let mut starts = dots().map(|at| at + 1).chain([0]);
            starts.any(|start| {
                dots().chain([name.len()]).filter_map(|end| name.get(start..end)).any(|run| self.names.contains(run))
            })
        };
        spellings.iter().any(|name| {
            (!self.names.is_empty() && is_named(name)) || self.patterns.iter().any(|pattern| pattern.is_match(name))
        })
    }
}
