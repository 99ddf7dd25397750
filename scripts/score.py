#!/usr/bin/env python3
"""Measures how often vdiag diagnoses labelled logs correctly.

docs/scoring.md describes the labels and the measures. Needs Python 3.11 or later and nothing else.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scoring.labels import LabelError, find_labels
from scoring.measures import Measure, grade
from scoring.reports import Vdiag, VdiagError

ROOT = Path(__file__).resolve().parent.parent


def table(rows: dict[Path, list[dict[Measure, bool]]]) -> str:
    """A Markdown table with a row per folder, and a column per measure that applies to some log."""
    columns = [measure for measure in Measure if any(measure in grades for row in rows.values() for grades in row)]
    lines = [["folder", "logs", *columns], ["---"] * (len(columns) + 2)]
    for folder, row in rows.items():
        results = ([grades[measure] for grades in row if measure in grades] for measure in columns)
        cells = (f"{sum(passed)}/{len(passed)}" if passed else "" for passed in results)
        lines.append([str(folder), str(len(row)), *cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def score(folders: list[Path], vdiag: Vdiag, show_misses: bool) -> None:
    labels = {folder: find_labels(folder) for folder in folders}
    vdiag.check()
    rows: dict[Path, list[dict[Measure, bool]]] = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for folder, in_folder in labels.items():
            reports = pool.map(lambda label: vdiag.diagnose(label.log.read_bytes(), label.launch), in_folder)
            rows[folder] = []
            for label, report in zip(in_folder, reports, strict=True):
                grades = grade(label, report)
                rows[folder].append(grades)
                # Confidence below high is no mistake.
                missed = [measure for measure, passed in grades.items() if not passed and measure != Measure.NAMED]
                if missed and (show_misses or report.outcome is None):
                    print(f"{label.log}: missed {', '.join(missed)}\n  {report}")
    print(table(rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="FOLDER", help="holds NAME.log and NAME.toml pairs (default: corpus)")
    add("--vdiag", default=str(ROOT / "target/release/vdiag"), help="the binary (default: target/release/vdiag)")
    add("--rules", action="append", default=[], metavar="DIR", help="a directory of custom rules; repeatable")
    add("--no-builtin-rules", action="store_true", help="use only the rules from --rules")
    add("--misses", action="store_true", help="list each log that misses a measure, with its diagnosis")
    args = parser.parse_args()
    flags = [f"--rules={folder}" for folder in args.rules] + ["--no-builtin-rules"] * args.no_builtin_rules
    try:
        score(args.folders or [Path(os.path.relpath(ROOT / "corpus"))], Vdiag(args.vdiag, flags), args.misses)
    except (LabelError, VdiagError, OSError) as error:
        print(f"score: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
