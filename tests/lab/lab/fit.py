"""Compares the KV cache that `vdiag fit` predicts for the CPU backend with the one that vLLM logs."""

import re

from . import install
from .inside import Job
from .places import LabError
from .sandbox import Sandbox
from .vdiag import Vdiag

SERVE = f"vllm serve /models/{install.MODEL_FOLDER.name} --host 127.0.0.1 --enforce-eager"
# They differ in how the cache is sized, in dtype and in block size. The last context is not a whole number of blocks.
LAUNCHES = [
    f"{SERVE} --kv-cache-memory-bytes 256M",
    f"VLLM_CPU_KVCACHE_SPACE=1 {SERVE} --dtype float32",
    f"{SERVE} --kv-cache-memory-bytes 100M --block-size 32 --max-model-len 3000",
]
CACHE_IS_SIZED = "Maximum concurrency for"


def logged_tokens(launch: str, sandbox: Sandbox) -> int:
    log = sandbox.run(Job(launch, stop_at=CACHE_IS_SIZED, signal="SIGKILL")).log
    if not (found := re.search(r"KV cache size: ([\d,]+) tokens", log)):
        raise LabError(f"`{launch}` did not log the size of its KV cache:\n{log}")
    return int(found[1].replace(",", ""))


def predicted_tokens(launch: str, version: str, vdiag: Vdiag) -> int | None:
    options = [f"--launch={launch}", f"--vllm={version}", f"--model-config={install.MODEL_FOLDER}"]
    tokens: int | None = vdiag.report("", "fit", "--gpu=cpu", "--offline", *options)["fit"]["kv_cache_tokens"]
    return tokens


def check(sandbox: Sandbox, vdiag: Vdiag) -> bool:
    equal = 0
    for launch in LAUNCHES:
        predicted = predicted_tokens(launch, sandbox.environment.vllm, vdiag)
        logged = logged_tokens(launch, sandbox)
        equal += predicted == logged
        verdict = "pass" if predicted == logged else "FAIL"
        print(f"{verdict}  predicted {predicted}, logged {logged}  {launch}", flush=True)
    print(f"fit predicts the logged tokens in {equal} of {len(LAUNCHES)}")
    return equal == len(LAUNCHES)
