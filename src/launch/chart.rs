//! The Helm charts whose values are read, and their keys for each setting.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chart {
    ProductionStack,
    /// llm-d's `llm-d-modelservice`.
    LlmD,
    /// `chart-helm`, among vLLM's examples.
    Vllm,
}

/// A setting, and the path of its key below the mapping that describes one engine.
pub type Key = (&'static str, &'static [&'static str]);

const PRODUCTION_STACK: &[Key] = &[
    ("--model", &["modelURL"]),
    ("--enable-lora", &["enableLoRA"]),
    ("--enable-auto-tool-choice", &["enableTool"]),
    ("--tool-call-parser", &["toolCallParser"]),
    ("--enable-chunked-prefill", &["vllmConfig", "enableChunkedPrefill"]),
    ("--enable-prefix-caching", &["vllmConfig", "enablePrefixCaching"]),
    ("--max-model-len", &["vllmConfig", "maxModelLen"]),
    ("--dtype", &["vllmConfig", "dtype"]),
    ("--tensor-parallel-size", &["vllmConfig", "tensorParallelSize"]),
    ("--max-num-seqs", &["vllmConfig", "maxNumSeqs"]),
    ("--gpu-memory-utilization", &["vllmConfig", "gpuMemoryUtilization"]),
    ("--max-loras", &["vllmConfig", "maxLoras"]),
    ("--gpus", &["requestGPU"]),
    ("--memory", &["limitMemory"]),
    ("--shm-size", &["shmSize"]),
    ("resources.requests.memory", &["requestMemory"]),
    ("resources.requests.cpu", &["requestCPU"]),
    ("imagePullSecrets", &["imagePullSecret"]),
];

const LLM_D: &[Key] = &[
    ("--tensor-parallel-size", &["parallelism", "tensor"]),
    ("--data-parallel-size", &["parallelism", "data"]),
    ("--data-parallel-size-local", &["parallelism", "dataLocal"]),
];

impl Chart {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ProductionStack => "production-stack",
            Self::LlmD => "llm-d",
            Self::Vllm => "vllm",
        }
    }

    pub(super) fn keys(self) -> &'static [Key] {
        match self {
            Self::ProductionStack => PRODUCTION_STACK,
            Self::LlmD => LLM_D,
            Self::Vllm => &[],
        }
    }

    /// The chart's own key for a setting, such as `vllmConfig.maxModelLen`.
    pub fn key(self, setting: &str) -> Option<String> {
        self.keys().iter().find(|(name, _)| *name == setting).map(|(_, path)| path.join("."))
    }
}

/// Whether a setting, so spelled, is some chart's key.
pub fn is_key(setting: &str, spelled: &str) -> bool {
    [PRODUCTION_STACK, LLM_D].concat().iter().any(|(name, path)| *name == setting && path.join(".") == spelled)
}
