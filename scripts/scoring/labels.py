"""Reads and validates the label files beside a folder's logs."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .patterns import ChangePattern

OUTCOMES = ("failed", "stalled", "degraded", "ok", "unknown")
# A test keeps these equal to the table in docs/report.md.
KINDS = (
    *("gpu-memory", "kv-cache", "gpu-busy", "host-memory", "shared-memory", "disk", "gpu-access", "gpu-unsupported"),
    *("gpu-fault", "kernel-crash", "install", "argument", "parallelism", "communication", "model-access"),
    *("model-format", "nim-profile", "request", "process", "other"),
)
TEXT_KEYS = ("outcome", "rule", "launch")
LIST_KEYS = ("or_outcome", "kinds", "root", "fixes", "along", "harmful", "warnings")
UNSCORED_KEYS = ("about", "confirmed", "note", "origin", "source", "stack", "version")
FAILURE_KEYS = ("rule", "kinds", "root", "fixes", "along", "harmful")


class LabelError(Exception):
    """Names each bad label and what is wrong with it."""


@dataclass(frozen=True)
class Label:
    log: Path
    outcome: str
    or_outcome: list[str]
    launch: str | None
    rule: str | None
    kinds: list[str]
    root: list[str]
    fixes: list[ChangePattern]
    along: list[ChangePattern]
    harmful: list[ChangePattern]
    warnings: list[str]


def require_among(what: str, values: Sequence[str], allowed: Sequence[str]) -> None:
    for value in values:
        if value not in allowed:
            raise ValueError(f"unknown {what} `{value}`; expected one of {', '.join(allowed)}")


def validate(table: dict[str, Any]) -> None:
    require_among("key", list(table), TEXT_KEYS + LIST_KEYS + UNSCORED_KEYS)
    for key, value in table.items():
        if key in TEXT_KEYS and not isinstance(value, str):
            raise ValueError(f"`{key}` must be a string")
        if key in LIST_KEYS and not (isinstance(value, list) and all(isinstance(it, str) and it for it in value)):
            raise ValueError(f'`{key}` must be a list of non-empty strings, as in `{key} = ["..."]`')
    if "outcome" not in table:
        raise ValueError("`outcome` is missing")
    require_among("outcome", [table["outcome"], *table.get("or_outcome", [])], OUTCOMES)
    require_among("kind", table.get("kinds", []) + table.get("warnings", []), KINDS)
    has_failure = table["outcome"] not in ("ok", "unknown")
    for key in FAILURE_KEYS:
        if table.get(key) and not has_failure:
            raise ValueError(f"`{key}` describes a failure, but the outcome is `{table['outcome']}`")
    if table.get("warnings") and table["outcome"] != "ok":
        raise ValueError('`warnings` needs `outcome = "ok"`')
    if table.get("along") and not table.get("fixes"):
        raise ValueError("`along` needs `fixes`")
    if any("\n" in text for text in table.get("root", [])):
        raise ValueError("each `root` must be text from a single line")


def parse_label(log: Path, text: str) -> Label:
    table = tomllib.loads(text)
    validate(table)
    lists = {key: table.get(key, []) for key in LIST_KEYS}
    for key in ("fixes", "along", "harmful"):
        lists[key] = [ChangePattern.parse(pattern) for pattern in lists[key]]
    return Label(log=log, outcome=table["outcome"], launch=table.get("launch"), rule=table.get("rule"), **lists)


def find_labels(folder: Path) -> list[Label]:
    """The labels under `folder`, at any depth. Reports all bad ones at once."""
    if not folder.is_dir():
        raise LabelError(f"{folder} is not a directory")
    labels, errors = [], []
    for path in sorted({file.with_suffix(".toml") for glob in ("*.log", "*.toml") for file in folder.rglob(glob)}):
        log = path.with_suffix(".log")
        if not path.is_file():
            errors.append(f"{log}: its label, {path.name}, is missing")
        elif not log.is_file():
            errors.append(f"{path}: its log, {log.name}, is missing")
        else:
            try:
                labels.append(parse_label(log, path.read_text(encoding="utf-8-sig")))
            except ValueError as error:
                errors.append(f"{path}: {error}")
    if errors or not labels:
        raise LabelError("\n".join(errors) or f"{folder} has no pair of NAME.log and NAME.toml")
    return labels
