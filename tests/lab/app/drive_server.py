"""Keeps a fixed number of requests at a server on loopback, and prints what it measured as a last line of JSON."""

import argparse
import contextlib
import json
import os
import re
import signal
import threading
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path

LOG = Path("/var/log/launch.log")
WINDOW_SECONDS = 15
WARM_UP_SECONDS = 15
FROZEN_SECONDS = 40


def ask(path: str, body: str | None = None) -> str | None:
    with contextlib.closing(HTTPConnection("127.0.0.1", 8000, timeout=600)) as connection:
        try:
            connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
        except (OSError, HTTPException):
            return None


def keep_asking(client: int) -> None:
    # Answers of different lengths keep the clients from moving in step.
    body = json.dumps({"prompt": f"{client} is", "max_tokens": 60 + client, "ignore_eos": True, "temperature": 0})
    while ask("/v1/completions", body):
        pass


def tokens() -> float:
    return sum(map(float, re.findall(r"^vllm:generation_tokens_total\S* (\S+)", ask("/metrics") or "", re.MULTILINE)))


def cpu_seconds() -> float:
    """Of the sandbox's processes, which are the only ones in its /proc."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13]))
    return ticks / os.sysconf("SC_CLK_TCK")


def freeze_engine() -> None:
    os.kill(int(re.findall(r"\(EngineCore\w* pid=(\d+)\)", LOG.read_text())[-1]), signal.SIGSTOP)
    for _ in range(FROZEN_SECONDS // 10):
        time.sleep(10)
        ask("/health")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", type=int, required=True, help="its process id")
    parser.add_argument("--clients", type=int, required=True)
    parser.add_argument("--windows", type=int, required=True)
    parser.add_argument("--freeze", action="store_true", help="afterwards, stop the engine's process")
    arguments = parser.parse_args()
    while ask("/health") is None:
        os.kill(arguments.server, 0)
        time.sleep(1)
    for client in range(arguments.clients):
        threading.Thread(target=keep_asking, args=[client], daemon=True).start()
    time.sleep(WARM_UP_SECONDS)
    marks = [(time.monotonic(), tokens(), cpu_seconds())]
    for _ in range(arguments.windows):
        time.sleep(WINDOW_SECONDS)
        marks.append((time.monotonic(), tokens(), cpu_seconds()))
    healthy_lines = LOG.read_bytes().count(b"\n")
    if arguments.freeze:
        freeze_engine()
    print(f"measured {json.dumps({'marks': marks, 'healthy_lines': healthy_lines})}", flush=True)


if __name__ == "__main__":
    main()
