"""Lists errors of the message index in a seeded order, and checks that scenarios/drawn.toml took the first ten.

Each error in that order needs a scenario, or a reason in passed-over.toml. docs/message-index.md has the method.
"""

import hashlib
import re
import sys
import tomllib
from collections.abc import Iterator

from . import install, scenario
from .places import LAB, RULES

SEED = "20261231"
WANTED = 10
# The files that every start runs through, whatever its model and hardware, and the CPU's own.
ON_EVERY_START = re.compile(r"config/\w+\.py|engine/arg_utils\.py|\w+/cli_args\.py|cli/serve\.py|\w+/cpu(_worker)?\.py")


def numbers(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))


def has(spans: str, release: tuple[int, ...]) -> bool:
    bounds = (span.split("..") for span in spans.split(","))
    return any(numbers(first) <= release and (not gone or release < numbers(gone)) for first, gone in bounds)


def pool() -> Iterator[str]:
    for row in (RULES / "tables" / "vllm-messages.txt").read_text().splitlines():
        if not row.startswith("#"):
            _, spans, _, file, _, message = row.split("\t")
            if has(spans, numbers(install.SERVED_VLLM)) and ON_EVERY_START.fullmatch(file):
                yield message


def in_order() -> list[str]:
    """A message's place depends on no other, so a change to the index does not reshuffle the rest."""
    return sorted(set(pool()), key=lambda message: hashlib.sha256(f"{SEED} {message}".encode()).digest())


def main() -> bool:
    drawn = [each for each in scenario.load() if each.name.startswith("drawn-")]
    passed_over: dict[str, str] = tomllib.loads((LAB / "passed-over.toml").read_text())
    messages = in_order()
    print(f"vLLM {install.SERVED_VLLM} has {len(messages)} such errors")
    taken, is_whole = 0, True
    for message in messages:
        reason = next((f"passed over: {why}" for text, why in passed_over.items() if text in message), None)
        fate = next((each.name for each in drawn if each.shows in message), reason)
        print(f"{message}\n    {fate or 'NEEDS a scenario, or a reason to pass it over'}")
        is_whole &= fate is not None
        taken += fate is None or fate != reason
        if taken == WANTED:
            break
    return is_whole and len(drawn) == WANTED


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
