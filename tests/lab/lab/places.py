"""Where the lab reads and writes, and the error that stops it."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

LAB = Path(__file__).resolve().parent.parent
ROOT = LAB.parent.parent
RULES = ROOT / "rules"
CACHE = Path(os.environ.get("VDIAG_LAB_CACHE") or Path.home() / ".cache" / "vdiag-lab").resolve()


class LabError(Exception):
    """The lab cannot do its job, which says nothing about vdiag's advice."""


def exit_with(main: Callable[[], bool]) -> None:
    """Exits with 0 if every result is as expected, 1 if not, and 2 if the lab could not run."""
    try:
        sys.exit(0 if main() else 1)
    except (LabError, OSError) as error:
        print(f"lab: {error}", file=sys.stderr)
        sys.exit(2)
