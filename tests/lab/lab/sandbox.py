"""Runs one launch with no network but loopback, and under limits on time and memory."""

import hashlib
import json
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, replace

from .inside import Job, Outcome
from .install import Environment
from .places import CACHE, LAB, LabError

# These stop usage reports and look-ups of the host's address. inside.py stops Ray's queries of
# cloud metadata, which no variable does.
VARIABLES = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "HOME": "/home/user",
    "USER": "user",
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",
}
NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc", "--kill-child"]
GRACE_SECONDS = 90


@dataclass(frozen=True)
class Sandbox:
    environment: Environment
    seconds: int
    # A run that was made since this time, and is the same in all that it is given, is not repeated.
    reuse_since: float
    # Each is a folder, its path in the sandbox, and `ro`, `rw` or `copy`.
    more_binds: tuple[tuple[str, str, str], ...] = ()

    def run(self, job: Job) -> Outcome:
        saved = CACHE / "runs" / f"{self.fingerprint(job)}.json"
        if saved.exists() and saved.stat().st_mtime >= self.reuse_since:
            return Outcome(**json.loads(saved.read_text()))
        outcome = self.start(job)
        outcome = replace(outcome, log=self.without_local_paths(outcome.log))
        if not outcome.limit:
            saved.parent.mkdir(exist_ok=True)
            saved.write_text(json.dumps(asdict(outcome)))
        return outcome

    def fingerprint(self, job: Job) -> str:
        given = f"{job.setup}\n{job.launch}"
        files = sorted([*(LAB / "app").iterdir(), *(LAB / "bin").iterdir()])
        programs = [file.read_text() for file in files if file.is_file() and file.name in given]
        state = [self.environment.path.name, asdict(job), programs]
        return hashlib.sha256(json.dumps(state).encode()).hexdigest()[:16]

    def start(self, job: Job) -> Outcome:
        venv = self.environment.path
        # vLLM keeps what it learns of a model class here, which saves a process at each start.
        vllm_cache = venv / "vllm-cache"
        for folder in (vllm_cache, CACHE / "models"):
            folder.mkdir(exist_ok=True)
        # What is in the checkout is copied, so that git may replace it during a run.
        binds = [
            (self.environment.interpreter_prefix, self.environment.interpreter_prefix, "ro"),
            (venv, venv, "rw"),
            (vllm_cache, "/home/user/.cache/vllm", "rw"),
            (CACHE / "models", "/models", "ro"),
            (LAB / "app", "/app", "copy"),
            (LAB / "bin", "/opt/bin", "copy"),
            *self.more_binds,
        ]
        variables = {**VARIABLES, "PATH": f"/opt/bin:{venv}/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        with tempfile.TemporaryDirectory(dir=CACHE) as root:
            order = {"job": asdict(job), "root": root, "binds": binds, "seconds": self.seconds}
            command = ["timeout", "--foreground", "-s", "KILL", str(self.seconds + GRACE_SECONDS)]
            command += ["unshare", *NAMESPACES, sys.executable, "-I", str(LAB / "lab" / "inside.py")]
            text = json.dumps(order, default=str)
            done = subprocess.run(command, input=text, env=variables, capture_output=True, text=True, check=False)
        if done.returncode:
            raise LabError(f"the sandbox ended with status {done.returncode}: {done.stderr.strip()}")
        return Outcome(**json.loads(done.stdout))

    def without_local_paths(self, log: str) -> str:
        # Ray lists every process of the machine, and so the sandbox's own command.
        neutral = {
            str(self.environment.path): "/opt/venv",
            f"{self.environment.interpreter_prefix}/lib/python": "/usr/lib/python",
            sys.executable: "/usr/bin/python3",
            str(LAB): "/opt/lab",
        }
        for local, path in neutral.items():
            log = log.replace(local, path)
        return log
