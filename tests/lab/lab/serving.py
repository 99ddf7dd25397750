"""Drives a real server into a queue and into a freeze, and measures what the first fix does to its throughput."""

import itertools
import json
from dataclasses import dataclass

from . import install
from .inside import Job
from .places import CACHE, LabError
from .sandbox import Sandbox
from .trial import spell
from .vdiag import Vdiag

SERVE = f"vllm serve /models/{install.MODEL_FOLDER.name} --host 127.0.0.1 --enforce-eager --max-model-len 256"
# Each launch, and the rule that must name its limit.
QUEUES = {
    "max-num-seqs": (f"{SERVE} --kv-cache-memory-bytes 256M --max-num-seqs 1", "serving/queue-behind-max-num-seqs"),
    "full-cache": (f"{SERVE} --kv-cache-memory-bytes 12M", "serving/queue-behind-kv-cache"),
}
CLIENTS = 16
# Windows of 15 s. The first launch must run long enough for its queue to count as a standing one.
WINDOWS_BEFORE, WINDOWS_AFTER = 8, 4
LEAST_GAIN = 1.2


@dataclass(frozen=True)
class Measured:
    log: str
    # The part of it from before any freeze.
    healthy_log: str
    # Seconds, generated tokens and CPU seconds, at the ends of each window.
    marks: list[tuple[float, float, float]]

    @property
    def rate(self) -> float:
        (start, first, _), (end, last, _) = self.marks[0], self.marks[-1]
        return (last - first) / (end - start)

    def __str__(self) -> str:
        rates = [(after[1] - before[1]) / (after[0] - before[0]) for before, after in itertools.pairwise(self.marks)]
        cores = (self.marks[-1][2] - self.marks[0][2]) / (self.marks[-1][0] - self.marks[0][0])
        return f"{self.rate:.1f} tokens/s ({min(rates):.1f} to {max(rates):.1f}, on {cores:.2f} cores)"


def measure(name: str, launch: str, sandbox: Sandbox, options: str) -> Measured:
    # `exit` keeps the shell alive, so that it reaps a server that dies.
    driver = f"python drive_server.py --server $! --clients {CLIENTS} {options}; exit"
    outcome = sandbox.run(Job(f"{{ {launch}\n}} &\n{driver}"))
    log, found, rest = outcome.log.rpartition("measured {")
    if not (found and outcome.worked):
        raise LabError(f"`{launch}` was not measured:\n{outcome.log}")
    (CACHE / "logs").mkdir(exist_ok=True)
    (CACHE / "logs" / f"serving-{name}.log").write_text(log)
    figures = json.loads("{" + rest.partition("\n")[0])
    return Measured(log, "\n".join(log.split("\n")[: figures["healthy_lines"]]), figures["marks"])


def judged(passed: bool, *words: str) -> bool:
    print("pass" if passed else "FAIL", *words, sep="  ", flush=True)
    return passed


def check_queue(name: str, sandbox: Sandbox, vdiag: Vdiag) -> bool:
    launch, rule = QUEUES[name]
    before = measure(name, launch, sandbox, f"--windows {WINDOWS_BEFORE}")
    report = vdiag.report(before.log, f"--launch={launch}")
    root = report["diagnoses"][0] if report["outcome"] == "degraded" else {}
    if root.get("rule") != rule or not root["fixes"][0].get("launch"):
        return judged(False, name, f"expected {rule} with a corrected launch: {report['summary']}")
    fix = root["fixes"][0]
    fixed = fix["launch"]["text"]
    # The mended server is frozen at the end, which saves a start.
    after = measure(f"{name}-fixed", fixed, sandbox, f"--windows {WINDOWS_AFTER} --freeze")
    mended, frozen = (vdiag.report(log, f"--launch={fixed}") for log in (after.healthy_log, after.log))
    changes = ", ".join(map(spell, fix["changes"]))
    is_faster = after.rate >= LEAST_GAIN * before.rate and mended["outcome"] == "ok"
    passed = judged(is_faster, name, rule, changes, f"from {before} to {after}", f"then {mended['outcome']}")
    return judged(frozen["outcome"] == "stalled", f"{name}-frozen", frozen["summary"]) and passed


def check(sandbox: Sandbox, vdiag: Vdiag) -> bool:
    results = [check_queue(name, sandbox, vdiag) for name in QUEUES]
    return all(results)
