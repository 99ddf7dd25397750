"""Gives `vdiag run --fix` launches with several faults each, on real vLLM, Ray and PyTorch."""

import argparse
import json
import os
import re
import shutil
import statistics
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from . import install, scenario
from .draw import LAUNCHES, Drawn, draw
from .inside import Job, Outcome
from .places import CACHE, RULES, LabError, exit_with
from .sandbox import Sandbox
from .vdiag import Vdiag

RUN = "/opt/vdiag/vdiag run --fix --no-builtin-rules --rules /opt/vdiag/rules --"
SEED = 18
LEAST_WORKING = 18
MOST_MEDIAN_STARTS = 2
RESULTS = CACHE / "run-fix"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/lab/run-fix", description=__doc__)
    add = parser.add_argument
    add("numbers", nargs="*", type=int, metavar="N", help="run only these; 0 is the scenario that a log cannot fix")
    add("--list", action="store_true", help="list the launches and run nothing")
    add("--seed", type=int, default=SEED, help="the seed of the draw (default: %(default)s)")
    add("--reuse", action="store_true", help="do not repeat a launch that has worked in an earlier call")
    add("--seconds", type=int, default=900, help="the limit on all starts of a launch (default: %(default)s)")
    return parser.parse_args()


def beyond_a_log() -> Drawn:
    """The scenario whose fix needs the machine's facts."""
    known = next(each for each in scenario.load() if each.name == "ray-temp-dir-full")
    return Drawn("ray", ("temp-dir-full",), known.job(known.launch.replace("python", f"{RUN} python", 1)))


def starts(outcome: Outcome) -> int:
    """vdiag announces each start of a changed launch."""
    return max(map(int, re.findall(r"vdiag: start (\d+) of", outcome.log)), default=1)


def has_worked(outcome: Outcome) -> bool:
    return outcome.worked and "vdiag: the launch that worked" in outcome.log


def attempt(job: Job, sandbox: Sandbox, reuse: bool) -> Outcome:
    saved = RESULTS / f"{sandbox.fingerprint(job)}.json"
    if reuse and saved.exists() and has_worked(earlier := Outcome(**json.loads(saved.read_text()))):
        return earlier
    outcome = sandbox.start(job)
    saved.write_text(json.dumps(asdict(outcome)))
    return outcome


def main() -> bool:
    arguments = parse_arguments()
    launches = dict(enumerate([beyond_a_log(), *draw(arguments.seed, RUN)]))
    if unknown := set(arguments.numbers) - set(launches):
        raise LabError(f"there is no launch {min(unknown)}; --list shows them")
    chosen = {number: launches[number] for number in arguments.numbers or launches}
    if arguments.list:
        print("\n".join(f"{number:2}  {each.job.launch.replace(RUN + ' ', '')}" for number, each in chosen.items()))
        return True
    if os.geteuid() != 0:
        raise LabError("only root can make the sandbox's namespaces and mounts")
    RESULTS.mkdir(parents=True, exist_ok=True)
    sandbox = Sandbox(install.for_serving(install.SERVED_VLLM, []), arguments.seconds, 0)
    install.fetch_model()
    outcomes = {}
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        shutil.copy(Vdiag.find().binary, Path(folder, "vdiag"))
        shutil.copytree(RULES, Path(folder, "rules"))
        sandbox = replace(sandbox, more_binds=((folder, "/opt/vdiag", "ro"),))
        for number, each in chosen.items():
            outcomes[number] = outcome = attempt(each.job, sandbox, arguments.reuse)
            (RESULTS / f"{number}.log").write_text(outcome.log)
            verdict = "pass" if has_worked(outcome) else f"FAIL {outcome.limit}".strip()
            about = f"{each.stack}: {', '.join(each.faults)}"
            print(f"{verdict}  {number:2}  starts: {starts(outcome)}  {outcome.seconds} s  {about}", flush=True)
    print(f"the logs are in {RESULTS}")
    if arguments.numbers:
        return all(map(has_worked, outcomes.values()))
    alone = outcomes.pop(0)
    working = sum(map(has_worked, outcomes.values()))
    median = statistics.median(starts(each) if has_worked(each) else float("inf") for each in outcomes.values())
    print(f"{working} of {LAUNCHES} launches work, in a median of {median:g} starts")
    return has_worked(alone) and working >= LEAST_WORKING and median <= MOST_MEDIAN_STARTS


if __name__ == "__main__":
    exit_with(main)
