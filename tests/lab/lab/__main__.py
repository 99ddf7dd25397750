"""Proves vdiag's advice on real vLLM, Ray and PyTorch, on a CPU. docs/lab.md has the method."""

import argparse
import os
import time

from . import fit, install, parsers, record, scenario, serving, trial
from .places import CACHE, LabError, exit_with
from .sandbox import Sandbox
from .vdiag import Vdiag

FIT = "fit"
PARSERS = "parsers"
SERVING = "serving"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/lab/run", description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER", help=f"part of a scenario's name, `{FIT}`, `{SERVING}` or `{PARSERS}`")
    add("--list", action="store_true", help="list the scenarios and run nothing")
    add("--vllm", metavar="VERSION", help="the release to serve with, and whose parser to check")
    add("--pin", action="append", default=[], metavar="REQUIREMENT", help="override a requirement of its CPU build")
    add("--reuse", action="store_true", help="do not repeat a launch that an earlier call has run")
    add("--record", action="store_true", help="update corpus/lab, rules/tables/proven.txt and docs/lab.md")
    add("--seconds", type=int, default=600, help="the limit on each launch (default: %(default)s)")
    return parser.parse_args()


def sandbox_for(environment: install.Environment, arguments: argparse.Namespace) -> Sandbox:
    return Sandbox(environment, arguments.seconds, 0 if arguments.reuse else time.time())


def serving_sandbox(arguments: argparse.Namespace) -> Sandbox:
    environment = install.for_serving(arguments.vllm or install.SERVED_VLLM, arguments.pin)
    install.fetch_model()
    print(", ".join(f"{name} {environment.version_of(name)}" for name in ("vllm", "ray", "torch")), flush=True)
    return sandbox_for(environment, arguments)


def run_scenarios(chosen: list[scenario.Scenario], sandbox: Sandbox, vdiag: Vdiag) -> list[trial.Result]:
    results = []
    for each in chosen:
        result = trial.attempt(each, sandbox, vdiag)
        record.keep_logs(result)
        results.append(result)
        times = " + ".join(f"{run.seconds} s" for run in result.runs)
        words = ["FAIL" if result.problem else "pass", f"{each.name} ({times})", *result.rules, result.fix]
        print(*filter(None, [*words, result.problem]), sep="  ", flush=True)
    for healthy, claim in ((False, "the first fix works in"), (True, "vdiag is quiet in")):
        if passed := [not result.problem for result in results if result.scenario.is_healthy == healthy]:
            print(f"{claim} {sum(passed)} of {len(passed)}")
    print(f"the logs are in {CACHE / 'logs'}")
    return results


def main() -> bool:
    arguments = parse_arguments()
    scenarios = scenario.load()
    filters = arguments.filters or ["", FIT, SERVING, PARSERS]
    for text in filters:
        if text not in (FIT, SERVING, PARSERS) and not any(text in each.name for each in scenarios):
            raise LabError(f"no scenario's name holds `{text}`; --list shows them")
    chosen = list({each.name: each for text in filters for each in scenarios if text in each.name}.values())
    if arguments.list:
        print("\n".join(f"{each.name:36}{each.about}" for each in chosen))
        return True
    if os.geteuid() != 0:
        raise LabError("only root can make the sandbox's namespaces and mounts")
    CACHE.mkdir(parents=True, exist_ok=True)
    vdiag = Vdiag.find()
    results = run_scenarios(chosen, serving_sandbox(arguments), vdiag) if chosen else []
    if arguments.record:
        record.record(results, [each.name for each in scenarios])
    passed = [bool(result.problem) == result.scenario.known_to_fail for result in results]
    if FIT in filters:
        passed.append(fit.check(serving_sandbox(arguments), vdiag))
    if SERVING in filters:
        passed.append(serving.check(serving_sandbox(arguments), vdiag))
    if PARSERS in filters:
        for version in [arguments.vllm] if arguments.vllm else install.PARSED_VLLM:
            passed.append(parsers.check(sandbox_for(install.for_parsing(version), arguments), vdiag))
    return all(passed)


if __name__ == "__main__":
    exit_with(main)
