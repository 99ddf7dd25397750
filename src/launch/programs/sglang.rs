//! Recognizes SGLang. Its arguments are read as vLLM's are, with its own table.

use crate::launch::text::Word;

pub fn is_server_module(module: &str) -> bool {
    module == "sglang.launch_server" || module.ends_with(".sglang.launch_server")
}

/// Whether a program passes SGLang's flags on to it, as its router, its benchmarks and Dynamo's worker do.
pub fn is_wrapped_by(module: &str, arguments: &[Word]) -> bool {
    let has = |flag: &str| arguments.iter().any(|word| word.text().split('=').next() == Some(flag));
    has("--mem-fraction-static") || (module.contains("sglang") && has("--model-path"))
}

/// Whether a Python call starts SGLang's engine. `module` is where the callee comes from.
pub fn is_engine_call(module: &str, name: &str) -> bool {
    ["Engine", "Runtime", "ServerArgs"].contains(&name)
        && (module == "sgl" || module.split('.').next() == Some("sglang"))
}

/// Whether a word after `sglang serve` shows that another parser than the language models' may read the rest.
pub fn is_for_another_backend(word: &str) -> bool {
    ["--model-type", "--num-gpus", "--ulysses-degree"].contains(&word.split('=').next().unwrap_or_default())
}
