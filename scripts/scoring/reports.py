"""Runs vdiag, and keeps the parts of its JSON report that are scored."""

import json
import subprocess
from dataclasses import dataclass, field
from typing import Any

TIMEOUT_SECONDS = 120
STATUS_OF_OUTCOME = {"failed": 1, "stalled": 1, "unknown": 2}


class VdiagError(Exception):
    """vdiag cannot be run at all, or rejects the rules."""


@dataclass(frozen=True)
class Change:
    setting: str
    new: str | None
    """None removes the setting."""
    old: str | None = None
    spelled: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    rule: str = ""
    kind: str = ""
    confidence: str = ""
    line: str = ""
    fixes: list[list[Change]] = field(default_factory=list)

    @staticmethod
    def from_json(diagnosis: dict[str, Any]) -> "Diagnosis":
        fixes = [
            [Change(each["setting"], each.get("to"), each.get("from"), each.get("spelled")) for each in changes]
            for changes in (fix.get("changes", []) for fix in diagnosis.get("fixes", []))
        ]
        line = next((evidence["text"] for evidence in diagnosis.get("evidence", [])), "")
        return Diagnosis(diagnosis["rule"], diagnosis["kind"], diagnosis["confidence"], line, fixes)

    @property
    def first_fix(self) -> list[Change]:
        return self.fixes[0] if self.fixes else []


@dataclass(frozen=True)
class Report:
    outcome: str | None
    """None if vdiag gave no valid report; `error` then says why."""
    diagnoses: list[Diagnosis] = field(default_factory=list)
    error: str = ""

    @property
    def root(self) -> Diagnosis:
        """The first diagnosis, or an empty one that matches no label."""
        return self.diagnoses[0] if self.diagnoses and self.outcome != "ok" else Diagnosis()

    def __str__(self) -> str:
        root = self.root
        fix = ", ".join(f"{change.setting} {change.new or 'removed'}" for change in root.first_fix)
        parts = {"outcome": self.outcome, "rule": root.rule, "kind": root.kind, "fix": fix, "line": root.line[:200]}
        return self.error or "; ".join(f"{name}: {text}" for name, text in parts.items() if text)


@dataclass(frozen=True)
class Vdiag:
    binary: str
    flags: list[str]

    def check(self) -> None:
        """Fails once for a missing binary or a bad rule file, which would otherwise miss on every log."""
        try:
            report = self.diagnose(b"hello\n", None)
        except OSError as error:
            advice = "run `cargo build --release`, or pass --vdiag"
            raise VdiagError(f"cannot run {self.binary}: {error.strerror}; {advice}") from error
        if report.outcome is None:
            raise VdiagError(report.error)

    def diagnose(self, log: bytes, launch: str | None) -> Report:
        command = [self.binary, "--format=json", *self.flags, *([f"--launch={launch}"] if launch else [])]
        try:
            done = subprocess.run(command, input=log, capture_output=True, timeout=TIMEOUT_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            return Report(None, error=f"no report within {TIMEOUT_SECONDS} s")
        try:
            report = json.loads(done.stdout)
        except ValueError:
            stderr = done.stderr.decode(errors="replace").strip()
            return Report(None, error=f"no report, exit status {done.returncode}: {stderr}")
        if done.returncode != STATUS_OF_OUTCOME.get(report["outcome"], 0):
            return Report(None, error=f"exit status {done.returncode} contradicts the outcome {report['outcome']}")
        return Report(report["outcome"], [Diagnosis.from_json(each) for each in report["diagnoses"]])
