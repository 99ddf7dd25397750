"""Draws launches with several faults each from faults.toml."""

import json
import random
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from .inside import Job
from .places import LAB
from .scenario import CHAT

LAUNCHES = 20
FEWEST_FAULTS, MOST_FAULTS = 2, 4


@dataclass(frozen=True)
class Drawn:
    stack: str
    faults: tuple[str, ...]
    job: Job


def launch_with(name: str, stack: dict[str, Any], faults: tuple[str, ...], run: str) -> Drawn:
    parts = defaultdict(str, stack["defaults"], run=run)
    for fault in faults:
        parts.update(stack["faults"][fault])
    launch = " ".join(stack["launch"].format_map(parts).split())
    return Drawn(name, faults, Job(launch, parts["setup"], json.dumps(CHAT) if stack.get("is_server") else ""))


def draw(seed: int, run: str) -> list[Drawn]:
    """A stack is as likely as its share of the faults, and each number of faults is as likely. No launch repeats."""
    stacks = tomllib.loads((LAB / "faults.toml").read_text())
    chance = random.Random(seed)
    drawn: dict[Drawn, None] = {}
    while len(drawn) < LAUNCHES:
        name = chance.choice([name for name, stack in stacks.items() for _ in stack["faults"]])
        known = stacks[name]["faults"]
        count = chance.randint(FEWEST_FAULTS, min(MOST_FAULTS, len(known)))
        faults = tuple(sorted(chance.sample(list(known), count)))
        parts = [part for fault in faults for part in known[fault]]
        if len(parts) == len(set(parts)):
            drawn[launch_with(name, stacks[name], faults, run)] = None
    return list(drawn)
