#!/usr/bin/env python3
"""Measures how much `vdiag run` slows a program that writes 100 MB a second. Exits with 1 if by 5% or more.

The program does a fixed amount of computing between writes, so it never makes up for a delay, as one that sleeps would.
The times include vdiag's start and its last diagnosis. Set VDIAG to time that binary instead of a release build.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BYTES_A_SECOND = 100e6
# What Python's and C's buffered output write at once.
BLOCK = 8192
MOST_SLOWDOWN = 0.05
LINES = (
    '(APIServer pid=1) INFO:     10.0.0.7:{port} - "POST /v1/chat/completions HTTP/1.1" 200 OK\n'
    "(APIServer pid=1) INFO 03-02 09:00:00 [async_llm.py:270] Added request chatcmpl-{port:032x}.\n"
)
SINKS = {"a file": '"$@" >"$0"', "a pipe": '"$@" | cat >/dev/null'}


def write(blocks: int, work: int) -> None:
    text = "".join(LINES.format(port=port) for port in range(40000, 50000)).encode()
    start = 0
    for _ in range(blocks):
        sum(range(work))
        end = text.index(b"\n", start + BLOCK) + 1
        os.write(1, text[start:end])
        start = end if end + 2 * BLOCK < len(text) else 0


def seconds_of(prefix: list[str], sink: str, blocks: int, work: int) -> float:
    with tempfile.NamedTemporaryFile() as file:
        program = [sys.executable, __file__, "--write", str(blocks), str(work)]
        start = time.monotonic()
        subprocess.run(["bash", "-o", "pipefail", "-c", sink, file.name, *prefix, *program], check=True)
        return time.monotonic() - start


def work_for_rate(sink: str, blocks: int) -> int:
    """How much to compute for each block, so that the program alone writes at the rate."""
    wanted, trial = blocks * BLOCK / BYTES_A_SECOND, 2000
    idle = seconds_of([], sink, blocks, 0)
    return max(0, round(trial * (wanted - idle) / (seconds_of([], sink, blocks, trial) - idle)))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="the length of a run (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=5, help="how many of each (default: %(default)s)")
    parser.add_argument("--write", type=int, nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        write(*arguments.write)
        return True
    if not (vdiag := os.environ.get("VDIAG")):
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
        vdiag = str(ROOT / "target" / "release" / "vdiag")
    blocks = round(arguments.seconds * BYTES_A_SECOND / BLOCK)
    print("| output to | rate alone | alone | under `vdiag run` | slower by |\n| --- | --- | --- | --- | --- |")
    slowdowns: list[float] = []
    for name, sink in SINKS.items():
        work = work_for_rate(sink, blocks)
        prefixes: list[list[str]] = [[], [vdiag, "run", "--"]]
        pairs = [[seconds_of(prefix, sink, blocks, work) for prefix in prefixes] for _ in range(arguments.runs)]
        alone, under = map(statistics.median, zip(*pairs, strict=True))
        slowdowns.append(under / alone - 1)
        rate = blocks * BLOCK / alone / 1e6
        print(f"| {name} | {rate:.0f} MB/s | {alone:.2f} s | {under:.2f} s | {slowdowns[-1]:.1%} |", flush=True)
    return max(slowdowns) < MOST_SLOWDOWN


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
