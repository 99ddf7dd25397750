"""Compares one report with its label."""

from enum import StrEnum, auto

from .labels import Label
from .patterns import ChangePattern, is_automatic_context, number
from .reports import Change, Diagnosis, Report

MAX_CHANGES_IN_A_FIX = 4
# Outside these ranges a value can satisfy `lower` or `<=` and still be useless.
USABLE_RANGES = {
    "--gpu-memory-utilization": (0.05, 1.0),
    "--max-model-len": (256, 1 << 24),
    "--max-num-batched-tokens": (256, 1 << 24),
}


class Measure(StrEnum):
    OUTCOME = auto()
    LINE = auto()
    CAUSE = auto()
    NAMED = auto()
    SURE = auto()
    FIX = auto()
    HARMLESS = auto()
    QUIET = auto()
    WARNED = auto()


def is_usable(change: Change) -> bool:
    if change.new is None or is_automatic_context(change):
        return True
    if bounds := USABLE_RANGES.get(change.setting):
        value = number(change.new)
        if value is None or not bounds[0] <= value <= bounds[1]:
            return False
    return change.new != change.old


def makes(changes: list[Change], pattern: ChangePattern) -> bool:
    return any(map(pattern.matches, changes))


def grade_cause(label: Label, root: Diagnosis) -> dict[Measure, bool]:
    grades = {Measure.NAMED: root.confidence == "high"}
    checks = []
    if label.root:
        grades[Measure.LINE] = "\n" not in root.line and any(text in root.line for text in label.root)
        checks.append(grades[Measure.LINE])
    if label.kinds:
        checks.append(root.kind in label.kinds)
    if label.rule:
        checks.append(root.rule == label.rule)
    if checks:
        grades[Measure.CAUSE] = all(checks)
        if grades[Measure.NAMED]:
            grades[Measure.SURE] = all(checks)
    return grades


def grade_fixes(label: Label, root: Diagnosis) -> dict[Measure, bool]:
    grades = {}
    if label.fixes:
        fix = root.first_fix
        cures = any(makes(fix, good) for good in label.fixes) and all(makes(fix, also) for also in label.along)
        grades[Measure.FIX] = cures and len(fix) <= MAX_CHANGES_IN_A_FIX and all(map(is_usable, fix))
    if label.harmful:
        # An automatic context has no value yet, so it cannot be called harmful.
        changes = [change for fix in root.fixes for change in fix if not is_automatic_context(change)]
        grades[Measure.HARMLESS] = not any(makes(changes, bad) for bad in label.harmful)
    return grades


def grade(label: Label, report: Report) -> dict[Measure, bool]:
    """Whether the report passes each measure that applies to its label."""
    grades = {Measure.OUTCOME: report.outcome == label.outcome or report.outcome in label.or_outcome}
    if label.outcome == "ok":
        grades[Measure.QUIET] = grades[Measure.OUTCOME] or report.outcome == "unknown"
        if label.warnings:
            grades[Measure.WARNED] = {diagnosis.kind for diagnosis in report.diagnoses}.issuperset(label.warnings)
    elif label.outcome != "unknown":
        grades |= grade_cause(label, report.root) | grade_fixes(label, report.root)
    return grades
