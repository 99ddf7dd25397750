"""Change patterns such as `--max-model-len <= 4096`, with which a label describes good and harmful fixes."""

import re
from dataclasses import dataclass

from .reports import Change

SYNTAX = re.compile(r"([^\s<>=]+)(?: (removed|lower|higher)| (<=?|>=?|=) (\S.*))?")
NUMBER = re.compile(r"(?P<digits>-?\d+(\.\d+)?)\s*(?P<prefix>[kmgt])?i?b?", re.IGNORECASE)
REQUIREMENT = re.compile(r"(?P<operator>[<>]=?)\s*(?P<version>[\d.]+)")
VERSION = re.compile(r"\d+(\.\d+)+")
AUTOMATIC = ("auto", "-1")


def number(text: str | None) -> float | None:
    """Reads `0.9`, `16g` or `24Gi`. Prefixes are powers of 1024."""
    found = NUMBER.fullmatch((text or "").strip())
    if not found:
        return None
    power = " kmgt".index((found["prefix"] or " ").lower())
    return float(found["digits"]) * (1 << 10 * power)


def is_automatic_context(change: Change) -> bool:
    """vLLM then picks the longest context that fits."""
    return change.setting == "--max-model-len" and change.new in AUTOMATIC


def first_minor_above(operator: str, version: str) -> tuple[int, int]:
    """The first `major.minor.0` release that an upper bound rules out."""
    numbers = [int(part) for part in re.findall(r"\d+", version)] + [0, 0, 0]
    allows_this_minor = operator == "<=" or numbers[2] > 0
    return numbers[0], numbers[1] + allows_this_minor


@dataclass(frozen=True)
class ChangePattern:
    name: str
    operator: str
    """A comparison, `removed`, `lower` or `higher`; empty for any new value."""
    value: str

    @staticmethod
    def parse(text: str) -> "ChangePattern":
        found = SYNTAX.fullmatch(text)
        if not found:
            forms = "`NAME`, `NAME removed`, `NAME lower`, `NAME higher` or `NAME OP VALUE` with OP one of < <= > >= ="
            raise ValueError(f"`{text}` must be {forms}")
        pattern = ChangePattern(found[1], found[2] or found[3] or "", found[4] or "")
        is_ordered = number(pattern.value) is not None or VERSION.match(pattern.value)
        if pattern.operator.startswith(("<", ">")) and not is_ordered:
            raise ValueError(f"`{text}` must compare with a number, a size or a version")
        return pattern

    def matches(self, change: Change) -> bool:
        if self.name not in (change.setting, change.spelled):
            return False
        if change.new is None or self.operator == "removed":
            return change.new is None and self.operator == "removed"
        if not self.operator:
            return True
        if is_automatic_context(change):
            return self.operator in ("<", "<=", "lower") or self.value in AUTOMATIC
        if requirement := REQUIREMENT.match(change.new):
            return self.matches_requirement(requirement["operator"], requirement["version"])
        new, other = number(change.new), number(self.value or change.old)
        if new is None or other is None:
            return self.operator == "=" and change.new.lower() == self.value.lower()
        if new == other:
            return "=" in self.operator
        return self.operator in (("<", "<=", "lower") if new < other else (">", ">=", "higher"))

    def matches_requirement(self, operator: str, version: str) -> bool:
        if operator.startswith(">") and self.operator.startswith(">"):
            # pip resolves any lower bound to the latest release, so only the major version can differ in effect.
            return version.partition(".")[0] == self.value.partition(".")[0]
        if operator.startswith("<") and self.operator.startswith("<"):
            return first_minor_above(operator, version) <= first_minor_above(self.operator, self.value)
        return False
