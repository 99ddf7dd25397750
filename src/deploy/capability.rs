//! Which values of vLLM's settings need which CUDA compute capability.
//!
//! Read from `get_min_capability` of each quantization method, `supports_compute_capability` of each attention
//! backend, and `supported_dtypes` in vllm/platforms/cuda.py.

use std::ops::RangeInclusive;

use super::{Gpu, Version};

const QUANTIZATION: &[&str] = &["--quantization"];
const ATTENTION: &[&str] = &["--attention-backend", "VLLM_ATTENTION_BACKEND"];
const KERNELS: &[&str] = &["--linear-backend", "--moe-backend", "VLLM_NVFP4_GEMM_BACKEND"];
const NEWEST: f64 = f64::INFINITY;

struct Requirement {
    settings: &'static [&'static str],
    values: &'static [&'static str],
    capability: RangeInclusive<f64>,
    /// The values run on Marlin's kernels, which needed Ampere before they were ported to Turing.
    uses_marlin: bool,
}

impl Requirement {
    const fn new(settings: &'static [&str], values: &'static [&str], capability: RangeInclusive<f64>) -> Self {
        Self { settings, values, capability, uses_marlin: false }
    }

    const fn marlin(settings: &'static [&str], values: &'static [&str]) -> Self {
        Self { settings, values, capability: 7.5..=NEWEST, uses_marlin: true }
    }
}

const REQUIREMENTS: [Requirement; 15] = [
    Requirement::new(&["--dtype", "--kv-cache-dtype"], &["bfloat16"], 8.0..=NEWEST),
    // FlashInfer converts fp8 in software from Ampere on. Older cards have only Triton, whose fp8 needs Ada.
    Requirement::new(&["--kv-cache-dtype"], &["fp8", "fp8_e4m3"], 8.0..=NEWEST),
    Requirement::new(&["--kv-cache-dtype"], &["nvfp4"], 10.0..=NEWEST),
    Requirement::new(QUANTIZATION, &["compressed-tensors", "moe_wna16", "bitsandbytes"], 7.0..=NEWEST),
    Requirement::new(QUANTIZATION, &["awq", "torchao"], 7.5..=NEWEST),
    Requirement::new(QUANTIZATION, &["mxfp4", "fbgemm_fp8", "experts_int8"], 8.0..=NEWEST),
    Requirement::marlin(QUANTIZATION, &["fp8", "awq_marlin", "gptq_marlin", "modelopt_fp4"]),
    Requirement::marlin(KERNELS, &["marlin"]),
    Requirement::marlin(&["VLLM_TEST_FORCE_FP8_MARLIN"], &["1"]),
    Requirement::new(ATTENTION, &["FLASH_ATTN", "FLASHINFER"], 8.0..=NEWEST),
    Requirement::new(ATTENTION, &["FLASH_ATTN_MLA"], 9.0..=9.9),
    Requirement::new(ATTENTION, &["FLASHMLA", "FLASHMLA_SPARSE"], 9.0..=10.9),
    Requirement::new(ATTENTION, &["CUTLASS_MLA", "FLASHINFER_MLA"], 10.0..=10.9),
    Requirement::new(&["VLLM_FLASH_ATTN_VERSION"], &["2"], 8.0..=NEWEST),
    Requirement::new(&["VLLM_FLASH_ATTN_VERSION"], &["3"], 9.0..=9.9),
];

impl Gpu {
    /// An NVIDIA card of which only the compute capability is known.
    pub fn of_capability(capability: f64) -> Self {
        let (bf16, fp8, fp4) = (capability >= 8.0, capability >= 8.9, capability >= 10.0);
        Self { name: "GPU", memory_gib: None, capability: Some(capability), bf16, fp8, fp4 }
    }

    /// Whether this card is known not to run vLLM with that value. An unknown release counts as the newest.
    pub fn cannot_run(&self, setting: &str, value: &str, release: Option<Version>) -> bool {
        let Some(capability) = self.capability else { return false };
        let marlin_needs_ampere = release.is_some_and(|release| release < Version::new(0, 15, 0));
        let applies = |requirement: &&Requirement| {
            requirement.settings.contains(&setting)
                && requirement.values.iter().any(|known| known.eq_ignore_ascii_case(value))
        };
        REQUIREMENTS.iter().filter(applies).any(|requirement| {
            !requirement.capability.contains(&capability)
                || (requirement.uses_marlin && marlin_needs_ampere && capability < 8.0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deploy::{gpu, settings::is_vllm_setting};

    #[test]
    fn each_generation_runs_what_its_kernels_allow() {
        const CARDS: [&str; 7] = ["V100", "T4", "A100", "L4", "H100", "B200", "RTX 5090"];
        for (setting, value, release, expected) in [
            ("--dtype", "bfloat16", "", &CARDS[2..]),
            ("--dtype", "half", "", &CARDS[..]),
            ("--kv-cache-dtype", "fp8", "", &CARDS[2..]),
            ("--kv-cache-dtype", "nvfp4", "", &CARDS[5..]),
            ("--quantization", "fp8", "", &CARDS[1..]),
            ("--quantization", "fp8", "0.15.0", &CARDS[1..]),
            ("--quantization", "fp8", "0.11.0", &CARDS[2..]),
            ("--quantization", "awq", "0.11.0", &CARDS[1..]),
            ("--quantization", "bitsandbytes", "", &CARDS[..]),
            ("--moe-backend", "marlin", "", &CARDS[1..]),
            ("VLLM_ATTENTION_BACKEND", "flashinfer", "", &CARDS[2..]),
            ("--attention-backend", "FLASHMLA", "", &CARDS[4..6]),
            ("--attention-backend", "CUTLASS_MLA", "", &CARDS[5..6]),
            ("VLLM_FLASH_ATTN_VERSION", "3", "", &CARDS[4..5]),
        ] {
            let runs = |name: &&str| !gpu(name).unwrap().cannot_run(setting, value, Version::parse(release));
            assert_eq!(CARDS.into_iter().filter(runs).collect::<Vec<_>>(), expected, "{setting} {value} {release}");
        }
        assert!(!gpu("MI300X").unwrap().cannot_run("--quantization", "fp8", None));
    }

    #[test]
    fn a_capability_gives_the_dtypes_of_its_cards() {
        for card in ["V100", "T4", "A100", "A10", "L4", "H100", "B200"].map(|name| gpu(name).unwrap()) {
            let unnamed = Gpu::of_capability(card.capability.unwrap());
            assert_eq!((unnamed.bf16, unnamed.fp8, unnamed.fp4), (card.bf16, card.fp8, card.fp4), "{}", card.name);
        }
    }

    #[test]
    fn every_requirement_is_of_a_setting_that_exists() {
        for setting in REQUIREMENTS.iter().flat_map(|requirement| requirement.settings) {
            assert!(is_vllm_setting(setting), "{setting}");
        }
    }
}
